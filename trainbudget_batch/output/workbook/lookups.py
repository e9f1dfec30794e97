"""A sheet for each table that the file has or that a formula looks up."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps, literal
from trainbudget_batch.formula.tree import Const, Node, Variable
from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.load.headers import VERSION_1
from trainbudget_batch.load.written import WORKED_OUT_PREFIX
from trainbudget_batch.model.costs import PRICING
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.pool_rules import POOL_CHECK
from trainbudget_batch.model.quotes import UNITS
from trainbudget_batch.model.tables import LADDER, OUTAGES, POOLS, PRICES, QUOTAS, TABLES, USAGE
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.cell_xml import OWN_VALUE, ROW
from trainbudget_batch.output.workbook.checks import OUTDATED, UNSOUND, Checks
from trainbudget_batch.output.workbook.table import (
    SheetColumn,
    TablePage,
    as_shown,
    input_column,
    on_sheet,
    step_column,
)
from trainbudget_batch.output.workbook.validation import validate
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values
from trainbudget_batch.results.table_rows import table_program, table_rows

TotalOf = Callable[[Node, Node, str], str | None]
"""The formula that sums a figure over the scenarios whose key is in a cell. None if the sheet lacks some."""
_SPARE_ROWS = 20
_READ_ONLY = {
    "regions": (
        "Regions",
        "Built in, and only looked up. For another figure, give the scenario a carbon intensity.",
        [
            SheetColumn("Region", "region"),
            SheetColumn("Name", "name"),
            SheetColumn("kg CO2e per kWh", "kg_co2e_per_kwh", Display.EXACT),
            SheetColumn("Year", "year"),
            SheetColumn("Source", "source"),
        ],
    ),
    "history": (
        "Forecast",
        "Worked out from Past runs, as written. After an edit there, run trainbudget on this workbook.",
        [
            SheetColumn("Finished run", "name"),
            SheetColumn("GPU", "gpu"),
            SheetColumn("Parameters at work (B)", "size_b", Display.EXACT),
            SheetColumn("In FP8", "is_fp8", Display.WHOLE),
            SheetColumn("Has experts", "is_moe", Display.WHOLE),
            SheetColumn("ln(actual MFU / published MFU)", "residual", Display.RATE),
        ],
    ),
}
"""The sheet, note and columns of tables that no file can state. Any other such table is a hidden sheet."""
_READ_BY_A_RUN = (OUTAGES, USAGE, LADDER)
"""No formula reads these sheets: the workbook holds what a run made of them."""
_FIXED_IN_A_POOL = ("name", "gpu", "start_date", "available_from")
_UNDER_OUTAGES = ("gpu_count", "nodes", "spare_gpus", "gpus_per_node", "days", "term_months")
"""What an outage takes from a pool rests on these."""
_REMARKS = ("note", "source", "vendor", "as_of")


class _Table:
    def __init__(self, results: Results, name: str, is_looked_up: bool) -> None:
        self.name = name
        self.spec = spec = TABLES.get(name)
        self.sheet, self.note, self.steps = _title(name), "", dict[Variable, Node]()
        self.inputs: list[Input] = []
        if spec is None:
            self.frame = frame = results.program.tables[name]
            plain = [_plain_column(frame, each) for each in frame.columns]
            self.sheet, self.note, columns = _READ_ONLY.get(
                name, (self.sheet, "Only looked up, and as written.", plain)
            )
            self.columns = list(columns)
            return
        self.frame = table_rows(results, name) if is_looked_up or spec.results else results.file.own_tables[name]
        program = table_program(results, name)
        applying = [field for field in spec.results if not isinstance(program.formula(field), Const)]
        # The results have folded a blank column away, so it is left off: a value typed there would change nothing.
        whole = program.with_columns(*(field.name for field in spec.columns))
        unused = frozenset().union(*map(whole.leaves, spec.results)) - program.columns
        unused -= set() if applying else set(VERSION_1.get(name, ()))
        self.inputs = [field for field in spec.columns if field.name in self.frame and field.name not in unused]
        self.columns = [input_column(field, results.currency, field.name) for field in self.inputs]
        if spec is POOLS and program.is_worked_out(POOL_CHECK):
            applying.insert(0, POOL_CHECK)
        if applying:
            # An alias still gets its column, since other sheets look it up by name.
            found = excel_steps(program, applying, cell_length=130)
            aliases = {field: node for field, node in zip(applying, found.results, strict=True) if node is not field}
            self.steps = found.formulas | aliases
            self.frame = with_values(program, self.steps, self.frame)
        shown = [*(total for total in spec.totals if total in program.variables(applying)), *applying]
        self.columns += [
            replace(step_column(each, results.currency), style=styles.ALARM_BODY if each is POOL_CHECK else styles.BODY)
            for each in shown
        ]
        self.columns += [
            replace(step_column(v, results.currency), outline_level=1) for v in self.steps if v not in shown
        ]

    def letters(self, source: str) -> str:
        """A column that only formulas need, such as a fit's range, is added once one asks for it."""
        if source not in (each.source for each in self.columns):
            if typed := [field for field in (self.spec.columns if self.spec else ()) if field.name == source]:
                self.columns.append(input_column(typed[0], "", source))
                return column_letters(len(self.columns))
            column = _plain_column(self.frame, source)
            header = WORKED_OUT_PREFIX + column.header
            self.columns.append(replace(column, header=header, header_style=styles.WORKING_HEADER, formula=OWN_VALUE))
        return column_letters([each.source for each in self.columns].index(source) + 1)

    def cells(self, source: str, first_row: int, last_row: int) -> str:
        letters = self.letters(source)
        return f"{on_sheet(self.sheet)}${letters}${first_row}:${letters}${last_row}"

    def cell(self, variable: Variable) -> str:
        cell = self.letters(variable.name) + ROW
        return as_shown(variable, cell) if isinstance(variable, Input) else cell


