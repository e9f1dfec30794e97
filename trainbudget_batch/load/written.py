"""How a table that trainbudget wrote is told from a user's, so that its results are not read as inputs or labels."""

from collections.abc import Collection, Iterable
from functools import cache

from trainbudget_batch.load.document import Column, Document, Table
from trainbudget_batch.load.headers import HISTORY_HEADERS, LABEL_SUFFIX, VERSION_1
from trainbudget_batch.model.breakdown import PART_FIELDS
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.registry import INPUTS, READ_AS_RESULTS, ROW_CHECK
from trainbudget_batch.model.spelling import MONEY, spell
from trainbudget_batch.model.tables import (
    ACTUAL_MFU_PERCENT,
    FORECAST_ERROR_PERCENT,
    TABLES,
    WORKBOOK_VERSION,
    TableSpec,
)

WORKED_OUT_PREFIX = "Used: "
_SIGNATURES = (
    ("flops", "pf_days", "effective_tflops", "gpu_hours"),
    ("FLOPs", "Petaflop-days", "Effective speed (TFLOP/s)", "GPU-hours"),
    ("gpu_hours", "billed_gpu_hours", "total_gpu_hours"),
    (ACTUAL_MFU_PERCENT.header(), FORECAST_ERROR_PERCENT.header()),
)


def _key(header: str) -> str:
    return "".join(word for word in spell(header)[0] if word != MONEY)


@cache
def _version_1_result_keys() -> frozenset[str]:
    return frozenset(_key(text) for texts in VERSION_1["results"].items() for text in texts)


@cache
def _result_keys() -> frozenset[str]:
    results = (field for field in READ_AS_RESULTS if not isinstance(field, Input) or field.typed_label)
    fields = (*results, *PART_FIELDS, ROW_CHECK, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT)
    return _version_1_result_keys() | {_key(text) for field in fields for text in (field.name, field.header())}


def is_written_table(headers: Iterable[str]) -> bool:
    present = set(headers)
    return any(present.issuperset(signature) for signature in _SIGNATURES) or any(
        header.startswith(WORKED_OUT_PREFIX) for header in present
    )


def is_result_header(header: str) -> bool:
    if header.endswith(LABEL_SUFFIX):
        return False
    if header.startswith(WORKED_OUT_PREFIX):
        return True
    # Planned steps has the key of the result Steps, since a header's filler words do not count.
    if any(field.typed_label and header.startswith(field.typed_label) for field in INPUTS):
        return False
    return _key(header) in _result_keys() and not HISTORY_HEADERS.version_1.read(header)


def is_table_result(header: str, spec: TableSpec) -> bool:
    return header.startswith(WORKED_OUT_PREFIX) or any(header.partition(" (")[0] == each.label for each in spec.results)


def is_newer_workbook(document: Document) -> bool:
    return any(
        column.header == WORKBOOK_VERSION.name for column in (document.settings.columns if document.settings else ())
    )


def is_version_1_workbook(document: Document) -> bool:
    if not (document.settings and document.scenarios) or is_newer_workbook(document):
        return False
    return is_written_table(column.header for column in document.scenarios.columns)


def stored_labels(table: Table, document: Document) -> list[Column]:
    """The columns of a written table that were labels when it was written, whatever their headers mean now."""
    headers = [column.header for column in table.columns]
    if not is_written_table(headers):
        return []
    if document.settings:
        if not is_version_1_workbook(document):
            return []
        columns = [column for column in table.columns if not column.header.startswith(WORKED_OUT_PREFIX)]
    else:
        # In CSV and Parquet, the labels follow the results.
        last = max((at for at, header in enumerate(headers) if header in VERSION_1["results"]), default=len(headers))
        names = {field.name for field in READ_AS_RESULTS}
        columns = [column for column in table.columns[last + 1 :] if column.header not in names]
    return [column for column in columns if not _was_taken_in_version_1(column.header)]


def _was_taken_in_version_1(header: str) -> bool:
    known = HISTORY_HEADERS.version_1
    is_result = _key(header) in _version_1_result_keys() or header.startswith(WORKED_OUT_PREFIX)
    return bool(is_result or known.read(header) or known.near_miss(header))


def worked_out_header(field: Field, currency: str) -> str:
    is_result = (not isinstance(field, Input) or field.typed_label) and _key(field.header()) in _result_keys()
    is_result = is_result or (field.reads_as_result and any(field in spec.results for spec in TABLES.values()))
    return field.header(currency) if is_result else WORKED_OUT_PREFIX + field.header(currency)


def label_columns(headers: Iterable[str], beside: Collection[str] | None = None) -> dict[str, str]:
    """The column that each label gets in an output: its own header, unless that would be read as something else.

    beside: the other columns of a flat table. There the labels come last, which tells them from newer fields.
    """
    columns: dict[str, str] = {}
    taken: set[str] = set()
    for header in headers:
        if beside is None:
            clashes = bool(
                HISTORY_HEADERS.read(header) or HISTORY_HEADERS.near_miss(header) or is_result_header(header)
            )
        else:
            clashes = header in beside or any(header == field.name for field in READ_AS_RESULTS)
        clashes = clashes or _was_taken_in_version_1(header)
        # polars takes these for patterns, not names.
        is_pattern = header == "*" or (header.startswith("^") and header.endswith("$"))
        column = header + LABEL_SUFFIX if clashes or is_pattern or header.endswith(LABEL_SUFFIX) else header
        while column in taken:
            column += LABEL_SUFFIX
        columns[header] = column
        taken.add(column)
    return columns
