"""The table that finance reads: each line's budget, actual, forecast and variance, by month and by quarter."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.ledger.entries import ACTUAL, AT_THE_PLAN, LABELS, PLANNED, UNPLANNED, spread, whole_sum
from trainbudget_batch.ledger.tables import subtotal_column, value_of
from trainbudget_batch.model.work.allocation import TEAM
from trainbudget_batch.resolve.grouping import Key
from trainbudget_batch.schedule.calendar import Calendar, Period
from trainbudget_batch.schedule.snapshot import Snapshot

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option

LINE, SUBTOTAL, TOTAL = "line", "subtotal", "total"
FIGURES = ("budget", "actual", "forecast")
_NOT_BY_LINE = "Approved budget, not by line"
_MONTHS_BEFORE_START = 240
"""An approved plan may have started earlier than this one."""


def approved_budget(approved: Snapshot, calendar: Calendar) -> pl.DataFrame:
    """By `group`, `line` and month as a `period`. The JSON of an earlier release has only each month's sum."""
    months = range(-_MONTHS_BEFORE_START if calendar.start else 0, len(calendar.month_starts))
    periods = {calendar.period_name("month", at): at for at in months}
    stored = approved.budget or [(None, _NOT_BY_LINE, *each) for each in approved.expense.items()]
    rows = [(group, line, periods.get(month or ""), amount) for group, line, month, amount in stored]
    return pl.DataFrame(rows, {"group": str, "line": str, "period": int, "budget": float}, orient="row")


