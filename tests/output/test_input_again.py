"""Whatever trainbudget writes, it can read again."""

import csv
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb
from tests.support.batches import full_file

pytestmark = pytest.mark.slow

BASE = {"parameters_b": 7, "tokens_b": 140}
AWKWARD = [
    "=1+1",
    "@SUM(A1)",
    "-2",
    "'=x",
    "<b>&amp;",
    'a "b", c',
    "two\nlines",
    "bell\x07",
    "_x0041_",
    "Total",
    "1.10",
    "試験 🚀",
    "x" * 5000,
]


def _problems(batch):
    """Without the offer of --column, which only a table with headers gets."""
    message = pl.col("message").str.replace(" If the whole column .*", "")
    return sorted(batch.problems.select("severity", "name", "field", message).rows(), key=repr)


@pytest.mark.parametrize("format", ["xlsx", "json"])
@pytest.mark.parametrize("seed", range(2))
def test_everything_comes_back(write, format, seed):
    content = full_file(seed, 40) | {"title": "Spring", "quotas": [{"team": "a", "cost": 5}]}
    content["scenarios"] += [
        content["scenarios"][0] | {"name": "bad", "mfu_percent": 0.4},
        {"name": "blank", "tokens_b": 5},
    ]
    first = tb.run(write("plan.json", json.dumps(content)), time_limit=0)
    again = tb.run(first.write(f"written.{format}"), time_limit=0)
    assert_frame_equal(again.scenarios.drop("as_typed"), first.scenarios.drop("as_typed"), rel_tol=1e-12)
    assert_frame_equal(again.history, first.history)
    assert _problems(again) == _problems(first)
    for key in ("title", "kind", "currency", "complete", "assumptions", "tables", "invalid"):
        assert json.loads(again.to_json())[key] == json.loads(first.to_json())[key], key


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_table_gives_the_same_figures_in_the_same_currency(write, format):
    content = full_file(4, 60) | {"currency": "EUR"}
    first = tb.run(write("plan.json", json.dumps(content)), where="after is null and mfu_percent >= 1", time_limit=0)
    again = tb.run(first.write(f"written.{format}"))
    figures = ["name", "gpu_hours", "elapsed_days", "total_gpu_hours", "total_cost", "co2_tonnes"]
    assert_frame_equal(again.scenarios.select(figures), first.scenarios.select(figures), rel_tol=1e-12)
    assert again.currency == "EUR"
    # A table holds no pools, prices or laws of its own, so their names come back as labels. No result does.
    assert set(json.loads(again.to_json())["scenarios"][0]["labels"]) <= {
        "pool",
        "provider",
        "pricing",
        "scaling_law",
        "target_loss",
    }


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("pools", [[], [{"gpu": "H100", "gpu_count": 8, "days": 60}]])
def test_a_table_never_passes_a_deadline_that_its_plan_misses(format, pools):
    run = {"gpu_count": 8, "duration_days": 10, "deadline_date": "2027-01-15"}
    # The second run waits, for the first or for the pool.
    rows = [run | {"name": "a", "priority": 1}, run | {"name": "b", "after": None if pools else "a"}]
    first = tb.run({"kind": "plan", "start_date": "2027-01-01", "pools": pools, "scenarios": rows})
    again = tb.run(first.write(f"written.{format}"), require="meets_deadline")
    assert first.scenarios["meets_deadline"].to_list() == [True, False]
    assert "cannot be checked" in again.violations[0].message if pools else again.violations[0].name == "b"
    assert pools or again.scenarios["meets_deadline"].to_list() == [True, False]


@pytest.mark.parametrize("format", ["xlsx", "csv", "json", "parquet"])
def test_text_stays_text(format):
    headers = ["Cost", "cost", "Days", "days", "GPU", "=cmd", "^a.*$", "mfu_precent", "Used: this"]
    rows = [BASE | {"name": text, "labels": dict.fromkeys(headers, text)} for text in AWKWARD]
    path = tb.run(rows).write(f"written.{format}")
    again = json.loads(tb.run(path).to_json())["scenarios"]
    assert [(each["name"], each["labels"]) for each in again] == [(row["name"], row["labels"]) for row in rows]


