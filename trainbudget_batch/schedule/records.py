"""What goes into the scheduler and what comes out."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from trainbudget_batch.model.display import plural
from trainbudget_batch.schedule.calendar import Period
from trainbudget_batch.schedule.pool import Pool

NEEDED_FOR_UNIT = {"cost": "a price", "node_hours": "gpus_per_node", "units": "a centre", "gpu_hours": "GPU-hours"}
"""What a scenario needs, to be held against a quota in each unit."""


@dataclass(frozen=True)
class Quota:
    """A quota that binds the schedule."""

    team: str | None
    gpu: str | None
    unit: str
    limit: float
    used: float = 0.0
    """By what the search does not place: started and finished runs, and fixed work."""
    periods: tuple[tuple[float, float, float], ...] = ()
    """The start day, end day and amount used of each period, in order. If given, `limit` holds for each period."""
    centre: str | None = None
    per: Period | None = None
    billing_unit: str | None = None
    currency: str | None = None
    """In which the limit was typed, if that is not the file's."""

    @property
    def scope(self) -> dict[str, str]:
        """The values that work must have to count against the quota."""
        return {name: value for name in ("team", "gpu", "centre") if (value := getattr(self, name))}

    @property
    def unused(self) -> "Quota":
        return dataclasses.replace(self, used=0, periods=tuple((start, end, 0) for start, end, _ in self.periods))

    @property
    def room(self) -> float:
        """With a margin for float noise, so that runs which add up to the limit fit. Periods limit no total."""
        return math.inf if self.periods else max(0.0, self.limit * (1 + 1e-9) - self.used)


def owner_of_quota(team: str | None) -> str:
    return team or "the whole plan"


def unit_of_quota(unit: str, billing_unit: str | None, currency: str) -> str:
    names = {"gpu_hours": "GPU-hours", "node_hours": "node-hours", "cost": currency}
    return names.get(unit) or plural(billing_unit or unit)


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


class Lane(NamedTuple):
    """The place of one run, or of several in a row that share billing blocks. Risks date the lanes again."""

    name: str
    after: tuple[str, ...]
    pool: Pool
    gpu_count: int
    start: float
    end_of_work: float
    end: float
    """The place may be held to the next full hour."""
    has_started: bool
    has_own_pace: bool
    """Its usage takes the place of the typed wait in the queue."""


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
    blocked: str | None = None
    """Why no search can place it until the file is mended."""
    started: tuple[StartedRun, ...] = ()
    """Its runs beside the `runs` that wait."""
    finished: tuple[int, ...] = ()
    """The numbers of its runs that are over, and have no place."""
    approved: tuple[Placement, ...] = ()
    """Where an earlier schedule had the runs that wait."""
    charges: tuple[tuple[Quota, float], ...] = ()
    """What one run takes from each quota."""
    running_share: float = 1.0
    """Of its elapsed days, those on which it runs. For the rest it waits in a queue, and keeps its place."""

    def suits(self, pool: Pool) -> bool:
        """Whether the pool is of the right kind, however large it is."""
        has_its_nodes = not pool.states_node_size or self.gpus_per_node in (None, pool.gpus_per_node)
        return self.pool in (None, pool.name) and self.gpu == pool.gpu and has_its_nodes

    @cached_property
    def started_runs(self) -> dict[int, StartedRun]:
        """By their numbers."""
        return {each.run: each for each in self.started}

    @property
    def waiting_numbers(self) -> list[int]:
        taken = {*self.finished, *self.started_runs}
        return list(itertools.islice((number for number in itertools.count(1) if number not in taken), self.runs))


Resize = Callable[[str, Sequence[int]], Sequence[float | None]]
"""The named request's elapsed days at each GPU count; None where the count is invalid for it."""
Relocate = Callable[[Request, Pool], Request | None]
"""The request as it would be in another pool, at that GPU's speed; None if it cannot run there."""


@dataclass(frozen=True)
class Fix:
    """One change with which every run of a request fits and nothing else is dropped."""

    target: Literal["scenario", "pool"]
    name: str
    field: str
    value: int | float | str
    why: str | None = dataclasses.field(default=None, compare=False)
    """Why the value is larger than the reason implies, if it is."""


@dataclass
class Unscheduled:
    name: str
    run: int
    reason: str
    is_blocked: bool
    fixes: tuple[Fix, ...] = ()
    """Each has a checked schedule, and planning again with it gave one."""
    fixes_searched: bool = False
    """False if the request is blocked, or the search for fixes was skipped or cut short by the time limit."""
    unconfirmed_fixes: tuple[Fix, ...] = ()
    """Each has a checked schedule, but there was no time to plan again: a new search may not find it."""


@dataclass(frozen=True)
class Schedule:
    placements: tuple[Placement, ...]
    unscheduled: tuple[Unscheduled, ...]
    optimal: bool
    """The counts by priority are proven best, for exact times."""
    overbooked: tuple[tuple[str, float], ...] = ()
    """Each pool in which the started runs alone need more GPUs than it has, with the first such day."""
    pools: tuple[Pool, ...] = dataclasses.field(default=(), compare=False)
    """The pools as the runs use them. One whose runs take overflow through its stops has no `pauses` here."""
