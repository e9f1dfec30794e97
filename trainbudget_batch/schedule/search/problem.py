"""Requests in the search's terms: ticks and indices, with what each could do on empty pools."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from itertools import pairwise

from trainbudget_batch.schedule.pool import Pool, WorkingTime
from trainbudget_batch.schedule.records import Placement, Request, StartedRun

from .occupancy import Occupancy
from .ticks import NEVER, NOISE, SHORTEST_RUN, divide_up, near_hour, to_days, to_ticks, up_to_hour

_UNLIMITED_GPUS, _UNLIMITED_DAYS = 10**12, 10**6


class Supply:
    """What a pool has left for the search."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.clock = WorkingTime([(to_ticks(start), to_ticks(end)) for start, end in pool.pauses], NOISE)
        # Free overflow has a token price, so that a run still waits for its pool.
        self.price = 0 if pool.overflow_price is None else max(1, round(pool.overflow_price * 1e6))
        """Of overflow, as a whole number. It is 0 if the pool has no overflow."""
        self.holds = [(self.working_at(start), self.working_at(end), -gpus) for start, end, gpus in pool.segments]
        """In working time: the pool's segments as negative holds, and the started runs."""
        if not self.price:
            # A run's latest end keeps it within the term, and allows for float noise.
            self.holds.append((self.working_at(pool.last_day), NEVER, -pool.usable_gpus))

    def working_at(self, day: float) -> int:
        return self.clock.working(to_ticks(day))

    def free_spans(self, now: float) -> list[tuple[int, int, int]]:
        """The start, the end and the free GPUs of each part of the term that is still to come, in working time."""
        first, last = (self.working_at(max(now, day)) for day in (self.pool.first_day, self.pool.last_day))
        steps = Occupancy(self.holds).steps(first, last) if first < last else []
        return [(start, end, free) for (start, free), (end, _) in pairwise([*steps, (last, 0)])]


@dataclass(frozen=True, slots=True)
class PoolFit:
    """A pool that is wide enough for a job."""

    gpus: int
    """As held, in whole nodes."""
    side_by_side: int
    opens: int
    """When the pool is first wide enough."""
    earliest: int
    latest_end: int
    latest_working_end: int


@dataclass(slots=True)
class Job:
    request: Request
    level: int
    """The rank of its priority, from 0 for the highest."""
    predecessors: tuple[int, ...]
    soonest_finish: int
    """Its last run ends no sooner."""
    followers: list[int] = field(default_factory=list)
    duration: int = 0
    release: int = 0
    """No run starts sooner, given its earliest day and what it comes after."""
    fits: dict[int, PoolFit] = field(default_factory=dict)
    """By pool index."""
    most_runs: int = 0
    """No schedule holds more of its runs."""
    approved: tuple[tuple[int, int | None], ...] = ()
    """The start and the pool of each of `request.approved`. The pool is None if it no longer suits."""

    @property
    def latest_end(self) -> int:
        return max((fit.latest_end for fit in self.fits.values()), default=0)

    @property
    def area(self) -> int:
        return self.duration * self.request.gpu_count

    @property
    def side_by_side(self) -> int:
        return sum(fit.side_by_side for fit in self.fits.values())


