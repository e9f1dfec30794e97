"""How far a row has come, and what it will have taken when it ends. The totals stay the plan."""

from collections.abc import Callable

from trainbudget_batch.formula.tree import (
    Node,
    absolute,
    any_of,
    clamp,
    first_of,
    fits_within,
    given,
    larger,
    missing,
    smaller,
    when,
)
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Moment, Number, Rule, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST
from trainbudget_batch.model.money import breakdown, costs
from trainbudget_batch.model.money.centres import BILLED_UNITS, UNITS_PER_GPU_HOUR
from trainbudget_batch.model.money.costs import BILLING_BLOCK_DAYS, COMPUTE_COST, GPUS_HELD, PLACES, TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import RECURRING_COST, STORAGE_COST, STRETCH_OF_STORAGE, TOTAL_COST
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.compute import HAS_BEGUN, HOURS_PER_DAY, IS_TIMED, STEP_TIME_AGAINST_PLAN
from trainbudget_batch.model.speed.intervals import ELAPSED_DAYS_HIGH
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.deadlines import DAYS_AVAILABLE, DEADLINE_DAYS, STRETCH_OF_LINE
from trainbudget_batch.model.time.lost_time import (
    BUSY_GPU_HOURS,
    ELAPSED_DAYS,
    IS_HELD_TO_DATES,
    RUNNING_DAYS,
    RUNNING_SHARE,
)
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY, IS_RESERVATION, RUNS, STEPS, TOKENS_B

LEAST_PERCENT_TO_EXTRAPOLATE = 2

STATUS = Topic.PROGRESS.choice(
    "status",
    "This says how far the row has come. If blank, it is running once it reports hours or a share done, and planned "
    "before. A done or cancelled row takes no more GPUs.",
    choices={
        "planned": "plan|pending|queued|scheduled|not started|to do|proposed|approved|requested|backlog|waiting",
        "running": "in progress|started|active|ongoing|underway|training|wip|in flight",
        "done": "complete|completed|finished|ended|succeeded|success|closed",
        "cancelled": "canceled|dropped|abandoned|aborted|killed|failed|rejected|withdrawn|scrapped",
    },
    aliases="run status",
)
STARTED = Moment(
    "started",
    "A running row began then, and a schedule keeps that start.",
    topic=Topic.PROGRESS,
    aliases="started on|date started|actual start",
)
PERCENT_DONE = Topic.PROGRESS.number(
    "percent_done",
    "This share of the row is done, over all of its runs.",
    label="Share done",
    quantity=units.PERCENT,
    naming="{}% done",
    aliases="progress|percent complete|complete percent|done percent",
)
TOKENS_DONE_B = Topic.PROGRESS.number(
    "tokens_done_b",
    "All of the row's runs have trained on this many tokens. It may be typed instead of percent_done.",
    low=0,
    high=1e9,
    aliases="tokens so far",
)
STEPS_DONE = Topic.PROGRESS.number(
    "steps_done",
    "All of the row's runs have taken this many steps. It may be typed instead of percent_done.",
    high=1e16,
    quantity=units.STEPS,
    aliases="steps so far|current step|steps completed",
)
SPENT_COST = Topic.PROGRESS.number(
    "spent_cost",
    "The row has been paid this much so far. It takes the place of hours × price, and invoices take its place.",
    low=-1e13,
    aliases="actual cost|actual costs|actual spend|cost so far|cost to date|spend to date|paid to date|ytd actual",
)
SPENT_GPU_HOURS = Topic.PROGRESS.number(
    "spent_gpu_hours",
    "The whole row has used these hours so far. A done row that gives them also counts as history.",
    aliases="gpu hours spent|spent hours|hours spent|gpu hours so far",
)
DISCARDED_GPU_HOURS = Topic.PROGRESS.number(
    "discarded_gpu_hours",
    "This part of the spent hours went into work that was thrown away. It does not count in the pace.",
    aliases="discarded hours|wasted gpu hours",
)
EARLIER_GPU_HOURS = Topic.PROGRESS.number(
    "earlier_gpu_hours",
    "The row used these hours before the plan's start. They count in the pace, and in no total. Usage fills them in.",
)
DONE = OneOf(
    PERCENT_DONE,
    {TOKENS_DONE_B: 100 * TOKENS_DONE_B / (RUNS * TOKENS_B), STEPS_DONE: 100 * STEPS_DONE / (RUNS * STEPS)},
)

