"""The MFU that published runs, and the team's own, suggest. docs/forecast.md has the method."""

from collections.abc import Callable
from typing import Any

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.tree import (
    Const,
    Each,
    Node,
    Type,
    exp,
    first_of,
    larger,
    ln,
    missing,
    one_if,
    smaller,
    when,
)
from trainbudget_batch.model.fields import Topic, file_fact
from trainbudget_batch.model.gpus.catalog import forecast_coefficients
from trainbudget_batch.model.gpus.hardware import BF16_PEAK, GPU, IS_FP8, PEAK_TFLOPS, from_catalog
from trainbudget_batch.model.work.flops import ATTENTION_FLOPS, WEIGHT_FLOPS_PER_TOKEN, WORKING_PARAMETERS_B
from trainbudget_batch.model.work.methods import (
    IS_PRETRAINING,
    METHOD_NAME,
    METHODS,
    NEEDS_OWN_SPEED,
    PRETRAIN,
    by_method,
)
from trainbudget_batch.model.work.workload import IS_MOE, PARAMETERS_B, SEQUENCE_LENGTH, TOKENS_PER_EXAMPLE

_FIT = forecast_coefficients()
ASSUMED_SPARSITY = _FIT["assumed_sparsity"]

PEAK_RATIO = Topic.FORECAST.step(
    "peak_ratio",
    "FP8 raises the speed by less than it raises the peak.",
    when(IS_FP8, first_of(PEAK_TFLOPS / BF16_PEAK, _FIT["custom_fp8_peak_ratio"]), 1),
    label="Peak over bf16 peak",
)


def _by_fit(formula: Callable[[dict[str, Any]], Node]) -> Node:
    """From the fit to the benchmarks of the scenario's method, rl or generate. Null for a method that has none."""
    return first_of(*(when(METHOD_NAME.equals(method), formula(fit)) for method, fit in _FIT["sampling"].items()))


def _log_mfu(fit: dict[str, Any]) -> Node:
    terms, active = fit["terms"], WORKING_PARAMETERS_B
    idle_experts_b = larger(first_of(PARAMETERS_B, ASSUMED_SPARSITY * active) - active, 0)
    for_experts = terms["moe"] if "moe" in terms else terms["idle_experts"] * ln(1 + idle_experts_b)
    log_mfu: Node = (
        terms["intercept"]
        + when(IS_MOE, for_experts, 0)
        + round(terms["fp8"] - 1, 9) * ln(PEAK_RATIO)
        + terms["peak"] * ln(PEAK_TFLOPS / PEAK_RATIO / _FIT["overhead_tflops"])
    )
    return log_mfu


def _beyond_benchmarks(value: Node, measured: str) -> Node:
    return _by_fit(lambda fit: (value < fit[measured][0]) | (value > fit[measured][1]))


SAMPLING_MFU = 100 * exp(_by_fit(_log_mfu))
HALF_WIDTH = _by_fit(lambda fit: Const(fit["half_width"]))
BEYOND_PEAKS = _beyond_benchmarks(BF16_PEAK, "bf16_tflops")
BEYOND_SIZES = _beyond_benchmarks(WORKING_PARAMETERS_B, "active_parameters_b")
_IS_RL = METHOD_NAME.equals("rl")
LONG_ROLLOUTS = _IS_RL & (TOKENS_PER_EXAMPLE > _FIT["longest_rl_example"])
LACKS_TOTAL = _IS_RL & IS_MOE & missing(PARAMETERS_B)


_TERMS, _HISTORY, _INTERVAL = _FIT["terms"], _FIT["history"], _FIT["interval"]
HISTORY_HAS_METHODS = file_fact("history_has_methods", Type.FLAG)
HISTORY_SCATTERS = {row["history"]: file_fact(f"{row['history']}_scatter", Type.NUMBER) for row in METHODS.values()}
"""One for each group of like methods."""
HISTORY_FACTS = (HISTORY_HAS_METHODS, *HISTORY_SCATTERS.values())
LOWEST_SAMPLING_MFU = 0.01
"""RL of a large mixture of experts really runs at under 1 %."""
LOWEST_MFU = when(NEEDS_OWN_SPEED, LOWEST_SAMPLING_MFU, 1)

MFU_BASIS = Topic.FORECAST.choice(
    "mfu_basis",
    "With production or a blank, the forecast is of a whole run, stalls and restarts included. "
    "With benchmark, it is of a tuned, steady speed.",
    choices={"production": "", "benchmark": ""},
)
SPEED_IS_FORECAST = tree.Forward("speed_is_forecast", Type.FLAG)
MFU_BASIS.used_as(first_of(MFU_BASIS.typed, when(SPEED_IS_FORECAST, "production")))
IS_BENCHMARK = MFU_BASIS.typed.equals("benchmark")

_SIZE = WORKING_PARAMETERS_B
_SEQUENCE = first_of(SEQUENCE_LENGTH, _FIT["default_sequence_length"])
_TRAINING_MFU = (
    100
    * exp(
        when(IS_BENCHMARK, _TERMS["intercept"], round(_TERMS["intercept"] + _TERMS["production"], 9))
        + by_method("forecast", lambda name: _FIT["adapters"].get(name, 0))
        + when(IS_MOE, _TERMS["moe"], 0)
        + round(_TERMS["fp8"] - 1, 9) * ln(PEAK_RATIO)
        + _TERMS["overhead"] * ln(1 + PEAK_TFLOPS / PEAK_RATIO / (_FIT["overhead_tflops"] * tree.sqrt(_SIZE)))
    )
    / (1 + _SEQUENCE / _FIT["sequence_scale"])
)
PUBLISHED_MFU = Topic.FORECAST.step(
    "published_mfu_percent",
    "Published speeds suggest this MFU, counted without attention.",
    when(NEEDS_OWN_SPEED, SAMPLING_MFU, _TRAINING_MFU),
    label="MFU of published runs",
)


