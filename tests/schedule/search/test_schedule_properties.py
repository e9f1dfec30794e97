"""Seeded random plans against the rules, brute force and a greedy order."""

from collections import Counter

import pytest

from tests.schedule.search.oracles import brute_force, counts_by_priority, greedy
from tests.schedule.search.plans import apply_fix, plan, random_plan
from trainbudget_batch.schedule.search.check import broken_rules


def names(schedule):
    return [placement.name for placement in schedule.placements]


@pytest.mark.parametrize("seed", range(60))
def test_small_plans_match_brute_force(seed):
    pools, requests = random_plan(seed, runs=6, whole_days=seed % 2)
    schedule = plan(pools, requests, time_limit=0.3)
    assert counts_by_priority(requests, names(schedule)) == brute_force(pools, requests)
    assert schedule.optimal


@pytest.mark.parametrize("time_limit", [0, 0.1])
@pytest.mark.parametrize("seed", range(20))
def test_larger_plans_keep_the_rules_and_match_or_beat_greedy(seed, time_limit):
    pools, requests = random_plan(seed, runs=10 + 3 * seed, whole_days=seed % 2)
    schedule = plan(pools, requests, time_limit=time_limit)
    assert list(broken_rules(pools, requests, schedule.placements)) == []
    assert counts_by_priority(requests, names(schedule)) >= greedy(pools, requests)
    listed = sorted((run.name, run.run) for run in (*schedule.placements, *schedule.unscheduled))
    assert listed == sorted((each.name, run + 1) for each in requests for run in range(each.runs))
    assert all(run.name in run.reason for run in schedule.unscheduled)


def test_every_fix_holds_when_applied_and_planned_again():
    kinds = set()
    for seed in range(100, 115):
        pools, requests = random_plan(seed, runs=6)
        before = plan(pools, requests, time_limit=2)
        for name, fix in {(run.name, fix) for run in before.unscheduled for fix in run.fixes}:
            after = plan(*apply_fix(fix, pools, requests), time_limit=2)
            assert name not in {run.name for run in after.unscheduled}, (seed, fix)
            assert Counter(names(after)) > Counter(names(before)), (seed, fix)
            kinds.add((fix.target, fix.field))
    assert kinds == {("scenario", "gpu_count"), ("scenario", "deadline_days"), ("pool", "gpu_count")}


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_the_rows_does_not_matter(seed):
    pools, requests = random_plan(seed, runs=8)
    forward, backward = plan(pools, requests, time_limit=1), plan(pools[::-1], requests[::-1], time_limit=1)
    assert forward.placements == backward.placements
    assert sorted(forward.unscheduled, key=repr) == sorted(backward.unscheduled, key=repr)


def test_a_search_that_is_cut_short_is_repeatable_and_not_called_proven():
    pools, requests = random_plan(3, runs=50)
    schedule = plan(pools, requests, time_limit=0.2)
    assert not schedule.optimal
    assert schedule == plan(pools, requests, time_limit=0.2)
