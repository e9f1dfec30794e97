"""Finds the size of a pool at which a plan costs least: its commitment plus its overflow, settled by date."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.errors import InputError
from trainbudget_batch.ledger.commitments import terms_of
from trainbudget_batch.ledger.entries import END, PLANNED, START
from trainbudget_batch.ledger.ledger import amount
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.money import pools
from trainbudget_batch.schedule.calendar import Floats
from trainbudget_batch.schedule.cover import Blocks, Windows, hours_not_held
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.requests import HAS_RUN
from trainbudget_batch.schedule.setting import Setting
from trainbudget_batch.schedule.snapshot import Snapshot

WORTH_SAYING = 0.05
"""Of a plan's total cost. A typed size gets a sentence if another would save more."""
_RUNS_TO_PLACE = 600
"""Over all the sizes that are tried for a pool, so that a small plan tries many and a large one few."""
_FEWEST_TRIES, _MOST_TRIES = 2, 64
_RUNS_FOR_FULL_SURVEY = 30
_SIZES_A_ROUND = 9
_NOISE = 1e-9
_CURVE = {"option": str, "pool": str, "gpu_count": int, "total_cost": float, "idle_cost": float, "overflow_cost": float}


def _is_invoiced(setting: Setting, pool: Pool) -> bool:
    return setting.file.actuals is not None and pool.name in setting.file.actuals.rows["pool"]


def _has_begun(plan: Plan, pool: Pool) -> bool:
    """With no as-of day, it has if any work has that is not due before the pool opens."""
    if plan.setting.as_of is not None or plan.placing is None:
        return (plan.setting.as_of or 0) > pool.first_day or _is_invoiced(plan.setting, pool)
    rows = plan.placing.rows.filter(pl.col("deadline_days").fill_null(math.inf) > pool.first_day, pool=pool.name)
    return not rows.filter(HAS_RUN | pl.col("is_paid") | (pl.col("gpu_hours_spent") > 0)).is_empty()


def _asked_of(plan: Plan, option: str, pool: Pool, bases: Sequence[str]) -> pl.DataFrame:
    entries = plan.ledger.with_keys("earliest_day", "deadline_days").drop_nulls("start")
    return entries.filter(pl.col("basis").is_in(bases), option=option, pool=pool.name)


class Demand:
    """What one option's work asks of a pool, and the least that a pool of any size would leave over."""

    def __init__(self, asked: pl.DataFrame, pool: Pool) -> None:
        work = asked.filter(pl.col("gpu_hours") > 0)
        self._pool, self.hours = pool, math.fsum(work["gpu_hours"])
        is_run, days = pl.col("earliest").is_null(), END - START
        ready = pl.min_horizontal(pl.col("earliest_day").fill_null(0), "earliest", START)
        due = pl.max_horizontal(pl.col("deadline_days").fill_null(math.inf), END)
        self.runs = work.filter(is_run).height
        self.can_move = not work.filter(is_run, due - ready > days + 1e-6).is_empty()
        # Wherever a run starts, it is under way from its last start to its first end. The rest of it has a window.
        work = work.with_columns(
            gpus=pl.when(days > 0).then(pl.col("gpu_hours") / 24 / days).otherwise(0.0),
            start=pl.when(is_run).then(pl.min_horizontal(due - days, ready + days)).otherwise(0.0),
            end=pl.when(is_run).then(ready + days).otherwise(0.0),
            first=ready if self.can_move else pl.coalesce("earliest", START),
            last=pl.coalesce("latest", due),
        )
        self._certain = Blocks(*work.select("start", "end", "gpus").to_numpy().T[..., None])
        rest = work.with_columns(hours=pl.col("gpu_hours") - 24 * pl.col("gpus") * days, width=pl.col("gpus") * is_run)
        self._rest = rest.filter(pl.col("hours") > _NOISE * self.hours).select("first", "last", "hours", "width")
        self.most_gpus = work["gpus"].sum() + pool.spare_gpus + sum(each.gpu_count or 0 for each in pool.outages)
        self._least: dict[int, float] = {}

    def least_overflow(self, sizes: Sequence[int]) -> Floats:
        """In GPU-hours. It is exact if no run can move, and otherwise as if runs could stop and go on at will."""
        if new := [size for size in sizes if size not in self._least]:
            offered = Blocks.of_pools([replace(self._pool, gpu_count=size) for size in new])
            firsts, lasts, hours, widths = self._rest.to_numpy().T[..., None]
            # What a run has above the whole pool is overflow wherever it falls.
            too_wide = hours * np.maximum(widths - offered.gpus.max(0), 0) / np.fmax(widths, _NOISE)
            lacking = hours_not_held(offered, self._certain, Windows(firsts, lasts, hours - too_wide))
            self._least.update(zip(new, lacking + too_wide.sum(0), strict=True))
        return np.array([self._least[size] for size in sizes])


