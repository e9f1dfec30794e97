"""Reads dates, and cells that hold a date or a day."""

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.load.cells import plain_number
from trainbudget_batch.model.moments import ACCEPTS, MOST_DAYS

_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%B %d, %Y", "%d-%B-%y", "%d-%B-%Y")


def parsed_date(text: pl.Expr) -> pl.Expr:
    day = text.str.replace(r"[ T]\d\d:\d\d.*", "")
    date = pl.coalesce(day.str.to_date(format, strict=False) for format in _DATE_FORMATS)
    return pl.when(date.dt.year().is_between(1970, 2999)).then(date)


def moment_of(text: pl.Expr) -> pl.Expr:
    """As a `Moment` holds it, or null."""
    number = text.str.extract(r"(?i)^(?:day\s*)?(-?\d+(?:[.,]\d\d?|\.\d+)?)$").str.replace(",", ".").cast(pl.Float64)
    return pl.coalesce(parsed_date(text).cast(pl.String), pl.when(number.abs() <= MOST_DAYS).then(plain_number(number)))


def read_moment(text: str, option: str) -> str:
    found = pl.DataFrame({"text": [text.strip()]}).select(moment_of(pl.col("text"))).item()
    if found is None:
        raise InputError(f"{option} {text}: Give {ACCEPTS}.")
    return str(found)
