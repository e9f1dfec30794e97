"""Lays values over the cells that were read. --set, defaults and relative changes are all layers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch.calculate.grid import SCAN_ROWS, Grid, positions_from
from trainbudget_batch.formula.tree import Node, Value, given
from trainbudget_batch.model.defaults import ROW_MARKS, has_value, stage_of_default, takes_default
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.speed.compute import MFU_PERCENT, SPEED
from trainbudget_batch.model.speed.forecast import LOWEST_SAMPLING_MFU
from trainbudget_batch.model.work.lines import HAS_OWN_COUNT
from trainbudget_batch.model.work.methods import METHOD, WITH_OWN_SPEED
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS, NAME
from trainbudget_batch.read.fields.overrides import Change
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.fields.values import cells_of, overlay
from trainbudget_batch.resolve.grid import Surroundings, value_axis
from trainbudget_batch.resolve.names import as_one_table


@dataclass(frozen=True)
class Layer:
    field: Input
    value: pl.DataFrame | Change
    """One cell for all of the rows or one for each, or a change of each row's own value."""
    rows: Node
    replaces: Collection[Input] = ()
    """Other ways to say the same thing, which are cleared in those rows."""
    is_default: bool | None = False
    """None keeps the origin that each value had."""


class Values:
    """The parts as formulas see them. It has no names and checks no rule, so it is quick to make."""

    def __init__(self, parts: Sequence[Part], around: Surroundings) -> None:
        self.grid = Grid(list(map(value_axis, parts)))
        # With these known, a formula folds away the axes that it would only read for a blank.
        filled = (field for part in parts for field, cells in part.cells.items() if not cells["value"].has_nulls())
        self.program = around.knowing({has_value(field).name: True for field in filled}).program(self.grid)

    def count(self, condition: Node) -> int:
        return self.grid.count(self.program, condition)

    def along_axes(self, wanted: Mapping[str, Node]) -> tuple[Sequence[int], pl.DataFrame]:
        """The axes along which the formulas change, and their values for each combination of those axes."""
        grid = self.grid
        axes = grid.axes_under(leaf for node in wanted.values() for leaf in self.program.leaves(node))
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
        if own_range := next((part for part in parts if _changes_range(layer, part)), None):
            placed.append((layer, own_range, pl.DataFrame()))
            continue
        # A logged step time sets the pace of a running row, whose own speed stays its plan.
        stays = {other.name: SPEED.stays_beside(layer.field, other) & given(other.typed) for other in layer.replaces}
        wanted = {"rows": layer.rows} | {f"clears.{name}": layer.rows & ~each for name, each in stays.items()}
        wanted |= {"value": layer.value.formula()} if isinstance(layer.value, Change) else {}
        axes, found = values.along_axes(wanted)
        if found.height and not found["rows"].any():
            continue
        ranged = (at for at, part in enumerate(parts) if part.range and part.range.field in layer.replaces)
        holders = (at for at, part in enumerate(parts) if layer.field in part.cells)
        host, *others = (parts[at] for at in sorted({*axes, *holders, *ranged}) or [0])
        if others or host.range:
            table = as_one_table(parts, f"Each scenario's {layer.field.name} follows from several axes")
            return apply_layers([table], layers, around)
        placed.append((layer, host, found if axes else found[pl.zeros(host.size, pl.UInt32, eager=True)]))
    for layer, host, found in placed:
        if host.range and isinstance(layer.value, Change):
            host.range = replace(host.range, value=layer.value.applied_to(host.range.value))
        else:
            _write(layer, host, found, parts)
    return parts


def _changes_range(layer: Layer, part: Part) -> bool:
    """Whether the layer changes a range's own values, which stays a range however long it is."""
    if not (part.range and isinstance(change := layer.value, Change) and part.range.field is change.field):
        return False
    is_foreign = change.field.currency and part.cells[change.field]["currency"].count()
    return not (change.adds and (change.size is not None or is_foreign))


