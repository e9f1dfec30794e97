"""Requests in the search's terms: ticks, nodes and indices, with what each could do on empty pools."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Quota, Request, StartedRun

from .occupancy import Hold
from .supply import Supply, calendar_of, with_overflow
from .ticks import HOUR, NOISE, SHORTEST_RUN, divide_up, to_days, to_ticks, to_ticks_near_hour, up_to_hour


@dataclass(frozen=True, slots=True)
class PoolFit:
    """A pool that is wide enough for a job."""

    nodes: int
    side_by_side: int
    opens: int
    """When the pool is first wide enough."""
    earliest: int
    latest_end: int
    latest_working_end: int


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
    options: dict[int, PoolFit]
    """By pool index."""
    most_runs: int
    """No schedule holds more of its runs."""
    approved: tuple[tuple[int, int | None], ...] = ()
    """The start and the pool of each of `request.approved`. The pool is None if it no longer suits."""

    period_charges: tuple[tuple[Quota, float], ...] = ()
    """Those of the request's charges whose quota holds by period."""

    def is_approved_at(self, start: int, pool: int) -> bool:
        return any(pool == own and abs(start - approved) <= NOISE for approved, own in self.approved)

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
    """By name, and with their overflow: a pool with an overflow price is unlimited here."""
    priced: dict[int, Pool]
    """The pools with an overflow price as they really are, by index."""
    jobs: tuple[Job, ...]
    """Each after its predecessors, in an order that does not depend on the order of the rows."""
    row_order: tuple[int, ...]
    levels: int
    now: float
    """The day before which nothing new starts."""
    started: tuple[Placement, ...]
    supplies: tuple[Supply, ...]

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

    def soonest_end(self, index: int, start: int) -> int:
        job = self.jobs[index]
        return min(self.supplies[pool].calendar.end_of(start, job.duration) for pool in job.options)

    def latest_start(self, index: int, end: int) -> int:
        calendars = (self.supplies[pool].calendar for pool in self.jobs[index].options)
        return max(each.start_at(each.working(end) - self.jobs[index].duration) for each in calendars)

    def with_ancestors(self, indices: Iterable[int]) -> list[int]:
        """The jobs and all that they come after, predecessors first."""
        found = set(indices)
        waiting = list(found)
        while waiting:
            new = set(self.jobs[waiting.pop()].predecessors) - found
            found |= new
            waiting += new
        return sorted(found)


def build_problem(
    pools: Sequence[Pool], requests: Sequence[Request], now: float = 0, *, whole_hours: bool = False
) -> Problem:
    by_name = {request.name: request for request in requests}
    if len(by_name) != len(requests) or len({pool.name for pool in pools}) != len(pools):
        raise ValueError("Requests and pools must have unique names.")
    pools = sorted(pools, key=lambda pool: pool.name)
    priced = {index: pool for index, pool in enumerate(pools) if pool.overflow_price is not None}
    builder = _Builder(tuple(map(with_overflow, pools)), now, whole_hours)
    graph = {name: sorted(by_name[name].after) for name in sorted(by_name)}
    indices = {name: index for index, name in enumerate(TopologicalSorter(graph).static_order())}
    levels = {rank: level for level, rank in enumerate(sorted({_rank(request) for request in requests}))}
    for name in indices:
        request = by_name[name]
        builder.add(request, levels[_rank(request)], sorted({indices[other] for other in request.after}))
    row_order = tuple(indices[request.name] for request in requests)
    started = tuple(builder.started)
    return Problem(builder.pools, priced, tuple(builder.jobs), row_order, len(levels), now, started, builder.supplies())


def last_day(request: Request, pool: Pool) -> float:
    return pool.last_day if request.deadline_days is None else min(pool.last_day, request.deadline_days)


def _rank(request: Request) -> float:
    return math.inf if request.priority is None else request.priority


