"""A sheet that is one table: a header row, frozen panes, a filter, and a row for each row of a frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input, Number
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.cell_xml import LINE_HEIGHT, XmlColumn
from trainbudget_batch.output.workbook.styles import CellStyle
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, worked_out_header

_HEADER_HEIGHT = 48


@dataclass(frozen=True)
class SheetColumn:
    header: str
    source: str
    """The frame's column."""
    display: Display = Display.TEXT
    style: CellStyle = styles.BODY
    header_style: CellStyle = styles.HEADER
    formula: str | None = None
    text_instead: pl.Expr | None = None
    width: float | None = None
    outline_level: int = 0
    """Above 0, the column is grouped and folded away."""


def input_column(field: Input, currency: str, source: str, text_instead: pl.Expr | None = None) -> SheetColumn:
    display = Display.EXACT if field.display is Display.AMOUNT else field.display
    # As text, so that Excel does not make a date of a name such as 7-1.
    style = styles.INPUT.but(number_format="@") if display is Display.TEXT else styles.INPUT
    header = field.typed_header(currency)
    return SheetColumn(header, source, display, style, styles.INPUT_HEADER, text_instead=text_instead)


def step_column(step: Variable, currency: str) -> SheetColumn:
    """The column of something worked out, under a header that is never read as an input."""
    if not isinstance(step, Field):
        display = {Type.NUMBER: Display.RATE, Type.TEXT: Display.TEXT, Type.FLAG: Display.FLAG}[step.type]
        header = WORKED_OUT_PREFIX + step.name.replace(".", " ")
        return SheetColumn(header, step.name, display, header_style=styles.WORKING_HEADER)
    # A formula with no format of its own would take that of a date that it reads.
    display = Display.RATE if step.display is Display.EXACT else step.display
    header_style = styles.HEADER if step.reads_as_result else styles.WORKING_HEADER
    return SheetColumn(worked_out_header(step, currency), step.name, display, header_style=header_style)


def on_sheet(name: str) -> str:
    """What a reference to that sheet starts with."""
    return f"'{name}'!" if " " in name else f"{name}!"


def as_shown(field: Input, cell: str) -> str:
    """A typed 50% is stored as 0.5 with a percent format. Where CELL cannot tell the format, the row is flagged."""
    if not isinstance(field, Number) or field.unit != "%":
        return cell
    # CELL is volatile, so it is asked only about values that could be a percentage.
    scaled = f'{cell}*IF(LEFT(CELL("format",{cell}))="P",100,1)'
    unknown = f'IF({cell}<1,"unclear",{cell})'
    return f"IF(AND(N({cell})>0,N({cell})<={field.high / 100:g}),IFERROR({scaled},{unknown}),{cell})"


class TablePage:
    def __init__(
        self,
        book: Book,
        name: str,
        frame: pl.DataFrame,
        columns: Sequence[SheetColumn],
        note: str = "",
        *,
        ends_in_sum: bool = False,
    ) -> None:
        """The note stands to the right of the headers, so that the table itself starts at A1."""
        sizes = _sizes(frame, columns)
        widths = [
            column.width or styles.width_for(column.header, column.display, largest, int(longest or 0))
            for column, (_, largest, longest) in zip(columns, sizes, strict=True)
        ]
        self.styles = [
            styles.for_display(column.display, column.style, smallest, largest)
            for column, (smallest, largest, _) in zip(columns, sizes, strict=True)
        ]
        self._columns = columns
        self.page: Page = book.page(name, [*widths, *([46] if note else [])], levels=[c.outline_level for c in columns])
        headers = [Cell(column.header, column.header_style) for column in columns]
        self.page.add(
            *headers, *([Cell(note, styles.SOFT.but(valign="center"))] if note else []), height=_HEADER_HEIGHT
        )
        self.add(frame.head(frame.height - ends_in_sum), dict(enumerate(columns)))
        if ends_in_sum:
            self._write(frame.tail(1), dict(enumerate(columns)), bold=True, fill=styles.PANEL)
        sheet = self.page.sheet
        sheet.freeze_panes = "B2"
        sheet.print_title_rows, sheet.print_title_cols = "1:1", "A:A"

    def add(self, frame: pl.DataFrame, columns: Mapping[int, SheetColumn]) -> None:
        """Rows within the filter. They fill the columns at these positions, which may differ from the table's own."""
        self._write(frame, columns)
        self.page.sheet.auto_filter.ref = f"A1:{column_letters(len(self.styles))}{max(self.page.row, 2)}"

    def _write(self, frame: pl.DataFrame, columns: Mapping[int, SheetColumn], **restyled: Any) -> None:
        body = []
        for at, column in sorted(columns.items()):
            style = (self.styles[at] if column is self._columns[at] else column.style).but(**restyled)
            width = self.page.widths[at]
            value, dtype = pl.col(column.source), frame.schema[column.source]
            height = (
                (value.str.len_chars() / style.letters_in(width)).ceil() * LINE_HEIGHT
                if style.wraps and dtype == pl.String
                else None
            )
            style_id = self.page.book.style_id(style)
            body.append(
                XmlColumn(column_letters(at + 1), style_id, value, dtype, column.formula, column.text_instead, height)
            )
        self.page.add_frame(frame, body)


def _sizes(frame: pl.DataFrame, columns: Sequence[SheetColumn]) -> list[tuple[float | None, ...]]:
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
    wrapping = styles.BODY.but(wraps=True)
    columns = [
        SheetColumn("Kind", "severity"),
        *([SheetColumn("File", "file")] if "file" in problems.columns else []),
        SheetColumn("Where", "where"),
        SheetColumn("Scenario", "name", style=wrapping, width=30),
        SheetColumn("Field", "field"),
        SheetColumn("Typed", "value", style=wrapping, width=16),
        SheetColumn("What is wrong, and the fix", "message", style=wrapping, width=80),
        SheetColumn("Scenarios touched", "count", Display.WHOLE),
    ]
    note = f"The first {most:,} of {problems.height:,}. The JSON has them all." if problems.height > most else ""
    TablePage(book, "Problems", problems.head(most), columns, note).page.sheet.sheet_properties.tabColor = styles.RED
