"""Turns stored cells into what the user sees in them, by their types and number formats."""

import datetime
import re
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

import polars as pl

from trainbudget_batch.model.spelling import SIGN, SIGNS
from trainbudget_batch.read.files.cells import SHEET_CELLS, Kind, plain_number, trimmed
from trainbudget_batch.read.files.headers import multiple_in

# For each built-in format that says something of its value, a code that says the same.
_BUILT_IN = {str(id): "d" for id in (*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59))}
_BUILT_IN |= {"9": "0%", "10": "0%", "17": "mmm-yy", "46": "[h]"}
_LITERAL = re.compile(rf'(?i)"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|([{SIGNS}])|[_*].|\[(?![hms]+\])[^\]]*\]')
_ESCAPE = r"_x([0-9A-Ca-cEeFf][0-9A-Fa-f]{3}|[Dd][0-7][0-9A-Fa-f]{2})_"
"""A workbook writes a control character as _x000D_. Half of a surrogate pair is no character."""
_LETTERS = {1e3: "K", 1e6: "M", 1e9: "B"}
_HEADER_ROWS = 200


class NumberFormat(NamedTuple):
    shows: Literal["number", "percent", "duration", "month", "date", "unit"]
    unit: str = ""
    """Text that the format puts beside the number, such as € or T."""
    divisor: float = 1
    """The stored number is shown divided by this."""
    letter: str = ""
    """The multiple that is shown beside a divided number, such as K."""


class Context(NamedTuple):
    """What the rest of a workbook says about the cells of its sheets."""

    strings: pl.Series
    formats: list[NumberFormat]
    counts_from_1904: bool
    was_calculated: bool


