import datetime

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import ONE_SCENARIO, column, only_problem, refusal, rows, run_book, write_book

HEADERS = ONE_SCENARIO[0]


@pytest.mark.parametrize(
    ("header", "cell", "field", "value"),
    [
        ("MFU %", (0.4, "0%"), "mfu_percent", 40),
        ("MFU", (1, "0.00%"), "mfu_percent", 100),
        ("MFU", (0.07, "0.0 %"), "mfu_percent", 7),
        ("MFU", (40, '0"%"'), "mfu_percent", 40),
        ("MFU", (40, r"0\%"), "mfu_percent", 40),
        ("Tokens", (1.4, '0.0"T"'), "tokens_b", 1400),
        ("Tokens", (1.4e12, '0.0,,,"B"'), "tokens_b", 1400),
        ("Tokens (B)", (1.234, "0"), "tokens_b", 1.234),
        ("Tokens (B)", ("1.4T", "@"), "tokens_b", 1400),
        ("Power", (0.7, '0.0 "kW"'), "power_w", 700),
        ("Price", (2.49, '_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)'), "price_per_gpu_hour", 2.49),
        ("Deadline", (21, '0 "days"'), "deadline_days", 21),
    ],
)
def test_a_number_format_gives_its_unit(header, cell, field, value):
    record = {"parameters_b": 7, header: cell} | ({} if field == "tokens_b" else {"tokens_b": 140})
    assert column(run_book(Scenarios=[record, record.values()]), field) == [value]


def test_a_currency_format_gives_the_currency():
    assert run_book(Scenarios=[[*HEADERS, "Price"], ["a", 7, 140, (2, "#,##0.00 [$€-407]")]]).currency == "EUR"


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (True, "true-or-false"),
        ((datetime.date(2027, 3, 1), "d-mmm"), "the date 2027-03-01"),
        ((0.0625, "h:mm"), "01:30"),
        ("#REF!", "spreadsheet error #REF!"),
        ("=3+4", "formula"),
        ((0.07, "0%"), "7%"),
    ],
)
def test_a_bad_cell_is_named_for_what_it_is(cell, words):
    found = only_problem(run_book(Scenarios=[*ONE_SCENARIO, [], ["b", cell, 140]]))
    assert found["where"] == "Scenarios!B4"
    assert words in found["message"]


def test_merged_values_fill_their_range_and_merged_text_is_a_note():
    def merge(book):
        for cells in ("A1:C1", "B3:B4", "A5:C5", "A6:B6"):
            book["Plan"].merge_cells(cells)

    batch = run_book(
        merge, Plan=[["Our plan"], HEADERS, ["a", 7, 140], ["b", None, 9], ["Later"], ["Total", None, 149]]
    )
    assert rows(batch, "name", "parameters_b") == [("a", 7), ("b", 7)]
    assert len(batch.notes) == 2


def test_a_hidden_row_counts_with_a_warning():
    def hide(book):
        book["Scenarios"].row_dimensions[3].hidden = True

    batch = run_book(hide, Scenarios=[*ONE_SCENARIO, ["b", 7, 9]])
    assert (column(batch, "name"), only_problem(batch)["where"]) == (["a", "b"], "Scenarios!A3")


def test_a_sideways_table_reports_the_true_cell():
    batch = run_book(Plan=[["Model", "a", "b"], ["Params (B)", 7, 7], ["Tokens (B)", "TBD", 140]])
    assert only_problem(batch)["where"] == "Plan!B3"


def test_the_one_sheet_with_scenarios_is_used_and_several_need_a_choice():
    assert column(run_book(Cover=[["Plan"]], Runs=ONE_SCENARIO), "name") == ["a"]
    name = write_book(Spring=ONE_SCENARIO, Autumn=[HEADERS, ["b", 7, 9]])
    assert "Spring, Autumn. Pick one with --sheet" in refusal(tb.run, name)
    assert column(tb.run(name, sheet="autumn"), "name") == ["b"]
    assert "Did you mean Autumn" in refusal(tb.run, name, sheet="Autum")


@pytest.mark.parametrize(
    "defaults",
    [
        [["power_w", 700]],
        [["For all runs"], ["Name", "Value", "Last year"], ["Power", 700, 400]],
        [["Field", "Unit", "Value"], ["Power", "kW", 0.7]],
        [["Power", 0.7, "kW"]],
        [["Power", 700, "a guess"]],
        [["power_w", "pue"], [700, 1.2]],
        [["power_w"], [700]],
    ],
)
def test_shapes_of_the_defaults_sheet(defaults):
    assert column(run_book(Scenarios=ONE_SCENARIO, Defaults=defaults), "power_w") == [700]


@pytest.mark.parametrize(
    ("defaults", "words"),
    [
        ([["mfu_percent", 30, 40]], "A1: It is not clear whether 40"),
        ([["Name", "Value"], ["mfu_percent", None, 30]], "A2: It is not clear whether 30"),
        ([["GPU"], ["A100"], ["MFU"], [30]], "A4: 30 stands under its name"),
        ([["MFU: 30%"]], "A1: MFU: 30% is one cell"),
        ([["mfu_precent", 30]], "Did you mean mfu_percent"),
        ([["MFU", 30], ["mfu_percent", 40]], "both give mfu_percent"),
    ],
)
def test_a_default_that_is_not_clear_is_refused(defaults, words):
    assert words in refusal(run_book, Scenarios=ONE_SCENARIO, Defaults=defaults)


def test_a_default_price_with_half_a_unit_is_not_guessed_at():
    batch = run_book(Scenarios=ONE_SCENARIO, Defaults=[["Price", 24, "per node"]])
    assert "an hour or a month" in only_problem(batch)["message"]
    assert batch.scenarios.is_empty()


def test_a_sheet_of_assumptions_is_not_passed_over_in_silence():
    said = refusal(run_book, Scenarios=ONE_SCENARIO, Assumptions=[["MFU", (0.3, "0%")], ["Tokens (B)", 9]])
    assert "Assumptions!A1" in said and "MFU 30%" in said


def test_a_workbook_has_the_same_parts_as_yaml():
    batch = run_book(
        Scenarios=ONE_SCENARIO,
        Settings=[["title", "Spring"], ["currency", "EUR"]],
        Grid=[["GPUs", "hardware.gpu", "hardware.price"], [8, "X1", 3], [16, "A100", 2], [32]],
        Accelerators=[["name", "bf16_tflops"], ["X1", 500]],
    )
    assert (batch.title, batch.currency) == ("Spring", "EUR")
    assert rows(batch, "gpu_count", "peak_tflops", "price_per_gpu_hour") == [
        (count, *hardware) for count in (8, 16, 32) for hardware in ((500, 3), (312, 2))
    ]
