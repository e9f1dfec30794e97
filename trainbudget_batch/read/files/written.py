"""How a table that trainbudget wrote is told from a user's, so that its results are not read as inputs or labels."""

from collections.abc import Iterable
from functools import cache

from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money.breakdown import PART_FIELDS
from trainbudget_batch.model.registry import INPUTS, READ_AS_RESULTS
from trainbudget_batch.model.spelling import MONEY, spell
from trainbudget_batch.model.tables import ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT, TABLES, TableSpec
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, LABEL_SUFFIX

WORKED_OUT_PREFIX, CHECK_PREFIX = "Used: ", "Check of the "
AS_TYPED = "as_typed"
"""A column of the library's table of scenarios, which says where each input came from."""
_SIGNATURES = (
    ("flops", "pf_days", "effective_tflops", "gpu_hours"),
    ("FLOPs", "Petaflop-days", "Effective speed (TFLOP/s)", "GPU-hours"),
    ("gpu_hours", "billed_gpu_hours", "total_gpu_hours"),
    ("total_gpu_hours", "compute_cost", "total_cost"),
    (ACTUAL_MFU_PERCENT.header(), FORECAST_ERROR_PERCENT.header()),
)
_INPUT_LABELS = frozenset(field.typed_label or field.label for field in INPUTS)
"""Filler words are no part of a key, so the input Planned steps has the key of the result Steps."""


def _key(header: str) -> str:
    return "".join(word for word in spell(header)[0] if word != MONEY)


@cache
def _result_keys() -> frozenset[str]:
    results = (field for field in READ_AS_RESULTS if not isinstance(field, Input) or field.typed_label)
    fields = (*results, *PART_FIELDS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT)
    return frozenset(_key(text) for field in fields for text in (field.name, field.header()))


def is_written_table(headers: Iterable[str]) -> bool:
    present = set(headers)
    return any(present.issuperset(signature) for signature in _SIGNATURES) or any(
        header.startswith(WORKED_OUT_PREFIX) for header in present
    )


def is_result_header(header: str) -> bool:
    if header.endswith(LABEL_SUFFIX):
        return False
    if header.startswith((WORKED_OUT_PREFIX, CHECK_PREFIX)) or header == AS_TYPED:
        return True
    return _key(header) in _result_keys() and header.partition(" (")[0] not in _INPUT_LABELS


def is_table_result(header: str, spec: TableSpec) -> bool:
    return header.startswith(WORKED_OUT_PREFIX) or any(header.partition(" (")[0] == each.label for each in spec.results)


def worked_out_header(field: Field, currency: str) -> str:
    is_result = (not isinstance(field, Input) or field.typed_label) and _key(field.header()) in _result_keys()
    is_result = is_result or (field.reads_as_result and any(field in spec.results for spec in TABLES.values()))
    return field.header(currency) if is_result else WORKED_OUT_PREFIX + field.header(currency)


def label_columns(headers: Iterable[str]) -> dict[str, str]:
    """The column that each label gets in an output: its own header, unless that would be read as something else."""
    columns: dict[str, str] = {}
    taken: set[str] = set()
    for header in headers:
        clashes = HISTORY_HEADERS.read(header) or HISTORY_HEADERS.near_miss(header) or is_result_header(header)
        # polars takes these for patterns, not names.
        is_pattern = header == "*" or (header.startswith("^") and header.endswith("$"))
        column = header + LABEL_SUFFIX if clashes or is_pattern or header.endswith(LABEL_SUFFIX) else header
        while column in taken:
            column += LABEL_SUFFIX
        columns[header] = column
        taken.add(column)
    return columns
