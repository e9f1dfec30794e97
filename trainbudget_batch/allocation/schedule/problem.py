"""Requests in the search's terms: ticks, nodes and indices, with what each could do on empty pools."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from .ticks import HOUR, NOISE, SHORTEST_RUN, divide_up, to_ticks, up_to_hour
from .values import Pool, Request


@dataclass(frozen=True, slots=True)
class Option:
    """A pool that is wide enough for a job."""

    nodes: int
    side_by_side: int
    latest_end: int


@dataclass(frozen=True, slots=True)
class Job:
    request: Request
    level: int
    """The rank of its priority, from 0 for the highest."""
    predecessors: tuple[int, ...]
    duration: int
    release: int
    """No run starts sooner, given its earliest day and what it comes after."""
    soonest_finish: int
    """Its last run ends no sooner."""
    options: dict[int, Option]
    """By pool index."""
    most_runs: int
    """No schedule holds more of its runs."""

    @property
    def latest_end(self) -> int:
        return max((option.latest_end for option in self.options.values()), default=0)

    @property
    def area(self) -> int:
        return self.duration * self.request.gpu_count

    @property
    def can_complete(self) -> bool:
        return self.most_runs == self.request.runs


@dataclass(frozen=True)
class Problem:
    pools: tuple[Pool, ...]
    jobs: tuple[Job, ...]
    """Each after its predecessors, in an order that does not depend on the order of the rows."""
    row_order: tuple[int, ...]
    levels: int

    @property
    def requests(self) -> list[Request]:
        return [self.jobs[index].request for index in self.row_order]

    def by_level(self, runs: Iterable[int]) -> list[int]:
        totals = [0] * self.levels
        for job, count in zip(self.jobs, runs, strict=True):
            totals[job.level] += count
        return totals

    def most_by_level(self) -> list[int]:
        return self.by_level(job.most_runs for job in self.jobs)

    def with_ancestors(self, indices: Iterable[int]) -> list[int]:
        """The jobs and all that they come after, predecessors first."""
        found = set(indices)
        waiting = list(found)
        while waiting:
            new = set(self.jobs[waiting.pop()].predecessors) - found
            found |= new
            waiting += new
        return sorted(found)


def build_problem(pools: Sequence[Pool], requests: Sequence[Request], *, whole_hours: bool = False) -> Problem:
    sorted_pools = tuple(sorted(pools, key=lambda pool: pool.name))
    by_name = {request.name: request for request in requests}
    if len(by_name) != len(requests) or len({pool.name for pool in pools}) != len(pools):
        raise ValueError("Requests and pools must have unique names.")
    graph = {name: sorted(by_name[name].after) for name in sorted(by_name)}
    indices = {name: index for index, name in enumerate(TopologicalSorter(graph).static_order())}
    levels = {rank: level for level, rank in enumerate(sorted({_rank(request) for request in requests}))}
    jobs: list[Job] = []
    for name in indices:
        request = by_name[name]
        predecessors = tuple(sorted({indices[other] for other in request.after}))
        jobs.append(_build_job(request, levels[_rank(request)], predecessors, jobs, sorted_pools, whole_hours))
    return Problem(sorted_pools, tuple(jobs), tuple(indices[request.name] for request in requests), len(levels))


def last_day(request: Request, pool: Pool) -> float:
    return pool.days if request.deadline_days is None else min(pool.days, request.deadline_days)


def _rank(request: Request) -> float:
    return math.inf if request.priority is None else request.priority


def _build_job(
    request: Request,
    level: int,
    predecessors: tuple[int, ...],
    jobs: Sequence[Job],
    pools: Sequence[Pool],
    whole_hours: bool,
) -> Job:
    if request.blocked is not None:
        return Job(request, level, predecessors, duration=0, release=0, soonest_finish=0, options={}, most_runs=0)
    if not (request.elapsed_days >= 0 and request.gpu_count >= 1):
        raise ValueError(f"{request.name} needs a GPU count and elapsed days, or a reason why it is blocked.")
    duration = max(SHORTEST_RUN, to_ticks(request.elapsed_days))
    release = max(0, to_ticks(request.earliest_day), *(jobs[other].soonest_finish for other in predecessors))
    if whole_hours:
        duration, release = max(HOUR, up_to_hour(duration)), up_to_hour(release)
    options = {}
    for index, pool in enumerate(pools):
        if request.suits(pool) and (nodes := pool.nodes_for(request.gpu_count)) <= pool.usable_nodes:
            options[index] = Option(nodes, pool.usable_nodes // nodes, to_ticks(last_day(request, pool)) + NOISE)
    room = sum(option.side_by_side * (max(0, option.latest_end - release) // duration) for option in options.values())
    side_by_side = max(1, sum(option.side_by_side for option in options.values()))
    soonest_finish = release + divide_up(request.runs, side_by_side) * duration
    most_runs = min(request.runs, room) if all(jobs[other].can_complete for other in predecessors) else 0
    return Job(request, level, predecessors, duration, release, soonest_finish, options, most_runs)
