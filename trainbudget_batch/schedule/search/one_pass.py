"""Schedules that take near-linear time: one greedy pass over a large plan, and rounding to whole hours."""

from itertools import groupby

from .budget import Budget
from .draft import Draft
from .orders import due_times, predecessors_first
from .problem import Problem
from .ticks import NEVER, NOISE, up_to_hour


def place_in_one_pass(problem: Problem, is_unchanged: bool) -> Draft:
    """Priority by priority: approved places that still fit, then runs with fixed dates, then the most urgent."""
    jobs, draft, budget = problem.jobs, Draft(problem), Budget(0)
    wanted = [min(len(job.approved), job.most_runs) if is_unchanged else job.most_runs for job in jobs]
    due = due_times(problem, wanted)
    # Priority does not matter to a run that can always take overflow. Other runs share that of their followers.
    unpriced = {pool for pool, supply in enumerate(problem.supplies) if not supply.price}
    levels = [job.level if job.request.charges or unpriced & job.fits.keys() else problem.levels for job in jobs]
    for index in reversed(due):
        for other in jobs[index].predecessors:
            levels[other] = min(levels[other], levels[index])

    def urgency(index: int) -> tuple[int, bool, int, int, int]:
        job = jobs[index]
        return levels[index], due[index] - job.release - job.duration > NOISE, due[index], job.level, job.area

    for _, group in groupby(predecessors_first(problem, sorted(due, key=urgency)), levels.__getitem__):
        order = list(group)
        for index in order:
            draft.keep_approved(index)
        for index in order:
            # A predecessor that had to move has its place only now.
            draft.keep_approved(index)
            draft.add(index, wanted[index], budget, due.get(index, 0))
    return draft


def in_whole_hours(exact: Draft, rounded: Problem) -> Draft | None:
    """The same runs at whole hours, unless that loses a run, moves an approved one or costs more."""
    draft, budget = Draft(rounded), Budget(0)
    for booking in sorted(exact):
        # With nothing due, a run that the search put before its pool's arrival would wait for it.
        is_early = booking.start < rounded.earliest_start(booking.job, booking.pool, NEVER)
        found = draft.soonest(booking.run, budget, booking.pool, up_to_hour(booking.start), 0 if is_early else NEVER)
        if not found or (exact.is_as_approved(booking) and not draft.is_as_approved(found)):
            return None
        draft.book(found)
    return draft if draft.cost() <= exact.cost() + rounded.cost_noise else None
