"""The pools and the runs in each draw. Runs keep their pools and their order, and wait for each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trainbudget_batch.formula.tree import Node, first_of
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.time.months import MOST_DAYS
from trainbudget_batch.risk.targets import FIRST_DAY
from trainbudget_batch.schedule.calendar import NOISE, Floats
from trainbudget_batch.schedule.cover import Blocks, Windows, hours_not_held
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Lane
from trainbudget_batch.schedule.setting import Setting

_SAME_DAY, _MOST_WINDOW_DAYS = 1e-6, 200
_ANY_TIME = np.array([-np.inf, np.inf])[:, None, None]
POOL_FIGURES: dict[str, Node] = {
    pools.PRICE.name: pools.PRICE,
    "first": FIRST_DAY,
    "days": pools.TERM_DAYS,
    "size": pools.SIZE,
    "spares": first_of(pools.SPARE_GPUS, 0),
    "is_auto": pools.IS_AUTO,
    "months": pools.MONTHS,
    "by_month": pools.IS_RENTED_BY_MONTH,
    "rent_of_gpu": first_of(pools.FLAT_RENT / pools.SIZE, 0),
    "later_rent": first_of(pools.LATER_RENT, 0),
    "depreciation": first_of(pools.DEPRECIATION, 0),
    "running": first_of(pools.RUNNING_COST, 0),
    "overflow_price": first_of(pools.OVERFLOW_PRICE_USED, 0),
}


class DrawnPool:
    """Each figure has a value for each draw, and the first is the plan's. The past is certain, and is left out."""

    def __init__(self, pool: Pool, figures: Mapping[str, Floats], setting: Setting) -> None:
        today = setting.as_of or 0.0
        self.name, self.gpu, self._pauses = pool.name, pool.gpu, pool.pauses
        self.has_overflow, self.overflow_price = pool.overflow_price is not None, figures["overflow_price"]
        days, has_arrived = figures["days"], pool.first_day < today
        self.first = np.where(has_arrived, pool.first_day, np.maximum(figures["first"], today))
        self.last = self.first + days
        # A pool of automatic size keeps the size that was chosen. A ramp keeps the dates and sizes of its steps.
        size = np.where(figures["is_auto"], pool.gpu_count, figures["size"])
        partial = tuple(outage for outage in pool.outages if outage.gpu_count)
        endless = replace(pool, first_day=0, days=4 * MOST_DAYS, outages=partial)
        starts, ends, gpus = Blocks.of_pools([endless])
        added = (size - pool.gpu_count) * (starts < min(pool.steps, default=(np.inf,))[0])
        self.gpus = np.maximum(gpus + added + pool.spare_gpus - figures["spares"], 0)
        """The usable size of each segment between `starts` and `ends`."""
        starts, ends = (np.clip(each, self.first, self.last) for each in (starts, ends))
        self.starts, self.ends = (np.maximum(each, np.minimum(today, self.last)) for each in (starts, ends))
        self._figures, self._size, self._setting = figures, size, setting

    def cost_from(self, day: float) -> Floats:
        """Of its commitment. Each part of a ramp keeps its dates, and its price for a day or a month."""
        figures, size, setting = self._figures, self._size, self._setting
        parts = setting.terms.get(self.name, {}).get(pools.SEGMENTS) or [{"priced_at_step": None}]
        rent, edges = np.zeros(len(size)), [-np.inf, *(part["start"] for part in parts[1:]), np.inf]
        for part, (start, end) in zip(parts, pairwise(edges), strict=True):
            is_later = part["priced_at_step"] is not None
            by_month = part["by_month"] if is_later else figures["by_month"]
            marks = [[-np.inf], [start], [max(start, day)], [end], [np.inf]]
            days = np.clip(marks, self.first, self.last)
            months = setting.calendar.contract_month_at(days, self.first)
            first, begins, today, ends, last = np.where(by_month, months, days)
            of_gpu = figures["rent_of_gpu"]
            if is_later and part["rent"]:
                term = np.where(by_month, figures["months"], figures["days"]) * figures["later_rent"]
                of_gpu = part["rent"] / part["gpus"] * ((last - first) / (ends - begins) / term)[0] * term
            gpus = size if start == -np.inf else part["gpus"] * bool(part["rent"])
            rent += of_gpu * gpus * np.maximum(ends - today, 0) / (last - first)
        of_term = figures["depreciation"] + figures["running"] * (size > 0)
        return np.asarray(rent + of_term * np.clip((self.last - day) / figures["days"], 0, 1))

    def hours_not_held(self, starts: Floats, ends: Floats, hours: Floats, windows: Windows) -> Floats:
        """Of runs with these days and hours, and of the windows. The clock stands still while the pool is stopped."""

        def working(days: Floats) -> Floats:
            for first, last in reversed(self._pauses):
                days = days - np.clip(days - first, 0, last - first)
            return days

        # Each day of a window cuts the pool's term in all draws. So those that move are rounded to a few.
        days = np.where([windows.firsts <= self.first, windows.lasts >= self.last], _ANY_TIME, windows[:2])
        has_moved = days != days[..., :1]
        moved = days[has_moved & np.isfinite(days)]
        step = np.ceil((np.ptp(moved) + 1) / _MOST_WINDOW_DAYS) if len(moved) else 1
        firsts, lasts = np.where(has_moved, np.round(days / step) * step, days) if has_moved.any() else days[..., :1]
        return hours_not_held(
            Blocks(working(self.starts), working(self.ends), self.gpus),
            Blocks.of_work(working(starts), working(ends), hours),
            Windows(working(firsts), working(lasts), windows.hours),
        )


