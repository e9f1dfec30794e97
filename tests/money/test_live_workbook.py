"""The sheet Budget, after edits that LibreOffice recalculates."""

import datetime
import json

import openpyxl
import pytest
import yaml
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import RESERVED, held
from tests.support.workbooks import budget_of_json, budget_sheet, is_figure, shown, summary_table, text_of, type_into
from trainbudget_batch import limits
from trainbudget_batch.output.workbook.checks import IS_WITHHELD

pytestmark = pytest.mark.slow

# A day of 8 GPUs costs 384.
RENTED = {
    "kind": "plan",
    "start_date": "2027-03-01",
    "defaults": {"gpu": "H100", "price_per_gpu_hour": 2},
    "scenarios": [
        held("evals", 8, 40, team="core"),
        held("tuning", 8, 10, team="core", after="evals"),
        {"name": "licence", "fixed_cost": 3_100, "deadline_date": "2027-03-31", "team": "data"},
    ],
}
PRICE = {"price_per_gpu_hour": 2}
OWNED = RESERVED | {"name": "owned", "price_per_node_month": None, "purchase_cost": 24e6, "life_years": 4}
FILES = {
    "rented": RENTED,
    "running": RENTED | {"scenarios": [held("evals", 8, 40, status="running", started="2027-03-01")]},
    "options": {
        "compare_by": "pool",
        "pools": [RESERVED, OWNED | {"running_cost_per_month": 1_000}],
        "scenarios": [held("a", 512, 200, gpu="H100")],
        "grid": {"pool": ["reserved", "owned"]},
    },
    "ramped": {
        "start_date": "2027-01-01",
        "currency": "USD",
        "rates": [{"currency": "EUR", "rate": 1.1}],
        "pools": [
            RESERVED | {"nodes": 1, "term_months": 4, "prepay_percent": 25, "currency": "EUR"},
            {"name": "reserved", "available_from": "2027-02-10", "nodes": 2, "price_per_node_month": 11_000},
            {"name": "reserved", "available_from": "2027-02-20", "nodes": 3},
            {"name": "reserved", "available_from": "2027-03-15", "price_per_gpu_hour": 2},
        ],
        "scenarios": [held("a", 8, 100, gpu="H100")],
        "actuals": [{"date": "2027-01-31", "line": "reserved", "amount": 9_000, "currency": "EUR"}],
    },
    "undated": {
        "start_date": "2027-01-01",
        "scenarios": [{"name": "labels", "fixed_cost": 9_000, "spent_cost": 2_000, "deadline_date": "2027-06-30"}],
    },
    "used": {
        "start_date": "2027-01-01",
        "scenarios": [held("evals", 8, 100, gpu="H100", price_per_gpu_hour=2)],
        "usage": [{"job": "evals", "date": f"2027-0{month}-28", "gpu_hours": 150} for month in (1, 2)],
        "actuals": [{"date": "2027-01-31", "line": "evals", "amount": 350}],
    },
    "weighed": {
        "start_date": "2027-01-01",
        "pools": [{"name": "late", "gpu": "H100", "gpu_count": 8, "available_from": "2027-01-16", "days": 60} | PRICE],
        "scenarios": [
            {"name": "tracking", "monthly_cost": 4_000, "deadline_date": "2027-12-31"},
            {"name": "store", "monthly_cost": 3_100, "earliest_date": "2027-01-16", "deadline_date": "2027-03-31"},
            {"name": "labels", "fixed_cost": 9_000, "spent_cost": 2_000, "deadline_date": "2027-06-30"},
        ],
        "actuals": [
            {"date": "2027-01-01", "line": "tracking", "amount": 48_000, "until": "2027-12-31"},
            {"date": "2027-01-31", "line": "store", "amount": 1_600},
            {"date": "2027-01-31", "line": "late", "amount": 16 * 384},
            {"date": "2027-01-31", "line": "labels", "amount": 2_000},
        ],
    },
    "invoiced": {
        "start_date": "2027-01-01",
        "currency": "USD",
        "rates": [{"currency": "EUR", "rate": 1.1}],
        "pools": [{"name": "own", "gpu": "A100", "gpu_count": 8, "days": 120, "price_per_gpu_hour": 1}],
        "scenarios": [
            {"name": "store", "monthly_cost": 1_000, "currency": "EUR", "deadline_date": "2027-06-30"},
            {"name": "labels", "fixed_cost": 9_000, "deadline_date": "2027-06-30"},
            {"name": "licence", "fixed_cost": 500, "deadline_date": "2027-01-31"},
            {"name": "data", "fixed_cost": 800, "deadline_date": "2027-02-28"},
            held("evals", 8, 100, gpu="H100", price_per_gpu_hour=2, storage_gb=9_000, storage_months=2),
            held("tuning", 4, 50, gpu="A100"),
        ],
        "actuals": [
            {"date": date, "line": line, "amount": amount}
            for date, line, amount in [
                ("2027-01-31", "store", 1_200),
                ("2027-01-15", "labels", 1_000),
                ("2027-01-15", "licence", 200),
                ("2027-01-31", "evals", 12_000),
                ("2027-01-31", "tuning", 900),
                ("2027-02-28", "own", 5_000),
                ("2027-02-10", "travel", 700),
                ("2027-02-10", "data", 950),
                ("2027-02-28", "store", 0),
            ]
        ],
    },
}
REFORECASTS = {
    "monthly-cost": ("invoiced", "Scenarios", "Monthly cost", "store", 2_000),
    "rate": ("invoiced", "Rates", "Rate", "EUR", 1.3),
    "overdue-amount": ("invoiced", "Scenarios", "Fixed cost", "licence", 800),
    "invoiced-count": ("invoiced", "Scenarios", "GPU count", "evals", 16),
    "invoiced-price": ("invoiced", "Scenarios", "Price per GPU-hour", "evals", 3),
    "part-due-amount": ("invoiced", "Scenarios", "Fixed cost", "labels", 2_000),
    "credited-price": ("invoiced", "Pools", "Price per GPU-hour", "own", 3),
    "monthly-invoice": ("invoiced", "Actuals", "Amount", 2, 1),
    "paid-ahead-of-its-days": ("invoiced", "Actuals", "Amount", 3, 6_000),
    "paid-in-full": ("invoiced", "Actuals", "Amount", 4, 600),
    "invoice-in-a-pool": ("invoiced", "Actuals", "Amount", 6, 90),
    "above-the-pools-charge": ("invoiced", "Actuals", "Amount", 6, 9_000),
    "pools-invoice": ("invoiced", "Actuals", "Amount", 7, 5_500),
    "unplanned-invoice": ("invoiced", "Actuals", "Amount", 8, 70),
    "no-longer-paid-in-full": ("invoiced", "Actuals", "Amount", 9, 590),
    "invoice-of-0": ("invoiced", "Actuals", "Amount", 10, 1_300),
    "price-of-usage-not-invoiced": ("used", "Scenarios", "Price per GPU-hour", "evals", 3),
    "more-for-the-year": ("weighed", "Actuals", "Amount", 2, 50_000),
    "less-for-a-part-month": ("weighed", "Actuals", "Amount", 3, 1_500),
    "later-price": ("ramped", "Ramps", "Price per node-month", 2, 9_000),
    "last-price": ("ramped", "Ramps", "Price per GPU-hour", 4, 2.5),
    "invoices-rate": ("ramped", "Rates", "Rate", "EUR", 1.3),
    "spent-with-no-day": ("undated", "Scenarios", "Spent cost", "labels", 5_000),
    "planned-with-no-day": ("undated", "Scenarios", "Fixed cost", "labels", 1_500),
}
REFUSED = {
    "deposit": ("weighed", "Actuals", "Amount", 2, 10_000),
    "deposit-of-a-dearer-plan": ("weighed", "Scenarios", "Monthly cost", "tracking", 9_000),
    "whole-first-month": ("weighed", "Actuals", "Amount", 3, 3_100),
    "whole-first-month-of-a-cheaper-plan": ("weighed", "Scenarios", "Monthly cost", "store", 1_600),
    "whole-first-month-of-a-pool": ("weighed", "Actuals", "Amount", 4, 31 * 384),
    "less-than-was-spent": ("weighed", "Actuals", "Amount", 5, 500),
}
OF_INVOICES = ("refund", "no-amount", "invoices-date", "prepayment", *REFUSED)
EDITS = {
    **REFORECASTS,
    **REFUSED,
    "refund": ("invoiced", "Actuals", "Amount", 2, -1_200),
    "no-amount": ("invoiced", "Actuals", "Amount", 2, None),
    "invoices-date": ("invoiced", "Actuals", "Date", 2, datetime.datetime(2027, 2, 1)),
    "prepayment": ("ramped", "Actuals", "Amount", 2, 90_000),
    "price": ("rented", "Defaults", "Value", "Price per GPU-hour (USD)", 3),
    "amount": ("rented", "Scenarios", "Fixed cost", "licence", 0),
    "count": ("rented", "Scenarios", "GPU count", "evals", 16),
    "days": ("rented", "Scenarios", "Duration", "evals", 41),
    "team": ("rented", "Scenarios", "Team", "tuning", "data"),
    "name": ("rented", "Scenarios", "Name", "evals", "tests"),
    "new-kind-of-cost": ("rented", "Scenarios", "Fixed cost", "tuning", 500),
    "new-line": ("rented", "Scenarios", "Name", 5, "travel"),
    "new-column": ("rented", "Scenarios", "Status", "licence", "cancelled"),
    "reforecast": ("running", "Defaults", "Value", "Price per GPU-hour (USD)", 3),
    "running-cost": ("options", "Pools", "Running cost", "owned", 9_000),
    "rent": ("options", "Pools", "Price per node-month", "reserved", 5_000),
}


