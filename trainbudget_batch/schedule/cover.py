"""What a pool covers: at each moment the GPUs in use, up to its size. The rest of it is idle, and any more is overflow.

It is worked out for many cases at once, a column for each: the draws of a risk, the sizes of a search, or the plan.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trainbudget_batch.schedule.calendar import NOISE, Floats
from trainbudget_batch.schedule.pool import Pool

ROUNDING = 1e-7
"""Of a pool's size or of the hours asked. Less is a rounding error, and no overflow."""


class Blocks(NamedTuple):
    """So many GPUs from a start to an end, offered or in use. Each array has a row for each block."""

    starts: Floats
    ends: Floats
    gpus: Floats

    @classmethod
    def of_work(cls, starts: Floats, ends: Floats, gpu_hours: Floats) -> "Blocks":
        return cls(starts, ends, gpu_hours / 24 / np.where(ends - starts > NOISE, ends - starts, np.inf))

    @classmethod
    def of_pools(cls, cases: Sequence[Pool]) -> "Blocks":
        return cls(*np.array([pool.segments for pool in cases], float).T)


class Windows(NamedTuple):
    """Hours that may take idle ones anywhere between two days. The days have one column, or one for each case."""

    firsts: Floats
    lasts: Floats
    hours: Floats


def idle_and_overflow(edges: Floats, pool: Blocks, work: Blocks) -> tuple[Floats, Floats]:
    """The GPU-hours of each between every two edges, which span all of the blocks."""
    count = pool.gpus.shape[1]

    def by_case(*parts: Floats) -> Floats:
        return np.vstack([np.broadcast_to(each, (len(each), count)) for each in parts]).T.copy()

    days = by_case(edges[:, None], pool.starts, pool.ends, work.starts, work.ends)
    changes = by_case(np.zeros((len(edges), 1)), pool.gpus, -pool.gpus, -work.gpus, work.gpus)
    order = np.argsort(days)
    days.sort()
    spare = np.take_along_axis(changes, order, 1).cumsum(1)
    spare[:, :-1] *= np.diff(days)
    # What follows a case's last edge runs on into the next case, and is dropped.
    at_edges = np.flatnonzero(order < len(edges))
    sums = (np.add.reduceat(part(spare, 0).ravel(), at_edges).reshape(count, -1) for part in (np.maximum, np.minimum))
    noise = ROUNDING * np.diff(edges)[:, None] * pool.gpus.max(0, initial=1)
    idle, overflow = (24 * each * (each > noise) for each in (np.abs(each.T[:-1], order="C") for each in sums))
    return idle, overflow


def earliest_hours(hours: Floats | float, idle: Floats) -> Floats:
    """Up to so many of the idle hours, from the first row on."""
    return np.clip(hours - np.cumsum(idle, 0) + idle, 0, idle)


def hours_not_held(pool: Blocks, work: Blocks, windows: Windows) -> Floats:
    """For each case: of the work with fixed days, and then of the windows."""
    first = min(np.nanmin(each.starts, initial=np.inf) for each in (pool, work))
    last = max(np.nanmax(each.ends, initial=first) for each in (pool, work))
    bounds = np.clip([windows.lasts, windows.firsts], first, last)
    edges = np.union1d(bounds, [first, last])
    idle, overflow = idle_and_overflow(edges, pool, work)
    asked: dict[tuple[tuple[int, ...], ...], Floats] = defaultdict(lambda: np.zeros(idle.shape[1]))
    for ends, starts, hours in zip(*np.searchsorted(edges, bounds).tolist(), windows.hours, strict=True):
        asked[tuple(ends), tuple(starts)] += hours
    held, segments = np.zeros(idle.shape[1]), np.arange(len(idle))[:, None]
    # The window that ends first takes the earliest hours, which covers the most.
    for ends, starts in sorted(asked):
        part = slice(min(starts), max(ends))
        taken = earliest_hours(asked[ends, starts], idle[part] * (segments[part] >= starts) * (segments[part] < ends))
        idle[part] -= taken
        held += taken.sum(0)
    wanted = windows.hours.sum(0)
    lacking: Floats = overflow.sum(0) + (wanted - held) * (wanted - held > ROUNDING * wanted)
    return lacking
