"""Applies --set NAME.FIELD to a named row of a pool, a quota or any other side table, before that table is checked."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import POOLS, TableSpec
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.binding import Headers
from trainbudget_batch.read.fields.currencies import table_columns
from trainbudget_batch.read.fields.overrides import Change, NamedOverrides, field_name, number_cells, read_overrides
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import table_headers

_INPUT_NAMES = {field.name for field in INPUTS}


class TableOverrides:
    """A scenario of the same name goes first. The table's name settles any doubt, as in pools.main.gpu_count."""

    def __init__(self, named: NamedOverrides, headers: Headers, document: Document) -> None:
        self._named, self._headers, self._document = named, headers, document
        self._taken: dict[tuple[str, str], str] = {}
        self.row_names: list[str] = []
        self.changes: list[Change] = []

    def apply(self, spec: TableSpec, records: pl.DataFrame, reader: CellReader) -> pl.DataFrame:
        names, columns = records[spec.key[0]], [each.name for each in spec.columns]
        self.row_names += names.drop_nulls().head(1_000).to_list()
        for name, given in self._named.items():
            bare = "" if name == spec.name else compact(name.removeprefix(f"{spec.name}."))
            rows = pl.Series([compact(each or "") == bare for each in names])
            own = {key: value for key, value in given.items() if field_name(key) in columns and rows.any()}
            own = {key: value for key, value in own.items() if self._takes(spec, name, key)}
            edits = read_overrides(own, reader, self._document, table_headers(spec.name), row=name)
            if own and spec is POOLS and self._document.stored_results is not None:
                # A run's JSON has a pool's size and days beside the nodes and term that they follow from.
                for column, others in spec.instead.items():
                    is_derived = records.select(pl.any_horizontal(pl.col(others).is_not_null()))
                    records = _with_values(records, rows & is_derived.to_series(), {column: None})
            set_too = {field.name for field in edits.fields}
            for field, cell in edits.cells.items():
                records = _with_values(records, rows, table_columns(field, cell, spec.columns))
                if cell["text"][0] is not None:
                    records = _with_values(records, rows, dict.fromkeys(spec.other_ways(field.name) - set_too))
            for change in edits.changes:
                is_added = change.adds and change.field.currency and records.filter(rows)[change.field.name].count()
                if spec is POOLS and (is_added or change.field.name == PRICE_PER_GPU_HOUR.name):
                    # A pool's price may be listed, or in another unit or currency. It is changed once those are known.
                    self.changes += [replace(change, pool=pool) for pool in names.filter(rows)]
                else:
                    records = _changed(records, rows, change, spec)
                    self.changes.append(change)
        return records

    def _takes(self, spec: TableSpec, name: str, key: str) -> bool:
        whole = f"{name}.{field_name(key)}"
        columns = self._document.scenarios.columns if self._document.scenarios else []
        names = (column.cells["text"] for column in columns if self._headers.field_of(column.header) is NAME)
        if field_name(key) in _INPUT_NAMES and any(name in texts for texts in names):
            self._document.notes.append(
                f"--set {whole} changes the scenario. For the other, write {spec.name}.{whole}."
            )
            return False
        if (first := self._taken.setdefault((name, key), spec.name)) != spec.name:
            raise InputError(f"--set {whole}: Both {first} and {spec.name} have {name}. Write {spec.name}.{whole}.")
        return True

    def left_for_scenarios(self) -> NamedOverrides:
        left: NamedOverrides = {}
        for name, given in self._named.items():
            for key in (key for key in given if (name, key) not in self._taken):
                if (field := field_name(key)) not in _INPUT_NAMES:
                    offer = offer_nearest(name, [each for each in self.row_names if each != name])
                    raise InputError(f"--set {name}.{field}: No table with {field} has a row named {name}.{offer}")
                left.setdefault(name, {})[key] = given[key]
        return left


def _with_values(
    records: pl.DataFrame, rows: pl.Series, values: Mapping[str, pl.Series | pl.Expr | None]
) -> pl.DataFrame:
    return records.with_columns(pl.when(rows).then(new).otherwise(name).alias(name) for name, new in values.items())


def _changed(records: pl.DataFrame, rows: pl.Series, change: Change, spec: TableSpec) -> pl.DataFrame:
    """A factor scales whichever way the row uses, such as nodes for gpu_count. A sum needs the field itself."""
    name, others = change.field.name, spec.other_ways(change.field.name)
    ways = [each for each in spec.columns if each.name == name or (each.name in others and not change.adds)]
    if change.counts_blank_as_zero:
        records = _with_values(records, rows, {name: records[name].fill_null(0)})
    if not (
        ways := [each for each in ways if each.type is change.field.type and records.filter(rows)[each.name].count()]
    ):
        raise InputError(f"{change.text}: That row of {spec.name} has no {name} to change. Give it a value.")
    for way in ways:
        cells = number_cells(way, records.select(change.applied_to(pl.col(way.name))).to_series())
        for fault in cells.filter(rows)["fault"].drop_nulls():
            raise InputError(f"{change.text}: {fault}")
        records = _with_values(records, rows, {way.name: cells["value"]})
    return _with_values(records, rows, dict.fromkeys(others if change.adds else ()))
