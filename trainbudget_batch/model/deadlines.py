"""When a run may start, when it must end, and the GPUs that this takes."""

from trainbudget_batch.formula.tree import Node, Type, ceil, first_of, fits_within, given, larger, lcm, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.compute import HOURS_PER_DAY
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Date, Number, Result, Topic, file_fact
from trainbudget_batch.model.hardware import GPUS_PER_NODE
from trainbudget_batch.model.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS, LOSS_GROWS_WITH_COUNT
from trainbudget_batch.model.memory import GPUS_PER_COPY, MIN_GPUS_FOR_MEMORY, PIPELINE_PARALLEL, TENSOR_PARALLEL
from trainbudget_batch.model.rules import Alternatives, error, must_agree

START_DATE = file_fact("start_date", Type.NUMBER)

DEADLINE_DAYS = Number(
    "deadline_days",
    "Deadline",
    Topic.DEADLINES,
    "Days from the start by which a run must end.",
    JUST_ABOVE_ZERO,
    3_650,
    quantity=units.DAYS,
    naming="in {} days",
    headers="days available|max days",
)
DEADLINE_DATE = Date(
    "deadline_date",
    "Deadline date",
    Topic.DEADLINES,
    "Instead of deadline_days, where the pools have a start_date. The run may use all of that day.",
)
EARLIEST_DAY = Number(
    "earliest_day",
    "Earliest day",
    Topic.DEADLINES,
    "Days from the start before which a run cannot begin.",
    0,
    3_650,
    quantity=units.DAYS,
    naming="from day {}",
    headers="earliest start day",
)
EARLIEST_DATE = Date(
    "earliest_date",
    "Earliest date",
    Topic.DEADLINES,
    "Instead of earliest_day, where the pools have a start_date.",
    headers="earliest start date",
)

_DEADLINE_FROM_DATE = DEADLINE_DATE - START_DATE + 1
_EARLIEST_FROM_DATE = larger(0, EARLIEST_DATE - START_DATE)
DEADLINE_DAYS.used_as(first_of(DEADLINE_DAYS.typed, _DEADLINE_FROM_DATE))
EARLIEST_DAY.used_as(first_of(EARLIEST_DAY.typed, _EARLIEST_FROM_DATE))
_DAYS_AVAILABLE = DEADLINE_DAYS - first_of(EARLIEST_DAY, 0)


def _gpus_for(days: Node | float) -> Node:
    return when(~LOSS_GROWS_WITH_COUNT, larger(1, ceil(BUSY_GPU_HOURS / (HOURS_PER_DAY * days))))


def _gpus_for_fixed_days(days: int) -> Result:
    basis = f"The fewest that finish one run in {days} days, at the same MFU."
    return Result(
        f"gpus_for_{days}_days", f"GPUs for {days} days", Topic.DEADLINES, _gpus_for(days), basis, display=Display.WHOLE
    )


MEETS_DEADLINE = Result(
    "meets_deadline",
    "Meets deadline",
    Topic.DEADLINES,
    fits_within(ELAPSED_DAYS, _DAYS_AVAILABLE),
    "Whether one run does, lost time included.",
)
GPUS_FOR_DEADLINE = Result(
    "gpus_for_deadline",
    "GPUs for deadline",
    Topic.DEADLINES,
    _gpus_for(_DAYS_AVAILABLE),
    "The fewest that finish one run in time, at the same MFU. Left out where lost time grows with the count.",
    display=Display.WHOLE,
)
NODES_FOR_DEADLINE = Result(
    "nodes_for_deadline",
    "Nodes for deadline",
    Topic.DEADLINES,
    ceil(GPUS_FOR_DEADLINE / GPUS_PER_NODE),
    "The same, in whole nodes.",
    display=Display.WHOLE,
)
_REQUEST_UNIT = first_of(
    when(given(TENSOR_PARALLEL) | given(PIPELINE_PARALLEL), lcm(GPUS_PER_NODE, GPUS_PER_COPY)),
    GPUS_PER_NODE,
    GPUS_PER_COPY,
)
GPUS_TO_REQUEST = Result(
    "gpus_to_request",
    "GPUs to request",
    Topic.DEADLINES,
    ceil(larger(GPUS_FOR_DEADLINE, first_of(MIN_GPUS_FOR_MEMORY, 1)) / _REQUEST_UNIT) * _REQUEST_UNIT,
    "Enough for the deadline and for the model state, in whole nodes and whole copies of the model.",
    display=Display.WHOLE,
    shown_with=(GPUS_PER_NODE, TENSOR_PARALLEL, PIPELINE_PARALLEL),
)
GPUS_FOR_7_DAYS = _gpus_for_fixed_days(7)
GPUS_FOR_30_DAYS = _gpus_for_fixed_days(30)
GPUS_FOR_90_DAYS = _gpus_for_fixed_days(90)
DEADLINE_COUNTS = (GPUS_FOR_DEADLINE, GPUS_FOR_7_DAYS, GPUS_FOR_30_DAYS, GPUS_FOR_90_DAYS)

ALTERNATIVES = (Alternatives((DEADLINE_DAYS, DEADLINE_DATE)), Alternatives((EARLIEST_DAY, EARLIEST_DATE)))
RULES = (
    *(
        error(
            date,
            given(date) & missing(START_DATE) & missing(days.typed),
            f"A date needs a start to count from. Give a pool a start_date, or write {days.name}.",
        )
        for days, date in ((DEADLINE_DAYS, DEADLINE_DATE), (EARLIEST_DAY, EARLIEST_DATE))
    ),
    error(
        DEADLINE_DATE,
        (_DEADLINE_FROM_DATE < 1) | (_DEADLINE_FROM_DATE > DEADLINE_DAYS.high),
        "The deadline is {} days from the pools' start_date. Give a date within ten years after it.",
        _DEADLINE_FROM_DATE,
    ),
    error(
        EARLIEST_DATE,
        _EARLIEST_FROM_DATE > EARLIEST_DAY.high,
        "That is {} days from the pools' start_date. Give a date within ten years after it.",
        _EARLIEST_FROM_DATE,
    ),
    error(
        EARLIEST_DAY,
        (DEADLINE_DAYS > 0) & (_DAYS_AVAILABLE < JUST_ABOVE_ZERO),
        "The earliest day ({}) is not before the deadline ({}). Both count from the same start; move one.",
        EARLIEST_DAY,
        DEADLINE_DAYS,
    ),
    must_agree(DEADLINE_DAYS, DEADLINE_DATE, DEADLINE_DAYS.typed, _DEADLINE_FROM_DATE),
    must_agree(EARLIEST_DAY, EARLIEST_DATE, EARLIEST_DAY.typed, _EARLIEST_FROM_DATE),
)
