"""The units that a GPU is quoted in: for a GPU or a node, and for an hour or a month."""

from collections.abc import Mapping
from typing import NamedTuple

from trainbudget_batch.formula.tree import Node, any_of, given
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.spelling import MONEY, spell
from trainbudget_batch.model.time.months import DAYS_PER_MONTH


class PriceUnit(NamedTuple):
    """The scope or the period is None where the text does not state it."""

    scope: str | None = None
    period: str | None = None

    @property
    def field_name(self) -> str:
        return f"price_per_{self.scope}_{self.period}"


UNITS = {unit.field_name: unit for unit in (PriceUnit(s, p) for p in ("hour", "month") for s in ("gpu", "node"))}
"""By the name of the field that holds such a price."""
_WORDS = {
    word: unit
    for words, unit in {
        "gpu gpus card": PriceUnit("gpu"),
        "node nodes instance instances server servers machine vm": PriceUnit("node"),
        "hour hourly": PriceUnit(period="hour"),
        "month monthly mth": PriceUnit(period="month"),
        "gpuh gpuhr gpuhour": PriceUnit("gpu", "hour"),
        "nodeh nodehr nodehour": PriceUnit("node", "hour"),
        f"per a an each for one {MONEY}": PriceUnit(),
    }.items()
    for word in words.split()
}
PRICE_WORDS = frozenset(["price", "cost", "rate", "quote", "quoted", "rental", "list"])


def combined(*parts: PriceUnit) -> PriceUnit | None:
    """None if they contradict each other."""
    scopes, periods = {part.scope for part in parts} - {None}, {part.period for part in parts} - {None}
    if len(scopes) > 1 or len(periods) > 1:
        return None
    return PriceUnit(next(iter(scopes), None), next(iter(periods), None))


def unit_named(text: str, *, skip_other_words: bool = False) -> PriceUnit | None:
    """What a header, or the text after a figure, says of the unit. None if it says anything else."""
    words = [word for word in spell(text)[0] if word not in PRICE_WORDS]
    if skip_other_words or all(word in _WORDS for word in words):
        return combined(*(_WORDS[word] for word in words if word in _WORDS))
    return None


def field_of_header(header: str) -> str | None:
    """For a price by the node or the month. `Node hours` names no price, and `Monthly cost` may be any cost."""
    words, unit = set(spell(header)[0]), unit_named(header)
    if unit is None or not (unit.scope == "node" or unit.period == "month"):
        return None
    if "price" in words or (all(unit) and words & {*PRICE_WORDS, MONEY}):
        return PriceUnit(unit.scope or "gpu", unit.period or "hour").field_name
    return None


def per_gpu_hour(name: str, price: Node, gpus_per_node: Node) -> Node:
    """A price in the unit of the field `name`, for one GPU and one hour."""
    unit = UNITS[name]
    price = price / gpus_per_node if unit.scope == "node" else price
    return price / (24 * DAYS_PER_MONTH) if unit.period == "month" else price


def any_for(part: str, prices: Mapping[str, Node]) -> Node:
    """Whether one of these prices, by field name, is given and is for a `node` or for a `month`."""
    return any_of(*(given(price) for name, price in prices.items() if part in UNITS[name]))


PRICE_PER_NODE_HOUR = Topic.COST.number(
    "price_per_node_hour",
    "One node or instance costs this for an hour. With gpus_per_node, it may be typed instead of price_per_gpu_hour.",
    quantity=units.QUOTED_PRICE,
    display=Display.RATE,
    naming="{} a node-hour",
)
PRICE_PER_GPU_MONTH = Topic.COST.number(
    "price_per_gpu_month",
    "One GPU costs this for a month. It needs gpu_count, and whole months are billed unless a billing block is typed.",
    quantity=units.QUOTED_PRICE,
    naming="{} a GPU-month",
)
PRICE_PER_NODE_MONTH = Topic.COST.number(
    "price_per_node_month",
    "One node costs this for a month. It needs gpus_per_node, and is billed like price_per_gpu_month.",
    quantity=units.QUOTED_PRICE,
    naming="{} a node-month",
)
OTHER_PRICES = (PRICE_PER_NODE_HOUR, PRICE_PER_GPU_MONTH, PRICE_PER_NODE_MONTH)
