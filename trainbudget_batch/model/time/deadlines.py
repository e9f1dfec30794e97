"""When a run may start, when it must end, and the GPUs that this takes."""

from trainbudget_batch.formula.tree import Node, ceil, first_of, fits_within, floor, given, larger, lcm, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Date, Number, Result, Step, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPUS_PER_NODE, from_pool
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import error
from trainbudget_batch.model.sizing.layout import GPUS_PER_COPY
from trainbudget_batch.model.sizing.layout_inputs import PIPELINE_PARALLEL, SPLITS_MODEL, TENSOR_PARALLEL
from trainbudget_batch.model.sizing.memory import MIN_GPUS_FOR_MEMORY
from trainbudget_batch.model.speed.scaling import with_scaling
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS, LOSS_GROWS_WITH_COUNT
from trainbudget_batch.model.time.months import START_DATE, prorated_months
from trainbudget_batch.model.time.walltime import running_hours_within
from trainbudget_batch.model.work.workload import IS_RESERVATION

DEADLINE_DAYS = Number(
    "deadline_days",
    label="Deadline",
    topic=Topic.DEADLINES,
    meaning="Days from the start by which a run must end.",
    low=JUST_ABOVE_ZERO,
    high=3_650,
    quantity=units.DAYS,
    naming="in {} days",
    headers="days available|max days",
)
DEADLINE_DATE = Date(
    "deadline_date",
    label="Deadline date",
    topic=Topic.DEADLINES,
    meaning="Instead of deadline_days: the row's last day, which is included. A month, as in Dec-27, is its last day.",
    headers="due date|due|due by|needed by|need by|need by date|finish by|complete by|delivery date"
    "|end|end date|end month",
    is_end=True,
)
EARLIEST_DAY = Number(
    "earliest_day",
    label="Earliest day",
    topic=Topic.DEADLINES,
    meaning="Days from the start before which a run cannot begin.",
    low=0,
    high=3_650,
    quantity=units.DAYS,
    naming="from day {}",
    headers="earliest start day",
)
EARLIEST_DATE = Date(
    "earliest_date",
    label="Earliest date",
    topic=Topic.DEADLINES,
    meaning="Instead of earliest_day: the row's first day. With no start_date, the plan starts on the first of these.",
    headers="earliest start date|not before|start not before|available from|start|start date|start month",
)

_DEADLINE_FROM_DATE = DEADLINE_DATE - START_DATE + 1
_EARLIEST_FROM_DATE = larger(0, EARLIEST_DATE - START_DATE)
DEADLINE = OneOf(DEADLINE_DAYS, {DEADLINE_DATE: _DEADLINE_FROM_DATE})
EARLIEST_START = OneOf(EARLIEST_DAY, {EARLIEST_DATE: _EARLIEST_FROM_DATE})
_FIRST_DAY = first_of(scheduled.START_DAY, EARLIEST_DAY, 0)
FIRST_DATE = START_DATE + floor(_FIRST_DAY)
HAS_START_AND_END = given(EARLIEST_DAY) & given(DEADLINE_DAYS)
_DAYS_OF_LINE = first_of(DEADLINE_DAYS, scheduled.PLAN_END_DAY, _FIRST_DAY + ELAPSED_DAYS) - _FIRST_DAY
MONTHS_OF_LINE = Step(
    "months_of_line",
    label="Months from start to end",
    topic=Topic.COST,
    formula=prorated_months(START_DATE + _FIRST_DAY, larger(0, _DAYS_OF_LINE)),
    meaning="To the row's end, or else the plan's. A part of a month is prorated.",
)
POOL_FIRST_DAY = "first_day"
"""A column that is worked out from available_from, in a file that has that."""
_POOL_OPENS = when(missing(from_pool("overflow_price_per_gpu_hour")), from_pool(POOL_FIRST_DAY))
DAYS_AVAILABLE = DEADLINE_DAYS - first_of(larger(first_of(EARLIEST_DAY, 0), _POOL_OPENS), EARLIEST_DAY, 0)
FITS_DEADLINE = fits_within(ELAPSED_DAYS, DAYS_AVAILABLE)
"""For one run as it is planned, with no wait for others."""


