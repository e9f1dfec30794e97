"""The charts of a schedule: when each run goes, and the GPUs in use."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import polars as pl

from trainbudget_batch.model.display import counted, rounded
from trainbudget_batch.output.report.charts import SERIES_COLOURS
from trainbudget_batch.output.report.time_plot import HEIGHT, TimeAxis, TimePlot, as_steps, time_plot
from trainbudget_batch.output.terminal.text import one_line

_MOST_ROWS = 60
_NAMED_AMONG_MANY = 30
_LEAST_NAMED_SHARE = 0.01
_LOWEST_SHARE = 0.15
"""Of a row's height, so that one small run beside many still shows."""


@dataclass(frozen=True)
class Row:
    """The runs of one scenario in one pool, or of a team's smaller scenarios together."""

    name: str
    size: str
    dates: str
    shapes: list[str]
    deadline: float | None
    stops: list[tuple[float, float]]
    """Where its whole pool is down."""


@dataclass(frozen=True)
class Band:
    team: str
    series: int
    rows: list[Row]


@dataclass(frozen=True)
class Timeline:
    title: str
    caption: str
    axis: TimeAxis
    bands: list[Band]


def timeline(
    runs: pl.DataFrame, teams: list[str], axis: TimeAxis, shows_pools: bool, stops: dict[str, list[tuple[float, float]]]
) -> Timeline | None:
    """`runs` are by start. In a long plan, only the largest scenarios get a row of their own."""
    if runs.is_empty():
        return None
    sizes = runs.group_by("name", "pool", maintain_order=True).agg(pl.col("gpu_hours").sum())
    is_long, hours = sizes.height > _MOST_ROWS, pl.col("gpu_hours")
    named = sizes.sort(hours, descending=True, maintain_order=True)
    named = named.filter(hours >= _LEAST_NAMED_SHARE * hours.sum()).head(_NAMED_AMONG_MANY) if is_long else named
    runs = runs.with_columns(row=pl.when(pl.col("name").is_in(named["name"].implode())).then("name"))
    runs = runs.sort(pl.col("row").is_null(), maintain_order=True)
    rows: dict[str, list[Row]] = defaultdict(list)
    for (team, _, pool), own in runs.partition_by("team", "row", "pool", as_dict=True).items():
        rows[str(team)].append(_row(own, axis, shows_pools, stops.get(str(pool), [])))
    every_row = [row for own in rows.values() for row in own]
    captions = {
        "Small scenarios share a row; the schedule lists every run.": is_long,
        "Where a row has several runs, its height shows the GPUs that they hold together.": len(every_row)
        < runs.height,
        "A red tick is a deadline.": any(row.deadline is not None for row in every_row),
        "In a grey band, the pool is down.": any(row.stops for row in every_row),
        "The upright line is today.": axis.now is not None,
    }
    bands = [Band(team, at % SERIES_COLOURS, rows[team]) for at, team in enumerate(teams) if team in rows]
    return Timeline("When each run goes", " ".join(text for text, holds in captions.items() if holds), axis, bands)


def _row(runs: pl.DataFrame, axis: TimeAxis, shows_pools: bool, stops: list[tuple[float, float]]) -> Row:
    first, scenarios = runs.row(0, named=True), runs["name"].n_unique()
    counts = runs["gpu_count"].unique().sort()
    gpus = counted(counts[0], "GPU") if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,} GPUs"
    size = (f"{runs.height:,} runs of " if runs.height > 1 else "") + gpus
    deadline = first["deadline_days"] if scenarios == 1 else None
    return Row(
        name=one_line(first["name"], 80) if scenarios == 1 else f"{scenarios:,} small scenarios",
        size=size + (f" in {one_line(first['pool'], 24)}" if shows_pools else ""),
        dates=axis.span_name(first["start_day"], max(runs["end_day"])),
        shapes=_shapes(runs, axis),
        deadline=axis(deadline) if deadline is not None and deadline <= axis.last else None,
        stops=[(axis(start), axis(end)) for start, end in stops],
    )


def _shapes(runs: pl.DataFrame, axis: TimeAxis) -> list[str]:
    """A polygon for each stretch in which the runs hold GPUs."""
    changes: dict[float, int] = defaultdict(int)
    for count, start, end in runs.select("gpu_count", "start_day", "end_day").rows():
        changes[start] += count
        changes[max(end, start + 1e-9)] -= count
    days = sorted(changes)
    levels = list(accumulate(changes[day] for day in days))
    shapes, points, y, most = [], [], HEIGHT, max(levels)
    for day, level in zip(days, levels, strict=True):
        before, y = y, round(HEIGHT * (1 - max(level / most, _LOWEST_SHARE))) if level else HEIGHT
        points += [f"{axis(day)},{before}", f"{axis(day)},{y}"] if y != before else []
        if not level:
            shapes.append(" ".join(points))
            points = []
    return shapes


def pool_plot(pool: dict[str, Any], steps: pl.DataFrame, axis: TimeAxis) -> TimePlot:
    in_use, capacity = (as_steps(steps.select("day", name).rows()) for name in ("gpus_in_use", "usable_gpus"))
    return time_plot(
        f"GPUs in use in {one_line(pool['name'], 60)}",
        f"The schedule uses {rounded(pool['utilization_percent'])} % of the pool's hours.",
        axis,
        "GPUs",
        [("In use", "area s0", in_use), (f"Capacity: {counted(pool['usable_gpus'], 'GPU')}", "dashed over", capacity)],
    )
