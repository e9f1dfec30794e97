"""One change in words: of a scenario, of a row of another table, or of a line such as the idle commitment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.pairs import SIDES, Difference
from trainbudget_batch.compare.tables import Row, RowChange
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import Display, first_few, rounded, show
from trainbudget_batch.model.fields import CURRENCY, Field, Input
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.results.working import with_unit

_OUTLAY = ("cost_at_completion", "gpu_hours_at_completion", "total_cost", "total_gpu_hours", "node_hours")
_OTHERS = ("elapsed_days", "meets_deadline", "fits_in_memory", "total_energy_kwh", "co2_tonnes")
KEY_RESULTS = tuple(FIELDS[name] for name in (*_OUTLAY, *_OTHERS, "billed_units", "billing_unit"))
_NOTHING = "none"


@dataclass(frozen=True)
class Wording:
    currency: str
    uses_labels: bool = False
    """A page is for people who do not edit the file, so it says "price per GPU-hour" for price_per_gpu_hour."""
    rounds: bool = False

    def name(self, cause: Field | str) -> str:
        field = FIELDS.get(cause) if isinstance(cause, str) else cause
        if field is None or not self.uses_labels:
            return field.key if field else str(cause)
        return field.label[0].lower() + field.label[1:] if field.label[1:2].islower() else field.label

    def value(self, field: Field, value: Value) -> str:
        if self.rounds and isinstance(value, float):
            return f"{rounded(value, field.display, self.currency)} {field.unit}".rstrip()
        return _NOTHING if value is None else with_unit(field, value, self.currency)

    def signed(self, field: Field, change: float) -> str:
        """+$74,317.49"""
        text = self.value(field, float(change)) if self.rounds else show(change, field.display, self.currency)
        return ("+" if change > 0 else "") + text

    def amount(self, measure: Field, change: float, percent: float | None = None) -> str:
        """+$74,317.49 (+900 %), for a place where nothing else says whether it is money or hours."""
        unit = "" if measure.display is Display.MONEY else " GPU-hours"
        return self.signed(measure, change) + unit + self.in_percent(percent) if change else ""

    def in_percent(self, percent: float | None, form: str = " ({})") -> str:
        figure = (rounded if self.rounds else show)(percent or 0.0)
        return form.format(f"{'+' * (percent > 0)}{figure} %") if percent else ""

    def ends(self, field: Field, delta: Delta) -> str:
        """$10.00 → $15.00, +50 %"""
        percent = self.in_percent(delta.percent, ", {}")
        return f"{self.value(field, delta.old)} → {self.value(field, delta.new)}{percent}"


class Line(NamedTuple):
    field: str
    values: str
    """The old and the new one, or the only one. A cause such as a table has none."""
    share: str = ""
    """Of the change, where that has several causes."""


@dataclass(frozen=True)
class Entry:
    status: str
    title: str
    inputs: Sequence[Line]
    results: Sequence[Line]
    size: float = 0
    change: str = ""
    """Such as +$74,317.49 (+900 %). Empty if neither cost nor hours moved."""
    causes: Sequence[str] = ()

    @property
    def is_matched(self) -> bool:
        return self.status in ("changed", "renamed")

    @property
    def in_short(self) -> str:
        return f"{self.title} {self.status}" + (f" ({self.edits})" if self.is_matched and self.edits else "")

    @property
    def summary(self) -> str:
        return self.change and self.change + from_causes(self.causes)

    @property
    def edits(self) -> str:
        return "; ".join(f"{line.field} {line.values}".rstrip() for line in self.inputs)


def from_causes(causes: Sequence[str]) -> str:
    return f", from {first_few(causes)}" if causes else ""


def _values(status: str, old: str, new: str) -> str:
    return {"added": new, "removed": old}.get(status, f"{old} → {new}")


def table_entry(row: RowChange, words: Wording) -> Entry:
    def as_typed(field: Field, cells: Row) -> str:
        own = field.currency if isinstance(field, Input) else None
        code = own and (cells.get(own) or next((cells[each] for each in cells if each.name == CURRENCY.name), None))
        return replace(words, currency=str(code or words.currency)).value(field, cells.get(field))

    values = {field: _values(row.status, as_typed(field, row.old), as_typed(field, row.new)) for field in row.ends}
    inputs = [Line(words.name(field), text) for field, text in values.items() if isinstance(field, Input)]
    results = [Line(words.name(field), text) for field, text in values.items() if not isinstance(field, Input)]
    # A pool's price is both an input and a result.
    results = [line for line in results if line not in inputs]
    return Entry(row.status, f"{row.table}: {row.name}".removesuffix(": "), inputs, results)


def line_entry(option: str, name: str, measure: Field, delta: Delta, words: Wording) -> Entry:
    line = Line(words.name(measure), f"{words.value(measure, delta.old)} → {words.value(measure, delta.new)}")
    change = words.amount(measure, delta.change or 0, delta.percent)
    return Entry("changed", f"{option}: {name}" if option else name, [], [line], delta.change or 0, change)


def entries_of(comparison: Comparison, rows: pl.DataFrame, words: Wording) -> list[Entry]:
    """`rows` are some of the comparison's pairs."""
    rows = rows.with_columns(each.holds.alias(f"has.{at}") for at, each in enumerate(comparison.differences))
    drivers: dict[int, dict[str, float]] = {pair: {} for pair in rows["pair"]}
    for pair, cause, change in comparison.drivers.filter(pl.col("pair").is_in(rows["pair"].implode())).rows():
        drivers[pair][words.name(cause)] = change
    return [_entry(comparison, row, drivers[row["pair"]], words) for row in rows.iter_rows(named=True)]


def _entry(comparison: Comparison, row: dict[str, Any], drivers: dict[str, float], words: Wording) -> Entry:
    measure, own = FIELDS[row["measure"]], [each for at, each in enumerate(comparison.differences) if row[f"has.{at}"]]
    shares = {cause: words.amount(measure, change) for cause, change in drivers.items() if len(drivers) > 1}

    def text(difference: Difference, side: str) -> str:
        field, value = difference.variable, row[f"{side}.{difference.variable.name}"]
        keyword = isinstance(field, Input) and row[f"{side}.{field.says_keyword.name}"] and field.keyword
        shown: str = words.value(field, value) if isinstance(field, Field) else value or _NOTHING
        return f"{shown} ({keyword})" if keyword else shown

    def line(difference: Difference) -> Line:
        name = f"{difference.name} (label)" if difference.part == "labels" else words.name(difference.name)
        return Line(name, _values(row["status"], *(text(difference, side) for side in SIDES)), shares.get(name, ""))

    moved = {each.variable: each for each in own if each.part == "results"}
    # The ratio of tokens to parameters follows from every edit of either, and says nothing new.
    followed = [f for f in comparison.inputs if not f.reads_as_result] if row["old.name"] and row["new.name"] else []
    inputs = [line(each) for each in own if each.part != "results"]
    results = [line(moved[field]) for field in (*followed, *KEY_RESULTS) if field in moved]
    named = {each.field for each in (*inputs, *results)}
    inputs += [Line(cause, "", shares.get(cause, "")) for cause in drivers if cause not in named]
    title = f"{row['old_name']} → {row['name']}" if row["old_name"] else row["name"]
    change = words.amount(measure, row["change"], row["percent"])
    return Entry(row["status"], title, inputs, results, row["change"], change, list(drivers))
