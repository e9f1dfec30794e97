"""Ramps, and pools with an overflow price."""

import random
from dataclasses import replace

import pytest

from benchmarks.replan import from_approved
from benchmarks.schedule import dated_year
from tests.schedule.search.oracles import least_overflow, overflow_cost
from tests.schedule.search.plans import plan, pool, priced_plan, random_plan, request, starts
from trainbudget_batch import limits
from trainbudget_batch.schedule.pool import Outage
from trainbudget_batch.schedule.records import Quota, StartedRun


def priced(gpu_count=8, days=20, **fields):
    return pool(gpu_count, days, **{"overflow_price": 4, **fields})


def cost(pools, schedule):
    return overflow_cost(pools, [(run.start_day, run.end_day, run.gpu_count, run.pool) for run in schedule.placements])


@pytest.fixture(params=["searched", "in one pass"])
def both_ways(request, monkeypatch):
    if request.param == "in one pass":
        monkeypatch.setattr(limits, "SCHEDULED_RUNS", 0)


def test_a_pool_is_dated_segments():
    outages = (Outage(12, 14, 8), Outage(20, 21))
    ramp = pool(16, days=30, first_day=5, spare_gpus=4, outages=outages, steps=((13, 32), (30, 0)))
    assert ramp.segments == [
        (5, 12, 12),
        (12, 13, 4),
        (13, 14, 20),
        (14, 20, 28),
        (20, 21, 0),
        (21, 30, 28),
        (30, 35, 0),
    ]
    assert ramp.capacity_gpu_hours(11, 15) == 24 * (12 + 4 + 20 + 28)
    assert (ramp.end_of_work(18, 2), ramp.end_of_work(18, 3), ramp.start_of_work(22, 3)) == (20, 22, 18)


def test_a_run_goes_on_across_a_step_and_a_wide_one_waits_for_it(both_ways):
    schedule = plan([pool(8, days=100, steps=((40, 24),))], [request("long", 80, 8), request("wide", 30, 16)])
    assert starts(schedule) == {"long": 0, "wide": 40}


def test_a_run_must_end_before_the_pool_shrinks(both_ways):
    schedule = plan([pool(16, steps=((10, 8),))], [request("a", 11, 16), request("b", 10, 16)])
    assert starts(schedule) == {"b": 0}


def test_a_pool_of_no_gpus_holds_runs_only_as_overflow(both_ways):
    assert "too wide" in plan([pool(0)], [request("a", 1)]).unscheduled[0].reason
    assert starts(plan([priced(0)], [request("a", 1), request("b", 1)])) == {"a": 0, "b": 0}


@pytest.mark.parametrize("price", [0, 4])
def test_a_run_waits_for_the_pool_if_its_deadline_allows(both_ways, price):
    pools = [priced(overflow_price=price)]
    assert starts(plan(pools, [request("a", 10, 8), request("b", 10, 8, deadline_days=10)])) == {"a": 10, "b": 0}
    assert starts(plan(pools, [request(name, 10, 8, deadline_days=10) for name in "ab"])) == {"a": 0, "b": 0}


def test_a_run_may_be_wider_and_longer_than_the_pool(both_ways):
    schedule = plan([priced()], [request("a", 40, 64), request("late", 3, deadline_days=2)])
    assert starts(schedule) == {"a": 0}
    assert ["pool to itself" in run.reason for run in schedule.unscheduled] == [True]


def test_only_a_deadline_starts_a_run_before_the_pool_arrives(both_ways):
    requests = [request("long", 40, 8), request("first", 4, 8), request("due", 4, 8, deadline_days=8, after=("first",))]
    assert starts(plan([priced(first_day=10)], requests)) == {"long": 10, "first": 0, "due": 4}


def test_of_equal_costs_the_earliest_end_wins():
    # 30 days of work on 20 days of pool: 10 are overflow, wherever the second run starts from day 5 on.
    schedule = plan([priced()], [request("a", 15, 8, runs=2)])
    assert [run.start_day for run in schedule.placements] == [0, 5]


def test_a_narrow_predecessor_takes_overflow_so_that_its_wide_follower_need_not():
    requests = [
        request("busy", 5, 32, deadline_days=5),
        request("booked", 10, 32, earliest_day=10, deadline_days=20),
        request("prep", 5, 8),
        request("main", 5, 32, after=("prep",)),
    ]
    assert starts(plan([priced(32)], requests)) == {"busy": 0, "prep": 0, "main": 5, "booked": 10}


def test_a_free_pool_comes_before_cheap_overflow_and_that_before_dear(both_ways):
    pools = [priced(0, name="a-dear", overflow_price=9), priced(0, name="b-cheap"), pool(8, name="c-own")]
    schedule = plan(pools, [request("x", 5, 8, runs=3, deadline_days=10)])
    assert [(run.pool, run.start_day) for run in schedule.placements] == [("b-cheap", 0), ("c-own", 0), ("c-own", 5)]


def test_a_run_pauses_for_a_stop_unless_that_makes_it_late(both_ways):
    pools = [priced(outages=(Outage(5, 7),))]
    patient, urgent = (plan(pools, [request("a", 15, 8, deadline_days=deadline)]) for deadline in (17, 15))
    assert (patient.placements[0].end_day, patient.pools[0].pauses) == (17, [(5, 7)])
    assert (urgent.placements[0].end_day, urgent.pools[0].pauses, urgent.pools[0].segments[1]) == (15, [], (5, 7, 0))


