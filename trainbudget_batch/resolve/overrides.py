"""Applies --set to the scenarios.

A value is the first of: set for this row, set for all, the row's cell, a default that the row takes. Relative changes
come later, and start from that value. Their results become typed values, so a written file gives the same figures.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch.calculate.columns import rows_by_name
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, Type, Variable, any_of, given, missing
from trainbudget_batch.model.defaults import ROW_MARKS, reaches_row
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import CURRENCY, Input, Topic
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.money.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.money.price_changes import OF_SCENARIO
from trainbudget_batch.model.registry import ONE_OFS, cleared_by
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.overrides import Change, Overrides
from trainbudget_batch.read.fields.parts import Part, fields_in
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.grid import Surroundings
from trainbudget_batch.resolve.layers import Layer, Values, apply_layers
from trainbudget_batch.resolve.names import as_one_table


def without_overridden_axes(parts: list[Part], for_all: Overrides) -> Iterator[Part]:
    """A value for all takes the place of its axis, and of an axis of another way to say it."""
    for part in parts:
        # An axis of GPUs such as 8x H100 gives counts too, and a count that is set must not take its GPUs away.
        own = next(iter(part.cells), None) if part.is_plain_axis else None
        if (field := next((f for f in for_all.cells if own in (f, *for_all.replaced_by(f))), None)) is None:
            yield part
        elif field in part.cells and (cell := for_all.cells[field])["text"].count():
            yield replace(part, places=cell[part.places.columns], cells={field: cell}, range=None, labels={}, flags={})


def with_values_for_all(parts: list[Part], for_all: Overrides, around: Surroundings, notes: list[str]) -> list[Part]:
    on_axes = fields_in(parts[1:])
    typed = {field for field, cells in parts[0].cells.items() if cells["text"].count()}
    for field in for_all.cells:
        if names := ", ".join(sorted(other.name for other in for_all.replaced_by(field) & typed)):
            notes.append(f"--set {field.name} replaces {names}.")
    layers = (
        Layer(field, cell, Const(True) if field in on_axes else reaches_row(field), for_all.replaced_by(field))
        for field, cell in for_all.cells.items()
    )
    return apply_layers(parts, layers, around)


def with_values_for_rows(
    parts: list[Part],
    for_rows: Mapping[str, Overrides],
    defaults: Part,
    around: Surroundings,
    other_names: Sequence[str],
) -> list[Part]:
    """Makes one table of the scenarios, with a flag for the rows of each name."""
    table = as_one_table(parts, f"--set {next(iter(for_rows))}.…: A scenario is changed on its own row")
    names, layers = table.cells[NAME]["value"], list[Layer]()
    named = rows_by_name(names.fill_null(""), table.name_pieces[0])
    for name, own in for_rows.items():
        if name not in named:
            offer = offer_nearest(name, [*names.head(5_000), *other_names], f"The first scenario is {names[0]}.")
            raise InputError(f"--set {name}.{own.fields[0].name}: No scenario is named {name}.{offer}")
        rows = table.flags[_is_named(name).name] = pl.repeat(False, table.size, eager=True).scatter(named[name], True)
        for mark, fields in ROW_MARKS.items():
            if any(cell["text"].count() for field, cell in own.cells.items() if field in fields):
                table.flags[mark.name] = rows | table.flags.get(mark.name, False)
        for field, cell in own.cells.items():
            if field.currency and not cell["currency"].count() and CURRENCY not in own.cells:
                cell = _in_currency_of_rows(cell, field, own, table, defaults)
            layers.append(Layer(field, cell, _is_named(name), own.replaced_by(field)))
    # Progress comes first, since it decides what a step time replaces.
    parts = apply_layers([table], (each for each in layers if each.field.topic is Topic.PROGRESS), around)
    return apply_layers(parts, (each for each in layers if each.field.topic is not Topic.PROGRESS), around)


def _in_currency_of_rows(cell: pl.DataFrame, field: Input, own: Overrides, table: Part, defaults: Part) -> pl.DataFrame:
    """A bare amount for each row, in the currency of the amount that it replaces, or else in the row's."""

    def sign(part: Part, fields: Iterable[Input]) -> pl.Expr:
        signs = (part.cells[each]["currency"] for each in fields if each.currency and each in part.cells)
        return pl.coalesce(
            *(pl.lit(each) if part is table else pl.lit(each[0]) for each in signs), pl.lit(None, pl.String)
        )

    ways = [field, *own.replaced_by(field)]
    of_others = pl.when(~table.gives(CURRENCY)).then(pl.coalesce(sign(defaults, ways), sign(table, table.cells)))
    code = pl.when(table.gives(*ways)).then(sign(table, ways)).otherwise(of_others)
    return cell[pl.zeros(table.size, pl.UInt32, eager=True)].with_columns(currency=code)


