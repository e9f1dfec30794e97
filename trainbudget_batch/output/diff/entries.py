"""One change in words: of a scenario, of a row of another table, or of a line such as the idle commitment."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.pairs import SIDES, Difference
from trainbudget_batch.compare.tables import RowChange
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.money import centres, costs, storage
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work.progress import COST_AT_COMPLETION, GPU_HOURS_AT_COMPLETION, MEETS_DEADLINE
from trainbudget_batch.output.diff.wording import NOTHING, Wording, from_causes

KEY_RESULTS = (
    COST_AT_COMPLETION, GPU_HOURS_AT_COMPLETION, storage.TOTAL_COST, costs.TOTAL_GPU_HOURS, costs.NODE_HOURS,
    lost_time.ELAPSED_DAYS, MEETS_DEADLINE, memory.FITS_IN_MEMORY, energy.TOTAL_ENERGY_KWH, energy.CO2_TONNES,
    centres.BILLED_UNITS, centres.BILLING_UNIT,
)  # fmt: skip


class FieldChange(NamedTuple):
    field: str
    old: str
    new: str


@dataclass(frozen=True)
class Entry:
    status: str
    name: str
    old_name: str | None
    change: str
    """Such as +$74,317.49 (+900 %). Empty if neither cost nor hours moved."""
    drivers: dict[str, str]
    """Each cause with its share, the largest first."""
    inputs: list[FieldChange]
    results: list[FieldChange]
    size: float = 0

    @property
    def is_matched(self) -> bool:
        return self.status in ("changed", "renamed")

    @property
    def title(self) -> str:
        return f"{self.old_name} → {self.name}" if self.old_name else self.name

    @property
    def in_short(self) -> str:
        return f"{self.title} {self.status}" + (f" ({self.edits})" if self.is_matched and self.edits else "")

    @property
    def summary(self) -> str:
        """+$74,317.49 (+900 %), from tokens_b"""
        return self.change + from_causes(list(self.drivers)) if self.change else ""

    @property
    def edits(self) -> str:
        if self.is_matched:
            return "; ".join(f"{line.field} {line.old} → {line.new}" for line in self.inputs)
        return ", ".join(f"{line.field} {self.only_value(line)}" for line in self.inputs)

    def only_value(self, line: FieldChange) -> str:
        """Of a scenario that is on one side only."""
        return line.new if self.status == "added" else line.old

    @property
    def other_causes(self) -> list[FieldChange]:
        """Those that have no line of their own, such as a table."""
        fields = {line.field for line in (*self.inputs, *self.results)}
        return [FieldChange(cause, "", "") for cause in self.drivers if cause not in fields]

    @property
    def lines_with_shares(self) -> list[tuple[FieldChange, str]]:
        return [(line, self.drivers.get(line.field, "")) for line in (*self.inputs, *self.other_causes, *self.results)]


def table_entry(row: RowChange, words: Wording) -> Entry:
    lines = {f: FieldChange(words.name(f), *(words.value(f, end) for end in ends)) for f, ends in row.ends.items()}
    inputs, results = ([line for f, line in lines.items() if isinstance(f, Input) is typed] for typed in (True, False))
    return Entry(row.status, f"{row.table}: {row.name}".removesuffix(": "), None, "", {}, inputs, results)


def line_entry(option: str, name: str, measure: Field, delta: Delta, words: Wording) -> Entry:
    line = FieldChange(words.name(measure), words.value(measure, delta.old), words.value(measure, delta.new))
    change = words.amount(measure, delta.change or 0, delta.percent)
    return Entry("changed", f"{option}: {name}" if option else name, None, change, {}, [], [line], delta.change or 0)


def entries_of(comparison: Comparison, rows: pl.DataFrame, words: Wording) -> list[Entry]:
    """`rows` are some of the comparison's pairs."""
    rows = rows.with_columns(each.holds.alias(f"has.{at}") for at, each in enumerate(comparison.differences))
    drivers: dict[int, dict[str, float]] = {pair: {} for pair in rows["pair"]}
    for pair, cause, change in comparison.drivers.filter(pl.col("pair").is_in(rows["pair"].implode())).rows():
        drivers[pair][cause] = change
    return [_entry(comparison, row, drivers[row["pair"]], words) for row in rows.iter_rows(named=True)]


def _entry(comparison: Comparison, row: dict[str, Any], drivers: dict[str, float], words: Wording) -> Entry:
    measure, own = FIELDS[row["measure"]], [each for at, each in enumerate(comparison.differences) if row[f"has.{at}"]]
    results = {each.variable: each for each in own if each.part == "results"}
    # The ratio of tokens to parameters follows from every edit of either, and says nothing new.
    followed = [f for f in comparison.inputs if not f.reads_as_result] if row["old.name"] and row["new.name"] else []
    return Entry(
        status=row["status"],
        name=row["name"],
        old_name=row["old_name"],
        change=words.amount(measure, row["change"], row["percent"]),
        drivers={words.name(cause): words.amount(measure, change) for cause, change in drivers.items()},
        inputs=[_line(each, row, words) for each in own if each.part != "results"],
        results=[_line(results[field], row, words) for field in (*followed, *KEY_RESULTS) if field in results],
        size=row["change"],
    )


def _line(difference: Difference, row: dict[str, Any], words: Wording) -> FieldChange:
    field = difference.variable
    if not isinstance(field, Field):
        return FieldChange(f"{difference.name} (label)", *(row[f"{side}.{field.name}"] or NOTHING for side in SIDES))

    def text(side: str) -> str:
        keyword = isinstance(field, Input) and row[f"{side}.{field.says_keyword.name}"] and field.keyword
        return words.value(field, row[f"{side}.{field.name}"]) + (f" ({keyword})" if keyword else "")

    return FieldChange(words.name(field), *map(text, SIDES))
