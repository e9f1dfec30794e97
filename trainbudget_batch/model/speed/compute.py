"""One clean run: its speed on its GPUs, its GPU-hours and its days."""

import math

from trainbudget_batch.formula.tree import Forward, Node, Type, first_of, given, larger, ln, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Rule, Topic, differs
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT, PEAK_TFLOPS, TYPED_COUNT
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.forecast import FORECAST_IN_RANGE, LOWEST_MFU, SPEED_IS_FORECAST
from trainbudget_batch.model.work.flops import FLOPS, FLOPS_PER_TOKEN
from trainbudget_batch.model.work.methods import METHOD, METHODS, NEEDS_OWN_SPEED, WITH_OWN_SPEED
from trainbudget_batch.model.work.workload import BATCH_TOKENS, FIXED_GPU_HOURS, HAS_MODEL

TERA = 1e12
SECONDS_PER_HOUR = 3_600
HOURS_PER_DAY = 24
ASSUMED_MFU = 40

MEASURED_GPU_COUNT = Topic.HARDWARE.number(
    "measured_gpu_count",
    "The typed MFU or speed was measured on this many GPUs. On more, the speed falls.",
    label="Measured on",
    naming="measured on {} GPUs",
    aliases="measured gpus|benchmark gpu count",
)
SCALING_PERCENT = Topic.HARDWARE.number(
    "scaling_percent",
    "This share of a GPU's speed is left after each doubling beyond measured_gpu_count. 98 is assumed.",
    label="Scaling per doubling",
    low=60,
    assumed=98,
    naming="{}% scaling",
)
MFU_PERCENT = Topic.HARDWARE.number(
    "mfu_percent",
    "This share of the GPU's peak goes into the model's FLOPs. It already allows for recomputed activations, and is "
    "not a GPU's activity percentage. 40 is assumed if the file gives none, and auto forecasts it. rl and generate "
    "take only their own row's speed, or else auto, and may be as low as 0.01.",
    quantity=units.UTILIZATION,
    keyword="auto",
    naming="MFU {}%",
    aliases="model flops utilization|flops utilization|model flops utilization mfu",
)
TOKENS_PER_SECOND_PER_GPU = Topic.HARDWARE.number(
    "tokens_per_second_per_gpu",
    "One GPU was measured at this speed. It may be typed instead of mfu_percent, which is then worked out.",
    quantity=units.TOKEN_RATE,
    naming="{} tokens/s a GPU",
    aliases="tokens/gpu/s|throughput tokens/s/gpu|tps per gpu|tgs",
)
EFFECTIVE_TFLOPS = Topic.COMPUTE.number(
    "effective_tflops",
    "One GPU puts this much into the model. It may be typed instead of mfu_percent.",
    label="Effective speed",
    typed_label="Achieved speed",
    display=Display.AMOUNT,
    naming="{} TFLOP/s achieved",
    aliases="achieved|achieved tflops|achieved tflops per gpu|tflops per gpu|tflops/s per gpu|model tflops per gpu"
    "|sustained tflops|measured tflops|model tflops|per gpu tflops|throughput tflops|throughput tflops per gpu",
)
SECONDS_PER_STEP = Topic.TIME.number(
    "seconds_per_step",
    "One step takes this long at the steady speed. With batch_tokens and gpu_count, it may be typed instead of "
    "mfu_percent. On a running row it sets the pace of what remains, and the row's own mfu_percent stays the plan.",
    label="Seconds per step",
    typed_label="Measured step time",
    low=1e-4,
    high=1e6,
    quantity=units.SECONDS,
    display=Display.AMOUNT,
    naming="{} s a step",
    aliases="step time|time per step|seconds per iteration|iteration time",
)
HAS_BEGUN = Forward("has_begun", Type.FLAG)

_SPEED = TOKENS_PER_SECOND_PER_GPU.typed
_MEASURED_MFU = 100 * _SPEED * FLOPS_PER_TOKEN / (PEAK_TFLOPS * TERA)
_ACHIEVED_MFU = 100 * EFFECTIVE_TFLOPS.typed / PEAK_TFLOPS
_TIMED_SPEED = BATCH_TOKENS / (SECONDS_PER_STEP.typed * first_of(MEASURED_GPU_COUNT.typed, TYPED_COUNT))
_TIMED_MFU = 100 * _TIMED_SPEED * FLOPS_PER_TOKEN / (PEAK_TFLOPS * TERA)
SPEED = OneOf(
    MFU_PERCENT,
    {TOKENS_PER_SECOND_PER_GPU: _MEASURED_MFU, EFFECTIVE_TFLOPS: _ACHIEVED_MFU, SECONDS_PER_STEP: _TIMED_MFU},
    may_differ={SECONDS_PER_STEP: HAS_BEGUN},
    keyword=FORECAST_IN_RANGE,
    implies_keyword=HAS_MODEL & NEEDS_OWN_SPEED,
    applies=HAS_MODEL,
    assumed=ASSUMED_MFU,
    in_all_rows_or_none=True,
)
MFU_PERCENT.low_of_row = LOWEST_MFU
IS_AUTO = SPEED.takes_keyword
_IS_OFF_PLAN = HAS_BEGUN & differs(MFU_PERCENT, _TIMED_MFU)
IS_TIMED = given(SECONDS_PER_STEP.typed) & ~_IS_OFF_PLAN
IS_MEASURED = given(_SPEED) | IS_TIMED

