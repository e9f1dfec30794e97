"""Plans again from an approved schedule: the best counts by priority, then the least cost, then the fewest moves."""

from collections.abc import Callable

from . import has_solver
from .budget import Budget
from .draft import Draft, replay
from .problem import Problem
from .repair import Repair
from .search import MOST_SOLVER_RUNS, ChosenRuns, pay_least

# Even at a time limit of 0, a slip must not reshuffle the quarter.
_LEAST_SECONDS = 0.5
_MOST_PRICING_SECONDS = 2


def replan(
    exact: Problem, rounded: Problem, search: Callable[[], ChosenRuns], is_unchanged: bool, budget: Budget
) -> ChosenRuns:
    """A draft of the rounded problem, unless only the exact one keeps as many runs.

    search: plans the exact problem as if nothing were approved. It is called only if some run is left out.
    is_unchanged: the approved schedule was made from these very inputs, so no search is to improve on it.
    """
    budget = Budget(max(budget.seconds, _LEAST_SECONDS), budget.parent)
    kept = max(
        (Repair(each, budget).keep_approved(False) for each in (rounded, exact)), key=lambda each: len(each.bookings)
    )
    problem, most = kept.problem, exact.most_by_level()
    if is_unchanged and len(kept.bookings) == sum(len(job.approved) for job in exact.jobs):
        return ChosenRuns(kept, kept.counts() == most)
    repair = Repair(problem, budget)
    ranked = repair.keep_approved(by_priority=True)
    drafts = [
        repair.fill_gaps(each)
        for each in ([kept] if sorted(ranked.bookings) == sorted(kept.bookings) else [ranked, kept])
    ]
    best, optimal = max(drafts, key=Draft.stability), True
    if best.counts() != most:
        fresh, optimal = search()
        drafts = [Repair(problem, budget.share(0.4)).reach(each, fresh.counts()) for each in drafts]
        best = max(drafts, key=Draft.stability)
        if best.counts() < fresh.counts():
            best = replay(problem, fresh.bookings, budget) or fresh
    return ChosenRuns(_settled(best, budget), optimal)


def _settled(best: Draft, budget: Budget) -> Draft:
    problem = best.problem
    best = Repair(problem, budget.share(0.6)).settle(best)
    if problem.priced:
        return pay_least(best, budget.share(1, at_most=_MOST_PRICING_SECONDS))
    if best.levels_with_moves() and 0 < sum(problem.most_by_level()) <= MOST_SOLVER_RUNS and has_solver():
        from .solver import move_less

        if (solved := move_less(best, budget.share(0.8))) is not best:
            best = Repair(problem, budget).settle(solved)
    return best
