import datetime

import openpyxl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import RESERVED, held, messages

pytestmark = pytest.mark.slow

OWNED = {"gpu": "H100", "gpu_count": 8, "purchase_cost": 480_000, "life_years": 4, "running_cost_per_month": 500}


def allocate(plan, **parts):
    return tb.allocate(plan(**{"start_date": "2027-01-01", "defaults": {"price": 1}} | parts), time_limit=1)


def test_a_purchase_is_cash_at_once_and_expense_in_equal_months(plan):
    spend = allocate(plan, pools=[OWNED | {"term_months": 3}], scenarios=[held("a", 8, 40)]).spend
    assert spend.rows() == [
        ("2027-01", 8 * 24 * 31, approx(10_500), approx(480_500)),
        ("2027-02", approx(8 * 24 * 9), approx(10_500), approx(500)),
        ("2027-03", 0, approx(10_500), approx(500)),
    ]


def test_a_pool_with_days_is_expensed_by_the_day_from_its_arrival(plan):
    pool = {
        "gpu": "H100",
        "gpu_count": 10,
        "price": 1,
        "days": 30,
        "available_from": "2027-02-01",
        "prepay_percent": 50,
    }
    spend = allocate(plan, pools=[pool], scenarios=[held("a", 8, 1)]).spend
    assert spend["expense"].to_list() == approx([0, 240 * 28, 240 * 2])
    assert spend["cash"].to_list() == approx([0, 3_600 + 120 * 28, 120 * 2])


def test_a_term_starts_when_its_pool_arrives(plan):
    pool = {"gpu": "H100", "gpu_count": 10, "price": 1, "term_months": 1, "available_from": "2027-02-01"}
    found = allocate(plan, pools=[pool], scenarios=[held("a", 8, 1)])
    assert found.pools.select("days", "committed_cost").row(0) == (28, 240 * 28)


def test_without_a_start_date_a_term_has_its_own_months(plan):
    spend = allocate(plan, start_date=None, pools=[RESERVED | {"start_date": None}], scenarios=[held("a", 8, 1)]).spend
    assert spend.select("month", "expense").rows() == [(f"Month {at}", approx(857_600)) for at in range(1, 13)]


def test_runs_that_are_left_out_have_a_line_with_no_month(plan):
    pool = {"gpu": "H100", "gpu_count": 8, "days": 20}
    spend = allocate(plan, pools=[pool], scenarios=[held("a", 8, 15, runs=2, fixed_cost=100)]).spend
    assert spend.rows() == [("2027-01", 2_880, 2_930, 2_930), (None, 2_880, 2_930, 2_930)]


def test_storage_has_its_months_and_work_with_no_place_its_window(plan):
    work = [
        held("run", 1, 1, earliest_date="2027-02-10", storage_gb=1_000, storage_months=2),
        {"name": "evals", "fixed_gpu_hours": 590, "deadline_date": "2027-02-28"},
        {"name": "licence", "fixed_cost": 700, "earliest_date": "2027-04-01", "deadline_date": "2027-04-30"},
    ]
    spend = allocate(plan, scenarios=work).spend
    # Storage is 20 a month, and 19 of February's 28 days are left.
    assert spend["expense"].to_list() == approx([310, 280 + 24 + 20 * 19 / 28, 20, 700 + 20 * 9 / 28])


def test_a_calendar_without_pools_has_dates_and_finds_late_runs(plan):
    found = allocate(plan, scenarios=[held("a", 8, 31, runs=2), held("b", 8, 9, after="a", deadline_date="2027-02-05")])
    assert found.schedule.select("name", "pool", "start_date", "end_date").rows() == [
        *[("a", None, datetime.date(2027, 1, 1), datetime.date(2027, 1, 31))] * 2,
        ("b", None, datetime.date(2027, 2, 1), datetime.date(2027, 2, 9)),
    ]
    assert "2027-02-09" in messages(found)
    assert "b is late for its deadline" in found.to_text()


def test_a_plan_with_neither_pools_nor_a_start_has_no_spend(plan):
    assert '"spend"' not in allocate(plan, start_date=None, scenarios=[held("a", 8, 1)]).to_json()


def test_a_proposal_has_its_storage_its_jobs_and_each_accelerators_node_hours(plan):
    work = [held("a", 8, 10, gpu="H100", storage_gb="5TB", storage_months=2), held("b", 4, 1, gpu="A100", runs=3)]
    found = allocate(plan, max_walltime_hours=48, defaults={"gpus_per_node": 4}, scenarios=work)
    text = found.write("page.html").read_text(encoding="utf-8")
    assert "node-hours are 480 of H100 and 72 of A100" in text
    assert "5 TB, and 7,080 TB-hours" in text  # January and February have 59 days.
    assert (found.totals["job_count"], "8 jobs" in text) == (8, True)


def test_quarters_are_in_the_report_and_the_workbook(plan):
    found = allocate(plan, pools=[RESERVED | {"prepay_percent": 25}], scenarios=[held("a", 8, 1)])
    book, report = found.write_all("out")
    quarter = next(
        row for row in openpyxl.load_workbook(book, data_only=True)["Spend by quarter"].values if row[0] == "2027 Q1"
    )
    assert quarter[1:3] == approx((3 * 857_600, 2_572_800 + 3 * 643_200))
    assert all(text in report.read_text() for text in ("2027 Q4", "4,502,400", "committed to pools"))
    assert tb.allocate(book).spend.equals(found.spend)


def test_an_option_can_be_allocated_alone(plan):
    pools = [RESERVED, OWNED | {"name": "owned", "term_months": 12}]
    path = plan(compare_by="pool", pools=pools, scenarios=[held("a", 8, 1)], grid={"pool": ["reserved", "owned"]})
    assert tb.allocate(path).options["name"].to_list() == ["owned", "reserved"]
    assert tb.allocate(path, set={"pool": "owned"}).spend["expense"].sum() == approx(126_000)


def test_a_lone_teams_demand_adds_up_to_what_is_paid(plan):
    lines = allocate(plan, pools=[RESERVED], scenarios=[held("a", 8, 1)]).to_text().splitlines()
    assert "10,291,200" in next(line for line in lines if line.startswith("Total"))
