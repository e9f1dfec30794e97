"""What a batch, a diff and an allocation share: they can be written as files."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.output.delivery import Writer, deliver, output_path

PathLike = str | os.PathLike[str]
Names = str | Sequence[str]
"""A list, or its items separated by commas."""
DONE, OVER_LIMIT, INVALID = 0, 1, 3


def exit_code(problems: pl.DataFrame, *, strict: bool, is_over_limit: bool) -> int:
    if not (problems if strict else problems.filter(severity="error")).is_empty():
        return INVALID
    return OVER_LIMIT if is_over_limit else DONE


def chosen(names: Names, known: Sequence[str], option: str) -> list[str]:
    items = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    if unknown := [name for name in items if name not in known]:
        raise InputError(f"{option} {unknown[0]}: Write one or more of {','.join(known)}.")
    return list(dict.fromkeys(items))


def paths_among(*sources: object) -> list[Path]:
    return [Path(source) for source in sources if isinstance(source, str | os.PathLike)]


class Writable(ABC):
    _FORMATS: tuple[str, ...]
    _stem: str
    _inputs: list[Path]

    @abstractmethod
    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        """Refuses at once what cannot be written, so that no other file is made first."""

    @abstractmethod
    def _json_parts(self) -> dict[str, Any]: ...

    def write(self, path: PathLike, *, force: bool = False, templates: PathLike | None = None) -> Path:
        """Writes one file, whole or not at all. Its suffix gives the format."""
        path = Path(path)
        format = path.suffix.lower().removeprefix(".")
        if format not in self._FORMATS:
            raise InputError(f"{path}: The name gives no format. End it in one of .{', .'.join(self._FORMATS)}.")
        return deliver({path: self._writer(format, templates)}, force=force, inputs=self._inputs)[0]

    def write_all(
        self,
        output: PathLike = "reports",
        *,
        format: Names = "xlsx,html",
        force: bool = False,
        templates: PathLike | None = None,
    ) -> list[Path]:
        """Writes a file in each format into a folder, named after the input."""
        return self._deliver(
            output, [(each, self._writer(each, templates)) for each in chosen(format, self._FORMATS, "--format")], force
        )

    def _deliver(self, output: PathLike, writers: Iterable[tuple[str, Writer]], force: bool) -> list[Path]:
        paths = {output_path(Path(output), self._stem, ending, self._inputs): writer for ending, writer in writers}
        return deliver(paths, force=force, inputs=self._inputs)

    def write_json(self, file: BinaryIO) -> None:
        from trainbudget_batch.output.json.document import write_document

        write_document(self._json_parts(), file)

    def to_json(self) -> str:
        """The document that --json prints."""
        text = io.BytesIO()
        self.write_json(text)
        return text.getvalue().decode()


def bytes_writer(make: Callable[[], bytes]) -> Writer:
    def write(file: BinaryIO) -> None:
        file.write(make())

    return write
