"""Says what is wrong with one cell, and how to fix it."""

import math
import re

import polars as pl

from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Date, Input, Number
from trainbudget_batch.model.registry import ONE_OFS
from trainbudget_batch.model.time.moments import Moment
from trainbudget_batch.model.units import JUST_ABOVE_ZERO, Bare
from trainbudget_batch.read.fields.moments import reads_two_ways
from trainbudget_batch.read.fields.numbers import Doubt
from trainbudget_batch.read.files.cells import Kind

SPREADSHEET_ERROR = r"^#(REF!|N/A|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|BEZUG!|WERT!|NV)$"
# What such cells become when a sheet is saved as CSV.
_KINDS_AS_TEXT = {
    Kind.BOOLEAN: r"(?i)true|false|wahr|falsch",
    Kind.DATE: r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?/\d\d?/\d\d",
    Kind.UNSAVED: r"(?s)=.+",
}
_NOTHING = ("-", "–", "—", "n/a", "na", "none")


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}…"'


def about_cell(field: Input, text: str, kind: int) -> str:
    """For a cell that holds nothing which the field accepts."""
    label = field.label
    if kind == Kind.TEXT and isinstance(field, Number):
        kind = next((kind for kind, pattern in _KINDS_AS_TEXT.items() if re.fullmatch(pattern, text)), kind)
    if kind == Kind.ERROR or re.match(SPREADSHEET_ERROR, text):
        return f"{label} is the spreadsheet error {text}. Fix the formula, or type the value."
    if kind == Kind.UNSAVED:
        return (
            f"{label} is a formula that was never calculated. Open the workbook, recalculate and save it, "
            "or type the value."
        )
    if kind == Kind.NESTED:
        return f"{label} is a list or a mapping. Give one value; several go under grid."
    if kind == Kind.BOOLEAN:
        return f"{label} is {text}, a true-or-false value. Accepted: {field.accepts}."
    dates = (way for group in ONE_OFS if group.field is field for way in group.ways if isinstance(way, Date))
    if kind == Kind.DATE and (date := next(dates, None)):
        return f"{label} is the date {text}. Give days, or head the column {date.name}."
    if kind == Kind.DATE and field.display is not Display.DATE:
        return (
            f"{label} is the date {text}, as a spreadsheet makes of 1.3 or 7-1. "
            "Format the cell as a number and type it again."
        )
    if isinstance(field, Date | Moment) and pl.select(reads_two_ways(pl.lit(text))).item():
        return (
            f"{label} is {text}, and the file's other dates do not settle whether the day or the month comes first. "
            "Write the year first, as in 2027-01-31."
        )
    fix = " Leave it blank if there is none." if text.lower() in _NOTHING else ""
    cause = {Number: "not a number", Date: "not a date"}.get(type(field), "not known here")
    return f"{label} is {quoted(text)}, which is {cause}. Accepted: {field.accepts}.{fix}"


def about_number(field: Number, text: str, kind: int, value: float | None, doubt: int | None) -> str:
    label = field.label
    if doubt == Doubt.MARK:
        whole, decimal = re.sub("[.,]", "", text, count=1), re.sub(r"[.,](\d{3})", lambda m: f",{m[1]}0", text, count=1)
        return (
            f"{label} is {text}, and the file's other numbers do not settle whether that mark is for thousands or "
            f"decimals. Write {whole} or {decimal}."
        )
    if doubt == Doubt.COUNT:
        return f"{label} is {text} under a header with no unit. Write {text}B or {text}M, or add (B) to the header."
    if doubt == Doubt.PERCENT:
        return (
            f"{label} is {text} under a header with no unit, so it may be a fraction. Write it with %, "
            f"as in {text}%, or add (%) to the header."
        )
    if value is None:
        return about_cell(field, text, kind)
    if field.low <= value <= field.high:
        return f"{label} is {text}, which is not whole. Round it, or take out a thousands mark."
    return f"{label} is {_with_unit(value, field)}, {_beyond(value, field)}. {_fix(value, field)}"


def range_patterns(field: Number) -> dict[str, str]:
    """The messages for a number that the field does not take, with {} for the number."""
    typed = f"{field.label} is {{}} {field.unit}".rstrip()
    beyond = {"tooHigh": math.inf, "tooLow": -math.inf}
    patterns = {key: f"{typed}, {_beyond(value, field)}. {_fix(value, field)}" for key, value in beyond.items()}
    return patterns | {"notWhole": about_number(field, "{}", Kind.NUMBER, field.low, None)}


def _with_unit(value: float, field: Number) -> str:
    return f"{show(value, Display.EXACT)} {field.unit}".rstrip()


def _beyond(value: float, field: Number) -> str:
    if value > field.high:
        return f"above the maximum of {_with_unit(field.high, field)}"
    return (
        "and must be above 0"
        if field.low == JUST_ABOVE_ZERO
        else f"below the minimum of {_with_unit(field.low, field)}"
    )


def _fix(value: float, field: Number) -> str:
    if field.quantity.bare is Bare.FRACTION and field.low <= value * 100 <= field.high:
        return f"For {show(value * 100)} %, write {show(value * 100)}."
    if field.quantity.bare is Bare.COUNT and field.low <= value / 1e9 <= field.high:
        return f"The unit here is billions: for {show(value / 1e9, Display.EXACT)} billion, write {value / 1e9:g}."
    return f"Accepted: {field.accepts}."
