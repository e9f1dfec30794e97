"""Chooses which runs go, then when."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from trainbudget_batch.schedule.records import Progress

from . import has_solver
from .budget import Budget
from .cheapest import CheapestSearch
from .draft import Draft
from .greedy import admit_by_priority, best_greedy, cannot_be_sooner, every_schedule, pack
from .orders import smallest_first
from .overflow import PricedDraft
from .problem import Problem, build_problem
from .ticks import HOUR

# On larger models the solver uses its time without finding anything.
MOST_SOLVER_RUNS = 300
# Above this it mostly succeeds at once or not at all, so the time is better kept for fixes.
_MOST_RUNS_FOR_LONG_SEARCH = 60
_SHORT_SEARCH_SHARE = 0.15
# The search for the least overflow gets this much even at a time limit of 0.
_LEAST_PRICING_SECONDS = 0.02


class ChosenRuns(NamedTuple):
    draft: Draft
    optimal: bool


def choose_runs(problem: Problem, budget: Budget, progress: Progress) -> ChosenRuns:
    """As many runs of each priority as it finds room for. The greedy orders are tried whatever the budget."""
    best = best_greedy(problem, budget)
    most = problem.most_by_level()
    if best.counts() != most:
        everything = pack(problem, [job.most_runs for job in problem.jobs], budget.share(0.1))
        best = everything or max(best, admit_by_priority(Draft(problem), budget.share(0.4)), key=Draft.merit)
    if best.counts() == most:
        return ChosenRuns(best, optimal=True)
    if drafts := every_schedule(problem, [job.most_runs for job in problem.jobs], budget):
        return ChosenRuns(max(best, *drafts, key=Draft.merit), optimal=True)
    return _improve_levels(best, budget, progress)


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


def finish_early(best: Draft, budget: Budget) -> Draft:
    """Moves the chosen runs earlier. It drops none, and adds any for which that makes room."""
    problem = best.problem
    if cannot_be_sooner(best):
        return best
    best = min(best, pack(problem, best.runs, budget.share(0.3)) or best, key=Draft.lateness)
    best = min(best, _by_priority(best, budget) or best, key=Draft.lateness)
    if drafts := every_schedule(problem, best.runs, budget):
        best = min([best, *(draft for draft in drafts if draft.runs == best.runs)], key=Draft.lateness)
    elif budget.left and len(best.bookings) <= MOST_SOLVER_RUNS and not cannot_be_sooner(best) and has_solver():
        from .solver import finish_sooner

        best = finish_sooner(best, budget)
    return best.fill(smallest_first(problem), budget)


def pay_least(chosen: Draft, budget: Budget) -> Draft:
    """The same runs with the least overflow that it finds, then the fewest moves, then the earliest ends."""
    problem = chosen.problem
    search = CheapestSearch(chosen, Budget(max(budget.left / 2, _LEAST_PRICING_SECONDS), budget))
    best = search.run()
    unavoidable = PricedDraft(problem).cost() + best.noise
    is_free = best.cost() <= unavoidable
    if (is_free and cannot_be_sooner(best)) or not budget.left or search.cost_of_fixed_runs() > unavoidable:
        return best
    # A schedule with no overflow is one of the pools without their price, for which there is the solver.
    pools = [replace(problem.priced.get(at, pool), overflow_price=None) for at, pool in enumerate(problem.pools)]
    strict = build_problem(pools, problem.requests, problem.now)
    has_approved = any(job.approved for job in problem.jobs)
    if (is_free and has_approved) or not _may_fit(strict, best.runs):
        return best
    free = Draft(strict, best.bookings) if is_free else fit_exactly(strict, best.runs, budget, budget.left)
    if free is None:
        return best
    if has_approved:
        return CheapestSearch(Draft(problem, free.bookings), budget).run()
    return Draft(problem, finish_early(free, budget).bookings)


def _may_fit(problem: Problem, wanted: Sequence[int]) -> bool:
    jobs = [(job, runs) for job, runs in zip(problem.jobs, wanted, strict=True) if runs]
    hours = sum(job.area * runs for job, runs in jobs) / HOUR
    capacity = sum(pool.capacity_gpu_hours(problem.now) for pool in problem.pools)
    return hours <= capacity * (1 + 1e-9) and all(runs <= job.most_runs for job, runs in jobs)


def _by_priority(chosen: Draft, budget: Budget) -> Draft | None:
    """The same runs, placed from the highest priority down, if they all fit that way."""
    draft = Draft(chosen.problem)
    fits = all(draft.add(index, chosen.runs[index], budget) for index in smallest_first(chosen.problem))
    return draft if fits else None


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
