"""A plan's one calendar: days from its start, as dates, months and quarters."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from trainbudget_batch.errors import InputError
from trainbudget_batch.model.display import DAY_ZERO
from trainbudget_batch.model.time.months import DAYS_PER_MONTH, MOST_DAYS, day_of

Floats = NDArray[np.float64]
Period = Literal["month", "quarter"]
NOISE = 1e-9
"""In days. A smaller difference is a rounding error."""
_MOST_MONTHS = 2_400
"""The last month takes whatever lies beyond it."""
_LAST_DATED_DAY = 1_000_000
"""A later day has no date, since it may be past the year 9999."""


@dataclass(frozen=True)
class Calendar:
    """Months are calendar months if there is a start date, and otherwise 365 / 12 days."""

    start: datetime.date | None = None

    @classmethod
    def from_serial(cls, serial: object) -> "Calendar":
        """From the start date as a spreadsheet counts it, if there is one."""
        return cls(DAY_ZERO + datetime.timedelta(days=serial) if isinstance(serial, float) else None)

    @property
    def serial(self) -> int:
        return (self.start - DAY_ZERO).days if self.start else 0

    def day_of(self, moment: str, place: str) -> float:
        """The day that a typed date or day stands for."""
        day = day_of(moment, self.start)
        if day is None:
            raise InputError(f"{place}: A date needs a start to count from. Give a start_date, or write a day.")
        if day > MOST_DAYS:
            raise InputError(f"{place}: {moment} is {day:,.0f} days from the start. Give a date within ten years.")
        return day

    def date_of(self, day: float | None, is_end: bool = False) -> datetime.date | None:
        """What ends at midnight ends on the day before."""
        if self.start is None or day is None or day > _LAST_DATED_DAY:
            return None
        return self.start + datetime.timedelta(days=math.floor(abs(day - NOISE) if is_end else day + NOISE))

    def date_columns(self, prefix: str = "") -> list[pl.Expr]:
        """`start_date` and `end_date`, from `start_day` and `end_day`. Nothing without a start date."""
        days = {"start": pl.col(f"{prefix}start_day") + NOISE, "end": (pl.col(f"{prefix}end_day") - NOISE).abs()}
        whole = {edge: pl.when(day <= _LAST_DATED_DAY).then(day.floor()).cast(pl.Int64) for edge, day in days.items()}
        return [
            (pl.lit(self.start) + pl.duration(days=day)).alias(f"{prefix}{edge}_date")
            for edge, day in whole.items()
            if self.start
        ]

    def words(self, day: float, is_end: bool = False) -> str:
        return str(self.date_of(day, is_end) or f"day {rounded_up(day)}")

    @cached_property
    def month_starts(self) -> Floats:
        """In days from the start. The first is below 0 if the plan starts within a month."""
        months = np.arange(_MOST_MONTHS)
        if self.start is None:
            return months.astype(np.float64) * DAYS_PER_MONTH
        firsts = (np.datetime64(self.start, "M") + months).astype("datetime64[D]")
        return np.asarray(firsts - np.datetime64(self.start), dtype=np.float64)

    def month_at(self, days: ArrayLike) -> Floats:
        """Months since the first month began, with a part of a month prorated."""
        return np.interp(np.asarray(days, np.float64), self.month_starts, np.arange(_MOST_MONTHS))

    def contract_month_at(self, days: Floats, since: Floats) -> Floats:
        """As `month_at`, but from the 15th to the 15th is just one month too, for a contract that runs `since` a 15th.

        The days before the 15th are the same share of every month as of the contract's first.
        """
        (share, month), (of_first, first) = (np.modf(self.month_at(each)) for each in (days, since))
        lengths = np.diff(self.month_starts, append=self.month_starts[-1] + DAYS_PER_MONTH)
        length, day = lengths[month.astype(int)], of_first * lengths[first.astype(int)]
        turn = np.where(day < length - NOISE, day, length - 1) / length
        before, after = np.minimum(share / np.maximum(turn, NOISE), 1), np.maximum(share - turn, 0) / (1 - turn)
        return np.asarray(month + of_first * before + (1 - of_first) * after)

    def months_after(self, days: ArrayLike, months: ArrayLike) -> Floats:
        later: Floats = self.month_at(days) + np.asarray(months, np.float64)
        return np.interp(later, np.arange(_MOST_MONTHS), self.month_starts)

    def period_starts(self, per: Period) -> Floats:
        if per == "month":
            return self.month_starts
        to_next_quarter = 3 - (self.start.month - 1) % 3 if self.start else 3
        return np.concatenate([self.month_starts[:1], self.month_starts[to_next_quarter::3]])

    def period_of(self, month: pl.Expr, per: Period) -> pl.Expr:
        return month if per == "month" else (month + ((self.start.month - 1) % 3 if self.start else 0)) // 3

    def period_name(self, per: Period, index: int) -> str:
        if self.start is None:
            return f"{per.capitalize()} {index + 1}"
        year, month = divmod(12 * self.start.year + self.start.month - 1 + index * (1 if per == "month" else 3), 12)
        return f"{year}-{month + 1:02}" if per == "month" else f"{year} Q{month // 3 + 1}"


def rounded_up(days: float) -> str:
    """Rounded up, so that a run which misses its deadline never seems to meet it."""
    steps = 100 if days >= 0.1 else 100_000
    return f"{math.ceil((min(days, 1e300) - 5e-10) * steps) / steps:,.10g}"
