"""A schedule under construction."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from trainbudget_batch.schedule.records import Placement, Quota

from .budget import Budget
from .occupancy import Hold, Occupancy
from .problem import Problem, last_day
from .ticks import NEVER, NOISE, near_hour, to_days


class Run(NamedTuple):
    job: int
    number: int
    """From 0. The job's first runs stand for its approved places, in their order."""


class Booking(NamedTuple):
    start: int
    pool: int
    job: int
    number: int

    @property
    def run(self) -> Run:
        return Run(self.job, self.number)


class Draft:
    def __init__(self, problem: Problem, bookings: Iterable[Booking] = ()) -> None:
        """`bookings` are taken as they are, and must be valid together."""
        self.problem = problem
        self.booked: dict[Run, Booking] = {}
        self.runs = [0] * len(problem.jobs)
        self.counts = [0] * problem.levels
        self.charged: dict[tuple[Quota, int | None], float] = {}
        """By quota and the number of its period. None stands for the total."""
        self.finish = [0] * len(problem.jobs)
        """When each job's last booking ends."""
        holds = [list(supply.holds) for supply in problem.supplies]
        for booking in bookings:
            holds[booking.pool].append(self._record(booking))
        self.free = list(map(Occupancy, holds))
        """The GPUs of each pool. What is below zero is overflow."""

    def __iter__(self) -> Iterator[Booking]:
        return iter(self.booked.values())

    def end(self, booking: Booking) -> int:
        clock, duration = self.problem.supplies[booking.pool].clock, self.problem.jobs[booking.job].duration
        return clock.end_of(booking.start, duration) if clock.pauses else booking.start + duration

    def hold_of(self, booking: Booking) -> Hold:
        """Its start and end in the pool's working time, and its GPUs."""
        job, start = self.problem.jobs[booking.job], self.problem.supplies[booking.pool].clock.working(booking.start)
        return start, start + job.duration, job.fits[booking.pool].gpus

    def bookings_of(self, index: int) -> list[Booking]:
        numbers = range(self.problem.jobs[index].request.runs)
        return [booking for number in numbers if (booking := self.booked.get(Run(index, number)))]

    def missing(self, index: int, up_to: int) -> list[Run]:
        """The runs that the job lacks of having so many."""
        runs = (Run(index, number) for number in range(up_to))
        return [run for run in runs if run not in self.booked][: max(0, up_to - self.runs[index])]

    def runs_with(self, indices: Iterable[int]) -> list[int]:
        """The runs of each job, with all the runs of these jobs and of what they come after."""
        whole = set(self.problem.with_ancestors(indices))
        return [job.request.runs if at in whole else self.runs[at] for at, job in enumerate(self.problem.jobs)]

    def is_complete(self, index: int) -> bool:
        return self.runs[index] == self.problem.jobs[index].request.runs

    def approved_place(self, run: Run) -> tuple[int, int | None] | None:
        approved = self.problem.jobs[run.job].approved
        return approved[run.number] if run.number < len(approved) else None

    def is_as_approved(self, booking: Booking) -> bool:
        place = self.approved_place(booking.run)
        return place is not None and booking.pool == place[1] and abs(booking.start - place[0]) <= NOISE

    def ready_time(self, index: int) -> int | None:
        """When the job may start; None while a predecessor lacks a run."""
        job = self.problem.jobs[index]
        if not all(map(self.is_complete, job.predecessors)):
            return None
        return max([job.release, *(self.finish[other] for other in job.predecessors)])

    def followers_of(self, index: int) -> list[Booking]:
        return [booking for other in self.problem.jobs[index].followers for booking in self.bookings_of(other)]

    def exceeded_quota(self, index: int, runs: int = 1) -> Quota | None:
        """A quota that has no room for that many more runs of the job."""
        for quota, charge in self.problem.jobs[index].request.charges:
            if self.charged.get((quota, None), 0) + runs * charge > quota.room:
                return quota
        return None

    def full_period(self, index: int, pool: int, start: int) -> tuple[Quota, int, int] | None:
        """A quota and period that a run would exceed, and the next start at which it would not. In working time."""
        job = self.problem.jobs[index]
        for quota, charge in job.request.charges:
            for period, share, end in self._shares(quota, pool, start, job.duration):
                room = max(0, quota.limit - quota.periods[period][2] - self.charged.get((quota, period), 0))
                if charge * share > room + quota.limit * 1e-9:
                    return quota, period, max(start + NOISE, near_hour(end - int(room / charge * job.duration)))
        return None

    def start_within_quotas(self, index: int, pool: int, start: int) -> int:
        """The first working time from `start` at which a run exceeds no period of a quota."""
        while full := self.full_period(index, pool, start):
            start = full[2]
        return start

    def shortage_end(self, booking: Booking) -> int | None:
        """When its pool last lacks GPUs for a new booking, in working time. Float noise at its edges is no overlap."""
        start, end, gpus = self.hold_of(booking)
        found = self.free[booking.pool].shortage_end(gpus, start + NOISE // 2, end - NOISE // 2)
        return found and min(found, end)

    def has_room_for(self, booking: Booking) -> bool:
        """In the pool and in the quotas."""
        if self.exceeded_quota(booking.job) or self.full_period(booking.job, booking.pool, self.hold_of(booking)[0]):
            return False
        return bool(self.problem.supplies[booking.pool].price) or not self.shortage_end(booking)

    def approved_booking(self, run: Run) -> Booking | None:
        """The run in its approved place, if it still fits there."""
        (start, pool), ready = self.approved_place(run) or (0, None), self.ready_time(run.job)
        if pool is None or ready is None:
            return None
        clock, fit = self.problem.supplies[pool].clock, self.problem.jobs[run.job].fits[pool]
        booking = Booking(clock.start_at(clock.working(max(start, ready, fit.earliest))), pool, *run)
        is_in_time = self.hold_of(booking)[1] <= fit.latest_working_end
        is_in_order = all(self.end(booking) <= each.start + NOISE for each in self.followers_of(run.job))
        fits = self.is_as_approved(booking) and is_in_time and is_in_order and self.has_room_for(booking)
        return booking if fits else None

    def soonest(
        self, run: Run, budget: Budget, pool: int | None = None, not_before: int = 0, due: int = 0
    ) -> Booking | None:
        """The run in the first gap that ends by `due`, or else in the cheapest overflow that does.

        A run that is late in any case takes the earliest place, to give what comes after it the best chance.
        """
        problem, job, ready = self.problem, self.problem.jobs[run.job], self.ready_time(run.job)
        if ready is None or self.exceeded_quota(run.job):
            return None
        found = []
        for each in job.fits if pool is None else [pool]:
            first = max(ready, not_before, problem.earliest_start(run.job, each, due))
            for price in {problem.supplies[each].price, 0} if due else [problem.supplies[each].price]:
                if gap := self._first_gap(run, each, first, budget, takes_overflow=price > 0):
                    found.append((price if self.end(gap) <= due else NEVER, gap))
        return min(found)[1] if found else None

    def _first_gap(self, run: Run, pool: int, ready: int, budget: Budget, takes_overflow: bool) -> Booking | None:
        job, clock = self.problem.jobs[run.job], self.problem.supplies[pool].clock
        fit, start = job.fits[pool], clock.working(ready)
        while True:
            if not takes_overflow:
                start = self.free[pool].first_gap(fit.gpus, job.duration, start, fit.latest_working_end, budget)
            if start + job.duration > fit.latest_working_end:
                return None
            if not self.full_period(run.job, pool, start):
                return Booking(clock.start_at(start), pool, *run)
            start = self.start_within_quotas(run.job, pool, start)

    def book(self, booking: Booking) -> None:
        self.free[booking.pool].hold(*self._record(booking))

    def cancel(self, booking: Booking) -> None:
        start, end, gpus = self._count(booking, -1)
        self.free[booking.pool].hold(start, end, -gpus)
        del self.booked[booking.run]
        if self.end(booking) == self.finish[booking.job]:
            self.finish[booking.job] = max(map(self.end, self.bookings_of(booking.job)), default=0)

    def keep_approved(self, index: int) -> None:
        for run in self.missing(index, len(self.problem.jobs[index].approved)):
            if booking := self.approved_booking(run):
                self.book(booking)

    def add(self, index: int, up_to: int, budget: Budget, due: int = 0) -> bool:
        """Adds runs of a job, each in its soonest place, and says whether the job then has `up_to`."""
        budget.spend_steps(10 + 3 * len(self.problem.jobs[index].predecessors))
        for run in self.missing(index, up_to):
            if (booking := self.soonest(run, budget, due=due)) is None:
                return False
            self.book(booking)
        return True

    def fill(self, order: Iterable[int], budget: Budget) -> "Draft":
        for index in order:
            self.add(index, self.problem.jobs[index].most_runs, budget)
        return self

    def cost(self) -> int:
        """Of the overflow."""
        return sum(
            supply.price * max(0, -free) * (end - start)
            for supply, gpus in zip(self.problem.supplies, self.free, strict=True)
            for (start, free), (end, _) in pairwise(gpus.steps(0, NEVER))
        )

    def lateness(self) -> tuple[int, list[int]]:
        """The last end, then the sum of the ends of each priority, the highest first."""
        sums = [0] * self.problem.levels
        for booking in self:
            sums[self.problem.jobs[booking.job].level] += self.end(booking)
        return max(self.finish, default=0), sums

    def merit(self) -> tuple[list[int], int, int]:
        last_end, sums_of_ends = self.lateness()
        return self.counts, -last_end, -sum(sums_of_ends)

    def stability(self, bookings: Iterable[Booking]) -> list[int]:
        """Three figures for each priority: the approved runs that have a place plus those that have not moved, the
        former alone, and less the distance moved. So a run never moves, or moves further, to spare a lower priority.
        """
        figures = [0] * 3 * self.problem.levels
        for booking in bookings:
            if approved := self.approved_place(booking.run):
                at = 3 * self.problem.jobs[booking.job].level
                figures[at] += 1 + self.is_as_approved(booking)
                figures[at + 1] += 1
                figures[at + 2] -= abs(booking.start - approved[0])
        return figures

    def placements(self) -> tuple[Placement, ...]:
        """With the started runs. A run keeps the number that it was approved under."""
        placements = list(self.problem.started)
        for index, job in enumerate(self.problem.jobs):
            request = job.request
            approved_numbers = {run.run for run in request.approved}
            new_numbers = (number for number in request.waiting_numbers if number not in approved_numbers)
            for booking in sorted(self.bookings_of(index)):
                pool, gpus = self.problem.pools[booking.pool], job.fits[booking.pool].gpus
                approved = request.approved[booking.number] if self.approved_place(booking.run) else None
                number = approved.run if approved else next(new_numbers)
                start = approved.start_day if approved and self.is_as_approved(booking) else to_days(booking.start)
                # Float noise must not show as an end after the deadline.
                end = float(min(to_days(self.end(booking)), last_day(request, pool)))
                placements.append(Placement(request.name, number, request.team, pool.name, gpus, start, end))
        return tuple(sorted(placements, key=lambda placement: (placement.start_day, placement.name, placement.run)))

    def _record(self, booking: Booking) -> Hold:
        self.booked[booking.run] = booking
        self.finish[booking.job] = max(self.finish[booking.job], self.end(booking))
        return self._count(booking, 1)

    def _count(self, booking: Booking, sign: int) -> Hold:
        """Adds the booking to the counts and the quotas, or takes it off."""
        job, hold = self.problem.jobs[booking.job], self.hold_of(booking)
        self.runs[booking.job] += sign
        self.counts[job.level] += sign
        for quota, charge in job.request.charges:
            for period, share, _ in ((None, 1.0, 0), *self._shares(quota, booking.pool, hold[0], job.duration)):
                self.charged[quota, period] = self.charged.get((quota, period), 0) + sign * charge * share
        return hold

    def _shares(self, quota: Quota, pool: int, start: int, duration: int) -> Iterator[tuple[int, float, int]]:
        """Each period that a run touches, the share of the run that is in it, and its end. In working time."""
        working_at = self.problem.supplies[pool].working_at
        for period, (first_day, end_day, _) in enumerate(quota.periods):
            end = working_at(end_day)
            if (overlap := min(start + duration, end) - max(start, working_at(first_day))) > NOISE:
                yield period, overlap / duration, end


def replay(problem: Problem, bookings: Iterable[Booking], budget: Budget, keeps_starts: bool = False) -> Draft | None:
    """The same runs on the same pools in the same order, at this problem's times. None if one no longer fits."""
    draft = Draft(problem)
    for booking in sorted(bookings):
        if (found := draft.soonest(booking.run, budget, booking.pool, booking.start if keeps_starts else 0)) is None:
            return None
        draft.book(found)
    return draft
