"""A workbook to start from, with drop-downs, range checks and a note on each header."""

from collections.abc import Mapping
from dataclasses import replace
from typing import BinaryIO

import polars as pl
from openpyxl.comments import Comment

from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import DAY_ZERO, Display
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.cells import Column
from trainbudget_batch.output.workbook.settings import settings_page
from trainbudget_batch.output.workbook.table import TablePage, input_column
from trainbudget_batch.output.workbook.validation import Validation

_BLANK_ROWS = 12
_GUIDE = (
    Column("Header of a further column", "header"),
    Column("Accepted", "accepts"),
    Column("Meaning", "meaning", style=styles.WRAPPING, width=90),
)
_CATALOG = (
    Column("Accelerator", "name"),
    Column("bf16 peak (TFLOP/s)", "bf16_tflops", Display.EXACT),
    Column("fp8 peak (TFLOP/s)", "fp8_tflops", Display.EXACT),
    Column("Memory (GB)", "memory_gb", Display.EXACT),
    Column("Source", "source", style=styles.WRAPPING.but(size=9), width=70),
)


def write_starter(title: str, kind: str, tables: Mapping[str, pl.DataFrame], file: BinaryIO) -> None:
    """`tables` has the scenarios too."""
    book, accelerators = Book(title), catalog.accelerators()
    gpus = f"Catalog!$A$2:$A${accelerators.height + 1}"
    for name, rows in tables.items():
        fields = {field.name: field for field in (TABLES[name].columns if name in TABLES else INPUTS)}
        inputs = [fields[each] for each in rows.columns]
        dates = pl.col([field.name for field in inputs if field.display is Display.DATE])
        rows = rows.with_columns((dates.str.to_date("%Y-%m-%d") - DAY_ZERO).dt.total_days())
        rows = rows.cast({field.name: pl.Float64 for field in inputs if field.type is Type.NUMBER})
        columns = [replace(input_column(f, "", f.name), validation=Validation(f, gpus * (f is GPU))) for f in inputs]
        sheet = TablePage(book, name.capitalize(), pl.concat([rows, rows.clear(_BLANK_ROWS)]), columns).sheet
        sheet.column_dimensions["A"].width = 28
        for at, field in enumerate(inputs, 1):
            note = f"{field.name}\n{field.meaning}\nAccepted: {field.accepts}."
            sheet.cell(1, at).comment = Comment(note, "trainbudget", 170, 320)
    settings_page(book, {"title": title, "kind": kind, "currency": "USD"})
    guide = [{"header": field.header(), "accepts": field.accepts, "meaning": field.meaning} for field in INPUTS]
    TablePage(book, "Guide", pl.DataFrame(guide), _GUIDE)
    TablePage(book, "Catalog", accelerators, _CATALOG).sheet.protection.sheet = True
    book.write(file)