class _Builder:
    def __init__(self, pools: tuple[Pool, ...], now: float, whole_hours: bool) -> None:
        self.pools, self._now, self._whole_hours = pools, to_ticks(now), whole_hours
        self._calendars = [calendar_of(pool) for pool in pools]
        self._pool_indices = {pool.name: index for index, pool in enumerate(pools)}
        self._held: list[list[Hold]] = [[] for _ in pools]
        self.jobs: list[Job] = []
        self.started: list[Placement] = []

    def supplies(self) -> tuple[Supply, ...]:
        return tuple(Supply(*each, self._now) for each in zip(self.pools, self._held, strict=True))

    def add(self, request: Request, level: int, before: list[int]) -> None:
        started_until = max((self._start(request, run) for run in request.started), default=0)
        # What has started or finished in full holds its followers back only by its end.
        predecessors = tuple(other for other in before if self.jobs[other].request.runs and request.runs)
        if request.blocked is not None or not request.runs:
            self.jobs.append(Job(request, level, predecessors, 0, 0, started_until, options={}, most_runs=0))
            return
        if not (request.elapsed_days >= 0 and request.gpu_count >= 1):
            raise ValueError(f"{request.name} needs a GPU count and elapsed days, or a reason why it is blocked.")
        duration = max(HOUR if self._whole_hours else SHORTEST_RUN, self._rounded(to_ticks(request.elapsed_days)))
        finishes = (self.jobs[other].soonest_finish for other in before)
        release = self._rounded(max(self._now, to_ticks(request.earliest_day), *finishes))
        options, room = {}, 0
        for index, (pool, calendar) in enumerate(zip(self.pools, self._calendars, strict=True)):
            if request.suits(pool) and (nodes := pool.nodes_for(request.gpu_count)) <= pool.usable_nodes:
                size = nodes * pool.gpus_per_node + pool.spare_gpus
                opens = to_ticks(next(day for day in pool.change_days if pool.size_on(day) >= size))
                earliest, end = max(release, opens), to_ticks(last_day(request, pool))
                option = PoolFit(
                    nodes, pool.usable_nodes // nodes, opens, earliest, end + NOISE, calendar.working(end) + NOISE
                )
                room += option.side_by_side * (
                    max(0, option.latest_working_end - calendar.working(earliest)) // duration
                )
                options[index] = option
        work = divide_up(request.runs, max(1, sum(option.side_by_side for option in options.values()))) * duration
        ends = [self._calendars[index].end_of(option.earliest, work) for index, option in options.items()]
        finish = max(started_until, min(ends, default=release + work))
        affordable = (int(min(quota.room / charge, request.runs)) for quota, charge in request.charges if charge)
        most_runs = min(request.runs, room, *affordable) * all(self.jobs[other].can_complete for other in predecessors)
        suitable = {self.pools[index].name: index for index in options}
        approved = tuple((to_ticks_near_hour(run.start_day), suitable.get(run.pool)) for run in request.approved)
        by_period = tuple((quota, charge) for quota, charge in request.charges if quota.periods and charge)
        self.jobs.append(
            Job(request, level, predecessors, duration, release, finish, options, most_runs, approved, by_period)
        )

    def _rounded(self, ticks: int) -> int:
        return up_to_hour(ticks) if self._whole_hours else ticks

    def _start(self, request: Request, run: StartedRun) -> int:
        """Places a started run, and gives its end."""
        index = self._pool_indices[run.pool]
        pool, calendar = self.pools[index], self._calendars[index]
        known, left = to_ticks_near_hour(run.known_day), to_ticks(run.days_left)
        end, limit = calendar.end_of(known, self._rounded(left)), to_ticks(last_day(request, pool))
        # Rounding must not make it late.
        end = min(end, limit) if calendar.end_of(known, left) <= limit + NOISE else end
        held = pool.nodes_for(request.gpu_count) * pool.gpus_per_node
        self._held[index].append((to_ticks_near_hour(run.start_day), end, held))
        self.started.append(
            Placement(request.name, run.run, request.team, pool.name, held, run.start_day, to_days(end))
        )
        return end
