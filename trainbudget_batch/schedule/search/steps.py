"""The steps from requests to a checked schedule."""

import math
from collections.abc import Iterable, Sequence

from trainbudget_batch import limits
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Progress, Relocate, Request, Resize, Schedule, Unscheduled

from .budget import Budget
from .check import require_valid
from .draft import Draft
from .fixes import FixSearch, FoundFixes
from .obstacles import Obstacles
from .one_pass import in_whole_hours, place_in_one_pass
from .problem import Problem, build_problem
from .replan import replan
from .search import ChosenRuns, choose_runs, finish_early, pay_least
from .ticks import HOUR, NOISE, to_days, to_ticks

# Shares of the time limit. The search for fixes gets all that is left.
_CHOOSING_SHARE = 0.5
_FINISHING_SHARE = 0.05
_REPLANNING_SHARE = 0.3


def plan_schedule(
    pools: Sequence[Pool],
    requests: Sequence[Request],
    *,
    time_limit: float = 20,
    resize: Resize | None = None,
    relocate: Relocate | None = None,
    now: float = 0,
    is_unchanged: bool = False,
    find_fixes: bool = True,
    progress: Progress | None = None,
) -> Schedule:
    """Schedules as many runs as it can, priority by priority, and says what would help the others.

    `time_limit` is in deterministic seconds. Names in `after` and `pool` must exist, and `after` has no cycle.
    Nothing new starts before `now`. `is_unchanged` says that the approved places were found for these very inputs.
    """
    if not 0 <= time_limit < math.inf:
        raise ValueError(f"The time limit must be a number of seconds from 0 up, not {time_limit}.")
    report = progress or (lambda _: None)
    runs = sum(request.runs for request in requests)
    report(f"Placing {runs:,} runs")
    pools = _pausing_where_harmless(pools, requests, now)
    problem = build_problem(pools, requests, now)
    # Rounding would shift a run's charge between the periods of a quota.
    has_periods = any(job.period_charges for job in problem.jobs)
    rounded = (
        problem if has_periods or _is_in_whole_hours(problem) else build_problem(pools, requests, now, whole_hours=True)
    )
    budget = Budget(time_limit)
    choosing, finishing = budget.share(_CHOOSING_SHARE), budget.share(_FINISHING_SHARE)
    is_searched, is_replan = runs <= limits.SCHEDULED_RUNS, is_unchanged or any(each.approved for each in requests)

    def search() -> ChosenRuns:
        chosen, optimal = choose_runs(problem, choosing, report)
        report("Moving runs earlier")
        return ChosenRuns((pay_least if problem.priced else finish_early)(chosen, finishing), optimal)

    # Costs are compared at exact times, unless an approved schedule in whole hours is to be found again.
    first = rounded if is_unchanged and _ends_as_approved(rounded) else problem
    if not is_searched:
        shown, optimal = place_in_one_pass(first, is_unchanged), False
    elif is_replan:
        replanning = budget.share(_REPLANNING_SHARE)
        shown, optimal = replan(problem, first if problem.priced else rounded, search, is_unchanged, replanning)
    else:
        shown, optimal = search()
    draft = shown if shown.problem is problem else Draft(problem, shown.bookings)
    if shown.problem is not rounded:
        shown = in_whole_hours(draft, rounded) or draft
    placements = shown.placements()
    require_valid(pools, requests, placements, now)

    fixes = FixSearch(draft, resize, relocate, choosing, budget).run(report) if find_fixes and is_searched else {}
    overbooked = tuple(
        (pool.name, to_days(supply.overbooked_at))
        for pool, supply in zip(problem.pools, problem.supplies, strict=True)
        if supply.overbooked_at is not None
    )
    unscheduled = _left_out(draft, placements, fixes, Obstacles(draft, names_rivals=is_searched))
    optimal = optimal or draft.counts() == problem.most_by_level()
    return Schedule(placements, unscheduled, optimal, shown.problem is rounded and not has_periods, overbooked, pools)


def _pausing_where_harmless(pools: Sequence[Pool], requests: Sequence[Request], now: float) -> tuple[Pool, ...]:
    """Runs pause while their pool is stopped. If one would then miss its deadline, they take overflow instead."""

    def most_runs(pools: Iterable[Pool]) -> list[int]:
        return build_problem(list(pools), requests, now).most_by_level()

    stopping = sorted(pool.name for pool in pools if pool.pauses and pool.overflow_price is not None)
    best = {pool.name: pool.without_pauses() if pool.name in stopping else pool for pool in pools}
    for name in stopping:
        pausing = best | {name: next(pool for pool in pools if pool.name == name)}
        best = max(pausing, best, key=lambda each: most_runs(each.values()))
    return tuple(best[pool.name] for pool in pools)


def _is_in_whole_hours(problem: Problem) -> bool:
    times = [time for job in problem.jobs for time in (job.release, job.duration)]
    times += [end for supply in problem.supplies for _, end, _ in supply.started]
    return not any(time % HOUR for time in times)


def _ends_as_approved(problem: Problem) -> bool:
    """Whether there are approved runs, and each would end where it was approved to."""
    errors = [
        problem.supplies[pool].calendar.end_of(max(start, job.release), job.duration) - to_ticks(run.end_day)
        for job in problem.jobs
        for (start, pool), run in zip(job.approved, job.request.approved, strict=False)
        if pool is not None
    ]
    return bool(errors) and max(map(abs, errors)) <= NOISE


def _left_out(
    draft: Draft, placements: Sequence[Placement], fixes: dict[int, FoundFixes], obstacles: Obstacles
) -> tuple[Unscheduled, ...]:
    placed = {(run.name, run.run) for run in placements}
    unscheduled = []
    for index in draft.problem.row_order:
        if not draft.is_complete(index):
            request, found = draft.problem.jobs[index].request, fixes.get(index, FoundFixes())
            why = obstacles.find(index), tuple(found.confirmed), found.searched, tuple(found.unconfirmed)
            numbers = (run for run in request.waiting_numbers if (request.name, run) not in placed)
            unscheduled += [Unscheduled(request.name, run, *why) for run in numbers]
    return tuple(unscheduled)
