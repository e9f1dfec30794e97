"""Which rows take a default. The engine, the workbook and the report's page all render these formulas."""

from functools import cache

from trainbudget_batch.formula.tree import Const, Node, Type, Variable, any_of, first_of, given
from trainbudget_batch.model.base_model import BASE_MODEL
from trainbudget_batch.model.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.costs import IN_PRICED_POOL, PRICE
from trainbudget_batch.model.fields import Input, Topic, file_fact
from trainbudget_batch.model.hardware import COUNT, POOL
from trainbudget_batch.model.lines import HAS_OWN_COUNT, suits_money_alone
from trainbudget_batch.model.lost_time import CHECKPOINT_SECONDS, LOST_TIME, RESTART_SECONDS
from trainbudget_batch.model.methods import METHOD, METHODS, PRETRAIN
from trainbudget_batch.model.registry import DEFAULT_ONLY_FOR, INPUTS, ONE_OFS
from trainbudget_batch.model.storage import EGRESS_GB, STORAGE_GB
from trainbudget_batch.model.workload import DURATION_DAYS, FIXED_COST, FIXED_GPU_HOURS, GIVEN_BY_BASE_MODEL, TOKENS

DEFAULTS_ARE_THE_ROW = file_fact("defaults_are_the_row", Type.FLAG)
"""The file lists no scenarios, so its defaults describe the one that it has."""


@cache
def has_value(field: Input) -> Variable:
    return Variable(f"has.{field.name}", Type.FLAG, given(field.typed))


@cache
def is_own(field: Input) -> Variable:
    """Whether the row's cell or --set gives the field. A bad value counts, so that no default hides it."""
    is_filled = any_of(has_value(field), field.says_keyword, field.is_bad)
    return Variable(f"is_own.{field.name}", Type.FLAG, is_filled & ~field.is_default)


_RUN_TOPICS = (Topic.WORKLOAD, Topic.HARDWARE, Topic.MEMORY, Topic.BUDGET)
_ABOUT_A_RUN = (
    *(field for field in INPUTS if field.topic in _RUN_TOPICS and not suits_money_alone(field)),
    *TOKENS.members, *COUNT.members, *PRICE.members, POOL,
)  # fmt: skip
GIVES_A_RUN = Variable("own.run", Type.FLAG, any_of(*map(is_own, _ABOUT_A_RUN)))
GIVES_A_COST = Variable("own.fixed_cost", Type.FLAG, is_own(FIXED_COST))
ROW_MARKS = {GIVES_A_RUN: _ABOUT_A_RUN, GIVES_A_COST: (FIXED_COST,), HAS_OWN_COUNT: COUNT.members}
"""Each flag holds where the row itself gives one of its fields. An axis, or a value set for all, does not count."""


def reaches_row(field: Input) -> Node:
    """Whether a value for all rows applies. One about runs would turn a line of money alone into a run."""
    if suits_money_alone(field) and field not in (STORAGE_GB, EGRESS_GB):
        return Const(True)
    return ~GIVES_A_COST | GIVES_A_RUN


def suits_method(field: Input) -> Node:
    others = (name for name in METHODS if name not in DEFAULT_ONLY_FOR.get(field, METHODS))
    return ~any_of(*map(first_of(METHOD.typed, PRETRAIN).equals, others))


def _rivals(field: Input) -> set[Input]:
    """The inputs whose value in a row keeps this field's default out of it."""
    rivals = {field, *(other for group in ONE_OFS for other in group.beats_default_of(field))}
    if field in GIVEN_BY_BASE_MODEL:
        rivals.add(BASE_MODEL)
    if field is METHOD:
        rivals |= {FIXED_GPU_HOURS, DURATION_DAYS}
    if field in (*LOST_TIME.members, CHECKPOINT_SECONDS, RESTART_SECONDS):
        rivals.add(DURATION_DAYS)
    return rivals


@cache
def takes_default(field: Input) -> Node:
    rivals = _rivals(field)
    is_open = ~any_of(*(is_own(each) for each in INPUTS if each in rivals))
    takes = is_open & reaches_row(field) & (suits_method(field) | DEFAULTS_ARE_THE_ROW)
    return takes & ~IN_PRICED_POOL if field in SET_BY_PRICED_POOL else takes


def stage_of_default(field: Input) -> int:
    """The method is settled first and prices last, since takes_default reads the method and the row's pool."""
    return 0 if field is METHOD else 2 if field in SET_BY_PRICED_POOL else 1
