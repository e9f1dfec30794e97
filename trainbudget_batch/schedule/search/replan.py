"""Plans again from an approved schedule: the best counts by priority, then the least cost, then the fewest moves."""

from collections.abc import Callable
from itertools import groupby

from . import has_solver
from .budget import Budget
from .change import Change, Score
from .choose import MOST_SOLVER_RUNS
from .draft import Draft, Run, replay
from .finish import pay_least
from .improve import Improvement
from .orders import due_times, smallest_first
from .problem import Problem

# Even at a time limit of 0, a slip must not reshuffle the quarter.
_LEAST_SECONDS = 0.5
_MOST_PRICING_SECONDS = 2


def replan(
    exact: Problem, rounded: Problem, search: Callable[[], tuple[Draft, bool]], is_unchanged: bool, budget: Budget
) -> tuple[Draft, bool]:
    """A draft of the rounded problem, unless only the exact one keeps as many runs, and whether it is proven best.

    search: plans the exact problem as if nothing were approved. It is called only if some run is left out.
    is_unchanged: the approved schedule was made from these very inputs, so no search is to improve on it.
    """
    budget = Budget(max(budget.seconds, _LEAST_SECONDS), budget.parent)
    kept = max(map(_kept, (rounded, exact)), key=lambda each: len(each.booked))
    problem, optimal = kept.problem, True
    if is_unchanged and len(kept.booked) == sum(len(job.approved) for job in exact.jobs):
        return kept, False
    _, best = max((_mended(problem, budget, by_level) for by_level in (True, False)), key=lambda each: each[0])
    if best.counts != exact.most_by_level:
        fresh, optimal = search()
        if best.counts < fresh.counts:
            best = Improvement(best, budget.share(0.5), fresh.counts).run()
        if best.counts < fresh.counts:
            best = replay(problem, fresh, budget) or fresh
    if problem.is_priced:
        return pay_least(best, budget.share(1, at_most=_MOST_PRICING_SECONDS)), optimal
    return _settled(best, budget).fill(smallest_first(best.problem), budget), optimal


def _settled(best: Draft, budget: Budget) -> Draft:
    """The loop is quick on large plans. The solver finds the long chains of moves that it misses."""
    best, problem = Improvement(best, budget.share(0.6)).run(), best.problem
    has_moves = sum(map(best.is_as_approved, best)) < sum(len(job.approved) for job in problem.jobs)
    if has_moves and 0 < sum(problem.most_runs) <= MOST_SOLVER_RUNS and has_solver():
        from .solver import move_less

        if (solved := move_less(best, budget.share(0.8))) is not best:
            return Improvement(solved, budget).run()
    return best


def _kept(problem: Problem) -> Draft:
    draft = Draft(problem)
    for index in smallest_first(problem):
        draft.keep_approved(index)
    return draft


def _mended(problem: Problem, budget: Budget, by_level: bool) -> tuple[Score, Draft]:
    """Approved runs stay where they can, the others go into the nearest gaps, and new runs come last.

    With `by_level`, a run that has to move may take the approved place of one of lower priority.
    """
    draft, jobs, order = Draft(problem), problem.jobs, smallest_first(problem)
    change = Change(draft, due_times(problem, [min(len(job.approved), job.most_runs) for job in jobs]), budget)
    for _, group in groupby(order, lambda index: jobs[index].level if by_level else 0):
        change.waiting = [Run(index, number) for index in group for number in range(len(jobs[index].approved))]
        change.keep_approved()
        change.place_waiting()
    draft.fill(order, budget)
    return change.scores(problem.most_by_level)[1], draft
