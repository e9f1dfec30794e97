"""A pool of GPUs as dated segments of capacity. An outage, a late arrival and a ramp are all segments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

Time = TypeVar("Time", int, float)


@dataclass(frozen=True)
class WorkingTime(Generic[Time]):
    """A clock that stands still during the pauses, so that a run has the same length wherever it starts."""

    pauses: Sequence[tuple[Time, Time]]
    """In order, and without overlaps."""
    noise: Time
    """Work that reaches no further than this into a pause ends before it."""

    def working(self, time: Time) -> Time:
        """The working time that has passed at a real time."""
        return time - sum(min(time, end) - start for start, end in self.pauses if start < time) if self.pauses else time

    def start_at(self, working: Time) -> Time:
        """The real time of a start. A start that meets a pause comes after it."""
        for start, end in self.pauses:
            working += end - start if working >= start else 0
        return working

    def end_of(self, start: Time, duration: Time) -> Time:
        """The real time at which work from `start` ends. An end that meets a pause comes before it."""
        time = self.working(start) + duration
        for first, end in self.pauses:
            time += end - first if time > first + self.noise else 0
        return max(time, start)


@dataclass(frozen=True)
class Outage:
    start_day: float
    end_day: float
    gpu_count: int | None = None
    """The GPUs that are away. With no count the whole pool stops, and its runs pause."""


class Segment(NamedTuple):
    start_day: float
    end_day: float
    gpus: int
    """The pool's size, less spares and outages."""


@dataclass(frozen=True)
class Pool:
    name: str
    gpu: str
    gpu_count: int
    spare_gpus: int
    gpus_per_node: int
    days: float
    states_node_size: bool = True
    """If not, its nodes are single GPUs, and it takes runs of any node size."""
    first_day: float = 0.0
    outages: tuple[Outage, ...] = ()
    steps: tuple[tuple[float, int], ...] = ()
    """A ramp: from each of these days on, the pool has that `gpu_count`."""
    overflow_price: float | None = None
    """The price of a GPU-hour above the pool's size. Without one, the pool has no overflow."""

    @property
    def last_day(self) -> float:
        return round(self.first_day + self.days, 12) if self.first_day else self.days

    def size_on(self, day: float) -> int:
        """The `gpu_count` that the ramp has reached."""
        return max((step for step in self.steps if step[0] <= day), default=(day, self.gpu_count))[1]

    @cached_property
    def change_days(self) -> list[float]:
        """The edges of the segments, in order."""
        edges = [day for each in self.outages for day in (each.start_day, each.end_day)]
        edges += [day for day, _ in self.steps]
        return sorted({self.first_day, self.last_day, *(day for day in edges if self.first_day < day < self.last_day)})

    @cached_property
    def segments(self) -> list[Segment]:
        """In order, and without gaps from the first day to the last."""
        segments = []
        for start, end in pairwise(self.change_days):
            size = self.size_on(start)
            away = sum(each.gpu_count or size for each in self.outages if each.start_day <= start < each.end_day)
            segments.append(Segment(start, end, max(0, size - self.spare_gpus - away)))
        return segments

    def gpus_on(self, day: float) -> int:
        return next((gpus for start, end, gpus in self.segments if start <= day < end), 0)

    def capacity_gpu_hours(self, start: float = 0, end: float = math.inf) -> float:
        return math.fsum(
            gpus * 24 * max(0.0, min(end, last) - max(start, first)) for first, last, gpus in self.segments
        )

    @cached_property
    def usable_gpus(self) -> int:
        """In whole nodes, at the pool's largest and with no outage."""
        largest = max(map(self.size_on, self.change_days[:-1]), default=self.gpu_count)
        return max(0, largest - self.spare_gpus) // self.gpus_per_node * self.gpus_per_node

    def nodes_for(self, gpu_count: int) -> int:
        return -(-gpu_count // self.gpus_per_node)

    def held_by(self, gpu_count: int) -> int:
        """The GPUs of the whole nodes that a run holds."""
        return self.nodes_for(gpu_count) * self.gpus_per_node

    @cached_property
    def pauses(self) -> list[tuple[float, float]]:
        """When the whole pool is stopped, in order, with overlapping outages merged."""
        merged: list[tuple[float, float]] = []
        for start, end in sorted((each.start_day, each.end_day) for each in self.outages if each.gpu_count is None):
            if merged and start <= merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        return merged

    def without_pauses(self) -> "Pool":
        """The pool with all of its GPUs away during a stop, so that a run can go on with overflow."""
        largest = max([1, self.gpu_count, *(size for _, size in self.steps)])
        return replace(self, outages=tuple(replace(each, gpu_count=each.gpu_count or largest) for each in self.outages))

    @cached_property
    def _clock(self) -> WorkingTime[float]:
        return WorkingTime(self.pauses, noise=5e-10)

    def working_days(self, start: float, end: float) -> float:
        return max(0.0, self._clock.working(end) - self._clock.working(start))

    def end_of_work(self, start: float, days: float) -> float:
        """The first day by which so many working days have passed."""
        return self._clock.end_of(start, days)

    def start_of_work(self, end: float, days: float) -> float:
        """The last day from which so many working days are left."""
        return min(end, self._clock.start_at(self._clock.working(end) - days))
