"""Turns a sheet's addresses, such as B7, into rows and columns."""

import re

import polars as pl

from trainbudget_batch.read.files.cells import column_number
from trainbudget_batch.read.files.sheet import MERGES

_ADDRESS = r"^\$?([A-Za-z]{1,3})\$?(\d{1,7})$"


def merged_areas(ranges: list[str]) -> pl.DataFrame:
    corners = (each.partition(":")[::2] for each in ranges)
    return pl.DataFrame([(*_position(start), *_position(end or start)) for start, end in corners], MERGES, orient="row")


def _position(address: str) -> tuple[int, int]:
    found = re.match(_ADDRESS, address)
    if not found:
        raise ValueError(f"{address!r} is no cell address")
    return int(found[2]), column_number(found[1])


def placed(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that hold something: row, column, style, type, formula and value.

    `formula` is null for a typed value, and `value` is null if none was saved.
    """
    address, letters, index = pl.col("address"), pl.col("letters"), pl.col("index").cast(pl.Int64)
    cells = cells.with_row_index().with_columns(letters=address.str.strip_chars_end("0123456789"))
    found = cells["letters"].unique().to_list()
    numbers = {text: _position(text + "1")[1] for text in found if text}
    column = letters.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    row = address.str.slice(letters.str.len_bytes()).cast(pl.UInt32)
    if "" in found:
        # A cell with no address follows the one before it.
        column = index + (column - index).forward_fill().fill_null(1 - index.first()).over(row)
    return cells.with_columns(
        row=row, column=column.cast(pl.UInt32), style=pl.col("style").cast(pl.UInt32).fill_null(0)
    ).filter(pl.col("formula").is_not_null() | (pl.col("value") != ""))
