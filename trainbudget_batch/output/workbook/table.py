"""A sheet that is one table: a header row, frozen panes, a filter, and a row for each row of a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field
from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.cell_xml import LINE_HEIGHT, XmlColumn
from trainbudget_batch.output.workbook.looks import Look

_HEADER_HEIGHT = 48


@dataclass(frozen=True)
class Column:
    header: str
    source: str
    """The frame's column."""
    display: Display = Display.TEXT
    look: Look = looks.BODY
    header_look: Look = looks.HEADER
    formula: str | None = None
    text_instead: pl.Expr | None = None
    width: float | None = None


def field_column(field: Field, currency: str, source: str | None = None) -> Column:
    return Column(field.header(currency), source or field.key, field.display)


class TablePage:
    def __init__(
        self,
        book: Book,
        name: str,
        frame: pl.DataFrame,
        columns: Sequence[Column],
        note: str = "",
        *,
        ends_in_sum: bool = False,
    ) -> None:
        """The note stands to the right of the headers, so that the table itself starts at A1."""
        sizes = _sizes(frame, columns)
        widths = [
            column.width or looks.width_for(column.header, column.display, largest, int(longest or 0))
            for column, (_, largest, longest) in zip(columns, sizes, strict=True)
        ]
        self.looks = [
            looks.for_display(column.display, column.look, smallest, largest)
            for column, (smallest, largest, _) in zip(columns, sizes, strict=True)
        ]
        self.page: Page = book.page(name, [*widths, *([46] if note else [])])
        headers = [Cell(column.header, column.header_look) for column in columns]
        self.page.add(*headers, *([Cell(note, looks.SOFT.but(valign="center"))] if note else []), height=_HEADER_HEIGHT)
        self.add(frame.head(frame.height - ends_in_sum), columns, self.looks)
        if ends_in_sum:
            self._write(frame.tail(1), columns, [look.but(bold=True, fill=looks.PANEL) for look in self.looks])
        sheet = self.page.sheet
        sheet.freeze_panes = "B2"
        sheet.print_title_rows, sheet.print_title_cols = "1:1", "A:A"

    def add(self, frame: pl.DataFrame, columns: Sequence[Column], its_looks: Sequence[Look]) -> None:
        """Rows within the filter. They may fill only the first columns."""
        self._write(frame, columns, its_looks)
        self.page.sheet.auto_filter.ref = f"A1:{column_letters(len(self.looks))}{max(self.page.row, 2)}"

    def _write(self, frame: pl.DataFrame, columns: Sequence[Column], its_looks: Sequence[Look]) -> None:
        body = []
        for at, (column, look, width) in enumerate(zip(columns, its_looks, self.page.widths, strict=False), 1):
            value, dtype = pl.col(column.source), frame.schema[column.source]
            height = (
                (value.str.len_chars() / look.letters_in(width)).ceil() * LINE_HEIGHT
                if look.wraps and dtype == pl.String
                else None
            )
            style = self.page.book.style(look)
            body.append(XmlColumn(column_letters(at), style, value, dtype, column.formula, column.text_instead, height))
        self.page.add_frame(frame, body)


def _sizes(frame: pl.DataFrame, columns: Sequence[Column]) -> list[tuple[float | None, ...]]:
    """Of each column: its smallest and largest magnitude, and its longest text."""
    measures = []
    for column in columns:
        value, dtype = pl.col(column.source), frame.schema[column.source]
        size = value.abs().cast(pl.Float64) if dtype.is_numeric() else pl.lit(None, pl.Float64)
        longest = value.str.len_chars().max() if dtype == pl.String else pl.lit(0)
        measures += [pl.when(size > 1e-11).then(size).min(), size.max(), longest]
    row = frame.select(measure.alias(str(at)) for at, measure in enumerate(measures)).row(0)
    return [row[at : at + 3] for at in range(0, len(row), 3)]


def problems_page(book: Book, problems: pl.DataFrame, most: int) -> None:
    if problems.is_empty():
        return
    wrapping = looks.BODY.but(wraps=True)
    columns = [
        Column("Kind", "severity"),
        *([Column("File", "file")] if "file" in problems.columns else []),
        Column("Where", "where"),
        Column("Scenario", "name", look=wrapping, width=30),
        Column("Field", "field"),
        Column("Typed", "value", look=wrapping, width=16),
        Column("What is wrong, and the mend", "message", look=wrapping, width=80),
        Column("Scenarios touched", "count", Display.WHOLE),
    ]
    note = f"The first {most:,} of {problems.height:,}. The JSON has them all." if problems.height > most else ""
    TablePage(book, "Problems", problems.head(most), columns, note).page.sheet.sheet_properties.tabColor = looks.RED
