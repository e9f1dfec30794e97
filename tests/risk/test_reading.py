"""Risks as people type them, their errors, and the files that keep them."""

import json
import subprocess
import sys

import jsonschema
import openpyxl
import pytest
import yaml

import trainbudget_batch as tb
from tests.risk.closed_forms import WIDE, event, near
from trainbudget_batch import limits
from trainbudget_batch.output.schema import plan_schema

ROWS = [{"name": "main run", "fixed_gpu_hours": 1000, "price_per_gpu_hour": 2}, {"name": "licence", "fixed_cost": 500}]
POOL = {"name": "reserved", "gpu": "H100", "gpu_count": 8, "days": 25, "price_per_gpu_hour": 2}
PRICE = {"field": "price_per_gpu_hour", "low": 1, "high": 3}


@pytest.mark.parametrize(
    ("risks", "message"),
    [
        ([PRICE | {"low": 2.5}], "2.5 to 3 does not hold the planned price_per_gpu_hour of main run, which is 2"),
        ([PRICE | {"low": "+5%", "high": "+9%"}], "does not hold the planned value"),
        ([PRICE | {"low": 3, "high": 1}], "does not hold"),
        ([PRICE | {"name": "a"}, PRICE | {"name": "b", "applies_to": "main run"}], "also has a range at line"),
        ([PRICE | {"field": "price_per_gpu_huor"}], "Did you mean price_per_gpu_hour"),
        ([PRICE | {"applies_to": "main rnu"}], "Did you mean main run"),
        ([PRICE | {"applies_to": "licence"}], "licence has no planned price_per_gpu_hour"),
        ([PRICE | {"high": "lots"}], "lots"),
        ([PRICE | {"high": 1e9}], "1,000"),
        ([PRICE | {"chance_percent": 5}], "Give low and high for a range"),
        ([{"field": "runs", "value": 2}], "chance_percent and value"),
        ([{"field": "runs"}], "Give low and high"),
        ([event("fixed_gpu_hours", "50%")], "as in +25%"),
        ([event("contingency_percent", 5)], "cannot be drawn"),
        ([{"field": "gpu", "low": "A100", "high": "B200"}], "cannot be drawn from a range"),
        ([event("pricing", "sometimes")], "sometimes"),
        ([event("spare_gpus", 5, "main run")], "spare_gpus is not an input of main run"),
    ],
)
def test_a_bad_risk_is_an_error_with_its_place_and_loses_no_figure(save, risks, message):
    batch = tb.run(save(ROWS, *risks), max_total={"total_cost": 9e9}, confidence=80)
    (error,) = batch.problems.filter(severity="error").to_dicts()
    assert message in error["message"] and error["where"].startswith("line ")
    assert (batch.exit_code, batch.risk, batch.totals["total_cost"]) == (3, None, 2500)


def test_a_bad_range_of_a_row_names_the_row(write):
    batch = tb.run(write("p.csv", "Name,Fixed cost,Fixed cost low\na,10,9\nb,10,11\nc,10,9ish\n"), kind="plan")
    assert batch.problems.select("severity", "name", "field").rows() == [("error", name, "fixed_cost") for name in "bc"]
    assert ["3" in where for where in batch.problems["where"]] == [True, False]


def test_an_event_may_not_make_a_row_invalid(save):
    batch = tb.run(save([{"name": "a", "parameters_b": 7, "tokens_b": 140}], event("gpu", "Z9")))
    assert "a would be invalid with gpu Z9" in batch.problems["message"][0]


def test_a_risk_for_all_that_changes_nothing_is_a_warning(save):
    batch = tb.run(save(ROWS, {"field": "tokens_b", **WIDE}))
    assert (batch.exit_code, batch.risk, batch.problems["severity"].to_list()) == (0, None, ["warning"])


def test_the_risk_of_an_invalid_row_adds_no_error(save):
    batch = tb.run(
        save([*ROWS, {"name": "bad", "fixed_cost": "?"}], PRICE, {"applies_to": "bad", "field": "runs", **WIDE})
    )
    assert (batch.problems["name"].to_list(), batch.risk["total_cost"]["p90"]) == (["bad"], near(3500))


