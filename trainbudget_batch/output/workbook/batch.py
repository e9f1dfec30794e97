"""The workbook of a batch."""

from collections.abc import Sequence
from typing import BinaryIO

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model.compute import MFU_PERCENT
from trainbudget_batch.model.display import Display
from trainbudget_batch.output.side_tables import capacity_fields, sensitivity_fields
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.detail import DetailSheet
from trainbudget_batch.output.workbook.history import history_page
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.output.workbook.summary import SummarySheet
from trainbudget_batch.output.workbook.table import Column, TablePage, field_column, problems_page
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview

_AS_WRITTEN = "As written: this table does not follow edits. The sheet Detail does."


def write_batch_workbook(results: Results, overview: Overview, violations: Sequence[Violation], file: BinaryIO) -> None:
    book, lookups = Book(results.title), Lookups(results)
    scenarios = ScenarioSheet(book, results, overview, lookups)
    DetailSheet(book, scenarios)
    if results.count <= SMALL_BATCH:
        long_tables = {
            "sensitivity": (Column(MFU_PERCENT.header(), MFU_PERCENT.name, Display.AMOUNT), sensitivity_fields),
            "capacity": (Column("Multiple of the budget", "budget_multiple", Display.EXACT), capacity_fields),
        }
        for table, (varied, fields) in long_tables.items():
            columns = [
                Column("Scenario", "name"),
                varied,
                *(field_column(f, results.currency) for f in fields(results.program)),
            ]
            TablePage(book, table.capitalize(), pl.concat(results.table_chunks(table)), columns, _AS_WRITTEN)
    problems_page(book, results.problems, limits.DOCUMENT_SCENARIOS)
    history_page(book, results)
    lookups.add_pages(book)
    SummarySheet(book, scenarios, overview, violations)
    book.write(file)