SPEED_IS_FORECAST.define(IS_AUTO)
FLOPS_PER_GPU_HOUR = EFFECTIVE_TFLOPS * TERA * SECONDS_PER_HOUR
GPU_HOURS = Topic.COMPUTE.result(
    "gpu_hours",
    "One clean run takes these hours over all of its GPUs. Only scaling_percent makes them change with the GPU count.",
    first_of(FIXED_GPU_HOURS, FLOPS / FLOPS_PER_GPU_HOUR),
    is_headline=True,
)
HOURS = Topic.TIME.result("hours", "One run takes this long on the clock, without a break.", GPU_HOURS / GPU_COUNT)
DAYS = Topic.TIME.result("days", "One run takes this long, without a break.", GPU_HOURS / (HOURS_PER_DAY * GPU_COUNT))
TOKENS_PER_SECOND = Topic.TIME.result(
    "tokens_per_second",
    "All of the run's GPUs together reach this speed.",
    GPU_COUNT * EFFECTIVE_TFLOPS * TERA / FLOPS_PER_TOKEN,
)

_HAS_TYPED_SPEED = HAS_MODEL & SPEED.is_stated & ~IS_AUTO
MEASURED_GPU_COUNT.used_as(when(_HAS_TYPED_SPEED, MEASURED_GPU_COUNT.typed))
SCALING_PERCENT.used_as(when(given(MEASURED_GPU_COUNT), first_of(SCALING_PERCENT.typed, SCALING_PERCENT.assumed)))
_PER_DOUBLING = SCALING_PERCENT / 100
PARALLEL_EFFICIENCY_PERCENT = Topic.COMPUTE.result(
    "parallel_efficiency_percent",
    "A GPU keeps this share of its measured speed at the run's GPU count.",
    100 * _PER_DOUBLING ** larger(0, ln(GPU_COUNT / MEASURED_GPU_COUNT) / math.log(2)),
)
SPEED_SHARE = first_of(PARALLEL_EFFICIENCY_PERCENT / 100, 1)
EFFECTIVE_TFLOPS.used_as(PEAK_TFLOPS * MFU_PERCENT / 100 * SPEED_SHARE)


def with_scaling(gpus: Node) -> Node:
    """The GPU count that, after scaling losses, does the work of `gpus` at the scenario's own speed."""
    at_measured_speed = gpus * SPEED_SHARE
    exponent = 1 / (1 + ln(_PER_DOUBLING) / math.log(2))
    beyond = MEASURED_GPU_COUNT * (at_measured_speed / MEASURED_GPU_COUNT) ** exponent
    return when(at_measured_speed > MEASURED_GPU_COUNT, beyond, at_measured_speed)


SECONDS_PER_STEP.used_as(BATCH_TOKENS / TOKENS_PER_SECOND)
STEP_TIME_AGAINST_PLAN = when(_IS_OFF_PLAN, SECONDS_PER_STEP.typed / SECONDS_PER_STEP)
_STEP_MFU = first_of(MFU_PERCENT / STEP_TIME_AGAINST_PLAN, _TIMED_MFU)

CAUSES = ((MEASURED_GPU_COUNT, SCALING_PERCENT),)
DEFAULT_ONLY_FOR = tuple((way, tuple(name for name in METHODS if name not in WITH_OWN_SPEED)) for way in SPEED.members)


def _plausible(way: Input, mfu: Node, check: str) -> tuple[Rule, Rule]:
    too_fast = way.error(mfu > 100 + 1e-9, f"That would be an MFU of {mfu} %, above 100 %. Check that {check}.")
    return too_fast, way.warning(mfu < LOWEST_MFU, f"That is an MFU of only {mfu} %. Check that {check}.")


RULES = (
    MFU_PERCENT.note(
        IS_AUTO & ~MFU_PERCENT.says_keyword,
        "The row gives no speed, so it is forecast, as for auto: rl and generate take none from the defaults. "
        "A tokens_per_second_per_gpu measured on your own setup is safer.",
    ),
    # Reading the cell refuses such a value too, but --set may change the method after that.
    MFU_PERCENT.error(
        given(METHOD.typed) & (MFU_PERCENT.typed < LOWEST_MFU),
        f"An MFU of {MFU_PERCENT.typed} % is only possible for rl or generate, not {METHOD}. "
        "Give this method's own mfu_percent.",
    ),
    MEASURED_GPU_COUNT.has_no_effect(HAS_MODEL & ~_HAS_TYPED_SPEED, without="a typed MFU or speed"),
    SCALING_PERCENT.error(
        HAS_MODEL & given(SCALING_PERCENT.typed) & missing(MEASURED_GPU_COUNT.typed),
        "The speed falls from the count at which it was measured. Give measured_gpu_count, or take this out.",
    ),
    EFFECTIVE_TFLOPS.error(
        _ACHIEVED_MFU > 80,
        f"{EFFECTIVE_TFLOPS.typed} TFLOP/s is {_ACHIEVED_MFU} % of the peak of {GPU}, so it may be the peak itself. "
        "Give the achieved speed, or mfu_percent.",
    ),
    SECONDS_PER_STEP.error(
        given(SECONDS_PER_STEP.typed) & (~HAS_MODEL | missing(_TIMED_SPEED)),
        "A step's time needs a model, the tokens of a step and the GPUs that took it. "
        "Give batch_tokens, and gpu_count as a number or measured_gpu_count.",
    ),
    EFFECTIVE_TFLOPS.warning(_ACHIEVED_MFU < LOWEST_MFU, f"That is an MFU of only {_ACHIEVED_MFU} %. Check its unit."),
    *_plausible(TOKENS_PER_SECOND_PER_GPU, _MEASURED_MFU, "it is in tokens a second, of one GPU and not the cluster"),
    *_plausible(SECONDS_PER_STEP, _STEP_MFU, "it is in seconds, and that batch_tokens and the GPU count are right"),
)
