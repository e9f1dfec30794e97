"""Lets a result, or its table of scenarios, be the source of another call.

The table has each input as it was used. Its column `as_typed` says which of them were worked out or taken from a
default, as a run's JSON does, and holds the file's settings. So it can be saved, edited and run anywhere. The file's
other tables may be large or confidential. They stay in this process, and the column holds only their digest.
"""

import hashlib
import json
import math
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch.api.files import Writable
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.json.batch import input_parts, origin_of_inputs
from trainbudget_batch.output.json.document import document_text
from trainbudget_batch.read.files import Loadable
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.result_json import NOT_INPUTS, document_of
from trainbudget_batch.read.files.written import AS_TYPED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.version import PARQUET_STAMP

_KEPT_APART = ("tables", "invalid", "held_in_reserve")
_KEPT: dict[str, str] = {}
"""Those parts of each file, as JSON under its digest."""
_IN_HEADER = re.compile(rf'[^\n]*?([,;\t])"?{AS_TYPED}\b'.encode())
_HEADER_BYTES = 65_536


class Calculated(Writable):
    _results: Results

    @cached_property
    def scenarios(self) -> pl.DataFrame:
        results = self._results
        table = pl.concat(results.table_chunks("scenarios"))
        if results.is_large:
            return table
        file = json.loads(document_text(input_parts(results) | {"from_defaults": {}, "labels": results.label_columns}))
        if apart := {key: part for key in _KEPT_APART if (part := file.pop(key, None))}:
            text = json.dumps(apart)
            file["digest"] = hashlib.sha256(text.encode()).hexdigest()[:16]
            _KEPT[file["digest"]] = text
        wanted, origin = origin_of_inputs(results, file.get("defaults", {}))
        opening = f'{{"file":{json.dumps({key: part for key, part in file.items() if part})},'
        as_typed = pl.concat_str(pl.lit(opening), origin, pl.lit("}")).alias(AS_TYPED)
        chunks = results.chunks(wanted, "Calculating", results.typed.columns)
        return table.hstack(pl.concat(chunk.with_columns(as_typed).select(AS_TYPED) for chunk in chunks))


def as_loadable(source: Loadable | Calculated) -> Loadable:
    """A table with the rows of several files is read as any other."""
    name, table = "scenarios", source if isinstance(source, pl.DataFrame) else None
    if isinstance(source, list) and all(isinstance(row, dict) for row in source) and source and AS_TYPED in source[0]:
        table = pl.DataFrame(source, infer_schema_length=None, strict=False)
    elif isinstance(source, Calculated):
        source._results.refuse_if_large("a result that is run again")
        name, table, source = source._results.file.name, source.scenarios, source.scenarios
    elif isinstance(source, str | os.PathLike):
        name, table = Source.at(source).name, _saved_table(Path(source))
    if table is None or table.schema.get(AS_TYPED) != pl.String:
        return source
    try:
        rows = json.loads(table.drop("caution", *NOT_INPUTS, strict=False).write_json())
        rows = [json.loads(row.pop(AS_TYPED) or "{}") | row for row in rows]
        files = [row.pop("file") for row in rows if "file" in row]
        if not files or any(each != files[0] for each in files):
            return source
        stored = files[0] | _kept(files[0].get("digest"), name)
        rows = [_as_in_json(row, stored) for row in rows]
        return replace(document_of(name, stored | {"scenarios": rows}), stored_results=[])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name}: The column {AS_TYPED} was edited. Delete it to take every input as typed."
        ) from error


def _saved_table(path: Path) -> pl.DataFrame | None:
    """A CSV or Parquet file, if it has the column. The reader reports what is wrong with any other."""
    with suppress(OSError, ValueError, pl.exceptions.PolarsError), path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
        file.seek(0)
        if start.startswith(b"PAR1") and AS_TYPED in pl.scan_parquet(path, glob=False).collect_schema():
            # A stamped file goes to the reader, which checks its version.
            return None if PARQUET_STAMP in pl.read_parquet_metadata(path) else pl.read_parquet(file)
        if found := path.suffix.lower() in (".csv", ".tsv") and _IN_HEADER.match(start):
            return pl.read_csv(file, separator=found[1].decode(), infer_schema=False)
    return None


def _kept(digest: str | None, name: str) -> dict[str, Any]:
    if digest and digest not in _KEPT:
        raise InputError(
            f"{name}: These scenarios rest on other parts of their file, such as pools or prices, which a saved table "
            f"lacks. Use that run's JSON or workbook, or delete the column {AS_TYPED} to take every input as typed."
        )
    return json.loads(_KEPT[digest]) if digest else {}


def _as_in_json(row: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """A figure that CSV turned into text, or that a spreadsheet rounded, is still the one that was filled in."""
    for key, value in row.get("filled_in", {}).items():
        with suppress(ValueError, TypeError):
            if math.isclose(float(str(row.get(key)).replace(",", ".")), float(value), rel_tol=1e-9):
                row[key] = value
    row["labels"] = {header: row.pop(column, None) for header, column in stored.get("labels", {}).items()}
    # The table names the currency of its results, which is no edit of the row's own.
    if row.get("currency") == stored.get("currency"):
        row.pop("currency", None)
    return row
