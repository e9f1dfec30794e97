"""Reads a sheet with one polars pattern, if its XML is spelled as spreadsheet programs spell it.

That takes a third of the time of an XML parser, and runs on several cores. Any other spelling goes to the parser.
"""

import re
from collections.abc import Iterator

import polars as pl

BLOCK_BYTES = 2 * 1024**2
_ROWS_START, _ROW_END, _ROWS_END = b"<sheetData>", b"</row>", b"</sheetData>"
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


class PlainSheet:
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self.without_rows = b""
        """The rest of the sheet's XML, once `row_blocks` has ended."""

    def row_blocks(self) -> Iterator[bytes]:
        """The XML of whole rows."""
        head, found, pending = next(self._blocks, b"").partition(_ROWS_START)
        if not found or b"<!" in head:
            raise NotPlainError
        for block in self._blocks:
            rows, row_end, rest = pending.rpartition(_ROW_END)
            yield rows + row_end
            pending = rest + block
        rows, found, tail = pending.partition(_ROWS_END)
        if not found:
            raise NotPlainError
        yield rows
        self.without_rows = head + tail


def hidden_rows_of(rows: bytes) -> list[int]:
    return list(map(int, _HIDDEN_ROW.findall(rows))) if b'hidden="1"' in rows or b'hidden="true"' in rows else []


def cells_of(rows: bytes) -> pl.DataFrame:
    """The address, style, type, formula and value of each cell."""
    pieces = pl.Series([rows]).cast(pl.String, strict=False).str.split('<c r="').explode()
    if b"\r" in rows or _OTHER_ENTITY.search(rows) or not pieces[:1].str.contains(f"^{_ROW_TAGS}$").item():
        raise NotPlainError
    cells = pieces[1:].str.extract_groups(_CELL).struct.unnest()
    if cells["address"].has_nulls():
        raise NotPlainError
    formula = pl.when(pl.col("shared").is_not_null()).then(pl.lit("")).otherwise("formula")
    cells = cells.select("address", "style", "type", formula=formula, value=pl.coalesce("value", "inline"))
    return cells.with_columns(pl.col("formula", "value").str.replace_many(_ENTITIES)) if b"&" in rows else cells
