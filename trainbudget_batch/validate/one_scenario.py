"""Applies --set NAME.FIELD=VALUE, after the overrides for every scenario."""

import re
from collections.abc import Mapping

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.registry import INPUTS, cleared_by
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.overrides import parse_overrides, read_overrides
from trainbudget_batch.validate.parts import ListedPart, Part
from trainbudget_batch.validate.relative import Only, as_one_table, with_changes
from trainbudget_batch.validate.values import CellReader, blank_cells, overlay

_NAMED = re.compile(r"(.+)\.((\w+)\s*[*/+-]?=?)", re.DOTALL)
_INPUT_NAMES = frozenset(field.name for field in INPUTS)
OWN_NAME = Variable(columns.name_piece(0), Type.TEXT)
"""Of the scenario as listed, which stands for all that the grid makes of it."""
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


def with_edits(
    parts: list[Part], edits: Edits, before: Checked, reader: CellReader, currency: str, document: Document
) -> ListedPart:
    """The scenarios as one table, under the names that `before` gave them."""
    table = as_one_table(parts, before, f"--set {next(iter(edits))}.…: A scenario is changed on its own row")
    names = table.cells[NAME]["value"]
    for name, given in edits.items():
        is_it = names == name
        if not is_it.any() and len(parts) > 1:
            is_it = before.rows(positions_from(0, table.size), {"own": OWN_NAME})["own"].eq_missing(name)
        if not is_it.any():
            offer = offer_nearest(name, names.head(5_000), f"The first is {names[0]}.")
            raise InputError(f"--set {name}.{next(iter(given))}: No scenario is named {name}.{offer}")
        values, changes = parse_overrides(given)
        cells: dict[Input, pl.DataFrame] = read_overrides(values, reader, document)
        with_changes([table], changes, before, currency, document, only=Only(name, is_it))
        given_too = {*cells, *(change.field for change in changes)}
        for field, cell in cells.items():
            cell = cell.with_columns(fault=f"With --set {name}.{field.name}: " + pl.col("fault"))
            rivals = cleared_by(field) - given_too
            for other in rivals & set(table.cells):
                table.cells[other] = overlay(table.cells[other], blank_cells(table.cells[other]), is_it)
            table.cells[field] = overlay(table.cells.get(field, blank_cells(cell[[0] * table.size])), cell, is_it)
    table.cells = {field: cells for field, cells in table.cells.items() if cells["text"].count()}
    return table
