"""Parses a long sheet on several cores. ElementTree holds the GIL, so each slice of rows gets a process of its own."""

import marshal
import math
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import polars as pl

from trainbudget_batch.load.xlsx import parts
from trainbudget_batch.load.xlsx.parts import StoredRows, chunks_of, read_sheet
from trainbudget_batch.parallel import results_in_order

_T = TypeVar("_T")
_LONGEST_WHOLE_BYTES = 3 * 1024**2
"""A shorter sheet is parsed in less time than processes would save."""
_LONGEST_SLICE_BYTES = 6 * 1024**2
_MOST_PROCESSES = 4
_ROWS_START, _NUMBERED_ROW, _END = b"<sheetData>", b'<row r="', b"</sheetData></worksheet>"


def read_rows(read: Callable[[int], bytes], size: int, convert: Callable[[StoredRows], _T]) -> list[_T]:
    """`read` gives the sheet's XML, of `size` bytes. Each batch of rows is converted at once, to save memory."""
    processes = min(pl.thread_pool_size(), _MOST_PROCESSES)
    # In a program that embeds Python, sys.executable is that program.
    may_slice = size > _LONGEST_WHOLE_BYTES and processes > 1 and Path(sys.executable or "").name.startswith("python")
    slice_bytes = math.ceil(size / processes / math.ceil(size / processes / _LONGEST_SLICE_BYTES)) if may_slice else 0
    first = read(slice_bytes)
    if _NUMBERED_ROW not in first.partition(_ROWS_START)[2]:
        return [convert(rows) for rows in read_sheet(chain([first], chunks_of(read)))]
    slices = _slices(first, iter(partial(read, slice_bytes), b""))
    return list(chain.from_iterable(results_in_order((partial(_parsed, xml, convert) for xml in slices), processes)))


def _slices(pending: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Each is a whole sheet: all that precedes the rows, then some of them. It starts at a row with its own number."""
    before, _, pending = pending.partition(_ROWS_START)
    for block in blocks:
        if (cut := pending.rfind(_NUMBERED_ROW)) > 0:
            yield b"".join((before, _ROWS_START, pending[:cut], _END))
            pending = pending[cut:]
        pending += block
    yield before + _ROWS_START + pending


def _parsed(xml: bytes, convert: Callable[[StoredRows], _T]) -> list[_T]:
    try:
        done = subprocess.run([sys.executable, "-I", "-S", parts.__file__], input=xml, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        # If the XML is at fault, parsing it here raises the cause.
        return [convert(rows) for rows in read_sheet([xml])]
    return [convert(StoredRows(*rows)) for rows in marshal.loads(done.stdout)]
