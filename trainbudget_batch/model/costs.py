"""What is billed, and what it all costs."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Lookup, Node, Term, ceil, first_of, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.compute import GPU_HOURS, HOURS_PER_DAY
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Choice, Number, Result, Text, Topic
from trainbudget_batch.model.hardware import GPU, GPU_COUNT, GPUS_PER_NODE
from trainbudget_batch.model.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS
from trainbudget_batch.model.rules import Alternatives, Rule, left_blank, no_effect, warning
from trainbudget_batch.model.workload import HAS_MODEL, RUNS

PRICE_PER_GPU_HOUR = Number(
    "price_per_gpu_hour",
    "Price per GPU-hour",
    Topic.COST,
    "Never assumed: without it there are no costs. An owned cluster writes 0.",
    0,
    1_000,
    quantity=units.HOURLY_PRICE,
    display=Display.RATE,
    naming="{} an hour",
    headers="price|gpu price|hourly price|hourly rate|hourly cost|gpu hour price|cost per gpu hour|rate per gpu hour"
    "|gpu cost/hour|gpu $/hour|gpu hourly rate|gpu hourly cost|gpu hourly price|gpu rate|rate $/hour|rental price"
    "|cost/gpu/hour|$/gpu hour|$/gpu/hour|$/gpuh|$/hour|$/hour/gpu|cost $/gpu hour",
)
PROVIDER = Text(
    "provider",
    "Provider",
    Topic.COST,
    "Looks the price up, in the file's prices and then the built-in ones. A typed price wins, "
    "but a default price does not beat a scenario's own provider.",
    headers="cloud provider",
    names_from="prices",
)
PRICING = Choice(
    "pricing",
    "Pricing",
    Topic.COST,
    "Which of the provider's prices. on_demand if blank.",
    {"on_demand": "", "spot": "preemptible"},
)
DISCOUNT_PERCENT = Number(
    "discount_percent",
    "Discount",
    Topic.COST,
    "Off the price, as for reserved capacity.",
    0,
    100,
    quantity=units.PERCENT,
    naming="{}% off",
)
BILLING_BLOCK_DAYS = Number(
    "billing_block_days",
    "Billing block",
    Topic.COST,
    "A reservation, paid in whole blocks. Runs share their blocks. A month is 30 days.",
    JUST_ABOVE_ZERO,
    3_650,
    quantity=units.BLOCK_DAYS,
    naming="{}-day blocks",
    headers="reserved block|reservation block",
)
CONTINGENCY_PERCENT = Number(
    "contingency_percent",
    "Contingency",
    Topic.COST,
    "A buffer for failed runs, shown as its own line.",
    0,
    1_000,
    quantity=units.PERCENT,
    naming="{}% contingency",
)


def _from_price_book(column: str) -> Node:
    return Lookup("prices", column, {"provider": PROVIDER, "gpu": GPU, "pricing": PRICING})


PRICING.used_as(when(given(PROVIDER), first_of(PRICING.typed, "on_demand")))
PRICE_PER_GPU_HOUR.used_as(first_of(PRICE_PER_GPU_HOUR.typed, _from_price_book("price_per_gpu_hour")))
SHARE_PAID = 1 - first_of(DISCOUNT_PERCENT, 0) / 100
WITH_CONTINGENCY = 1 + first_of(CONTINGENCY_PERCENT, 0) / 100

NODES = Result(
    "nodes",
    "Nodes",
    Topic.TIME,
    ceil(GPU_COUNT / GPUS_PER_NODE),
    "Whole nodes that one run holds.",
    display=Display.WHOLE,
)
_GPUS_IN_NODES = NODES * GPUS_PER_NODE


def _in_whole_blocks(days: Node) -> Node:
    blocks = larger(1, ceil(days / BILLING_BLOCK_DAYS))
    return HOURS_PER_DAY * first_of(_GPUS_IN_NODES, GPU_COUNT) * blocks * BILLING_BLOCK_DAYS


def hours_of_all_runs(buffer: Term) -> Node:
    return first_of(_in_whole_blocks(RUNS * ELAPSED_DAYS * buffer), RUNS * BILLED_GPU_HOURS * buffer)


RENTAL_COST = Result(
    "rental_cost",
    "Rental cost",
    Topic.COST,
    GPU_HOURS * PRICE_PER_GPU_HOUR,
    "One clean run at the list price, billed by the second.",
    display=Display.MONEY,
    is_headline=True,
)
BILLED_GPU_HOURS = Result(
    "billed_gpu_hours",
    "Billed GPU-hours",
    Topic.COST,
    first_of(_in_whole_blocks(ELAPSED_DAYS), BUSY_GPU_HOURS * first_of(_GPUS_IN_NODES / GPU_COUNT, 1)),
    "One run, with lost time, whole nodes and whole blocks.",
)
TOTAL_GPU_HOURS = Result(
    "total_gpu_hours",
    "Total GPU-hours",
    Topic.COST,
    hours_of_all_runs(WITH_CONTINGENCY),
    "All runs as billed, with contingency.",
    summed="any",
    is_headline=True,
)
NODE_HOURS = Result(
    "node_hours",
    "Node-hours",
    Topic.COST,
    TOTAL_GPU_HOURS / GPUS_PER_NODE,
    "The total, as computing centres count it.",
    summed="all",
)
COMPUTE_COST = Result(
    "compute_cost",
    "Compute cost",
    Topic.COST,
    TOTAL_GPU_HOURS * PRICE_PER_GPU_HOUR * SHARE_PAID,
    "The total GPU-hours, after any discount.",
    display=Display.MONEY,
    summed="all",
)
COMPUTE_COST.twin = RENTAL_COST


def _nearest_providers(typed: str, tables: Tables) -> str:
    known = tables["prices"]["provider"].unique(maintain_order=True).to_list()
    return "" if typed in known else offer_nearest(typed, known)


ALTERNATIVES = (Alternatives((PRICE_PER_GPU_HOUR, PROVIDER), only_defaults=True, is_one_way=True),)
_NOT_TYPED = missing(PRICE_PER_GPU_HOUR.typed)
RULES = (
    left_blank(PRICE_PER_GPU_HOUR, _NOT_TYPED & missing(PROVIDER)),
    left_blank(PROVIDER, PRICE_PER_GPU_HOUR.absent & missing(PROVIDER)),
    Rule(
        PROVIDER,
        "error",
        given(PROVIDER) & missing(PRICE_PER_GPU_HOUR),
        "There is no price from {} for {}, {}. Type price_per_gpu_hour, or add a row to the file's prices.",
        (PROVIDER, GPU, PRICING),
        _nearest_providers,
    ),
    warning(
        PROVIDER,
        _NOT_TYPED & (_from_price_book("built_in") > 0),
        "{}'s price of ${} is a built-in example from June 2024. Type a current quote as price_per_gpu_hour.",
        PROVIDER,
        PRICE_PER_GPU_HOUR,
    ),
    no_effect(PRICING, missing(PROVIDER), "a provider"),
    no_effect(DISCOUNT_PERCENT, PRICE_PER_GPU_HOUR.absent & PROVIDER.absent, "a price"),
    no_effect(BILLING_BLOCK_DAYS, missing(GPU_COUNT) & (GPU_COUNT.absent | ~HAS_MODEL), GPU_COUNT.name),
)
