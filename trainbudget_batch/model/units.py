"""The units that a cell or a header may name, each with its size in the field's own unit."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from trainbudget_batch.model.spelling import key


class Bare(Enum):
    """How a bare number is read under a header that names no unit."""

    AS_TYPED = "as typed"
    COUNT = "a million or more is a plain count; less is ambiguous"
    PERCENT = "up to 1 is ambiguous"
    FRACTION = "below 1 is a fraction; 1 is ambiguous"


@dataclass(frozen=True, eq=False)
class Quantity:
    symbol: str = ""
    units: dict[str, float] = field(default_factory=dict)
    """Spellings, separated by |."""
    nouns: str = ""
    """Words that may follow a number or its unit and add nothing, separated by |."""
    bare: Bare = Bare.AS_TYPED
    is_money: bool = False

    @cached_property
    def _sizes(self) -> dict[str, float | None]:
        nouns = ["", *map(key, self.nouns.split("|"))]
        sizes: dict[str, float | None] = dict.fromkeys(nouns)
        for spellings, size in self.units.items():
            sizes |= {key(spelling) + noun: size for spelling in spellings.split("|") for noun in nouns}
        return sizes

    def knows(self, unit_key: str) -> bool:
        return unit_key in self._sizes

    def size_of(self, unit_key: str) -> float | None:
        """None where the words name no unit."""
        return self._sizes[unit_key]


def _multiples(unit: float) -> dict[str, float]:
    return {
        "k|thousand|thousands|000s|000|1e3": 1e3 / unit,
        "m|mm|mn|mil|mio|million|millions|1e6|10^6|x10^6|×10^6": 1e6 / unit,
        "b|bn|bil|g|mrd|billion|billions|1e9|10^9|x10^9|×10^9": 1e9 / unit,
        "t|tn|trn|trillion|trillions|1e12|10^12|x10^12|×10^12": 1e12 / unit,
    }


def _durations(unit: str) -> dict[str, float]:
    """A month is a twelfth of a year of 365 days."""
    day = 86_400
    seconds = {"seconds": 1, "minutes": 60, "hours": 3600, "days": day, "weeks": 7 * day}
    seconds |= {"months": 365 * day // 12, "years": 365 * day}
    return {name: size / seconds[unit] for name, size in seconds.items()}


PLAIN = Quantity(nouns="count|×|x|ratio")
GPUS = Quantity(nouns="gpus|gpu|count|×|x")
BILLIONS = Quantity("B", _multiples(1e9), "parameters|tokens", Bare.COUNT)
TOKENS = Quantity("", _multiples(1), "tokens")
EXAMPLES = Quantity("", _multiples(1), "examples|samples|count")
STEPS = Quantity("", _multiples(1), "steps|count")
TOKEN_RATE = Quantity("", _multiples(1), "tokens/s|tokens/s/gpu|/s")
# A context of 8k is 8,192 tokens.
LENGTH = Quantity("", {"k": 2**10, "m": 2**20}, "tokens")
PERCENT = Quantity("%", {"%": 1, "0-100": 1, "fraction|0-1": 100}, bare=Bare.PERCENT)
UTILIZATION = Quantity("%", PERCENT.units, bare=Bare.FRACTION)
TFLOPS = Quantity(
    "TFLOP/s", {"tflops|tflops/s|tf": 1, "pflops|pflop/s|pflops/s|pf": 1e3, "gflops|gflop/s": 1e-3}, "dense|per gpu"
)
DAYS = Quantity("days", _durations("days"))
BLOCK_DAYS = Quantity("days", DAYS.units | {"months": 365 / 12, "years": 365})
YEARS = Quantity("years", _durations("years"))
MONTHS = Quantity("months", _durations("months"))
SECONDS = Quantity("s", _durations("seconds"))
GPU_HOURS = Quantity("", _multiples(1), "gpu hours|gpuh|hours")
NODE_HOURS = Quantity("", _multiples(1), "node hours|hours")
PF_DAYS = Quantity("", _multiples(1), "pf days")
WATTS = Quantity("W", {"w|watt|watts": 1, "kw|kilowatt|kilowatts": 1e3}, "per gpu")
GIGABYTES = Quantity("GB", {"gb": 1, "mb": 1e-3, "tb": 1e3, "pb": 1e6, "gib": 2**30 / 1e9, "tib": 2**40 / 1e9})
BANDWIDTH = Quantity("GB/s", {"gb/s|GBps": 1, "gbit/s|gbitps|gbit": 1 / 8})
CARBON = Quantity(
    "kg/kWh",
    {
        f"{mass}{gas}/{energy}": size
        for mass, energy, size in (("kg", "kwh", 1), ("g", "kwh", 1e-3), ("t", "mwh", 1), ("kg", "mwh", 1e-3))
        for gas in ("", "co2", "co2e", "co2eq")
    },
)
MONEY = Quantity("", _multiples(1), is_money=True)
HOURLY_PRICE = Quantity(nouns="/h|/gpu h|/gpu/h|/gpuh|/h/gpu|an hour|/gpu|gpu h", is_money=True)
QUOTED_PRICE = Quantity("", {"k": 1e3}, is_money=True)
"""What such a price is for is read apart, in read/fields/quotes.py."""
MONTHLY_MONEY = Quantity("", _multiples(1), "/month|a month", is_money=True)
HOURS = Quantity("h", _durations("hours"))
ENERGY_PRICE = Quantity("", {"/kwh": 1, "/mwh": 1e-3}, is_money=True)
STORAGE_PRICE = Quantity("", {"/gb month|/gb/month": 1, "/tb month|/tb/month": 1e-3}, is_money=True)
EGRESS_PRICE = Quantity("", {"/gb": 1, "/tb": 1e-3}, is_money=True)
