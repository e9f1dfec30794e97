"""Finds the table in a file that holds nothing else, such as invoices or usage: CSV, a workbook or Parquet."""

from trainbudget_batch.model.tables import TableSpec
from trainbudget_batch.read.files.document import Document, Source, Table
from trainbudget_batch.read.files.headers import table_headers
from trainbudget_batch.read.files.layout import find_layout, has_columns_of
from trainbudget_batch.read.files.mappings import read_parquet
from trainbudget_batch.read.files.records import read_table
from trainbudget_batch.read.files.text_table import read_text_table
from trainbudget_batch.read.files.workbook import part_named
from trainbudget_batch.read.files.xlsx.package import open_workbook


def find_lone_table(source: Source, spec: TableSpec, document: Document) -> Table | None:
    """None if the file has no table with the required columns."""
    start, field_of = source.read(4), table_headers(spec.name).field_of
    if start == b"PAR1":
        table = read_parquet(source).scenarios
        named = (field_of(column.header) for column in table.columns) if table else ()
        return None if spec.lacks({field.name for field in named if field}) else table
    if start == b"PK\x03\x04":
        with open_workbook(source) as workbook:
            names = [name for name in workbook.sheet_names if has_columns_of(spec, workbook.sheet(name))]
            names = [name for name in workbook.sheet_names if part_named(name) == spec.name] or names
            if len(names) > 1:
                raise source.error(f"Several sheets may hold the {spec.name}: {', '.join(names)}. Keep them on one.")
            sheet = workbook.sheet(names[0]) if names else None
    elif start.startswith((b"\x1f\x8b", b"\xd0\xcf")):
        return None
    else:
        sheet, document.separator = read_text_table(source, field_of)
    layout = sheet and find_layout(sheet, field_of, may_turn=False)
    return read_table(layout, document) if layout and not spec.lacks({each.name for each in layout.fields}) else None
