"""A sheet that is one table: a header row, frozen panes, a filter, and a row for each row of a frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input, Number
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import Cell, Column
from trainbudget_batch.output.workbook.validation import Validation
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, label_columns, worked_out_header
from trainbudget_batch.results.as_typed import TypedRows

SPARE_ROWS = 1_000
"""Below a table, for the rows that a user adds."""
_NOTE_WIDTH, _WIDEST = 46, 60


def input_column(field: Input, currency: str, source: str, text_instead: pl.Expr | None = None) -> Column:
    display = Display.EXACT if field.display is Display.AMOUNT else field.display
    # As text, so that Excel does not make a date of a name such as 7-1.
    style = styles.INPUT.but(number_format="@") if display is Display.TEXT else styles.INPUT
    header = field.typed_header(currency)
    return Column(header, source, display, style, styles.INPUT_HEADER, None, text_instead, Validation(field))


def name_and_labels(rows: TypedRows) -> list[Column]:
    name, headers = input_column(NAME, "", "name"), label_columns(rows.labels)
    return [name, *(replace(name, header=header, source=rows.labels[label]) for label, header in headers.items())]


def working_column(name: str, source: str, display: Display) -> Column:
    """Its header is never read as an input."""
    return Column(WORKED_OUT_PREFIX + name, source, display, header_style=styles.WORKING_HEADER)


def step_column(step: Variable, currency: str) -> Column:
    if not isinstance(step, Field):
        display = {Type.NUMBER: Display.RATE, Type.TEXT: Display.TEXT, Type.FLAG: Display.FLAG}[step.type]
        return working_column(step.name.replace(".", " "), step.name, display)
    # A formula with no format of its own would take that of a date that it reads.
    display = Display.RATE if step.display is Display.EXACT else step.display
    header_style = styles.HEADER if step.reads_as_result else styles.WORKING_HEADER
    return Column(worked_out_header(step, currency), step.name, display, header_style=header_style)


def as_shown(field: Input, cell: str) -> str:
    """A typed 50% is stored as 0.5 with a percent format. Where CELL cannot tell the format, the row is flagged."""
    if not isinstance(field, Number) or field.unit != "%":
        return cell
    # CELL is volatile, so it is asked only about values that could be a percentage.
    scaled = f'{cell}*IF(LEFT(CELL("format",{cell}))="P",100,1)'
    unknown = f'IF({cell}<1,"unclear",{cell})'
    return f"IF(AND(N({cell})>0,N({cell})<={field.high / 100:g}),IFERROR({scaled},{unknown}),{cell})"


class TablePage(Page):
    def __init__(
        self,
        book: Book,
        name: str,
        frame: pl.DataFrame,
        columns: Sequence[Column],
        note: str = "",
        *,
        before: str | None = None,
        ends_in_sum: bool = False,
    ) -> None:
        """The note stands to the right of the headers, so that the table itself starts at A1."""
        self.frame, self.columns = frame, {at: _fitted(c, frame[c.source]) for at, c in enumerate(columns, 1)}
        widths = [each.width for each in self.columns.values()]
        super().__init__(book, name, widths, [each.outline_level for each in columns], before)
        headers = (Cell(each.header, each.header_style) for each in columns)
        self.add(*headers, *[Cell(note, styles.SOFT.but(valign="center"))] * bool(note), height=48)
        self.add_frame(frame.head(frame.height - ends_in_sum), self.columns)
        self.filter_rows()
        if ends_in_sum:
            bold = {at: replace(c, style=c.style.but(bold=True, fill=styles.PANEL)) for at, c in self.columns.items()}
            self.add_frame(frame.tail(1), bold)
        for at, column in self.columns.items():
            if column.validation:
                cells = f"{column_letters(at)}2:{column_letters(at)}{self.row + SPARE_ROWS}"
                column.validation.add_to(self.sheet, cells)
        sheet = self.sheet
        sheet.freeze_panes, sheet.print_title_rows, sheet.print_title_cols = "B2", "1:1", "A:A"
        sheet.HeaderFooter.oddHeader.left.text, sheet.HeaderFooter.oddHeader.left.size = "&B&A", 14
        if note:
            sheet.column_dimensions[column_letters(len(columns) + 1)].width = _NOTE_WIDTH
            sheet.print_area = f"A1:{column_letters(len(columns))}{self.row}"

    def filter_rows(self) -> None:
        self.sheet.auto_filter.ref = f"A1:{column_letters(len(self.columns))}{max(self.row, 2)}"


def _fitted(column: Column, values: pl.Series) -> Column:
    """With a format and a width that suit the values. A number has room to grow tenfold, so an edit shows no ###."""
    sizes = values.abs() if values.dtype.is_numeric() else pl.Series([1])
    smallest, largest = (cast(float, each or 1) for each in (sizes.filter(sizes > 1e-11).min(), sizes.max()))
    digits = len(f"{10 * largest:,.0f}" if largest < 1e15 else "1.000E+15") + 3 * (column.display is not Display.WHOLE)
    content = cast(int, values.str.len_chars().max() or 1) if values.dtype == pl.String else digits
    header = max(len(column.header) / 2.1, *map(len, column.header.split()), 6)
    width = column.width or min(max(content + 3, header + 4), _WIDEST)
    return replace(column, style=styles.for_display(column.display, column.style, smallest, largest), width=width)


def add_problems(book: Book, problems: pl.DataFrame) -> None:
    if problems.is_empty():
        return
    columns = [
        Column("Kind", "severity"),
        *([Column("File", "file")] if "file" in problems.columns else []),
        Column("Where", "where"),
        Column("Scenario", "name", style=styles.WRAPPING, width=30),
        Column("Field", "field"),
        Column("Typed", "value", style=styles.WRAPPING, width=16),
        Column("What is wrong, and the fix", "message", style=styles.WRAPPING, width=80),
        Column("Scenarios touched", "count", Display.WHOLE),
    ]
    page = add_first_rows(book, "Problems", problems, columns, limits.DOCUMENT_SCENARIOS)
    page.sheet.sheet_properties.tabColor = styles.RED


def add_first_rows(book: Book, name: str, frame: pl.DataFrame, columns: Sequence[Column], most: int) -> Page:
    note = f"The first {most:,} of {frame.height:,} rows. The JSON has them all." if frame.height > most else ""
    return TablePage(book, name, frame.head(most), columns, note)