class SizeSearch:
    """Tries the most promising size next, until the bounds rule out all the others or its tries are used up."""

    def __init__(self, plan: Plan, option: str, pool: Pool, bases: Sequence[str]) -> None:
        self._setting, self.option, self.pool, self._bases = plan.setting, option, pool, bases
        self._demand, self._terms = Demand(_asked_of(plan, option, pool, bases), pool), plan.setting.terms[pool.name]
        self.tried = {pool.gpu_count: self._overflow_in(plan)}
        """The overflow in GPU-hours at each size."""
        # No pool pays that costs more than buying every hour as overflow.
        per_gpu, node = self._terms[pools.RENT.name] / self._terms[pools.SIZE.name], pool.gpus_per_node
        most = min(self._demand.most_gpus, self.cost(0, self._demand.hours) / per_gpu if per_gpu else math.inf)
        last = min(math.ceil(most / node) + 1, int(GPU_COUNT.high) // node)
        self._sizes = range(node * (pool.spare_gpus // node + 1), node * last + 1, node)

    def _overflow_in(self, plan: Plan) -> float:
        return math.fsum(_asked_of(plan, self.option, self.pool, self._bases)["overflow_gpu_hours"])

    def cost(self, size: int, overflow_hours: float | None = None) -> float:
        """Of the commitment and its overflow, which is as it was tried unless it is given."""
        committed = terms_of(replace(self.pool, gpu_count=size), self._terms)[pools.COMMITTED_COST.name]
        hours = self.tried[size] if overflow_hours is None else overflow_hours
        return float(committed + hours * (self.pool.overflow_price or 0))

    def _cheapest(self, among: Collection[int], overflow_at: Callable[[list[int]], Floats]) -> int:
        """Of equal costs, the smaller."""
        sizes = sorted(among)
        costs = np.array(list(map(self.cost, sizes, overflow_at(sizes))))
        return sizes[np.argmax(costs <= costs.min() * (1 + _NOISE))]

    @property
    def best(self) -> int:
        return self._cheapest(self.tried, lambda sizes: np.array([self.tried[size] for size in sizes]))

    def _expected(self, sizes: list[int]) -> Floats:
        """The bound, plus what the placed runs took above it at the nearest sizes."""
        known, least = sorted({0, *self.tried}), self._demand.least_overflow
        gaps = [self.tried.get(size, bound) - bound for size, bound in zip(known, least(known), strict=True)]
        return np.asarray(least(sizes) + np.interp(sizes, known, gaps))

    def _candidates(self) -> set[int]:
        """Ever closer around the least expected cost, which falls and then rises with the size."""
        sizes, found = self._sizes, {0}
        while (step := math.ceil((len(sizes) - 1) / (_SIZES_A_ROUND - 1))) > 1:
            found |= (marks := {*sizes[::step], sizes[-1]})
            at = sizes.index(self._cheapest(marks, self._expected))
            sizes = sizes[max(at - step, 0) : at + step + 1]
        return found | set(sizes)

    def _try(self, size: int, time_limit: float) -> None:
        if size and self._demand.can_move:
            progress.report(f"Trying {size:,} GPUs in {self.pool.name}")
            trial = Plan(self._setting.trial(time_limit, self.option, {(self.option, self.pool.name): size}))
            self.tried[size] = self._overflow_in(trial)
        else:
            self.tried[size] = float(self._demand.least_overflow([size])[0])

    def run(self, tries: int, time_limit: float, must_beat: float = math.inf) -> None:
        if not self._demand.can_move:
            for size in self._candidates():
                self._try(size, time_limit)
        for _ in range(tries * self._demand.can_move):
            sizes = sorted({*self._candidates(), *(self._sizes if len(self._sizes) <= tries else ())} - {*self.tried})
            bounds = self._demand.least_overflow(sizes)
            # A smaller pool has no less overflow, and a larger one saves no more than its added hours.
            for size, hours in self.tried.items():
                bounds = np.maximum(bounds, hours - np.maximum(np.array(sizes) - size, 0) * 24 * self.pool.days)
            to_beat = min(self.cost(best := self.best), must_beat)
            hopeful = [
                size
                for size, bound in zip(sizes, bounds, strict=True)
                if self.cost(size, bound) < to_beat * (1 + _NOISE if size < best else 1 - _NOISE)
            ]
            if not hopeful:
                return
            self._try(self._cheapest(hopeful, self._expected), time_limit)

    def choose(self, time_limit: float) -> int:
        """A size far to each side shows the shape of the curve. Near the best, runs are placed as for a typed size."""
        runs, node = max(self._demand.runs, 1), self.pool.gpus_per_node
        nodes = self._cheapest(self._candidates(), self._expected) // node
        for size in sorted({nodes // 2 * node, nodes * 3 // 2 * node} - {0}):
            self._try(size, time_limit * (runs <= _RUNS_FOR_FULL_SURVEY or nodes < _SIZES_A_ROUND))
        self.run(min(max(_RUNS_TO_PLACE // runs, _FEWEST_TRIES), _MOST_TRIES), time_limit)
        while neighbours := {max(self.best - node, 0), self.best + node} - self.tried.keys():
            size = self._cheapest(neighbours, self._expected)
            step = size - self.best
            # The step doubles for as long as the cost falls.
            while size >= 0 and size not in self.tried:
                self._try(size, time_limit)
                size, step = size + 2 * step * (size == self.best), 2 * step
        return self.best

    def curve(self, plan: Plan) -> Iterator[tuple[object, ...]]:
        """A row of _CURVE for each size. `plan` has the chosen size, whose point is taken from it."""
        chosen = plan.setting.sizes[self.option, self.pool.name]
        self.tried[chosen] = self._overflow_in(plan)
        total = plan.ledger.entries.filter(option=self.option).select(amount(self._bases, "expense")).item()
        for size, hours in sorted(self.tried.items()):
            committed, cost = self.cost(size, 0), self.cost(size)
            idle = max(committed - self._terms[pools.PRICE.name] * (self._demand.hours - hours), 0)
            whole = total and round(total + cost - self.cost(chosen), 6)
            yield self.option, self.pool.name, size, whole, round(idle, 6), round(cost - committed, 6)


def sized_plan(setting: Setting) -> tuple[Plan, pl.DataFrame]:
    """The plan with a size for each `auto` pool in each option, and the sizes that were tried."""
    automatic = [name for name, terms in setting.terms.items() if terms[pools.IS_AUTO.name]]
    if not automatic:
        return Plan(setting), pl.DataFrame(schema=_CURVE)
    unsized, searches = Plan(setting.trial(time_limit=0)), []
    for option in unsized.sizes:
        for pool in (p for p in setting.pools_of(unsized.ledger.lines.filter(option=option)) if p.name in automatic):
            key, limit = (option, pool.name), setting.options.time_limit
            if (size := _signed_size(unsized, setting.approved, pool)) is None:
                search = SizeSearch(unsized, option, pool, [PLANNED])
                size = search.choose(limit)
                # A commitment that has begun was signed for the plan, so only a later one can follow progress.
                if unsized.ledger.has_progress and not _has_begun(unsized, pool):
                    setting.planned_sizes[key], search = size, SizeSearch(unsized, option, pool, unsized.ledger.outlook)
                    size = search.choose(limit)
                searches.append(search)
            setting.sizes[key] = size
    plan = Plan(setting)
    return plan, pl.DataFrame([row for search in searches for row in search.curve(plan)], _CURVE, orient="row")


def _signed_size(plan: Plan, approved: Snapshot | None, pool: Pool) -> int | None:
    """A commitment that was approved and has begun, or that has invoices, can no longer be chosen."""
    if approved and pool.name in approved.pools and _has_begun(plan, pool):
        return int(approved.pools[pool.name]["gpu_count"])
    if _is_invoiced(plan.setting, pool):
        fix = "Type the size that was signed, or give the approved plan with --from."
        raise InputError(f"{plan.file.name}: The pool {pool.name} has invoices, so its size cannot be auto. {fix}")
    return None


def better_size(plan: Plan, option: str, pool: Pool) -> tuple[int, float] | None:
    """For a rented pool with a typed size, until it begins: a size that saves enough to mention, and how much."""
    terms, total = plan.setting.terms.get(pool.name), plan.totals.get(option, {}).get(plan.ledger.headline[0])
    is_rented = terms and terms[pools.RENT.name] is not None and not terms[pools.IS_AUTO.name]
    if not (is_rented and total) or pool.overflow_price is None or pool.steps or _has_begun(plan, pool):
        return None
    search = SizeSearch(plan, option, pool, plan.ledger.outlook)
    search.run(_FEWEST_TRIES, time_limit=0, must_beat=search.cost(pool.gpu_count) - WORTH_SAYING * total)
    saving = search.cost(pool.gpu_count) - search.cost(search.best)
    return (search.best, saving) if saving > WORTH_SAYING * total else None
