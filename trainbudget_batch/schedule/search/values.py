"""What goes into the scheduler and what comes out."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from trainbudget_batch.schedule.findings import Finding


@dataclass(frozen=True)
class Outage:
    start_day: float
    end_day: float
    gpu_count: int | None = None
    """The GPUs that are away. With no count the whole pool stops, and its runs pause."""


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

    @property
    def last_day(self) -> float:
        return round(self.first_day + self.days, 12) if self.first_day else self.days

    @property
    def usable_nodes(self) -> int:
        return max(0, self.gpu_count - self.spare_gpus) // self.gpus_per_node

    @property
    def usable_gpus(self) -> int:
        return self.usable_nodes * self.gpus_per_node

    def nodes_for(self, gpu_count: int) -> int:
        return -(-gpu_count // self.gpus_per_node)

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

    def working_days(self, start: float, end: float) -> float:
        return max(0.0, end - start - sum(max(0.0, min(end, b) - max(start, a)) for a, b in self.pauses))

    def end_of_work(self, start: float, days: float) -> float:
        """The first day by which so many working days have passed."""
        end = start + days
        for first, last in self.pauses:
            end += max(0.0, last - max(first, start)) if first < end else 0
        return end

    def start_of_work(self, end: float, days: float) -> float:
        """The last day from which so many working days are left."""
        start = end - days
        for first, last in reversed(self.pauses):
            start -= max(0.0, min(last, end) - first) if last > start else 0
        return start

    def gpus_on(self, day: float) -> int:
        """The GPUs that it offers then, less spares and outages."""
        away = [each.gpu_count or self.gpu_count for each in self.outages if each.start_day <= day < each.end_day]
        return max(0, self.gpu_count - self.spare_gpus - sum(away)) if self.first_day <= day < self.last_day else 0

    @cached_property
    def change_days(self) -> list[float]:
        """The days on which `gpus_on` may change, in order."""
        edges = (day for each in self.outages for day in (each.start_day, each.end_day))
        return sorted({self.first_day, self.last_day, *(day for day in edges if self.first_day < day < self.last_day)})

    def capacity_gpu_hours(self, start: float = 0, end: float = math.inf) -> float:
        spans = itertools.pairwise(self.change_days)
        return math.fsum(self.gpus_on(a) * 24 * max(0.0, min(end, b) - max(start, a)) for a, b in spans)


@dataclass(frozen=True)
class Quota:
    """A quota that binds the schedule."""

    team: str
    gpu: str | None
    unit: str
    limit: float
    used: float = 0.0
    """By what the search does not place: started and finished runs, and fixed work."""

    @property
    def room(self) -> float:
        """With a margin for float noise, so that runs which add up to the limit fit."""
        return max(0.0, self.limit * (1 + 1e-9) - self.used)


@dataclass(frozen=True)
class Placement:
    name: str
    run: int
    team: str | None
    pool: str
    gpu_count: int
    """As held, in whole nodes."""
    start_day: float
    end_day: float


@dataclass(frozen=True)
class StartedRun:
    """A run that keeps its pool and start. From `known_day`, it has `days_left` of work."""

    run: int
    pool: str
    start_day: float
    known_day: float
    days_left: float
    idle_days: float = 0.0
    """Of the days since its start, those that its row's progress does not account for."""

    def days_held(self, pool: Pool) -> float:
        return pool.working_days(self.start_day, self.known_day) + self.days_left


@dataclass(frozen=True)
class Request:
    """One scenario: `runs` identical runs to place, each after every run of the requests named in `after`."""

    name: str
    team: str | None
    priority: int | None
    runs: int
    gpu: str
    gpu_count: int
    elapsed_days: float
    pool: str | None
    earliest_day: float
    deadline_days: float | None
    after: tuple[str, ...]
    gpus_per_node: int | None = None
    blocked: Finding | None = None
    """Why no search can place it until the file is mended."""
    started: tuple[StartedRun, ...] = ()
    """Its runs beside the `runs` that wait."""
    finished: tuple[int, ...] = ()
    """The numbers of its runs that are over, and have no place."""
    approved: tuple[Placement, ...] = ()
    """Where an earlier schedule had the runs that wait."""
    charges: tuple[tuple[Quota, float], ...] = ()
    """What one run takes from each quota."""

    def suits(self, pool: Pool) -> bool:
        """Whether the pool is of the right kind, however large it is."""
        has_its_nodes = not pool.states_node_size or self.gpus_per_node in (None, pool.gpus_per_node)
        return self.pool in (None, pool.name) and self.gpu == pool.gpu and has_its_nodes

    @property
    def waiting_numbers(self) -> list[int]:
        taken = {*self.finished, *(each.run for each in self.started)}
        return list(itertools.islice((number for number in itertools.count(1) if number not in taken), self.runs))


Resize = Callable[[str, Sequence[int]], Sequence[float | None]]
"""The named request's elapsed days at each GPU count; None where the count is invalid for it."""
Relocate = Callable[[Request, Pool], Request | None]
"""The request as it would be in another pool, at that GPU's speed; None if it cannot run there."""
Progress = Callable[[str], None]


@dataclass(frozen=True)
class Fix:
    """One change with which every run of a request fits and nothing else is dropped."""

    target: Literal["scenario", "pool"]
    name: str
    field: Literal["gpu_count", "deadline_days", "pool"]
    value: int | float | str
    excess: "Excess | None" = dataclasses.field(default=None, compare=False)


@dataclass(frozen=True)
class Excess:
    """Why a fix is larger than the value that the obstacle implies."""

    implied: float
    cause: Literal["busy", "outranked", "scaling"]
    """Other runs hold the GPUs; other left-out runs would take the room; or smaller counts do not scale."""


Cause = Literal[
    "blocked", "no_pool", "too_wide", "too_slow", "over_quota", "predecessor_left_out", "predecessor_too_late",
    "too_many", "predecessor_delayed", "crowded_out",
]  # fmt: skip


@dataclass(frozen=True)
class Obstacle:
    """What keeps a request's runs out. output/allocation/reasons.py shows which values each cause has."""

    cause: Cause
    request: Request
    pools: tuple[Pool, ...] = ()
    day: float = 0.0
    others: tuple[Request, ...] = ()
    runs: int = 0
    at_once: int = 0
    quota: Quota | None = None
    """With `used` as it is in this schedule."""


@dataclass(frozen=True)
class Unscheduled:
    name: str
    run: int
    obstacle: Obstacle
    fixes: tuple[Fix, ...]
    """Each has a checked schedule, and planning again with it gave one."""
    fixes_searched: bool
    """False if the request is blocked, or the time limit cut the search for fixes short."""
    unconfirmed_fixes: tuple[Fix, ...] = ()
    """Each has a checked schedule, but there was no time to plan again: a new search may not find it."""


@dataclass(frozen=True)
class Schedule:
    placements: tuple[Placement, ...]
    unscheduled: tuple[Unscheduled, ...]
    optimal: bool
    """The counts by priority are proven best, for exact times."""
    whole_hours: bool = True
    """False if times are exact, because rounding them up to the hour would have lost a run."""
    overbooked: tuple[tuple[str, float], ...] = ()
    """Each pool in which the started runs alone need more GPUs than it has, with the first such day."""
