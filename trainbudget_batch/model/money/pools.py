"""What a pool costs. The ledger settles its use by date.

These formulas are over the columns of one row of the pools table, not over a scenario.
"""

from trainbudget_batch.formula.tree import Const, Lookup, Node, Type, any_of, first_of, given, one_if, smaller, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import (
    CURRENCY,
    JUST_ABOVE_ZERO,
    Date,
    Number,
    Result,
    Step,
    Text,
    Topic,
    as_column,
    rate_in_table,
    rate_of,
)
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT, GPUS_PER_NODE
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.time.deadlines import POOL_FIRST_DAY
from trainbudget_batch.model.time.months import START_DATE, days_in_months, prorated_months


def _number(
    name: str, label: str, meaning: str, low: float, high: float, quantity: units.Quantity, headers: str = ""
) -> Number:
    is_whole = quantity in (units.GPUS, units.PLAIN, units.MONTHS)
    display = Display.MONEY if quantity.is_money else Display.WHOLE if is_whole else Display.EXACT
    return Number(
        name,
        label=label,
        topic=Topic.HARDWARE,
        meaning=meaning,
        low=low,
        high=high,
        quantity=quantity,
        display=Display.RATE if quantity is units.HOURLY_PRICE else display,
        headers=headers,
    )


SPARE_GPUS = _number("spare_gpus", "Spare GPUs", "Held back, and never scheduled.", 0, 1_000_000, units.GPUS)
DAYS = _number("days", "Length", "How long the pool is there, from the start.", JUST_ABOVE_ZERO, 3_650, units.DAYS)
START = Date(
    "start_date", label="Start date", topic=Topic.HARDWARE, meaning="Day 0, which all pools share.", headers="start"
)
GPUS = as_column(GPU_COUNT, "Its size, with spares. auto takes the size at which the plan costs least.")
NODES = _number(
    "nodes", "Nodes", "Instead of gpu_count. Needs gpus_per_node.", 1, 1_000_000, units.PLAIN, "node count|instances"
)
NODES.keyword = GPUS.keyword
TERM_MONTHS = _number(
    "term_months",
    "Term",
    "Instead of days. Calendar months from its first day; without a start_date, a month is 365 / 12 days.",
    1,
    120,
    units.MONTHS,
    "contract term|contract length|commitment",
)
PRICES = {
    way.name: as_column(way, "Paid for every GPU, spares included, for the whole term.")
    for way in (costs.PRICE_PER_GPU_HOUR, *quotes.OTHER_PRICES)
}
CENTRE = as_column(hardware.CENTRE, "Gives gpu and gpus_per_node, and is the centre of the scenarios in the pool.")
PROVIDER = as_column(costs.PROVIDER, "Looks the pool's price up, as for a scenario.")
PRICING = as_column(costs.PRICING)
PREPAY_PERCENT = _number(
    "prepay_percent",
    "Prepay",
    "Of the rent, paid in the first month. The rest is paid evenly over the term.",
    0,
    100,
    units.PERCENT,
    "prepaid|prepayment|upfront",
)
PURCHASE_COST = _number(
    "purchase_cost",
    "Purchase cost",
    "Of an owned cluster: cash in the first month, and depreciated in a straight line.",
    0,
    1e13,
    units.MONEY,
    "purchase|purchase price|capex",
)
LIFE_YEARS = _number(
    "life_years", "Life", "Over which the purchase is depreciated.", 0.1, 50, units.YEARS, "useful life|lifetime"
)
RUNNING_COST_PER_MONTH = _number(
    "running_cost_per_month",
    "Running cost per month",
    "Power, space and staff of the whole pool.",
    0,
    1e12,
    units.MONTHLY_MONEY,
    "monthly running cost|opex per month|monthly opex",
)
OVERFLOW_PRICE = _number(
    "overflow_price_per_gpu_hour",
    "Overflow price per GPU-hour",
    "What the GPUs above the pool's size cost. If blank, a run that lacks GPUs is left out.",
    0,
    1_000,
    units.HOURLY_PRICE,
    "overflow|overflow price|overflow rate|burst price",
)
_AMOUNTS = (*PRICES.values(), PURCHASE_COST, RUNNING_COST_PER_MONTH, OVERFLOW_PRICE)
MONEY_COLUMNS = (
    *PRICES.values(), PROVIDER, PRICING, PREPAY_PERCENT, PURCHASE_COST, LIFE_YEARS, RUNNING_COST_PER_MONTH,
    OVERFLOW_PRICE, CURRENCY, *(each.currency for each in _AMOUNTS if each.currency),
)  # fmt: skip


