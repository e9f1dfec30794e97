"""The workbook of a batch."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.output.side_tables import capacity_fields, sensitivity_fields
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.detail import DetailSheet
from trainbudget_batch.output.workbook.history import history_page
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.output.workbook.settings import settings_page
from trainbudget_batch.output.workbook.summary import SummarySheet
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, field_column, problems_page
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview

_AS_WRITTEN = "As written: this table does not follow edits. The sheet Detail does."


def batch_workbook(results: Results, overview: Overview, violations: Sequence[Violation]) -> Book:
    book, lookups = Book(results.title), Lookups(results)
    scenarios = ScenarioSheet(book, results, overview, lookups)
    DetailSheet(book, scenarios)
    if results.count <= SMALL_BATCH:
        long_tables = {
            "sensitivity": (SheetColumn(MFU_PERCENT.header(), MFU_PERCENT.name, Display.AMOUNT), sensitivity_fields),
            "capacity": (SheetColumn("Multiple of the budget", "budget_multiple", Display.EXACT), capacity_fields),
        }
        for table, (varied, fields) in long_tables.items():
            columns = [
                SheetColumn("Scenario", "name"),
                varied,
                *(field_column(f, results.currency) for f in fields(results.program)),
            ]
            page = TablePage(
                book, table.capitalize(), pl.concat(results.table_chunks(table)), columns, _AS_WRITTEN
            ).page
            page.sheet.page_setup.orientation = "portrait"
            page.fit_rows_to_paper(110)
    problems_page(book, results.problems, limits.DOCUMENT_SCENARIOS)
    history_page(book, results, lookups.checks)
    settings_page(book, results, lookups.checks)
    SummarySheet(book, scenarios, overview, violations)
    lookups.add_pages(book, is_searched=bool(scenarios.choices.variables))
    return book
