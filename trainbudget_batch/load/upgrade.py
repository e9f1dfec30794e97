"""Turns a document that an earlier release wrote into a current one. No other module knows the earlier formats.

A later release may have a field for a column that was a label when the file was written. That column stays a label.
"""

import copy
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from trainbudget_batch.load.document import Column, Document, Table
from trainbudget_batch.load.headers import HISTORY_HEADERS, LABEL_SUFFIX, Vocabulary
from trainbudget_batch.load.written import is_result_header, is_written_table
from trainbudget_batch.model.registry import RESULTS
from trainbudget_batch.model.tables import WORKBOOK_VERSION


def upgraded(document: Document) -> Document:
    table = document.scenarios
    if table is None:
        return document
    if document.stored_results is not None:
        return replace(document, scenarios=_without_repeated_labels(table, document.read_headers))
    if not is_written_table(column.header for column in table.columns):
        return document
    if document.settings is None:
        # In CSV and Parquet, the labels follow the results.
        results = {result.name for result in RESULTS}
        last = max((at for at, column in enumerate(table.columns) if column.header in results), default=None)
        labels = [] if last is None else table.columns[last + 1 :]
        return replace(document, scenarios=_with_labels(table, labels, document))
    if any(column.header == WORKBOOK_VERSION.name for column in document.settings.columns):
        return document
    # Only the workbooks of version 1 have no version number.
    tables = dict(document.tables)
    if history := tables.get("history"):
        tables["history"] = _with_labels(history, history.columns, document)
    scenarios = _with_labels(table, table.columns, document)
    return replace(document, scenarios=scenarios, tables=tables, lists_no_reserves=True)


def _without_repeated_labels(table: Table, read_headers: frozenset[str]) -> Table:
    """The JSON of version 2 repeats under `labels` each column that it read as a field."""
    repeated = {header for header in read_headers if HISTORY_HEADERS.read(header)}
    return replace(table, columns=[each for each in table.columns if not (each.is_label and each.header in repeated)])


def _with_labels(table: Table, candidates: list[Column], document: Document) -> Table:
    """Marks as labels the candidates that version 1 did not read."""
    labels = {column.header for column in candidates if _was_label(column.header)}
    for header in sorted(filter(HISTORY_HEADERS.read, labels)):
        document.notes.append(f"{header} is kept as a label, since it was one when this file was written.")
    columns = [replace(column, is_label=True) if column.header in labels else column for column in table.columns]
    return replace(table, columns=columns)


def _was_label(header: str) -> bool:
    if header.endswith(LABEL_SUFFIX) or is_result_header(header):
        return False
    is_field_now = HISTORY_HEADERS.read(header) or HISTORY_HEADERS.near_miss(header)
    return bool(is_field_now) and not (_version_1().read(header) or _version_1().near_miss(header))


@cache
def _version_1() -> Vocabulary:
    """The fields of version 1, with the headers that they had then."""
    stored = json.loads((Path(__file__).parent.parent / "data" / "version_1_headers.json").read_bytes())
    fields = [copy.copy(field) for field in HISTORY_HEADERS.fields if field.name in stored]
    for field in fields:
        field.headers = tuple(stored[field.name].split("|"))
    return Vocabulary(fields)
