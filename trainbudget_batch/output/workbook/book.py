"""A workbook under construction, and its writing. The same content gives the same bytes."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape, unescape
from itertools import zip_longest
from typing import Any, BinaryIO

import openpyxl
import polars as pl
from openpyxl.cell import Cell as StyledCell
from openpyxl.utils.cell import range_to_tuple
from openpyxl.worksheet.pagebreak import Break
from openpyxl.worksheet.properties import Outline, PageSetupProperties
from openpyxl.writer.excel import ExcelWriter

from trainbudget_batch import limits, progress
from trainbudget_batch.errors import OutputError
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.cell_xml import LINE_HEIGHT, XmlColumn, chunk_writers, clean, one_cell
from trainbudget_batch.output.workbook.styles import CellStyle
from trainbudget_batch.parallel import results_in_order
from trainbudget_batch.read.files.cells import column_letters

_DEFAULT_WIDTH = 9
_MOST_FITTED_PAGES = 32_767
_CHART_SOURCE = re.compile("<(?P<kind>num|str)Ref><f>(?P<range>[^<]+)</f>")
_PROPERTIES = (
    '<cp:coreProperties xmlns:cp="http://schemas.openxmlformats.org/package/2006/metadata/core-properties" '
    'xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title><dc:creator>trainbudget</dc:creator>'
    "</cp:coreProperties>"
)


@dataclass(frozen=True)
class Cell:
    value: float | str | bool | None = None
    style: CellStyle = styles.PLAIN
    formula: str | None = None
    span: int = 1


class Page:
    """A sheet. Rows are added from the top: single ones first, then any number from frames."""

    def __init__(self, book: "Book", name: str, widths: Sequence[float], levels: Sequence[int]) -> None:
        self.book = book
        self.name = name
        self.sheet = sheet = book.workbook.create_sheet(name)
        self.row = 0
        """The last one written."""
        self.widths = list(widths)
        self._last_column = len(widths)
        self._rows: list[str] = []
        self._values: dict[tuple[int, int], Any] = {}
        self._bodies: list[tuple[pl.DataFrame, Sequence[XmlColumn], int]] = []
        for at, width in enumerate(widths, 1):
            sheet.column_dimensions[column_letters(at)].width = round(width, 1)
        self._fold(levels)
        printed = sum(width for width, level in zip_longest(widths, levels) if not level)
        sheet.sheet_view.showGridLines = False
        sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
        sheet.page_setup.paperSize = sheet.PAPERSIZE_A4
        sheet.page_setup.orientation = "landscape" if printed > 140 else "portrait"
        sheet.page_setup.fitToHeight, sheet.page_setup.fitToWidth = 0, math.ceil(printed / 300)
        sheet.page_margins.left = sheet.page_margins.right = 0.4
        sheet.page_margins.top = sheet.page_margins.bottom = 0.7
        assert sheet.oddFooter is not None
        sheet.oddFooter.center.text = "&A, page &P of &N"

    def _fold(self, levels: Sequence[int]) -> None:
        """The button that opens a group stands over the column before it."""
        for at, level in enumerate(levels, 1):
            dimension = self.sheet.column_dimensions[column_letters(at)]
            dimension.outlineLevel, dimension.hidden = level, level > 0
            dimension.collapsed = at < len(levels) and levels[at] > level
        # openpyxl writes this as outlineLevelCol, without which Excel shows no buttons.
        self.sheet.column_dimensions.max_outline = max(levels, default=0) or None
        self.sheet.sheet_properties.outlinePr = Outline(summaryRight=False)

    def hide_columns(self, numbers: Sequence[int]) -> None:
        for at in numbers:
            self.sheet.column_dimensions[column_letters(at)].hidden = True

    def values(self, column: int, first_row: int, last_row: int) -> list[Any]:
        """What was written in these cells, for a chart to keep."""
        for frame, columns, top in self._bodies:
            if top <= first_row < top + frame.height:
                value = next(each.value for each in columns if each.letters == column_letters(column))
                return frame.slice(first_row - top, last_row - first_row + 1).select(value).to_series().to_list()
        return [self._values.get((row, column)) for row in range(first_row, last_row + 1)]

    def add(self, *cells: Cell, height: float | None = None) -> int:
        """Gives the row's number."""
        self.row += 1
        xml, column, needed = [], 1, 0.0
        for cell in cells:
            style_id, last = self.book.style_id(cell.style), column + cell.span - 1
            xml.append(one_cell(f"{column_letters(column)}{self.row}", style_id, cell.value, cell.formula))
            xml += [
                one_cell(f"{column_letters(at)}{self.row}", style_id, None, None) for at in range(column + 1, last + 1)
            ]
            self._values[self.row, column] = cell.value
            if cell.span > 1:
                self.sheet.merged_cells.add(f"{column_letters(column)}{self.row}:{column_letters(last)}{self.row}")
            needed = max(needed, _height(cell, sum(self.widths[column - 1 : last]) or _DEFAULT_WIDTH))
            column = last + 1
        self._last_column = max(self._last_column, column - 1)
        height = height or min(needed, 300)
        sized = f' ht="{height:g}" customHeight="1"' if height > LINE_HEIGHT else ""
        self._rows.append(f'<row r="{self.row}"{sized}>{"".join(xml)}</row>')
        return self.row

    def say(self, text: str, style: CellStyle = styles.PROSE) -> None:
        self.add(Cell(text, style, span=len(self.widths)))

    def heading(self, text: str) -> None:
        self.add(Cell(text, styles.HEADING), height=32)

    def break_page(self) -> None:
        self.sheet.row_breaks.append(Break(id=self.row))

    def fit_rows_to_paper(self, rows_a_page: int) -> None:
        """Shrinks the print, so that a few last rows take no page of their own."""
        self.sheet.page_setup.fitToHeight = min(math.ceil(self.row / rows_a_page), _MOST_FITTED_PAGES)

    def skip(self, rows: int = 1) -> None:
        self.row += rows

    def add_frame(self, frame: pl.DataFrame, columns: Sequence[XmlColumn]) -> None:
        self._bodies.append((frame, columns, self.row + 1))
        self.row += frame.height

    def chunks(self) -> Iterator[bytes]:
        yield "".join(self._rows).encode()
        writers = [write for body in self._bodies if body[0].height for write in chunk_writers(*body)]
        # polars releases the GIL, so the next chunks are made while one is packed.
        for at, chunk in enumerate(results_in_order(writers, threads=2)):
            progress.report(f"Writing the sheet {self.name}", at, len(writers))
            yield chunk

    @property
    def extent(self) -> str:
        return f"A1:{column_letters(self._last_column)}{max(self.row, 1)}"


