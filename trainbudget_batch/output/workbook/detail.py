"""The Detail sheet: one scenario, picked from a drop-down, with everything live."""

from itertools import groupby

from openpyxl.worksheet.datavalidation import DataValidation

from trainbudget_batch.formula.sweep import SweepPlan
from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps
from trainbudget_batch.formula.tree import Const, Variable
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.speed.compute import DAYS, GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.workload import TOKENS_B
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.table import step_column
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.results.formulas import candidates, with_values

_COLUMNS = 7
_PICK, _FOUND = "$B$2", "$B$3"
_BASIS = styles.SOFT.but(ruled=True)


class DetailSheet:
    def __init__(self, book: Book, scenarios: ScenarioSheet) -> None:
        self._scenarios, self._currency = scenarios, scenarios.results.currency
        # It opens on the first scenario that has a model, since a licence or a reserve would leave it nearly empty.
        tokens = scenarios.source_of(TOKENS_B)
        self._at = (scenarios.frame[tokens].is_not_null().arg_max() or 0) if tokens else 0
        self._first = scenarios.frame.slice(self._at, 1)
        self._page = page = book.page("Detail", [34, 19, *[16] * (_COLUMNS - 2)])
        page.add(Cell("One scenario in detail", styles.TITLE))
        if self._first.is_empty():
            page.say("There is no valid scenario to show.")
            return
        self._add_picker()
        scenarios.lookups.checks.add_alarm(page, _COLUMNS)
        self._add_inputs()
        for topic, fields in groupby((f for f in scenarios.fields if f.reads_as_result), lambda field: field.topic):
            page.heading(topic.value)
            for field in fields:
                self._add_line(field, field.name, field.meaning)
        if scenarios.source_of(MFU_PERCENT) and scenarios.source_of(TOKENS_B):
            sensitivity, capacity = scenarios.sweeps
            self._add_sensitivity(sensitivity)
            page.heading("What the budget buys")
            self._add_table(capacity, "Multiple of the budget")
        chosen = [each for each in scenarios.held.choices if isinstance(each, Field)]
        # The rest is for tracing a figure on screen.
        page.sheet.print_area = f"A1:{column_letters(_COLUMNS)}{page.row}"
        if steps := [*chosen, *(field for field in scenarios.fields if not field.reads_as_result)]:
            page.heading("Values used on the way")
            for field in steps:
                self._add_line(field, field.name, field.meaning)

    def _add_picker(self) -> None:
        page, last = self._page, self._scenarios.last_valid_row
        picked = styles.INPUT.but(align="left", bold=True, number_format="@")
        page.add(
            Cell("Pick a scenario", styles.PLAIN.but(bold=True)),
            Cell(self._first["name"][0], picked, span=_COLUMNS - 1),
        )
        # MATCH would ignore case, and take * and ? as wildcards.
        names = self._scenarios.bounded_column("name")
        found = f'SUMPRODUCT(MAX(EXACT({names},{_PICK})*({names}<>"")*ROW({names})))'
        page.add(Cell("Its row in Scenarios", styles.SOFT), Cell(self._at + 2, styles.SOFT, found))
        choice = DataValidation(
            "list", formula1=names if last == self._scenarios.page.row else f"Scenarios!$A$2:$A${last}"
        )
        choice.add("B2")
        page.sheet.add_data_validation(choice)
        page.sheet.freeze_panes = "A3"

    def _picked(self, source: str) -> str:
        # Row 0 would be the whole column.
        return f"INDEX({self._scenarios.whole_column(source)},MAX({_FOUND},1))"

    def _or_blank(self, source: str) -> str:
        cell = self._picked(source)
        return f'IF(OR({_FOUND}=0,{cell}=""),"",{cell})'

    def _add_line(self, field: Field, source: str, basis: str, instead: str | None = None) -> None:
        style = self._scenarios.styles[source].but(colour=styles.BODY.colour, fill=None, align="right", bold=True)
        # A formula in a cell that is formatted as text would show itself once it is touched.
        style = style.but(number_format="General") if style.number_format == "@" else style
        value = Cell(instead or self._first[source][0], style, self._or_blank(source))
        self._page.add(Cell(field.header(self._currency), styles.TEXT), value, Cell(basis, _BASIS, span=_COLUMNS - 2))

    def _add_inputs(self) -> None:
        self._page.heading(
            f"Inputs (edit them in Scenarios{' or Defaults' if self._scenarios.entries.defaults.values else ''})"
        )
        assumed = {each.field for each in self._scenarios.results.typed.assumptions}
        for field in self._scenarios.inputs:
            text = self._scenarios.results.typed.text_in_place_of_value(field)
            instead = None if text is None else self._first.select(text).item()
            source = self._scenarios.source_of(field)
            if source in (None, field.typed.name) or field not in assumed | {*self._scenarios.fields}:
                self._add_line(field, field.typed.name, "", instead)
            else:
                self._add_line(field, source, "Assumed, unless it is typed." if field in assumed else "")

    def _add_sensitivity(self, plan: SweepPlan) -> None:
        page, fields = self._page, plan.sweep.show
        page.break_page()
        page.heading("At other MFUs")
        page.say(
            "These are other assumptions, not a confidence interval. The last row is the scenario's own.", styles.SOFT
        )
        first = self._add_table(plan, MFU_PERCENT.header())
        shown = next(field for field in (ELAPSED_DAYS, DAYS, GPU_HOURS) if field in fields)
        column, last = fields.index(shown) + 2, page.row
        series = [
            (name, charts.cells(page, 1, start, end), charts.cells(page, column, start, end), is_line)
            for name, start, end, is_line in (
                ("Other MFUs", first, last - 1, True),
                ("The scenario's own", last, last, False),
            )
        ]
        charts.add_scatter(page, f"{shown.label} against MFU", MFU_PERCENT.header(), shown.header(), series)

    def _add_table(self, plan: SweepPlan, header: str) -> int:
        """A row for each candidate, with its working in hidden columns. Gives the first row's number."""
        scenarios, page = self._scenarios, self._page
        sweep = plan.sweep
        ((varied, keys),) = plan.values.items()
        steps = excel_steps(plan.program, sweep.show, cell_length=60)
        working = [each for each in steps.formulas if each not in sweep.show]
        columns = {varied: 1} | {each: at for at, each in enumerate(sweep.show, 2)}
        columns |= {each: at for at, each in enumerate(working, max(_COLUMNS, len(columns)) + 1)}
        formulas = dict(zip(sweep.show, steps.results, strict=True)) | steps.formulas
        rows = with_values(plan.program, formulas, candidates(plan, self._first))
        page.hide_columns([columns[each] for each in working])

        def picked(variable: Variable) -> str:
            return scenarios.address(variable, self._picked)

        def cell_of(variable: Variable) -> str:
            return f"{column_letters(columns[variable])}{page.row + 1}" if variable in columns else picked(variable)

        renderer, own = (ExcelRenderer(cell, scenarios.lookups.range_of) for cell in (cell_of, picked))
        headers = (Cell(f.header(self._currency), styles.HEADER) for f in sweep.show if isinstance(f, Field))
        page.add(Cell(header, styles.HEADER), *headers, height=34)
        for key, row in zip(keys, rows.iter_rows(named=True), strict=True):
            is_own = not isinstance(key, Const)
            body = styles.BODY.but(bold=is_own)
            key_style = body.but(align="center", number_format="0.00" if is_own else "General")
            cells = {1: Cell(row[varied.name], key_style, own.formula(key) if is_own else None)}
            for each, formula in formulas.items():
                style = styles.for_display(step_column(each, "").display, body, 0, _size(row[each.name]))
                cells[columns[each]] = Cell(row[each.name], style, renderer.step(each, formula))
            page.add(*(cells.get(at, Cell()) for at in range(1, max(cells) + 1)))
        return page.row - len(keys) + 1


def _size(value: object) -> float | None:
    return abs(value) if isinstance(value, float) else None
