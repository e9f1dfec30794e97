"""How much of one pool is free over its working time."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from .budget import Budget
from .ticks import NEVER

Hold = tuple[int, int, int]
"""A start, an end and an amount."""

_BLOCK_LENGTH = 48
_STEPS_PER_CALL = 30
_STEPS_PER_JUMP = 10


@dataclass(slots=True)
class _Block:
    """Consecutive steps. A long hold changes a whole block at once, so that large plans take near-linear time."""

    times: list[int]
    free: list[int]
    least: int
    held: int = 0
    """Still to be taken off `free` and `least`."""


class Occupancy:
    def __init__(self, held: Iterable[Hold]) -> None:
        """Nothing is free but what negative holds give."""
        changes = Counter({0: 0, NEVER: 0})
        for start, end, amount in held:
            changes[start] -= amount
            changes[end] += amount
        times = sorted(changes)
        free = list(accumulate(changes[time] for time in times))
        parts = [slice(at, at + _BLOCK_LENGTH) for at in range(0, len(times), _BLOCK_LENGTH)]
        self._blocks = [_Block(times[part], free[part], min(free[part])) for part in parts]
        self._starts = times[::_BLOCK_LENGTH]
        # By amount: a span in which no run of a duration can start. It saves walking a long queue again and again.
        self._full: dict[int, tuple[int, int, int]] = {}

    def steps(self, start: int, end: int) -> list[tuple[int, int]]:
        """The start, and each later time before the end at which a hold starts or ends, with what is then free."""
        steps: list[tuple[int, int]] = []
        for block in self._blocks[bisect_right(self._starts, start) - 1 : bisect_left(self._starts, end)]:
            part = slice(max(0, bisect_right(block.times, start) - 1), bisect_left(block.times, end))
            steps += zip(block.times[part], [free - block.held for free in block.free[part]], strict=True)
        return [(start, steps[0][1]), *steps[1:]] if steps else []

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

    def hold(self, start: int, end: int, amount: int) -> None:
        """A negative amount is given back."""
        if amount < 0:
            self._full.clear()
        self._split(start)
        self._split(end)
        for block in self._blocks[bisect_right(self._starts, start) - 1 : bisect_left(self._starts, end)]:
            if start <= block.times[0] and block.times[-1] < end:
                block.held += amount
            else:
                part = slice(bisect_left(block.times, start), bisect_left(block.times, end))
                block.free[part] = [free - amount for free in block.free[part]]
                block.least = min(block.free)

    def shortage_end(self, amount: int, start: int, end: int) -> int | None:
        """The end of the last step in the span that has less than the amount free."""
        for number in range(bisect_left(self._starts, end) - 1, bisect_right(self._starts, start) - 2, -1):
            block = self._blocks[number]
            times, free, needed = block.times, block.free, amount + block.held
            if block.least < needed:
                for at in range(bisect_left(times, end) - 1, max(-1, bisect_right(times, start) - 2), -1):
                    if free[at] < needed:
                        return times[at + 1] if at + 1 < len(times) else self._starts[number + 1]
        return None

    def _split(self, time: int) -> None:
        number = bisect_right(self._starts, time) - 1
        block = self._blocks[number]
        at = bisect_right(block.times, time)
        if block.times[at - 1] != time:
            block.times.insert(at, time)
            block.free.insert(at, block.free[at - 1])
        if len(block.times) > 2 * _BLOCK_LENGTH:
            halves = slice(_BLOCK_LENGTH), slice(_BLOCK_LENGTH, None)
            self._blocks[number : number + 1] = [
                _Block(block.times[half], block.free[half], min(block.free[half]), block.held) for half in halves
            ]
            self._starts.insert(number + 1, block.times[_BLOCK_LENGTH])
