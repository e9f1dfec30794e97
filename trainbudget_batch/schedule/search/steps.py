"""The steps from requests to a checked schedule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trainbudget_batch import limits, progress
from trainbudget_batch.schedule.calendar import Calendar
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Relocate, Request, Resize, Schedule, Unscheduled

from .budget import Budget
from .check import require_valid
from .choose import choose_runs
from .draft import Draft
from .finish import finish_early, pay_least
from .fixes import FixSearch
from .greedy import place_in_one_pass
from .obstacles import Obstacles
from .problem import Problem
from .replan import replan
from .ticks import HOUR, NEVER, NOISE, near_hour, to_days, to_ticks, up_to_hour

# Shares of the time limit. The search for fixes gets all that is left.
_CHOOSING_SHARE = 0.5
_FINISHING_SHARE = 0.05
_REPLANNING_SHARE = 0.3


def plan_schedule(
    pools: Sequence[Pool],
    requests: Sequence[Request],
    *,
    time_limit: float = 20,
    resize: Resize | None = None,
    relocate: Relocate | None = None,
    now: float = 0,
    is_unchanged: bool = False,
    calendar: Calendar | None = None,
    currency: str = "",
) -> Schedule:
    """Schedules as many runs as it can, priority by priority. Given `resize`, it says what would help the others.

    `time_limit` is in deterministic seconds. Names are unique, those in `after` exist, and `after` has no cycle.
    Nothing new starts before `now`. `is_unchanged` says that the approved places were found for these very inputs.
    The reasons for leaving a run out give days by the `calendar`, and money in the `currency`.
    """
    runs = sum(request.runs for request in requests)
    progress.report(f"Placing {runs:,} runs")
    pools = _pausing_where_harmless(pools, requests, now)
    exact = rounded = Problem(pools, requests, now)
    # Rounding would shift a run's charge between the periods of a quota.
    if not (exact.has_periods or _is_in_whole_hours(exact)):
        rounded = Problem(pools, requests, now, whole_hours=True)
    budget, is_searched = Budget(time_limit), runs <= limits.SCHEDULED_RUNS
    choosing, finishing = budget.share(_CHOOSING_SHARE), budget.share(_FINISHING_SHARE)

    def search() -> tuple[Draft, bool]:
        chosen, optimal = choose_runs(exact, choosing)
        progress.report("Moving runs earlier")
        return (pay_least if exact.is_priced else finish_early)(chosen, finishing), optimal

    # Costs are compared at exact times, unless an approved schedule in whole hours is to be found again.
    priced = rounded if is_unchanged and _ends_as_approved(rounded) else exact
    if not is_searched:
        shown, optimal = place_in_one_pass(priced, is_unchanged), False
    elif is_unchanged or any(each.approved for each in requests):
        replanning = budget.share(_REPLANNING_SHARE)
        shown, optimal = replan(exact, priced if exact.is_priced else rounded, search, is_unchanged, replanning)
    else:
        shown, optimal = search()
    draft = shown if shown.problem is exact else Draft(exact, shown)
    if shown.problem is not rounded:
        shown = _in_whole_hours(draft, rounded) or draft
    placements = shown.placements()
    require_valid(pools, requests, placements, now)

    obstacles = Obstacles(draft, calendar or Calendar(), currency, names_rivals=is_searched)
    placed = {(run.name, run.run) for run in placements}
    lacking = ((at, each) for each in requests if not draft.is_complete(at := exact.indices[each.name]))
    left_out = {at: Unscheduled(each.name, 0, obstacles.reason(at), bool(each.blocked)) for at, each in lacking}
    if resize and is_searched:
        FixSearch(draft, resize, relocate, choosing, budget).add_fixes(left_out)
    unscheduled = tuple(
        replace(each, run=number)
        for index, each in left_out.items()
        for number in exact.jobs[index].request.waiting_numbers
        if (each.name, number) not in placed
    )
    optimal = optimal or draft.counts == exact.most_by_level
    return Schedule(placements, unscheduled, optimal, tuple(_overbooked(exact)), pools)


def _pausing_where_harmless(pools: Sequence[Pool], requests: Sequence[Request], now: float) -> tuple[Pool, ...]:
    """Runs pause while their pool is stopped. If one would then miss its deadline, they take overflow instead."""

    def runs_in_time(pools: dict[str, Pool]) -> tuple[int, list[int]]:
        problem = Problem(list(pools.values()), requests, now)
        deadlines = {request.name: request.deadline_days or math.inf for request in requests}
        return sum(run.end_day <= deadlines[run.name] for run in problem.started), problem.most_by_level

    stopping = {pool.name: pool for pool in pools if pool.pauses and pool.overflow_price is not None}
    best = {pool.name: pool.without_pauses() if pool.name in stopping else pool for pool in pools}
    for name in sorted(stopping):
        pausing = best | {name: stopping[name]}
        best = max(pausing, best, key=runs_in_time)
    return tuple(best.values())


def _is_in_whole_hours(problem: Problem) -> bool:
    times = [time for job in problem.jobs for time in (job.release, job.duration)]
    return not any(time % HOUR for time in (*times, *(near_hour(to_ticks(run.end_day)) for run in problem.started)))


def _in_whole_hours(exact: Draft, rounded: Problem) -> Draft | None:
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


def _ends_as_approved(problem: Problem) -> bool:
    """Whether there are approved runs, and each would end where it was approved to."""
    errors = [
        problem.supplies[pool].clock.end_of(max(start, job.release), job.duration) - to_ticks(run.end_day)
        for job in problem.jobs
        for (start, pool), run in zip(job.approved, job.request.approved, strict=False)
        if pool is not None
    ]
    return bool(errors) and max(map(abs, errors)) <= NOISE


def _overbooked(problem: Problem) -> Iterator[tuple[str, float]]:
    for supply in (supply for supply in problem.supplies if not supply.price):
        starts = [start for start, end, free in supply.free_spans(problem.now) if free < 0 and end - start > NOISE]
        if starts:
            yield supply.pool.name, to_days(supply.clock.start_at(starts[0]))
