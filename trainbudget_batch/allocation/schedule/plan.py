"""The steps from requests to a checked schedule."""

import math
from collections.abc import Sequence

from .budget import Budget
from .check import require_valid
from .fixes import FixSearch
from .layout import replay
from .problem import build_problem
from .reasons import explain
from .search import choose_runs, finish_early
from .values import Pool, Progress, Request, Resize, Schedule, Unscheduled

# Shares of the time limit. The search for fixes gets all that is left.
_CHOOSING_SHARE = 0.5
_FINISHING_SHARE = 0.05


def plan_schedule(
    pools: Sequence[Pool],
    requests: Sequence[Request],
    *,
    time_limit: float = 20,
    resize: Resize,
    progress: Progress | None = None,
) -> Schedule:
    """Schedules as many runs as it can, priority by priority, and says what would help the others.

    `time_limit` is in deterministic seconds. Names in `after` and `pool` must exist, and `after` has no cycle.
    """
    if not 0 <= time_limit < math.inf:
        raise ValueError(f"The time limit must be a number of seconds from 0 up, not {time_limit}.")
    report = progress or (lambda _: None)
    problem = build_problem(pools, requests)
    budget = Budget(time_limit)

    report(f"Placing {sum(request.runs for request in requests):,} runs")
    choosing = budget.share(_CHOOSING_SHARE)
    layout, optimal = choose_runs(problem, choosing, report)
    report("Moving runs earlier")
    layout = finish_early(layout, Budget(time_limit * _FINISHING_SHARE, budget))
    optimal = optimal or layout.counts() == problem.most_by_level()

    rounded = replay(build_problem(pools, requests, whole_hours=True), layout.slots, budget)
    placements = (rounded or layout).placements()
    require_valid(pools, requests, placements)

    findings = FixSearch(layout, resize, choosing, budget).run(report)
    unscheduled = []
    for index in problem.row_order:
        if found := findings.get(index):
            request, reason = problem.jobs[index].request, explain(layout, index, optimal)
            unscheduled += [
                Unscheduled(request.name, run, reason, tuple(found.confirmed), found.searched, tuple(found.unconfirmed))
                for run in range(layout.runs[index] + 1, request.runs + 1)
            ]
    return Schedule(placements, tuple(unscheduled), optimal, whole_hours=rounded is not None)
