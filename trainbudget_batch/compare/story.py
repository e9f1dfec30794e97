"""A comparison in words, the largest changes first. Text, Markdown, the report and the workbook all tell this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model import costs, deadlines, energy, lost_time, memory, storage
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.results.working import with_unit

KEY_RESULTS = (
    storage.TOTAL_COST, costs.TOTAL_GPU_HOURS, costs.NODE_HOURS, lost_time.ELAPSED_DAYS, deadlines.MEETS_DEADLINE,
    memory.FITS_IN_MEMORY, energy.TOTAL_ENERGY_KWH, energy.CO2_TONNES,
)  # fmt: skip
_CAUSES_NAMED = 3


@dataclass(frozen=True)
class Entry:
    status: str
    name: str
    old_name: str | None
    change: str
    """Such as +$74,317.49 (+900 %). Empty if neither cost nor hours moved."""
    causes: str
    drivers: list[tuple[str, str]]
    inputs: list[tuple[str, str, str]]
    """Each with its old and new value."""
    results: list[tuple[str, str, str]]


@dataclass(frozen=True)
class Story:
    comparison: Comparison
    violations: Sequence[Violation]
    limit_count: int
    problems: pl.DataFrame
    """With the `file` of each."""
    exit_code: int
    notes: Sequence[str] = ()

    @property
    def title(self) -> str:
        before, after = self.comparison.before, self.comparison.after
        return f"{before.file.name} → {after.file.name}" if before else f"{after.file.name} (a new file)"

    @property
    def verdict(self) -> tuple[str, str]:
        """A word, and why."""
        after = self.comparison.after
        if after.invalid_count:
            return (
                "FAIL",
                f"{counted(after.invalid_count, 'scenario is', 'scenarios are')} invalid, and left out of the figures.",
            )
        if self.violations:
            others = f" And {len(self.violations) - 1:,} more." if len(self.violations) > 1 else ""
            return "FAIL", self.violations[0].message + others
        if self.exit_code == 3:
            return "FAIL", f"{counted(problems.count(self.problems, 'warning'), 'warning')}, under --strict."
        if self.exit_code:
            return "FAIL", "The files differ, under --exit-code."
        return (
            "PASS",
            f"{counted(self.limit_count, 'limit holds', 'limits hold')}." if self.limit_count else "No limits are set.",
        )

    @property
    def tally(self) -> str:
        comparison = self.comparison
        parts = [f"{count:,} {status}" for status, count in comparison.counts.items() if count] or [
            "no scenario changed"
        ]
        tables = f" The {' and '.join(comparison.other_changes)} changed." if comparison.other_changes else ""
        return f"{', '.join(parts)}, {comparison.unchanged:,} unchanged.{tables}"

    @property
    def measure(self) -> Field:
        """Of the whole file: the cost, if every scenario that changed has one."""
        has_costs = (self.comparison.changed["measure"] == storage.TOTAL_COST.name).all()
        return storage.TOTAL_COST if has_costs else costs.TOTAL_GPU_HOURS

    @cached_property
    def causes(self) -> list[tuple[str, float]]:
        """What moved a plan's total, the largest first. Alternatives are never summed, so they have none."""
        comparison = self.comparison
        changed = comparison.changed
        if not comparison.is_plan or changed["measure"].n_unique() > 1:
            return []
        whole = changed.filter(pl.col("status").is_in(["added", "removed"])).select(
            field=pl.col("status") + " scenarios", change="change"
        )
        parts = pl.concat([comparison.drivers.drop("pair"), whole]).partition_by("field")
        return sorted(
            ((part["field"][0], float(part["change"].sum())) for part in parts),
            key=lambda each: (-abs(each[1]), each[0]),
        )

    @property
    def headline(self) -> str:
        totals = self.comparison.totals or {}
        measure = (
            self.measure
            if self.measure.name in totals and totals[self.measure.name].change is not None
            else costs.TOTAL_GPU_HOURS
        )
        if (delta := totals.get(measure.name)) and delta.change:
            causes = _named([name for name, _ in self.causes]) if measure is self.measure else ""
            return f"{measure.label}: {self.moved(measure, delta, bare=True)}{causes} ({self.ends(measure, delta)})."
        largest = self.entries(1)
        if largest and largest[0].change:
            return f"Largest change: {largest[0].name}, {largest[0].change}{largest[0].causes}."
        return "No cost or GPU-hours changed."

    def signed(self, field: Field, change: float) -> str:
        unit = " GPU-hours" if field is costs.TOTAL_GPU_HOURS else ""
        return ("+" if change > 0 else "") + show(change, field.display, self.comparison.currency) + unit

    def moved(self, field: Field, delta: Delta, bare: bool = False) -> str:
        if not delta.change:
            return ""
        return self.signed(field, delta.change) + (
            "" if bare or delta.percent is None else f" ({_percent(delta.percent)})"
        )

    def ends(self, field: Field, delta: Delta) -> str:
        percent = f", {_percent(delta.percent)}" if delta.percent else ""
        return f"{self.value(field, delta.old)} → {self.value(field, delta.new)}{percent}"

    def value(self, field: Field, value: Any) -> str:
        return "none" if value is None else with_unit(field, value, self.comparison.currency)

    def total_rows(self) -> list[tuple[str, str, str, str]]:
        totals = self.comparison.totals or {}
        is_same = totals.get(costs.COMPUTE_COST.name) == totals.get(storage.TOTAL_COST.name)
        return [
            (
                field.label,
                self.value(field, delta.old),
                self.value(field, delta.new),
                self.moved(field, delta).replace(" GPU-hours", ""),
            )
            for name, delta in totals.items()
            if (field := FIELDS[name]) is not costs.COMPUTE_COST or not is_same
        ]

    @cached_property
    def ranking(self) -> pl.Series:
        """The rows of the changes, in order. Cost comes before hours, since the two cannot be compared."""
        size = pl.col("change").abs().round_sig_figs(10)
        return self.comparison.changed.select(pl.arg_sort_by([size == 0, "measure", -size, "pair"])).to_series()

    def entries(self, most: int) -> list[Entry]:
        comparison = self.comparison
        rows = comparison.changed[self.ranking.head(most)]
        rows = rows.with_columns(
            comparison.is_typed_change(field).alias(f"edited.{field.name}") for field in comparison.inputs
        )
        drivers: dict[int, list[tuple[str, float]]] = {}
        for pair, name, change in comparison.drivers.filter(pl.col("pair").is_in(rows["pair"].implode())).rows():
            drivers.setdefault(pair, []).append((name, change))
        return [self._entry(row, drivers.get(row["pair"], [])) for row in rows.iter_rows(named=True)]

    def _entry(self, row: dict[str, Any], drivers: list[tuple[str, float]]) -> Entry:
        comparison, measure = self.comparison, FIELDS[row["measure"]]

        def sides(field: Field) -> tuple[str, str, str]:
            is_keyword = [
                isinstance(field, Input) and row[f"{side}.{field.says_keyword.name}"] for side in ("old", "new")
            ]
            before, after = (
                self.value(field, row[f"{side}.{field.name}"]) + (f" ({getattr(field, 'keyword', '')})" if flag else "")
                for side, flag in zip(("old", "new"), is_keyword, strict=True)
            )
            return field.name, before, after

        edited = [field for field in comparison.inputs if row[f"edited.{field.name}"]]
        is_matched = row["status"] in ("changed", "renamed")
        followed = [f for f in comparison.inputs if is_matched and f not in edited and f.name != "tokens_per_parameter"]
        labels = [
            (header, *(row[f"{side}.{columns.label(header)}"] or "none" for side in ("old", "new")))
            for header in comparison.labels
        ]
        percent = 100 * row["change"] / row["before"] if is_matched and row["before"] else None
        return Entry(
            status=row["status"],
            name=row["name"],
            old_name=row["old.name"] if row["status"] == "renamed" else None,
            change=self.moved(measure, Delta(row["before"], row["after"], row["change"], percent)),
            causes=_named([name for name, _ in drivers]),
            drivers=[(name, self.signed(measure, change)) for name, change in drivers],
            inputs=[*map(sides, edited), *((f"{header} (label)", a, b) for header, a, b in labels if a != b)],
            results=[sides(field) for field in (*followed, *KEY_RESULTS) if row.get(f"moved.{field.name}")],
        )


def _percent(percent: float) -> str:
    return f"{'+' if percent > 0 else ''}{show(percent)} %"


def _named(causes: list[str]) -> str:
    if len(causes) > _CAUSES_NAMED:
        causes = [*causes[:_CAUSES_NAMED], f"{len(causes) - _CAUSES_NAMED} more"]
    return f", from {', '.join(causes[:-1])}{' and ' if len(causes) > 1 else ''}{causes[-1]}" if causes else ""
