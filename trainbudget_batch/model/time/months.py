"""The length of a month: a calendar month where the file has a start date, and otherwise 365 / 12 days."""

import datetime

from trainbudget_batch.formula.tree import Node, Type, call, ceil, first_of, fits_within, floor, one_if, smaller, when
from trainbudget_batch.model.fields import file_fact

DAYS_PER_MONTH = 365 / 12
MOST_DAYS = 3_650
"""No date is further than this from the start."""
START_DATE = file_fact("start_date", Type.NUMBER)
_MOST_MONTHS = 2_400
"""A longer time is counted in mean months, since its end may be past the year 9999."""


def days_in_months(first_date: Node, months: Node) -> Node:
    """Of so many whole months from a date."""
    in_calendar = call("add_months", first_date, smaller(months, _MOST_MONTHS)) - first_date
    return first_of(when(months <= _MOST_MONTHS, in_calendar), months * DAYS_PER_MONTH)


def whole_months(first_date: Node, days: Node) -> Node:
    """The fewest whole months from a date that hold so many days."""
    nearest = floor(days / DAYS_PER_MONTH + 0.5)
    in_calendar = nearest + one_if(fits_within(days, days_in_months(first_date, nearest)).equals(False))
    return first_of(when(first_date > 0, in_calendar), ceil(days / DAYS_PER_MONTH))


def prorated_months(first_date: Node, days: Node) -> Node:
    """So many days from a date, with each day as a share of its own month."""
    return first_of(call("month_number", first_date + days) - call("month_number", first_date), days / DAYS_PER_MONTH)


def day_of(moment: str, start: datetime.date | None) -> float | None:
    """The days from the start to the value of a `Moment`. None for a date where there is no start to count from."""
    if "-" not in moment[1:5] or "e" in moment:
        return float(moment)
    return None if start is None else float((datetime.date.fromisoformat(moment) - start).days)