def test_alternatives_are_not_drawn(save):
    batch = tb.run(save(ROWS, PRICE, kind="alternatives"))
    assert batch.risk is None and "Only a plan's risks" in batch.problems["message"][0]


@pytest.mark.parametrize(
    "sheet",
    [
        "Name,Params (B),Tokens (T),MFU,MFU low,MFU high\na,7,0.14,40,20,50",
        "Name,Params (B),Tokens (T),MFU,MFU (low),MFU (high)\na,7,0.14,0.4,0.2,0.5",
        "Name,Params (B),Tokens (T),MFU (%),MFU low (%),MFU high (%)\na,7,0.14,40%,20%,50%",
        "Name,Params (B),Tokens (T),MFU,Tokens low,Tokens high\na,7,0.14,40,0.112,0.28",
        "Name,Params (B),Tokens (T),MFU,Tokens low,Tokens high\na,7,0.14,40,-20%,100%",
        "Name;Params (B);Tokens (T);MFU;Tokens (T) low;Tokens (T) high\na;7;0,14;40;0,112;0,28",
        "Name,GPU hours,GPU hours low,GPU hours high\na,4128.75,3303,8257.5",
    ],
)
def test_the_columns_of_a_range_are_read_as_their_input_is(write, sheet):
    found = tb.run(write("p.csv", sheet), kind="plan").risk["total_gpu_hours"]
    assert (found["p10"], found["p90"]) == near((0.8 * 4128.75, 2 * 4128.75))


@pytest.mark.parametrize(
    "sheet",
    [
        "Name,GPU hours,GPUs per node,Price,Price high\na,1000,8,$16/node-hr,$24/node-hr\nb,1,8,0/GPU-hr,",
        "Name,GPU hours,GPUs per node,Price,Price high,Unit\na,1000,8,16,24,node-hour",
        "Name,GPU hours,Price per GPU-hour,Price per GPU-hour high,Currency\na,1000,2,3,EUR",
        "Name,GPU hours,Price per GPU-hour,Price per GPU-hour high\na,1000,€2,3",
        "Name,GPU hours,GPUs per node,Price,Price high\na,1000,8,$16/node-hr,+50%",
    ],
)
def test_the_range_of_a_price_has_the_unit_of_the_price(write, sheet):
    assert tb.run(write("p.csv", sheet), kind="plan").risk["total_cost"]["p90"] == near(3000)


def test_a_default_that_is_set_must_be_within_its_range(save):
    path = save([{"name": "a", "fixed_gpu_hours": 9}], defaults={"price_per_gpu_hour": 2, "price_per_gpu_hour_high": 3})
    batch = tb.run(path, set={"price_per_gpu_hour": 5})
    assert batch.exit_code == 3 and "does not hold" in batch.problems["message"][0]


def test_a_column_of_words_is_no_range(write):
    batch = tb.run(write("p.csv", "Name,Fixed cost,Priority high\na,10,yes"), kind="plan")
    assert (batch.risk, batch.scenarios["Priority high"][0]) == (None, "yes")


def test_the_range_of_a_default_is_one_risk_for_the_rows_that_take_it(risk_of):
    rows = [{"name": name, "fixed_gpu_hours": 500} for name in "ab"] + [ROWS[0] | {"price_per_gpu_hour": 9}]
    found = risk_of(rows, defaults={"price_per_gpu_hour": 2, "price_per_gpu_hour_high": 3})
    assert found["total_cost"]["p90"] == near(3000 + 9000)


def test_the_range_of_an_option_is_one_risk_for_its_rows(save):
    offers = [
        {"name": "spot", "price_per_gpu_hour": 2, "price_per_gpu_hour_high": 4},
        {"name": "fixed", "price_per_gpu_hour": 3},
    ]
    path = save([{"name": name, "fixed_gpu_hours": 500} for name in "ab"], grid={"offer": offers}, compare_by="offer")
    options = json.loads(tb.run(path).to_json())["options"]
    assert {each["name"]: each["risk"]["total_cost"]["p90"] for each in options} == near({"spot": 4000, "fixed": 3000})
    assert tb.run(path, set={"offer": "fixed"}).exit_code == 0


