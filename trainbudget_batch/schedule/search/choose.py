"""Chooses which runs go."""

from collections.abc import Sequence

from trainbudget_batch import progress

from . import has_solver
from .budget import Budget
from .draft import Draft
from .greedy import admit_by_priority, best_greedy, every_schedule, pack
from .problem import Problem

# On larger models the solver uses its time without finding anything.
MOST_SOLVER_RUNS = 300
# Above this it mostly succeeds at once or not at all, so the time is better kept for fixes.
_MOST_RUNS_FOR_LONG_SEARCH = 60
_SHORT_SEARCH_SHARE = 0.15


def choose_runs(problem: Problem, budget: Budget) -> tuple[Draft, bool]:
    """As many runs of each priority as it finds room for, and whether those counts are proven best."""
    best = best_greedy(problem, budget)
    most = problem.most_by_level
    if best.counts != most:
        everything = pack(problem, problem.most_runs, budget.share(0.1))
        best = everything or max(best, admit_by_priority(Draft(problem), budget.share(0.4)), key=Draft.merit)
    if best.counts == most:
        return best, True
    if drafts := every_schedule(problem, problem.most_runs, budget):
        return max(best, *drafts, key=Draft.merit), True
    return _improve_levels(best, budget)


def fit_exactly(problem: Problem, wanted: Sequence[int], budget: Budget, solver_seconds: float) -> Draft | None:
    """A draft with just the wanted runs of each job, if it finds one."""
    if draft := pack(problem, wanted, budget):
        return draft
    if drafts := every_schedule(problem, wanted, budget):
        return next((draft for draft in drafts if draft.runs == wanted), None)
    if budget.left and sum(wanted) <= _MOST_RUNS_FOR_LONG_SEARCH and has_solver():
        from .solver import fit_all

        return fit_all(problem, wanted, budget.share(1, at_most=solver_seconds))
    return None


def _improve_levels(best: Draft, budget: Budget) -> tuple[Draft, bool]:
    problem = best.problem
    most, optimal = problem.most_by_level, True
    for level in range(problem.levels):
        if best.counts[level] == most[level]:
            continue
        runs = _runs_that_matter(problem, level)
        if not budget.left or sum(runs) > MOST_SOLVER_RUNS or not has_solver():
            return best, False
        from .solver import most_runs_at_level

        progress.report(f"Searching for room for more runs (priority level {level + 1} of {problem.levels})")
        is_last = best.counts[level + 1 :] == most[level + 1 :]
        share = _SHORT_SEARCH_SHARE if sum(runs) > _MOST_RUNS_FOR_LONG_SEARCH else 1 if is_last else 0.5
        better, proven = most_runs_at_level(best, level, runs, budget.share(share))
        optimal = optimal and proven
        if better:
            best = admit_by_priority(better, budget.share(0.2))
    return best, optimal


def _runs_that_matter(problem: Problem, level: int) -> list[int]:
    """Lower priorities cannot change the count at a level, unless something comes after them."""
    contenders = (index for index, job in enumerate(problem.jobs) if job.level <= level and job.most_runs)
    needed = set(problem.with_ancestors(contenders))
    return [runs if index in needed else 0 for index, runs in enumerate(problem.most_runs)]
