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


def test_a_slow_line_of_runs_in_turn_pays_no_overflow_in_any_replan():
    file = plan(held("s", 128, 5, runs=6), pools=[PRICED])
    batch = tb.run(file)
    for today in (10, 10, 18, 33):
        progress = {"s.percent_done": 100 * today / 45, "s.spent_gpu_hours": 128 * 24 * today}
        batch = tb.run(file, from_=batch, as_of=today, set=progress)
        assert batch.totals["cost_at_completion"] == pytest.approx(COMMITMENT)
        assert batch.schedule.filter("has_started")["start_day"].max() == pytest.approx(today // 7.5 * 7.5, abs=0.05)


def test_a_run_that_finished_late_has_held_up_the_next():
    file = plan(held("a", 128, 20), held("b", 128, 30, after="a"), pools=[PRICED])
    batch = replanned(file, 40, a__status="done", a__spent_gpu_hours=128 * 24 * 35)
    assert starts(batch) == [35] and batch.totals["cost_at_completion"] == pytest.approx(COMMITMENT)


@pytest.mark.parametrize("as_of", [45, None])
def test_a_reservation_that_ended_early_has_its_own_days(as_of):
    file = plan({"name": "r", "gpu_count": 100, "price_per_gpu_hour": 1, **QUARTER})
    batch = replanned(file, as_of, r__status="done", r__deadline_date="2027-02-14", r__spent_gpu_hours=100_000)
    assert batch.spend["actual_expense"].to_list() == pytest.approx([31 * 2_400, 14 * 2_400, 0])


def test_a_share_done_does_not_shrink_a_reservation():
    row = {"name": "r", "gpu_count": 100, "price_per_gpu_hour": 1, "percent_done": 50, **QUARTER}
    totals = tb.run(plan(row, usage=jobs("r", 10, 20))).totals
    assert (totals["spent_cost"], totals["cost_at_completion"]) == pytest.approx((20 * 2_400, 90 * 2_400))


def test_a_share_done_that_is_ahead_of_the_calendar_is_no_overflow():
    totals = replanned(plan(held("a", 128, 50), pools=[PRICED]), 20, a__percent_done=60).totals
    assert (totals["cost_at_completion"], totals["gpu_hours_at_completion"]) == pytest.approx((COMMITMENT, 3_072 * 40))


@pytest.mark.parametrize(
    ("line", "months"),
    [
        ({"monthly_cost": 100, "after": "a", "end": "2027-04-30"}, [0, 0, 100, 100]),
        ({"storage_gb": 1_000, "storage_price_per_gb_month": 0.1, "after": "a", "end": "2027-04-30"}, [0, 0, 100, 100]),
        ({"monthly_cost": 100}, [100, 100]),
    ],
)
def test_a_slip_moves_the_months_of_a_line_that_waits_for_it_or_ends_with_the_plan(line, months):
    file = plan(held("a", 100, 31, price_per_gpu_hour=0), {"name": "b", **line})
    batch = replanned(file, 20, a__percent_done=100 * 20 / 59, a__spent_gpu_hours=2_400 * 20)
    assert batch.spend["expense"].to_list() == pytest.approx(months, abs=1e-6)
    assert batch.scenarios["cost_at_completion"].sum() == pytest.approx(sum(months))


def test_a_slipped_monthly_cost_awaits_only_the_invoices_of_its_own_months():
    late = held("a", 100, 31, price_per_gpu_hour=0, started="2027-01-29", status="done")
    file = plan(late, {"name": "b", "monthly_cost": 100, "after": "a", "end": "2027-05-31"})
    batch = tb.run(file | {"actuals": [{"date": "2027-03-31", "line": "b", "amount": 110}]})
    assert batch.totals["cost_at_completion"] == pytest.approx(110 + 2 * 100)
    assert "2027-03-01  2027-05-31" in batch.to_text()
    assert batch.scenarios["cost_at_completion"].sum() == pytest.approx(310)


@pytest.mark.parametrize("days", [(8, 20, 33), (10, 20, 30, 40)])
def test_a_slow_sweep_that_fills_its_pool_pays_no_overflow_in_any_replan(days):
    file = plan(held("s", 64, 10, runs=6), pools=[PRICED])
    batch = tb.run(file)
    for today in days:
        progress = {"s.percent_done": round(100 * today / 45, 1), "s.spent_gpu_hours": 3_072 * today}
        batch = tb.run(file, from_=batch, as_of=today, set=progress)
        assert batch.totals["cost_at_completion"] == pytest.approx(COMMITMENT)


@pytest.mark.parametrize(
    ("today", "edits"), [(40, {"a__status": "done"}), (20, {"a__status": "cancelled", "a__percent_done": 60})]
)
def test_a_run_that_was_over_early_took_no_more_than_its_gpus_had(today, edits):
    totals = replanned(plan(held("a", 128, 50), pools=[PRICED]), today, **edits).totals
    assert (totals["cost_at_completion"], totals["spent_gpu_hours"]) == pytest.approx((COMMITMENT, 3_072 * today))


@pytest.mark.parametrize("days", [90, 40])
def test_the_invoice_of_a_run_of_fixed_days_keeps_its_pace(days):
    row = held("a", 100, 59, price_per_gpu_hour=2, percent_done=100 * 31 / days, spent_gpu_hours=31 * 2_400)
    batch = tb.run(plan(row, actuals=[{"date": "2027-01-31", "line": "a", "amount": 31 * 4_800}]))
    assert batch.totals["cost_at_completion"] == pytest.approx(days * 4_800)
    assert batch.spend["expense"][1] == pytest.approx(min(28, days - 31) * 4_800)


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_done_run_ended_with_its_last_job(is_approved):
    rows = (
        held("a", 100, 10, price_per_gpu_hour=0),
        {"name": "b", "monthly_cost": 310, "after": "a", "end": "2027-01-31"},
    )
    approved = tb.run(plan(*rows)) if is_approved else None
    batch = tb.run(plan(*rows, usage=jobs("a", 50, 25)), from_=approved, set={"a.status": "done"})
    assert batch.totals["cost_at_completion"] == pytest.approx(60)


def test_a_pause_after_an_invoiced_month_costs_nothing():
    usage = [*jobs("a", 64, 31), *({"job": "a", "date": f"2027-02-{day}", "gpu_hours": 1_536} for day in range(15, 29))]
    paid = [{"date": "2027-01-31", "line": "a", "amount": 31 * 3_072}]
    batch = tb.run(plan(held("a", 64, 59, price_per_gpu_hour=2), usage=usage, actuals=paid), as_of="2027-02-28")
    assert batch.spend["expense"].to_list() == pytest.approx([31 * 3_072, 14 * 3_072, 14 * 3_072])


def test_a_run_that_began_before_its_approved_day_keeps_its_hours():
    file = plan(held("a", 128, 20), held("b", 128, 30, after="a"), pools=[PRICED])
    totals = replanned(file, 25, a__status="done", a__spent_gpu_hours=15 * 3_072, b__percent_done=100 / 3).totals
    assert (totals["cost_at_completion"], totals["gpu_hours_at_completion"]) == pytest.approx((COMMITMENT, 45 * 3_072))
