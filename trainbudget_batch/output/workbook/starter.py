"""A workbook to start from, with drop-downs, range checks and a note on each header."""

from collections.abc import Mapping, Sequence
from typing import BinaryIO

import polars as pl
from openpyxl.comments import Comment

from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import DAY_ZERO, Display
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import KIND, TABLES
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, input_column
from trainbudget_batch.output.workbook.validation import SPARE_ROWS, validate
from trainbudget_batch.read.files.cells import column_letters

_BLANK_ROWS = 12


def _input_page(book: Book, title: str, rows: pl.DataFrame, fields: Sequence[Input]) -> None:
    inputs = [field for column in rows.columns for field in fields if field.name == column]
    dates = pl.col([field.name for field in inputs if field.display is Display.DATE])
    rows = rows.with_columns((dates.str.to_date("%Y-%m-%d") - DAY_ZERO).dt.total_days())
    frame = pl.concat([rows, rows.clear(_BLANK_ROWS)]).cast(
        {field.name: pl.Float64 for field in inputs if field.type is Type.NUMBER}
    )
    page = TablePage(book, title, frame, [input_column(field, "", field.name) for field in inputs]).page
    page.sheet.column_dimensions["A"].width = 28
    accelerators = catalog.accelerators()
    for at, field in enumerate(inputs, 1):
        names = f"Catalog!$A$2:$A${accelerators.height + 1}" if field is GPU else None
        validate(page.sheet, field, column_letters(at), 2, SPARE_ROWS, names)
        page.sheet.cell(1, at).comment = Comment(
            f"{field.name}\n{field.meaning}\nAccepted: {field.accepts}.", "trainbudget", 170, 320
        )


def write_starter(
    title: str, kind: str, scenarios: pl.DataFrame, tables: Mapping[str, pl.DataFrame], file: BinaryIO
) -> None:
    book = Book(title)
    _input_page(book, "Scenarios", scenarios, INPUTS)
    for name, rows in tables.items():
        _input_page(book, name.capitalize(), rows, TABLES[name].columns)
    accelerators = catalog.accelerators()

    settings = book.page("Settings", [14, 44])
    settings.add(Cell("Setting", styles.HEADER), Cell("Value", styles.HEADER), height=22)
    for name, value in (("title", title), ("kind", kind), ("currency", "USD")):
        settings.add(Cell(name, styles.TEXT), Cell(value, styles.INPUT.but(align="left")))
    validate(settings.sheet, KIND, "B", 3, 3)

    wrapping = styles.BODY.but(wraps=True)
    guide = pl.DataFrame(
        [(f.header(), f.accepts, f.meaning) for f in INPUTS], ["header", "accepts", "basis"], orient="row"
    )
    columns = [
        SheetColumn("Header of a further column", "header"),
        SheetColumn("Accepted", "accepts"),
        SheetColumn("Meaning", "basis", style=wrapping, width=90),
    ]
    TablePage(book, "Guide", guide, columns)
    figures = {"bf16_tflops": "bf16 peak (TFLOP/s)", "fp8_tflops": "fp8 peak (TFLOP/s)", "memory_gb": "Memory (GB)"}
    columns = [
        SheetColumn("Accelerator", "name"),
        *(SheetColumn(header, source, Display.EXACT) for source, header in figures.items()),
    ]
    TablePage(
        book, "Catalog", accelerators, [*columns, SheetColumn("Source", "source", style=wrapping.but(size=9), width=70)]
    ).page.sheet.protection.sheet = True
    book.write(file)
