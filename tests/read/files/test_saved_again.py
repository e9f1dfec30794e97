"""The examples, typed into a spreadsheet and saved by LibreOffice in English and in German."""

from pathlib import Path

import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb
from tests.read.files.reading import write_book

EXAMPLES = sorted(
    path
    for path in (Path(__file__).parents[3] / "scenarios").glob("*.*")
    if path.suffix != ".txt" and "invoices" not in path.name
)
FIGURES = ["name", "parameters_b", "tokens_b", "gpu", "gpu_count", "mfu_percent", "total_gpu_hours", "total_cost"]
# The locale in a format makes LibreOffice show that locale's marks.
LOCALES = {"english": ("[$-409]", 44), "german": ("[$-407]", 59)}


def _figures(source):
    batch = tb.run(source)
    assert batch.complete, batch.problems["message"].to_list()
    return batch.scenarios.select(each for each in FIGURES if each in batch.scenarios)


def _cell(header, value, locale):
    if isinstance(value, float) and header.endswith("_percent"):
        return value / 100, f"{locale}0.00%"
    if isinstance(value, int | float):
        return value, f"{locale}#,##0" if value == int(value) else f"{locale}#,##0.0#########"
    return value


def test_written_workbooks_give_the_same_results_after_libreoffice_saved_them(office):
    written = [tb.run(path).write(f"{path.stem}-{path.suffix[1:]}.xlsx") for path in EXAMPLES]
    for example, saved in zip(EXAMPLES, office.convert(written), strict=True):
        assert_frame_equal(_figures(saved), _figures(example), rel_tol=1e-9)


@pytest.mark.parametrize("language", LOCALES)
def test_formatted_tables_give_the_same_results_as_xlsx_and_as_csv(office, language):
    locale, separator = LOCALES[language]
    inputs = ["name", "parameters_b", "active_parameters_b", "tokens_b", "gpu", "precision", "gpu_count", "mfu_percent"]
    books, expected = [], []
    for at, example in enumerate(EXAMPLES):
        table = tb.run(example, time_limit=0).scenarios
        if "mfu_percent" not in table or (table := table.drop_nulls(["tokens_b", "mfu_percent"])).is_empty():
            continue
        records = (
            table.select(each for each in inputs if each in table)
            .with_columns(table["mfu_percent"].round(2), price=2.49)
            .to_dicts()
        )
        lines = [[_cell(header, value, locale) for header, value in record.items()] for record in records]
        books.append(write_book(f"{at}.xlsx", Plan=[list(records[0]), *lines]))
        expected.append(_figures(records))
    as_shown = office.convert(books, f"csv:Text - txt - csv (StarCalc):{separator},34,76,1,,0,false,true,true")
    assert ("2,49" if language == "german" else "2.49") in as_shown[0].read_text()
    for saved, figures in zip(office.convert(books) + as_shown, expected * 2, strict=True):
        assert_frame_equal(_figures(saved), figures, rel_tol=1e-7)
