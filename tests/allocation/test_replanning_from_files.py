"""Seeded random quarters, approved as JSON and planned again with progress."""

import json
import random
from pathlib import Path

import pytest
import yaml
from pytest import approx

import trainbudget_batch as tb
from trainbudget_batch import limits

pytestmark = pytest.mark.slow

POOL = {"name": "h", "gpu": "H100", "gpu_count": 64, "days": 91, "price_per_gpu_hour": 2, "start_date": "2027-01-01"}


def quarter(draw):
    return [
        {
            "name": f"r{at}",
            "gpu_count": draw.choice((8, 16, 32)),
            "duration_days": draw.randint(2, 20),
            "runs": draw.choice((1, 1, 3)),
            "priority": draw.randint(1, 3),
        }
        | ({"after": f"r{draw.randrange(at)}"} if at and draw.random() < 0.3 else {})
        for at in range(10)
    ]


def allocate(write, rows, **options):
    plan = {"pools": [POOL], "outages": [{"from": 30, "days": 2}], "scenarios": rows}
    return tb.allocate(write("p.yaml", yaml.safe_dump(plan)), time_limit=0, **options)


@pytest.mark.parametrize("seed", range(6))
def test_a_quarter_is_planned_again(write, seed):
    draw = random.Random(seed)
    rows, today = quarter(draw), draw.uniform(10, 60)
    approved = allocate(write, rows)
    Path("approved.json").write_text(approved.to_json())
    assert allocate(write, rows, from_="approved.json", as_of=today).moves.is_empty()

    before = {(run["name"], run["run"]): run for run in approved.schedule.to_dicts()}
    begun = {name for (name, _), run in before.items() if run["start_day"] < today < run["end_day"]}
    for row in rows:
        if row["name"] in begun:
            row |= {
                "status": "running",
                "percent_done": draw.randint(5, 95),
                "spent_gpu_hours": draw.randint(500, 4_000),
            }
        elif draw.random() < 0.2:
            row["status"] = "cancelled"
    again = allocate(write, rows, from_="approved.json", as_of=today)
    # The spent hours may run into the as-of day.
    now = json.loads(again.to_json())["as_of_day"]
    assert now == approx(today + 0.5, abs=0.501)

    ahead = dict.fromkeys(begun, 0.0)
    for run in again.schedule.to_dicts():
        assert run["start_day"] >= today or run["start_day"] == before[run["name"], run["run"]]["start_day"]
        if run["name"] in begun and run["end_day"] > now:
            start = max(now, run["start_day"])
            stopped = max(0, min(run["end_day"], 32) - max(start, 30))
            ahead[run["name"]] += run["gpu_count"] * 24 * (run["end_day"] - start - stopped)
    assert not {row["name"] for row in rows if row.get("status") == "cancelled"} & set(again.schedule["name"])
    remaining = dict(again.scenarios.select("name", "remaining_gpu_hours").rows())
    for name in begun - set(again.unscheduled["name"]):
        # A slot ends on a full hour.
        assert ahead[name] == approx(remaining[name], abs=3 * 32)
    for name, most in again.scenarios.select("name", "gpu_hours_at_completion").rows():
        assert again.schedule.filter(name=name)["gpu_hours"].sum() <= most + 1e-6
    assert again.spend["expense"].sum() == approx(again.totals["total_cost"])


ONE_RUN = {"kind": "plan", "pools": [POOL], "scenarios": [{"name": "Größe", "gpu_count": 8, "duration_days": 5}]}


def test_a_plan_typed_as_json_holds_no_schedule_to_move_from(write):
    plan = write("plan.json", json.dumps(ONE_RUN))
    found = tb.diff(plan, tb.allocate(plan).write("run.json"), exit_code=True)
    assert (found.moves, found.exit_code) == (None, 0)


def test_a_json_too_large_for_from_keeps_its_as_of_day(monkeypatch):
    path = tb.allocate(ONE_RUN, as_of=10).write("run.json")
    monkeypatch.setattr(limits, "ALLOCATION_BYTES", 100)
    assert tb.run(path).schedule["start_day"].to_list() == [10]


def test_a_json_saved_again_as_windows_1252_keeps_its_as_of_day():
    stored = json.loads(tb.allocate(ONE_RUN, as_of=10).to_json())
    Path("run.json").write_text(json.dumps(stored, ensure_ascii=False), encoding="windows-1252")
    assert tb.run("run.json").schedule["start_day"].to_list() == [10]
