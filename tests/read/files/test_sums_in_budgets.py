"""Rows of a budget that add up others, or only look as if they did."""

import json

import openpyxl
import polars as pl
import pytest

import trainbudget_batch as tb
from tests.read.files.reading import refusal, run_book, run_text

pytestmark = pytest.mark.slow

HEADER = "Line item,Start,End,One-off cost\n"
LINES = "licence,Jan-27,Dec-27,250\nlabels,Jan-27,Dec-27,50\nevals,Jan-27,Dec-27,10\n"
TRAVEL = "travel,Jan-27,Dec-27,20\n"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"Data,,,310\n{LINES}{TRAVEL}", "line 2: This row is the sum"),
        (f"{LINES}Data,,,310\n{TRAVEL}", "line 5: This row is the sum"),
        (f"{TRAVEL}Other,,,20\n{LINES}Data,,,310\n{TRAVEL.replace('travel', 'more')}", "line 7: This row is the sum"),
        (f"{LINES}Total,,,310\nApproved budget,,,400\n", "line 6: This row stands below the total"),
    ],
)
def test_a_heading_a_subtotal_or_a_memo_is_not_counted_as_a_line(rows, message):
    assert message in refusal(run_text, HEADER + rows)


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        (f"{LINES}Data - total costs,,,310\n{TRAVEL}", 330),
        (f"Subtotal,,,310\n{LINES}{TRAVEL}", 330),
        (f"{LINES}Subtotal,,,310\nContingency,,,31\nTotal,,,341\n", 341),
        (f"{LINES}Total,,,310\n{TRAVEL}", 330),
        (f"{LINES}audit,Jan-27,Dec-27,310\n{TRAVEL}", 640),
        ("Total,,,30\nlegal,,,10\naudit,,,20\n", 30),
        (f"{LINES}Total,,,310\nPeople,,,\nraters,,,7\n", 317),
        (f"{TRAVEL}{LINES}audit,Jan-27,Dec-27,310\nfees,,,5\n", 645),
    ],
)
def test_the_lines_beside_a_named_total_count(rows, total):
    assert run_text(HEADER + rows).totals["total_cost"] == pytest.approx(total)


SECTIONS = "Data,350\nlicences,100\nlabels,250\nPeople,1100\nraters,400\nred team,700\n"


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        (f"{SECTIONS}Total,1450\n", "line 2"),
        ("licences,100\nlabels,250\nData,350\nraters,400\nred team,700\nPeople,1100\nTotal,1450\n", "line 4"),
        ("raters,2000\nof which travel,300\nfees,100\nTotal,2100\n", "line 3"),
        ("1 Data,350\n1.1 licences,100\n1.2 labels,250\n2 Fees,40\n", "line 2"),
    ],
)
def test_a_total_or_an_outline_shows_a_row_that_repeats_others(rows, place):
    assert f"{place}: This row is the sum" in refusal(run_text, f"Line item,One-off cost\n{rows}")


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        (f"{SECTIONS}Total,2900\n", 2_900),
        ("a,100\nb,270\nTotal,340\n", 370),
        ("a,5\nb,5\nTotal,10\nc,5\nTotal,5\n", 15),
    ],
)
def test_lines_count_where_no_row_explains_the_total(rows, total):
    assert run_text(f"Line item,One-off cost\n{rows}").totals["total_cost"] == total


@pytest.mark.parametrize(
    ("header", "stored", "format"),
    [
        ("One-off cost ($k)", 1_500_000, "#,##0,"),
        ("One-off cost ($M)", 1_500_000, '$0.0,,"M"'),
        ("One-off cost", 1_500_000, '#,##0,"k"'),
        ("One-off cost ($k)", 1_500, '0.0,"M"'),
    ],
)
def test_a_format_that_shows_thousands_is_not_scaled_again_by_its_header(header, stored, format):
    assert run_book(Budget=[["Line item", header], ["fee", (stored, format)]]).totals["total_cost"] == 1_500_000


def book(rows, *merged):
    made = openpyxl.Workbook()
    for row in (HEADER.strip().split(","), *rows):
        made.active.append(row)
    for cells in merged:
        made.active.merge_cells(cells)
    made.save("budget.xlsx")
    return "budget.xlsx"


def dated(name, amount=None):
    return [name, "Jan-27", "Dec-27", amount]


def test_a_heading_that_sums_the_rows_below_by_formula_is_skipped():
    rows = [dated("Data", "=SUBTOTAL(9,D3:D4)"), dated("a", 100), dated("b", 50)]
    assert tb.run(book(rows)).totals["total_cost"] == 150


def test_a_dated_row_that_adds_two_others_may_be_a_line_or_their_total():
    assert "dates of its own" in refusal(tb.run, book([dated("a", 100), dated("b", 50), dated("c", "=D2+D3")]))


def test_a_share_of_another_line_is_no_total():
    batch = tb.run(book([dated("a", 100), dated("b", 50), ["c", None, None, "=SUM(D2*0.2)"]]))
    assert batch.problems.filter(severity="error")["message"].str.contains("never calculated").to_list() == [True]