class Budget:
    """Of one option. A row is a line, or money that is no line's, such as a pool's idle commitment."""

    def __init__(self, option: "Option") -> None:
        self.option, self._ledger, self._approved = option, option.ledger, option.setting.approved
        by_team = [Key(TEAM.name, TEAM, TEAM)] if self._ledger.lines["team"].count() else []
        self.key = next(iter([*option.plan.file.grouping.group_by, *by_team]), None)
        """What the subtotals are by."""
        self.compares = bool(self._ledger.has_progress or self._approved)
        """Whether it has more than the budget to show."""
        planned: tuple[str, ...] = () if self._approved else (PLANNED,)
        self.bases = {"budget": planned, "actual": (ACTUAL,), "forecast": self._ledger.outlook}
        """The bases of the ledger that each figure sums. An approved budget is not in the ledger."""

    def _labelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds `group` and `line` to lines or entries."""
        is_line, kind = pl.col("position").is_not_null(), pl.col("kind").replace(LABELS)
        group = pl.lit(None, pl.String)
        if self.key:
            values = rows[subtotal_column(self.key)]
            texts = {each: str(value_of(self.key, each)["value"]) for each in values.drop_nulls().unique()}
            group = pl.col(values.name).replace_strict(texts, default=None, return_dtype=pl.String)
            group = group.fill_null(pl.when(is_line).then(pl.lit(f"No {self.key.name}")))
        has_few_lines = self._ledger.lines.height <= limits.BUDGET_LINES
        name = pl.when(has_few_lines).then("name").fill_null("All lines")
        of_pool = kind + ": " + pl.when(pl.col("kind") != UNPLANNED).then("pool").otherwise("item")
        return rows.with_columns(group=group, line=pl.when(is_line).then(name).otherwise(of_pool.fill_null(kind)))

    @cached_property
    def pieces(self) -> pl.DataFrame:
        """The entries that hold money, in months."""
        return self.in_months(self._ledger.entries.filter(pl.col("expense").ne_missing(0)))

    def in_months(self, entries: pl.DataFrame) -> pl.DataFrame:
        """Cuts entries into months, each with its `group` and `line`."""
        calendar, keys = self._ledger.calendar, [subtotal_column(self.key)] if self.key else []
        rows = replace(self._ledger, entries=entries).with_keys("name", *keys)
        return spread(self._labelled(rows), calendar.month_starts, calendar)

    @cached_property
    def _lines(self) -> pl.DataFrame:
        lines = self._labelled(self._ledger.lines.with_columns(kind=pl.lit(""), item=pl.lit("")))
        return lines.select("group", "line").unique(maintain_order=True)

    @cached_property
    def _amounts(self) -> pl.DataFrame:
        figures = {
            name: pl.when(pl.col("basis").is_in(bases)).then("expense").otherwise(0.0)
            for name, bases in self.bases.items()
        }
        accrued = pl.col("expense").filter(pl.col("source").is_in(AT_THE_PLAN)).sum().over("group", "line", "period")
        own = self.pieces.select("group", "line", "period", **figures, is_accrued=accrued.abs() >= 0.005)
        if not self._approved:
            return own
        # An approved line counts in the group that it has now.
        groups = dict(self._lines["line", "group"].rows())
        stored = approved_budget(self._approved, self._ledger.calendar)
        known = {*groups.values(), *self.pieces["group"].unique()}
        now = [groups.get(line, group if group in known else None) for group, line in stored["group", "line"].rows()]
        approved = stored.with_columns(pl.Series("group", now, pl.String), actual=0.0, forecast=0.0, is_accrued=False)
        return pl.concat([own, approved], how="diagonal_relaxed")

    @cached_property
    def rows(self) -> pl.DataFrame:
        """`row`, `level`, `group` and `line`, in the order shown.

        A group's lines come before its subtotal, whose `line` is null. Rows in no group follow, and the total is last.
        """
        lines = pl.concat([self._lines, self._amounts.select("group", "line")]).unique(maintain_order=True)
        groups = lines.select("group").drop_nulls().unique(maintain_order=True).with_row_index("rank")
        both = pl.concat(
            [lines.with_columns(level=pl.lit(LINE)), groups.select("group", level=pl.lit(SUBTOTAL))], how="diagonal"
        )
        both = both.join(groups, on="group", how="left", maintain_order="left")
        ordered = [both.sort("rank", nulls_last=True, maintain_order=True), pl.DataFrame({"level": [TOTAL]})]
        return pl.concat(ordered, how="diagonal").select("level", "group", "line").with_row_index("row")

    def table(self, per: Period | None = None) -> pl.DataFrame:
        """`rows` with the FIGURES, `variance` (forecast less budget) and `is_accrued`, for the whole plan.

        With `per`, a row for each month or quarter that has money: its index is `period`, and its name is under `per`.
        Both are null for money that has no place in time, such as that of a run that is left out.
        """
        amounts = self._amounts.with_columns(self._ledger.calendar.period_of(pl.col("period"), per or "month"))
        by = ["period"] if per else []
        levels = [
            amounts.with_columns(level=pl.lit(LINE)),
            amounts.drop_nulls("group").with_columns(level=pl.lit(SUBTOTAL), line=None),
            amounts.with_columns(level=pl.lit(TOTAL), group=None, line=None),
        ]
        keys = ["level", "group", "line"]
        groups = pl.concat(levels, how="vertical_relaxed").group_by(*keys, *by)
        sums = groups.agg(*(whole_sum(pl.col(name)) for name in FIGURES), pl.col("is_accrued").any())
        rows = self.rows.join(sums, on=keys, how="inner" if per else "left", nulls_equal=True)
        rows = rows.with_columns(pl.when(pl.col("is_accrued").is_not_null()).then(pl.col(FIGURES)).otherwise(0.0))
        if self._approved and not self._approved.budget:
            is_known = (pl.col("level") == TOTAL) | (pl.col("line") == _NOT_BY_LINE)
            rows = rows.with_columns(pl.when(is_known).then("budget"))
        variance = (pl.col("forecast") - pl.col("budget")).round(6) + 0.0
        rows = rows.with_columns(pl.col("is_accrued").fill_null(False), variance=variance)
        rows = rows.sort("row", *by, nulls_last=True)
        return self._ledger.named_periods(rows, per) if per else rows

    def records(self) -> pl.DataFrame:
        """As the JSON has it, and as --from reads it: a row for each line and month."""
        figures = [*FIGURES, "variance", "is_accrued"] if self.compares else FIGURES[:1]
        return self.table("month").filter(level=LINE).select("group", "line", "month", *figures)
