"""Posts what was paid, in the place of what the ledger had estimated for it."""

import math

import numpy as np
import polars as pl

from trainbudget_batch.ledger import entries as ledger
from trainbudget_batch.ledger.entries import ACTUAL, END, HOURS, MONEY, REMAINING, START, entries, spread, whole_sum
from trainbudget_batch.ledger.invoices import WHOLE_SHARE, Invoices
from trainbudget_batch.ledger.lines import HAS_FINISHED
from trainbudget_batch.ledger.post import Poster
from trainbudget_batch.ledger.usage import usage_spans
from trainbudget_batch.model.money.charges import CONTINGENCY, FOR_POOL, ONE_OFF_KINDS, PAID, RECURRING_KINDS, WORK
from trainbudget_batch.model.money.pools import DEPRECIATION
from trainbudget_batch.model.time.scheduled import FROM_ACTUALS
from trainbudget_batch.resolve.actuals import refuse
from trainbudget_batch.schedule.setting import Setting

_EXPENSE, _KIND, _POSITION, _POOL = map(pl.col, ("expense", "kind", "position", "pool"))
_OF_HOURS, _IS_COVERED = _KIND.is_in([WORK.kind, CONTINGENCY.kind]), pl.col("is_covered")
_LINE, _OF_POOL = ["option", "position"], ["option", "pool"]
_AS_POOLS = {
    "priced_by": pl.format("{}@{}", "priced_by", _POSITION).fill_null(pl.col("priced_by")),
    "kind": pl.lit(ledger.INVOICED),
    **dict.fromkeys(("position", "team")),
}
"""The same money, as the pool's own and no line's."""
_LEAST_SHARE_PAID = 0.6
"""Deposits are commonly up to a half, and a price is seldom that far below its plan."""


