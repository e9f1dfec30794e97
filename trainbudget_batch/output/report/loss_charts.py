"""The charts of a file that names a scaling law."""

import polars as pl

from trainbudget_batch.model.display import Display, rounded, show
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.output.report.batch_charts import COST, measure_of, scatter
from trainbudget_batch.output.report.charts import SERIES_COLOURS, Curve, Mark, Plot, plot
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Row
from trainbudget_batch.results.sweeps import swept

CHARTED = (loss.PREDICTED_LOSS, loss.LIFETIME_FLOPS, workload.PARAMETERS_B)
_POINTS = 16


def loss_charts(results: Results, rows: list[Row], picked: list[int]) -> list[Plot | None]:
    rows = [row for row in rows if row[loss.PREDICTED_LOSS.name] is not None]
    if not rows:
        return []
    measure = measure_of(rows)
    first = next((row for row in rows if row["position"] in picked[:1]), rows[0])
    frontier = swept(results, loss.FRONTIER, pl.Series([first["position"]], dtype=pl.UInt32))
    x = loss.FRONTIER_COST if measure is COST else loss.FRONTIER_HOURS
    lines = [(first["position"], "frontier", x, loss.FRONTIER_LOSS, frontier.drop_nulls(x.name))]
    caption = "The line is the least loss that each outlay can buy, at the best size."
    by_size = loss.LIFETIME_FLOPS if results.program.can_hold(loss.BY_TARGET) else loss.PREDICTED_LOSS
    return [
        scatter(results, rows, picked, workload.PARAMETERS_B, by_size, f"{by_size.label} against size", ""),
        scatter(
            results,
            rows,
            picked,
            measure,
            loss.PREDICTED_LOSS,
            f"Loss against {'cost' if measure is COST else 'GPU-hours'}",
            caption,
            lines,
        ),
        _ladder(results),
    ]


def _ladder(results: Results) -> Plot | None:
    if (fit := results.file.fit) is None:
        return None
    law, sizes = fit.law, sorted({run.parameters for run in fit.runs})
    drawn = sizes if len(sizes) < SERIES_COLOURS else sizes[:: -(len(sizes) // (SERIES_COLOURS - 1) + 1)][::-1]
    curves = []
    for size in drawn:
        own = [run.tokens for run in fit.runs if run.parameters == size]
        low, high = min(own) / 1.5, max(own) * 1.5
        tokens = [low * (high / low) ** (at / _POINTS) for at in range(_POINTS + 1)]
        curves.append([(6 * size * each, law.loss(size, each)) for each in tokens])
    points = [(6 * run.parameters * run.tokens, run.loss) for run in fit.runs]
    caption = f"The lines are L = {law.e:.3f} + {law.a:.4g} / N^{law.alpha:.3f} + {law.b:.4g} / D^{law.beta:.3f}."
    if fit.left_out_error is not None:
        caption += f" Fitted without the largest size, it misses that by {100 * abs(fit.left_out_error):.1f} %."
    caption += " A hollow mark is an outlier." if fit.outliers else ""
    xs, ys = zip(*points, *(point for curve in curves for point in curve), strict=True)
    legend = [f"{rounded(size / workload.BILLION)}B" for size in drawn] + ["Other sizes"] * (drawn != sizes)
    chart = plot("The ladder and its fit", caption, xs, ys, "FLOPs", "Loss", legend, from_zero=False)
    chart.follows = {}
    chart.lines += [Curve(series, chart.points(curve)) for series, curve in enumerate(curves)]
    for at, (run, (x, y)) in enumerate(zip(fit.runs, points, strict=True)):
        size_b, tokens_b = (show(each / workload.BILLION, Display.EXACT) for each in run[:2])
        series = drawn.index(run.parameters) if run.parameters in drawn else len(drawn)
        chart.marks.append(
            Mark(chart.x(x), chart.y(y), series, f"{size_b}B on {tokens_b}B tokens: {y:g}", at in fit.outliers)
        )
    return chart
