"""What runs pay for the GPUs that their pool lacks, and where a run pays least."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

from .budget import Budget
from .draft import Booking, Draft
from .occupancy import Hold
from .problem import Problem
from .supply import free_gpus
from .ticks import NEVER, NOISE, to_ticks


class PricedDraft(Draft):
    """A draft that also tracks the real size of each pool with an overflow price. Costs are whole numbers."""

    def __init__(self, problem: Problem, bookings: Sequence[Booking] = ()) -> None:
        super().__init__(problem, bookings)
        held = [list(supply.started) for supply in problem.supplies]
        for booking in bookings:
            held[booking.pool].append(self._gpus_held(booking))
        self._free = {index: free_gpus(pool, held[index]) for index, pool in problem.priced.items()}
        # Free overflow has a token price, so that a run still waits for its pool.
        self._prices = {
            index: max(1, round((pool.overflow_price or 0) * 1e6)) for index, pool in problem.priced.items()
        }
        widest = max((job.request.gpu_count for job in problem.jobs if job.options), default=0)
        self.noise = NOISE * widest * max(self._prices.values(), default=0)
        """Costs that differ by no more than this are equal."""

    def hold(self, booking: Booking, sign: int) -> None:
        if booking.pool in self._free:
            start, end, gpus = self._gpus_held(booking)
            self._free[booking.pool].hold(start, end, sign * gpus)
        else:
            super().hold(booking, sign)

    def cost(self) -> int:
        return sum(
            self._prices[pool] * max(0, -free) * (end - start)
            for pool, gpus in self._free.items()
            for (start, free), (end, _) in pairwise(gpus.steps(0, NEVER))
        )

    def added_cost(self, booking: Booking, budget: Budget) -> int:
        """What a booking that is not in the draft would add to its cost."""
        if booking.pool not in self._free:
            return 0
        start, end, gpus = self._gpus_held(booking)
        return self._prices[booking.pool] * _Shortfall(self._free[booking.pool].steps(start, end), gpus, budget).until(
            end
        )

    def earliest_start(self, index: int, pool: int, due: int) -> int:
        """A run waits for its pool to arrive, unless it would then end after `due`."""
        job = self.problem.jobs[index]
        if pool in self._free:
            arrival = to_ticks(self.problem.priced[pool].first_day)
            if self.problem.supplies[pool].calendar.end_of(arrival, job.duration) <= due:
                return max(job.release, arrival)
        return job.options[pool].earliest

    def places(self, index: int, pool: int, ready: int, due: int, budget: Budget) -> list[tuple[int, Booking]]:
        """Places for a run from `ready` to `due`, each with its cost. The cheapest and the approved are among them."""
        job, calendar = self.problem.jobs[index], self.problem.supplies[pool].calendar
        first = calendar.working(ready)
        last = min(calendar.working(due) + NOISE, job.options[pool].latest_working_end) - job.duration
        if first > last:
            return []
        starts = {first, last - NOISE, *(calendar.working(start) for start, _ in job.approved)}
        if pool not in self._free:
            gaps = (self.first_gap(index, pool, max(ready, calendar.start_at(each)), budget) for each in sorted(starts))
            return [(0, gap) for gap in gaps if gap and calendar.working(gap.start) <= last]
        gpus = job.options[pool].nodes * self.problem.pools[pool].gpus_per_node
        shortfall = _Shortfall(self._free[pool].steps(first, last + job.duration), gpus, budget)
        starts.update(shortfall.turning_points(job.duration))
        if job.period_charges:
            starts = {self.start_within_quotas(index, pool, start) for start in starts}
        budget.spend_steps(20 * len(starts))
        price = self._prices[pool]
        return [
            (
                price * (shortfall.until(start + job.duration) - shortfall.until(start)),
                Booking(calendar.start_at(start), index, pool),
            )
            for start in sorted(starts)
            if first <= start <= last
        ]

    def add_soonest(
        self, index: int, pools: Iterable[int], not_before: int, due: int, budget: Budget
    ) -> Booking | None:
        """Adds a run in the first gap that ends by `due`. With no such gap, it takes overflow as early as it may."""
        job, ready = self.problem.jobs[index], self.ready_time(index)
        if ready is None or self.exceeded_quota(index):
            return None
        found = []
        for pool in pools:
            first = max(ready, not_before, self.earliest_start(index, pool, due))
            if gap := self.first_gap(index, pool, first, budget):
                found.append((self.end(gap) > due, self._prices.get(pool, 0), gap))
            if gap and pool in self._free:
                gpus = job.options[pool].nodes * self.problem.pools[pool].gpus_per_node
                if gap := self.first_gap(index, pool, first, budget, (self._free[pool], gpus)):
                    found.append((self.end(gap) > due, 0, gap))
        if not found:
            return None
        # A late run takes the earliest place, to give what comes after it the best chance.
        booking = min(found, key=lambda each: (each[0], 0 if each[0] else each[1], each[2]))[2]
        self.book(booking)
        return booking

    def _gpus_held(self, booking: Booking) -> Hold:
        start, end, nodes = self.hold_of(booking)
        return start, end, nodes * self.problem.pools[booking.pool].gpus_per_node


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
