from tests.schedule.search.plans import plan, pool, request
from trainbudget_batch.schedule.records import Fix


def fixes_for(name, schedule):
    return next(run.fixes for run in schedule.unscheduled if run.name == name)


def test_each_kind_of_fix_is_the_least():
    # 16 GPUs are free beside `big`, and 120 GPU-days in 8 days need 15.
    requests = [request("big", 8, 48, priority=1, deadline_days=8), request("x", 5, 24, deadline_days=8)]
    assert fixes_for("x", plan([pool(68, spare_gpus=4)], requests)) == (
        Fix("scenario", "x", "gpu_count", 15),
        Fix("scenario", "x", "deadline_days", 13),
        Fix("pool", "main", "gpu_count", 76),
    )


def test_a_gpu_count_is_found_where_more_is_not_always_faster():
    calls = []

    def resize(name, counts):
        calls.append(name)
        return [{16: 9, 24: 4.5, 32: 6, 40: 4}.get(count) for count in counts]

    requests = [request("x", 20, 8, deadline_days=5), request("later", 1, after=("x",))]
    schedule = plan([pool()], requests, resize=resize)
    assert fixes_for("x", schedule)[0] == Fix("scenario", "x", "gpu_count", 24)
    assert fixes_for("later", schedule) == fixes_for("x", schedule)
    assert calls == ["x"]


def test_a_larger_pool_must_also_hold_the_higher_priority_that_would_take_the_room():
    requests = [request(name, 10, priority=priority) for priority, name in enumerate("abc", start=1)]
    schedule = plan([pool(days=10)], requests)
    assert fixes_for("b", schedule) == (Fix("pool", "main", "gpu_count", 128),)
    assert fixes_for("c", schedule) == (Fix("pool", "main", "gpu_count", 192),)


def test_a_fix_makes_room_for_every_run_of_the_request():
    schedule = plan([pool()], [request("x", 2, runs=4, deadline_days=3)])
    assert fixes_for("x", schedule) == (Fix("scenario", "x", "deadline_days", 8), Fix("pool", "main", "gpu_count", 256))


def test_nothing_is_offered_where_no_single_change_helps():
    (run,) = plan([pool()], [request("x", 40)]).unscheduled
    assert (run.fixes, run.unconfirmed_fixes, run.fixes_searched) == ((), (), True)


def test_nothing_is_searched_for_what_waits_on_a_blocked_request():
    schedule = plan([pool()], [request("a", 1, blocked=True), request("x", 1, after=("a",))])
    assert [(run.fixes, run.fixes_searched) for run in schedule.unscheduled] == [((), False)] * 2
