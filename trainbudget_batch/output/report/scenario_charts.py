"""The charts in which each mark or bar is a scenario."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.model.display import rounded, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.money.costs import PROVIDER
from trainbudget_batch.model.registry import SENSITIVITY
from trainbudget_batch.model.sizing.peak_memory import PARTS, PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.model.sizing.searches import OTHER_COUNTS
from trainbudget_batch.model.speed.compute import GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.work import flops, loss, workload
from trainbudget_batch.output.report.charts import SERIES_COLOURS, Curve, Mark, Plot
from trainbudget_batch.output.sections import Story
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.results.best_options import Row
from trainbudget_batch.results.overview import RANGED, SETBACKS

COST, DAYS, HOURS = RANGED
SERIES = (PROVIDER, GPU, flops.WORKING_PARAMETERS_B)
"""The first of these that varies colours the marks."""
IN_MEMORY = (*PARTS, PEAK_MEMORY_GB, USABLE_MEMORY_GB)
_OF_LOSS = (loss.PREDICTED_LOSS, loss.LIFETIME_FLOPS, workload.PARAMETERS_B)
CHARTED = (*RANGED, GPU_HOURS, MFU_PERCENT, *_OF_LOSS, *SERIES, *SETBACKS)
_LINES, _STACKS, _POINTS = 6, 12, 16
Lines = dict[int, list[tuple[float, float]]]
"""The points of each, under its scenario's position."""


def scenario_charts(story: Story, listed: pl.Series, picked: list[int]) -> Iterator[object]:
    """`picked` starts with the scenario that the report leads with."""
    results = story.results
    spread = listed if len(listed) == results.count else results.spread_positions(len(listed))
    rows = results.rows(dict.fromkeys([*spread, *picked]), CHARTED).to_dicts()
    first, draw = [*picked, *listed][:1], _Scatters(story, picked if results.count > 1 else [])
    outlay = COST if any(row[COST.name] for row in rows) else HOURS
    if with_loss := [row for row in rows if row[loss.PREDICTED_LOSS.name] is not None]:
        by_size = loss.LIFETIME_FLOPS if results.program.can_hold(loss.BY_TARGET) else loss.PREDICTED_LOSS
        yield draw.plot(with_loss, workload.PARAMETERS_B, by_size, "")
        across = loss.FRONTIER_COST if outlay is COST else loss.FRONTIER_HOURS
        lines = draw.lines(loss.FRONTIER, first, across, loss.FRONTIER_LOSS)
        caption = "The line is the least loss that each outlay can buy, at the best size."
        yield draw.plot(with_loss, outlay, loss.PREDICTED_LOSS, caption, lines)
        yield from _ladder(story)
    else:
        lines = draw.lines(OTHER_COUNTS, first, DAYS, outlay)
        counts = " The line is one scenario on a quarter to four times its GPUs." * bool(lines)
        yield draw.plot(rows, DAYS, outlay, f"Lower and further left is better.{counts}", lines)
        up, few = DAYS if results.program.applies(DAYS) else GPU_HOURS, [*dict.fromkeys([*picked, *spread])][:_LINES]
        lines = draw.lines(SENSITIVITY, few, MFU_PERCENT, up)
        if results.count == 1 or len({f"{points[0][1]:.6g}" for points in lines.values()}) > 1:
            caption = "A mark is the scenario's own MFU. The others are other assumptions, not a confidence interval."
            yield draw.plot([row for row in rows if row["position"] in few], MFU_PERCENT, up, caption, lines)
    yield memory_by_part(story, listed, picked)


