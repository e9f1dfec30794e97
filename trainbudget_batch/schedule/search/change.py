"""One attempt at a better draft: runs are taken out and placed again, and all of it can be undone."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, pairwise
from random import Random
from typing import NamedTuple

from .budget import Budget
from .draft import Booking, Draft, Run
from .ticks import NEVER, NOISE

_STEPS_PER_BOOKING = 170


class Score(NamedTuple):
    """The goals of a schedule in their order. Larger is better."""

    counts: list[int]
    patience: int
    """Less the runs that start before their pool arrives, though no deadline forces them to."""
    saving: int
    stability: list[int]
    last_end: int
    ends: list[int]


class Place(NamedTuple):
    booking: Booking
    lacking: int
    """In GPU-ticks. They are overflow where the pool has a price for it, and otherwise other runs have to leave."""
    cost: int


class Change:
    def __init__(self, draft: Draft, due: Sequence[int], budget: Budget) -> None:
        """`due` says when jobs have to end for the sake of those after them."""
        self._draft, self._jobs, self._due, self._budget = draft, draft.problem.jobs, due, budget
        self._counts_before, self._last_end_before = draft.counts[:], max(draft.finish, default=0)
        self._old: list[Booking] = []
        self._new: dict[Run, Booking] = {}
        self._saving = 0
        self.waiting: list[Run] = []
        """The runs to place, in this order."""

    def take_out(self, bookings: Iterable[Booking]) -> None:
        for booking in bookings:
            self._draft.cancel(booking)
            self._saving += self._added_cost(booking)
            self._budget.spend_steps(_STEPS_PER_BOOKING)
            if self._new.pop(booking.run, None) is None:
                self._old.append(booking)
            self.waiting.append(booking.run)

    def put_off(self, bookings: Iterable[Booking], random: Random) -> None:
        """Moves each to a later place, the last first, so that the runs before it may end just in time."""
        for booking in sorted(bookings, reverse=True):
            self.take_out([booking])
            found = [each for each in self._usable_places(self.waiting.pop()) if each.booking.start >= booking.start]
            cheapest = min((each.cost for each in found), default=0) + self._draft.problem.cost_noise
            found = [each for each in found if each.cost <= cheapest] if random.random() < 0.7 else found
            self._book(max((each.booking for each in found), default=booking))

    def keep_approved(self) -> None:
        """Books the waiting runs whose approved places are free."""
        for run in self.waiting:
            if booking := self._draft.approved_booking(run):
                self._book(booking)
        self.waiting = [run for run in self.waiting if run not in self._new]

    def place_waiting(self, random: Random | None = None, evictions: int = 0) -> None:
        """Each run gets its best place, or is left out. So many that have none may take the place of others."""
        while self.waiting:
            run = self.waiting.pop(0)
            before = self._jobs[run.job].predecessors
            if self._draft.ready_time(run.job) is None and any(other.job in before for other in self.waiting):
                self.waiting = sorted([run, *self.waiting], key=lambda other: other.job not in before)
            elif booking := self._best_place(run, random):
                self._book(booking)
            elif followers := self._draft.followers_of(run.job):
                self.waiting.insert(0, run)
                self.take_out(followers)
            elif random and evictions:
                evictions -= 1
                self.force(run, random)

    def force(self, run: Run, random: Random) -> bool:
        """Books a run in a random place, more often a near or a roomy one, and takes out the runs in its way."""
        draft, found = self._draft, self._places(run)
        if not found:
            return False
        found.sort(key=random.choice([self._distance, lambda place: (place.lacking, random.random())]))
        booking = found[int(len(found) * random.random() ** 3)].booking
        while not draft.has_room_for(booking):
            if not (rivals := self._in_way_of(booking)):
                return False
            self.take_out([max(rivals, key=lambda each: random.random() - draft.is_as_approved(each) / 2)])
        if draft.ready_time(run.job) is not None:
            self._book(booking)
        return run in self._new

    def scores(self, goal: list[int]) -> tuple[Score, Score]:
        """Before and after, of the runs that have changed. Counts above the `goal` are worth no move."""
        draft = self._draft
        saving = self._saving if abs(self._saving) > draft.problem.cost_noise else 0
        return (
            self._score(self._old, min(self._counts_before, goal), 0, self._last_end_before),
            self._score(self._new.values(), min(draft.counts[:], goal), saving, max(draft.finish, default=0)),
        )

    def undo(self) -> None:
        for booking in self._new.values():
            self._draft.cancel(booking)
        for booking in self._old:
            self._draft.book(booking)

    def _score(self, bookings: Collection[Booking], counts: list[int], saving: int, last_end: int) -> Score:
        draft, problem = self._draft, self._draft.problem
        patience, ends = 0, [0] * problem.levels
        for each in bookings:
            patience -= each.start + NOISE < problem.earliest_start(each.job, each.pool, self._due[each.job])
            ends[self._jobs[each.job].level] -= draft.end(each)
        return Score(counts, patience, saving, draft.stability(bookings), -last_end, ends)

    def _book(self, booking: Booking) -> None:
        self._saving -= self._added_cost(booking)
        self._budget.spend_steps(_STEPS_PER_BOOKING)
        self._draft.book(booking)
        self._new[booking.run] = booking

    def _added_cost(self, booking: Booking) -> int:
        """What a booking that is not in the draft would add to its cost."""
        price, free = self._draft.problem.supplies[booking.pool].price, self._draft.free[booking.pool]
        start, end, gpus = self._draft.hold_of(booking)
        return price and price * _Shortfall(free.steps(start, end), gpus, self._budget).until(end)

    def _places(self, run: Run) -> list[Place]:
        """Those worth trying, between the runs that it is tied to. The cheapest and the nearest are among them."""
        draft, problem, job, due = self._draft, self._draft.problem, self._jobs[run.job], self._due[run.job]
        if (ready := draft.ready_time(run.job)) is None:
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
            shortfall = _Shortfall(draft.free[pool].steps(first, last + job.duration), fit.gpus, self._budget)
            just_in_time = min(last, clock.working(due) - job.duration) - NOISE
            starts = {first, just_in_time, clock.working(wished), *shortfall.turning_points(job.duration)}
            if problem.has_periods:
                starts |= {draft.start_within_quotas(run.job, pool, start) for start in starts}
            self._budget.spend_steps(20 * len(starts))
            for start in sorted(start for start in starts if first <= start <= last):
                lacking = shortfall.until(start + job.duration) - shortfall.until(start)
                found.append(Place(Booking(clock.start_at(start), pool, *run), lacking, price * lacking))
        return found

    def _usable_places(self, run: Run) -> list[Place]:
        """Those that no other run has to leave for it."""
        tolerance = NOISE * self._jobs[run.job].request.gpu_count
        found = [each for each in self._places(run) if each.cost or each.lacking <= tolerance]
        return [each for each in found if self._draft.has_room_for(each.booking)]

    def _distance(self, place: Place) -> tuple[int, float]:
        """From the approved place, or else from day 0."""
        start, pool = self._draft.approved_place(place.booking.run) or (0, None)
        return abs(place.booking.start - start), place.booking.pool != pool

    def _best_place(self, run: Run, random: Random | None) -> Booking | None:
        """In time for what comes after it, then the cheapest, then the nearest.

        With overflow, the best schedule may need a run in a place that is worse for it, so some choices are random.
        """
        draft, due = self._draft, self._due[run.job]
        found = self._usable_places(run)
        found = [each for each in found if draft.end(each.booking) <= due] or found
        if found and random and draft.problem.is_priced and random.random() * (len(self._old) + 2) < 1:
            return random.choice(found).booking
        cheapest = min((each.cost for each in found), default=0) + draft.problem.cost_noise
        return min((each for each in found if each.cost <= cheapest), key=self._distance).booking if found else None

    def _in_way_of(self, booking: Booking) -> list[Booking]:
        """The runs that hold its pool when that is full, or else those that share a quota with it."""
        draft = self._draft
        others = [each for each in draft if each.run not in self._new]
        self._budget.spend_steps(8 * len(others))
        if not draft.problem.supplies[booking.pool].price and (time := draft.shortage_end(booking)):
            holds = ((each, draft.hold_of(each)) for each in others if each.pool == booking.pool)
            return [each for each, (start, end, _) in holds if start < time <= end]
        quotas = dict(self._jobs[booking.job].request.charges).keys()
        return [each for each in others if quotas & dict(self._jobs[each.job].request.charges)]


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
