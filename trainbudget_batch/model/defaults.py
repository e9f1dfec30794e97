"""Which rows take a default. The engine, the workbook and the report's page all render these formulas."""

from functools import cache

from trainbudget_batch.formula.tree import Const, Lookup, Node, Type, Variable, any_of, first_of, given, missing
from trainbudget_batch.model.fields import Input, Topic, file_fact
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.catalog import card_sizes
from trainbudget_batch.model.gpus.hardware import COUNT, GPU, POOL
from trainbudget_batch.model.money.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.money.costs import BILLING_BLOCK_DAYS, IN_PRICED_POOL, PRICE
from trainbudget_batch.model.money.storage import EGRESS_GB, STORAGE_GB
from trainbudget_batch.model.registry import DEFAULT_ONLY_FOR, INPUTS, ONE_OFS
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.speed.compute import MEASURED_GPU_COUNT, SCALING_PERCENT
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.time.deadlines import DEADLINE, EARLIEST_START
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.lines import HAS_OWN_COUNT, OF_GPU_HOURS, suits_money_alone
from trainbudget_batch.model.work.methods import METHOD, METHODS, PRETRAIN
from trainbudget_batch.model.work.workload import ARCHITECTURE, DURATION_DAYS, TOKENS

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
_OF_RUN_TOPICS = (field for field in INPUTS if field.topic in _RUN_TOPICS and not suits_money_alone(field))
_ABOUT_A_RUN = (*_OF_RUN_TOPICS, *TOKENS.members, *COUNT.members, *PRICE.members, POOL)
GIVES_A_RUN = Variable("own.run", Type.FLAG, any_of(*map(is_own, _ABOUT_A_RUN)))
_COSTS, _DATA = (workload.FIXED_COST, workload.MONTHLY_COST), (STORAGE_GB, EGRESS_GB)
GIVES_A_COST = Variable("own.fixed_cost", Type.FLAG, any_of(*map(is_own, _COSTS)))
_GIVES_DATA = Variable("own.storage_gb", Type.FLAG, any_of(*map(is_own, _DATA)))
ROW_MARKS = {GIVES_A_RUN: _ABOUT_A_RUN, GIVES_A_COST: _COSTS, _GIVES_DATA: _DATA, HAS_OWN_COUNT: COUNT.members}
"""Each flag holds where the row itself gives one of its fields. An axis, or a value set for all, does not count."""


_OF_LOST_TIME = (*lost_time.LOST_TIME.members, lost_time.CHECKPOINT_SECONDS, lost_time.RESTART_SECONDS)
_LINES_WITHOUT: dict[Input, tuple[Input, ...]] = {
    **dict.fromkeys((*TOKENS.members, METHOD), (workload.FIXED_GPU_HOURS, DURATION_DAYS)),
    **dict.fromkeys(_OF_LOST_TIME, (DURATION_DAYS,)),
}
"""For a field, the inputs that make a row a kind of line that has no use for it."""
HAS_OWN_DATES = any_of(*map(is_own, EARLIEST_START.members)) & any_of(*map(is_own, DEADLINE.members))
_HAS_OWN_RUN = any_of(workload.MAKES_EVERY_ROW_A_RUN, *map(is_own, (*workload.MODEL_INPUTS, *TOKENS.members)))
_HAS_ONLY_DATES = HAS_OWN_DATES & ~_HAS_OWN_RUN

_NAMES_A_BUILT_IN_GPU = any_of(*map(is_own, (GPU, POOL))) & given(
    Lookup("accelerators", "bf16_tflops", {"name": first_of(GPU.typed, hardware.NAMED_POOL_GPU)})
)
_COMES_IN_SIZES = any_of(*(GPU.typed.equals(name) for (name, _), card in card_sizes().items() if card != name))
_HAS_OWN_TOKENS = any_of(*map(is_own, TOKENS.members))
_UNSUITED: dict[Input, Node] = {
    hardware.PEAK_TFLOPS: _NAMES_A_BUILT_IN_GPU,
    hardware.GPU_MEMORY_GB: _NAMES_A_BUILT_IN_GPU & ~_COMES_IN_SIZES,
    workload.ACTIVE_PARAMETERS_B: is_own(ARCHITECTURE) & ARCHITECTURE.typed.equals("dense"),
    workload.EPOCHS: _HAS_OWN_TOKENS & ~workload.BY_EPOCHS,
    workload.ROLLOUTS: _HAS_OWN_TOKENS & missing(workload.PROMPTS_PER_STEP.typed),
    SCALING_PERCENT: missing(MEASURED_GPU_COUNT.typed) & ~MEASURED_GPU_COUNT.absent,
    lost_time.QUEUE_WAIT_HOURS: lost_time.IS_HELD_TO_DATES,
    BILLING_BLOCK_DAYS: workload.IS_FIXED & ~COUNT.is_stated,
    **dict.fromkeys(OF_GPU_HOURS, workload.IS_MONEY_ONLY),
    **dict.fromkeys(_OF_LOST_TIME, lost_time.FORECAST_HOLDS_LOST_TIME),
}
"""The rows that a default passes by, because as their own value it would be an error or describe another GPU."""


def reaches_row(field: Input) -> Node:
    """Whether a value for all rows applies. One about runs would turn a line of money alone into a run."""
    if suits_money_alone(field) and field not in _DATA:
        return Const(True)
    has_no_use = any_of(*map(is_own, _LINES_WITHOUT.get(field, ())))
    gives_money = GIVES_A_COST | (_GIVES_DATA & ~workload.MAKES_EVERY_ROW_A_RUN)
    if field in (*_LINES_WITHOUT, *workload.MODEL_INPUTS):
        has_no_use |= _HAS_ONLY_DATES
    if field in COUNT.members:
        # A count would turn money with a start and an end into a reservation.
        has_hours = any_of(*map(is_own, (workload.FIXED_GPU_HOURS, DURATION_DAYS, *COUNT.members)))
        has_no_use |= _HAS_ONLY_DATES & gives_money & ~has_hours
    return (~gives_money | GIVES_A_RUN) & ~has_no_use


def suits_method(field: Input) -> Node:
    others = (name for name in METHODS if name not in DEFAULT_ONLY_FOR.get(field, METHODS))
    return ~any_of(*map(first_of(METHOD.typed, PRETRAIN).equals, others))


def _rivals(field: Input) -> set[Input]:
    """The inputs whose value in a row keeps this field's default out of it."""
    rivals = {field, *(other for group in ONE_OFS for other in group.beats_default_of(field))}
    if field in workload.GIVEN_BY_BASE_MODEL:
        rivals.add(BASE_MODEL)
    if field in hardware.GIVEN_BY_CENTRE:
        rivals.add(hardware.CENTRE)
    if field is ARCHITECTURE:
        rivals.add(workload.ACTIVE_PARAMETERS_B)
    return rivals


@cache
def takes_default(field: Input) -> Node:
    if field.currency_of:
        return takes_default(field.currency_of)
    rivals = _rivals(field)
    is_open = ~any_of(*(is_own(each) for each in INPUTS if each in rivals))
    suits_row = suits_method(field) & ~_UNSUITED.get(field, Const(False))
    takes = is_open & reaches_row(field) & (suits_row | DEFAULTS_ARE_THE_ROW)
    return takes & ~IN_PRICED_POOL if field in SET_BY_PRICED_POOL else takes


def stage_of_default(field: Input) -> int:
    """A default is settled after those that its takes_default reads: the method first, and prices last."""
    field = field.currency_of or field
    return 0 if field is METHOD else 3 if field in SET_BY_PRICED_POOL else 2 if field in _UNSUITED else 1