@dataclass
class _Scatters:
    story: Story
    picked: Sequence[int]

    def lines(self, sweep: Sweep[Field], positions: list[int], x: Field, y: Field) -> Lines:
        results, lines = self.story.results, Lines()
        if results.program.can_hold(sweep.rows):
            points = results.swept(sweep, positions).select("position", x.name, y.name).drop_nulls()
            for position, across, up in points.rows():
                lines.setdefault(position, []).append((across, up))
        return lines

    def plot(self, rows: list[Row], x: Field, y: Field, caption: str, lines: Lines | None = None) -> Plot | None:
        story, lines = self.story, lines or {}
        rows = [row for row in rows if row[x.name] is not None and row[y.name] is not None]
        if not rows or len(rows) + len(lines) < 2:
            return None
        names = _series_names(rows)
        legend = list(dict.fromkeys(names))
        legend = legend if len(legend) <= SERIES_COLOURS else [*legend[: SERIES_COLOURS - 1], "Other"]
        marks = {}
        for row, name in zip(rows, names, strict=True):
            at, series = row["position"], legend.index(name if name in legend else "Other")
            figures = ", ".join(f"{field.label} {story.shown(field.name, row[field.name])}" for field in (y, x))
            title, fails = f"{one_line(row['name'], 80)}: {figures}", any(row[f.name] is False for f in SETBACKS)
            marks[at] = Mark(row[x.name], row[y.name], series, title, fails, at in self.picked, at)
        curves = [Curve("", f"s{marks[at].series}", line) for at, line in lines.items() if at in marks]
        notes = {
            caption: True,
            "A ring marks a best option.": any(mark.is_ringed for mark in marks.values()),
            "A hollow mark misses its deadline or does not fit in memory.": any(m.is_hollow for m in marks.values()),
            f"It shows {len(rows):,} of {story.results.count:,} scenarios.": len(rows) < story.results.count,
        }
        from_zero = y is not loss.PREDICTED_LOSS and not (x is DAYS and lines)
        titles = x.header(story.currency), y.header(story.currency)
        title = f"{y.label} against {x.label if x.label[:3].isupper() else x.label[0].lower() + x.label[1:]}"
        follows = None if x is MFU_PERCENT else {"x": x.name, "y": y.name, "titles": titles, "fromZero": from_zero}
        forms, caption = ("from zero", "from zero" if from_zero else "free"), " ".join(filter(notes.get, notes))
        return Plot(title, caption, titles, list(marks.values()), curves, legend, forms, follows=follows)


def _series_names(rows: list[Row]) -> list[str]:
    if len(rows) <= SERIES_COLOURS:
        return [one_line(row["name"], 60) for row in rows]
    field = next((each for each in SERIES if len({row[each.name] for row in rows}) > 1), GPU)
    values = [row[field.name] for row in rows]
    return ["Other" if v is None else v if isinstance(v, str) else f"{show(v)}B parameters" for v in values]


def _ladder(story: Story) -> Iterator[Plot]:
    if (fit := story.results.file.fit) is None:
        return
    law, sizes = fit.law, sorted({run.parameters for run in fit.runs})
    drawn = sizes if len(sizes) < SERIES_COLOURS else sizes[:: -(len(sizes) // (SERIES_COLOURS - 1) + 1)][::-1]
    curves, marks = [], []
    for series, size in enumerate(drawn):
        own = [run.tokens for run in fit.runs if run.parameters == size]
        low, high = min(own) / 1.5, max(own) * 1.5
        tokens = [low * (high / low) ** (at / _POINTS) for at in range(_POINTS + 1)]
        curves.append(Curve("", f"s{series}", [(6 * size * each, law.loss(size, each)) for each in tokens]))
    for at, (size, seen, reached) in enumerate(fit.runs):
        title = f"{size / workload.BILLION:,.4g}B on {seen / workload.BILLION:,.6g}B tokens: {reached:g}"
        marks.append(Mark(6 * size * seen, reached, [*drawn, size].index(size), title, at in fit.outliers))
    caption = f"The lines are L = {law.e:.3f} + {law.a:.4g} / N^{law.alpha:.3f} + {law.b:.4g} / D^{law.beta:.3f}."
    if fit.left_out_error is not None:
        caption += f" Fitted without the largest size, it misses that by {100 * abs(fit.left_out_error):.1f} %."
    caption += " A hollow mark is an outlier." if fit.outliers else ""
    legend = [f"{rounded(size / workload.BILLION)}B" for size in drawn] + ["Other sizes"] * (drawn != sizes)
    yield Plot("The ladder and its fit", caption, ("FLOPs", "Loss"), marks, curves, legend)


@dataclass(frozen=True)
class MemoryChart:
    caption: str
    stacks: list[Row]
    """The scenarios, each with the `fields`."""
    fields: Sequence[Field] = IN_MEMORY
    """The parts, their sum and the card's free memory."""
    title: str = "Memory by part"


def memory_by_part(story: Story, listed: pl.Series, picked: list[int]) -> MemoryChart | None:
    """Of the best options, then those that do not fit, then the first others."""
    results, peak, usable = story.results, pl.col(PEAK_MEMORY_GB.name), pl.col(USABLE_MEMORY_GB.name)
    if not results.program.applies(PEAK_MEMORY_GB):
        return None
    rows = results.rows(listed, IN_MEMORY).filter(peak.is_not_null(), usable > 0).with_row_index()
    first = rows.sort(~pl.col("position").is_in(picked[: _STACKS // 2]), peak <= usable, "index").head(_STACKS)
    caption = "The fullest GPU at its peak. The line is what the card has free."
    caption += f" It shows {first.height} of {results.count:,} {results.noun}s." * (first.height < results.count)
    return MemoryChart(caption, first.sort("index").to_dicts()) if first.height else None
