"""Lets a result, or its table of scenarios, be the source of another call.

The table has each input as it was used. Its column `as_typed` says which of them were worked out or taken from a
default, as a run's JSON does, and names the rest of the file. That rest stays in this process and out of the table,
which may be saved or shared.
"""

import hashlib
import json
import sys
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch.api.files import Writable
from trainbudget_batch.output.json.batch import input_parts, origin_of_inputs
from trainbudget_batch.output.json.document import document_text
from trainbudget_batch.read.files import Loadable
from trainbudget_batch.read.files.result_json import NOT_INPUTS, document_of
from trainbudget_batch.read.files.written import AS_TYPED
from trainbudget_batch.results.batch import Results

_FILES: dict[str, list[str]] = {}
"""By their digest, the parts of each file but its scenarios. They are interned, since many files share their tables."""


class Calculated(Writable):
    _results: Results

    @cached_property
    def scenarios(self) -> pl.DataFrame:
        results = self._results
        table = pl.concat(results.table_chunks("scenarios"))
        if results.is_large:
            return table
        parts = input_parts(results) | {"from_defaults": {}, "labels": results.label_columns}
        texts = [sys.intern(document_text({key: value})) for key, value in parts.items()]
        digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:16]
        # The file's name stays out of the digest, so that a plan and its written copy give equal tables.
        _FILES[digest] = [*texts, document_text({"name": results.file.name})]
        wanted, origin = origin_of_inputs(results, parts.get("defaults", {}))
        as_typed = pl.concat_str(pl.lit(f'{{"file":"{digest}",'), origin, pl.lit("}")).alias(AS_TYPED)
        chunks = results.chunks(wanted, "Calculating", results.typed.columns)
        return table.hstack(pl.concat(chunk.with_columns(as_typed).select(AS_TYPED) for chunk in chunks))


def as_loadable(source: Loadable | Calculated) -> Loadable:
    """A table from another process, or with the rows of several files, is read as any other."""
    if isinstance(source, Calculated):
        source._results.refuse_if_large("a result that is run again")
        source = source.scenarios
    if not isinstance(source, pl.DataFrame) or source.schema.get(AS_TYPED) != pl.String:
        return source
    digests = source[AS_TYPED].drop_nulls().str.extract(r'^\{"file":"(\w+)"').unique()
    if len(digests) != 1 or digests[0] not in _FILES:
        return source
    parts: dict[str, Any] = {key: value for text in _FILES[digests[0]] for key, value in json.loads(text).items()}
    rows = json.loads(source.drop("caution", *NOT_INPUTS, strict=False).write_json())
    for row in rows:
        row |= json.loads(row.pop(AS_TYPED) or "{}")
        row.pop("file", None)
        row["labels"] = {header: row.pop(column, None) for header, column in parts["labels"].items()}
    return replace(document_of(parts["name"], parts | {"scenarios": rows}), stored_results=[])
