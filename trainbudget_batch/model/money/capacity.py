"""What a budget buys. The budget changes a scenario's own estimate only through tokens_b: budget."""

from trainbudget_batch.formula.tree import Node, Variable, ceil, first_of, floor, given, larger, missing, sqrt, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number, Result, Step, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_PER_GPU_HOUR
from trainbudget_batch.model.gpus.hardware import GPUS_PER_NODE
from trainbudget_batch.model.money import storage
from trainbudget_batch.model.money.costs import (
    BILLED_PER_USED_HOUR,
    CALENDAR_MONTHS,
    GPU_HOURS_PER_BLOCK,
    GPUS_HELD,
    IS_MONTHLY,
    PLACES,
    PRICE_PER_GPU_HOUR,
    SHARE_PAID,
    WITH_CONTINGENCY,
)
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import no_effect
from trainbudget_batch.model.speed.compute import FLOPS_PER_GPU_HOUR, GPU_HOURS, HOURS_PER_DAY
from trainbudget_batch.model.time.deadlines import DAYS_AVAILABLE
from trainbudget_batch.model.time.lost_time import USEFUL_SHARE
from trainbudget_batch.model.time.months import DAYS_PER_MONTH
from trainbudget_batch.model.work.flops import COUNTS_ATTENTION, FLOPS_PER_TOKEN
from trainbudget_batch.model.work.methods import FLOPS_PER_PARAMETER
from trainbudget_batch.model.work.workload import (
    BILLION,
    FIXED_COST,
    HAS_MODEL,
    HAS_REFERENCE,
    MONTHLY_COST,
    REFERENCE_TOKENS_PER_PARAMETER,
    RUNS,
    SECONDS_PER_DAY,
    TOKENS_B,
    TOKENS_FOR_BUDGET,
)

_DAYS_OFF_MEAN_MONTHS = 3
"""No span of calendar months is longer or shorter than as many mean months by more than this."""

BUDGET_GPU_HOURS = Number(
    "budget_gpu_hours",
    label="Budget in GPU-hours",
    topic=Topic.BUDGET,
    meaning="For the capacity table. If blank or 0, the run's own hours.",
    low=0,
    high=1e12,
    quantity=units.GPU_HOURS,
    display=Display.AMOUNT,
    fallback="The run's own hours are used",
    naming="budget {} GPU-hours",
    headers="gpu hours budget|budget hours",
)
BUDGET_COST = Number(
    "budget_cost",
    label="Budget in money",
    topic=Topic.BUDGET,
    meaning="Instead of budget_gpu_hours. The capacity table spends it all on GPU-hours, at the discounted price. "
    "tokens_b: budget also pays the row's other costs from it.",
    low=0,
    high=1e13,
    quantity=units.MONEY,
    display=Display.MONEY,
    naming="budget {}",
    headers="cost budget",
)
BUDGET_PF_DAYS = Number(
    "budget_pf_days",
    label="Budget in petaflop-days",
    topic=Topic.BUDGET,
    meaning="Instead of budget_gpu_hours: model FLOPs, at the scenario's own MFU.",
    low=0,
    high=1e12,
    quantity=units.PF_DAYS,
    naming="budget {} PF-days",
)
BUDGET_NODE_HOURS = Number(
    "budget_node_hours",
    label="Budget in node-hours",
    topic=Topic.BUDGET,
    meaning="Instead of budget_gpu_hours. Needs gpus_per_node.",
    low=0,
    high=1e12,
    quantity=units.NODE_HOURS,
    naming="budget {} node-hours",
    headers="node hours budget",
)

_NET_PRICE = PRICE_PER_GPU_HOUR * SHARE_PAID
_IN_HOURS: dict[Input, Node] = {
    BUDGET_GPU_HOURS: BUDGET_GPU_HOURS.in_range,
    BUDGET_COST: when(_NET_PRICE > 1e-12, BUDGET_COST / _NET_PRICE),
    BUDGET_PF_DAYS: BUDGET_PF_DAYS * 1e15 * SECONDS_PER_DAY / FLOPS_PER_GPU_HOUR * BILLED_PER_USED_HOUR,
    BUDGET_NODE_HOURS: BUDGET_NODE_HOURS * GPUS_PER_NODE,
}
_ABOVE_ZERO = {budget: when(hours > 0, hours) for budget, hours in _IN_HOURS.items()}
BUDGET = OneOf(BUDGET_GPU_HOURS, own=_ABOVE_ZERO.pop(BUDGET_GPU_HOURS), others=_ABOVE_ZERO)

# A budget pays for the whole row, so only this share of it trains one model.
_SHARE_OF_ONE_RUN = USEFUL_SHARE / (RUNS * WITH_CONTINGENCY * BILLED_PER_USED_HOUR)


def _days_per_run(billed_hours: Node) -> Node:
    return billed_hours / (HOURS_PER_DAY * GPUS_HELD * PLACES * WITH_CONTINGENCY)