_REPORTS = (*DONE.members, SPENT_GPU_HOURS, DISCARDED_GPU_HOURS, EARLIER_GPU_HOURS)
_IS_TRACKED = any_of(given(scheduled.PERCENT_ELAPSED), *(~each.absent for each in (STATUS, SPENT_COST, *_REPORTS)))
_IS_DONE, _IS_CANCELLED = STATUS.typed.equals("done"), STATUS.typed.equals("cancelled")
IS_OVER = _IS_DONE | _IS_CANCELLED
_IS_UNDERUSED = (SPENT_GPU_HOURS > 0) & (SPENT_GPU_HOURS < TOTAL_GPU_HOURS)
IS_HELD_TO_ITS_END = IS_HELD_TO_DATES & _IS_DONE & ~(SPENT_GPU_HOURS >= TOTAL_GPU_HOURS)
IS_SPENT_BY_THE_DAY = IS_HELD_TO_DATES & _IS_UNDERUSED & ~_IS_CANCELLED
"""GPUs that are reserved from a start to an end are paid for whether they are used or not."""
_GOES_BY_DAYS_PASSED = IS_SPENT_BY_THE_DAY & ((scheduled.PERCENT_ELAPSED > 0) | _IS_DONE)
# A sheet often has 0 where nothing is reported yet, and no share of a run is done in no hours.
_HAS_REPORT = any_of(*(each.typed > 0 for each in _REPORTS))
_REPORTED_HOURS = first_of(when(SPENT_GPU_HOURS > 0, SPENT_GPU_HOURS), when(EARLIER_GPU_HOURS > 0, 0))
_SPENT_SO_FAR = when(~_GOES_BY_DAYS_PASSED, _REPORTED_HOURS)
_DISCARDED = first_of(DISCARDED_GPU_HOURS, 0)
USEFUL_HOURS_SO_FAR = _SPENT_SO_FAR + first_of(EARLIER_GPU_HOURS, 0) - _DISCARDED
MONEY_PAID = Topic.PROGRESS.step(
    "money_paid",
    "These are the row's own invoices, or else its typed spent_cost.",
    first_of(scheduled.INVOICED, when(IS_OVER | ~SPENT_COST.typed.equals(0), SPENT_COST.own)),
    display=Display.MONEY,
)
SPENT_COST.used_as(first_of(scheduled.SPENT, MONEY_PAID))
REPORTED_STATUS = first_of(when(~IS_OVER & _HAS_REPORT, "running"), STATUS.typed)
HAS_BEGUN.define(given(STARTED) | (given(REPORTED_STATUS) & ~REPORTED_STATUS.equals("planned")))
STATUS.used_as(first_of(REPORTED_STATUS, when(_IS_TRACKED, "planned")))
IS_UNREPORTED = (~IS_OVER & ~_HAS_REPORT & missing(PERCENT_DONE)) | _GOES_BY_DAYS_PASSED
ESTIMATED_PERCENT_DONE = Topic.PROGRESS.result(
    "estimated_percent_done",
    "A row that has started, and reports nothing, is taken to have gone as planned up to the as-of day.",
    when(IS_UNREPORTED & (scheduled.PERCENT_ELAPSED > 0), scheduled.PERCENT_ELAPSED),
    label="Share done, estimated",
    unit="%",
)
HAS_RUN_ITS_DAYS = first_of(ESTIMATED_PERCENT_DONE > 100 - 1e-7, False)
HAS_ENDED = IS_OVER | HAS_RUN_ITS_DAYS
SHARE_DONE = first_of(ESTIMATED_PERCENT_DONE, PERCENT_DONE, 0) / 100
STEP_PACE = first_of(STEP_TIME_AGAINST_PLAN, when(IS_TIMED & _HAS_REPORT, 1))
"""The logged time of a step against the plan's, where that says more than the plan does."""
_WHOLE_BY_STEPS = STEP_PACE * RUNS * BUSY_GPU_HOURS * costs.BILLED_PER_USED_HOUR
_LEFT_BY_STEPS = first_of(_WHOLE_BY_STEPS * (1 - PERCENT_DONE / 100), larger(0, _WHOLE_BY_STEPS - USEFUL_HOURS_SO_FAR))
_SHOWS_PACE = (PERCENT_DONE >= LEAST_PERCENT_TO_EXTRAPOLATE) & (USEFUL_HOURS_SO_FAR > 0)
_BY_HOURS = when(_SHOWS_PACE, 100 * USEFUL_HOURS_SO_FAR / PERCENT_DONE + _DISCARDED - first_of(EARLIER_GPU_HOURS, 0))
EXTRAPOLATED_HOURS = when(~IS_OVER, first_of(_SPENT_SO_FAR + _LEFT_BY_STEPS, _WHOLE_BY_STEPS + _DISCARDED, _BY_HOURS))
_HOURS_BY_STEPS_SO_FAR = RUNS * BUSY_GPU_HOURS * costs.BILLED_PER_USED_HOUR * PERCENT_DONE / 100
PACE_BY_HOURS = when(_SHOWS_PACE & ~IS_OVER, USEFUL_HOURS_SO_FAR / _HOURS_BY_STEPS_SO_FAR)
"""The hours that its share done has taken, against the plan's."""
_PLANNED_HOURS, _AHEAD = first_of(TOTAL_GPU_HOURS, 0), first_of(scheduled.HOURS_AHEAD, 0)
assert breakdown.CONTINGENCY.hours
PLANNED_CONTINGENCY = first_of(breakdown.CONTINGENCY.hours, 0)
# Contingency is there for failed runs, so discarded work uses it up.
_UNUSED_CONTINGENCY = first_of(larger(0, PLANNED_CONTINGENCY - DISCARDED_GPU_HOURS), PLANNED_CONTINGENCY)
_BUFFER = when(given(EXTRAPOLATED_HOURS) | _IS_CANCELLED, 0, _UNUSED_CONTINGENCY)
HOURS_IN_BLOCKS = when(given(BILLING_BLOCK_DAYS), HOURS_PER_DAY * GPUS_HELD * PLACES * RUNNING_DAYS)
"""A share done is a share of these, and not of the idle end of the last billing block."""
_RUNNING_HOURS = first_of(HOURS_IN_BLOCKS * costs.WITH_CONTINGENCY, TOTAL_GPU_HOURS)


