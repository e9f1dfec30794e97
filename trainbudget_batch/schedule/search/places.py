"""The places that are worth trying for a run, each with the GPUs that it would lack there."""

from bisect import bisect_right
from itertools import accumulate, pairwise
from typing import NamedTuple

from .budget import Budget
from .draft import Booking, Draft, Run
from .ticks import NEVER, NOISE


class Place(NamedTuple):
    booking: Booking
    lacking: int
    """In GPU-ticks. They are overflow where the pool has a price for it, and otherwise other runs have to leave."""
    cost: int


def places(draft: Draft, run: Run, due: int, budget: Budget) -> list[Place]:
    """Between the runs that it is tied to. The cheapest, and the nearest to its approved place, are among them."""
    problem, job, ready = draft.problem, draft.problem.jobs[run.job], draft.ready_time(run.job)
    if ready is None:
        return []
    needed_by = min((each.start for each in draft.followers_of(run.job)), default=NEVER)
    wished, _ = draft.approved_place(run) or (0, None)
    found = []
    for pool, fit in job.fits.items():
        clock, price = problem.supplies[pool].clock, problem.supplies[pool].price
        first = clock.working(max(ready, problem.earliest_start(run.job, pool, due)))
        last = min(clock.working(needed_by) + NOISE, fit.latest_working_end) - job.duration
        if first > last:
            continue
        shortfall = _Shortfall(draft.free[pool].steps(first, last + job.duration), fit.gpus, budget)
        just_in_time = min(last, clock.working(due) - job.duration) - NOISE
        starts = {first, just_in_time, clock.working(wished), *shortfall.turning_points(job.duration)}
        if problem.has_periods:
            starts |= {draft.start_within_quotas(run.job, pool, start) for start in starts}
        budget.spend_steps(20 * len(starts))
        for start in sorted(start for start in starts if first <= start <= last):
            lacking = shortfall.until(start + job.duration) - shortfall.until(start)
            found.append(Place(Booking(clock.start_at(start), pool, *run), lacking, price * lacking))
    return found


def added_cost(draft: Draft, booking: Booking, budget: Budget) -> int:
    """What a booking that is not in the draft would add to its cost."""
    price, (start, end, gpus) = draft.problem.supplies[booking.pool].price, draft.hold_of(booking)
    return price and price * _Shortfall(draft.free[booking.pool].steps(start, end), gpus, budget).until(end)


class _Shortfall:
    """The GPUs that one more run would lack, over a span of time."""

    def __init__(self, steps: list[tuple[int, int]], gpus: int, budget: Budget) -> None:
        budget.spend_steps(60 + 4 * len(steps))
        self._times: list[int] = []
        self._lacking: list[int] = []
        for time, free in steps:
            lacking = 0 if free >= gpus else gpus if free <= 0 else gpus - free
            if not self._times or lacking != self._lacking[-1]:
                self._times.append(time)
                self._lacking.append(lacking)
        spans = zip(pairwise(self._times), self._lacking, strict=False)
        self._totals = [0, *accumulate((end - start) * lacking for (start, end), lacking in spans)]

    def until(self, time: int) -> int:
        """In GPU-ticks, from the start of the span."""
        at = bisect_right(self._times, time) - 1
        return self._totals[at] + (time - self._times[at]) * self._lacking[at]

    def turning_points(self, duration: int) -> list[int]:
        """The starts at which a run's cost can be least: it starts as the shortfall falls, or ends as it rises."""
        changes = zip(self._times[1:], pairwise(self._lacking), strict=True)
        return [time if after < before else time - duration for time, (before, after) in changes]
