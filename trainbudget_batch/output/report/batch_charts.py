"""The charts of a batch."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import polars as pl

from trainbudget_batch.formula.tree import Variable
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import rounded, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.money.breakdown import PARTS, Slice
from trainbudget_batch.model.sizing.count_search import OTHER_COUNTS
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import flops, loss
from trainbudget_batch.output.report.charts import (
    SERIES_COLOURS,
    Bar,
    BarChart,
    Curve,
    HeatMap,
    Mark,
    Plot,
    plot,
    shade,
)
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.grid_slice import grid_slice
from trainbudget_batch.results.overview import Row
from trainbudget_batch.results.setbacks import SETBACKS
from trainbudget_batch.results.sweeps import swept
from trainbudget_batch.results.working import Detail

DAYS, COST, HOURS = lost_time.ELAPSED_DAYS, storage.TOTAL_COST, costs.TOTAL_GPU_HOURS
SERIES = (costs.PROVIDER, hardware.GPU, flops.WORKING_PARAMETERS_B)
"""The first of these that varies colours the marks."""
CHARTED = (DAYS, COST, HOURS, *SERIES, *SETBACKS)
SweptLine = tuple[int, str, Variable, Variable, pl.DataFrame]
"""A scenario's position, the sweep's name in the what-if, x, y, and the sweep's rows."""
_LINES = 6
_HEAT_COLUMNS, _HEAT_ROWS = 8, 10


def measure_of(rows: Sequence[Row]) -> Field:
    return COST if any(row[COST.name] for row in rows) else HOURS


def _series_names(rows: list[Row]) -> list[str]:
    if len(rows) <= SERIES_COLOURS:
        return [one_line(row["name"], 60) for row in rows]
    field = next((each for each in SERIES if len({row[each.name] for row in rows}) > 1), hardware.GPU)
    values = [row[field.name] for row in rows]
    return ["Other" if v is None else v if isinstance(v, str) else f"{show(v)}B parameters" for v in values]


def scatter(
    results: Results,
    rows: list[Row],
    picked: list[int],
    x: Field,
    y: Field,
    title: str,
    caption: str,
    lines: Sequence[SweptLine] = (),
) -> Plot | None:
    rows = [row for row in rows if row[x.name] is not None and row[y.name] is not None]
    if len(rows) + len(lines) < 2:
        return None
    names = _series_names(rows)
    legend = list(dict.fromkeys(names))
    legend = legend if len(legend) <= SERIES_COLOURS else [*legend[: SERIES_COLOURS - 1], "Other"]
    fails = [any(row[flag.name] is False for flag in SETBACKS) for row in rows]
    notes = [caption, *["A ring marks a best option."] * bool(picked)]
    notes += ["A hollow mark misses its deadline or does not fit in memory."] if any(fails) else []
    notes += [f"It shows {len(rows):,} of {results.count:,} scenarios."] if len(rows) < results.count else []
    curves = [points.select(across.name, up.name).rows() for *_, across, up, points in lines]
    xs, ys = zip(*((row[x.name], row[y.name]) for row in rows), *(p for curve in curves for p in curve), strict=True)
    titles = [x.header(results.currency), y.header(results.currency)]
    from_zero = y is not loss.PREDICTED_LOSS and not lines
    chart = plot(title, " ".join(notes).strip(), xs, ys, titles[0], titles[1], legend, from_zero)
    chart.follows = {"x": x.name, "y": y.name, "titles": titles, "fromZero": from_zero, "marksPicks": True}
    for (position, sweep, across, up, _), curve in zip(lines, curves, strict=True):
        chart.lines.append(
            Curve(SERIES_COLOURS - 1, chart.points(curve), f"{position} {sweep} {across.name} {up.name}")
        )
    for row, name, is_hollow in zip(rows, names, fails, strict=True):
        series = legend.index(name) if name in legend else SERIES_COLOURS - 1
        chart.marks.append(_mark(chart, row, (x, y), series, results, is_hollow, row["position"] in picked))
    return chart


def _mark(
    chart: Plot,
    row: Row,
    fields: tuple[Field, Field],
    series: int,
    results: Results,
    is_hollow: bool = False,
    is_ringed: bool = False,
) -> Mark:
    figures = ", ".join(f"{f.label} {rounded(row[f.name], f.display, results.currency)}" for f in fields[::-1])
    x, y = chart.x(row[fields[0].name]), chart.y(row[fields[1].name])
    return Mark(x, y, series, f"{one_line(row['name'], 80)}: {figures}", is_hollow, is_ringed, row["position"])


def cost_against_days(results: Results, rows: list[Row], picked: list[int]) -> Plot | None:
    measure = measure_of(rows)
    title = f"{measure.label} against elapsed days"
    caption, lines = "Lower and further left is better.", []
    first = next((row for row in rows if row["position"] in picked[:1]), rows[0] if rows else None)
    if first and results.program.can_hold(OTHER_COUNTS.rows):
        curve = swept(results, OTHER_COUNTS, pl.Series([first["position"]], dtype=pl.UInt32))
        if not (curve := curve.drop_nulls([DAYS.name, measure.name])).is_empty():
            lines = [(first["position"], "counts", DAYS, measure, curve)]
            caption += f" The line is “{one_line(first['name'], 60)}” on a quarter to four times its GPUs."
    return scatter(results, rows, picked, DAYS, measure, title, caption, lines)


