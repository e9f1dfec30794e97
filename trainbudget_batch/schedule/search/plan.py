"""The steps from requests to a checked schedule."""

import math
from collections.abc import Sequence

from trainbudget_batch.schedule.pool import Pool

from .budget import Budget
from .check import require_valid
from .draft import Draft, replay
from .fixes import FixSearch
from .obstacles import find_obstacle
from .problem import build_problem
from .replan import replan
from .search import ChosenRuns, choose_runs, finish_early
from .ticks import to_days
from .values import Progress, Relocate, Request, Resize, Schedule, Unscheduled

# Shares of the time limit. The search for fixes gets all that is left.
_CHOOSING_SHARE = 0.5
_FINISHING_SHARE = 0.05
_REPLANNING_SHARE = 0.3


def plan_schedule(
    pools: Sequence[Pool],
    requests: Sequence[Request],
    *,
    time_limit: float = 20,
    resize: Resize = lambda _, counts: [None] * len(counts),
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
    problem, rounded = (build_problem(pools, requests, now, whole_hours=each) for each in (False, True))
    budget = Budget(time_limit)
    choosing = budget.share(_CHOOSING_SHARE)

    def search() -> ChosenRuns:
        draft, optimal = choose_runs(problem, choosing, report)
        report("Moving runs earlier")
        draft = finish_early(draft, Budget(time_limit * _FINISHING_SHARE, budget))
        return ChosenRuns(draft, optimal or draft.counts() == problem.most_by_level())

    report(f"Placing {sum(request.runs for request in requests):,} runs")
    if is_unchanged or any(request.approved for request in requests):
        shown, optimal = replan(problem, rounded, search, is_unchanged, budget.share(_REPLANNING_SHARE))
        draft = Draft(problem, shown.bookings)
    else:
        draft, optimal = search()
        shown = replay(rounded, draft.bookings, budget) or draft
    placements = shown.placements()
    require_valid(pools, requests, placements, now)

    fixes = FixSearch(draft, resize, relocate, choosing, budget if find_fixes else Budget(0)).run(report)
    placed = {(run.name, run.run) for run in placements}
    unscheduled = []
    for index in problem.row_order:
        if found := fixes.get(index):
            request, obstacle = problem.jobs[index].request, find_obstacle(draft, index)
            unscheduled += [
                Unscheduled(
                    request.name, run, obstacle, tuple(found.confirmed), found.searched, tuple(found.unconfirmed)
                )
                for run in request.waiting_numbers
                if (request.name, run) not in placed
            ]
    overbooked = tuple(
        (pool.name, to_days(supply.overbooked_at))
        for pool, supply in zip(problem.pools, problem.supplies, strict=True)
        if supply.overbooked_at is not None
    )
    return Schedule(placements, tuple(unscheduled), optimal, shown.problem is rounded, overbooked)
