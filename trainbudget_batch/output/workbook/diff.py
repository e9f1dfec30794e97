"""The workbook of a diff. It is a record of one comparison, so it holds values only."""

from typing import BinaryIO

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.compare import long_tables
from trainbudget_batch.model.display import Display
from trainbudget_batch.output.diff.entries import KEY_RESULTS
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, problems_page

_SHEET_ROWS = 1_000_000
_BARS = 12
_HEADERS = {"percent": "Change (%)", "old_name": "Old name", "message": "In words"}


def write_diff_workbook(story: Story, file: BinaryIO) -> None:
    comparison, book = story.comparison, Book(story.heading)
    _add_summary(book.page("Summary", [40, 20, 20, 20, 14]), story)
    always = {
        "Changes": long_tables.changes(comparison)[story.ranking].select("name", pl.exclude("name")),
        "Causes": long_tables.drivers(comparison),
        "Inputs": long_tables.edited_inputs(comparison),
        "Results": long_tables.moved_results(comparison, KEY_RESULTS),
    }
    where_any = {
        "Other lines": long_tables.other_lines(comparison).drop([] if comparison.has_options else "option"),
        "Tables": long_tables.edited_tables(comparison),
        "Limits": pl.DataFrame(story.violations, infer_schema_length=None).drop("count", strict=False),
    }
    for name, frame in (always | {name: frame for name, frame in where_any.items() if frame.height}).items():
        note = f"The first {_SHEET_ROWS:,} of {frame.height:,} rows. The JSON has them all."
        columns = [_column(each) for each in frame]
        TablePage(book, name, frame.head(_SHEET_ROWS), columns, note if frame.height > _SHEET_ROWS else "")
    if moves := story.moves_listing:
        TablePage(book, moves.title, moves.frame, [SheetColumn(*heading) for heading in moves.headings])
    problems_page(book, story.problems, limits.DOCUMENT_SCENARIOS)
    book.write(file)


def _column(values: pl.Series) -> SheetColumn:
    header = _HEADERS.get(values.name, values.name.capitalize())
    if values.name == "message":
        return SheetColumn(header, values.name, style=styles.BODY.but(wraps=True), width=70)
    return SheetColumn(header, values.name, Display.MONEY if values.dtype.is_numeric() else Display.TEXT)


def _add_summary(page: Page, story: Story) -> None:
    comparison = story.comparison
    page.add(Cell(story.heading[:200], styles.TITLE))
    page.say(f"{story.title()}: {story.tally}", styles.SOFT)
    page.say(
        f"{story.verdict}: {story.reason}",
        styles.ALARM if story.exit_code else styles.ALARM.but(colour=styles.GREEN) if story.is_gated else styles.PROSE,
    )
    page.say(story.headline, styles.PROSE.but(bold=True))
    for note in story.remarks:
        page.say(note, styles.SOFT)
    if story.totals:
        page.heading(story.totals_title)
        page.add(*(Cell(text, styles.HEADER) for text in ("Total", "Old", "New", "Change", "Change (%)")))
        for label, field, delta in story.totals:
            style = styles.for_display(field.display)
            figures = (Cell(value, style) for value in (delta.old, delta.new, delta.change))
            page.add(
                Cell(field.header(comparison.currency).replace(field.label, label), styles.TEXT),
                *figures,
                Cell(delta.percent, styles.for_display(Display.AMOUNT)),
            )
    for title, bars in [each for each in story.bars(_BARS).items() if each[1]][:1]:
        axis = f"{comparison.measure.header(comparison.currency)}, change"
        page.heading(title)
        page.add(Cell("Name", styles.HEADER), Cell("Change", styles.HEADER))
        rows = [
            page.add(Cell(name, styles.TEXT), Cell(change, styles.for_display(Display.MONEY))) for name, change in bars
        ]
        names, values = (charts.cells(page, column, rows[0], rows[-1]) for column in (1, 2))
        charts.add_bars(page, title, axis, names, values, goes_below_zero=any(change < 0 for _, change in bars))
