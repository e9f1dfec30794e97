"""What a replan takes to have happened. Each expected figure is worked out by hand."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

POOL = {"name": "main", "gpu": "H100", "gpu_count": 128, "days": 90}
PRICED = POOL | {"price_per_gpu_hour": 2, "overflow_price_per_gpu_hour": 4}
COMMITMENT = 128 * 90 * 24 * 2
QUARTER = {"start": "2027-01-01", "end": "2027-03-31"}


def plan(*rows, **more):
    return {"kind": "plan", "start_date": "2027-01-01", "scenarios": list(rows), **more}


def held(name, gpus, days, **more):
    return {"name": name, "gpu": "H100", "gpu_count": gpus, "duration_days": days, **more}


def replanned(file, as_of, **edits):
    return tb.run(file, from_=tb.run(file), as_of=as_of, set={key.replace("__", "."): to for key, to in edits.items()})


def starts(batch):
    return pytest.approx(batch.schedule.sort("name", "run")["start_day"].to_list(), abs=0.05)


def jobs(name, gpus, days):
    return [{"job": name, "date": f"2027-01-{day:02}", "gpu_hours": 24 * gpus} for day in range(1, days + 1)]


def test_a_run_has_not_begun_while_what_it_comes_after_still_runs():
    file = plan(held("base", 128, 30), held("last", 128, 5, after="base", deadline_days=41), pools=[POOL])
    batch = replanned(file, 38, base__percent_done=76, base__spent_gpu_hours=128 * 24 * 38)
    assert not batch.fits and batch.totals["spent_gpu_hours"] == pytest.approx(128 * 24 * 38)


@pytest.mark.parametrize("as_of", [31, 45])
def test_a_run_has_not_begun_in_a_pool_that_a_slow_run_fills(as_of):
    file = plan(held("a", 128, 25, deadline_days=26), held("b", 128, 10), pools=[PRICED])
    batch = replanned(file, as_of, a__percent_done=2 * as_of, a__spent_gpu_hours=128 * 24 * as_of)
    assert starts(batch) == [0, 50] and batch.totals["cost_at_completion"] == pytest.approx(COMMITMENT)


def test_the_later_runs_of_a_slow_sweep_wait_for_the_earlier_ones():
    file = plan(held("sweep", 64, 10, runs=6), pools=[PRICED])
    batch = replanned(file, 11, sweep__percent_done=30, sweep__spent_gpu_hours=128 * 24 * 11)
    assert batch.schedule["has_started"].sum() == 2
    assert batch.fits and batch.totals["cost_at_completion"] == pytest.approx(COMMITMENT)


def test_a_reservation_that_is_put_off_has_not_begun_on_its_approved_day():
    row = {"name": "a", "gpu_count": 1, "price_per_gpu_hour": 1}
    later = plan(row | {"start": "2027-03-01", "end": "2027-03-31"})
    batch = tb.run(later, from_=tb.run(plan(row | {"start": "2027-01-01", "end": "2027-01-31"})), as_of="2027-02-10")
    assert batch.spend["expense"].to_list() == pytest.approx([0, 0, 744])


def test_the_as_of_day_is_over_if_it_has_usage():
    file = plan(held("a", 128, 30), pools=[PRICED])
    batch = tb.run(file | {"usage": jobs("a", 128, 20)}, from_=tb.run(file), as_of="2027-01-20")
    assert batch.moves.is_empty() and batch.totals["cost_at_completion"] == pytest.approx(COMMITMENT)


@pytest.mark.parametrize(("status", "at_completion"), [("cancelled", 96_000), ("running", 192_000)])
def test_a_share_done_is_of_the_run_and_not_of_its_billing_blocks(status, at_completion):
    file = plan(held("a", 64, 40, price_per_gpu_month=1_500, percent_done=60, status=status))
    totals = tb.run(file, as_of="2027-01-25").totals
    figures = totals["spent_gpu_hours"], totals["spent_cost"], totals["cost_at_completion"]
    assert figures == pytest.approx((64 * 24 * 24, 96_000, at_completion))


def test_a_logged_step_time_that_is_set_leaves_the_plan_alone():
    row = {"name": "a", "parameters_b": 7, "tokens_b": 2_000, "gpu_count": 64, "mfu_percent": 40, "batch_tokens": 4e6}
    file, log = plan(row | {"price_per_gpu_hour": 2}), {"seconds_per_step": 8, "steps_done": 200_000}
    batch = replanned(file, 19, **{f"a__{key}": value for key, value in log.items()})
    assert batch.totals["total_cost"] == pytest.approx(tb.run(file).totals["total_cost"])
    assert batch.schedule["gpu_hours"][0] == pytest.approx(500_000 * 8 * 64 / 3_600)
    causes = tb.diff(file, plan(file["scenarios"][0] | log)).drivers
    assert causes["field"].to_list() == ["seconds_per_step"]


def test_a_done_run_keeps_its_pool_from_one_replan_to_the_next(tmp_path):
    pools = [POOL | {"name": name, "gpu_count": 64} for name in ("east", "west")]
    file = plan(held("a", 64, 20, deadline_days=20), held("b", 64, 20, deadline_days=20), pools=pools)
    written = replanned(file, 24, a__status="done", b__status="done").write(tmp_path / "written.json")
    used = tb.run(written).months.filter(month="2027-01")
    assert used["gpu_hours"].to_list() == pytest.approx([64 * 24 * 20] * 2)


def test_a_done_reservation_is_paid_to_its_end():
    row = {"name": "dev", "gpu_count": 16, "price_per_gpu_hour": 2, "status": "done", **QUARTER}
    batch = tb.run(plan(row, usage=jobs("dev", 8, 20)), as_of="2027-04-01")
    assert batch.spend["actual_expense"].to_list() == pytest.approx([768 * days for days in (31, 28, 31)])
    assert "Give it the end that it had" in tb.run(plan(row), as_of="2027-02-01").problems["message"][0]


def test_new_usage_reaches_only_the_new_side_of_a_diff_with_an_approved_plan(tmp_path):
    file = plan(held("a", 64, 20, price_per_gpu_hour=2))
    approved = tb.run(file).write(tmp_path / "approved.json")
    (usage := tmp_path / "usage.csv").write_text("job,date,gpu_hours\na,2027-01-30,46080\n")
    found = tb.diff(approved, file, usage=usage, max_total_increase={"cost_at_completion": "10%"})
    assert found.exit_code == 1 and found.totals["cost_at_completion"]["percent"] == pytest.approx(50)
