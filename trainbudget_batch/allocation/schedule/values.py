"""What goes into the scheduler and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

Resize = Callable[[str, Sequence[int]], Sequence[float | None]]
"""The named request's elapsed days at each GPU count; None where the count is invalid for it."""

Progress = Callable[[str], None]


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

    @property
    def usable_nodes(self) -> int:
        return max(0, self.gpu_count - self.spare_gpus) // self.gpus_per_node

    @property
    def usable_gpus(self) -> int:
        return self.usable_nodes * self.gpus_per_node

    def nodes_for(self, gpu_count: int) -> int:
        return -(-gpu_count // self.gpus_per_node)


@dataclass(frozen=True)
class Request:
    """One scenario: `runs` identical runs, each after every run of the requests named in `after`."""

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

    def suits(self, pool: Pool) -> bool:
        """Whether the pool is of the right kind, however large it is."""
        has_its_nodes = not pool.states_node_size or self.gpus_per_node in (None, pool.gpus_per_node)
        return self.pool in (None, pool.name) and self.gpu == pool.gpu and has_its_nodes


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
class Fix:
    """One change with which every run of a request fits and nothing else is dropped."""

    target: Literal["scenario", "pool"]
    name: str
    field: Literal["gpu_count", "deadline_days"]
    value: int | float


@dataclass(frozen=True)
class Unscheduled:
    name: str
    run: int
    reason: str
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
