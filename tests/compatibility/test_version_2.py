"""The files in version_2 were written by the second release, and are never written again. Every release reads them.

Round does 1,000 TFLOP/s, so at an MFU of 50 % a GPU-hour is 1.8e18 FLOPs. The pool's 16 GPUs cost 2 × 11,904 for
January's 744 hours, which is 2 a GPU-hour.
"""

import json
from pathlib import Path

import pytest

import trainbudget_batch as tb
from tests.compatibility.json_keys import paths

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("version_2")
WHOLE = ["plan.yaml", "written.xlsx", "written.json", "allocation.xlsx"]
LLAMA_3_2_1B = 1_235_814_400
GPU_HOURS = {
    "base": 6 * 10e9 * 90e9 / 1.8e18,
    "adapter": 4 * 9e9 * 2 * 25e9 / 1.8e18,
    "tuning": 6 * LLAMA_3_2_1B * 1e6 * 3000 / 1.8e18,
    "evaluation": 8 * 2 * 24,
    "licence": 0,
}


def by_name(table, column):
    return dict(table.select("name", column).rows())


@pytest.mark.parametrize("name", [*WHOLE, "written.csv", "written.parquet"])
def test_a_stored_file_keeps_its_scenarios(name):
    scenarios = tb.run(STORED / name).scenarios
    assert by_name(scenarios, "total_gpu_hours") == pytest.approx(GPU_HOURS)
    costs = {each: 2 * hours for each, hours in GPU_HOURS.items()} | {"licence": 5000}
    assert by_name(scenarios, "total_cost") == pytest.approx(costs)
    assert scenarios["phase"].to_list() == ["pre", "post", "post", "post", "pre"]
    assert by_name(scenarios, "gpu_hours_at_completion")["tuning"] == 0


@pytest.mark.parametrize("name", WHOLE)
def test_a_stored_file_keeps_its_tables(name):
    batch = tb.run(STORED / name)
    assert batch.problems.is_empty()
    assert batch.totals["total_cost"] == pytest.approx(2 * 11_904 + 5000)
    assert by_name(batch.scenarios, "predicted_loss")["base"] == pytest.approx(2 + 10_000 / 1e5 + 60_000 / 3e5)
    allocation = tb.allocate(STORED / name)
    assert allocation.pools["capacity_gpu_hours"].to_list() == [16 * 24 * (31 - 1)]
    assert sorted(allocation.schedule["name"]) == ["adapter", "base", "evaluation"]


@pytest.mark.parametrize(
    ("name", "usage"), [("plan.yaml", ["sacct.txt"]), ("plan.yaml", ["usage.csv"]), ("allocation.xlsx", [])]
)
def test_stored_usage_counts(name, usage):
    found = tb.allocate(STORED / name, usage=[STORED / each for each in usage])
    assert (found.usage["planned_gpu_hours"], found.usage["unplanned_gpu_hours"]) == (8 * 225, 2 * 10)
    assert by_name(found.scenarios, "gpu_hours_at_completion")["base"] == pytest.approx(8 * 225 / 0.5)


def test_a_stored_schedule_is_planned_from():
    assert tb.allocate(STORED / "plan.yaml", from_=STORED / "approved.json").moves.is_empty()
    longer = tb.allocate(STORED / "plan.yaml", from_=STORED / "approved.json", set={"base.tokens_b": 180})
    (move,) = longer.moves.filter(name="adapter").select("name", "old_start_day", "new_start_day").rows()
    # Half of base is left, on 8 GPUs. A run starts on the hour.
    assert move == ("adapter", pytest.approx(1500 / 8 / 24, abs=1 / 24), pytest.approx(3000 / 8 / 24, abs=1 / 24))


def test_a_stored_replan_says_when_its_done_rows_ran():
    found = tb.allocate(STORED / "plan.yaml", from_=STORED / "replanned.json", set={"evaluation.status": "done"})
    (run,) = json.loads(found.to_json())["done_runs"]
    assert run == {"name": "evaluation", "pool": "main", "start_day": 0, "end_day": 2, "days_of_work": pytest.approx(2)}


@pytest.mark.parametrize("name", ["written.json", "allocation.json"])
def test_no_key_of_the_json_is_gone(name):
    plan = STORED / "plan.yaml"
    found = tb.run(plan) if name == "written.json" else tb.allocate(plan, usage=[STORED / "sacct.txt"])
    # The stored quota holds, so it no longer has a day on which it runs out.
    blank = {(table, f"quota_runs_out_{unit}") for table in ("teams", "quotas") for unit in ("day", "date")}
    assert paths(json.loads((STORED / name).read_bytes())) - blank <= paths(json.loads(found.to_json()))
