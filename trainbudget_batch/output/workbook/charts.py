"""Native charts, which follow the cells that they show."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from openpyxl.chart import BarChart, ScatterChart
from openpyxl.chart import data_source as data
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.marker import Marker
from openpyxl.chart.series import Series, SeriesLabel, XYSeries
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText, Text
from openpyxl.chart.title import Title
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import CharacterProperties, Paragraph, ParagraphProperties, RegularTextRun

from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Page
from trainbudget_batch.output.workbook.cells import clean
from trainbudget_batch.read.files.cells import column_letters

_ROW_CM, _SCATTER_ROWS, _MOST_BARS = 0.5, 19, 50
_AXIS_FORMAT = "[<10]General;#,##0"


class Cells(NamedTuple):
    """Cells of one column. A preview or a protected view draws a chart from its own copy of their values."""

    sheet: str
    column: int
    first_row: int
    values: Sequence[Any]

    @classmethod
    def of(cls, page: Page, column: int, rows: range) -> "Cells":
        return cls(page.name, column, rows.start, [page.cells[row][column - 1].value for row in rows])

    @property
    def _address(self) -> str:
        letters = column_letters(self.column)
        return f"'{self.sheet}'!${letters}${self.first_row}:${letters}${self.first_row + len(self.values) - 1}"

    def numbers(self) -> data.NumRef:
        points = [data.NumVal(at, v=v) for at, v in enumerate(self.values) if v is not None and math.isfinite(v)]
        return data.NumRef(self._address, data.NumData(ptCount=len(self.values), pt=points))

    def texts(self) -> data.StrRef:
        points = [data.StrVal(at, clean(text or "")) for at, text in enumerate(self.values)]
        return data.StrRef(self._address, data.StrData(len(points), points))


def add_bars(page: Page, title: str, first_row: int) -> None:
    """Of the page's first two columns, from that row on. Each bar has its value, so there is no axis of values."""
    rows = range(first_row, page.row + 1)[:_MOST_BARS]
    chart = bar_chart(Cells.of(page, 1, rows), [(title, Cells.of(page, 2, rows), styles.BLUE)], "clustered")
    off = dict.fromkeys(("showSerName", "showCatName", "showLegendKey", "showPercent"), False)
    chart.series[0].dLbls = DataLabelList(showVal=True, **off)
    place(page, chart, title, len(rows) + 8)
    chart.y_axis.delete, chart.y_axis.majorGridlines = True, None


def bar_chart(names: Cells, series: list[tuple[str, Cells, str]], grouping: Any) -> Any:
    """Each series has its name, its cells and its colour."""
    chart = BarChart(barDir="bar", grouping=grouping, gapWidth=50, overlap=100)
    for name, values, colour in series:
        bars = Series(tx=SeriesLabel(v=clean(name)), spPr=GraphicalProperties(solidFill=colour), invertIfNegative=False)
        bars.cat, bars.val = data.AxDataSource(strRef=names.texts()), data.NumDataSource(values.numbers())
        chart.series.append(bars)
    chart.x_axis.scaling.orientation, chart.x_axis.tickLblPos, chart.x_axis.tickLblSkip = "maxMin", "low", 1
    # Left alone, the axis starts near the smallest value, and a small gap looks large.
    is_below_zero = any((value or 0) < 0 for _, cells, _ in series for value in cells.values)
    chart.y_axis.crosses, chart.y_axis.scaling.min, chart.legend = "max", None if is_below_zero else 0, None
    return chart


def add_scatter(page: Page, title: str, x_title: str, xs: Cells, y_title: str, ys: Cells) -> None:
    dots = XYSeries(xVal=data.AxDataSource(xs.numbers()), yVal=data.NumDataSource(ys.numbers()))
    dots.spPr = GraphicalProperties(solidFill=styles.BLUE, ln=LineProperties(noFill=True))
    dots.marker = Marker("circle", 8, dots.spPr)
    chart = ScatterChart(scatterStyle="lineMarker", varyColors=False, ser=[dots])
    chart.x_axis.title, chart.x_axis.number_format, chart.x_axis.majorGridlines = _title(x_title), _AXIS_FORMAT, None
    chart.x_axis.scaling.min, chart.y_axis.scaling.min, chart.legend = 0, 0, None
    place(page, chart, title, _SCATTER_ROWS, y_title)


def _title(text: str, size: int = 10) -> Title:
    font = CharacterProperties(sz=size * 100, b=size > 10, solidFill=styles.NAVY)
    paragraph = Paragraph(ParagraphProperties(defRPr=font), r=[RegularTextRun(font, text)])
    return Title(tx=Text(rich=RichText(p=[paragraph])), overlay=False)


def place(page: Page, chart: Any, title: str, rows: int, axis_title: str = "") -> None:
    """Below what the page has so far, and so many rows high."""
    chart.title, chart.y_axis.title = _title(title, 12), _title(axis_title) if axis_title else None
    # openpyxl leaves axes out unless it is told otherwise.
    chart.x_axis.delete = chart.y_axis.delete = False
    chart.y_axis.number_format = _AXIS_FORMAT
    chart.y_axis.majorGridlines.spPr = GraphicalProperties(ln=LineProperties(solidFill="DBE0E8"))
    chart.roundedCorners = chart.visible_cells_only = False
    chart.width, chart.height = 21, rows * _ROW_CM
    page.sheet.add_chart(chart, f"A{page.row + 2}")
    page.row += rows + 1
