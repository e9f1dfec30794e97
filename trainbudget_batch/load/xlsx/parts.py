"""Parses the XML parts of a workbook with ElementTree. Long parts are read a row or a string at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

import polars as pl

from trainbudget_batch.load.cells import column_number

_FIELDS = ("address", "style", "type", "formula", "value")
_ADDRESS = r"^\$?([A-Za-z]{1,3})\$?(\d{1,7})$"
_MOST_COLUMNS = 16_384
_CELLS_AT_ONCE = 50_000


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


@dataclass
class SheetLayout:
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    merges: list[tuple[int, ...]] = field(default_factory=list)


def read_tree(chunks: Iterable[bytes]) -> Element:
    part = XmlPart(chunks)
    list(part.take_children("nothing"))
    return part.tree


def read_styles(chunks: Iterable[bytes]) -> Element:
    """Some exporters write broken styles. The formats ahead of the fault still count."""
    part = XmlPart(chunks)
    with suppress(ParseError):
        list(part.take_children("nothing"))
    return part.tree


def read_strings(chunks: Iterable[bytes]) -> pl.Series:
    items = XmlPart(chunks).take_children("*")
    return pl.Series([_text(item) for item in items if item.tag.endswith("si")], dtype=pl.String)


def read_sheet(chunks: Iterable[bytes], take_cells: Callable[[pl.Series], None]) -> SheetLayout:
    """The cells go to `take_cells` a batch at a time, in the form that `placed` takes."""
    part, sheet, number, row_tag = XmlPart(chunks), SheetLayout(), 0, ""
    # The fields of all cells in one flat list of texts, which is the fastest to fill and to hand to polars.
    fields: list[str | None] = []
    for row in part.take_children("*/{*}sheetData"):
        number = int(row.get("r", number + 1))
        if is_true(row.get("hidden")):
            sheet.hidden_rows.append(number)
        if row.tag != row_tag:
            row_tag = row.tag
            value_tag, formula_tag, text_tag = (row_tag.removesuffix("row") + name for name in ("v", "f", "is"))
        # The digits alone stand for the address of a cell that has none.
        unplaced = str(number)
        # Looping over a slice is faster than over the element, and either is faster than `find`.
        for cell in row[:]:
            formula = value = None
            if len(cell) == 1 and (only := cell[0]).tag == value_tag:
                value = only.text
            else:
                for child in cell[:]:
                    if child.tag == text_tag:
                        value = _text(child) or value
                    elif child.tag == value_tag:
                        value = child.text or value or ""
                    elif child.tag == formula_tag:
                        formula = child.text or ""
            fields += (cell.get("r", unplaced), cell.get("s"), cell.get("t"), formula, value)
        if len(fields) >= _CELLS_AT_ONCE * len(_FIELDS):
            take_cells(pl.Series(fields, dtype=pl.String))
            fields.clear()
    take_cells(pl.Series(fields, dtype=pl.String))
    for columns in part.tree.iterfind("*/{*}cols/{*}col"):
        if is_true(columns.get("hidden")):
            first, last = int(columns.attrib["min"]), int(columns.attrib["max"])
            sheet.hidden_columns.update(range(max(first, 1), min(last, _MOST_COLUMNS) + 1))
    for merge in part.tree.iterfind("*/{*}mergeCells/{*}mergeCell"):
        start, _, end = merge.attrib["ref"].partition(":")
        sheet.merges.append((*_position(start), *_position(end or start)))
    return sheet


def is_true(attribute: str | None) -> bool:
    return attribute in ("1", "true")


def _text(item: Element) -> str:
    """Plain text or its formatted runs, without the pronunciation (rPh) that Japanese Excel adds."""
    text = ""
    for child in item[:]:
        if child.tag.endswith(("}t", "}r")) or child.tag in ("t", "r"):
            text += _text(child) if len(child) else child.text or ""
    return text


def _position(address: str) -> tuple[int, int]:
    found = re.match(_ADDRESS, address)
    if not found:
        raise ValueError(f"{address!r} is no cell address")
    return int(found[2]), column_number(found[1])


def placed(fields: pl.Series) -> pl.DataFrame:
    """The cells that hold something: row, column, style, type, formula and value.

    `formula` is null for a typed value, and `value` is null if none was saved.
    """
    address, letters, index = pl.col("address"), pl.col("letters"), pl.col("index").cast(pl.Int64)
    cells = pl.DataFrame({name: fields.gather_every(len(_FIELDS), at) for at, name in enumerate(_FIELDS)})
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