def _height(cell: Cell, width: float) -> float:
    """Excel does not fit a row to merged or unopened text, so the lines are estimated."""
    per_line = cell.style.letters_in(width)
    lines = math.ceil(len(cell.value) / per_line) if isinstance(cell.value, str) and cell.style.wraps else 1
    return round(max(lines, 1) * LINE_HEIGHT * cell.style.size / 11)


class Book:
    def __init__(self, title: str) -> None:
        self.workbook = openpyxl.Workbook()
        self.workbook.remove(self.workbook.worksheets[0])
        # The saved values are true, and the reader takes this flag to mean that they are placeholders.
        self.workbook.calculation.fullCalcOnLoad = None
        self._title = title
        self._pages: list[Page] = []
        self._style_ids: dict[CellStyle, int] = {}

    def page(self, name: str, widths: Sequence[float], *, at: int | None = None, levels: Sequence[int] = ()) -> Page:
        page = Page(self, name, widths, levels)
        self._pages.append(page)
        if at is not None:
            self.move(page, at)
        return page

    def move(self, page: Page, at: int) -> None:
        self.workbook.move_sheet(page.name, at - self._pages.index(page))
        self._pages.insert(at, self._pages.pop(self._pages.index(page)))

    def page_named(self, name: str) -> Page | None:
        return next((page for page in self._pages if page.name == name), None)

    def style_id(self, style: CellStyle) -> int:
        if style not in self._style_ids:
            cell = StyledCell(self.workbook.worksheets[0], 1, 1)
            style.apply_to(cell)
            self._style_ids[style] = cell.style_id
        return self._style_ids[style]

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
                if name.startswith("xl/charts/"):
                    content = _CHART_SOURCE.sub(self._with_cached_values, content.decode()).encode()
                with archive.open(name, "w") as part:
                    for chunk in _filled(content, pages[name]) if name in pages else [content]:
                        size += len(chunk)
                        _refuse_past_limit(size)
                        part.write(chunk)

    def _with_cached_values(self, source: re.Match[str]) -> str:
        """A preview or a protected view draws a chart from its own copy of the cells."""
        name, (column, first, _, last) = range_to_tuple(unescape(source["range"]))
        page, kind = self.page_named(name), source["kind"]
        assert page and column and first and last
        values = page.values(column, first, last)
        points = "".join(
            f'<pt idx="{at}"><v>{escape(clean(str(value))[:255])}</v></pt>'
            for at, value in enumerate(values)
            if isinstance(value, str) or (value is not None and math.isfinite(value))
        )
        return f'{source[0]}<{kind}Cache><ptCount val="{len(values)}"/>{points}</{kind}Cache>'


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
