"""Posts what a priced pool costs beyond the charges of its lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from trainbudget_batch.ledger.entries import (
    COMMITMENT,
    END,
    IDLE,
    INVOICED,
    NOT_BOUGHT,
    OVERFLOW,
    START,
    entries,
    spread,
)
from trainbudget_batch.model.money import pools
from trainbudget_batch.schedule.calendar import Calendar, Floats
from trainbudget_batch.schedule.pool import Pool

Terms = Mapping[str, Any]
"""A row of the table pools, with its results."""
_OVER = pl.col("overflow_gpu_hours")
_PAYMENTS = {"priced_by": str, "start": float, "end": float, "by_month": bool, "expense": float, "cash": float}


def terms_of(pool: Pool, terms: Terms) -> Terms:
    """The terms at the size that was chosen or is tried for the pool. With no GPUs, it has no running costs either."""
    if not terms[pools.IS_AUTO.name] and pool.gpu_count == terms[pools.SIZE.name]:
        return terms
    ratio = pool.gpu_count / terms[pools.SIZE.name]
    scaled = {each.name: terms[each.name] * ratio for each in (pools.RENT, pools.PAID_AT_ONCE)}
    scaled[pools.RUNNING_COST.name] = (terms[pools.RUNNING_COST.name] or 0.0) * (ratio > 0)
    return {**terms, **scaled, pools.COMMITTED_COST.name: scaled[pools.RENT.name] + scaled[pools.RUNNING_COST.name]}


def pool_entries(
    pool: Pool, terms: Terms, settled: pl.DataFrame, period_starts: Floats, calendar: Calendar
) -> pl.DataFrame:
    """With these, the entries in the pool add up to its commitment and its overflow, in every period.

    Its lines are charged its price for all of their hours. So the hours that it does not hold get the rest of the
    overflow price, or are taken back if they cannot be bought.
    """
    terms = terms_of(pool, terms)
    price, own = terms[pools.PRICE.name], settled.filter(pool=pool.name)
    payments = _payments(pool, terms, calendar)
    is_bought = START.is_not_null() & (pool.overflow_price is not None)
    paid_per_hour = pl.when(is_bought).then(pool.overflow_price).otherwise(0.0)
    days = own.select("start", "end", used=pl.col("gpu_hours") - _OVER, over=_OVER, priced_by=pl.lit(pools.PRICE.name))
    kind = pl.when(is_bought).then(pl.lit(OVERFLOW)).otherwise(pl.lit(NOT_BOUGHT))
    above, paid = days.filter(pl.col("over") > 0).with_columns(kind=kind), pl.col("over") * paid_per_hour
    parts = [
        entries(payments, kind=pl.lit(IDLE), cash=0.0),
        entries(days.filter(pl.col("used") != 0), kind=pl.lit(IDLE), expense=-price * pl.col("used")),
        entries(payments, kind=pl.lit(COMMITMENT), expense=0.0),
        entries(above, expense=-price * pl.col("over")),
        entries(above, expense=paid, cash=paid, priced_by=pl.lit(pools.OVERFLOW_PRICE_USED.name)),
    ]
    by_period = spread(pl.concat(parts), period_starts, calendar).group_by("kind", "period", "priced_by")
    netted = by_period.agg(START.min(), END.max(), pl.col("expense", "cash").sort().sum())
    netted = netted.sort("kind", "start", "priced_by")
    # A full pool's payment and use cancel. An edit of a later price may part them, and so may invoices
    # beside depreciation.
    cancels = (pl.col("kind") == IDLE) & (not (terms.get(pools.LATER_RENT.name) or terms.get(pools.DEPRECIATION.name)))
    net = pl.when(cancels).then(pl.col("expense").sum().over("kind", "period")).otherwise("expense")
    is_noise = pl.max_horizontal(net.abs(), pl.col("cash").abs()) <= 1e-11 * terms[pools.COMMITTED_COST.name]
    return entries(netted.filter(~is_noise), pool=pl.lit(pool.name), gpu=pl.lit(pool.gpu), source=pl.lit("plan"))


def paid_ahead(pool: Pool, terms: Terms, calendar: Calendar) -> pl.DataFrame:
    """A prepayment: its cash, and the expense that it becomes."""
    payments, ahead = _payments(pool, terms, calendar), pl.col("expense") - pl.col("cash")
    money = {"expense": ahead.clip(lower_bound=0), "cash": (-ahead).clip(lower_bound=0)}
    return entries(
        payments, **money, pool=pl.lit(pool.name), gpu=pl.lit(pool.gpu), kind=pl.lit(INVOICED), source=pl.lit("plan")
    )


def rent_between(pool: Pool, terms: Terms, calendar: Calendar, firsts: Floats, ends: Floats) -> Floats:
    """The cash that is planned from each first day to its end, besides what is paid ahead."""
    edges = np.unique(np.concatenate([[-np.inf], firsts, ends]))
    pieces = spread(entries(_payments(pool, terms, calendar).filter(END > START)), edges, calendar)
    before = np.bincount(pieces["period"] + 1, pieces["cash"], len(edges)).cumsum()
    return np.asarray(before[np.searchsorted(edges, ends)] - before[np.searchsorted(edges, firsts)])


def _payments(pool: Pool, terms: Terms, calendar: Calendar) -> pl.DataFrame:
    """A row for each part of the commitment."""
    first, last, steps = pool.first_day, pool.last_day, terms.get(pools.SEGMENTS) or ()
    figures = (pools.RENT, pools.DEPRECIATION, pools.RUNNING_COST, pools.PAID_AT_ONCE)
    rent, depreciation, running, at_once = (terms.get(each.name) or 0.0 for each in figures)
    parts = [(pools.PAID_AT_ONCE.name, first, first, False, 0.0, at_once)]
    if rent and not steps:
        parts.append((pools.RENT.name, first, last, bool(terms[pools.IS_RENTED_BY_MONTH.name]), rent, rent - at_once))
    for step in steps if rent else ():
        figure = pools.FIRST_RENT.name if step["priced_at_step"] is None else f"ramps:{step['priced_at_step']}"
        start, cash = step["start"], step["rent"] * (1 - at_once / rent)
        parts.append((figure, start, start + step["days"], step["by_month"], step["rent"], cash))
    if depreciation:
        end_of_life = float(calendar.months_after(first, 12 * terms[pools.LIFE_YEARS.name]))
        parts.append((pools.DEPRECIATION.name, first, min(last, end_of_life), True, depreciation, 0.0))
    parts.append((pools.RUNNING_COST.name, first, last, True, running, running))
    rows = pl.DataFrame(parts, _PAYMENTS, orient="row").with_columns(months_from=pl.lit(first, pl.Float64))
    # A term in days is priced in prorated calendar months.
    prorated = calendar.month_at(rows["end"]) - calendar.month_at(rows["start"])
    return rows if terms.get(pools.TERM_MONTHS.name) else rows.with_columns(months=prorated)
