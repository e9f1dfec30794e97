"""Days from a plan's start, as dates and months. What ends at midnight ends on the day before."""

import datetime
import math

import polars as pl

_NOISE = 1e-9


def date_of(start: datetime.date, day: float, is_end: bool = False) -> datetime.date:
    return start + datetime.timedelta(days=math.floor(day - _NOISE if is_end else day + _NOISE))


def dates_of(start: datetime.date | None, prefix: str = "") -> list[pl.Expr]:
    """The dates of `start_day` and `end_day`, if there is a calendar."""
    days = {"start": pl.col(f"{prefix}start_day") + _NOISE, "end": (pl.col(f"{prefix}end_day") - _NOISE).abs()}
    return [
        (pl.lit(start) + pl.duration(days=day.floor().clip(upper_bound=1e6).cast(pl.Int64))).alias(
            f"{prefix}{edge}_date"
        )
        for edge, day in days.items()
        if start
    ]


def first_of_month(start: datetime.date, months_later: int) -> datetime.date:
    years, month = divmod(start.month - 1 + months_later, 12)
    return datetime.date(start.year + years, month + 1, 1)
