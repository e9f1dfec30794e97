"""Parses the XML parts of a workbook.

One polars pattern reads a sheet whose XML is spelled as spreadsheet programs spell it. That takes a fraction of an XML
parser's time, and runs on several cores. Any other spelling goes to ElementTree.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Literal
from xml.etree.ElementTree import Element, XMLPullParser

import polars as pl

from trainbudget_batch.read.files.cells import column_number

BLOCK_BYTES, CHUNK_BYTES = 2 * 1024**2, 16 * 1024
"""What the pattern and the parser take at once."""
_CELLS_AT_ONCE = 100_000
_MOST_COLUMNS = 16_384
_STORED = dict.fromkeys(("address", "style", "type", "formula", "value"), pl.String)
"""`formula` is null for a typed value, and `value` is null if none was saved."""
_ROW_TAGS = r'(?:</row>|<row r="[^<>\']*>)*'
_CELL = (
    r'^(?<address>[A-Z]+[0-9]+)"(?: s="(?<style>[0-9]+)")?(?: t="(?<type>[a-zA-Z]+)")?'
    r'(?: ?/>|>(?:<f(?: [a-zA-Z]+="[^"<]*")*(?:(?<shared> ?/>)|>(?<formula>[^<]*)</f>))?'
    r'(?:<v>(?<value>[^<]*)</v>|<is><t(?: xml:space="preserve")?>(?<inline>[^<]*)</t></is>)?</c>)'
    rf"{_ROW_TAGS}$"
)
_HIDDEN_ROW = re.compile(rb'<row r="(\d+)"[^>]* hidden="(?:1|true)"')
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}
_OTHER_ENTITY = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos);)")


class NotPlainError(Exception):
    """The sheet needs the XML parser."""


def _elements(chunks: Iterable[bytes], event: Literal["start", "end"] = "end") -> Iterator[Element]:
    parser: Any = XMLPullParser([event])
    for chunk in chain(chunks, [b""]):
        if b"<!DOCTYPE" in chunk:
            raise ValueError("it declares a document type, whose entities could unpack past the size limit")
        if chunk:
            parser.feed(chunk)
        else:
            parser.close()
        yield from (element for _, element in parser.read_events())


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def is_true(attribute: str | None) -> bool:
    return attribute in ("1", "true")


def read_tree(chunks: Iterable[bytes], *ignored: type[Exception]) -> Element:
    """After an error that is ignored, the tree has what came before it."""
    started = list[Element]()
    with suppress(*ignored):
        started += _elements(chunks, "start")
    return started[0] if started else Element("")


def read_strings(chunks: Iterable[bytes]) -> Iterator[str]:
    for item in _elements(chunks):
        if item.tag.endswith("si"):
            yield _text(item)
            item.clear()


def _text(item: Element) -> str:
    """Plain text or its formatted runs, without the pronunciation (rPh) that Japanese Excel adds."""
    return "".join(_text(child) for child in item if _name(child) in ("t", "r")) if len(item) else item.text or ""


class SheetXml:
    """Either method yields a sheet's cells in batches, and notes on the way what is hidden or merged."""

    def __init__(self) -> None:
        self.hidden_rows, self.hidden_columns = list[int](), set[int]()
        self.merges: list[tuple[int, ...]] = []
        """The first row and column of each range, and the last."""

    def plain_rows(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The XML of whole rows, for `plain_cells`."""
        head, has_start, pending = next(blocks, b"").partition(b"<sheetData>")
        if not has_start or b"<!" in head:
            raise NotPlainError
        for block in blocks:
            rows, row_end, rest = pending.rpartition(b"</row>")
            yield self._noted(rows + row_end)
            pending = rest + block
        rows, has_end, tail = pending.partition(b"</sheetData>")
        if not has_end:
            raise NotPlainError
        yield self._noted(rows)
        list(self.parsed_cells([head + tail]))

    def _noted(self, rows: bytes) -> bytes:
        if b'hidden="1"' in rows or b'hidden="true"' in rows:
            self.hidden_rows += map(int, _HIDDEN_ROW.findall(rows))
        return rows

    def parsed_cells(self, chunks: Iterable[bytes]) -> Iterator[pl.DataFrame]:
        cells, row = list[tuple[str | None, ...]](), 0
        for element in _elements(chunks):
            # A control's anchor has an element of this name too, which holds a number.
            if (name := _name(element)) == "row" and not (element.text or "").strip():
                row = int(element.get("r", row + 1))
                self.hidden_rows += [row] if is_true(element.get("hidden")) else []
                for cell in element:
                    inside = {_name(child): _text(child) for child in cell}
                    # The digits alone stand for the address of a cell that has none.
                    address, value = cell.get("r", str(row)), inside.get("is") or inside.get("v")
                    cells.append((address, cell.get("s"), cell.get("t"), inside.get("f"), value))
                element.clear()
                if len(cells) >= _CELLS_AT_ONCE:
                    yield pl.DataFrame(cells, _STORED, orient="row")
                    cells = []
            elif name == "col" and is_true(element.get("hidden")):
                last = min(int(element.attrib["max"]), _MOST_COLUMNS)
                self.hidden_columns.update(range(max(int(element.attrib["min"]), 1), last + 1))
            elif name == "mergeCell":
                corners = re.findall(r"([A-Za-z]{1,3})\$?(\d{1,7})", element.attrib["ref"])
                first, end = ((int(digits), column_number(letters)) for letters, digits in (corners[0], corners[-1]))
                self.merges.append(first + end)
        yield pl.DataFrame(cells, _STORED, orient="row")


def plain_cells(rows: bytes) -> pl.DataFrame:
    pieces = pl.Series([rows]).cast(pl.String, strict=False).str.split('<c r="').explode()
    if b"\r" in rows or _OTHER_ENTITY.search(rows) or not pieces[:1].str.contains(f"^{_ROW_TAGS}$").item():
        raise NotPlainError
    cells = pieces[1:].str.extract_groups(_CELL).struct.unnest()
    if cells["address"].has_nulls():
        raise NotPlainError
    formula = pl.when(pl.col("shared").is_not_null()).then(pl.lit("")).otherwise("formula")
    cells = cells.select("address", "style", "type", formula=formula, value=pl.coalesce("value", "inline"))
    return cells.with_columns(pl.col("formula", "value").str.replace_many(_ENTITIES)) if b"&" in rows else cells


def placed(cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that hold something, with a row and a column for each address."""
    address, letters, index = pl.col("address"), pl.col("letters"), pl.col("index").cast(pl.Int64)
    cells = cells.with_row_index().with_columns(letters=address.str.strip_chars_end("0123456789"))
    found = cells["letters"].unique().to_list()
    numbers = {text: column_number(text.strip("$")) for text in found if text}
    column = letters.replace_strict(numbers, default=None, return_dtype=pl.Int64)
    row = address.str.slice(letters.str.len_bytes()).cast(pl.UInt32)
    if "" in found:
        # A cell with no address follows the one before it.
        column = index + (column - index).forward_fill().fill_null(1 - index.first()).over(row)
    cells = cells.with_columns(pl.col("style").cast(pl.UInt32).fill_null(0), row=row, column=column.cast(pl.UInt32))
    return cells.filter(pl.col("formula").is_not_null() | (pl.col("value") != ""))
