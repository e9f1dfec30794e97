"""Schedules found without the solver."""

from collections.abc import Sequence
from itertools import groupby

from .budget import Budget
from .draft import Draft, Run
from .orders import due_times, predecessors_first, priority_orders, smallest_first, urgency_orders
from .problem import Problem
from .ticks import NOISE

_PACKING_ATTEMPTS = 4
_LONG_QUEUE = 100
# Up to here, trying every order is quicker than loading the solver.
_MOST_RUNS_IN_EVERY_ORDER = 5
_MOST_DRAFTS = 1_000


def best_greedy(problem: Problem, budget: Budget) -> Draft:
    """The orders are tried whatever the budget."""
    drafts: dict[tuple[int, ...], Draft] = {}
    for order in map(tuple, priority_orders(problem)):
        if order not in drafts:
            drafts[order] = draft = Draft(problem).fill(order, budget)
            if draft.counts == problem.most_by_level and cannot_be_sooner(draft):
                return draft
    return max(drafts.values(), key=Draft.merit)


def place_in_one_pass(problem: Problem, is_unchanged: bool) -> Draft:
    """For a large plan. By priority: approved places that still fit, runs with fixed dates, then the most urgent."""
    jobs, draft, budget = problem.jobs, Draft(problem), Budget(0)
    wanted = [min(len(job.approved), job.most_runs) if is_unchanged else job.most_runs for job in jobs]
    due, indices = due_times(problem, wanted), [index for index, runs in enumerate(wanted) if runs]
    # Priority does not matter to a run that can always take overflow. Other runs share that of their followers.
    unpriced = {pool for pool, supply in enumerate(problem.supplies) if not supply.price}
    levels = [job.level if job.request.charges or unpriced & job.fits.keys() else problem.levels for job in jobs]
    for index in reversed(indices):
        for other in jobs[index].predecessors:
            levels[other] = min(levels[other], levels[index])

    def urgency(index: int) -> tuple[int, bool, int, int, int]:
        job = jobs[index]
        return levels[index], due[index] - job.release - job.duration > NOISE, due[index], job.level, job.area

    for _, group in groupby(predecessors_first(problem, sorted(indices, key=urgency)), levels.__getitem__):
        order = list(group)
        for index in order:
            draft.keep_approved(index)
        for index in order:
            # A predecessor that had to move has its place only now.
            draft.keep_approved(index)
            draft.add(index, wanted[index], budget, due[index])
    return draft


def cannot_be_sooner(draft: Draft) -> bool:
    """Whether every job runs just as it would on empty pools."""
    for index, job in enumerate(draft.problem.jobs):
        for number, booking in enumerate(sorted(draft.bookings_of(index))):
            working = draft.problem.supplies[booking.pool].clock.working
            first = working(min(fit.earliest for fit in job.fits.values()))
            if working(booking.start) > first + number // job.side_by_side * job.duration:
                return False
    return True


def every_schedule(problem: Problem, wanted: Sequence[int], budget: Budget) -> list[Draft] | None:
    """The drafts from every order of the wanted runs, among which is the best. None if there are too many."""
    if sum(wanted) > _MOST_RUNS_IN_EVERY_ORDER or problem.has_periods or not budget.left:
        return None
    drafts, seen = [Draft(problem)], set()
    choices = [(index, pool) for index, runs in enumerate(wanted) if runs for pool in problem.jobs[index].fits]
    for draft in drafts:
        for index, pool in choices:
            run = Run(index, draft.runs[index])
            if run.number < wanted[index] and (booking := draft.soonest(run, budget, pool)):
                longer = frozenset([*draft, booking])
                drafts += [] if longer in seen else [Draft(problem, sorted(longer))]
                seen.add(longer)
        if len(drafts) > _MOST_DRAFTS:
            return None
    return drafts


def pack(problem: Problem, wanted: Sequence[int], budget: Budget) -> Draft | None:
    """A draft with exactly the wanted runs of each job, if placing the most urgent first gives one."""
    budget.spend_steps(30 * len(wanted))
    for order in urgency_orders(problem, wanted):
        for _ in range(_PACKING_ATTEMPTS):
            draft = Draft(problem)
            stuck = next((at for at, index in enumerate(order) if not draft.add(index, wanted[index], budget)), None)
            if stuck is None:
                return draft
            if not budget.left:
                break
            order = _promoted(problem, order, stuck)
    return None


def _promoted(problem: Problem, order: list[int], position: int) -> list[int]:
    """Moves the job that found no gap forward, with what it comes after."""
    moved = set(problem.with_ancestors([order[position]]))
    kept = position * 2 // 3
    return order[:kept] + sorted(order[kept:], key=lambda index: index not in moved)


def admit_by_priority(draft: Draft, budget: Budget) -> Draft:
    """Admits runs by priority, the smallest first, and packs them again by urgency whenever one finds no gap.

    Unlike in a greedy order, a run of high priority then gives way in time to a more urgent one of low priority.
    """
    problem = draft.problem
    queues: list[list[int]] = [[] for _ in range(problem.levels)]
    for index in smallest_first(problem):
        queues[problem.jobs[index].level].append(index)
    for level, queue in enumerate(queues):
        share = budget.share(1 if level == problem.levels - 1 else 0.5)
        if len(queue) > _LONG_QUEUE:
            draft = _admit_in_bulk(draft, level, queue, share)
        for index in queue:
            draft = _admit(draft, index, share)
    return draft.fill(smallest_first(problem), budget)


def _admit_in_bulk(draft: Draft, level: int, queue: list[int], budget: Budget) -> Draft:
    """Bisects for the longest start of the queue that, placed by urgency, costs the higher levels nothing."""
    problem, best = draft.problem, draft
    low, high, length = 0, len(queue) + 1, len(queue)
    while high - low > 1 and budget.left:
        wanted = list(draft.runs)
        for index in problem.with_ancestors(queue[:length]):
            wanted[index] = problem.jobs[index].most_runs
        attempt = Draft(problem)
        for index in next(urgency_orders(problem, wanted)):
            attempt.add(index, wanted[index], budget)
        best = max(best, attempt, key=lambda each: each.counts)
        low, high = (length, high) if attempt.counts[:level] >= draft.counts[:level] else (low, length)
        length = (low + high) // 2
    return best


def _admit(draft: Draft, index: int, budget: Budget) -> Draft:
    job = draft.problem.jobs[index]
    while not draft.add(index, job.most_runs, budget) and budget.left:
        wanted = draft.runs_with(job.predecessors)
        wanted[index] += 1
        packed = pack(draft.problem, wanted, budget)
        if packed is None:
            break
        draft = packed
    return draft
