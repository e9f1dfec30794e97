"""Plans whose answers can be worked out by hand."""

import pytest

import trainbudget_batch as tb
from tests.schedule.search.plans import plan, pool, quarter, request, training
from trainbudget_batch.schedule.records import Fix


def times(schedule):
    return [(run.name, run.start_day, run.end_day) for run in schedule.placements]


def test_a_quarter_on_512_gpus():
    schedule = plan(*quarter())
    assert schedule.optimal
    assert len(schedule.placements) == 14
    (left_out,) = schedule.unscheduled
    # 6 × 1e9 × 4e12 / (989e12 × 0.32) / 86,400 = 877.7 GPU-days: 27.43 days on 32 GPUs, and 21 days on 41.8.
    assert left_out.reason == (
        "edge-1b cannot finish by its deadline (day 21) even with the pool to itself: it takes 27.43 days on 32 GPUs."
    )
    assert left_out.fixes == (
        Fix("scenario", "edge-1b", "gpu_count", 42),
        Fix("scenario", "edge-1b", "deadline_days", 27.43),
    )
    assert left_out.fixes_searched


def test_two_short_runs_beat_one_long_run():
    schedule = plan([pool(days=6)], [training("long", 7, 280, 64), training("short", 7, 140, 64, runs=2)])
    assert [(run.name, run.run) for run in schedule.placements] == [("short", 1), ("short", 2)]
    assert schedule.optimal


def test_one_high_priority_beats_many_low_ones():
    requests = [training("short", 7, 70, 64, runs=4, priority=2), training("long", 7, 280, 64, priority=1)]
    schedule = plan([pool(days=6)], requests)
    assert times(schedule) == [("long", 0, 130 / 24)]
    assert [run.run for run in schedule.unscheduled] == [1, 2, 3, 4]


def test_blank_priority_is_the_lowest():
    assert times(plan([pool(days=1)], [request("a", 0.5), request("b", 1, priority=999)])) == [("b", 0, 1)]


def test_whole_nodes_order_and_hours():
    # 6.882 days are 165.2 hours, and 5.376 days are 129.03.
    requests = [training("first", 7, 140, 25, earliest_day=2), training("second", 7, 280, 64, after=("first",))]
    schedule = plan([pool(128)], requests)
    assert times(schedule) == [("first", 2, 214 / 24), ("second", 214 / 24, 344 / 24)]
    assert [run.gpu_count for run in schedule.placements] == [32, 64]


def test_a_low_priority_run_goes_first_when_a_high_one_comes_after_it():
    requests = [request("rival", 1, priority=2), request("prep", 1), request("top", 1, priority=1, after=("prep",))]
    assert times(plan([pool(days=2)], requests)) == [("prep", 0, 1), ("top", 1, 2)]


def test_the_last_run_ends_as_early_as_it_can():
    # Two at a time: 3 + 3 beside 2 + 2 + 2. Longest first and shortest first both end on day 7.
    schedule = plan([pool(128)], [request("long", 3, runs=2), request("short", 2, runs=3)])
    assert max(run.end_day for run in schedule.placements) == 6


def test_node_size_picks_the_pool():
    pools = [pool(name="eights"), pool(name="fours", gpus_per_node=4)]
    (run,) = plan(pools, [request("a", 1, 9, gpus_per_node=4)]).placements
    assert (run.pool, run.gpu_count) == ("fours", 12)


def test_float_noise_adds_no_hour():
    assert times(plan([pool()], [request("a", (0.1 + 0.2) * 10)])) == [("a", 0, 3)]


@pytest.mark.parametrize("runs", [7, 11, 1999])
def test_runs_that_fill_the_pool_exactly_are_not_lost_to_rounding(runs):
    schedule = plan([pool(days=1)], [request("a", 1 / runs, runs=runs)])
    assert len(schedule.placements) == runs
    assert schedule.placements[0].end_day == pytest.approx(1 / runs)


def test_a_fraction_of_a_second_too_much_does_not_fit():
    schedule = plan([pool(days=2)], [request("a", 1 + 1e-6), request("b", 1)])
    assert len(schedule.placements) == 1


def test_no_requests():
    schedule = plan([pool()], [])
    assert (schedule.placements, schedule.unscheduled, schedule.optimal) == ((), (), True)


@pytest.mark.parametrize("time_limit", [-1, float("nan"), float("inf")])
def test_a_senseless_time_limit_is_refused(time_limit):
    with pytest.raises(tb.InputError, match=r"^--time-limit .*: Give seconds, 0 or more\.$"):
        tb.allocate({"scenarios": [{"gpu_count": 8, "duration_days": 3}]}, time_limit=time_limit)


def test_unknown_elapsed_days_are_refused():
    with pytest.raises(ValueError, match="lost needs"):
        plan([pool()], [request("lost", float("nan"))])
