"""Reads a file of invoices: CSV, a workbook or Parquet."""

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.tables import ACTUALS
from trainbudget_batch.read.fields.tables import read_lone_table
from trainbudget_batch.read.files.document import Document, Source, Table
from trainbudget_batch.read.files.frames import read_parquet
from trainbudget_batch.read.files.headers import table_headers
from trainbudget_batch.read.files.layout import find_layout
from trainbudget_batch.read.files.records import read_table
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.text_table import read_text_table
from trainbudget_batch.read.files.unread_sheets import has_columns_of
from trainbudget_batch.read.files.xlsx.package import open_workbook


def read_invoices(source: Source, found: Document) -> pl.DataFrame:
    """The columns of the table actuals, and `where`. Its notes and warnings are added to `found`."""
    if source.size > limits.INVOICE_BYTES:
        raise source.error(f"That is over the limit of {limits.INVOICE_BYTES >> 20} MB. Sum it by line and month.")
    document = Document(source.name)
    table = _table(source, document)
    named = (table_headers(ACTUALS.name).field_of(column.header) for column in (table.columns if table else ()))
    if not table or (table.height and ACTUALS.lacks({field.name for field in named if field})):
        raise source.error(
            "This is neither invoices nor a cloud's FOCUS export. Invoices are a CSV, Parquet or .xlsx table with a "
            "Date and an Amount in each row, and usually a Line."
        )
    return read_lone_table(ACTUALS, table, document, found)


def _table(source: Source, document: Document) -> Table | None:
    start, field_of = source.read(4), table_headers(ACTUALS.name).field_of
    if start == b"PAR1":
        return read_parquet(source).scenarios
    if start == b"PK\x03\x04":
        sheet = _sheet_of_invoices(source)
    elif start and not start.startswith((b"\x1f\x8b", b"\xd0\xcf")):
        sheet, document.separator = read_text_table(source, field_of)
    else:
        return None
    layout = sheet and find_layout(sheet, field_of, may_turn=False)
    return read_table(layout, document) if layout else None


def _sheet_of_invoices(source: Source) -> Sheet | None:
    with open_workbook(source) as workbook:
        names = [name for name in workbook.sheet_names if name.strip().casefold() in ("actuals", "invoices")]
        names = names or [name for name in workbook.sheet_names if has_columns_of(ACTUALS, workbook.sheet(name))]
        if len(names) > 1:
            raise source.error(f"Several sheets may hold the invoices: {', '.join(names)}. Keep them on one, Invoices.")
        return workbook.sheet(names[0]) if names else None
