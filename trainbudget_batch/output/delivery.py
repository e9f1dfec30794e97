"""Puts files in place whole or not at all, and never over a user's own work."""

import errno
import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import BinaryIO

from trainbudget_batch.errors import OutputError

Writer = Callable[[BinaryIO], object]
"""It may give back a function that does the rest of its work. That runs beside the next writers."""
_HASHES, _LOCK = ".trainbudget-files.json", ".trainbudget.lock"
_ABANDONED_AFTER_SECONDS = 3_600
_FIXES = {
    errno.ENOSPC: "The disk is full. Free some space, or pick another folder.",
    errno.EACCES: "It or its folder is read-only, or it is open in another program. Close it, or pick another folder.",
    errno.EEXIST: "Its folder's name is that of a file. Pick another folder.",
}


def output_path(folder: Path, stem: str, ending: str, inputs: Iterable[Path]) -> Path:
    try:
        os.fsencode(stem)
    except UnicodeEncodeError:
        # Back to the bytes that the input's name had.
        stem = os.fsdecode(stem.encode())
    path = folder / f"{stem}.{ending}"
    return folder / f"{stem}.results.{ending}" if _is_one_of(path, inputs) else path


def deliver(writers: Mapping[Path, Writer], *, force: bool = False, inputs: Sequence[Path] = ()) -> list[Path]:
    """All paths are in one folder. Nothing is replaced until every file is complete."""
    if (first := next(iter(writers), None)) is None:
        return []
    with _locked(first):
        _refuse_others_work(writers, force, inputs)
        _remove_abandoned(first.parent)
    with _written(writers) as partials, _locked(first):
        # A long write leaves time for someone to save over an earlier output.
        _refuse_others_work(writers, force, inputs)
        # The last hash stays, so that a kill before the files are in place disowns none.
        known = _known_hashes(first.parent)
        known |= {path.name: [*known.get(path.name, [])[-1:], _hash(new)] for path, new in partials.items()}
        hashes = {name: list(dict.fromkeys(each)) for name, each in sorted(known.items())}
        text = json.dumps({"sha256": hashes}, indent=1) + "\n"
        write_new_file(first.with_name(_HASHES), lambda file: file.write(text.encode()), force=True)
        for path, partial in partials.items():
            with _as_output_error(path):
                partial.replace(path)
    return list(writers)


def write_new_file(path: Path, write: Writer, *, force: bool) -> None:
    """For a file that is the user's own from the start, and whose hash is not kept."""
    with _as_output_error(path):
        if path.exists() and not force:
            raise OutputError(f"{path}: The file exists, so nothing was written. Pick another name, or use --force.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with _written({path: write}) as partials:
            partials[path].replace(path)


@contextmanager
def _written(writers: Mapping[Path, Writer]) -> Iterator[dict[Path, Path]]:
    """Each file, complete and on disk under a name of its own. Those that are not moved into place are deleted."""
    partials = {path: path.with_name(f".trainbudget-{os.urandom(8).hex()}.partial") for path in writers}
    try:
        # The files are closed first, so that after a fault the work beside stops at its next write.
        with ThreadPoolExecutor(1) as beside, ExitStack() as stack:
            begun = []
            for path, write in writers.items():
                stack.enter_context(_as_output_error(path))
                rest = write(file := stack.enter_context(partials[path].open("xb")))
                begun.append((path, file, beside.submit(copy_context().run, rest) if callable(rest) else None))
            for path, file, work in begun:
                with _as_output_error(path):
                    if work:
                        work.result()
                    file.flush()
                    os.fsync(file.fileno())
        yield partials
    finally:
        for partial in partials.values():
            _remove(partial)


@contextmanager
def _as_output_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = _FIXES.get(error.errno or 0, f"{error.strerror or error}. Pick another folder.")
        raise OutputError(f"{path}: It cannot be written. {fix} Earlier output is intact.") from error


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Two runs into this file's folder take turns. The system frees the lock of a killed run."""
    from filelock import FileLock

    with _as_output_error(path), ExitStack() as stack:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Some network file systems have no locks. Other users of a shared folder must be able to take the lock too.
        with suppress(OSError):
            stack.enter_context(FileLock(path.with_name(_LOCK), mode=0o666))
            stack.callback(_remove, path.with_name(_LOCK))
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _refuse_others_work(paths: Iterable[Path], force: bool, inputs: Sequence[Path]) -> None:
    for path in filter(Path.exists, paths):
        if _is_one_of(path, inputs):
            raise OutputError(f"{path}: This is the input, which is never overwritten. Pick another name.")
        if path.is_dir():
            raise OutputError(f"{path}: A folder has this name. Move it, or pick another folder with -o.")
        if sys.platform == "win32":
            # Fails now, before any file is replaced, if Excel holds this one.
            with _as_output_error(path):
                path.open("r+b").close()
        if not force and any(path.with_name(mark).exists() for mark in (f"~${path.name}", f".~lock.{path.name}#")):
            raise OutputError(f"{path}: It is open in a spreadsheet program. Close it, or replace it with --force.")
        if not force and _hash(path) not in (known := _known_hashes(path.parent).get(path.name, [])):
            cause = "It was edited since trainbudget wrote it" if known else "trainbudget did not write this file"
            fix = "Move it, pick another folder with -o, or use --force."
            raise OutputError(f"{path}: {cause}, so nothing was written. {fix}")


def _is_one_of(path: Path, others: Iterable[Path]) -> bool:
    with suppress(OSError):
        return any(path.samefile(other) for other in others)
    return False


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _known_hashes(folder: Path) -> dict[str, list[str]]:
    """Of what trainbudget wrote into the folder."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return {name: list(hashes) for name, hashes in json.loads((folder / _HASHES).read_bytes())["sha256"].items()}
    return {}


def _remove_abandoned(folder: Path) -> None:
    """The half-written files of a run that was killed."""
    for path in folder.glob(".trainbudget-*.partial"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
