"""The time that each line's and each pool's actuals pay for, and what that leaves of its plan."""

import numpy as np
import polars as pl

from trainbudget_batch.ledger.entries import END, START, entries, spread, whole_sum
from trainbudget_batch.ledger.invoices import Invoices
from trainbudget_batch.ledger.lines import HAS_FINISHED
from trainbudget_batch.model.money.charges import CONTINGENCY, ONE_OFF_KINDS, RECURRING_KINDS, WORK
from trainbudget_batch.model.time.scheduled import COVERED
from trainbudget_batch.resolve.actuals import refuse
from trainbudget_batch.schedule.setting import Setting

_EXPENSE, _KIND = pl.col("expense"), pl.col("kind")
OF_HOURS, IS_COVERED = _KIND.is_in([WORK.kind, CONTINGENCY.kind]), pl.col("is_covered")
LINE = ["option", "position"]
_LEAST_SHARE_PAID = 0.6
"""Deposits are commonly up to a half, and a price is seldom that far below its plan."""


class Coverage:
    def __init__(self, setting: Setting, lines: pl.DataFrame, planned: pl.DataFrame, usage: pl.DataFrame) -> None:
        """`planned` has the planned amounts, on the days that the lines have now."""
        self._calendar, self._today = setting.calendar, setting.as_of or 0.0
        self.invoices, recurring = Invoices(setting, lines), lines.filter("is_recurring")
        self._one_offs = planned.filter(_KIND.is_in(ONE_OFF_KINDS)).select("position")
        plan = planned.filter(recurs(lines), setting.as_of is not None)
        plan = plan.join(lines.filter(pl.col("is_recurring") | pl.col("has_own_months")), on=LINE, how="semi")
        is_charge = is_pools_charge(lines)
        sums = plan.group_by(LINE).agg(START.min(), plan=_EXPENSE.filter(~is_charge).sum())
        # A typed spent_cost is all that was paid up to today.
        typed = lines.filter("is_paid").join(sums.filter(START < self._today), LINE, "semi")
        typed = typed.join(self.invoices.rows, LINE, "anti").select(*LINE, since=-np.inf, to=self._today)
        covers = pl.concat([self._without_refunds(sums.drop("start")), typed], how="diagonal")
        self._covers = covers.group_by(*LINE, "pool", "since").agg(pl.max("to"))
        self.edges_of_pools = covers.drop_nulls("pool").select("since", "to").to_numpy().ravel().clip(0)
        """The days on which the time that a pool's invoices cover starts or ends."""
        lines = lines.join(covers.group_by(LINE).agg(pl.max("to")), on=LINE, how="left")
        paid = pl.concat([self.invoices.rows.select(LINE), typed.select(LINE)]).drop_nulls().unique()
        pieces = self.cut(plan.join(paid, on=LINE, how="semi"), LINE)
        charges, own = pieces.filter(is_charge), pieces.filter(~is_charge)
        self.refuse_unclear(own.join(recurring.filter(~HAS_FINISHED), on=LINE, how="semi"), LINE)
        self._refuse_if_succeeded(recurring)
        self.open, self.closed = self._open_and_closed(own, lines)
        """What recurs in the plan of the lines that have actuals: still to pay, and replaced by those actuals."""
        self.charges_covered = entries(charges.filter(IS_COVERED))
        invoiced = lines.filter(is_of(self.invoices.rows)).select(*LINE, "to", scenario="name")
        usage = usage.join(invoiced, on="scenario", maintain_order="left")
        usage = usage.with_columns(is_later=START >= pl.col("to").fill_null(0))
        self.later_usage = usage.filter("is_later", pl.col("gpu_hours") > 0)
        """The days of a line's usage that follow those which its invoices pay for."""
        self.values = self._values(paid.join(sums, on=LINE, how="left"), charges, usage)
        """What the formulas of the line at each `position` know of its actuals."""

    def _without_refunds(self, plans: pl.DataFrame) -> pl.DataFrame:
        """A refund does not stand for its month's invoice."""
        is_refund = (_EXPENSE * pl.col("plan").replace(0, None).fill_null(1) < 0) & ~pl.col("is_charge")
        return self.invoices.rows.join(plans, on=LINE, how="left").filter("covers", ~is_refund)

    def _open_and_closed(self, pieces: pl.DataFrame, lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A done run's storage goes on, and a done line that ran to its end still awaits its last invoices."""
        has_ended, is_later = pl.col("deadline_days") <= self._today + 1, START >= pl.col("to").fill_null(self._today)
        goes_on = pl.when("is_recurring").then(has_ended).otherwise(is_later)
        pieces = pieces.join(lines[*LINE, "status", "is_recurring", "deadline_days", "to"], LINE, maintain_order="left")
        is_open = (~IS_COVERED & (~HAS_FINISHED | ((pl.col("status") == "done") & goes_on))).fill_null(False)
        return entries(pieces.filter(is_open)), entries(pieces.filter(~is_open))

    def _values(self, paid: pl.DataFrame, charges: pl.DataFrame, usage: pl.DataFrame) -> pl.DataFrame:
        hours = pl.col("gpu_hours")
        for sums in (
            self.invoices.rows.group_by(LINE).agg(whole_sum(_EXPENSE)),
            self.open.group_by(LINE).agg(open=whole_sum(_EXPENSE)),
            usage.group_by(LINE).agg(of_usage=whole_sum(hours.filter("is_later")) / whole_sum(hours)),
            charges.group_by(LINE).agg(covered=whole_sum(_EXPENSE.filter(IS_COVERED)) / whole_sum(_EXPENSE)),
        ):
            paid = paid.join(sums, on=LINE, how="left")
        shares = pl.col("open").fill_null(0) / pl.col("plan"), pl.col("of_usage"), pl.col("covered")
        found = (_EXPENSE, *(share.fill_nan(0).round(14) for share in shares))
        values = paid.select("position", *(each.alias(to.name) for each, to in zip(found, COVERED, strict=True)))
        return values.select(each for each in values if each.count())

    def refuse_unclear(self, pieces: pl.DataFrame, owner: list[str]) -> None:
        """The invoices that may not pay for the time of these planned pieces that they cover."""
        self._refuse_deposits(pieces, owner)
        self._refuse_whole_first_month(pieces, owner)

    def _refuse_whole_first_month(self, pieces: pl.DataFrame, owner: list[str]) -> None:
        """A contract that is billed from the 15th to the 14th would have its last half month counted twice."""
        since, to, first = pl.col("since"), pl.col("to"), pl.col("first")
        plan = pieces.select(*owner, day=START, planned=_EXPENSE, first=START.min().over(owner))
        rows = self.invoices.rows.filter("covers", END - START == 1, ~pl.col("is_charge")).with_row_index("row")
        rows = rows.join(self._one_offs, on="position", how="anti").with_columns(_EXPENSE.sum().over(*owner, since))
        rows = rows.join(plan, on=owner).filter(first > since + 3, pl.col("day") < to).sort("row")
        part = (to - first) / (to - since)
        # A month may be billed at a mean length, which is 9 % above February's.
        tolerance = ((1 - part) / 4).clip(upper_bound=0.12)
        message = (
            "{line} starts within this month, but this looks like the amount for a whole one. Give its invoices the "
            "last day that each pays for as Until."
        )
        refuse(rows.filter((_EXPENSE * part / pl.sum("planned").over("row") - 1).abs() < tolerance), message)

    def _refuse_deposits(self, pieces: pl.DataFrame, owner: list[str]) -> None:
        """An invoice takes the place of the plan up to its `until`, so a part payment would wipe out the rest."""
        ahead = pieces.filter(IS_COVERED, START >= self._today)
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
        ended = self.invoices.rows.join(recurring.select(*LINE, "name", "deadline_days"), on=LINE)
        ended = ended.filter("covers", pl.col("since") >= pl.col("deadline_days"))
        later = ended.join(recurring.select("option", "earliest_day", next="name"), on="option")
        follows = (pl.col("earliest_day") == pl.col("deadline_days")) & pl.col("next").str.starts_with(pl.col("name"))
        refuse(later.filter(follows), "This invoice is dated after {name} ends. Name {next}, or correct its date.")

    def cut(self, rows: pl.DataFrame, owner: list[str]) -> pl.DataFrame:
        """In pieces, each of which lies on one side of today, and `is_covered` by its owner's invoices or is not."""
        covers = self._covers.drop_nulls(owner).select(*owner, "since", "to")
        edges = np.unique([-np.inf, self._today, *covers["since"].unique(), *covers["to"].unique()])
        pieces = spread(rows, edges, self._calendar).with_row_index("piece")
        covered = pieces.join(covers, on=owner).filter(((START + END) / 2).is_between("since", "to", "left"))
        return pieces.with_columns(is_covered=pl.col("piece").is_in(covered["piece"].implode()))


def is_of(lines: pl.DataFrame) -> pl.Expr:
    return pl.col("position").is_in(lines["position"].drop_nulls().implode()).fill_null(False)


def recurs(lines: pl.DataFrame) -> pl.Expr:
    """Whether an entry goes by time: storage, a monthly cost, or the hours of a reservation."""
    return (is_of(lines.filter("is_recurring")) & ~_KIND.is_in(ONE_OFF_KINDS)) | _KIND.is_in(RECURRING_KINDS)


def is_pools_charge(lines: pl.DataFrame) -> pl.Expr:
    """Whether an entry charges a line for its hours in a priced pool."""
    return OF_HOURS & is_of(lines.filter("in_priced_pool"))
