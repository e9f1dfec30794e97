"""How a measured speed falls on more GPUs than it was measured on."""

import math

from trainbudget_batch.formula.tree import Forward, Node, Type, first_of, given, larger, ln, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT

ASSUMED_SCALING_PERCENT = 98

MEASURED_GPU_COUNT = Number(
    "measured_gpu_count",
    label="Measured on",
    topic=Topic.HARDWARE,
    meaning="The GPU count at which the typed MFU or speed was measured. On more GPUs, the speed falls.",
    low=1,
    high=GPU_COUNT.high,
    quantity=units.GPUS,
    display=Display.WHOLE,
    naming="measured on {} GPUs",
    headers="measured gpus|benchmark gpu count",
)
SCALING_PERCENT = Number(
    "scaling_percent",
    label="Scaling per doubling",
    topic=Topic.HARDWARE,
    meaning="The share of a GPU's speed that is left after each doubling beyond measured_gpu_count. "
    f"{ASSUMED_SCALING_PERCENT} is assumed.",
    low=60,
    high=100,
    quantity=units.PERCENT,
    naming="{}% scaling",
)
HAS_TYPED_SPEED = Forward("has_typed_speed", Type.FLAG)
MEASURED_GPU_COUNT.used_as(when(HAS_TYPED_SPEED, MEASURED_GPU_COUNT.typed))
SCALING_PERCENT.used_as(when(given(MEASURED_GPU_COUNT), first_of(SCALING_PERCENT.typed, ASSUMED_SCALING_PERCENT)))
_PER_DOUBLING = SCALING_PERCENT / 100
PARALLEL_EFFICIENCY_PERCENT = Result(
    "parallel_efficiency_percent",
    label="Parallel efficiency",
    topic=Topic.COMPUTE,
    formula=100 * _PER_DOUBLING ** larger(0, ln(GPU_COUNT / MEASURED_GPU_COUNT) / math.log(2)),
    meaning="A GPU's speed at this count, as a share of the measured one.",
    unit="%",
)
SPEED_SHARE = first_of(PARALLEL_EFFICIENCY_PERCENT / 100, 1)


def with_scaling(gpus: Node) -> Node:
    """The GPU count that, after scaling losses, does the work of `gpus` at the scenario's own speed."""
    at_measured_speed = gpus * SPEED_SHARE
    exponent = 1 / (1 + ln(_PER_DOUBLING) / math.log(2))
    beyond = MEASURED_GPU_COUNT * (at_measured_speed / MEASURED_GPU_COUNT) ** exponent
    return when(at_measured_speed > MEASURED_GPU_COUNT, beyond, at_measured_speed)
