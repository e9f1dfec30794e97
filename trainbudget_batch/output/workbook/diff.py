"""The workbook of a diff. It is a record of one comparison, so it holds values only."""

from typing import BinaryIO

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.compare import long_tables
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.diff.entries import KEY_RESULTS
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, problems_page

_SHEET_ROWS = 1_000_000
_BARS = 12
_NAME, _FIELD, _MEASURE = (
    SheetColumn("Scenario", "name"),
    SheetColumn("Field", "field"),
    SheetColumn("Measure", "measure"),
)
_CHANGE = SheetColumn("Change", "change", Display.MONEY)
_FIGURES = [
    SheetColumn("Old", "old", Display.MONEY),
    SheetColumn("New", "new", Display.MONEY),
    _CHANGE,
    SheetColumn("Change (%)", "percent", Display.MONEY),
]


def write_diff_workbook(story: Story, file: BinaryIO) -> None:
    comparison = story.comparison
    book = Book(f"Changes to {comparison.after.title}")
    changes = long_tables.changes(comparison)[story.ranking]
    _add_summary(book.page("Summary", [40, 20, 20, 20, 14]), story)
    tables = {
        "Changes": (
            changes,
            [_NAME, SheetColumn("Status", "status"), SheetColumn("Old name", "old_name"), _MEASURE, *_FIGURES],
        ),
        "Causes": (long_tables.drivers(comparison), [_NAME, SheetColumn("Cause", "field"), _MEASURE, _CHANGE]),
        "Inputs": (
            long_tables.edited_inputs(comparison),
            [_NAME, _FIELD, SheetColumn("Old", "old"), SheetColumn("New", "new")],
        ),
        "Results": (
            long_tables.moved_results(comparison, [f for f in KEY_RESULTS if f in comparison.fields]),
            [_NAME, _FIELD, *_FIGURES],
        ),
    }
    if moves := story.moves_listing:
        tables[moves.title] = (moves.frame, [SheetColumn(*heading) for heading in moves.headings])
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
            SheetColumn("Rule", "rule"),
            _NAME,
            _FIELD,
            SheetColumn("Value", "value", Display.AMOUNT),
            SheetColumn("Limit", "limit", Display.AMOUNT),
            SheetColumn("In words", "message", style=styles.BODY.but(wraps=True), width=70),
        ]
        TablePage(book, "Limits", pl.DataFrame(rows, schema, orient="row"), columns)
    problems_page(book, story.problems, limits.DOCUMENT_SCENARIOS)
    book.write(file)


def _add_summary(page: Page, story: Story) -> None:
    comparison = story.comparison
    page.add(Cell(f"Changes to {comparison.after.title}"[:200], styles.TITLE))
    page.say(f"{story.title}: {story.tally}", styles.SOFT)
    page.say(
        f"{story.verdict}: {story.reason}",
        styles.ALARM if story.exit_code else styles.ALARM.but(colour=styles.GREEN) if story.is_gated else styles.PROSE,
    )
    page.say(story.headline, styles.PROSE.but(bold=True))
    for note in story.remarks:
        page.say(note, styles.SOFT)
    if comparison.totals:
        page.heading(story.totals_title)
        page.add(*(Cell(text, styles.HEADER) for text in ("Total", "Old", "New", "Change", "Change (%)")))
        for name, delta in comparison.totals.items():
            style = styles.for_display(FIELDS[name].display)
            figures = (Cell(value, style) for value in (delta.old, delta.new, delta.change))
            page.add(
                Cell(FIELDS[name].header(comparison.currency), styles.TEXT),
                *figures,
                Cell(delta.percent, styles.for_display(Display.AMOUNT)),
            )
    largest = story.largest_changes(_BARS)
    title, bars = ("The causes", story.causes[:_BARS]) if story.causes else ("The largest changes", largest)
    if bars:
        axis = f"{story.measure.header(comparison.currency)}, change"
        page.heading(title)
        page.add(Cell("Cause" if story.causes else "Scenario", styles.HEADER), Cell("Change", styles.HEADER))
        rows = [
            page.add(Cell(name, styles.TEXT), Cell(change, styles.for_display(Display.MONEY))) for name, change in bars
        ]
        names, values = (charts.cells(page, column, rows[0], rows[-1]) for column in (1, 2))
        charts.add_bars(page, title, axis, names, values, goes_below_zero=any(change < 0 for _, change in bars))
