"""Posts what was paid, in the place of what the ledger had estimated for it."""

import math

import polars as pl

from trainbudget_batch.ledger import entries as ledger
from trainbudget_batch.ledger.coverage import IS_COVERED, LINE, OF_HOURS, Coverage, is_of, is_pools_charge, recurs
from trainbudget_batch.ledger.entries import ACTUAL, END, HOURS, MONEY, REMAINING, START, entries
from trainbudget_batch.ledger.post import Poster
from trainbudget_batch.model.money.charges import FOR_POOL, PAID, WORK
from trainbudget_batch.model.money.pools import DEPRECIATION, PAID_AT_ONCE
from trainbudget_batch.schedule.setting import Setting

_EXPENSE, _KIND, _POSITION, _POOL = map(pl.col, ("expense", "kind", "position", "pool"))
_OF_POOL, _MIDDLE = ["option", "pool"], (START + END) / 2
_AS_POOLS = {
    "priced_by": pl.format("{}@{}", "priced_by", _POSITION).fill_null(pl.col("priced_by")),
    "kind": pl.lit(ledger.INVOICED),
    **dict.fromkeys(("position", "team")),
}
"""The same money, as the pool's own and no line's."""


class Payments:
    def __init__(self, setting: Setting, coverage: Coverage, lines: pl.DataFrame, outlook: pl.DataFrame) -> None:
        """`outlook` has the actual and the remaining entries as they were estimated."""
        self._setting, self._today, self._coverage = setting, setting.as_of or 0.0, coverage
        self._invoices, self._lines, self._outlook = coverage.invoices, lines, outlook
        paid = pl.concat([outlook.filter(kind=PAID.kind, basis=ACTUAL), self._invoices.entries])
        paid_to = max([self._today, *paid.filter(is_of(lines.filter("in_priced_pool")))["end"].drop_nulls()])
        unused = outlook.filter(_KIND.is_in([ledger.IDLE, ledger.OVERFLOW]), START < paid_to)
        self.room = coverage.cut(unused, _OF_POOL).filter(~IS_COVERED)
        """The idle hours and overflow that what a pool's lines were paid above their charges may pay for."""

    def posted(self, poster: Poster) -> pl.DataFrame:
        """The actual and the remaining entries."""
        outlook, lines = self._outlook, self._lines
        is_invoiced, is_charge = is_of(self._invoices.rows), is_pools_charge(lines)
        # A line keeps the charge for its hours in a priced pool, but for the part that a typed spent_cost replaces.
        is_replaced = is_of(lines.filter("is_paid")) & ~(is_charge & (is_invoiced | (pl.col("basis") == REMAINING)))
        estimated = outlook.filter(is_replaced, _KIND != PAID.kind)
        rest = outlook.filter(~is_invoiced | (pl.col("basis") == REMAINING), kind=PAID.kind)
        # The rest of a one-off cost falls after the days that an instalment has paid for.
        paid_to = self._invoices.rows.join(lines.filter(~pl.col("is_recurring")), LINE, "semi").group_by(LINE)
        rest = rest.join(paid_to.agg(to=END.max()), on=LINE, how="left", maintain_order="left")
        rest = entries(rest, start=pl.when(pl.col("to").is_between(START, END, "none")).then("to").otherwise(START))
        awaited = pl.concat([entries(self._coverage.open, cash="expense"), poster.owed(self._coverage.later_usage)])
        paid = pl.concat([rest, self._awaited(awaited), self._invoices.entries])
        credits = self._credits(paid)
        # A pool's invoice stands beside its lines' invoices, and in the place of all else that they pay towards it.
        of_invoice, replaced = pl.col("of_invoice"), _of_pool(estimated.filter(is_charge))
        rows = pl.concat([outlook.filter(~is_replaced), replaced, _money(credits.filter(of_invoice))])
        rows = self._with_accruals(rows) if self._setting.file.actuals else rows
        posted = pl.concat([rows, _money(credits.filter(~of_invoice)), _hours(estimated), paid])
        return pl.concat([posted, self._bought_ahead(posted)])

    def _awaited(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Money that is not paid yet. It is an accrual if its days have passed."""
        source = pl.when(_MIDDLE < self._today).then(pl.lit(ledger.ACCRUAL)).otherwise("source")
        return _money(rows, basis=pl.lit(REMAINING), source=source)

    def _credits(self, paid: pl.DataFrame) -> pl.DataFrame:
        """A commitment costs the same whatever its lines were paid, so those payments count towards it.

        They pay for the line's own hours first, and then for the pool's idle hours and overflow so far.
        """
        shares = self._lines.filter("in_priced_pool").select(*LINE, "pool", *FOR_POOL)
        to_come = self._outlook.filter(OF_HOURS, is_of(self._lines.filter("is_paid")), basis=REMAINING)
        paid, closed, covered, to_come = (
            each.drop("pool").join(shares, on=LINE, maintain_order="left")
            for each in (paid.filter(basis=ACTUAL), self._coverage.closed, self._coverage.charges_covered, to_come)
        )
        labels = {"basis": pl.lit(ACTUAL), "kind": pl.lit(WORK.kind), "source": pl.lit("plan")}
        in_full = _taken_off(covered, "paid_in_full").with_columns(**labels, of_invoice=True)
        rows = pl.concat([paid, _negated(closed)]).with_columns(**labels, of_invoice=is_of(self._invoices.rows))
        if rows.is_empty():
            return rows
        rows = pl.concat([rows, in_full])
        past, of_invoice = _credited(rows, "paid_for_past"), pl.col("of_invoice")
        above = rows.join(self.room.group_by(_OF_POOL).agg(room=_EXPENSE.sum()), on=_OF_POOL, maintain_order="left")
        total = (_EXPENSE * pl.col("per_excess") * pl.col("above_charge")).sum().over(_OF_POOL)
        above = above.with_columns(absorbed=(pl.col("room") / total).clip(0, 1).fill_nan(0))
        for_room = _credited(above, "above_charge", "absorbed").select(rows.columns)
        # What is paid ahead of the line's hours lowers its charges to come, but pays for the pool's rent so far.
        later = _taken_off(to_come, "paid_ahead").with_columns(of_invoice=False)
        basis = pl.lit(REMAINING if self._setting.as_of is None else ACTUAL)
        ahead = _credited(rows, "paid_ahead").with_columns(basis=basis)
        of_pool = pl.concat([past.filter(~of_invoice), for_room, ahead, _negated(later)]).with_columns(**_AS_POOLS)
        return pl.concat([past.filter(of_invoice), in_full, later, of_pool], how="vertical_relaxed")

    def _with_accruals(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A pool's invoices replace all of its money for the time that they cover, but no purchase or prepayment."""
        invoiced, terms = self._invoices.rows.drop_nulls("pool"), self._setting.terms
        is_owned = _POOL.is_in([name for name, own in terms.items() if own[DEPRECIATION.name]])
        is_purchase = is_owned & pl.col("priced_by").fill_null("").is_in([DEPRECIATION.name, PAID_AT_ONCE.name])
        has_own_bill = _POOL.is_in([*terms, *invoiced["pool"].unique()]).fill_null(False)
        is_of_pool = has_own_bill & (OF_HOURS | _POSITION.is_null()) & ~is_purchase
        # Rent that is paid in advance does not pay for the overflow to come.
        is_later_overflow = (_KIND == ledger.OVERFLOW) & (pl.col("cash") > 0) & (START >= self._today)
        of_pools = self._coverage.cut(rows.filter(is_of_pool), _OF_POOL).with_columns(IS_COVERED & ~is_later_overflow)
        ahead = self._coverage.cut(self._invoices.prepayments, _OF_POOL)
        self._coverage.refuse_unclear(pl.concat([of_pools, _negated(ahead).drop("unpaid")]), _OF_POOL)
        # A cloud's bill has the share of a prepayment that its own months use, and an invoice for rent does not.
        is_billed = IS_COVERED & _POOL.is_in(invoiced.filter("is_charge")["pool"].implode())
        # The plan for the time that is not covered has the whole prepayment in it already.
        ahead = ahead.with_columns(pl.col(MONEY) * (pl.col("unpaid") * ~is_billed - ~IS_COVERED))
        is_recurring = (is_of_pool & _POOL.is_in(list(terms))) | recurs(self._lines)
        rows = pl.concat([rows.filter(~is_of_pool).with_columns(is_covered=False), of_pools], how="diagonal")
        is_awaited = (is_recurring & ~IS_COVERED).fill_null(False)
        # An owned pool's hours are spent as they pass, so only the pool itself awaits an invoice for them.
        is_used_up = is_of_pool & is_owned & (_MIDDLE < self._today)
        awaited = rows.filter(is_awaited, ~is_used_up), _of_pool(rows.filter(is_awaited, is_used_up)), ahead
        # What an invoice has replaced is no longer an estimate.
        replaced = _money(rows.filter(IS_COVERED | is_used_up), source=pl.lit("plan"))
        kept = entries(rows.filter(~is_awaited, ~IS_COVERED)), _hours(rows.filter(is_awaited | IS_COVERED))
        return pl.concat([*kept, replaced, _of_pool(_negated(replaced)), *map(self._awaited, awaited)])

    def _bought_ahead(self, posted: pl.DataFrame) -> pl.DataFrame:
        """What a bill shows as bought for the time ahead is taken off the cash that its owner has still to pay."""
        owner = pl.when(_POSITION.is_null()).then(_POOL).otherwise(_POSITION.cast(pl.String)).alias("owner")
        buyers = self._invoices.rows.filter("is_charge", ~pl.col("covers"), _EXPENSE == 0).select("option", owner)
        if buyers.is_empty():
            return posted.clear()
        in_pool = pl.when(~(OF_HOURS & _POOL.is_in(list(self._setting.terms))).fill_null(False)).then(_POSITION)
        own = posted.with_columns(position=in_pool).with_columns(owner).join(buyers, ["option", "owner"], "semi")
        cash, is_due = pl.col("cash"), pl.col("basis") == REMAINING
        share = ((cash.sum() - _EXPENSE.sum()) / cash.filter(is_due).sum()).over("option", "owner")
        own = own.with_columns(cash=-cash * share.clip(0, 1).fill_nan(0), expense=0.0, quantity=0.0)
        return _money(own.filter(is_due))


def _credited(payments: pl.DataFrame, *amount: str) -> pl.DataFrame:
    """Takes the product of these columns off a line's payments, in proportion to them."""
    money = -_EXPENSE * math.prod(map(pl.col, ("per_excess", *amount)))
    priced_by = pl.col("priced_by") + "*per_excess*" + "*".join(amount)
    return payments.with_columns(expense=money, cash=money, quantity=-pl.col("quantity"), priced_by=priced_by)


def _taken_off(charges: pl.DataFrame, amount: str) -> pl.DataFrame:
    """Takes each line's amount in this column off its charges, in proportion to them."""
    share = -(_EXPENSE / _EXPENSE.sum().over("position")).fill_nan(0)
    money = dict.fromkeys(("expense", "cash"), share * pl.col(amount))
    return charges.with_columns(**money, quantity=share, priced_by=pl.lit(amount), source=pl.lit("plan"))


def _hours(rows: pl.DataFrame) -> pl.DataFrame:
    return entries(rows.filter(pl.any_horizontal(pl.col(HOURS) != 0)).drop(MONEY))


def _money(rows: pl.DataFrame, **columns: pl.Expr | None) -> pl.DataFrame:
    has_money = pl.any_horizontal(pl.col(MONEY).ne_missing(0))
    return entries(rows.filter(has_money).drop(*HOURS, "earliest", "latest"), **columns)


def _negated(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(-pl.col(MONEY))


def _of_pool(rows: pl.DataFrame) -> pl.DataFrame:
    return _money(rows, **_AS_POOLS)