def test_a_run_that_needs_overflow_during_a_stop_keeps_it_once_it_has_started():
    pools, requests = [priced(outages=(Outage(5, 7),))], [request("a", 15, 8, deadline_days=15)]
    today = from_approved(requests, plan(pools, requests).placements, 2)
    assert plan(pools, today, now=2).placements[0].end_day == 15


def test_rounding_to_whole_hours_costs_nothing(both_ways):
    assert plan([priced()], [request("a", 1.01, 8, runs=2)]).placements[1].start_day == 25 / 24
    schedule = plan([priced(days=1)], [request("a", 1 / 7, 8, runs=7)])
    assert schedule.placements[1].start_day == pytest.approx(1 / 7)
    assert cost([priced(days=1)], schedule) == pytest.approx(0, abs=1e-9)


def test_started_runs_above_the_pool_are_overflow_and_others_wait_for_them():
    begun = request("a", 5, 64, runs=0, started=(StartedRun(1, "main", 0, 2, 3),))
    schedule = plan([priced()], [begun, request("b", 5, 8)], now=2)
    assert (starts(schedule), schedule.overbooked) == ({"a": 0, "b": 5}, ())


def test_a_replan_moves_a_run_only_to_pay_less():
    requests = [request("a", 5, 8, priority=1), request("b", 5, 8, priority=2), request("c", 5, 8, priority=3)]
    approved = plan([priced(days=30)], requests).placements
    assert plan([priced(16, days=30)], from_approved(requests, approved, 0)).placements == approved
    longer = [replace(requests[0], elapsed_days=6), *requests[1:]]
    assert starts(plan([priced(days=30)], from_approved(longer, approved, 0))) == {"a": 0, "b": 6, "c": 11}


@pytest.mark.parametrize("seed", range(40))
def test_small_plans_pay_as_little_as_brute_force(seed):
    own, requests = priced_plan(seed, runs=5)
    schedule = plan([own], requests, time_limit=2)
    assert not schedule.unscheduled
    assert cost([own], schedule) == least_overflow(own, requests)


@pytest.mark.parametrize(
    ("size", "days", "runs", "least"),
    [
        (32, 10, [(4, 64, 0, 9, ()), (4, 8, 1, 9, ()), (3, 80, 0, 8, ())], 288),
        (64, 14, [(4, 16, 0, 5, ()), (4, 32, 0, 10, ("r0",)), (4, 64, 0, 8, ())], 32),
        (
            64,
            14,
            [(2, 64, 0, 3, ()), (4, 64, 0, 8, ()), (3, 80, 0, 12, ("r1",)), (5, 16, 0, 5, ()), (4, 80, 5, 16, ("r2",))],
            176,
        ),
    ],
)
def test_runs_move_together_to_pay_less(size, days, runs, least):
    """`least` is in GPU-days, by brute force."""
    own = pool(size, days, overflow_price=1)
    requests = [
        request(f"r{at}", length, gpus, earliest_day=first, deadline_days=last, after=after)
        for at, (length, gpus, first, last, after) in enumerate(runs)
    ]
    assert cost([own], plan([own], requests)) == least


def mixed_plan(seed):
    """Pools with and without overflow, a ramp, outages, and a quota by period."""
    draw = random.Random(seed)
    pools, requests = random_plan(seed, runs=4 + seed % 12, whole_days=seed % 2)
    outages = draw.choice(((), (Outage(2, 3.3), Outage(1, 5, 8))))
    steps = draw.choice(((), ((3, 8), (5.5, 40))))
    first = replace(pools[0], outages=outages, steps=steps, first_day=draw.choice((0, 1.7)))
    quota = Quota(None, None, "gpu_hours", 50, periods=tuple((day, day + 4, day % 8) for day in range(0, 24, 4)))
    if seed % 3 == 0:
        requests = [replace(each, charges=((quota, each.gpu_count * each.elapsed_days),)) for each in requests]
    return [replace(each, overflow_price=draw.choice((None, 2, 5))) for each in (first, *pools[1:])], requests


@pytest.mark.parametrize("seed", [*range(12), 16, 44])
def test_mixed_plans_pass_the_check_in_any_row_order_and_replan_to_themselves(both_ways, seed):
    pools, requests = mixed_plan(seed)
    approved = plan(pools, requests, time_limit=0.05).placements
    assert plan(pools[::-1], requests[::-1], time_limit=0.05).placements == approved
    again = plan(pools, from_approved(requests, approved, 0), time_limit=0, is_unchanged=True).placements
    assert again == tuple(replace(run, end_day=pytest.approx(run.end_day, abs=1e-9)) for run in approved)
    longer = [replace(each, elapsed_days=each.elapsed_days + 0.4) for each in requests]
    plan(pools, from_approved(longer, approved, 1), time_limit=0, now=1)


@pytest.mark.slow
@pytest.mark.parametrize("overflow_price", [None, 4])
def test_a_plan_past_the_limit_is_placed_and_checked(overflow_price):
    pools, requests = dated_year(limits.SCHEDULED_RUNS + 1, 1.2, overflow_price)
    schedule = plan(pools, requests)
    assert len(schedule.placements) + len(schedule.unscheduled) == len(requests)
    assert {"crowded out" in run.reason for run in schedule.unscheduled} == (set() if overflow_price else {True})
