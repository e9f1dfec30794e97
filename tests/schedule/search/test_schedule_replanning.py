"""Seeded random quarters, planned again from their approved schedule. Each plan passes the checker, or raises."""

import random
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

from benchmarks.replan import displaced, from_approved, slipped
from benchmarks.schedule import crowded_quarter
from tests.schedule.search.plans import plan, pool, random_plan, request
from trainbudget_batch.schedule.pool import Outage
from trainbudget_batch.schedule.records import Quota
from trainbudget_batch.schedule.search.check import broken_rules

SEEDS = range(4)


def with_obstacles(pools, requests, seed, days):
    """A stop, a partial outage, a pool that comes later, and a quota on two teams."""
    draw = random.Random(seed)
    stop, away = draw.randrange(days // 2), draw.uniform(0, days / 2)
    outages = (Outage(stop, stop + draw.choice((0.3, 1, 2))), Outage(away, away + days / 8, 12))
    late = replace(
        pools[0], name="late", gpu_count=64, spare_gpus=0, days=days / 3, first_day=draw.randrange(days // 2)
    )
    asked = sum(each.runs * each.gpu_count * each.elapsed_days for each in requests)
    quotas = [Quota(team, None, "gpu_hours", asked / 5) for team in "ab"]
    charged = [
        replace(each, charges=((quotas[at % 4], each.gpu_count * each.elapsed_days),)) if at % 4 < 2 else each
        for at, each in enumerate(requests)
    ]
    return [replace(pools[0], outages=outages), *pools[1:], late], charged


@cache
def approved_quarter(seed):
    pools, requests = crowded_quarter(100, seed, load=(0.7, 1.2)[seed % 2])
    if seed >= 2:
        pools, requests = with_obstacles(pools, requests, seed, 91)
    return pools, requests, plan(pools, requests, time_limit=0.05).placements


def counts(requests, placements):
    placed = Counter(run.name for run in placements)
    return [sum(placed[each.name] for each in requests if each.priority == level) for level in (1, 2, 3, None)]


@pytest.mark.parametrize("now", [0, 33.3])
@pytest.mark.parametrize("seed", SEEDS)
def test_no_change_moves_nothing(seed, now):
    pools, requests, approved = approved_quarter(seed)
    again = plan(pools, from_approved(requests, approved, now), time_limit=0, now=now, is_unchanged=True)
    assert again.placements == tuple(replace(run, end_day=pytest.approx(run.end_day)) for run in approved)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_after_a_slip_started_runs_stay_and_nothing_starts_in_the_past(seed):
    pools, requests, approved = approved_quarter(seed)
    today = slipped(from_approved(requests, approved, 30), approved, 30)
    stable = plan(pools, today, time_limit=0.05, now=30).placements
    fresh = plan(pools, [replace(each, approved=()) for each in today], time_limit=0.05, now=30).placements

    def past(runs):
        return [(run.name, run.run, run.pool, run.start_day) for run in runs if run.start_day < 30]

    assert past(stable) == past(approved)
    assert list(broken_rules(pools, today, stable, 30)) == []
    assert counts(requests, stable) >= counts(requests, fresh)
    assert displaced(approved, stable) < displaced(approved, fresh)


@pytest.mark.parametrize("seed", [1, 3])
def test_more_gpus_leave_no_priority_worse_off_unless_a_higher_one_gains(seed):
    pools, requests, approved = approved_quarter(seed)
    larger = [replace(pools[0], gpu_count=pools[0].gpu_count + 8), *pools[1:]]
    after = plan(larger, from_approved(requests, approved, 0), time_limit=0).placements
    assert counts(requests, after) >= counts(requests, approved)


@pytest.mark.parametrize("seed", range(25))
def test_a_proof_holds_with_outages_late_pools_and_quotas(seed):
    """No greedy order of the rows may beat a schedule that is called best, and replanning keeps its counts."""
    pools, requests = with_obstacles(*random_plan(seed, runs=7, whole_days=seed % 2), seed, 8)
    best = plan(pools, requests, time_limit=0.3)
    assert best.optimal
    assert counts(requests, best.placements) >= counts(requests, plan(pools, requests[::-1], time_limit=0).placements)
    longer = [replace(each, elapsed_days=each.elapsed_days + (at == 0)) for at, each in enumerate(requests)]
    again = plan(pools, from_approved(longer, best.placements, 0), time_limit=0.3)
    assert counts(longer, again.placements) == counts(longer, plan(pools, longer, time_limit=0.3).placements)


def test_one_run_moves_far_rather_than_three_a_little():
    requests = [request(name, 2, priority=1) for name in "abcd"]
    approved = plan([pool(days=12)], requests).placements
    first = approved[0].name
    longer = [replace(each, elapsed_days=3) if each.name == first else each for each in requests]
    after = plan([pool(days=12)], from_approved(longer, approved, 1), now=1).placements
    assert [run.start_day for run in after] == [0, 4, 6, 8]
    assert displaced(approved, after) == 1


@pytest.mark.parametrize("time_limit", [0, 20])
def test_a_slip_never_delays_a_run_to_spare_those_of_lower_priority(time_limit):
    requests = [request(name, 2, priority=priority) for name, priority in zip("abcd", (1, 2, 3, 3), strict=True)]
    approved = plan([pool(days=12)], requests).placements
    longer = [replace(requests[0], elapsed_days=3), *requests[1:]]
    after = plan([pool(days=12)], from_approved(longer, approved, 1), now=1, time_limit=time_limit)
    assert [(run.name, run.start_day) for run in after.placements] == [("a", 0), ("b", 3), ("d", 6), ("c", 8)]


def test_a_queue_shifts_rather_than_one_run_of_higher_priority_go_to_its_end():
    # `b` can start on day 5 only if all three runs behind it move, since none may end after day 16.
    low = [request(name, 3, priority=2, deadline_days=16) for name in "cde"]
    requests = [request("a", 2, priority=1, deadline_days=5), request("b", 2, priority=1, earliest_day=2), *low]
    approved = plan([pool()], requests).placements
    longer = [replace(requests[0], elapsed_days=5), *requests[1:]]
    after = plan([pool()], from_approved(longer, approved, 1), now=1).placements
    assert [run.start_day for run in after] == [0, 5, 7, 10, 13]
    assert after[1].name == "b"
