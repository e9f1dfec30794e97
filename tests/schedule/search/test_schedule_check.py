"""The final check must catch each way in which a schedule can be wrong."""

from dataclasses import replace

import pytest

from tests.schedule.search.plans import pool, request
from trainbudget_batch.schedule.records import Placement, Quota
from trainbudget_batch.schedule.search.check import InvalidScheduleError, require_valid

POOLS = [pool(72, days=10, spare_gpus=8), pool(name="other", gpu="A100")]
REQUESTS = [
    request("a", 2, 40, runs=2),
    request("b", 2, 25, earliest_day=1, deadline_days=8, after=("a",)),
    request("blocked", 1, 8, blocked=True),
]
VALID = [
    Placement("a", 1, None, "main", 40, 0, 2),
    Placement("a", 2, None, "main", 40, 2, 4),
    Placement("b", 1, None, "main", 32, 4, 6),
]


@pytest.mark.parametrize(
    ("position", "change", "fault"),
    [
        (2, {"end_day": 5.99999}, "too short"),
        (2, {"end_day": 8.01}, "after its deadline"),
        (2, {"end_day": 11}, "pool's last day"),
        (2, {"start_day": 0.5}, "earliest day"),
        (2, {"start_day": 3.9}, "before a has finished"),
        (2, {"gpu_count": 25}, "whole nodes"),
        (2, {"gpu_count": 24}, "whole nodes"),
        (2, {"pool": "other"}, "does not suit"),
        (2, {"name": "blocked", "gpu_count": 8}, "is blocked"),
        (1, {"run": 1}, "wrongly numbered"),
        (1, {"start_day": 1.9}, "overbooked on day 1.9"),
    ],
)
def test_a_broken_rule_is_caught(position, change, fault):
    require_valid(POOLS, REQUESTS, VALID)
    broken = [replace(run, **change) if index == position else run for index, run in enumerate(VALID)]
    with pytest.raises(InvalidScheduleError, match=fault):
        require_valid(POOLS, REQUESTS, broken)


def test_a_pool_that_shrinks_is_overbooked_unless_it_has_an_overflow_price():
    smaller = replace(POOLS[0], steps=((3, 40),))
    require_valid([replace(smaller, overflow_price=4)], REQUESTS, VALID)
    with pytest.raises(InvalidScheduleError, match="overbooked on day 3"):
        require_valid([smaller], REQUESTS, VALID)


def test_a_period_over_its_quota_is_caught():
    # One and a half runs of `a` fall before day 3, and take 15 of the 14 that are left then.
    quota = Quota("core", None, "gpu_hours", 20, periods=((0, 3, 6), (3, 9, 0)))
    with pytest.raises(InvalidScheduleError, match="core is given more than its quota"):
        require_valid(POOLS, [replace(REQUESTS[0], charges=((quota, 10),)), *REQUESTS[1:]], VALID)
