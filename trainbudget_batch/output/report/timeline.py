"""The chart of when each line goes on."""

from dataclasses import dataclass

import polars as pl

from trainbudget_batch.model.display import counted
from trainbudget_batch.output.report.charts import SERIES_COLOURS
from trainbudget_batch.output.report.time_plot import HEIGHT, Points, TimeAxis

_MOST_ROWS = 60
_NAMED_AMONG_MANY = 30
_LEAST_NAMED_SHARE = 0.01
_LOWEST_SHARE = 0.15
"""Of a row's height, so that one small run beside many still shows."""


@dataclass(frozen=True)
class Row:
    """One line, or a team's smaller lines together."""

    name: str
    facts: list[str]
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


def line_chart(spans: pl.DataFrame, axis: TimeAxis, stops: pl.DataFrame, shows_pools: bool) -> Timeline | None:
    """In a long plan, only the largest lines get a row of their own."""
    if spans.is_empty():
        return None
    hours = pl.col("gpu_hours")
    named = (
        spans.group_by("name", maintain_order=True).agg(hours.sum()).sort(hours, descending=True, maintain_order=True)
    )
    if is_long := named.height > _MOST_ROWS:
        named = named.filter(hours >= _LEAST_NAMED_SHARE * hours.sum()).head(_NAMED_AMONG_MANY)
    spans = spans.with_columns(row=pl.when(pl.col("name").is_in(named["name"].implode())).then("name"))
    rows: dict[str, list[Row]] = {team: [] for team in spans["team"].unique(maintain_order=True)}
    by_start = spans.sort(pl.col("row").is_null(), "start", maintain_order=True)
    for (team, _), own in by_start.partition_by("team", "row", as_dict=True).items():
        rows[str(team)].append(_row(own, axis, stops, shows_pools))
    every_row = [row for own in rows.values() for row in own]
    captions = {
        "Small lines share a row.": is_long,
        "A row's height shows the GPUs that it holds.": any(
            each.count(" ") > 3 for r in every_row for each in r.shapes
        ),
        "A red tick is a deadline.": any(row.deadline is not None for row in every_row),
        "In a grey band, the pool is down.": any(row.stops for row in every_row),
        "The upright line is today.": axis.now is not None,
    }
    bands = [Band(team, at % SERIES_COLOURS, own) for at, (team, own) in enumerate(rows.items())]
    return Timeline("", " ".join(text for text, holds in captions.items() if holds), axis, bands)


def _row(spans: pl.DataFrame, axis: TimeAxis, stops: pl.DataFrame, shows_pools: bool) -> Row:
    first, lines, pools = spans.row(0, named=True), spans["name"].n_unique(), spans["pool"].drop_nulls().unique().sort()
    size, deadline, has_work = "", None, spans["gpus"].sum() > 0
    if lines == 1 and has_work and first["gpu_count"]:
        size = f"{first['runs']:,.0f} runs of " * (first["runs"] > 1) + counted(first["gpu_count"], "GPU")
        # A reservation ends on its deadline, and needs no mark there.
        deadline = None if first["deadline_days"] == spans["end"].max() else first["deadline_days"]
    size += f" in {' and '.join(pools[:2]):.40}" if shows_pools and has_work and len(pools) else ""
    return Row(
        name=first["name"] if lines == 1 else f"{lines:,} small lines",
        facts=[*filter(None, [size.strip()]), axis.span_name(first["start"], max(spans["end"]))],
        shapes=_shapes(gpus_held(spans if has_work else spans.with_columns(gpus=1.0)), axis),
        deadline=axis(deadline) if deadline is not None and deadline <= axis.last else None,
        stops=[
            (axis(start), axis(end))
            for pool, start, end in stops.select("pool", "start_day", "end_day").rows()
            if pool in pools
        ],
    )


def gpus_held(spans: pl.DataFrame) -> Points:
    """Each day on which the spans' sum of `gpus` changes, and that sum from then on."""
    day, end = pl.col("start").round(6), pl.col("end").round(6)
    changes = [spans.select("gpus", day=day), spans.select(-pl.col("gpus"), day=pl.max_horizontal(end, day + 1e-6))]
    levels = pl.concat(changes).group_by("day").agg(pl.col("gpus").sort().sum()).sort("day")
    return levels.select("day", pl.col("gpus").cum_sum().round(4).abs()).rows()


def _shapes(levels: Points, axis: TimeAxis) -> list[str]:
    """A polygon for each stretch in which GPUs are held."""
    shapes, points, y, most = [], [], HEIGHT, max(level for _, level in levels)
    for day, level in levels:
        before, y = y, round(HEIGHT * (1 - max(level / most, _LOWEST_SHARE))) if level else HEIGHT
        points += [f"{axis(day)},{before}", f"{axis(day)},{y}"] if y != before else []
        if not level and points:
            shapes.append(" ".join(points))
            points = []
    return shapes
