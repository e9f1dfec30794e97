"""The scenario table and each axis of the grid, read, with the overrides laid in."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch.calculate.grid import INDEX
from trainbudget_batch.load.cells import PLACE, place_names
from trainbudget_batch.load.document import Document, RangeAxis
from trainbudget_batch.load.headers import Reading
from trainbudget_batch.model.allocation import AFTER
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.registry import cleared_by
from trainbudget_batch.model.units import PLAIN, Bare
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.validate import default_scope
from trainbudget_batch.validate.binding import Bound, BoundTable
from trainbudget_batch.validate.numbers import DecimalMark, read_numbers
from trainbudget_batch.validate.quotes import read_fields
from trainbudget_batch.validate.values import CellReader, blank_cells, overlay


@dataclass
class ListedPart:
    name: str
    where: str
    places: pl.DataFrame
    cells: dict[Input, pl.DataFrame]
    """As CellReader gives them."""
    labels: dict[str, pl.Series]
    is_plain_axis: bool = False
    faults: pl.Series | None = None
    as_typed: dict[Input, pl.DataFrame] = field(default_factory=dict)
    """The cells before --set."""
    own: dict[Input, pl.DataFrame] = field(default_factory=dict)
    """The cells before defaults are filled in. Generated names are made of these."""
    flags: dict[str, pl.Series] = field(default_factory=dict)
    """Further leaves of the formulas, which say where a value came from."""
    defaulted: dict[Input, pl.Series] = field(default_factory=dict)
    """The records that took each default."""
    listed_names: pl.Series | None = None
    """Of a grid that is written out as rows: the name of the listed scenario that each row comes from."""
    named_rows: dict[str, pl.Series] = field(default_factory=dict)
    """The records that each name of --set NAME.FIELD stands for."""
    pinned: dict[Input, pl.Series] = field(default_factory=dict)
    """The records whose field was set by name, which a change for every scenario leaves alone."""

    @property
    def size(self) -> int:
        return self.places.height

    def put(self, each: Input, cells: pl.DataFrame | None, rows: pl.Series, *, is_default: bool = False) -> None:
        """Writes a field in some records. None clears it."""
        if cells is not None:
            self.cells.setdefault(each, blank_cells(cells, self.places))
        if each not in self.cells:
            return
        self.cells[each] = overlay(self.cells[each], blank_cells(self.cells[each]) if cells is None else cells, rows)
        taken = self.defaulted.pop(each, False) & ~rows | (rows & is_default)
        if not self.cells[each]["text"].count():
            del self.cells[each]
        elif taken.any():
            self.defaulted[each] = taken

    def withdraw_default(self, each: Input, rows: pl.Series) -> None:
        """Clears a field in those of the records that took its default."""
        if each in self.defaulted:
            self.put(each, None, rows & self.defaulted[each])


@dataclass
class RangePart:
    name: str
    where: str
    field: Number
    size: int
    value: pl.Expr
    has_whole_steps: bool = False


Part = ListedPart | RangePart


def read_listed(
    name: str, where: str, bound: BoundTable, reader: CellReader, is_plain_axis: bool = False
) -> ListedPart:
    cells = read_fields(bound, reader)
    cells = {each: read for each, read in cells.items() if read["text"].is_not_null().any()}
    labels = {header: column.cells["text"] for header, column in bound.labels.items()}
    places, faults = bound.table.places, bound.table.faults
    return ListedPart(name, where, places, cells, labels, is_plain_axis, faults)


def read_range(axis: RangeAxis, reading: Reading | None, reader: CellReader, document: Document) -> RangePart:
    if reading is None or not isinstance(reading.field, Number):
        raise document.error(
            f"A range needs a field that is a number, and {axis.name} is none. Check its name.", axis.where
        )
    each = reading.field
    ends = reader.unchecked_numbers(Bound(axis.ends, reading))["value"]
    stride = (
        read_numbers(axis.stride.cells, PLAIN, 1, DecimalMark.POINT)[0]["value"]
        if axis.multiplies
        else reader.unchecked_numbers(Bound(axis.stride, reading))["value"]
    )
    first, last, by = (*ends, *stride)
    if reading.unit_size is None and each.quantity.bare is Bare.FRACTION and not axis.multiplies:
        # Under `mfu`, a step of 0.5 could be half a point or fifty.
        texts = pl.concat([axis.ends.cells, axis.stride.cells])["text"].cast(pl.Float64, strict=False)
        by = None if (texts < 1).any() and (texts >= 1).any() else by
    if first is None or last is None or by is None:
        raise document.error(
            f"The range of {axis.name} has a value that is no clear number. Write it with its unit.", axis.where
        )
    if axis.multiplies:
        steps = math.log(last / first) / math.log(by) if first > 0 and last / first > 0 and by > 0 and by != 1 else -1
        value = first * pl.lit(by).pow(INDEX.cast(pl.Float64))
    else:
        steps = (last - first) / by if by else -1
        value = first + by * INDEX.cast(pl.Float64)
    if steps < -1e-9:
        mend = "times must be above 1 to rise, and from above 0" if axis.multiplies else "step must be above 0 to rise"
        raise document.error(f"The range of {axis.name} never gets from {first:g} to {last:g}: {mend}.", axis.where)
    # Both ends count, though (40 − 39.7) / 0.1 is a hair under 3.
    size = math.floor(min(steps * (1 + 1e-12) + 1e-9, 1e30)) + 1
    if not axis.multiplies:
        value = value.round(max(0, min(18, 13 - math.floor(math.log10(max(abs(first), abs(last), 1e-9))))))
        return RangePart(axis.name, axis.where, each, size, value, has_whole_steps=by.is_integer())
    return RangePart(axis.name, axis.where, each, size, value.round_sig_figs(14))


def fields_of(part: Part) -> list[Input]:
    return list(part.cells) if isinstance(part, ListedPart) else [part.field]


def refuse_shared_fields(parts: list[Part], document: Document) -> None:
    first_in: dict[Input, Part] = {}
    for at, part in enumerate(parts):
        for each in fields_of(part):
            if at and each is AFTER:
                raise document.error("after cannot be an axis. Give it in the scenarios.", part.where)
            if each in first_in and each is not NAME:
                other = first_in[each]
                source = f"the axis {other.name} ({other.where})"
                if isinstance(other, ListedPart) and other is parts[0]:
                    source = f"a scenario ({place_names(other.cells[each].drop_nulls('text').head(1))[0]})"
                raise document.error(
                    f"{each.name} is set by both {source} and the axis {part.name}. Keep one.", part.where
                )
            first_in[each] = part


def with_overrides(
    parts: list[Part], defaults: ListedPart, overrides: Mapping[Input, pl.DataFrame], document: Document
) -> list[Part]:
    """An override replaces its field, and whatever says the same thing, in every scenario."""
    scenarios = parts[0]
    assert isinstance(scenarios, ListedPart)
    for part in parts:
        if isinstance(part, ListedPart):
            part.as_typed = dict(part.cells)
    as_typed = scenarios.as_typed
    money_alone = default_scope.money_alone(as_typed, scenarios.size)
    for each, cell in overrides.items():
        is_blank = cell["text"][0] is None
        cleared = set() if is_blank else cleared_by(each) - set(overrides)
        kept: list[Part] = []
        for part in parts:
            if (
                part is not parts[0]
                and (isinstance(part, RangePart) or part.is_plain_axis)
                and set(fields_of(part)) & {each, *cleared}
            ):
                document.notes.append(f"--set {each.name} takes the place of the axis {part.name}.")
                if not is_blank and each in fields_of(part):
                    kept.append(
                        ListedPart(
                            part.name, part.where, cell.select(PLACE.names()), {each: cell}, {}, is_plain_axis=True
                        )
                    )
                continue
            if isinstance(part, ListedPart):
                if replaced := ", ".join(other.name for other in part.cells if other in cleared):
                    document.notes.append(f"--set {each.name} replaces {replaced}.")
                part.cells = {other: cells for other, cells in part.cells.items() if other not in cleared}
                if each in part.cells:
                    part.cells[each] = cell[[0] * part.size]
                if is_blank:
                    part.cells.pop(each, None)
            kept.append(part)
        parts = kept
        defaults.cells = {other: cells for other, cells in defaults.cells.items() if other not in {each, *cleared}}
    for part in parts:
        if isinstance(part, ListedPart):
            part.own = dict(part.cells)
    for each in overrides.keys() & scenarios.own.keys():
        if money_alone.any() and not default_scope.reaches_money_alone(each):
            scenarios.own[each] = scenarios.cells[each] = overlay(scenarios.own[each], as_typed[each], money_alone)
    for each, cell in overrides.items():
        if cell["text"][0] is not None and not any(each in fields_of(part) for part in parts):
            scenarios.cells[each] = cell[[0] * scenarios.size]
    return parts


def mark_own_counts(parts: list[Part], reserves: Collection[str] | None) -> None:
    for part in parts:
        if isinstance(part, ListedPart):
            part.flags |= default_scope.own_counts(part.cells, part.as_typed, part.size, reserves)
