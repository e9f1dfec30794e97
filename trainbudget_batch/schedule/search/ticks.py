"""Time as whole nanoseconds, so that sums are exact and cannot overflow."""

from decimal import Decimal
from functools import lru_cache

SECOND = 10**9
HOUR = 3600 * SECOND
DAY = 24 * HOUR

# Half of the ninth decimal of a day: a smaller difference is float noise.
NOISE = DAY // (2 * 10**9)
# Longer than the noise, so that every run takes up room.
SHORTEST_RUN = SECOND // 1000
_FOREVER_DAYS = 1e300
NEVER = 10**400


@lru_cache(maxsize=16384)
def to_ticks(days: float) -> int:
    # Through the decimal text, so that 0.1 is a tenth and not its binary neighbour.
    numerator, denominator = Decimal(str(min(days, _FOREVER_DAYS))).as_integer_ratio()
    return (2 * numerator * DAY + denominator) // (2 * denominator)


def to_days(ticks: int) -> float:
    return ticks / DAY


def divide_up(amount: int, step: int) -> int:
    return -(-amount // step)


def up_to_hour(ticks: int) -> int:
    return divide_up(ticks - NOISE, HOUR) * HOUR


def near_hour(ticks: int) -> int:
    """For a time that went through a float: a whole hour comes back exactly."""
    return up_to_hour(ticks) if up_to_hour(ticks) - ticks <= NOISE else ticks
