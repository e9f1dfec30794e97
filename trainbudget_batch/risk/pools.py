"""A pool in each draw: its days, its size and its cost. The past is certain, and is left out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trainbudget_batch.formula.tree import Node, first_of
from trainbudget_batch.ledger.cover import Blocks, Windows, hours_not_held
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.time.months import MOST_DAYS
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


class DrawnPool:
    """Each figure has a value for each draw, and the first is the plan's."""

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
        starts, ends, gpus = Blocks.of_pools([endless])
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

    def hours_not_held(self, starts: Floats, ends: Floats, hours: Floats, windows: Windows) -> Floats:
        """Of runs with these days and hours, and of the windows. The clock stands still while the pool is stopped."""

        def working(days: Floats) -> Floats:
            for first, last in reversed(self._pauses):
                days = days - np.clip(days - first, 0, last - first)
            return days

        # A window that is the pool's term moves with it.
        firsts = np.where(windows.firsts <= self.first[0], 0, windows.firsts)
        lasts = np.where(windows.lasts >= self.last[0], np.inf, windows.lasts)
        return hours_not_held(
            Blocks(working(self.starts), working(self.ends), self.gpus),
            Blocks.of_work(working(starts), working(ends), hours),
            Windows(working(firsts), working(lasts), windows.hours),
        )
