"""What a batch, a diff and an allocation share: text, JSON and files."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.delivery import Writer, deliver, output_path
from trainbudget_batch.output.json.document import document_text, write_document

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
"""A list, or its items separated by commas."""
TABLE_FORMATS = ("csv", "parquet")
NOTEBOOK_ROWS = 20
DONE, OVER_LIMIT, INVALID = 0, 1, 3


def exit_code(problems: pl.DataFrame, *, strict: bool, is_over_limit: bool) -> int:
    if not (problems if strict else problems.filter(severity="error")).is_empty():
        return INVALID
    return OVER_LIMIT if is_over_limit else DONE


def split_names(names: Names) -> list[str]:
    return [name.strip().lower() for text in ([names] if isinstance(names, str) else names) for name in text.split(",")]


def chosen(names: Names, known: Sequence[str], option: str) -> list[str]:
    items = split_names(names)
    if unknown := [name for name in items if name not in known]:
        raise InputError(f"{option} {unknown[0]}: Write one or more of {','.join(known)}.")
    return list(dict.fromkeys(items))


def paths_among(*sources: object) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


class Writable(ABC):
    _FORMATS: tuple[str, ...]
    _TABLES: tuple[str, ...]
    _stem: str
    _inputs: list[Path]

    @abstractmethod
    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        """Raises at once if the format cannot be written, before any other file is made."""

    @abstractmethod
    def _json_parts(self) -> dict[str, Any]: ...

    @abstractmethod
    def to_text(self, *, color: bool = False) -> str:
        """What the command prints."""

    def __str__(self) -> str:
        return self.to_text()

    @type_checked
    def check_format(self, format: Names) -> None:
        """Raises InputError unless each format can be written. A very large batch has no JSON or workbook."""
        for each in chosen(format, self._FORMATS, "--format"):
            self._writer(each, None)

    @type_checked
    def write(self, path: PathLike, *, force: bool = False, templates: PathLike | None = None) -> Path:
        """Writes one file, whole or not at all. Its suffix gives the format."""
        path = Path(path)
        format = path.suffix.lower().removeprefix(".")
        if format not in self._FORMATS:
            raise InputError(f"{path}: The name gives no format. End it in one of .{', .'.join(self._FORMATS)}.")
        return deliver({path: self._writer(format, templates)}, force=force, inputs=self._inputs)[0]

    @type_checked
    def write_all(
        self,
        output: PathLike = "reports",
        *,
        format: Names = "xlsx,html",
        force: bool = False,
        templates: PathLike | None = None,
        table: Names = (),
    ) -> list[Path]:
        """Writes a file in each format into a folder, named after the input. Each `table` is a further file."""
        formats = chosen(format, self._FORMATS, "--format")
        writers = {each: self._writer(each, templates) for each in formats}
        for name in chosen(table, self._TABLES, "--table"):
            for each in [each for each in formats if each in TABLE_FORMATS] or ["csv"]:
                writers[f"{name}.{each}"] = self._table_writer(name, each)
        paths = {output_path(Path(output), self._stem, ending, self._inputs): each for ending, each in writers.items()}
        return deliver(paths, force=force, inputs=self._inputs)

    def _table_writer(self, name: str, format: str) -> Writer:
        from trainbudget_batch.output import tables

        return partial(tables.write_csv if format == "csv" else tables.write_parquet, self._chunks(name, format))

    def _chunks(self, table: str, format: str) -> Iterator[pl.DataFrame]:
        return iter([getattr(self, table)])

    @type_checked
    def write_json(self, file: BinaryIO) -> None:
        write_document(self._json_parts(), file)

    def to_json(self) -> str:
        """The document that --json prints."""
        return document_text(self._json_parts())
