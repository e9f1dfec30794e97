"""The workbook of an allocation. It holds the scenarios and pools too, so that it is input again."""

import re
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan import contents
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.timing import runs_listing
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.checks import UNSOUND, WHY_UNSOUND, any_says
from trainbudget_batch.output.workbook.history import history_page
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.settings import settings_page
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, problems_page
from trainbudget_batch.output.workbook.timeline import add_timeline
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

_SENTENCES = ("reason", "advice")


def write_allocation_workbook(story: PlanStory, overview: Overview, file: BinaryIO) -> None:
    results = story.results
    book, lookups = Book(results.title), Lookups(results)
    summary = book.page("Summary", [30, 18, 18, 18, 18, 18])
    listings = [each for section in contents.sections(story) for each in section.listings if each.frame.height]
    for at, each in enumerate(listings):
        _listing_page(book, _with_sheet_name(each, at))
    _fill_summary(summary, story, overview)
    problems_page(book, results.problems, limits.DOCUMENT_SCENARIOS)
    scenarios = ScenarioSheet(book, results, overview, lookups)
    history_page(book, results, lookups.checks)
    settings_page(book, results, lookups.checks)
    lookups.add_pages(book, is_searched=bool(scenarios.choices.variables))
    book.write(file)


def _with_sheet_name(listing: Listing, at: int) -> Listing:
    """A label may be too long for a sheet's name, or hold signs that are not allowed there."""
    return listing if re.fullmatch(r"[\w -]{1,31}", listing.title) else replace(listing, title=f"Subtotals {at + 1}")


def _listing_page(book: Book, listing: Listing) -> Page:
    wrapping = styles.BODY.but(wraps=True)
    columns = [
        SheetColumn(header, name, display, style=wrapping, width=60)
        if name in _SENTENCES
        else SheetColumn(header, name, display)
        for header, name, display in listing.headings
    ]
    return TablePage(book, listing.title, listing.frame, columns, ends_in_sum=listing.ends_in_sum).page


def _fill_summary(page: Page, story: PlanStory, overview: Overview) -> None:
    results = story.results
    page.add(Cell(results.title[:200], styles.TITLE))
    for sentence in contents.sentences(story):
        page.say(str(sentence), styles.ALARM if sentence.tone == "error" else styles.PROSE)
    if not results.problems.is_empty():
        page.say(f"{remarks.problem_count(results.problems)}: see the sheet Problems.", styles.ALARM)
    page.add(Cell(None, styles.ALARM, f'IF({any_says(UNSOUND)},{WHY_UNSOUND},"")', span=len(page.widths)))
    if story.option.schedule.height:
        add_timeline(page, runs_listing(story).frame.with_columns(length=pl.col("end_day") - pl.col("start_day")))
    page.heading("How to read these figures")
    for remark in remarks.limits_of_figures(results, overview):
        page.say(remark)
    page.say(
        "The sheet Scenarios is live. The allocation is as written: after an edit there or in Pools, "
        "run trainbudget allocate on this workbook."
    )
