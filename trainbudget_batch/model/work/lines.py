"""Lines with no model: fixed hours, reservations, and money alone."""

from dataclasses import replace

from trainbudget_batch.formula.tree import Type, Variable, any_of, given, missing
from trainbudget_batch.model.fields import IS_PLAN, Currency, Input, Rule, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT, GPUS_PER_NODE, POOL
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.sizing.layout import OPTIMIZER_BYTES
from trainbudget_batch.model.speed.compute import HOURS_PER_DAY, SPEED
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.time.lost_time import LOST_TIME
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import DURATION_DAYS, FIXED_COST, IS_RESERVATION, MONTHLY_COST, TOKENS

_HAS_START, _HAS_END = deadlines.EARLIEST_START.is_stated, deadlines.DEADLINE.is_stated
_HAS_OTHER_WORK = any_of(
    workload.NAMES_A_MODEL, TOKENS.is_stated, given(workload.FIXED_GPU_HOURS.typed), workload.MAKES_EVERY_ROW_A_RUN
)
_HAS_GPUS = any_of(GPU_COUNT.says_keyword, *(given(each.typed) for each in COUNT.members))
workload.IS_RESERVED_BY_DATES.define(_HAS_GPUS & _HAS_START & _HAS_END & ~_HAS_OTHER_WORK)
workload.HAS_DATES_ALONE.define(_HAS_START & _HAS_END & ~_HAS_OTHER_WORK & missing(DURATION_DAYS.typed))
workload.DAYS_FROM_START_TO_END.define(deadlines.DEADLINE_DAYS - deadlines.EARLIEST_DAY)
workload.RESERVED_GPU_HOURS.define(HOURS_PER_DAY * DURATION_DAYS * GPU_COUNT)
HAS_OWN_COUNT = Variable("own.gpu_count", Type.FLAG)
"""Whether the record that gives fixed hours also gives their GPU count, which a default does not."""
IS_RESERVE = workload.IS_FIXED & ~IS_RESERVATION & ~HAS_OWN_COUNT
"""Hours that are set aside."""
IS_UNSCHEDULED = IS_RESERVE | workload.IS_MONEY_ONLY
"""The lines that get no place in a schedule."""

_FACTORS = (*workload.STEP_SIZE.members, workload.TOKENS_PER_EXAMPLE, workload.ROLLOUTS, workload.EPOCHS)
_WORK = (*TOKENS.members, *workload.FIXED_WORK.members, *_FACTORS)
LINKED_CAUSES = (
    (*COUNT.members, GPUS_PER_NODE),
    _WORK,
    (METHOD, *_WORK, workload.PARAMETERS_B, OPTIMIZER_BYTES, *SPEED.members, *COUNT.members, FIXED_COST, MONTHLY_COST),
)
"""Groups of inputs that a diff merges into one cause, in this order, when changing one alone makes a row invalid."""

_STORAGE = (storage.STORAGE_GB, storage.STORAGE_MONTHS, storage.STORAGE_PRICE_PER_GB_MONTH)
_USES_GPUS = ~workload.IS_MONEY_ONLY
_MONEY = (FIXED_COST, MONTHLY_COST, *_STORAGE, storage.EGRESS_GB, storage.EGRESS_PRICE_PER_GB)


def suits_money_alone(field: Input) -> bool:
    """Whether the input means anything on a line that uses no GPU."""
    is_about_timing = field.topic in (Topic.ALLOCATION, Topic.DEADLINES) and field is not POOL
    return is_about_timing or isinstance(field, Currency) or field in (workload.NAME, *_MONEY)


def skip_cost_only_rows(rule: Rule) -> Rule:
    """Exempts a line of money alone from a rule about GPUs, such as that of a missing price."""
    return rule if suits_money_alone(rule.field) else replace(rule, when=rule.when & _USES_GPUS)


OF_GPU_HOURS = (costs.DISCOUNT_PERCENT, costs.CONTINGENCY_PERCENT)
COST_ONLY_RULES = tuple(
    share.error(
        workload.IS_MONEY_ONLY & (share.typed > 0),
        f"{share.name} applies only to GPU-hours, and this line has none. Take it out, and change the amount instead.",
    )
    for share in OF_GPU_HOURS
)
RULES = (
    DURATION_DAYS.error(
        IS_RESERVATION & TOKENS.is_stated,
        "A reservation has no tokens, and a run's days are worked out from its tokens. "
        "Take the tokens out, or write deadline_days instead of duration_days.",
    ),
    DURATION_DAYS.error(
        IS_RESERVATION & ~COUNT.is_stated, "A reservation is a number of GPUs for these days. Give gpu_count or nodes."
    ),
    GPU_COUNT.error(
        IS_RESERVATION & GPU_COUNT.says_keyword,
        "A reservation is as long on any number of GPUs, so none can be chosen. Give gpu_count as a number.",
    ),
    *(
        way.error(
            IS_RESERVATION & (way.typed > 0),
            f"A reservation lasts its days whatever fails. Take {way.name} out, and allow for it in duration_days.",
        )
        for way in LOST_TIME.ways
    ),
    workload.FIXED_GPU_HOURS.error(
        workload.IS_FIXED & ~IS_RESERVATION & TOKENS.is_stated,
        "This row has both fixed GPU-hours and tokens to train on. Keep one, or give each a scenario of its own.",
    ),
    FIXED_COST.error(
        workload.IS_MONEY_ONLY & TOKENS.is_stated,
        "This row has tokens but no model. For a run, give parameters_b; for money alone, take the tokens out.",
    ),
    FIXED_COST.error(
        workload.IS_MONEY_ONLY & (workload.RUNS > 1),
        f"It is unclear whether the cost is for each of the {workload.RUNS} runs, or for all. "
        "Give the whole sum, and take runs out.",
    ),
    deadlines.DEADLINE_DATE.error(
        _HAS_GPUS & _HAS_START & ~_HAS_END & ~_HAS_OTHER_WORK & missing(DURATION_DAYS.typed),
        "This row has GPUs and a start, but no end. Give it an end to reserve them, or else a model and its tokens.",
    ),
    FIXED_COST.error(
        workload.IS_MONEY_ONLY & ~workload.HAS_MONEY,
        "This line has no GPUs, no model and no cost. Give it one of them, in a column such as GPUs, Monthly cost or "
        "One-off cost. If another column holds its cost, say so with --column 'HEADER=fixed_cost'.",
    ),
    MONTHLY_COST.error(
        given(MONTHLY_COST) & missing(storage.RECURRING_COST) & ~IS_PLAN,
        "A monthly cost needs an end. Give the row one.",
    ),
    deadlines.EARLIEST_DATE.note(
        (deadlines.EARLIEST_DATE < START_DATE) & (workload.IS_RESERVED_BY_DATES | given(MONTHLY_COST)),
        "A reservation or a monthly cost that began before the start_date counts only from that day on.",
    ),
)
