"""Lines with no model: fixed hours, reservations, and money alone."""

from collections.abc import Iterable
from dataclasses import replace

from trainbudget_batch.formula.tree import Type, Variable, any_of, given, missing
from trainbudget_batch.model.fields import IS_PLAN, Currency, Input, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT, GPUS_PER_NODE, POOL
from trainbudget_batch.model.money import storage
from trainbudget_batch.model.rules import Rule, error, note
from trainbudget_batch.model.sizing.layout_inputs import OPTIMIZER_BYTES
from trainbudget_batch.model.speed.compute import HOURS_PER_DAY, SPEED
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.time.lost_time import LOST_TIME
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import (
    DAYS_FROM_START_TO_END,
    DURATION_DAYS,
    EPOCHS,
    FIXED_COST,
    FIXED_GPU_HOURS,
    FIXED_WORK,
    HAS_DATES_ALONE,
    HAS_MONEY,
    IS_FIXED,
    IS_MONEY_ONLY,
    IS_RESERVATION,
    IS_RESERVED_BY_DATES,
    MAKES_EVERY_ROW_A_RUN,
    MONTHLY_COST,
    NAME,
    NAMES_A_MODEL,
    PARAMETERS_B,
    RESERVED_GPU_HOURS,
    ROLLOUTS,
    RUNS,
    STEP_SIZE,
    TOKENS,
    TOKENS_PER_EXAMPLE,
)

_HAS_START, _HAS_END = deadlines.EARLIEST_START.is_stated, deadlines.DEADLINE.is_stated
_HAS_OTHER_WORK = any_of(NAMES_A_MODEL, TOKENS.is_stated, given(FIXED_GPU_HOURS.typed), MAKES_EVERY_ROW_A_RUN)
_HAS_GPUS = any_of(GPU_COUNT.says_keyword, *(given(each.typed) for each in COUNT.members))
IS_RESERVED_BY_DATES.define(_HAS_GPUS & _HAS_START & _HAS_END & ~_HAS_OTHER_WORK)
HAS_DATES_ALONE.define(_HAS_START & _HAS_END & ~_HAS_OTHER_WORK & missing(DURATION_DAYS.typed))
DAYS_FROM_START_TO_END.define(deadlines.DEADLINE_DAYS - deadlines.EARLIEST_DAY)
RESERVED_GPU_HOURS.define(HOURS_PER_DAY * DURATION_DAYS * GPU_COUNT)
HAS_OWN_COUNT = Variable("own.gpu_count", Type.FLAG)
"""Whether the record that gives fixed hours also gives their GPU count, which a default does not."""
IS_RESERVE = IS_FIXED & ~IS_RESERVATION & ~HAS_OWN_COUNT
"""Hours that are set aside, and get no place in a schedule."""

_WORK = (*TOKENS.members, *FIXED_WORK.members, *STEP_SIZE.members, TOKENS_PER_EXAMPLE, ROLLOUTS, EPOCHS)
LINKED_CAUSES = (
    (*COUNT.members, GPUS_PER_NODE),
    _WORK,
    (METHOD, *_WORK, PARAMETERS_B, OPTIMIZER_BYTES, *SPEED.members, *COUNT.members, FIXED_COST, MONTHLY_COST),
)
"""Groups of inputs that a diff merges into one cause, in this order, when changing one alone makes a row invalid."""

_OTHER_COSTS = (
    storage.STORAGE_GB, storage.STORAGE_MONTHS, storage.STORAGE_PRICE_PER_GB_MONTH, storage.EGRESS_GB,
    storage.EGRESS_PRICE_PER_GB,
)  # fmt: skip


def suits_money_alone(field: Input) -> bool:
    """Whether the input means anything on a line that uses no GPU."""
    is_about_timing = field.topic in (Topic.ALLOCATION, Topic.DEADLINES) and field is not POOL
    return is_about_timing or isinstance(field, Currency) or field in (NAME, FIXED_COST, MONTHLY_COST, *_OTHER_COSTS)


def sparing_money_alone(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Exempts money-only rows from the rules about GPUs, such as that of a missing price."""
    return tuple(
        rule if suits_money_alone(rule.field) else replace(rule, when=rule.when & ~IS_MONEY_ONLY) for rule in rules
    )


RULES = (
    error(
        DURATION_DAYS,
        IS_RESERVATION & TOKENS.is_stated,
        "A reservation has no tokens, and a run's days are worked out from its tokens. "
        "Take the tokens out, or write deadline_days instead of duration_days.",
    ),
    error(
        DURATION_DAYS,
        IS_RESERVATION & ~COUNT.is_stated,
        "A reservation is a number of GPUs for these days. Give gpu_count or nodes.",
    ),
    error(
        GPU_COUNT,
        IS_RESERVATION & GPU_COUNT.says_keyword,
        "A reservation is as long on any number of GPUs, so none can be chosen. Give gpu_count as a number.",
    ),
    *(
        error(
            way,
            IS_RESERVATION & (way.typed > 0),
            f"A reservation lasts its days whatever fails. Take {way.name} out, and allow for it in duration_days.",
        )
        for way in LOST_TIME.ways
    ),
    error(
        FIXED_GPU_HOURS,
        IS_FIXED & ~IS_RESERVATION & TOKENS.is_stated,
        "This row has both fixed GPU-hours and tokens to train on. Keep one, or give each a scenario of its own.",
    ),
    error(
        FIXED_COST,
        IS_MONEY_ONLY & TOKENS.is_stated,
        "This row has tokens but no model. For a run, give parameters_b; for money alone, take the tokens out.",
    ),
    error(
        FIXED_COST,
        IS_MONEY_ONLY & (RUNS > 1),
        "It is unclear whether the cost is for each of the {} runs, or for all. Give the whole sum, and take runs out.",
        RUNS,
    ),
    error(
        deadlines.DEADLINE_DATE,
        _HAS_GPUS & _HAS_START & ~_HAS_END & ~_HAS_OTHER_WORK & missing(DURATION_DAYS.typed),
        "This row has GPUs and a start, but no end. Give it an end to reserve them, or else a model and its tokens.",
    ),
    error(
        FIXED_COST,
        IS_MONEY_ONLY & ~HAS_MONEY,
        "This line has no GPUs, no model and no cost. Give it one of them, in a column such as GPUs, Monthly cost or "
        "One-off cost. If another column holds its cost, say so with --column 'HEADER=fixed_cost'.",
    ),
    error(
        MONTHLY_COST,
        given(MONTHLY_COST) & missing(storage.RECURRING_COST) & ~IS_PLAN,
        "A monthly cost needs an end. Give the row one.",
    ),
    note(
        deadlines.EARLIEST_DATE,
        (deadlines.EARLIEST_DATE < START_DATE) & (IS_RESERVED_BY_DATES | given(MONTHLY_COST)),
        "A reservation or a monthly cost that began before the start_date counts only from that day on.",
    ),
)
