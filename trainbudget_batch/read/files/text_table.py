"""Reads CSV and TSV, keeping the line on which each record starts."""

import csv
import io
import re
from collections.abc import Callable
from itertools import chain, islice

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.read.files.cells import SHEET_CELLS, Kind, trimmed
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.encoding import read_text
from trainbudget_batch.read.files.sheet import Sheet

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[^\S\r\n]*[,;]*(?=[\r\n])', re.IGNORECASE)
_CELLS_AT_ONCE = 250_000
_LONGEST_CELL = 2**24
_LINE_END = r"\r\n|\r|\n"


def read_text_table(source: Source, is_header: Callable[[str], object]) -> tuple[Sheet, str]:
    """The cells, and the separator."""
    text = read_text(source)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    if stated := _SEPARATOR_LINE.match(text):
        separator, text = stated[1], text[stated.end() :]
        if separator not in _SEPARATORS + ":":
            raise source.error(f"{separator!r} cannot separate values. Use a comma, a semicolon or a tab.", "line 1")
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _score(text[:50_000], candidate, is_header))

    # A sheet that was formatted to its last column is saved with 16,383 separators on each line.
    width = max(line.count(separator) for line in re.split(_LINE_END, text[:50_000])) + 1
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, strict=True, skipinitialspace=True)
    cells, widths = [pl.DataFrame(schema=SHEET_CELLS)], [pl.DataFrame(schema={"row": pl.UInt32, "width": pl.UInt32})]
    while True:
        first_line = reader.line_num + 1
        records: list[list[str]] = []
        try:
            records.extend(islice(reader, _CELLS_AT_ONCE // width))
        except csv.Error:
            line = first_line + sum(1 + len(re.findall(_LINE_END, " ".join(record))) for record in records)
            message = 'A quote is not closed where its value ends. Close it, and write a quote inside a value as "".'
            raise source.error(message, f"line {line}") from None
        if not records:
            return Sheet("line ", pl.concat(cells), widths=pl.concat(widths)), separator
        part, part_widths = _as_cells(records, first_line, reader.line_num + 1 - first_line)
        cells.append(part)
        widths.append(part_widths)
        progress.report(f"Reading {source.name}", stream.tell(), len(text))


def _score(start: str, separator: str, is_header: Callable[[str], object]) -> tuple[int, int]:
    """Scores a separator by how many known headers it yields."""
    lines = re.split(_LINE_END, start)[:60]
    records = [[value.strip(' "') for value in line.split(separator)[:60]] for line in lines]
    known = [[bool(is_header(value)) for value in record] for record in records if len(record) > 1]
    return max([*map(sum, known), sum(row[0] for row in known)]), start.count(separator)


def _as_cells(records: list[list[str]], first_line: int, lines: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    widths = pl.DataFrame({"width": pl.Series(list(map(len, records)), dtype=pl.UInt32)}).with_row_index("record")
    cells = (
        widths.filter(pl.col("width") > 0)
        .select("record", column=pl.int_ranges(1, pl.col("width") + 1, dtype=pl.UInt32))
        .explode("column")
        .with_columns(text=pl.Series(list(chain.from_iterable(records)), dtype=pl.String))
        .filter(pl.col("text") != "")
    )
    row = pl.col("record") + first_line
    if lines > len(records):
        breaks = cells.group_by("record").agg(breaks=pl.col("text").str.count_matches(_LINE_END).sum())
        widths = widths.join(breaks, on="record", how="left", maintain_order="left")
        row += pl.col("breaks").fill_null(0).cum_sum().shift(fill_value=0)
    widths = widths.select("width", row=row.cast(pl.UInt32))
    # Written CSV guards text such as =1+1 with an apostrophe, so that a spreadsheet does not run it.
    text = trimmed(pl.col("text").str.replace(r"^'('*[=+\-@\t\r])", "$1"))
    cells = cells.with_columns(row=widths["row"].gather(cells["record"]), text=text, kind=pl.lit(Kind.TEXT, pl.UInt8))
    return cells.select(SHEET_CELLS.names()).drop_nulls("text"), widths.select("row", "width")
