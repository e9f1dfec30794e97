"""Applies --set to one scenario: its values before the relative changes for every scenario, and its own after."""

import re
from collections.abc import Mapping

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.hardware import COUNT
from trainbudget_batch.model.lines import HAS_OWN_COUNT
from trainbudget_batch.model.registry import INPUTS, cleared_by
from trainbudget_batch.model.workload import FIXED_GPU_HOURS, NAME
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.default_scope import states
from trainbudget_batch.validate.defaults import may_take_default
from trainbudget_batch.validate.overrides import is_relative, parse_overrides, read_overrides
from trainbudget_batch.validate.parts import ListedPart, Part
from trainbudget_batch.validate.relative import Only, as_one_table, with_changes
from trainbudget_batch.validate.values import CellReader

_NAMED = re.compile(r"(.+)\.((\w+)\s*[*/+-]?=?)", re.DOTALL)
_INPUT_NAMES = frozenset(field.name for field in INPUTS)
Edits = dict[str, dict[str, object]]
"""Each scenario's overrides, by its name."""


def split_overrides(given: Mapping[str, object]) -> tuple[dict[str, object], Edits]:
    """Those for every scenario, and those for one."""
    for_all: dict[str, object] = {}
    for_one: Edits = {}
    for key, value in given.items():
        if (named := _NAMED.fullmatch(key)) and named[3] in _INPUT_NAMES:
            for_one.setdefault(named[1], {})[named[2]] = value
        else:
            for_all[key] = value
    return for_all, for_one


def with_what_if(given: Mapping[str, object], what_if: Mapping[str, object]) -> dict[str, object]:
    """The overrides of a diff's new side. Refused where one would undo or hide the other."""
    for key, value in what_if.items():
        if key in given and is_relative(key, value):
            raise InputError(f"--what-if {key}={value}: --set changes that field too. Keep one.")
    values, changes = parse_overrides(split_overrides(what_if)[0])
    asked = {*(bound.reading.field for bound in values), *(change.field for change in changes)}
    for name, own in split_overrides(given)[1].items():
        for field in (bound.reading.field for bound in parse_overrides(own)[0]):
            if asked & {field, *cleared_by(field)} and f"{name}.{field.name}" not in what_if:
                raise InputError(
                    f"--set {name}.{field.name} would keep --what-if from {name}. Type that value in the file."
                )
    return {**given, **what_if}


def with_values(
    parts: list[Part], edits: Edits, before: Checked, defaults: ListedPart, reader: CellReader, document: Document
) -> ListedPart:
    """The scenarios as one table, under the names that `before` gave them, with each value as if typed in its row."""
    table = as_one_table(parts, before, f"--set {next(iter(edits))}.…: A scenario is changed on its own row")
    could_take = {field: may_take_default(field, table, defaults) for field in defaults.cells}
    is_edited = pl.repeat(False, table.size, eager=True)
    # Found first, since an edit may rename its scenario.
    table.named_rows = {name: _rows_named(name, given, table) for name, given in edits.items()}
    for name, given in edits.items():
        is_it = table.named_rows[name]
        values, changes = parse_overrides(given)
        cells = read_overrides(values, reader, document)
        given_too = {*cells, *(change.field for change in changes)}
        for field, cell in cells.items():
            table.put(field, cell, is_it)
            for other in cleared_by(field) - given_too:
                table.put(other, None, is_it)
            for other in (field, *cleared_by(field)):
                table.pinned[other] = is_it | table.pinned.get(other, False)
        if FIXED_GPU_HOURS in table.cells and states(cells, COUNT.members, 1).any():
            table.flags[HAS_OWN_COUNT.name] = is_it | table.flags.get(HAS_OWN_COUNT.name, False)
        is_edited |= is_it
    for field, default in defaults.cells.items():
        takes = may_take_default(field, table, defaults)
        table.withdraw_default(field, could_take[field] & ~takes)
        if field is not NAME:
            is_open = is_edited & takes & ~table.pinned.get(field, pl.Series([False]))
            table.put(field, default, is_open, is_default=True)
    return table


def apply_own_changes(table: ListedPart, edits: Edits, before: Checked, currency: str, document: Document) -> bool:
    """Whether any edit is a relative change."""
    changes = {name: found for name, given in edits.items() if (found := parse_overrides(given)[1])}
    for name, its in changes.items():
        with_changes([table], its, before, currency, document, only=Only(name, table.named_rows[name]))
    return bool(changes)


def _rows_named(name: str, given: Mapping[str, object], table: ListedPart) -> pl.Series:
    """The name of a scenario as listed stands for all that the grid makes of it."""
    names = table.cells[NAME]["value"]
    for each in (names, table.listed_names):
        if each is not None and (is_it := each.eq_missing(name)).any():
            return is_it
    offer = offer_nearest(name, names.head(5_000), f"The first is {names[0]}.")
    raise InputError(f"--set {name}.{next(iter(given))}: No scenario is named {name}.{offer}")
