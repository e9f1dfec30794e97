"""Runs that wait for another row have fewer days, so they go side by side. A lane's block is 5,760 hours at $1."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow
FIRST = {"name": "first", "duration_days": 20}
SWEEP = {"name": "sweep", "duration_days": 10, "runs": 3, "after": "first", "billing_block_days": 30}


def plan(*rows, **parts):
    return {"kind": "plan", "defaults": {"price_per_gpu_hour": 1, "gpu_count": 8}, "scenarios": list(rows), **parts}


@pytest.mark.parametrize("format", [None, "xlsx", "json"])
@pytest.mark.parametrize(("deadline", "lanes"), [(30, 3), (40, 2), (50, 1)])
def test_the_wait_counts_against_the_deadline(deadline, lanes, format):
    batch = tb.run(plan(FIRST, SWEEP | {"deadline_days": deadline}))
    batch = tb.run(batch.write(f"plan.{format}")) if format else batch
    assert (batch.totals["total_cost"], batch.fits) == (3_840 + lanes * 5_760, True)


def test_a_row_that_is_forced_side_by_side_ends_sooner_for_the_next():
    """The sweep takes days 20 to 30, which leaves the next one 30 days for its three runs."""
    rows = [FIRST, SWEEP | {"deadline_days": 30}, SWEEP | {"name": "next", "after": "sweep", "deadline_days": 60}]
    batch = tb.run(plan(*rows))
    assert (batch.totals["total_cost"], batch.fits) == (3_840 + 4 * 5_760, True)


def test_each_option_has_its_own_wait():
    """At twice the speed the first run takes 10 days, and two lanes are enough."""
    first = {"name": "first", "parameters_b": 1, "tokens_b": 460.8, "peak_tflops": 1_000}
    batch = tb.run(plan(first, SWEEP | {"deadline_days": 30}, compare_by="mfu_percent", grid={"mfu_percent": [20, 40]}))
    assert sorted(batch.options["total_cost"]) == pytest.approx([1_920 + 2 * 5_760, 3_840 + 3 * 5_760])


def test_a_diff_gives_the_new_lanes_to_the_schedule():
    found = tb.diff(plan(FIRST, SWEEP | {"deadline_days": 40}), what_if={"first.duration_days": 30})
    assert dict(found.causes.select("field", "change").rows()) == {"duration_days": 1_920, "schedule": 5_760}


@pytest.mark.parametrize("progress", [{"status": "cancelled"}, {"percent_done": 50, "spent_gpu_hours": 3_840}])
def test_progress_leaves_the_planned_lanes_as_they_are(progress):
    batch = tb.run(plan(FIRST | progress, SWEEP | {"deadline_days": 40}))
    assert batch.totals["total_cost"] == 3_840 + 2 * 5_760
