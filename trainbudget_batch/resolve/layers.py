"""Lays values over the cells that were read. --set, defaults and relative changes are all layers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch.calculate.grid import SCAN_ROWS, Axis, Grid, positions_from
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.tree import Node, Value
from trainbudget_batch.model.defaults import ROW_MARKS, has_value
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.read.fields.overrides import Change, number_cells
from trainbudget_batch.read.fields.parts import ListedPart, Part, RangePart, fields_of
from trainbudget_batch.read.fields.values import overlay
from trainbudget_batch.resolve.grid import as_one_table, value_columns


@dataclass(frozen=True)
class Surroundings:
    """What formulas know besides a row's own values."""

    facts: Mapping[str, Value]
    tables: Tables
    may_be_blank: Collection[str] = ()
    """The inputs whose blank is no error, though some rows give them."""

    def program(self, grid: Grid) -> Program:
        absent = {f.absent.name: f.typed.name not in grid.axis_of or f.name in self.may_be_blank for f in INPUTS}
        unmarked = dict.fromkeys((mark.name for mark in ROW_MARKS), False)
        return Program(grid.axis_of, {**self.facts, **absent, **unmarked}, self.tables)


@dataclass(frozen=True)
class Layer:
    field: Input
    value: pl.DataFrame | Change
    """One cell for all of the rows, or a change of each row's own value."""
    rows: Node
    replaces: Collection[Input] = ()
    """Other ways to say the same thing, which are cleared in those rows."""
    is_default: bool | None = False
    """None keeps the origin that each value had."""


class Values:
    """The parts as formulas see them. It has no names and checks no rule, so it is quick to make."""

    def __init__(self, parts: Sequence[Part], around: Surroundings) -> None:
        self.grid = Grid([_axis(part) for part in parts])
        # With these known, a formula folds away the axes that it would only read for a blank.
        filled = {has_value(field).name: True for part in parts for field in fields_of(part) if _fills(part, field)}
        self.program = replace(around, facts={**around.facts, **filled}).program(self.grid)

    def axes_under(self, *nodes: Node) -> tuple[int, ...]:
        return self.grid.axes_under(leaf for node in nodes for leaf in self.program.leaves(node))

    def count(self, condition: Node) -> int:
        return self.grid.count(self.program, condition)

    def along_axes(self, wanted: Mapping[str, Node]) -> tuple[Sequence[int], pl.DataFrame]:
        """The axes along which the formulas change, and their values for each combination of those axes."""
        grid, axes = self.grid, self.axes_under(*wanted.values())
        if len(axes) > 1 and grid.size_of(axes) > SCAN_ROWS:
            return axes, pl.DataFrame()
        found = pl.concat(chunk for _, chunk in grid.scan(self.program, wanted, axes))
        for at in axes if len(grid.axes) > 1 else ():
            index = grid.index_on(at, positions := positions_from(0, found.height), axes)
            if found.equals(found[positions - index * grid.size_of(later for later in axes if later > at)]):
                found, axes = found.filter(index == 0), tuple(other for other in axes if other != at)
        return axes, found


def apply_layers(parts: list[Part], layers: Iterable[Layer], around: Surroundings) -> list[Part]:
    """Every layer is worked out on the parts as they stand, and then all are written, in order.

    A layer is written on the one axis along which it changes. If there are several, the grid becomes one table.
    """
    if not (layers := list(layers)):
        return parts
    values, placed = Values(parts, around), []
    for layer in layers:
        wanted = {"rows": layer.rows} | ({"value": layer.value.formula()} if isinstance(layer.value, Change) else {})
        holders = {at for at, part in enumerate(parts) if _holds(part, layer)}
        if any(_is_range_of(parts[at], layer) for at in holders):
            placed.append((layer, min(holders), pl.DataFrame()))
            continue
        axes, found = values.along_axes(wanted)
        if found.height and not found["rows"].any():
            continue
        at, *others = sorted({*axes, *holders}) or [0]
        if others or isinstance(parts[at], RangePart):
            table = as_one_table(parts, f"Each scenario's {layer.field.name} follows from several axes")
            return apply_layers([table], layers, around)
        placed.append((layer, at, found if axes else found[pl.zeros(parts[at].size, pl.UInt32, eager=True)]))
    for layer, at, found in placed:
        if isinstance(host := parts[at], ListedPart):
            _write(layer, host, found, parts)
        elif isinstance(layer.value, Change):
            parts[at] = replace(host, value=layer.value.applied_to(host.value), has_whole_steps=False)
    return parts


def _write(layer: Layer, host: ListedPart, found: pl.DataFrame, parts: list[Part]) -> None:
    field, cells, rows = layer.field, layer.value, found["rows"].fill_null(False)
    if isinstance(cells, Change):
        fault = f"With {cells.text}: " + pl.col("fault")
        cells = number_cells(field, found["value"].round_sig_figs(14))
        cells = cells.with_columns(*host.places.get_columns(), fault=fault)
        if field.currency and field in host.cells:
            cells = cells.with_columns(host.cells[field]["currency"])
        if field in host.own:
            host.own[field] = overlay(host.own[field], cells, rows & host.own[field]["text"].is_not_null())
    host.put(field, cells, rows, is_default=layer.is_default)
    for part in (each for each in parts if isinstance(each, ListedPart)):
        for other in layer.replaces:
            part.put(other, None, rows if part is host else pl.repeat(True, part.size, eager=True))


def _axis(part: Part) -> Axis:
    if isinstance(part, RangePart):
        return Axis(part.name, part.size, ranged=part.columns)
    columns = [column for field, cells in part.cells.items() for column in value_columns(field, cells)]
    return Axis(part.name, part.size, pl.DataFrame(columns).with_columns(**part.flags))


def _fills(part: Part, field: Input) -> bool:
    return isinstance(part, RangePart) or not part.cells[field]["value"].has_nulls()


def _holds(part: Part, layer: Layer) -> bool:
    return layer.field in fields_of(part) or (isinstance(part, RangePart) and part.field in layer.replaces)


def _is_range_of(part: Part, layer: Layer) -> bool:
    """Whether the layer changes a range's own values, which stays a range however long it is."""
    change = layer.value
    if not (isinstance(part, RangePart) and isinstance(change, Change)):
        return False
    return part.field is change.field and not (change.adds and (change.size is not None or len(part.columns) > 1))
