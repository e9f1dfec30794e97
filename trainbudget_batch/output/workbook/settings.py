"""The Settings sheet, which keeps what the rows alone would lose."""

from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.tables import KIND, SETTINGS
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.checks import Checks
from trainbudget_batch.output.workbook.validation import validate
from trainbudget_batch.results.as_typed import plan_settings
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.records import inputs_with_blanks
from trainbudget_batch.version import FILE_VERSION

_MOVES_NO_FIGURE = ("title", "caution")


def settings_page(book: Book, results: Results, checks: Checks) -> None:
    assumed = [each.field.name for each in results.typed.assumptions if each.field in (GPU, MFU_PERCENT)]
    assumed = list(dict.fromkeys([*assumed, *inputs_with_blanks(results)]))
    cautions = list(results.file.cautions)
    if results.kind == "plan" and results.count < results.valid_count:
        cautions.append(
            f"This holds only {results.count:,} of its plan's {results.valid_count:,} valid "
            "scenarios, so its totals are not the plan's."
        )
    meanings = {setting.name: setting.meaning for setting in SETTINGS}
    rows = [
        ("title", results.title, "Heads the report."),
        ("kind", results.kind, "alternatives or plan. Only a plan is ever summed."),
        ("currency", results.currency, meanings["currency"]),
        *((name, text, meanings[name]) for name, text in plan_settings(results.file).items()),
        ("assume", "; ".join(assumed), "A blank in these columns is no error, and takes any assumed value."),
        ("caution", "\n".join(cautions), "A warning on each run. Clear it once it no longer holds."),
        ("held_in_reserve", "\n".join(results.held_in_reserve), "Not scheduled, though it has a GPU count."),
        ("workbook_version", str(FILE_VERSION), "Tells trainbudget which columns are inputs. Leave it as it is."),
    ]
    page = book.page("Settings", [20, 50, 66])
    page.add(*(Cell(header, styles.HEADER) for header in ("Setting", "Value", "Meaning")), height=22)
    editable = styles.INPUT.but(align="left", wraps=True, number_format="@")
    for name, value, meaning in rows:
        if value:
            page.add(Cell(name, styles.TEXT), Cell(value, editable), Cell(meaning, styles.TEXT.but(colour=styles.GREY)))
    validate(page.sheet, KIND, "B", 3, 3)
    edits = [
        f'INDEX(Settings!$B:$B,MATCH("{name}",Settings!$A:$A,0))&""<>{checks.working(f"{name}, as written", value)}'
        for name, value, _ in rows
        if value and name not in _MOVES_NO_FIGURE
    ]
    is_added = f"COUNTA(Settings!$A:$A)>{page.row}"
    checks.flag(f"OR({','.join([is_added, *edits])})", "The formulas cannot follow an edit to Settings")