@pytest.fixture(scope="module")
def edited(office, tmp_path_factory):
    folder = tmp_path_factory.mktemp("budgets")
    for name, content in FILES.items():
        (folder / "plan.yaml").write_text(yaml.safe_dump(content))
        (folder / "approved.json").write_text(tb.run(folder / "plan.yaml").to_json())
        replan = {"from_": folder / "approved.json", "as_of": "2027-04-01"} if name == "running" else {}
        tb.run(folder / "plan.yaml", **replan).write(folder / f"{name}.written.xlsx")
    for name, (source, *edit) in EDITS.items():
        book = openpyxl.load_workbook(folder / f"{source}.written.xlsx")
        if name == "new-column":
            book["Scenarios"].cell(1, book["Scenarios"].max_column + 1, "Status")
        type_into(book, *edit)
        book.save(folder / f"{name}.xlsx")
    paths = office.recalculate([folder / f"{name}.xlsx" for name in EDITS])
    return {name: shown(path) | {"path": path} for name, path in zip(EDITS, paths, strict=True)}


@pytest.mark.parametrize(
    ("edit", "evals", "tuning", "licence"),
    [("price", 576, 576, 3_100), ("amount", 384, 384, 0), ("count", 768, 384, 3_100)],
)
def test_a_price_an_amount_and_a_count_reprice_months_quarters_and_subtotals(edited, edit, evals, tuning, licence):
    found = budget_sheet(edited[edit]["Budget"])
    assert (found["budget", "evals", "2027-03"], found["budget", "evals", "2027-04"]) == approx((31 * evals, 9 * evals))
    assert found["budget", "Total core", "2027 Q2"] == approx(9 * evals + 10 * tuning)
    assert found["budget", "Total", "2027 Q1"] == approx(31 * evals + licence)
    total = summary_table(edited[edit]["Summary"], "The whole plan")["Planned cost (USD)"]
    assert total == approx(found["budget", "Total", None]) == 40 * evals + 10 * tuning + licence


