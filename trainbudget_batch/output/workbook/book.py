"""A workbook under construction, and its writing. The same content gives the same bytes."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO
from xml.sax.saxutils import escape

import openpyxl
import polars as pl
from openpyxl.cell import Cell as StyledCell
from openpyxl.worksheet.pagebreak import Break
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.writer.excel import ExcelWriter

from trainbudget_batch import limits, progress
from trainbudget_batch.errors import OutputError
from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.cell_xml import LINE_HEIGHT, XmlColumn, clean, one_cell, rows_xml
from trainbudget_batch.output.workbook.looks import Look

_ROWS_AT_ONCE = 2_000
_PROPERTIES = (
    '<cp:coreProperties xmlns:cp="http://schemas.openxmlformats.org/package/2006/metadata/core-properties" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title><dc:creator>trainbudget</dc:creator>'
    "</cp:coreProperties>"
)


@dataclass(frozen=True)
class Cell:
    value: float | str | bool | None = None
    look: Look = looks.PLAIN
    formula: str | None = None
    span: int = 1


class Page:
    """A sheet. Rows are added from the top: single ones first, then any number from frames."""

    def __init__(self, book: "Book", name: str, widths: Sequence[float]) -> None:
        self.book = book
        self.name = name
        self.sheet = sheet = book.workbook.create_sheet(name)
        self.row = 0
        """The last one written."""
        self.widths = list(widths)
        self._rows: list[str] = []
        self._bodies: list[tuple[pl.DataFrame, Sequence[XmlColumn], int]] = []
        for at, width in enumerate(widths, 1):
            sheet.column_dimensions[column_letters(at)].width = round(width, 1)
        sheet.sheet_view.showGridLines = False
        sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
        sheet.page_setup.paperSize = sheet.PAPERSIZE_A4
        sheet.page_setup.orientation = "landscape" if sum(widths) > 140 else "portrait"
        sheet.page_setup.fitToHeight, sheet.page_setup.fitToWidth = 0, math.ceil(sum(widths) / 230)
        sheet.page_margins.left = sheet.page_margins.right = 0.4
        sheet.page_margins.top = sheet.page_margins.bottom = 0.7
        assert sheet.oddFooter is not None
        sheet.oddFooter.center.text = "&A, page &P of &N"

    def add(self, *cells: Cell, height: float | None = None) -> int:
        """Gives the row's number."""
        self.row += 1
        xml, column, needed = [], 1, 0.0
        for cell in cells:
            style, last = self.book.style(cell.look), column + cell.span - 1
            xml.append(one_cell(f"{column_letters(column)}{self.row}", style, cell.value, cell.formula))
            xml += [
                one_cell(f"{column_letters(at)}{self.row}", style, None, None) for at in range(column + 1, last + 1)
            ]
            if cell.span > 1:
                self.sheet.merged_cells.add(f"{column_letters(column)}{self.row}:{column_letters(last)}{self.row}")
            needed = max(needed, _height(cell, sum(self.widths[column - 1 : last])))
            column = last + 1
        height = height or min(needed, 300)
        sized = f' ht="{height:g}" customHeight="1"' if height > LINE_HEIGHT else ""
        self._rows.append(f'<row r="{self.row}"{sized}>{"".join(xml)}</row>')
        return self.row

    def say(self, text: str, look: Look = looks.PROSE, span: int = 0) -> None:
        self.add(Cell(text, look, span=span or len(self.widths)))

    def heading(self, text: str) -> None:
        self.add(Cell(text, looks.HEADING), height=32)

    def start_new_paper(self) -> None:
        self.sheet.row_breaks.append(Break(id=self.row))

    def skip(self, rows: int = 1) -> None:
        self.row += rows

    def add_frame(self, frame: pl.DataFrame, columns: Sequence[XmlColumn]) -> None:
        self._bodies.append((frame, columns, self.row + 1))
        self.row += frame.height

    def chunks(self) -> Iterator[bytes]:
        yield "".join(self._rows).encode()
        for frame, columns, first_row in self._bodies:
            for start in range(0, frame.height, _ROWS_AT_ONCE):
                progress.report(f"Writing the sheet {self.name}", first_row + start, self.row)
                text = io.BytesIO()
                rows = rows_xml(frame.slice(start, _ROWS_AT_ONCE), columns, first_row + start)
                rows.write_csv(text, include_header=False, quote_style="never")
                yield text.getvalue()

    @property
    def extent(self) -> str:
        return f"A1:{column_letters(len(self.widths))}{max(self.row, 1)}"


def _height(cell: Cell, width: float) -> float:
    """Excel does not fit a row to merged or unopened text, so the lines are estimated."""
    per_line = cell.look.letters_in(width)
    lines = math.ceil(len(cell.value) / per_line) if isinstance(cell.value, str) and cell.look.wraps else 1
    return round(max(lines, 1) * LINE_HEIGHT * cell.look.size / 11)


class Book:
    def __init__(self, title: str) -> None:
        self.workbook = openpyxl.Workbook()
        self.workbook.remove(self.workbook.worksheets[0])
        # The saved values are true, and the reader takes this flag to mean that they are placeholders.
        self.workbook.calculation.fullCalcOnLoad = None
        self._title = title
        self._pages: list[Page] = []
        self._styles: dict[Look, int] = {}

    def page(self, name: str, widths: Sequence[float], *, at: int | None = None) -> Page:
        page = Page(self, name, widths)
        if at is not None:
            self.workbook.move_sheet(name, at - len(self._pages))
        self._pages.insert(len(self._pages) if at is None else at, page)
        return page

    def style(self, look: Look) -> int:
        if look not in self._styles:
            cell = StyledCell(self.workbook.worksheets[0], 1, 1)
            look.apply_to(cell)
            self._styles[look] = cell.style_id
        return self._styles[look]

    def write(self, file: BinaryIO) -> None:
        skeleton = io.BytesIO()
        ExcelWriter(self.workbook, zipfile.ZipFile(skeleton, "w")).save()
        pages = {f"xl/worksheets/sheet{at}.xml": page for at, page in enumerate(self._pages, 1)}
        with (
            zipfile.ZipFile(skeleton) as parts,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            size = 0
            for name in sorted(parts.namelist()):
                content = parts.read(name)
                if name == "docProps/core.xml":
                    content = _PROPERTIES.format(escape(clean(self._title)[:200])).encode()
                with archive.open(name, "w") as part, ThreadPoolExecutor(1) as packer:
                    packed: Future[int] | None = None
                    # zlib packs one chunk while polars makes the next.
                    for chunk in _filled(content, pages[name]) if name in pages else [content]:
                        size += len(chunk)
                        _refuse_past_limit(size)
                        if packed:
                            packed.result()
                        packed = packer.submit(part.write, chunk)
                    if packed:
                        packed.result()


def _filled(skeleton: bytes, page: Page) -> Iterator[bytes]:
    head, tail = re.split(rb"<sheetData\s*/>|<sheetData>.*</sheetData>", skeleton, flags=re.DOTALL)
    yield re.sub(rb'<dimension ref="[^"]*"', f'<dimension ref="{page.extent}"'.encode(), head) + b"<sheetData>"
    yield from page.chunks()
    yield b"</sheetData>" + tail


def _refuse_past_limit(size: int) -> None:
    if size >= limits.WORKBOOK_BYTES:
        raise OutputError(
            "The workbook would unpack to over the limit of 2 GB, and could not be read again. "
            "Select fewer scenarios with --where or --top, or write --format csv or --format parquet."
        )
