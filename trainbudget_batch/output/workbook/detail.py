"""The Detail sheet: one scenario, picked from a drop-down, with everything live."""

from itertools import count, groupby

from openpyxl.worksheet.datavalidation import DataValidation

from trainbudget_batch.formula.sweep import SweepPlan
from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps
from trainbudget_batch.formula.tree import Variable
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.speed.compute import DAYS, GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.workload import TOKENS_B
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import Cell
from trainbudget_batch.output.workbook.checks import IS_WITHHELD, strike_out
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.table import step_column
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.workbook import DETAIL_TITLE
from trainbudget_batch.results.formulas import candidates, with_values

_COLUMNS = 7
_PICK, _FOUND = "$B$2", "$B$3"


class DetailSheet:
    def __init__(self, book: Book, scenarios: ScenarioSheet) -> None:
        self._scenarios, frame, tokens = scenarios, scenarios.frame, scenarios.source_of(TOKENS_B)
        self._page = page = Page(book, "Detail", [34, 19, *[16] * (_COLUMNS - 2)])
        page.add(Cell(DETAIL_TITLE, styles.TITLE))
        if frame.is_empty():
            page.say("There is no valid scenario to show.")
            return
        # It opens on the first scenario that has a model, since a licence or a reserve would leave it nearly empty.
        at = (frame[tokens].is_not_null().arg_max() or 0) if tokens else 0
        self._first = frame.slice(at, 1)
        self._add_picker(at + 2)
        scenarios.checks.add_alarm(page)
        self._add_inputs()
        results = [f for f in scenarios.fields if f.reads_as_result and (tokens or frame[f.name].count())]
        for topic, fields in groupby(results, lambda field: field.topic):
            page.heading(topic.value)
            for field in fields:
                self._add_line(field, field.name, field.meaning)
        if tokens and scenarios.source_of(MFU_PERCENT):
            self._add_sensitivity(scenarios.sweeps[0])
            page.heading("What the budget buys")
            self._add_table(scenarios.sweeps[1], "Multiple of the budget")
        # The rest is for tracing a figure on screen.
        page.sheet.print_area = f"A1:{column_letters(_COLUMNS)}{page.row}"
        page.heading("Values used on the way")
        for step in (*scenarios.held.choices, *scenarios.fields):
            if isinstance(step, Field) and step not in results:
                self._add_line(step, step.name, step.meaning)
        strike_out(page, f"B5:B{page.row}", IS_WITHHELD)

    def _header(self, field: Field) -> str:
        return self._scenarios.named(field.header(self._scenarios.results.currency))

    def _add_picker(self, row: int) -> None:
        page, scenarios = self._page, self._scenarios
        picked = Cell(self._first["name"][0], styles.INPUT.but(align="left", bold=True, number_format="@"), None, 6)
        page.add(Cell("Pick a scenario", styles.PLAIN.but(bold=True)), picked)
        # MATCH would ignore case, and take * and ? as wildcards.
        names = scenarios.bounded_column("name")
        found = f'SUMPRODUCT(MAX(EXACT({names},{_PICK})*({names}<>"")*ROW({names})))'
        page.add(Cell("Its row in Scenarios", styles.SOFT), Cell(row, styles.SOFT, found))
        valid = f"Scenarios!$A$2:$A${scenarios.frame.height + 1}" if scenarios.invalid.height else names
        page.sheet.add_data_validation(DataValidation("list", formula1=valid, sqref="B2"))
        page.sheet.freeze_panes = "A3"

    def _picked(self, source: str) -> Cell:
        column, cell = self._scenarios.columns[source], f"INDEX({self._scenarios.whole_column(source)},{_FOUND})"
        value = self._first.select(column.text_instead).item() or self._first[source][0]
        style = styles.for_value(column.display, value).but(align="right", bold=True)
        # Row 0 would be the whole column.
        return Cell(value, style, f'IF({_FOUND}=0,"",IF({cell}="","",{cell}))')

    def _add_line(self, field: Field, source: str, basis: str = "") -> None:
        remark = Cell(basis, styles.SOFT.but(ruled=True), span=_COLUMNS - 2)
        self._page.add(Cell(self._header(field), styles.TEXT), self._picked(source), remark)

    def _add_inputs(self) -> None:
        scenarios = self._scenarios
        self._page.heading(f"Inputs (edit them in Scenarios{' or Defaults' * bool(scenarios.entries.defaults.values)})")
        assumed = {each.field for each in scenarios.results.typed.assumptions}
        for field in scenarios.inputs:
            source = scenarios.source_of(field)
            if source and source != field.typed.name and (field in assumed or field in scenarios.fields):
                self._add_line(field, source, "Assumed, unless it is typed." if field in assumed else "")
            else:
                self._add_line(field, field.typed.name)

    def _add_sensitivity(self, plan: SweepPlan) -> None:
        page, fields = self._page, plan.sweep.show
        page.break_page()
        page.heading("At other MFUs")
        page.say("These are other assumptions, and no interval. The last row is the scenario's own.", styles.SOFT)
        rows = self._add_table(plan, MFU_PERCENT.header())
        shown = next(field for field in (ELAPSED_DAYS, DAYS, GPU_HOURS) if field in fields)
        mfus, values = (charts.Cells.of(page, column, rows) for column in (1, fields.index(shown) + 2))
        charts.add_scatter(page, "At other MFUs", MFU_PERCENT.header(), mfus, self._header(shown), values)

    def _add_table(self, plan: SweepPlan, header: str) -> range:
        """A row for each candidate, with its working in hidden columns. Gives the rows' numbers.

        The scenario's own figures are fetched once, into a row below. LibreOffice shares a run of formulas that read
        whole columns between threads, and may then take a cell that is not ready for 0.
        """
        scenarios, page, shown = self._scenarios, self._page, plan.sweep.show
        ((varied, keys),) = plan.values.items()
        steps = excel_steps(plan.program, shown, cell_length=60)
        working = [each for each in steps.formulas if each not in shown]
        first_hidden, fetched = max(_COLUMNS, len(shown) + 1) + 1, dict[str, str]()
        columns = dict([*zip((varied, *shown), count(1)), *zip(working, count(first_hidden))])
        formulas = dict(zip(shown, steps.results, strict=True)) | steps.formulas
        rows = with_values(plan.program, formulas, candidates(plan, self._first))
        top = page.add_header(header, *(self._header(each) for each in shown if isinstance(each, Field)))
        below = top + len(keys) + 1

        def fetch(source: str) -> str:
            return fetched.setdefault(source, f"${column_letters(first_hidden + len(fetched))}${below}")

        def cell_of(variable: Variable) -> str:
            at = columns.get(variable)
            return f"{column_letters(at)}{page.row + 1}" if at else scenarios.address(variable, fetch)

        renderer = ExcelRenderer(cell_of, scenarios.tables.range_of)
        for key, row in zip(keys, rows.iter_rows(named=True), strict=True):
            is_own = isinstance(key, Variable)
            key_style = styles.TEXT.but(bold=is_own, number_format="0.00" if is_own else "General")
            cells = {1: Cell(row[varied.name], key_style, fetch(key.name) if isinstance(key, Variable) else None)}
            for each, formula in formulas.items():
                style = styles.for_value(step_column(each, "").display, row[each.name]).but(bold=is_own)
                cells[columns[each]] = Cell(row[each.name], style, renderer.step(each, formula))
            page.add(*(cells.get(at, Cell()) for at in range(1, max(cells) + 1)))
        page.add(*[Cell()] * (first_hidden - 1), *map(self._picked, fetched))
        for at in range(first_hidden, first_hidden + max(len(working), len(fetched))):
            page.sheet.column_dimensions[column_letters(at)].hidden = True
        return range(top + 1, below)
