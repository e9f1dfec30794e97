"""Reads the cells of every table in a document, into the parts of its grid and the tables that formulas look up."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import DEFAULTS_ARE_THE_ROW
from trainbudget_batch.model.fields import CURRENCY, FILE_CURRENCY
from trainbudget_batch.model.gpus.hardware import CENTRE, GPU_OF_ALL_POOLS
from trainbudget_batch.model.money.costs import PRICE, PRICE_PER_GPU_HOUR, PROVIDER
from trainbudget_batch.model.money.pools import PRICE as POOL_PRICE
from trainbudget_batch.model.money.storage import IS_REQUEST
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.spelling import suits_currency
from trainbudget_batch.model.tables import SETTINGS, TABLES
from trainbudget_batch.model.time.lost_time import MAX_WALLTIME_HOURS
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.work.loss import LADDER_FAULT
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import (
    FIXED_COST,
    MAKES_EVERY_ROW_A_RUN,
    MODEL_INPUTS,
    MONTHLY_COST,
    NAME,
    TOKEN_INPUTS,
)
from trainbudget_batch.read.fields.binding import Headers, column_option
from trainbudget_batch.read.fields.currencies import read_currencies
from trainbudget_batch.read.fields.models import Models
from trainbudget_batch.read.fields.overrides import Change, Override, Overrides
from trainbudget_batch.read.fields.parts import fields_in, read_axis, read_part
from trainbudget_batch.read.fields.pools import IS_RENTED, PoolReader, with_first_start
from trainbudget_batch.read.fields.quotes import unit_column
from trainbudget_batch.read.fields.table_overrides import TableOverrides
from trainbudget_batch.read.fields.tables import OwnTables, bind_table, read_records
from trainbudget_batch.read.fields.unread_columns import ScenarioLabels, refuse_near_misses, refuse_node_prices
from trainbudget_batch.read.fields.values import CellReader, cells_of
from trainbudget_batch.read.files.document import Document, empty_record
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, Vocabulary, has_other_scale

_SETTING_HEADERS = Vocabulary(SETTINGS)
_ITEM_OF_SETTING = {"assume": r"\w+", "account": r"[^;,\s]+", "group_by": r"[^,;\n]+"}
"""Any other setting that is a list has an item on each line."""


class FileParts:
    """Every header is bound first, since how one number is read rests on all of the others."""

    def __init__(self, document: Document, headers: Headers, overrides: Sequence[Override]) -> None:
        self._document, rows, finished = document, document.scenarios, document.tables.get("history")
        self.scenario_table = scenarios = headers.bind(rows if rows and rows.height else empty_record(), document)
        defaults = headers.bind(document.defaults or empty_record(), document)
        axes = [headers.bind(axis.table, document) for axis in document.grid]
        self._of_rows, of_history = [scenarios, defaults, *axes], headers.with_vocabulary(HISTORY_HEADERS)
        history = of_history.bind(finished, document) if finished and finished.height else None
        own = {name: table for name, table in document.tables.items() if name in TABLES}
        tables = {name: bind_table(TABLES[name], table, document) for name, table in own.items()}
        columns = [each for table in (*self._of_rows, history, *tables.values()) if table for each in table.columns]
        self.reader = reader = CellReader(document, columns)
        self._read_settings()

        self.table_overrides = TableOverrides(overrides, scenarios.texts_of(NAME), reader)
        self.tables = OwnTables(tables, reader, self.table_overrides, self.settings["currency"] or "USD")
        self.models = Models(self.tables.rows["models"], document)
        self.parts = [read_part("scenarios" if scenarios.table.columns else "defaults", scenarios, reader)]
        self.defaults = read_part("defaults", defaults, reader)
        self.parts += (read_axis(axis, bound, reader) for axis, bound in zip(document.grid, axes, strict=True))
        self.history = read_part("history", history, reader) if history else None
        if history:
            refuse_near_misses(history, set(), document)
        # A written CSV or Parquet file has no settings, so its last column holds this one.
        for last in scenarios.table.columns[-1:] if scenarios.table.is_written and not self.settings["caution"] else ():
            if last.header == "caution" and last.cells["text"].n_unique() == 1:
                self.settings["caution"] = self.parts[0].labels.pop("caution")[0]
                self.setting_places["caution"] = last.where

    def _read_settings(self) -> None:
        document = self._document
        bound = Headers(_SETTING_HEADERS).bind(document.settings, document) if document.settings else None
        blank = dict.fromkeys(each.name for each in SETTINGS)
        self.settings: dict[str, Any] = next(read_records(bound, SETTINGS, self.reader).iter_rows(named=True), blank)
        self.setting_places = {each.reading.field.name: each.column.where for each in (bound.columns if bound else ())}
        known = [each.name for each in INPUTS]
        for name in (name for name in self.listed("assume") if name not in known):
            message = f"assume lists {name}, which is not an input.{offer_nearest(name, known)}"
            raise document.error(message, self.setting_places["assume"])

    def listed(self, setting: str) -> list[str]:
        items = re.findall(_ITEM_OF_SETTING.get(setting, ".+"), self.settings[setting] or "")
        return [each.strip() for each in items if each.strip()]

    def settle(self, for_all: Overrides, for_rows: Mapping[str, Overrides]) -> None:
        """Finds the currency, the models, the start and the pools' terms, to each of which an override may add."""
        (scenarios, *axes), defaults, of_tables = self.parts, self.defaults, self.table_overrides.changes
        of_rows = [scenarios.cells, *(each.cells for each in for_rows.values())]
        shared = [*(axis.cells for axis in axes), for_all.cells]
        stated, rates = self.settings["currency"], self.tables.rows["rates"]
        self.currencies = read_currencies(stated, rates, self.reader, for_all.cells)
        currency = self.currencies.own
        for change in (*for_all.changes, *(each for own in for_rows.values() for each in own.changes), *of_tables):
            if not suits_currency(change.currency, currency):
                raise InputError(f"{change.text}: The file is in {currency}. Give the amount in {currency}.")
        self.currencies.settle_cells(of_rows, defaults.cells, shared)
        self.tables.settle(self.currencies)
        lines = [*of_rows, defaults.cells, *shared]
        self.models.resolve([*lines, self.history.cells if self.history else {}])
        self.tables.lookups |= self.models.tables
        self.tables.rows["models"] = self.models.own

        pools, self._start_date = self.tables.rows["pools"], self.settings["start_date"]
        if self._start_date is None:
            pools, self._start_date = with_first_start(pools, lines)
        elif (pools["start_date"] != self._start_date).any():
            message = "The file's start_date is not that of its pools. Keep one, or give a later pool available_from."
            raise self._document.error(message, self.setting_places["start_date"])
        reader = PoolReader(self._start_date, self.currencies, self.tables.lookups, self._document)
        changes = [*self._price_for_pools(for_all), *(change for change in of_tables if change.pool), *for_all.changes]
        lookups, own = reader.read(pools, self.tables.rows["ramps"], changes)
        self.tables.lookups.update(lookups)
        self.tables.rows.update(own)
        if hours := self.settings["max_walltime_hours"]:
            cell = cells_of(MAX_WALLTIME_HOURS, pl.Series([hours]), defaults.places)
            defaults.cells.setdefault(MAX_WALLTIME_HOURS, cell)
        self._review_columns(for_all)

    def _price_for_pools(self, for_all: Overrides) -> Iterator[Change]:
        """An hourly price for all is also that of each rented pool, unless the pool was given its own."""
        if (cell := for_all.cells.get(PRICE_PER_GPU_HOUR)) is not None and cell["value"].count():
            usual = (self.defaults.cells | for_all.cells).get(CURRENCY)
            currency = cell["currency"][0] or (self.currencies.own if usual is None else usual["value"][0])
            price = cell["value"][0] * self.currencies.rates.get(currency, 1)
            for name in set(self.tables.rows["pools"].filter(IS_RENTED)["name"]) - self.table_overrides.priced_pools:
                yield Change("--set price_per_gpu_hour", PRICE_PER_GPU_HOUR, "=", price, None, pool=name)

    def _review_columns(self, for_all: Overrides) -> None:
        document, scenarios = self._document, self.scenario_table
        varied = fields_in(self.parts[1:]) | set(for_all.cells)
        for table in self._of_rows:
            refuse_near_misses(table, varied | set(scenarios.fields), document)
        defaults = {field: cells["text"][0] for field, cells in self.defaults.cells.items()}
        ScenarioLabels(scenarios, varied, defaults, self._start_date is not None, document).refuse_needed()
        refuse_node_prices(self._of_rows, document)

    def facts(self) -> dict[str, Value]:
        """What formulas know of the file as a whole."""
        (scenarios, *axes), gpus = self.parts, self.tables.rows["pools"]["gpu"]
        for_all = fields_in([self.defaults, *axes])
        given, pools = for_all | fields_in([scenarios]), self.tables.lookups["pools"]
        has_prices = POOL_PRICE.name in pools or given & {*PRICE.members, PROVIDER, FIXED_COST, MONTHLY_COST}
        return {
            IS_REQUEST.name: (CENTRE in given or self.tables.rows["pools"]["centre"].count() > 0) and not has_prices,
            MAKES_EVERY_ROW_A_RUN.name: bool(for_all & set(MODEL_INPUTS) and for_all & set(TOKEN_INPUTS)),
            FILE_CURRENCY.name: self.currencies.own,
            GPU_OF_ALL_POOLS.name: gpus[0] if gpus.n_unique() == 1 else None,
            START_DATE.name: self._start_date,
            DEFAULTS_ARE_THE_ROW.name: scenarios.name == "defaults" and METHOD not in fields_in(axes),
            LADDER_FAULT.name: self.tables.ladder_fault,
        }

    def header_readings(self) -> tuple[tuple[str, str], ...]:
        """How each header of the scenario table was read."""
        bound, units, readings = self.scenario_table, unit_column(self.scenario_table), {}
        has_units = units and any(map(has_other_scale, units.cells["text"].drop_nulls().unique()))
        for each in bound.columns:
            field, size = each.reading.field, each.reading.unit_size
            readings[id(each.column)] = field.name + ("" if size in (None, 1) else f" × {size:g}")
            if units and has_units and field in PRICE.ways:
                readings[id(each.column)] = f"a price in each row's {units.header}"
        # Keyed labels are declared as such, and need listing only where a field has the same key.
        keys = {each.column.header for each in bound.columns}
        readings |= {id(each): "label" for each in bound.labels.values() if (each.header in keys) == bound.table.keyed}
        return tuple((each.header, readings[id(each)]) for each in bound.table.columns if id(each) in readings)

    def with_label_offers(self, problems: pl.DataFrame) -> pl.DataFrame:
        """Adds to each error about a column's value that the column can be made a label."""
        table, faulty = self.scenario_table, set(problems.filter(severity="error")["field"])
        for each in () if table.table.keyed or table.table.is_written else table.columns:
            if (name := each.reading.field.name) in faulty:
                offer = pl.lit(f" If the whole column means something else, say {column_option(each.column.header)}.")
                is_own = pl.col("value").is_in(each.column.cells["text"].implode())
                added = pl.when(is_own, field=name, severity="error").then(offer).fill_null("")
                problems = problems.with_columns(pl.col("message") + added)
        return problems