class Lookups:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._tables: dict[str, _Table] = {}
        self.checks = Checks()

    def range_of(self, name: str, column: str) -> str:
        """With spare rows for what a user adds. A read-only table has none, since a sum over it must meet no blank."""
        if name not in self._tables:
            self._tables[name] = _Table(self._results, name, is_looked_up=True)
        table = self._tables[name]
        return table.cells(column, 2, table.frame.height + 1 + (_SPARE_ROWS if table.spec else 0))

    def names_for(self, field: Input) -> str | None:
        """The range for a drop-down."""
        name = getattr(field, "names_from", "")
        rows = self._results.program.tables.get(name, pl.DataFrame())
        return (
            self.range_of(name, {"regions": "region", "prices": "provider"}.get(name, "name")) if rows.height else None
        )

    def add_pages(self, book: Book, total_of: TotalOf, *, is_searched: bool) -> None:
        """After every other sheet, whose formulas decide which tables are needed."""
        for name, rows in self._results.file.own_tables.items():
            if rows.height and name not in self._tables:
                self._tables[name] = _Table(self._results, name, is_looked_up=False)
        formulas: dict[str, dict[str, str]] = {}
        while name := next((each for each in self._tables if each not in formulas), ""):
            formulas[name] = self._formulas(self._tables[name], total_of)
        for name in dict.fromkeys([*TABLES, *self._tables]):
            if name in self._tables:
                _add_page(book, self._tables[name], formulas[name])
                self._add_checks(self._tables[name], is_searched)
        self.checks.add_pages(book)

    def _add_checks(self, table: _Table, is_searched: bool) -> None:
        if table.spec in (None, QUOTAS):
            return
        assert table.spec
        sources = {column.source for column in table.columns} - set(_REMARKS)
        fields = [field for field in table.spec.columns if field.name in sources]
        unfollowed = self._unfollowed(table, fields)
        held = dict.fromkeys((field.name for field in fields if is_searched), OUTDATED)
        self.checks.hold(table.sheet, table.frame, table.columns, held | dict.fromkeys(unfollowed, UNSOUND))
        for field in (each for each in fields if isinstance(each, Number) and each.name not in unfollowed):
            bad = _has_bad_number(field, self.range_of(table.name, field.name))
            self.checks.flag(bad, f"{field.label} in {table.sheet} is not a plain number within its range")
        if table.spec.key and table.frame.height and table.spec is not POOLS:
            self.checks.flag(self._has_repeated_key(table), f"A row added to {table.sheet} repeats one above it")
        prices = [self.range_of(table.name, field.name) for field in fields if field.name in UNITS]
        if table.spec is PRICES and len(prices) > 1 and not unfollowed:
            given = "+".join(f'({cells}<>"")' for cells in prices)
            self.checks.flag(f"SUMPRODUCT(1*({given}>1))>0", f"A row of {table.sheet} has two prices")
        if table.spec is POOLS:
            self.checks.hold_headers(table.sheet, len(table.columns))
        if POOL_CHECK in table.steps:
            invalid = f'COUNTIF({self.range_of(table.name, POOL_CHECK.name)},"INVALID")>0'
            self.checks.flag(invalid, f"An edit has made a row of {table.sheet} invalid")

    def _has_repeated_key(self, table: _Table) -> str:
        """A lookup would keep to the first row, where a run refuses the table."""
        assert table.spec
        last, pairs = table.frame.height + 1, []
        for name in table.spec.key:
            added = table.cells(name, last + 1, last + _SPARE_ROWS)
            blank_means = f'REPT("on_demand",{added}="")' if name == PRICING.name else '""'
            pairs += [table.cells(name, 2, last), f"{added}&{blank_means}"]
        is_added = f'({table.cells(table.spec.key[0], last + 1, last + _SPARE_ROWS)}<>"")'
        return f"SUMPRODUCT({is_added}*COUNTIFS({','.join(pairs)}))>0"

    def _unfollowed(self, table: _Table, fields: list[Input]) -> list[str]:
        """The columns whose edits move a run's figures, and not the workbook's."""
        if table.spec is PRICES:
            prices = [field.name for field in fields if field.name in UNITS]
            return (
                prices if (table.frame.select(prices).select(pl.all().is_not_null()).sum_horizontal() > 1).any() else []
            )
        if table.spec is not POOLS:
            return [field.name for field in fields if table.spec in _READ_BY_A_RUN]
        fixed = _FIXED_IN_A_POOL + (_UNDER_OUTAGES if self._results.file.own_tables[OUTAGES.name].height else ())
        # The formulas have folded a blank column away.
        return [field.name for field in fields if field.name in fixed or not table.frame[field.name].count()]

    def _formulas(self, table: _Table, total_of: TotalOf) -> dict[str, str]:
        renderer = ExcelRenderer(table.cell, self.range_of)
        formulas = {each.name: renderer.step(each, formula) for each, formula in table.steps.items()}
        if table.spec:
            for total, (key, summed) in table.spec.totals.items():
                formulas[total.name] = total_of(summed, key, table.letters(table.spec.key[0]) + ROW) or OWN_VALUE
        return formulas


