"""Cells as typed, each with its place, and a sheet or a text table of them before anything is known of its layout."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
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
    text = text.str.replace(r"\s[A-Z]{3}$|^[A-Z]{3}\s", "").str.replace("−", "-")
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


def cells_at(prefix: str, texts: Sequence[str | None]) -> pl.DataFrame:
    """Cells of text that share one place, such as an option of the command."""
    return pl.DataFrame([(text, Kind.TEXT.value, prefix, None, 1) for text in texts], CELLS, orient="row")


_MERGES = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "last_row": pl.UInt32, "last_column": pl.UInt32})
FORMULAS = pl.Schema({"row": pl.UInt32, "column": pl.UInt32, "formula": pl.String})


@dataclass(frozen=True)
class Sheet:
    prefix: str
    cells: pl.DataFrame
    """Only those that hold something, by row and then column."""
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    formulas: pl.DataFrame = field(default_factory=FORMULAS.to_frame)
    """The cells that hold a formula, with its text. The text is empty where a cell shares an earlier one's formula."""
    widths: pl.DataFrame | None = None
    """Of a text table: how many values each row has, blanks included."""
    copies: pl.DataFrame = field(default_factory=SHEET_CELLS.to_frame)
    """The cells that only repeat the value of a merged range."""
    is_sideways: bool = False
    """`cells` alone is turned, so that its rows are the sheet's columns."""

    def turned(self) -> "Sheet":
        cells = self.cells.rename({"row": "column", "column": "row"}).sort("row", "column")
        return replace(self, cells=cells, is_sideways=True)

    def with_formulas(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Adds its `formula` to each cell of a table's column."""
        own = self.formulas.filter(pl.col("column").is_in(cells["column"].unique().implode()))
        return cells.join(own, on=["row", "column"], how="left", maintain_order="left")

    def where(self, row: int, column: int) -> str:
        row, column = (column, row) if self.is_sideways else (row, column)
        return f"{self.prefix}{column_letters(column) if self.prefix.endswith('!') else ''}{row}"

    def placed(self, cells: pl.DataFrame) -> pl.DataFrame:
        """Gives some of `cells` their true places."""
        upright = cells.rename({"row": "column", "column": "row"}) if self.is_sideways else cells
        return upright.with_columns(prefix=pl.lit(self.prefix)).select(CELLS.names()).cast(CELLS)

    def top_rows(self, count: int) -> dict[int, dict[int, str]]:
        """The texts of the first rows that hold anything."""
        head = self.cells.head(count * 200)
        head = head.filter(pl.col("row").rle_id() < count)
        rows: dict[int, dict[int, str]] = {}
        for row, column, text in head.select("row", "column", "text").iter_rows():
            rows.setdefault(row, {})[column] = text
        return rows


def merged_copies(cells: pl.DataFrame, ranges: list[tuple[int, ...]], where: str) -> pl.DataFrame:
    """A merged value fills the rest of its range, as far as that crosses rows and columns that are in use."""
    rows, columns = cells["row"].unique().sort(), cells["column"].unique().sort()
    merges = pl.DataFrame(ranges, _MERGES, orient="row").join(
        cells.select("row", "column"), on=["row", "column"], how="semi"
    )
    spans = merges.with_columns(
        top=rows.search_sorted(merges["row"]),
        bottom=rows.search_sorted(merges["last_row"], "right"),
        left=columns.search_sorted(merges["column"]),
        right=columns.search_sorted(merges["last_column"], "right"),
    ).filter(pl.col("bottom") > pl.col("top"), pl.col("right") > pl.col("left"))
    size = (pl.col("bottom") - pl.col("top")).cast(pl.Float64) * (pl.col("right") - pl.col("left"))
    if spans.select(size.sum()).item() > limits.MERGED_CELLS:
        raise InputError(f"{where}: Merged ranges cover over the limit of {limits.MERGED_CELLS:,} cells. Unmerge them.")
    spread = (
        spans.join(cells, on=["row", "column"])
        .with_columns(row=pl.int_ranges("top", "bottom"))
        .explode("row")
        .with_columns(column=pl.int_ranges("left", "right"))
        .explode("column")
    )
    filled = spread.with_columns(row=rows.gather(spread["row"]), column=columns.gather(spread["column"]))
    return filled.select(cells.columns).join(merges, on=["row", "column"], how="anti")
