"""What is billed, and what it all costs."""

from collections.abc import Callable
from functools import cache

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.tree import Node, Type, ceil, first_of, floor, given, larger, missing, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import IS_PLAN, Topic, rate_of
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.hardware import BILLED_NODE_SIZE, COUNT, GPU, GPU_COUNT, GPUS_PER_NODE, SHARES_NODES
from trainbudget_batch.model.money import quotes
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.compute import GPU_HOURS, HOURS_PER_DAY
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.deadlines import DAYS_AFTER_WAIT, FIRST_DATE
from trainbudget_batch.model.time.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS, RUNNING_DAYS
from trainbudget_batch.model.time.months import DAYS_PER_MONTH, START_DATE, days_in_months, whole_months
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MONEY_ONLY, RUNS, zero_for_money_alone

PRICE_PER_GPU_HOUR = Topic.COST.number(
    "price_per_gpu_hour",
    "One GPU costs this for an hour. It is never assumed, and without it there are no costs. "
    "A cell may name another unit, as in $23.92/node-hr.",
    naming="{} an hour",
    aliases="price|gpu price|hourly price|hourly rate|hourly cost|gpu hour price|cost per gpu hour|rate per gpu hour"
    "|gpu cost/hour|gpu $/hour|gpu hourly rate|gpu hourly cost|gpu hourly price|gpu rate|rate $/hour|rental price"
    "|cost/gpu/hour|$/gpu hour|$/gpu/hour|$/gpuh|$/hour|$/hour/gpu|cost $/gpu hour",
)
PROVIDER = Topic.COST.text(
    "provider",
    "This provider's price is looked up, in the file's prices and then the built-in ones. "
    "A typed price wins, but a default price does not beat a scenario's own provider.",
    aliases="cloud provider",
    names_from="prices",
)
ON_DEMAND = "on_demand"
"""What a blank pricing means."""
PRICING = Topic.COST.choice(
    "pricing",
    "This picks one of the provider's prices. It is on_demand if blank.",
    choices={ON_DEMAND: "", "spot": "preemptible", "reserved": "reservation|committed|contract"},
)
DISCOUNT_PERCENT = Topic.COST.number(
    "discount_percent", "This share is taken off the price, as for reserved capacity.", naming="{}% off"
)
BILLING_BLOCK_DAYS = Topic.COST.number(
    "billing_block_days",
    "GPUs are paid in whole blocks of this length, which a row's runs share unless the deadline forces them side by "
    "side. If blank, a monthly price is billed in whole months.",
    naming="{}-day blocks",
    aliases="reserved block|reservation block",
)
CONTINGENCY_PERCENT = Topic.COST.number(
    "contingency_percent",
    "This share is added to the hours for failed runs, and is shown as its own line.",
    high=1_000,
    naming="{}% contingency",
)


def from_price_book(column: str, type: Type = Type.NUMBER) -> Node:
    return tree.Lookup("prices", column, {"provider": PROVIDER, "gpu": GPU, "pricing": PRICING}, type)


