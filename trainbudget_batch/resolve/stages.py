"""The stages that turn a file's cells into checked scenarios. Each runs once, in the order of `_Stages.result`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch import limits, problems
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import Axis, Grid
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.tree import NULLS, Const, Type, Variable
from trainbudget_batch.model.defaults import HAS_OWN_DATES, reaches_row
from trainbudget_batch.model.fields import IS_PLAN, Topic
from trainbudget_batch.model.registry import ASSUMPTIONS, INPUTS, RULES
from trainbudget_batch.model.tables import KIND, NOT_THE_PLAN
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import SPENT_GPU_HOURS, STATUS
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY, MODEL_INPUTS, PARAMETERS_B
from trainbudget_batch.read.fields.binding import Headers
from trainbudget_batch.read.fields.column_values import read_by_values
from trainbudget_batch.read.fields.file_parts import FileParts
from trainbudget_batch.read.fields.overrides import parse_overrides, read_overrides
from trainbudget_batch.read.fields.parts import fields_in
from trainbudget_batch.read.fields.ranges import ranged_fields
from trainbudget_batch.read.files import Loadable, load
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.resolve import axes, layers, overrides
from trainbudget_batch.resolve.grid import Surroundings, as_scenarios, check
from trainbudget_batch.resolve.grouping import Asked, Grouping, grouping_of
from trainbudget_batch.resolve.history import History, read_history, with_done_rows
from trainbudget_batch.resolve.names import as_one_table, record_names
from trainbudget_batch.resolve.scenario_file import ReadOptions, ScenarioFile
from trainbudget_batch.resolve.waits import with_waits

if TYPE_CHECKING:
    from trainbudget_batch.read.usage.spent import Usage
    from trainbudget_batch.resolve.actuals import Actuals

_SEVERAL_OPTIONS = f"This table holds several options, {NOT_THE_PLAN}"
_BLANK_HAS_A_MEANING = {METHOD, *(each for each in INPUTS if each.topic is Topic.PROGRESS)}
"""Pre-training, and nothing done yet. Once one row has these, every row does."""


def read_scenario_files(sources: Sequence[tuple[Loadable, ReadOptions]]) -> list[ScenarioFile]:
    """A header that --column names need only be in one of them."""
    headers = Headers(SCENARIO_HEADERS, sources[0][1].columns)
    files = [_Stages(load(source, headers.field_of, each.sheet), headers, each).result() for source, each in sources]
    headers.refuse_unused()
    return files


class _Stages:
    def __init__(self, document: Document, headers: Headers, options: ReadOptions) -> None:
        """Reads the file and --set."""
        if options.kind is not None and options.kind not in KIND.choices:
            raise InputError(f"--kind {options.kind}: Write one of {KIND.accepts}.")
        overridden = {field for name in options.overrides if (field := SCENARIO_HEADERS.field_of(name))}
        document = read_by_values(document, headers, overridden)
        self._document, self._options = document, options
        self._is_empty = not (document.scenarios and document.scenarios.height) and not document.grid
        if self._is_empty and not (options.may_be_empty and document.scenarios):
            fix = "Add one, with parameters_b and tokens_b; `trainbudget init` shows how."
            raise document.error(f"The file has no scenario. {fix}")
        given = list(parse_overrides(options.overrides))
        self._file = file = FileParts(document, headers, given)
        self._parts, self._tables = file.parts, file.tables.rows
        self._group_by = self._asked("group_by", "--by", options.by)
        self._compare_by = compare_by = next(iter(self._asked("compare_by", "--compare-by", options.compare_by)), None)
        chosen = {each: option for each in given if compare_by and (option := compare_by.option_set(each, file))}
        self._for_all = read_overrides((each for each in given if not each.row and each not in chosen), file.reader)
        named = file.table_overrides.left_for_scenarios()
        self._for_rows = {name: read_overrides(own, file.reader) for name, own in named.items()}
        file.settle(self._for_all, self._for_rows)
        if self._is_empty:
            self._for_all, self._for_rows = replace(self._for_all, changes=[]), {}
        for part, records in list(chosen.values())[:1]:
            part.keep(records)
        self._around = Surroundings(file.facts(), file.tables.lookups, file.listed("assume"))
        self._listed_history: History | None = None
        if file.history:
            self._listed_history = read_history(file.history, file.defaults, self._around, document)
            self._around = self._listed_history.added_to(self._around)
        where = file.setting_places.get("caution")
        self._cautions = [problems.problem("warning", line, where=where) for line in file.listed("caution")]

    def result(self) -> ScenarioFile:
        file, document, options = self._file, self._document, self._options
        self._set_values_for_all()
        kind = self._shape_plan()
        self._set_values_for_rows()
        self._parts = layers.with_defaults(self._parts, file.defaults, self._around)
        self._parts = overrides.without_price_in_pools(self._parts, self._for_all, self._for_rows, self._around)
        file.models.read_names(self._parts)
        usage = self._count_usage()
        self._apply_changes()
        history, around = self._with_done_rows()
        checked = check(self._parts, around, (*RULES, *ASSUMPTIONS))
        if self._is_empty:
            # An empty file is checked as one blank row, so that its results still have their columns.
            no_rows = Grid([Axis("scenarios", 0, checked.grid.axes[0].listed.clear())])
            checked = replace(checked, grid=no_rows, problems=checked.problems.clear(), assumptions=())
        kind, grouping = self._group(kind, checked)
        if kind == "plan" and AFTER in checked.inputs and checked.grid.size <= limits.DOCUMENT_SCENARIOS:
            checked = with_waits(checked, grouping.compare_by.column if grouping.compare_by else NULLS[Type.TEXT])
        actuals = self._read_actuals(checked)
        of_history = [history.checked.problems] if history and history.checked else []
        found = [*document.problems, file.with_label_offers(checked.problems), *self._cautions, *of_history]
        places = {name: rows["where"] for name, rows in self._tables.items() if "where" in rows}
        return ScenarioFile(
            name=document.name,
            options=options,
            title=file.settings["title"] or Path(document.name).stem,
            kind=kind,
            currency=file.currencies.own,
            currencies=file.currencies,
            scenarios=checked,
            history=history,
            fit=file.tables.fit,
            usage=usage,
            actuals=actuals,
            accounts=file.listed("account"),
            enforces_quotas=file.settings["enforce_quotas"] == "yes",
            own_tables={name: rows.drop("where", strict=False) for name, rows in self._tables.items()},
            table_places=places | {"scenarios": place_names(self._parts[0].places.head(limits.DRAWN_SCENARIOS))},
            problems=problems.combine(found),
            cautions=tuple(each["message"][0] for each in self._cautions),
            notes=(*document.notes, *checked.notes),
            headers=file.header_readings(),
            all_headers=frozenset(column.header for column in file.scenario_table.table.columns),
            stored_results=None if options.overrides or options.exports or options.actuals else document.stored_results,
            grouping=grouping,
            defaults=layers.default_values(file.defaults),
        )

    def _asked(self, setting: str, option: str, given: str | None) -> list[Asked]:
        """An option of the command replaces its setting."""
        if given is not None:
            self._file.settings[setting], self._file.setting_places[setting] = given, option
        return [Asked(text, self._file.setting_places[setting]) for text in self._file.listed(setting)]

    def _set_values_for_all(self) -> None:
        file, for_all, document = self._file, self._for_all, self._document
        axes.refuse_shared_fields(self._parts, document)
        layers.mark_rows(self._parts, None if document.lists_no_reserves else file.listed("held_in_reserve"))
        # The range of a default, or of an entry of the grid, is one risk for all of the rows that take that value.
        for part in (each for each in (file.defaults, *self._parts[1:]) if ranged_fields(each.labels, INPUTS)):
            names = record_names(replace(part, own=part.cells))["name"] if part.is_axis else pl.lit("defaults")
            rows = pl.select(where=place_names(part.places), name=names, applies_to="grid." * part.is_axis + names)
            file.tables.add_ranges(part.labels, INPUTS, rows)
        kept = overrides.without_overridden_axes(self._parts, for_all)
        parts = [replace(part, own=dict(part.cells)) for part in kept]
        axes.refuse_too_many(parts, document)
        self._parts = overrides.with_values_for_all(parts, for_all, self._around, document.notes)
        replaced = {each for field in for_all.cells for each in (field, *for_all.replaced_by(field))}
        file.defaults.cells = {field: cell for field, cell in file.defaults.cells.items() if field not in replaced}
        layers.fill_names_and_labels(self._parts, file.defaults)

    def _shape_plan(self) -> str:
        """Gives the file's kind."""
        file, document, pools, compare_by = self._file, self._document, self._tables["pools"], self._compare_by
        for asked in filter(None, [*self._group_by, compare_by]):
            asked.add_labels(self._parts)
        kind: str = self._options.kind or file.settings["kind"] or ("plan" if self._implies_plan() else "alternatives")
        self._around = self._around.knowing({IS_PLAN.name: kind == "plan"})
        if kind != "plan":
            message = "auto sizes a pool for a whole plan. Write kind: plan, or type the size."
            document.refuse(pools, pl.col("gpu_count") == 0, message)
        elif document.plan_errors:
            raise document.plan_errors[0]
        elif len(self._parts) > 1:
            self._cautions += axes.check_summed_axes(self._parts, compare_by, document)
            self._parts = axes.with_axes_of_plan(self._parts, compare_by, file.defaults, self._around)
        return kind

    def _implies_plan(self) -> bool:
        """Whether the file has something that only a plan has, such as a row of money alone or with its own dates."""
        options, tables, of_defaults = self._options, self._tables, self._file.defaults.cells
        for_rows = (field for own in self._for_rows.values() for field in own.fields)
        has_order = AFTER in (*self._parts[0].cells, *of_defaults, *for_rows)
        has_tables = any(tables[name].height for name in ("usage", "quotas", "actuals"))
        has_auto = 0.0 in tables["pools"]["gpu_count"]
        if options.implies_plan or options.exports or self._compare_by or has_order or has_tables or has_auto:
            return True
        takes_a_model = reaches_row(PARAMETERS_B) & Const(not of_defaults.keys().isdisjoint(MODEL_INPUTS))
        has_dates = HAS_OWN_DATES & Const(len(self._parts) == 1)
        return layers.Values(self._parts, self._around).count((IS_MONEY_ONLY & ~takes_a_model) | has_dates) > 0

    def _set_values_for_rows(self) -> None:
        if self._for_rows:
            # A value for one scenario makes no error of the others' blanks.
            lacking = set(INPUTS) - fields_in([*self._parts, self._file.defaults]) - _BLANK_HAS_A_MEANING
            self._around = replace(self._around, may_be_blank={*self._around.may_be_blank, *(f.name for f in lacking)})
            defaults, others = self._file.defaults, self._file.table_overrides.row_names
            self._parts = overrides.with_values_for_rows(self._parts, self._for_rows, defaults, self._around, others)

    def _count_usage(self) -> "Usage | None":
        """The hours of a scenario's jobs become its spent_gpu_hours, so that every result follows."""
        if self._is_empty or not (self._options.exports or self._tables["usage"].height):
            return None
        from trainbudget_batch.read.usage.spent import UsageReader

        scenarios, option = self._scenarios_so_far()
        self._tables["usage"], accounts = self._tables["usage"].drop("where"), self._file.listed("account")
        reader = UsageReader(scenarios, option or NULLS[Type.TEXT], self._tables, accounts, self._document)
        usage = reader.read(self._options.exports, self._options.as_of)
        self._tables["usage"] = usage.table
        hours, is_replaced = reader.spent_hours(usage)
        if is_replaced.any():
            self._parts = [as_one_table(self._parts, "--usage gives each scenario its own hours")]
            for field, values in hours.items():
                self._parts[0].fill(field, values, is_replaced if field is SPENT_GPU_HOURS else values.is_not_null())
        return usage

    def _apply_changes(self) -> None:
        """A change may start from a forecast, so the done rows are learnt from before it as well as after."""
        for_all, for_rows = self._for_all, self._for_rows
        if for_all.changes:
            around = self._with_done_rows()[1]
            self._parts = overrides.with_changes_for_all(self._parts, for_all, for_rows, around, self._document)
        if any(own.changes for own in for_rows.values()):
            self._parts = overrides.with_changes_for_rows(self._parts, for_rows, self._with_done_rows()[1])

    def _scenarios_so_far(self) -> tuple[Checked, Variable | None]:
        """With the column that tells their options apart."""
        scenarios, compare_by = as_scenarios(self._parts, self._around), self._compare_by
        return scenarios, compare_by.key(scenarios, self._document, as_typed=True).column if compare_by else None

    def _with_done_rows(self) -> tuple[History | None, Surroundings]:
        history = self._listed_history
        if {STATUS, SPENT_GPU_HOURS} <= fields_in(self._parts):
            history = with_done_rows(history, *self._scenarios_so_far())
        return history, history.added_to(self._around) if history else self._around

    def _group(self, kind: str, checked: Checked) -> tuple[str, Grouping]:
        """Also gives the kind again, since a file that holds less than its plan is not summed."""
        document, options = self._document, self._options
        if kind != "plan":
            message = "Only a plan has subtotals and options. Write kind: plan in the file, or use --kind plan."
            for asked in filter(None, [*self._group_by[:1], self._compare_by]):
                if asked.where.startswith("--"):
                    raise document.error(message, asked.where)
                document.warn(message, asked.where, count=0)
            return kind, Grouping()
        grouping = grouping_of(self._group_by, self._compare_by, checked, document) if checked.grid.size else Grouping()
        why = next((line for line in self._file.listed("caution") if line.endswith(NOT_THE_PLAN)), None)
        if not why or (grouping.compare_by and why == _SEVERAL_OPTIONS):
            return kind, grouping
        if options.allocates or options.by or options.compare_by:
            raise document.error(f"{why} Use the plan itself, or clear the caution to make this a plan of its own.")
        document.notes.append("No total is given, since this file holds less than its plan.")
        return "alternatives", Grouping()

    def _read_actuals(self, checked: Checked) -> "Actuals | None":
        if self._is_empty or not (self._options.actuals or self._tables["actuals"].height):
            return None
        from trainbudget_batch.resolve.actuals import ActualsReader

        reader = ActualsReader(checked, self._tables["pools"], self._file.currencies, self._document)
        if actuals := reader.read(self._tables["actuals"], self._options.actuals, self._options.as_of):
            self._tables["actuals"] = actuals.table
        return actuals
