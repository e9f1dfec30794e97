"""The workbook of a diff. It is a record of one comparison, so it holds values only."""

from typing import BinaryIO

import polars as pl

from trainbudget_batch.compare import long_tables
from trainbudget_batch.model.display import Display
from trainbudget_batch.output.diff.entries import KEY_RESULTS
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import Cell, Column
from trainbudget_batch.output.workbook.table import TablePage, add_first_rows, add_problems

_SHEET_ROWS = 1_000_000
_HEADERS = {"percent": "Change (%)", "old_name": "Old name", "message": "In words"}


def write_diff_workbook(story: Story, file: BinaryIO) -> None:
    comparison, book = story.comparison, Book(story.heading)
    _add_summary(Page(book, "Summary", [40, 20, 20, 20, 14]), story)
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
        add_first_rows(book, name, frame, [_column(each) for each in frame], _SHEET_ROWS)
    if moves := story.moves_listing:
        TablePage(book, moves.title, moves.frame, [Column(*heading) for heading in moves.headings])
    add_problems(book, story.problems)
    book.write(file)


def _column(values: pl.Series) -> Column:
    header = _HEADERS.get(values.name, values.name.capitalize())
    if values.name == "message":
        return Column(header, values.name, style=styles.WRAPPING, width=70)
    return Column(header, values.name, Display.MONEY if values.dtype.is_numeric() else Display.TEXT)


def _add_summary(page: Page, story: Story) -> None:
    comparison, tone = story.comparison, "error" if story.exit_code else "good" if story.is_gated else ""
    page.add(Cell(page.book.title, styles.TITLE))
    page.say(f"{story.title()}: {story.tally}", styles.SOFT)
    page.say(f"{story.verdict}: {story.reason}", styles.TONES.get(tone, styles.PROSE))
    page.say(story.headline, styles.PROSE.but(bold=True))
    for note in story.remarks:
        page.say(note, styles.SOFT)
    if story.totals:
        page.heading(story.totals_table.headers[0])
        page.add_header("Total", "Old", "New", "Change", "Change (%)")
    for label, field, delta in story.totals:
        header = Cell(field.header(comparison.currency).replace(field.label, label), styles.TEXT)
        figures = (Cell(value, styles.for_display(field.display)) for value in (delta.old, delta.new, delta.change))
        page.add(header, *figures, Cell(delta.percent, styles.for_display(Display.AMOUNT)))
