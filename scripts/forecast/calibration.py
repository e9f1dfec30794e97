"""Builds the contents of forecast.json: the fitted terms, the interval and the history rule."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from scripts.forecast.forms import DEFAULT_SEQUENCE_LENGTH, OVERHEAD_TFLOPS, PRETRAINING, SEQUENCE_SCALE
from scripts.forecast.measurements import Measurement, family_of, read_catalog
from scripts.forecast.regression import Floats, Mask, Regression, group_weights

BASES = ("production", "benchmark")
INTERVAL_LEVEL = 0.8

# Set by judgement. docs/forecast.md gives the evidence that there is.
WIDENING = 0.5
SIMILARITY = {"other_gpu": 0.25, "other_precision": 0.75, "other_architecture": 0.25, "size_decay": 0.5}
MAX_SCATTER = 4.0


def calibrate(runs: Sequence[Measurement]) -> dict[str, Any]:
    regression = Regression.of(PRETRAINING, runs)
    residuals = regression.left_out_residuals()
    sizes = [run.scenario.active_parameters_b for run in runs]
    lengths = [run.scenario.sequence_length for run in runs if run.scenario.sequence_length]
    half_widths = {basis: half_width(residuals[on_basis(runs, basis)]) for basis in BASES}
    return {
        "terms": rounded(dict(zip(PRETRAINING.terms, regression.fit(), strict=True))),
        "overhead_tflops": OVERHEAD_TFLOPS,
        "sequence_scale": SEQUENCE_SCALE,
        "default_sequence_length": DEFAULT_SEQUENCE_LENGTH,
        "custom_fp8_peak_ratio": 2,
        "interval": rounded({**half_widths, "widening": WIDENING}),
        "ranges": {
            "active_parameters_b": [min(sizes), max(sizes)],
            "sequence_length": [int(min(lengths)), int(max(lengths))],
        },
        "history": rounded(_history_rule(runs, residuals)),
        "accelerators": _accelerators(runs),
    }


def on_basis(runs: Sequence[Measurement], basis: str) -> Mask:
    return np.array([run.scenario.basis == basis for run in runs])


def half_width(residuals: Floats) -> float:
    # Symmetric, because so few publishers cannot place two tails.
    return float(np.quantile(np.abs(residuals), INTERVAL_LEVEL))


def differences(first: Measurement, second: Measurement) -> set[str]:
    one, other = first.scenario, second.scenario
    names = {name for name in ("gpu", "precision", "architecture") if getattr(one, name) != getattr(other, name)}
    # A little over twofold, so that 7B and 13B or 14B count as alike.
    if abs(math.log(one.active_parameters_b / other.active_parameters_b)) > math.log(2.1):
        names.add("size")
    return names


def pair_variance(runs: Sequence[Measurement], residuals: Floats, differing: set[str]) -> tuple[float, int]:
    """The variance between one publisher's runs on one basis that differ in just these ways, and the pair count."""
    teams = [(run.group, run.scenario.basis) for run in runs]
    pairs = [
        (i, j)
        for i, j in itertools.combinations(range(len(runs)), 2)
        if teams[i] == teams[j] and differences(runs[i], runs[j]) == differing
    ]
    halved_squares = [(residuals[i] - residuals[j]) ** 2 / 2 for i, j in pairs]
    # A team of n runs has about n ** 2 pairs, and counts as the square root of n, as in the fit.
    weights = [teams.count(teams[i]) ** -1.5 for i, _ in pairs]
    return float(np.average(halved_squares, weights=weights)), len(pairs)


def total_variance(runs: Sequence[Measurement], residuals: Floats) -> float:
    return float(np.average(residuals**2, weights=group_weights(np.array([run.group for run in runs]))))


def _history_rule(runs: Sequence[Measurement], residuals: Floats) -> dict[str, float]:
    within, _ = pair_variance(runs, residuals, set())
    total = total_variance(runs, residuals)
    variance = {basis: float(np.mean(residuals[on_basis(runs, basis)] ** 2)) for basis in BASES}
    return {
        "k": within / (total - within),
        **SIMILARITY,
        "benchmark_share": min(variance["benchmark"] / variance["production"], 1.0),
        "variance": variance["production"],
        "min_scatter": within / total,
        "max_scatter": MAX_SCATTER,
    }


def _accelerators(runs: Sequence[Measurement]) -> dict[str, dict[str, Any]]:
    measured = {family_of(run.scenario.gpu) for run in runs}
    return {
        name: {
            "family": family_of(name),
            "measured": family_of(name) in measured,
            "bf16_tflops": float(row["bf16_tflops"]),
        }
        for name, row in read_catalog().items()
    }


def rounded(values: dict[str, float]) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in values.items()}
