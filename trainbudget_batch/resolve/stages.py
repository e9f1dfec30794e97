"""The stages that turn a document's cells into checked scenarios. Each runs once, in the order of `Stages`."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch.calculate.grid import Axis, Grid
from trainbudget_batch.formula.tree import NULLS, Const, Type
from trainbudget_batch.model.defaults import HAS_OWN_DATES, reaches_row
from trainbudget_batch.model.fields import IS_PLAN, Topic
from trainbudget_batch.model.registry import ASSUMPTIONS, INPUTS, RULES
from trainbudget_batch.model.tables import NOT_THE_PLAN
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import SPENT_GPU_HOURS, STATUS
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY, MODEL_INPUTS, PARAMETERS_B
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.binding import Headers
from trainbudget_batch.read.fields.file_parts import FileParts
from trainbudget_batch.read.fields.overrides import number_cells, read_overrides, split_overrides
from trainbudget_batch.read.fields.parts import Part, fields_of, listed
from trainbudget_batch.read.fields.ranges import ranged_fields
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.resolve import overrides
from trainbudget_batch.resolve.checked import Checked, check
from trainbudget_batch.resolve.defaults import fill_names_and_labels, idle_fallbacks, with_defaults
from trainbudget_batch.resolve.grid import as_one_table, refuse_shared_fields, refuse_too_many
from trainbudget_batch.resolve.grouping import Grouping, GroupingAsked
from trainbudget_batch.resolve.history import History, done_positions, read_history, rewrites_done_rows, with_done_rows
from trainbudget_batch.resolve.layers import Surroundings, Values
from trainbudget_batch.resolve.names import record_names
from trainbudget_batch.resolve.one_option import chosen_option
from trainbudget_batch.resolve.plan_axes import check_summed_axes, with_axes_of_plan
from trainbudget_batch.resolve.table_overrides import TableOverrides

if TYPE_CHECKING:
    from trainbudget_batch.read.usage.spent import Usage
    from trainbudget_batch.resolve.scenario_file import ReadOptions

_SEVERAL_OPTIONS = f"This table holds several options, {NOT_THE_PLAN}"
_BLANK_HAS_A_MEANING = {METHOD, *(each for each in INPUTS if each.topic is Topic.PROGRESS)}
"""Pre-training, and nothing done yet. Once one row has these, every row does."""


class Stages:
    def __init__(self, document: Document, headers: Headers, options: "ReadOptions", is_empty: bool) -> None:
        self._document, self._options = document, options
        self.usage: Usage | None = None
        self.cautions: list[pl.DataFrame] = []
        self.history: History | None = None
        self._listed_history: History | None = None
        self._read(headers, is_empty)
        self._share_ranges()
        self._set_values_for_all()
        self._shape_plan()
        self._set_values_for_rows()
        self._fill_defaults()
        if not is_empty and (options.exports or self.file.own_tables.own["usage"].height):
            self._count_usage()
        self._apply_changes()
        around = self._with_history()
        self.checked = check(self._parts, around, RULES, ASSUMPTIONS)
        self.places = listed(self._parts)[0].places
        if is_empty:
            self.checked = _without_rows(self.checked)
        self.grouping = self._asked.resolved(self.kind, self.checked, document)
        self._withhold_partial_total()
        if self._for_all.changes and self.grouping.has_figures_as_names:
            document.notes.append("The options keep the names that they had before --set changed their figures.")
        if self.history is not self._listed_history:
            self.cautions += rewrites_done_rows(self._for_all.fields, self.checked.program)

    def _read(self, headers: Headers, is_empty: bool) -> None:
        """Overrides are read before the settings, since a price among them may name the currency."""
        document, options = self._document, self._options
        for_all, named = split_overrides(options.overrides)
        self._for_tables = for_tables = TableOverrides(named, headers, document)
        self.file = file = FileParts(document, headers, for_tables.apply)
        self._parts: list[Part] = file.parts
        option = chosen_option(for_all, options.compare_by, file.parts, file.defaults, file.reader, document)
        for_all = {key: value for key, value in for_all.items() if not option or key != option.key}
        self._for_all = read_overrides(for_all, file.reader, document)
        self._for_rows = {
            name: read_overrides(given, file.reader, document, SCENARIO_HEADERS, name)
            for name, given in for_tables.left_for_scenarios().items()
        }
        with_pool_prices = [*(change for change in for_tables.changes if change.pool), *self._for_all.changes]
        file.read_the_rest(replace(self._for_all, changes=with_pool_prices), self._for_rows.values(), options.kind)
        own_changes = (change for own in self._for_rows.values() for change in own.changes)
        for change in (*self._for_all.changes, *own_changes, *for_tables.changes):
            change.check_currency(file.currencies.own)
        if is_empty:
            self._for_all, self._for_rows = replace(self._for_all, changes=[]), {}
        if option:
            option.keep_alone()
        self._around = Surroundings(file.facts(), file.lookups, file.settings.assume)
        if file.history:
            self._listed_history = read_history(file.history, file.defaults, file.lookups, document)
        self.cautions += file.settings.cautions

    def _share_ranges(self) -> None:
        """The range of a default, or of an entry of the grid, is one risk for all of the rows that take that value."""
        for part in listed([self.file.defaults, *self._parts[1:]]):
            if ranged_fields(part.labels, INPUTS):
                is_axis = part is not self.file.defaults
                names = (
                    record_names(replace(part, own=part.cells), is_scenarios=False)["name"]
                    if is_axis
                    else pl.lit("defaults")
                )
                rows = (
                    place_names(part.places).to_frame().with_columns(name=names, applies_to="grid." * is_axis + names)
                )
                self.file.own_tables.add_ranges(part.labels, INPUTS, rows)

    def _set_values_for_all(self) -> None:
        defaults, for_all = self.file.defaults, self._for_all
        refuse_shared_fields(self._parts, self._document)
        overrides.mark_rows(self._parts, self.file.settings.reserves)
        parts = overrides.without_overridden_axes(self._parts, for_all, self._document)
        refuse_too_many(parts, self._document)
        self._parts = overrides.with_values_for_all(parts, for_all, self._around)
        replaced = {each for field in for_all.cells for each in (field, *for_all.replaced_by(field))}
        defaults.cells = {field: cell for field, cell in defaults.cells.items() if field not in replaced}
        fill_names_and_labels(self._parts, defaults)

    def _shape_plan(self) -> None:
        file, options, document = self.file, self._options, self._document
        self._asked = asked = GroupingAsked(options.by, options.compare_by, file.settings, self._parts)
        tables, fields = file.own_tables.own, [field for own in self._for_rows.values() for field in own.fields]
        has_order = AFTER in (*fields, *fields_of(self._parts[0]), *file.defaults.cells)
        has_plan_tables = options.exports or any(tables[name].height for name in ("usage", "quotas", "actuals"))
        has_auto = (tables["pools"]["gpu_count"] == 0).any()
        is_plan = has_auto or options.implies_plan or asked.compare_by or has_plan_tables or has_order
        self.kind = file.settings.stated_kind or ("plan" if is_plan or self._has_budget_lines() else "alternatives")
        self._around = replace(self._around, facts={**self._around.facts, IS_PLAN.name: self.kind == "plan"})
        if has_auto and self.kind != "plan":
            where = file.own_tables.places["pools"].filter(tables["pools"]["gpu_count"] == 0)[0]
            raise document.error("auto sizes a pool for a whole plan. Write kind: plan, or type the size.", where)
        if self.kind == "plan" and document.plan_errors:
            raise document.plan_errors[0]
        if self.kind == "plan" and len(self._parts) > 1:
            self.cautions += check_summed_axes(asked.other_axes, document)
            self._parts = with_axes_of_plan(self._parts, asked, file.defaults, self._around)

    def _has_budget_lines(self) -> bool:
        """Whether a row is money alone, or has a start and an end of its own."""
        takes_a_model = reaches_row(PARAMETERS_B) & Const(not self.file.defaults.cells.keys().isdisjoint(MODEL_INPUTS))
        has_dates = HAS_OWN_DATES & Const(len(self._parts) == 1)
        return Values(self._parts, self._around).count((IS_MONEY_ONLY & ~takes_a_model) | has_dates) > 0

    def _set_values_for_rows(self) -> None:
        if not self._for_rows:
            return
        if overrides.names_hold_figures(self._parts, [change.field for change in self._for_all.changes]):
            message = "With a --set for one scenario, names keep the figures that they had before a relative change."
            self._document.problems.append(problem("warning", message, where="--set", count=0))
        # A value for one scenario makes no error of the others' blanks.
        given = {field for part in (*self._parts, self.file.defaults) for field in fields_of(part)}
        lacking = (field.name for field in INPUTS if field not in {*given, *_BLANK_HAS_A_MEANING})
        self._around = replace(self._around, may_be_blank={*self._around.may_be_blank, *lacking})
        table = overrides.as_named_table(self._parts, self._for_rows, self._for_tables.row_names)
        self._parts = overrides.with_values_for_rows([table], self._for_rows, self._around)

    def _fill_defaults(self) -> None:
        self._parts = with_defaults(self._parts, self.file.defaults, self._around)
        self.file.own_tables.models.read_names(self._parts)
        self._document.problems += idle_fallbacks(self._parts)

    def _count_usage(self) -> None:
        """The hours of a scenario's jobs become its spent_gpu_hours, so that every result follows."""
        from trainbudget_batch.read.usage.spent import UsageReader

        tables = self.file.own_tables.own
        scenarios = check(self._parts, self._knowing(self._listed_history))
        option = self._asked.option_column(scenarios, self._document) or NULLS[Type.TEXT]
        reader = UsageReader(scenarios, option, tables, self.file.settings.accounts, self._document)
        self.usage = reader.read(self._options.exports, self._options.as_of)
        tables["usage"] = self.usage.table
        hours, is_replaced = reader.spent_hours(self.usage)
        if is_replaced.any():
            table = as_one_table(self._parts, "--usage gives each scenario its own hours")
            for field, values in hours.items():
                cells = number_cells(field, values).with_columns(*table.places.get_columns())
                table.put(field, cells, is_replaced if field is SPENT_GPU_HOURS else values.is_not_null())
            self._parts = [table]

    def _apply_changes(self) -> None:
        """A change may start from a forecast, so the done rows are learnt from before it as well as after."""
        for_all, for_rows = self._for_all, self._for_rows
        if for_all.changes:
            around = self._with_history()
            self._parts = overrides.with_changes_for_all(self._parts, for_all, for_rows, around, self._document)
        if any(own.changes for own in for_rows.values()):
            self._parts = overrides.with_changes_for_rows(self._parts, for_rows, self._with_history())

    def _with_history(self) -> Surroundings:
        self.history = self._listed_history
        if {STATUS, SPENT_GPU_HOURS} <= {field for part in self._parts for field in fields_of(part)}:
            scenarios = check(self._parts, self._knowing(self.history))
            if len(done := done_positions(scenarios, self._asked.option_column(scenarios, self._document))):
                self.history = with_done_rows(self.history, scenarios, done)
        return self._knowing(self.history)

    def _withhold_partial_total(self) -> None:
        why, options = self.file.settings.partial_because, self._options
        if not why or self.kind != "plan" or (self.grouping.compare_by and why == _SEVERAL_OPTIONS):
            return
        if options.allocates or options.by or options.compare_by:
            raise self._document.error(
                f"{why} Use the plan itself, or clear the caution to make this a plan of its own."
            )
        self._document.notes.append("No total is given, since this file holds less than its plan.")
        self.kind, self.grouping = "alternatives", Grouping()

    def _knowing(self, history: History | None) -> Surroundings:
        around = self._around
        if history is None:
            return around
        return replace(
            around, facts={**around.facts, **history.facts}, tables={**around.tables, "history": history.traits}
        )


def _without_rows(checked: Checked) -> Checked:
    """An empty file is checked as one blank row, so that its results still have their columns."""
    axis = checked.grid.axes[0]
    no_rows = Grid([Axis(axis.name, 0, axis.listed.clear())])
    return replace(checked, grid=no_rows, valid_count=0, problems=checked.problems.clear(), assumptions=())
