"""A pool's terms, and what it costs. The ledger settles its use by date.

These formulas are over the columns of one row of the pools table, not over a scenario.
"""

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.tree import Lookup, Node, Type, any_of, first_of, given, missing, one_if, smaller, when
from trainbudget_batch.model import fields, units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import (
    CURRENCY,
    Date,
    Number,
    Result,
    Step,
    Text,
    Topic,
    as_column,
    count,
    differs,
    rate_of,
)
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT, GPUS_PER_NODE
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.time.deadlines import POOL_FIRST_DAY
from trainbudget_batch.model.time.months import START_DATE, days_in_months, prorated_months, whole_months

NAME = Text("name", "This names the pool. It is its centre or GPU if blank.", aliases="pool|cluster")
CENTRE = as_column(hardware.CENTRE, "The pool's scenarios run at this centre, which gives gpu and gpus_per_node.")
GPUS = as_column(GPU_COUNT, "The pool has this many GPUs, with spares. auto takes the size that costs least.")
NODES = count("nodes", "With gpus_per_node, this gives the size.", keyword="auto", aliases="node count|instances")
SPARE_GPUS = Number("spare_gpus", "This many GPUs are held back, and never scheduled.", low=0)
DAYS = Number("days", "The pool is there for this long, from the start.", label="Length")
TERM_MONTHS = count(
    "term_months",
    "Instead of days, the pool lasts this many calendar months. Without a start_date, a month is 365 / 12 days.",
    high=120,
    aliases="contract term|contract length|commitment",
)
START = Date("start_date", "This date is day 0, which all pools share.", aliases="start")
PRICES = {
    way.name: as_column(way, "This is paid for every GPU, spares included, for the whole term.")
    for way in (costs.PRICE_PER_GPU_HOUR, *quotes.OTHER_PRICES)
}
PROVIDER = as_column(costs.PROVIDER, "This provider's price is looked up, as for a scenario.")
PRICING = as_column(costs.PRICING)
PREPAY_PERCENT = Number(
    "prepay_percent",
    "This share of the rent is paid in the first month. The rest is paid evenly over the term.",
    aliases="prepaid|prepayment|upfront",
)
PURCHASE_COST = Number(
    "purchase_cost",
    "An owned cluster costs this. It is cash in the first month, and is depreciated in a straight line.",
    aliases="purchase|purchase price|capex",
)
LIFE_YEARS = Number("life_years", "The purchase is depreciated over this time.", aliases="useful life|lifetime")
RUNNING_COST_PER_MONTH = Number(
    "running_cost_per_month",
    "Power, space and staff cost this for the whole pool.",
    quantity=units.MONTHLY_MONEY,
    aliases="monthly running cost|opex per month|monthly opex",
)
OVERFLOW_PRICE = Number(
    "overflow_price_per_gpu_hour",
    "The GPUs above the pool's size cost this. If blank, a run that lacks GPUs is left out.",
    aliases="overflow|overflow price|overflow rate|burst price",
)
_OWNING = (PURCHASE_COST, LIFE_YEARS, RUNNING_COST_PER_MONTH)
_TERMS = (*PRICES.values(), PROVIDER, PRICING, PREPAY_PERCENT, *_OWNING, OVERFLOW_PRICE)
MONEY_COLUMNS = (*_TERMS, CURRENCY, *(each.currency for each in _TERMS if each.currency))


def _converted(amount: Number) -> Node:
    return amount * fields.rate_in_table(amount)


def _result(name: str, label: str, meaning: str, formula: Node, display: Display = Display.MONEY) -> Result:
    return Topic.COST.result(f"pools.{name}", meaning, formula, label=label, display=display)


def _step(name: str, label: str, meaning: str, formula: Node, display: Display = Display.MONEY) -> Step:
    return Topic.COST.step(f"pools.{name}", meaning, formula, label=label, display=display)


def _flag(name: str, label: str, holds: Node) -> Step:
    return _step(name, label, "It is 1 for yes, and 0 for no.", one_if(holds), Display.WHOLE)


def from_price_book(column: str, type: Type = Type.NUMBER) -> Node:
    keys = {"provider": PROVIDER, "gpu": GPU, "pricing": first_of(PRICING, costs.ON_DEMAND)}
    return Lookup("prices", column, keys, type)


