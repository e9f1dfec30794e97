"""A schedule under construction."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

from .budget import Budget
from .occupancy import Occupancy
from .problem import Problem, last_day
from .ticks import NOISE, to_days
from .values import Placement, Quota


class Booking(NamedTuple):
    start: int
    job: int
    pool: int


class Draft:
    def __init__(self, problem: Problem, bookings: Iterable[Booking] = ()) -> None:
        """`bookings` are taken as they are, and must be valid together."""
        self.problem = problem
        self.bookings: list[Booking] = []
        self.runs = [0] * len(problem.jobs)
        self.charged: dict[Quota, float] = {}
        self.finish = [0] * len(problem.jobs)
        """When each job's last booking ends."""
        held = [list(supply.taken) for supply in problem.supplies]
        for booking in bookings:
            self._record(booking)
            held[booking.pool].append(self.hold_of(booking))
        self.occupancy = [Occupancy(pool.usable_nodes, runs) for pool, runs in zip(problem.pools, held, strict=True)]

    def copy(self) -> "Draft":
        other = copy.copy(self)
        other.bookings, other.runs, other.finish = self.bookings[:], self.runs[:], self.finish[:]
        other.charged, other.occupancy = dict(self.charged), [each.copy() for each in self.occupancy]
        return other

    def end(self, booking: Booking) -> int:
        calendar, duration = self.problem.supplies[booking.pool].calendar, self.problem.jobs[booking.job].duration
        return calendar.end_of(booking.start, duration) if calendar.pauses else booking.start + duration

    def hold_of(self, booking: Booking) -> tuple[int, int, int]:
        """Its start and end in the pool's working time, and its nodes."""
        job, start = self.problem.jobs[booking.job], self.problem.supplies[booking.pool].calendar.working(booking.start)
        return start, start + job.duration, job.options[booking.pool].nodes

    def is_complete(self, index: int) -> bool:
        return self.runs[index] == self.problem.jobs[index].request.runs

    def ready_time(self, index: int) -> int | None:
        """When the job may start; None while a predecessor lacks a run."""
        job = self.problem.jobs[index]
        ready = job.release
        for other in job.predecessors:
            if not self.is_complete(other):
                return None
            ready = max(ready, self.finish[other])
        return ready

    def exceeded_quota(self, index: int, runs: int = 1) -> Quota | None:
        """A quota that has no room for that many more runs of the job."""
        for quota, charge in self.problem.jobs[index].request.charges:
            if self.charged.get(quota, 0) + runs * charge > quota.room:
                return quota
        return None

    def first_gap(self, index: int, pool: int, ready: int, budget: Budget) -> Booking | None:
        job, calendar = self.problem.jobs[index], self.problem.supplies[pool].calendar
        option = job.options[pool]
        first = calendar.working(max(ready, option.earliest))
        start = self.occupancy[pool].first_gap(option.nodes, job.duration, first, option.latest_working_end, budget)
        return None if start is None else Booking(calendar.start_at(start), index, pool)

    def book(self, booking: Booking) -> None:
        self.occupancy[booking.pool].hold(*self.hold_of(booking))
        self._record(booking)

    def cancel(self, booking: Booking) -> None:
        start, end, nodes = self.hold_of(booking)
        self.occupancy[booking.pool].hold(start, end, -nodes)
        self.bookings.remove(booking)
        self.runs[booking.job] -= 1
        self.finish[booking.job] = max(map(self.end, self.bookings_of(booking.job)), default=0)
        for quota, charge in self.problem.jobs[booking.job].request.charges:
            self.charged[quota] -= charge

    def bookings_of(self, index: int) -> list[Booking]:
        return [each for each in self.bookings if each.job == index] if self.runs[index] else []

    def add(self, index: int, up_to: int, budget: Budget, only_pool: int | None = None, not_before: int = 0) -> bool:
        """Adds runs of a job, each as early as it fits, and says whether the job then has `up_to`."""
        job = self.problem.jobs[index]
        budget.spend_steps(10 + 3 * len(job.predecessors))
        ready = self.ready_time(index)
        pools = [pool for pool in job.options if only_pool in (None, pool)]
        while ready is not None and self.runs[index] < up_to and not self.exceeded_quota(index):
            gaps = [gap for pool in pools if (gap := self.first_gap(index, pool, max(ready, not_before), budget))]
            if not gaps:
                break
            self.book(min(gaps))
            # An identical run cannot fit sooner than this one did.
            ready = min(gaps).start
        return self.runs[index] >= up_to

    def fill(self, order: Iterable[int], budget: Budget) -> "Draft":
        for index in order:
            self.add(index, self.problem.jobs[index].most_runs, budget)
        return self

    def counts(self) -> list[int]:
        return self.problem.by_level(self.runs)

    def lateness(self) -> tuple[int, list[int]]:
        """The last end, then the sum of the ends of each priority, the highest first."""
        sums = [0] * self.problem.levels
        for booking in self.bookings:
            sums[self.problem.jobs[booking.job].level] += self.end(booking)
        return max(map(self.end, self.bookings), default=0), sums

    def merit(self) -> tuple[list[int], int, int]:
        last_end, sums_of_ends = self.lateness()
        return self.counts(), -last_end, -sum(sums_of_ends)

    def pairs(self) -> dict[int, list[tuple[Booking, int | None]]]:
        """Each job's bookings, with the approved run that each stands for: one in the same place, else the next."""
        by_job: dict[int, list[Booking]] = {}
        for booking in sorted(self.bookings):
            by_job.setdefault(booking.job, []).append(booking)
        pairs: dict[int, list[tuple[Booking, int | None]]] = {}
        for index, bookings in by_job.items():
            unpaired = dict(enumerate(self.problem.jobs[index].approved))
            own, moved = pairs.setdefault(index, []), []
            for booking in bookings:
                same = next((at for at, place in unpaired.items() if is_at(booking, place)), None)
                if same is None:
                    moved.append(booking)
                else:
                    own.append((booking, same))
                    del unpaired[same]
            rest = iter(unpaired)
            own += [(booking, next(rest, None)) for booking in moved]
        return pairs

    def placements(self) -> tuple[Placement, ...]:
        """With the started runs. A run keeps the number that it was approved under."""
        placements = list(self.problem.started)
        for index, pairs in self.pairs().items():
            job = self.problem.jobs[index]
            request = job.request
            approved_numbers = {run.run for run in request.approved}
            new_numbers = (number for number in request.waiting_numbers if number not in approved_numbers)
            for booking, at in pairs:
                pool = self.problem.pools[booking.pool]
                number = next(new_numbers) if at is None else request.approved[at].run
                held = job.options[booking.pool].nodes * pool.gpus_per_node
                # Float noise must not show as an end after the deadline.
                days = to_days(booking.start), float(min(to_days(self.end(booking)), last_day(request, pool)))
                if at is not None and is_at(booking, job.approved[at]):
                    days = request.approved[at].start_day, days[1]
                placements.append(Placement(request.name, number, request.team, pool.name, held, *days))
        return tuple(sorted(placements, key=lambda placement: (placement.start_day, placement.name, placement.run)))

    def _record(self, booking: Booking) -> None:
        self.bookings.append(booking)
        self.runs[booking.job] += 1
        self.finish[booking.job] = max(self.finish[booking.job], self.end(booking))
        for quota, charge in self.problem.jobs[booking.job].request.charges:
            self.charged[quota] = self.charged.get(quota, 0) + charge


def is_at(booking: Booking, place: tuple[int, int | None]) -> bool:
    return booking.pool == place[1] and abs(booking.start - place[0]) <= NOISE


def replay(problem: Problem, bookings: Iterable[Booking], budget: Budget, keeps_starts: bool = False) -> Draft | None:
    """The same runs on the same pools in the same order, at this problem's times. None if one no longer fits."""
    draft = Draft(problem)
    for start, index, pool in sorted(bookings):
        not_before = start if keeps_starts and problem.jobs[index].approved else 0
        if not draft.add(index, draft.runs[index] + 1, budget, pool, not_before):
            return None
    return draft
