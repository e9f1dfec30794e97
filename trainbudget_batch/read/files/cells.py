"""Cells as typed, each with its place."""

from collections.abc import Sequence
from enum import IntEnum

import polars as pl

from trainbudget_batch.model.spelling import SIGN


class Kind(IntEnum):
    TEXT = 0
    NUMBER = 1
    """Stored as a number, so its point is a decimal point. Its text has the unit that its format shows."""
    BOOLEAN = 2
    DATE = 3
    ERROR = 4
    UNSAVED = 5
    """A formula with no saved value, or with a placeholder."""
    NESTED = 6
    """A list or a mapping where one value belongs."""


PLACE = pl.Schema({"prefix": pl.String, "row": pl.UInt32, "column": pl.UInt32})
"""`Scenarios!`, 4, 5 is Scenarios!E4. With any other prefix, such as `line `, the column only gives an order."""
CELLS = pl.Schema({"text": pl.String(), "kind": pl.UInt8(), **PLACE})
"""A blank has a null text."""
SHEET_CELLS = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "text": pl.String, "kind": pl.UInt8})
_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_MULTIPLES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
_SPACES = " \t\r\n\u00a0\u202f\u2009\u200b\u2060\ufeff\u3000"


def trimmed(text: pl.Expr) -> pl.Expr:
    stripped = text.str.strip_chars(_SPACES)
    return pl.when(stripped != "").then(stripped)


def plain_number(number: pl.Expr) -> pl.Expr:
    """A number as a person would type it, without float noise."""
    return number.round_sig_figs(15).cast(pl.String).str.strip_suffix(".0")


def rough_number(text: pl.Expr) -> pl.Expr:
    """Good enough to see a sum or an order, without knowing the file's decimal mark. Null for other text."""
    plain = text.cast(pl.Float64, strict=False)
    text = pl.when(plain.is_null()).then(text.str.replace(rf"^({SIGN}|.?)\((.+)\)$", "-${1}${2}"))
    digits = text.str.replace_all(rf"{SIGN}|[\s%~]|[KMBTkmbt]$", "")
    digits = digits.str.replace_all(r",(\d{3})", "$1").str.replace(",", ".")
    multiple = text.str.tail(1).str.to_uppercase().replace_strict(_MULTIPLES, default=1.0)
    return plain.fill_null(digits.cast(pl.Float64, strict=False) * multiple)


def column_letters(column: int) -> str:
    letters = ""
    while column:
        column, last = divmod(column - 1, 26)
        letters = _ALPHABET[last] + letters
    return letters


def column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = number * 26 + _ALPHABET.index(letter) + 1
    return number


def place_names(places: pl.DataFrame) -> pl.Series:
    letters = {column: column_letters(column) for column in places["column"].drop_nulls().unique()}
    in_sheet = pl.col("column").replace_strict(letters, default="A", return_dtype=pl.String)
    parts = ["prefix", pl.when(pl.col("prefix").str.ends_with("!")).then(in_sheet), pl.col("row").cast(pl.String)]
    return places.select(where=pl.concat_str(parts, ignore_nulls=True))["where"]


def record_places(prefix: str, rows: Sequence[int | None]) -> pl.DataFrame:
    """The places of records that start on these rows or lines."""
    frame = pl.Series("row", rows, pl.UInt32).to_frame()
    return frame.with_columns(prefix=pl.lit(prefix), column=1).select(PLACE.names()).cast(PLACE)


def cells_at(prefix: str, texts: Sequence[str | None], row: int | None = None) -> pl.DataFrame:
    """Cells of text that share one place, such as an option of the command."""
    return pl.DataFrame([(text, Kind.TEXT.value, prefix, row, 1) for text in texts], CELLS, orient="row")
