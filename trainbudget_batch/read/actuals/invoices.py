"""Reads a file of invoices: CSV, a workbook or Parquet."""

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.tables import ACTUALS
from trainbudget_batch.read.fields.tables import read_lone_table
from trainbudget_batch.read.files.document import Document, Source
from trainbudget_batch.read.files.lone_table import find_lone_table


def read_invoices(source: Source, found: Document) -> pl.DataFrame:
    """The columns of the table actuals, and `where`. Its notes and warnings are added to `found`."""
    if source.size > limits.INVOICE_BYTES:
        raise source.error(f"That is over the limit of {limits.INVOICE_BYTES >> 20} MB. Sum it by line and month.")
    document = Document(source.name)
    if not (table := find_lone_table(source, ACTUALS, document)):
        raise source.error(
            "This is neither invoices nor a cloud's FOCUS export. Invoices are a CSV, Parquet or .xlsx table with a "
            "Date and an Amount in each row, and usually a Line."
        )
    return read_lone_table(ACTUALS, table, document, found)
