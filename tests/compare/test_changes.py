import json

import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.compare.plans import PILOT, PLAN, PROBE, SLIPPED, hours, plan, statuses

pytestmark = pytest.mark.slow

RICH = """\
kind: plan
currency: EUR
defaults: {gpu: H100, gpu_count: 64, power_w: tdp, pue: 1.2}
prices: [{provider: Own, gpu: H100, pricing: on_demand, price_per_gpu_hour: 2.5}]
history: [{name: done, parameters_b: 7, tokens_b: 100, actual_gpu_hours: 4000}]
scenarios:
  - {name: a, parameters_b: 7, tokens_per_parameter: 20, mfu_percent: auto, provider: Own, labels: {Cost: high}}
  - {name: b, parameters_b: 8, tokens_b: 99, tokens_per_second_per_gpu: 8000, price_per_gpu_hour: 3, region: FR}
  - {name: c, fixed_gpu_hours: 100, price_per_gpu_hour: 1, storage_gb: 10, storage_price_per_gb_month: 1}
  - {parameters_b: 1, tokens_b: 20, mfu_percent: 35, price_per_gpu_hour: 1, failure_gpu_hours: 50000}
"""
GRID = "defaults: {parameters_b: 7, tokens_b: 140, price_per_gpu_hour: 2}\ngrid: {gpu_count: [64, 128]}\n"


@pytest.mark.parametrize("format", ["xlsx", "json"])
@pytest.mark.parametrize("text", [RICH, GRID], ids=["rich", "grid"])
def test_what_run_wrote_is_the_same_as_its_input(write, text, format):
    written = tb.run(write("plan.yaml", text)).write(f"out.{format}")
    found = tb.diff("plan.yaml", written, exit_code=True)
    assert (found.changes.height, found.exit_code) == (0, 0), str(found)


@pytest.mark.parametrize("format", ["xlsx", "json", "csv", "parquet"])
def test_a_written_file_as_the_old_side_has_the_same_causes(write, format):
    written = tb.run(write("plan.yaml", PLAN)).write(f"out.{format}")
    found = tb.diff(written, write("new.yaml", SLIPPED))
    assert found.drivers.rows() == [("pilot", "tokens_b", "total_cost", approx(9 * PILOT))]
    assert found.inputs.row(0) == ("pilot", "tokens_b", "140", "1400")


@pytest.mark.parametrize(
    "new",
    [
        PLAN.replace("tokens_b: 140", "tokens_b: 140.0000001").replace("_b: 7", "_b: 7.000000006"),
        PLAN.replace("tokens_b: 140", "tokens_per_parameter: 20"),
        PLAN.replace("gpu_count: 64", "gpu_count: 64, mfu_percent: 40, gpu: h100"),
    ],
    ids=["noise in two inputs", "tokens as a ratio", "an assumption spelled out"],
)
def test_another_spelling_is_no_change(diff, new):
    outcome = diff(PLAN, new, "--exit-code")
    assert (outcome.code, statuses(outcome)) == (0, [])


def test_a_little_more_than_noise_is_a_change(diff):
    assert statuses(diff(PLAN, PLAN.replace("140", "140.00001"))) == [("changed", "pilot")]


def test_a_rename_survives_noise(diff):
    outcome = diff(PLAN, PLAN.replace("pilot", "trial").replace("140", "140.0000001"))
    assert statuses(outcome) == [("renamed", "trial")]


def test_twins_are_renamed_one_to_one(diff):
    outcome = diff(hours(a=1, b=1), hours(x=1, y=1, z=1))
    assert statuses(outcome) == [("renamed", "x"), ("renamed", "y"), ("added", "z")]


def test_a_label_is_a_change_with_no_results(diff):
    old = plan("name: a, fixed_gpu_hours: 1, labels: {owner: ann}")
    (change,) = diff(old, old.replace("ann", "bob")).json["changes"]
    assert (change["status"], change["results"], change["drivers"]) == ("changed", {}, [])
    assert change["labels"] == {"owner": {"old": "ann", "new": "bob"}}


