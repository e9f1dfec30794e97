"""Progress in a calendar without pools, in the spend, and in a sweep that is behind."""

from pathlib import Path

import pytest
import yaml
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import held, messages

pytestmark = pytest.mark.slow

POOL = {"name": "h", "gpu": "H100", "gpu_count": 10, "days": 90}


@pytest.fixture
def allocate(write):
    def allocated(scenarios, parts=(), **options):
        plan = {"start_date": "2027-01-01", "defaults": {"price_per_gpu_hour": 1}, "scenarios": scenarios}
        return tb.allocate(write("p.yaml", yaml.safe_dump(plan | dict(parts))), time_limit=0, **options)

    return allocated


def spans(allocation):
    return {name: days for name, *days in allocation.schedule.select("name", "start_day", "end_day").rows()}


@pytest.mark.parametrize("parts", [{}, {"pools": [POOL | {"gpu_count": 20}]}], ids=["calendar", "pool"])
def test_a_calendar_follows_progress_as_a_pool_does(allocate, parts):
    work = [
        held("done", 10, 10, status="done"),
        held("dropped", 10, 10, status="cancelled"),
        held("slow", 10, 10, status="running", started="2027-02-01", percent_done=20, spent_gpu_hours=960),
        held("free", 10, 5, after="dropped"),
        held("next", 10, 5, after="slow"),
    ]
    found = allocate(work, parts, as_of=35)
    # A fifth of slow took 4 days, so 16 are left.
    assert spans(found) == {"slow": [31, 51], "free": [35, 40], "next": [51, 56]}
    months = dict(found.spend.select("month", "gpu_hours").rows())
    assert months == approx({"2027-01": 2_400, "2027-02": 4_800 + 2 * 1_200})


def test_a_started_run_that_ends_late_in_a_calendar_is_named(allocate):
    found = allocate([held("a", 10, 10, status="running", started=5, deadline_days=12)], as_of=6)
    assert "a misses its deadline (2027-01-12): it ends on 2027-01-15." in messages(found)


def test_a_done_run_is_expensed_where_it_ran(allocate):
    found = allocate([held("a", 10, 10, status="done", started="2027-01-27")], {"pools": [POOL]}, as_of=50)
    assert found.spend["expense"].to_list() == approx([1_200, 1_200])


def test_runs_that_progress_shows_not_to_have_run_wait_again(allocate):
    Path("approved.json").write_text(allocate([held("a", 10, 5, runs=4)], {"pools": [POOL]}).to_json())
    behind = [held("a", 10, 5, runs=4, status="running", percent_done=30)]
    found = allocate(behind, {"pools": [POOL]}, from_="approved.json", as_of=16)
    # 14 of its 20 days are left: 4 of the run under way, and two whole runs.
    assert sorted(found.schedule["end_day"]) == [5, 20, 25, 30]
    assert found.teams["granted_gpu_hours"].to_list() == approx([4_800])


def test_an_option_is_allocated_without_the_pools_of_the_others(allocate):
    quotes = [POOL | {"name": name, "price_per_gpu_hour": price} for name, price in (("dear", 3), ("cheap", 2))]
    parts = {"pools": quotes, "compare_by": "pool", "grid": {"pool": ["dear", "cheap"]}}
    found = allocate([held("a", 10, 45)], parts, set={"pool": "cheap"})
    assert found.pools.select("name", "committed_cost").rows() == [("cheap", 10 * 24 * 90 * 2)]
    assert found.accelerators["demand_percent"].to_list() == [50]
    (workbook, _) = found.write_all("out")
    assert tb.allocate(workbook).totals["total_cost"] == 10 * 24 * 90 * 2


def test_a_later_start_moves_an_approved_run_whole(allocate):
    work = [held("a", 10, 10)]
    Path("approved.json").write_text(allocate(work, {"pools": [POOL]}).to_json())
    found = allocate(work, {"pools": [POOL], "start_date": "2027-01-05"}, from_="approved.json")
    assert spans(found) == {"a": [0, 10]}
    assert found.moves.select("old_start_day", "old_start_date").cast(str).rows() == [("-4.0", "2027-01-01")]


