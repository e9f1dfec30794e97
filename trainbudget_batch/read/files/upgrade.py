"""Turns a document that an earlier release wrote into a current one. No other module knows the earlier formats.

A later release may have a field for a column that was a label when the file was written. That column stays a label.
"""

import copy
import json
import statistics
from dataclasses import replace
from functools import cache
from typing import Any

from trainbudget_batch.formula.tree import Const, Variable, parts_of
from trainbudget_batch.model.fields import CURRENCY, Input
from trainbudget_batch.model.registry import INPUTS, RESULTS
from trainbudget_batch.model.tables import WORKBOOK_VERSION
from trainbudget_batch.read.files.document import Document, Table, file_error
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, LABEL_SUFFIX, Vocabulary
from trainbudget_batch.read.files.written import is_result_header
from trainbudget_batch.resources import shipped
from trainbudget_batch.version import FILE_VERSION, FORMAT_VERSION

_STAMP = WORKBOOK_VERSION.name
_UPGRADE = "A later release wrote it, so upgrade trainbudget."


def upgraded(document: Document) -> Document:
    table, settings = document.scenarios, document.settings
    stamp = next((each.cells["text"][0] for each in settings.columns if each.header == _STAMP), 0) if settings else 0
    if stamp:
        refuse_if_newer(stamp, document.name)
    # Version 1's workbooks have no stamp, and nor has any CSV file.
    is_earlier = stamp == "2" or (not stamp and table and table.is_written and document.stored_results is None)
    if not (table and is_earlier):
        return document
    # In CSV and Parquet, the labels follow the results.
    results, version = {result.name for result in RESULTS}, int(stamp or 1)
    ends = (at for at, column in enumerate(table.columns, 1) if column.header in results)
    first_label = 0 if settings else max(ends, default=len(table.columns))
    document.scenarios = _with_labels(table, first_label, version, document.notes)
    if history := document.tables.get("history"):
        document.tables["history"] = _with_labels(history, 0, version, document.notes)
    document.lists_no_reserves = bool(settings) and version == 1
    return document


def upgraded_json(stored: dict[str, Any], file: str) -> dict[str, Any]:
    """Versions 1 and 2 have no `file_version`, `defaults` or `filled_in`."""
    if stored["format_version"] != FORMAT_VERSION:
        raise file_error(file, f"This has format version {stored['format_version']}. {_UPGRADE}")
    if "file_version" in stored:
        refuse_if_newer(stored["file_version"], file)
        return stored
    scenarios = [each for each in stored["scenarios"] if "typed" in each]
    for scenario in scenarios:
        own = {"name", *scenario["typed"]} - scenario.get("typed_as", {}).keys()
        filled_in = (field.name for field in INPUTS if _may_be_filled_in(field, scenario.get(field.name)))
        scenario["filled_in"] = {key: scenario[key] for key in filled_in if key not in own}
    stored["defaults"] = _defaults_from_copies(scenarios, stored.get("from_defaults", {}))
    # Version 1 copied a default GPU count into each row, and scheduled no fixed hours.
    stored.setdefault("held_in_reserve", [each["name"] for each in scenarios if each.get("fixed_gpu_hours")])
    # Version 2 repeats under `labels` each column that it read as a field.
    headers = stored.get("headers", {})
    repeated = {header for header, reading in headers.items() if reading != "label" and HISTORY_HEADERS.read(header)}
    repeated -= {header.removesuffix(LABEL_SUFFIX) for header in headers.keys() - repeated}
    for row in (*scenarios, *stored.get("invalid", [])):
        row["labels"] = {header: text for header, text in row.get("labels", {}).items() if header not in repeated}
    return stored


def _may_be_filled_in(field: Input, value: object) -> bool:
    """An input that rests on no other is only ever filled in with its constant, so another value was added by hand."""
    return value is not None and ((constants := _constants_of(field)) is None or value in constants)


@cache
def _constants_of(field: Input) -> list[object] | None:
    parts = [] if field.definition is None else list(parts_of(field.definition))
    if any(isinstance(part, Variable) and part is not field.typed for part in parts) or field.keyword:
        return None
    return [part.value for part in parts if isinstance(part, Const)]


def _defaults_from_copies(scenarios: list[dict[str, Any]], takers: dict[str, list[str]]) -> dict[str, Any]:
    by_name, defaults = {each["name"]: each for each in scenarios}, {}
    for key, names in takers.items():
        copies = [(row, row["typed_as"].get(key, row.get(key))) for name in names if (row := by_name.get(name))]
        if copies:
            # A copy that differs from the others was edited by hand, and stays its scenario's own.
            defaults[key] = statistics.mode(value for _, value in copies)
            for row in (row for row, value in copies if value == defaults[key]):
                row["filled_in"][key] = row.get(key)
    return defaults


def refuse_if_newer(version: object, file: str) -> None:
    if str(version) not in map(str, range(2, FILE_VERSION + 1)):
        raise file_error(file, f"This file has version {version}. {_UPGRADE}")


def _with_labels(table: Table, first: int, version: int, notes: list[str]) -> Table:
    """Marks as labels the columns, from the `first` on, that this version did not read."""
    labels = {column.header for column in table.columns[first:] if _was_label(column.header, _fields_of(version))}
    for header in sorted(filter(HISTORY_HEADERS.read, labels)):
        notes.append(f"{header} is kept as a label, since it was one when this file was written.")
    columns = [replace(column, is_label=True) if column.header in labels else column for column in table.columns]
    return replace(table, columns=columns)


def _was_label(header: str, earlier: Vocabulary) -> bool:
    if header.endswith(LABEL_SUFFIX) or is_result_header(header) or header.casefold() == CURRENCY.name:
        return False
    is_field_now = HISTORY_HEADERS.read(header) or HISTORY_HEADERS.near_miss(header)
    return bool(is_field_now) and not (earlier.read(header) or earlier.near_miss(header))


@cache
def _fields_of(version: int) -> Vocabulary:
    """The fields of an earlier version, with the headers that they had then."""
    stored = json.loads((shipped("data") / f"version_{version}_headers.json").read_bytes())
    fields = [copy.copy(field) for field in HISTORY_HEADERS.fields if field.name in stored]
    for field in fields:
        field.headers = tuple(stored[field.name].split("|"))
    return Vocabulary(fields)
