"""Time lost to checkpoints, restarts and reclaims."""

from trainbudget_batch.formula.tree import Forward, exp, first_of, given, missing, smaller, sqrt, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Step, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import Assumption, error, no_effect
from trainbudget_batch.model.speed.compute import DAYS, GPU_HOURS, IS_AUTO, SECONDS_PER_HOUR
from trainbudget_batch.model.speed.forecast import IS_BENCHMARK
from trainbudget_batch.model.work.methods import NEEDS_OWN_SPEED
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_RESERVATION

ASSUMED_CHECKPOINT_SECONDS = 60
ASSUMED_RESTART_SECONDS = 600

LOST_TIME_PERCENT = Number(
    "lost_time_percent",
    label="Lost time",
    topic=Topic.TIME,
    meaning="The share of the elapsed time that goes to checkpoints, restarts and spot reclaims.",
    low=0,
    high=90,
    quantity=units.PERCENT,
    display=Display.AMOUNT,
    naming="{}% lost",
    headers="time lost|downtime",
)
FAILURE_GPU_HOURS = Number(
    "failure_gpu_hours",
    label="GPU-hours between failures",
    topic=Topic.TIME,
    meaning="Instead of lost_time_percent, which is then worked out for the best checkpoint interval. Needs gpu_count.",
    low=0.001,
    high=1e12,
    quantity=units.GPU_HOURS,
    naming="a failure in {} GPU-hours",
    headers="mtbf gpu hours",
)
CHECKPOINT_SECONDS = Number(
    "checkpoint_seconds",
    label="Checkpoint time",
    topic=Topic.TIME,
    meaning="How long saving a checkpoint stops the run. 60 is assumed.",
    low=0.001,
    high=86_400,
    quantity=units.SECONDS,
    naming="checkpoint {} s",
)
RESTART_SECONDS = Number(
    "restart_seconds",
    label="Restart time",
    topic=Topic.TIME,
    meaning="From a failure until the run goes on. 600 is assumed.",
    low=0,
    high=604_800,
    quantity=units.SECONDS,
    naming="restart {} s",
)

_HAS_FAILURES = given(FAILURE_GPU_HOURS.typed) & ~IS_RESERVATION
CHECKPOINT_SECONDS.used_as(when(_HAS_FAILURES, first_of(CHECKPOINT_SECONDS.typed, ASSUMED_CHECKPOINT_SECONDS)))
RESTART_SECONDS.used_as(when(_HAS_FAILURES, first_of(RESTART_SECONDS.typed, ASSUMED_RESTART_SECONDS)))

SECONDS_BETWEEN_FAILURES = Step(
    "seconds_between_failures",
    label="Seconds between failures",
    topic=Topic.TIME,
    formula=SECONDS_PER_HOUR * FAILURE_GPU_HOURS / GPU_COUNT,
    meaning="A failure of any GPU stops the whole run.",
)
CHECKPOINT_INTERVAL_MINUTES = Result(
    "checkpoint_interval_minutes",
    label="Checkpoint interval",
    topic=Topic.TIME,
    formula=sqrt(2 * CHECKPOINT_SECONDS * SECONDS_BETWEEN_FAILURES) / 60,
    meaning="Balances the time spent saving against the work that a failure undoes.",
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
ELAPSED_DAYS = Result(
    "elapsed_days",
    label="Elapsed days",
    topic=Topic.TIME,
    formula=BUSY_DAYS + first_of(DAYS_IN_QUEUE, 0),
    meaning="One run on the calendar, with its lost time and its waits in the queue.",
)

ASSUMPTIONS = (
    Assumption(CHECKPOINT_SECONDS, ASSUMED_CHECKPOINT_SECONDS, _HAS_FAILURES & missing(CHECKPOINT_SECONDS.typed)),
    Assumption(RESTART_SECONDS, ASSUMED_RESTART_SECONDS, _HAS_FAILURES & missing(RESTART_SECONDS.typed)),
)
FORECAST_HOLDS_LOST_TIME = HAS_MODEL & IS_AUTO & ~IS_BENCHMARK & ~NEEDS_OWN_SPEED
RULES = (
    error(
        FAILURE_GPU_HOURS,
        _HAS_FAILURES & HAS_MODEL & COUNT.is_absent,
        "The failure rate depends on the size of the run. Give gpu_count, or lost_time_percent instead.",
    ),
    error(
        FAILURE_GPU_HOURS,
        LOSS_GROWS_WITH_COUNT & (_LOST_TO_FAILURES > LOST_TIME_PERCENT.high),
        "On {} GPUs, failures would take {} % of the time, above the maximum of 90 %. Use fewer GPUs, "
        "or check the rate.",
        GPU_COUNT,
        _LOST_TO_FAILURES,
    ),
    no_effect(CHECKPOINT_SECONDS, ~_HAS_FAILURES, FAILURE_GPU_HOURS.name),
    no_effect(RESTART_SECONDS, ~_HAS_FAILURES, FAILURE_GPU_HOURS.name),
    *(
        error(
            source,
            FORECAST_HOLDS_LOST_TIME & (source.typed > 0),
            "The forecast of a whole run already holds its stalls and restarts. "
            f"Take {source.name} out, or write mfu_basis: benchmark to add it to a steady speed.",
        )
        for source in (LOST_TIME_PERCENT, FAILURE_GPU_HOURS)
    ),
)