PRICING.used_as(when(given(PROVIDER), first_of(PRICING.typed, ON_DEMAND)))
POOL_PRICE = Topic.COST.step(
    "pool_price_per_gpu_hour",
    "This is the pool's committed cost over all of its GPU-hours.",
    hardware.from_pool("pools.price_per_gpu_hour"),
    label="Price of the pool",
    display=Display.RATE,
)
IN_PRICED_POOL = given(POOL_PRICE)
_GPUS_IN_NODES = first_of(hardware.NODES * BILLED_NODE_SIZE, scheduled.GPUS_GIVEN)
GPUS_HELD = first_of(_GPUS_IN_NODES, GPU_COUNT)
SHARE_ABOVE_POOL = when(~IS_PLAN & IN_PRICED_POOL, larger(0, 1 - hardware.POOL_SIZE / GPUS_HELD))
"""An alternative has its pool to itself, and pays for the GPUs above it. The ledger settles those of a plan."""
POOL_OVERFLOW_PRICE = hardware.from_pool("pools.overflow_price")
_TYPED_PRICES: dict[str, Node] = {way.name: way.own for way in (PRICE_PER_GPU_HOUR, *quotes.OTHER_PRICES)}
LISTED_RATE = rate_of(from_price_book("currency", Type.TEXT))
LISTED_PRICES = {name: from_price_book(name) * LISTED_RATE for name in _TYPED_PRICES}
USES_PRICE_BOOK = given(PROVIDER) & ~tree.any_of(IN_PRICED_POOL, *map(given, _TYPED_PRICES.values()))
hardware.LISTED_NODE_SIZE.define(when(quotes.any_for("node", LISTED_PRICES), from_price_book("gpus_per_node")))
_LISTED = [
    quotes.per_gpu_hour(*each, first_of(hardware.LISTED_NODE_SIZE, GPUS_PER_NODE)) for each in LISTED_PRICES.items()
]
PRICE = OneOf(
    PRICE_PER_GPU_HOUR,
    {way: quotes.per_gpu_hour(way.name, way.own, GPUS_PER_NODE) for way in quotes.OTHER_PRICES},
    fallbacks={PROVIDER: first_of(*_LISTED)},
    companions=(PRICING,),
    applies=~IN_PRICED_POOL,
    elsewhere=first_of(POOL_PRICE + SHARE_ABOVE_POOL * (POOL_OVERFLOW_PRICE - POOL_PRICE), POOL_PRICE),
    in_all_rows_or_none=True,
)
IS_MONTHLY = quotes.any_for("month", _TYPED_PRICES) | (USES_PRICE_BOOK & quotes.any_for("month", LISTED_PRICES))
BILLING_BLOCK_DAYS.used_as(first_of(BILLING_BLOCK_DAYS.typed, when(IS_MONTHLY, DAYS_PER_MONTH)))
DISCOUNT_PERCENT.used_as(when(~IN_PRICED_POOL, DISCOUNT_PERCENT.typed))
HAS_OWN_PRICE = given(PRICE_PER_GPU_HOUR) & ~IN_PRICED_POOL
SHARE_PAID = 1 - first_of(DISCOUNT_PERCENT, 0) / 100
WITH_CONTINGENCY = 1 + first_of(CONTINGENCY_PERCENT, 0) / 100

_RUNS_THAT_FIT = floor(BILLED_NODE_SIZE / GPU_COUNT)
SHARED_NODES = Topic.COST.step(
    "shared_nodes",
    "The runs are packed side by side, and the last node is billed whole.",
    when(SHARES_NODES.equals("yes") & (_RUNS_THAT_FIT > 1), ceil(RUNS / _RUNS_THAT_FIT)),
    label="Nodes of all runs",
)
PLACES = first_of(SHARED_NODES, RUNS)
"""How often a row holds GPUS_HELD: once a run, or once a node where its runs share nodes."""
PLACES_PER_RUN = first_of(SHARED_NODES / RUNS, 1)


BILLED_PER_USED_HOUR = first_of(_GPUS_IN_NODES / GPU_COUNT, 1) * PLACES_PER_RUN
"""Above 1 where a run holds whole nodes and leaves some of their GPUs idle."""
GPU_HOURS_PER_BLOCK = HOURS_PER_DAY * GPUS_HELD * BILLING_BLOCK_DAYS
_RUNS_BY_DEADLINE = larger(1, floor(DAYS_AFTER_WAIT / ELAPSED_DAYS))
LANES = Topic.COST.step(
    "lanes",
    "The deadline forces this many runs side by side. Each lane pays for its own billing blocks.",
    when((PLACES > 1) & given(BILLING_BLOCK_DAYS), ceil(PLACES / _RUNS_BY_DEADLINE)),
    display=Display.WHOLE,
)
RUNS_AT_ONCE = first_of(LANES, when(given(BILLING_BLOCK_DAYS), 1), PLACES)
_MONTHS_PER_BLOCK = floor(BILLING_BLOCK_DAYS / DAYS_PER_MONTH + 0.5)
CALENDAR_MONTHS = when(
    given(START_DATE) & (tree.absolute(BILLING_BLOCK_DAYS - _MONTHS_PER_BLOCK * DAYS_PER_MONTH) < 1e-6),
    _MONTHS_PER_BLOCK,
)
"""Of a block that is whole months, in a plan with dates."""


@cache
def _blocks_for(days: Node) -> Node:
    return larger(1, ceil(first_of(whole_months(FIRST_DATE, days) / CALENDAR_MONTHS, days / BILLING_BLOCK_DAYS)))


def billed_days(days: Node) -> Node:
    blocks = _blocks_for(days)
    return first_of(days_in_months(FIRST_DATE, blocks * CALENDAR_MONTHS), blocks * BILLING_BLOCK_DAYS)


