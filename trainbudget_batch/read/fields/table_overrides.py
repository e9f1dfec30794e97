"""Applies --set NAME.FIELD to a named row of a pool, a quota or any other side table, before that table is checked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from trainbudget_batch.calculate.columns import rows_by_name
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.fields import CURRENCY, Input
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.quotes import UNITS
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import POOLS, QUOTAS, TableSpec
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.overrides import Change, Override, by_row, read_overrides
from trainbudget_batch.read.fields.values import CellReader, cells_of
from trainbudget_batch.read.files.cells import record_places
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, table_headers

Values = Mapping[str, pl.Series | pl.Expr | None]


def table_columns(field: Input, cells: pl.DataFrame, known: Sequence[Input]) -> Values:
    """A side table's columns for these cells. An amount with no column for its own currency gives the row's."""
    # A pool's size of auto is held as 0.
    value = pl.when(cells["is_keyword"]).then(0.0).otherwise(cells["value"]) if field.keyword else cells["value"]
    found: Values = {field.name: value}
    if field.currency and field.currency in known:
        return {**found, field.currency.name: cells["currency"]}
    return {**found, CURRENCY.name: pl.coalesce(cells["currency"], CURRENCY.name)} if field.currency else found


class TableOverrides:
    """A scenario of the same name goes first. The table's name settles any doubt, as in pools.main.gpu_count."""

    def __init__(self, given: Sequence[Override], scenario_names: Sequence[pl.Series], reader: CellReader) -> None:
        self._given, self._names, self._reader = given, scenario_names, reader
        self._taken: dict[Override, str] = {}
        self.row_names: list[str] = []
        self.changes: list[Change] = []
        self.priced_pools: set[str] = set()
        """Those that were given a price by name."""
        self.currencies = Currencies("USD", {})
        """Those of the file, once its rates are read."""

    def apply(self, spec: TableSpec, records: pl.DataFrame) -> pl.DataFrame:
        names, for_rows = records[spec.key[0]], [each for each in self._given if each.row]
        self.row_names += names.drop_nulls().head(1_000).to_list()
        for row, given in by_row(each for each in for_rows if table_headers(spec.name).read(each.name)).items():
            bare = compact(row.removeprefix(f"{spec.name}.")) if row != spec.name else ""
            rows = pl.Series([compact(name or "") == bare for name in names])
            if rows.any() and (own := [each for each in given if self._takes(spec, each)]):
                if spec is QUOTAS and rows.sum() > 1:
                    for each in own:
                        records = self._edited(records, _quota_meant(records, rows, each), [each], spec)
                else:
                    records = self._edited(records, rows, own, spec)
        return records

    def _takes(self, spec: TableSpec, given: Override) -> bool:
        in_full = f"{spec.name}.{given.row}.{given.name}"
        if SCENARIO_HEADERS.read(given.name) and given.row in rows_by_name(filter(None, chain(*self._names))):
            self._reader.document.notes.append(f"{given} changes the scenario. For the other, write {in_full}.")
            return False
        if (first := self._taken.setdefault(given, spec.name)) != spec.name:
            raise InputError(f"{given}: Both {first} and {spec.name} have {given.row}. Write {in_full}.")
        return True

    def _edited(self, records: pl.DataFrame, rows: pl.Series, given: list[Override], spec: TableSpec) -> pl.DataFrame:
        edits = read_overrides(given, self._reader, table_headers(spec.name))
        if spec is POOLS and self._reader.document.stored_results:
            # A run's JSON has a pool's size and days beside the nodes and term that they follow from.
            for name, (source,) in spec.instead.items():
                records = _with_values(records, rows & records[source].is_not_null(), {name: None})
        if spec is POOLS and any(field.name in (*UNITS, "provider") for field in edits.cells):
            self.priced_pools.update(records["name"].filter(rows))
        set_too = {field.name for field in edits.fields}
        for field, cell in edits.cells.items():
            replaced = dict.fromkeys(spec.other_ways(field.name) - set_too if cell["text"].count() else ())
            if field.currency and field.currency in spec.columns and not cell["currency"].count():
                # A bare amount keeps the currency of the one that it replaces, or else takes its row's.
                ways = (each.currency for each in spec.columns if each.name in (field.name, *replaced))
                signs = [each.name for each in (*ways, CURRENCY, *(x for x in spec.columns if x.currency_of)) if each]
                cell = cell.with_columns(currency=records.filter(rows).select(pl.coalesce(signs)).to_series().head(1))
            records = _with_values(records, rows, {**table_columns(field, cell, spec.columns), **replaced})
        for change in edits.changes:
            if spec is POOLS and change.field.name in UNITS and not change.adds:
                # A factor is the same in every unit, and so reaches each step of a ramp.
                change = replace(change, field=PRICE_PER_GPU_HOUR)
            is_added = change.adds and change.field.currency and records[change.field.name].filter(rows).count()
            if spec is POOLS and (is_added or change.field.name == PRICE_PER_GPU_HOUR.name):
                # A pool's price may be listed, or in another unit or currency. It is changed once those are known.
                self.changes += [replace(change, pool=pool) for pool in records["name"].filter(rows)]
            else:
                records = _changed(records, rows, change, spec, self.currencies)
                self.changes.append(change)
        return records

    def left_for_scenarios(self) -> dict[str, list[Override]]:
        left = [each for each in self._given if each.row and each not in self._taken]
        for each in (each for each in left if not SCENARIO_HEADERS.read(each.name)):
            offer = offer_nearest(each.row, [name for name in self.row_names if name != each.row])
            raise InputError(f"{each}: No table with {each.name} has a row named {each.row}.{offer}")
        return by_row(left)


