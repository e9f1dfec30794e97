"""A schedule as Gantt charts: a bar for every run, in its team's colour."""

import math
from itertools import cycle

import polars as pl
from openpyxl.chart.legend import Legend
from openpyxl.chart.shapes import GraphicalProperties
from openpyxl.drawing.line import LineProperties

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.output.plan.story import NO_TEAM
from trainbudget_batch.output.plan.timing import run_label
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Page
from trainbudget_batch.output.workbook.cells import Cell
from trainbudget_batch.output.workbook.checks import Checks

_BARS_A_CHART, _MOST_BARS = 50, 5_000


def add_timeline(page: Page, option: Option, checks: Checks) -> None:
    """More than one chart's worth of runs get a sheet of their own."""
    runs = option.schedule.sort("start_day", maintain_order=True)
    runs = runs.with_columns(pl.col("team").fill_null(NO_TEAM), label=run_label())
    colours, last_day = dict(zip(sorted(set(runs["team"])), cycle(styles.PALETTE))), math.ceil(max(runs["end_day"]))
    if runs.height > _BARS_A_CHART:
        page.say(f"The sheet Timeline draws the first {min(runs.height, _MOST_BARS):,} of the {runs.height:,} runs.")
        page, runs = Page(page.book, "Timeline", page.widths), runs.head(_MOST_BARS)
    data, parts = Page(page.book, "Chart data", [16]).hide(), math.ceil(runs.height / _BARS_A_CHART)
    for number, some in enumerate(runs.iter_slices(math.ceil(runs.height / parts)), 1):
        teams, rows = sorted(set(some["team"])), range(data.row + 1, data.row + 1 + some.height)
        for name, team, start, end in some.select("label", "team", "start_day", "end_day").rows():
            days = (start, *(end - start if each == team else None for each in teams))
            data.add(Cell(name), *(checks.figure(Cell(each)) for each in days))
        names, starts, *lengths = (charts.Cells.of(data, at, rows) for at in range(1, len(teams) + 3))
        series = [(team, cells, colours[team]) for team, cells in zip(teams, lengths, strict=True)]
        # An unseen bar leads up to each start. Its name is blank, since programs differ in deleting a legend entry.
        chart = charts.bar_chart(names, [(" ", starts, styles.BLUE), *series], "stacked")
        chart.series[0].graphicalProperties = GraphicalProperties(noFill=True, ln=LineProperties(noFill=True))
        chart.y_axis.scaling.max = last_day
        chart.legend = Legend(legendPos="t", overlay=False) if len(colours) > 1 else None
        if number > 1:
            page.break_page()
        title = "When each run goes" + (f", {number} of {parts}" if parts > 1 else "")
        charts.place(page, chart, title, some.height + 10, "Days from the start")
