"""Storage, egress and monthly costs, and with them the total cost."""

from collections.abc import Iterator

from trainbudget_batch.formula.tree import Node, Type, first_of, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.fields import FILE_CURRENCY, Number, Rule, Topic, file_fact
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST, LACKS_POWER
from trainbudget_batch.model.gpus.hardware import CENTRE
from trainbudget_batch.model.money.costs import COMPUTE_COST, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.time.deadlines import (
    DEADLINE_DAYS,
    EARLIEST_DAY,
    FIRST_DATE,
    HAS_START_AND_END,
    MONTHS_OF_LINE,
    STRETCH_OF_LINE,
)
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.time.months import days_in_months, whole_months
from trainbudget_batch.model.time.scheduled import DAYS_NOW
from trainbudget_batch.model.work.workload import FIXED_COST, HAS_STORAGE_OR_EGRESS, IS_MONEY_ONLY, MONTHLY_COST

IN_DOLLARS = FILE_CURRENCY.equals("USD")

STORAGE_GB = Topic.COST.number(
    "storage_gb",
    "The row stores this much data and checkpoints. It counts once, however many runs the row has.",
    naming="{} GB stored",
)
STORAGE_MONTHS = Topic.COST.number(
    "storage_months",
    "The storage is kept this long. If blank, it is the run's whole months, or for storage alone its start to its end.",
    label="Storage time",
    high=1_200,
    naming="stored {} months",
)
STORAGE_PRICE_PER_GB_MONTH = Topic.COST.number(
    "storage_price_per_gb_month",
    "Storing one GB for a month costs this. In a file in USD, 0.02 is assumed.",
    assumed=0.02,
    quantity=units.STORAGE_PRICE,
    naming="storage at {}",
    aliases="storage price",
)
EGRESS_GB = Topic.COST.number(
    "egress_gb",
    "The row takes this much data out of the cloud. It counts once, however many runs the row has.",
    naming="{} GB egress",
)
EGRESS_PRICE_PER_GB = Topic.COST.number(
    "egress_price_per_gb",
    "Taking one GB out costs this. In a file in USD, 0.08 is assumed.",
    assumed=0.08,
    quantity=units.EGRESS_PRICE,
    naming="egress at {}",
    aliases="egress price",
)

_PRICES = {STORAGE_GB: STORAGE_PRICE_PER_GB_MONTH, EGRESS_GB: EGRESS_PRICE_PER_GB}
IS_REQUEST = file_fact("is_request", Type.FLAG)
"""Whether the file has a centre and no prices."""
_IS_GRANTED = (given(CENTRE) | IS_REQUEST) & missing(PRICE_PER_GPU_HOUR)
for _amount, _price in _PRICES.items():
    _price.used_as(when(given(_amount), first_of(_price.own, when(IN_DOLLARS & ~_IS_GRANTED, _price.assumed))))
_LACKS_PRICE = {amount: (amount > 0) & missing(price) for amount, price in _PRICES.items()}
HAS_STORAGE_OR_EGRESS.define(given(STORAGE_GB.typed) | given(EGRESS_GB.typed))
_OWN_MONTHS = when(IS_MONEY_ONLY & (missing(FIXED_COST) | HAS_START_AND_END), MONTHS_OF_LINE)


def _months_begun(days: Node) -> Node:
    return larger(1, whole_months(FIRST_DATE, days))


_MONTHS_OF_RUN = _months_begun(ELAPSED_DAYS)
STORAGE_MONTHS.used_as(when(given(STORAGE_GB), first_of(STORAGE_MONTHS.typed, _OWN_MONTHS, _MONTHS_OF_RUN, 1)))
_STRETCH_OF_RUN = first_of(when(missing(STORAGE_MONTHS.typed), _months_begun(DAYS_NOW)) / _MONTHS_OF_RUN, 1)
"""The assumed months of storage of a run at the length that progress has given it, against the planned ones."""
STRETCH_OF_STORAGE = when(missing(STORAGE_MONTHS.typed) & given(_OWN_MONTHS), STRETCH_OF_LINE, _STRETCH_OF_RUN)
HAS_OWN_MONTHS = given(STORAGE_MONTHS.typed) | given(MONTHLY_COST)
_DAYS_STORED = when(IS_MONEY_ONLY, days_in_months(FIRST_DATE, STORAGE_MONTHS.typed))
LAST_DAY = first_of(DEADLINE_DAYS, first_of(EARLIEST_DAY, 0) + _DAYS_STORED)
"""Of a line whose end needs no schedule."""

STORAGE_COST = Topic.COST.result(
    "storage_cost",
    "The row's storage costs this, however many runs it has.",
    STORAGE_GB * STORAGE_MONTHS * STORAGE_PRICE_PER_GB_MONTH,
    summed="any",
)
EGRESS_COST = Topic.COST.result(
    "egress_cost",
    "The row's egress costs this, however many runs it has.",
    EGRESS_GB * EGRESS_PRICE_PER_GB,
    summed="any",
)
RECURRING_COST = Topic.COST.result(
    "recurring_cost",
    "The monthly cost comes to this, from the row's start to its end.",
    when(MONTHLY_COST.equals(0), 0, MONTHLY_COST * MONTHS_OF_LINE),
    summed="any",
)
TOTAL_COST = Topic.COST.result(
    "total_cost",
    "This adds up compute, electricity, storage, egress, monthly and fixed costs. "
    "It is left out where a price or the power is missing.",
    when(
        ~_LACKS_PRICE[STORAGE_GB]
        & ~_LACKS_PRICE[EGRESS_GB]
        & (missing(MONTHLY_COST) | given(RECURRING_COST))
        & (IS_MONEY_ONLY | ~LACKS_POWER),
        COMPUTE_COST
        + first_of(ELECTRICITY_COST, 0)
        + first_of(STORAGE_COST, 0)
        + first_of(EGRESS_COST, 0)
        + first_of(RECURRING_COST, 0)
        + first_of(FIXED_COST, 0),
    ),
    summed="all",
    is_headline=True,
)


def _rules_of(amount: Number, price: Number) -> Iterator[Rule]:
    yield price.has_no_effect(amount.absent, without=amount.name)
    unpriced = f"No price is assumed outside USD, so there is no total cost. Give {price.name}."
    yield amount.warning(_LACKS_PRICE[amount] & ~_IS_GRANTED, unpriced)
    yield amount.error(
        IS_MONEY_ONLY & (MONTHLY_COST > 0) & (amount > 0) & missing(price.typed),
        f"The monthly cost may already pay for this. Give {price.name} as 0 if it does, or else as the price.",
    )


RULES = (
    STORAGE_MONTHS.has_no_effect(missing(STORAGE_GB), without=STORAGE_GB.name),
    *(rule for amount, price in _PRICES.items() for rule in _rules_of(amount, price)),
)
