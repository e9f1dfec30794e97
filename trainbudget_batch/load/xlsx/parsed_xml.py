"""Reads any well-formed sheet with a real XML parser. `plain_xml` is the fast way for the usual ones."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from xml.parsers import expat

import polars as pl

from trainbudget_batch.load.cells import column_number

STORED = pl.Schema(
    {
        "row": pl.UInt32,
        "column": pl.UInt32,
        "style": pl.UInt32,
        "type": pl.String,
        "formula": pl.String,
        "value": pl.String,
    }
)
"""Cells as the file stores them. `formula` is null for a constant, and `value` if none was saved."""
_REFERENCE = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d{1,7})")
_MOST_COLUMNS = 16_384
_CELLS_AT_ONCE = 100_000


@dataclass
class StoredSheet:
    cells: list[pl.DataFrame] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)


def parse(
    chunks: Iterable[bytes],
    start: Callable[[str, dict[str, str]], None],
    end: Callable[[str], None] = lambda name: None,
    text: Callable[[str], None] = lambda text: None,
) -> None:
    """Element names reach the handlers without their namespace prefix."""

    def refuse_doctype(*_: object) -> None:
        raise ValueError("it declares a document type")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler = lambda name, attributes: start(name.rpartition(":")[2], attributes)
    parser.EndElementHandler = lambda name: end(name.rpartition(":")[2])
    parser.CharacterDataHandler = text
    for chunk in chunks:
        parser.Parse(chunk)
    parser.Parse(b"", True)


def is_true(attribute: str | None) -> bool:
    return attribute in ("1", "true")


def _position(reference: str) -> tuple[int, int]:
    found = _REFERENCE.fullmatch(reference)
    if not found:
        raise ValueError(f"{reference!r} is no cell address")
    return int(found[2]), column_number(found[1])


class _TextReader:
    """Gathers the text of the open element, leaving out the pronunciation that Japanese Excel adds."""

    def __init__(self) -> None:
        self.parts: list[str] | None = None
        self.in_pronunciation = False

    def text(self, text: str) -> None:
        if self.parts is not None and not self.in_pronunciation:
            self.parts.append(text)


class _SheetReader(_TextReader):
    def __init__(self) -> None:
        super().__init__()
        self.sheet = StoredSheet()
        self.rows: list[tuple[object, ...]] = []
        self.row = self.column = 0
        self.cell: dict[str, str] | None = None
        self.contents: dict[str, list[str]] = {}

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if name == "c":
            self.row, self.column = _position(attributes["r"]) if "r" in attributes else (self.row, self.column + 1)
            self.cell, self.contents = attributes, {}
        elif name in ("v", "t", "f") and self.cell is not None:
            self.parts = self.contents.setdefault("f" if name == "f" else "v", [])
        elif name == "rPh":
            self.in_pronunciation = True
        elif name == "row":
            self.row, self.column = int(attributes.get("r", self.row + 1)), 0
            if is_true(attributes.get("hidden")):
                self.sheet.hidden_rows.append(self.row)
        elif name == "col" and is_true(attributes.get("hidden")):
            last = min(int(attributes["max"]), _MOST_COLUMNS)
            self.sheet.hidden_columns.update(range(max(int(attributes["min"]), 1), last + 1))
        elif name == "mergeCell":
            first, _, last_cell = attributes["ref"].partition(":")
            self.sheet.merges.append((*_position(first), *_position(last_cell or first)))

    def end(self, name: str) -> None:
        self.parts = None
        if name == "rPh":
            self.in_pronunciation = False
        elif name == "c" and self.cell is not None:
            if self.contents:
                formula, value = ("".join(self.contents[part]) if part in self.contents else None for part in "fv")
                self.rows.append(
                    (self.row, self.column, int(self.cell.get("s", 0)), self.cell.get("t"), formula, value)
                )
            self.cell = None
            if len(self.rows) >= _CELLS_AT_ONCE:
                self.flush()

    def flush(self) -> None:
        self.sheet.cells.append(pl.DataFrame(self.rows, STORED, orient="row"))
        self.rows = []


def read_sheet(chunks: Iterable[bytes]) -> StoredSheet:
    reader = _SheetReader()
    parse(chunks, reader.start, reader.end, reader.text)
    reader.flush()
    return reader.sheet


class _StringsReader(_TextReader):
    def __init__(self) -> None:
        super().__init__()
        self.strings: list[list[str]] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if name == "si":
            self.strings.append([])
        elif name == "t" and self.strings:
            self.parts = self.strings[-1]
        self.in_pronunciation |= name == "rPh"

    def end(self, name: str) -> None:
        self.parts = None
        self.in_pronunciation &= name != "rPh"


def read_strings(chunks: Iterable[bytes]) -> pl.Series:
    reader = _StringsReader()
    parse(chunks, reader.start, reader.end, reader.text)
    return pl.Series(list(map("".join, reader.strings)), dtype=pl.String)
