"""A workbook to start from, with drop-downs, range checks and a note on each header."""

from typing import BinaryIO

import polars as pl
from openpyxl.comments import Comment

from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.model import catalog
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.hardware import GPU
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import KIND
from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.lookups import input_column
from trainbudget_batch.output.workbook.table import Column, TablePage
from trainbudget_batch.output.workbook.validation import SPARE_ROWS, validate

_BLANK_ROWS = 12


def write_starter(title: str, scenarios: pl.DataFrame, file: BinaryIO) -> None:
    book = Book(title)
    inputs = [field for column in scenarios.columns for field in INPUTS if field.name == column]
    frame = pl.concat([scenarios, scenarios.clear(_BLANK_ROWS)]).cast(
        {field.name: DTYPES[field.type] for field in inputs}
    )
    page = TablePage(book, "Scenarios", frame, [input_column(field, "", field.name) for field in inputs]).page
    page.sheet.column_dimensions["A"].width = 28
    accelerators = catalog.accelerators()
    for at, field in enumerate(inputs, 1):
        names = f"Catalog!$A$2:$A${accelerators.height + 1}" if field is GPU else None
        validate(page.sheet, field, column_letters(at), 2, SPARE_ROWS, names)
        page.sheet.cell(1, at).comment = Comment(
            f"{field.name}\n{field.basis}\nAccepted: {field.accepts}.", "trainbudget", 170, 320
        )

    settings = book.page("Settings", [14, 44])
    settings.add(Cell("Setting", looks.HEADER), Cell("Value", looks.HEADER), height=22)
    for name, value in (("title", title), ("kind", "alternatives"), ("currency", "USD")):
        settings.add(Cell(name, looks.TEXT), Cell(value, looks.INPUT.but(align="left")))
    validate(settings.sheet, KIND, "B", 3, 3)

    wrapping = looks.BODY.but(wraps=True)
    guide = pl.DataFrame(
        [(f.header(), f.accepts, f.basis) for f in INPUTS], ["header", "accepts", "basis"], orient="row"
    )
    columns = [
        Column("Header of a further column", "header"),
        Column("Accepted", "accepts"),
        Column("Meaning", "basis", look=wrapping, width=90),
    ]
    TablePage(book, "Guide", guide, columns)
    figures = {"bf16_tflops": "bf16 peak (TFLOP/s)", "fp8_tflops": "fp8 peak (TFLOP/s)", "memory_gb": "Memory (GB)"}
    columns = [
        Column("Accelerator", "name"),
        *(Column(header, source, Display.EXACT) for source, header in figures.items()),
    ]
    TablePage(
        book, "Catalog", accelerators, [*columns, Column("Source", "source", look=wrapping.but(size=9), width=70)]
    ).page.sheet.protection.sheet = True
    book.write(file)