GPUS_IN_NODES = NODES * GPUS_PER_NODE
_TYPED_SIZE = first_of(GPU_COUNT, GPUS_IN_NODES)
_IS_AUTO = ~(_TYPED_SIZE > 0)
"""The table holds auto as 0. Such a pool's figures here are those of one node, and the ledger scales them."""
IS_AUTO = _flag("is_auto", "Has an automatic size", _IS_AUTO)
_SIZE = when(_IS_AUTO, first_of(GPUS_PER_NODE, 1), _TYPED_SIZE)
SIZE = _step("gpus", "GPUs in all", "The pool has this many, spares included.", _SIZE, Display.WHOLE)
_FIRST_DATE = first_of(START, START_DATE) + first_of(Lookup("pools", POOL_FIRST_DAY, {"name": NAME}), 0)
DAYS_OF_TERM = days_in_months(_FIRST_DATE, TERM_MONTHS)
TERM_DAYS = _step("term_days", "Days in all", "The term lasts this long.", first_of(DAYS_OF_TERM, DAYS), Display.EXACT)
_MONTHS = first_of(TERM_MONTHS, prorated_months(_FIRST_DATE, DAYS))
MONTHS = _step("months", "Months in all", "The term lasts this long.", _MONTHS, Display.EXACT)
_NEXT_WHOLE = whole_months(_FIRST_DATE, DAYS)
MONTHS_IF_WHOLE = when(days_in_months(_FIRST_DATE, _NEXT_WHOLE).equals(DAYS), _NEXT_WHOLE)
"""A part of a ramp from the 15th to the 14th is billed whole months, however long each is."""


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
FIRST_RENT = _step("first_rent", "Rent at the first price", "A ramp starts with it.", FLAT_RENT * _FIRST_PRICE_RATIO)
LATER_RENT = _step("later_rent", "Rent at later prices", "A ramp's steps add it.", _LATER_RENT * CONTRACT_RATE)
RENT = _step("rent", "Rent for the term", "It is price × size × term.", first_of(FIRST_RENT + LATER_RENT, FLAT_RENT))
DEPRECIATION = _step(
    "depreciation",
    "Depreciation in the term",
    "The purchase is written off in a straight line, until its life ends.",
    _converted(PURCHASE_COST) * smaller(1, MONTHS / (12 * LIFE_YEARS)),
)
RUNNING_COST = _step(
    "running_cost", "Running costs in the term", "Its months cost this.", MONTHS * _converted(RUNNING_COST_PER_MONTH)
)
COMMITTED_COST = _result(
    "committed_cost",
    "Committed",
    "This is paid whether or not the pool is used: the rent or the depreciation, and any running costs.",
    when(~_IS_AUTO, first_of(first_of(RENT, DEPRECIATION) + first_of(RUNNING_COST, 0), RUNNING_COST)),
)
PRICE = _result(
    "price_per_gpu_hour",
    "Charged per GPU-hour",
    "A scenario in the pool is charged this price.",
    when(_IS_AUTO, RENT, COMMITTED_COST) / (SIZE * first_of(_SIZE_RATIO, 1) * 24 * TERM_DAYS),
    Display.RATE,
)
OVERFLOW_PRICE_USED = _step(
    "overflow_price", "Overflow price", "This is that price, converted.", _converted(OVERFLOW_PRICE), Display.RATE
)
BREAK_EVEN_PERCENT = _result(
    "break_even_percent",
    "Break-even use",
    "Above this use, the commitment costs less than paying the overflow price by the hour.",
    when(OVERFLOW_PRICE > 0, 100 * PRICE / OVERFLOW_PRICE_USED),
    Display.AMOUNT,
)
HAS_PRICE = given(PRICE)
IS_PRICED = _flag("is_priced", "Has a price", HAS_PRICE)
TERMS = (COMMITTED_COST, PRICE, BREAK_EVEN_PERCENT)
"""The results that do not depend on the plan."""

_AT_ONCE = first_of(_converted(PURCHASE_COST), RENT * PREPAY_PERCENT / 100, 0)
PAID_AT_ONCE = _step("paid_at_once", "Cash at once", "This is paid in the first month.", _AT_ONCE)
USES_PRICE_BOOK = given(PROVIDER) & ~any_of(*map(given, PRICES.values()))
_IS_MONTHLY = quotes.any_for("month", PRICES) | (USES_PRICE_BOOK & quotes.any_for("month", LISTED_PRICES))
IS_RENTED_BY_MONTH = _flag("is_rented_by_month", "Has a monthly price", _IS_MONTHLY)
_EXPENSES = (RENT, FIRST_RENT, LATER_RENT, DEPRECIATION, RUNNING_COST)
PAYMENTS = (*_EXPENSES, PAID_AT_ONCE, IS_RENTED_BY_MONTH, OVERFLOW_PRICE_USED)
"""What the ledger needs to date the commitment."""


def _settled(name: str, label: str, meaning: str, display: Display = Display.MONEY) -> Result:
    return _result(name, label, meaning, tree.Const(None), display)