class Payments:
    def __init__(self, setting: Setting, lines: pl.DataFrame, planned: pl.DataFrame) -> None:
        """`planned` has the planned amounts, on the days that the lines have now."""
        self._setting, self._calendar, self._today = setting, setting.calendar, setting.as_of or 0.0
        self.invoices = Invoices(setting, lines)
        self.room = planned.clear()
        """The idle hours and overflow that what a pool's lines were paid above their charges may pay for."""
        rows, recurring = self.invoices.rows, lines.filter("is_recurring")
        plan = planned.filter(_recurs(lines), setting.as_of is not None)
        plan = plan.join(lines.filter(pl.col("is_recurring") | pl.col("has_own_months")), on=_LINE, how="semi")
        is_charge = _OF_HOURS & _is_of(lines.filter("in_priced_pool"))
        sums = plan.group_by(_LINE).agg(START.min(), plan=_EXPENSE.filter(~is_charge).sum())
        # A refund does not stand for its month's invoice. A typed spent_cost is all that was paid up to today.
        is_refund = (_EXPENSE * pl.col("plan").replace(0, None).fill_null(1) < 0) & ~pl.col("is_charge")
        covers = rows.join(sums.drop("start"), on=_LINE, how="left").filter("covers", ~is_refund)
        typed = lines.filter("is_paid").join(sums.filter(START < self._today), _LINE, "semi").join(rows, _LINE, "anti")
        typed = typed.select(*_LINE, since=-np.inf, to=self._today)
        self._covers = pl.concat([covers, typed], how="diagonal").group_by(*_LINE, "pool", "since").agg(pl.max("to"))
        paid = pl.concat([rows.select(_LINE), typed.select(_LINE)]).drop_nulls().unique()
        pieces = self._cut(plan.join(paid, on=_LINE, how="semi"), _LINE)
        covered = whole_sum(_EXPENSE.filter(_IS_COVERED)) / whole_sum(_EXPENSE)
        self._charges_covered = entries(pieces.filter(is_charge, _IS_COVERED))
        charges, pieces = pieces.filter(is_charge).group_by(_LINE).agg(covered=covered), pieces.filter(~is_charge)
        self._refuse_deposits(pieces.join(recurring.filter(~HAS_FINISHED), on=_LINE, how="semi"), _LINE)
        self._refuse_if_succeeded(recurring)
        # A done run's storage goes on, and a done line that ran to its end still awaits its last invoices.
        has_ended, is_later = pl.col("deadline_days") <= self._today + 1, START >= pl.col("to").fill_null(self._today)
        goes_on = pl.when("is_recurring").then(has_ended).otherwise(is_later)
        states = lines.select(*_LINE, "status", "is_recurring", "deadline_days")
        states = states.join(self._covers.group_by(_LINE).agg(pl.max("to")), on=_LINE, how="left")
        pieces = pieces.join(states, on=_LINE, maintain_order="left")
        is_open = (~_IS_COVERED & (~HAS_FINISHED | ((pl.col("status") == "done") & goes_on))).fill_null(False)
        self._open, self._closed = entries(pieces.filter(is_open)), entries(pieces.filter(~is_open))
        """What recurs in the plan of the lines that have actuals: still to pay, and replaced by those actuals."""
        for other in (sums, charges, self._open.group_by(_LINE).agg(open=whole_sum(_EXPENSE))):
            paid = paid.join(other, on=_LINE, how="left")
        paid = paid.join(rows.group_by(_LINE).agg(whole_sum(_EXPENSE)), on=_LINE, how="left")
        usage, hours = self._usage_of_invoiced(lines), pl.col("gpu_hours")
        self._later_usage = usage.filter("is_later", hours > 0)
        of_usage = usage.group_by(_LINE).agg(of_usage=whole_sum(hours.filter("is_later")) / whole_sum(hours))
        paid = paid.join(of_usage, on=_LINE, how="left")
        shares = pl.col("open").fill_null(0) / pl.col("plan"), pl.col("of_usage"), pl.col("covered")
        found = (_EXPENSE, *(share.fill_nan(0).round(14) for share in shares))
        values = paid.select("position", *(each.alias(to.name) for each, to in zip(found, FROM_ACTUALS, strict=True)))
        self.values = values.select(each for each in values if each.count())
        """What the formulas of the line at each `position` know of its actuals."""

    @property
    def edges_of_pools(self) -> list[float]:
        """The days on which the time that a pool's invoices cover starts or ends."""
        covers = self._covers.drop_nulls("pool")
        return [day for day in (*covers["since"], *covers["to"]) if day > self._calendar.month_starts[0]]

    def _usage_of_invoiced(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The days of usage of the lines that have invoices, and whether each `is_later` than those pay for."""
        paid_to = self._covers.group_by(_LINE).agg(pl.max("to"))
        owners = self.invoices.rows.select(_LINE).unique().join(paid_to, on=_LINE, how="left")
        owners = owners.join(lines.select(*_LINE, scenario="name"), on=_LINE)
        days = usage_spans(self._setting).join(owners, on="scenario", maintain_order="left")
        return days.with_columns(is_later=START >= pl.col("to").fill_null(0))

    def _refuse_deposits(self, pieces: pl.DataFrame, owner: list[str]) -> None:
        """An invoice takes the place of the plan up to its `until`, so a part payment would wipe out the rest."""
        ahead = pieces.filter(_IS_COVERED, START >= self._today)
        planned = ahead.group_by(owner).agg(planned=_EXPENSE.sum(), days=END.max() - self._today)
        rows = self.invoices.rows.filter("covers", ~pl.col("is_charge"), END > self._today).join(planned, on=owner)
        paid = (_EXPENSE * (END - self._today) / (END - START)).sum().over(owner)
        rows = rows.with_columns(share=paid / pl.col("planned")).filter(pl.col("days") >= 28, pl.col("planned") > 0)
        message = (
            "This invoice pays for only {share:.0%} of what {line} is planned to cost up to its Until. If that is all, "
            "lower the planned price. If it is a deposit, make {line} a pool with prepay_percent. If it is an extra, "
            "give it a line of its own."
        )
        refuse(rows.filter(pl.col("share") < _LEAST_SHARE_PAID), message)

    def _refuse_if_succeeded(self, recurring: pl.DataFrame) -> None:
        """A line that changes from a date is typed as two, and the second would be accrued beside this invoice."""
        ended = self.invoices.rows.filter("covers")
        ended = ended.join(recurring.select(*_LINE, "name", "deadline_days"), on=_LINE)
        ended = ended.filter(pl.col("since") >= pl.col("deadline_days"))
        later = ended.join(recurring.select("option", "earliest_day", next="name"), on="option")
        follows = (pl.col("earliest_day") == pl.col("deadline_days")) & pl.col("next").str.starts_with(pl.col("name"))
        refuse(later.filter(follows), "This invoice is dated after {name} ends. Name {next}, or correct its date.")

    def _cut(self, rows: pl.DataFrame, owner: list[str]) -> pl.DataFrame:
        """In pieces, each of which lies on one side of today, and `is_covered` by its owner's invoices or is not."""
        covers = self._covers.drop_nulls(owner).select(*owner, "since", "to")
        edges = np.unique([-np.inf, self._today, *covers["since"].unique(), *covers["to"].unique()])
        pieces = spread(entries(rows), edges, self._calendar).with_row_index("piece")
        covered = pieces.join(covers, on=owner).filter(((START + END) / 2).is_between("since", "to", "left"))
        return pieces.with_columns(is_covered=pl.col("piece").is_in(covered["piece"].implode()))

    def posted(self, outlook: pl.DataFrame, lines: pl.DataFrame, poster: Poster) -> pl.DataFrame:
        """The actual and the remaining entries, from those that were estimated."""
        is_invoiced, is_charge = _is_of(self.invoices.rows), _OF_HOURS & _is_of(lines.filter("in_priced_pool"))
        # A line keeps the charge for its hours in a priced pool, but for the part that a typed spent_cost replaces.
        is_replaced = _is_of(lines.filter("is_paid")) & ~(is_charge & (is_invoiced | (pl.col("basis") == REMAINING)))
        estimated = outlook.filter(is_replaced, _KIND != PAID.kind)
        rest = outlook.filter(~is_invoiced | (pl.col("basis") == REMAINING), kind=PAID.kind)
        # The rest of a one-off cost falls after the days that an instalment has paid for.
        paid_to = self.invoices.rows.join(lines.filter(~pl.col("is_recurring")), _LINE, "semi").group_by(_LINE)
        rest = rest.join(paid_to.agg(to=END.max()), on=_LINE, how="left", maintain_order="left")
        rest = entries(rest, start=pl.when(pl.col("to").is_between(START, END, "none")).then("to").otherwise(START))
        awaited = pl.concat([entries(self._open, cash="expense"), poster.owed(self._later_usage)])
        paid = pl.concat([rest, self._awaited(awaited), self.invoices.entries])
        credits = self._credits(paid, outlook, lines)
        # A pool's invoice stands beside its lines' invoices, and in the place of all else that they pay towards it.
        of_invoice = pl.col("of_invoice")
        others = [
            outlook.filter(~is_replaced),
            _of_pool(estimated.filter(is_charge)),
            _money(credits.filter(of_invoice)),
        ]
        rows = self._with_accruals(pl.concat(others), lines) if self._setting.file.actuals else pl.concat(others)
        posted = pl.concat([rows, _money(credits.filter(~of_invoice)), _hours(estimated), paid])
        return pl.concat([posted, self._bought_ahead(posted)])

    def _awaited(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Money that is not paid yet. It is an accrual if its days have passed, but depreciation has no invoice."""
        is_past, is_spent = (START + END) / 2 < self._today, pl.col("priced_by").eq_missing(DEPRECIATION.name)
        source = pl.when(is_past, ~is_spent).then(pl.lit(ledger.ACCRUAL)).otherwise("source")
        return _money(
            rows, basis=pl.when(is_past, is_spent).then(pl.lit(ACTUAL)).otherwise(pl.lit(REMAINING)), source=source
        )

    def _credits(self, paid: pl.DataFrame, outlook: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
        """A commitment costs the same whatever its lines were paid, so those payments count towards it.

        They pay for the line's own hours first, and then for the pool's idle hours and overflow so far.
        """
        shares = lines.filter("in_priced_pool").select(*_LINE, "pool", *FOR_POOL)
        to_come = outlook.filter(_OF_HOURS, _is_of(lines.filter("is_paid")), basis=REMAINING)
        paid, closed, covered, to_come = (
            each.drop("pool").join(shares, on=_LINE, maintain_order="left")
            for each in (paid.filter(basis=ACTUAL), self._closed, self._charges_covered, to_come)
        )
        rows = _negated(pl.concat([_credited(paid, "share_not_one_off"), closed])).with_columns(
            basis=pl.lit(ACTUAL), kind=pl.lit(WORK.kind), source=pl.lit("plan"), of_invoice=_is_of(self.invoices.rows)
        )
        if rows.is_empty():
            return rows
        paid_to = max([self._today, *paid["end"].drop_nulls()])
        unused = self._cut(outlook.filter(_KIND.is_in([ledger.IDLE, ledger.OVERFLOW]), START < paid_to), _OF_POOL)
        self.room = unused.filter(~_IS_COVERED)
        room, above = self.room.group_by(_OF_POOL).agg(room=_EXPENSE.sum()), pl.col("share_above_charge")
        absorbed = (pl.col("room") / (above * _EXPENSE).sum().over(_OF_POOL)).clip(0, 1).fill_nan(0)
        for_room = rows.join(room, on=_OF_POOL, maintain_order="left").with_columns(absorbed=absorbed)
        for_room = _credited(for_room, "share_above_charge", "absorbed").select(rows.columns)
        past, of_invoice = _credited(rows, "share_for_past"), pl.col("of_invoice")
        in_full = _taken_off(covered, "paid_in_full").with_columns(basis=pl.lit(ACTUAL), of_invoice=True)
        # What is paid ahead of the line's hours lowers its charges to come, but pays for the pool's rent so far.
        later = _taken_off(to_come, "paid_ahead").with_columns(of_invoice=False)
        ahead = _credited(rows, "share_ahead")
        ahead = ahead.with_columns(basis=pl.lit(REMAINING if self._setting.as_of is None else ACTUAL))
        of_pool = pl.concat([past.filter(~of_invoice), for_room, ahead, _negated(later)]).with_columns(**_AS_POOLS)
        return pl.concat([past.filter(of_invoice), in_full, later, of_pool], how="vertical_relaxed")

    def _with_accruals(self, rows: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
        """A pool's invoices replace all of its money for the time that they cover, but not what was paid ahead."""
        invoiced, terms = self.invoices.rows.drop_nulls("pool"), self._setting.terms
        has_own_bill = _POOL.is_in([*terms, *invoiced["pool"].unique()]).fill_null(False)
        is_of_pool = has_own_bill & (_OF_HOURS | _POSITION.is_null())
        ahead = self._cut(entries(self.invoices.paid_ahead, basis=pl.lit(REMAINING)), _OF_POOL)
        of_pools = pl.concat([self._cut(rows.filter(is_of_pool), _OF_POOL), _negated(ahead)])
        of_lines = entries(rows.filter(~is_of_pool)).with_columns(is_covered=False)
        # Rent that is paid in advance does not pay for the overflow to come.
        is_later_overflow = (_KIND == ledger.OVERFLOW) & (pl.col("cash") > 0) & (START >= self._today)
        of_pools = entries(of_pools).with_columns(of_pools["is_covered"]).with_columns(_IS_COVERED & ~is_later_overflow)
        self._refuse_deposits(of_pools, _OF_POOL)
        recurs = (is_of_pool & _POOL.is_in(list(terms))) | _recurs(lines)
        rows = pl.concat([of_lines, of_pools]).with_columns(is_awaited=(recurs & ~_IS_COVERED).fill_null(False))
        # A cloud's bill has the share of a prepayment that its own months use, and an invoice for rent does not.
        is_billed = _IS_COVERED & _POOL.is_in(invoiced.filter("is_charge")["pool"].implode())
        not_invoiced = ahead.filter(~is_billed).join(invoiced.group_by(_OF_POOL).agg(pl.sum("prepays")), on=_OF_POOL)
        unpaid = pl.when(pl.col("prepays") < WHOLE_SHARE).then(1 - pl.col("prepays")).otherwise(0)
        not_invoiced = not_invoiced.with_columns(pl.col(MONEY) * unpaid)
        awaited = rows.filter("is_awaited")
        # What an invoice has replaced is no longer an estimate.
        replaced = _money(rows.filter(_IS_COVERED), source=pl.lit("plan"))
        is_changed = pl.col("is_awaited") | _IS_COVERED
        kept = [rows.filter(~is_changed), _hours(rows.filter(is_changed))]
        kept += [replaced, _of_pool(_negated(replaced)), *map(self._awaited, (awaited, not_invoiced))]
        return pl.concat(entries(each) for each in kept)

    def _bought_ahead(self, posted: pl.DataFrame) -> pl.DataFrame:
        """What a bill shows as bought for the time ahead is taken off the cash that its owner has still to pay."""
        owner = pl.when(_POSITION.is_null()).then(_POOL).otherwise(_POSITION.cast(pl.String)).alias("owner")
        buyers = self.invoices.rows.filter("is_charge", ~pl.col("covers"), _EXPENSE == 0).select("option", owner)
        if buyers.is_empty():
            return posted.clear()
        in_pool = pl.when(~(_OF_HOURS & _POOL.is_in(list(self._setting.terms))).fill_null(False)).then(_POSITION)
        own = (
            posted.with_columns(in_pool.alias("position")).with_columns(owner).join(buyers, ["option", "owner"], "semi")
        )
        cash, is_due = pl.col("cash"), pl.col("basis") == REMAINING
        share = ((cash.sum() - _EXPENSE.sum()) / cash.filter(is_due).sum()).over("option", "owner")
        own = own.with_columns(cash=-cash * share.clip(0, 1).fill_nan(0), expense=0.0, quantity=0.0)
        return _money(own.filter(is_due))


def _is_of(lines: pl.DataFrame) -> pl.Expr:
    return _POSITION.is_in(lines["position"].drop_nulls().implode()).fill_null(False)


def _recurs(lines: pl.DataFrame) -> pl.Expr:
    """Whether an entry goes by time: storage, a monthly cost, or the hours of a reservation."""
    return (_is_of(lines.filter("is_recurring")) & ~_KIND.is_in(ONE_OFF_KINDS)) | _KIND.is_in(RECURRING_KINDS)


def _credited(payments: pl.DataFrame, *shares: str) -> pl.DataFrame:
    """Takes back the product of these columns' shares of each payment."""
    money = -_EXPENSE * math.prod(map(pl.col, shares))
    priced_by = pl.col("priced_by") + "*" + "*".join(shares)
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
