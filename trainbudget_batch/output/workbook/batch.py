"""The workbook of a file. Each sheet appears if the file has what it shows."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.display import Display
from trainbudget_batch.output.contents import Contents
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.side_tables import SideTables
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.cells import OWN_VALUE, Column
from trainbudget_batch.output.workbook.checks import IS_EDITED, strike_out, unless
from trainbudget_batch.output.workbook.detail import DetailSheet
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.output.workbook.settings import add_past_runs, add_settings
from trainbudget_batch.output.workbook.summary import SummarySheet
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.output.workbook.table import TablePage, add_problems
from trainbudget_batch.output.workbook.table_checks import add_table_checks
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.workbook import results_sheet_name
from trainbudget_batch.results import remarks

_SHEET_NAMES = {"By month": "Spend by month", "By quarter": "Spend by quarter", "Outages": "Outages in the schedule"}
_LONGEST_UNWRAPPED = 60


def batch_workbook(contents: Contents, violations: Sequence[Violation]) -> Book:
    results = contents.results
    book, scenarios = Book(results.title), ScenarioSheet(results)
    sums, checks = LiveSums(scenarios), scenarios.checks
    answer, sections = list(_answer(contents, violations)), contents.sections(for_page=False)
    summary = SummarySheet(book, sums, answer)
    if results.is_allocated and results.best.schedule.height:
        from trainbudget_batch.output.workbook.timeline import add_timeline

        add_timeline(summary.page, results.best, checks)
    notes = results.plan.notes[:10] if results.plan else [text for each in sections for text in each.sentences]
    summary.add_notes([*notes, *remarks.limits_of_figures(results)])
    if scenarios.posting.budget:
        from trainbudget_batch.output.workbook.budget import BudgetSheet

        if (budget := BudgetSheet(scenarios.posting.budget, sums)).fits:
            budget.add_page(book, answer)
    if scenarios.entries.defaults.values:
        scenarios.entries.add_defaults_page(book, checks)
    if is_paid := results.plan and (results.file.actuals or results.plan.ledger.lines["is_paid"].any()):
        from trainbudget_batch.output.workbook import invoices
    page = scenarios.add_page(book, invoices.formulas_of_rows(sums) if is_paid else {})
    add_problems(book, results.problems)
    DetailSheet(book, scenarios)
    # Summary and Budget stand for some of the report's sections.
    shown_live = ["lines", "options", *(["months"] if "Budget" in book.pages else [])]
    for section in (each for each in sections if each.id not in shown_live):
        for listing in (*section.listings, *section.sheets):
            _add_values(book, listing)
    for table, headings in SideTables(results).headings.items() if results.count <= SMALL_BATCH else ():
        rows, name = pl.concat(results.table_chunks(table)), ("Scenario", "name", Display.TEXT)
        _add_values(book, Listing(table.capitalize(), rows, [name, *headings], is_exact=True))
    add_past_runs(book, results, checks)
    add_settings(book, results, checks)
    if is_paid:
        invoices.add_invoice_checks(sums)
    for sheet, own in scenarios.tables.add_pages(book):
        add_table_checks(checks, sheet, own, results)
    # The rows' checks come last, so that the alarm names a bad cell of a table rather than the rows that it spoils.
    scenarios.add_checks(page)
    checks.add_page(book)
    return book


def _answer(contents: Contents, violations: Sequence[Violation]) -> Iterator[Sentence]:
    results = contents.results
    yield from contents.answer
    yield from (Sentence(f"Limit failed. {each.message}", tone="error") for each in violations[:10])
    if not results.problems.is_empty():
        yield Sentence(f"{remarks.problem_count(results.problems)}: see the sheet Problems.", tone="error")


def _add_values(book: Book, listing: Listing) -> None:
    """A table that only a run can work out. After an edit its figures go blank, and its text is struck out."""
    if listing.frame.is_empty():
        return
    frame, columns = listing.frame, []
    for (header, name, _), display in zip(listing.headings, listing.displays(), strict=True):
        if frame.schema[name] == pl.String:
            is_long = (frame[name].str.len_chars() > _LONGEST_UNWRAPPED).any()
            columns.append(Column(header, name, display, styles.BODY.but(wraps=is_long)))
        else:
            columns.append(Column(header, name, display, formula=unless(IS_EDITED, OWN_VALUE)))
    title = re.sub(r"[^\w (),.-]", " ", _SHEET_NAMES.get(listing.title, listing.title))
    name = results_sheet_name(title, book.workbook.sheetnames)
    note = "Blank after any edit, until you run trainbudget on this workbook."
    page = TablePage(book, name, frame, columns, note, ends_in_sum=listing.ends_in_sum)
    strike_out(page, f"A2:{column_letters(len(columns))}{page.row}", IS_EDITED)
    page.fit_rows_to_paper(70)
