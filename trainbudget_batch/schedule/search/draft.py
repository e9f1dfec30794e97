"""A schedule under construction."""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from trainbudget_batch.schedule.records import Placement, Quota

from .budget import Budget
from .occupancy import Hold, Occupancy
from .problem import Job, Problem, last_day
from .ticks import NOISE, near_hour, to_days, to_ticks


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
        self.charged: dict[tuple[Quota, int | None], float] = {}
        """By quota and the number of its period. None stands for the total."""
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

    def hold_of(self, booking: Booking) -> Hold:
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
            if self.charged.get((quota, None), 0) + runs * charge > quota.room:
                return quota
        return None

    def full_period(self, index: int, pool: int, start: int) -> tuple[Quota, int, int] | None:
        """A quota and period that a run would exceed, and the next start at which it would not. In working time."""
        job = self.problem.jobs[index]
        for quota, charge in job.period_charges:
            for period, share, end in self._shares(quota, pool, start, job.duration):
                room = quota.limit - quota.periods[period][2] - self.charged.get((quota, period), 0)
                if charge * share > max(0, room) + quota.limit * 1e-9:
                    later = near_hour(end - int(max(0, room) / charge * job.duration))
                    return quota, period, max(start + NOISE, later)
        return None

    def start_within_quotas(self, index: int, pool: int, start: int) -> int:
        """The first working time from `start` at which a run exceeds no period of a quota."""
        while full := self.full_period(index, pool, start):
            start = full[2]
        return start

    def keeps_periods(self, booking: Booking) -> bool:
        return not self.full_period(booking.job, booking.pool, self.hold_of(booking)[0])

    def first_gap(
        self, index: int, pool: int, ready: int, budget: Budget, within: tuple[Occupancy, int] | None = None
    ) -> Booking | None:
        """`within` is another occupancy than the pool's own, with what the run needs of it."""
        job, calendar = self.problem.jobs[index], self.problem.supplies[pool].calendar
        option = job.options[pool]
        occupancy, amount = within or (self.occupancy[pool], option.nodes)
        first = calendar.working(max(ready, option.earliest))
        while (
            start := occupancy.first_gap(amount, job.duration, first, option.latest_working_end, budget)
        ) is not None:
            if not job.period_charges or (first := self.start_within_quotas(index, pool, start)) == start:
                return Booking(calendar.start_at(start), index, pool)
        return None

    def hold(self, booking: Booking, sign: int) -> None:
        start, end, nodes = self.hold_of(booking)
        self.occupancy[booking.pool].hold(start, end, sign * nodes)

    def book(self, booking: Booking) -> None:
        self.hold(booking, 1)
        self._record(booking)

    def cancel(self, booking: Booking) -> None:
        self.hold(booking, -1)
        self._charge(booking, -1)
        self.bookings.remove(booking)
        self.runs[booking.job] -= 1
        self.finish[booking.job] = max(map(self.end, self.bookings_of(booking.job)), default=0)

    def has_room(self, index: int) -> bool:
        return self.runs[index] < self.problem.jobs[index].most_runs and not self.exceeded_quota(index)

    def keep(self, index: int, place: tuple[int, int | None], ready: int, budget: Budget) -> None:
        """Books a run in its approved place, if it still fits there."""
        start, pool = place
        if pool is not None and self.has_room(index):
            gap = self.first_gap(index, pool, max(start, ready), budget)
            if gap and is_at(gap, place):
                self.book(gap)

    def vacant_places(self, index: int) -> list[tuple[int, int | None]]:
        """The job's approved places for which no booking stands yet."""
        job = self.problem.jobs[index]
        paired = {at for _, at in pair(job, self.bookings_of(index))} if job.approved else ()
        return [place for at, place in enumerate(job.approved) if at not in paired]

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

    def by_job(self) -> dict[int, list[Booking]]:
        found: dict[int, list[Booking]] = {}
        for booking in self.bookings:
            found.setdefault(booking.job, []).append(booking)
        return found

    def stability(self) -> tuple[list[int], list[int]]:
        """Larger is better: the counts, then how little has changed since the approved schedule."""
        approved: dict[int, list[Booking]] = {at: [] for at, job in enumerate(self.problem.jobs) if job.approved}
        return self.counts(), stability_of(self.problem, approved | self.by_job())

    def levels_with_moves(self) -> set[int]:
        """The priorities at which an approved run has moved or lost its place."""
        by_job = self.by_job()
        return {
            job.level
            for index, job in enumerate(self.problem.jobs)
            if job.approved and stability_of(self.problem, {index: by_job.get(index, [])})[0] < 2 * len(job.approved)
        }

    def placements(self) -> tuple[Placement, ...]:
        """With the started runs. A run keeps the number that it was approved under."""
        placements = list(self.problem.started)
        for index, bookings in self.by_job().items():
            job = self.problem.jobs[index]
            request = job.request
            approved_numbers = {run.run for run in request.approved}
            new_numbers = (number for number in request.waiting_numbers if number not in approved_numbers)
            for booking, at in pair(job, bookings):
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
        self._charge(booking, 1)

    def _charge(self, booking: Booking, sign: int) -> None:
        job = self.problem.jobs[booking.job]
        for quota, charge in job.request.charges:
            shares = self._shares(quota, booking.pool, self.hold_of(booking)[0], job.duration) if quota.periods else ()
            for period, share, _ in ((None, 1.0, 0), *shares):
                self.charged[quota, period] = self.charged.get((quota, period), 0) + sign * charge * share

    def _shares(self, quota: Quota, pool: int, start: int, duration: int) -> Iterator[tuple[int, float, int]]:
        """Each period that a run touches, the share of the run that is in it, and its end. In working time."""
        working = self.problem.supplies[pool].calendar.working
        for period, (first_day, end_day, _) in enumerate(quota.periods):
            end = working(to_ticks(end_day))
            if (overlap := min(start + duration, end) - max(start, working(to_ticks(first_day)))) > NOISE:
                yield period, overlap / duration, end


