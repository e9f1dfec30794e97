import json
import re
from collections import Counter
from itertools import accumulate

import openpyxl
import pytest

import trainbudget_batch as tb
from tests.support.batches import with_every_input
from tests.support.programs import EXAMPLES
from trainbudget_batch import limits
from trainbudget_batch.model.registry import CAPACITY_RESULTS, INPUTS, RESULTS
from trainbudget_batch.read.files.written import is_result_header

pytestmark = pytest.mark.slow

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
    visible = [sheet.title for sheet in book if sheet.sheet_state == "visible"]
    assert visible == ["Summary", "Scenarios", "Detail", "Sensitivity", "Capacity", "Settings", "Accelerators"]
    sheet = book["Scenarios"]
    row = {header.value: cell.value for header, cell in zip(sheet[1], sheet[2], strict=True)}
    assert row["Total cost (USD)"] == pytest.approx(8257.499157)
    assert not [each for each in row if re.search("Rental|Compute cost|^Days|^GPU-hours|energy|state|Billed", each)]
    assert (sheet.freeze_panes, sheet.auto_filter.ref[:3]) == ("B2", "A1:")
    assert [len(book[name]._charts) for name in ("Summary", "Detail")] == [0, 1]


def test_a_figure_has_one_name_on_every_sheet_and_its_old_header_is_still_read():
    book = _book([CORE, CORE | {"name": "b", "tokens_b": 280}])
    for name in ("Summary", "Scenarios", "Detail", "Sensitivity"):
        assert "Total cost (USD)" in _text(book[name]) and "Rental cost" not in _text(book[name])
    book = openpyxl.load_workbook("written.xlsx")
    next(cell for cell in book["Scenarios"][1] if cell.value == "Total cost (USD)").value = "Rental cost (USD)"
    book.save("old.xlsx")
    assert tb.run("old.xlsx").scenarios.equals(tb.run("written.xlsx").scenarios)


def test_no_input_column_is_taken_for_a_result_and_no_label_has_two_meanings():
    assert [field.name for field in INPUTS if is_result_header(field.typed_header("USD"))] == []
    assert {field.label for field in CAPACITY_RESULTS} & {field.label for field in RESULTS} == set()


def test_a_chart_keeps_its_values():
    (chart,) = _book([CORE, CORE | {"name": "b", "tokens_b": 280}])["Summary"]._charts
    (bars,) = chart.series
    assert chart.y_axis.scaling.min == 0
    assert [point.v for point in bars.cat.strRef.strCache.pt] == ["a", "b"]
    assert [float(point.v) for point in bars.val.numRef.numCache.pt] == pytest.approx([8257.499157, 16514.998314])


@pytest.mark.parametrize(("runs", "sheet"), [(2, "Summary"), (40, "Timeline")])
def test_the_timeline_draws_every_run_in_its_teams_colour(write, runs, sheet):
    two_days = {"parameters_b": 1, "tokens_b": 11.39, "gpu_count": 1, "runs": runs}
    scenarios = [two_days | {"name": team, "team": team} for team in "xy"]
    plan = {"pools": [{"gpu": "H100", "gpu_count": 100, "days": 9}], "scenarios": scenarios}
    charts = openpyxl.load_workbook(tb.allocate(write("plan.json", json.dumps(plan))).write("a.xlsx"))[sheet]._charts
    bars = Counter(
        (series.tx.v, series.graphicalProperties.solidFill.srgbClr, round(float(point.v), 2))
        for chart in charts[sheet == "Summary" :]
        for series in chart.series[1:]
        for point in series.val.numRef.numCache.pt
    )
    assert bars == {("x", "2563C9", 2): runs, ("y", "D9730D", 2): runs}


@pytest.mark.parametrize("name", ["Past runs", "History"])
def test_finished_runs_are_read_under_either_sheet_name(name):
    first = tb.run(EXAMPLES / "forecast-with-history.yaml")
    book = openpyxl.load_workbook(first.write("written.xlsx"))
    book["Past runs"].title = name
    book.save("written.xlsx")
    assert tb.run("written.xlsx").history.equals(first.history)


def test_input_cells_check_their_range():
    checks = {str(each.sqref)[0]: each for each in _book([CORE])["Scenarios"].data_validations.dataValidation}
    assert (checks["E"].type, float(checks["E"].formula1), float(checks["E"].formula2)) == ("whole", 1, 1e6)
    assert checks["D"].formula1.startswith("'Accelerators'!")


def test_the_summary_of_a_plan_breaks_it_down():
    text = _text(_book(EXAMPLES / "research-plan.yaml")["Summary"])
    for words in (
        "Rental cost",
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
    [
        ([CORE | {"tokens_b": "x"}], {}, "No scenario is valid"),
        ([{"name": "a", "gpu_count": 8}], {}, "No scenario is valid"),
        ([CORE], {"where": "days > 9"}, "keeps no scenario"),
    ],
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


def test_with_every_input_in_use_no_formula_is_long_or_deep(write):
    book = openpyxl.load_workbook(
        tb.run(write("plan.json", json.dumps(with_every_input(100))), time_limit=0).write("written.xlsx")
    )
    headers = [cell.value for cell in book["Scenarios"][1]]
    assert [field.name for field in INPUTS if field.typed_header() not in headers] == []
    assert len(set(headers)) == len(headers)
    assert "Check of the row" in headers
    formulas = {cell.value for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"}
    assert max(map(len, formulas)) <= 2_000
    assert max(depth for text in formulas for depth in accumulate((c == "(") - (c == ")") for c in text)) <= 64
    shared_by_all = """ABS AND CEILING CELL COUNT COUNTA COUNTIF COUNTIFS EXACT EXP IF IFERROR INDEX INT ISLOGICAL
        ISNUMBER LCM LEFT LN MATCH MAX MEDIAN MIN N NOT OR POWER REPT ROUND ROW SQRT SUM SUMPRODUCT
        DAY EDATE EOMONTH ISTEXT MONTH YEAR"""
    assert {name for text in formulas for name in re.findall(r"([A-Z.]+)\(", text)} <= set(shared_by_all.split())


def test_a_huge_grid_brings_back_only_some_of_its_invalid_scenarios(write):
    path = write("plan.yaml", "grid:\n  tokens_b: {from: 1, to: 500000, step: 1}\n  parameters_b: [7, lots]")
    book = _book(path, top=3)
    assert book["Scenarios"].max_row == 1 + 3 + 1_000
    assert "first 1,000 of the 500,000 invalid" in _text(book["Summary"])


def test_a_sheet_states_the_depth_of_its_folded_columns(tmp_path):
    path = tb.run([{"parameters_b": 7, "tokens_b": 140, "mfu_percent": 40}]).write(tmp_path / "plan.xlsx")
    sheet = openpyxl.load_workbook(path)["Scenarios"]
    deepest = max(column.outlineLevel for column in sheet.column_dimensions.values())
    assert sheet.sheet_format.outlineLevelCol == deepest > 0


def test_the_validation_of_an_mfu_accepts_a_percentage_as_a_spreadsheet_stores_it(tmp_path):
    path = tb.run([{"parameters_b": 7, "tokens_b": 140, "mfu_percent": 40}]).write(tmp_path / "plan.xlsx")
    rules = openpyxl.load_workbook(path)["Scenarios"].data_validations.dataValidation
    (rule,) = (each for each in rules if each.errorTitle == "MFU")
    assert float(rule.formula1) <= 0.5 < 50 <= float(rule.formula2)
