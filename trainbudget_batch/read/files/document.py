"""What every loader gives: a file's parts, as tables of cells."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, Literal

import polars as pl

from trainbudget_batch.errors import InputError, readable
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.problems import problem
from trainbudget_batch.read.files.cells import PLACE, place_names
from trainbudget_batch.read.files.written import is_written_table

OTHER_TABLES = (*TABLES, "history")
_NOT_TEXT = "This is no text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8."


@dataclass(frozen=True)
class Source:
    """A file on disk, or its bytes from elsewhere."""

    name: str
    content: Path | bytes
    reads_beside: Callable[[str], "Source | None"] | None = None
    """How to get the files that it names, where that is not simply from its folder."""

    @staticmethod
    def at(path: str | os.PathLike[str]) -> "Source":
        return Source(readable(os.fspath(path)), Path(path))

    def beside(self, path: str) -> "Source | None":
        """The file at a path from this one's folder. Devices and pipes count as no file."""
        if self.reads_beside:
            return self.reads_beside(path)
        return None if isinstance(self.content, bytes) else file_at(self.content.parent / path)

    @property
    def size(self) -> int:
        with self._explaining_failure():
            return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def open(self) -> BinaryIO:
        with self._explaining_failure():
            return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.error(f"It cannot be read: {error.strerror}. Check the path.") from error

    def read(self, most: int = -1) -> bytes:
        with self.open() as file:
            return file.read(most)

    def text(self) -> str:
        """As Unicode, with or without a byte-order mark, else as Windows-1252, which Excel saves."""
        data = self.read()
        encoding = json.detect_encoding(data)
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            text = data.decode("windows-1252", errors="replace")
            if encoding != "utf-8" or "\ufffd" in text:
                raise self.error(_NOT_TEXT) from None
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise self.error("This line holds a NUL character. Take it out, or save it as UTF-8.", f"line {line}")
        # Old Windows tools end a file with Ctrl-Z.
        return text.lstrip("\ufeff").rstrip("\x1a")

    @cached_property
    def parsed_json(self) -> Any:
        return json.loads(self.text())

    def error(self, message: str, where: str = "") -> InputError:
        return file_error(self.name, message, where)


def file_at(path: str | Path) -> Source | None:
    # Unlike Path.is_file, this raises nothing for a name that is too long.
    return Source.at(path) if os.path.isfile(path) else None  # noqa: PTH113


def file_error(file: str, message: str, where: str = "") -> InputError:
    place = where if where.startswith("--") else f"{file} {where}".strip()
    return InputError(f"{place}: {message}")


@dataclass(frozen=True)
class Column:
    header: str
    where: str
    cells: pl.DataFrame
    """One for each record of its table."""
    is_label: bool = False
    read_as: str = ""
    """The name of the field that its values show it to be, or "label"."""
    held_both: bool = False
    """Its cells held a count and a GPU, as in 8x H100."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    places: pl.DataFrame
    """Where each record starts."""
    keyed: bool = False
    """Each record names its own fields, as in YAML, so an unknown one is a mistake and no label."""
    faults: pl.Series | None = None
    """For a record that cannot be trusted as a whole, why not."""

    @property
    def height(self) -> int:
        return self.places.height

    @property
    def is_written(self) -> bool:
        """Whether trainbudget wrote it."""
        return is_written_table(column.header for column in self.columns)

    def where(self, record: int) -> str:
        return str(place_names(self.places.slice(record, 1))[0])

    def with_faults(self, faults: pl.Series) -> "Table":
        """A record keeps its earlier fault, where it gets no new one."""
        both = faults if self.faults is None else faults.fill_null(self.faults)
        return replace(self, faults=both) if faults.count() else self

    def keep(self, mask: pl.Series) -> "Table":
        columns = [replace(column, cells=column.cells.filter(mask)) for column in self.columns]
        faults = None if self.faults is None else self.faults.filter(mask)
        return Table(columns, self.places.filter(mask), self.keyed, faults)


def empty_record() -> Table:
    return Table([], pl.DataFrame([("defaults", None, None)], PLACE, orient="row"))


@dataclass(frozen=True)
class GridAxis:
    name: str
    where: str
    table: Table
    form: Literal["plain", "linked", "step", "times"]
    """A range has step or times, and its three records are from, to and that stride."""


@dataclass
class Document:
    name: str
    scenarios: Table | None = None
    defaults: Table | None = None
    settings: Table | None = None
    grid: list[GridAxis] = field(default_factory=list)
    tables: dict[str, Table] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was skipped or chosen on the way."""
    problems: list[pl.DataFrame] = field(default_factory=list)
    beside: Callable[[str], Source | None] = file_at
    """Finds a file that this one names. Rows from a program count from the working folder."""
    separator: str | None = None
    """Of a text table, or of YAML (a comma). It hints at the decimal mark."""
    stored_results: list[dict[str, object]] | None = None
    """The scenarios of an earlier run's JSON."""
    lists_no_reserves: bool = False
    """The file does not say which fixed hours are held in reserve, so all of them are."""
    plan_errors: list[InputError] = field(default_factory=list)
    """What refuses the file if it turns out to be a plan, whose rows are summed."""

    def error(self, message: str, where: str = "") -> InputError:
        return file_error(self.name, message, where)

    def warn(self, message: str, where: str, *, field: str | None = None, count: int = 1) -> None:
        self.problems.append(problem("warning", message, where=where, field=field, count=count))

    def refuse_faults(self, table: Table) -> None:
        if table.faults is not None and len(records := table.faults.is_not_null().arg_true()):
            raise self.error(table.faults[records[0]], table.where(records[0]))

    def refuse(self, records: pl.DataFrame, condition: pl.Expr | pl.Series, message: str) -> None:
        """Raises an error at the `where` of the first record that meets the condition."""
        for where in records.filter(condition)["where"] if records.height else ():
            raise self.error(message, where)