def _gpus_for(days: Node | float) -> Node:
    return when(
        ~LOSS_GROWS_WITH_COUNT & ~IS_RESERVATION,
        larger(1, ceil(with_scaling(BUSY_GPU_HOURS / running_hours_within(days)))),
    )


def _gpus_for_fixed_days(days: int) -> Result:
    meaning = f"The fewest that finish one run in {days} days, at the same MFU."
    return Result(
        f"gpus_for_{days}_days",
        label=f"GPUs for {days} days",
        topic=Topic.DEADLINES,
        formula=_gpus_for(days),
        meaning=meaning,
        display=Display.WHOLE,
    )


GPUS_FOR_DEADLINE = Result(
    "gpus_for_deadline",
    label="GPUs for deadline",
    topic=Topic.DEADLINES,
    formula=_gpus_for(when(DAYS_AVAILABLE > 0, DAYS_AVAILABLE)),
    meaning="The fewest that finish one run in time, at the same MFU. Left out where lost time grows with the count.",
    display=Display.WHOLE,
)
NODES_FOR_DEADLINE = Result(
    "nodes_for_deadline",
    label="Nodes for deadline",
    topic=Topic.DEADLINES,
    formula=ceil(GPUS_FOR_DEADLINE / GPUS_PER_NODE),
    meaning="The same, in whole nodes.",
    display=Display.WHOLE,
)
_REQUEST_UNIT = first_of(when(SPLITS_MODEL, lcm(GPUS_PER_NODE, GPUS_PER_COPY)), GPUS_PER_NODE, GPUS_PER_COPY)
GPUS_TO_REQUEST = Result(
    "gpus_to_request",
    label="GPUs to request",
    topic=Topic.DEADLINES,
    formula=when(
        ~GPU_COUNT.says_keyword,
        ceil(larger(GPUS_FOR_DEADLINE, first_of(MIN_GPUS_FOR_MEMORY, 1)) / _REQUEST_UNIT) * _REQUEST_UNIT,
    ),
    meaning="Enough for the deadline and for the model state, in whole nodes and whole copies of the model. "
    "It leaves out activations, which gpu_count: auto counts.",
    display=Display.WHOLE,
    shown_with=(GPUS_PER_NODE, TENSOR_PARALLEL, PIPELINE_PARALLEL),
)
GPUS_FOR_7_DAYS = _gpus_for_fixed_days(7)
GPUS_FOR_30_DAYS = _gpus_for_fixed_days(30)
GPUS_FOR_90_DAYS = _gpus_for_fixed_days(90)
DEADLINE_COUNTS = (GPUS_FOR_DEADLINE, GPUS_FOR_7_DAYS, GPUS_FOR_30_DAYS, GPUS_FOR_90_DAYS)

RULES = (
    error(
        DEADLINE_DATE,
        given(DEADLINE_DATE) & missing(START_DATE) & missing(DEADLINE_DAYS.typed),
        "A date needs a start to count from. Give the file a start_date or a row a start, or write deadline_days.",
    ),
    error(
        DEADLINE_DATE,
        (_DEADLINE_FROM_DATE < 1) | (_DEADLINE_FROM_DATE > DEADLINE_DAYS.high),
        "The deadline is {} days from the start_date. Give a date within ten years after it.",
        _DEADLINE_FROM_DATE,
    ),
    error(
        EARLIEST_DATE,
        _EARLIEST_FROM_DATE > EARLIEST_DAY.high,
        "That is {} days from the start_date. Give a date within ten years after it.",
        _EARLIEST_FROM_DATE,
    ),
    error(
        EARLIEST_DAY,
        (DEADLINE_DAYS > 0) & (DEADLINE_DAYS - first_of(EARLIEST_DAY, 0) < JUST_ABOVE_ZERO),
        "The earliest day ({}) is not before the deadline ({}). Both count from the same start; move one.",
        EARLIEST_DAY,
        DEADLINE_DAYS,
    ),
)