def pair(job: Job, bookings: Sequence[Booking]) -> list[tuple[Booking, int | None]]:
    """A job's bookings, with the approved run that each stands for: the one in the same place, or else the next."""
    if len(job.approved) <= len(bookings) == 1:
        return [(bookings[0], 0 if job.approved else None)]
    places: dict[tuple[int, int | None], list[int]] = {}
    for at, place in reversed(list(enumerate(job.approved))):
        places.setdefault(place, []).append(at)
    kept: list[tuple[Booking, int | None]] = []
    moved = []
    starts = sorted(start for start, _ in places)
    for booking in sorted(bookings):
        near = starts[bisect_left(starts, booking.start - NOISE) : bisect_right(starts, booking.start + NOISE)]
        if same := next(filter(None, (places.get((start, booking.pool)) for start in near)), None):
            kept.append((booking, same.pop()))
        else:
            moved.append(booking)
    rest = iter(sorted(at for numbers in places.values() for at in numbers))
    return kept + [(booking, next(rest, None)) for booking in moved]


def stability_of(problem: Problem, by_job: dict[int, list[Booking]]) -> list[int]:
    """Three figures for each priority of the approved jobs, the highest first. Larger is better.

    They are the runs that are scheduled plus those that have not moved, the runs that are scheduled, and minus the
    distance moved. So a run never moves, or moves further, to spare one of lower priority.
    """
    totals: dict[int, list[int]] = {}
    for index, bookings in by_job.items():
        job = problem.jobs[index]
        if job.approved:
            total = totals.setdefault(job.level, [0, 0, 0])
            for booking, at in pair(job, bookings):
                if at is not None:
                    total[0] += 1 + is_at(booking, job.approved[at])
                    total[1] += 1
                    total[2] -= abs(booking.start - job.approved[at][0])
    return [figure for level in sorted(totals) for figure in totals[level]]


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