def _write(layer: Layer, host: Part, found: pl.DataFrame, parts: list[Part]) -> None:
    field, cells, rows = layer.field, layer.value, found["rows"].fill_null(False)
    if isinstance(cells, Change):
        fault = f"With {cells.text}: " + pl.col("fault")
        cells = cells_of(field, found["value"].round_sig_figs(14), host.places).with_columns(fault=fault)
        cells = cells.with_columns(*host.cells.get(field, cells).select("^currency$"))
    if field in host.own and not layer.is_default:
        host.own[field] = overlay(host.own[field], cells, rows & host.own[field]["text"].is_not_null())
    host.put(field, cells, rows, layer.is_default)
    for part in parts:
        for other in layer.replaces:
            clears = found[f"clears.{other.name}"] if part is host else pl.repeat(True, part.places.height, eager=True)
            part.put(other, None, clears.fill_null(False))
            # A name keeps a value that a change started from, and loses one that was replaced.
            if not isinstance(layer.value, Change):
                part.own.pop(other, None)


def mark_rows(parts: list[Part], reserves: Collection[str] | None) -> None:
    """Notes what each row gives itself. `reserves` names the fixed hours that stay reserves, or is None for all."""
    with_hours = next((part for part in parts if FIXED_GPU_HOURS in part.cells and not part.range), parts[0])
    for mark, fields in ROW_MARKS.items():
        part = with_hours if mark is HAS_OWN_COUNT else parts[0]
        holds = part.gives(*fields)
        if mark is HAS_OWN_COUNT and (reserves is None or NAME in part.cells):
            holds &= reserves is not None and ~part.cells[NAME]["text"].is_in(list(reserves)).fill_null(False)
        if holds.any():
            part.flags[mark.name] = holds


def fill_names_and_labels(parts: list[Part], defaults: Part) -> None:
    """These come before all other defaults, since --set and compare_by find rows by them."""
    if NAME in defaults.cells and not any(part.gives(NAME).all() for part in parts):
        parts[0].put(NAME, defaults.cells[NAME], ~parts[0].gives(NAME))
    for header, text in defaults.labels.items():
        part = next((part for part in parts if header in part.labels), parts[0])
        own = part.labels.get(header, text.clear(part.size))
        part.labels[header] = own if text[0] is None else own.fill_null(text[0])


def with_defaults(parts: list[Part], defaults: Part, around: Surroundings) -> list[Part]:
    layers = [Layer(f, cell, takes_default(f), is_default=True) for f, cell in defaults.cells.items() if f is not NAME]
    for stage in sorted({stage_of_default(layer.field) for layer in layers}):
        parts = apply_layers(parts, (layer for layer in layers if stage_of_default(layer.field) == stage), around)
    # An MFU under 1 % is usually a mistyped fraction, but it is right for a method that samples.
    for cells in (part.cells for part in parts if {METHOD, MFU_PERCENT} <= part.cells.keys()):
        value = pl.col("bad_text").str.strip_chars("% ").cast(pl.Float64, strict=False)
        is_low = value.is_between(LOWEST_SAMPLING_MFU, 1) & cells[METHOD]["value"].is_in(WITH_OWN_SPEED)
        stays_bad = pl.when(~is_low.fill_null(False)).then(pl.col("fault", "bad_text"))
        accepted = pl.when(is_low).then(value).otherwise("value")
        cells[MFU_PERCENT] = cells[MFU_PERCENT].with_columns(stays_bad, value=accepted)
    return parts


def default_values(defaults: Part) -> dict[Input, Value]:
    """In the order in which rows take them. A default name is no value of a row's own, and is left out."""
    values: dict[Input, Value] = {}
    for field in sorted((field for field in defaults.cells if field is not NAME), key=stage_of_default):
        cell = defaults.cells[field].row(0, named=True)
        values[field] = field.keyword if cell["is_keyword"] else cell["value"]
        if field.currency and cell["currency"]:
            values[field.currency] = cell["currency"]
    return values
