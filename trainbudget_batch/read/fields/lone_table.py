"""Reads a file that holds only one table, such as invoices or usage: CSV, a workbook or Parquet."""

import polars as pl

from trainbudget_batch.model.tables import TableSpec
from trainbudget_batch.read.fields.tables import bind_table, read_records
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.document import Document, Source, Table
from trainbudget_batch.read.files.headers import table_headers
from trainbudget_batch.read.files.layout import find_layout, has_columns_of
from trainbudget_batch.read.files.mappings import read_parquet
from trainbudget_batch.read.files.records import read_table
from trainbudget_batch.read.files.text_table import read_text_table
from trainbudget_batch.read.files.workbook import UNUSED_SUFFIX, mentions, part_named
from trainbudget_batch.read.files.xlsx.package import open_workbook


def read_lone_table(source: Source, spec: TableSpec, found: Document) -> pl.DataFrame | None:
    """None if the file has no table with the required columns. Its notes and warnings are added to `found`."""
    document = Document(source.name)
    if not (table := _find(source, spec, document)):
        return None
    document.refuse_faults(table)
    document.tables[spec.name] = table
    bound = bind_table(spec, table, document)
    records = read_records(bound, spec.columns, CellReader(document, bound.columns))
    found.notes += [f"{document.name}: {note}" for note in document.notes]
    found.problems += [each.with_columns(where=f"{document.name} " + pl.col("where")) for each in document.problems]
    return records


def _find(source: Source, spec: TableSpec, document: Document) -> Table | None:
    start, field_of = source.read(4), table_headers(spec.name).field_of
    if start == b"PAR1":
        table = read_parquet(source).scenarios
        named = (field_of(column.header) for column in table.columns) if table else ()
        return None if spec.lacks({field.name for field in named if field}) else table
    if start == b"PK\x03\x04":
        with open_workbook(source) as workbook:
            sheets = {name: workbook.sheet(name) for name in workbook.sheet_names if not name.endswith(UNUSED_SUFFIX)}
            names = [name for name in sheets if has_columns_of(spec, sheets[name])]
            # Beside a sheet of the table's own name, a sum by month is no rival, but a sheet with its headers is.
            for own in (name for name in sheets if part_named(name) == spec.name):
                headers = {
                    name: (each := find_layout(sheets[name], field_of)) and each.fields for name in (own, *names)
                }
                names = [name for name in headers if mentions(name, spec) or headers[name] == headers[own]]
            if len(names) > 1:
                fix = f"Keep them on one, or add {UNUSED_SUFFIX} to a name."
                raise source.error(f"Several sheets may hold the {spec.name}: {', '.join(names)}. {fix}")
            sheet = workbook.sheet(names[0]) if names else None
    elif start.startswith((b"\x1f\x8b", b"\xd0\xcf")):
        return None
    else:
        sheet, document.separator = read_text_table(source, field_of)
    layout = sheet and find_layout(sheet, field_of, may_turn=False)
    return read_table(layout, document) if layout and not spec.lacks({each.name for each in layout.fields}) else None
