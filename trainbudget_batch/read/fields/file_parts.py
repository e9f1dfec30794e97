"""Reads the cells of every table in a document, into the parts of its grid and the tables that formulas look up."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import DEFAULTS_ARE_THE_ROW
from trainbudget_batch.model.fields import FILE_CURRENCY, Input
from trainbudget_batch.model.gpus.hardware import GPU_OF_ALL_POOLS
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE, DEADLINE_DAYS, EARLIEST_DATE, EARLIEST_DAY
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.time.walltime import MAX_WALLTIME_HOURS
from trainbudget_batch.model.work.loss import LADDER_FAULT
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import MAKES_EVERY_ROW_A_RUN, MODEL_INPUTS, TOKEN_INPUTS
from trainbudget_batch.read.fields.binding import Bound, Headers
from trainbudget_batch.read.fields.currencies import read_currencies
from trainbudget_batch.read.fields.overrides import Overrides, number_cells
from trainbudget_batch.read.fields.parts import ListedPart, Part, fields_of, listed, read_listed, read_range
from trainbudget_batch.read.fields.pools import PoolReader, with_first_start
from trainbudget_batch.read.fields.quotes import refuse_unclear_instance_prices
from trainbudget_batch.read.fields.settings import read_settings, take_caution_column
from trainbudget_batch.read.fields.tables import OwnTables, TableEdit, bind_tables, gpu_of_all
from trainbudget_batch.read.fields.unread_columns import ScenarioLabels, refuse_near_misses
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.document import Document, ListedAxis, RangeAxis, empty_record
from trainbudget_batch.read.files.headers import HISTORY_HEADERS


class FileParts:
    """The steps run in this order: how a number is read rests on every table, and a pool's price on the currency."""

    def __init__(self, document: Document, headers: Headers, edit_table: TableEdit) -> None:
        self._document, self._headers = document, headers
        self._bind_headers()
        self._read_cells(edit_table)
        self.parts: list[Part] = [self._listed, *self._axis_parts]

    def read_the_rest(self, for_all: Overrides, for_rows: Iterable[Overrides], kind: str | None) -> None:
        """The settings and the lookups, which the overrides may add a currency or a model to."""
        self._for_all = for_all
        self._read_settings_and_lookups(kind, [each.cells for each in (for_all, *for_rows)])
        self._review_columns()

    def facts(self) -> dict[str, Value]:
        """What formulas know of the file as a whole."""
        for_all = {field for part in (self.defaults, *self._axis_parts) for field in fields_of(part)}
        return {
            MAKES_EVERY_ROW_A_RUN.name: bool(for_all & set(MODEL_INPUTS) and for_all & set(TOKEN_INPUTS)),
            FILE_CURRENCY.name: self.currencies.own,
            GPU_OF_ALL_POOLS.name: gpu_of_all(self.lookups["pools"]),
            START_DATE.name: self._start_date,
            DEFAULTS_ARE_THE_ROW.name: self._listed.name == "defaults"
            and not any(METHOD in fields_of(axis) for axis in self._axis_parts),
            LADDER_FAULT.name: self.own_tables.ladder_fault,
        }

    def _bind_headers(self) -> None:
        document, headers = self._document, self._headers
        rows = document.scenarios
        self.scenario_table = headers.bind(rows if rows and rows.height else empty_record(), document)
        self._default_table = headers.bind(document.defaults or empty_record(), document)
        self._axes = [
            (axis, headers.bind(axis.table, document) if isinstance(axis, ListedAxis) else None)
            for axis in document.grid
        ]
        finished = document.tables.get("history")
        self._history_headers = headers.with_vocabulary(HISTORY_HEADERS)
        self._history_table = self._history_headers.bind(finished, document) if finished and finished.height else None
        self._tables = bind_tables(document)

    def _read_cells(self, edit_table: TableEdit) -> None:
        document, headers, scenarios, history = self._document, self._headers, self.scenario_table, self._history_table
        tables = (scenarios, self._default_table, history, *(bound for _, bound in self._axes), *self._tables.values())
        ranges = [(axis, headers.read(axis.name)) for axis in document.grid if isinstance(axis, RangeAxis)]
        self.reader = reader = CellReader(
            document,
            [bound for table in tables if table for columns in table.fields.values() for bound in columns]
            + [Bound(column, reading) for axis, reading in ranges if reading for column in (axis.ends, axis.stride)],
        )
        self.own_tables = OwnTables(self._tables, reader, document, edit_table)
        self._listed = read_listed("scenarios" if scenarios.table.columns else "defaults", "", scenarios, reader)
        self.defaults = read_listed("defaults", "", self._default_table, reader)
        self._axis_parts: list[Part] = [
            read_range(axis, headers.read(axis.name), reader, document)
            if isinstance(axis, RangeAxis)
            else read_listed(axis.name, axis.where, bound or scenarios, reader, is_plain_axis=not axis.is_linked)
            for axis, bound in self._axes
        ]
        self.history = read_listed("history", history.table.where(0), history, reader) if history else None

    def _read_settings_and_lookups(self, kind: str | None, overridden: list[dict[Input, pl.DataFrame]]) -> None:
        document, own = self._document, self.own_tables
        cautions = take_caution_column(self.scenario_table, self._listed)
        self.settings = settings = read_settings(document, self.reader, kind, cautions)
        self._settle_currencies(overridden[1:])
        own.models.resolve([self._listed, self.defaults, *self._axis_parts, self.history], overridden)
        self.lookups = lookups = own.for_lookup(self.currencies) | own.models.tables
        given = [*(part.cells for part in listed([*self.parts, self.defaults])), *overridden]
        starts = [day for cells in given if EARLIEST_DATE in cells for day in cells[EARLIEST_DATE]["value"].unique()]
        starts = [day for cells in given for day in _stated_starts(cells)] or starts
        counts_days = any(field in cells for cells in given for field in (EARLIEST_DAY, DEADLINE_DAYS))
        if settings.start_date is None:
            lookups["pools"], first = with_first_start(lookups["pools"], filter(None, starts), counts_days)
            settings = replace(settings, start_date=first)
        pools = PoolReader(own.places["pools"], settings, self.currencies, lookups, document)
        lookups["pools"], own.own["pools"] = pools.read(lookups["pools"], own.steps, self._for_all.changes)
        own.own["ramps"], lookups["largest_pools"] = pools.steps, pools.largest
        self._start_date = pools.start_date
        if hours := settings.max_walltime_hours:
            self.defaults.cells.setdefault(MAX_WALLTIME_HOURS, number_cells(MAX_WALLTIME_HOURS, pl.Series([hours])))

    def _settle_currencies(self, for_rows: list[dict[Input, pl.DataFrame]]) -> None:
        for_all, rates = self._for_all.cells, self.own_tables.rates
        self.currencies = read_currencies(self.settings.currency, rates, self.reader.amounts, for_all, self._document)
        axes = (axis.cells if isinstance(axis, ListedPart) else axis.first for axis in self._axis_parts)
        self.currencies.settle_cells([self._listed.cells, *for_rows], self.defaults.cells, [*axes, for_all])

    def _review_columns(self) -> None:
        document, scenarios = self._document, self.scenario_table
        varied = {each for part in self._axis_parts for each in fields_of(part)} | set(self._for_all.cells)
        for table in (scenarios, *(bound for _, bound in self._axes if bound)):
            refuse_near_misses(table, self._headers.vocabulary, varied | set(scenarios.fields), document)
        defaults = {field: cells["text"][0] for field, cells in self.defaults.cells.items()}
        ScenarioLabels(scenarios, varied, defaults, self._start_date is not None, document).refuse_needed()
        of_rows = [scenarios, self._default_table, *(bound for _, bound in self._axes if bound)]
        for tables in (of_rows, *([self._tables[name]] for name in ("pools", "prices") if name in self._tables)):
            refuse_unclear_instance_prices(tables, document)
        if history := self._history_table:
            refuse_near_misses(history, HISTORY_HEADERS, set(history.fields), document)


def _stated_starts(cells: dict[Input, pl.DataFrame]) -> Iterator[float]:
    """A row with both a date and its day, as in a written table, says on which date the plan starts."""
    for date, day, rest_of_date in ((EARLIEST_DATE, EARLIEST_DAY, 0), (DEADLINE_DATE, DEADLINE_DAYS, 1)):
        if date in cells and day in cells:
            days = cells[day]["value"]
            yield from (cells[date]["value"] + rest_of_date - days).filter(days > 0).drop_nulls().floor().unique()
