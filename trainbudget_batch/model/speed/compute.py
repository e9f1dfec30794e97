"""One clean run: its speed, its GPU-hours and its days."""

from trainbudget_batch.formula.tree import Forward, Type, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Number, Result, Topic
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT, PEAK_TFLOPS, TYPED_COUNT
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import Assumption, differs, error, no_effect, note, warning
from trainbudget_batch.model.speed.forecast import FORECAST_IN_RANGE, LOWEST_MFU, SPEED_IS_FORECAST
from trainbudget_batch.model.speed.scaling import (
    ASSUMED_SCALING_PERCENT,
    HAS_TYPED_SPEED,
    MEASURED_GPU_COUNT,
    SCALING_PERCENT,
    SPEED_SHARE,
)
from trainbudget_batch.model.work.flops import FLOPS, FLOPS_PER_TOKEN
from trainbudget_batch.model.work.methods import METHOD, METHODS, NEEDS_OWN_SPEED, WITH_OWN_SPEED
from trainbudget_batch.model.work.workload import BATCH_TOKENS, FIXED_GPU_HOURS, HAS_MODEL

TERA = 1e12
SECONDS_PER_HOUR = 3_600
HOURS_PER_DAY = 24
ASSUMED_MFU = 40

MFU_PERCENT = Number(
    "mfu_percent",
    label="MFU",
    topic=Topic.HARDWARE,
    meaning="Model FLOPs utilization: the share of the peak that goes into the model's FLOPs. "
    "It already allows for activation recomputation, and is not a GPU's activity percentage. "
    "40 is assumed if the file gives none; auto forecasts it. "
    "rl and generate take only their own row's speed, else auto, and may be as low as 0.01.",
    low=1,
    high=100,
    quantity=units.UTILIZATION,
    display=Display.AMOUNT,
    keyword="auto",
    naming="MFU {}%",
    headers="model flops utilization|flops utilization|model flops utilization mfu",
)
TOKENS_PER_SECOND_PER_GPU = Number(
    "tokens_per_second_per_gpu",
    label="Tokens per second per GPU",
    topic=Topic.HARDWARE,
    meaning="A measured speed, instead of mfu_percent, which is then worked out.",
    low=JUST_ABOVE_ZERO,
    high=1e9,
    quantity=units.TOKEN_RATE,
    naming="{} tokens/s a GPU",
    headers="tokens/gpu/s|throughput tokens/s/gpu|tps per gpu|tgs",
)
EFFECTIVE_TFLOPS = Number(
    "effective_tflops",
    label="Effective speed",
    typed_label="Achieved speed",
    topic=Topic.COMPUTE,
    meaning="What one GPU puts into the model. It may be typed instead of mfu_percent.",
    low=0.001,
    high=100_000,
    quantity=units.TFLOPS,
    display=Display.AMOUNT,
    naming="{} TFLOP/s achieved",
    headers="achieved|achieved tflops|achieved tflops per gpu|tflops per gpu|tflops/s per gpu|model tflops per gpu"
    "|sustained tflops|measured tflops|model tflops|per gpu tflops|throughput tflops|throughput tflops per gpu",
)
SECONDS_PER_STEP = Number(
    "seconds_per_step",
    label="Seconds per step",
    typed_label="Measured step time",
    topic=Topic.TIME,
    meaning="At the steady speed. It may be typed instead of mfu_percent, with batch_tokens and gpu_count. "
    "On a running row it sets the pace of what remains, and the row's own mfu_percent stays the plan.",
    low=1e-4,
    high=1e6,
    quantity=units.SECONDS,
    display=Display.AMOUNT,
    naming="{} s a step",
    headers="step time|time per step|seconds per iteration|iteration time",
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
HAS_TYPED_SPEED.define(HAS_MODEL & SPEED.is_stated & ~IS_AUTO)
EFFECTIVE_TFLOPS.used_as(PEAK_TFLOPS * MFU_PERCENT / 100 * SPEED_SHARE)
FLOPS_PER_GPU_HOUR = EFFECTIVE_TFLOPS * TERA * SECONDS_PER_HOUR
GPU_HOURS = Result(
    "gpu_hours",
    label="GPU-hours",
    topic=Topic.COMPUTE,
    formula=first_of(FIXED_GPU_HOURS, FLOPS / FLOPS_PER_GPU_HOUR),
    meaning="One clean run, summed over all GPUs, so only scaling_percent makes it change with the GPU count.",
    is_headline=True,
)
HOURS = Result("hours", label="Hours", topic=Topic.TIME, formula=GPU_HOURS / GPU_COUNT, meaning="On the clock.")
DAYS = Result(
    "days",
    label="Days",
    topic=Topic.TIME,
    formula=GPU_HOURS / (HOURS_PER_DAY * GPU_COUNT),
    meaning="One run, without a break.",
)
TOKENS_PER_SECOND = Result(
    "tokens_per_second",
    label="Tokens per second",
    topic=Topic.TIME,
    formula=GPU_COUNT * EFFECTIVE_TFLOPS * TERA / FLOPS_PER_TOKEN,
    meaning="Of all the run's GPUs together.",
)
SECONDS_PER_STEP.used_as(BATCH_TOKENS / TOKENS_PER_SECOND)
STEP_TIME_AGAINST_PLAN = when(_IS_OFF_PLAN, SECONDS_PER_STEP.typed / SECONDS_PER_STEP)
_STEP_MFU = first_of(MFU_PERCENT / STEP_TIME_AGAINST_PLAN, _TIMED_MFU)

CAUSES = ((MEASURED_GPU_COUNT, SCALING_PERCENT),)
ASSUMPTIONS = (
    Assumption(SCALING_PERCENT, ASSUMED_SCALING_PERCENT, given(MEASURED_GPU_COUNT) & missing(SCALING_PERCENT.typed)),
)
DEFAULT_ONLY_FOR = tuple((way, tuple(name for name in METHODS if name not in WITH_OWN_SPEED)) for way in SPEED.members)
RULES = (
    note(
        MFU_PERCENT,
        IS_AUTO & ~MFU_PERCENT.says_keyword,
        "The row gives no speed, so it is forecast, as for auto: rl and generate take none from the defaults. "
        "A tokens_per_second_per_gpu measured on your own setup is safer.",
    ),
    # Reading the cell refuses such a value too, but --set may change the method after that.
    error(
        MFU_PERCENT,
        given(METHOD.typed) & (MFU_PERCENT.typed < LOWEST_MFU),
        "An MFU of {} % is only possible for rl or generate, not {}. Give this method's own mfu_percent.",
        MFU_PERCENT.typed,
        METHOD,
    ),
    no_effect(MEASURED_GPU_COUNT, HAS_MODEL & ~HAS_TYPED_SPEED, "a typed MFU or speed"),
    error(
        SCALING_PERCENT,
        HAS_MODEL & given(SCALING_PERCENT.typed) & missing(MEASURED_GPU_COUNT.typed),
        "The speed falls from the count at which it was measured. Give measured_gpu_count, or take this out.",
    ),
    error(
        EFFECTIVE_TFLOPS,
        _ACHIEVED_MFU > 80,
        "{} TFLOP/s is {} % of the peak of {}, so it may be the peak itself. Give the achieved speed, or mfu_percent.",
        EFFECTIVE_TFLOPS.typed,
        _ACHIEVED_MFU,
        GPU,
    ),
    warning(
        EFFECTIVE_TFLOPS,
        _ACHIEVED_MFU < LOWEST_MFU,
        "That speed is an MFU of only {} %. Check that it is in TFLOP/s.",
        _ACHIEVED_MFU,
    ),
    error(
        TOKENS_PER_SECOND_PER_GPU,
        _MEASURED_MFU > 100 + 1e-9,
        "That speed would be an MFU of {} %, above 100 %. Give the speed of one GPU, not of the cluster.",
        _MEASURED_MFU,
    ),
    warning(
        TOKENS_PER_SECOND_PER_GPU,
        _MEASURED_MFU < LOWEST_MFU,
        "That speed is an MFU of only {} %. Check that it is in tokens a second.",
        _MEASURED_MFU,
    ),
    error(
        SECONDS_PER_STEP,
        given(SECONDS_PER_STEP.typed) & (~HAS_MODEL | missing(_TIMED_SPEED)),
        "A step's time needs a model, the tokens of a step and the GPUs that took it. "
        "Give batch_tokens, and gpu_count as a number or measured_gpu_count.",
    ),
    error(
        SECONDS_PER_STEP,
        _STEP_MFU > 100 + 1e-9,
        "That step time would be an MFU of {} %, above 100 %. Check batch_tokens and the GPU count.",
        _STEP_MFU,
    ),
    warning(
        SECONDS_PER_STEP,
        _STEP_MFU < LOWEST_MFU,
        "That step time is an MFU of only {} %. Check that it is in seconds, and batch_tokens in tokens.",
        _STEP_MFU,
    ),
)
