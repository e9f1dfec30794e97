"""Queue time, the pace that usage shows, and progress as a training log gives it."""

import json

import pytest

import trainbudget_batch as tb
from tests.support.sacct import Job, parsable

DAY = 86_400
QUEUED = {"name": "a", "gpu_count": 8, "duration_days": 10, "max_walltime_hours": 24, "queue_wait_hours": 12}
# 10,000 steps of 8.64 s are one day on 64 GPUs. At an MFU of 100 % the run would take 1,000 GPU-hours.
STEPS = {"name": "a", "parameters_b": 6, "peak_tflops": 400, "steps": 10_000, "batch_tokens": 4e6, "gpu_count": 64}


def row_of(scenario, **options):
    return tb.run([scenario], **options).scenarios.row(0, named=True)


def error_of(scenario):
    return tb.run([scenario]).problems.filter(severity="error")["message"].item()


def test_the_queue_moves_dates_and_costs_nothing():
    paid = {"price_per_gpu_hour": 2, "billing_block_days": 5, "storage_gb": 100, "power_w": 500, "duration_days": 25}
    paid["storage_months"] = 1
    rows = [QUEUED | paid, {"name": "b", "gpu_count": 8, "duration_days": 1, "price_per_gpu_hour": 2, "after": "a"}]
    queued = tb.run(rows)
    prompt = tb.run(rows, set={"queue_wait_hours": 0})
    assert queued.schedule.select("end_day", "gpu_hours").rows() == [(37.5, pytest.approx(4800)), (38.5, 192)]
    assert prompt.schedule["end_day"].to_list() == [25, 26]
    assert queued.totals == prompt.totals


def test_storage_is_kept_through_the_waits():
    stored = QUEUED | {"duration_days": 25, "storage_gb": 100, "price_per_gpu_hour": 2}
    assert [row_of(stored | {"queue_wait_hours": wait})["storage_cost"] for wait in (0, 24)] == [2, 4]


@pytest.mark.slow
@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize(("percent", "months"), [(25, 4), (50, 2), (99, 1)])
def test_assumed_storage_follows_the_pace_of_its_run(percent, months, runs):
    row = {"name": "a", "gpu_count": 1, "duration_days": 58, "price_per_gpu_hour": 0, "storage_gb": 5_000}
    row |= {"started": "2027-01-01", "runs": runs, "spent_gpu_hours": runs * 29 * 24, "percent_done": percent}
    totals = tb.run({"start_date": "2027-01-01", "scenarios": [row]}, as_of="2027-01-30").totals
    assert (totals["total_cost"], totals["cost_at_completion"]) == pytest.approx((200, 100 * months))


@pytest.mark.slow
def test_a_run_from_before_the_plan_keeps_its_months_of_storage():
    row = {"name": "a", "gpu_count": 1, "duration_days": 150, "price_per_gpu_hour": 0, "storage_gb": 5_000}
    plan = {"start_date": "2027-01-01", "scenarios": [row | {"started": "2026-10-01", "status": "running"}]}
    assert tb.run(plan, as_of="2027-02-01").totals["cost_at_completion"] == pytest.approx(500)


@pytest.mark.slow
def test_storage_keeps_its_months_when_a_run_misses_an_outage_or_has_usage_by_the_month(write):
    row = {"name": "a", "gpu_count": 1, "duration_days": 40, "price_per_gpu_hour": 0, "storage_gb": 5_000}
    plan = {"start_date": "2027-01-01", "pools": [{"name": "p", "gpu": "H100", "gpu_count": 1, "days": 365}]}
    late = {"outages": [{"from": "2027-01-20", "days": 14}], "scenarios": [row | {"started": "2027-02-05"}]}
    late["scenarios"][0]["status"] = "running"
    assert tb.run(plan | late, as_of="2027-02-10").totals["cost_at_completion"] == pytest.approx(200)
    usage = write("used.csv", "name,date,gpu_hours\na,2027-02-09,960\n")
    done = tb.run(plan | {"scenarios": [row | {"status": "done"}]}, usage=[usage])
    assert done.totals["cost_at_completion"] == pytest.approx(200)


def test_a_run_with_no_longest_job_waits_once():
    assert row_of(QUEUED | {"max_walltime_hours": None})["elapsed_days"] == 10.5


@pytest.mark.slow
@pytest.mark.parametrize(("days", "gpus"), [(15, 8), (14.9, 9), (3.5, 40), (4, 32), (0.5, None)])
def test_the_gpus_for_a_deadline_allow_for_the_queue(days, gpus):
    work = QUEUED | {"duration_days": None, "fixed_gpu_hours": 1920, "deadline_days": days}
    assert row_of(work)["gpus_for_deadline"] == gpus
    if gpus:
        assert [row_of(work | {"gpu_count": each})["meets_deadline"] for each in (gpus - 1, gpus)] == [False, True]


def with_usage(tmp_path, jobs, row, as_of=None, **tables):
    (tmp_path / "sacct.txt").write_text(parsable(jobs))
    plan = {"start_date": "2027-01-04", **tables, "scenarios": [QUEUED | row]}
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    return tb.allocate(tmp_path / "plan.json", usage=[tmp_path / "sacct.txt"], as_of=as_of)


TWO_OF_FIVE_DAYS = [Job("1", "a", 8, DAY, DAY), Job("2", "a", 8, DAY, 5 * DAY)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "as_of", "end_day", "gpu_hours"),
    [
        ({"percent_done": 25}, None, 6 + 15, 1536),
        ({}, None, 6 + 20, 1920),
        ({"percent_done": 25}, 9, 9 + 24, 1536),
        ({"percent_done": 25, "discarded_gpu_hours": 192}, None, 6 + 7.5, 960),
        ({"discarded_gpu_hours": 192}, None, 6 + 22.5, 2112),
    ],
)
def test_a_running_run_goes_on_at_its_pace_by_the_calendar(tmp_path, row, as_of, end_day, gpu_hours):
    found = with_usage(tmp_path, TWO_OF_FIVE_DAYS, row, as_of)
    assert found.schedule.select("start_day", "end_day", "gpu_hours").row(0) == pytest.approx((1, end_day, gpu_hours))
    assert found.totals["gpu_hours_at_completion"] == pytest.approx(gpu_hours)