def without_price_in_pools(
    parts: list[Part], for_all: Overrides, for_rows: Mapping[str, Overrides], around: Surroundings
) -> list[Part]:
    """A row in a priced pool pays the pool's price, and a price for all has already become that."""
    if (price := costs.PRICE_PER_GPU_HOUR) not in for_all.cells:
        return parts
    rows = costs.IN_PRICED_POOL & ~_is_set_for_row(price, for_rows)
    return apply_layers(parts, [Layer(price, for_all.cells[price].clear(1), rows)], around)


def with_changes_for_all(
    parts: list[Part], for_all: Overrides, for_rows: Mapping[str, Overrides], around: Surroundings, document: Document
) -> list[Part]:
    """A value that was set for one row stays as it was given."""
    values, layers = Values(parts, around), []
    for change in in_each_unit(for_all.changes, values.program):
        field = change.field
        layers.append(layer := _layer(change, ~_is_set_for_row(field, for_rows), for_all, is_default=None))
        if change.start is not None:
            continue
        missed = missing(change.formula()) & ~field.is_bad & reaches_row(field)
        if not (change.adds and field.low == 0) and values.count(layer.rows):
            ways = (way for group in ONE_OFS if field in group.members for way in group.members)
            missed &= any_of(*(given(way.typed) for way in ways))
        if count := values.count(missed):
            message = f"{change.text} cannot change {counted(count, 'scenario')} with no {field.name}. Give it first."
            document.warn(message, "--set", field=field.name, count=count)
    parts = apply_layers(parts, layers, around)
    if any(layer.field in part.in_fixed_names for layer in layers for part in parts):
        message = "The names keep the figures that they had before a relative change."
        document.warn(message, "--set", count=0)
    return parts


def with_changes_for_rows(parts: list[Part], for_rows: Mapping[str, Overrides], around: Surroundings) -> list[Part]:
    for name, own in ((name, own) for name, own in for_rows.items() if own.changes):
        values, is_named = Values(parts, around), _is_named(name)
        layers = {each: _layer(each, is_named, own) for each in in_each_unit(own.changes, values.program)}
        for change in own.changes:
            if values.count(any_of(*(layer.rows for each, layer in layers.items() if each.text == change.text))):
                continue
            if change.field in SET_BY_PRICED_POOL and values.count(is_named & costs.IN_PRICED_POOL):
                raise InputError(f"{change.text}: {name} pays its pool's price. Change that, with --set POOL.FIELD.")
            raise InputError(f"{change.text}: {name} has no {change.field.name} to change. Give it a value.")
        parts = apply_layers(parts, layers.values(), around)
    return parts


def _is_named(name: str) -> Variable:
    return Variable(f"named.{name}", Type.FLAG)


def _is_set_for_row(field: Input, for_rows: Mapping[str, Overrides]) -> Node:
    ways = {field, *cleared_by(field)}
    return any_of(*(_is_named(name) for name, own in for_rows.items() if ways & own.cells.keys()))


def _layer(change: Change, rows: Node, among: Overrides, is_default: bool | None = False) -> Layer:
    """A bad value stays as it is, with its problem."""
    replaces = among.replaced_by(change.field) if change.start is None else ()
    return Layer(change.field, change, rows & given(change.formula()) & ~change.field.is_bad, replaces, is_default)


def in_each_unit(changes: Sequence[Change], program: Program) -> Iterator[Change]:
    """A change of the hourly price reaches every way to give a price."""
    hourly = costs.PRICE_PER_GPU_HOUR
    for change in changes:
        if change.field is not hourly or not program.applies(hourly):
            yield change
            continue
        if both := [each for each in changes if each.field in quotes.OTHER_PRICES]:
            raise InputError(f"{change.text} reaches {both[0].field.name} too. Keep one of the two changes.")
        for way, (start, size) in OF_SCENARIO.items():
            if program.applies(start):
                yield replace(change, field=way, start=start, size=None if way is hourly else size)