class Problem:
    def __init__(self, pools: Sequence[Pool], requests: Sequence[Request], now: float, whole_hours: bool = False):
        """Nothing new starts before `now`. With `whole_hours`, starts and lengths are rounded up."""
        self.requests, self.now, self._rounded = requests, now, up_to_hour if whole_hours else int
        self.supplies = [Supply(pool) for pool in sorted(pools, key=lambda pool: pool.name)]
        self.pools = [_with_overflow(supply.pool) for supply in self.supplies]
        self.is_priced = any(supply.price for supply in self.supplies)
        self.has_periods = any(quota.periods for request in requests for quota, _ in request.charges)
        by_name = {request.name: request for request in requests}
        graph = {name: sorted(by_name[name].after) for name in sorted(by_name)}
        self.indices = {name: index for index, name in enumerate(TopologicalSorter(graph).static_order())}
        priorities = sorted({request.priority for request in requests}, key=lambda each: (each is None, each))
        levels = {priority: level for level, priority in enumerate(priorities)}
        self.levels = len(levels)
        self.started: list[Placement] = []
        self.jobs: list[Job] = []
        """Each after its predecessors, in an order that does not depend on the order of the rows."""
        self.most_by_level = [0] * self.levels
        for name in self.indices:
            self.jobs.append(job := self._job(by_name[name], levels[by_name[name].priority]))
            self.most_by_level[job.level] += job.most_runs
            for other in job.predecessors:
                self.jobs[other].followers.append(self.indices[name])
        self.most_runs = [job.most_runs for job in self.jobs]
        widest = max((job.request.gpu_count for job in self.jobs if job.fits), default=0)
        self.cost_noise = NOISE * widest * max((supply.price for supply in self.supplies), default=0)
        """Costs that differ by no more than this are equal."""

    def with_ancestors(self, indices: Iterable[int]) -> list[int]:
        """The jobs and all that they come after, predecessors first."""
        found = set(indices)
        waiting = list(found)
        while waiting:
            new = set(self.jobs[waiting.pop()].predecessors) - found
            found |= new
            waiting += new
        return sorted(found)

    def earliest_start(self, index: int, pool: int, due: int) -> int:
        """A run waits for a pool with overflow to arrive, unless it would then end after `due`."""
        job, supply = self.jobs[index], self.supplies[pool]
        if supply.price and supply.clock.end_of(arrival := to_ticks(supply.pool.first_day), job.duration) <= due:
            return max(job.release, arrival)
        return job.fits[pool].earliest

    def _job(self, request: Request, level: int) -> Job:
        before = sorted({self.indices[other] for other in request.after})
        # What has started or finished in full holds its followers back only by its end.
        predecessors = tuple(other for other in before if self.jobs[other].request.runs and request.runs)
        job = Job(request, level, predecessors, max((self._start(request, run) for run in request.started), default=0))
        if request.blocked is not None or not request.runs:
            return job
        if not (request.elapsed_days >= 0 and request.gpu_count >= 1):
            raise ValueError(f"{request.name} needs a GPU count and elapsed days, or a reason why it is blocked.")
        job.duration = self._rounded(max(SHORTEST_RUN, to_ticks(request.elapsed_days)))
        finishes = (self.jobs[other].soonest_finish for other in before)
        job.release = self._rounded(max(to_ticks(self.now), to_ticks(request.earliest_day), *finishes))
        room = 0
        for index, pool in enumerate(self.pools):
            gpus, working = pool.held_by(request.gpu_count), self.supplies[index].clock.working
            if request.suits(pool) and gpus <= pool.usable_gpus:
                opens = to_ticks(next(day for day in pool.change_days if pool.size_on(day) >= gpus + pool.spare_gpus))
                earliest, end = max(job.release, opens), to_ticks(last_day(request, pool))
                fit = PoolFit(gpus, pool.usable_gpus // gpus, opens, earliest, end + NOISE, working(end) + NOISE)
                room += fit.side_by_side * (max(0, fit.latest_working_end - working(earliest)) // job.duration)
                job.fits[index] = fit
        work = divide_up(request.runs, max(1, job.side_by_side)) * job.duration
        ends = [self.supplies[index].clock.end_of(fit.earliest, work) for index, fit in job.fits.items()]
        job.soonest_finish = max(job.soonest_finish, min(ends, default=job.release + work))
        if all(self.jobs[other].most_runs == self.jobs[other].request.runs for other in predecessors):
            affordable = (int(min(quota.room / charge, request.runs)) for quota, charge in request.charges if charge)
            job.most_runs = min(request.runs, room, *affordable)
        suitable = {self.pools[index].name: index for index in job.fits}
        job.approved = tuple((near_hour(to_ticks(run.start_day)), suitable.get(run.pool)) for run in request.approved)
        return job

    def _start(self, request: Request, run: StartedRun) -> int:
        """Places a started run, and gives its end."""
        pool, supply = next(each for each in zip(self.pools, self.supplies, strict=True) if each[0].name == run.pool)
        clock, gpus = supply.clock, pool.held_by(request.gpu_count)
        known, left = near_hour(to_ticks(run.known_day)), to_ticks(run.days_left)
        end, limit = clock.end_of(known, self._rounded(left)), to_ticks(last_day(request, pool))
        # Rounding must not make it late.
        end = min(end, limit) if clock.end_of(known, left) <= limit + NOISE else end
        supply.holds.append((clock.working(near_hour(to_ticks(run.start_day))), clock.working(end), gpus))
        self.started.append(
            Placement(request.name, run.run, request.team, pool.name, gpus, run.start_day, to_days(end))
        )
        return end


def last_day(request: Request, pool: Pool) -> float:
    return pool.last_day if request.deadline_days is None else min(pool.last_day, request.deadline_days)


def _with_overflow(pool: Pool) -> Pool:
    """What a pool can hold at any price. With an overflow price, it has room for anything at any time."""
    if pool.overflow_price is None:
        return pool
    stops = tuple(each for each in pool.outages if each.gpu_count is None)
    unlimited = replace(pool, gpu_count=_UNLIMITED_GPUS, first_day=0, days=_UNLIMITED_DAYS)
    return replace(unlimited, outages=stops, steps=(), overflow_price=None)
