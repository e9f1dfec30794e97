"""Chooses which runs go, then when."""

from typing import NamedTuple

from .budget import Budget
from .draft import Draft
from .greedy import admit_by_priority, best_greedy, pack
from .optional_solver import has_solver
from .orders import priority_orders, row_orders, smallest_first
from .problem import Problem
from .values import Progress

# On larger models the solver uses its time without finding anything.
MOST_SOLVER_RUNS = 300
# Above this it mostly succeeds at once or not at all, so the time is better kept for fixes.
_MOST_RUNS_FOR_LONG_SEARCH = 60
_SHORT_SEARCH_SHARE = 0.15


class ChosenRuns(NamedTuple):
    draft: Draft
    optimal: bool


def choose_runs(problem: Problem, budget: Budget, progress: Progress) -> ChosenRuns:
    """As many runs of each priority as it finds room for. The greedy orders are tried whatever the budget."""
    best = best_greedy(problem, priority_orders(problem), budget)
    most = problem.most_by_level()
    if best.counts() != most:
        everything = pack(problem, [job.most_runs for job in problem.jobs], budget.share(0.1))
        best = everything or max(best, admit_by_priority(Draft(problem), budget.share(0.4)), key=Draft.merit)
    if best.counts() == most:
        return ChosenRuns(best, optimal=True)
    best, optimal = _improve_levels(best, budget, progress)
    if not optimal:
        # Last, and only if it holds more: this is the one place where the order of the rows can matter.
        best = max(best, best_greedy(problem, row_orders(problem), budget), key=Draft.counts)
    return ChosenRuns(best, optimal or best.counts() == most)


def finish_early(best: Draft, budget: Budget) -> Draft:
    """Moves the chosen runs earlier. It drops none, and adds any for which that makes room."""
    problem = best.problem
    if _cannot_be_sooner(best):
        return best
    best = min(best, pack(problem, best.runs, budget.share(0.3)) or best, key=Draft.lateness)
    best = min(best, _by_priority(best, budget) or best, key=Draft.lateness)
    if budget.left and len(best.bookings) <= MOST_SOLVER_RUNS and not _cannot_be_sooner(best) and has_solver():
        from .solver import finish_sooner

        best = finish_sooner(best, budget)
    return best.fill(smallest_first(problem), budget)


def _by_priority(chosen: Draft, budget: Budget) -> Draft | None:
    """The same runs, placed from the highest priority down, if they all fit that way."""
    draft = Draft(chosen.problem)
    fits = all(draft.add(index, chosen.runs[index], budget) for index in smallest_first(chosen.problem))
    return draft if fits else None


def _cannot_be_sooner(draft: Draft) -> bool:
    """Whether every job runs just as it would on empty pools."""
    numbers = [0] * len(draft.runs)
    for booking in sorted(draft.bookings):
        job = draft.problem.jobs[booking.job]
        wave = numbers[booking.job] // sum(option.side_by_side for option in job.options.values())
        numbers[booking.job] += 1
        if booking.start > job.release + wave * job.duration:
            return False
    return True


def _improve_levels(best: Draft, budget: Budget, progress: Progress) -> ChosenRuns:
    problem = best.problem
    most, counts = problem.most_by_level(), best.counts()
    optimal = True
    for level in range(problem.levels):
        if counts[level] == most[level]:
            continue
        runs = _runs_that_matter(problem, level)
        if not budget.left or sum(runs) > MOST_SOLVER_RUNS or not has_solver():
            return ChosenRuns(best, optimal=False)
        from .solver import most_runs_at_level

        progress(f"Searching for room for more runs (priority level {level + 1} of {problem.levels})")
        is_last = counts[level + 1 :] == most[level + 1 :]
        share = _SHORT_SEARCH_SHARE if sum(runs) > _MOST_RUNS_FOR_LONG_SEARCH else 1 if is_last else 0.5
        better, proven = most_runs_at_level(best, level, runs, budget.share(share))
        optimal = optimal and proven
        if better:
            best = admit_by_priority(better, budget.share(0.2))
            counts = best.counts()
    return ChosenRuns(best, optimal)


def _runs_that_matter(problem: Problem, level: int) -> list[int]:
    """Lower priorities cannot change the count at a level, unless something comes after them."""
    runs = [0] * len(problem.jobs)
    contenders = (index for index, job in enumerate(problem.jobs) if job.level <= level and job.most_runs)
    for index in problem.with_ancestors(contenders):
        runs[index] = problem.jobs[index].most_runs
    return runs