@pytest.mark.parametrize(
    ("progress", "today", "hours"),
    [
        ({"status": "running", "spent_gpu_hours": 240}, 8, 2_400),
        ({"spent_gpu_hours": 240}, 8, 2_400),
        ({"status": "running", "percent_done": 10}, 8, 2_400),
        ({"status": "running", "percent_done": 20, "spent_gpu_hours": 240}, 8, 1_200),
        ({"status": "running", "spent_gpu_hours": 240, "runs": 3}, 25, 7_200),
        ({"status": "running"}, 15, 2_400),
    ],
)
def test_a_run_that_stood_idle_is_granted_only_its_work(allocate, progress, today, hours):
    work = held("a", 10, 10, runs=progress.get("runs", 1))
    Path("approved.json").write_text(allocate([work], {"pools": [POOL]}).to_json())
    found = allocate([work | progress], {"pools": [POOL]}, from_="approved.json", as_of=today)
    sums = [found.teams["granted_gpu_hours"], found.pools["scheduled_gpu_hours"], found.months["gpu_hours"]]
    assert [each.sum() for each in sums] == approx([hours] * 3)


def test_idle_days_leave_the_months_and_the_room_to_come_true(allocate):
    work = [held("a", 10, 10, status="running", started=0, spent_gpu_hours=620), {"name": "b", "fixed_gpu_hours": 9}]
    found = allocate(work, {"pools": [POOL]}, as_of=62)
    # 10 GPU-hours a day up to 3 March, and then the other 1,780 and the fixed hours.
    assert found.months["gpu_hours"].to_list() == approx([310, 280, 30 + 1_780 + 9])
    assert found.reserves["idle_gpu_hours"].item() == approx(28 * 240 - 1_780)


@pytest.mark.parametrize(
    ("gpus", "days", "runs", "blocks"), [(40, 5, 4, 1), (10, 5, 4, 1), (20, 35, 2, 3), (None, 5, 2, 1), (20, 30, 2, 2)]
)
def test_runs_share_billing_blocks_by_going_one_after_another(allocate, gpus, days, runs, blocks):
    # A block is 10 GPUs for 30 days, or 7,200 GPU-hours.
    parts = {"pools": [POOL | {"gpu_count": gpus}]} if gpus else {}
    found = allocate([held("a", 10, days, billing_block_days=30, runs=runs)], parts)
    assert found.totals["total_gpu_hours"] == approx(7_200 * blocks)
    if days % 30:
        assert sorted(found.schedule["start_day"]) == [days * at for at in range(runs)]


def test_with_invoices_alone_the_runs_have_gone_as_planned(allocate, write):
    pool = {"name": "h", "gpu": "H100", "gpu_count": 100, "term_months": 6, "price_per_gpu_month": 1000}
    invoices = write("paid.csv", "Date,Line,Amount\n2027-01-31,h,100000\n2027-02-28,h,100000\n2027-03-31,h,100000")
    parts = {"pools": [pool | {"overflow_price_per_gpu_hour": 3}], "defaults": {}}
    found = allocate([held("main", 100, 150), held("next", 100, 10, after="main")], parts, actuals=invoices)
    assert spans(found) == {"main": [0, 150], "next": [150, 160]}
    assert found.totals["cost_at_completion"] == approx(600_000)


def test_a_run_that_has_spent_all_its_hours_ends_with_its_last_job(allocate, write):
    usage = write("used.csv", "name,date,gpu_hours\na,2027-01-01,240\na,2027-01-02,240")
    found = allocate([held("a", 10, 2)], {"pools": [POOL]}, usage=usage, as_of=30)
    assert found.schedule.select("start_day", "end_day", "gpu_hours").rows() == [(0, 2, approx(480))]


@pytest.mark.parametrize(
    ("extra", "cost"),
    [
        ({"name": "licence", "monthly_cost": 1_000, "after": "a", "deadline_date": "2027-06-30"}, 5_000),
        ({"name": "staff", "monthly_cost": 10_000}, 10_000),
    ],
)
def test_a_small_late_job_does_not_move_the_end_of_a_done_run(allocate, write, extra, cost):
    january = "".join(f"a,2027-01-{day:02},240\n" for day in range(1, 32))
    usage = write("used.csv", f"name,date,gpu_hours\n{january}a,2027-03-05,2")
    found = allocate([held("a", 10, 31, status="done"), extra], usage=usage)
    assert found.totals["cost_at_completion"] == approx(7_442 + cost)


