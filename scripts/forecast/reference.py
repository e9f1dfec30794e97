"""The forecast in plain Python: the definition that the product's formulas are tested against."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

LIKE_METHOD = {"dpo": "sft", "qlora": "lora"}

Coefficients = Mapping[str, Any]
"""The contents of forecast.json."""


@dataclass(frozen=True)
class Scenario:
    gpu: str
    peak_tflops: float
    """The dense peak at the scenario's own precision."""
    active_parameters_b: float
    precision: str = "bf16"
    architecture: str = "dense"
    basis: str = "production"
    sequence_length: float | None = None
    """For rl, the tokens of an example."""
    method: str = "pretrain"
    parameters_b: float | None = None


@dataclass(frozen=True)
class FinishedRun:
    scenario: Scenario
    actual_mfu_percent: float
    """Counted on its method's FLOPs."""


def predict(
    coefficients: Coefficients, scenario: Scenario, history: Sequence[FinishedRun] = ()
) -> tuple[float, float, float]:
    """Return the MFU and the low and high ends of its 80 % interval, in percent."""
    like = LIKE_METHOD.get(scenario.method, scenario.method)
    history = [run for run in history if LIKE_METHOD.get(run.scenario.method, run.scenario.method) == like]
    residuals = [(run.scenario, _production_residual(coefficients, run)) for run in history]
    shift, spread = history_pull(coefficients, scenario, residuals)
    sampling, interval = coefficients["sampling"].get(scenario.method), coefficients["interval"]
    stalls = coefficients["terms"]["production"]
    if scenario.basis == "benchmark":
        # Finished runs mix speed with stalls, so they tell only part of a steady speed, which is never below them.
        shift = max(coefficients["history"]["benchmark_share"] * shift, shift + (0 if sampling else stalls))
        spread = 1.0
    mfu = min(unclamped_mfu_percent(coefficients, scenario) * math.exp(shift), 100.0)
    widening = 1 + interval["widening"] * len(outside_the_data(coefficients, scenario))
    factor = math.exp((sampling["half_width"] if sampling else interval[scenario.basis]) * widening * spread)
    low = mfu / factor
    if sampling and scenario.basis == "production":
        weight = sum(similarity(coefficients, scenario, run.scenario) for run in history)
        low *= math.exp(stalls * (1 - weight / (weight + coefficients["history"]["k"])))
    # The low end has no floor: one would understate the hours of a run that is slower than it.
    floor = 0.01 if sampling else 1.0
    return max(mfu, floor), low, min(max(mfu * factor, floor), 100.0)


def unclamped_mfu_percent(coefficients: Coefficients, scenario: Scenario) -> float:
    ratio = peak_ratio(coefficients, scenario)
    relative_peak = scenario.peak_tflops / ratio / coefficients["overhead_tflops"]
    active, is_moe = scenario.active_parameters_b, scenario.architecture == "moe"
    if sampling := coefficients.get("sampling", {}).get(scenario.method):
        terms = sampling["terms"]
        total = (scenario.parameters_b or coefficients["assumed_sparsity"] * active) if is_moe else active
        log_mfu = terms.get("idle_experts", 0) * math.log1p(total - active) + terms["peak"] * math.log(relative_peak)
    else:
        terms = coefficients["terms"]
        log_mfu = (
            terms["production"] * (scenario.basis == "production")
            + coefficients.get("adapters", {}).get(scenario.method, 0)
            + terms["overhead"] * math.log(1 + relative_peak / math.sqrt(active))
            - math.log(1 + _sequence_length(coefficients, scenario) / coefficients["sequence_scale"])
        )
    log_mfu += terms["intercept"] + terms.get("moe", 0) * is_moe + (terms["fp8"] - 1) * math.log(ratio)
    return 100 * math.exp(log_mfu)


def peak_ratio(coefficients: Coefficients, scenario: Scenario) -> float:
    """The scenario's peak over the same accelerator's bf16 peak."""
    if scenario.precision != "fp8":
        return 1.0
    accelerator = coefficients["accelerators"].get(scenario.gpu)
    if accelerator is None:
        return float(coefficients["custom_fp8_peak_ratio"])
    return scenario.peak_tflops / float(accelerator["bf16_tflops"])


def outside_the_data(coefficients: Coefficients, scenario: Scenario) -> list[str]:
    """The names of the inputs that no published run covers."""
    accelerator = coefficients["accelerators"].get(scenario.gpu)
    sampling = coefficients["sampling"].get(scenario.method)
    ranges = sampling or coefficients["ranges"]

    def beyond(name: str, value: float) -> bool:
        return not ranges[name][0] <= value <= ranges[name][1]

    outside = {
        "gpu": not (accelerator and accelerator["measured"]),
        "active_parameters_b": beyond("active_parameters_b", scenario.active_parameters_b),
    }
    if sampling:
        outside["gpu"] = outside["gpu"] or beyond("bf16_tflops", accelerator["bf16_tflops"])
        if scenario.method == "rl":
            outside["sequence_length"] = (scenario.sequence_length or 0) > coefficients["longest_rl_example"]
            outside["parameters_b"] = scenario.architecture == "moe" and scenario.parameters_b is None
    else:
        outside["sequence_length"] = beyond("sequence_length", _sequence_length(coefficients, scenario))
        outside["method"] = scenario.method != "pretrain"
    return [name for name, is_outside in outside.items() if is_outside]


def history_pull(
    coefficients: Coefficients, scenario: Scenario, residuals: Sequence[tuple[Scenario, float]]
) -> tuple[float, float]:
    """The shift of the log MFU and the factor on the interval's width, from runs with their ln(actual / forecast)."""
    if not residuals:
        return 0.0, 1.0
    k = coefficients["history"]["k"]
    weighted = [(similarity(coefficients, scenario, other), residual) for other, residual in residuals]
    total_weight = sum(weight for weight, _ in weighted)
    shift = sum(weight * residual for weight, residual in weighted) / (total_weight + k)
    trust = total_weight / (total_weight + k)
    scatter = relative_scatter(coefficients, [residual for _, residual in residuals])
    return shift, math.sqrt(1 + trust * (scatter - 1))


def similarity(coefficients: Coefficients, scenario: Scenario, other: Scenario) -> float:
    history = coefficients["history"]
    size_distance = abs(math.log(scenario.active_parameters_b / other.active_parameters_b))
    weight = math.exp(-history["size_decay"] * size_distance)
    if scenario.gpu != other.gpu:
        weight *= history["other_gpu"]
    if (scenario.precision == "fp8") != (other.precision == "fp8"):
        weight *= history["other_precision"]
    if scenario.architecture != other.architecture:
        weight *= history["other_architecture"]
    return weight


def relative_scatter(coefficients: Coefficients, residuals: Sequence[float]) -> float:
    """The variance of a team's residuals over that of published finished models."""
    history = coefficients["history"]
    observed = statistics.variance(residuals) / history["variance"] if len(residuals) > 1 else 0.0
    # A few runs can agree by luck, hence 1 / n.
    return float(min(max(observed, 1 / len(residuals), history["min_scatter"]), history["max_scatter"]))


def _production_residual(coefficients: Coefficients, run: FinishedRun) -> float:
    forecast = unclamped_mfu_percent(coefficients, replace(run.scenario, basis="production"))
    return math.log(run.actual_mfu_percent / forecast)


def _sequence_length(coefficients: Coefficients, scenario: Scenario) -> float:
    return scenario.sequence_length or float(coefficients["default_sequence_length"])
