"""Storage and egress, and with them the total cost."""

from trainbudget_batch.formula.tree import Node, Type, ceil, first_of, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.costs import COMPUTE_COST
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.energy import ELECTRICITY_COST
from trainbudget_batch.model.fields import Number, Result, Topic, file_fact
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.rules import Assumption, no_effect, warning

DAYS_PER_MONTH = 30
IN_DOLLARS = file_fact("in_dollars", Type.FLAG)

STORAGE_GB = Number(
    "storage_gb",
    "Storage",
    Topic.COST,
    "Data and checkpoints. Counted once a row, not once a run.",
    0,
    1e12,
    quantity=units.GIGABYTES,
    naming="{} GB stored",
)
STORAGE_MONTHS = Number(
    "storage_months",
    "Storage time",
    Topic.COST,
    "If blank, the elapsed time in whole 30-day months, at least 1.",
    0,
    1_200,
    quantity=units.MONTHS,
    naming="stored {} months",
)
STORAGE_PRICE_PER_GB_MONTH = Number(
    "storage_price_per_gb_month",
    "Storage price per GB-month",
    Topic.COST,
    "In a file in USD, 0.02 is assumed.",
    0,
    1_000,
    quantity=units.STORAGE_PRICE,
    display=Display.RATE,
    naming="storage at {}",
    headers="storage price",
)
EGRESS_GB = Number(
    "egress_gb",
    "Egress",
    Topic.COST,
    "Data taken out of the cloud. Counted once a row.",
    0,
    1e12,
    quantity=units.GIGABYTES,
    naming="{} GB egress",
)
EGRESS_PRICE_PER_GB = Number(
    "egress_price_per_gb",
    "Egress price per GB",
    Topic.COST,
    "In a file in USD, 0.08 is assumed.",
    0,
    1_000,
    quantity=units.EGRESS_PRICE,
    display=Display.RATE,
    naming="egress at {}",
    headers="egress price",
)

_PRICED = ((STORAGE_GB, STORAGE_PRICE_PER_GB_MONTH, 0.02), (EGRESS_GB, EGRESS_PRICE_PER_GB, 0.08))
for _amount, _price, _assumed in _PRICED:
    _price.used_as(when(given(_amount), first_of(_price.typed, when(IN_DOLLARS, _assumed))))
STORAGE_MONTHS.used_as(
    when(given(STORAGE_GB), first_of(STORAGE_MONTHS.typed, larger(1, ceil(ELAPSED_DAYS / DAYS_PER_MONTH)), 1))
)


def _lacks_price(amount: Node, price: Node) -> Node:
    return (amount > 0) & missing(price)


STORAGE_COST = Result(
    "storage_cost",
    "Storage cost",
    Topic.COST,
    STORAGE_GB * STORAGE_MONTHS * STORAGE_PRICE_PER_GB_MONTH,
    "Once a row, not once a run.",
    display=Display.MONEY,
    summed="any",
)
EGRESS_COST = Result(
    "egress_cost",
    "Egress cost",
    Topic.COST,
    EGRESS_GB * EGRESS_PRICE_PER_GB,
    "Once a row, not once a run.",
    display=Display.MONEY,
    summed="any",
)
TOTAL_COST = Result(
    "total_cost",
    "Total cost",
    Topic.COST,
    when(
        ~_lacks_price(STORAGE_GB, STORAGE_PRICE_PER_GB_MONTH) & ~_lacks_price(EGRESS_GB, EGRESS_PRICE_PER_GB),
        COMPUTE_COST + first_of(ELECTRICITY_COST, 0) + first_of(STORAGE_COST, 0) + first_of(EGRESS_COST, 0),
    ),
    "Compute, electricity, storage and egress. Left out, never a part, where a price is missing.",
    display=Display.MONEY,
    summed="all",
    is_headline=True,
)

ASSUMPTIONS = tuple(
    Assumption(price, assumed, IN_DOLLARS & given(amount) & missing(price.typed)) for amount, price, assumed in _PRICED
)
RULES = (
    no_effect(STORAGE_MONTHS, missing(STORAGE_GB), STORAGE_GB.name),
    *(no_effect(price, amount.absent, amount.name) for amount, price, _ in _PRICED),
    *(
        warning(
            amount,
            _lacks_price(amount, price),
            f"No price is assumed outside USD, so there is no total cost. Give {price.name}.",
        )
        for amount, price, _ in _PRICED
    ),
)
