"""The model forms that are compared. Each is linear in the log of the speed over the bf16 peak."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from scripts.forecast.measurements import Measurement, family_of

DEFAULT_SEQUENCE_LENGTH = 4096
OVERHEAD_TFLOPS = 1000


def _sequence_length(run: Measurement) -> float:
    return run.scenario.sequence_length or DEFAULT_SEQUENCE_LENGTH


TERMS: dict[str, Callable[[Measurement], float]] = {
    "intercept": lambda run: 1.0,
    "production": lambda run: run.scenario.basis == "production",
    "moe": lambda run: run.scenario.architecture == "moe",
    "fp8": lambda run: math.log(run.scenario.peak_tflops / run.bf16_tflops),
    "overhead": lambda run: math.log1p(
        run.bf16_tflops / (OVERHEAD_TFLOPS * math.sqrt(run.scenario.active_parameters_b))
    ),
    "size": lambda run: math.log(run.scenario.active_parameters_b),
    "sequence": lambda run: math.log1p(_sequence_length(run) / 16384),
    "gpu_count": lambda run: math.log((run.gpu_count or 256) / 256),
    "a100": lambda run: family_of(run.scenario.gpu) == "A100",
    "blackwell": lambda run: family_of(run.scenario.gpu) == "Blackwell",
    "tpu": lambda run: run.scenario.gpu.startswith("TPU"),
}


@dataclass(frozen=True)
class Form:
    name: str
    terms: tuple[str, ...]
    sequence_scale: float = math.inf
    """The sequence length that halves the speed of a 1B model."""
    sequence_scale_exponent: float = 0.0
    """How that length grows with the size."""
    publishers: Literal["pooled", "weighted", "random effects"] = "weighted"
    robust: bool = True

    def log_sequence_cost(self, run: Measurement) -> float:
        scale = self.sequence_scale * run.scenario.active_parameters_b**self.sequence_scale_exponent
        return math.log1p(_sequence_length(run) / scale)


_CORE = ("intercept", "production", "moe", "fp8")
_FAMILY_OFFSETS = ("a100", "blackwell", "tpu")

SHIPPED = Form("**The shipped form**", (*_CORE, "overhead"), sequence_scale=12288)

FORMS = (
    Form(
        "Plain ridge regression on basis, MoE, FP8, family, log size, log sequence",
        (*_CORE, *_FAMILY_OFFSETS, "size", "sequence"),
        publishers="pooled",
        robust=False,
    ),
    SHIPPED,
    replace(SHIPPED, name="… without the overhead term", terms=_CORE),
    replace(SHIPPED, name="… without the sequence term", sequence_scale=math.inf),
    replace(SHIPPED, name="… with a sequence scale of 8,192", sequence_scale=8192),
    replace(SHIPPED, name="… with a sequence scale of 16,384", sequence_scale=16384),
    # Causal attention adds sequence × layers × hidden / N to 6ND, and layers × hidden grows as N ** (2 / 3).
    replace(
        SHIPPED,
        name="… with attention FLOPs estimated from the size",
        sequence_scale=26000,
        sequence_scale_exponent=1 / 3,
    ),
    replace(
        SHIPPED,
        name="… with those FLOPs at a third of the speed",
        sequence_scale=26000 / 3,
        sequence_scale_exponent=1 / 3,
    ),
    replace(SHIPPED, name="… with log GPU count", terms=(*SHIPPED.terms, "gpu_count")),
    replace(SHIPPED, name="… with an offset for each family", terms=(*SHIPPED.terms, *_FAMILY_OFFSETS)),
    replace(SHIPPED, name="… with squared loss", robust=False),
    replace(SHIPPED, name="… with squared loss and equal weights", robust=False, publishers="pooled"),
    replace(
        SHIPPED, name="… with squared loss and publisher random effects", robust=False, publishers="random effects"
    ),
)
