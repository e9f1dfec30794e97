"""Reads scenarios that already have types: Parquet, or a polars DataFrame."""

import io

import polars as pl

from trainbudget_batch.read.files.cells import CELLS, Kind, record_places, trimmed
from trainbudget_batch.read.files.document import Column, Document, Source, Table
from trainbudget_batch.read.files.mappings import as_node, cells_of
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
                cells = _series_cells(part).hstack(places)
                columns.append(Column(part.name, f"column {part.name}", cells.cast(CELLS), is_labels))
    return Table(columns, places)


def _series_cells(series: pl.Series) -> pl.DataFrame:
    if series.dtype.is_numeric():
        text, kind = pl.first().cast(pl.String).str.strip_suffix(".0").replace("NaN", None), Kind.NUMBER
    elif series.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        text, kind = trimmed(pl.first().cast(pl.String)), Kind.TEXT
    else:
        return cells_of([as_node(value, 1) for value in series.to_list()], series.name, "").select("text", "kind")
    return series.to_frame("text").select(text).with_columns(kind=pl.lit(kind, pl.UInt8))