class _FreeGpus:
    """In each draw, the GPUs that a pool has free for good from each of some days on."""

    def __init__(self, pool: DrawnPool) -> None:
        most = np.maximum.accumulate(pool.gpus)
        self._days = np.vstack([np.full_like(pool.first, -np.inf), pool.starts])
        self._gpus = np.vstack([np.zeros_like(pool.first), most]).astype(np.int32)
        dips = zip(pool.starts, pool.ends, most - pool.gpus, strict=True)
        self._dips = [dip for dip in dips if dip[2].any()]
        self._tidy_size = len(self._days)
        self.most = most[-1]
        """A run that is wider waits for the whole pool."""

    def first_day_with(self, gpus: Floats, planned_day: float) -> Floats:
        """An outage takes its GPUs in its turn, as a run does."""
        while self._dips and self._dips[0][0][0] <= planned_day + NOISE:
            self.hold(*self._dips.pop(0))
        has_enough = self._gpus >= np.minimum(gpus, self.most).astype(np.int32)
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


class DrawnRun:
    """What a draw makes of one lane. The first value of each figure is the plan's."""

    def __init__(self, lane: Lane, line: Mapping[str, Floats], days: float, share_past: float, in_pool: bool) -> None:
        """Further runs of a line lengthen its places in a pool. Outside the pools they go side by side."""
        self.lane, self.earliest, self.deadline = lane, line["earliest"], line["deadline"]
        work = line["days"] * (line["places"] if in_pool else np.ceil(line["places"] / line["lanes"]))
        work = work * line["running_share"] if lane.has_own_pace else work
        stretch = work / work[0] if work[0] > 0 else np.ones(len(work))
        # A run that has used up its hours has none to stretch, but more work still takes time.
        added = line["days"] * np.ceil(line["places"] / line["lanes"]) if work[0] == 0 else 0
        gpus, node = line["gpus"], lane.pool.gpus_per_node
        self.gpus = np.where(gpus == gpus[0], lane.gpu_count, np.ceil(gpus / node) * node)
        self.days = days * (stretch + (1 - stretch) * share_past) + added
        """Of work that is still to come."""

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
        self.pools = pools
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
                self.have_room[name] &= not pool or pool.has_overflow or run.gpus <= free[pool.name].most
                start = _as_the_plan_chose(start, lane.start, ready, latest)
            end = _end_of_work(start, run.days, lane.pool.pauses)
            self.starts[at], self.ends[at] = start, end
            # The schedule may hold the GPUs to the next full hour. A run that a draw has moved ends with its work.
            released = np.where(np.abs(end - end[0]) < NOISE, lane.end, end)
            self.last_days[name] = np.maximum(self.last_days[name], released)
            if pool and (released > today).any():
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
