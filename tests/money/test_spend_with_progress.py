"""Reporting a plan as on time moves none of its spend."""

import json

import pytest

import trainbudget_batch as tb
from tests.support.sacct import Job, parsable

pytestmark = pytest.mark.slow

DAY = 86_400
DAYS_OF_MONTHS = [31, 28, 31, 30, 31, 29]
"""The first 180 days of 2027."""
COST_A_DAY = 64 * 24 * 2
POOL = {"name": "p", "gpu": "H100", "gpu_count": 64, "days": 240}
DEFAULTS = {"gpu": "H100", "gpu_count": 64, "price_per_gpu_hour": 2}
SWEEP = {"name": "a", "duration_days": 30, "runs": 6}


@pytest.fixture
def allocate(write):
    def run(scenarios, pools=(POOL,), parts=(), **options):
        plan = {"start_date": "2027-01-01", "defaults": DEFAULTS, "pools": list(pools), "scenarios": scenarios}
        return tb.allocate(write("plan.json", json.dumps(plan | dict(parts))), time_limit=1, **options)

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


def test_a_short_early_job_draws_only_its_share_of_the_spend(allocate, write):
    usage = write("sacct.txt", parsable([Job("1", "a", 64, DAY), Job("2", "a", 64, 29 * DAY, 57 * DAY)]))
    found = allocate([{"name": "a", "duration_days": 30, "status": "done"}], usage=usage, as_of=120)
    assert _days_paid(found) == [1, 0, 29]


def test_each_replan_remembers_when_the_done_rows_ran(allocate):
    rows = [{"name": "a", "duration_days": 30, "priority": 1}, {"name": "b", "duration_days": 45, "priority": 2}]
    found = allocate(rows)
    for as_of in (90, 120):
        approved = found.write(f"before-{as_of}.json")
        found = allocate([row | {"status": "done"} for row in rows], from_=approved, as_of=as_of)
        assert _days_paid(found) == [31, 28, 16]
        assert "Nothing says when" not in found.to_text()


@pytest.mark.parametrize(("percent", "as_of"), [(50, 90), (62.5, 112.5)])
def test_a_row_keeps_its_runs_and_its_spend_from_running_to_done(allocate, percent, as_of):
    running = SWEEP | {"status": "running", "percent_done": percent}
    found = allocate([running], from_=allocate([SWEEP]).write("approved.json"), as_of=as_of)
    assert found.schedule["end_day"].to_list() == pytest.approx([30 * (at + 1) for at in range(6)])
    done = allocate([SWEEP | {"status": "done"}], from_=found.write("replanned.json"), as_of=200)
    assert _days_paid(done) == DAYS_OF_MONTHS


DONE = {"name": "a", "status": "done"}
STOPPED = {"outages": [{"pool": "p", "from": 0, "days": 31}]}


@pytest.mark.parametrize(
    ("row", "parts", "days"),
    [
        (
            {"duration_days": 40},
            {"pools": [POOL, POOL | {"name": "q", "gpu_count": 128, "available_from": 120}]},
            [31, 9],
        ),
        ({"duration_days": 30, "runs": 4}, {"pools": [POOL, POOL | {"name": "q"}]}, [62, 56, 2]),
        ({"duration_days": 20}, STOPPED, [0, 20]),
        ({"duration_days": 60, "started": "2026-11-15"}, {}, [60, 0, 0]),
        ({"fixed_cost": 10 * COST_A_DAY, "deadline_date": "2027-01-31"}, {}, [10]),
    ],
)
def test_a_done_row_with_no_record_is_paid_when_it_could_have_run(allocate, row, parts, days):
    found = allocate([DONE | row], as_of=181, parts=parts)
    assert _days_paid(found) == days
    is_a_guess = "duration_days" in row and "started" not in row
    assert ("Nothing says when a ran" in found.to_text()) == is_a_guess


def test_a_guessed_start_leaves_room_for_an_outage(allocate):
    row = {"name": "a", "duration_days": 40, "status": "running", "percent_done": 75}
    found = allocate([row], as_of=50, parts={"outages": [{"pool": "p", "from": 20, "days": 20}]})
    assert found.schedule.select("start_day", "end_day", "gpu_hours").row(0) == pytest.approx((0, 60, 64 * 24 * 40))


@pytest.mark.parametrize(("runs", "days"), [(3, [30]), (4, [31, 28, 1])])
def test_runs_share_their_billing_blocks(allocate, runs, days):
    assert _days_paid(allocate([{"name": "a", "duration_days": 10, "runs": runs, "billing_block_days": 30}])) == days


def test_a_start_before_the_pool_arrives_is_a_warning(allocate):
    row = {"name": "a", "duration_days": 40, "status": "running", "started": "2027-01-01"}
    found = allocate([row], [POOL | {"available_from": "2027-02-01"}], as_of=35)
    assert "started on 2027-01-01, before pool p arrives on 2027-02-01" in found.problems["message"].item()


def test_usage_of_part_of_a_node_is_billed_the_node(allocate, write):
    row = {"name": "a", "gpu_count": 4, "gpus_per_node": 8, "duration_days": 20, "status": "done"}
    found = allocate([row], usage=write("sacct.txt", parsable([Job("1", "a", 4, 20 * DAY)])), as_of=30)
    assert found.scenarios["spent_gpu_hours"].item() == 8 * 20 * 24
