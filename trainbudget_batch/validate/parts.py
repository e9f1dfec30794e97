"""The scenario table and each axis of the grid, read, with defaults and overrides laid in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch.calculate.grid import INDEX
from trainbudget_batch.load.cells import PLACE, place_names
from trainbudget_batch.load.document import Document, RangeAxis
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.headers import Reading
from trainbudget_batch.model.registry import ALTERNATIVES
from trainbudget_batch.model.units import PLAIN, Bare
from trainbudget_batch.validate.binding import Bound, BoundTable
from trainbudget_batch.validate.numbers import Mark, read_numbers
from trainbudget_batch.validate.values import CellReader, overlay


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
    """The cells before any default, which name a record."""

    @property
    def size(self) -> int:
        return self.places.height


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
    cells = {each: reader.read(columns) for each, columns in bound.fields.items()}
    cells = {each: read for each, read in cells.items() if read["text"].is_not_null().any()}
    labels = {header: column.cells["text"] for header, column in bound.labels.items()}
    return ListedPart(name, where, bound.table.places, cells, labels, is_plain_axis, bound.table.faults)


def read_range(axis: RangeAxis, reading: Reading | None, reader: CellReader, document: Document) -> RangePart:
    if reading is None or not isinstance(reading.field, Number):
        raise document.error(
            f"A range needs a field that is a number, and {axis.name} is none. Check its name.", axis.where
        )
    each = reading.field
    ends = reader.unchecked_numbers(Bound(axis.ends, reading))["value"]
    stride = (
        read_numbers(axis.stride.cells, PLAIN, 1, Mark.POINT)[0]["value"]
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
            if at and each.name == "after":
                raise document.error("after cannot be an axis. Give it in the scenarios.", part.where)
            if each in first_in and each.name != "name":
                other = first_in[each]
                source = f"the axis {other.name} ({other.where})"
                if isinstance(other, ListedPart) and other is parts[0]:
                    source = f"a scenario ({place_names(other.cells[each].drop_nulls('text').head(1))[0]})"
                raise document.error(
                    f"{each.name} is set by both {source} and the axis {part.name}. Keep one.", part.where
                )
            first_in[each] = part


def _rivals(each: Input, *, of_defaults: bool) -> set[Input]:
    groups = (group for group in ALTERNATIVES if each in group.fields and (of_defaults or not group.only_defaults))
    return {other for group in groups if not group.is_one_way or each is group.fields[0] for other in group.fields} - {
        each
    }


def with_overrides(
    parts: list[Part], defaults: ListedPart, overrides: Mapping[Input, pl.DataFrame], document: Document
) -> list[Part]:
    """An override replaces its field, and whatever says the same thing, in every scenario."""
    for each, cell in overrides.items():
        is_blank = cell["text"][0] is None
        cleared = set() if is_blank else _rivals(each, of_defaults=False) - set(overrides)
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
    scenarios = parts[0]
    assert isinstance(scenarios, ListedPart)
    for each, cell in overrides.items():
        if cell["text"][0] is not None and not any(each in fields_of(part) for part in parts):
            scenarios.cells[each] = cell[[0] * scenarios.size]
    return parts


def fill_defaults(parts: list[Part], defaults: ListedPart) -> None:
    """A blank takes the default, unless the scenario makes its own choice among fields that say the same thing."""
    stated: list[dict[Input, pl.Series]] = [
        {each: cells["text"].is_not_null() for each, cells in part.cells.items()}
        if isinstance(part, ListedPart)
        else {part.field: pl.Series([True])}
        for part in parts
    ]
    for each, default in defaults.cells.items():
        rivals = {each} | _rivals(each, of_defaults=True)
        if any(mask.all() for masks in stated for other, mask in masks.items() if other in rivals):
            continue
        hosts = [at for at, masks in enumerate(stated) if each in masks] or [
            at for at, masks in enumerate(stated) if rivals & set(masks)
        ]
        at = hosts[0] if hosts and each.name != "name" else 0
        part = parts[at]
        assert isinstance(part, ListedPart)
        takes = pl.repeat(True, part.size, eager=True)
        for other in rivals & set(stated[at]):
            takes &= ~stated[at][other]
        if takes.any():
            blank = default.clear(part.size).with_columns(*part.places.get_columns(), is_keyword=False)
            part.cells[each] = overlay(part.cells.get(each, blank), default, takes)
    for header, text in defaults.labels.items():
        part = next((p for p in parts if isinstance(p, ListedPart) and header in p.labels), parts[0])
        assert isinstance(part, ListedPart)
        own = part.labels.get(header, text.clear(part.size))
        part.labels[header] = own if text[0] is None else own.fill_null(text[0])
