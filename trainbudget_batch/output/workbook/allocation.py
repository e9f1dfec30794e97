"""The workbook of an allocation. It holds the scenarios and pools too, so that it is input again."""

from typing import BinaryIO

from openpyxl.chart import Reference

from trainbudget_batch import limits
from trainbudget_batch.allocation.story import AllocationStory, Listing
from trainbudget_batch.model.display import Display
from trainbudget_batch.output.workbook import charts, looks
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.history import history_page
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.table import Column, TablePage, problems_page
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

_SENTENCES = ("reason", "advice")
_LEFT_OUT, _BARS, _GANTT_BARS = 5, 24, 50


def write_allocation_workbook(story: AllocationStory, overview: Overview, file: BinaryIO) -> None:
    plan, results = story.plan, story.results
    book, lookups = Book(results.title), Lookups(results)
    summary = book.page("Summary", [30, 18, 18, 18, 18, 18])
    listings = [story.teams, story.justification, story.accelerators]
    if plan.has_pools:
        listings += [story.left_out, story.schedule, story.pools, story.months, story.gpus_in_use]
    pages = {each.title: _listing_page(book, each) for each in listings if each.frame.height}
    _fill_summary(summary, story, overview, pages)
    problems_page(book, plan.problems, limits.DOCUMENT_SCENARIOS)
    ScenarioSheet(book, results, overview, lookups)
    history_page(book, results)
    lookups.add_pages(book)
    book.write(file)


def _listing_page(book: Book, listing: Listing) -> Page:
    wrapping = looks.BODY.but(wraps=True)
    columns = [
        Column(header, name, display, look=wrapping, width=60) if name in _SENTENCES else Column(header, name, display)
        for header, name, display in listing.headings
    ]
    return TablePage(book, listing.title, listing.frame, columns, ends_in_sum=listing.ends_in_sum).page


def _fill_summary(page: Page, story: AllocationStory, overview: Overview, pages: dict[str, Page]) -> None:
    plan, results = story.plan, story.results
    page.add(Cell(results.title[:200], looks.TITLE))
    page.say(story.verdict, looks.ALARM.but(colour=looks.GREEN) if story.is_good_news else looks.ALARM)
    if not plan.problems.is_empty():
        page.say(f"{remarks.problem_count(plan.problems)}: see the sheet Problems.", looks.ALARM)
    assumed = remarks.assumptions(results)
    for text in (
        *(text for _, text in story.idle_notes),
        *plan.notes[:10],
        *([f"Assumed, since the file does not say: {', '.join(assumed)}."] if assumed else []),
    ):
        page.say(text)
    teams = story.teams
    wanted = ("team", "total_gpu_hours", "node_hours", "total_cost", "status", "left_out")
    headings = [each for each in teams.headings if each[1] in wanted]
    page.heading(teams.title)
    page.add(
        *(
            Cell(header, looks.HEADER.but(align="left" if display is Display.TEXT else "right"))
            for header, _, display in headings
        )
    )
    for row in teams.frame.head(_BARS).iter_rows(named=True):
        page.add(*(Cell(row[name], looks.for_display(display)) for _, name, display in headings))
    if story.left_out.frame.height:
        page.heading("Left out" + (f": the first {_LEFT_OUT}" if story.left_out.frame.height > _LEFT_OUT else ""))
        for row in story.left_out.frame.head(_LEFT_OUT).iter_rows(named=True):
            page.add(
                Cell(row["name"], looks.TEXT.but(bold=True, wraps=True)),
                Cell(f"{row['reason']} {row['advice']}", looks.TEXT.but(wraps=True), span=5),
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
    listing, most = (story.schedule, _GANTT_BARS) if story.plan.schedule.height else (story.justification, _BARS)
    count = min(listing.frame.height - listing.ends_in_sum, most)
    if not count:
        return
    names = [name for _, name, _ in listing.headings]
    part = f", the first {count}" if count < listing.frame.height - listing.ends_in_sum else ""

    def cells(name: str) -> Reference:
        return charts.cells(pages[listing.title], names.index(name) + 1, 2, count + 1)

    if story.plan.schedule.height:
        charts.add_bars(
            page,
            f"When each run goes{part}",
            "Days from the start",
            cells("label"),
            cells("length"),
            cells("start_day"),
        )
    else:
        measure, title = (
            ("node_hours", "Node-hours")
            if story.totals.get("node_hours") is not None
            else ("total_gpu_hours", "GPU-hours")
        )
        charts.add_bars(page, f"{title} by run type{part}", title, cells("name"), cells(measure))
