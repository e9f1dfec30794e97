"""The charts of a schedule: when each run goes, and the GPUs in use."""

import datetime
import heapq
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.allocation.usage import months
from trainbudget_batch.model.display import show
from trainbudget_batch.output.report.charts import Plot, Scale
from trainbudget_batch.output.terminal.text import one_line

_WIDTH, _LEFT, _RIGHT = 1_100, 170, 24
_MOST_NAMED_ROWS = 45
_LETTER_WIDTH = 6.2


@dataclass(frozen=True)
class Slot:
    x: float
    y: float
    width: float
    series: int
    title: str
    label: str
    text: str
    """Inside the bar, or beside it where there is no room."""
    text_fits: bool
    deadline_x: float | None


@dataclass(frozen=True)
class Gantt:
    title: str
    caption: str
    x: Scale
    x_title: str
    bands: list[tuple[str, float]]
    """Each team, and its y."""
    slots: list[Slot]
    bar_height: float
    bottom: float
    left: float = _LEFT
    width: float = _WIDTH


def time_scale(days: float, start: datetime.date | None) -> tuple[Scale, str]:
    scale = Scale([0, days], _LEFT, _WIDTH - _RIGHT, ticks=10, is_tight=True)
    if start is None:
        return scale, "Days from the start"
    if days > 200:
        firsts = [first for _, first, _ in months(start, days)[1:]]
        marks = firsts[:: -(-len(firsts) // 12)]
    else:
        marks = list(range(0, int(days) + 1, 1 if days <= 10 else 7 if days <= 80 else 14 if days <= 140 else 21))
    scale.ticks = [(scale(day), (start + datetime.timedelta(days=day)).isoformat()) for day in marks]
    return scale, "Date"


def gantt(
    runs: pl.DataFrame, teams: list[str], days: float, start: datetime.date | None, shows_pools: bool
) -> Gantt | None:
    """`runs` are by start. A few get a row each; many share rows within their team."""
    if runs.is_empty():
        return None
    x, x_title = time_scale(days, start)
    is_named = runs.height <= _MOST_NAMED_ROWS
    by_team = {team: own.to_dicts() for (team,), own in runs.partition_by("team", as_dict=True).items()}
    lanes = {team: list(range(len(own))) if is_named else _lanes(own) for team, own in by_team.items()}
    pitch = 21 if is_named else max(3, min(17, 900 // sum(max(own) + 1 for own in lanes.values())))
    bands, slots, y = [], [], 0.0
    for series, team in enumerate(teams):
        if team not in by_team:
            continue
        bands.append((team, y))
        y += 20 if is_named else 5
        for run, lane in zip(by_team[team], lanes[team], strict=True):
            left = x(run["start_day"])
            width = round(max(x(run["end_day"]) - left - 0.7, 1), 1)
            held = f"{run['gpu_count']:,} GPUs" + (f" in {one_line(run['pool'], 20)}" if shows_pools else "")
            label = one_line(run["label"], 80)
            title = f"{label}: {held}, day {show(run['start_day'])} to {show(run['end_day'])}"
            text = held if is_named else label
            fits = len(text) * _LETTER_WIDTH + 8 < width and pitch >= 14
            deadline = (
                x(run["deadline_days"]) if is_named and run["deadline_days"] and run["deadline_days"] <= days else None
            )
            slots.append(
                Slot(
                    left,
                    y + lane * pitch,
                    width,
                    series % 8,
                    title,
                    label if is_named else "",
                    text if is_named or fits else "",
                    fits,
                    deadline,
                )
            )
        y += max((max(lanes[team]) + 1) * pitch, 14) + 4
    caption = (
        "A red tick is a deadline."
        if any(slot.deadline_x for slot in slots)
        else ""
        if is_named
        else "Each bar is a run. Its height does not show its GPUs."
    )
    return Gantt("When each run goes", caption, x, x_title, bands, slots, pitch - (4 if is_named else 1), y)


def _lanes(runs: list[dict[str, Any]]) -> list[int]:
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    lanes = []
    for run in runs:
        while busy and busy[0][0] <= run["start_day"]:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (run["end_day"], lanes[-1]))
    return lanes


def usage_plot(pool: dict[str, Any], steps: pl.DataFrame, days: float, start: datetime.date | None) -> Plot:
    """Its first line is the outline of the use, and its second the capacity."""
    x, x_title = time_scale(days, start)
    y = Scale([0, pool["usable_gpus"] * 1.05], 170, 10, ticks=5, is_tight=True)
    points, level = [], 0
    for day, used in steps.select("day", "gpus_in_use").rows():
        points += [f"{x(day)},{y(level)}", f"{x(day)},{y(used)}"]
        level = used
    capacity = f"{x(0)},{y(pool['usable_gpus'])} {x(pool['days'])},{y(pool['usable_gpus'])}"
    caption = (
        f"The dashed line is the capacity: {pool['usable_gpus']:,} GPUs. "
        f"The schedule uses {show(pool['utilization_percent'])} % of its hours."
    )
    return Plot(
        f"GPUs in use in {one_line(pool['name'], 60)}",
        caption,
        x,
        y,
        x_title,
        "GPUs",
        [],
        lines=[(0, " ".join(points)), (0, capacity)],
        left=_LEFT,
        right=_WIDTH - _RIGHT,
        top=10,
        bottom=170,
        width=_WIDTH,
        height=216,
    )
