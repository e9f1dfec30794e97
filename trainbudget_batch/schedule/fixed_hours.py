"""Leaves room in a schedule for fixed hours. They have no place, so the search cannot see them."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from trainbudget_batch.schedule.cover import Blocks, Windows, hours_not_held
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Request, Schedule
from trainbudget_batch.schedule.requests import Row, request_of
from trainbudget_batch.schedule.spans import Span, windows, working_spans

_LANES = 8
"""Runs that stand for one row's hours in a pool. Together they are as wide as the pool."""
_TURNS = (1, 5)
"""Their length is cut into about so many parts: the second try fills shorter gaps."""
_NO_PRICE = 1e9
"""Hours that cannot be bought count before any that can."""
_LAST_PRIORITY = 10**9


@dataclass(frozen=True)
class FixedHours:
    """The `weight` of each span here is its GPU-hours."""

    fixed: pl.DataFrame
    rows: Mapping[str, Row]
    awaited: Mapping[str, Sequence[str]]
    pools: Mapping[str, Pool]
    priced: Collection[str]
    now: float

    def with_room(self, schedule: Schedule, requests: list[Request], search: Callable[..., Schedule]) -> Schedule:
        """Searches again with stand-ins for the hours. That schedule is kept if it has the same runs and pays less."""
        if not (alone := self._work(())):
            return schedule
        # No schedule does better than one with no runs, or than this one if the hours could go anywhere.
        anywhere = [
            Span(x.name, x.pool if x.pool in self.priced else None, self.now, math.inf, x.weight) for x in alone
        ]
        least = max(self._cost((), alone), self._cost(schedule.placements, anywhere))
        whole, runs = sum(span.weight for span in alone), {(run.name, run.run) for run in schedule.placements}
        for turns in _TURNS:
            if self._cost(schedule.placements, self._work(schedule.placements)) <= least * (1 + 1e-9):
                break
            more = [each for span in alone for each in self._stand_ins(span, math.ceil(turns * span.weight / whole))]
            other = search([*(replace(each, priority=each.priority or _LAST_PRIORITY) for each in requests), *more])
            placed = tuple(run for run in other.placements if run.name in self.rows)
            new, old = (self._cost(x, [*self._work(x), *self._contingency(x)]) for x in (placed, schedule.placements))
            if {(run.name, run.run) for run in placed} == runs and new < old - 1e-3:
                schedule = replace(schedule, placements=placed, pools=other.pools)
        return schedule

    def _work(self, runs: Sequence[Placement]) -> list[Span]:
        found, ends = [], pl.DataFrame([(x.name, x.end_day) for x in runs], {"name": str, "end": float}, orient="row")
        for span in windows(self.fixed, self.awaited, ends, list(self.pools.values())):
            row, start, end = self.rows[span.name], span.start or 0.0, span.end or 0.0
            first, hours = max(start, self.now), row["work_hours"]
            if row["is_unreported"] and row["stated_status"] == "running":
                # Fixed work that reports nothing has gone as planned.
                hours *= (end - first) / (end - start)
            if hours > 0 and not row["is_over"] and self._pools_of(span):
                found.append(span._replace(start=first, end=end if end > first else math.inf, weight=hours))
        return found

    def _contingency(self, runs: Sequence[Placement]) -> Iterator[Span]:
        """From each row's start on. It costs nothing where it cannot be bought."""
        for name, run in {run.name: run for run in sorted(runs, key=lambda run: -run.start_day)}.items():
            if run.pool in self.priced and self.pools[run.pool].overflow_price is not None:
                yield Span(name, run.pool, max(run.start_day, self.now), math.inf, self.rows[name]["contingency_hours"])

    def _pools_of(self, span: Span) -> tuple[Pool, ...]:
        names = [span.pool] if span.pool else self.pools.keys() - self.priced
        return tuple(x for x in self.pools.values() if x.name in names and x.gpu == self.rows[span.name]["gpu"])

    def _stand_ins(self, work: Span, turns: int) -> Iterator[Request]:
        pools = [pool for pool in self._pools_of(work) if pool.usable_gpus]
        after = request_of(self.rows[work.name], self.rows, self.awaited.get(work.name, ()), pools).after
        for pool in pools:
            first = max(work.start or 0, min(each.first_day for each in pools))
            last = min(work.end or 0, max(each.last_day for each in pools))
            needed = work.weight / (24 * sum(each.usable_gpus for each in pools))
            days, nodes = min(needed, pool.working_days(first, last)), pool.nodes_for(pool.usable_gpus)
            for at in range(min(nodes, _LANES) if days else 0):
                name, gpus = f"{work.name}\0{pool.name}\0{at}", len(range(at, nodes, _LANES)) * pool.gpus_per_node
                yield Request(name, None, None, turns, pool.gpu, gpus, days / turns, work.pool, first, last, after)

    def _cost(self, runs: Sequence[Placement], work: Sequence[Span]) -> float:
        """Of the hours that each pool cannot hold, and of any more that pools which share work lack together."""
        own = {x: _lack([x], runs, [span for span in work if span.pool == x.name]) for x in self.pools.values()}
        cost = sum(lack * (_NO_PRICE if x.overflow_price is None else x.overflow_price) for x, lack in own.items())
        for pools in dict.fromkeys(self._pools_of(span) for span in work if span.pool is None):
            together = _lack(pools, runs, [span for span in work if self._pools_of(span)[0] in pools])
            cost += _NO_PRICE * max(0, together - sum(own[pool] for pool in pools))
        return cost


def _lack(pools: Sequence[Pool], runs: Sequence[Placement], work: Sequence[Span]) -> float:
    own = [(run, pool) for run in runs for pool in pools if run.pool == pool.name]
    parts = [(run, x) for run, pool in own for x in working_spans("", pool, run.start_day, run.end_day, 0)]
    held = [(span.start, span.end, run.gpu_count) for run, span in parts]
    offered = [segment for pool in pools for segment in pool.segments]
    asked = [(span.start, span.end, span.weight) for span in work]
    of_pools, of_runs, of_work = (np.array(x, float).reshape(-1, 3).T[..., None] for x in (offered, held, asked))
    return float(hours_not_held(Blocks(*of_pools), Blocks(*of_runs), Windows(*of_work))[0])
