"""When a run may start, when it must end, and the GPUs that this takes."""

from trainbudget_batch.formula.tree import Node, ceil, first_of, fits_within, floor, given, larger, lcm, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.fields import Result, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPUS_PER_NODE, from_pool
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.sizing.layout import GPUS_PER_COPY, PIPELINE_PARALLEL, SPLITS_MODEL, TENSOR_PARALLEL
from trainbudget_batch.model.sizing.memory import MIN_GPUS_FOR_MEMORY
from trainbudget_batch.model.speed.compute import with_scaling
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.lost_time import (
    BUSY_GPU_HOURS,
    ELAPSED_DAYS,
    LOSS_GROWS_WITH_COUNT,
    running_hours_within,
)
from trainbudget_batch.model.time.months import START_DATE, prorated_months
from trainbudget_batch.model.work.workload import IS_RESERVATION

DEADLINE_DAYS = Topic.DEADLINES.number(
    "deadline_days",
    "A run must end within this many days of the start.",
    naming="in {} days",
    aliases="days available|max days",
)
DEADLINE_DATE = Topic.DEADLINES.date(
    "deadline_date",
    "This is the row's last day, instead of deadline_days. A month, as in Dec-27, means its last day.",
    aliases="due date|due|due by|needed by|need by|need by date|finish by|complete by|delivery date"
    "|end|end date|end month",
    is_end=True,
)
EARLIEST_DAY = Topic.DEADLINES.number(
    "earliest_day",
    "A run cannot begin until this many days after the start.",
    label="Earliest day",
    low=0,
    quantity=units.DAYS,
    naming="from day {}",
    aliases="earliest start day",
)
EARLIEST_DATE = Topic.DEADLINES.date(
    "earliest_date",
    "This is the row's first day, instead of earliest_day. With no start_date, the plan starts on the first such day.",
    aliases="earliest start date|not before|start not before|available from|start|start date|start month",
)

_DEADLINE_FROM_DATE = DEADLINE_DATE - START_DATE + 1
_EARLIEST_FROM_DATE = larger(0, EARLIEST_DATE - START_DATE)
DEADLINE = OneOf(DEADLINE_DAYS, {DEADLINE_DATE: _DEADLINE_FROM_DATE})
EARLIEST_START = OneOf(EARLIEST_DAY, {EARLIEST_DATE: _EARLIEST_FROM_DATE})
_FIRST_DAY = first_of(scheduled.START_DAY, EARLIEST_DAY, 0)
FIRST_DATE = START_DATE + floor(_FIRST_DAY)
HAS_START_AND_END = given(EARLIEST_DAY) & given(DEADLINE_DAYS)


def _months(first: Node, plan_end: Node) -> Node:
    days = first_of(DEADLINE_DAYS, plan_end, first + ELAPSED_DAYS) - first
    return prorated_months(START_DATE + first, larger(0, days))


MONTHS_OF_LINE = Topic.COST.step(
    "months_of_line",
    "The row lasts this long, to its end or else the plan's. A part of a month is prorated.",
    _months(_FIRST_DAY, scheduled.PLAN_END_DAY),
    label="Months from start to end",
)
_FIRST_NOW = first_of(scheduled.START_NOW, _FIRST_DAY)
_HAS_MOVED = given(scheduled.START_NOW) | given(scheduled.PLAN_END_NOW)
_MONTHS_NOW = Topic.PROGRESS.step(
    "months_at_completion",
    "The row lasts this long, as progress has moved its start or the plan's end.",
    when(_HAS_MOVED, _months(_FIRST_NOW, first_of(scheduled.PLAN_END_NOW, scheduled.PLAN_END_DAY))),
)
STRETCH_OF_LINE = first_of(when(MONTHS_OF_LINE > 0, _MONTHS_NOW / MONTHS_OF_LINE), 1)
POOL_FIRST_DAY = "first_day"
"""A column that is worked out from available_from, in a file that has that."""
_POOL_OPENS = when(missing(from_pool("overflow_price_per_gpu_hour")), from_pool(POOL_FIRST_DAY))
FIRST_POSSIBLE_DAY = first_of(larger(first_of(EARLIEST_DAY, 0), _POOL_OPENS), EARLIEST_DAY, 0)
DAYS_AVAILABLE = DEADLINE_DAYS - FIRST_POSSIBLE_DAY
DAYS_AFTER_WAIT = first_of(DEADLINE_DAYS - scheduled.READY_DAY, DAYS_AVAILABLE)
FITS_DEADLINE = fits_within(ELAPSED_DAYS, DAYS_AVAILABLE)
"""For one run as it is planned, with no wait for others."""


