"""Time lost to checkpoints, restarts and reclaims, and to the queue of a centre that cuts a run into jobs."""

from trainbudget_batch.formula.tree import (
    Const,
    Node,
    Term,
    ceil,
    exp,
    first_of,
    floor,
    given,
    larger,
    missing,
    smaller,
    sqrt,
    when,
)
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT, from_centre
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.compute import DAYS, GPU_HOURS, HOURS_PER_DAY, IS_AUTO, SECONDS_PER_HOUR
from trainbudget_batch.model.speed.forecast import IS_BENCHMARK
from trainbudget_batch.model.work.methods import NEEDS_OWN_SPEED
from trainbudget_batch.model.work.workload import DURATION_DAYS, HAS_MODEL, IS_RESERVATION, IS_RESERVED_BY_DATES, RUNS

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
BUSY_DAYS = DAYS / USEFUL_SHARE


MAX_WALLTIME_HOURS = Topic.TIME.number(
    "max_walltime_hours",
    "A job may last this long at most. It is the centre's limit if blank.",
    low=0.01,
    high=87_600,
    naming="jobs of {} hours",
    aliases="max wall time|walltime limit",
)
MAX_WALLTIME_HOURS.used_as(first_of(MAX_WALLTIME_HOURS.typed, from_centre("max_walltime_hours")))
QUEUE_WAIT_HOURS = Topic.TIME.number(
    "queue_wait_hours",
    "Each job of a run waits this long first. The wait moves dates, and bills no GPU-hours.",
    high=8_760,
    naming="queue {} hours",
    aliases="queue time|queue wait time",
)


def _jobs_for(days: Node) -> Node:
    return larger(1, ceil(HOURS_PER_DAY * days / MAX_WALLTIME_HOURS))


IS_HELD_TO_DATES = IS_RESERVED_BY_DATES & missing(DURATION_DAYS.typed)
"""GPUs that are reserved from a start to an end. A default wait in the queue passes them by."""
QUEUE_DAYS = Topic.TIME.result(
    "queue_days",
    "One run waits this long in all, before its jobs.",
    when(given(BUSY_DAYS), QUEUE_WAIT_HOURS * first_of(_jobs_for(BUSY_DAYS), 1) / HOURS_PER_DAY),
    label="Days in the queue",
)
ELAPSED_DAYS = Topic.TIME.result(
    "elapsed_days",
    "One run takes this long on the calendar, with its lost time and its waits in the queue.",
    BUSY_DAYS + first_of(QUEUE_DAYS, 0),
)
RUNNING_DAYS = when(given(QUEUE_WAIT_HOURS), BUSY_DAYS, ELAPSED_DAYS)
"""The days for which one run holds its GPUs, and so is billed."""
JOB_COUNT = Topic.TIME.result(
    "job_count",
    "The row's runs are cut into this many jobs that fit the wall time. Contingency is not counted.",
    RUNS * _jobs_for(RUNNING_DAYS),
    label="Jobs to submit",
    display=Display.WHOLE,
    summed="any",
)
RUNNING_SHARE = first_of(when(QUEUE_DAYS > 0, BUSY_DAYS / ELAPSED_DAYS), 1)


def running_hours_within(days: Term) -> Node:
    """The most hours that a run can work in so many days, between its waits."""
    hours, wait = Const(HOURS_PER_DAY) * days, QUEUE_WAIT_HOURS
    full_jobs = floor(hours / (MAX_WALLTIME_HOURS + wait))
    left = first_of(larger(full_jobs * MAX_WALLTIME_HOURS, hours - (full_jobs + 1) * wait), hours - wait)
    return when(given(wait), when(left > 0, left), hours)


FORECAST_HOLDS_LOST_TIME = HAS_MODEL & IS_AUTO & ~IS_BENCHMARK & ~NEEDS_OWN_SPEED
RULES = (
    *(
        each.has_no_effect(HAS_MODEL & missing(GPU_COUNT), without=GPU_COUNT.name)
        for each in (MAX_WALLTIME_HOURS, QUEUE_WAIT_HOURS)
    ),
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
