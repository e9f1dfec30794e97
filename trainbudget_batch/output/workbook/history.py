"""The History sheet: the finished runs as typed, and how each came out."""

from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.model.tables import ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.scenarios import typed_columns
from trainbudget_batch.output.workbook.table import TablePage, field_column
from trainbudget_batch.output.workbook.validation import SPARE_ROWS, validate
from trainbudget_batch.results import as_typed
from trainbudget_batch.results.batch import Results


def history_page(book: Book, results: Results) -> None:
    if results.file.history is None:
        return
    checked, runs = results.file.history.checked, results.file.history.runs
    outcomes = (ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT)
    rows = as_typed.all_rows(checked).join(
        runs.select("name", *(f.name for f in outcomes)), on="name", how="left", maintain_order="left"
    )
    columns = [
        *typed_columns(checked, checked.inputs, results.currency),
        *(field_column(f, results.currency) for f in outcomes),
    ]
    page = TablePage(book, "History", rows, columns).page
    for at, field in enumerate(checked.inputs, 2):
        validate(page.sheet, field, column_letters(at), 2, page.row + SPARE_ROWS)
