"""Inputs that take a date, or a number of days from the start."""

import datetime

from trainbudget_batch.model.fields import Text

MOST_DAYS = 3_650
ACCEPTS = f"a date, as in 2027-01-31, or a day from the start, up to {MOST_DAYS:,}"


class Moment(Text):
    """Its value is text, so that each cell stays what it was: `2027-01-31`, or `27`."""

    accepts = ACCEPTS


def day_of(moment: str, start: datetime.date | None) -> float | None:
    """Days from the start. None for a date where there is no start to count from."""
    if "-" not in moment[1:5] or "e" in moment:
        return float(moment)
    return None if start is None else float((datetime.date.fromisoformat(moment) - start).days)