COMMITTED = {"pools": [POOL | {"price_per_gpu_hour": 2, "overflow_price_per_gpu_hour": 5}], "defaults": {}}


@pytest.mark.parametrize("said", [{}, {"started": "2027-01-11"}])
@pytest.mark.parametrize(("days", "overflow"), [(20, 0), (20.5, 0), (21, 0), (23, 3 * 240)])
def test_typed_hours_may_run_through_the_as_of_day(allocate, said, days, overflow):
    work = [held("first", 10, 10), held("a", 10, 80, after="first")]
    approved = None if said else allocate(work, COMMITTED)
    now = [work[0] | {"status": "done"}, work[1] | said | {"spent_gpu_hours": 240 * days}]
    found = allocate(now, COMMITTED, from_=approved, as_of="2027-01-31")
    for each in (found, tb.allocate(found.write("again.json"))):
        assert each.totals["cost_at_completion"] == approx(90 * 240 * 2 + 5 * overflow)


def test_the_extra_hours_of_a_small_run_cost_a_wide_one_no_day(allocate):
    rows = [held("wide", 9, 90, spent_gpu_hours=9 * 24 * 30), held("small", 1, 40, spent_gpu_hours=24 * 31)]
    found = allocate([row | {"started": 0} for row in rows], COMMITTED, as_of=30)
    assert (spans(found)["wide"], found.totals["cost_at_completion"]) == ([0, 90], approx(90 * 240 * 2 + 24 * 5))


def test_a_written_json_counts_no_usage_after_its_as_of_day(allocate, write):
    usage = write("used.csv", "name,date,gpu_hours\na,2027-01-01,240\na,2027-01-02,240")
    found = allocate([held("a", 10, 9)], usage=usage, as_of="2027-01-01")
    assert tb.allocate(found.write("again.json")).totals["spent_gpu_hours"] == found.totals["spent_gpu_hours"] == 240


def test_a_run_with_an_invoice_has_started(allocate, write):
    invoices = write("paid.csv", "Date,Line,Amount\n2027-01-31,paid,2400")
    work = [held("done", 10, 5, status="done"), held("paid", 10, 10), held("waits", 10, 10)]
    assert spans(allocate(work, actuals=invoices)) == {"paid": [0, 10], "waits": [31, 41]}


def test_a_row_has_the_same_runs_whether_or_not_another_waits_for_it(allocate):
    work = held("a", 12, 10, runs=2, gpus_per_node=8, earliest_day=3, deadline_days=12)
    alone, tied = allocate([work]), allocate([work, held("b", 1, 1, after="a")])
    assert alone.schedule.select("gpu_count", "start_day", "end_day", "gpu_hours").rows() == [(16, 3, 13, 3840)] * 2
    assert alone.schedule.equals(tied.schedule.filter(name="a"))
    assert messages(alone) == messages(tied)


@pytest.mark.parametrize("parts", [{}, {"pools": [POOL]}], ids=["calendar", "pool"])
def test_a_reservation_keeps_its_dates_and_its_rent_however_little_it_is_used(allocate, write, parts):
    reserved = {"name": "a", "gpu_count": 10, "earliest_date": "2027-01-01", "deadline_date": "2027-03-31"}
    found = allocate([reserved], parts, usage=write("used.csv", "name,date,gpu_hours\na,2027-01-15,100"), as_of=31)
    assert (spans(found), found.exit_code) == ({"a": [0, 90]}, 0)
    assert found.spend["expense"].to_list() == approx([240 * 31, 240 * 28, 240 * 31])
    assert found.totals["spent_cost"] == approx(240 * 31)
    assert allocate([reserved | {"spent_gpu_hours": 100}], parts).totals["spent_gpu_hours"] == approx(100)
    assert messages(allocate([reserved | {"spent_gpu_hours": 100}], parts, as_of=100)) == messages(found)