def _add_page(book: Book, table: _Table, formulas: dict[str, str]) -> None:
    columns = [
        replace(each, style=each.style.but(wraps=True, size=9), width=110)
        if each.source == "source"
        else replace(each, formula=formulas.get(each.source, each.formula))
        for each in table.columns
    ]
    page = TablePage(book, table.sheet, table.frame, columns, table.note).page
    page.sheet.page_setup.fitToWidth = 1
    page.fit_rows_to_paper(60)
    # An edit of a read-only table would move the formulas, and be lost on the next run.
    page.sheet.protection.sheet = table.spec is None
    page.sheet.sheet_state = "visible" if table.spec or table.name in _READ_ONLY else "hidden"
    for at, field in enumerate(table.inputs, 1):
        validate(page.sheet, field, column_letters(at), 2, page.row + _SPARE_ROWS)


def _has_bad_number(field: Number, cells: str) -> str:
    """Formulas would take text for a blank and use a number out of range, where trainbudget does neither."""
    accepted = f"ISNUMBER({cells})*({cells}>={literal(float(field.low))})*({cells}<={literal(float(field.high))})"
    faults = f'SUMPRODUCT(({cells}<>"")*(1-{accepted}))'
    if field.display is Display.WHOLE:
        faults += f"+SUMPRODUCT(ABS({cells}-INT({cells})))"
    return f"{faults}>0"


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _plain_column(frame: pl.DataFrame, source: str) -> SheetColumn:
    return SheetColumn(_title(source), source, Display.EXACT if frame.schema[source].is_numeric() else Display.TEXT)
