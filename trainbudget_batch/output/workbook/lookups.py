"""The tables that formulas look things up in, and the file's other tables."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.model.costs import PROVIDER
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.energy import REGION
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.settings import settings_page
from trainbudget_batch.output.workbook.table import Column, TablePage
from trainbudget_batch.output.workbook.validation import validate
from trainbudget_batch.results.batch import Results

_SPARE_ROWS = 20
_FIXED = {
    "regions": (
        "Regions",
        "Built in, and only looked up. For another figure, give the scenario a carbon intensity.",
        [
            Column("Region", "region"),
            Column("Name", "name"),
            Column("kg CO2e per kWh", "kg_co2e_per_kwh", Display.EXACT),
            Column("Year", "year"),
            Column("Source", "source", look=looks.BODY.but(wraps=True, size=9), width=90),
        ],
    ),
    "history": (
        "Forecast",
        "Worked out from History, as written. After an edit there, run trainbudget on this workbook.",
        [
            Column("Finished run", "name"),
            Column("GPU", "gpu"),
            Column("Parameters at work (B)", "size_b", Display.EXACT),
            Column("In FP8", "is_fp8", Display.WHOLE),
            Column("Has experts", "is_moe", Display.WHOLE),
            Column("ln(actual MFU / published MFU)", "residual", Display.RATE),
        ],
    ),
}


def input_column(field: Input, currency: str, source: str, text_instead: pl.Expr | None = None) -> Column:
    display = Display.EXACT if field.display is Display.AMOUNT else field.display
    # As text, so that Excel does not make a date of a name such as 7-1.
    look = looks.INPUT.but(number_format="@") if display is Display.TEXT else looks.INPUT
    return Column(field.header(currency), source, display, look, looks.INPUT_HEADER, text_instead=text_instead)


class Lookups:
    def __init__(self, results: Results) -> None:
        self._results = results
        tables, inputs = results.program.tables, results.checked.inputs
        own = results.file.own_tables
        is_used = {"accelerators": True, "prices": PROVIDER in inputs, "regions": REGION in inputs}
        frames = {
            **own,
            **{name: tables[name] for name, used in is_used.items() if used},
            "history": tables.get("history", pl.DataFrame()),
        }
        self._frames = {name: frame for name, frame in frames.items() if not frame.is_empty()}

    def range_of(self, table: str, column: str) -> str:
        """With spare rows for what a user adds. A sum over the history must meet no blank."""
        if table in _FIXED:
            sheet, _, columns = _FIXED[table]
            at, spare = [each.source for each in columns].index(column), 0
        else:
            sheet, spare = table.capitalize(), _SPARE_ROWS
            at = [each.name for each in TABLES[table].columns].index(column)
        letters = column_letters(at + 1)
        return f"{sheet}!${letters}$2:${letters}${self._frames[table].height + 1 + spare}"

    def names_for(self, field: Input) -> str | None:
        """The range for a drop-down."""
        table = getattr(field, "names_from", "")
        key = {"regions": "region", "prices": "provider"}.get(table, "name")
        return self.range_of(table, key) if table in self._frames else None

    def add_pages(self, book: Book) -> None:
        for name, spec in TABLES.items():
            if name in self._frames:
                frame = self._frames[name]
                columns = [input_column(field, self._results.currency, field.name) for field in spec.columns]
                columns = [
                    replace(each, look=each.look.but(wraps=True, size=9), width=70) if each.source == "source" else each
                    for each in columns
                ]
                page = TablePage(book, name.capitalize(), frame, columns).page
                page.sheet.page_setup.fitToWidth = 1
                for at, field in enumerate(spec.columns, 1):
                    validate(page.sheet, field, column_letters(at), 2, page.row + _SPARE_ROWS)
        settings_page(book, self._results)
        for name, (sheet, note, columns) in _FIXED.items():
            if name in self._frames:
                page = TablePage(book, sheet, self._frames[name], columns, note).page
                page.sheet.page_setup.fitToWidth = 1
                # An edit here would move the formulas, and be lost on the next run.
                page.sheet.protection.sheet = True
