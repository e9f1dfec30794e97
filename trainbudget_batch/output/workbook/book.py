"""A workbook under construction, and its writing. The same content gives the same bytes."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import zip_longest
from typing import BinaryIO, Self
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import polars as pl
from openpyxl.cell import Cell as StyledCell
from openpyxl.formatting.rule import Rule
from openpyxl.packaging.core import DocumentProperties
from openpyxl.styles import Font
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.worksheet.pagebreak import Break
from openpyxl.worksheet.properties import Outline, PageSetupProperties
from openpyxl.writer.excel import ExcelWriter

from trainbudget_batch import limits, progress
from trainbudget_batch.errors import OutputError
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.cells import Body, Cell, Column, clean
from trainbudget_batch.output.workbook.styles import LINE_HEIGHT, TALLEST_ROW, CellStyle
from trainbudget_batch.parallel import results_in_order
from trainbudget_batch.read.files.cells import column_letters

_MOST_FITTED_PAGES, _ROWS_TO_PACK_FAST = 32_767, 200
_TOO_LARGE = (
    "The workbook would unpack to over the limit of 2 GB, and could not be read again. "
    "Select fewer scenarios with --where or --top, or write --format csv or --format parquet."
)


class Book:
    def __init__(self, title: str) -> None:
        self.workbook, self.title = openpyxl.Workbook(), title[:200]
        self.workbook.remove(self.workbook.worksheets[0])
        # The saved values are true, and the reader takes this flag to mean that they are placeholders.
        self.workbook.calculation.fullCalcOnLoad = None
        self.workbook.properties = DocumentProperties(creator="trainbudget", title=clean(self.title))
        # The others hold the time of writing.
        self.workbook.properties.__elements__ = ("creator", "title")  # type: ignore[misc]
        self.pages: dict[str, Page] = {}
        self.style_id = cache(self._style_id)

    def _style_id(self, style: CellStyle) -> int:
        cell = StyledCell(self.workbook.worksheets[0], 1, 1)
        style.apply_to(cell)
        return cell.style_id

    def write(self, file: BinaryIO) -> None:
        """openpyxl writes all but the cells, which are then streamed into its sheets."""
        skeleton, size = io.BytesIO(), 0
        ExcelWriter(self.workbook, ZipFile(skeleton, "w")).save()
        pages = {sheet.path.lstrip("/"): self.pages[sheet.title] for sheet in self.workbook.worksheets}
        # Packing tightly would slow a large workbook.
        level = 1 if any(page.row > _ROWS_TO_PACK_FAST for page in pages.values()) else 9
        with ZipFile(skeleton) as parts, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=level) as archive:
            for name in sorted(parts.namelist()):
                content = parts.read(name)
                with archive.open(name, "w") as part:
                    for chunk in pages[name].filled(content) if name in pages else [content]:
                        if (size := size + len(chunk)) >= limits.WORKBOOK_BYTES:
                            raise OutputError(_TOO_LARGE)
                        part.write(chunk)


class Page:
    """A sheet. Rows are added from the top: single ones first, then any number from frames."""

    def __init__(
        self, book: Book, name: str, widths: Sequence[float], levels: Sequence[int] = (), before: str | None = None
    ) -> None:
        """`levels` are the columns' outline levels. The sheet comes last, or else `before` the one of that name."""
        self.book, self.name, self.widths = book, name, widths
        place = book.workbook.sheetnames.index(before) if before else None
        self.sheet = sheet = book.workbook.create_sheet(name, place)
        book.pages[name] = self
        self.row = 0
        """The last one written."""
        self.cells: dict[int, Sequence[Cell]] = {}
        """Of each single row, by its number."""
        self._last_column, self._rows, self._bodies = len(widths), list[str](), list[Body]()
        printed = 0.0
        for at, (width, level) in enumerate(zip_longest(widths, levels, fillvalue=0), 1):
            column = sheet.column_dimensions[column_letters(at)]
            column.width, column.outlineLevel, column.hidden = round(width, 1), int(level), level > 0
            # The button that opens a group stands over the column before it.
            column.collapsed = at < len(levels) and levels[at] > level
            printed += 0 if level else width
        # openpyxl writes this as outlineLevelCol, without which Excel shows no buttons.
        sheet.column_dimensions.max_outline = max(levels, default=0) or None
        sheet.sheet_properties.outlinePr = Outline(summaryRight=False)
        sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
        sheet.sheet_view.showGridLines = False
        sheet.page_setup.paperSize = sheet.PAPERSIZE_A4
        sheet.page_setup.orientation = "landscape" if printed > 140 else "portrait"
        sheet.page_setup.fitToHeight, sheet.page_setup.fitToWidth = 0, math.ceil(printed / 300)
        sheet.page_margins.left = sheet.page_margins.right = 0.4
        sheet.HeaderFooter.oddFooter.center.text = "&A, page &P of &N"

    def add(self, *cells: Cell, height: float = 0) -> int:
        """Gives the row's number. Excel does not fit a row to merged or unopened text, so its lines are estimated."""
        self.row += 1
        self.cells[self.row], xml, column = cells, [], 0
        for cell in cells:
            style_id, first, column = self.book.style_id(cell.style), column + 1, column + cell.span
            start, *others = (f"{column_letters(at)}{self.row}" for at in range(first, column + 1))
            xml += [cell.xml(start, style_id), *(Cell().xml(each, style_id) for each in others)]
            if others:
                self.sheet.merged_cells.add(f"{start}:{others[-1]}")
            lines = 1
            if isinstance(cell.value, str) and cell.style.wraps:
                lines = math.ceil(len(cell.value) / cell.style.letters_in(sum(self.widths[first - 1 : column]) or 46))
            height = max(height, round(lines * LINE_HEIGHT * cell.style.size / 11))
        self._last_column = max(self._last_column, column)
        sized = f' ht="{min(height, TALLEST_ROW):g}" customHeight="1"' if height > LINE_HEIGHT else ""
        self._rows.append(f'<row r="{self.row}"{sized}>{"".join(xml)}</row>')
        return self.row

    def say(self, text: str | None, style: CellStyle = styles.PROSE, formula: str | None = None) -> None:
        self.add(Cell(text, style, formula, span=len(self.widths)))

    def heading(self, text: str) -> None:
        self.add(Cell(text, styles.HEADING), height=32)

    def add_header(self, first: str, *others: str) -> int:
        """Of a column of names and some columns of figures."""
        figures = (Cell(each, styles.HEADER.but(align="right")) for each in others)
        return self.add(Cell(first, styles.HEADER.but(align="left")), *figures, height=22)

    def add_frame(self, frame: pl.DataFrame, columns: Mapping[int, Column]) -> None:
        if frame.height:
            style_ids = {at: self.book.style_id(each.style) for at, each in columns.items()}
            self._bodies.append(Body(frame, columns, style_ids, self.row + 1))
        self.row += frame.height

    def restyle_where(self, cells: str, condition: str, font: Font) -> None:
        rule = Rule("expression", formula=[condition], dxf=DifferentialStyle(font=font))
        self.sheet.conditional_formatting.add(cells, rule)

    def hide(self) -> Self:
        self.sheet.sheet_state, self.sheet.protection.sheet = "hidden", True
        return self

    def break_page(self) -> None:
        self.sheet.row_breaks.append(Break(id=self.row))

    def fit_rows_to_paper(self, rows_a_page: int) -> None:
        """Shrinks the print, so that a few last rows take no page of their own."""
        self.sheet.page_setup.fitToHeight = min(math.ceil(self.row / rows_a_page), _MOST_FITTED_PAGES)

    def filled(self, skeleton: bytes) -> Iterator[bytes]:
        head, tail = re.split(rb"<sheetData\s*/>|<sheetData>.*</sheetData>", skeleton, flags=re.DOTALL)
        extent = f'<dimension ref="A1:{column_letters(self._last_column)}{max(self.row, 1)}"'
        yield re.sub(rb'<dimension ref="[^"]*"', extent.encode(), head) + f"<sheetData>{''.join(self._rows)}".encode()
        writers = [write for body in self._bodies for write in body.writers()]
        # polars releases the GIL, so the next chunks are made while one is packed.
        for at, chunk in enumerate(results_in_order(writers, threads=2)):
            progress.report(f"Writing the sheet {self.name}", at, len(writers))
            yield chunk
        yield b"</sheetData>" + tail