def days_against_mfu(results: Results, details: list[Detail]) -> Plot | None:
    """Of the first few details, which are the best options where there are any."""
    mfu, y = compute.MFU_PERCENT, DAYS if results.program.applies(DAYS) else compute.GPU_HOURS
    details = [each for each in details if each.sensitivity and each.sensitivity[0][y.name] is not None][:_LINES]
    details.sort(key=lambda detail: detail.position if not results.selection.sort else 0)
    curves = [[(row[mfu.name], row[y.name]) for row in detail.sensitivity] for detail in details]
    if not curves:
        return None
    caption = "A mark is the scenario's own MFU. The others are other assumptions, not a confidence interval."
    caption += f" It shows {len(details)} of {results.count:,} scenarios." if len(details) < results.count else ""
    xs, ys = zip(*(point for curve in curves for point in curve), strict=True)
    titles, legend = [mfu.header(), y.header()], [one_line(detail.name, 60) for detail in details]
    chart = plot(f"{y.label} against MFU", caption, [0, *xs], ys, titles[0], titles[1], legend)
    chart.follows = {"x": mfu.name, "y": y.name, "titles": titles, "fromZero": True, "xFromZero": True}
    for series, (detail, curve) in enumerate(zip(details, curves, strict=True)):
        chart.lines.append(Curve(series, chart.points(curve), f"{detail.position} sensitivity {mfu.name} {y.name}"))
        own = min(detail.sensitivity, key=lambda row: abs(row[mfu.name] - (detail.mfu_percent or 0)))
        chart.marks.append(_mark(chart, own, (mfu, y), series, results))
    return chart


def cause_name(part: Slice) -> str:
    """The first cause is a figure that has its own name."""
    return part.label if part.label != PARTS[0].label else "One run" if part.cost is None else costs.RENTAL_COST.label


def breakdown(results: Results, totals: Option) -> BarChart | None:
    in_money = bool(totals.sums[COST.name])
    measure = COST if in_money else HOURS
    parts = [
        (cause_name(each), value) for each in totals.breakdown if (value := each.cost if in_money else each.gpu_hours)
    ]
    if len(parts) < 2:
        return None
    text = partial(rounded, display=measure.display, currency=results.currency)
    ends = list(accumulate(value for _, value in parts))
    bars = [
        Bar(
            label,
            end - value,
            end,
            "+" * (at > 0 and value > 0) + text(value),
            "s2" if value < 0 else "s1" if at else "s0",
        )
        for at, ((label, value), end) in enumerate(zip(parts, ends, strict=True))
    ]
    total, name = totals.sums[measure.name] or 0, "Planned cost" if in_money else "Planned GPU-hours"
    bars.append(Bar(name if results.complete else f"{name} (incomplete)", 0, total, text(total), "total"))
    caption = "Each bar starts where the one above it ends."
    return BarChart("By cause", caption, "", bars)


def heat_map(results: Results) -> HeatMap | None:
    found = grid_slice(results, (COST, DAYS, HOURS), _HEAT_COLUMNS, _HEAT_ROWS)
    if found is None:
        return None
    cells = [cell for row in found.rows for cell in row]

    def variety(field: Field) -> int:
        return len(
            {f"{cell[field.name]:.9g}" for cell in cells if not cell["invalid"] and cell[field.name] is not None}
        )

    measure = max((COST, DAYS, HOURS), key=variety)
    values = [cell[measure.name] for cell in cells if not cell["invalid"] and cell[measure.name] is not None]
    if not values:
        return None

    def drawn(cell: Row) -> tuple[str, int | None, int]:
        value = None if cell["invalid"] else cell[measure.name]
        tone = None if value is None else shade(value, min(values), max(values))
        return rounded(value, measure.display, results.currency), tone, cell["position"]

    fixed = [one_line(value, 40) for value in found.fixed]
    notes = [f"For {', '.join(fixed)}."] if fixed else []
    notes += ["It shows evenly spaced values of each axis."] if found.is_sampled else []
    notes += ["It covers the grid, whatever is selected."] if results.selection.drops_rows else []
    (x_title, x_labels), (y_title, y_labels) = (_axis_labels(*axis, results.currency) for axis in found.axes)
    return HeatMap(
        f"{measure.label} across the grid",
        " ".join(notes),
        x_title,
        y_title,
        x_labels,
        y_labels,
        [list(map(drawn, row)) for row in found.rows],
        measure.name,
    )


def _axis_labels(name: str, pieces: list[str], currency: str) -> tuple[str, list[str]]:
    """Under the title GPU count, 64 GPUs is just 64."""
    field = SCENARIO_HEADERS.field_of(name)
    if field is None:
        return name.replace("_", " ").capitalize(), pieces
    before, _, after = field.naming.partition("{}")
    return field.header(currency), [piece.removeprefix(before).removesuffix(after) for piece in pieces]
