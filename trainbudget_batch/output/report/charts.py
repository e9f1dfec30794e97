"""The geometry of charts. The macros in templates/charts.html draw them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from trainbudget_batch.model.display import rounded

WIDTH = 560
SERIES_COLOURS = 8
_LEFT, _RIGHT, _TOP, _BOTTOM, _HEIGHT = 62, 18, 12, 46, 330


class Scale:
    """From values to pixels. It starts at zero, or is logarithmic where the values span a wide range."""

    def __init__(
        self,
        values: Sequence[float],
        start: float,
        end: float,
        *,
        may_be_log: bool = False,
        ticks: int = 5,
        is_tight: bool = False,
        from_zero: bool = True,
    ) -> None:
        """A tight scale ends at its largest value, not at the next tick."""
        low, high = min(values), max(values)
        self.is_log = may_be_log and low > 0 and high / low > 30
        self._start, self._end = start, end
        if self.is_log:
            self._low, self._high = math.log10(low) - 0.1, math.log10(high) + 0.1
            decades = range(math.floor(self._low), math.ceil(self._high) + 1)
            steps = (1, 2, 5) if len(decades) <= 4 else (1,)
            marks = [step * 10.0**decade for decade in decades[:: math.ceil(len(decades) / 8)] for step in steps]
            marks = [mark for mark in marks if self._low <= math.log10(mark) <= self._high]
        else:
            if from_zero or high <= low * (1 + 1e-9):
                low, high = min(low, 0), max(high, 0)
            span = max(high - low, 1e-12) if high > low else 1
            power = 10 ** math.floor(math.log10(span / ticks))
            step = next(each * power for each in (1, 2, 2.5, 5, 10) if each * power >= span / ticks * (1 - 1e-9))
            first, last = math.floor(low / step + 1e-9), max(math.ceil(high / step - 1e-9), 1 if low == 0 else 0)
            self._low, self._high = first * step, high if is_tight else last * step
            marks = [count * step for count in range(first, last + 1) if count * step <= self._high]
        self.ticks = [(self(mark), rounded(mark, short=True)) for mark in marks]

    def __call__(self, value: float) -> float:
        at = math.log10(value) if self.is_log else value
        return round(self._start + (self._end - self._start) * (at - self._low) / (self._high - self._low), 1)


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
    series: int
    points: str
    follows: str = ""
    """For the what-if: its scenario's position, the sweep, and the names of x and y, separated by spaces."""


@dataclass
class Plot:
    title: str
    caption: str
    x: Scale
    y: Scale
    x_title: str
    y_title: str
    legend: list[str]
    marks: list[Mark] = field(default_factory=list)
    lines: list[Curve] = field(default_factory=list)
    follows: dict[str, object] | None = None
    """What the what-if needs to draw it again. Empty if no edit can change it; None if it stays as the file has it."""
    left: float = _LEFT
    right: float = WIDTH - _RIGHT
    top: float = _TOP
    bottom: float = _HEIGHT - _BOTTOM
    width: float = WIDTH
    height: float = _HEIGHT

    def points(self, values: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{self.x(x)},{self.y(y)}" for x, y in values)


def plot(
    title: str,
    caption: str,
    xs: Sequence[float],
    ys: Sequence[float],
    x_title: str,
    y_title: str,
    legend: list[str],
    from_zero: bool = True,
) -> Plot:
    x = Scale(xs, _LEFT, WIDTH - _RIGHT, may_be_log=True, ticks=8)
    y = Scale(ys, _HEIGHT - _BOTTOM, _TOP, may_be_log=True, ticks=6, from_zero=from_zero)
    x_title, y_title = (text + (", log scale" if scale.is_log else "") for text, scale in ((x_title, x), (y_title, y)))
    return Plot(title, caption, x, y, x_title, y_title, legend)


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
    legend: Sequence[str] = ()

    def span(self, bar: Bar) -> tuple[float, float]:
        """Where it starts, and its length, in per cent of the chart's width."""
        ends = [end for each in self.bars for end in (each.start, each.end)]
        low, width = min(ends), max(ends) - min(ends) or 1
        return round(100 * (min(bar.start, bar.end) - low) / width, 2), round(100 * abs(bar.end - bar.start) / width, 2)


@dataclass(frozen=True)
class HeatMap:
    title: str
    caption: str
    x_title: str
    y_title: str
    columns: list[str]
    rows: list[str]
    cells: list[list[tuple[str, int | None, int]]]
    """Each cell's text, its shade from 0 to 5, and its scenario's position."""
    measure: str


def shade(value: float, low: float, high: float) -> int:
    if high <= low * (1 + 1e-9):
        return 2
    share = math.log(value / low) / math.log(high / low) if low > 0 else value / high
    return min(5, int(share * 6))
