"""The workbook of a diff. It is a record of one comparison, so it holds values only."""

from typing import BinaryIO

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.compare import long_tables
from trainbudget_batch.compare.entries import KEY_RESULTS
from trainbudget_batch.compare.story import Story
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.workbook import charts, looks
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.table import Column, TablePage, problems_page

_SHEET_ROWS = 1_000_000
_BARS = 12
_NAME, _FIELD, _MEASURE = Column("Scenario", "name"), Column("Field", "field"), Column("Measure", "measure")
_CHANGE = Column("Change", "change", Display.MONEY)
_FIGURES = [
    Column("Old", "old", Display.MONEY),
    Column("New", "new", Display.MONEY),
    _CHANGE,
    Column("Change (%)", "percent", Display.MONEY),
]


def write_diff_workbook(story: Story, file: BinaryIO) -> None:
    comparison = story.comparison
    book = Book(f"Changes to {comparison.after.title}")
    changes = long_tables.changes(comparison)[story.ranking]
    _add_summary(book.page("Summary", [40, 20, 20, 20, 14]), story)
    tables = {
        "Changes": (changes, [_NAME, Column("Status", "status"), Column("Old name", "old_name"), _MEASURE, *_FIGURES]),
        "Causes": (long_tables.drivers(comparison), [_NAME, Column("Cause", "field"), _MEASURE, _CHANGE]),
        "Inputs": (long_tables.edited_inputs(comparison), [_NAME, _FIELD, Column("Old", "old"), Column("New", "new")]),
        "Results": (
            long_tables.moved_results(comparison, [f for f in KEY_RESULTS if f in comparison.fields]),
            [_NAME, _FIELD, *_FIGURES],
        ),
    }
    for name, (frame, columns) in tables.items():
        note = (
            f"The first {_SHEET_ROWS:,} of {frame.height:,} rows. The JSON has them all."
            if frame.height > _SHEET_ROWS
            else ""
        )
        TablePage(book, name, frame.head(_SHEET_ROWS), columns, note)
    if story.violations:
        rows = [(each.rule, each.name, each.field, each.value, each.limit, each.message) for each in story.violations]
        schema = {
            "rule": pl.String,
            "name": pl.String,
            "field": pl.String,
            "value": pl.Float64,
            "limit": pl.Float64,
            "message": pl.String,
        }
        columns = [
            Column("Rule", "rule"),
            _NAME,
            _FIELD,
            Column("Value", "value", Display.AMOUNT),
            Column("Limit", "limit", Display.AMOUNT),
            Column("In words", "message", look=looks.BODY.but(wraps=True), width=70),
        ]
        TablePage(book, "Limits", pl.DataFrame(rows, schema, orient="row"), columns)
    problems_page(book, story.problems, limits.DOCUMENT_SCENARIOS)
    book.write(file)


def _add_summary(page: Page, story: Story) -> None:
    comparison = story.comparison
    page.add(Cell(f"Changes to {comparison.after.title}"[:200], looks.TITLE))
    page.say(f"{story.title}: {story.tally}", looks.SOFT)
    page.say(
        f"{story.verdict}: {story.reason}", looks.ALARM if story.exit_code else looks.ALARM.but(colour=looks.GREEN)
    )
    page.say(story.headline, looks.PROSE.but(bold=True))
    for note in story.notes:
        page.say(note, looks.SOFT)
    if comparison.totals:
        page.heading(story.totals_title)
        page.add(*(Cell(text, looks.HEADER) for text in ("Total", "Old", "New", "Change", "Change (%)")))
        for name, delta in comparison.totals.items():
            look = looks.for_display(FIELDS[name].display)
            figures = (Cell(value, look) for value in (delta.old, delta.new, delta.change))
            page.add(
                Cell(FIELDS[name].header(comparison.currency), looks.TEXT),
                *figures,
                Cell(delta.percent, looks.for_display(Display.AMOUNT)),
            )
    largest = story.largest_changes(_BARS)
    title, bars = ("The causes", story.causes[:_BARS]) if story.causes else ("The largest changes", largest)
    if bars:
        axis = f"{story.measure.header(comparison.currency)}, change"
        page.heading(title)
        page.add(Cell("Cause" if story.causes else "Scenario", looks.HEADER), Cell("Change", looks.HEADER))
        rows = [
            page.add(Cell(name, looks.TEXT), Cell(change, looks.for_display(Display.MONEY))) for name, change in bars
        ]
        names, values = (charts.cells(page, column, rows[0], rows[-1]) for column in (1, 2))
        charts.add_bars(page, title, axis, names, values, goes_below_zero=any(change < 0 for _, change in bars))
