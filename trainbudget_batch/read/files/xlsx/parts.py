"""Parses the XML parts of a workbook with ElementTree. Long parts are read a row or a string at a time."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

import polars as pl

from trainbudget_batch.read.files.sheet import FORMULAS

_CELL_FIELDS = ("address", "style", "type", "formula", "value")
_MOST_COLUMNS = 16_384
_CELLS_AT_ONCE = 100_000
CHUNK_BYTES = 16 * 1024
"""Small enough for a chunk's elements to stay in the processor's cache."""


class XmlPart:
    """A part's tree, which grows as chunks are parsed. Unlike iterparse, it costs no event for each element."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        builder = TreeBuilder()
        self.tree = builder.start("part", {})
        self._parser = XMLParser(target=builder)
        self._chunks = chunks

    def take_children(self, path: str) -> Iterator[Element]:
        """Parses the part. Each finished child of the element at `path` is yielded, and dropped to save memory."""
        parent = None
        for chunk in self._chunks:
            if not len(self.tree) and b"<!DOCTYPE" in chunk:
                raise ValueError("it declares a document type, whose entities could unpack past the size limit")
            self._parser.feed(chunk)
            if parent is not None or (parent := self.tree.find(path)) is not None:
                yield from parent[:-1]
                del parent[:-1]
        self._parser.close()
        yield from self.tree.iterfind(path + "/*")


class StoredRows(NamedTuple):
    cells: pl.DataFrame
    hidden_rows: list[int]
    hidden_columns: list[int]
    merges: list[str]
    formulas: pl.DataFrame = FORMULAS.to_frame()


def read_tree(chunks: Iterable[bytes], *ignored: type[Exception]) -> Element:
    """After an error that is ignored, the tree has what came before it."""
    part = XmlPart(chunks)
    with suppress(*ignored):
        list(part.take_children("nothing"))
    return part.tree


def read_strings(chunks: Iterable[bytes]) -> list[str]:
    return [_text(item) for item in XmlPart(chunks).take_children("*") if item.tag.endswith("si")]


def read_sheet(chunks: Iterable[bytes]) -> Iterator[StoredRows]:
    """A batch at a time. The last has the hidden columns and the merges."""
    part, number, row_tag = XmlPart(chunks), 0, ""
    fields: list[str | None] = []
    hidden_rows: list[int] = []
    for row in part.take_children("*/{*}sheetData"):
        number = int(row.get("r", number + 1))
        if is_true(row.get("hidden")):
            hidden_rows.append(number)
        if row.tag != row_tag:
            row_tag = row.tag
            value_tag, formula_tag, inline_tag, text_tag = (row_tag[:-3] + name for name in ("v", "f", "is", "t"))
        # The digits alone stand for the address of a cell that has none.
        unplaced = str(number)
        # Looping over a slice is faster than over the element, and either is faster than `find`.
        for cell in row[:]:
            formula = value = None
            for child in cell[:]:
                if (tag := child.tag) == value_tag:
                    value = child.text or value or ""
                elif tag == formula_tag:
                    formula = child.text or ""
                elif tag == inline_tag:
                    is_plain = len(child) == 1 and child[0].tag == text_tag
                    value = (child[0].text if is_plain else _text(child)) or value
            fields += (cell.get("r", unplaced), cell.get("s"), cell.get("t"), formula, value)
        if len(fields) >= _CELLS_AT_ONCE * len(_CELL_FIELDS):
            yield StoredRows(_as_cells(fields), hidden_rows, [], [])
            fields, hidden_rows = [], []
    hidden_columns: set[int] = set()
    for columns in part.tree.iterfind("*/{*}cols/{*}col"):
        if is_true(columns.get("hidden")):
            first, last = int(columns.attrib["min"]), int(columns.attrib["max"])
            hidden_columns.update(range(max(first, 1), min(last, _MOST_COLUMNS) + 1))
    merges = [merge.attrib["ref"] for merge in part.tree.iterfind("*/{*}mergeCells/{*}mergeCell")]
    yield StoredRows(_as_cells(fields), hidden_rows, sorted(hidden_columns), merges)


def _as_cells(fields: list[str | None]) -> pl.DataFrame:
    flat = pl.Series(fields, dtype=pl.String)
    return pl.DataFrame({name: flat.gather_every(len(_CELL_FIELDS), at) for at, name in enumerate(_CELL_FIELDS)})


def is_true(attribute: str | None) -> bool:
    return attribute in ("1", "true")


def _text(item: Element) -> str:
    """Plain text or its formatted runs, without the pronunciation (rPh) that Japanese Excel adds."""
    text = ""
    for child in item[:]:
        if child.tag.endswith(("}t", "}r")) or child.tag in ("t", "r"):
            text += _text(child) if len(child) else child.text or ""
    return text
