"""Says what is wrong with one cell, and how to fix it."""

import math
import re

import polars as pl

from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Date, Input, Moment, Number
from trainbudget_batch.model.registry import cleared_by
from trainbudget_batch.model.units import JUST_ABOVE_ZERO, Bare
from trainbudget_batch.read.fields.moments import reads_two_ways
from trainbudget_batch.read.fields.numbers import Doubt
from trainbudget_batch.read.files.cells import Kind

SPREADSHEET_ERROR = r"^#(REF!|N/A|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!|CALC!|ERROR!|BEZUG!|WERT!|NV)$"
_DATE = r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}|\d\d?/\d\d?/\d\d"
_NOTHING = ("-", "–", "—", "n/a", "na", "none")


def about_cell(field: Input, text: str, kind: int) -> str:
    """For a cell that holds nothing which the field accepts."""
    label = field.label
    if kind == Kind.ERROR or re.match(SPREADSHEET_ERROR, text):
        return f"{label} is the spreadsheet error {text}. Fix the formula, or type the value."
    if kind == Kind.UNSAVED or text.startswith("="):
        return f"{label} is a formula that was never calculated. Recalculate and save the workbook, or type the value."
    if kind == Kind.NESTED:
        return f"{label} is a list or a mapping. Give one value; several go under grid."
    if kind == Kind.BOOLEAN or text.lower() in ("true", "false"):
        return f"{label} is {text}, a true-or-false value. Accepted: {field.accepts}."
    if isinstance(field, Number) and (kind == Kind.DATE or re.fullmatch(_DATE, text)):
        dates = (way for way in cleared_by(field) if isinstance(way, Date))
        fix = next((f"Give days, or head the column {way.name}" for way in dates), "Type it again in a number cell")
        return f"{label} is the date {text}, which is not a number. {fix}."
    if isinstance(field, Date | Moment) and pl.select(reads_two_ways(pl.lit(text))).item():
        return (
            f"{label} is {text}, and the file's other dates do not settle whether the day or the month comes first. "
            "Write the year first, as in 2027-01-31."
        )
    fix = " Leave it blank if there is none." if text.lower() in _NOTHING else ""
    cause = {Number: "not a number", Date: "not a date"}.get(type(field), "not known here")
    text = text if len(text) <= 60 else f"{text[:57]}…"
    return f'{label} is "{text}", which is {cause}. Accepted: {field.accepts}.{fix}'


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
        return f"{label} is {text} with no unit, so it may be a fraction. Write {text}%, or add (%) to the header."
    if value is None:
        return about_cell(field, text, kind)
    return _about_value(field, value, show(value, Display.EXACT))


def range_patterns(field: Number) -> dict[str, str]:
    """The messages for a number that the field does not take, with {} for the number."""
    examples = {"tooHigh": math.inf, "tooLow": -math.inf, "notWhole": field.low}
    return {key: _about_value(field, value, "{}") for key, value in examples.items()}


def _about_value(field: Number, value: float, shown: str) -> str:
    if field.low <= value <= field.high:
        return f"{field.label} is {shown}, which is not whole. Round it, or take out a thousands mark."
    fix = f"Accepted: {field.accepts}."
    if field.quantity.bare is Bare.FRACTION and field.low <= value * 100 <= field.high:
        fix = f"For {show(value * 100)} %, write {show(value * 100)}."
    if field.quantity.bare is Bare.COUNT and field.low <= value / 1e9 <= field.high:
        fix = f"The unit here is billions: for {show(value / 1e9, Display.EXACT)} billion, write {value / 1e9:g}."
    beyond, limit = ("above the maximum", field.high) if value > field.high else ("below the minimum", field.low)
    unit = f" {field.unit}".rstrip()
    beyond = "and must be above 0" if limit == JUST_ABOVE_ZERO else f"{beyond} of {show(limit, Display.EXACT)}{unit}"
    return f"{field.label} is {shown}{unit}, {beyond}. {fix}"
