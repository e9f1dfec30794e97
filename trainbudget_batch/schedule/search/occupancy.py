"""How much of one pool is free over its working time."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from .budget import Budget
from .ticks import NEVER

Hold = tuple[int, int, int]
"""A start, an end and an amount."""

_STEPS_PER_CALL = 30
_STEPS_PER_JUMP = 10


class Occupancy:
    def __init__(self, held: Iterable[Hold]) -> None:
        """Nothing is free but what negative holds give."""
        changes = Counter({0: 0, NEVER: 0})
        for start, end, amount in held:
            changes[start] -= amount
            changes[end] += amount
        self._times = sorted(changes)
        # An array takes insertions, and NumPy changes a long part of it at once.
        self._free = array("q", accumulate(changes[time] for time in self._times))
        # By amount: a span in which no run of a duration can start. It saves walking a long queue again and again.
        self._full: dict[int, tuple[int, int, int]] = {}

    def steps(self, start: int, end: int) -> list[tuple[int, int]]:
        """The start, and each later time before the end at which a hold starts or ends, with what is then free."""
        part = self._part(start, end)
        return list(zip([start, *self._times[part][1:]], self._free[part], strict=False))

    def first_gap(self, amount: int, duration: int, ready: int, latest_end: int, budget: Budget) -> int:
        """The earliest start from `ready` at which the amount stays free for the duration, or one that is too late."""
        full_from, full_until, shortest = self._full.get(amount, (0, 0, 0))
        start, jumps = ready, 0
        while start + duration <= latest_end:
            jumps += 1
            if full_from <= start < full_until and duration >= shortest:
                start, ready = full_until, min(ready, full_from)
            elif later := self.shortage_end(amount, start, start + duration):
                start = later
            else:
                break
        if start > ready:
            self._full[amount] = ready, start, duration
        budget.spend_steps(_STEPS_PER_CALL + _STEPS_PER_JUMP * jumps)
        return start

    def shortage_end(self, amount: int, start: int, end: int) -> int | None:
        """The end of the last step in the span that has less than the amount free."""
        part = self._part(start, end)
        last = (np.frombuffer(self._free, np.int64)[part] < amount).tobytes().rfind(True)
        return None if last < 0 else self._times[part.start + last + 1]

    def hold(self, start: int, end: int, amount: int) -> None:
        """A negative amount is given back."""
        if amount < 0:
            self._full.clear()
        for time in (start, end):
            if self._times[(at := bisect_right(self._times, time)) - 1] != time:
                self._times.insert(at, time)
                self._free.insert(at, self._free[at - 1])
        np.frombuffer(self._free, np.int64)[self._part(start, end)] -= amount

    def _part(self, start: int, end: int) -> slice:
        return slice(bisect_right(self._times, start) - 1, bisect_left(self._times, end))
