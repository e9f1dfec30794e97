"""A schedule as Gantt charts: a bar for every run, in its team's colour."""

import math

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.output.listings import NO_TEAM
from trainbudget_batch.output.plan.moves import run_label
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Cell, Page
from trainbudget_batch.output.workbook.checks import Checks

_BARS_A_CHART, _MOST_CHARTS = 50, 100


def add_timeline(summary: Page, option: Option, checks: Checks) -> None:
    """More than one chart's worth of runs get a sheet of their own."""
    runs = option.schedule.sort("start_day", maintain_order=True).with_columns(
        pl.col("team").fill_null(NO_TEAM), label=run_label(()), length=pl.col("end_day") - pl.col("start_day")
    )
    colours = {team: styles.PALETTE[at % len(styles.PALETTE)] for at, team in enumerate(sorted(set(runs["team"])))}
    last_day = math.ceil(runs.select((pl.col("start_day") + pl.col("length")).max()).item())
    page, data = summary, charts.data_page(summary.book)
    if runs.height > _BARS_A_CHART:
        most = _BARS_A_CHART * _MOST_CHARTS
        shown = f"the first {most:,} of the {runs.height:,}" if runs.height > most else f"all {runs.height:,}"
        summary.say(f"The sheet Timeline draws {shown} runs, and Schedule lists them.")
        page, runs = summary.book.page("Timeline", summary.widths, at=1), runs.head(most)
        page.add(Cell("When each run goes", styles.TITLE))
    parts = math.ceil(runs.height / _BARS_A_CHART)
    for number, some in enumerate(runs.iter_slices(math.ceil(runs.height / parts)), 1):
        teams, first = sorted(set(some["team"])), data.row + 1
        for name, team, start, length in some.select("label", "team", "start_day", "length").iter_rows():
            days = (start, *(length if each == team else None for each in teams))
            data.add(Cell(name), *(checks.figure(Cell(each)) for each in days))
        names, starts, *lengths = (charts.cells(data, at, first, data.row) for at in range(1, len(teams) + 3))
        if number > 1:
            page.break_page()
        title = "When each run goes" + (f", {number} of {parts}" if parts > 1 else "")
        series = [
            (team if len(colours) > 1 else "", cells, colours[team]) for team, cells in zip(teams, lengths, strict=True)
        ]
        charts.add_floating_bars(page, title, "Days from the start", names, starts, series, last_day)
