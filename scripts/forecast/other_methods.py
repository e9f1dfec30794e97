"""The forecast of RL, generation and fine-tuning: its coefficients, and the tables that judge it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scripts.forecast.calibration import half_width, rounded
from scripts.forecast.forms import SAMPLING, SAMPLING_CANDIDATES
from scripts.forecast.measurements import Measurement, read_measurements
from scripts.forecast.reference import Coefficients, unclamped_mfu_percent
from scripts.forecast.regression import Floats, Regression, chosen_blind, groups, hour_errors
from scripts.forecast.tables import markdown_table, percent

# Set by judgement. docs/forecast.md gives the reasons.
SIZE_MARGIN = 2
LONGEST_RL_EXAMPLE = 12_000
ASSUMED_SPARSITY = 10


def calibrate_methods(pretraining: Coefficients) -> dict[str, Any]:
    lora, qlora = (read_measurements(method) for method in ("lora", "qlora"))
    lora_residuals = _against_pretraining(pretraining, lora)
    # QLoRA was measured once, beside LoRA on the same model and GPU.
    beside = next(run for run in lora if (run.model, run.scenario.gpu) == (qlora[0].model, qlora[0].scenario.gpu))
    offset = float(np.median(lora_residuals))
    return {
        "adapters": rounded({"lora": offset, "qlora": offset + math.log(qlora[0].mfu_percent / beside.mfu_percent)}),
        "sampling": {method: _sampling(method) for method in SAMPLING},
        "longest_rl_example": LONGEST_RL_EXAMPLE,
        "assumed_sparsity": ASSUMED_SPARSITY,
    }


def _sampling(method: str) -> dict[str, Any]:
    runs = read_measurements(method)
    regression = Regression.of(SAMPLING[method], runs)
    sizes, peaks = [run.scenario.active_parameters_b for run in runs], [run.bf16_tflops for run in runs]
    return {
        "terms": rounded(dict(zip(SAMPLING[method].terms, regression.fit(), strict=True))),
        "half_width": round(half_width(_blind_residuals(runs)), 4),
        "active_parameters_b": [min(sizes) / SIZE_MARGIN, max(sizes) * SIZE_MARGIN],
        "bf16_tflops": [min(peaks), max(peaks)],
    }


def _blind_residuals(runs: Sequence[Measurement]) -> Floats:
    return chosen_blind([Regression.of(form, runs) for form in SAMPLING_CANDIDATES])


def _against_pretraining(coefficients: Coefficients, runs: Sequence[Measurement]) -> Floats:
    forecasts = [unclamped_mfu_percent(coefficients, replace(run.scenario, method="pretrain")) for run in runs]
    return np.array([math.log(run.mfu_percent / each) for run, each in zip(runs, forecasts, strict=True)])


def _labels(runs: Sequence[Measurement]) -> Any:
    return np.array([run.group for run in runs])


def method_tables(coefficients: Coefficients) -> dict[str, str]:
    """Each table by the name of its place in the page."""
    accuracy, by_model, terms = [], [], []

    def judge(name: str, runs: Sequence[Measurement], residuals: Floats, width: float) -> None:
        errors = hour_errors(residuals)
        shares = (np.median(errors), np.quantile(errors, 0.9), np.mean(np.abs(residuals) <= width))
        accuracy.append((name, len(runs), len(groups(_labels(runs))), *map(percent, shares)))

    for method, form in SAMPLING.items():
        runs, fit = read_measurements(method), coefficients["sampling"][method]
        left_out, blind = Regression.of(form, runs).left_out_residuals(), _blind_residuals(runs)
        judge(f"**`{method}`, fitted and chosen without the model**", runs, blind, fit["half_width"])
        judge(f"`{method}`, the shipped form, fitted without the model", runs, left_out, fit["half_width"])
        for rows in groups(_labels(runs)):
            ratio = f"× {np.exp(np.median(blind[rows])):.2f}"
            by_model.append((f"`{method}`", _labels(runs)[rows][0], rows.sum(), ratio))
        values = {**fit["terms"], **{name: value for name, value in fit.items() if name != "terms"}}
        terms.append((f"`{method}`", ", ".join(f"`{name}` {value}" for name, value in values.items())))

    widened = coefficients["interval"]["benchmark"] * (1 + coefficients["interval"]["widening"])
    lora, sft = read_measurements("lora"), read_measurements("sft")
    residuals = _against_pretraining(coefficients, lora)
    left_out = residuals.copy()
    for rows in groups(_labels(lora)):
        left_out[rows] -= np.median(residuals[~rows])
    judge("`lora`, its offset set without the model", lora, left_out, widened)
    judge("`sft`, by the pre-training formula", sft, _against_pretraining(coefficients, sft), widened)
    terms += [(f"`{method}`", f"`offset` {offset}") for method, offset in coefficients["adapters"].items()]
    return {
        "method coefficients": markdown_table(("Method", "Values"), terms),
        "method accuracy": markdown_table(
            ("Forecast", "Runs", "Models", "Median error", "90th percentile", "Held"), accuracy
        ),
        "method models": markdown_table(("Method", "Model left out", "Runs", "Forecast / actual hours"), by_model),
    }
