"""How far a row has come, and what it will have taken when it ends. The totals stay the plan."""

from trainbudget_batch.formula.tree import Node, ceil, first_of, fits_within, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.compute import HOURS_PER_DAY
from trainbudget_batch.model.costs import (
    BILLING_BLOCK_DAYS,
    COMPUTE_COST,
    GPUS_HELD,
    PLACES,
    PRICE_PER_GPU_HOUR,
    SHARE_PAID,
    TOTAL_GPU_HOURS,
    WITH_CONTINGENCY,
)
from trainbudget_batch.model.deadlines import DAYS_AVAILABLE, DEADLINE_DAYS, MEETS_DEADLINE
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.energy import ELECTRICITY_COST
from trainbudget_batch.model.fields import Choice, Field, Number, Result, Step, Topic
from trainbudget_batch.model.intervals import ELAPSED_DAYS_HIGH
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.moments import Moment
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import error, warning
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.model.workload import RUNS, TOKENS_B

_LEAST_PERCENT_TO_EXTRAPOLATE = 2

STATUS = Choice(
    "status",
    label="Status",
    topic=Topic.PROGRESS,
    meaning="planned if blank. A done or cancelled row takes no more GPUs.",
    choices={
        "planned": "plan|pending|queued|scheduled|not started|to do|proposed|approved|requested|backlog|waiting",
        "running": "in progress|started|active|ongoing|underway|training|wip|in flight",
        "done": "complete|completed|finished|ended|succeeded|success|closed",
        "cancelled": "canceled|dropped|abandoned|aborted|killed|failed|rejected|withdrawn|scrapped",
    },
    headers="run status",
)
STARTED = Moment(
    "started",
    label="Started",
    topic=Topic.PROGRESS,
    meaning="When a running row began. A schedule keeps that start.",
    headers="started on|date started|actual start",
)
PERCENT_DONE = Number(
    "percent_done",
    label="Share done",
    topic=Topic.PROGRESS,
    meaning="Of the whole row, all of its runs together.",
    low=0,
    high=100,
    quantity=units.PERCENT,
    naming="{}% done",
    headers="progress|percent complete|complete percent|done percent",
)
TOKENS_DONE_B = Number(
    "tokens_done_b",
    label="Tokens done",
    topic=Topic.PROGRESS,
    meaning="Instead of percent_done, over all runs of the row.",
    low=0,
    high=1e9,
    quantity=TOKENS_B.quantity,
    headers="tokens so far",
)
SPENT_GPU_HOURS = Number(
    "spent_gpu_hours",
    label="Spent GPU-hours",
    topic=Topic.PROGRESS,
    meaning="By the whole row so far. A done row that gives them also counts as history.",
    low=0,
    high=1e12,
    quantity=units.GPU_HOURS,
    headers="gpu hours spent|spent hours|hours spent|gpu hours so far",
)
DONE = OneOf(PERCENT_DONE, {TOKENS_DONE_B: 100 * TOKENS_DONE_B / (RUNS * TOKENS_B)})

_IS_TRACKED = ~(STATUS.absent & SPENT_GPU_HOURS.absent & PERCENT_DONE.absent & TOKENS_DONE_B.absent)
STATUS.used_as(first_of(STATUS.typed, when(_IS_TRACKED, "planned")))
_IS_RUNNING = STATUS.typed.equals("running")
IS_OVER = STATUS.typed.equals("done") | STATUS.typed.equals("cancelled")
_PLANNED_HOURS = first_of(TOTAL_GPU_HOURS, 0)

# A sheet often has 0 where nothing is reported yet, and no share of a run is done in no hours.
_SPENT_SO_FAR = when(SPENT_GPU_HOURS > 0, SPENT_GPU_HOURS)
EXTRAPOLATED_HOURS = when(
    _IS_RUNNING & (PERCENT_DONE >= _LEAST_PERCENT_TO_EXTRAPOLATE), 100 * _SPENT_SO_FAR / PERCENT_DONE
)


def _hours_by_status(planned: Node) -> tuple[Node, ...]:
    """The first of these that applies is what a row's reports make of its planned hours."""
    return (
        EXTRAPOLATED_HOURS,
        when(_IS_RUNNING, larger(SPENT_GPU_HOURS, planned)),
        when(IS_OVER, SPENT_GPU_HOURS),
        when(STATUS.typed.equals("cancelled"), 0),
    )