def _hours_at_completion(planned: Node, without_contingency: Node) -> Node:
    expected = first_of(larger(planned, without_contingency + DISCARDED_GPU_HOURS), planned)
    return first_of(
        EXTRAPOLATED_HOURS,
        when(IS_OVER, _SPENT_SO_FAR, larger(_SPENT_SO_FAR, expected)),
        when(_IS_CANCELLED, first_of(HOURS_IN_BLOCKS, without_contingency) * SHARE_DONE + _DISCARDED),
        when(_IS_TRACKED, expected),
    )


GPU_HOURS_AT_COMPLETION = Topic.PROGRESS.result(
    "gpu_hours_at_completion",
    "The row will have taken these hours when it ends. A running row goes on at its seconds_per_step, or from 2 % "
    "done at its pace so far; before that, it takes at least its total. A row that is over takes what it spent, or "
    "else its total if done and its share done if cancelled.",
    _hours_at_completion(_PLANNED_HOURS, _PLANNED_HOURS - PLANNED_CONTINGENCY) - _AHEAD,
    summed="all",
    is_headline=True,
)
HOURS_SPENT = Topic.PROGRESS.step(
    "gpu_hours_so_far",
    "The row reports these hours, or else they follow from its share done. Contingency is spent last.",
    first_of(
        _SPENT_SO_FAR,
        when(HAS_ENDED, GPU_HOURS_AT_COMPLETION),
        when(missing(EXTRAPOLATED_HOURS), HOURS_IN_BLOCKS * SHARE_DONE + _DISCARDED - _AHEAD),
        (GPU_HOURS_AT_COMPLETION + _AHEAD - _BUFFER - _DISCARDED) * SHARE_DONE + _DISCARDED - _AHEAD,
    ),
)
REMAINING_GPU_HOURS = Topic.PROGRESS.result(
    "remaining_gpu_hours",
    "The row still needs these hours. A done or cancelled row needs none.",
    GPU_HOURS_AT_COMPLETION - HOURS_SPENT,
    summed="all",
)
CONTINGENCY_AT_COMPLETION = when(given(_SPENT_SO_FAR), smaller(_BUFFER, REMAINING_GPU_HOURS), _BUFFER)
SHARE_SPENT = first_of(
    when(HAS_ENDED, 1),
    when(GPU_HOURS_AT_COMPLETION > 0, HOURS_SPENT / (GPU_HOURS_AT_COMPLETION - CONTINGENCY_AT_COMPLETION)),
    SHARE_DONE,
)
"""Of the row's work at completion. Its other costs are spent in step with that."""
_SHARE_OF_PLAN_SPENT = when(TOTAL_GPU_HOURS > 0, smaller(1, _SPENT_SO_FAR / TOTAL_GPU_HOURS))
SHARE_OF_OTHER_COSTS = when(_IS_CANCELLED, first_of(PERCENT_DONE / 100, _SHARE_OF_PLAN_SPENT, 0), 1)

