"""What a computing centre bills, in its own unit."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables, ZeroWhere
from trainbudget_batch.formula.tree import Lookup, Type, any_of, ceil, given, missing
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Result, Topic
from trainbudget_batch.model.gpus.catalog import card_sizes
from trainbudget_batch.model.gpus.hardware import (
    CENTRE,
    GPU,
    GPUS_PER_NODE,
    NAMED_CENTRE_GPU,
    POOL,
    POOL_CENTRE,
    from_centre,
    from_pool,
)
from trainbudget_batch.model.money.costs import GPUS_HELD, PRICE_PER_GPU_HOUR, TOTAL_GPU_HOURS
from trainbudget_batch.model.rules import Rule, differs, error

NO_CENTRE = "There is no centre named {}."
_NODE = from_centre("gpus_per_node")
_RATE = from_centre("units_per_node_hour") / _NODE
BILLED_UNITS = Result(
    "billed_units",
    label="Billed units",
    topic=Topic.COST,
    formula=TOTAL_GPU_HOURS * _RATE,
    meaning="The total, in the centre's own unit.",
    is_headline=True,
)
BILLING_UNIT = Result(
    "billing_unit",
    label="Billing unit",
    topic=Topic.COST,
    formula=from_centre("unit", Type.TEXT),
    meaning="What the centre counts. Different units are never summed.",
    display=Display.TEXT,
)
UNITS_PER_GPU_HOUR = ZeroWhere(given(PRICE_PER_GPU_HOUR) | given(POOL), _RATE)
"""Work with a price or a pool but no centre runs elsewhere. For other work with no centre, this is unknown."""


def nearest_centres(typed: str, tables: Tables) -> str:
    offer = offer_nearest(typed, tables["centres"]["name"], "`trainbudget catalog centres` lists the names.")
    return f"{offer} For another, add a row to the file's table centres."


_POOL_NODE = from_pool("gpus_per_node")
_NAMES_ITS_GPU = any_of(
    GPU.typed.equals(GPU), *(GPU.typed.equals(name) & GPU.equals(card) for (name, _), card in card_sizes().items())
)
RULES = (
    Rule(CENTRE, "error", given(CENTRE) & missing(_NODE), NO_CENTRE, (CENTRE,), nearest_centres),
    error(
        GPU,
        given(NAMED_CENTRE_GPU) & given(GPU.typed) & ~_NAMES_ITS_GPU,
        "The centre {} has {}, not {}. Leave gpu blank, or give centre only to the rows that run there.",
        CENTRE,
        GPU,
        GPU.typed,
    ),
    error(
        GPUS_PER_NODE,
        differs(_NODE, GPUS_PER_NODE),
        "A node of {} has {} GPUs, not {}. Leave gpus_per_node blank.",
        CENTRE,
        _NODE,
        GPUS_PER_NODE,
    ),
    error(
        CENTRE,
        given(POOL_CENTRE) & ~POOL_CENTRE.equals(CENTRE),
        "The pool with this GPU is at {}, not {}. Change the centre, or add a pool there.",
        POOL_CENTRE,
        CENTRE,
    ),
    error(
        POOL,
        missing(POOL) & (Lookup("largest_pools", "centre_count", {"gpu": GPU}) > 1),
        "The pools with {} are not all at one centre, and which is used changes the bill. Give pool.",
        GPU,
    ),
    error(
        CENTRE,
        given(CENTRE)
        & missing(POOL_CENTRE)
        & (differs(_NODE, _POOL_NODE) | (ceil(GPUS_HELD / _POOL_NODE) * _POOL_NODE > GPUS_HELD)),
        "The pool {} does not hand out GPUs as {} does. Give the pool that centre, instead of gpus_per_node.",
        POOL,
        CENTRE,
    ),
)
