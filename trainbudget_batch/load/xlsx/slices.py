"""Parses a long sheet on several cores. ElementTree holds the GIL, so each slice of rows gets a process of its own."""

import marshal
import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import polars as pl

from trainbudget_batch.load.xlsx import parts
from trainbudget_batch.load.xlsx.parts import Read, StoredRows, chunks_of, read_sheet
from trainbudget_batch.parallel import results_in_order

_T = TypeVar("_T")
_SLICE_ABOVE_BYTES = 3 * 1024**2
"""A shorter sheet is parsed in less time than processes would save."""
_LONGEST_SLICE_BYTES = 6 * 1024**2
_MOST_PROCESSES = 4
_ROWS_START, _NUMBERED_ROW, _SHEET_END = b"<sheetData>", b'<row r="', b"</sheetData></worksheet>"


class _NoPlaceToCutError(Exception):
    """The rows have no numbers, or are spelled otherwise than spreadsheet programs spell them."""


def read_rows(
    open_sheet: Callable[[], AbstractContextManager[Read]], size: int, convert: Callable[[StoredRows], _T]
) -> list[_T]:
    """Each batch of rows is converted at once, to save memory. Slices only save time: the whole sheet decides."""
    processes = min(pl.thread_pool_size(), _MOST_PROCESSES)
    # In a program that embeds Python, sys.executable is that program.
    if size > _SLICE_ABOVE_BYTES and processes > 1 and Path(sys.executable or "").name.startswith("python"):
        slice_count = processes * math.ceil(size / processes / _LONGEST_SLICE_BYTES)
        with suppress(_NoPlaceToCutError, subprocess.CalledProcessError, OSError, EOFError), open_sheet() as read:
            blocks = iter(partial(read, math.ceil(size / slice_count)), b"")
            tasks = (partial(_parsed_in_a_process, xml, convert) for xml in _slices(blocks))
            return list(chain.from_iterable(results_in_order(tasks, processes)))
    with open_sheet() as read:
        return [convert(rows) for rows in read_sheet(chunks_of(read))]


def _slices(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Each is a whole sheet: all that precedes the rows, then some of them. It starts at a row with its own number."""
    before, _, pending = next(blocks, b"").partition(_ROWS_START)
    for block in blocks:
        if (cut := pending.rfind(_NUMBERED_ROW)) <= 0:
            raise _NoPlaceToCutError
        yield b"".join((before, _ROWS_START, pending[:cut], _SHEET_END))
        pending = pending[cut:] + block
    yield before + _ROWS_START + pending


def _parsed_in_a_process(xml: bytes, convert: Callable[[StoredRows], _T]) -> list[_T]:
    done = subprocess.run([sys.executable, "-I", "-S", parts.__file__], input=xml, capture_output=True, check=True)
    return [convert(StoredRows(*rows)) for rows in marshal.loads(done.stdout)]