_HOURS_A_DAY = HOURS_PER_DAY * GPUS_HELD * costs.RUNS_AT_ONCE


def _in_blocks(hours: Node, paid_days: Callable[[Node], Node]) -> Node:
    return first_of(when(hours > 0, _HOURS_A_DAY * paid_days(hours / _HOURS_A_DAY)), hours)


def billed(hours: Node, are_planned: Node) -> tuple[Node, Node]:
    """The hours that are billed for these, and their cost. Hours of the plan are in whole blocks already."""
    as_planned = given(BILLING_BLOCK_DAYS) & are_planned
    price = costs.PRICE_PER_GPU_HOUR * costs.SHARE_PAID
    return (
        when(as_planned, hours, _in_blocks(hours, costs.billed_days)),
        when(as_planned, hours * costs.NET_PRICE, _in_blocks(hours, costs.priced_days) * price),
    )


_PAID_HOURS, COMPUTE_COST_AT_COMPLETION = billed(
    GPU_HOURS_AT_COMPLETION, GPU_HOURS_AT_COMPLETION.equals(TOTAL_GPU_HOURS)
)
PAID_HOURS_AT_COMPLETION = Topic.PROGRESS.step(
    "paid_gpu_hours_at_completion",
    "The hours at completion are paid in whole billing blocks.",
    _PAID_HOURS,
    label="GPU-hours paid at completion",
)
UNITS_AT_COMPLETION = Topic.PROGRESS.result(
    "billed_units_at_completion",
    "The centre will have billed this much for the row when it ends.",
    when(given(BILLED_UNITS), PAID_HOURS_AT_COMPLETION * UNITS_PER_GPU_HOUR),
)
_PAID_SO_FAR, _COST_SO_FAR = billed(HOURS_SPENT, IS_UNREPORTED | HOURS_SPENT.equals(TOTAL_GPU_HOURS))
PAID_HOURS_SPENT = smaller(_PAID_SO_FAR, PAID_HOURS_AT_COMPLETION)
COMPUTE_COST_SPENT = smaller(_COST_SO_FAR, COMPUTE_COST_AT_COMPLETION)
# The idle end of a billing block draws no power, so reported hours are held against the hours that the plan runs.
ELECTRICITY_AT_COMPLETION = ELECTRICITY_COST * when(
    _RUNNING_HOURS > 0, _hours_at_completion(_RUNNING_HOURS, _RUNNING_HOURS / costs.WITH_CONTINGENCY) / _RUNNING_HOURS
)


