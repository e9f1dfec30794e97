"""What a computing centre bills, in its own unit."""

from trainbudget_batch.formula.program import ZeroWhere
from trainbudget_batch.formula.tree import Lookup, Type, any_of, ceil, given, missing
from trainbudget_batch.model.fields import Topic, differs
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.catalog import card_sizes
from trainbudget_batch.model.gpus.hardware import CENTRE, GPU, GPUS_PER_NODE, POOL, POOL_CENTRE, from_centre
from trainbudget_batch.model.money.costs import GPUS_HELD, PRICE_PER_GPU_HOUR, TOTAL_GPU_HOURS

NO_CENTRE = "There is no centre named {}. Name one of `trainbudget catalog centres`, or add it to the table centres."
_NODE = from_centre("gpus_per_node")
_RATE = from_centre("units_per_node_hour") / _NODE
BILLED_UNITS = Topic.COST.result(
    "billed_units",
    "The centre bills this much for the row, in its own unit.",
    TOTAL_GPU_HOURS * _RATE,
    is_headline=True,
)
BILLING_UNIT = Topic.COST.result(
    "billing_unit", "The centre bills in this unit. Different units are never summed.", from_centre("unit", Type.TEXT)
)
UNITS_PER_GPU_HOUR = ZeroWhere(given(PRICE_PER_GPU_HOUR) | given(POOL), _RATE)
"""Work with a price or a pool but no centre runs elsewhere. For other work with no centre, this is unknown."""


_POOL_NODE = hardware.from_pool("gpus_per_node")
_NAMES_ITS_GPU = any_of(
    GPU.typed.equals(GPU), *(GPU.typed.equals(name) & GPU.equals(card) for (name, _), card in card_sizes().items())
)
RULES = (
    CENTRE.error(given(CENTRE) & missing(_NODE), NO_CENTRE.format(CENTRE), CENTRE.offer_names),
    GPU.error(
        given(hardware.NAMED_CENTRE_GPU) & given(GPU.typed) & ~_NAMES_ITS_GPU,
        f"The centre {CENTRE} has {GPU}, not {GPU.typed}. "
        "Leave gpu blank, or give centre only to the rows that run there.",
    ),
    GPUS_PER_NODE.error(
        differs(_NODE, GPUS_PER_NODE),
        f"A node of {CENTRE} has {_NODE} GPUs, not {GPUS_PER_NODE}. Leave gpus_per_node blank.",
    ),
    CENTRE.error(
        given(POOL_CENTRE) & ~POOL_CENTRE.equals(CENTRE),
        f"The pool with this GPU is at {POOL_CENTRE}, not {CENTRE}. Change the centre, or add a pool there.",
    ),
    POOL.error(
        missing(POOL) & (Lookup("largest_pools", "centre_count", {"gpu": GPU}) > 1),
        f"The pools with {GPU} are not all at one centre, and which is used changes the bill. Give pool.",
    ),
    CENTRE.error(
        given(CENTRE)
        & missing(POOL_CENTRE)
        & (differs(_NODE, _POOL_NODE) | (ceil(GPUS_HELD / _POOL_NODE) * _POOL_NODE > GPUS_HELD)),
        f"The pool {POOL} does not hand out GPUs as {CENTRE} does. "
        "Give the pool that centre, instead of gpus_per_node.",
    ),
)
