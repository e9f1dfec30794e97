"""One clean run: its speed, its GPU-hours and its days."""

from trainbudget_batch.formula.tree import ceil, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Number, Result, Topic
from trainbudget_batch.model.forecast import FORECAST_IN_RANGE
from trainbudget_batch.model.hardware import GPU_COUNT, PEAK_TFLOPS
from trainbudget_batch.model.rules import Alternatives, Assumption, error, left_blank, must_agree, warning
from trainbudget_batch.model.workload import (
    BATCH_TOKENS,
    BILLION,
    FIXED_GPU_HOURS,
    FLOPS,
    FLOPS_PER_TOKEN,
    HAS_MODEL,
    TOKENS_B,
    for_models,
)

TERA = 1e12
SECONDS_PER_HOUR = 3_600
HOURS_PER_DAY = 24
ASSUMED_MFU = 40

MFU_PERCENT = Number(
    "mfu_percent",
    "MFU",
    Topic.HARDWARE,
    "Model FLOPs utilization: the share of the peak that goes into the model's FLOPs. Activation recomputation is "
    "already in it, and a GPU's activity percentage is no MFU. "
    "40 is assumed if the file gives none; auto forecasts it.",
    1,
    100,
    quantity=units.UTILIZATION,
    display=Display.AMOUNT,
    keyword="auto",
    naming="MFU {}%",
    headers="model flops utilization|flops utilization|model flops utilization mfu",
)
TOKENS_PER_SECOND_PER_GPU = Number(
    "tokens_per_second_per_gpu",
    "Tokens per second per GPU",
    Topic.HARDWARE,
    "A measured speed, instead of mfu_percent, which is then worked out.",
    JUST_ABOVE_ZERO,
    1e9,
    quantity=units.TOKEN_RATE,
    naming="{} tokens/s a GPU",
    headers="tokens/gpu/s|throughput tokens/s/gpu|tps per gpu",
)

IS_AUTO = MFU_PERCENT.says_keyword
_SPEED = TOKENS_PER_SECOND_PER_GPU.typed
_MEASURED_MFU = 100 * _SPEED * FLOPS_PER_TOKEN / (PEAK_TFLOPS * TERA)
_NOT_STATED = HAS_MODEL & missing(MFU_PERCENT.typed) & ~IS_AUTO & missing(_SPEED)
MFU_PERCENT.used_as(
    for_models(
        first_of(
            MFU_PERCENT.typed, when(IS_AUTO, FORECAST_IN_RANGE), _MEASURED_MFU, when(MFU_PERCENT.absent, ASSUMED_MFU)
        )
    )
)

EFFECTIVE_TFLOPS = Result(
    "effective_tflops",
    "Effective speed",
    Topic.COMPUTE,
    PEAK_TFLOPS * MFU_PERCENT / 100,
    "What one GPU puts into the model.",
    unit="TFLOP/s",
)
FLOPS_PER_GPU_HOUR = EFFECTIVE_TFLOPS * TERA * SECONDS_PER_HOUR
GPU_HOURS = Result(
    "gpu_hours",
    "GPU-hours",
    Topic.COMPUTE,
    first_of(FIXED_GPU_HOURS, FLOPS / FLOPS_PER_GPU_HOUR),
    "One clean run, summed over all GPUs, so it does not change with the GPU count.",
    is_headline=True,
)
HOURS = Result("hours", "Hours", Topic.TIME, GPU_HOURS / GPU_COUNT, "On the clock, with the MFU held fixed.")
DAYS = Result("days", "Days", Topic.TIME, GPU_HOURS / (HOURS_PER_DAY * GPU_COUNT), "One run, without a break.")
TOKENS_PER_SECOND = Result(
    "tokens_per_second",
    "Tokens per second",
    Topic.TIME,
    GPU_COUNT * EFFECTIVE_TFLOPS * TERA / FLOPS_PER_TOKEN,
    "Of all the run's GPUs together.",
)
STEPS = Result(
    "steps",
    "Steps",
    Topic.TIME,
    ceil(TOKENS_B * BILLION / BATCH_TOKENS),
    "Optimizer steps in one run.",
    display=Display.WHOLE,
)
SECONDS_PER_STEP = Result(
    "seconds_per_step", "Seconds per step", Topic.TIME, BATCH_TOKENS / TOKENS_PER_SECOND, "At the steady speed."
)

ALTERNATIVES = (Alternatives((MFU_PERCENT, TOKENS_PER_SECOND_PER_GPU)),)
ASSUMPTIONS = (Assumption(MFU_PERCENT, ASSUMED_MFU, MFU_PERCENT.absent & _NOT_STATED),)
RULES = (
    left_blank(MFU_PERCENT, _NOT_STATED),
    must_agree(MFU_PERCENT, TOKENS_PER_SECOND_PER_GPU, MFU_PERCENT.typed, _MEASURED_MFU),
    error(
        TOKENS_PER_SECOND_PER_GPU,
        HAS_MODEL & IS_AUTO & given(_SPEED),
        "A measured speed and mfu_percent: auto say the same thing. Keep one of them.",
    ),
    error(
        TOKENS_PER_SECOND_PER_GPU,
        _MEASURED_MFU > 100 + 1e-9,
        "That speed would be an MFU of {} %, above 100 %. Give the speed of one GPU, not of the cluster.",
        _MEASURED_MFU,
    ),
    warning(
        TOKENS_PER_SECOND_PER_GPU,
        _MEASURED_MFU < 1,
        "That speed is an MFU of only {} %. Check that it is in tokens a second.",
        _MEASURED_MFU,
    ),
)
