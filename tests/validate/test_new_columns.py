"""Columns that version 1 kept as labels, under headers that a field takes now."""

import json
from pathlib import Path

import polars as pl
import pytest

import trainbudget_batch as tb
from tests.load.reading import HEAD, ONE_SCENARIO, column, only_problem, rows, run_book, run_text

SPEED = "TFLOPs per GPU"


def _json(batch):
    batch.write("plan.json")
    return json.loads(Path("plan.json").read_text(encoding="utf-8"))


def test_values_that_mean_nothing_stay_a_label_with_a_note():
    batch = run_text(f"{HEAD},{SPEED}\na,7,140,unknown\n")
    assert (batch.problems.height, column(batch, SPEED)) == (0, ["unknown"])
    assert batch.notes[0].startswith(f'{SPEED} is kept as a label, since "unknown" is no effective_tflops')


@pytest.mark.parametrize(
    ("extra", "cells", "cause"),
    [
        ("", "989", "may be the peak"),
        ("", "tbd", "no number"),
        (",MFU", "300,40", "say the same thing"),
        (",Achieved TFLOPs", "300,300", "both give"),
    ],
)
def test_a_column_that_would_make_a_valid_row_invalid_stays_a_label_with_a_warning(extra, cells, cause):
    batch = run_text(f"{HEAD},{SPEED}{extra}\na,7,140,{cells}\nb,7,140,{cells.replace('tbd', '300')}\n")
    found = only_problem(batch)
    assert (found["severity"], len(column(batch, SPEED))) == ("warning", 2)
    assert cause in found["message"]


def test_a_misspelt_method_is_a_warning():
    found = only_problem(run_text(f"{HEAD},Method\na,7,140,Lorra\n"))
    assert (found["severity"], found["field"]) == ("warning", "method")


def test_only_the_columns_at_fault_stay_labels():
    batch = run_text(f"{HEAD},Method,Steps,Nodes,Due date,Base model\na,7,140,LoRA,1000,2,2027-01-01,ours-v2\n")
    assert rows(batch, "method", "Steps (label)", "Nodes (label)", "Base model") == [("lora", "1000", "2", "ours-v2")]
    assert set(batch.problems["field"]) == {"steps", "nodes", "deadline_date"}


def test_a_sheet_named_like_a_newer_table_may_hold_the_scenarios():
    assert column(run_book(Models=ONE_SCENARIO), "name") == ["a"]
    assert run_book(Scenarios=ONE_SCENARIO, Models=[["Model", "Licence"], ["x", "MIT"]]).problems.is_empty()


def test_a_row_that_is_invalid_anyway_does_not_count_against_the_column():
    batch = run_text(f"{HEAD},{SPEED}\na,7,140,300\nb,7,,300\n")
    assert (batch.scenarios["effective_tflops"].to_list(), only_problem(batch)["name"]) == ([300], "b")


def test_a_stated_column_is_read_whatever_comes_of_it():
    batch = run_text(f"{HEAD},{SPEED}\na,7,140,989\n", column={SPEED: "effective_tflops"})
    assert only_problem(batch)["severity"] == "error"


def test_where_and_json_know_a_column_that_is_read_by_its_header():
    batch = run_text(f"{HEAD},{SPEED}\na,7,140,300\nb,7,140,400\n", where=f"\"{SPEED}\" = '400'")
    assert rows(batch, "name", "effective_tflops") == [("b", 400)]
    assert _json(batch)["scenarios"][0]["labels"] == {SPEED: "400"}
    assert SPEED not in tb.run("plan.json").scenarios.columns


def test_a_near_miss_of_a_new_field_does_not_refuse_the_file():
    assert "close to the field effective_tflops" in only_problem(run_text(f"{HEAD},Acheived\na,7,140,300\n"))["message"]


def test_a_label_of_a_written_table_stays_one():
    written = run_text(f"{HEAD}\na,7,140\n").scenarios.with_columns(pl.lit("100").alias(SPEED))
    assert rows(tb.run(written), "mfu_percent", SPEED) == [(40, "100")]


@pytest.mark.parametrize(("marker", "speed"), [([], 395.6), ([["workbook_version", "2"]], 100)])
def test_only_a_workbook_of_version_1_has_labels_under_new_headers(marker, speed):
    sheet = [["Name", "Parameters (B)", "Tokens (B)", SPEED, "Used: MFU (%)"], ["a", 7, 140, 100, 40]]
    batch = run_book(Scenarios=sheet, Settings=[["title", "t"], *marker])
    assert column(batch, "effective_tflops") == [pytest.approx(speed)]


@pytest.mark.parametrize("currency", ["USD", "EUR"])
@pytest.mark.parametrize("fault", [{"price_per_gpu_hour": 2}, {"price_per_node_hour": 16, "gpus_per_node": 8}])
def test_an_invalid_row_turns_no_input_of_a_written_workbook_into_a_label(write, currency, fault):
    pool = {"name": "held", "gpu": "H100", "gpu_count": 8, "days": 10, "price_per_gpu_hour": 1.5}
    rows = [{"name": "priced twice", "fixed_gpu_hours": 5, **fault}, {"name": "sound", "fixed_gpu_hours": 5}]
    plan = {"kind": "plan", "currency": currency, "pools": [pool], "defaults": {"gpu": "H100"}, "scenarios": rows}
    again = tb.run(tb.run(write("plan.yaml", json.dumps(plan))).write("again.xlsx"))
    assert (again.scenarios["name"].to_list(), again.exit_code) == (["sound"], 3)
    assert again.totals["total_cost"] == pytest.approx(8 * 240 * 1.5)
