"""Loads a file and validates all of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.calculate.grid import Axis, Grid
from trainbudget_batch.load import Loadable, load
from trainbudget_batch.load.document import Document
from trainbudget_batch.load.headers import SCENARIO_HEADERS
from trainbudget_batch.model import pools
from trainbudget_batch.model.allocation import AFTER
from trainbudget_batch.model.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.fields import Input, Topic
from trainbudget_batch.model.methods import METHOD
from trainbudget_batch.model.progress import SPENT_GPU_HOURS
from trainbudget_batch.model.registry import ASSUMPTIONS, INPUTS, RULES
from trainbudget_batch.model.rules import Rule
from trainbudget_batch.model.tables import NOT_THE_PLAN
from trainbudget_batch.validate import stored
from trainbudget_batch.validate.binding import Headers, with_label_offers
from trainbudget_batch.validate.checked import Checked, check
from trainbudget_batch.validate.column_values import read_by_values
from trainbudget_batch.validate.defaults import may_take_default
from trainbudget_batch.validate.file_parts import FileParts
from trainbudget_batch.validate.grouping import Grouping, GroupingAsked
from trainbudget_batch.validate.history import History, done_positions, rewrites_done_rows, with_done_rows
from trainbudget_batch.validate.ladder import Fit
from trainbudget_batch.validate.names import names_hold_figures
from trainbudget_batch.validate.notices import (
    header_readings,
    idle_fallbacks,
    repeats_fixed_work,
    sums_alternatives,
    unused_bad_defaults,
)
from trainbudget_batch.validate.one_scenario import Edits, apply_own_changes, split_overrides, with_values
from trainbudget_batch.validate.parts import Part
from trainbudget_batch.validate.pools import without_default_prices
from trainbudget_batch.validate.relative import as_one_table, with_changes

if TYPE_CHECKING:
    from trainbudget_batch.validate.usage.exports import Exports
    from trainbudget_batch.validate.usage.spent import Usage

_SEVERAL_OPTIONS = f"This table holds several options, {NOT_THE_PLAN}"
_BLANK_HAS_A_MEANING = {METHOD.name, *(each.name for each in INPUTS if each.topic is Topic.PROGRESS)}
"""Pre-training, and nothing done yet. Once one row has these, every row does."""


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
    scenarios: Checked
    history: History | None
    fit: Fit | None
    usage: "Usage | None"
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
    default_fields: tuple[Input, ...]
    """Those that have a default, whether or not a scenario takes it."""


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
    overridden = {field for name in options.overrides if (field := SCENARIO_HEADERS.field_of(name))}
    document = read_by_values(document, headers, overridden)
    for_all, for_one = split_overrides(options.overrides)
    is_empty = not (document.scenarios and document.scenarios.height) and not document.grid
    if is_empty and not (options.may_be_empty and document.scenarios):
        raise document.error(
            "The file has no scenario. Add one, with parameters_b and tokens_b; `trainbudget init` shows how."
        )
    file = FileParts(document, headers, for_all, kind=options.kind, compare_by=options.compare_by)
    settings, own_tables = file.settings, file.own_tables
    asked = GroupingAsked(options.by, options.compare_by, settings, file.parts)
    cautions = [*sums_alternatives(asked.other_axes), *repeats_fixed_work([file.parts[0], *asked.other_axes])]
    file.fill_blanks()

    checks = _Checks(file, document)
    usage = None
    if is_empty:
        checks.clear()
    else:
        checks.apply_overrides(for_one)
        if options.exports or own_tables.own["usage"].height:
            usage = checks.count_usage(options)
    checked, past = checks.checked, checks.history

    has_order = checked.program.applies(AFTER)
    is_plan = options.implies_plan or asked.compare_by or own_tables.own["quotas"].height or usage or has_order
    kind = settings.stated_kind or ("plan" if is_plan else "alternatives")
    if kind == "plan" and document.plan_errors:
        raise document.plan_errors[0]
    cautions = settings.cautions + (cautions if kind == "plan" else []) + checks.cautions
    grouping = asked.resolved(kind, checked, document)
    if (why := settings.partial_because) and kind == "plan" and not (grouping.compare_by and why == _SEVERAL_OPTIONS):
        if options.allocates or options.by or options.compare_by:
            raise document.error(f"{why} Use the plan itself, or clear the caution to make this a plan of its own.")
        document.notes.append("No total is given, since this file holds less than its plan.")
        kind, grouping = "alternatives", Grouping()
    if file.changes and grouping.has_figures_as_names:
        document.notes.append("The options keep the names that they had before --set changed their figures.")
    found = [
        *document.problems,
        with_label_offers(checked.problems, file.scenario_table),
        *unused_bad_defaults(file.defaults, checked),
        *cautions,
    ]
    found += idle_fallbacks(checks.as_typed)
    stored_results = None if options.overrides or options.exports else document.stored_results
    found += stored.disagreements(stored_results, checked) if stored_results else []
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
        accounts=settings.accounts,
        own_tables=own_tables.own | {"models": own_tables.models.own},
        table_places={
            "pools": own_tables.pool_places,
            "quotas": own_tables.quota_places,
            "outages": own_tables.outage_places,
        },
        problems=problems.combine([*found, past.checked.problems] if past and past.checked else found),
        cautions=tuple(each["message"][0] for each in cautions),
        notes=(*document.notes, *checked.notes),
        headers=header_readings(file.scenario_table),
        all_headers=frozenset(column.header for column in (document.scenarios.columns if document.scenarios else ())),
        stored_results=stored_results,
        grouping=grouping,
        default_fields=tuple(file.defaults.cells),
    )


class _Checks:
    """Checks the scenarios, and again after each change that rests on what the last check found."""

    checked: Checked

    def __init__(self, file: FileParts, document: Document) -> None:
        self._file, self._document, self._facts = file, document, file.facts()
        self.cautions: list[pl.DataFrame] = []
        self.history = file.history
        parts, assume = file.parts, file.settings.assume
        if contested := file.contested_defaults:
            why = f"Which scenarios take the default {contested[0].name} follows from several axes"
            table = as_one_table(parts, self._check(parts, assume, rules=()), why)
            for each in contested:
                table.withdraw_default(each, ~may_take_default(each, table, file.defaults))
            parts = [table]
        self.as_typed = self._without_default_prices(parts, assume)
        self._recheck(self.as_typed, assume)
        self._learn_from_done_rows(file.overrides)

    def _without_default_prices(self, parts: list[Part], blank_is_absent: Collection[str]) -> list[Part]:
        file = self._file
        if pools.PRICE.name not in file.lookups["pools"] or file.defaults.cells.keys().isdisjoint(SET_BY_PRICED_POOL):
            return parts
        return without_default_prices(parts, self._check(parts, blank_is_absent, rules=()))

    def clear(self) -> None:
        """An empty file is checked as one blank row, so that its results still have their columns."""
        checked = self.checked
        no_rows = Grid([Axis(self._parts[0].name, 0, checked.grid.axes[0].listed.clear())])
        self.checked = replace(checked, grid=no_rows, valid_count=0, problems=checked.problems.clear(), assumptions=())

    def apply_overrides(self, for_one: Edits) -> None:
        """Those that scale a value or name a scenario. Any other is in the parts already."""
        file, currency, document = self._file, self._file.settings.currency, self._document
        if for_one and file.changes and names_hold_figures(file.parts, [each.field for each in file.changes]):
            message = "With a --set for one scenario, names keep the figures that they had before a relative change."
            document.problems.append(problems.problem("warning", message, where="--set", count=0))
        if for_one:
            table = with_values(self._parts, for_one, self.checked, file.defaults, file.reader, document)
            # A value for one scenario makes no error of the others' blanks.
            optional = self.checked.optional_inputs - _BLANK_HAS_A_MEANING
            self._recheck(self._without_default_prices([table], optional), optional)
            self._learn_again()
        if file.changes:
            changed = with_changes(self._parts, file.changes, self.checked, currency, document)
            self._recheck(changed, self._blank_is_absent)
        if for_one:
            if has_own_changes := apply_own_changes(table, for_one, self.checked, currency, document):
                self._recheck([table], self._blank_is_absent)
            if has_own_changes or file.changes:
                self._learn_again()

    def count_usage(self, options: ReadOptions) -> "Usage":
        from trainbudget_batch.validate.usage.spent import UsageReader

        tables = self._file.own_tables.own
        reader = UsageReader(self.checked, tables, self._file.settings.accounts, self._document)
        usage = reader.read(options.exports, options.as_of)
        tables["usage"] = usage.table
        if spent := reader.with_spent_hours(self._parts, usage):
            self._recheck(spent, self.checked.optional_inputs - {SPENT_GPU_HOURS.name})
            self._learn_again()
        return usage

    def _learn_again(self) -> None:
        self._learn_from_done_rows([*self._file.overrides, *(change.field for change in self._file.changes)])

    def _learn_from_done_rows(self, overridden: Collection[Input]) -> None:
        done = done_positions(self.checked)
        self.cautions = list(rewrites_done_rows(overridden, self.checked.program)) if len(done) else []
        if (learnt := with_done_rows(self._file.history, self.checked, done)) is not self.history:
            self.history = learnt
            self._recheck(self._parts, self._blank_is_absent)

    def _recheck(self, parts: list[Part], blank_is_absent: Collection[str]) -> None:
        self._parts, self._blank_is_absent = parts, blank_is_absent
        self.checked = self._check(parts, blank_is_absent)

    def _check(self, parts: list[Part], blank_is_absent: Collection[str], rules: Sequence[Rule] = RULES) -> Checked:
        facts, tables = self._facts, self._file.lookups
        if self.history:
            facts, tables = facts | self.history.facts, tables | {"history": self.history.traits}
        return check(parts, INPUTS, rules, ASSUMPTIONS, facts=facts, tables=tables, blank_is_absent=blank_is_absent)