_STORAGE, _RECURRING = first_of(STORAGE_COST, 0), first_of(RECURRING_COST, 0)
IS_RECURRING = IS_RESERVATION | (IS_MONEY_ONLY & (absolute(_STORAGE + _RECURRING) > 0))
_HAS_OWN_PACE = IS_RESERVATION & given(EXTRAPOLATED_HOURS) & (COMPUTE_COST > 0)
STRETCH_OF_HOURS = when(_HAS_OWN_PACE, COMPUTE_COST_AT_COMPLETION / COMPUTE_COST, 1)
"""Of GPUs that are held for some days: their cost at their own pace, against the plan's."""
_STRETCHES = {STORAGE_COST: STRETCH_OF_STORAGE, RECURRING_COST: STRETCH_OF_LINE}
_SLIP = sum(first_of(when(~each.equals(1), cost * (each - 1)), 0) for cost, each in _STRETCHES.items())
_MONTHLY, _TOTAL = _STORAGE + _RECURRING + _SLIP, TOTAL_COST + _SLIP
# A priced pool's hours are paid with its commitment, so a row's own bills leave them out.
_IS_BILLED, _CHARGE = ~costs.IN_PRICED_POOL, when(costs.IN_PRICED_POOL, COMPUTE_COST, 0)
_HELD = first_of(when(IS_RECURRING & _IS_BILLED, COMPUTE_COST), 0) + first_of(when(IS_RECURRING, ELECTRICITY_COST), 0)
OF_TIME = _HELD * STRETCH_OF_HOURS + _MONTHLY
"""What an invoice replaces for the time that it covers. Of a run, that is only its storage and monthly cost."""
NOT_INVOICED = OF_TIME * scheduled.SHARE_NOT_INVOICED
COST_OF_WORK = when(given(NOT_INVOICED), TOTAL_COST - _STORAGE - _RECURRING - _HELD, _TOTAL) - _CHARGE
OF_TIME_INVOICED = first_of(OF_TIME - NOT_INVOICED, 0)
PAID_FOR_WORK = MONEY_PAID - clamp(OF_TIME_INVOICED, 0, larger(0, MONEY_PAID))
# What was paid above the plan for its months goes to the line's one-off costs, such as a set-up fee.
_OWN_BILLS = COST_OF_WORK + OF_TIME_INVOICED
_ONE_OFF_LEFT = when(
    costs.IN_PRICED_POOL | (IS_RECURRING & given(NOT_INVOICED)),
    clamp(_OWN_BILLS - MONEY_PAID, smaller(0, COST_OF_WORK), larger(0, COST_OF_WORK)),
)
# Invoices lag usage. The hours since the last one are owed, unless the whole row is paid for already.
_LATER_HOURS = when(~IS_RECURRING & _IS_BILLED, COMPUTE_COST_SPENT * scheduled.USAGE_NOT_INVOICED)
_OWED_IF_OVER = clamp(COMPUTE_COST_SPENT - PAID_FOR_WORK, 0, _LATER_HOURS)
OWED_FOR_USAGE = first_of(when(IS_OVER, _OWED_IF_OVER, when(PAID_FOR_WORK < 0.9 * COMPUTE_COST, _LATER_HOURS)), 0)
_INCURRED = PAID_FOR_WORK + OWED_FOR_USAGE
_IS_REFUND = first_of(_INCURRED * COST_OF_WORK < 0, False)
_PAYMENTS_SHOW_PACE = (PERCENT_DONE >= LEAST_PERCENT_TO_EXTRAPOLATE) & (absolute(_INCURRED) > 0) & ~_IS_REFUND
_WHOLE = first_of(
    when(_PAYMENTS_SHOW_PACE, 100 * _INCURRED / PERCENT_DONE),
    when(absolute(_INCURRED) > absolute(COST_OF_WORK), _INCURRED, COST_OF_WORK),
)
LEFT_TO_PAY = Topic.PROGRESS.step(
    "left_to_pay",
    "The row still owes this, besides the months that lack an invoice. A done or cancelled row owes only for "
    "the usage since its last invoice.",
    when(given(MONEY_PAID), when(IS_OVER, OWED_FOR_USAGE, first_of(_ONE_OFF_LEFT, _WHOLE - PAID_FOR_WORK))),
    display=Display.MONEY,
)
PAID_FOR_POOL = when(
    costs.IN_PRICED_POOL & given(MONEY_PAID), larger(0, MONEY_PAID - larger(0, larger(_OWN_BILLS, OF_TIME_INVOICED)))
)
"""What a row in a priced pool was paid above its own bills."""
CHARGE_DUE = COMPUTE_COST_AT_COMPLETION * first_of(scheduled.CHARGE_COVERED, 1)
PAID_FOR_CHARGE = smaller(PAID_FOR_POOL, CHARGE_DUE)
_CHARGE_REPLACED = when(missing(scheduled.INVOICED), COMPUTE_COST_SPENT, 0)
"""A typed spent_cost is all of a row's money so far, while its invoices may be for its other costs alone."""
_CHARGE_LEFT = when(costs.IN_PRICED_POOL, COMPUTE_COST_AT_COMPLETION - larger(PAID_FOR_CHARGE, _CHARGE_REPLACED), 0)
COST_BY_PAYMENTS = MONEY_PAID + LEFT_TO_PAY + first_of(NOT_INVOICED, 0) + _CHARGE_LEFT
"""Money that was paid beats hours × price."""
SHARE_PAID = when(absolute(COST_BY_PAYMENTS) > 0, clamp(MONEY_PAID / COST_BY_PAYMENTS, 0, 1))


