"""A written file states its version, and what was edited in a run's JSON is known without a guess."""

import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import trainbudget_batch as tb
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.read.files.written import is_result_header

pytestmark = pytest.mark.slow

ROWS = [{"name": "a", "parameters_b": 7, "tokens_b": 140}]
VERSION_2 = Path(__file__).with_name("version_2") / "written.json"


def test_each_format_states_its_version_and_a_later_one_is_refused(write):
    batch = tb.run(ROWS)
    document = json.loads(batch.to_json())
    book = openpyxl.load_workbook(batch.write("a.xlsx"))
    stamp = next(row[1] for row in book["Settings"].rows if row[0].value == "workbook_version")
    metadata = pl.read_parquet_metadata(batch.write("a.parquet"))
    assert (document["file_version"], stamp.value, metadata["trainbudget_file_version"]) == (3, "3", "3")

    write("later.json", json.dumps(document | {"file_version": 4}))
    stamp.value = "4"
    book.save("later.xlsx")
    batch.scenarios.write_parquet("later.parquet", metadata={"trainbudget_file_version": "4"})
    for name in ("later.json", "later.xlsx", "later.parquet"):
        with pytest.raises(tb.InputError, match="upgrade trainbudget"):
            tb.run(name)


def test_a_filled_in_value_that_today_differs_is_no_edit(write):
    document = json.loads(tb.run(ROWS).to_json())
    scenario = document["scenarios"][0]
    scenario["peak_tflops"] = scenario["filled_in"]["peak_tflops"] = 500
    assert tb.run(write("old.json", json.dumps(document))).scenarios["peak_tflops"].to_list() == [989]


def test_an_edited_default_reaches_the_scenarios_that_took_it(write):
    plan = "defaults: {price_per_gpu_hour: 2}\nscenarios: [{name: a, fixed_gpu_hours: 10}]"
    document = json.loads(tb.run(write("plan.yaml", plan)).to_json())
    document["defaults"]["price_per_gpu_hour"] = 3
    edited = write("edited.json", json.dumps(document))
    assert tb.run(edited).scenarios["total_cost"].to_list() == [30]
    assert tb.diff("plan.yaml", edited).drivers["change"].sum() == 10


def test_an_input_added_to_a_json_of_version_2_counts(write):
    document = json.loads(VERSION_2.read_bytes())
    document["scenarios"][0]["runs"] = 2
    scenarios = tb.run(write("edited.json", json.dumps(document))).scenarios
    assert scenarios["total_gpu_hours"][0] == pytest.approx(2 * 6 * 10e9 * 90e9 / 1.8e18)


def test_no_input_column_of_a_workbook_is_taken_for_a_result():
    assert [field.name for field in INPUTS if is_result_header(field.typed_header("USD"))] == []
