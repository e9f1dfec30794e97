"""The parts of a grid, as they were read: the scenario table, and each axis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from trainbudget_batch.calculate.grid import INDEX, positions_from
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.units import PLAIN, Bare
from trainbudget_batch.read.fields.binding import BoundTable
from trainbudget_batch.read.fields.currencies import sample_of
from trainbudget_batch.read.fields.numbers import DecimalMark, read_numbers
from trainbudget_batch.read.fields.quotes import read_fields
from trainbudget_batch.read.fields.ranges import range_labels
from trainbudget_batch.read.fields.values import CellReader, Cells, cells_of, overlay
from trainbudget_batch.read.files.cells import record_places
from trainbudget_batch.read.files.document import GridAxis


@dataclass(frozen=True)
class Range:
    """The values of an axis that may be too long to list."""

    field: Number
    size: int
    value: pl.Expr


@dataclass
class Part:
    name: str
    places: pl.DataFrame
    cells: Cells
    where: str = ""
    """Only an axis of the grid has a place of its own."""
    is_plain_axis: bool = False
    """An axis of one field's values, and not of linked ones."""
    range: Range | None = None
    """The cells then hold only its first value, whose place and currency are those of all."""
    labels: dict[str, pl.Series] = field(default_factory=dict)
    faults: pl.Series | None = None
    """For a record that cannot be trusted as a whole, why not."""
    own: Cells = field(default_factory=dict)
    """The cells without the defaults. Generated names are made of these."""
    flags: dict[str, pl.Series] = field(default_factory=dict)
    """Further leaves of the formulas, which say where a value came from."""
    name_pieces: list[pl.Series] = field(default_factory=list)
    """Of a grid that is written out as rows: each row's name in the scenario table, and on each axis."""
    in_fixed_names: frozenset[Input] = frozenset()
    """The fields whose values stand in names that no longer follow them."""

    @property
    def is_axis(self) -> bool:
        return bool(self.where)

    @property
    def size(self) -> int:
        return self.range.size if self.range else self.places.height

    def gives(self, *fields: Input) -> pl.Series:
        """The records that give any of the fields."""
        found = pl.repeat(False, self.places.height, eager=True)
        for each in self.cells.keys() & set(fields):
            found |= self.cells[each]["text"].is_not_null()
        return found

    def varies(self, field: Input) -> bool:
        return self.size > 1 and (self.range is not None or self.cells[field]["text"].n_unique() > 1)

    def cells_at(self, field: Input, records: pl.Series) -> pl.DataFrame:
        """Blanks at the records' places, if the part lacks the field."""
        if not self.range:
            return self.cells.get(field, self.places.with_columns(text=None))[records]
        first = self.cells[field][pl.zeros(len(records), pl.UInt32, eager=True)]
        values = records.to_frame("index").select(self.range.value).to_series()
        return cells_of(field, values, first).with_columns(*first.select("^currency$"))

    def listed(self) -> "Part":
        """With a record for each value, also of a range."""
        if not self.range:
            return self
        cells = self.cells_at(self.range.field, positions_from(0, self.size))
        own = Cells({self.range.field: cells})
        return replace(self, places=cells.select(self.places.columns), cells=own, own=dict(own), range=None)

    def put(self, each: Input, cells: pl.DataFrame | None, rows: pl.Series, is_default: bool | None = False) -> None:
        """Writes a field in some records, or clears it if `cells` is None. An `is_default` of None keeps the flag."""
        if cells is None and each not in self.cells:
            return
        self.cells[each] = overlay(self.cells.get(each, self.places), self.places if cells is None else cells, rows)
        if not self.cells[each]["text"].count():
            del self.cells[each]
        if is_default is not None:
            taken = self.flags.pop(each.is_default.name, False) & ~rows | (rows & is_default)
            self.flags |= {each.is_default.name: taken} if taken.any() else {}

    def fill(self, each: Input, values: pl.Series, rows: pl.Series) -> None:
        """Gives some records values that were worked out."""
        self.put(each, cells_of(each, values, self.places), rows)

    def keep(self, records: pl.Series) -> None:
        self.places = self.places.filter(records)
        self.faults = None if self.faults is None else self.faults.filter(records)
        self.cells = _filled({field: cells.filter(records) for field, cells in self.cells.items()})
        self.labels = {header: texts.filter(records) for header, texts in self.labels.items()}