def test_an_amount_that_is_merged_over_several_lines_is_refused():
    assert "merged" in refusal(tb.run, book([dated("a", 300), dated("b"), dated("c")], "D2:D4"))


ROWS = [{"name": "a", "fixed_cost": 100}, {"name": "b", "fixed_cost": 250}, {"name": "Total", "fixed_cost": 350}]


@pytest.mark.parametrize("form", ["yaml", "dict", "list", "frame", "parquet"])
def test_a_total_is_skipped_in_every_form_of_a_table(form, write):
    pl.DataFrame(ROWS).write_parquet("lines.parquet")
    forms = {"yaml": write("lines.yaml", json.dumps(ROWS)), "dict": {"scenarios": ROWS}, "list": ROWS}
    batch = tb.run((forms | {"frame": pl.DataFrame(ROWS), "parquet": "lines.parquet"})[form])
    assert (batch.scenarios["name"].to_list(), batch.totals["total_cost"]) == (["a", "b"], 350)


def test_in_yaml_a_run_may_be_named_total():
    rows = [{"name": name, "parameters_b": size, "tokens_b": 100} for name, size in (("active", 3), ("total", 30))]
    assert tb.run({"scenarios": rows}).scenarios["name"].to_list() == ["active", "total"]


@pytest.mark.parametrize(
    ("names", "days"), [(("max", "mean", "sum"), [None] * 3), (("best", "worst", "average"), [1, 3, 2])]
)
def test_in_yaml_a_sum_or_an_average_is_a_scenario(names, days):
    rows = [{"name": name, "duration_days": each} for name, each in zip(names, days, strict=True)]
    batch = tb.run({"defaults": {"gpu_count": 8, "duration_days": 10}, "scenarios": rows})
    assert tuple(batch.scenarios["name"]) == names


@pytest.mark.parametrize("header", ["One-off cost", "One-off cost ($k)"])
def test_a_sum_is_noticed_in_a_format_of_thousands(header):
    amounts = {"a": 100_000, "b": 170_000, "c": 250_000, "Programme": 520_000}
    rows = [[name, (amount, '$#,##0,"k"')] for name, amount in amounts.items()]
    assert "This row is the sum of the rows above" in refusal(run_book, Budget=[["Line item", header], *rows])


def test_a_format_of_thousands_keeps_the_unit_of_its_header():
    rows = [["Line item", "Storage (TB)", "Start", "End"], ["data", (2_000, '0,"k"'), "2027-01-01", "2027-01-31"]]
    assert run_book(Budget=rows).totals["total_cost"] == pytest.approx(2_000_000 * 0.02)


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("Line item,One-off cost\na,900000\nb,300000\nc,30000\nTotal,$1.2M\n", 1_230_000),
        ("Line item,One-off cost\na,100\nb,200\nc,300\ncredit,−50 USD\nTotal,550\n", 550),
        ("Line item,One-off cost ($k)\na,120\nb,60\nc,60\nd,33\nTotal,272\n", 273_000),
        ("Line item,One-off cost ($M)\na,0.7\nb,0.5\nc,0.1\nTotal,1.2\n", 1_300_000),
        ("Line item,One-off cost,Status\na,120,\nb,35,cancelled\nTotal,120,\n", 155),
        ("Line item,Start,End,Monthly cost\nH1,Jan-27,Jun-27,11\nH2,Jul-27,Dec-27,13\nTotal,,,13\n", 144),
    ],
)
def test_a_total_may_be_less_than_its_lines_for_a_reason(text, total):
    assert run_text(text).totals["total_cost"] == pytest.approx(total)


@pytest.mark.parametrize(
    ("unit", "format"),
    [("(000s)", "#,##0,"), ("(k)", "#,##0,"), ("(USD thousand)", "#,##0,"), ("($MM)", "0.00,,"), ("($k)", '0.0,,"M"')],
)
def test_any_multiple_in_a_header_speaks_of_the_number_that_is_shown(unit, format):
    rows = [["Line item", f"One-off cost {unit}"], ["fee", (250_000, format)]]
    assert run_book(Budget=rows).totals["total_cost"] == pytest.approx(250_000)


@pytest.mark.parametrize(("stored", "format"), [(2e12, "#,##0,,,"), (2_000, '0.0,"k"'), (2_000, '0.0,"T"')])
def test_tokens_are_what_the_sheet_shows(stored, format):
    rows = [["Parameters (B)", "Tokens (B)"], [7, (stored, format)]]
    assert run_book(Scenarios=rows).scenarios["tokens_b"].to_list() == [2_000]


@pytest.mark.parametrize(
    ("headers", "cells"),
    [("One-off cost,Status", "planned"), ("One-off cost,Currency", "USD"), ("Monthly cost,Start,End", "Jan-27,Dec-27")],
)
def test_a_column_that_is_the_same_in_all_rows_does_not_explain_a_smaller_total(headers, cells):
    amounts = {"Data": 400, "licence": 250, "labels": 150, "audit": 600}
    rows = "".join(f"{name},{amount},{cells}\n" for name, amount in amounts.items())
    assert "line 2: This row is the sum" in refusal(run_text, f"Line item,{headers}\n{rows}Total,1000\n")
