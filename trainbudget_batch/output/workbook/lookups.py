"""A sheet for each table that the file has or that a formula looks up."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.to_excel import ExcelRenderer
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.tables import POOLS, TABLES
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.checks import Checks
from trainbudget_batch.output.workbook.lookup_table import READ_ONLY, SPARE_ROWS, LookupTable
from trainbudget_batch.output.workbook.table import TablePage
from trainbudget_batch.output.workbook.table_checks import add_table_checks
from trainbudget_batch.output.workbook.validation import validate
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.results.batch import Results


class Lookups:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._tables: dict[str, LookupTable] = {}
        self.checks = Checks()

    def _table(self, name: str) -> LookupTable:
        if name not in self._tables:
            self._tables[name] = LookupTable(self._results, name, is_looked_up=True)
        return self._tables[name]

    def range_of(self, name: str, column: str) -> str:
        return self._table(name).cells(column)

    def cell_of_pool(self, pool: str | None, column: str) -> tuple[str, float | None]:
        """Its address and its value."""
        table = self._table(POOLS.name)
        row = table.frame["name"].to_list().index(pool)
        return table.cells(column, row + 2, row + 2).rpartition(":")[0], table.frame[column][row]

    def names_for(self, field: Input) -> str | None:
        """The range for a drop-down."""
        name = getattr(field, "names_from", "")
        rows = self._results.program.tables.get(name, pl.DataFrame())
        return (
            self.range_of(name, {"regions": "region", "prices": "provider"}.get(name, "name")) if rows.height else None
        )

    def add_pages(self, book: Book, *, is_searched: bool) -> None:
        """After every other sheet, whose formulas decide which tables are needed."""
        own_tables = [name for name, rows in self._results.file.own_tables.items() if rows.height]
        for name in own_tables:
            if name not in self._tables:
                self._tables[name] = LookupTable(self._results, name, is_looked_up=False)
        formulas: dict[str, dict[str, str]] = {}
        while name := next((each for each in self._tables if each not in formulas), ""):
            formulas[name] = self._formulas(self._tables[name])
        for name in dict.fromkeys([*TABLES, *self._tables]):
            if name in self._tables:
                page = _add_page(book, self._tables[name], formulas[name])
                if name in own_tables:
                    book.move(page, book.workbook.sheetnames.index("Detail"))
                add_table_checks(self.checks, page, self._tables[name], self._results, is_searched=is_searched)
        self.checks.add_pages(book)

    def _formulas(self, table: LookupTable) -> dict[str, str]:
        renderer = ExcelRenderer(table.cell, self.range_of)
        return {each.name: renderer.step(each, formula) for each, formula in table.steps.items()}


def _add_page(book: Book, table: LookupTable, formulas: dict[str, str]) -> Page:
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
    page.sheet.sheet_state = "visible" if table.spec or table.name in READ_ONLY else "hidden"
    for at, field in enumerate(table.inputs, 1):
        validate(page.sheet, field, column_letters(at), 2, page.row + SPARE_ROWS)
    return page
