"""A sheet for each table that the file has or that a formula looks up."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps, literal
from trainbudget_batch.formula.tree import Const, Node, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.tables import ACTUALS, POOLS, TABLES, TableSpec
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.cells import OWN_VALUE, ROW, Column
from trainbudget_batch.output.workbook.table import TablePage, as_shown, input_column, step_column, working_column
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values

_SPARE_ROWS = 20
# The schedule uses these columns of a pool, even where no formula does.
_ALWAYS_SHOWN = {"gpu", "gpu_count", "spare_gpus", "gpus_per_node", "days", "start_date"}
_READ_ONLY = {
    "regions": ("Regions", "Built in, and only looked up. For another figure, give the scenario a carbon intensity."),
    "history": ("Forecast", "Worked out from Past runs. After an edit there, run trainbudget on this workbook."),
}
"""The sheet and the note of tables that no file can state. Any other such table is a hidden sheet."""
_HEADERS = {
    "kg_co2e_per_kwh": "kg CO2e per kWh",
    "gpu": "GPU",
    "size_b": "Parameters at work (B)",
    "is_fp8": "In FP8",
    "is_moe": "Has experts",
    "residual": "ln(actual MFU / published MFU)",
}


class Term(NamedTuple):
    """A formula, and its value as written."""

    formula: str
    value: float

    def times(self, other: "Term") -> "Term":
        return Term(f"{self.formula}*{other.formula}".removesuffix("*1"), self.value * other.value)

    @classmethod
    def of(cls, value: float) -> "Term":
        return cls(literal(value), value)


class TableSheet:
    def __init__(self, results: Results, name: str, is_looked_up: bool) -> None:
        """A table that is looked up has the built-in rows beside the file's own."""
        self.spec = TABLES.get(name)
        self.is_followed = is_looked_up or self.spec is ACTUALS
        """Whether formulas read it, and not only a run."""
        self.name, self.note = _READ_ONLY.get(name, (_title(name), ""))
        self.steps: dict[Variable, Node] = {}
        self.formulas: dict[str, str | pl.Expr] = {}
        is_whole = name in results.program.tables and (is_looked_up or self.spec is POOLS)
        self.frame = results.program.tables[name] if is_whole else results.file.own_tables[name]
        if self.spec is None:
            self.columns = {each: Column(_title(each), each, self._display(each)) for each in self.frame.columns}
        else:
            self.columns = {each.source: each for each in self._columns_of(self.spec, results)}

    def _columns_of(self, spec: TableSpec, results: Results) -> list[Column]:
        # The program's leaves are the columns that some row fills. The other columns are null.
        filled = [field.name for field in spec.columns if field.name in self.frame and self.frame[field.name].count()]
        blank = {field.name: None for field in spec.columns if field.name not in filled}
        program = Program(filled, {**results.program.constants, **blank}, results.program.tables)
        applying = [field for field in spec.results if not isinstance(program.formula(field), Const)]
        # The results have folded a blank column away, so it is left off: a value typed there would change nothing.
        whole = program.with_columns(*(field.name for field in spec.columns))
        unused = frozenset().union(*map(whole.leaves, spec.results)) - (set() if applying else _ALWAYS_SHOWN)
        unused = (unused | {"focus_billed_cost", "focus_billing_start"}) - program.columns
        inputs = [field for field in spec.columns if field.name in self.frame and field.name not in unused]
        # A table holds a keyword as 0.
        keywords = {f: pl.when(pl.col(f.name) == 0).then(pl.lit(f.keyword)) for f in inputs if f.keyword}
        shown, currency = [field for field in applying if field.reads_as_result], results.file.currency_of_inputs
        if applying:
            applying += [each for each in pools.PAYMENTS if spec is POOLS and program.applies(each)]
            # An alias still gets its column, since other sheets look it up by name.
            found = excel_steps(program, applying, cell_length=130)
            aliases = {field: node for field, node in zip(applying, found.results, strict=True) if node is not field}
            self.steps = found.formulas | aliases
        self.frame = with_values(program, dict.fromkeys([*spec.results, *self.steps]), self.frame)
        return [
            *(input_column(field, currency, field.name, keywords.get(field)) for field in inputs),
            *(step_column(each, results.currency) for each in shown),
            *(replace(step_column(v, results.currency), outline_level=1) for v in self.steps if v not in shown),
        ]

    def _display(self, source: str) -> Display:
        return Display.EXACT if self.frame.schema[source].is_numeric() else Display.TEXT

    def _letters(self, source: str) -> str:
        """A column that only formulas need, such as a fit's range, is added once one asks for it."""
        if source not in self.columns:
            typed = [input_column(f, "", source) for f in (self.spec.columns if self.spec else ()) if f.name == source]
            held = working_column(_title(source), source, self._display(source))
            self.columns[source] = typed[0] if typed else replace(held, formula=OWN_VALUE, outline_level=1)
        return column_letters(list(self.columns).index(source) + 1)

    def cells(self, source: str, first_row: int = 2, last_row: int | None = None) -> str:
        """With spare rows for what a user adds. A read-only table has none, since a sum over it must meet no blank."""
        letters = self._letters(source)
        last_row = last_row or self.frame.height + 1 + (_SPARE_ROWS if self.spec else 0)
        return f"'{self.name}'!${letters}${first_row}:${letters}${last_row}"

    def term(self, source: str, row: int) -> Term:
        """By the frame's row."""
        return Term(f"'{self.name}'!${self._letters(source)}${row + 2}", self.frame[source][row] or 0)

    def cell_of(self, variable: Variable) -> str:
        cell = self._letters(variable.name) + ROW
        return as_shown(variable, cell) if isinstance(variable, Input) else cell

    def add_page(self, book: Book, before: str | None) -> TablePage:
        columns = {name: replace(c, formula=self.formulas.get(name, c.formula)) for name, c in self.columns.items()}
        if source := columns.get("source"):
            columns["source"] = replace(source, style=source.style.but(wraps=True, size=9), width=110)
        page = TablePage(book, self.name, self.frame, list(columns.values()), self.note, before=before)
        page.sheet.page_setup.fitToWidth = 1
        page.fit_rows_to_paper(60)
        # An edit of a read-only table would move the formulas, and be lost on the next run.
        page.sheet.protection.sheet = self.spec is None
        return page if self.spec or self.note else page.hide()