def priced_days(days: Node) -> Node:
    """At a monthly price, every month costs the same, however many days it has."""
    return first_of(
        when(IS_MONTHLY & given(CALENDAR_MONTHS), _blocks_for(days) * BILLING_BLOCK_DAYS), billed_days(days)
    )


def _hours_of_lanes(days_per_run: Node, paid: Callable[[Node], Node]) -> Node:
    """Runs share blocks by going one after another. Lanes are filled evenly or in turn, whichever is cheaper."""
    fewest = floor(PLACES / LANES)
    longer_lanes = PLACES - fewest * LANES
    evenly = longer_lanes * paid((fewest + 1) * days_per_run) + (LANES - longer_lanes) * paid(fewest * days_per_run)
    in_last_lane = PLACES - (LANES - 1) * _RUNS_BY_DEADLINE
    in_turn = (LANES - 1) * paid(_RUNS_BY_DEADLINE * days_per_run) + paid(in_last_lane * days_per_run)
    return HOURS_PER_DAY * GPUS_HELD * first_of(tree.smaller(evenly, in_turn), paid(PLACES * days_per_run))


def hours_of_all_runs(buffer: tree.Term) -> Node:
    return first_of(_hours_of_lanes(RUNNING_DAYS * buffer, billed_days), RUNS * BILLED_GPU_HOURS * buffer)


RENTAL_COST = Topic.COST.result(
    "rental_cost",
    "One clean run costs this at the list price, billed by the second.",
    GPU_HOURS * PRICE_PER_GPU_HOUR,
    is_headline=True,
)
BILLED_GPU_HOURS = Topic.COST.result(
    "billed_gpu_hours",
    "One run is billed these hours, with lost time, whole nodes and whole blocks.",
    first_of(
        HOURS_PER_DAY * GPUS_HELD * billed_days(RUNNING_DAYS) * PLACES_PER_RUN, BUSY_GPU_HOURS * BILLED_PER_USED_HOUR
    ),
)
TOTAL_GPU_HOURS = Topic.COST.result(
    "total_gpu_hours",
    "All runs are billed these hours, with contingency.",
    first_of(hours_of_all_runs(WITH_CONTINGENCY), when(IS_MONEY_ONLY, 0)),
    summed="any",
    is_headline=True,
)
NODE_HOURS = Topic.COST.result(
    "node_hours",
    "The total GPU-hours make this many node-hours, as computing centres count them.",
    zero_for_money_alone(TOTAL_GPU_HOURS / GPUS_PER_NODE),
    summed="all",
)
_PRICED_HOURS = when(IS_MONTHLY & given(CALENDAR_MONTHS), _hours_of_lanes(RUNNING_DAYS * WITH_CONTINGENCY, priced_days))
PRICE_PER_BILLED_HOUR = PRICE_PER_GPU_HOUR * first_of(_PRICED_HOURS / TOTAL_GPU_HOURS, 1)
NET_PRICE = PRICE_PER_BILLED_HOUR * SHARE_PAID
CHARGED_HOURS = first_of(_PRICED_HOURS, TOTAL_GPU_HOURS)
COMPUTE_COST = Topic.COST.result(
    "compute_cost",
    "The total GPU-hours cost this, after any discount.",
    first_of(CHARGED_HOURS * PRICE_PER_GPU_HOUR * SHARE_PAID, when(IS_MONEY_ONLY, 0)),
    summed="all",
)
COMPUTE_COST.alias_of = RENTAL_COST


RULES = (
    BILLING_BLOCK_DAYS.error(
        given(BILLING_BLOCK_DAYS.typed) & ~COUNT.is_stated & (COUNT.is_absent | ~HAS_MODEL) & ~IS_MONTHLY,
        "A billing block is paid for each GPU that is held. Give gpu_count, or take billing_block_days out.",
    ),
    SHARES_NODES.has_no_effect(SHARES_NODES.equals("yes") & missing(GPUS_PER_NODE), without=GPUS_PER_NODE.name),
    GPU_COUNT.warning(
        missing(SHARES_NODES) & (BILLED_NODE_SIZE > 2 * GPU_COUNT),
        f"Each run uses {GPU_COUNT} of a node's {GPUS_PER_NODE} GPUs and is billed the whole node, "
        f"{GPUS_PER_NODE / GPU_COUNT} times its own hours. If the runs can share nodes, write shares_nodes: yes; if "
        "not, shares_nodes: no.",
    ),
)