# The run's own days follow from its tokens, so storage is allowed for as long as the whole budget would last.
_MONTHS_STORED = first_of(storage.STORAGE_MONTHS.typed, ceil(_days_per_run(BUDGET_GPU_HOURS) / DAYS_PER_MONTH), 1)
_OTHER_COSTS = (
    first_of(FIXED_COST, 0)
    + first_of(storage.EGRESS_COST, 0)
    + first_of(MONTHLY_COST * first_of(DAYS_AVAILABLE / DAYS_PER_MONTH, _MONTHS_STORED), 0)
    + first_of(storage.STORAGE_GB * _MONTHS_STORED * storage.STORAGE_PRICE_PER_GB_MONTH, 0)
)
_COST_OF_BILLED_HOUR = _NET_PRICE + first_of(ELECTRICITY_PER_GPU_HOUR / BILLED_PER_USED_HOUR, 0)
_HOURS_PAID = first_of(
    when(given(_IN_HOURS[BUDGET_COST]), larger(0, BUDGET_COST - _OTHER_COSTS) / _COST_OF_BILLED_HOUR), BUDGET_GPU_HOURS
)
# Where the deadline may force runs side by side, each run gets whole blocks of its own.
_LANES = when(PLACES * _days_per_run(_HOURS_PAID) > DAYS_AVAILABLE, PLACES, 1)
_UNIT_OF_PURCHASE = GPU_HOURS_PER_BLOCK * _LANES
_CALENDAR_SLACK = when(given(CALENDAR_MONTHS), _DAYS_OFF_MEAN_MONTHS * HOURS_PER_DAY * GPUS_HELD * _LANES, 0)
_UNITS_BOUGHT = floor((_HOURS_PAID - when(IS_MONTHLY & given(BUDGET_COST), 0, _CALENDAR_SLACK)) / _UNIT_OF_PURCHASE)
_HOURS_BOUGHT = first_of(
    when(missing(BUDGET_PF_DAYS), larger(0, _UNITS_BOUGHT * _UNIT_OF_PURCHASE - _CALENDAR_SLACK)), _HOURS_PAID
)
TOKENS_FOR_BUDGET.define(_HOURS_BOUGHT * FLOPS_PER_GPU_HOUR * _SHARE_OF_ONE_RUN / FLOPS_PER_TOKEN / BILLION)

BUDGET_MULTIPLE = Variable("capacity.budget_multiple")
CAPACITY_GPU_HOURS = Result(
    "capacity.gpu_hours",
    label="GPU-hours of the budget",
    topic=Topic.BUDGET,
    formula=when(HAS_MODEL, BUDGET_MULTIPLE * first_of(BUDGET_GPU_HOURS, GPU_HOURS / _SHARE_OF_ONE_RUN)),
    meaning="The budget, or what the scenario itself needs, times the multiple.",
)
CAPACITY_FLOPS = Step(
    "capacity.flops",
    label="FLOPs for one run",
    topic=Topic.BUDGET,
    formula=CAPACITY_GPU_HOURS * FLOPS_PER_GPU_HOUR * _SHARE_OF_ONE_RUN,
    meaning="What is left for one run after lost time, other runs, contingency and the idle GPUs of whole nodes.",
    display=Display.FLOPS,
)
CAPACITY_TOKENS_B = Result(
    "capacity.tokens_b",
    label="Tokens for this model",
    topic=Topic.BUDGET,
    formula=CAPACITY_FLOPS / FLOPS_PER_TOKEN / BILLION,
    meaning="How long this model can train.",
    unit="B",
)
CAPACITY_PARAMETERS_B = Result(
    "capacity.parameters_b",
    label="Parameters for these tokens",
    topic=Topic.BUDGET,
    formula=when(~COUNTS_ATTENTION, CAPACITY_FLOPS / (FLOPS_PER_PARAMETER * TOKENS_B * BILLION) / BILLION),
    meaning="How large a model fits these tokens: active parameters, for a mixture of experts.",
    unit="B",
)
CAPACITY_REFERENCE_PARAMETERS_B = Result(
    "capacity.reference_parameters_b",
    label="Parameters at 20:1",
    topic=Topic.BUDGET,
    formula=when(
        HAS_REFERENCE & ~COUNTS_ATTENTION, sqrt(CAPACITY_FLOPS / (6 * REFERENCE_TOKENS_PER_PARAMETER)) / BILLION
    ),
    meaning="Both resized to 20 tokens a parameter.",
    unit="B",
)
CAPACITY_REFERENCE_TOKENS_B = Result(
    "capacity.reference_tokens_b",
    label="Tokens at 20:1",
    topic=Topic.BUDGET,
    formula=REFERENCE_TOKENS_PER_PARAMETER * CAPACITY_REFERENCE_PARAMETERS_B,
    meaning="The tokens of that model.",
    unit="B",
)
CAPACITY_RENTAL_COST = Result(
    "capacity.rental_cost",
    label="Budget at list price",
    topic=Topic.BUDGET,
    formula=CAPACITY_GPU_HOURS * PRICE_PER_GPU_HOUR,
    meaning="These hours at the list price.",
    display=Display.MONEY,
)

RULES = (
    no_effect(BUDGET_COST, missing(_IN_HOURS[BUDGET_COST]), "a price above 0"),
    no_effect(BUDGET_NODE_HOURS, ~given(GPUS_PER_NODE), GPUS_PER_NODE.name),
)