class Tables:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._sheets: dict[str, TableSheet] = {}

    def sheet(self, name: str, *, is_looked_up: bool = True) -> TableSheet:
        if name not in self._sheets:
            self._sheets[name] = sheet = TableSheet(self._results, name, is_looked_up)
            renderer = ExcelRenderer(sheet.cell_of, self.range_of)
            sheet.formulas |= {each.name: renderer.step(each, formula) for each, formula in sheet.steps.items()}
            if pools.SEGMENTS in sheet.frame:
                sheet.formulas[pools.OF_RAMP[-1]] = self._later_rents(sheet)
        return self._sheets[name]

    def range_of(self, name: str, column: str) -> str:
        return self.sheet(name).cells(column)

    def names_for(self, field: Input) -> str | None:
        """The range for a drop-down."""
        name = getattr(field, "names_from", "")
        column = {"regions": "region", "prices": "provider"}.get(name, "name")
        return self.range_of(name, column) if self._results.program.tables.get(name, pl.DataFrame()).height else None

    def of_pool(self, pool: str | None, column: str) -> Term:
        sheet = self.sheet(POOLS.name)
        return sheet.term(column, sheet.frame["name"].to_list().index(pool))

    def amount(self, name: str, row: int) -> tuple[Term, Term]:
        """The amount of an invoice or the price of a step of a ramp, and the rate that converts it."""
        sheet = self.sheet(name, is_looked_up=False)
        record = sheet.frame.row(row, named=True)
        typed = sheet.term(next(each for each in ("amount", *pools.PRICES) if record.get(each) is not None), row)
        codes = self._results.program.tables["rates"]["currency"].to_list()
        is_foreign = record["currency"] in codes
        return typed, self.sheet("rates").term("rate", codes.index(record["currency"])) if is_foreign else Term.of(1)

    def _later_rents(self, sheet: TableSheet) -> pl.Expr:
        """Each ramp's rent at its later prices, in their currency."""
        formulas = {}
        for pool, parts in sheet.frame.select("name", pools.SEGMENTS).drop_nulls().rows():
            rents: dict[int, float] = defaultdict(float)
            for part in (each for each in parts if each["priced_at_step"] is not None and each["rent"]):
                rents[part["priced_at_step"]] += part["rent"]
            prices = ((*self.amount("ramps", step), rent) for step, rent in rents.items())
            terms = (f"{price.formula}*{literal(rent / price.times(rate).value)}" for price, rate, rent in prices)
            formulas[pool] = "+".join(terms) or None
        return pl.col("name").replace_strict(formulas, default=None, return_dtype=pl.String)

    def add_pages(self, book: Book) -> list[tuple[TableSheet, TablePage]]:
        """After every other sheet, whose formulas decide which tables are needed. The file's own come before Detail."""
        own = [name for name, rows in self._results.file.own_tables.items() if rows.height]
        for name in own:
            self.sheet(name, is_looked_up=False)
        sheets = {name: self._sheets[name] for name in (*TABLES, *self._sheets) if name in self._sheets}
        return [(each, each.add_page(book, "Detail" if name in own else None)) for name, each in sheets.items()]


def _title(name: str) -> str:
    return _HEADERS.get(name, name.replace("_", " ").capitalize())