def _converted(amount: Number) -> Node:
    return amount * rate_in_table(amount)


def _result(
    name: str, label: str, formula: Node, meaning: str, display: Display = Display.MONEY, kind: type[Result] = Result
) -> Result:
    unit = "%" if name.endswith("percent") else ""
    return kind(
        f"pools.{name}", label=label, topic=Topic.COST, formula=formula, meaning=meaning, display=display, unit=unit
    )


def _step(name: str, label: str, formula: Node, meaning: str, display: Display = Display.MONEY) -> Result:
    return _result(name, label, formula, meaning, display, Step)


def from_price_book(column: str, type: Type = Type.NUMBER) -> Node:
    keys = {"provider": PROVIDER, "gpu": GPU, "pricing": first_of(PRICING, costs.ON_DEMAND)}
    return Lookup("prices", column, keys, type)


GPUS_IN_NODES = NODES * GPUS_PER_NODE
_TYPED_SIZE = first_of(GPU_COUNT, GPUS_IN_NODES)
_IS_AUTO = ~(_TYPED_SIZE > 0)
"""The table holds auto as 0. Such a pool's figures here are those of one node, and the ledger scales them."""
IS_AUTO = _step("is_auto", "Has an automatic size", one_if(_IS_AUTO), "1 or 0.", Display.WHOLE)
SIZE = _step(
    "gpus", "GPUs in all", when(_IS_AUTO, first_of(GPUS_PER_NODE, 1), _TYPED_SIZE), "With its spares.", Display.WHOLE
)
NAME = Text("name", label="Name", topic=Topic.HARDWARE, meaning="Its centre or GPU if blank.", headers="pool|cluster")
_FIRST_DATE = first_of(START, START_DATE) + first_of(Lookup("pools", POOL_FIRST_DAY, {"name": NAME}), 0)
DAYS_OF_TERM = days_in_months(_FIRST_DATE, TERM_MONTHS)
TERM_DAYS = _step("term_days", "Days in all", first_of(DAYS_OF_TERM, DAYS), "Of the term.", Display.EXACT)
MONTHS = _step(
    "months", "Months in all", first_of(TERM_MONTHS, prorated_months(_FIRST_DATE, DAYS)), "Of the term.", Display.EXACT
)


def _rent(name: str, price: Node, gpus_per_node: Node) -> Node:
    unit = quotes.UNITS[name]
    size = SIZE / gpus_per_node if unit.scope == "node" else SIZE
    return price * size * (MONTHS if unit.period == "month" else 24 * TERM_DAYS)


