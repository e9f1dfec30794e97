"""What a budget buys. The budget changes a scenario's own estimate only through tokens_b: budget."""

from trainbudget_batch.formula.tree import Node, Variable, ceil, first_of, floor, given, larger, missing, sqrt, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_PER_GPU_HOUR
from trainbudget_batch.model.gpus.hardware import GPUS_PER_NODE
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.money.costs import BILLED_PER_USED_HOUR, PLACES
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.compute import FLOPS_PER_GPU_HOUR, GPU_HOURS, HOURS_PER_DAY
from trainbudget_batch.model.time.deadlines import DAYS_AVAILABLE
from trainbudget_batch.model.time.lost_time import USEFUL_SHARE
from trainbudget_batch.model.time.months import DAYS_PER_MONTH
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.flops import COUNTS_ATTENTION, FLOPS_PER_TOKEN
from trainbudget_batch.model.work.methods import FLOPS_PER_PARAMETER
from trainbudget_batch.model.work.workload import BILLION, REFERENCE_TOKENS_PER_PARAMETER

_DAYS_OFF_MEAN_MONTHS = 3
"""No span of calendar months is longer or shorter than as many mean months by more than this."""

BUDGET_GPU_HOURS = Topic.BUDGET.number(
    "budget_gpu_hours",
    "The capacity table shows what these hours buy. If blank or 0, it takes the run's own hours.",
    label="Budget in GPU-hours",
    display=Display.AMOUNT,
    fallback="The run's own hours are used",
    naming="budget {} GPU-hours",
    aliases="gpu hours budget|budget hours",
)
BUDGET_COST = Topic.BUDGET.number(
    "budget_cost",
    "The capacity table spends this money on GPU-hours, at the discounted price, instead of budget_gpu_hours. "
    "tokens_b: budget also pays the row's other costs from it.",
    label="Budget in money",
    naming="budget {}",
    aliases="cost budget",
)
BUDGET_PF_DAYS = Topic.BUDGET.number(
    "budget_pf_days",
    "The budget is this much model compute, at the scenario's own MFU, instead of budget_gpu_hours.",
    label="Budget in petaflop-days",
    quantity=units.PF_DAYS,
    naming="budget {} PF-days",
)
BUDGET_NODE_HOURS = Topic.BUDGET.number(
    "budget_node_hours",
    "The budget is this many node-hours, instead of budget_gpu_hours. It needs gpus_per_node.",
    label="Budget in node-hours",
    naming="budget {} node-hours",
    aliases="node hours budget",
)

_NET_PRICE = costs.PRICE_PER_GPU_HOUR * costs.SHARE_PAID
_IN_HOURS: dict[Input, Node] = {
    BUDGET_GPU_HOURS: BUDGET_GPU_HOURS.in_range,
    BUDGET_COST: when(_NET_PRICE > 1e-12, BUDGET_COST / _NET_PRICE),
    BUDGET_PF_DAYS: BUDGET_PF_DAYS * 1e15 * workload.SECONDS_PER_DAY / FLOPS_PER_GPU_HOUR * BILLED_PER_USED_HOUR,
    BUDGET_NODE_HOURS: BUDGET_NODE_HOURS * GPUS_PER_NODE,
}
_ABOVE_ZERO = {budget: when(hours > 0, hours) for budget, hours in _IN_HOURS.items()}
BUDGET = OneOf(BUDGET_GPU_HOURS, own=_ABOVE_ZERO.pop(BUDGET_GPU_HOURS), others=_ABOVE_ZERO)

# A budget pays for the whole row, so only this share of it trains one model.
_SHARE_OF_ONE_RUN = USEFUL_SHARE / (workload.RUNS * costs.WITH_CONTINGENCY * BILLED_PER_USED_HOUR)


def _days_per_run(billed_hours: Node) -> Node:
    return billed_hours / (HOURS_PER_DAY * costs.GPUS_HELD * PLACES * costs.WITH_CONTINGENCY)


