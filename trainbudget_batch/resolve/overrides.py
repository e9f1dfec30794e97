"""Applies --set to the scenarios.

A value is the first of: set for this row, set for all, the row's cell, a default that the row takes. Relative changes
come later, and start from that value. Their results become typed values, so a written file gives the same figures.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, Type, Variable, any_of, given, missing
from trainbudget_batch.model.defaults import ROW_MARKS, reaches_row
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.money.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.money.price_changes import OF_SCENARIO
from trainbudget_batch.model.registry import ONE_OFS, cleared_by
from trainbudget_batch.model.work.lines import HAS_OWN_COUNT
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS, NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.overrides import Change, Overrides
from trainbudget_batch.read.fields.parts import ListedPart, Part, RangePart, fields_of, listed, states
from trainbudget_batch.read.files.cells import PLACE
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.grid import as_one_table
from trainbudget_batch.resolve.layers import Layer, Surroundings, Values, apply_layers


def mark_rows(parts: list[Part], reserves: Collection[str] | None) -> None:
    """Notes what each row gives itself. `reserves` names the fixed hours that stay reserves, or is None for all."""
    scenarios = listed(parts)[0]
    with_hours = next((part for part in listed(parts) if FIXED_GPU_HOURS in part.cells), scenarios)
    for mark, fields in ROW_MARKS.items():
        part = with_hours if mark is HAS_OWN_COUNT else scenarios
        holds = states(part.cells, fields, part.size)
        if mark is HAS_OWN_COUNT and (reserves is None or NAME in part.cells):
            holds &= reserves is not None and ~part.cells[NAME]["text"].is_in(list(reserves)).fill_null(False)
        if holds.any():
            part.flags[mark.name] = holds


def without_overridden_axes(parts: list[Part], for_all: Overrides, document: Document) -> list[Part]:
    """A value for all takes the place of its axis. This also settles the values that names are generated from."""
    for each in listed(parts):
        each.own = dict(each.cells)
    for field, cell in for_all.cells.items():
        is_blank, replaced, kept = cell["text"][0] is None, for_all.replaced_by(field), list[Part]()
        for part in parts:
            if (isinstance(part, RangePart) or part.is_plain_axis) and {field, *replaced} & set(fields_of(part)):
                document.notes.append(f"--set {field.name} takes the place of the axis {part.name}.")
                if is_blank or field not in fields_of(part):
                    continue
                places = cell.select(PLACE.names())
                part = ListedPart(part.name, part.where, places, {field: cell}, {}, True, own={field: cell})
            elif isinstance(part, ListedPart):
                if names := ", ".join(other.name for other in part.own if other in replaced):
                    document.notes.append(f"--set {field.name} replaces {names}.")
                part.own = {f: cell[[0] * part.size] if f is field else own for f, own in part.own.items()}
                part.own = {f: own for f, own in part.own.items() if f not in replaced and own["text"].count()}
            kept.append(part)
        parts = kept
    return parts


def with_values_for_all(parts: list[Part], for_all: Overrides, around: Surroundings) -> list[Part]:
    on_axes = {field for axis in parts[1:] for field in fields_of(axis)}
    layers = (
        Layer(field, cell, Const(True) if field in on_axes else reaches_row(field), for_all.replaced_by(field))
        for field, cell in for_all.cells.items()
    )
    return apply_layers(parts, layers, around)


def as_named_table(parts: list[Part], for_rows: Mapping[str, Overrides], other_names: Sequence[str]) -> ListedPart:
    """The scenarios as one table, with a flag for the rows of each name. A listed name stands for all its rows."""
    table = as_one_table(parts, f"--set {next(iter(for_rows))}.…: A scenario is changed on its own row")
    names = table.cells[NAME]["value"]
    for name, own in for_rows.items():
        rows = names.eq_missing(name)
        if not rows.any() and not (rows := table.name_pieces[0].eq_missing(name)).any():
            offer = offer_nearest(name, [*names.head(5_000), *other_names], f"The first scenario is {names[0]}.")
            raise InputError(f"--set {name}.{own.fields[0].name}: No scenario is named {name}.{offer}")
        table.flags[_is_named(name).name] = rows
        for mark, fields in ROW_MARKS.items():
            if states(own.cells, fields, 1).any():
                table.flags[mark.name] = rows | table.flags.get(mark.name, False)
    return table


def with_values_for_rows(parts: list[Part], for_rows: Mapping[str, Overrides], around: Surroundings) -> list[Part]:
    layers = (
        Layer(field, cell, _is_named(name), own.replaced_by(field))
        for name, own in for_rows.items()
        for field, cell in own.cells.items()
    )
    return apply_layers(parts, layers, around)


def with_changes_for_all(
    parts: list[Part], for_all: Overrides, for_rows: Mapping[str, Overrides], around: Surroundings, document: Document
) -> list[Part]:
    """A value that was set for one row stays as it was given."""
    values, layers = Values(parts, around), []
    for change in in_each_unit(for_all.changes, values.program):
        field = change.field
        pinned = (name for name, own in for_rows.items() if {field, *cleared_by(field)} & own.cells.keys())
        layer = _layer(change, ~any_of(*map(_is_named, pinned)), for_all, is_default=None)
        layers.append(layer)
        if change.start is not None:
            continue
        missed = missing(change.formula()) & ~field.is_bad
        if not (change.adds and field.low == 0) and values.count(layer.rows):
            ways = (way for group in ONE_OFS if field in group.members for way in group.members)
            missed &= any_of(*(given(way.typed) for way in ways))
        if count := values.count(missed):
            message = f"{change.text} cannot change {counted(count, 'scenario')} with no {field.name}. Give it first."
            document.problems.append(problem("warning", message, where="--set", field=field.name, count=count))
    return apply_layers(parts, layers, around)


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


def _layer(change: Change, rows: Node, among: Overrides, is_default: bool | None = False) -> Layer:
    """A bad value stays as it is, with its problem."""
    field = change.field
    replaces = among.replaced_by(field) if change.start is None else ()
    return Layer(field, change, rows & given(change.formula()) & ~field.is_bad, replaces, is_default)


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


def names_hold_figures(parts: list[Part], fields: Collection[Input]) -> bool:
    """Whether a generated name may state one of these fields."""
    return any(
        part.field in fields
        if isinstance(part, RangePart)
        else bool(part.own.keys() & set(fields)) and not states(part.own, (NAME,), part.size).all()
        for part in parts
    )
