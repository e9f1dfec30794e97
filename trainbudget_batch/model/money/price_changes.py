"""How a relative change of the price reaches each way to give it.

Each way keeps its unit, since a month is billed whole. It has the price to start from, for one GPU-hour and in the
file's currency, and the factor that turns this into the typed figure. A listed price becomes a typed one.
"""

from trainbudget_batch.formula.tree import Const, Node, Term, first_of, when
from trainbudget_batch.model.fields import Number, rate_in_table
from trainbudget_batch.model.gpus.hardware import GPUS_PER_NODE
from trainbudget_batch.model.money import costs, pools, quotes
from trainbudget_batch.model.time.months import DAYS_PER_MONTH

Ways = dict[Number, tuple[Node, Node]]


def _ways(typed: dict[Number, tuple[Node, Node]], listed: Node, is_monthly: Node, hours_a_month: Term) -> Ways:
    ways = {}
    for way, (price, rate) in typed.items():
        unit = quotes.UNITS[way.name]
        size = (GPUS_PER_NODE if unit.scope == "node" else Const(1)) * (hours_a_month if unit.period == "month" else 1)
        takes_listed = (is_monthly if unit.period == "month" else ~is_monthly) & (unit.scope == "gpu")
        ways[way] = (first_of(price * rate / size, when(takes_listed, listed)), size / rate)
    return ways


OF_SCENARIO = _ways(
    {way: (way.typed, way.rate) for way in (costs.PRICE_PER_GPU_HOUR, *quotes.OTHER_PRICES)},
    when(costs.USES_PRICE_BOOK, costs.PRICE_PER_GPU_HOUR),
    costs.IS_MONTHLY,
    24 * DAYS_PER_MONTH,
)
OF_POOL = _ways(
    {way: (way, rate_in_table(way)) for way in pools.PRICES.values()},
    when(pools.USES_PRICE_BOOK, pools.FLAT_RENT / (pools.SIZE * 24 * pools.TERM_DAYS)),
    quotes.any_for("month", pools.LISTED_PRICES),
    24 * pools.TERM_DAYS / pools.MONTHS,
) | {pools.OVERFLOW_PRICE: (pools.OVERFLOW_PRICE_USED, 1 / rate_in_table(pools.OVERFLOW_PRICE))}
