"""The free nodes of one pool over time."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from .budget import Budget

_STEPS_PER_CALL = 40


class Timeline:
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

    def hold(self, nodes: int, start: int, end: int) -> None:
        first, last = self._split(start), self._split(end)
        self._free[first:last] = [free - nodes for free in self._free[first:last]]

    def _split(self, time: int) -> int:
        position = bisect_left(self._times, time)
        if position == len(self._times) or self._times[position] != time:
            self._times.insert(position, time)
            self._free.insert(position, self._free[position - 1])
        return position
