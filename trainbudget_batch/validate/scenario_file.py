"""Loads a file and validates all of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.calculate.grid import Axis, Grid
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.load import Loadable, load
from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document, ListedAxis, RangeAxis, Source, empty_record
from trainbudget_batch.load.headers import HISTORY_HEADERS, SCENARIO_HEADERS
from trainbudget_batch.model import pools
from trainbudget_batch.model.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.deadlines import START_DATE
from trainbudget_batch.model.hardware import GPU_OF_ALL_POOLS
from trainbudget_batch.model.loss import LADDER_FAULT
from trainbudget_batch.model.progress import SPENT_GPU_HOURS
from trainbudget_batch.model.registry import ASSUMPTIONS, INPUTS, RULES
from trainbudget_batch.model.storage import IN_DOLLARS
from trainbudget_batch.model.walltime import MAX_WALLTIME_HOURS
from trainbudget_batch.validate import parts as layers
from trainbudget_batch.validate import stored
from trainbudget_batch.validate.axes import refuse_too_many
from trainbudget_batch.validate.binding import Bound, Headers
from trainbudget_batch.validate.checked import Checked, check
from trainbudget_batch.validate.column_values import read_by_values
from trainbudget_batch.validate.grouping import Grouping, GroupingAsked
from trainbudget_batch.validate.history import History, read_history, with_done_rows
from trainbudget_batch.validate.ladder import Fit
from trainbudget_batch.validate.new_columns import validate_with_new_columns
from trainbudget_batch.validate.notices import (
    header_readings,
    idle_fallbacks,
    note_lookalikes,
    repeats_fixed_work,
    sums_alternatives,
    unused_bad_defaults,
    warn_of_instance_prices,
)
from trainbudget_batch.validate.one_scenario import split_overrides, with_edits
from trainbudget_batch.validate.overrides import number_cells, parse_overrides, read_overrides
from trainbudget_batch.validate.parts import Part, fields_of, read_listed, read_range
from trainbudget_batch.validate.pools import PoolReader, largest_pools, without_default_prices
from trainbudget_batch.validate.relative import with_changes
from trainbudget_batch.validate.settings import read_currency_column, read_settings, take_caution_column
from trainbudget_batch.validate.soft_columns import keep_as_labels
from trainbudget_batch.validate.tables import OwnTables, bind_tables, gpu_of_all
from trainbudget_batch.validate.values import CellReader

if TYPE_CHECKING:
    from trainbudget_batch.validate.usage.exports import Exports
    from trainbudget_batch.validate.usage.spent import Usage


@dataclass(frozen=True)
class ReadOptions:
    overrides: Mapping[str, object] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    kind: str | None = None
    allocates: bool = False
    """The file is then a plan unless it says otherwise, and its priorities count."""
    may_be_empty: bool = False
    """An empty list of scenarios is then accepted, as on one side of a diff."""
    by: str | None = None
    compare_by: str | None = None
    exports: "Exports | None" = None


@dataclass(frozen=True)
class ScenarioFile:
    name: str
    options: ReadOptions
    title: str
    kind: str
    currency: str
    scenarios: Checked
    history: History | None
    fit: Fit | None
    usage: "Usage | None"
    own_tables: dict[str, pl.DataFrame]
    """Accelerators, prices, pools and quotas, less the built-in rows."""
    table_places: dict[str, pl.Series]
    problems: pl.DataFrame
    cautions: tuple[str, ...]
    """The warnings that could not be found again once the grid is written out as rows."""
    notes: tuple[str, ...]
    headers: tuple[tuple[str, str], ...]
    """How each header of the scenario table was read."""
    stored_results: list[dict[str, object]] | None
    is_selection: bool
    grouping: Grouping

    @property
    def checked_tables(self) -> list[Checked]:
        return [self.scenarios, self.history.checked] if self.history and self.history.checked else [self.scenarios]


def read_scenario_file(source: Loadable, options: ReadOptions) -> ScenarioFile:
    return read_scenario_files([(source, options)])[0]


def read_scenario_files(sources: Sequence[tuple[Loadable, ReadOptions]]) -> list[ScenarioFile]:
    """A header that --column names need only be in one of them."""
    headers = Headers(SCENARIO_HEADERS, sources[0][1].columns)
    files = [_read(source, headers, options) for source, options in sources]
    headers.refuse_unused()
    return files


def _read(source: Loadable, headers: Headers, options: ReadOptions) -> ScenarioFile:
    document = load(source, headers.field_of, options.sheet)
    if not document.stored_results:
        return _validate(document, headers, options)
    # A run's JSON holds both inputs and results, and either may have been edited.
    assert isinstance(source, str | os.PathLike | Source)
    source = source if isinstance(source, Source) else Source.at(source)
    file = _validate(document, headers, replace(options, overrides={}, exports=None))
    edited = stored.with_edits_typed(source, document.stored_results, file.scenarios)
    if edited or options.overrides or options.exports:
        file = _validate(load(edited or source, headers.field_of), headers, options)
    found = stored.disagreements(file.stored_results or [], file.scenarios)
    return replace(file, problems=problems.combine([file.problems, *found]))


def _validate(document: Document, headers: Headers, options: ReadOptions) -> ScenarioFile:
    overridden = {field for name in options.overrides if (field := SCENARIO_HEADERS.field_of(name))}
    document = read_by_values(document, headers, overridden)
    return validate_with_new_columns(document, headers, lambda each: _validate_as_it_stands(each, headers, options))


def _absent_inputs(checked: Checked) -> list[str]:
    return [each.name for each in INPUTS if checked.program.constants[each.absent.name]]


def _validate_as_it_stands(document: Document, headers: Headers, options: ReadOptions) -> ScenarioFile:
    for_all, for_one = split_overrides(options.overrides)
    overrides, changes = parse_overrides(for_all)
    is_empty = not (document.scenarios and document.scenarios.height) and not document.grid
    if is_empty and not (options.may_be_empty and document.scenarios):
        raise document.error(
            "The file has no scenario. Add one, with parameters_b and tokens_b; `trainbudget init` shows how."
        )
    scenarios = headers.bind(
        document.scenarios if document.scenarios and document.scenarios.height else empty_record(), document
    )
    defaults = headers.bind(document.defaults or empty_record(), document)
    axes = [
        (axis, headers.bind(axis.table, document) if isinstance(axis, ListedAxis) else None) for axis in document.grid
    ]
    finished = document.tables.get("history")
    history_headers = headers.with_vocabulary(HISTORY_HEADERS)
    history = history_headers.bind(finished, document) if finished and finished.height else None
    tables = bind_tables(document)

    every_table = [
        table for table in (scenarios, defaults, history, *(bound for _, bound in axes), *tables.values()) if table
    ]
    ranges = [(axis, headers.read(axis.name)) for axis in document.grid if isinstance(axis, RangeAxis)]
    reader = CellReader(
        document,
        [bound for table in every_table for columns in table.fields.values() for bound in columns]
        + [Bound(column, reading) for axis, reading in ranges if reading for column in (axis.ends, axis.stride)],
    )
    own_tables = OwnTables(tables, reader, document)
    listed = read_listed("scenarios" if scenarios.table.columns else "defaults", "", scenarios, reader)
    default_part = read_listed("defaults", "", defaults, reader)
    axis_parts: list[Part] = [
        read_range(axis, headers.read(axis.name), reader, document)
        if isinstance(axis, RangeAxis)
        else read_listed(axis.name, axis.where, bound or scenarios, reader, is_plain_axis=not axis.is_linked)
        for axis, bound in axes
    ]
    history_part = read_listed("history", place_names(history.table.places)[0], history, reader) if history else None
    overriding = read_overrides(overrides, reader, document)
    read_currency_column(scenarios, listed, reader)
    for priced in (tables[name] for name in ("prices", "pools") if name in tables):
        read_currency_column(priced, None, reader)
    settings = read_settings(document, reader, options.kind, take_caution_column(scenarios, listed))
    own_tables.models.resolve([listed, default_part, *axis_parts, history_part], overriding)
    lookups = own_tables.for_lookup(in_dollars=settings.currency == "USD") | own_tables.models.tables
    pool_reader = PoolReader(own_tables.pool_places, settings, lookups, document)
    lookups["pools"], own_tables.own["pools"] = pool_reader.read(lookups["pools"], changes)
    lookups["largest_pools"] = largest_pools(own_tables.own["pools"])
    if settings.max_walltime_hours and MAX_WALLTIME_HOURS not in default_part.cells:
        default_part.cells[MAX_WALLTIME_HOURS] = number_cells(
            MAX_WALLTIME_HOURS, pl.Series([settings.max_walltime_hours])
        )

    varied = {each for part in axis_parts for each in fields_of(part)} | set(overriding)
    for table in (scenarios, *(bound for _, bound in axes if bound)):
        headers.refuse_near_misses(table, document, varied | set(scenarios.fields))
    elsewhere = varied | set(default_part.cells)
    keep_as_labels(
        listed, scenarios, elsewhere, lookups, options.allocates and not lookups["pools"].is_empty(), document
    )
    note_lookalikes(scenarios, varied, document)
    warn_of_instance_prices(scenarios, document)

    past = None
    if history and history_part:
        history_headers.refuse_near_misses(history, document, set(history.fields))
        past = read_history(history_part, default_part, lookups, document)
        lookups["history"] = past.traits
    layers.refuse_shared_fields([listed, *axis_parts], document)
    parts = layers.with_overrides([listed, *axis_parts], default_part, overriding, document)
    refuse_too_many(parts, document)
    asked = GroupingAsked(options.by, options.compare_by, settings, parts[1:])
    cautions = [*sums_alternatives(asked.other_axes), *repeats_fixed_work([parts[0], *asked.other_axes])]
    layers.fill_defaults(parts, default_part, document)
    layers.mark_own_counts(parts, settings.reserves)
    own_tables.models.read_names(parts)
    facts = _facts(lookups["pools"], pool_reader.start_date, settings.currency, past) | {
        LADDER_FAULT.name: own_tables.ladder_fault
    }
    check_parts = partial(check, fields=INPUTS, rules=RULES, assumptions=ASSUMPTIONS, facts=facts, tables=lookups)
    if pools.PRICE.name in lookups["pools"] and not default_part.cells.keys().isdisjoint(SET_BY_PRICED_POOL):
        parts = without_default_prices(parts, check_parts(parts, rules=(), blank_is_absent=settings.assume))
    checked = check_parts(parts, blank_is_absent=settings.assume)
    if (with_done := with_done_rows(past, checked)) and with_done is not past:
        past, lookups["history"] = with_done, with_done.traits
        facts |= with_done.facts
        checked = check_parts(parts, blank_is_absent=settings.assume)
    edited = parts
    if is_empty:
        no_rows = Grid([Axis(listed.name, 0, checked.grid.axes[0].listed.clear())])
        checked = replace(checked, grid=no_rows, valid_count=0, problems=checked.problems.clear(), assumptions=())
    elif changes:
        edited = with_changes(parts, changes, checked, settings.currency, document)
        checked = check_parts(edited, blank_is_absent=settings.assume)
    if for_one and not is_empty:
        edited = [with_edits(edited, for_one, checked, reader, settings.currency, document)]
        # A value for one scenario makes no error of the others' blanks.
        checked = check_parts(edited, blank_is_absent=_absent_inputs(checked))
    usage = None
    if not is_empty and (options.exports or own_tables.own["usage"].height):
        from trainbudget_batch.validate.usage.spent import UsageReader

        usage_reader = UsageReader(checked, own_tables.own["quotas"], document)
        usage = usage_reader.read(options.exports, own_tables.own["usage"])
        own_tables.own["usage"] = usage.table
        if spent := usage_reader.with_spent_hours(edited, usage):
            absent = [name for name in _absent_inputs(checked) if name != SPENT_GPU_HOURS.name]
            checked = check_parts(spent, blank_is_absent=absent)

    kind = settings.stated_kind or ("plan" if options.allocates or asked.compare_by else "alternatives")
    cautions = settings.cautions + (cautions if kind == "plan" else [])
    grouping = asked.resolved(kind, checked, document)
    found = [*document.problems, checked.problems, *unused_bad_defaults(default_part, checked), *cautions]
    found += idle_fallbacks(parts)
    return ScenarioFile(
        name=document.name,
        options=options,
        title=settings.title,
        kind=kind,
        currency=settings.currency,
        scenarios=checked,
        history=past,
        fit=own_tables.fit,
        usage=usage,
        own_tables=own_tables.own | {"models": own_tables.models.own},
        table_places={
            "pools": own_tables.pool_places,
            "quotas": own_tables.quota_places,
            "outages": own_tables.outage_places,
        },
        problems=problems.combine([*found, past.checked.problems] if past and past.checked else found),
        cautions=tuple(each["message"][0] for each in cautions),
        notes=(*document.notes, *checked.notes),
        headers=header_readings(scenarios),
        stored_results=None if options.overrides or options.exports else document.stored_results,
        is_selection=document.is_selection,
        grouping=grouping,
    )


def _facts(pools: pl.DataFrame, start_date: float | None, currency: str, history: History | None) -> dict[str, Value]:
    return {
        IN_DOLLARS.name: currency == "USD",
        GPU_OF_ALL_POOLS.name: gpu_of_all(pools),
        START_DATE.name: start_date,
        **(history.facts if history else {}),
    }
