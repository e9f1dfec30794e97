"""Storage, egress and monthly costs, and with them the total cost."""

from trainbudget_batch.formula.tree import Node, first_of, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.fields import FILE_CURRENCY, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST, LACKS_POWER
from trainbudget_batch.model.gpus.hardware import CENTRE
from trainbudget_batch.model.money.costs import COMPUTE_COST, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.rules import Assumption
from trainbudget_batch.model.time.deadlines import FIRST_DATE, HAS_START_AND_END, MONTHS_OF_LINE
from trainbudget_batch.model.time.months import whole_months
from trainbudget_batch.model.time.walltime import RUNNING_DAYS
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
    label="Storage price per GB-month",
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
    quantity=units.EGRESS_PRICE,
    naming="egress at {}",
    aliases="egress price",
)

_PRICED = ((STORAGE_GB, STORAGE_PRICE_PER_GB_MONTH, 0.02), (EGRESS_GB, EGRESS_PRICE_PER_GB, 0.08))
_IS_GRANTED = given(CENTRE) & missing(PRICE_PER_GPU_HOUR)
for _amount, _price, _assumed in _PRICED:
    _price.used_as(when(given(_amount), first_of(_price.own, when(IN_DOLLARS & ~_IS_GRANTED, _assumed))))
HAS_STORAGE_OR_EGRESS.define(given(STORAGE_GB.typed) | given(EGRESS_GB.typed))
_OWN_MONTHS = when(IS_MONEY_ONLY & (missing(FIXED_COST) | HAS_START_AND_END), MONTHS_OF_LINE)
_MONTHS_OF_RUN = larger(1, whole_months(FIRST_DATE, RUNNING_DAYS))
STORAGE_MONTHS.used_as(when(given(STORAGE_GB), first_of(STORAGE_MONTHS.typed, _OWN_MONTHS, _MONTHS_OF_RUN, 1)))


def _lacks_price(amount: Node, price: Node) -> Node:
    return (amount > 0) & missing(price)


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
        ~_lacks_price(STORAGE_GB, STORAGE_PRICE_PER_GB_MONTH)
        & ~_lacks_price(EGRESS_GB, EGRESS_PRICE_PER_GB)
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

ASSUMPTIONS = tuple(Assumption(price, assumed, given(price) & missing(price.typed)) for _, price, assumed in _PRICED)
RULES = (
    STORAGE_MONTHS.has_no_effect(missing(STORAGE_GB), without=STORAGE_GB.name),
    *(price.has_no_effect(amount.absent, without=amount.name) for amount, price, _ in _PRICED),
    *(
        amount.warning(
            _lacks_price(amount, price) & ~_IS_GRANTED,
            f"No price is assumed outside USD, so there is no total cost. Give {price.name}.",
        )
        for amount, price, _ in _PRICED
    ),
)
