"""The kinds of quantity: the units that a cell or a header may name, and the range and display that are usual."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.spelling import key

JUST_ABOVE_ZERO = 1e-9
"""The low end of a range that leaves out zero. Anything smaller could overflow a division."""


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
    """Spellings, separated by |, with the size of that unit in the field's own."""
    nouns: str = ""
    """Words that may follow a number or its unit and add nothing, separated by |."""
    bare: Bare = Bare.AS_TYPED
    low: float = 0
    high: float = 1e12
    display: Display = Display.EXACT

    @property
    def is_money(self) -> bool:
        return self.display.is_money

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


PLAIN = Quantity(nouns="count|×|x|ratio", high=1_000_000)
GPUS = Quantity(nouns="gpus|gpu|count|×|x", low=1, high=1_000_000, display=Display.WHOLE)
BILLIONS = Quantity("B", _multiples(1e9), "parameters|tokens", Bare.COUNT, low=0.001, high=100_000)
TOKENS = Quantity("", _multiples(1), "tokens", low=1)
EXAMPLES = Quantity("", _multiples(1), "examples|samples|count", low=1, high=1e13)
STEPS = Quantity("", _multiples(1), "steps|count")
TOKEN_RATE = Quantity("", _multiples(1), "tokens/s|tokens/s/gpu|/s", low=JUST_ABOVE_ZERO, high=1e9)
# A context of 8k is 8,192 tokens.
LENGTH = Quantity("", {"k": 2**10, "m": 2**20}, "tokens", low=1, high=100_000_000, display=Display.WHOLE)
PERCENT = Quantity("%", {"%": 1, "0-100": 1, "fraction|0-1": 100}, bare=Bare.PERCENT, high=100)
UTILIZATION = Quantity("%", PERCENT.units, bare=Bare.FRACTION, low=1, high=100, display=Display.AMOUNT)
_FLOP_RATES = {"tflops|tflops/s|tf": 1, "pflops|pflop/s|pflops/s|pf": 1e3, "gflops|gflop/s": 1e-3}
TFLOPS = Quantity("TFLOP/s", _FLOP_RATES, "dense|per gpu", low=0.001, high=100_000)
DAYS = Quantity("days", _durations("days"), low=JUST_ABOVE_ZERO, high=3_650)
YEARS = Quantity("years", _durations("years"), low=0.1, high=50)
MONTHS = Quantity("months", _durations("months"))
HOURS = Quantity("h", _durations("hours"))
SECONDS = Quantity("s", _durations("seconds"))
GPU_HOURS = Quantity("", _multiples(1), "gpu hours|gpuh|hours")
NODE_HOURS = Quantity("", _multiples(1), "node hours|hours")
PF_DAYS = Quantity("", _multiples(1), "pf days")
WATTS = Quantity("W", {"w|watt|watts": 1, "kw|kilowatt|kilowatts": 1e3}, "per gpu", high=10_000)
GIGABYTES = Quantity("GB", {"gb": 1, "mb": 1e-3, "tb": 1e3, "pb": 1e6, "gib": 2**30 / 1e9, "tib": 2**40 / 1e9})
BANDWIDTH = Quantity("GB/s", {"gb/s|GBps": 1, "gbit/s|gbitps|gbit": 1 / 8}, low=JUST_ABOVE_ZERO, high=100_000)
_INTENSITIES = {"kg{}/kwh": 1, "g{}/kwh": 1e-3, "t{}/mwh": 1, "kg{}/mwh": 1e-3}
_GASES = ("", "co2", "co2e", "co2eq")
CARBON = Quantity("kg/kWh", {unit.format(gas): size for unit, size in _INTENSITIES.items() for gas in _GASES}, high=2)
MONEY = Quantity("", _multiples(1), high=1e13, display=Display.MONEY)
MONTHLY_MONEY = Quantity("", _multiples(1), "/month|a month", display=Display.MONEY)
HOURLY_PRICE = Quantity(nouns="/h|/gpu h|/gpu/h|/gpuh|/h/gpu|an hour|/gpu|gpu h", high=1e6, display=Display.RATE)
QUOTED_PRICE = Quantity("", {"k": 1e3}, high=1e11, display=Display.MONEY)
"""What such a price is for is read apart, in read/fields/quotes.py."""
ENERGY_PRICE = Quantity(
    "", {"/kwh": 1, "/mwh": 1e-3, "c/kwh|¢/kwh|ct/kwh|cents/kwh": 0.01}, high=1e6, display=Display.RATE
)
STORAGE_PRICE = Quantity("", {"/gb month|/gb/month": 1, "/tb month|/tb/month": 1e-3}, high=1e6, display=Display.RATE)
EGRESS_PRICE = Quantity("", {"/gb": 1, "/tb": 1e-3}, high=1e6, display=Display.RATE)

_BY_ENDING = {
    "gpus": GPUS,
    "gpu_count": GPUS,
    "gpu_hours": GPU_HOURS,
    "node_hours": NODE_HOURS,
    "price_per_gpu_hour": HOURLY_PRICE,
    "cost": MONEY,
    "percent": PERCENT,
    "b": BILLIONS,
    "gb": GIGABYTES,
    "tflops": TFLOPS,
    "w": WATTS,
    "seconds": SECONDS,
    "hours": HOURS,
    "days": DAYS,
    "months": MONTHS,
    "years": YEARS,
}


def of_name(name: str) -> Quantity:
    """The quantity of a field whose name ends in its unit."""
    return next((quantity for ending, quantity in _BY_ENDING.items() if f"_{name}".endswith(f"_{ending}")), PLAIN)