# The run's own days follow from its tokens, so storage is allowed for as long as the whole budget would last.
_MONTHS_STORED = first_of(storage.STORAGE_MONTHS.typed, ceil(_days_per_run(BUDGET_GPU_HOURS) / DAYS_PER_MONTH), 1)
_OTHER_COSTS = (
    first_of(workload.FIXED_COST, 0)
    + first_of(storage.EGRESS_COST, 0)
    + first_of(workload.MONTHLY_COST * first_of(DAYS_AVAILABLE / DAYS_PER_MONTH, _MONTHS_STORED), 0)
    + first_of(storage.STORAGE_GB * _MONTHS_STORED * storage.STORAGE_PRICE_PER_GB_MONTH, 0)
)
_COST_OF_BILLED_HOUR = _NET_PRICE + first_of(ELECTRICITY_PER_GPU_HOUR / BILLED_PER_USED_HOUR, 0)
_HOURS_PAID = first_of(
    when(given(_IN_HOURS[BUDGET_COST]), larger(0, BUDGET_COST - _OTHER_COSTS) / _COST_OF_BILLED_HOUR), BUDGET_GPU_HOURS
)
# Where the deadline may force runs side by side, each run gets whole blocks of its own.
_LANES = when(PLACES * _days_per_run(_HOURS_PAID) > DAYS_AVAILABLE, PLACES, 1)
_UNIT_OF_PURCHASE = costs.GPU_HOURS_PER_BLOCK * _LANES
_CALENDAR_SLACK = when(
    given(costs.CALENDAR_MONTHS), _DAYS_OFF_MEAN_MONTHS * HOURS_PER_DAY * costs.GPUS_HELD * _LANES, 0
)
_UNITS_BOUGHT = floor(
    (_HOURS_PAID - when(costs.IS_MONTHLY & given(BUDGET_COST), 0, _CALENDAR_SLACK)) / _UNIT_OF_PURCHASE
)
_HOURS_BOUGHT = first_of(
    when(missing(BUDGET_PF_DAYS), larger(0, _UNITS_BOUGHT * _UNIT_OF_PURCHASE - _CALENDAR_SLACK)), _HOURS_PAID
)
workload.TOKENS_FOR_BUDGET.define(_HOURS_BOUGHT * FLOPS_PER_GPU_HOUR * _SHARE_OF_ONE_RUN / FLOPS_PER_TOKEN / BILLION)

BUDGET_MULTIPLE = Variable("capacity.budget_multiple")
CAPACITY_GPU_HOURS = Topic.BUDGET.result(
    "capacity.gpu_hours",
    "These hours are a multiple of the budget, or else of what the scenario itself needs.",
    when(workload.HAS_MODEL, BUDGET_MULTIPLE * first_of(BUDGET_GPU_HOURS, GPU_HOURS / _SHARE_OF_ONE_RUN)),
    label="GPU-hours of the budget",
)
CAPACITY_FLOPS = Topic.BUDGET.step(
    "capacity.flops",
    "This is left for one run after lost time, other runs, contingency and the idle GPUs of whole nodes.",
    CAPACITY_GPU_HOURS * FLOPS_PER_GPU_HOUR * _SHARE_OF_ONE_RUN,
    label="FLOPs for one run",
)
CAPACITY_TOKENS_B = Topic.BUDGET.result(
    "capacity.tokens_b",
    "The budget trains this model on this many tokens.",
    CAPACITY_FLOPS / FLOPS_PER_TOKEN / BILLION,
    label="Tokens for this model",
)
CAPACITY_PARAMETERS_B = Topic.BUDGET.result(
    "capacity.parameters_b",
    "The budget trains a model of this size on the scenario's tokens. For a mixture of experts, these are active.",
    when(~COUNTS_ATTENTION, CAPACITY_FLOPS / (FLOPS_PER_PARAMETER * workload.TOKENS_B * BILLION) / BILLION),
    label="Parameters for these tokens",
)
CAPACITY_REFERENCE_PARAMETERS_B = Topic.BUDGET.result(
    "capacity.reference_parameters_b",
    "The budget trains a model of this size at 20 tokens a parameter.",
    when(
        workload.HAS_REFERENCE & ~COUNTS_ATTENTION,
        sqrt(CAPACITY_FLOPS / (6 * REFERENCE_TOKENS_PER_PARAMETER)) / BILLION,
    ),
    label="Parameters at 20:1",
)
CAPACITY_REFERENCE_TOKENS_B = Topic.BUDGET.result(
    "capacity.reference_tokens_b",
    "That model trains on this many tokens.",
    REFERENCE_TOKENS_PER_PARAMETER * CAPACITY_REFERENCE_PARAMETERS_B,
    label="Tokens at 20:1",
)
CAPACITY_RENTAL_COST = Topic.BUDGET.result(
    "capacity.rental_cost",
    "The budget's hours cost this at the list price.",
    CAPACITY_GPU_HOURS * costs.PRICE_PER_GPU_HOUR,
    label="Budget at list price",
)

RULES = (
    BUDGET_COST.has_no_effect(missing(_IN_HOURS[BUDGET_COST]), without="a price above 0"),
    BUDGET_NODE_HOURS.has_no_effect(~given(GPUS_PER_NODE), without=GPUS_PER_NODE.name),
)
