"""Finds the size of a pool at which a plan costs least: its commitment plus its overflow, settled by date."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.ledger.commitments import terms_of
from trainbudget_batch.ledger.entries import END, PLANNED, START
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.ledger.settle import capacity, gpus_in_use, take_earliest
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.money import pools
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.setting import Setting

WORTH_SAYING = 0.05
"""Of a plan's total cost. A typed size gets a sentence if another would save more."""
_RUNS_TO_PLACE = 600
"""Over all the sizes that are tried for a pool, so that a small plan tries many and a large one few."""
_FEWEST_TRIES, _MOST_TRIES, _TRIES_FOR_ADVICE = 2, 64, 2
_RUNS_FOR_FULL_SURVEY = 30
_SIZES_A_ROUND = 9
_NOISE = 1e-9


class Point(NamedTuple):
    option: str
    pool: str
    gpu_count: int
    total_cost: float | None
    idle_cost: float
    overflow_cost: float


class Demand:
    """What one option's planned work asks of a pool, and the least that a pool of any size would leave over."""

    def __init__(self, plan: Plan, option: str, pool: Pool) -> None:
        own = plan.ledger.with_keys("earliest_day", "deadline_days").filter(
            basis=PLANNED, option=option, pool=pool.name
        )
        self.overflow_hours = math.fsum(own.drop_nulls("start")["overflow_gpu_hours"])
        work = own.drop_nulls("start").filter(pl.col("gpu_hours") > 0)
        self._pool, self.hours = pool, math.fsum(work["gpu_hours"])
        is_run, days = pl.col("earliest").is_null(), END - START
        ready = pl.min_horizontal(pl.col("earliest_day").fill_null(0), "earliest", START)
        due = pl.max_horizontal(pl.col("deadline_days").fill_null(math.inf), END)
        self.runs = work.filter(is_run).height
        self.can_move = not work.filter(is_run, due - ready > days + 1e-6).is_empty()
        # Wherever a run starts, it is under way from its last start to its first end.
        work = work.select(
            "gpu_hours",
            gpus=pl.when(days > 0).then(pl.col("gpu_hours") / 24 / days).otherwise(0.0),
            is_run=is_run,
            start=pl.when(is_run).then(pl.min_horizontal(due - days, ready + days)).otherwise(0.0),
            end=pl.when(is_run).then(ready + days).otherwise(0.0),
            first=(ready if self.can_move else pl.coalesce("earliest", START)).clip(pool.first_day, pool.last_day),
            last=pl.coalesce("latest", due).clip(pool.first_day, pool.last_day),
        )
        hours, gpus, runs, starts, ends, first, last = (each.to_numpy() for each in work)
        self._edges = edges = np.unique(np.concatenate([starts, ends, first, last, pool.change_days]))
        certain = 24 * gpus * (ends - starts)
        self._in_use = gpus_in_use(edges, starts, ends, certain)
        self._rest, self._widths = np.maximum(hours - certain, 0), np.where(runs, gpus, 0)
        windows = np.searchsorted(edges, np.column_stack([last, first]))
        self._windows, self._window_of = np.unique(windows, axis=0, return_inverse=True)
        self.most_gpus = gpus.sum() + pool.spare_gpus + sum(each.gpu_count or 0 for each in pool.outages)
        self.least_overflow = cache(self._least_overflow)

    def _least_overflow(self, size: int) -> float:
        """In GPU-hours. It is exact if no run can move, and otherwise as if runs could stop and go on at will."""
        usable = capacity(replace(self._pool, gpu_count=size), self._edges)
        spare = 24 * np.diff(self._edges) * (usable - self._in_use)
        idle = np.maximum(spare, 0)
        narrow_enough = self._rest * np.minimum(1, max(usable.max(), _NOISE) / np.maximum(self._widths, _NOISE))
        wanted = np.bincount(self._window_of.ravel(), narrow_enough, len(self._windows))
        asking = wanted > _NOISE * self.hours
        windows = zip(wanted[asking].tolist(), self._windows[asking].tolist(), strict=True)
        held = sum(take_earliest(hours, idle[first:last]).sum() for hours, (last, first) in windows)
        lacking = float(np.maximum(-spare, 0).sum() + self._rest.sum() - held)
        return lacking if lacking > 1e-7 * self.hours else 0.0


