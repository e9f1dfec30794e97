"""The workbook of an allocation. It holds the scenarios and pools too, so that it is input again."""

import re
from dataclasses import replace
from typing import BinaryIO

from trainbudget_batch import limits
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.output.allocation.story import AllocationStory
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.money import spend_listing
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.checks import UNSOUND, WHY_UNSOUND, any_says
from trainbudget_batch.output.workbook.history import history_page
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.settings import settings_page
from trainbudget_batch.output.workbook.summary_table import add_listing
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, problems_page
from trainbudget_batch.output.workbook.timeline import add_timeline
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

_SENTENCES = ("reason", "advice")
_LEFT_OUT, _BARS = 5, 24


def write_allocation_workbook(story: AllocationStory, overview: Overview, file: BinaryIO) -> None:
    plan, results = story.plan, story.results
    book, lookups = Book(results.title), Lookups(results)
    summary = book.page("Summary", [30, 18, 18, 18, 18, 18])
    listings = [story.teams, story.quotas, story.justification, story.accelerators]
    if progress := story.progress:
        listings[:0] = [progress.teams, progress.scenarios, progress.outside]
    if plan.has_pools:
        listings += [story.left_out, *filter(None, [story.moves]), story.schedule, story.pools, story.outages]
        listings += [story.months, story.gpus_in_use]
    else:
        listings.append(story.schedule)
    listings += [_with_sheet_name(each, at) for at, each in enumerate(story.money)]
    pages = {each.title: _listing_page(book, each) for each in listings if each.frame.height}
    _fill_summary(summary, story, overview, pages)
    problems_page(book, story.problems, limits.DOCUMENT_SCENARIOS)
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


def _add_teams(page: Page, teams: Listing, wanted: tuple[str, ...]) -> None:
    headings = [each for each in teams.headings if each[1] in ("team", *wanted)]
    add_listing(page, replace(teams, headings=headings))


def _fill_summary(page: Page, story: AllocationStory, overview: Overview, pages: dict[str, Page]) -> None:
    results = story.results
    page.add(Cell(results.title[:200], styles.TITLE))
    if (cost := story.totals.get(TOTAL_COST.name)) is not None:
        subject = "The plan" if results.complete else "The plan's valid part"
        page.say(f"{subject} comes to {show(cost, Display.MONEY, results.currency)}.", styles.PROSE.but(bold=True))
    page.say(story.verdict, styles.ALARM.but(colour=styles.GREEN) if story.is_good_news else styles.ALARM)
    if progress := story.progress:
        page.say(progress.sentence())
        for alarm in progress.alarms:
            page.say(alarm, styles.ALARM)
    if not story.problems.is_empty():
        page.say(f"{remarks.problem_count(story.problems)}: see the sheet Problems.", styles.ALARM)
    page.add(Cell(None, styles.ALARM, f'IF({any_says(UNSOUND)},{WHY_UNSOUND},"")', span=len(page.widths)))
    assumed = remarks.assumptions(results)
    for text in (
        *story.other_needs,
        *(text for _, text in story.idle_notes),
        *story.notes[:10],
        *([f"Assumed, since the file does not say: {', '.join(assumed)}."] if assumed else []),
    ):
        page.say(text)
    if progress:
        wanted = ("total_gpu_hours", "spent_gpu_hours", "cost_at_completion", "burn_gpu_hours_per_day", "runs_out")
        _add_teams(page, progress.teams, wanted)
    _add_teams(
        page, story.teams, ("total_gpu_hours", "node_hours", "total_cost", "granted_gpu_hours", "status", "left_out")
    )
    if story.plan.spend.height:
        add_listing(page, spend_listing(story.plan.spend_by("quarter"), results.currency))
    if story.left_out.frame.height:
        page.heading("Left out" + (f": the first {_LEFT_OUT}" if story.left_out.frame.height > _LEFT_OUT else ""))
        for row in story.left_out.frame.head(_LEFT_OUT).iter_rows(named=True):
            page.add(
                Cell(row["name"], styles.TEXT.but(bold=True, wraps=True)),
                Cell(f"{row['reason']} {row['advice']}", styles.TEXT.but(wraps=True), span=5),
            )
    _add_chart(page, story, pages)
    page.heading("How to read these figures")
    for remark in remarks.limits_of_figures(results, overview):
        page.say(remark)
    page.say(
        "The sheet Scenarios is live. The allocation is as written: after an edit there or in Pools, "
        "run trainbudget allocate on this workbook."
    )


def _add_chart(page: Page, story: AllocationStory, pages: dict[str, Page]) -> None:
    listing = story.justification
    count = listing.frame.height - listing.ends_in_sum
    if story.plan.schedule.height:
        add_timeline(page, story.schedule.frame)
    elif count:
        columns = [name for _, name, _ in listing.headings]
        has_nodes = story.totals.get("node_hours") is not None
        measure, title = ("node_hours", "Node-hours") if has_nodes else ("total_gpu_hours", "GPU-hours")
        names, values = (
            charts.cells(pages[listing.title], columns.index(name) + 1, 2, min(count, _BARS) + 1)
            for name in ("name", measure)
        )
        part = f", the first {_BARS}" if count > _BARS else ""
        charts.add_bars(page, f"{title} by run type{part}", title, names, values)
