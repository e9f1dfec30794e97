"""The Settings sheet, which keeps what the rows alone would lose."""

from trainbudget_batch.model.tables import KIND
from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.validation import validate
from trainbudget_batch.results.batch import Results
from trainbudget_batch.validate.settings import ASSUMABLE


def settings_page(book: Book, results: Results) -> None:
    assumed = [each.field.name for each in results.checked.assumptions if each.field.name in ASSUMABLE]
    cautions = list(results.file.cautions)
    if results.kind == "plan" and results.count < results.checked.valid_count:
        cautions.append(
            f"This holds only {results.count:,} of its plan's {results.checked.valid_count:,} valid "
            "scenarios, so its totals are not the plan's."
        )
    rows = [
        ("title", results.title, "Heads the report."),
        ("kind", results.kind, "alternatives or plan. Only a plan is ever summed."),
        ("currency", results.currency, "A label: nothing is converted."),
        ("assume", "; ".join(assumed), "A blank in these columns takes the assumed value, and is no error."),
        ("caution", "\n".join(cautions), "A warning on each run. Clear it once it no longer holds."),
    ]
    page = book.page("Settings", [14, 50, 66])
    page.add(*(Cell(header, looks.HEADER) for header in ("Setting", "Value", "Meaning")), height=22)
    editable = looks.INPUT.but(align="left", wraps=True, number_format="@")
    for name, value, meaning in rows:
        if value:
            page.add(Cell(name, looks.TEXT), Cell(value, editable), Cell(meaning, looks.TEXT.but(colour=looks.GREY)))
    validate(page.sheet, KIND, "B", 3, 3)
