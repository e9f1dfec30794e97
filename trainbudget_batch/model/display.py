"""How figures are rounded for people. Nothing is rounded before this."""

import datetime
from collections.abc import Iterable, Sequence
from enum import Enum

import polars as pl

from trainbudget_batch.formula.tree import Value

DAY_ZERO = datetime.date(1899, 12, 30)
"""Dates are numbers of days since this one, as in a spreadsheet."""
CURRENCY_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}
NOT_APPLICABLE = "–"


class Display(Enum):
    AMOUNT = "amount"
    EXACT = "exact"
    WHOLE = "whole"
    MONEY = "money"
    RATE = "rate"
    FLOPS = "flops"
    DATE = "date"
    TEXT = "text"
    FLAG = "flag"

    @property
    def is_money(self) -> bool:
        return self in (Display.MONEY, Display.RATE)


def show(value: Value, display: Display = Display.AMOUNT, currency: str | None = None) -> str:
    if value is None:
        return NOT_APPLICABLE
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return value
    if display is Display.DATE:
        return (DAY_ZERO + datetime.timedelta(days=value)).isoformat()
    return _signed(value, _magnitude(abs(value), display), display, currency)


def _signed(value: float, text: str, display: Display, currency: str | None) -> str:
    if currency and display.is_money:
        text = CURRENCY_SIGNS[currency] + text if currency in CURRENCY_SIGNS else f"{text} {currency}"
    return "-" + text if value < 0 else text


def rounded(value: Value, display: Display = Display.AMOUNT, currency: str | None = None, short: bool = False) -> str:
    """To three or four digits, as in €775k, for a headline or a chart. `short` is for the ticks of an axis."""
    if not isinstance(value, int | float) or isinstance(value, bool):
        return show(value)
    if display in (Display.RATE, Display.DATE) or (display is Display.EXACT and abs(value) < 100):
        return show(value, display, currency)
    size = float(f"{abs(value):.3g}")
    if size >= 1e15:
        text = f"{size:.3g}".replace("e+", "e")
    elif size >= (1e3 if short else 1e4):
        unit, suffix = next(each for each in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")) if size >= each[0])
        text = f"{size / unit:.3g}{suffix}"
    elif display is Display.MONEY and size < 100:
        text = _magnitude(abs(value), display)
    else:
        text = _magnitude(float(f"{abs(value):.4g}") if short or size >= 1e3 else size, Display.EXACT)
    return _signed(value, text, display, currency)


def in_column(value: Value, display: Display) -> str:
    """With both decimals, so that a table's figures line up."""
    return show(value, Display.MONEY if display is Display.AMOUNT else display)


def _magnitude(value: float, display: Display) -> str:
    if value and (display is Display.FLOPS or value >= 1e15):
        return _scientific(value, 3)
    if 0 < value < 1e-6:
        return _scientific(value, 2)
    if 0 < value < 0.01:
        return f"{float(f'{value:.3g}'):.9f}".rstrip("0")
    if display is Display.MONEY:
        return f"{value:,.2f}"
    if display is Display.RATE:
        return f"{value:,.4f}".removesuffix("0").removesuffix("0")
    decimals = 4 if display is Display.EXACT else 2
    return f"{value:,.{decimals}f}".rstrip("0").removesuffix(".")


def _scientific(value: float, decimals: int) -> str:
    mantissa, exponent = f"{value:.{decimals}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def as_date(days: pl.Expr) -> pl.Expr:
    return pl.lit(DAY_ZERO) + pl.duration(days=days.cast(pl.Int64))


def show_days(days: float | None) -> str:
    """A run of under two days is also given in hours."""
    if days is None:
        return NOT_APPLICABLE
    text = counted(days, "day")
    return f"{text} ({counted(days * 24, 'hour')})" if days < 2 else text


def capitalised(text: str) -> str:
    """The other letters keep their case."""
    return text[:1].upper() + text[1:]


def plural(unit: str) -> str:
    return unit if unit.endswith("s") else f"{unit}s"


def counted(count: float, noun: str, plural: str = "") -> str:
    text = show(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def first_few(names: Iterable[str]) -> str:
    """A long list names three, and counts the others. A name that is repeated counts once."""
    names = list(dict.fromkeys(names))
    return listed([*names[:3], f"{len(names) - 3:,} others"] if len(names) > 4 else names) if names else ""


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