def test_what_only_a_run_works_out_goes_blank_after_an_edit(edited):
    assert not any(is_figure(value) for row in edited["price"]["Spend by month"] for value in row)
    assert "22,300" not in text_of(edited["price"]["Summary"])


@pytest.mark.parametrize("edit", ["days", "team", "name", "new-kind-of-cost", "new-line", "new-column", *OF_INVOICES])
def test_an_edit_that_moves_a_line_withholds_the_figures(edited, edit):
    assert budget_sheet(edited[edit]["Budget"]) == summary_table(edited[edit]["Summary"], "The whole plan") == {}
    assert "withheld" in text_of(edited[edit]["Budget"])


@pytest.mark.parametrize("edit", REFUSED)
def test_a_run_refuses_the_invoices_that_the_sheet_left_to_it(edited, edit):
    with pytest.raises(tb.InputError, match="Actuals"):
        tb.run(edited[edit]["path"])


def test_a_new_price_moves_the_forecast_and_not_the_approved_budget(edited):
    found = budget_sheet(edited["reforecast"]["Budget"])
    figures = [found[name, "evals", None] for name in ("budget", "actual", "forecast", "variance")]
    assert figures == approx([40 * 384, 31 * 576, 40 * 576, 40 * 192])
    assert found["variance", "Total", "2027-04"] == approx(9 * 192)


@pytest.mark.parametrize("edit", REFORECASTS)
def test_with_invoices_an_edit_gives_the_forecast_of_a_new_run(edited, edit):
    answer = json.loads(tb.run(edited[edit]["path"]).to_json())
    assert budget_sheet(edited[edit]["Budget"]) == approx(budget_of_json(answer))
    totals = summary_table(edited[edit]["Summary"], "The whole plan")
    assert totals["Cost at completion (USD)"] == approx(answer["totals"]["cost_at_completion"])
    assert totals["Spent cost (USD)"] == approx(answer["totals"]["spent_cost"])
    header, *rows = edited[edit]["Scenarios"]
    assert [row[header.index("Cost at completion (USD)")] for row in rows] == approx(
        [each["cost_at_completion"] for each in answer["scenarios"]]
    )
    if REFORECASTS[edit][0] == "invoiced":
        assert rows[5][header.index("Used: Spent, by the ledger")] == approx(answer["scenarios"][5]["spent_cost"])


