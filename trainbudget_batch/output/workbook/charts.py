"""Native charts, which follow the cells that they show."""

from typing import Any

from openpyxl.chart import BarChart, Reference, ScatterChart, Series
from openpyxl.chart.label import DataLabelList
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.chart.text import RichText, Text
from openpyxl.chart.title import Title
from openpyxl.drawing.line import LineProperties
from openpyxl.drawing.text import CharacterProperties, Paragraph, ParagraphProperties, RegularTextRun

from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.book import Page

CHART_ROWS = 19
_ROW_CM = 0.529
_AXIS_FORMAT = "[<10]General;#,##0"


def cells(page: Page, column: int, first_row: int, last_row: int) -> Reference:
    return Reference(page.sheet, min_col=column, min_row=first_row, max_row=last_row)


def add_bars(
    page: Page,
    title: str,
    axis_title: str,
    names: Reference,
    values: Reference,
    starts: Reference | None = None,
    *,
    goes_below_zero: bool = False,
) -> None:
    """With `starts`, each bar floats from its own, as in a waterfall or a Gantt chart."""
    chart = BarChart(barDir="bar", grouping="stacked" if starts else "clustered", gapWidth=50, overlap=100)
    if starts:
        hidden = Series(starts, title="Start")
        hidden.graphicalProperties = GraphicalProperties(noFill=True, ln=LineProperties(noFill=True))
        chart.series.append(hidden)
    shown = Series(values, title=axis_title)
    shown.graphicalProperties = GraphicalProperties(solidFill=looks.BLUE)
    shown.invertIfNegative = False
    if not starts:
        off = dict.fromkeys(("showSerName", "showCatName", "showLegendKey", "showPercent"), False)
        shown.dLbls = DataLabelList(showVal=True, **off)
    chart.series.append(shown)
    chart.set_categories(names)
    chart.x_axis.scaling.orientation = "maxMin"
    chart.x_axis.tickLblPos = "low"
    chart.y_axis.crosses = "max"
    # Left alone, the axis starts near the smallest value, and a small gap looks large.
    chart.y_axis.scaling.min = None if goes_below_zero else 0
    chart.legend = None
    _place(page, chart, title, "", axis_title, max(12, min(len(values) + 8, 60)))


def add_scatter(
    page: Page, title: str, x_title: str, y_title: str, series: list[tuple[str, Reference, Reference, bool]]
) -> None:
    """Each series has its name, its x and y, and whether it is a line."""
    chart = ScatterChart(scatterStyle="lineMarker", varyColors=False)
    for at, (name, xs, ys, is_line) in enumerate(series):
        drawn, colour = Series(ys, xs, title=name), looks.PALETTE[at % len(looks.PALETTE)]
        drawn.smooth = False
        drawn.graphicalProperties = GraphicalProperties(
            ln=LineProperties(solidFill=colour, w=22_000) if is_line else LineProperties(noFill=True)
        )
        drawn.marker.symbol, drawn.marker.size = "none" if is_line else "circle", 8
        drawn.marker.graphicalProperties = GraphicalProperties(solidFill=colour, ln=LineProperties(solidFill=colour))
        if not is_line:
            drawn.graphicalProperties.solidFill = colour
        chart.series.append(drawn)
    chart.x_axis.majorGridlines = None
    chart.x_axis.scaling.min = chart.y_axis.scaling.min = 0
    chart.x_axis.number_format = _AXIS_FORMAT
    if len(series) > 1 and chart.legend:
        chart.legend.position, chart.legend.overlay = "b", False
    else:
        chart.legend = None
    _place(page, chart, title, x_title, y_title, CHART_ROWS)


def _title(text: str, size: int) -> Title:
    font = CharacterProperties(sz=size * 100, b=size > 10, solidFill=looks.NAVY)
    paragraph = Paragraph(pPr=ParagraphProperties(defRPr=font), r=[RegularTextRun(rPr=font, t=text)])
    return Title(tx=Text(rich=RichText(p=[paragraph])), overlay=False)


def _place(page: Page, chart: Any, title: str, x_title: str, y_title: str, rows: int) -> None:
    chart.title = _title(title, 12)
    chart.x_axis.title = _title(x_title, 10) if x_title else None
    chart.y_axis.title = _title(y_title, 10)
    # openpyxl leaves axes out unless it is told otherwise.
    chart.x_axis.delete = chart.y_axis.delete = False
    chart.y_axis.number_format = _AXIS_FORMAT
    chart.y_axis.majorGridlines.spPr = GraphicalProperties(ln=LineProperties(solidFill="DBE0E8"))
    chart.roundedCorners = False
    chart.width, chart.height = 21, rows * _ROW_CM * 0.94
    page.sheet.add_chart(chart, f"A{page.row + 2}")
    page.skip(rows + 1)