def read_formats(styles: Element) -> list[NumberFormat]:
    """One for each cell style."""
    codes = {own.get("numFmtId"): own.get("formatCode", "") for own in styles.iterfind("{*}numFmts/{*}numFmt")}
    ids = [style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/{*}xf")]
    formats = {id: read_format(codes.get(id, _BUILT_IN.get(id, ""))) for id in set(ids)}
    return [formats[id] for id in ids]


def read_format(code: str) -> NumberFormat:
    sections = re.findall(r'(?:"[^"]*"|\\.|[^;])+', code) or [""]
    pattern = _LITERAL.sub("", sections[0]).lower()
    if "%" in pattern:
        return NumberFormat("percent")
    if re.search(r"\[[hms]+\]", pattern):
        return NumberFormat("duration")
    parts = set(re.findall("[dmyhs]", pattern))
    if (parts and not re.search("[0#].*[0#]|^[^.]*[0#]|standard", pattern)) or re.search(r"s\]?\.0", pattern):
        return NumberFormat("month" if parts == {"m", "y"} else "date")
    unit = "".join(map("".join, _LITERAL.findall(sections[0]))).strip(" ()+-\u00a0")
    commas = sum(map(len, re.findall(r"[0#](,+)(?![0#,])", pattern)))
    letter = re.sub(rf"{SIGN}|\W", "", unit).upper()[:1]
    # Commas after the digits divide by thousands, so the shown unit is not that of the stored number.
    if (len(sections) > 1 and re.search(r"\[[<>=]", code)) or commas:
        unit = "".join(re.findall(SIGN, unit))
    return NumberFormat("unit" if unit else "number", unit, 1_000**commas, letter)


def as_seen(stored: pl.DataFrame, context: Context) -> pl.DataFrame:
    type, value, style, number = map(pl.col, ("type", "value", "style", "number"))
    stored = stored.with_columns(
        number=pl.when(type.is_null() | (type == "n")).then(value).cast(pl.Float64, strict=False),
        shared=pl.when(type == "s").then(trimmed(value)).cast(pl.UInt32),
    )
    formats = {at: context.formats[at] for at in stored["style"].unique() if at < len(context.formats)}
    # Excel stores 0.07 as 7.0000000000000007E-2.
    digits = pl.coalesce(pl.when(value.str.len_bytes() > 15).then(number).cast(pl.String), value).str.strip_suffix(".0")
    date, units = _date_text(number, context.counts_from_1904), {at: f" {each.unit}" for at, each in formats.items()}
    by_format = {
        "duration": (Kind.TEXT, _clock_text(number * 86_400)),
        # A spreadsheet stores a typed Dec-27 as its first day, though as an end it means the whole month.
        "month": (Kind.DATE, date.str.strip_suffix("-01")),
        "date": (Kind.DATE, date),
        "percent": (Kind.NUMBER, plain_number(number * 100) + "%"),
        "unit": (Kind.NUMBER, digits + style.replace_strict(units, default="")),
    }
    by_type = {
        "s": (Kind.TEXT, pl.lit(context.strings.gather(stored["shared"]))),
        "b": (Kind.BOOLEAN, value.is_in(["1", "true"]).cast(pl.String).str.to_uppercase()),
        "e": (Kind.ERROR, value),
        "d": (Kind.DATE, value.str.replace(r"T00:00:00(\.0+)?Z?$", "")),
    }
    # polars works out each case for every cell, so only those that occur are listed. A later case wins.
    cases = [(number.is_not_null(), Kind.NUMBER, digits)]
    for shows in by_format.keys() & {each.shows for each in formats.values()}:
        styles = [at for at, each in formats.items() if each.shows == shows]
        cases.append((style.is_in(styles) & number.is_not_null(), *by_format[shows]))
    cases += [(type == code, *by_type[code]) for code in by_type.keys() & set(stored["type"].unique())]
    is_unsaved = value.is_null() | ((value == "") & type.ne_missing("str"))
    is_unsaved |= False if context.was_calculated else value.is_in(["0", ""])
    cases.append((pl.col("formula").is_not_null() & is_unsaved, Kind.UNSAVED, "=" + pl.col("formula")))
    text, kind = value, pl.lit(Kind.TEXT, pl.UInt8)
    for condition, its_kind, its_text in cases:
        text = pl.when(condition).then(its_text).otherwise(text)
        kind = pl.when(condition).then(pl.lit(its_kind, pl.UInt8)).otherwise(kind)
    cells = stored.select("row", "column", text=text, kind=kind)
    if divided := {at: each for at, each in formats.items() if each.divisor > 1}:
        cells = _as_their_headers_mean(cells, stored, divided)
    return cells.with_columns(trimmed(_unescaped(cells["text"])).alias("text")).drop_nulls("text").cast(SHEET_CELLS)


def _as_their_headers_mean(cells: pl.DataFrame, stored: pl.DataFrame, formats: dict[int, NumberFormat]) -> pl.DataFrame:
    """A header such as ($k) speaks of the number that is shown, so it must not scale the stored one too.

    A number that is shown as 2K under (B), or as 2M when it is stored in thousands, is stored in the header's unit.
    """
    columns = stored.filter(pl.col("style").is_in(list(formats)))["column"].implode()
    headers = cells.filter(pl.col("column").is_in(columns), pl.col("row") <= _HEADER_ROWS, kind=Kind.TEXT)
    multiples = {
        column: size for column, text in headers["column", "text"].rows() if text and (size := multiple_in(text))
    }
    multiple = pl.col("column").replace_strict(multiples, default=None, return_dtype=pl.Float64)
    for at, each in formats.items():
        is_shown = multiple <= each.divisor if each.letter else multiple.is_not_null()
        if each.letter in ("", _LETTERS.get(each.divisor)):
            shown = each.unit + plain_number(pl.col("number") / each.divisor) + each.letter
            texts = stored.select(pl.when(is_shown, style=at).then(shown)).to_series()
            cells = cells.with_columns(text=texts.fill_null(cells["text"]))
    return cells


def _clock_text(seconds: pl.Expr) -> pl.Expr:
    """A duration as a spreadsheet shows it, as in 36:30:00."""
    whole = seconds.abs().round().cast(pl.Int64, strict=False)
    minutes, rest = (part.cast(pl.String).str.zfill(2) for part in (whole // 60 % 60, whole % 60))
    return pl.format("{}{}:{}:{}", pl.when(seconds < 0).then(pl.lit("-")).fill_null(""), whole // 3600, minutes, rest)


def _date_text(days: pl.Expr, counts_from_1904: bool) -> pl.Expr:
    zero = datetime.datetime(1904, 1, 1) if counts_from_1904 else datetime.datetime(1899, 12, 30)
    seconds = pl.when(days.is_between(0, 2_900_000)).then((days * 86_400).round()).cast(pl.Int64)
    moment = (pl.lit(zero) + pl.duration(seconds=seconds)).dt.to_string("%Y-%m-%d %H:%M:%S")
    return moment.str.strip_suffix(" 00:00:00").str.strip_prefix(zero.strftime("%Y-%m-%d ")).fill_null("#####")


def _unescaped(texts: pl.Series) -> pl.Expr:
    escaped = texts.filter(texts.str.contains(_ESCAPE)).unique()
    plain = {text: re.sub(_ESCAPE, lambda found: chr(int(found[1], 16)), text) for text in escaped}
    return pl.col(texts.name).replace(plain) if plain else pl.col(texts.name)
