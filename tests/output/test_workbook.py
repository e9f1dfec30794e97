import json
import re
from itertools import accumulate

import openpyxl
import pytest

import trainbudget_batch as tb
from tests.support.batches import full_file
from tests.support.programs import EXAMPLES
from trainbudget_batch import limits

CORE = {
    "name": "a",
    "parameters_b": 7,
    "tokens_b": 140,
    "gpu": "H100",
    "gpu_count": 64,
    "mfu_percent": 40,
    "price_per_gpu_hour": 2,
}


def _book(source, **options):
    return openpyxl.load_workbook(tb.run(source, **options).write("written.xlsx"), data_only=True)


def _text(sheet):
    return " ".join(str(value) for row in sheet.iter_rows(values_only=True) for value in row if value is not None)


def test_a_simple_file_gives_a_simple_workbook():
    book = _book([CORE])
    assert book.sheetnames == ["Summary", "Scenarios", "Detail", "Sensitivity", "Capacity", "Accelerators", "Settings"]
    sheet = book["Scenarios"]
    row = {header.value: cell.value for header, cell in zip(sheet[1], sheet[2], strict=True)}
    assert row["Rental cost (USD)"] == pytest.approx(8257.499157)
    assert not [
        header
        for header in row
        for word in ("Total", "Compute cost", "Elapsed", "energy", "state", "Billed")
        if word in header
    ]
    assert (sheet.freeze_panes, sheet.auto_filter.ref[:3]) == ("B2", "A1:")
    assert book["Summary"]._charts[0].y_axis.scaling.min == 0
    assert [len(book[name]._charts) for name in ("Summary", "Detail")] == [1, 1]


def test_input_cells_check_their_range():
    checks = {str(each.sqref)[0]: each for each in _book([CORE])["Scenarios"].data_validations.dataValidation}
    assert (checks["E"].type, float(checks["E"].formula1), float(checks["E"].formula2)) == ("whole", 1, 1e6)
    assert checks["D"].formula1.startswith("Accelerators!")


def test_the_summary_of_a_plan_breaks_it_down():
    text = _text(_book(EXAMPLES / "research-plan.yaml")["Summary"])
    for words in (
        "Clean compute",
        "Further runs",
        "Lost time",
        "Contingency",
        "Discount",
        "Storage",
        "Assumed",
        "leave out",
    ):
        assert words in text
    assert "Incomplete" not in text


def test_an_invalid_row_marks_the_totals():
    book = _book([CORE, CORE | {"name": "b", "mfu_percent": 0.4}], kind="plan")
    assert "Incomplete" in _text(book["Summary"])
    assert "For 40 %, write 40" in _text(book["Problems"])


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [([CORE | {"tokens_b": "x"}], {}, "No scenario is valid"), ([CORE], {"where": "days > 9"}, "keeps no scenario")],
)
@pytest.mark.parametrize("kind", ["plan", "alternatives"])
def test_a_batch_with_nothing_to_show_still_writes_its_files(rows, options, words, kind):
    paths = tb.run(rows, kind=kind, **options).write_all(
        format="xlsx,html,csv,json,parquet", table="sensitivity,capacity"
    )
    assert len(paths) == 9
    assert words in _text(openpyxl.load_workbook(paths[0])["Summary"])
    assert words in paths[1].read_text(encoding="utf-8")


def test_past_a_thousand_scenarios_the_summary_points_to_the_long_tables(write):
    book = _book(write("plan.yaml", "defaults: {parameters_b: 7}\ngrid: {tokens_b: {from: 1, to: 1001, step: 1}}"))
    assert "Sensitivity" not in book.sheetnames
    assert "--table" in _text(book["Summary"])


def test_a_workbook_that_could_not_be_read_again_is_not_written(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 20_000)
    with pytest.raises(tb.OutputError, match="--where"):
        tb.run([CORE]).write("plan.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_no_formula_is_past_what_excel_takes(write):
    book = openpyxl.load_workbook(tb.run(write("plan.json", json.dumps(full_file(1, 100)))).write("written.xlsx"))
    formulas = {cell.value for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"}
    assert max(map(len, formulas)) < 8_192
    assert max(depth for text in formulas for depth in accumulate((c == "(") - (c == ")") for c in text)) <= 64
    shared_by_all = """ABS AND CEILING COUNT COUNTA COUNTIF EXACT EXP IF INDEX ISLOGICAL ISNUMBER LCM LN MAX MIN NOT OR
        ROUND ROW SQRT SUM SUMPRODUCT"""
    assert {name for text in formulas for name in re.findall(r"([A-Z.]+)\(", text)} <= set(shared_by_all.split())


def test_a_huge_grid_brings_back_only_some_of_its_invalid_scenarios(write):
    path = write("plan.yaml", "grid:\n  tokens_b: {from: 1, to: 500000, step: 1}\n  parameters_b: [7, lots]")
    book = _book(path, top=3)
    assert book["Scenarios"].max_row == 1 + 3 + 1_000
    assert "first 1,000 of the 500,000 invalid" in _text(book["Summary"])