class SizeSearch:
    """Tries the most promising size next, until the bounds rule out all the others or its tries are used up."""

    def __init__(self, plan: Plan, option: str, pool: Pool) -> None:
        self._setting, self.option, self.pool = plan.setting, option, pool
        self.demand = Demand(plan, option, pool)
        self.tried = {pool.gpu_count: self.demand.overflow_hours}
        """The overflow in GPU-hours at each size."""
        self._terms, node = plan.setting.terms[pool.name], pool.gpus_per_node
        # No pool pays that costs more than buying every hour as overflow.
        per_gpu = self._terms[pools.RENT.name] / self._terms[pools.SIZE.name]
        most = min(self.demand.most_gpus, self.cost(0, self.demand.hours) / per_gpu if per_gpu else math.inf)
        last = min(math.ceil(most / node) + 1, int(GPU_COUNT.high) // node)
        self._sizes = range(node * (pool.spare_gpus // node + 1), node * last + 1, node)

    def cost(self, size: int, overflow_hours: float) -> float:
        committed = terms_of(replace(self.pool, gpu_count=size), self._terms)[pools.COMMITTED_COST.name]
        return float(committed + overflow_hours * (self.pool.overflow_price or 0))

    def _least(self, sizes: Iterable[int], overflow_at: Callable[[int], float]) -> int:
        """Of equal costs, the smaller."""
        costs = {size: self.cost(size, overflow_at(size)) for size in sizes}
        return min(size for size, cost in costs.items() if cost <= min(costs.values()) * (1 + _NOISE))

    @property
    def best(self) -> int:
        return self._least(self.tried, self.tried.__getitem__)

    def saving(self, size: int, overflow_hours: float) -> float:
        """Against the size that the search began with."""
        return self.cost(self.pool.gpu_count, self.tried[self.pool.gpu_count]) - self.cost(size, overflow_hours)

    def _candidates(self) -> set[int]:
        """Ever closer around the least expected cost, which falls and then rises with the size."""
        sizes, found = self._sizes, {0}
        while (step := math.ceil((len(sizes) - 1) / (_SIZES_A_ROUND - 1))) > 1:
            found |= (marks := {*sizes[::step], sizes[-1]})
            at = sizes.index(self._least(marks, self._expected))
            sizes = sizes[max(at - step, 0) : at + step + 1]
        return found | set(sizes)

    def _expected(self, size: int) -> float:
        """The bound, plus what the placed runs took above it at the nearest sizes."""
        sizes, least = sorted({0, *self.tried}), self.demand.least_overflow
        gaps = [self.tried.get(each, least(each)) - least(each) for each in sizes]
        return least(size) + float(np.interp(size, sizes, gaps))

    def _at_least(self, size: int) -> float:
        """A smaller pool has no less overflow, and a larger one saves no more than its added hours."""
        bounds = (hours - max(size - each, 0) * 24 * self.pool.days for each, hours in self.tried.items())
        return max(self.demand.least_overflow(size), *bounds)

    def try_size(self, size: int, time_limit: float) -> None:
        if size and self.demand.can_move:
            progress.report(f"Trying {size:,} GPUs in {self.pool.name}")
            trial = Plan(self._setting.trial(time_limit, self.option, {(self.option, self.pool.name): size}))
            self.tried[size] = Demand(trial, self.option, self.pool).overflow_hours
        else:
            self.tried[size] = self.demand.least_overflow(size)

    def run(self, tries: int, time_limit: float, must_save: float = 0) -> None:
        if not self.demand.can_move:
            for size in self._candidates():
                self.try_size(size, time_limit)
            return
        for _ in range(tries):
            sizes = {*self._candidates(), *(self._sizes if len(self._sizes) <= tries else ())} - self.tried.keys()
            best = self.best
            to_beat, noise = (
                max(self.saving(best, self.tried[best]), must_save),
                _NOISE * self.cost(0, self.demand.hours),
            )
            gains = {size: self.saving(size, self._at_least(size)) - to_beat for size in sizes}
            if not (hopeful := [size for size, gain in gains.items() if gain > (-noise if size < best else noise)]):
                return
            self.try_size(self._least(hopeful, self._expected), time_limit)

    def choose(self, time_limit: float) -> int:
        """A size far to each side shows the shape of the curve. Near the best, runs are placed as for a typed size."""
        runs, node = max(self.demand.runs, 1), self.pool.gpus_per_node
        nodes = self._least(self._candidates(), self._expected) // node
        for size in sorted({nodes // 2 * node, nodes * 3 // 2 * node} - {0}):
            self.try_size(size, time_limit * (runs <= _RUNS_FOR_FULL_SURVEY or nodes < _SIZES_A_ROUND))
        self.run(min(max(_RUNS_TO_PLACE // runs, _FEWEST_TRIES), _MOST_TRIES), time_limit)
        while neighbours := {max(self.best - node, 0), self.best + node} - self.tried.keys():
            size = self._least(neighbours, self._expected)
            step = size - self.best
            # The step doubles for as long as the cost falls.
            while size >= 0 and size not in self.tried:
                self.try_size(size, time_limit)
                size, step = size + 2 * step * (size == self.best), 2 * step
        return self.best

    def curve(self, plan: Plan) -> list[Point]:
        """`plan` has the chosen size, whose point is taken from it."""
        pool = next(each for each in pools_of(plan, self.option) if each.name == self.pool.name)
        tried = self.tried | {pool.gpu_count: Demand(plan, self.option, pool).overflow_hours}
        total = plan.totals[self.option]["total_cost"] if self.option in plan.totals else None
        own = self.cost(pool.gpu_count, tried[pool.gpu_count])
        points = []
        for size, hours in sorted(tried.items()):
            committed, cost = self.cost(size, 0), self.cost(size, hours)
            idle = max(committed - self._terms[pools.PRICE.name] * (self.demand.hours - hours), 0)
            whole = total and round(total + cost - own, 6)
            points.append(Point(self.option, pool.name, size, whole, round(idle, 6), round(cost - committed, 6)))
        return points


def pools_of(plan: Plan, option: str) -> list[Pool]:
    return plan.setting.pools_of(plan.ledger.lines.filter(option=option))


def sized_plan(setting: Setting) -> tuple[Plan, list[Point]]:
    """The plan with a size for each `auto` pool in each option, and the sizes that were tried."""
    automatic = {name for name, terms in setting.terms.items() if terms[pools.IS_AUTO.name]}
    if not automatic:
        return Plan(setting), []
    unsized = Plan(setting.trial(time_limit=0))
    own = ((option, pool) for option in unsized.sizes for pool in pools_of(unsized, option) if pool.name in automatic)
    searches = [SizeSearch(unsized, option, pool) for option, pool in own]
    for search in searches:
        setting.sizes[search.option, search.pool.name] = search.choose(setting.options.time_limit)
    plan = Plan(setting)
    return plan, [point for search in searches for point in search.curve(plan)]


def better_size(plan: Plan, option: str, pool: Pool) -> tuple[int, float] | None:
    """For a rented pool with a typed size and an overflow price: a size that saves enough to mention, and how much."""
    terms, total = plan.setting.terms.get(pool.name), plan.totals.get(option, {}).get("total_cost")
    if not (terms and total) or terms[pools.RENT.name] is None or pool.overflow_price is None:
        return None
    if terms[pools.IS_AUTO.name] or pool.steps:
        return None
    search = SizeSearch(plan, option, pool)
    search.run(_TRIES_FOR_ADVICE, time_limit=0, must_save=WORTH_SAYING * total)
    saving = search.saving(search.best, search.tried[search.best])
    return (search.best, saving) if saving > WORTH_SAYING * total else None
