"""The charts, as figures with their scales. The macros in templates/charts.html and timeline.html draw them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trainbudget_batch.model.display import rounded

SERIES_COLOURS = 8
Points = Sequence[tuple[float, float]]


class Scale:
    """From values to pixels. It is logarithmic where that is allowed and the values span a wide range."""

    def __init__(self, values: Sequence[float], ends: tuple[float, float], ticks: int, form: str = "from zero") -> None:
        """`form` is `from zero`, `free`, or `tight`, which is linear from zero and ends at the largest value."""
        low, high = min(values), max(values)
        self.is_log, self.ends = form != "tight" and low > 0 and high / low > 30, ends
        if self.is_log:
            self._low, self._high = math.log10(low) - 0.1, math.log10(high) + 0.1
            decades = range(math.floor(self._low), math.ceil(self._high) + 1)
            steps = (1, 2, 5) if len(decades) <= 4 else (1,)
            marks = [step * 10.0**decade for decade in decades[:: math.ceil(len(decades) / 8)] for step in steps]
            self.marks = [mark for mark in marks if self._low <= math.log10(mark) <= self._high]
        else:
            if form != "free" or high <= low * (1 + 1e-9):
                low, high = min(low, 0), max(high, 0)
            span = max(high - low, 1e-12) if high > low else 1
            power = 10 ** math.floor(math.log10(span / ticks))
            step = next(each * power for each in (1, 2, 2.5, 5, 10) if each * power >= span / ticks * (1 - 1e-9))
            first, last = math.floor(low / step + 1e-9), max(math.ceil(high / step - 1e-9), 1 if low == 0 else 0)
            self._low, self._high = first * step, high if form == "tight" else last * step
            self.marks = [count * step for count in range(first, last + 1) if count * step <= self._high]
        self.ticks = [(self(mark), rounded(mark, short=True)) for mark in self.marks]

    def __call__(self, value: float) -> float:
        at, (start, end) = math.log10(value) if self.is_log else value, self.ends
        return round(start + (end - start) * (at - self._low) / (self._high - self._low), 1)


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    series: int
    title: str
    is_hollow: bool = False
    is_ringed: bool = False
    position: int | None = None
    """Of its scenario, for the what-if."""


@dataclass(frozen=True)
class Curve:
    name: str
    style: str
    """Its CSS classes. One that is an `area` is filled."""
    points: Points

    def drawn(self, x: Callable[[float], float], y: Callable[[float], float]) -> str:
        points = self.points
        closed = [(points[0][0], 0), *points, (points[-1][0], 0)] if "area" in self.style else points
        return " ".join(f"{x(across)},{y(up)}" for across, up in closed)


@dataclass
class Plot:
    title: str
    caption: str
    axis_titles: tuple[str, str]
    marks: Sequence[Mark]
    lines: Sequence[Curve] = ()
    legend: Sequence[str] = ()
    forms: tuple[str, str] = ("from zero", "free")
    """Of the two scales."""
    name_of_x: Callable[[float], str] | None = None
    follows: dict[str, object] | None = None
    """What the what-if needs to draw it again."""

    def __post_init__(self) -> None:
        points = [*((mark.x, mark.y) for mark in self.marks), *(point for line in self.lines for point in line.points)]
        xs, ys = zip(*points, strict=True)
        self.x = Scale(xs, (62, 522), 4 if self.name_of_x else 8, self.forms[0])
        self.y = Scale(ys, (284, 12), 6, self.forms[1])
        if self.name_of_x:
            self.x.ticks = [(self.x(mark), self.name_of_x(mark)) for mark in self.x.marks]


@dataclass(frozen=True)
class Bar:
    label: str
    start: float
    end: float
    text: str
    look: str = "s0"


@dataclass(frozen=True)
class BarChart:
    title: str
    caption: str
    axis_title: str
    bars: Sequence[Bar]

    def span(self, bar: Bar) -> tuple[float, float]:
        """Where it starts, and its length, in per cent of the chart's width."""
        ends = [end for each in self.bars for end in (each.start, each.end)]
        low, width = min(ends), max(ends) - min(ends) or 1
        return round(100 * (min(bar.start, bar.end) - low) / width, 2), round(100 * abs(bar.end - bar.start) / width, 2)