def fields_in(parts: Iterable[Part]) -> set[Input]:
    return {each for part in parts for each in part.cells}


def _filled(cells: Cells) -> Cells:
    return {each: read for each, read in cells.items() if read["text"].count()}


def read_part(name: str, bound: BoundTable, reader: CellReader) -> Part:
    cells, table = _filled(read_fields(bound, reader)), bound.table
    labels = {header: column.cells["text"] for header, column in bound.labels.items()} | range_labels(bound, reader)
    return Part(name, table.places, cells, labels=labels, faults=table.faults, own=dict(cells))


def read_axis(axis: GridAxis, bound: BoundTable, reader: CellReader) -> Part:
    is_range = axis.form in ("step", "times")
    part = _read_range(axis, bound, reader) if is_range else read_part(axis.name, bound, reader)
    return replace(part, where=axis.where, is_plain_axis=axis.form != "linked")


def _read_range(axis: GridAxis, bound: BoundTable, reader: CellReader) -> Part:
    def refusal(fault: str) -> Exception:
        return reader.document.error(f"The range of {axis.name} {fault}", axis.where)

    if len(bound.columns) != 1 or not isinstance(each := bound.columns[0].reading.field, Number):
        raise refusal("needs a field that is a number. Check its name.")
    cells, reading, multiplies = bound.columns[0].column.cells, bound.columns[0].reading, axis.form == "times"
    numbers = reader.unchecked_numbers(bound.columns[0])
    ends, (first, last, by) = numbers[:2], numbers["value"]
    by = read_numbers(cells, PLAIN, 1, DecimalMark.POINT)["value"][2] if multiplies else by
    if reading.unit_size is None and each.quantity.bare is Bare.FRACTION and not multiplies:
        # Under `mfu`, a step of 0.5 could be half a point or fifty.
        typed = cells["text"].cast(pl.Float64, strict=False)
        by = None if (typed < 1).any() and (typed >= 1).any() else by
    if first is None or last is None or by is None:
        raise refusal("has a value that is not a clear number. Write it with its unit.")
    if multiplies:
        steps = math.log(last / first) / math.log(by) if first > 0 and last / first > 0 and by > 0 and by != 1 else -1
        value = (first * pl.lit(by).pow(INDEX.cast(pl.Float64))).round_sig_figs(14)
    else:
        steps = (last - first) / by if by else -1
        decimals = 13 - math.floor(math.log10(max(abs(first), abs(last), 1e-9)))
        value = (first + by * INDEX.cast(pl.Float64)).round(max(0, min(18, decimals)))
    if steps < -1e-9:
        fix = "times must be above 1 to rise, and from above 0" if multiplies else "step must be above 0 to rise"
        raise refusal(f"never gets from {first:g} to {last:g}: {fix}.")
    places = record_places(axis.where, [None])
    cell = cells_of(each, ends["value"][:1], places).with_columns(value=first)
    if each.currency:
        if ends["currency"].drop_nulls().n_unique() > 1:
            raise refusal("has two currencies. Give both ends in one.")
        cell = cell.with_columns(ends.select(pl.max("currency")).to_series())
        reader.amounts.append(sample_of(each, cell))
    # Both ends count, though (40 − 39.7) / 0.1 is a hair under 3.
    size = math.floor(min(steps * (1 + 1e-12) + 1e-9, 1e30)) + 1
    return Part(axis.name, places, {each: cell}, range=Range(each, size, value))
