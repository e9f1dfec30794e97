"""Says which sheets of a workbook were not read, and refuses one that could have changed a figure."""

import re

from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, POOLS, PRICES, TABLES, TableSpec
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import NAME, PARAMETERS_B
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, reads_as_gpu_hours
from trainbudget_batch.read.files.layout import FieldOf, TableLayout, find_layout, has_columns_of
from trainbudget_batch.read.files.pairs import stray_values
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.totals import is_size
from trainbudget_batch.read.files.written import is_written_table
from trainbudget_batch.read.files.xlsx.package import Workbook

# Names that trainbudget never gives the sheets that it writes beside the inputs.
USERS_OWN = re.compile(r"(?i)scenario|default|assum|input|config|global|histor|plan|sheet|copy|\bq[1-4]\b|\d")
UNUSED_SUFFIX, RESULTS_SUFFIX, COPY_SUFFIX = "(unused)", "(results)", " as written"
_STARTER_SHEETS = ("Guide", "Catalog")
_USE_IT = "Put that on a sheet named Defaults, or in the scenario table."


def mentions(sheet_name: str, spec: TableSpec) -> bool:
    said = re.sub("maintenance|downtime", "outage", sheet_name.casefold()).replace("invoice", "actual")
    return spec.name.removesuffix("s") in said


def check(workbook: Workbook, names: list[str], field_of: FieldOf, document: Document, *, is_chosen: bool) -> None:
    """is_chosen: the user picked the scenario sheet, and so knows that there are others."""
    columns = [column for table in (document.scenarios, document.defaults) if table for column in table.columns]
    # A workbook with no valid row has no results to be known by.
    if is_written_table(column.header for column in columns) or f"Rows{COPY_SUFFIX}" in names:
        names = [name for name in names if USERS_OWN.search(name) and not name.endswith((RESULTS_SUFFIX, COPY_SUFFIX))]
    if set(names).issuperset(_STARTER_SHEETS):
        names = [name for name in names if name not in _STARTER_SHEETS]
    headed = {field_of(column.header) for column in columns}
    given = {field_of(column.header) for column in columns if not column.cells["text"].has_nulls()}
    # A sum of a column, such as Total tokens, is no input.
    given |= set(filter(is_size, headed))
    unread = [
        name for name in names if not name.casefold().endswith(UNUSED_SUFFIX) and workbook.sheet(name).cells.height
    ]
    for name in unread:
        if loss := _loss(workbook.sheet(name), name, field_of, given, is_chosen):
            fix = f"If it should not count, add {UNUSED_SUFFIX} to its name."
            raise document.error(f"The sheet {name} is not read, but {loss[0]} {fix}", loss[1])
    if unread:
        document.notes.append(f"Sheets not read: {', '.join(unread)}.")


def _loss(
    sheet: Sheet, name: str, field_of: FieldOf, given: set[Input | None], is_chosen: bool
) -> tuple[str, str] | None:
    """What the sheet holds that a figure could rest on, with the fix; and its place."""
    layout = find_layout(sheet, field_of)
    if layout and (held := _table_loss(layout, given, is_chosen)) is not None:
        return (held, layout.sheet.where(layout.header_row, min(layout.headers))) if held else None
    # As in Team quotas. Its columns alone would not tell it from a sum by team.
    for spec in TABLES.values():
        if mentions(name, spec) and has_columns_of(spec, sheet):
            return f"it holds {spec.name}. Name it {spec.name.capitalize()}, or move its rows there.", sheet.where(1, 1)
    for field, column in stray_values(sheet, None, field_of).items():
        if field not in given and "total" not in column.header.casefold():
            return f"it gives {column.header} {column.cells['text'][0]}. {_USE_IT}", column.where
    return None


def _table_loss(layout: TableLayout, given: set[Input | None], is_chosen: bool) -> str | None:
    """What its table gives, and how to have it read. Empty if that is no loss, and None if it is no table of inputs."""
    body = layout.sheet.cells.filter(layout.sheet.cells["row"] > layout.last_header_row)
    with_figures = set(body.filter(body["text"].str.contains(r"^\W{0,2}\d\S*( \S+)?$"))["column"])
    figures = [header for at, header in layout.headers.items() if at in with_figures]
    # GPU hours are results beside a table of models, and sums in a table with no names.
    if PARAMETERS_B in given or NAME not in layout.fields:
        figures = [header for header in figures if not reads_as_gpu_hours(header)]
    inputs: set[Input] = {field for header in figures if isinstance(field := layout.field_of(header), Number)}
    if NAME in layout.fields:
        inputs |= (layout.fields - given) & {GPU, BASE_MODEL, METHOD}
    is_pairs = layout.sheet.is_sideways and body["row"].n_unique() < 2
    if not inputs or is_pairs or len(layout.fields) < min(2, len(layout.headers)):
        return None
    if any(HISTORY_HEADERS.field_of(header) is ACTUAL_GPU_HOURS for header in figures):
        return "it holds finished runs. Name it Past runs, so that the forecast uses them."
    if any(map(is_size, inputs)):
        return "" if is_chosen else "it holds scenarios. Move them to the scenario table, or choose one with --sheet."
    for spec in (PRICES, POOLS):
        if has_columns_of(spec, layout.sheet) and (spec is POOLS or inputs - given):
            return f"it holds {spec.name}. Name it {spec.name.capitalize()}."
    unused = ", ".join(sorted(field.name for field in inputs - given))
    return unused and f"it gives {unused}. {_USE_IT}"