def test_a_run_goes_no_faster_than_the_gpus_that_it_has_now(tmp_path):
    jobs = [Job("1", "a", 32, DAY, DAY)]
    found = with_usage(tmp_path, jobs, {"percent_done": 25})
    assert found.schedule["end_day"].item() == pytest.approx(2 + 3 * 32 / 8)


@pytest.mark.slow
def test_a_risk_of_the_queue_leaves_a_measured_pace_alone(tmp_path):
    risks = [{"name": "queue", "field": "queue_wait_hours", "chance_percent": 100, "value": 72}]
    assert with_usage(tmp_path, TWO_OF_FIVE_DAYS, {}, risks=risks).risk["end_day"]["mean"] == pytest.approx(6 + 20)


def test_an_outage_is_no_part_of_the_pace(tmp_path):
    tables = {"pools": [{"gpu": "H100", "gpu_count": 8, "days": 60}], "outages": [{"from": 2, "days": 2}]}
    assert with_usage(tmp_path, TWO_OF_FIVE_DAYS, {"percent_done": 25}, **tables).schedule["end_day"].item() == 6 + 9


def test_the_hours_after_an_export_are_no_gap(tmp_path):
    running = [Job("1", "a", 8, DAY // 2, state="RUNNING")]
    assert with_usage(tmp_path, running, {"percent_done": 5}).schedule["end_day"].item() == pytest.approx(1 + 9.5)


def test_hours_before_the_start_count_in_the_pace_and_in_no_total(tmp_path):
    found = with_usage(tmp_path, [Job("1", "a", 8, 4 * DAY, -3 * DAY)], {"percent_done": 40})
    assert (found.totals["spent_gpu_hours"], found.totals["remaining_gpu_hours"]) == (192, 1152)
    assert found.schedule["end_day"].item() == 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "planned", "remaining", "at_completion"),
    [
        ({"steps_done": 2500}, 1536, 1152, 1536),
        ({"steps_done": 2500, "spent_gpu_hours": 900}, 1536, 1152, 2052),
        ({"steps_done": 2500, "spent_gpu_hours": 900, "mfu_percent": 50}, 2000, 1152, 2052),
        ({"steps_done": 2500, "mfu_percent": 50, "lost_time_percent": 20}, 2500, 1440, 1920),
        ({"steps_done": 5000, "runs": 2, "spent_gpu_hours": 900}, 3072, 2304, 3204),
        ({"spent_gpu_hours": 900, "discarded_gpu_hours": 100}, 1536, 736, 1636),
        ({"steps_done": 0, "gpu_count": 128, "measured_gpu_count": 64, "scaling_percent": 80}, 1920, 1920, 1920),
    ],
)
def test_a_step_time_is_the_speed_or_the_pace_of_what_remains(tmp_path, row, planned, remaining, at_completion):
    batch = tb.run([STEPS | {"seconds_per_step": 8.64} | row])
    batch.write(tmp_path / "plan.csv")
    for each in (batch, tb.run(tmp_path / "plan.csv")):
        found = each.scenarios.select("total_gpu_hours", "remaining_gpu_hours", "gpu_hours_at_completion").row(0)
        assert found == pytest.approx((planned, remaining, at_completion))


def test_a_step_time_sets_the_end_of_a_run_that_reports_nothing_else():
    row = STEPS | {"mfu_percent": 50, "seconds_per_step": 86.4, "status": "running", "started": 1}
    found = tb.allocate([row], as_of=3)
    assert found.schedule["end_day"].item() == pytest.approx(11)
    assert found.totals["spent_gpu_hours"] == pytest.approx(2 * 24 * 64)


@pytest.mark.parametrize(
    ("row", "spent", "at_completion"),
    [
        ({"spent_gpu_hours": 900, "percent_done": 25}, 900, 1800),
        ({"spent_gpu_hours": 600, "percent_done": 25}, 600, 1600),
        ({"spent_gpu_hours": 900, "contingency_percent": 100}, 900, 2000),
        ({"percent_done": 25}, 850, 1600),
        ({"percent_done": 25, "status": "cancelled"}, 850, 850),
    ],
)
def test_discarded_hours_are_spent_and_set_no_pace(row, spent, at_completion):
    work = {"fixed_gpu_hours": 1000, "discarded_gpu_hours": 600} | row
    totals = tb.run([work], kind="plan").totals
    assert (totals["spent_gpu_hours"], totals["gpu_hours_at_completion"]) == (spent, at_completion)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"seconds_per_step": 8.64, "mfu_percent": 50}, "say the same thing"),
        ({"seconds_per_step": 8.64, "gpu_count": None}, "gpu_count as a number"),
        ({"seconds_per_step": 1}, "above 100 %"),
        ({"seconds_per_step": 1, "mfu_percent": 50, "steps_done": 1}, "above 100 %"),
        ({"steps_done": 10_001}, "the row has only 10,000"),
        ({"steps_done": 1, "steps": None, "batch_tokens": None, "tokens_b": 1}, "no steps"),
        ({"spent_gpu_hours": 5, "discarded_gpu_hours": 6}, "only 5 are spent"),
    ],
)
def test_a_log_that_contradicts_the_row_is_an_error(row, message):
    assert message in error_of(STEPS | row)
