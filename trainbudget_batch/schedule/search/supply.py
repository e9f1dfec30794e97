"""What a pool has left for the search, once outages and started runs have taken their part."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from trainbudget_batch.schedule.pool import Pool

from .calendar import Calendar
from .ticks import NOISE, to_ticks

Hold = tuple[int, int, int]
"""A start, an end and a number of nodes."""


class Supply:
    def __init__(self, pool: Pool, calendar: Calendar, started: Iterable[Hold], now: int) -> None:
        """`started` is in real time."""
        self.calendar = calendar
        self.nodes = pool.usable_nodes
        self.taken: list[Hold] = []
        """In working time, in order, and never more than the pool has."""
        self.overbooked_at: int | None = None
        outages = [
            (to_ticks(start), to_ticks(end), self.nodes - pool.gpus_on(start) // pool.gpus_per_node)
            for start, end in pairwise(pool.change_days)
        ]
        changes: Counter[int] = Counter()
        for start, end, nodes in (*outages, *started):
            if nodes and end > now:
                changes[calendar.working(max(start, now))] += nodes
                changes[calendar.working(end)] -= nodes
        taken = 0
        for start, end in pairwise(sorted(changes)):
            taken += changes[start]
            if taken:
                self.taken.append((start, end, min(taken, self.nodes)))
            if taken > self.nodes and end - start > NOISE and self.overbooked_at is None:
                self.overbooked_at = calendar.start_at(start)
