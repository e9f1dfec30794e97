"""Gives each row of the actuals its owner in each option, and its days in the plan."""

import polars as pl

from trainbudget_batch.ledger import entries as ledger
from trainbudget_batch.ledger.commitments import Terms, paid_ahead, terms_of
from trainbudget_batch.ledger.entries import END, START, entries
from trainbudget_batch.ledger.lines import with_one_spelling
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.charges import PAID
from trainbudget_batch.resolve.actuals import IS_CASH_ALONE, IS_CHARGE, IS_WHOLE_MONTH, Actuals, month_start, refuse
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.setting import Setting

_EXPENSE, _POSITION, _POOL = map(pl.col, ("expense", "position", "pool"))
SAME_AMOUNT, WHOLE_SHARE, UNCLEAR_SHARE = 0.02, 0.9, 0.25
"""Of a prepayment: the difference of an amount that is the same, the least that pays for all of it, and the most by
which early invoices may exceed their rent before they may hold a part of it."""
_MAY_HOLD_PREPAYMENT = (
    "This is well above the rent of {pool}, so it may be or hold the prepayment. Give the prepayment a row of its "
    "own, even if it was paid before, with the term's last day as Until."
)


class Invoices:
    def __init__(self, setting: Setting, lines: pl.DataFrame) -> None:
        self._setting, self.findings = setting, list[Finding]()
        self.rows = ledger.SCHEMA.to_frame().with_columns(since=START, to=END, paid_on=END, covers=True)
        self.rows = self.rows.with_columns(prepays=0.0, is_charge=False)
        """Each pays for the days from `since` and up `to`, if it `covers` any, and its cash is `paid_on` one day.
        It `prepays` a share of its pool's prepayment."""
        self.paid_ahead = ledger.SCHEMA.to_frame()
        """The prepayments and purchases of the pools that have invoices."""
        if (actuals := setting.file.actuals) and lines.height:
            dated = self._dated(actuals.rows)
            self.rows = pl.concat(self._owned(dated, actuals, own) for own in lines.partition_by("option"))

    @property
    def entries(self) -> pl.DataFrame:
        kinds = pl.when(_POSITION.is_not_null()).then(pl.lit(PAID.kind)).when(_POOL.is_null())
        kind = kinds.then(pl.lit(ledger.UNPLANNED)).otherwise(pl.lit(ledger.INVOICED))
        rows = self.rows.with_columns(basis=pl.lit(ledger.ACTUAL), kind=kind, source=pl.lit(ledger.INVOICE))
        cash = entries(rows, start="paid_on", end=pl.col("paid_on") + 1, expense=0.0, quantity=0.0)
        return pl.concat([entries(rows, cash=0.0), cash])

    def _dated(self, rows: pl.DataFrame) -> pl.DataFrame:
        calendar, date, end = self._setting.calendar, pl.col("date"), pl.col("until") + 1
        # An invoice for whole months may be dated on the last day of the first. Any other period starts on its date.
        is_month_end, is_period = date + 1 == month_start(date, 1), (end != month_start(end)) & ~IS_CHARGE
        # A small charge for the whole month, such as its tax, says nothing of the days that were used.
        size = pl.col("amount").abs()
        is_small = IS_WHOLE_MONTH & (size < 0.1 * size.sum().over("key", "focus_billing_start"))
        # A bill that goes on to the month's end has all of a line's charges for that month.
        month_end, billed_to = month_start(end - 1, 1), end.filter(IS_CHARGE, ~IS_CASH_ALONE, ~IS_WHOLE_MONTH).max()
        billed_to = billed_to.clip(upper_bound=calendar.serial + (self._setting.as_of or 0))
        days = {
            "start": pl.when(is_month_end, ~is_period, ~IS_CHARGE, end.is_not_null())
            .then(month_start(date))
            .otherwise(date),
            "end": end.fill_null(date + 1),
            "paid_on": pl.coalesce("focus_billing_start", date),
            "since": pl.when(is_period).then(date).otherwise(month_start(date)),
            "to": pl.coalesce(pl.when(IS_CHARGE, month_end <= billed_to).then(month_end), end, month_start(date, 1)),
        }
        rows = rows.with_columns(
            **{name: day - calendar.serial for name, day in days.items()},
            expense=pl.col("amount") * pl.col("rate"),
            cash=pl.coalesce("focus_billed_cost", "amount") * pl.col("rate"),
            priced_by=pl.format("actuals:{}", "table_row"),
            quantity=1 / pl.len().over("table_row"),
            covers=~(IS_CASH_ALONE | is_small).fill_null(False),
            is_charge=IS_CHARGE,
            prepays=0.0,
            by_month=True,
        )
        refuse(rows.filter(START.abs() > 3_660), "This date is over ten years from the plan's start. Correct it.")
        is_later = START > min(self._setting.last_day_of_invoices, self._setting.as_of or 0)
        if later := _in_words(rows.filter(is_later)):
            self.findings.append(Finding("note", f"{later} are after the as-of day, and do not count."))
        if earlier := _in_words(rows.filter(END <= calendar.month_starts[0])):
            fix = "If they belong to an earlier budget, take them out."
            text = f"{earlier} are from before the plan's first month, and count in it. {fix}"
            self.findings.append(Finding("warning", text, where="actuals"))
        return rows.filter(~is_later)

    def _owned(self, rows: pl.DataFrame, actuals: Actuals, lines: pl.DataFrame) -> pl.DataFrame:
        """Each option has all of the actuals. Those of a line or a pool that it lacks are unplanned."""
        names = actuals.names.join(lines.select("position", "name", "gpu", "centre", of_line="team"), on="position")
        option, own_pools = pl.lit(lines["option"][0]), self._setting.pools_of(lines)
        has_pool = _POOL.is_in([pool.name for pool in own_pools])
        rows = rows.with_columns(pl.when(has_pool).then(_POOL), pl.when(_POOL.is_null()).then("key"))
        unclear = rows.join(names.filter(pl.col("key").is_duplicated()), on="key", maintain_order="left_right")
        refuse(unclear, "Several scenarios' names begin with {line}. Name one of them, such as {name}.")
        is_unplanned = _POSITION.is_null() & _POOL.is_null()
        rows = rows.join(names, on="key", how="left", maintain_order="left").with_columns(
            option=option,
            gpu=pl.col("gpu").fill_null(
                _POOL.replace_strict({pool.name: pool.gpu for pool in own_pools}, default=None)
            ),
            team=pl.when(is_unplanned).then("team").otherwise("of_line"),
            item=pl.when(is_unplanned).then(pl.coalesce(pl.col("line").first().over("key"), "vendor")),
        )
        for pool in (each for each in own_pools if each.name in self._setting.terms and each.name in rows["pool"]):
            terms = terms_of(pool, self._setting.terms[pool.name])
            ahead = paid_ahead(pool, terms, self._setting.calendar).with_columns(option=option)
            rows, self.paid_ahead = _with_prepayment(rows, pool, terms, ahead), pl.concat([self.paid_ahead, ahead])
        return with_one_spelling(rows, lines["team"])


