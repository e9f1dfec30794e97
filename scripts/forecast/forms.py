"""The forecast's formulas as regressions. Each is linear in the log of the speed over the bf16 peak."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from scripts.forecast.measurements import Measurement

DEFAULT_SEQUENCE_LENGTH = 4096
SEQUENCE_SCALE = 12288
"""The sequence length that halves the 6ND speed of pre-training."""
OVERHEAD_TFLOPS = 1000

TERMS: dict[str, Callable[[Measurement], float]] = {
    "intercept": lambda run: 1.0,
    "production": lambda run: run.scenario.basis == "production",
    "moe": lambda run: run.scenario.architecture == "moe",
    "fp8": lambda run: math.log(run.scenario.peak_tflops / run.bf16_tflops),
    "overhead": lambda run: math.log1p(
        run.bf16_tflops / (OVERHEAD_TFLOPS * math.sqrt(run.scenario.active_parameters_b))
    ),
    "peak": lambda run: math.log(run.bf16_tflops / OVERHEAD_TFLOPS),
    "idle_experts": lambda run: math.log1p(run.parameters_b - run.scenario.active_parameters_b),
    "sparsity": lambda run: math.log(run.parameters_b / run.scenario.active_parameters_b),
    "size": lambda run: math.log(run.parameters_b),
}


@dataclass(frozen=True)
class Form:
    terms: tuple[str, ...]
    counts_sequence: bool = False

    def log_sequence_cost(self, run: Measurement) -> float:
        length = run.scenario.sequence_length or DEFAULT_SEQUENCE_LENGTH
        return math.log1p(length / SEQUENCE_SCALE) if self.counts_sequence else 0.0


def sampling_form(term: str, counts_sequence: bool = False) -> Form:
    return Form(("intercept", term, "fp8", "peak"), counts_sequence)


PRETRAINING = Form(("intercept", "production", "moe", "fp8", "overhead"), counts_sequence=True)
SAMPLING = {"rl": sampling_form("idle_experts"), "generate": sampling_form("moe")}
"""The methods that sample tokens one at a time, and so have a speed of their own."""
SAMPLING_CANDIDATES = tuple(
    sampling_form(term, counts_sequence)
    for term in ("idle_experts", "moe", "sparsity", "size")
    for counts_sequence in (False, True)
)
"""What those two were chosen from. They are kept to measure the error of making that choice."""
