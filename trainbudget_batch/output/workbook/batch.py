"""The workbook of a file. Each sheet appears if the file has what it shows."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.display import DAY_ZERO, Display
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan import contents
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.side_tables import capacity_fields, sensitivity_fields
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.budget import MOST_CELLS, BudgetSheet
from trainbudget_batch.output.workbook.cell_xml import OWN_VALUE
from trainbudget_batch.output.workbook.checks import IS_EDITED, strike_out, unless
from trainbudget_batch.output.workbook.detail import DetailSheet
from trainbudget_batch.output.workbook.history import history_page
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.output.workbook.settings import settings_page
from trainbudget_batch.output.workbook.summary import SummarySheet
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, problems_page
from trainbudget_batch.output.workbook.timeline import add_timeline
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.workbook import results_sheet_name
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview

_SHEET_NAMES = {"By month": "Spend by month", "By quarter": "Spend by quarter", "Outages": "Outages in the schedule"}
_SHOWN_LIVE = ("months", "lines", "options")
"""The report's sections that Budget and Summary stand for."""
_LONGEST_UNWRAPPED = 60


def batch_workbook(results: Results, overview: Overview, violations: Sequence[Violation]) -> Book:
    book, lookups = Book(results.title), Lookups(results)
    story = PlanStory(results) if results.ranked else None
    scenarios = ScenarioSheet(book, results, overview, lookups)
    sums, answer = LiveSums(scenarios), list(_answer(results, story, overview, violations))
    summary = SummarySheet(book, scenarios, sums, overview, answer)
    if story and results.is_allocated and story.option.schedule.height:
        add_timeline(summary.page, story.option, lookups.checks)
    summary.add_notes([*(story.option.plan.notes[:10] if story else ()), *remarks.limits_of_figures(results, overview)])
    if scenarios.posting.budget and (budget := BudgetSheet(scenarios.posting.budget, sums)).size <= MOST_CELLS:
        budget.add_page(book, results.title[:200], answer, lookups.checks)
    problems_page(book, results.problems, limits.DOCUMENT_SCENARIOS)
    DetailSheet(book, scenarios)
    for section in contents.sections(story) if story else ():
        is_shown = section.id in _SHOWN_LIVE and (section.id != "months" or book.page_named("Budget"))
        listings = [section.sheet] if section.sheet else section.listings
        for listing in (each for each in listings if each.frame.height and not is_shown):
            _values_page(book, listing)
    for listing in _long_tables(results) if results.count <= SMALL_BATCH else ():
        page = _values_page(book, listing)
        page.sheet.page_setup.orientation = "portrait"
        page.fit_rows_to_paper(110)
    history_page(book, results, lookups.checks)
    settings_page(book, results, lookups.checks)
    lookups.add_pages(book, is_searched=bool(scenarios.held.choices))
    return book


def _answer(
    results: Results, story: PlanStory | None, overview: Overview, violations: Sequence[Violation]
) -> Iterator[Sentence]:
    yield from contents.sentences(story) if story else (Sentence(each, tone="error") for each in overview.setbacks)
    yield from (Sentence(f"Limit failed. {each.message}", tone="error") for each in violations[:10])
    if not results.problems.is_empty():
        yield Sentence(f"{remarks.problem_count(results.problems)}: see the sheet Problems.", tone="error")
    if not story and (assumed := remarks.assumed(results)):
        yield Sentence(assumed)
    if not story and (advice := remarks.advice(results, overview)):
        yield Sentence(f"Advice for {advice}")


def _long_tables(results: Results) -> Iterator[Listing]:
    tables = {
        "sensitivity": ((MFU_PERCENT.header(), MFU_PERCENT.name, Display.AMOUNT), sensitivity_fields),
        "capacity": (("Multiple of the budget", "budget_multiple", Display.EXACT), capacity_fields),
    }
    for table, (varied, fields) in tables.items():
        figures = ((field.header(results.currency), field.key, field.display) for field in fields(results.program))
        if (rows := pl.concat(results.table_chunks(table))).height:
            yield Listing(table.capitalize(), rows, [("Scenario", "name", Display.TEXT), varied, *figures])


def _values_page(book: Book, listing: Listing) -> Page:
    """A table that only a run can work out. After an edit its figures go blank, and its text is struck out."""
    frame, columns = listing.frame, []
    for (header, name, _), display in zip(listing.headings, listing.displays(), strict=True):
        if frame.schema[name] == pl.Date:
            frame, display = frame.with_columns((pl.col(name) - DAY_ZERO).dt.total_days()), Display.DATE
        if frame.schema[name] != pl.String:
            columns.append(SheetColumn(header, name, display, formula=unless(IS_EDITED, OWN_VALUE)))
        else:
            is_long = (frame[name].str.len_chars() > _LONGEST_UNWRAPPED).any()
            columns.append(SheetColumn(header, name, display, styles.BODY.but(wraps=is_long)))
    title = re.sub(r"[^\w (),.-]", " ", _SHEET_NAMES.get(listing.title, listing.title))
    name = results_sheet_name(title, book.workbook.sheetnames)
    note = "Blank after any edit, until you run trainbudget on this workbook."
    page = TablePage(book, name, frame, columns, note, ends_in_sum=listing.ends_in_sum).page
    strike_out(page, f"A2:{column_letters(len(columns))}{page.row}", IS_EDITED)
    return page
