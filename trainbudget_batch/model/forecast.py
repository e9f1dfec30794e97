"""The MFU that published runs, and the team's own, suggest. docs/forecast.md has the method."""

from trainbudget_batch.formula.tree import (
    Each,
    Node,
    SumOver,
    Type,
    absolute,
    clamp,
    exp,
    first_of,
    larger,
    ln,
    one_if,
    smaller,
    sqrt,
    when,
)
from trainbudget_batch.model.catalog import forecast_coefficients
from trainbudget_batch.model.fields import Choice, Step, Topic, file_fact
from trainbudget_batch.model.hardware import BF16_PEAK, GPU, IS_FP8, PEAK_TFLOPS, from_catalog
from trainbudget_batch.model.workload import (
    ATTENTION_FLOPS,
    IS_MOE,
    SEQUENCE_LENGTH,
    WEIGHT_FLOPS_PER_TOKEN,
    WORKING_PARAMETERS_B,
)

_FIT = forecast_coefficients()
_TERMS, _HISTORY, _INTERVAL = _FIT["terms"], _FIT["history"], _FIT["interval"]
HISTORY_SCATTER = file_fact("history_scatter", Type.NUMBER)

MFU_BASIS = Choice(
    "mfu_basis",
    "MFU basis",
    Topic.FORECAST,
    "What the forecast is of. production, if blank: a whole run, stalls and restarts included. "
    "benchmark: a tuned, steady speed.",
    {"production": "", "benchmark": ""},
)
IS_BENCHMARK = MFU_BASIS.typed.equals("benchmark")

_SIZE = WORKING_PARAMETERS_B
_SEQUENCE = first_of(SEQUENCE_LENGTH, _FIT["default_sequence_length"])
PEAK_RATIO = Step(
    "peak_ratio",
    "Peak over bf16 peak",
    Topic.FORECAST,
    when(IS_FP8, first_of(PEAK_TFLOPS / BF16_PEAK, _FIT["custom_fp8_peak_ratio"]), 1),
    "FP8 raises the speed by less than it raises the peak.",
)
PUBLISHED_MFU = Step(
    "published_mfu_percent",
    "MFU of published runs",
    Topic.FORECAST,
    100
    * exp(
        when(IS_BENCHMARK, _TERMS["intercept"], round(_TERMS["intercept"] + _TERMS["production"], 9))
        + when(IS_MOE, _TERMS["moe"], 0)
        + round(_TERMS["fp8"] - 1, 9) * ln(PEAK_RATIO)
        + _TERMS["overhead"] * ln(1 + PEAK_TFLOPS / PEAK_RATIO / (_FIT["overhead_tflops"] * sqrt(_SIZE)))
    )
    / (1 + _SEQUENCE / _FIT["sequence_scale"]),
    "Fitted to published speeds, and counted on 6ND.",
    unit="%",
)


def _discounted_unless(same: Node, weight: float) -> Node:
    return weight + (1 - weight) * one_if(same)


# The columns of the table `history` that these terms read, as a finished run gives them.
HISTORY_TRAITS: dict[str, Node] = {"gpu": GPU, "size_b": _SIZE, "is_fp8": one_if(IS_FP8), "is_moe": one_if(IS_MOE)}
_SIMILARITY = (
    exp(-_HISTORY["size_decay"] * absolute(ln(_SIZE / Each("size_b"))))
    * _discounted_unless(Each("gpu", Type.TEXT).equals(GPU), _HISTORY["other_gpu"])
    * _discounted_unless(Each("is_fp8").equals(HISTORY_TRAITS["is_fp8"]), _HISTORY["other_precision"])
    * _discounted_unless(Each("is_moe").equals(HISTORY_TRAITS["is_moe"]), _HISTORY["other_architecture"])
)
HISTORY_WEIGHT = Step(
    "history_weight",
    "Weight of own runs",
    Topic.FORECAST,
    SumOver("history", _SIMILARITY),
    "Each finished run counts 1 if it is just like this one, and less the more it differs.",
)
HISTORY_SHIFT = Step(
    "history_shift",
    "Pull of own runs",
    Topic.FORECAST,
    SumOver("history", _SIMILARITY * Each("residual")) / (HISTORY_WEIGHT + _HISTORY["k"]),
    "How far, in logarithms, the team's runs were from the published ones.",
)
# Finished runs mix speed with stalls, so they tell only part of a steady speed, which is never below them.
_SHIFT = when(
    IS_BENCHMARK,
    larger(_HISTORY["benchmark_share"] * HISTORY_SHIFT, HISTORY_SHIFT + _TERMS["production"]),
    HISTORY_SHIFT,
)
FORECAST_MFU = Step(
    "forecast_mfu_percent",
    "Forecast MFU",
    Topic.FORECAST,
    smaller(PUBLISHED_MFU * exp(first_of(_SHIFT, 0)), 100)
    * (1 + first_of(ATTENTION_FLOPS / WEIGHT_FLOPS_PER_TOKEN, 0)),
    "With the team's own runs, in the scenario's FLOP convention.",
    unit="%",
)
FORECAST_IN_RANGE = clamp(FORECAST_MFU, 1, 100)


def _beyond(value: Node, measured: str) -> Node:
    low, high = map(float, _FIT["ranges"][measured])
    return (value < low) | (value > high)


UNMEASURED_GPU = ~(from_catalog("measured") > 0)
UNMEASURED_SIZE = _beyond(_SIZE, "active_parameters_b")
UNMEASURED_SEQUENCE = _beyond(_SEQUENCE, "sequence_length")
_TRUST = HISTORY_WEIGHT / (HISTORY_WEIGHT + _HISTORY["k"])
FORECAST_SPREAD = Step(
    "forecast_spread",
    "Forecast spread",
    Topic.FORECAST,
    exp(
        when(
            IS_BENCHMARK,
            _INTERVAL["benchmark"],
            _INTERVAL["production"] * first_of(sqrt(1 + _TRUST * (HISTORY_SCATTER - 1)), 1),
        )
        * (1 + _INTERVAL["widening"] * (one_if(UNMEASURED_GPU) + one_if(UNMEASURED_SIZE) + one_if(UNMEASURED_SEQUENCE)))
    ),
    "Four in five runs land within this factor of the forecast. It is wider outside the data.",
)
HIGH_MFU = clamp(FORECAST_MFU * FORECAST_SPREAD, 1, 100)
LOW_MFU = smaller(FORECAST_MFU, 100) / FORECAST_SPREAD


def history_scatter(variance: float | None, runs: int) -> float:
    """The variance of a team's residuals over that of published runs. A few runs can agree by luck, hence 1 / runs."""
    observed = (variance or 0) / _HISTORY["variance"]
    return float(min(max(observed, 1 / runs, _HISTORY["min_scatter"]), _HISTORY["max_scatter"]))
