"""A pool in each draw, and its settlement. This is ledger/settle.py with an axis of draws, for the totals alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trainbudget_batch.formula.tree import Node, first_of
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.time.moments import MOST_DAYS
from trainbudget_batch.risk.targets import FIRST_DAY
from trainbudget_batch.schedule.calendar import Floats
from trainbudget_batch.schedule.pool import Pool

FIGURES: dict[str, Node] = {
    pools.PRICE.name: pools.PRICE,
    "first": FIRST_DAY,
    "days": pools.TERM_DAYS,
    "size": pools.SIZE,
    "spares": first_of(pools.SPARE_GPUS, 0),
    "is_auto": pools.IS_AUTO,
    "of_size": first_of(pools.RENT, pools.DEPRECIATION, 0),
    "running": first_of(pools.RUNNING_COST, 0),
    "overflow_price": first_of(pools.OVERFLOW_PRICE_USED, 0),
}
Windows = Mapping[tuple[float, float], Floats]
"""Hours that may take idle ones anywhere between two days, by the last of those days and the first."""


class DrawnPool:
    """Each figure has a value for each draw, and the first is the plan's. The past is certain, and is left out."""

    def __init__(self, pool: Pool, figures: Mapping[str, Floats], today: float) -> None:
        self.name, self.gpu, self._pauses = pool.name, pool.gpu, pool.pauses
        self.has_overflow, self.overflow_price = pool.overflow_price is not None, figures["overflow_price"]
        days, has_arrived = figures["days"], pool.first_day < today
        self.first = np.where(has_arrived, pool.first_day, np.maximum(figures["first"], today))
        self.last = self.first + days
        # A pool of automatic size keeps the size that was chosen. A ramp keeps the dates and sizes of its steps.
        size = np.where(figures["is_auto"], pool.gpu_count, figures["size"])
        partial = tuple(outage for outage in pool.outages if outage.gpu_count)
        endless = replace(pool, first_day=0, days=4 * MOST_DAYS, outages=partial)
        starts, ends, gpus = np.array(endless.segments).T[..., None]
        added = (size - pool.gpu_count) * (starts < min(pool.steps, default=(np.inf,))[0])
        self.gpus = np.maximum(gpus + added + pool.spare_gpus - figures["spares"], 0)
        """The usable size of each segment between `starts` and `ends`."""
        starts, ends = (np.clip(each, self.first, self.last) for each in (starts, ends))
        self.starts, self.ends = (np.maximum(each, np.minimum(today, self.last)) for each in (starts, ends))
        paid = (added + [[pool.size_on(each.start_day)] for each in endless.segments]) / figures["size"] / days
        whole, to_come = ((paid * each).sum(0) for each in (ends - starts, self.ends - self.starts))
        # The formulas know a ramp's shape as it was planned, and no more of an automatic size than one node.
        share = to_come / whole[0] if pool.steps else to_come
        running = figures["running"] * (size > 0) * np.clip((self.last - today) / days, 0, 1)
        self.cost_to_come = figures["of_size"] * share + running

    def _working(self, days: Floats) -> Floats:
        return days - sum(np.clip(days - first, 0, last - first) for first, last in self._pauses)

    def hours_not_held(self, starts: Floats, ends: Floats, hours: Floats, windows: Windows) -> Floats:
        """Of runs with these days and hours, and then of the windows."""
        marks = np.unique([day for window in windows for day in window])
        starts, ends = (self._working(np.vstack(each)) for each in ((self.starts, starts), (self.ends, ends)))
        lengths = (ends - starts)[len(self.gpus) :]
        gpus = np.vstack([self.gpus, np.divide(-hours / 24, lengths, np.zeros_like(hours), where=lengths > 1e-9)])
        marked = self._working(np.clip(marks[:, None], self.first, self.last))
        days = np.vstack([marked, starts, ends]).T.copy()
        order = np.argsort(days)
        changes = np.take_along_axis(np.vstack([np.zeros_like(marked), gpus, -gpus]).T.copy(), order, 1)
        days.sort()
        spare = 24 * np.cumsum(changes[:, :-1], 1) * np.diff(days)
        lacking = np.maximum(-spare, 0).sum(1)
        if windows:
            idle_so_far = np.cumsum(np.pad(np.maximum(spare, 0), ((0, 0), (1, 0))), 1)
            idle = np.diff(idle_so_far[order < len(marks)].reshape(-1, len(marks))).T.copy()
            # The window that ends first takes the earliest hours, which covers the most.
            for (last, first), needed in sorted(windows.items(), key=lambda each: each[0]):
                for segment in idle[np.searchsorted(marks, first) : np.searchsorted(marks, last)]:
                    taken = np.minimum(segment, needed)
                    segment -= taken
                    if not (needed := needed - taken).any():
                        break
                lacking += needed
        return np.where(lacking > 1e-7 * (hours.sum(0) + sum(windows.values())), lacking, 0)
