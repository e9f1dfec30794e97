"""The free nodes of one pool over its working time."""

import copy
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from .budget import Budget

_STEPS_PER_CALL = 40


class Occupancy:
    def __init__(self, nodes: int, held: Iterable[tuple[int, int, int]] = ()) -> None:
        """`held` gives the start, end and nodes of the runs that are already there."""
        changes = Counter({0: nodes})
        for start, end, taken in held:
            changes[start] -= taken
            changes[end] += taken
        self._times = sorted(changes)
        self._free = list(accumulate(changes[time] for time in self._times))

    def first_gap(self, nodes: int, duration: int, ready: int, latest_end: int, budget: Budget) -> int | None:
        """The earliest start from `ready` at which the nodes stay free for the duration."""
        times, free = self._times, self._free
        position = first = bisect_right(times, ready) - 1
        last = len(times) - 1
        end = ready + duration
        # After the last change the pool is empty, so the walk can stop there.
        while position < last and times[position] < end <= latest_end:
            if free[position] < nodes:
                end = times[position + 1] + duration
            position += 1
        budget.spend_steps(position - first + _STEPS_PER_CALL)
        return end - duration if end <= latest_end else None

    def last_gap(self, nodes: int, duration: int, ready: int, latest_start: int, budget: Budget) -> int | None:
        """The latest start from `ready` to `latest_start` at which the nodes stay free for the duration."""
        start = latest_start
        position = last = bisect_left(self._times, start + duration) - 1
        while start >= ready and (self._free[position] < nodes or self._times[position] > start):
            if self._free[position] < nodes:
                start = self._times[position] - duration
            position -= 1
        budget.spend_steps(last - position + _STEPS_PER_CALL)
        return start if start >= ready else None

    def shortfalls(self, start: int, end: int, nodes: int) -> list[tuple[int, int]]:
        """Each time in the span from which fewer than `nodes` are free, with how many are lacking."""
        steps = range(bisect_right(self._times, start) - 1, bisect_left(self._times, end))
        return [(max(self._times[at], start), nodes - self._free[at]) for at in steps if self._free[at] < nodes]

    def openings(self, first: int, last: int) -> list[int]:
        """The times after `first` and up to `last` at which a hold starts or ends."""
        return self._times[bisect_right(self._times, first) : bisect_right(self._times, last)]

    def copy(self) -> "Occupancy":
        other = copy.copy(self)
        other._times, other._free = self._times[:], self._free[:]
        return other

    def hold(self, start: int, end: int, nodes: int) -> None:
        first, last = self._split(start), self._split(end)
        self._free[first:last] = [free - nodes for free in self._free[first:last]]

    def _split(self, time: int) -> int:
        position = bisect_left(self._times, time)
        if position == len(self._times) or self._times[position] != time:
            self._times.insert(position, time)
            self._free.insert(position, self._free[position - 1])
        return position
