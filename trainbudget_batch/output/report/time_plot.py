"""Charts over the days of a plan. They stretch to any width, since their labels are text beside the drawing."""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from trainbudget_batch.model.display import show
from trainbudget_batch.output.report.charts import Scale
from trainbudget_batch.schedule.calendar import Calendar

WIDTH, HEIGHT = 1_000, 100
_GAP = 0.08
_MOST_TICKS = 8
_MOST_DATED_DAYS = 36_500
_STEPS_IN_DAYS = (1, 2, 7, 14)
Points = Sequence[tuple[float, float]]


class TimeAxis:
    def __init__(self, first: float, last: float, start: datetime.date | None, now: float | None = None) -> None:
        start = start if last < _MOST_DATED_DAYS else None
        self.first, self.last, self.start = first, max(last, first + 1e-6), start
        self.now = self(now) if now is not None and first < now < last else None
        self.has_columns, self.year = False, ""
        """The year stands beside the ticks, if all the days are in it. Otherwise each date has its own."""
        if start is None:
            ticks = Scale([first, self.last], 0, WIDTH, ticks=_MOST_TICKS - 1, is_tight=True).ticks
            self.ticks = [(at, f"day {label}") for at, label in ticks if at < WIDTH]
            return
        if self.date(first).year == self.date(last - 1e-6).year:
            self.year = str(self.date(first).year)
        days = range(math.ceil(first), math.ceil(self.last))
        step = next((each for each in _STEPS_IN_DAYS if len(days) <= each * _MOST_TICKS), None)
        marks = days[::step] if step else [day for day in days if self.date(day).day == 1]
        marks = marks[:: math.ceil(len(marks) / _MOST_TICKS) or 1]
        month = "%b" if self.year else "%b %Y"
        self.ticks = [(self(day), self._short(day) if step else f"{self.date(day):{month}}") for day in marks]

    def name_columns(self, edges: Sequence[float]) -> None:
        """Puts a month's name under the middle of its column, in place of the days."""
        months = list(enumerate(pairwise(edges), 1))[
            :: math.ceil((len(edges) - 1) / (12 if self.year else _MOST_TICKS))
        ]
        form = "%b" if self.year else "%b %Y"
        self.has_columns = True
        self.ticks = [
            (self((first + end) / 2), self.date(first).strftime(form) if self.start else f"month {number}")
            for number, (first, end) in months
        ]

    def __call__(self, day: float) -> float:
        return round(WIDTH * (min(max(day, self.first), self.last) - self.first) / (self.last - self.first), 1)

    def date(self, day: float) -> datetime.date:
        assert self.start
        return Calendar(self.start).date_of(day) or self.start

    def _short(self, day: float) -> str:
        return f"{self.date(day).day} {self.date(day):%b}"

    def day_name(self, day: float) -> str:
        if self.start is None:
            return f"day {show(round(day, 1))}"
        return self._short(day) + ("" if self.year else f" {self.date(day).year}")

    def span_name(self, first: float, end: float) -> str:
        """What ends at midnight ends on the day before."""
        if self.start is None:
            return f"{self.day_name(first)} to {show(round(end, 1))}"
        return " to ".join(dict.fromkeys([self.day_name(first), self.day_name(max(first, end - 1e-6))]))


@dataclass(frozen=True)
class Curve:
    name: str
    style: str
    """Its CSS classes. One that is an `area` is filled."""
    points: str


@dataclass(frozen=True)
class TimePlot:
    title: str
    caption: str
    axis: TimeAxis
    unit: str
    levels: list[tuple[float, str]]
    curves: list[Curve]


def time_plot(
    title: str, caption: str, axis: TimeAxis, unit: str, curves: Iterable[tuple[str, str, Points]]
) -> TimePlot:
    """Each curve is its name, its style and its points. One with no points is left out."""
    drawn = [each for each in curves if each[2]]
    values = [0.0, *(value for _, _, points in drawn for _, value in points)]
    y = Scale([min(values), max(values) * 1.06 or 1], HEIGHT, 0, ticks=5, is_tight=True)

    def path(style: str, points: Points) -> str:
        closed = [(points[0][0], 0), *points, (points[-1][0], 0)] if "area" in style else points
        return " ".join(f"{axis(day)},{y(value)}" for day, value in closed)

    return TimePlot(title, caption, axis, unit, y.ticks, [Curve(name, s, path(s, points)) for name, s, points in drawn])


def as_columns(edges: Sequence[float], heights: Iterable[float]) -> list[tuple[float, float]]:
    """A column between each two days, with a gap on either side."""
    points = []
    for (first, end), height in zip(pairwise(edges), heights, strict=True):
        left, right = first + _GAP * (end - first), end - _GAP * (end - first)
        points += [(left, 0.0), (left, height), (right, height), (right, 0.0)]
    return points


def as_steps(levels: Points) -> list[tuple[float, float]]:
    """Each level holds until the next one's day."""
    return [each for (day, level), (end, _) in pairwise(levels) for each in ((day, level), (end, level))]
