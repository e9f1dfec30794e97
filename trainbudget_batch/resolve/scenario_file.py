"""Loads a file, and gives its checked scenarios with all that was read beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch import limits, problems
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.fields import Input
from trainbudget_batch.read.fields.binding import Headers, with_label_offers
from trainbudget_batch.read.fields.column_values import read_by_values
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.ladder import Fit
from trainbudget_batch.read.fields.notices import header_readings
from trainbudget_batch.read.files import Loadable, load
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document, Source
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.resolve.checked import Checked
from trainbudget_batch.resolve.defaults import default_values, unused_bad_defaults
from trainbudget_batch.resolve.grouping import Grouping
from trainbudget_batch.resolve.history import History
from trainbudget_batch.resolve.stages import Stages

if TYPE_CHECKING:
    from trainbudget_batch.read.usage.exports import Exports
    from trainbudget_batch.read.usage.spent import Usage
    from trainbudget_batch.resolve.actuals import Actuals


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
    actuals: Sequence[Source] = ()
    implies_plan: bool = False
    as_of: str | None = None
    """A date or a day. Usage after it does not count."""


@dataclass(frozen=True)
class ScenarioFile:
    name: str
    options: ReadOptions
    title: str
    kind: str
    currency: str
    currencies: Currencies
    scenarios: Checked
    history: History | None
    fit: Fit | None
    usage: "Usage | None"
    actuals: "Actuals | None"
    accounts: list[str]
    own_tables: dict[str, pl.DataFrame]
    """Accelerators, prices, pools and quotas, less the built-in rows."""
    table_places: dict[str, pl.Series]
    problems: pl.DataFrame
    cautions: tuple[str, ...]
    """The warnings that could not be found again once the grid is written out as rows."""
    notes: tuple[str, ...]
    headers: tuple[tuple[str, str], ...]
    """How each header of the scenario table was read."""
    all_headers: frozenset[str]
    """With those of written results, which are not read."""
    stored_results: list[dict[str, object]] | None
    grouping: Grouping
    defaults: dict[Input, Value]
    """Every default, whether or not a scenario takes it. A bad one is None."""

    @property
    def currency_of_inputs(self) -> str:
        """For the header of a typed amount. With rates, each cell may have its own."""
        return "" if self.currencies.rates else self.currency


def read_scenario_file(source: Loadable, options: ReadOptions) -> ScenarioFile:
    return read_scenario_files([(source, options)])[0]


def read_scenario_files(sources: Sequence[tuple[Loadable, ReadOptions]]) -> list[ScenarioFile]:
    """A header that --column names need only be in one of them."""
    headers = Headers(SCENARIO_HEADERS, sources[0][1].columns)
    files = [
        resolve_document(load(source, headers.field_of, options.sheet), options, headers) for source, options in sources
    ]
    headers.refuse_unused()
    return files


def resolve_document(document: Document, options: ReadOptions, headers: Headers | None = None) -> ScenarioFile:
    """Leaves the document as it is, so that it can be resolved again with other options."""
    headers = headers or Headers(SCENARIO_HEADERS, options.columns)
    document = replace(document, notes=[*document.notes], problems=[*document.problems])
    overridden = {field for name in options.overrides if (field := SCENARIO_HEADERS.field_of(name))}
    document = read_by_values(document, headers, overridden)
    is_empty = not (document.scenarios and document.scenarios.height) and not document.grid
    if is_empty and not (options.may_be_empty and document.scenarios):
        raise document.error(
            "The file has no scenario. Add one, with parameters_b and tokens_b; `trainbudget init` shows how."
        )
    stages = Stages(document, headers, options, is_empty)
    file, checked, history = stages.file, stages.checked, stages.history
    tables, actuals = file.own_tables.own, None
    if (options.actuals or tables["actuals"].height) and not is_empty:
        from trainbudget_batch.resolve.actuals import ActualsReader

        reader = ActualsReader(checked, tables["pools"], file.currencies, document)
        actuals = reader.read(tables["actuals"], options.actuals)
    tables["actuals"] = actuals.table if actuals else tables["actuals"].drop("where")
    stored_results = None if options.overrides or options.exports or options.actuals else document.stored_results
    found = [
        *document.problems,
        with_label_offers(checked.problems, file.scenario_table),
        *unused_bad_defaults(file.defaults, checked.problems),
        *stages.cautions,
        *([history.checked.problems] if history and history.checked else []),
    ]
    own_tables = file.own_tables
    return ScenarioFile(
        name=document.name,
        options=options,
        title=file.settings.title,
        kind=stages.kind,
        currency=file.currencies.own,
        currencies=file.currencies,
        scenarios=checked,
        history=history,
        fit=own_tables.fit,
        usage=stages.usage,
        actuals=actuals,
        accounts=file.settings.accounts,
        own_tables=own_tables.own | {"models": own_tables.models.own},
        table_places=own_tables.places | {"scenarios": place_names(stages.places.head(limits.DRAWN_SCENARIOS))},
        problems=problems.combine(found),
        cautions=tuple(each["message"][0] for each in stages.cautions),
        notes=(*document.notes, *checked.notes),
        headers=header_readings(file.scenario_table),
        all_headers=frozenset(column.header for column in (document.scenarios.columns if document.scenarios else ())),
        stored_results=stored_results,
        grouping=stages.grouping,
        defaults=default_values(file.defaults),
    )