_COST_BY_HOURS = (
    (_TOTAL - first_of(COMPUTE_COST, 0) - first_of(ELECTRICITY_COST, 0)) * SHARE_OF_OTHER_COSTS
    + first_of(COMPUTE_COST_AT_COMPLETION, 0)
    + first_of(ELECTRICITY_AT_COMPLETION, 0)
)
COST_AT_COMPLETION = Topic.PROGRESS.result(
    "cost_at_completion",
    "The row will have cost this when it ends: its hours at completion, their electricity and its other costs, of "
    "which a cancelled row has only its share done. With spent_cost or invoices, it is those and what is left to pay.",
    when(given(MONEY_PAID), COST_BY_PAYMENTS, when(_IS_TRACKED, _COST_BY_HOURS)),
    summed="all",
    is_headline=True,
)
VARIANCE_PERCENT = Topic.PROGRESS.result(
    "variance_percent",
    "The hours at completion are this much above total_gpu_hours. Below 0, the row takes less than was planned.",
    100 * when(TOTAL_GPU_HOURS > 0, GPU_HOURS_AT_COMPLETION / TOTAL_GPU_HOURS - 1),
)
_DAYS_AT_ITS_PACE = first_of(EXTRAPOLATED_HOURS / (HOURS_PER_DAY * GPUS_HELD * PLACES * RUNNING_SHARE), ELAPSED_DAYS)
MEETS_DEADLINE = Topic.DEADLINES.result(
    "meets_deadline",
    "This says whether the row's scheduled runs end in time. Outside a plan it is about one run, at its pace so far, "
    "from its earliest day or the day on which its pool opens.",
    first_of(when(given(DEADLINE_DAYS), scheduled.IS_ON_TIME), fits_within(_DAYS_AT_ITS_PACE, DAYS_AVAILABLE)),
)
IS_LATE = MEETS_DEADLINE.equals(False) & ~IS_OVER
DEADLINE_AT_RISK = Topic.DEADLINES.result(
    "deadline_at_risk",
    "This says whether one run misses its deadline at the slow end of the forecast's interval.",
    when(~IS_OVER, fits_within(ELAPSED_DAYS_HIGH, DAYS_AVAILABLE).equals(False)),
)

AS_PLANNED: dict[Field, Field] = {
    GPU_HOURS_AT_COMPLETION: TOTAL_GPU_HOURS,
    REMAINING_GPU_HOURS: TOTAL_GPU_HOURS,
    COST_AT_COMPLETION: TOTAL_COST,
    UNITS_AT_COMPLETION: BILLED_UNITS,
}
"""What each comes to in a file that reports no progress."""


def _rules_of_count(done: Number, whole: Node, noun: str, unit: str = "") -> tuple[Rule, Rule]:
    too_many = f"{done}{unit} {noun} are done, but the row has only {whole}{unit}. Correct one of the two."
    lacking = f"This row has no {noun} to hold {done.name} against. Give percent_done."
    return done.error(done > whole * (1 + 1e-11), too_many), done.error(given(done) & missing(whole), lacking)


RULES = (
    *_rules_of_count(TOKENS_DONE_B, RUNS * TOKENS_B, "tokens", "B"),
    *_rules_of_count(STEPS_DONE, RUNS * STEPS, "steps"),
    DISCARDED_GPU_HOURS.error(
        DISCARDED_GPU_HOURS > (USEFUL_HOURS_SO_FAR + _DISCARDED) * (1 + 1e-11),
        f"{DISCARDED_GPU_HOURS} GPU-hours are discarded, but only {_SPENT_SO_FAR} are spent. "
        "The spent hours include the discarded ones.",
    ),
    SPENT_GPU_HOURS.error(
        _IS_DONE & SPENT_GPU_HOURS.equals(0) & (TOTAL_GPU_HOURS > 0),
        "The row is done with no hours spent. Give them, leave the cell blank for the plan's, or write cancelled.",
    ),
)
