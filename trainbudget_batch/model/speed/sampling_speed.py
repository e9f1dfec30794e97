"""The speed that benchmarks of RL and generation suggest. docs/forecast.md has the method."""

from collections.abc import Callable
from typing import Any

from trainbudget_batch.formula.tree import Const, Node, exp, first_of, larger, ln, missing, when
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.gpus.catalog import forecast_coefficients
from trainbudget_batch.model.gpus.hardware import BF16_PEAK, IS_FP8, PEAK_TFLOPS
from trainbudget_batch.model.work.flops import WORKING_PARAMETERS_B
from trainbudget_batch.model.work.methods import METHOD_NAME
from trainbudget_batch.model.work.workload import IS_MOE, PARAMETERS_B, TOKENS_PER_EXAMPLE

_FIT = forecast_coefficients()
ASSUMED_SPARSITY = _FIT["assumed_sparsity"]

PEAK_RATIO = Topic.FORECAST.step(
    "peak_ratio",
    "FP8 raises the speed by less than it raises the peak.",
    when(IS_FP8, first_of(PEAK_TFLOPS / BF16_PEAK, _FIT["custom_fp8_peak_ratio"]), 1),
    label="Peak over bf16 peak",
)


def _by_fit(formula: Callable[[dict[str, Any]], Node]) -> Node:
    """From the fit of the scenario's method. Null for a method that has none."""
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


def _beyond(value: Node, measured: str) -> Node:
    return _by_fit(lambda fit: (value < fit[measured][0]) | (value > fit[measured][1]))


SAMPLING_MFU = 100 * exp(_by_fit(_log_mfu))
HALF_WIDTH = _by_fit(lambda fit: Const(fit["half_width"]))
BEYOND_PEAKS = _beyond(BF16_PEAK, "bf16_tflops")
BEYOND_SIZES = _beyond(WORKING_PARAMETERS_B, "active_parameters_b")
_IS_RL = METHOD_NAME.equals("rl")
LONG_ROLLOUTS = _IS_RL & (TOKENS_PER_EXAMPLE > _FIT["longest_rl_example"])
LACKS_TOTAL = _IS_RL & IS_MOE & missing(PARAMETERS_B)