ASKED = _settled("asked_gpu_hours", "GPU-hours asked", "All the work in the pool needs these.", Display.AMOUNT)
USED_COST = _settled("used_cost", "Used", "The hours that the pool holds cost this at its price.")
IDLE_COST = _settled("idle_cost", "Idle", "The rest of the commitment pays for idle GPUs.")
OVERFLOW_GPU_HOURS = _settled(
    "overflow_gpu_hours", "Overflow GPU-hours", "The GPUs in use above the pool's size take these.", Display.AMOUNT
)
OVERFLOW_COST = _settled("overflow_cost", "Overflow cost", "Those hours cost this at the overflow price.")
OVERFLOW_PREMIUM = _settled("overflow_premium", "Premium on overflow", "They cost this much above the pool's price.")
EFFECTIVE_PRICE = _settled(
    "effective_price_per_gpu_hour", "Effective per GPU-hour", "It is the commitment over the hours used.", Display.RATE
)
SETTLED = (ASKED, USED_COST, IDLE_COST, OVERFLOW_GPU_HOURS, OVERFLOW_COST, OVERFLOW_PREMIUM, EFFECTIVE_PRICE)
"""The results that the ledger gives, so they have no formula."""

_OF_CENTRE = {each: Lookup("centres", each.name, {"name": CENTRE}, each.type) for each in (GPU, GPUS_PER_NODE)}
ERRORS = (
    (
        given(CENTRE) & any_of(*(~own.equals(its) for own, its in _OF_CENTRE.items())),
        "The pool's gpu or gpus_per_node is not that of its centre. Leave them blank.",
    ),
    (given(NODES) & missing(GPUS_PER_NODE), "The pool has nodes, and no gpus_per_node. Give that."),
    (
        IS_AUTO.equals(1) & (missing(RENT) | missing(OVERFLOW_PRICE)),
        "auto weighs a rented pool's price against its overflow price. Give both, as price_per_gpu_hour and "
        "overflow_price_per_gpu_hour, or type the pool's size.",
    ),
    (missing(TERM_DAYS), "This row of pools has no days. Give them, or term_months."),
    (
        (GPU_COUNT < GPUS_IN_NODES) | (GPU_COUNT > GPUS_IN_NODES),
        "The pool's gpu_count is not its nodes × gpus_per_node. Keep one of gpu_count and nodes.",
    ),
    (SIZE > GPU_COUNT.high, f"The pool has over {GPU_COUNT.high:,.0f} GPUs, which is the limit. Check its nodes."),
    (differs(DAYS, DAYS_OF_TERM), "The pool's days and term_months disagree. Keep one of them."),
    (
        IS_AUTO.equals(0) & (SIZE - first_of(SPARE_GPUS, 0) < first_of(GPUS_PER_NODE, 1)),
        "The pool has no whole node beside its spares. Raise gpu_count.",
    ),
    (
        missing(GPUS_PER_NODE) & quotes.any_for("node", PRICES),
        "A price for a node needs the node's size. Give the pool gpus_per_node.",
    ),
    (
        any_of(*(differs(FLAT_RENT, rent) for rent in TYPED_RENTS)),
        "The pool has two prices, and they disagree. Keep one of them.",
    ),
    (
        USES_PRICE_BOOK & missing(RENT),
        "No price is listed for this provider, GPU and pricing, or it is for a node of no stated size. "
        "Type the pool's price, or add a row to the file's prices.",
    ),
    (
        given(RENT) & given(PURCHASE_COST),
        "The pool has both a price and a purchase_cost. It is rented or owned: keep one.",
    ),
    (
        # A ramp's price is the mean of its steps, which hides a part of one wrong step.
        any_of(*map(fields.is_beyond_any_price, (PRICE, OVERFLOW_PRICE_USED, when(LATER_RENT > 0, 10 * PRICE)))),
        "A price of the pool is above the maximum of 1,000 a GPU-hour. If it is for a month or a node, name that unit.",
    ),
    (given(PURCHASE_COST) & missing(LIFE_YEARS), "A purchase is depreciated over its life. Give life_years."),
    (
        given(LIFE_YEARS) & missing(PURCHASE_COST),
        "life_years is that of a purchase. Give purchase_cost, or take it out.",
    ),
    (
        (PREPAY_PERCENT > 0) & missing(RENT),
        "prepay_percent is a share of the rent. Give the pool a price, or take it out.",
    ),
    (
        given(OVERFLOW_PRICE) & ~HAS_PRICE,
        "An overflow price needs the pool's own price. Give that, or price_per_gpu_hour: 0 if the pool costs nothing.",
    ),
    (given(PRICING) & missing(PROVIDER), "pricing picks one of a provider's prices. Give provider, or take it out."),
)
"""Terms that make no sense. Each refuses the file, since many figures rest on a pool."""