def test_the_order_of_rows_that_share_a_name_is_no_change(diff):
    rows = [f"name: run, fixed_gpu_hours: {count}" for count in (1, 2, 3)]
    assert statuses(diff(plan(*rows), plan(*reversed(rows)))) == []
    edited = diff(plan(*rows), plan(rows[2], rows[0], "name: run, fixed_gpu_hours: 12"))
    assert [(each["status"], each["results"]["total_cost"]["change"]) for each in edited.json["changes"]] == [
        ("changed", 20)
    ]


def test_unnamed_rows_match_by_content(diff):
    rows = ["parameters_b: 7, tokens_b: 140", "parameters_b: 7, tokens_b: 20"]
    moved = plan("tokens_b: 20", "tokens_b: 140", head="kind: plan\ndefaults: {price_per_gpu_hour: 2, parameters_b: 7}")
    assert statuses(diff(plan(*rows), moved)) == []
    edited = diff(plan(*rows), plan(rows[0], "parameters_b: 7, tokens_b: 30"))
    assert [status for status, _ in statuses(edited)] == ["added", "removed"]


def test_a_new_axis_keeps_the_scenarios_that_were_there(diff):
    outcome = diff(GRID, GRID.replace("grid: {", "grid: {mfu_percent: [40, 50], "))
    assert ([status for status, _ in statuses(outcome)], outcome.json["unchanged"]) == (["added"] * 2, 2)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PLAN, PLAN.replace("140", "lots").replace("pilot", "trial")),
        (PLAN.replace("name: pilot, ", ""), PLAN.replace("name: pilot, ", "").replace("140", "lots")),
        (GRID, GRID.replace("128", "many")),
        (PLAN, PLAN.replace("gpu_count: 64", "gpu_count: many")),
    ],
    ids=["renamed", "unnamed", "an axis", "a default"],
)
def test_an_invalid_scenario_is_never_removed(diff, old, new):
    outcome = diff(old, new)
    assert (outcome.code, statuses(outcome)) == (3, [])


def test_a_real_removal_shows_beside_an_invalid_row(diff):
    old = plan("parameters_b: 7, tokens_b: 140", "name: probe, parameters_b: 1, tokens_b: 20")
    assert statuses(diff(old, plan("parameters_b: 7, tokens_b: lots"))) == [("removed", "probe")]


def test_a_row_that_is_now_skipped_is_pointed_out(write, cli):
    old = "name,parameters_b,tokens_b\nprobe,1,20\npilot,7,140\n"
    outcome = cli("diff", write("old.csv", old), write("new.csv", old.replace("pilot", "Total")), "--json")
    assert statuses(outcome) == [("removed", "pilot")]
    assert "Total" in outcome.json["notes"][0]


def test_totals(diff):
    cost = diff(PLAN, SLIPPED).json["totals"]["total_cost"]
    old = PILOT + PROBE
    assert cost == approx({"old": old, "new": old + 9 * PILOT, "change": 9 * PILOT, "percent": 900 * PILOT / old})
    assert diff(GRID, GRID).json["totals"] is None


def test_two_currencies_are_never_compared(diff):
    outcome = diff(PLAN, f"currency: EUR\n{PLAN}")
    assert outcome.code == 2
    assert "USD" in outcome.err and "EUR" in outcome.err


def test_stored_results_count_as_stored(write, cli):
    stored = cli("run", write("plan.yaml", hours(a=100)), "--json").json
    stored["scenarios"][0]["total_cost"] = 500
    write("run.json", json.dumps(stored))
    (change,) = cli("diff", "run.json", "plan.yaml", "--json").json["changes"]
    assert change["drivers"] == [{"field": "other", "change": -300}]
    for option in ("--max", "--max-total", "--max-increase", "--max-total-increase"):
        assert cli("diff", "plan.yaml", "run.json", option, "total_cost=250").code == 1, option
