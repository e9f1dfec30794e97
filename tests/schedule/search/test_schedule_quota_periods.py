"""Quotas that hold for each period."""

from tests.schedule.search.plans import plan, pool, request, starts
from trainbudget_batch.schedule.records import Quota


def monthly(limit, *used):
    periods = tuple((30 * number, 30 * (number + 1), amount) for number, amount in enumerate(used))
    return Quota(None, None, "gpu_hours", limit, periods=periods)


def test_a_run_is_delayed_until_its_share_of_the_month_fits():
    # `a` leaves 40 of the first month. `b` takes 6 a day, so 6⅔ of its days may fall in that month.
    quota = monthly(100, 0, 0)
    requests = [request(name, 10, 8, priority=at, charges=((quota, 60),)) for at, name in enumerate("ab")]
    found = starts(plan([pool(days=60)], requests))
    assert (found["a"], round(found["b"], 9)) == (0, round(30 - 40 / 6, 9))


def test_a_run_larger_than_one_period_is_laid_across_two():
    assert starts(plan([pool(days=60)], [request("a", 10, charges=((monthly(100, 0, 0), 200),))])) == {"a": 25}


def test_a_period_that_is_used_up_is_skipped():
    assert starts(plan([pool(days=60)], [request("a", 10, charges=((monthly(100, 130, 0), 50),))])) == {"a": 30}


def test_a_run_that_no_period_holds_is_over_quota():
    late = request("a", 10, deadline_days=30, charges=((monthly(100, 70, 0), 50),))
    (run,) = plan([pool(days=60)], [late]).unscheduled
    assert "from day 0 to day 30: a run takes 50 GPU-hours in all, and only 30 of its 100 are left" in run.reason
    assert [(fix.field, fix.value) for fix in run.fixes] == [("deadline_days", 34)]