def test_a_sheet_of_risks_as_a_spreadsheet_stores_it():
    book = openpyxl.Workbook()
    for row in (["Name", "GPU hours", "Price per GPU-hour"], ["a", 1000, 2]):
        book.active.append(row)
    sheet = book.create_sheet("Risks")
    sheet.append(["Risk", "Applies to", "Field", "Low", "High", "Probability", "Value"])
    sheet.append(["market", None, "Price per GPU-hour", -0.1, 0.25])
    sheet.append(["restart", "a", "fixed_gpu_hours", None, None, 1, 0.5])
    for cell in ("D2", "E2", "F3", "G3"):
        sheet[cell].number_format = "0%"
    book.save("p.xlsx")
    found = tb.run("p.xlsx", kind="plan").risk["total_cost"]
    assert (found["p10"], found["p90"]) == near((2700, 3750))


def test_a_risk_register_in_words_is_left_alone():
    book = openpyxl.Workbook()
    for row in (["Name", "Fixed cost", "Team"], ["a", 1000, "core"]):
        book.active.append(row)
    for row in (["Risk", "Owner", "Likelihood"], ["The vendor fails", "Ops", "Low"]):
        (book["Risks"] if "Risks" in book else book.create_sheet("Risks")).append(row)
    book.save("p.xlsx")
    assert tb.run("p.xlsx", kind="plan").exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["written.xlsx", "written.json"])
def test_a_written_file_keeps_every_risk(save, name):
    rows = [
        {"name": "a", "gpu_count": 8, "duration_days": 20, "duration_days_high": 30},
        ROWS[1] | {"fixed_cost_low": "-9%"},
    ]
    pool = POOL | {"overflow_price_per_gpu_hour": 5, "overflow_price_per_gpu_hour_high": 8}
    late = event("available_from", "2027-01-09", "reserved", chance_percent=25)
    path = save(rows, late, {"field": "price_per_gpu_hour", **WIDE}, pools=[pool], start_date="2027-01-01")
    batch = tb.run(path)
    assert len(batch.risk["drivers"]) > 2 and tb.run(batch.write(name)).risk == batch.risk
    assert tb.diff(path, name).changes.is_empty()
    jsonschema.validate(yaml.safe_load(path.read_text()), plan_schema())


def test_a_written_table_keeps_the_ranges_of_its_rows(write):
    batch = tb.run(write("p.csv", "Name,GPU hours,GPU hours high\na,10,20"), kind="plan")
    assert tb.run(batch.write("again.csv"), kind="plan").risk == batch.risk


def test_set_changes_a_risk(save):
    assert tb.run(save(ROWS, PRICE | {"name": "market"}), set={"market.high": 4}).risk["total_cost"]["p90"] == near(
        4500
    )


def test_the_limits_are_refused(save, monkeypatch):
    monkeypatch.setattr(limits, "RISKS", 2)
    with pytest.raises(tb.InputError, match="limit of 2 risks"):
        tb.run([{"name": name, "fixed_cost": 5, "fixed_cost_high": 6} for name in "abc"], kind="plan")
    monkeypatch.setattr(limits, "DRAWN_SCENARIOS", 1)
    with pytest.raises(tb.InputError, match="limit of 1 scenarios"):
        tb.run(save(ROWS, PRICE))


@pytest.mark.slow
def test_a_plan_with_nothing_uncertain_imports_nothing_of_it_and_draws_repeat_to_the_byte(save):
    def in_new_process(path):
        script = (
            f"import sys, trainbudget_batch as tb; b = tb.run('{path}'); b.write_all(force=True); print(b, b.to_json())"
        )
        script += "; print('trainbudget_batch.risk' in sys.modules)"
        return subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout

    assert in_new_process(save(ROWS)).endswith(b"False\n")
    path = save(ROWS, PRICE, {"field": "fixed_cost", **WIDE})
    assert (found := in_new_process(path)) == in_new_process(path) and found.endswith(b"True\n")


def test_a_bare_end_beside_a_price_for_a_node_is_an_error(write):
    path = write("plan.csv", "Name,GPU hours,GPUs per node,Price,Price high\na,1000,8,$16/node-hr,24")
    assert "not in the unit of its price" in tb.run(path, kind="plan").problems["message"].item()


def test_a_flat_table_has_no_risks_and_so_gives_no_total(save):
    assert tb.run(tb.run(save(ROWS, PRICE)).write("flat.csv")).totals is None
