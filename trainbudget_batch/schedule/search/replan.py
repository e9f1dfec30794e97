"""Plans again from an approved schedule: the best counts by priority, then the fewest moves, then the shortest."""

from collections.abc import Callable

from .budget import Budget
from .draft import Draft, replay
from .optional_solver import has_solver
from .problem import Problem
from .repair import Repair, stability
from .search import MOST_SOLVER_RUNS, ChosenRuns

# Even at a time limit of 0, a slip must not reshuffle the quarter.
_LEAST_SECONDS = 0.5


def replan(
    exact: Problem, rounded: Problem, search: Callable[[], ChosenRuns], is_unchanged: bool, budget: Budget
) -> ChosenRuns:
    """A draft of the rounded problem, unless only the exact one keeps as many runs.

    search: plans the exact problem as if nothing were approved. It is called only if some run is left out.
    is_unchanged: the approved schedule was made from these very inputs, so no search is to improve on it.
    """
    budget = Budget(max(budget.seconds, _LEAST_SECONDS), budget.parent)
    kept = max((Repair(each, budget).keep_approved() for each in (rounded, exact)), key=lambda each: len(each.bookings))
    most = exact.most_by_level()
    if is_unchanged and len(kept.bookings) == sum(len(job.approved) for job in exact.jobs):
        return ChosenRuns(kept, kept.counts() == most)
    best = Repair(kept.problem, budget).fill_gaps(kept)
    if best.counts() == most:
        return ChosenRuns(_fewer_moves(best, budget), optimal=True)
    fresh, optimal = search()
    best = Repair(best.problem, budget.share(0.4)).reach(best, fresh.counts())
    if best.counts() < fresh.counts():
        best = replay(kept.problem, fresh.bookings, budget) or fresh
    return ChosenRuns(_fewer_moves(best, budget), optimal or best.counts() == most)


def _fewer_moves(best: Draft, budget: Budget) -> Draft:
    problem = best.problem
    best = Repair(problem, budget.share(0.6)).settle(best)
    has_moves = stability(best).unchanged < 2 * sum(len(job.approved) for job in problem.jobs)
    if has_moves and 0 < sum(problem.most_by_level()) <= MOST_SOLVER_RUNS and has_solver():
        from .solver import move_less

        if (solved := move_less(best, budget.share(0.8))) is not best:
            best = Repair(problem, budget).settle(solved)
    return best
