"""Reads scenarios that already have types: Parquet, or a polars DataFrame."""

import io

import polars as pl

from trainbudget_batch.read.files.cells import CELLS, Kind, clock_text, record_places, trimmed
from trainbudget_batch.read.files.document import Column, Document, Source, Table
from trainbudget_batch.read.files.upgrade import refuse_if_newer
from trainbudget_batch.read.files.written import is_result_header, is_written_table
from trainbudget_batch.version import FILE_VERSION, PARQUET_STAMP


def read_parquet(source: Source) -> Document:
    try:
        content = source.read()
        table = pl.scan_parquet(io.BytesIO(content))
        version = pl.read_parquet_metadata(io.BytesIO(content)).get(PARQUET_STAMP, FILE_VERSION)
        headers = table.collect_schema().names()
        # Two thirds of a written table are results, of which only the headers matter.
        skipped = list(filter(is_result_header, headers)) if is_written_table(headers) else []
        frame = table.with_columns(pl.lit(None, pl.String).alias(header) for header in skipped).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise source.error("This is no Parquet file, or it is cut off. Write it again.") from error
    refuse_if_newer(version, source.name)
    return Document(source.name, frame_table(frame))


def frame_table(frame: pl.DataFrame) -> Table:
    places = record_places("row ", range(1, frame.height + 1))
    columns = []
    for series in frame.get_columns():
        is_labels = series.name == "labels" and series.dtype == pl.Struct
        for part in series.struct.unnest().get_columns() if is_labels else [series]:
            # pandas saves its row numbers under this name.
            if not part.name.startswith("__index_level_"):
                cells = _series_cells(part.rename("value")).hstack(places)
                columns.append(Column(part.name, f"column {part.name}", cells.cast(CELLS), is_labels))
    return Table(columns, places)


def _series_cells(series: pl.Series) -> pl.DataFrame:
    value, dtype = pl.col(series.name), series.dtype
    if dtype.is_numeric():
        text, kind = value.cast(pl.String).str.strip_suffix(".0").replace("NaN", None), Kind.NUMBER
    elif dtype == pl.Duration:
        text, kind = clock_text(value.dt.total_seconds()), Kind.TEXT
    elif dtype == pl.Boolean:
        text, kind = value.cast(pl.String).str.to_uppercase(), Kind.BOOLEAN
    elif dtype.is_temporal():
        text, kind = value.dt.to_string().str.replace(r" 00:00:00(\.0+)?$", ""), Kind.DATE
    elif dtype == pl.List(pl.String):
        text, kind = value.list.join("; "), Kind.TEXT
    elif dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        text, kind = pl.when(value.is_not_null()).then(pl.lit(f"a {dtype.base_type()}")), Kind.NESTED
    else:
        text, kind = trimmed(value.cast(pl.String)), Kind.TEXT
    return series.to_frame().with_columns(text=text, kind=pl.lit(kind, pl.UInt8)).select("text", "kind")
