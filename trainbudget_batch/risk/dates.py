"""Dates the runs again in each draw. They keep their pools and their order, and wait for each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trainbudget_batch.risk.pools import DrawnPool
from trainbudget_batch.schedule.calendar import NOISE, Floats
from trainbudget_batch.schedule.records import Lane

_SAME_DAY = 1e-6


class _FreeGpus:
    """In each draw, the GPUs that a pool has free for good from each of some days on."""

    def __init__(self, pool: DrawnPool) -> None:
        most = np.maximum.accumulate(pool.gpus)
        self._days = np.vstack([np.full_like(pool.first, -np.inf), pool.starts])
        self._gpus = np.vstack([np.zeros_like(pool.first), most]).astype(np.int32)
        dips = zip(pool.starts, pool.ends, most - pool.gpus, strict=True)
        self._dips = [dip for dip in dips if dip[2].any()]
        self._tidy_size = len(self._days)
        self._most_awaited = most[-1] if pool.has_overflow else np.inf
        """A run that is wider than a pool with overflow waits for the whole pool."""

    def first_day_with(self, gpus: Floats, planned_day: float) -> Floats:
        """An outage takes its GPUs in its turn, as a run does."""
        while self._dips and self._dips[0][0][0] <= planned_day + NOISE:
            self.hold(*self._dips.pop(0))
        has_enough = self._gpus >= np.minimum(gpus, self._most_awaited).astype(np.int32)
        return np.asarray(np.where(has_enough, self._days, np.inf).min(0))

    def hold(self, start: Floats, end: Floats, gpus: Floats) -> None:
        """Of the GPUs that are free at the start it takes those that came free last, and gives them back at the end."""
        is_before_end = self._days < end
        at_start, at_end = ((self._gpus * each).max(0) for each in (self._days <= start + NOISE, is_before_end))
        left = np.maximum(self._gpus, at_start) - gpus.astype(np.int32) * is_before_end
        held = np.minimum(self._gpus, left * (left > 0))
        self._days, self._gpus = np.vstack([self._days, end]), np.vstack([held, at_end])
        if len(self._days) > self._tidy_size + 16:
            self._drop_days_that_add_nothing()

    def _drop_days_that_add_nothing(self) -> None:
        """The free GPUs never fall as the days pass, so the two can be sorted apart."""
        days, gpus = (np.sort(each.T.copy()) for each in (self._days, self._gpus))
        adds = np.diff(gpus, prepend=gpus[:, :1] - 1) > 0
        self._tidy_size = int(adds.sum(1).max())
        kept = np.where(adds, days, np.inf), np.where(adds, gpus, gpus[:, -1:])
        self._days, self._gpus = (np.sort(each)[:, : self._tidy_size].T.copy() for each in kept)


@dataclass(frozen=True)
class DrawnRun:
    """What a draw makes of one lane. The first value of each figure is the plan's."""

    lane: Lane
    days: Floats
    """Of work that is still to come."""
    gpus: Floats
    earliest: Floats
    deadline: Floats

    @classmethod
    def of(cls, lane: Lane, line: Mapping[str, Floats], days: float, share_past: float, in_pool: bool) -> "DrawnRun":
        """Further runs of a line lengthen its places in a pool. Outside the pools they go side by side."""
        work = line["days"] * (line["places"] if in_pool else np.ceil(line["places"] / line["lanes"]))
        stretch = work / work[0] if work[0] > 0 else np.ones(len(work))
        gpus, earliest, node = line["gpus"], line["earliest"], lane.pool.gpus_per_node
        # The lane's own earliest day is later where it waits for fixed work.
        if lane.earliest_day > earliest[0]:
            earliest = np.maximum(earliest, lane.earliest_day)
        held = np.where(gpus == gpus[0], lane.gpu_count, np.ceil(gpus / node) * node)
        return cls(lane, days * (stretch + (1 - stretch) * share_past), held, earliest, line["deadline"])

    def start_for(self, end: Floats | float) -> Floats:
        return -_end_of_work(-end, self.days, [(-last, -first) for first, last in reversed(self.lane.pool.pauses)])


def _end_of_work(start: Floats | float, days: Floats, pauses: Sequence[tuple[float, float]]) -> Floats:
    end = start + days
    for first, last in pauses:
        end += (last - np.maximum(first, start)) * ((start < last) & (end > first + NOISE))
    return end


class Dates:
    """`starts` and `ends` have a row for each run. A run that has started keeps its start."""

    def __init__(self, runs: Sequence[DrawnRun], pools: Mapping[str, DrawnPool], today: float, count: int) -> None:
        self.starts, self.ends = np.empty((2, len(runs), count))
        self.last_days: dict[str, Floats] = defaultdict(lambda: np.zeros(count))
        """By scenario."""
        self.have_room: dict[str, NDArray[np.bool_]] = defaultdict(lambda: np.ones(count, bool))
        """Whether a scenario's runs end within their pools' terms, or can go on with overflow."""
        free, dues = {name: _FreeGpus(pool) for name, pool in pools.items()}, _due_days(runs, pools)
        for at, run in enumerate(runs):
            lane, name, pool = run.lane, run.lane.name, pools.get(run.lane.pool.name)
            start = np.full(count, max(lane.start, today))
            if not lane.has_started:
                ready = np.max([np.maximum(run.earliest, today), *map(self.last_days.__getitem__, lane.after)], 0)
                start = np.maximum(ready, free[pool.name].first_day_with(run.gpus, lane.start)) if pool else ready
                # With an overflow price, a run waits for its pool only as long as it still ends in time.
                latest = np.maximum(ready, run.start_for(dues[name])) if pool and pool.has_overflow else np.inf
                start = np.minimum(start, latest)
                self.have_room[name] &= np.isfinite(start)
                start = _as_the_plan_chose(np.where(np.isfinite(start), start, ready), lane.start, ready, latest)
            end = _end_of_work(start, run.days, lane.pool.pauses)
            self.starts[at], self.ends[at] = start, end
            # The schedule may hold the GPUs to the next full hour. A run that a draw has moved ends with its work.
            released = np.where(np.abs(end - end[0]) < NOISE, lane.end, end)
            self.last_days[name] = np.maximum(self.last_days[name], released)
            if pool and lane.end > today:
                free[pool.name].hold(start, released, run.gpus)
                self.have_room[name] &= pool.has_overflow | (end <= pool.last + _SAME_DAY)


def _as_the_plan_chose(start: Floats, planned: float, ready: Floats, latest: Floats | float) -> Floats:
    """A run that the plan holds back starts no sooner, and one that it lets take overflow waits no longer."""
    if start[0] < planned - _SAME_DAY:
        return np.maximum(start, np.minimum(planned, latest))
    return np.minimum(start, np.maximum(ready, planned)) if start[0] > planned + _SAME_DAY else start


def _due_days(runs: Sequence[DrawnRun], pools: Mapping[str, DrawnPool]) -> dict[str, Floats | float]:
    """By when each scenario must end, for it and all that comes after it to keep their deadlines and terms."""
    dues: dict[str, Floats | float] = defaultdict(lambda: np.inf)
    for run in reversed(runs) if any(pool.has_overflow for pool in pools.values()) else ():
        name, pool = run.lane.name, pools.get(run.lane.pool.name)
        dues[name] = np.fmin(np.minimum(dues[name], pool.last if pool else np.inf), run.deadline)
        for other in run.lane.after:
            dues[other] = np.minimum(dues[other], run.start_for(dues[name]))
    return dues
