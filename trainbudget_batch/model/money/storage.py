"""Storage, egress and monthly costs, and with them the total cost."""

from trainbudget_batch.formula.tree import Node, first_of, given, larger, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import FILE_CURRENCY, Number, Result, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST, LACKS_POWER
from trainbudget_batch.model.gpus.hardware import CENTRE
from trainbudget_batch.model.money.costs import COMPUTE_COST, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.rules import Assumption, no_effect, warning
from trainbudget_batch.model.time.deadlines import FIRST_DATE, HAS_START_AND_END, MONTHS_OF_LINE
from trainbudget_batch.model.time.months import whole_months
from trainbudget_batch.model.time.walltime import RUNNING_DAYS
from trainbudget_batch.model.work.workload import FIXED_COST, HAS_STORAGE_OR_EGRESS, IS_MONEY_ONLY, MONTHLY_COST

IN_DOLLARS = FILE_CURRENCY.equals("USD")

STORAGE_GB = Number(
    "storage_gb",
    label="Storage",
    topic=Topic.COST,
    meaning="Data and checkpoints. Counted once a row, not once a run.",
    low=0,
    high=1e12,
    quantity=units.GIGABYTES,
    naming="{} GB stored",
)
STORAGE_MONTHS = Number(
    "storage_months",
    label="Storage time",
    topic=Topic.COST,
    meaning="If blank, the elapsed time in whole months, at least 1. Storage alone lasts from its start to its end.",
    low=0,
    high=1_200,
    quantity=units.MONTHS,
    naming="stored {} months",
)
STORAGE_PRICE_PER_GB_MONTH = Number(
    "storage_price_per_gb_month",
    label="Storage price per GB-month",
    topic=Topic.COST,
    meaning="In a file in USD, 0.02 is assumed.",
    low=0,
    high=1_000,
    quantity=units.STORAGE_PRICE,
    display=Display.RATE,
    naming="storage at {}",
    headers="storage price",
)
EGRESS_GB = Number(
    "egress_gb",
    label="Egress",
    topic=Topic.COST,
    meaning="Data taken out of the cloud. Counted once a row.",
    low=0,
    high=1e12,
    quantity=units.GIGABYTES,
    naming="{} GB egress",
)
EGRESS_PRICE_PER_GB = Number(
    "egress_price_per_gb",
    label="Egress price per GB",
    topic=Topic.COST,
    meaning="In a file in USD, 0.08 is assumed.",
    low=0,
    high=1_000,
    quantity=units.EGRESS_PRICE,
    display=Display.RATE,
    naming="egress at {}",
    headers="egress price",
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


STORAGE_COST = Result(
    "storage_cost",
    label="Storage cost",
    topic=Topic.COST,
    formula=STORAGE_GB * STORAGE_MONTHS * STORAGE_PRICE_PER_GB_MONTH,
    meaning="Once a row, not once a run.",
    display=Display.MONEY,
    summed="any",
)
EGRESS_COST = Result(
    "egress_cost",
    label="Egress cost",
    topic=Topic.COST,
    formula=EGRESS_GB * EGRESS_PRICE_PER_GB,
    meaning="Once a row, not once a run.",
    display=Display.MONEY,
    summed="any",
)
RECURRING_COST = Result(
    "recurring_cost",
    label="Recurring cost",
    topic=Topic.COST,
    formula=when(MONTHLY_COST.equals(0), 0, MONTHLY_COST * MONTHS_OF_LINE),
    meaning="The monthly cost, from the row's start to its end.",
    display=Display.MONEY,
    summed="any",
)
TOTAL_COST = Result(
    "total_cost",
    label="Total cost",
    topic=Topic.COST,
    formula=when(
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
    meaning="Compute, electricity, storage, egress, monthly and fixed costs. "
    "Left out, never a part, where a price or the power is missing.",
    display=Display.MONEY,
    summed="all",
    is_headline=True,
)

ASSUMPTIONS = tuple(Assumption(price, assumed, given(price) & missing(price.typed)) for _, price, assumed in _PRICED)
RULES = (
    no_effect(STORAGE_MONTHS, missing(STORAGE_GB), STORAGE_GB.name),
    *(no_effect(price, amount.absent, amount.name) for amount, price, _ in _PRICED),
    *(
        warning(
            amount,
            _lacks_price(amount, price) & ~_IS_GRANTED,
            f"No price is assumed outside USD, so there is no total cost. Give {price.name}.",
        )
        for amount, price, _ in _PRICED
    ),
)
