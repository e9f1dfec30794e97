"""Draws the forecast MFU against the actual one, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from scripts.forecast.measurements import Measurement
from scripts.forecast.regression import Floats

LEFT, TOP, SIDE = 70, 50, 520
LOWEST, HIGHEST = 1, 100
TICKS = (1, 2, 5, 10, 20, 40, 100)
LINES = {"Forecast equals actual": 'stroke="#222"', "A flat 40 %": 'stroke="#777" stroke-dasharray="6 4"'}
LABELS = {"production": "Finished model", "benchmark": "Benchmark"}


def plot(runs: Sequence[Measurement], residuals: Floats) -> str:
    width, height = LEFT + SIDE + 30, TOP + SIDE + 60
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text(LEFT, 28, "Forecast against actual MFU, each publisher left out in turn", 'font-size="16"'),
        *_axes(),
        _line(_x(LOWEST), _y(LOWEST), _x(HIGHEST), _y(HIGHEST), LINES["Forecast equals actual"]),
        _line(_x(LOWEST), _y(40), _x(HIGHEST), _y(40), LINES["A flat 40 %"]),
    ]
    # Finished models are fewer, so they go on top.
    for run, residual in sorted(zip(runs, residuals, strict=True), key=lambda pair: pair[0].scenario.basis):
        title = f"{run.group}: {run.model}, {run.scenario.gpu}"
        parts.append(_marker(run.scenario.basis, _x(run.mfu_percent), _y(run.mfu_percent / math.exp(residual)), title))
    return "\n".join([*parts, *_legend(), "</svg>\n"])


def _axes() -> list[str]:
    parts = []
    for tick in TICKS:
        parts += [
            _line(_x(tick), TOP, _x(tick), TOP + SIDE, 'stroke="#e2e2e2"'),
            _line(LEFT, _y(tick), LEFT + SIDE, _y(tick), 'stroke="#e2e2e2"'),
            _text(_x(tick), TOP + SIDE + 20, str(tick), 'text-anchor="middle"'),
            _text(LEFT - 8, _y(tick) + 4, str(tick), 'text-anchor="end"'),
        ]
    middle = TOP + SIDE / 2
    return [
        *parts,
        _text(LEFT + SIDE / 2, TOP + SIDE + 45, "Actual MFU (%, log scale)", 'text-anchor="middle"'),
        _text(26, middle, "Forecast MFU (%, log scale)", f'text-anchor="middle" transform="rotate(-90 26 {middle})"'),
    ]


def _legend() -> list[str]:
    left, top = LEFT + SIDE - 210, TOP + SIDE - 110
    parts = [f'<rect x="{left}" y="{top}" width="200" height="100" fill="#fff" stroke="#bbb"/>']
    for row, (basis, label) in enumerate(LABELS.items()):
        y = top + 17 + 22 * row
        parts += [_marker(basis, left + 22, y, label), _text(left + 42, y + 4, label)]
    for row, (label, style) in enumerate(LINES.items(), start=len(LABELS)):
        y = top + 17 + 22 * row
        parts += [_line(left + 9, y, left + 35, y, style), _text(left + 42, y + 4, label)]
    return parts


def _x(mfu_percent: float) -> float:
    return LEFT + SIDE * math.log(mfu_percent / LOWEST) / math.log(HIGHEST / LOWEST)


def _y(mfu_percent: float) -> float:
    return TOP + SIDE - (_x(mfu_percent) - LEFT)


def _marker(basis: str, x: float, y: float, title: str) -> str:
    tooltip = f"<title>{escape(title)}</title>"
    if basis == "production":
        return f'<rect x="{x - 3.5:.1f}" y="{y - 3.5:.1f}" width="7" height="7" fill="#d55e00">{tooltip}</rect>'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="#0072b2" fill-opacity="0.55">{tooltip}</circle>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" {style}/>'


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'
