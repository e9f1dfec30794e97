"""Time lost to checkpoints, restarts and reclaims."""

from trainbudget_batch.formula.tree import Forward, exp, first_of, given, missing, smaller, sqrt, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.compute import DAYS, GPU_HOURS, IS_AUTO, SECONDS_PER_HOUR
from trainbudget_batch.model.speed.forecast import IS_BENCHMARK
from trainbudget_batch.model.work.methods import NEEDS_OWN_SPEED
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_RESERVATION

LOST_TIME_PERCENT = Topic.TIME.number(
    "lost_time_percent",
    "This share of the elapsed time goes to checkpoints, restarts and spot reclaims.",
    high=90,
    display=Display.AMOUNT,
    naming="{}% lost",
    aliases="time lost|downtime",
)
FAILURE_GPU_HOURS = Topic.TIME.number(
    "failure_gpu_hours",
    "One GPU fails once in this many hours. With gpu_count, it gives lost_time_percent.",
    label="GPU-hours between failures",
    low=0.001,
    naming="a failure in {} GPU-hours",
    aliases="mtbf gpu hours",
)
CHECKPOINT_SECONDS = Topic.TIME.number(
    "checkpoint_seconds",
    "Saving a checkpoint stops the run for this long. 60 is assumed.",
    label="Checkpoint time",
    low=0.001,
    high=86_400,
    assumed=60,
    naming="checkpoint {} s",
)
RESTART_SECONDS = Topic.TIME.number(
    "restart_seconds",
    "The run goes on this long after a failure. 600 is assumed.",
    label="Restart time",
    high=604_800,
    assumed=600,
    naming="restart {} s",
)

_HAS_FAILURES = given(FAILURE_GPU_HOURS.typed) & ~IS_RESERVATION
CHECKPOINT_SECONDS.used_as(when(_HAS_FAILURES, first_of(CHECKPOINT_SECONDS.typed, CHECKPOINT_SECONDS.assumed)))
RESTART_SECONDS.used_as(when(_HAS_FAILURES, first_of(RESTART_SECONDS.typed, RESTART_SECONDS.assumed)))

SECONDS_BETWEEN_FAILURES = Topic.TIME.step(
    "seconds_between_failures",
    "A failure of any GPU stops the whole run.",
    SECONDS_PER_HOUR * FAILURE_GPU_HOURS / GPU_COUNT,
)
CHECKPOINT_INTERVAL_MINUTES = Topic.TIME.result(
    "checkpoint_interval_minutes",
    "This interval balances the time spent saving against the work that a failure undoes.",
    sqrt(2 * CHECKPOINT_SECONDS * SECONDS_BETWEEN_FAILURES) / 60,
    unit="min",
)

_INTERVAL, _MEAN = CHECKPOINT_INTERVAL_MINUTES * 60, SECONDS_BETWEEN_FAILURES
# The caps prevent an overflow. They change no valid row, since over 90 % of the time is lost long before them.
_SECONDS_PER_INTERVAL = (
    _MEAN * exp(smaller(RESTART_SECONDS / _MEAN, 50)) * (exp(smaller((_INTERVAL + CHECKPOINT_SECONDS) / _MEAN, 50)) - 1)
)
_LOST_TO_FAILURES = 100 * (1 - _INTERVAL / _SECONDS_PER_INTERVAL)
LOST_TIME = OneOf(LOST_TIME_PERCENT, {FAILURE_GPU_HOURS: _LOST_TO_FAILURES}, applies=~IS_RESERVATION)
LOSS_GROWS_WITH_COUNT = missing(LOST_TIME_PERCENT.typed) & given(_MEAN) & ~IS_RESERVATION

USEFUL_SHARE = 1 - first_of(LOST_TIME_PERCENT, 0) / 100
BUSY_GPU_HOURS = GPU_HOURS / USEFUL_SHARE
BUSY_DAYS, DAYS_IN_QUEUE = DAYS / USEFUL_SHARE, Forward("days_in_queue")
ELAPSED_DAYS = Topic.TIME.result(
    "elapsed_days",
    "One run takes this long on the calendar, with its lost time and its waits in the queue.",
    BUSY_DAYS + first_of(DAYS_IN_QUEUE, 0),
)

FORECAST_HOLDS_LOST_TIME = HAS_MODEL & IS_AUTO & ~IS_BENCHMARK & ~NEEDS_OWN_SPEED
RULES = (
    FAILURE_GPU_HOURS.error(
        _HAS_FAILURES & HAS_MODEL & COUNT.is_absent,
        "The failure rate depends on the size of the run. Give gpu_count, or lost_time_percent instead.",
    ),
    FAILURE_GPU_HOURS.error(
        LOSS_GROWS_WITH_COUNT & (_LOST_TO_FAILURES > LOST_TIME_PERCENT.high),
        f"On {GPU_COUNT} GPUs, failures would take {_LOST_TO_FAILURES} % of the time, above the maximum of 90 %. "
        "Use fewer GPUs, or check the rate.",
    ),
    CHECKPOINT_SECONDS.has_no_effect(~_HAS_FAILURES, without=FAILURE_GPU_HOURS.name),
    RESTART_SECONDS.has_no_effect(~_HAS_FAILURES, without=FAILURE_GPU_HOURS.name),
    *(
        source.error(
            FORECAST_HOLDS_LOST_TIME & (source.typed > 0),
            "The forecast of a whole run already holds its stalls and restarts. "
            f"Take {source.name} out, or write mfu_basis: benchmark to add it to a steady speed.",
        )
        for source in (LOST_TIME_PERCENT, FAILURE_GPU_HOURS)
    ),
)
