"""CSV and Parquet, written a chunk at a time."""

import io
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import READ_AS_RESULTS
from trainbudget_batch.version import FILE_VERSION, PARQUET_STAMP

_WHOLE_RESULTS = {result.name for result in READ_AS_RESULTS if result.display is Display.WHOLE}
# A spreadsheet would run such text as a formula. The CSV reader takes the apostrophe off again.
_FORMULA_START = r"^('*[=+\-@\t\r])"


def whole_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """For text formats: 25 GPUs, not 25.0, wherever an integer holds the count exactly."""
    exact = (c for c in frame.columns if c in _WHOLE_RESULTS and not (frame[c] > 2.0**53).any())
    return frame.with_columns(pl.col(column).cast(pl.Int64) for column in exact)


def write_csv(chunks: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for at, chunk in enumerate(chunks):
        chunk = whole_numbers(chunk).with_columns(pl.col(pl.String).str.replace(_FORMULA_START, "'$1"))
        chunk.columns = [re.sub(_FORMULA_START, r"'\1", column) for column in chunk.columns]
        # By way of memory, so that a full disk is the file's own OSError.
        text = io.BytesIO()
        chunk.write_csv(text, include_header=not at)
        file.write(text.getbuffer())


def write_parquet(chunks: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """polars heeds no signal while it pulls the chunks, so it gets a thread, and this one can stop it."""
    first, stamp, stop = next(chunks), {PARQUET_STAMP: str(FILE_VERSION)}, threading.Event()
    context = copy_context()

    def until_stopped(*_: object) -> Iterator[pl.DataFrame]:
        chunk: pl.DataFrame | None = first
        while chunk is not None and not stop.is_set():
            yield chunk
            # Progress goes to the caller's listener.
            chunk = context.run(next, chunks, None)

    table = register_io_source(until_stopped, schema=first.schema)
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(table.sink_parquet, file, row_group_size=100_000, compression_level=1, metadata=stamp).result()
        except pl.exceptions.PolarsError as error:
            code = re.search(r"os error (\d+)|Errno (\d+)", str(error))
            raise OSError(int(code[1] or code[2]) if code else 0, str(error).partition("\n")[0]) from error
        finally:
            stop.set()
