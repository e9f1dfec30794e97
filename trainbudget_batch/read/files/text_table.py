"""Reads CSV and TSV, keeping the line on which each record starts."""

import csv
import io
import re
from collections.abc import Callable
from itertools import chain

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.read.files.cells import Kind, Sheet, trimmed
from trainbudget_batch.read.files.document import Source

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[^\S\r\n]*[,;]*(?=[\r\n])', re.IGNORECASE)
_CELLS_AT_ONCE = 250_000
_LONGEST_CELL = 2**24


def read_text_table(source: Source, is_header: Callable[[str], object]) -> tuple[Sheet, str]:
    """The cells, and the separator."""
    text = source.text()
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    if stated := _SEPARATOR_LINE.match(text):
        separator, text = stated[1], text[stated.end() :]
        if separator not in _SEPARATORS + ":":
            raise source.error(f"{separator!r} cannot separate values. Use a comma, a semicolon or a tab.", "line 1")
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _score(text[:50_000], candidate, is_header))

    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, strict=True, skipinitialspace=True)
    batches, lines, records, count, line = [], list[int](), list[list[str]](), 0, 1
    try:
        for record in reader:
            lines.append(line)
            records.append(record)
            count, line = count + len(record), reader.line_num + 1
            if count > _CELLS_AT_ONCE:
                batches.append(_as_cells(lines, records))
                lines, records, count = [], [], 0
                progress.report(f"Reading {source.name}", stream.tell(), len(text))
    except csv.Error:
        message = 'A quote is not closed where its value ends. Close it, and write a quote inside a value as "".'
        raise source.error(message, f"line {line}") from None
    cells, widths = map(pl.concat, zip(*batches, _as_cells(lines, records), strict=True))
    return Sheet("line ", cells, widths=widths), separator


def _score(start: str, separator: str, is_header: Callable[[str], object]) -> tuple[int, int]:
    """Scores a separator by how many known headers it yields."""
    lines = start.splitlines()[:60]
    records = [[value.strip(' "') for value in line.split(separator)[:60]] for line in lines]
    known = [[bool(is_header(value)) for value in record] for record in records if len(record) > 1]
    return max([*map(sum, known), sum(row[0] for row in known)]), start.count(separator)


def _as_cells(lines: list[int], records: list[list[str]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The filled cells, and the width of each record."""
    widths = pl.DataFrame({"row": lines, "width": list(map(len, records))}, {"row": pl.UInt32, "width": pl.UInt32})
    cells = (
        widths.filter(pl.col("width") > 0)
        .select("row", column=pl.int_ranges(1, pl.col("width") + 1, dtype=pl.UInt32))
        .explode("column")
        .with_columns(text=pl.Series(list(chain.from_iterable(records)), dtype=pl.String))
        .filter(pl.col("text") != "")
    )
    # Written CSV guards text such as =1+1 with an apostrophe, so that a spreadsheet does not run it.
    text = trimmed(pl.col("text").str.replace(r"^'('*[=+\-@\t\r])", "$1"))
    return cells.with_columns(text, kind=pl.lit(Kind.TEXT, pl.UInt8)).drop_nulls("text"), widths
