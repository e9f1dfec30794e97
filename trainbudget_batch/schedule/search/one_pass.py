"""Schedules that take near-linear time: one greedy pass over a large plan, and rounding to whole hours."""

from itertools import groupby

from .budget import Budget
from .draft import Draft, is_at
from .orders import due_times, predecessors_first
from .overflow import PricedDraft
from .problem import Problem
from .ticks import NEVER, NOISE, up_to_hour


def place_in_one_pass(problem: Problem, is_unchanged: bool) -> Draft:
    """Priority by priority: approved places that still fit, then runs with fixed dates, then the most urgent."""
    jobs, draft, budget = problem.jobs, PricedDraft(problem), Budget(0)
    wanted = [min(len(job.approved), job.most_runs) if is_unchanged else job.most_runs for job in jobs]
    due = due_times(problem, wanted)
    # Priority does not matter to a run that can always take overflow. Other runs share that of their followers.
    levels = [
        job.level if job.request.charges or job.options.keys() - problem.priced else problem.levels for job in jobs
    ]
    for index in reversed(due):
        for other in jobs[index].predecessors:
            levels[other] = min(levels[other], levels[index])

    def urgency(index: int) -> tuple[int, bool, int, int, int]:
        job = jobs[index]
        return levels[index], due[index] - job.release - job.duration > NOISE, due[index], job.level, job.area

    for _, group in groupby(predecessors_first(problem, sorted(due, key=urgency)), levels.__getitem__):
        order = list(group)
        kept = {index for index in order if _keep_approved(draft, index, budget)}
        for index in order:
            if index not in kept:
                _keep_approved(draft, index, budget)
            while draft.runs[index] < wanted[index] and draft.add_soonest(
                index, jobs[index].options, 0, due[index], budget
            ):
                pass
    return draft


def _keep_approved(draft: Draft, index: int, budget: Budget) -> bool:
    """Books the job's approved places that still fit. False if it has to wait for a predecessor's turn."""
    if (ready := draft.ready_time(index)) is not None:
        for place in draft.problem.jobs[index].approved:
            draft.keep(index, place, ready, budget)
    return ready is not None


def in_whole_hours(exact: Draft, rounded: Problem) -> Draft | None:
    """The same runs at whole hours, unless that loses a run, moves an approved one or costs more."""
    draft, budget = PricedDraft(rounded), Budget(0)
    for booking in sorted(exact.bookings):
        start, index, pool = booking
        # With nothing due, a run that the search put before its pool's arrival would wait for it.
        is_early = start < draft.earliest_start(index, pool, NEVER)
        found = draft.add_soonest(index, [pool], up_to_hour(start), 0 if is_early else NEVER, budget)
        if not found or (not is_at(found, (start, pool)) and rounded.jobs[index].is_approved_at(start, pool)):
            return None
    if rounded.priced and draft.cost() > PricedDraft(exact.problem, exact.bookings).cost() + draft.noise:
        return None
    return draft
