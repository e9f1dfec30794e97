"""Reporting a plan as on time moves none of its spend."""

import json

import pytest

import trainbudget_batch as tb
from tests.support.sacct import Job, parsable

DAY = 86_400
DAYS_OF_MONTHS = [31, 28, 31, 30, 31, 29]
"""The first 180 days of 2027."""
COST_A_DAY = 64 * 24 * 2
POOL = {"name": "p", "gpu": "H100", "gpu_count": 64, "days": 240}
DEFAULTS = {"gpu": "H100", "gpu_count": 64, "price_per_gpu_hour": 2}
SWEEP = {"name": "a", "duration_days": 30, "runs": 6}


@pytest.fixture
def allocate(write):
    def run(scenarios, pools=(POOL,), start_date="2027-01-01", **options):
        plan = {"start_date": start_date, "defaults": DEFAULTS, "pools": list(pools), "scenarios": scenarios}
        return tb.allocate(write("plan.json", json.dumps(plan)), time_limit=1, **options)

    return run


def _days_paid(allocation):
    return [pytest.approx(expense / COST_A_DAY) for expense in allocation.spend["expense"]]


@pytest.mark.parametrize("is_approved", [False, True])
@pytest.mark.parametrize(
    ("progress", "as_of"), [({"status": "running", "percent_done": 50, "started": 0}, 90), ({"status": "done"}, 181)]
)
def test_runs_that_take_turns_are_paid_in_turn(allocate, progress, as_of, is_approved):
    approved = allocate([SWEEP]).write("approved.json") if is_approved else None
    assert _days_paid(allocate([SWEEP | progress], as_of=as_of, from_=approved)) == DAYS_OF_MONTHS


@pytest.mark.parametrize("pools", [[], [POOL]])
def test_a_done_row_follows_the_one_that_it_came_after(allocate, pools):
    done = {"duration_days": 90, "status": "done"}
    rows = [{"name": "b", "after": "a", **done}, {"name": "a", **done}]
    assert _days_paid(allocate(rows, pools, as_of=200)) == DAYS_OF_MONTHS


def test_a_done_row_is_paid_on_the_days_of_its_jobs(allocate, write):
    # The jobs' clock starts on 4 January, so this one runs from 3 February to 4 March.
    usage = write("sacct.txt", parsable([Job("1", "a", 64, 30 * DAY, 30 * DAY)]))
    found = allocate([{"name": "a", "duration_days": 30, "status": "done"}], usage=usage, as_of=90)
    assert _days_paid(found)[:3] == [0, 26, 4]


def test_a_start_before_the_pool_arrives_is_a_warning(allocate):
    row = {"name": "a", "duration_days": 40, "status": "running", "started": "2027-01-01"}
    found = allocate([row], [POOL | {"available_from": "2027-02-01"}], as_of=35)
    assert "started on 2027-01-01, before pool p arrives on 2027-02-01" in found.problems["message"].item()


@pytest.mark.parametrize(("row", "warnings"), [({}, 1), ({"gpu_count": 8}, 0), ({"runs": 2, "shares_nodes": "yes"}, 0)])
def test_usage_of_part_of_a_node_is_a_warning(allocate, write, row, warnings):
    row = {"name": "a", "gpu_count": 4, "gpus_per_node": 8, "duration_days": 20, "status": "done"} | row
    found = allocate([row], usage=write("sacct.txt", parsable([Job("1", "a", 4, 20 * DAY)])), as_of=30)
    assert found.problems["message"].str.contains("whole nodes, 2 times the GPUs").sum() == warnings
