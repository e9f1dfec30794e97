"""The sheet Past runs: the finished runs as typed, and how each came out."""

from trainbudget_batch.model.tables import ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.cell_xml import OWN_VALUE
from trainbudget_batch.output.workbook.checks import IS_WITHHELD, Checks, Effect, unless
from trainbudget_batch.output.workbook.entries import name_and_labels
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, input_column
from trainbudget_batch.output.workbook.validation import SPARE_ROWS, validate
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.results.batch import Results


def history_page(book: Book, results: Results, checks: Checks) -> None:
    if results.file.history is None or results.typed_past_runs is None:
        return
    typed, runs = results.typed_past_runs, results.file.history.runs
    outcomes = (ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT)
    rows = typed.all_rows().join(
        runs.select("name", *(f.name for f in outcomes)), on="name", how="left", maintain_order="left"
    )
    name, *labels = name_and_labels(typed)
    columns = [
        name,
        *(input_column(f, results.currency, f.typed.name, typed.text_in_place_of_value(f)) for f in typed.inputs),
        *labels,
        *(SheetColumn(f.header(), f.key, f.display, formula=unless(IS_WITHHELD, OWN_VALUE)) for f in outcomes),
    ]
    # Excel reserves the name History.
    page = TablePage(book, "Past runs", rows, columns).page
    checks.hold(page, rows, columns, {field.typed.name: Effect.WITHHELD for field in typed.inputs})
    for at, field in enumerate(typed.inputs, 2):
        validate(page.sheet, field, column_letters(at), 2, page.row + SPARE_ROWS)