def test_no_text_is_a_formula_and_the_xml_is_sound():
    batch = tb.run([BASE | {"name": text, "labels": {"=A1": "y" * 40_000}} for text in AWKWARD])
    batch.write_all(".", format="xlsx,csv", table="capacity")
    with zipfile.ZipFile("scenarios.xlsx") as archive:
        assert all(
            ElementTree.fromstring(archive.read(name)) is not None
            for name in archive.namelist()
            if name.endswith(".xml")
        )
    sheet = openpyxl.load_workbook("scenarios.xlsx")["Scenarios"]
    assert {cell.data_type for cell in (*sheet["A"], *sheet[1])} == {"s"}
    assert max(len(str(cell.value)) for row in sheet for cell in row) == 32_767
    for name in ("scenarios.csv", "scenarios.capacity.csv"):
        with Path(name).open(encoding="utf-8", newline="") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell[:1] in tuple("=+-@")]


@pytest.mark.parametrize(
    "text",
    [
        "name,parameters,tokens_b\na,7,140\n",
        "name;parameters_b;tokens_b\na;7;1.400\n",
        "name,parameters_b,tokens_b\na,7,1,400\n",
        "name,parameters_b,Tokens (T)\na,7,20000\n",
    ],
)
@pytest.mark.parametrize("format", ["xlsx", "json"])
def test_a_doubtful_value_is_not_settled_on_the_way(write, text, format):
    again = tb.run(tb.run(write("plan.csv", text)).write(f"written.{format}"))
    assert (again.complete, again.scenarios.height) == (False, 0)


def test_edits_and_added_rows_count_and_assumptions_stay():
    book = openpyxl.load_workbook(tb.run([BASE | {"name": "a"}, BASE | {"name": "b"}]).write("plan.xlsx"))
    sheet = book["Scenarios"]
    assert [cell.value for cell in sheet[1][:5]] == ["Name", "Parameters (B)", "Tokens (B)", "GPU", "MFU (%)"]
    sheet["E2"] = 20
    sheet.append(["c", 14, 140])
    book.save("plan.xlsx")
    again = tb.run("plan.xlsx")
    assert again.scenarios["gpu_hours"].to_list() == pytest.approx([8257.499157, 4128.749579, 8257.499157])
    assert again.assumptions == [{"field": "gpu", "value": "H100"}, {"field": "mfu_percent", "value": 40}]


@pytest.mark.parametrize("format", ["xlsx", "json"])
def test_warnings_about_a_plans_grid_outlive_it(write, format):
    scenarios = [BASE, {"name": "data", "fixed_gpu_hours": 1000}]
    axes = {"kit": [{"gpu": "H100", "batch_tokens": 4e6}, {"gpu": "A100", "batch_tokens": 2e6}]}
    first = tb.run(write("plan.json", json.dumps({"kind": "plan", "scenarios": scenarios, "grid": axes})))
    (sums,) = first.problems["message"]
    assert "sums alternatives" in sums
    assert tb.run(first.write(f"written.{format}")).problems["message"].to_list() == [sums]


@pytest.mark.parametrize("format", ["xlsx", "json"])
def test_a_value_set_for_one_scenario_makes_no_error_of_the_others_blanks(format):
    first = tb.run([BASE | {"name": "a"}, BASE | {"name": "b"}], set={"a.price_per_gpu_hour": 2})
    assert tb.run(first.write(f"written.{format}")).scenarios["rental_cost"].to_list() == [pytest.approx(8257.5), None]


def test_part_of_a_plan_does_not_pass_for_the_whole():
    path = tb.run([BASE | {"name": "a"}, BASE | {"name": "b"}], kind="plan", top=1).write("part.xlsx")
    assert "only 1 of its plan's 2" in tb.run(path).problems["message"].item()
