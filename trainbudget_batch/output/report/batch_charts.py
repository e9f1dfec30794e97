"""The charts of a batch."""

from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from trainbudget_batch.calculate.columns import name_piece
from trainbudget_batch.model import costs, deadlines, hardware, lost_time, memory, storage, workload
from trainbudget_batch.model.display import Display, show, show_days
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.headers import SCENARIO_HEADERS
from trainbudget_batch.output.columns import plainest
from trainbudget_batch.output.report.charts import (
    SERIES_COLOURS,
    Bar,
    BarChart,
    HeatMap,
    Mark,
    Plot,
    bar_chart,
    compact,
    plot,
    shade,
)
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Row
from trainbudget_batch.results.totals import Totals
from trainbudget_batch.results.working import Detail, with_unit

DAYS, COST, HOURS = lost_time.ELAPSED_DAYS, storage.TOTAL_COST, costs.TOTAL_GPU_HOURS
CHARTED = (
    DAYS,
    COST,
    HOURS,
    hardware.GPU,
    workload.WORKING_PARAMETERS_B,
    deadlines.MEETS_DEADLINE,
    memory.FITS_IN_MEMORY,
)
_LINES = 6
_BARS = 15
_HEAT_COLUMNS, _HEAT_ROWS = 8, 10


def _size_measure(rows: Sequence[Row]) -> Field:
    return COST if any(row[COST.name] for row in rows) else HOURS


def _title(field: Field, results: Results) -> str:
    return plainest(field, results.program).header(results.currency)


def cost_against_days(results: Results, rows: list[Row], picked: set[int]) -> Plot | None:
    measure = _size_measure(rows)
    rows = [row for row in rows if row[DAYS.name] is not None and row[measure.name] is not None]
    if len(rows) < 2:
        return None
    names = [row["gpu"] or "No GPU named" for row in rows]
    if len(rows) <= SERIES_COLOURS:
        names = [one_line(row["name"], 60) for row in rows]
    elif len(set(names)) == 1 and 1 < len({row[workload.WORKING_PARAMETERS_B.name] for row in rows}) <= SERIES_COLOURS:
        names = [f"{show(row[workload.WORKING_PARAMETERS_B.name])}B parameters" for row in rows]
    legend = list(dict.fromkeys(names))
    legend = legend if len(legend) <= SERIES_COLOURS else [*legend[: SERIES_COLOURS - 1], "Other"]
    fails = [False in (row[deadlines.MEETS_DEADLINE.name], row[memory.FITS_IN_MEMORY.name]) for row in rows]
    notes = ["Lower and further left is better."] if results.kind != "plan" else []
    notes += ["A ring marks a best option."] if picked else []
    notes += ["A hollow mark misses its deadline or does not fit in memory."] if any(fails) else []
    notes += [f"It shows {len(rows):,} of {results.count:,} scenarios."] if len(rows) < results.count else []
    chart = plot(
        f"{'Cost' if measure is COST else 'GPU-hours'} against days",
        " ".join(notes),
        [row[DAYS.name] for row in rows],
        [row[measure.name] for row in rows],
        _title(DAYS, results),
        _title(measure, results),
        legend,
    )
    for row, name, is_hollow in zip(rows, names, fails, strict=True):
        title = (
            f"{one_line(row['name'], 80)}: {with_unit(measure, row[measure.name], results.currency)}, "
            f"{show_days(row[DAYS.name])}"
        )
        series = legend.index(name) if name in legend else SERIES_COLOURS - 1
        chart.marks.append(
            Mark(
                chart.x(row[DAYS.name]), chart.y(row[measure.name]), series, title, is_hollow, row["position"] in picked
            )
        )
    return chart


def days_against_mfu(results: Results, details: list[Detail]) -> Plot | None:
    """Of the first few details, which are the best options where there are any."""
    key, title = (DAYS.name, _title(DAYS, results)) if results.program.applies(DAYS) else ("gpu_hours", "GPU-hours")
    details = [detail for detail in details if detail.sensitivity and detail.sensitivity[0][key] is not None][:_LINES]
    details.sort(key=lambda detail: detail.position if not results.selection.sort else 0)
    points = [row for detail in details for row in detail.sensitivity]
    if not points:
        return None
    caption = "A mark is the scenario's own MFU. The others are other assumptions, not a confidence interval."
    caption += f" It shows {len(details)} of {results.count:,} scenarios." if len(details) < results.count else ""
    chart = plot(
        f"{'Days' if key == DAYS.name else 'GPU-hours'} against MFU",
        caption,
        [0, *(row["mfu_percent"] for row in points)],
        [row[key] for row in points],
        "MFU (%)",
        title,
        [one_line(detail.name, 60) for detail in details],
    )
    for series, detail in enumerate(details):
        chart.lines.append(
            (series, " ".join(f"{chart.x(row['mfu_percent'])},{chart.y(row[key])}" for row in detail.sensitivity))
        )
        own = min(detail.sensitivity, key=lambda row: abs(row["mfu_percent"] - (detail.mfu_percent or 0)))
        text = f"{one_line(detail.name, 80)}: {show(own[key])} at {show(own['mfu_percent'])} %"
        chart.marks.append(Mark(chart.x(own["mfu_percent"]), chart.y(own[key]), series, text))
    return chart


