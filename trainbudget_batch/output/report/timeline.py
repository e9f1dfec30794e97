"""Charts over the days of a plan. They stretch to any width, since their labels are text beside the drawing."""

import datetime
import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import polars as pl

from trainbudget_batch.model.display import counted, show
from trainbudget_batch.output.report.charts import Curve, Points, Scale

_WIDTH, _HEIGHT = 1_000, 100
_MOST_TICKS, _MOST_DATED_DAYS = 8, 36_500
_MOST_ROWS, _NAMED_AMONG_MANY, _LEAST_NAMED_SHARE = 60, 30, 0.01
_GAP = 0.08
_LOWEST_SHARE = 0.15
"""Of a row's height, so that one small run beside many still shows."""


class TimeAxis:
    def __init__(self, last: float, start: datetime.date | None, now: float | None = None) -> None:
        self.last, self.start = max(last, 1e-6), start if last < _MOST_DATED_DAYS else None
        self.now = self(now) if now and now < last else None
        self.has_columns = False
        self.year = str(start.year) if start and self.start and start.year == self._date(last - 1e-6).year else ""
        """It stands beside the ticks, if all the days are in it. Otherwise each date has its own."""
        self._month = "%b" if self.year else "%b %Y"
        if self.start is None:
            ticks = Scale([self.last], (0, _WIDTH), _MOST_TICKS - 1, "tight").ticks
            self.ticks = [(at, f"day {label}") for at, label in ticks if at < _WIDTH]
            return
        days = range(math.ceil(self.last))
        step = next((each for each in (1, 2, 7, 14) if len(days) <= each * _MOST_TICKS), None)
        marks = days[::step] if step else [day for day in days if self._date(day).day == 1]
        marks = marks[:: math.ceil(len(marks) / _MOST_TICKS) or 1]
        self.ticks = [(self(day), self._short(day) if step else f"{self._date(day):{self._month}}") for day in marks]

    def with_columns(self, edges: Sequence[float]) -> "TimeAxis":
        """Puts a month's name under the middle of its column, in place of the days."""
        months = list(enumerate(pairwise(edges), 1))
        self.has_columns, self.ticks = True, []
        for number, (first, end) in months[:: math.ceil(len(months) / (12 if self.year else _MOST_TICKS))]:
            name = f"{self._date(first):{self._month}}" if self.start else f"month {number}"
            self.ticks.append((self((first + end) / 2), name))
        return self

    def __call__(self, day: float) -> float:
        return round(_WIDTH * min(max(day, 0), self.last) / self.last, 1)

    def _date(self, day: float) -> datetime.date:
        assert self.start
        return self.start + datetime.timedelta(days=min(day + 1e-9, (datetime.date.max - self.start).days) // 1)

    def _short(self, day: float) -> str:
        return f"{self._date(day).day} {self._date(day):%b}"

    def span_name(self, first: float, end: float) -> str:
        """What ends at midnight ends on the day before."""
        if self.start is None:
            return f"day {show(round(first, 1))} to {show(round(end, 1))}"
        days = (first, max(first, end - 1e-6))
        return " to ".join({self._short(day) + ("" if self.year else f" {self._date(day).year}"): 0 for day in days})


class TimePlot:
    def __init__(self, title: str, caption: str, axis: TimeAxis, unit: str, curves: Iterable[Curve]) -> None:
        self.title, self.caption, self.axis, self.unit = title, caption, axis, unit
        self.curves = [curve for curve in curves if curve.points]
        values = [0.0, *(value for curve in self.curves for _, value in curve.points)]
        self.y = Scale([min(values), max(values) * 1.06 or 1], (_HEIGHT, 0), 5, "tight")


def as_columns(edges: Sequence[float], heights: Iterable[float]) -> Points:
    """A column between each two days, with a gap on either side."""
    points = []
    for (first, end), height in zip(pairwise(edges), heights, strict=True):
        left, right = first + _GAP * (end - first), end - _GAP * (end - first)
        points += [(left, 0.0), (left, height), (right, height), (right, 0.0)]
    return points


def as_steps(levels: Points) -> Points:
    """Each level holds until the next one's day."""
    return [each for (day, level), (end, _) in pairwise(levels) for each in ((day, level), (end, level))]


def gpus_held(spans: pl.DataFrame) -> Points:
    """Each day on which the spans' sum of `gpus` changes, and that sum from then on."""
    changes: dict[float, list[float]] = {}
    for start, end, gpus in spans.select("start", "end", "gpus").rows():
        changes.setdefault(round(start, 6), []).append(gpus)
        changes.setdefault(max(round(end, 6), round(start, 6) + 1e-6), []).append(-gpus)
    days = sorted(changes)
    levels = accumulate(math.fsum(changes[day]) for day in days)
    return [(day, abs(round(level, 4))) for day, level in zip(days, levels, strict=True)]


class Track:
    """A row of the timeline: one line, or a team's smaller lines together."""

    def __init__(self, spans: pl.DataFrame, axis: TimeAxis, stops: pl.DataFrame, shows_pools: bool) -> None:
        first, lines, end = spans.row(0, named=True), len(set(spans["name"])), max(spans["end"])
        pools, has_work = sorted(set(spans["pool"]) - {None}), any(spans["gpus"])
        self.name = first["name"] if lines == 1 else f"{lines:,} small lines"
        self.dates, self.size, self.deadline = axis.span_name(first["start"], end), "", None
        if lines == 1 and has_work and first["gpu_count"]:
            self.size = f"{first['runs']:,.0f} runs of " * (first["runs"] > 1) + counted(first["gpu_count"], "GPU")
            # A reservation ends on its deadline, and needs no mark there.
            if (deadline := first["deadline_days"]) not in (None, end) and deadline <= axis.last:
                self.deadline = axis(deadline)
        self.size += f" in {' and '.join(pools[:2]):.40}" if shows_pools and has_work and pools else ""
        self.stops = [(axis(start), axis(stop)) for pool, start, stop in stops.rows() if pool in pools]
        """Where its whole pool is down."""
        self.shapes = _shapes(gpus_held(spans if has_work else spans.with_columns(gpus=1.0)), axis)


def _shapes(levels: Points, axis: TimeAxis) -> list[str]:
    """A polygon for each stretch in which GPUs are held."""
    shapes, points, y, most = [], [], _HEIGHT, max(level for _, level in levels)
    for day, level in levels:
        before, y = y, round(_HEIGHT * (1 - max(level / most, _LOWEST_SHARE))) if level else _HEIGHT
        points += [f"{axis(day)},{before}", f"{axis(day)},{y}"] if y != before else []
        if not level and points:
            shapes.append(" ".join(points))
            points = []
    return shapes


class Timeline:
    """When each line goes on, by team. In a long plan, only the largest lines get a row of their own."""

    def __init__(self, spans: pl.DataFrame, axis: TimeAxis, stops: pl.DataFrame, shows_pools: bool) -> None:
        """`stops` has the pool, the first day and the end of each outage of a whole pool."""
        hours = pl.col("gpu_hours")
        named = spans.group_by("name", maintain_order=True).agg(hours.sum())
        if is_long := named.height > _MOST_ROWS:
            named = named.filter(hours >= _LEAST_NAMED_SHARE * hours.sum())
            named = named.sort(hours, descending=True, maintain_order=True).head(_NAMED_AMONG_MANY)
        spans = spans.with_columns(row=pl.when(pl.col("name").is_in(named["name"].implode())).then("name"))
        self.title, self.axis = "", axis
        self.bands: dict[str, list[Track]] = {team: [] for team in spans["team"]}
        by_start = spans.sort(pl.col("row").is_null(), "start", maintain_order=True)
        for own in by_start.partition_by("team", "row"):
            self.bands[own["team"][0]].append(Track(own, axis, stops, shows_pools))
        tracks = [track for band in self.bands.values() for track in band]
        captions = {
            "Small lines share a row.": is_long,
            "A row's height shows the GPUs that it holds.": any(s.count(" ") > 3 for t in tracks for s in t.shapes),
            "A red tick is a deadline.": any(track.deadline is not None for track in tracks),
            "In a grey band, the pool is down.": any(track.stops for track in tracks),
            "The upright line is today.": axis.now is not None,
        }
        self.caption = " ".join(filter(captions.get, captions))