TYPED_RENTS = [_rent(name, _converted(price), GPUS_PER_NODE) for name, price in PRICES.items()]
LISTED_RATE = rate_of(from_price_book("currency", Type.TEXT))
LISTED_PRICES = {name: from_price_book(name) * LISTED_RATE for name in PRICES}
LISTED_NODE = from_price_book("gpus_per_node")
_LISTED_RENTS = [_rent(name, price, first_of(LISTED_NODE, GPUS_PER_NODE)) for name, price in LISTED_PRICES.items()]
FLAT_RENT = first_of(*TYPED_RENTS, *_LISTED_RENTS)
OF_RAMP = ("ramp_size_ratio", "ramp_first_price_ratio", "ramp_later_rent")
"""Worked out for a pool with a ramp: its GPU-hours and the time at its first price, each over those of a flat pool of
its first size; and the rent at its later prices, in their currency."""
SEGMENTS = "ramp_segments"
"""A column that lists each part of a ramp: its `start`, `days`, `gpus` and `rent`, `by_month` and `priced_at_step`."""
_SIZE_RATIO, _FIRST_PRICE_RATIO, _LATER_RENT = (Lookup("pools", column, {"name": NAME}) for column in OF_RAMP)
CONTRACT_RATE = rate_of(first_of(*(way.currency for way in PRICES.values() if way.currency), CURRENCY))
FIRST_RENT = _step("first_rent", "Rent at the first price", FLAT_RENT * _FIRST_PRICE_RATIO, "Of a ramp.")
LATER_RENT = _step("later_rent", "Rent at later prices", _LATER_RENT * CONTRACT_RATE, "Of a ramp.")
RENT = _step("rent", "Rent for the term", first_of(FIRST_RENT + LATER_RENT, FLAT_RENT), "Price × size × term.")
DEPRECIATION = _step(
    "depreciation",
    "Depreciation in the term",
    _converted(PURCHASE_COST) * smaller(1, MONTHS / (12 * LIFE_YEARS)),
    "In a straight line, until the life ends.",
)
RUNNING_COST = _step(
    "running_cost", "Running costs in the term", MONTHS * _converted(RUNNING_COST_PER_MONTH), "For all months."
)
COMMITTED_COST = _result(
    "committed_cost",
    "Committed",
    when(~_IS_AUTO, first_of(first_of(RENT, DEPRECIATION) + first_of(RUNNING_COST, 0), RUNNING_COST)),
    "Paid whether or not the pool is used: price × size × term, or depreciation, and any running costs.",
)
PRICE = _result(
    "price_per_gpu_hour",
    "Charged per GPU-hour",
    when(_IS_AUTO, RENT, COMMITTED_COST) / (SIZE * first_of(_SIZE_RATIO, 1) * 24 * TERM_DAYS),
    "What a scenario in the pool is charged.",
    Display.RATE,
)
OVERFLOW_PRICE_USED = _step(
    "overflow_price", "Overflow price", _converted(OVERFLOW_PRICE), "In the file's currency.", Display.RATE
)
BREAK_EVEN_PERCENT = _result(
    "break_even_percent",
    "Break-even use",
    when(OVERFLOW_PRICE > 0, 100 * PRICE / OVERFLOW_PRICE_USED),
    "The use above which the commitment costs less than paying the overflow price by the hour.",
    Display.AMOUNT,
)
HAS_PRICE = given(PRICE)
IS_PRICED = _step("is_priced", "Has a price", one_if(HAS_PRICE), "1 or 0.", Display.WHOLE)
TERMS = (COMMITTED_COST, PRICE, BREAK_EVEN_PERCENT)
"""The results that do not depend on the plan."""

PAID_AT_ONCE = _step(
    "paid_at_once",
    "Cash at once",
    first_of(_converted(PURCHASE_COST), RENT * PREPAY_PERCENT / 100, 0),
    "In the first month.",
)
_IS_QUOTED = any_of(*map(given, PRICES.values()))
USES_PRICE_BOOK = given(PROVIDER) & ~_IS_QUOTED
IS_RENTED_BY_MONTH = _step(
    "is_rented_by_month",
    "Has a monthly price",
    one_if(quotes.any_for("month", PRICES) | (USES_PRICE_BOOK & quotes.any_for("month", LISTED_PRICES))),
    "1 or 0.",
    Display.WHOLE,
)
PAYMENTS = (
    RENT,
    FIRST_RENT,
    LATER_RENT,
    DEPRECIATION,
    RUNNING_COST,
    PAID_AT_ONCE,
    IS_RENTED_BY_MONTH,
    OVERFLOW_PRICE_USED,
)
"""What the ledger needs to date the commitment."""


def _settled(name: str, label: str, meaning: str, display: Display = Display.MONEY) -> Result:
    return _result(name, label, Const(None), meaning, display)


ASKED = _settled("asked_gpu_hours", "GPU-hours asked", "Of all the work in the pool.", Display.AMOUNT)
USED_COST = _settled("used_cost", "Used", "The hours that the pool holds, at its price.")
IDLE_COST = _settled("idle_cost", "Idle", "The rest of the commitment.")
OVERFLOW_GPU_HOURS = _settled(
    "overflow_gpu_hours", "Overflow GPU-hours", "Of the GPUs in use above its size, at each moment.", Display.AMOUNT
)
OVERFLOW_COST = _settled("overflow_cost", "Overflow cost", "Those hours at the overflow price.")
OVERFLOW_PREMIUM = _settled(
    "overflow_premium",
    "Premium on overflow",
    "What those hours cost above the pool's price, which its lines are charged.",
)
EFFECTIVE_PRICE = _settled(
    "effective_price_per_gpu_hour", "Effective per GPU-hour", "The commitment over the hours used.", Display.RATE
)
SETTLED = (ASKED, USED_COST, IDLE_COST, OVERFLOW_GPU_HOURS, OVERFLOW_COST, OVERFLOW_PREMIUM, EFFECTIVE_PRICE)
"""The results that the ledger gives, so they have no formula."""
