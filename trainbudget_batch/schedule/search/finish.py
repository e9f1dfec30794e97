"""Moves the chosen runs: to pay the least for overflow, then to move little, then to end early."""

from collections.abc import Sequence
from dataclasses import replace

from .budget import Budget
from .choose import fit_exactly
from .draft import Draft
from .greedy import cannot_be_sooner, every_schedule, pack
from .improve import Improvement
from .orders import smallest_first
from .problem import Problem
from .ticks import HOUR

# The search for the least overflow gets this much even at a time limit of 0.
_LEAST_PRICING_SECONDS = 0.02


def finish_early(best: Draft, budget: Budget) -> Draft:
    """It drops no run, and adds any for which it makes room."""
    problem = best.problem
    if cannot_be_sooner(best):
        return best
    if drafts := every_schedule(problem, best.runs, budget):
        best = min([best, *(draft for draft in drafts if draft.runs == best.runs)], key=Draft.lateness)
    else:
        best = min(best, pack(problem, best.runs, budget.share(0.3)) or best, key=Draft.lateness)
        best = Improvement(best, budget).run()
    return best.fill(smallest_first(problem), budget)


def pay_least(chosen: Draft, budget: Budget) -> Draft:
    problem = chosen.problem
    improvement = Improvement(chosen, Budget(max(0.7 * budget.left, _LEAST_PRICING_SECONDS), budget))
    best, unavoidable = improvement.run(), Draft(problem).cost() + problem.cost_noise
    if not (budget.seconds and best.cost() > unavoidable >= improvement.cost_of_fixed_runs()):
        return best
    # A schedule with no overflow is one of the pools without their price, for which there is the solver.
    pools = [replace(supply.pool, overflow_price=None) for supply in problem.supplies]
    strict = Problem(pools, problem.requests, problem.now)
    budget = Budget(max(budget.left, budget.seconds / 2), budget)
    free = fit_exactly(strict, best.runs, budget, budget.left) if _may_fit(strict, best.runs) else None
    return Improvement(Draft(problem, free), budget).run() if free else best


def _may_fit(problem: Problem, wanted: Sequence[int]) -> bool:
    jobs = list(zip(problem.jobs, wanted, strict=True))
    hours = sum(job.area * runs for job, runs in jobs) / HOUR
    capacity = sum(pool.capacity_gpu_hours(problem.now) for pool in problem.pools)
    return hours <= capacity * (1 + 1e-9) and all(runs <= job.most_runs for job, runs in jobs)
