"""What a pool has left for the search, once its segments and the started runs are taken into account."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from trainbudget_batch.schedule.pool import Pool, WorkingTime

from .occupancy import Hold, Occupancy
from .ticks import NOISE, to_ticks

_UNLIMITED_GPUS = 10**12
_UNLIMITED_DAYS = 10**6


def with_overflow(pool: Pool) -> Pool:
    """What a pool can hold at any price. With an overflow price, it has room for anything at any time."""
    if pool.overflow_price is None:
        return pool
    stops = tuple(each for each in pool.outages if each.gpu_count is None)
    unlimited = replace(pool, gpu_count=_UNLIMITED_GPUS, first_day=0, days=_UNLIMITED_DAYS)
    return replace(unlimited, outages=stops, steps=(), overflow_price=None)


def calendar_of(pool: Pool) -> WorkingTime[int]:
    return WorkingTime([(to_ticks(start), to_ticks(end)) for start, end in pool.pauses], NOISE)


def free_gpus(pool: Pool, held: Iterable[Hold]) -> Occupancy:
    """The pool's segments less the GPUs held, both in working time. What is below zero is overflow."""
    working = calendar_of(pool).working
    segments = [(working(to_ticks(start)), working(to_ticks(end)), -gpus) for start, end, gpus in pool.segments]
    return Occupancy(0, [*segments, *held])


class Supply:
    def __init__(self, pool: Pool, started: Iterable[Hold], now: int) -> None:
        """`started` is in real time and GPUs."""
        self.calendar = calendar = calendar_of(pool)
        self.started = [(calendar.working(start), calendar.working(end), gpus) for start, end, gpus in started]
        self.taken: list[Hold] = []
        """The nodes that the pool lacks of its largest size, in working time and in order."""
        self.overbooked_at: int | None = None
        first, last = (calendar.working(max(now, to_ticks(day))) for day in (pool.first_day, pool.last_day))
        steps = free_gpus(pool, self.started).steps(first, last) if first < last else []
        for (start, free), (end, _) in pairwise([*steps, (last, 0)]):
            if nodes := pool.usable_nodes - max(0, free) // pool.gpus_per_node:
                self.taken.append((start, end, nodes))
            if free < 0 and end - start > NOISE and self.overbooked_at is None:
                self.overbooked_at = calendar.start_at(start)
