"""Puts files in place whole or not at all, and never over a user's own work."""

import errno
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from trainbudget_batch.errors import OutputError

Writer = Callable[[BinaryIO], Callable[[], None] | None]
"""It may give back the rest of its work. That runs beside the next writers, so it must share nothing with them."""
LEDGER = ".trainbudget-files.json"
"""The hashes of what trainbudget wrote into a folder."""
LOCK = ".trainbudget.lock"
_PARTIAL = re.compile(r"\.trainbudget-(\d+)-\w+\.partial")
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
    return folder / f"{stem}.results.{ending}" if is_one_of(path, inputs) else path


def is_one_of(path: Path, others: Iterable[Path]) -> bool:
    try:
        return any(path.samefile(other) for other in others)
    except OSError:
        return False


def deliver(writers: Mapping[Path, Writer], *, force: bool = False, inputs: Iterable[Path] = ()) -> list[Path]:
    """All paths are in one folder. Nothing is replaced until every file is complete."""
    if not writers:
        return []
    inputs = list(inputs)
    path = next(iter(writers))
    folder = path.parent
    partials: dict[Path, Path] = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            _refuse_others_work(writers, force, inputs)
            _sweep(folder)
        # The files are closed first, so that after a fault the work beside stops at its next write.
        with ThreadPoolExecutor(1) as beside, ExitStack() as stack:
            begun = {}
            for path, write in writers.items():
                partials[path] = _partial_name(folder)
                file = stack.enter_context(partials[path].open("xb"))
                rest = write(file)
                begun[path] = file, beside.submit(copy_context().run, rest).result if rest else None
            # `path` names the file in the message of a fault.
            for path in begun:
                _finish(*begun[path])
        hashes = {path.name: _hash(partial) for path, partial in partials.items()}
        with _locked(folder):
            # A long write leaves time for someone to save over an earlier output.
            _refuse_others_work(writers, force, inputs)
            ledger = _read_ledger(folder)
            # Until all are in place both hashes count, so that a kill in between disowns no file.
            _write_ledger(folder, ledger | {name: [*ledger.get(name, []), new] for name, new in hashes.items()})
            for path, partial in partials.items():
                partial.replace(path)
            with suppress(OSError):
                _write_ledger(folder, ledger | {name: [new] for name, new in hashes.items()})
    except OSError as error:
        raise _failure(path, error) from error
    finally:
        for partial in partials.values():
            _remove(partial)
    return list(writers)


def write_new_file(path: Path, write: Writer, *, force: bool) -> None:
    """For a file that is the user's own from the start, and so is in no ledger."""
    partial = _partial_name(path.parent)
    try:
        if path.exists() and not force:
            raise OutputError(f"{path}: The file exists, so nothing was written. Pick another name, or use --force.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            _finish(file, write(file))
        partial.replace(path)
    except OSError as error:
        raise _failure(path, error) from error
    finally:
        _remove(partial)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _failure(path: Path, error: OSError) -> OutputError:
    fix = _FIXES.get(error.errno or 0, f"{error.strerror or error}. Pick another folder.")
    return OutputError(f"{path}: It cannot be written. {fix} Earlier output is intact.")


def _refuse_others_work(paths: Iterable[Path], force: bool, inputs: list[Path]) -> None:
    for path in paths:
        if is_one_of(path, inputs):
            raise OutputError(f"{path}: This is the input, which is never overwritten. Pick another name.")
        if path.is_dir():
            raise OutputError(f"{path}: A folder has this name. Move it, or pick another folder with -o.")
        if not path.exists():
            continue
        if sys.platform == "win32":
            # Fails now, before any file is replaced, if Excel holds this one.
            path.open("r+b").close()
        if force:
            continue
        if any(path.with_name(mark).exists() for mark in (f"~${path.name}", f".~lock.{path.name}#")):
            raise OutputError(f"{path}: It is open in a spreadsheet program. Close it, or replace it with --force.")
        known = _read_ledger(path.parent).get(path.name, [])
        if _hash(path) not in known:
            cause = "It was edited since trainbudget wrote it" if known else "trainbudget did not write this file"
            raise OutputError(
                f"{path}: {cause}, so nothing was written. Move it, pick another folder with -o, or use --force."
            )


def _partial_name(folder: Path) -> Path:
    return folder / f".trainbudget-{os.getpid()}-{os.urandom(6).hex()}.partial"


def _finish(file: BinaryIO, rest: Callable[[], None] | None) -> None:
    if rest:
        rest()
    file.flush()
    os.fsync(file.fileno())


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_ledger(folder: Path) -> dict[str, list[str]]:
    try:
        ledger = json.loads((folder / LEDGER).read_bytes())["sha256"]
        return {name: list(hashes) for name, hashes in ledger.items()}
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError):
        return {}


def _write_ledger(folder: Path, ledger: dict[str, list[str]]) -> None:
    partial = _partial_name(folder)
    try:
        partial.write_bytes(json.dumps({"sha256": ledger}, indent=1, sort_keys=True).encode() + b"\n")
        partial.replace(folder / LEDGER)
    finally:
        partial.unlink(missing_ok=True)


def _sweep(folder: Path) -> None:
    """Takes away what a killed run left half written."""
    for path in folder.glob(".trainbudget-*.partial"):
        if found := _PARTIAL.fullmatch(path.name):
            with suppress(OSError):
                if _has_ended(int(found[1])) or time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    path.unlink()


def _has_ended(process: int) -> bool:
    if sys.platform == "win32":
        # There, signal 0 is no question but a Ctrl-C.
        return False
    try:
        os.kill(process, 0)
    except (ProcessLookupError, OverflowError):
        return True
    return False


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Two runs into one folder take turns at its ledger. The system frees the lock of a killed run."""
    with ExitStack() as stack:
        # Some network file systems have no locks. Other users of a shared folder must be able to take the lock too.
        with suppress(OSError):
            stack.enter_context(FileLock(folder / LOCK, mode=0o666))
            stack.callback(_remove, folder / LOCK)
        yield