def _gpus_for(days: Node | float) -> Node:
    gpus = with_scaling(BUSY_GPU_HOURS / running_hours_within(days))
    return when(~LOSS_GROWS_WITH_COUNT & ~IS_RESERVATION, larger(1, ceil(gpus)))


def _gpus_for_fixed_days(days: int) -> Result:
    meaning = f"This many GPUs finish one run in {days} days, at the same MFU."
    return Topic.DEADLINES.result(f"gpus_for_{days}_days", meaning, _gpus_for(days))


GPUS_FOR_DEADLINE = Topic.DEADLINES.result(
    "gpus_for_deadline",
    "This many GPUs finish one run in time, at the same MFU. It is left out where lost time grows with the count.",
    _gpus_for(when(DAYS_AVAILABLE > 0, DAYS_AVAILABLE)),
)
NODES_FOR_DEADLINE = Topic.DEADLINES.result(
    "nodes_for_deadline", "This many whole nodes finish one run in time.", ceil(GPUS_FOR_DEADLINE / GPUS_PER_NODE)
)
_FEWEST = larger(GPUS_FOR_DEADLINE, first_of(MIN_GPUS_FOR_MEMORY, 1))
_REQUEST_UNIT = first_of(when(SPLITS_MODEL, lcm(GPUS_PER_NODE, GPUS_PER_COPY)), GPUS_PER_NODE, GPUS_PER_COPY)
GPUS_TO_REQUEST = Topic.DEADLINES.result(
    "gpus_to_request",
    "This many GPUs meet the deadline and hold the model state, in whole nodes and whole copies of the model. "
    "It leaves out activations, which gpu_count: auto counts.",
    when(~GPU_COUNT.says_keyword, ceil(_FEWEST / _REQUEST_UNIT) * _REQUEST_UNIT),
    shown_with=(GPUS_PER_NODE, TENSOR_PARALLEL, PIPELINE_PARALLEL),
)
GPUS_FOR_7_DAYS, GPUS_FOR_30_DAYS, GPUS_FOR_90_DAYS = map(_gpus_for_fixed_days, (7, 30, 90))
DEADLINE_COUNTS = (GPUS_FOR_DEADLINE, GPUS_FOR_7_DAYS, GPUS_FOR_30_DAYS, GPUS_FOR_90_DAYS)

RULES = (
    DEADLINE_DATE.error(
        given(DEADLINE_DATE) & missing(START_DATE) & missing(DEADLINE_DAYS.typed),
        "A date needs a start to count from. Give the file a start_date or a row a start, or write deadline_days.",
    ),
    DEADLINE_DATE.error(
        (_DEADLINE_FROM_DATE < 1) | (_DEADLINE_FROM_DATE > DEADLINE_DAYS.high),
        f"The deadline is {_DEADLINE_FROM_DATE} days from the start_date. Give a date within ten years after it.",
    ),
    EARLIEST_DATE.error(
        _EARLIEST_FROM_DATE > EARLIEST_DAY.high,
        f"That is {_EARLIEST_FROM_DATE} days from the start_date. Give a date within ten years after it.",
    ),
    EARLIEST_DAY.error(
        (DEADLINE_DAYS > 0) & (DEADLINE_DAYS - first_of(EARLIEST_DAY, 0) < units.JUST_ABOVE_ZERO),
        f"The earliest day ({EARLIEST_DAY}) is not before the deadline ({DEADLINE_DAYS}). "
        "Both count from the same start; move one.",
    ),
)
