"""Reads the cells of every table in a document, into the parts of its grid and the tables that formulas look up."""

from collections.abc import Mapping

import polars as pl

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document, ListedAxis, RangeAxis, empty_record
from trainbudget_batch.load.headers import HISTORY_HEADERS
from trainbudget_batch.model.hardware import GPU_OF_ALL_POOLS
from trainbudget_batch.model.loss import LADDER_FAULT
from trainbudget_batch.model.months import START_DATE
from trainbudget_batch.model.storage import IN_DOLLARS
from trainbudget_batch.model.walltime import MAX_WALLTIME_HOURS
from trainbudget_batch.validate import parts as layers
from trainbudget_batch.validate.axes import refuse_too_many
from trainbudget_batch.validate.binding import Bound, Headers
from trainbudget_batch.validate.defaults import fill_defaults
from trainbudget_batch.validate.history import History, read_history
from trainbudget_batch.validate.notices import warn_of_instance_prices
from trainbudget_batch.validate.one_option import chosen_option
from trainbudget_batch.validate.overrides import number_cells, parse_overrides, read_overrides
from trainbudget_batch.validate.parts import Part, fields_of, read_listed, read_range
from trainbudget_batch.validate.pools import PoolReader, largest_pools
from trainbudget_batch.validate.settings import read_currency_column, read_settings, take_caution_column
from trainbudget_batch.validate.tables import OwnTables, bind_tables, gpu_of_all
from trainbudget_batch.validate.unread_columns import ScenarioLabels, refuse_near_misses
from trainbudget_batch.validate.values import CellReader


class FileParts:
    """The steps run in this order: how a number is read rests on every table, and a pool's price on the currency."""

    def __init__(
        self,
        document: Document,
        headers: Headers,
        overrides: Mapping[str, object],
        *,
        kind: str | None,
        compare_by: str | None,
    ) -> None:
        self._document, self._headers = document, headers
        self._bind_headers()
        self._read_cells()
        parts = [self._listed, *self._axis_parts]
        option = chosen_option(overrides, compare_by, parts, self.defaults, self.reader, document)
        typed, self.changes = parse_overrides({k: v for k, v in overrides.items() if not option or k != option.key})
        self.overrides = read_overrides(typed, self.reader, document)
        self._read_settings_and_lookups(kind)
        self._review_columns()
        if option:
            option.keep_alone()
        self.history = self._read_history()
        layers.refuse_shared_fields(parts, document)
        self.parts = layers.with_overrides(parts, self.defaults, self.overrides, document)
        refuse_too_many(self.parts, document)

    def fill_blanks(self) -> None:
        self.contested_defaults = fill_defaults(self.parts, self.defaults, self._document)
        layers.mark_own_counts(self.parts, self.settings.reserves)
        self.own_tables.models.read_names(self.parts)

    def facts(self) -> dict[str, Value]:
        """What formulas know of the file as a whole."""
        return {
            IN_DOLLARS.name: self.settings.currency == "USD",
            GPU_OF_ALL_POOLS.name: gpu_of_all(self.lookups["pools"]),
            START_DATE.name: self._start_date,
            LADDER_FAULT.name: self.own_tables.ladder_fault,
        }

    def _bind_headers(self) -> None:
        document, headers = self._document, self._headers
        listed = document.scenarios
        self.scenario_table = headers.bind(listed if listed and listed.height else empty_record(), document)
        self._default_table = headers.bind(document.defaults or empty_record(), document)
        self._axes = [
            (axis, headers.bind(axis.table, document) if isinstance(axis, ListedAxis) else None)
            for axis in document.grid
        ]
        finished = document.tables.get("history")
        self._history_headers = headers.with_vocabulary(HISTORY_HEADERS)
        self._history_table = self._history_headers.bind(finished, document) if finished and finished.height else None
        self._tables = bind_tables(document)

    def _read_cells(self) -> None:
        document, headers, scenarios, history = self._document, self._headers, self.scenario_table, self._history_table
        tables = (scenarios, self._default_table, history, *(bound for _, bound in self._axes), *self._tables.values())
        ranges = [(axis, headers.read(axis.name)) for axis in document.grid if isinstance(axis, RangeAxis)]
        self.reader = reader = CellReader(
            document,
            [bound for table in tables if table for columns in table.fields.values() for bound in columns]
            + [Bound(column, reading) for axis, reading in ranges if reading for column in (axis.ends, axis.stride)],
        )
        self.own_tables = OwnTables(self._tables, reader, document)
        self._listed = read_listed("scenarios" if scenarios.table.columns else "defaults", "", scenarios, reader)
        self.defaults = read_listed("defaults", "", self._default_table, reader)
        self._axis_parts: list[Part] = [
            read_range(axis, headers.read(axis.name), reader, document)
            if isinstance(axis, RangeAxis)
            else read_listed(axis.name, axis.where, bound or scenarios, reader, is_plain_axis=not axis.is_linked)
            for axis, bound in self._axes
        ]
        self._history_part = (
            read_listed("history", place_names(history.table.places)[0], history, reader) if history else None
        )

    def _read_settings_and_lookups(self, kind: str | None) -> None:
        document, own = self._document, self.own_tables
        read_currency_column(self.scenario_table, self._listed, self.reader)
        for priced in (self._tables[name] for name in ("prices", "pools") if name in self._tables):
            read_currency_column(priced, None, self.reader)
        cautions = take_caution_column(self.scenario_table, self._listed)
        self.settings = settings = read_settings(document, self.reader, kind, cautions)
        own.models.resolve([self._listed, self.defaults, *self._axis_parts, self._history_part], self.overrides)
        self.lookups = lookups = own.for_lookup(in_dollars=settings.currency == "USD") | own.models.tables
        pools = PoolReader(own.pool_places, settings, lookups, document)
        lookups["pools"], own.own["pools"] = pools.read(lookups["pools"], self.changes)
        lookups["largest_pools"] = largest_pools(own.own["pools"])
        self._start_date = pools.start_date
        if hours := settings.max_walltime_hours:
            self.defaults.cells.setdefault(MAX_WALLTIME_HOURS, number_cells(MAX_WALLTIME_HOURS, pl.Series([hours])))

    def _review_columns(self) -> None:
        document, scenarios = self._document, self.scenario_table
        varied = {each for part in self._axis_parts for each in fields_of(part)} | set(self.overrides)
        for table in (scenarios, *(bound for _, bound in self._axes if bound)):
            refuse_near_misses(table, self._headers.vocabulary, varied | set(scenarios.fields), document)
        defaults = {field: cells["text"][0] for field, cells in self.defaults.cells.items()}
        ScenarioLabels(scenarios, varied, defaults, self._start_date is not None, document).refuse_needed()
        warn_of_instance_prices(scenarios, document)

    def _read_history(self) -> History | None:
        if not (self._history_table and self._history_part):
            return None
        refuse_near_misses(self._history_table, HISTORY_HEADERS, set(self._history_table.fields), self._document)
        return read_history(self._history_part, self.defaults, self.lookups, self._document)
