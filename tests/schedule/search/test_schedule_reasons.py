import pytest

from tests.schedule.search.plans import plan, pool, request

CASES = {
    "x needs B200 GPUs, but pool main has H100 in nodes of 8.": [request("x", 1, gpu="B200")],
    "x is too wide: it needs 65 GPUs, and pool main has only 64 usable (75, less 4 spare, in whole nodes of 8).": [
        request("x", 1, 65)
    ],
    "x cannot finish by its deadline (day 7) even with the pool to itself: it takes 7.01 days on 64 GPUs.": [
        request("x", 7.0001, deadline_days=7)
    ],
    "x cannot finish by the last day of pool main (day 10) even with the pool to itself: it takes 3 days on 64 GPUs "
    "and may not start before day 8.": [request("x", 3, earliest_day=8, deadline_days=20)],
    "x is blocked.": [request("x", float("nan"), 0, blocked=True)],
    "x comes after b, of which a run is left out.": [request("b", 1, blocked=True), request("x", 1, after=("b",))],
    "x comes after a, of which a run is left out.": [request("a", 4, runs=3), request("x", 1, after=("a",))],
    "x cannot finish by its deadline (day 5): it takes 2 days on 64 GPUs and comes after a, which ends on day 4 at "
    "the soonest.": [request("a", 2, runs=2), request("x", 2, deadline_days=5, after=("a",))],
    "Not all the runs of x can finish between day 0 and the last day of pool main (day 10) on pool main, even with "
    "nothing else to run.": [request("x", 4, 32, runs=5)],
    "x is crowded out: it needs 3 days on 8 GPUs between day 0 and its deadline (day 9), and no such gap is left on "
    "pool main. The GPUs go to big.": [request("big", 8, priority=1), request("x", 3, 8, deadline_days=9)],
}


@pytest.mark.parametrize(("reason", "requests"), CASES.items(), ids=range(len(CASES)))
def test_reason(reason, requests):
    schedule = plan([pool(75, days=10, spare_gpus=4)], requests)
    assert {run.reason for run in schedule.unscheduled if run.name == "x"} == {reason}


def test_a_search_with_no_time_proves_nothing():
    schedule = plan([pool(days=10)], [request("a", 8), request("b", 8)], time_limit=0)
    (run,) = schedule.unscheduled
    assert not schedule.optimal
    assert not run.fixes_searched