def breakdown(results: Results, totals: Totals) -> BarChart | None:
    in_money = bool(totals.sums[COST.name])
    measure = COST if in_money else HOURS
    parts = [(each.label, value) for each in totals.breakdown if (value := each.cost if in_money else each.gpu_hours)]
    if len(parts) < 2:
        return None
    ends = list(accumulate(value for _, value in parts))
    bars = [
        Bar(
            label,
            end - value,
            end,
            ("+" if at and value > 0 else "") + show(value, measure.display, results.currency),
            "s2" if value < 0 else "s1" if at else "s0",
        )
        for at, ((label, value), end) in enumerate(zip(parts, ends, strict=True))
    ]
    total = totals.sums[measure.name] or 0
    bars.append(
        Bar(
            "Total" if results.complete else "Total (incomplete)",
            0,
            total,
            show(total, measure.display, results.currency),
            "total",
        )
    )
    return bar_chart(
        "From clean compute to the total",
        "Each bar starts where the one above it ends.",
        measure.header(results.currency),
        bars,
    )


def largest_rows(results: Results, rows: list[Row]) -> BarChart | None:
    measure = _size_measure(rows)
    largest = sorted((row for row in rows if row[measure.name] is not None), key=lambda row: -row[measure.name])[:_BARS]
    if len(largest) < 2:
        return None
    bars = [
        Bar(row["name"], 0, row[measure.name], show(row[measure.name], measure.display, results.currency))
        for row in largest
    ]
    caption = f"The {len(bars)} largest of the {len(rows):,} scenarios listed below." if len(bars) < len(rows) else ""
    return bar_chart("Where it goes", caption, _title(measure, results), bars)


def heat_map(results: Results) -> HeatMap | None:
    """Over the two longest axes. Any other stands at its first value, since taking its best would reward hope."""
    checked = results.checked
    grid = checked.grid
    varied = sorted(
        (at for at in grid.all_axes if grid.axes[at].size > 1), key=lambda at: (at == 0, -grid.axes[at].size)
    )
    if len(varied) < 2:
        return None
    across, down = varied[:2]
    xs, ys = (_spread(grid.axes[at].size, most) for at, most in ((across, _HEAT_COLUMNS), (down, _HEAT_ROWS)))
    x_step, y_step = (grid.size_of(grid.all_axes[at + 1 :]) for at in (across, down))
    positions = pl.Series([y * y_step + x * x_step for y in ys for x in xs], dtype=pl.UInt32)
    wanted = {**{field.name: field for field in (COST, DAYS, HOURS)}, "invalid": checked.invalid}
    cells = checked.rows(positions, wanted, checked.name_pieces).to_dicts()
    table = [cells[start : start + len(xs)] for start in range(0, len(cells), len(xs))]

    def variety(field: Field) -> int:
        return len(
            {f"{cell[field.name]:.9g}" for cell in cells if not cell["invalid"] and cell[field.name] is not None}
        )

    measure = max((COST, DAYS, HOURS), key=variety)
    values = [cell[measure.name] for cell in cells if not cell["invalid"] and cell[measure.name] is not None]
    if not values:
        return None

    def drawn(cell: Row) -> tuple[str, int | None, str]:
        value, name = cell[measure.name], one_line(cell["name"], 80)
        if cell["invalid"] or value is None:
            return "–", None, f"{name}: {'invalid' if cell['invalid'] else 'no figure'}"
        return (
            compact(value),
            shade(value, min(values), max(values)),
            f"{name}: {with_unit(measure, value, results.currency)}",
        )

    fixed = [one_line(cells[0][name_piece(at)], 40) for at in varied[2:]]
    notes = [f"For {', '.join(fixed)}."] if fixed else []
    notes += ["It shows evenly spaced values of each axis."] if len(cells) < grid.size_of((across, down)) else []
    notes += ["It covers the grid, whatever is selected."] if results.selection.drops_rows else []
    (x_title, x_labels), (y_title, y_labels) = (
        _axis_labels(grid.axes[at].name, [cell[name_piece(at)] for cell in line], results.currency)
        for at, line in ((across, table[0]), (down, [row[0] for row in table]))
    )
    legend = tuple(
        show(end, Display.MONEY if measure is COST else Display.AMOUNT, results.currency)
        for end in (min(values), max(values))
    )
    return HeatMap(
        f"{_title(measure, results)} across the grid",
        " ".join(notes),
        x_title,
        y_title,
        x_labels,
        y_labels,
        [list(map(drawn, row)) for row in table],
        (legend[0], legend[1]),
    )


def _spread(size: int, most: int) -> list[int]:
    return sorted({round(at * (size - 1) / (min(size, most) - 1)) for at in range(min(size, most))})


def _axis_labels(name: str, pieces: list[str], currency: str) -> tuple[str, list[str]]:
    """Under the title GPU count, 64 GPUs is just 64."""
    field = SCENARIO_HEADERS.field_of(name)
    if field is None:
        return name.replace("_", " ").capitalize(), pieces
    before, _, after = field.naming.partition("{}")
    return field.header(currency), [piece.removeprefix(before).removesuffix(after) for piece in pieces]