GPU_HOURS_AT_COMPLETION = Result(
    "gpu_hours_at_completion",
    label="GPU-hours at completion",
    topic=Topic.PROGRESS,
    formula=first_of(*_hours_by_status(_PLANNED_HOURS), when(_IS_TRACKED, _PLANNED_HOURS)),
    meaning="Running: the spent hours over the share done, from 2 % on, and before that at least the total. "
    "Done or cancelled: what was spent. With no spent hours it is the total, or 0 if cancelled.",
    summed="all",
    is_headline=True,
)
REMAINING_GPU_HOURS = Result(
    "remaining_gpu_hours",
    label="Remaining GPU-hours",
    topic=Topic.PROGRESS,
    formula=first_of(
        when(IS_OVER, 0),
        larger(0, GPU_HOURS_AT_COMPLETION - _SPENT_SO_FAR),
        GPU_HOURS_AT_COMPLETION * (1 - first_of(PERCENT_DONE, 0) / 100),
    ),
    meaning="The hours at completion, less those spent, or else less the share done. 0 if done or cancelled.",
    summed="all",
)
BLOCK_HOURS = HOURS_PER_DAY * BILLING_BLOCK_DAYS * GPUS_HELD
PAID_HOURS_AT_COMPLETION = Step(
    "paid_gpu_hours_at_completion",
    label="GPU-hours paid at completion",
    topic=Topic.PROGRESS,
    formula=first_of(ceil(GPU_HOURS_AT_COMPLETION / BLOCK_HOURS) * BLOCK_HOURS, GPU_HOURS_AT_COMPLETION),
    meaning="In whole billing blocks.",
)
_GROWTH = when(TOTAL_GPU_HOURS > 0, GPU_HOURS_AT_COMPLETION / TOTAL_GPU_HOURS - 1)
# The idle end of a billing block draws no power, so reported hours are held against the hours that the plan runs.
_RUNNING_HOURS = first_of(
    when(given(BILLING_BLOCK_DAYS), HOURS_PER_DAY * GPUS_HELD * PLACES * ELAPSED_DAYS * WITH_CONTINGENCY),
    TOTAL_GPU_HOURS,
)
_REPORTED_HOURS = first_of(*_hours_by_status(_RUNNING_HOURS))
_POWER_GROWTH = when(_RUNNING_HOURS > 0, _REPORTED_HOURS / _RUNNING_HOURS - 1)
COST_AT_COMPLETION = Result(
    "cost_at_completion",
    label="Cost at completion",
    topic=Topic.PROGRESS,
    formula=when(
        _IS_TRACKED,
        TOTAL_COST
        - first_of(COMPUTE_COST, 0)
        + first_of(PAID_HOURS_AT_COMPLETION * PRICE_PER_GPU_HOUR * SHARE_PAID, 0)
        + first_of(ELECTRICITY_COST * _POWER_GROWTH, 0),
    ),
    meaning="Those hours, in whole blocks, at the price paid and with their electricity, and the row's other costs.",
    display=Display.MONEY,
    summed="all",
    is_headline=True,
)
VARIANCE_PERCENT = Result(
    "variance_percent",
    label="Variance",
    topic=Topic.PROGRESS,
    formula=100 * _GROWTH,
    meaning="The hours at completion against total_gpu_hours. Above 0, the row takes more than was planned.",
    unit="%",
)
_DAYS_AT_ITS_PACE = EXTRAPOLATED_HOURS / (HOURS_PER_DAY * GPUS_HELD * PLACES)
DEADLINE_AT_RISK = Result(
    "deadline_at_risk",
    label="Deadline at risk",
    topic=Topic.DEADLINES,
    formula=when(~IS_OVER, fits_within(ELAPSED_DAYS_HIGH, DAYS_AVAILABLE).equals(False)),
    meaning="Whether one run misses its deadline at the slow end of the forecast's interval.",
)
AS_PLANNED: dict[Field, Field] = {
    GPU_HOURS_AT_COMPLETION: TOTAL_GPU_HOURS,
    REMAINING_GPU_HOURS: TOTAL_GPU_HOURS,
    COST_AT_COMPLETION: TOTAL_COST,
}
"""What each comes to in a file that reports no progress."""

RULES = (
    error(
        TOKENS_DONE_B,
        given(TOKENS_DONE_B) & (PERCENT_DONE > 100 + 1e-9),
        "{}B tokens are done, but the row has only {}B. Correct one of the two.",
        TOKENS_DONE_B,
        RUNS * TOKENS_B,
    ),
    error(
        TOKENS_DONE_B,
        given(TOKENS_DONE_B) & missing(TOKENS_B),
        "This row has no tokens to hold tokens_done_b against. Give percent_done.",
    ),
    warning(
        PERCENT_DONE,
        (PERCENT_DONE > 0) & ~_IS_RUNNING & ~IS_OVER,
        "The row is {} % done, but counts as planned, so its hours at completion stay the plan. Set status: running.",
        PERCENT_DONE,
    ),
    warning(
        SPENT_GPU_HOURS,
        (SPENT_GPU_HOURS > TOTAL_GPU_HOURS) & ~_IS_RUNNING & ~IS_OVER,
        "The row has spent {} GPU-hours, but counts as planned, so its hours at completion stay at {}. "
        "Set status: running or done.",
        SPENT_GPU_HOURS,
        TOTAL_GPU_HOURS,
    ),
    warning(
        SPENT_GPU_HOURS,
        STATUS.typed.equals("done") & SPENT_GPU_HOURS.equals(0) & (TOTAL_GPU_HOURS > 0),
        "The row is done with no hours spent, so its hours at completion are 0. Give them, or leave the cell blank.",
    ),
    warning(
        SPENT_GPU_HOURS,
        STATUS.typed.equals("cancelled") & (PERCENT_DONE > 0) & missing(_SPENT_SO_FAR) & (TOTAL_GPU_HOURS > 0),
        "The row was cancelled at {} % done with no hours spent, so its hours at completion are 0. "
        "Give spent_gpu_hours.",
        PERCENT_DONE,
    ),
    warning(
        DEADLINE_DAYS,
        MEETS_DEADLINE & fits_within(_DAYS_AT_ITS_PACE, DAYS_AVAILABLE).equals(False),
        "The plan meets the deadline, but at the pace so far a run takes {} days, and has {}. Move the deadline.",
        _DAYS_AT_ITS_PACE,
        DAYS_AVAILABLE,
    ),
)
