"""Moves the chosen runs to pay the least overflow: takes a few out, puts them back, and keeps what is better."""

import random
from collections.abc import Callable, Sequence

from .budget import Budget
from .draft import Booking, Draft, stability_of
from .orders import due_times
from .overflow import PricedDraft
from .ticks import NOISE

_MOST_TAKEN_OUT = 6
# The search ends after this many vain attempts for each run that can move.
_PATIENCE = 40
_STEPS_PER_RUN = 350

_Choose = Callable[[list[tuple[int, Booking]]], Booking]


class CheapestSearch:
    def __init__(self, chosen: Draft, budget: Budget) -> None:
        self.draft = PricedDraft(chosen.problem, chosen.bookings)
        self._problem, self._jobs, self._budget = chosen.problem, chosen.problem.jobs, budget
        self._random = random.Random(0)
        self._due = due_times(self._problem, chosen.runs)
        self._opens = {
            index: {pool: self.draft.earliest_start(index, pool, due) for pool in self._jobs[index].options}
            for index, due in self._due.items()
        }
        self._ready = {index: min(opens.values()) for index, opens in self._opens.items()}
        self._followers: dict[int, list[int]] = {index: [] for index in self._due}
        for index in self._due:
            for other in self._jobs[index].predecessors:
                self._followers[other].append(index)
        self._can_move = {index for index in self._due if self._slack(index) > NOISE or len(self._opens[index]) > 1}

    def cost_of_fixed_runs(self) -> int:
        """No schedule costs less."""
        return PricedDraft(
            self._problem, [each for each in self.draft.bookings if each.job not in self._can_move]
        ).cost()

    def run(self) -> PricedDraft:
        """The first order is tried whatever the budget."""
        jobs = self._jobs
        orders: list[Callable[[Booking], tuple[float, ...]]] = [
            lambda each: (self._slack(each.job) / jobs[each.job].area, jobs[each.job].level),
            lambda each: (self._due[each.job], jobs[each.job].level, jobs[each.job].area),
            lambda each: (-jobs[each.job].request.gpu_count, -jobs[each.job].duration),
        ]
        if self._is_best():
            return self.draft
        for order in orders:
            runs = sorted(self._movable(), key=order)
            # A run that cannot take overflow may find no place again, so the second try leaves those where they are.
            if not self._move(runs):
                self._move([each for each in runs if self._problem.priced.keys() & jobs[each.job].options])
            if self._budget.left < self._budget.seconds / 2:
                break
        self._move_each()
        failures = 0
        while self._budget.left and failures < _PATIENCE * len(runs := self._movable()) * (len(runs) > 1):
            choose = self._random.choice((self._cheapest, self._cheapest, self._any_cheapest, self._any))
            failures = 0 if self._move(self._neighbours(runs), choose) else failures + 1
        self._move_each()
        return self.draft

    def _is_best(self) -> bool:
        is_earliest = all(each.start == self._ready[each.job] for each in self._movable())
        return is_earliest and self.draft.cost() <= self.cost_of_fixed_runs() + self.draft.noise

    def _slack(self, index: int) -> int:
        return self._due[index] - self._jobs[index].release - self._jobs[index].duration

    def _movable(self) -> list[Booking]:
        self._budget.spend_steps(len(self.draft.bookings))
        return sorted(each for each in self.draft.bookings if each.job in self._can_move)

    def _move_each(self) -> None:
        """Moves one run at a time, until none gains by it. One round is made whatever the budget."""
        while sum(self._move([each]) for each in self._movable()) and self._budget.left:
            pass

    def _neighbours(self, runs: list[Booking]) -> list[Booking]:
        """A random run and some that are in its way or tied to it, in a random order."""
        chosen = runs.pop(self._random.randrange(len(runs)))
        tied = {*self._jobs[chosen.job].predecessors, *self._followers[chosen.job]}
        ready, due = self._ready[chosen.job], self._due[chosen.job]
        near = [each for each in runs if each.job in tied or (each.start < due and self.draft.end(each) > ready)]
        self._budget.spend_steps(3 * len(runs))
        taken = [chosen, *self._random.sample(near, min(len(near), self._random.randrange(1, _MOST_TAKEN_OUT)))]
        return self._random.sample(taken, len(taken))

    def _move(self, old: list[Booking], choose_first: _Choose | None = None) -> bool:
        """Places these runs again in this order, and says whether that was better. If not, they go back."""
        draft, budget = self.draft, self._budget
        budget.spend_steps((_STEPS_PER_RUN + len(draft.bookings) // 4) * len(old))
        before, saving = self._merit(old), 0
        for booking in old:
            draft.cancel(booking)
            saving += draft.added_cost(booking, budget)
        ready, due = self._windows({booking.job for booking in old})
        new: list[Booking] = []
        for _, index, _ in old:
            places = [
                place
                for pool, opens in self._opens[index].items()
                for place in draft.places(index, pool, max(ready[index], opens), due[index], budget)
            ]
            if not places:
                break
            new.append(booking := (choose_first if choose_first and not new else self._cheapest)(places))
            saving -= next(cost for cost, place in places if place == booking)
            draft.book(booking)
            self._narrow(ready, due, booking)
        if len(new) == len(old):
            waits, *rest = self._merit(new)
            if (waits, saving if abs(saving) > draft.noise else 0, *rest) > (before[0], 0, *before[1:]):
                return True
        for booking in new:
            draft.cancel(booking)
        for booking in old:
            draft.book(booking)
        return False

    def _merit(self, runs: Sequence[Booking]) -> tuple[int, list[int], int, list[int]]:
        """Larger is better: runs that wait for their pool's arrival, few moves, an early last end, early ends."""
        ends = dict.fromkeys(sorted({self._jobs[each.job].level for each in runs}), 0)
        for each in runs:
            ends[self._jobs[each.job].level] -= self.draft.end(each)
        waits = sum(each.start >= self._opens[each.job][each.pool] for each in runs)
        approved = {each.job for each in runs if self._jobs[each.job].approved}
        moves = stability_of(self._problem, {index: self.draft.bookings_of(index) for index in approved})
        return waits, moves, -max(self.draft.finish), list(ends.values())

    def _windows(self, taken_out: set[int]) -> tuple[dict[int, int], dict[int, int]]:
        """When each job that is taken out may start and must end, so that the runs tied to it still have a place."""
        ready: dict[int, int] = {}
        due: dict[int, int] = {}
        for index in sorted(taken_out):
            ends = [self.draft.finish[other] for other in self._jobs[index].predecessors]
            ends += [
                self._problem.soonest_end(each, ready[each]) for each in self._jobs[index].predecessors if each in ready
            ]
            ready[index] = max([self._ready[index], *ends])
        for index in sorted(taken_out, reverse=True):
            starts = [each.start for other in self._followers[index] for each in self.draft.bookings_of(other)]
            starts += [self._problem.latest_start(each, due[each]) for each in self._followers[index] if each in due]
            due[index] = min([self._due[index], *starts])
        return ready, due

    def _narrow(self, ready: dict[int, int], due: dict[int, int], booking: Booking) -> None:
        """Narrows the windows of the jobs before and after a new booking."""
        later = [(other, self.draft.end(booking)) for other in self._followers[booking.job]]
        for index, time in later:
            if ready.get(index, time) < time:
                ready[index] = time
                later += [(other, self._problem.soonest_end(index, time)) for other in self._followers[index]]
        earlier = [(other, booking.start) for other in self._jobs[booking.job].predecessors]
        for index, time in earlier:
            if due.get(index, time) > time:
                due[index] = time
                earlier += [
                    (other, self._problem.latest_start(index, time)) for other in self._jobs[index].predecessors
                ]
        self._budget.spend_steps(10 * len(later + earlier))

    def _all_cheapest(self, places: list[tuple[int, Booking]]) -> list[Booking]:
        least = min(places)[0]
        return [booking for cost, booking in places if cost <= least + self.draft.noise]

    def _cheapest(self, places: list[tuple[int, Booking]]) -> Booking:
        """Of equal costs, the nearest to an approved place that is vacant, or else the earliest."""
        cheapest = self._all_cheapest(places)
        index = cheapest[0].job
        vacant = self.draft.vacant_places(index) or [(0, None)]
        return min(cheapest, key=lambda each: (min((abs(each.start - at), each.pool != on) for at, on in vacant), each))

    def _any_cheapest(self, places: list[tuple[int, Booking]]) -> Booking:
        return self._random.choice(self._all_cheapest(places))

    def _any(self, places: list[tuple[int, Booking]]) -> Booking:
        return self._random.choice(places)[1]
