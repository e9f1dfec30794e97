"""Each line's budget, actual, forecast and variance, by month and by quarter."""

import json

import pytest

import trainbudget_batch as tb
from tests.support.money import held

pytestmark = pytest.mark.slow

# A day of the pool costs 384, and a day of 8 of its GPUs 192.
POOL = {"name": "own", "gpu": "H100", "gpu_count": 16, "price_per_gpu_hour": 1, "days": 59}
LICENCE = {"name": "licence", "team": "data", "fixed_cost": 2_800, "earliest_date": "2027-04-01"}
LINES = [held("train", 8, 40, team="core"), LICENCE | {"deadline_date": "2027-04-30"}]


@pytest.fixture
def year(plan):
    return lambda lines=LINES, start="2027-02-01": plan(kind="plan", start_date=start, pools=[POOL], scenarios=lines)


def table(batch, per=None, figures=("budget",)):
    rows = batch._results.ranked[0].budget.table(per).to_dicts()
    return {
        (row["line"] or row["group"] or "total", *([row[per]] if per else [])): tuple(
            row[f] and round(row[f], 6) for f in figures
        )
        for row in rows
    }


def test_lines_come_with_their_subtotals_and_what_the_pool_adds(year):
    assert list(table(tb.run(year())).items()) == [
        (("train",), (40 * 192,)),
        (("core",), (40 * 192,)),
        (("licence",), (2_800,)),
        (("data",), (2_800,)),
        (("Idle commitment: own",), (59 * 384 - 40 * 192,)),
        (("total",), (59 * 384 + 2_800,)),
    ]


def test_months_and_quarters_are_those_of_the_calendar(year):
    batch = tb.run(year())
    months, quarters = table(batch, "month"), table(batch, "quarter")
    assert [months["train", month] for month in ("2027-02", "2027-03")] == [(28 * 192,), (12 * 192,)]
    assert [quarters["total", quarter] for quarter in ("2027 Q1", "2027 Q2")] == [(59 * 384,), (2_800,)]


def test_a_month_that_reports_nothing_is_marked_as_accrued(year):
    running = year([held("train", 8, 40, status="running", started="2027-02-01")])
    rows = json.loads(tb.run(running, as_of="2027-03-01").to_json())["budget"]
    train = [(row["month"], row["actual"], row["is_accrued"]) for row in rows if row["line"] == "train"]
    assert train == [("2027-02", pytest.approx(28 * 192), True), ("2027-03", 0, False)]


def test_the_budget_is_that_of_the_approved_plan_also_for_a_line_that_was_dropped(year, write):
    approved = write("approved.json", tb.run(year()).to_json())
    batch = tb.run(year([held("train", 8, 50, team="core")]), from_=approved)
    found = table(batch, figures=("budget", "forecast", "variance"))
    assert found["train",] == (40 * 192, 50 * 192, 10 * 192)
    assert found["licence",] == (2_800, 0, -2_800)
    assert found["total",] == (59 * 384 + 2_800, 59 * 384, -2_800)


def test_an_approved_month_before_a_later_start_keeps_its_name(year, write):
    approved = write("approved.json", tb.run(year()).to_json())
    assert table(tb.run(year(start="2027-03-01"), from_=approved), "month")["train", "2027-02"] == (28 * 192,)


def test_json_without_a_budget_by_line_gives_its_months_as_one_row(year, write):
    stored = json.loads(tb.run(year()).to_json())
    del stored["budget"]
    months = table(tb.run(year(), from_=write("approved.json", json.dumps(stored))), "month")
    assert months["Approved budget, not by line", "2027-02"] == months["total", "2027-02"] == (28 * 384,)
    assert months["train", "2027-02"] == (None,)
