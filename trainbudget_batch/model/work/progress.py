"""How far a row has come, and what it will have taken when it ends. The totals stay the plan."""

from collections.abc import Callable

from trainbudget_batch.formula.tree import Forward, Node, first_of, fits_within, given, larger, missing, smaller, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Field, Number, Result, Step, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST
from trainbudget_batch.model.money import breakdown, costs
from trainbudget_batch.model.money.costs import BILLING_BLOCK_DAYS, COMPUTE_COST, GPUS_HELD, PLACES, TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import error
from trainbudget_batch.model.speed.compute import HOURS_PER_DAY
from trainbudget_batch.model.speed.intervals import ELAPSED_DAYS_HIGH
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.deadlines import DAYS_AVAILABLE, DEADLINE_DAYS
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.time.moments import Moment
from trainbudget_batch.model.work.workload import RUNS, TOKENS_B

LEAST_PERCENT_TO_EXTRAPOLATE = 2

STATUS = Choice(
    "status",
    label="Status",
    topic=Topic.PROGRESS,
    meaning="If blank, running once it reports hours or a share done, and planned before. "
    "A done or cancelled row takes no more GPUs.",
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
SPENT_COST = Number(
    "spent_cost",
    label="Spent cost",
    topic=Topic.PROGRESS,
    meaning="The row's money so far, which beats its hours × price. Its invoices take its place.",
    low=-1e13,
    high=1e13,
    quantity=units.MONEY,
    display=Display.MONEY,
    headers="actual cost|actual costs|actual spend|cost so far|cost to date|spend to date|paid to date|ytd actual",
)
COST_BY_PAYMENTS = Forward("cost_by_payments")
DONE = OneOf(PERCENT_DONE, {TOKENS_DONE_B: 100 * TOKENS_DONE_B / (RUNS * TOKENS_B)})

_IS_TRACKED = (
    given(scheduled.PERCENT_ELAPSED)
    | ~SPENT_COST.absent
    | ~(STATUS.absent & SPENT_GPU_HOURS.absent & PERCENT_DONE.absent & TOKENS_DONE_B.absent)
)
# A sheet often has 0 where nothing is reported yet, and no share of a run is done in no hours.
_SPENT_SO_FAR = when(SPENT_GPU_HOURS > 0, SPENT_GPU_HOURS)
_IS_DONE, _IS_CANCELLED = STATUS.typed.equals("done"), STATUS.typed.equals("cancelled")
IS_OVER = _IS_DONE | _IS_CANCELLED
SPENT_COST.used_as(first_of(scheduled.INVOICED, when(IS_OVER | ~SPENT_COST.typed.equals(0), SPENT_COST.own)))
REPORTED_STATUS = first_of(when(~IS_OVER & (given(_SPENT_SO_FAR) | (PERCENT_DONE > 0)), "running"), STATUS.typed)
STATUS.used_as(first_of(REPORTED_STATUS, when(_IS_TRACKED, "planned")))
IS_UNREPORTED = ~IS_OVER & missing(_SPENT_SO_FAR) & missing(PERCENT_DONE)
ESTIMATED_PERCENT_DONE = Result(
    "estimated_percent_done",
    label="Share done, estimated",
    topic=Topic.PROGRESS,
    formula=when(IS_UNREPORTED & (scheduled.PERCENT_ELAPSED > 0), scheduled.PERCENT_ELAPSED),
    meaning="A row that has started, and reports nothing, is taken to have gone as planned up to the as-of day.",
    unit="%",
)
_SHARE_DONE = first_of(PERCENT_DONE, ESTIMATED_PERCENT_DONE, 0) / 100
EXTRAPOLATED_HOURS = when(~IS_OVER & (PERCENT_DONE >= LEAST_PERCENT_TO_EXTRAPOLATE), 100 * _SPENT_SO_FAR / PERCENT_DONE)
_PLANNED_HOURS = first_of(TOTAL_GPU_HOURS, 0)
assert breakdown.CONTINGENCY.hours
_CONTINGENCY = first_of(breakdown.CONTINGENCY.hours, 0)


def _hours_at_completion(planned: Node, without_contingency: Node) -> Node:
    return first_of(
        EXTRAPOLATED_HOURS,
        when(IS_OVER, _SPENT_SO_FAR, larger(_SPENT_SO_FAR, planned)),
        when(_IS_CANCELLED, without_contingency * _SHARE_DONE),
        when(_IS_TRACKED, planned),
    )


GPU_HOURS_AT_COMPLETION = Result(
    "gpu_hours_at_completion",
    label="GPU-hours at completion",
    topic=Topic.PROGRESS,
    formula=_hours_at_completion(_PLANNED_HOURS, _PLANNED_HOURS - _CONTINGENCY),
    meaning="Running: the spent hours over the share done, from 2 % on, and before that at least the total. "
    "Done: what was spent, or else the total. Cancelled: what was spent, or else its share done.",
    summed="all",
    is_headline=True,
)
HOURS_SPENT = Step(
    "gpu_hours_so_far",
    label="GPU-hours so far",
    topic=Topic.PROGRESS,
    formula=first_of(
        _SPENT_SO_FAR, when(IS_OVER, GPU_HOURS_AT_COMPLETION), (GPU_HOURS_AT_COMPLETION - _CONTINGENCY) * _SHARE_DONE
    ),
    meaning="As reported, or else by the share done. Contingency is spent last.",
)
REMAINING_GPU_HOURS = Result(
    "remaining_gpu_hours",
    label="Remaining GPU-hours",
    topic=Topic.PROGRESS,
    formula=GPU_HOURS_AT_COMPLETION - HOURS_SPENT,
    meaning="The hours at completion, less those spent, or else less the share done. 0 if done or cancelled.",
    summed="all",
)
CONTINGENCY_AT_COMPLETION = first_of(
    when(given(EXTRAPOLATED_HOURS) | _IS_CANCELLED, 0),
    when(given(_SPENT_SO_FAR), smaller(_CONTINGENCY, REMAINING_GPU_HOURS)),
    _CONTINGENCY,
)
SHARE_SPENT = first_of(
    when(IS_OVER, 1),
    when(GPU_HOURS_AT_COMPLETION > 0, HOURS_SPENT / (GPU_HOURS_AT_COMPLETION - CONTINGENCY_AT_COMPLETION)),
    _SHARE_DONE,
)
"""Of the row's work at completion. Its other costs are spent in step with that."""
_SHARE_OF_PLAN_SPENT = when(TOTAL_GPU_HOURS > 0, smaller(1, _SPENT_SO_FAR / TOTAL_GPU_HOURS))
SHARE_OF_OTHER_COSTS = when(_IS_CANCELLED, first_of(PERCENT_DONE / 100, _SHARE_OF_PLAN_SPENT, 0), 1)

_HOURS_A_DAY = HOURS_PER_DAY * GPUS_HELD * costs.RUNS_AT_ONCE


def _in_blocks(hours: Node, paid_days: Callable[[Node], Node]) -> Node:
    return first_of(when(hours > 0, _HOURS_A_DAY * paid_days(hours / _HOURS_A_DAY)), hours)


def _billed(hours: Node, are_planned: Node) -> tuple[Node, Node]:
    """The hours that are billed for these, and their cost. Hours of the plan are in whole blocks already."""
    as_planned = given(BILLING_BLOCK_DAYS) & are_planned
    price = costs.PRICE_PER_GPU_HOUR * costs.SHARE_PAID
    return (
        when(as_planned, hours, _in_blocks(hours, costs.billed_days)),
        when(as_planned, hours * costs.NET_PRICE, _in_blocks(hours, costs.priced_days) * price),
    )


_PAID_HOURS, COMPUTE_COST_AT_COMPLETION = _billed(
    GPU_HOURS_AT_COMPLETION, GPU_HOURS_AT_COMPLETION.equals(TOTAL_GPU_HOURS)
)
PAID_HOURS_AT_COMPLETION = Step(
    "paid_gpu_hours_at_completion",
    label="GPU-hours paid at completion",
    topic=Topic.PROGRESS,
    formula=_PAID_HOURS,
    meaning="In whole billing blocks.",
)
_PAID_SO_FAR, _COST_SO_FAR = _billed(HOURS_SPENT, IS_UNREPORTED | HOURS_SPENT.equals(TOTAL_GPU_HOURS))
PAID_HOURS_SPENT = smaller(_PAID_SO_FAR, PAID_HOURS_AT_COMPLETION)
COMPUTE_COST_SPENT = smaller(_COST_SO_FAR, COMPUTE_COST_AT_COMPLETION)
# The idle end of a billing block draws no power, so reported hours are held against the hours that the plan runs.
_RUNNING_HOURS = first_of(
    when(given(BILLING_BLOCK_DAYS), HOURS_PER_DAY * GPUS_HELD * PLACES * ELAPSED_DAYS * costs.WITH_CONTINGENCY),
    TOTAL_GPU_HOURS,
)
ELECTRICITY_AT_COMPLETION = ELECTRICITY_COST * when(
    _RUNNING_HOURS > 0, _hours_at_completion(_RUNNING_HOURS, _RUNNING_HOURS / costs.WITH_CONTINGENCY) / _RUNNING_HOURS
)
_COST_BY_HOURS = (
    (TOTAL_COST - first_of(COMPUTE_COST, 0) - first_of(ELECTRICITY_COST, 0)) * SHARE_OF_OTHER_COSTS
    + first_of(COMPUTE_COST_AT_COMPLETION, 0)
    + first_of(ELECTRICITY_AT_COMPLETION, 0)
)
COST_AT_COMPLETION = Result(
    "cost_at_completion",
    label="Cost at completion",
    topic=Topic.PROGRESS,
    formula=when(given(SPENT_COST), COST_BY_PAYMENTS, when(_IS_TRACKED, _COST_BY_HOURS)),
    meaning="Those hours, in whole blocks, at the price paid and with their electricity, and the row's other costs. "
    "A cancelled row has only its share done of those. With spent_cost or invoices, those and what is left to pay.",
    display=Display.MONEY,
    summed="all",
    is_headline=True,
)
VARIANCE_PERCENT = Result(
    "variance_percent",
    label="Variance",
    topic=Topic.PROGRESS,
    formula=100 * when(TOTAL_GPU_HOURS > 0, GPU_HOURS_AT_COMPLETION / TOTAL_GPU_HOURS - 1),
    meaning="The hours at completion against total_gpu_hours. Above 0, the row takes more than was planned.",
    unit="%",
)
_DAYS_AT_ITS_PACE = first_of(EXTRAPOLATED_HOURS / (HOURS_PER_DAY * GPUS_HELD * PLACES), ELAPSED_DAYS)
MEETS_DEADLINE = Result(
    "meets_deadline",
    label="Meets deadline",
    topic=Topic.DEADLINES,
    formula=first_of(when(given(DEADLINE_DAYS), scheduled.IS_ON_TIME), fits_within(_DAYS_AT_ITS_PACE, DAYS_AVAILABLE)),
    meaning="In a plan, whether its scheduled runs do. Otherwise whether one run does, at its pace so far, "
    "from its earliest day or the day on which its pool opens.",
)
IS_LATE = MEETS_DEADLINE.equals(False) & ~IS_OVER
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
    error(
        SPENT_GPU_HOURS,
        _IS_DONE & SPENT_GPU_HOURS.equals(0) & (TOTAL_GPU_HOURS > 0),
        "The row is done with no hours spent. Give them, leave the cell blank for the plan's, or write cancelled.",
    ),
)