def test_a_corrected_invoice_moves_its_month_and_what_is_overdue(edited):
    found = budget_sheet(edited["no-longer-paid-in-full"]["Budget"])
    assert [found["forecast", "data", month] for month in ("2027-02", "2027-03")] == approx([590, 210])
    assert found["actual", "Total", None] == approx(21_000 + 590)


@pytest.mark.parametrize("name", FILES)
def test_every_month_of_the_budget_is_written_as_a_live_formula(plan, name):
    sheet = openpyxl.load_workbook(tb.run(plan(**FILES[name])).write("plan.xlsx"))["Budget"]
    assert f"IF({IS_WITHHELD}," in sheet.cell(sheet.max_row, sheet.max_column).value


def test_each_options_total_follows_its_pool(edited):
    assert summary_table(edited["rent"]["Summary"], "Options") == approx(
        {"reserved": 64 * 5_000 * 12, "owned": 6_012_000}
    )
    assert budget_sheet(edited["running-cost"]["Budget"])["budget", "Total", "2027-02"] == approx(500_000 + 9_000)


@pytest.mark.parametrize("command", [tb.run, tb.allocate])
def test_a_dated_plan_opens_on_its_budget_which_prints_on_one_page_across(plan, command):
    book = openpyxl.load_workbook(command(plan(**RENTED)).write("plan.xlsx"))
    assert (book.active.title, book.active.page_setup.fitToWidth) == ("Budget", 1)
    assert not tb.run("plan.xlsx").notes


@pytest.mark.parametrize(
    ("name", "rows", "holds"),
    [
        ("Invoices Feb", [("Date", "Line", "Amount"), ("2027-03-28", "evals", 900)], "actuals"),
        ("New lines", [("Name", "GPUs", "End", "$/GPU-hr"), ("more", 64, "2027-06-30", 2)], "scenarios"),
    ],
)
def test_a_sheet_of_inputs_that_is_added_to_the_written_workbook_is_refused(plan, name, rows, holds):
    book = openpyxl.load_workbook(tb.run(plan(**RENTED)).write("plan.xlsx"))
    sheet = book.create_sheet(name)
    for row in rows:
        sheet.append(row)
    book.save("added.xlsx")
    with pytest.raises(tb.InputError, match=f"The sheet {name} is not read, but it holds {holds}"):
        tb.run("added.xlsx")


def test_a_renamed_or_copied_sheet_changes_no_figure_and_budget_takes_no_typed_one(plan):
    book = openpyxl.load_workbook(tb.run(plan(**RENTED)).write("plan.xlsx"))
    sheet = book["Budget"]
    (refusal,) = sheet.data_validations.dataValidation
    assert (refusal.formula1, sheet.cell(sheet.max_row, 3).coordinate in refusal.sqref) == ("FALSE", True)
    sheet.title, book.copy_worksheet(book["Detail"]).title = "Finance", "Detail (2)"
    book.save("renamed.xlsx")
    assert tb.run("renamed.xlsx").totals["total_cost"] == approx(50 * 384 + 3_100)


def test_an_accrued_month_is_marked(plan):
    sheet = openpyxl.load_workbook(tb.run(plan(**FILES["running"]), as_of="2027-04-01").write("plan.xlsx"))["Budget"]
    march, april = next(row for row in sheet.iter_rows() if row[0].value == "evals")[5:7]
    assert ['"*"' in cell.number_format for cell in (march, april)] == [True, False]


def test_past_the_limit_of_lines_the_budget_has_a_row_for_each_team(plan, monkeypatch):
    monkeypatch.setattr(limits, "BUDGET_LINES", 2)
    found = budget_sheet(shown(tb.run(plan(**RENTED)).write("plan.xlsx"))["Budget"])
    assert (found["budget", "Total core", None], found["budget", "Total", None]) == approx((50 * 384, 50 * 384 + 3_100))


@pytest.mark.parametrize("label", ["plan/2027", "scenario", "a label that is longer than a sheet's name may be"])
def test_a_sheet_of_subtotals_is_not_read_as_an_input(plan, label):
    lines = [line | {"labels": {f"{label} x": "a"}} for line in RENTED["scenarios"]]
    tb.run(plan(**RENTED | {"scenarios": lines, "group_by": f"{label} x"})).write("plan.xlsx")
    assert not tb.run("plan.xlsx").notes
