"""The ledger, and the sums that every output asks of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap

import polars as pl

from trainbudget_batch.ledger.entries import ACTUAL, LABELS, PLANNED, REMAINING, UNPLANNED, spread, whole_sum
from trainbudget_batch.ledger.lines import LINE_SUMS, WORKING_SUMS, sum_of
from trainbudget_batch.schedule.calendar import Calendar, Period

AT_COMPLETION = (ACTUAL, REMAINING)
TOTALS = {
    "total_gpu_hours": ((PLANNED,), "gpu_hours"),
    "total_cost": ((PLANNED,), "expense"),
    "gpu_hours_at_completion": (AT_COMPLETION, "gpu_hours"),
    "remaining_gpu_hours": ((REMAINING,), "gpu_hours"),
    "cost_at_completion": (AT_COMPLETION, "expense"),
    "spent_gpu_hours": ((ACTUAL,), "gpu_hours"),
    "spent_cost": ((ACTUAL,), "expense"),
}
"""The bases and the measure of each total. A figure that is neither hours nor money is a sum of the lines' own."""
UNIT_TOTALS = {
    "billed_units": ((PLANNED,), "billed_units"),
    "billed_units_at_completion": (AT_COMPLETION, "billed_units"),
    "spent_units": ((ACTUAL,), "billed_units"),
}
"""Those of a plan at a centre."""
EXTRA = "extra"
"""In sums by a key: the label of a row that stands for no line, such as the idle commitment."""
_LABEL = pl.col("kind").replace(LABELS).alias(EXTRA)


def amount(bases: Sequence[str], measure: str) -> pl.Expr:
    return whole_sum(pl.col(measure).filter(pl.col("basis").is_in(bases)))


@dataclass(frozen=True)
class Ledger:
    entries: pl.DataFrame
    lines: pl.DataFrame
    calendar: Calendar
    has_progress: bool

    @property
    def outlook(self) -> tuple[str, ...]:
        """The bases of the best estimate: at completion once there is progress, and before that the plan."""
        return AT_COMPLETION if self.has_progress else (PLANNED,)

    @cached_property
    def expected(self) -> pl.DataFrame:
        """The entries on those bases."""
        return self.entries.filter(pl.col("basis").is_in(self.outlook))

    @property
    def headline(self) -> tuple[str, str]:
        """The totals of money and of hours on those bases."""
        planned = "total_cost", "total_gpu_hours"
        return ("cost_at_completion", "gpu_hours_at_completion") if self.has_progress else planned

    @cached_property
    def billing_units(self) -> list[str]:
        return self.lines["billing_unit"].drop_nulls().unique(maintain_order=True).to_list()

    @property
    def _totals(self) -> dict[str, tuple[tuple[str, ...], str]]:
        totals = TOTALS | (UNIT_TOTALS if self.billing_units else {})
        return {name: each for name, each in totals.items() if self.has_progress or PLANNED in each[0]}

    @property
    def summed(self) -> list[str]:
        """The figures of a total or a subtotal."""
        return [name for name in LINE_SUMS | self._totals if name not in WORKING_SUMS]

    def with_keys(self, *keys: str) -> pl.DataFrame:
        """The entries with these columns of their lines, ready to be summed by them."""
        rows, lacking = self.entries, [key for key in keys if key not in self.entries.columns]
        if self.billing_units:
            # Different units are never summed, so an option with several has them only by centre.
            has_one = pl.col("billing_unit").drop_nulls().n_unique().over("option", *{"centre"} & set(keys)) == 1
            rows = rows.with_columns(pl.when(has_one).then(pl.col("billed_units").fill_null(0)))
        return rows.join(self.lines.select("position", *lacking), on="position", how="left", maintain_order="left")

    def sums(self, *by: str) -> pl.DataFrame:
        """A row for each option and each value of these columns, in the order of the lines.

        What belongs to no line and has no value there follows in rows of its own, labelled in EXTRA.
        """
        keys, totals = ["option", *by, EXTRA], self._totals
        is_extra = pl.all_horizontal(pl.col("position", *by).is_null()) & bool(by)
        rows = self.with_keys(*by).with_columns(pl.when(is_extra).then(_LABEL))
        posted = rows.group_by(keys, maintain_order=True).agg(amount(*each).alias(n) for n, each in totals.items())
        others = {name: needs_all for name, (_, needs_all) in LINE_SUMS.items() if name not in totals}
        lines = self.lines.with_columns(pl.lit(None, pl.String).alias(EXTRA))
        own = lines.group_by(keys, maintain_order=True).agg(*starmap(sum_of, others.items()), has_lines=True)
        posted = posted.with_columns(is_posted=True)
        both = own.join(posted, keys, "full", nulls_equal=True, coalesce=True, maintain_order="left_right")
        # A row with no lines has 0 where the lines have a figure, so that each column adds up.
        both = both.with_columns(
            pl.when("has_lines").then(pl.col([name for name in others if lines[name].count()])).otherwise(0.0),
            pl.when("is_posted").then(pl.col(*totals)).otherwise(0.0),
        )
        # What is spent has no cost where the whole has none.
        if self.has_progress:
            both = both.with_columns(spent_cost=pl.when(pl.col("cost_at_completion").is_not_null()).then("spent_cost"))
        return both.select(*keys, *LINE_SUMS | totals)

    def extras(self, total: str) -> pl.DataFrame:
        """The part of a total that is no line's, such as a pool's idle commitment: `option`, EXTRA, `pool`, `total`."""
        rows = self.entries.filter(pl.col("position").is_null(), pl.col("kind").is_not_null())
        groups = rows.group_by("option", _LABEL, pl.when(pl.col("kind") != UNPLANNED).then("pool"), maintain_order=True)
        return groups.agg(total=amount(*self._totals.get(total, ((), "expense"))))

    def by_period(self, per: Period, *by: str, **figures: pl.Expr) -> pl.DataFrame:
        """The `figures` of each `period` that has entries. Those with no place in time have a null period."""
        pieces = spread(self.with_keys(*by), self.calendar.period_starts(per), self.calendar)
        return pieces.group_by(*by, "period").agg(**figures)

    def named_periods(self, rows: pl.DataFrame, per: Period) -> pl.DataFrame:
        names = {at: self.calendar.period_name(per, at) for at in rows["period"].drop_nulls().unique()}
        name = pl.col("period").replace_strict(names, default=None, return_dtype=pl.String)
        return rows.with_columns(name.alias(per))
