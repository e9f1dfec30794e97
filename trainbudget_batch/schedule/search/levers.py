"""The single values that a fix may change, each as a numbered range of settings from the least up."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from trainbudget_batch.model.display import show
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Fix, Request, Resize

from .problem import Job, Problem, last_day
from .ticks import DAY, NOISE, divide_up, to_days, to_ticks

_MOST_GPUS = 1_000_000
_EVERY_COUNT_UP_TO = 4096
_DEADLINE_STEPS_PER_DAY = 100

Edit = Pool | Request
"""Takes the place of the pool or request of the same name."""


@dataclass(frozen=True)
class Lever:
    field: str
    settings: range
    edit: Callable[[int], Edit]
    implied: float = math.inf
    """The value that a reader of the reason would expect, if it suggests one."""
    kindest: Callable[[int, int], Edit] | None = None
    """Where a higher setting can hurt: an edit that fits if that of any setting in a range does."""

    def least(self, start: int, works: Callable[[Edit], bool], may_work: Callable[[Edit], bool]) -> int | None:
        """The least setting from `start` that works. It rules out whole ranges, and `may_work` tests their kindest."""
        works_at = cache(lambda setting: works(self.edit(setting)))
        ranges = [(start + 1, self.settings.stop), (start, start + 1)] if start in self.settings else []
        while ranges:
            low, high = ranges.pop()
            if high - low == 1 and works_at(low):
                return low
            if high - low > 1 and (may_work(self.kindest(low, high)) if self.kindest else works_at(high - 1)):
                # Answers lie nearer the low end, and the range can be vast.
                middle = min((low + high) // 2, start + 4 * (low - start + 1))
                ranges += [(middle, high), (low, middle)]
        return None

    def fix(self, setting: int, least_with_room: int) -> Fix:
        """`least_with_room` is the least setting with which some schedule holds the request."""
        edit, why = self.edit(setting), None
        value, least, first = (
            getattr(self.edit(at), self.field) for at in (setting, least_with_room, self.settings[0])
        )
        if setting > least_with_room:
            why = f"with {show(least)}, other left-out runs would take the room first"
        elif self.field != "pool" and value > max(first, self.implied):
            why = f"{show(max(first, self.implied))} would do if other runs did not hold the GPUs"
        elif self.field != "pool" and value > self.implied:
            why = f"{show(self.implied)} is too few, since speed, memory or the layout does not follow the count"
        return Fix("pool" if isinstance(edit, Pool) else "scenario", edit.name, self.field, value, why)


def deadline(problem: Problem, job: Job) -> Lever:
    """In hundredths of a day."""
    request, step = job.request, DAY // _DEADLINE_STEPS_PER_DAY
    first = divide_up(job.soonest_finish - NOISE, step)
    first = max(first, to_ticks(request.deadline_days or math.inf) // step + 1)
    last = divide_up(max((to_ticks(problem.pools[pool].last_day) for pool in job.fits), default=0), step)
    return Lever(
        "deadline_days",
        range(first, last + 1),
        lambda setting: replace(request, deadline_days=setting / _DEADLINE_STEPS_PER_DAY),
        first / _DEADLINE_STEPS_PER_DAY if job.most_runs < request.runs else math.inf,
    )


def other_pool(moved: Request) -> Lever:
    return Lever("pool", range(1), lambda _: moved)


def pool_size(problem: Problem, pool: Pool, lacking: Sequence[tuple[Request, int]]) -> Lever:
    """In usable nodes, and of a ramp its first size. `lacking` has the requests to fit, with their left-out runs."""

    def resized(nodes: int) -> Pool:
        return replace(pool, gpu_count=nodes * pool.gpus_per_node + pool.spare_gpus)

    all_at_once = sum(
        pool.nodes_for(request.gpu_count) * (request.runs + len(request.started))
        for request in problem.requests
        if request.blocked is None and request.suits(pool)
    ) + sum(pool.nodes_for(outage.gpu_count or 0) for outage in pool.outages)
    last = min(all_at_once, (_MOST_GPUS - pool.spare_gpus) // pool.gpus_per_node)
    widths = [(pool.nodes_for(request.gpu_count), runs) for request, runs in lacking]
    own = replace(pool, steps=()).usable_gpus // pool.gpus_per_node
    implied = max(nodes if nodes > own else own + nodes * runs for nodes, runs in widths)
    return Lever("gpu_count", range(own + 1, last + 1), resized, resized(implied).gpu_count)


def gpu_count(job: Job, pools: Sequence[Pool], resize: Resize) -> Lever:
    """A setting is a position among the valid counts that are fast enough."""
    request, counts = job.request, sorted({count for pool in pools for count in _counts_to_try(pool)})
    release, end = to_days(job.release - NOISE), max(last_day(request, pool) for pool in pools)
    window = max(pool.working_days(max(pool.first_day, release), end) for pool in pools)
    sizes = [
        (count, days)
        for count, days in zip(counts, resize(request.name, counts) if counts else [], strict=True)
        if days is not None and days <= window and count != request.gpu_count
    ]
    gpu_days = request.gpu_count * request.elapsed_days

    def resized(setting: int) -> Request:
        count, days = sizes[setting]
        growth = max(1, count * days / gpu_days) if gpu_days else 1
        charges = tuple((quota, charge * growth) for quota, charge in request.charges)
        return replace(request, gpu_count=count, elapsed_days=days, charges=charges)

    def narrowest_and_fastest(low: int, high: int) -> Request:
        return replace(resized(low), elapsed_days=min(days for _, days in sizes[low:high]))

    # A run that is too slow implies the count that would do if its speed grew in step with its GPUs.
    implied = math.ceil(gpu_days / window) if math.inf > request.elapsed_days > window > 0 else math.inf
    return Lever("gpu_count", range(len(sizes)), resized, implied, narrowest_and_fastest)


def _counts_to_try(pool: Pool) -> list[int]:
    """Every small count; beyond those, whole nodes, in steps that double as the count does."""
    widest = min(pool.usable_gpus, _MOST_GPUS)
    counts = list(range(1, min(widest, _EVERY_COUNT_UP_TO) + 1))
    low, step = _EVERY_COUNT_UP_TO, pool.gpus_per_node
    while low < widest:
        counts += range(divide_up(low, step) * step, min(widest, 2 * low) + 1, step)
        low, step = 2 * low, 2 * step
    return [*counts, widest] if widest else []