def _with_prepayment(rows: pl.DataFrame, pool: Pool, terms: Terms, ahead: pl.DataFrame) -> pl.DataFrame:
    """An invoice for the prepayment pays for a share of the whole term, and is no month's rent."""
    is_own, at_once = _POOL.eq_missing(pool.name), terms[pools.PAID_AT_ONCE.name]
    if at_once and terms.get(pools.DEPRECIATION.name):
        message = "The purchase of {pool} is in the plan as depreciation, so it would count twice. Take it out."
        most = min(at_once / 2, max(at_once / 10, 1.5 * (terms[pools.RUNNING_COST.name] or 0)))
        refuse(rows.filter(is_own, _EXPENSE > most), message)
    if not at_once or terms.get(pools.DEPRECIATION.name):
        return rows
    rest = terms[pools.COMMITTED_COST.name] - at_once
    rent = rest * (pl.col("to") - pl.col("since")) / pool.days
    is_invoice = is_own & ~pl.col("is_charge")
    is_prepayment = _is_prepayment(is_invoice, pool, at_once, rest, rent)
    parts = ahead.filter(_EXPENSE > 0).select("start", "end", "by_month", part=_EXPENSE / _EXPENSE.sum())
    spread_out = rows.filter(is_prepayment).drop("start", "end", "by_month").join(parts, how="cross")
    spread_out = spread_out.with_columns(pl.col(ledger.MONEY) * pl.col("part"), covers=False)
    spread_out = spread_out.with_columns(prepays=_EXPENSE / at_once)
    others = rows.filter(~is_prepayment)
    if spread_out.is_empty():
        holds_it = is_invoice & _EXPENSE.is_close(at_once + rent, rel_tol=SAME_AMOUNT)
        others = others.with_columns(pl.col("prepays") + (holds_it & (holds_it.cum_sum() == 1)))
        above_rent = (_EXPENSE * is_invoice).sum().over("since", "to") - rent
        is_unclear = is_invoice & (pl.col("since") < pool.first_day + 59) & (above_rent > UNCLEAR_SHARE * at_once)
        refuse(others.filter(is_unclear, ~holds_it.any()), _MAY_HOLD_PREPAYMENT)
    return pl.concat([others, spread_out.select(rows.columns)])


def _is_prepayment(is_invoice: pl.Expr, pool: Pool, at_once: float, rest: float, rent: pl.Expr) -> pl.Expr:
    """Invoices that run to the term's end are the prepayment, whatever their amounts, until it is paid.

    Without those, one of just its amount is, unless that may as well be its month's rent.
    """
    has_its_amount = is_invoice & _EXPENSE.is_close(at_once, rel_tol=SAME_AMOUNT)
    is_for_term = (is_invoice & (END - START > 0.75 * pool.days)) | (has_its_amount & (END >= pool.last_day - 1))
    is_for_term &= (_EXPENSE < at_once + rest / 2) | (rest < 0.01)
    is_for_term &= (_EXPENSE * is_for_term).cum_sum() - _EXPENSE < WHOLE_SHARE * at_once
    is_unlike_rent = ~rent.is_close(at_once, rel_tol=0.1) | (is_invoice.sum().over("since") > 1)
    is_like_it = has_its_amount & (END - START < 2) & is_unlike_rent
    return pl.when(is_for_term.any()).then(is_for_term).otherwise(is_like_it & (is_like_it.cum_sum() == 1))


def _in_words(rows: pl.DataFrame) -> str:
    total = rows["expense"].sum()
    return f"Actuals of {total:,.2f}, from {rows['file'][0]} {rows['where'][0]} on," if rows.height else ""
