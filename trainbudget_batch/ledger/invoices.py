"""Gives each row of the actuals its owner in each option, and its days in the plan."""

import polars as pl

from trainbudget_batch.ledger import entries as ledger
from trainbudget_batch.ledger.commitments import paid_ahead, rent_between, terms_of
from trainbudget_batch.ledger.entries import END, START, entries
from trainbudget_batch.ledger.lines import with_one_spelling
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.charges import PAID
from trainbudget_batch.resolve.actuals import IS_CASH_ALONE, IS_CHARGE, IS_WHOLE_MONTH, Actuals, month_start, refuse
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.setting import Setting

_EXPENSE, _POSITION, _POOL, _SHARE = map(pl.col, ("expense", "position", "pool", "share"))
_DAYS = ("start", "end", "by_month", "months_from", "months")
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
        self.rows = ledger.SCHEMA.to_frame().with_columns(since=START, to=END, paid_on=END, covers=True, is_charge=True)
        """Each pays for the days from `since` and up `to`, if it `covers` any, and its cash is `paid_on` one day."""
        self.prepayments = ledger.SCHEMA.to_frame().with_columns(unpaid=_EXPENSE)
        """As planned, of the pools that have invoices, with the share that is `unpaid`."""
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
            months=pl.lit(None, pl.Float64),
            covers=~(IS_CASH_ALONE | is_small).fill_null(False),
            is_charge=IS_CHARGE,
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
        # An invoice is spread as its owner's plan is.
        by_month = pl.any_horizontal(~pl.col("is_recurring"), "is_money_only", "has_own_months", "work.by_month")
        months = by_month.alias("by_month"), pl.col("earliest_day").fill_null(0).alias("months_from")
        traits = lines.select("position", "name", "gpu", "centre", *months, of_line="team")
        names = actuals.names.join(traits, on="position")
        option, own_pools = pl.lit(lines["option"][0]), self._setting.pools_of(lines)
        has_pool = _POOL.is_in([pool.name for pool in own_pools])
        rows = rows.with_columns(pl.when(has_pool).then(_POOL), pl.when(_POOL.is_null()).then("key"))
        unclear = rows.join(names.filter(pl.col("key").is_duplicated()), on="key", maintain_order="left_right")
        refuse(unclear, "Several scenarios' names begin with {line}. Name one of them, such as {name}.")
        is_unplanned = _POSITION.is_null() & _POOL.is_null()
        rows = rows.join(names, on="key", how="left", maintain_order="left").with_columns(
            option=option,
            by_month=pl.col("by_month").fill_null(True),
            team=pl.when(is_unplanned).then("team").otherwise("of_line"),
            item=pl.when(is_unplanned).then(pl.coalesce(pl.col("line").first().over("key"), "vendor")),
        )
        for pool in (each for each in own_pools if each.name in rows["pool"]):
            rows = self._of_pool(rows, pool, option)
        return with_one_spelling(rows, lines["team"])

    def _of_pool(self, rows: pl.DataFrame, pool: Pool, option: pl.Expr) -> pl.DataFrame:
        """An invoice for the prepayment pays for a share of the whole term, and is no month's rent."""
        is_own, calendar = _POOL.eq_missing(pool.name), self._setting.calendar
        own, others = rows.filter(is_own).with_columns(gpu=pl.lit(pool.gpu)), rows.filter(~is_own)
        if pool.name not in self._setting.terms:
            return pl.concat([others, own])
        terms = terms_of(pool, self._setting.terms[pool.name])
        at_once = terms[pools.PAID_AT_ONCE.name]
        by_month = not terms[pools.RENT.name] or bool(terms[pools.IS_RENTED_BY_MONTH.name])
        own = own.with_columns(months_from=pl.lit(pool.first_day, pl.Float64), by_month=by_month)
        if terms[pools.DEPRECIATION.name]:
            message = "The purchase of {pool} is in the plan as depreciation, so it would count twice. Take it out."
            most = min(at_once / 2, max(at_once / 10, 1.5 * (terms[pools.RUNNING_COST.name] or 0)))
            refuse(own.filter(_EXPENSE > most), message)
        elif at_once:
            rent = rent_between(pool, terms, calendar, *own.select("since", "to").to_numpy().T)
            own = _with_share_prepaid(own.with_columns(rent=rent), pool, at_once)
            ahead = paid_ahead(pool, terms, calendar)
            parts = ahead.filter(_EXPENSE > 0).select(*_DAYS, part=_EXPENSE / _EXPENSE.sum())
            prepaid = own.filter(_SHARE > 0).drop(_DAYS).join(parts, how="cross")
            prepaid = prepaid.with_columns(pl.col(ledger.MONEY) * _SHARE * pl.col("part"), covers=False)
            rest = own.filter(_SHARE < 1).with_columns(pl.col(ledger.MONEY) * (1 - _SHARE))
            own, paid = pl.concat([rest, prepaid], how="diagonal"), prepaid["expense"].sum() / at_once
            ahead = ahead.with_columns(option=option, unpaid=(1.0 - paid) * (paid < WHOLE_SHARE))
            self.prepayments = pl.concat([self.prepayments, ahead])
        return pl.concat([others, own.select(rows.columns)])


def _with_share_prepaid(rows: pl.DataFrame, pool: Pool, at_once: float) -> pl.DataFrame:
    """The prepayment is in the invoices for the term, or else in one of its amount, alone or with its `rent`."""
    rent, is_invoice = pl.col("rent"), ~pl.col("is_charge")
    is_for_term = END - START > 0.75 * pool.days
    # An invoice is the rent for its days if it may as well be that, unless it names none and others pay that rent.
    share_of_rent = _EXPENSE.clip(0) * is_invoice / rent.clip(0.01)
    is_rent_paid = (END - START < 2) & (share_of_rent.sum().over("since") - share_of_rent > UNCLEAR_SHARE)
    is_unlike_rent = ~_EXPENSE.is_close(rent, rel_tol=0.1) | is_rent_paid
    is_alone = is_for_term & ((_EXPENSE < at_once + rent / 2) | (rent < 0.01))
    is_alone |= _EXPENSE.is_close(at_once, rel_tol=SAME_AMOUNT) & is_unlike_rent
    is_with_rent = _EXPENSE.is_close(at_once + rent, rel_tol=SAME_AMOUNT)
    share = pl.when(is_alone).then(1.0).otherwise(is_with_rent * at_once / _EXPENSE.clip(at_once)) * is_invoice
    rows = rows.sort(~is_for_term, START, (_EXPENSE - at_once).abs(), maintain_order=True)
    paid_before = (_EXPENSE * share).cum_sum().shift(fill_value=0)
    rows = rows.with_columns(share=share * (paid_before < WHOLE_SHARE * at_once))
    above_rent = (_EXPENSE * is_invoice).sum().over("since", "to") - rent
    is_unclear = is_invoice & (pl.col("since") < pool.first_day + 59) & (above_rent > UNCLEAR_SHARE * at_once)
    refuse(rows.filter(is_unclear, _SHARE.max() == 0), _MAY_HOLD_PREPAYMENT)
    return rows


def _in_words(rows: pl.DataFrame) -> str:
    total = rows["expense"].sum()
    return f"Actuals of {total:,.2f}, from {rows['file'][0]} {rows['where'][0]} on," if rows.height else ""
