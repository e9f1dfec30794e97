"""Reads dates, and cells that hold a date or a day."""

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.model.fields import Moment
from trainbudget_batch.model.time.months import MOST_DAYS
from trainbudget_batch.read.files.cells import plain_number

_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%B %d, %Y", "%d-%B-%y", "%d-%B-%Y")
_DAY_AND_MONTH = r"^(\d\d?)[/-](\d\d?)[/-]((?:\d\d)?\d\d)(?:,? \d\d?:\d\d.*)?$"
_MONTH = r"^(?:(?<name>\pL{3,9})\.?[- /']+(?<short>(?:20)?\d\d)|(?<year>\d{4})[-/](?<after>\d\d?)|(?<before>\d\d?)[-/.]"
_MONTH += r"(?<long>20\d\d)|Q(?<quarter>[1-4])[- /']*(?<of>(?:20)?\d\d)|(?<in>20\d\d)[- /]?Q(?<last>[1-4]))$"


def _both_ways(text: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A date such as 1/2/2027 with its day first, and with its month first."""
    first, second, year = (text.str.extract(_DAY_AND_MONTH, at) for at in (1, 2, 3))
    year = year.str.replace(r"^(\d\d)$", "20${1}")
    day_first, month_first = (pl.concat_str(year, *rest, separator="-") for rest in ((second, first), (first, second)))
    return day_first.str.to_date("%Y-%m-%d", strict=False), month_first.str.to_date("%Y-%m-%d", strict=False)


def reads_two_ways(text: pl.Expr) -> pl.Expr:
    day_first, month_first = _both_ways(text)
    return (day_first != month_first).fill_null(False)


def is_day_first(texts: pl.Series) -> bool | None:
    """The order that dates such as 13/01/2027 prove. None if they prove no order, or both."""
    dates = texts.filter(texts.str.contains(_DAY_AND_MONTH)).to_frame("text")
    day_first, month_first = (date.is_not_null() for date in _both_ways(pl.col("text")))
    proven = dates.select(day=(day_first & ~month_first).any(), month=(month_first & ~day_first).any())
    return bool(proven["day"][0]) if proven["day"][0] != proven["month"][0] else None


def parsed_date(text: pl.Expr, day_first: bool | None = None) -> pl.Expr:
    """With no `day_first`, a date that reads two ways is null."""
    day = text.str.replace(r"[ T]\d\d:\d\d.*", "")
    either = pl.coalesce(_both_ways(text)[:: 1 if day_first else -1])
    dates: list[pl.Expr] = [pl.when(~reads_two_ways(text) | (day_first is not None)).then(either)]
    dates += [day.str.to_date(format, strict=False) for format in _DATE_FORMATS]
    return pl.coalesce(pl.when(date.dt.year().is_between(1970, 2999)).then(date) for date in dates)


def parsed_month(text: pl.Expr, is_end: bool) -> pl.Expr:
    """The first or the last day of a month or a quarter, as in Jan-27, 2027-01 or Q1 2027."""
    part = text.str.extract_groups(_MONTH).struct.field
    year = pl.coalesce(part("short", "year", "long", "of", "in")).cast(pl.Int32)
    named = pl.format("1 {} 2000", part("name").replace("Sept", "Sep")).str.to_date("%d %B %Y", strict=False)
    quarter = pl.coalesce(part("quarter", "last")).cast(pl.Int32)
    month = pl.coalesce(named.dt.month(), part("after", "before").cast(pl.Int32), 3 * quarter - 2 * (not is_end))
    year = pl.when(year < 100).then(2000 + year).when(year.is_between(1970, 2999)).then(year)
    first = pl.format("{}-{}-1", year, month).str.to_date("%Y-%m-%d", strict=False)
    return first.dt.month_end() if is_end else first


def moment_of(text: pl.Expr, day_first: bool | None = None) -> pl.Expr:
    """As a `Moment` holds it, or null."""
    number = text.str.extract(r"(?i)^(?:day\s*)?(-?\d+(?:[.,]\d\d?|\.\d+)?)$").str.replace(",", ".").cast(pl.Float64)
    date = parsed_date(text, day_first).cast(pl.String)
    return pl.coalesce(date, pl.when(number.abs() <= MOST_DAYS).then(plain_number(number)))


def read_moment(text: str, option: str) -> str:
    found = pl.DataFrame({"text": [text.strip()]}).select(moment_of(pl.col("text"))).item()
    if found is None:
        raise InputError(f"{option} {text}: Give {Moment.accepts}.")
    return str(found)
