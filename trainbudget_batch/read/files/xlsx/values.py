"""Turns stored cells into what the user sees in them."""

import datetime
import re
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.read.files.cells import SHEET_CELLS, Kind, clock_text, plain_number, trimmed
from trainbudget_batch.read.files.xlsx.number_formats import NumberFormat

_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")


@dataclass(frozen=True)
class Context:
    """What the rest of a workbook says about the cells of its sheets."""

    strings: pl.Series
    formats: list[NumberFormat]
    counts_from_1904: bool
    was_calculated: bool


def as_seen(stored: pl.DataFrame, context: Context) -> pl.DataFrame:
    type, value, style = pl.col("type"), pl.col("value"), pl.col("style")
    is_number = type.is_null() | (type == "n")
    stored = stored.with_columns(
        number=pl.when(is_number).then(value).cast(pl.Float64, strict=False),
        shared=pl.when(type == "s").then(trimmed(value)).cast(pl.UInt32),
    )
    number = pl.col("number")
    in_use = {at: context.formats[at] for at in stored["style"].unique() if at < len(context.formats)}

    types = set(stored["type"].unique())

    def stored_as(code: str) -> pl.Expr | None:
        return type == code if code in types else None

    def styled(trait: str) -> pl.Expr | None:
        styles = [at for at, format in in_use.items() if getattr(format, trait)]
        return style.is_in(styles) & number.is_not_null() if styles else None

    is_empty = value.is_null() | ((value == "") & type.ne_missing("str"))
    placeholder = pl.lit(False) if context.was_calculated else (value == "0") | ((value == "") & (type == "str"))
    shown = _number_text(value, number)
    cases: list[tuple[pl.Expr | None, Kind, pl.Expr]] = [
        (pl.col("formula").is_not_null() & (is_empty | placeholder), Kind.UNSAVED, "=" + pl.col("formula")),
        (stored_as("s"), Kind.TEXT, pl.lit(context.strings.gather(stored["shared"]))),
        (
            stored_as("b"),
            Kind.BOOLEAN,
            pl.when(value.is_in(["1", "true"])).then(pl.lit("TRUE")).otherwise(pl.lit("FALSE")),
        ),
        (stored_as("e"), Kind.ERROR, value),
        (stored_as("d"), Kind.DATE, value.str.replace(r"T00:00:00(\.0+)?Z?$", "")),
        (styled("is_duration"), Kind.TEXT, clock_text(number * 86_400)),
        # A spreadsheet stores a typed Dec-27 as its first day, though as an end it means the whole month.
        (styled("is_month"), Kind.DATE, _date_text(number, context.counts_from_1904).str.strip_suffix("-01")),
        (styled("is_date"), Kind.DATE, _date_text(number, context.counts_from_1904)),
        (styled("is_percent"), Kind.NUMBER, plain_number(number * 100) + "%"),
        (
            styled("unit"),
            Kind.NUMBER,
            shown + style.replace_strict({at: " " + f.unit for at, f in in_use.items()}, default=""),
        ),
        (number.is_not_null(), Kind.NUMBER, shown),
    ]
    text, kind = value, pl.lit(Kind.TEXT, pl.UInt8)
    for condition, its_kind, its_text in reversed(cases):
        if condition is not None:
            text = pl.when(condition).then(its_text).otherwise(text)
            kind = pl.when(condition).then(pl.lit(its_kind, pl.UInt8)).otherwise(kind)
    cells = stored.select("row", "column", text=text, kind=kind)
    return cells.with_columns(text=trimmed(_unescaped(cells["text"]))).drop_nulls("text").cast(SHEET_CELLS)


def _number_text(value: pl.Expr, number: pl.Expr) -> pl.Expr:
    # Excel stores 0.07 as 7.0000000000000007E-2.
    is_long = value.str.len_bytes() > 15
    return pl.coalesce(pl.when(is_long).then(number).cast(pl.String), value).str.strip_suffix(".0")


def _date_text(days: pl.Expr, counts_from_1904: bool) -> pl.Expr:
    zero = datetime.datetime(1904, 1, 1) if counts_from_1904 else datetime.datetime(1899, 12, 30)
    seconds = pl.when(days.is_between(0, 2_900_000)).then((days * 86_400).round()).cast(pl.Int64)
    moment = (pl.lit(zero) + pl.duration(seconds=seconds)).dt.to_string("%Y-%m-%d %H:%M:%S")
    return moment.str.strip_suffix(" 00:00:00").str.strip_prefix(zero.strftime("%Y-%m-%d ")).fill_null("#####")


def _unescaped(texts: pl.Series) -> pl.Expr:
    """A workbook writes a control character as _x000D_."""

    def character(found: re.Match[str]) -> str:
        code = int(found[1], 16)
        return found[0] if 0xD800 <= code <= 0xDFFF else chr(code)

    escaped = texts.filter(texts.str.contains(_ESCAPE.pattern)).unique()
    plain = pl.col(texts.name)
    return plain.replace({text: _ESCAPE.sub(character, text) for text in escaped}) if len(escaped) else plain
