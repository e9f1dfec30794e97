"""The scenario table and each axis of the grid, as they were read."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch.calculate.grid import INDEX
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.units import PLAIN, Bare
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.currencies import Amounts, Cells
from trainbudget_batch.read.fields.numbers import DecimalMark, read_numbers
from trainbudget_batch.read.fields.quotes import read_fields
from trainbudget_batch.read.fields.ranges import range_labels
from trainbudget_batch.read.fields.values import CellReader, blank_cells, overlay
from trainbudget_batch.read.files.document import Document, RangeAxis
from trainbudget_batch.read.files.headers import Reading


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
    own: dict[Input, pl.DataFrame] = field(default_factory=dict)
    """The cells before defaults are filled in. Generated names are made of these."""
    flags: dict[str, pl.Series] = field(default_factory=dict)
    """Further leaves of the formulas, which say where a value came from."""
    name_pieces: list[pl.Series] = field(default_factory=list)
    """Of a grid that is written out as rows: each row's name in the scenario table, and on each axis."""

    @property
    def size(self) -> int:
        return self.places.height

    def put(self, each: Input, cells: pl.DataFrame | None, rows: pl.Series, *, is_default: bool | None = False) -> None:
        """Writes a field in some records, or clears it if `cells` is None. An `is_default` of None keeps the flag."""
        if cells is not None and each not in self.cells:
            self.cells[each] = blank_cells(cells, self.places)
        if each not in self.cells:
            return
        self.cells[each] = overlay(self.cells[each], blank_cells(self.cells[each]) if cells is None else cells, rows)
        if not self.cells[each]["text"].count():
            del self.cells[each]
        if is_default is not None:
            taken = self.flags.pop(each.is_default.name, False) & ~rows | (rows & is_default)
            self.flags |= {each.is_default.name: taken} if taken.any() else {}


@dataclass
class RangePart:
    name: str
    where: str
    field: Number
    size: int
    value: pl.Expr
    has_whole_steps: bool = False
    first: Cells = dataclasses.field(default_factory=dict)
    """Of a range of money: its first cell, whose currency is that of them all."""

    @property
    def columns(self) -> dict[str, pl.Expr]:
        code, of = self.first and self.first[self.field]["currency"][0], self.field.currency
        return {self.field.typed.name: self.value, **({of.typed.name: pl.lit(code)} if of and code else {})}


Part = ListedPart | RangePart


def read_listed(
    name: str, where: str, bound: BoundTable, reader: CellReader, is_plain_axis: bool = False
) -> ListedPart:
    cells = read_fields(bound, reader)
    cells = {each: read for each, read in cells.items() if read["text"].is_not_null().any()}
    labels = {header: column.cells["text"] for header, column in bound.labels.items()} | range_labels(bound, reader)
    places, faults = bound.table.places, bound.table.faults
    return ListedPart(name, where, places, cells, labels, is_plain_axis, faults)


def read_range(axis: RangeAxis, reading: Reading | None, reader: CellReader, document: Document) -> RangePart:
    if reading is None or not isinstance(reading.field, Number):
        raise document.error(
            f"A range needs a field that is a number, and {axis.name} is none. Check its name.", axis.where
        )
    each = reading.field
    numbers, quoted = reader.unchecked_numbers(Bound(axis.ends, reading)), Cells()
    if each.currency:
        if numbers["currency"].drop_nulls().n_unique() > 1:
            raise document.error(f"The range of {axis.name} has two currencies. Give both ends in one.", axis.where)
        quoted[each] = axis.ends.cells.hstack(numbers).with_columns(pl.max("currency"))[:1]
        reader.amounts.append(Amounts(each, quoted[each]))
    stride = (
        read_numbers(axis.stride.cells, PLAIN, 1, DecimalMark.POINT)["value"]
        if axis.multiplies
        else reader.unchecked_numbers(Bound(axis.stride, reading))["value"]
    )
    first, last, by = (*numbers["value"], *stride)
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
        return RangePart(axis.name, axis.where, each, size, value, by.is_integer(), quoted)
    return RangePart(axis.name, axis.where, each, size, value.round_sig_figs(14), first=quoted)


def fields_of(part: Part) -> list[Input]:
    return list(part.cells) if isinstance(part, ListedPart) else [part.field]


def listed(parts: Iterable[Part | None]) -> list[ListedPart]:
    """The parts that are not ranges. The scenario table is always the first."""
    return [part for part in parts if isinstance(part, ListedPart)]


def states(cells: Mapping[Input, pl.DataFrame], fields: Collection[Input], size: int) -> pl.Series:
    """The records that give any of the fields."""
    found = pl.repeat(False, size, eager=True)
    for each in cells.keys() & set(fields):
        found |= cells[each]["text"].is_not_null()
    return found