def _discounted_unless(same: Node, weight: float) -> Node:
    return weight + (1 - weight) * one_if(same)


LIKE_METHOD = Topic.FORECAST.step(
    "like_method", "Only finished runs of a like method pull the forecast.", by_method("history", str)
)
# The columns of the table `history` that these terms read, as a finished run gives them.
HISTORY_TRAITS: dict[str, Node] = {"gpu": GPU, "size_b": _SIZE, "is_fp8": one_if(IS_FP8), "is_moe": one_if(IS_MOE)}
_SIMILARITY = (
    exp(-_HISTORY["size_decay"] * tree.absolute(ln(_SIZE / Each("size_b"))))
    * _discounted_unless(Each("gpu", Type.TEXT).equals(GPU), _HISTORY["other_gpu"])
    * _discounted_unless(Each("is_fp8").equals(HISTORY_TRAITS["is_fp8"]), _HISTORY["other_precision"])
    * _discounted_unless(Each("is_moe").equals(HISTORY_TRAITS["is_moe"]), _HISTORY["other_architecture"])
    * when(
        HISTORY_HAS_METHODS,
        one_if(Each(LIKE_METHOD.name, Type.TEXT).equals(LIKE_METHOD)),
        one_if(LIKE_METHOD.equals(PRETRAIN)),
    )
)
HISTORY_WEIGHT = Topic.FORECAST.step(
    "history_weight",
    "Each finished run counts 1 if it is just like this one, and less the more it differs.",
    tree.SumOver("history", _SIMILARITY),
    label="Weight of own runs",
)
HISTORY_SHIFT = Topic.FORECAST.step(
    "history_shift",
    "The team's runs were this far from the published ones, in logarithms.",
    tree.SumOver("history", _SIMILARITY * Each("residual")) / (HISTORY_WEIGHT + _HISTORY["k"]),
    label="Pull of own runs",
)
# Finished runs mix speed with stalls, so they tell only part of a steady speed, which is never below them.
_SHIFT = when(
    IS_BENCHMARK,
    larger(_HISTORY["benchmark_share"] * HISTORY_SHIFT, HISTORY_SHIFT + when(NEEDS_OWN_SPEED, 0, _TERMS["production"])),
    HISTORY_SHIFT,
)
FORECAST_MFU = Topic.FORECAST.step(
    "forecast_mfu_percent",
    "The forecast includes the team's own runs, and is in the scenario's FLOP convention.",
    smaller(PUBLISHED_MFU * exp(first_of(_SHIFT, 0)), 100)
    * (1 + first_of(ATTENTION_FLOPS / WEIGHT_FLOPS_PER_TOKEN, 0)),
)
FORECAST_IN_RANGE = tree.clamp(FORECAST_MFU, LOWEST_MFU, 100)


def _beyond(value: Node, measured: str) -> Node:
    low, high = map(float, _FIT["ranges"][measured])
    return (value < low) | (value > high)


UNMEASURED_GPU = ~(from_catalog("measured") > 0) | BEYOND_PEAKS
UNMEASURED_SIZE = when(NEEDS_OWN_SPEED, BEYOND_SIZES, _beyond(_SIZE, "active_parameters_b"))
UNMEASURED_SEQUENCE = ~NEEDS_OWN_SPEED & _beyond(_SEQUENCE, "sequence_length")
_DOUBTS = (
    one_if(UNMEASURED_GPU)
    + one_if(UNMEASURED_SIZE)
    + one_if(UNMEASURED_SEQUENCE)
    + one_if(~IS_PRETRAINING & ~NEEDS_OWN_SPEED)
    + one_if(LONG_ROLLOUTS)
    + one_if(LACKS_TOTAL)
)
_TRUST = HISTORY_WEIGHT / (HISTORY_WEIGHT + _HISTORY["k"])
_SCATTER = by_method("history", HISTORY_SCATTERS.__getitem__)
FORECAST_SPREAD = Topic.FORECAST.step(
    "forecast_spread",
    "Four in five runs land within this factor of the forecast. It is wider outside the data.",
    exp(
        first_of(HALF_WIDTH, when(IS_BENCHMARK, _INTERVAL["benchmark"], _INTERVAL["production"]))
        * when(IS_BENCHMARK, 1, first_of(tree.sqrt(1 + _TRUST * (_SCATTER - 1)), 1))
        * (1 + _INTERVAL["widening"] * _DOUBTS)
    ),
)
BEST_CASE_ALLOWANCE = Topic.FORECAST.step(
    "best_case_allowance",
    "RL and generation are fitted to vendors' benchmarks. So the slow end is slower by as much as finished "
    "pre-training runs are, until the team's own runs say more.",
    when(NEEDS_OWN_SPEED & ~IS_BENCHMARK, exp(-_TERMS["production"] * (1 - first_of(_TRUST, 0))), 1),
    label="Allowance for best cases",
)
HIGH_MFU = tree.clamp(FORECAST_MFU * FORECAST_SPREAD, LOWEST_MFU, 100)
LOW_MFU = smaller(FORECAST_MFU, 100) / FORECAST_SPREAD / BEST_CASE_ALLOWANCE


def history_scatter(variance: float | None, runs: int) -> float:
    """The variance of a team's residuals over that of published runs. A few runs can agree by luck, hence 1 / runs."""
    observed = (variance or 0) / _HISTORY["variance"]
    return float(min(max(observed, 1 / runs, _HISTORY["min_scatter"]), _HISTORY["max_scatter"]))
