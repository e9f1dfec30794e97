"""The single values that a fix may change, each as a numbered range of settings from the least up."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Excess, Fix, Request, Resize

from .problem import Job, Problem
from .ticks import DAY, NOISE, divide_up, to_days, to_ticks
from .trial import Change

MOST_GPUS = 1_000_000
_EVERY_COUNT_UP_TO = 4096
_DEADLINE_STEPS_PER_DAY = 100

Works = Callable[[Change], bool]


class Lever(ABC):
    settings: range
    implied: int | None = None
    """The setting that a reader of the obstacle would expect, if it suggests one."""

    @abstractmethod
    def change(self, setting: int) -> Change: ...

    @abstractmethod
    def fix(self, setting: int) -> Fix: ...

    def explained_fix(self, setting: int, least_with_room: int) -> Fix:
        """`least_with_room` is the least setting with which some schedule holds the request."""
        fix = self.fix(setting)
        if setting > least_with_room:
            return replace(fix, excess=Excess(float(self.fix(least_with_room).value), "outranked"))
        if self.implied is not None and setting > self.implied:
            return replace(fix, excess=Excess(float(self.fix(self.implied).value), "busy"))
        return fix

    def least(self, start: int, works: Works) -> int | None:
        """The least setting from `start` that works, supposing that more never hurts. It has been tried."""
        low, high = start, self.settings.stop - 1
        if low > high:
            return None
        if works(self.change(low)):
            return low
        if low == high or not works(self.change(high)):
            return None
        while high - low > 1:
            # Answers lie nearer the low end, and the range can be vast.
            middle = min((low + high) // 2, start + 4 * (low - start + 1))
            low, high = (low, middle) if works(self.change(middle)) else (middle, high)
        return high

    def least_replanned(self, start: int, works: Works, has_witness: Works) -> int | None:
        """The same, for a test that is costly and can only be put to real settings."""
        return self.least(start, works)


@dataclass
class Deadline(Lever):
    """In hundredths of a day."""

    request: Request
    settings: range
    implied: int | None = None

    @classmethod
    def of(cls, problem: Problem, job: Job) -> "Deadline":
        if job.request.deadline_days is None or not job.options:
            return cls(job.request, range(0))
        step = DAY // _DEADLINE_STEPS_PER_DAY
        first = max(to_ticks(job.request.deadline_days) // step + 1, divide_up(job.soonest_finish - NOISE, step))
        last = divide_up(max(to_ticks(problem.pools[pool].last_day) for pool in job.options), step)
        return cls(job.request, range(first, last + 1), first if job.most_runs < job.request.runs else None)

    def change(self, setting: int) -> Request:
        return replace(self.request, deadline_days=setting / _DEADLINE_STEPS_PER_DAY)

    def fix(self, setting: int) -> Fix:
        return Fix("scenario", self.request.name, "deadline_days", setting / _DEADLINE_STEPS_PER_DAY)


@dataclass
class PoolSize(Lever):
    """In usable nodes. Of a ramp, it is the first size."""

    pool: Pool
    settings: range
    implied: int | None = None

    @classmethod
    def of(cls, problem: Problem, pool: Pool, lacking: Sequence[tuple[Request, int]]) -> "PoolSize":
        """`lacking` has each request that is to fit, with the number of its runs that are left out."""
        all_at_once = sum(
            pool.nodes_for(request.gpu_count) * (request.runs + len(request.started))
            for request in problem.requests
            if request.blocked is None and request.suits(pool)
        ) + sum(pool.nodes_for(outage.gpu_count or 0) for outage in pool.outages)
        last = min(all_at_once, (MOST_GPUS - pool.spare_gpus) // pool.gpus_per_node)
        widths = [(pool.nodes_for(request.gpu_count), runs) for request, runs in lacking if request.suits(pool)]
        own = replace(pool, steps=()).usable_nodes
        implied = max(nodes if nodes > own else own + nodes * runs for nodes, runs in widths)
        return cls(pool, range(own + 1, last + 1), implied)

    def change(self, setting: int) -> Pool:
        return replace(self.pool, gpu_count=setting * self.pool.gpus_per_node + self.pool.spare_gpus)

    def fix(self, setting: int) -> Fix:
        return Fix("pool", self.pool.name, "gpu_count", self.change(setting).gpu_count)


@dataclass
class GpuCount(Lever):
    """A setting is a position in `sizes`."""

    request: Request
    sizes: list[tuple[int, float]]
    """Valid GPU counts, ascending, with their elapsed days."""
    settings: range
    linear_count: int | None
    """For a run that is too slow: the count that would do if its speed grew in step with its GPUs."""

    @classmethod
    def of(cls, job: Job, pools: Sequence[Pool], resize: Resize) -> "GpuCount":
        request = job.request
        counts = sorted({count for pool in pools for count in _counts_to_try(pool)})
        elapsed = resize(request.name, counts) if counts else []
        last_day = max(pool.last_day for pool in pools)
        if request.deadline_days is not None:
            last_day = min(last_day, request.deadline_days)
        window = max(pool.working_days(max(pool.first_day, to_days(job.release - NOISE)), last_day) for pool in pools)
        sizes = [
            (count, days)
            for count, days in zip(counts, elapsed, strict=True)
            if days is not None and days <= window and count != request.gpu_count
        ]
        is_too_slow = math.inf > request.elapsed_days > window > 0
        linear_count = math.ceil(request.gpu_count * request.elapsed_days / window) if is_too_slow else None
        return cls(request, sizes, range(len(sizes)), linear_count)

    def explained_fix(self, setting: int, least_with_room: int) -> Fix:
        fix = super().explained_fix(setting, least_with_room)
        if fix.excess or self.linear_count is None or self.sizes[setting][0] <= self.linear_count:
            return fix
        return replace(
            fix, excess=Excess(self.sizes[0][0], "busy") if setting else Excess(self.linear_count, "scaling")
        )

    def change(self, setting: int) -> Request:
        count, days = self.sizes[setting]
        before = self.request.gpu_count * self.request.elapsed_days
        growth = max(1, count * days / before) if before else 1
        charges = tuple((quota, charge * growth) for quota, charge in self.request.charges)
        return replace(self.request, gpu_count=count, elapsed_days=days, charges=charges)

    def fix(self, setting: int) -> Fix:
        return Fix("scenario", self.request.name, "gpu_count", self.sizes[setting][0])

    def least(self, start: int, works: Works) -> int | None:
        """More GPUs can hurt, so this rules out whole ranges instead of bisecting."""
        if start >= len(self.sizes):
            return None
        ranges = [(start + 1, len(self.sizes)), (start, start + 1)]
        while ranges:
            low, high = ranges.pop()
            if low == high:
                continue
            # If a run as narrow as the narrowest and as fast as the fastest does not fit, none of them does.
            fastest = min(days for _, days in self.sizes[low:high])
            if works(replace(self.change(low), elapsed_days=fastest)):
                if high - low == 1:
                    return low
                middle = (low + high) // 2
                ranges += [(middle, high), (low, middle)]
        return None

    def least_replanned(self, start: int, works: Works, has_witness: Works) -> int | None:
        setting: int | None = start
        while setting is not None and not works(self.change(setting)):
            setting = self.least(setting + 1, has_witness)
        return setting


@dataclass
class OtherPool(Lever):
    """Its one setting moves a request to a pool."""

    moved: Request
    pool: Pool
    settings: range = range(1)

    def change(self, setting: int) -> Request:
        return self.moved

    def fix(self, setting: int) -> Fix:
        return Fix("scenario", self.moved.name, "pool", self.pool.name)


def _counts_to_try(pool: Pool) -> list[int]:
    """Every small count; beyond those, whole nodes, in steps that double as the count does."""
    widest = min(pool.usable_gpus, MOST_GPUS)
    counts = list(range(1, min(widest, _EVERY_COUNT_UP_TO) + 1))
    low, step = _EVERY_COUNT_UP_TO, pool.gpus_per_node
    while low < widest:
        counts += range(divide_up(low, step) * step, min(widest, 2 * low) + 1, step)
        low, step = 2 * low, 2 * step
    return [*counts, widest] if widest else []