def _quota_meant(records: pl.DataFrame, rows: pl.Series, given: Override) -> pl.Series:
    """Of a team's several quotas, the one that has this field. A factor reaches all that have it."""
    if field := table_headers(QUOTAS.name).field_of(given.name):
        rows &= records[field.name].is_not_null()
        if not (rows.sum() == 1 or (rows.any() and given.sign in ("*", "/"))):
            raise InputError(f"{given}: {given.row} has several quotas, so it is unclear which this is. Edit the file.")
    return rows


def _with_values(records: pl.DataFrame, rows: pl.Series, values: Values) -> pl.DataFrame:
    return records.with_columns(pl.when(rows).then(new).otherwise(name).alias(name) for name, new in values.items())


def _changed(
    records: pl.DataFrame, rows: pl.Series, change: Change, spec: TableSpec, money: Currencies
) -> pl.DataFrame:
    """A factor scales whichever way the row uses, such as nodes for gpu_count. A sum needs the field itself."""
    name, others = change.field.name, spec.other_ways(change.field.name)
    if change.counts_blank_as_zero:
        records = _with_values(records, rows, {name: records[name].fill_null(0)})
    ways = [each for each in spec.columns if each.name == name or (each.name in others and not change.adds)]
    ways = [each for each in ways if each.type is change.field.type and records[each.name].filter(rows).count()]
    if not ways:
        raise InputError(f"{change.text}: That row of {spec.name} has no {name} to change. Give it a value.")
    # An added amount is in the file's currency, and the row may be in another.
    codes = money.code(pl.col(CURRENCY.name))
    rate = codes.replace_strict(money.rates, default=1.0) if change.adds and change.field.currency else 1
    for way in ways:
        values = records.select(change.applied_to(pl.col(way.name) * rate) / rate).to_series()
        cells = cells_of(way, values, record_places("--set", [None] * len(values)))
        for fault in cells["fault"].filter(rows).drop_nulls():
            raise InputError(f"{change.text}: {fault}")
        records = _with_values(records, rows, {way.name: cells["value"]})
    return _with_values(records, rows, dict.fromkeys(others if change.adds else ()))
