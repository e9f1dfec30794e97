"""Makes tables of records that name their own fields: YAML's mappings, a program's dicts, a DataFrame or Parquet."""

import datetime
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Number
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.model.tables import ACCOUNT, ASSUME, GROUP_BY
from trainbudget_batch.model.work.allocation import AFTER, JOBS
from trainbudget_batch.read.files.cells import CELLS, Kind, record_places, trimmed
from trainbudget_batch.read.files.document import Column, Document, Source, Table, file_error
from trainbudget_batch.read.files.upgrade import refuse_if_newer
from trainbudget_batch.read.files.written import is_result_header, is_written_table
from trainbudget_batch.version import FILE_VERSION, PARQUET_STAMP

Node = tuple[Any, int]
"""A value and its line. A list holds nodes, and so does a dict, where the line is that of the key."""
TOO_DEEP = f"The nesting is over the limit of {limits.YAML_DEPTH} levels. Flatten it."
_LISTS_OF_NAMES = (AFTER.name, JOBS.name, ASSUME.name, GROUP_BY.name, ACCOUNT.name)
_PANDAS_BLANKS = ("nan", "<NA>", "NaT")


def as_node(value: Any, line: int, depth: int = 0) -> Node:
    """A program's values have no lines, so the entries of the outermost list are numbered."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode(), line
    if isinstance(value, int | float | bytes | None) or not isinstance(value, Iterable):
        return value, line
    if depth >= limits.YAML_DEPTH:
        raise InputError(TOO_DEEP)
    if isinstance(value, Mapping):
        return {str(key): as_node(each, line, depth + 1) for key, each in value.items()}, line
    entries = enumerate(value.to_dicts() if isinstance(value, pl.DataFrame) else value, 1)
    return [as_node(each, line if depth else at, depth + 1) for at, each in entries], line


def dicts_table(dicts: Iterable[Mapping[str, Any]], prefix: str = "row ") -> Table:
    """Their keys are read as a sheet's headers are, so an unknown one is a label."""
    records = as_node(list(dicts), 1)[0]
    for record, row in records:
        if not isinstance(record, dict):
            raise InputError(f"{prefix}{row}: Expected a dict of fields, as in {{'parameters_b': 7, 'tokens_b': 140}}.")
    return replace(keyed_table(records, prefix), keyed=False)


def keyed_table(records: list[Node], prefix: str, file: str = "") -> Table:
    found: dict[tuple[str, bool], dict[int, Node]] = defaultdict(dict)
    for at, (record, line) in enumerate(records):
        for key, node in record.items():
            if key != "labels" or not isinstance(node[0], dict | None):
                found[key, False][at] = node
                continue
            for header, label in (node[0] or {}).items():
                found[header, True][at] = label
        if len(found) > limits.TABLE_COLUMNS:
            message = f"The table has over the limit of {limits.TABLE_COLUMNS:,} different keys. Check its indentation."
            raise file_error(file, message, f"{prefix}{line}")
    blanks, columns = [(None, line) for _, line in records], list[Column]()
    for (header, is_label), nodes in found.items():
        cells = cells_of([nodes.get(at, blank) for at, blank in enumerate(blanks)], header, prefix, len(columns) + 1)
        columns.append(Column(header, f"{prefix}{nodes[min(nodes)][1]}", cells, is_label))
    return Table(columns, record_places(prefix, [line for _, line in records]), keyed=True)


def cells_of(nodes: list[Node], header: str, prefix: str, column: int = 1) -> pl.DataFrame:
    typed = [_text_and_kind(value, header) for value, _ in nodes]
    cells = {"text": [text for text, _ in typed], "kind": [kind for _, kind in typed], "row": [at for _, at in nodes]}
    frame = pl.DataFrame(cells, {name: CELLS[name] for name in cells})
    return frame.select(trimmed(pl.col("text")), "kind", prefix=pl.lit(prefix), row="row", column=column).cast(CELLS)


def _text_and_kind(value: Any, header: str) -> tuple[str | None, Kind]:
    if value is None or isinstance(value, str):
        return value, Kind.TEXT
    if isinstance(value, list) and not any(isinstance(each, list | dict) for each, _ in value):
        texts = [str(each) for each, _ in value if each is not None]
        if header in _LISTS_OF_NAMES:
            return "; ".join(texts), Kind.TEXT
        return f"[{', '.join(texts[:5])}]", Kind.NESTED
    if isinstance(value, list | dict):
        return "{…}", Kind.NESTED
    if str(value) in _PANDAS_BLANKS:
        return None, Kind.TEXT
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()} seconds", Kind.NUMBER
    if isinstance(value, bool):
        return str(value).upper(), Kind.BOOLEAN
    if isinstance(value, Number):
        return str(value).removesuffix(".0"), Kind.NUMBER
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00"), Kind.DATE
    return repr(value)[:100], Kind.NESTED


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
