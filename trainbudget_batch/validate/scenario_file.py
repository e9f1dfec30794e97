"""Loads a file and validates all of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.load import Loadable, load
from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import ListedAxis, RangeAxis, empty_record
from trainbudget_batch.model.deadlines import START_DATE
from trainbudget_batch.model.forecast import HISTORY_SCATTER
from trainbudget_batch.model.hardware import GPU_OF_ALL_POOLS
from trainbudget_batch.model.headers import HISTORY_HEADERS, SCENARIO_HEADERS
from trainbudget_batch.model.registry import ASSUMPTIONS, INPUTS, RULES
from trainbudget_batch.model.storage import IN_DOLLARS
from trainbudget_batch.validate import parts as layers
from trainbudget_batch.validate.axes import refuse_too_many
from trainbudget_batch.validate.binding import Bound, Headers
from trainbudget_batch.validate.checked import Checked, check
from trainbudget_batch.validate.history import History, read_history
from trainbudget_batch.validate.notices import (
    check_qualifiers,
    header_readings,
    note_lookalikes,
    repeats_fixed_work,
    sums_alternatives,
    unused_bad_defaults,
)
from trainbudget_batch.validate.overrides import bind_override, read_overrides
from trainbudget_batch.validate.parts import Part, fields_of, read_listed, read_range
from trainbudget_batch.validate.settings import read_currency_column, read_settings
from trainbudget_batch.validate.soft_columns import keep_as_labels
from trainbudget_batch.validate.tables import OwnTables, bind_tables, gpu_of_all
from trainbudget_batch.validate.values import CellReader


@dataclass(frozen=True)
class ReadOptions:
    overrides: Mapping[str, object] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    kind: str | None = None
    allocates: bool = False
    """The file is then a plan unless it says otherwise, and its priorities count."""


@dataclass(frozen=True)
class ScenarioFile:
    name: str
    title: str
    kind: str
    currency: str
    scenarios: Checked
    history: History | None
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


def read_scenario_file(source: Loadable, options: ReadOptions) -> ScenarioFile:
    return read_scenario_files([source], options)[0]


def read_scenario_files(sources: Sequence[Loadable], options: ReadOptions) -> list[ScenarioFile]:
    """A header that --column names need only be in one of them."""
    headers = Headers(SCENARIO_HEADERS, options.columns)
    files = [_read(source, headers, options) for source in sources]
    headers.refuse_unused()
    return files


def _read(source: Loadable, headers: Headers, options: ReadOptions) -> ScenarioFile:
    overrides = [bind_override(name, value) for name, value in options.overrides.items()]
    document = load(source, headers.field_of, options.sheet)
    if not (document.scenarios and document.scenarios.height) and not document.grid:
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
    settings = read_settings(document, reader, options.kind)
    lookups = own_tables.for_lookup(in_dollars=settings.currency == "USD")

    varied = {each for part in axis_parts for each in fields_of(part)} | set(overriding)
    for table in (scenarios, *(bound for _, bound in axes if bound)):
        headers.refuse_near_misses(table, document, varied | set(scenarios.fields))
    elsewhere = varied | set(default_part.cells)
    keep_as_labels(
        listed, scenarios, elsewhere, lookups, options.allocates and not lookups["pools"].is_empty(), document
    )
    note_lookalikes(scenarios, varied, document)
    check_qualifiers(scenarios, document)

    past = None
    if history and history_part:
        history_headers.refuse_near_misses(history, document, set(history.fields))
        past = read_history(history_part, default_part, lookups, document)
        lookups["history"] = past.traits
    layers.refuse_shared_fields([listed, *axis_parts], document)
    parts = layers.with_overrides([listed, *axis_parts], default_part, overriding, document)
    refuse_too_many(parts, document)
    layers.fill_defaults(parts, default_part)
    facts = _facts(lookups["pools"], settings.currency, past)
    checked = check(parts, INPUTS, RULES, ASSUMPTIONS, facts=facts, tables=lookups, blank_is_absent=settings.assume)

    kind = settings.stated_kind or ("plan" if options.allocates else "alternatives")
    cautions = settings.cautions + (
        [*sums_alternatives(parts[1:]), *repeats_fixed_work(parts)] if kind == "plan" else []
    )
    found = [*document.problems, checked.problems, *unused_bad_defaults(default_part, checked), *cautions]
    return ScenarioFile(
        name=document.name,
        title=settings.title,
        kind=kind,
        currency=settings.currency,
        scenarios=checked,
        history=past,
        own_tables=own_tables.own,
        table_places={"pools": own_tables.pool_places, "quotas": own_tables.quota_places},
        problems=problems.combine([*found, past.checked.problems] if past else found),
        cautions=tuple(each["message"][0] for each in cautions),
        notes=tuple(document.notes),
        headers=header_readings(scenarios),
        stored_results=None if overrides else document.stored_results,
    )


def _facts(pools: pl.DataFrame, currency: str, history: History | None) -> dict[str, Value]:
    return {
        IN_DOLLARS.name: currency == "USD",
        GPU_OF_ALL_POOLS.name: gpu_of_all(pools),
        START_DATE.name: next(iter(pools["start_date"].drop_nulls()), None),
        HISTORY_SCATTER.name: history.scatter if history else None,
    }
