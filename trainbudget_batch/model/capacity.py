"""What a budget buys. The budget never changes a scenario's own estimate."""

from itertools import combinations

from trainbudget_batch.formula.tree import Node, Variable, first_of, given, missing, sqrt, when
from trainbudget_batch.model import units
from trainbudget_batch.model.compute import FLOPS_PER_GPU_HOUR, GPU_HOURS
from trainbudget_batch.model.costs import PRICE_PER_GPU_HOUR, SHARE_PAID, WITH_CONTINGENCY
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Step, Topic
from trainbudget_batch.model.hardware import GPUS_PER_NODE
from trainbudget_batch.model.lost_time import USEFUL_SHARE
from trainbudget_batch.model.rules import Alternatives, must_agree, no_effect
from trainbudget_batch.model.workload import (
    BILLION,
    COUNTS_ATTENTION,
    FLOPS_PER_TOKEN,
    HAS_MODEL,
    IS_DENSE,
    REFERENCE_TOKENS_PER_PARAMETER,
    RUNS,
    SECONDS_PER_DAY,
    TOKENS_B,
)

BUDGET_MULTIPLES = (0.5, 1.0, 2.0)

BUDGET_GPU_HOURS = Number(
    "budget_gpu_hours",
    "Budget in GPU-hours",
    Topic.BUDGET,
    "For the capacity table. If blank or 0, the run's own hours.",
    0,
    1e12,
    quantity=units.GPU_HOURS,
    display=Display.AMOUNT,
    fallback="The run's own hours are used",
    naming="budget {} GPU-hours",
    headers="gpu hours budget|budget hours",
)
BUDGET_COST = Number(
    "budget_cost",
    "Budget in money",
    Topic.BUDGET,
    "Instead: it buys GPU-hours alone, at the discounted price.",
    0,
    1e13,
    quantity=units.MONEY,
    display=Display.MONEY,
    naming="budget {}",
    headers="cost budget",
)
BUDGET_PF_DAYS = Number(
    "budget_pf_days",
    "Budget in petaflop-days",
    Topic.BUDGET,
    "Instead: model FLOPs, at the scenario's own MFU.",
    0,
    1e12,
    quantity=units.PF_DAYS,
    naming="budget {} PF-days",
)
BUDGET_NODE_HOURS = Number(
    "budget_node_hours",
    "Budget in node-hours",
    Topic.BUDGET,
    "Instead: needs gpus_per_node.",
    0,
    1e12,
    quantity=units.NODE_HOURS,
    naming="budget {} node-hours",
    headers="node hours budget",
)

_NET_PRICE = PRICE_PER_GPU_HOUR * SHARE_PAID
_IN_HOURS: dict[Number, Node] = {
    BUDGET_GPU_HOURS: BUDGET_GPU_HOURS.in_range,
    BUDGET_COST: when(_NET_PRICE > 1e-12, BUDGET_COST / _NET_PRICE),
    BUDGET_PF_DAYS: BUDGET_PF_DAYS * 1e15 * SECONDS_PER_DAY / FLOPS_PER_GPU_HOUR,
    BUDGET_NODE_HOURS: BUDGET_NODE_HOURS * GPUS_PER_NODE,
}
_ABOVE_ZERO = {budget: when(hours > 0, hours) for budget, hours in _IN_HOURS.items()}
BUDGET_GPU_HOURS.used_as(first_of(*_ABOVE_ZERO.values()))

# A budget pays for the whole row, so only this share of it trains one model.
_SHARE_OF_ONE_RUN = USEFUL_SHARE / (RUNS * WITH_CONTINGENCY)
BUDGET_MULTIPLE = Variable("capacity.budget_multiple")
CAPACITY_GPU_HOURS = Result(
    "capacity.gpu_hours",
    "GPU-hours",
    Topic.BUDGET,
    when(HAS_MODEL, BUDGET_MULTIPLE * first_of(BUDGET_GPU_HOURS, GPU_HOURS / _SHARE_OF_ONE_RUN)),
    "The budget, or what the scenario itself needs, times the multiple.",
)
CAPACITY_FLOPS = Step(
    "capacity.flops",
    "FLOPs for one run",
    Topic.BUDGET,
    CAPACITY_GPU_HOURS * FLOPS_PER_GPU_HOUR * _SHARE_OF_ONE_RUN,
    "What is left for one run after lost time, other runs and contingency.",
    display=Display.FLOPS,
)
CAPACITY_TOKENS_B = Result(
    "capacity.tokens_b",
    "Tokens for this model",
    Topic.BUDGET,
    CAPACITY_FLOPS / FLOPS_PER_TOKEN / BILLION,
    "How long this model can train.",
    unit="B",
)
CAPACITY_PARAMETERS_B = Result(
    "capacity.parameters_b",
    "Parameters for these tokens",
    Topic.BUDGET,
    when(~COUNTS_ATTENTION, CAPACITY_FLOPS / (6 * TOKENS_B * BILLION) / BILLION),
    "How large a model fits these tokens: active parameters, for a mixture of experts.",
    unit="B",
)
CAPACITY_REFERENCE_PARAMETERS_B = Result(
    "capacity.reference_parameters_b",
    "Parameters at 20:1",
    Topic.BUDGET,
    when(IS_DENSE & ~COUNTS_ATTENTION, sqrt(CAPACITY_FLOPS / (6 * REFERENCE_TOKENS_PER_PARAMETER)) / BILLION),
    "Both resized to 20 tokens a parameter.",
    unit="B",
)
CAPACITY_REFERENCE_TOKENS_B = Result(
    "capacity.reference_tokens_b",
    "Tokens at 20:1",
    Topic.BUDGET,
    REFERENCE_TOKENS_PER_PARAMETER * CAPACITY_REFERENCE_PARAMETERS_B,
    "The tokens of that model.",
    unit="B",
)
CAPACITY_RENTAL_COST = Result(
    "capacity.rental_cost",
    "Rental cost",
    Topic.BUDGET,
    CAPACITY_GPU_HOURS * PRICE_PER_GPU_HOUR,
    "These hours at the list price.",
    display=Display.MONEY,
)

ALTERNATIVES = (Alternatives(tuple(_IN_HOURS)),)
RULES = (
    *(
        must_agree(first, second, _ABOVE_ZERO[first], _ABOVE_ZERO[second])
        for first, second in combinations(_IN_HOURS, 2)
    ),
    no_effect(BUDGET_COST, missing(_IN_HOURS[BUDGET_COST]), "a price above 0"),
    no_effect(BUDGET_NODE_HOURS, ~given(GPUS_PER_NODE), GPUS_PER_NODE.name),
)
