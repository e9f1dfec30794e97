"""The sheets Settings and Past runs, which keep what the scenarios and the tables would lose."""

from collections.abc import Mapping
from dataclasses import replace

from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.tables import ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT, KIND, SETTINGS
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import OWN_VALUE, Cell
from trainbudget_batch.output.workbook.checks import IS_WITHHELD, Checks, Effect, unless
from trainbudget_batch.output.workbook.table import TablePage, input_column, name_and_labels, step_column
from trainbudget_batch.output.workbook.validation import Validation
from trainbudget_batch.results.as_typed import file_settings
from trainbudget_batch.results.batch import Results
from trainbudget_batch.version import FILE_VERSION

_MOVES_NO_FIGURE = ("title", "caution")


def settings_page(book: Book, settings: Mapping[str, str]) -> None:
    """They start with the title and the kind."""
    page, meanings = Page(book, "Settings", [20, 50, 66]), {setting.name: setting.meaning for setting in SETTINGS}
    page.add(*(Cell(header, styles.HEADER) for header in ("Setting", "Value", "Meaning")), height=22)
    editable, soft = styles.INPUT.but(align="left", wraps=True, number_format="@"), styles.SOFT.but(ruled=True)
    for name, text in settings.items():
        page.add(Cell(name, styles.TEXT), Cell(text, editable), Cell(meanings[name], soft))
    Validation(KIND).add_to(page.sheet, "B3")


def add_settings(book: Book, results: Results, checks: Checks) -> None:
    assumed = [each.field.name for each in results.typed.assumptions if each.field in (GPU, MFU_PERCENT)]
    cautions = list(results.file.cautions)
    if results.kind == "plan" and results.count < results.valid_count:
        cautions.append(
            f"This holds only {results.count:,} of its plan's {results.valid_count:,} valid "
            "scenarios, so its totals are not the plan's."
        )
    written = file_settings(results) | {
        "assume": "; ".join(dict.fromkeys([*assumed, *results.typed.with_blanks])),
        "caution": "\n".join(cautions),
        "workbook_version": str(FILE_VERSION),
    }
    settings = {name: text for name, text in written.items() if text}
    settings_page(book, settings)
    edits = [
        f'INDEX(Settings!$B:$B,MATCH("{name}",Settings!$A:$A,0))&""<>{checks.working(f"{name}, as written", text)}'
        for name, text in settings.items()
        if name not in _MOVES_NO_FIGURE
    ]
    is_added = f"COUNTA(Settings!$A:$A)>{len(settings) + 1}"
    checks.flag(f"OR({','.join([is_added, *edits])})", "The formulas cannot follow an edit to Settings")


def add_past_runs(book: Book, results: Results, checks: Checks) -> None:
    """The finished runs as typed, and how each came out."""
    if results.file.history is None or (typed := results.typed_past_runs) is None:
        return
    outcomes = (ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT)
    found = results.file.history.runs.select("name", *(field.name for field in outcomes))
    name, *labels = name_and_labels(typed)
    columns = [
        name,
        *(input_column(f, results.currency, f.typed.name, typed.text_in_place_of_value(f)) for f in typed.inputs),
        *labels,
        *(replace(step_column(field, ""), formula=unless(IS_WITHHELD, OWN_VALUE)) for field in outcomes),
    ]
    # Excel reserves the name History.
    page = TablePage(book, "Past runs", typed.all_rows().join(found, "name", "left", maintain_order="left"), columns)
    checks.hold(page, {field.typed.name: Effect.WITHHELD for field in typed.inputs})
