"""Cells as spreadsheets and data frames write them, and values that stand outside the table."""

import datetime

import polars as pl
import pytest

import trainbudget_batch as tb
from tests.read.files.reading import (
    HEAD,
    ONE_SCENARIO,
    column,
    only_problem,
    refusal,
    rows,
    run_book,
    run_text,
    run_yaml,
)

RESERVATION = ["name", "gpu_count", "Duration"]


@pytest.mark.parametrize("zero", ["$-", " $ -   ", "- €", "EUR -"])
def test_the_accounting_formats_zero(zero):
    assert column(run_text(f"name,fixed_gpu_hours,price,Fixed cost\na,10,2,{zero}\n"), "total_cost") == [20]


@pytest.mark.parametrize(
    ("cell", "days"),
    [
        ((1.25, "[h]:mm:ss"), 1.25),
        ((75, "[h]:mm"), 75),
        ((0.25, "h:mm"), 0.25),
        ("27:07:30", 27.125 / 24),
        ("2-12:00:00", 2.5),
        ("20 minutes", 20 / 1440),
        ("12 months", 365),
    ],
)
def test_a_duration(cell, days):
    assert column(run_book(Scenarios=[RESERVATION, ["a", 1, cell]]), "gpu_hours") == [pytest.approx(24 * days)]


def test_a_duration_of_a_program():
    records = [dict(zip(RESERVATION, ["a", 1, datetime.timedelta(hours=30)], strict=True))]
    assert [column(tb.run(each), "gpu_hours") for each in (records, pl.DataFrame(records))] == [[30], [30]]


def deadlines(*dates):
    scenarios = ", ".join(f"{{name: d{at}, deadline_date: {date}}}" for at, date in enumerate(dates))
    return run_yaml(f"{{start_date: 01/01/2027, defaults: {{gpu_count: 8, duration: 1}}, scenarios: [{scenarios}]}}")


@pytest.mark.parametrize(
    ("dates", "days"),
    [(["13/01/2027", "1/2/2027"], [13, 32]), (["1/13/27", "1/2/27"], [13, 2]), (["31-01-2027", "46418"], [31, 31])],
)
def test_other_dates_settle_the_order_of_day_and_month(dates, days):
    assert column(deadlines(*dates), "deadline_days") == days


@pytest.mark.parametrize("dates", [["1/2/2027"], ["1/2/2027", "13/1/2027", "1/13/2027"]])
def test_a_date_that_reads_two_ways_is_an_error(dates):
    assert "the day or the month" in only_problem(deadlines(*dates))["message"]


def test_nan_in_the_library_is_a_blank():
    records = [{"parameters_b": 7, "tokens_b": 140, "mfu_percent": float("nan"), "gpu": float("nan")}]
    for each in (records, pl.DataFrame(records)):
        assert rows(tb.run(each), "mfu_percent", "gpu") == [(40, "H100")]


def test_padded_decimals_that_nothing_settles_are_an_error():
    assert only_problem(run_text("parameters_b\ttokens_b\n7\t1.400\n"))["severity"] == "error"


@pytest.mark.parametrize("head", [f"MFU,30%\n\n{HEAD}", f"MFU: 30%\n{HEAD}", f"{HEAD},,MFU,30%"])
def test_a_value_above_the_table_is_a_default(head):
    assert column(run_text(f"{head}\na,7,140\n"), "mfu_percent") == [30]


def test_many_values_above_the_table_do_not_turn_it():
    above = "GPU,A100\nGPUs,64\nPrice,$2.49 per GPU-hour\nPower,0.4,kW\nTotal tokens,280B\nMFU,30%\n"
    batch = run_text(f"{above}\n{HEAD},MFU\na,7,140,\nb,7,140,20\n")
    found = rows(batch, "gpu", "gpu_count", "price_per_gpu_hour", "power_w", "mfu_percent")
    assert found == [("A100", 64, 2.49, 400, 30), ("A100", 64, 2.49, 400, 20)]


@pytest.mark.parametrize("line", ["Fixed cost,5000", "Total GPUs,512", "Utilization,20%", "mfu_precent,20"])
def test_a_value_above_the_table_that_is_unclear_is_refused(line):
    assert "line 1" in refusal(run_text, f"{line}\n\n{HEAD}\na,7,140\n")


def test_a_currency_and_a_start_date_above_the_table_are_settings():
    batch = run_text(f"Currency,EUR\nStart date,2027-01-01\n\n{HEAD},GPUs,Due date\na,7,140,64,2027-01-31\n")
    assert (batch.currency, column(batch, "deadline_days")) == ("EUR", [31])


def test_sheets_as_numbers_exports_them():
    sheets = {"Scenarios - Table 1": ONE_SCENARIO, "Defaults - Table 1": [["MFU", 30]]}
    assert column(run_book(**sheets), "mfu_percent") == [30]


def test_a_second_sheet_of_scenarios_is_refused_unless_it_is_marked():
    assert "--sheet" in refusal(run_book, Scenarios=ONE_SCENARIO, Q2=ONE_SCENARIO)
    assert column(run_book(**{"Q1": ONE_SCENARIO, "Q2 (unused)": ONE_SCENARIO}), "name") == ["a"]


def test_sheets_of_results_and_changes_are_passed_over():
    summary = [["Run", "GPU hours"], ["a", 4129]]
    assert run_book(Plan=ONE_SCENARIO, Summary=summary, History=[["Date", "Change"], ["May", "New"]]).exit_code == 0


def test_a_sheet_of_prices_without_its_headers_is_refused():
    assert "needs the headers" in refusal(run_book, Scenarios=ONE_SCENARIO, Prices=[["Who", "What"], ["AWS", 2]])


def test_a_last_row_that_sums_three_is_refused_in_a_plan():
    text = "name,fixed_gpu_hours\na,1000\nb,3000\nc,500\nWhole programme,4500\n"
    assert "line 5: This row is the sum" in refusal(run_text, text, kind="plan")
    assert run_text(text).problems.is_empty()
    assert run_text(text.replace("Whole programme", "Total"), kind="plan").totals["total_gpu_hours"] == 4500


@pytest.mark.parametrize(
    "text",
    [
        "name;Fixed cost\na;1.000,50 €\nb;2.000,00 €\nc;400,00 €\nAlles;3.400,50 €\n",
        "name,Fixed cost,Fixed GPU-hours\na,100,\nb,,200\nc,300,\nAll,400,200\n",
    ],
)
def test_a_sum_is_seen_with_decimal_commas_and_across_columns(text):
    assert "line 5: This row is the sum" in refusal(run_text, text, kind="plan")


@pytest.mark.parametrize("last", [[["Total compute"]], [[], ["Prices as of May 2026"]]])
def test_the_defaults_make_no_scenario_of_what_may_be_a_total_or_note(last):
    batch = run_book(Scenarios=[["name", "runs"], ["a", 2], *last], Defaults=[["parameters_b", 7], ["tokens_b", 140]])
    assert (batch.scenarios["name"].to_list(), batch.exit_code) == (["a"], 3)
