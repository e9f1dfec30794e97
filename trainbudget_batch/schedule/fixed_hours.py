"""Leaves room in a schedule for fixed hours that have a deadline. They have no place, so the search cannot see them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from trainbudget_batch.schedule.cover import Blocks, Windows, hours_not_held
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Request, Schedule
from trainbudget_batch.schedule.requests import Row, request_of
from trainbudget_batch.schedule.spans import working_spans

_STAND_INS = 8
"""Runs that stand for one row's hours in a pool. Together they are as wide as the pool, so they can fill any gap."""
_NO_PRICE = 1e9
"""Hours that cannot be bought count before any that can."""


class FixedHours:
    def __init__(
        self, rows: Mapping[str, Row], awaited: Mapping[str, Sequence[str]], pools: Sequence[Pool], as_of: float | None
    ) -> None:
        self._rows, self._pools, self._as_of, self._now = rows, pools, as_of, as_of or 0.0
        fixed = (row for row in rows.values() if row["is_unscheduled"] and row["needs_pool"] and self._left(row) > 0)
        self._work = [
            request_of(row, rows, awaited.get(row["name"], ()), pools) for row in fixed if self._pools_of(row["name"])
        ]

    def _left(self, row: Row) -> float:
        left = None if self._as_of is None else row["remaining_gpu_hours"]
        first, last = row["earliest_day"] or 0.0, row["deadline_days"]
        if left and last and first < self._now and row["is_unreported"] and row["stated_status"] == "running":
            # Fixed work that reports nothing has gone as planned.
            return float(left * max(0.0, last - self._now) / (last - first))
        return 0.0 if row["is_over"] else (row["total_gpu_hours"] or 0.0) if left is None else left

    def _pools_of(self, name: str) -> tuple[Pool, ...]:
        row = self._rows[name]
        return tuple(pool for pool in self._pools if row["pool"] in (None, pool.name) and row["gpu"] == pool.gpu)

    def with_room(self, schedule: Schedule, search: Callable[[list[Request]], Schedule]) -> Schedule:
        """`search` places the runs again beside further ones. That is kept if it has the same runs, and pays less."""
        due = [each for each in self._work if each.deadline_days]
        if not due or self._lack(schedule.placements, due) <= self._lack((), due) * (1 + 1e-9):
            return schedule
        other = search([each for work in due for each in self._stand_ins(work)])
        placed = tuple(run for run in other.placements if run.name in self._rows)
        has_same_runs = {(run.name, run.run) for run in placed} == {(run.name, run.run) for run in schedule.placements}
        now, before = (self._lack(each, self._work, with_contingency=True) for each in (placed, schedule.placements))
        is_better = has_same_runs and now < before - 1e-3
        return replace(schedule, placements=placed, pools=other.pools) if is_better else schedule

    def _stand_ins(self, work: Request) -> Iterator[Request]:
        pools = [pool for pool in self._pools_of(work.name) if pool.usable_gpus]
        if not pools:
            return
        only = pools[0].name if len(pools) == 1 else None
        first = max(work.earliest_day, self._now, min(each.first_day for each in pools))
        last = min(work.deadline_days or 0, max(each.last_day for each in pools))
        needed = self._left(self._rows[work.name]) / (24 * sum(each.usable_gpus for each in pools))
        for pool in pools:
            days, nodes = min(needed, pool.working_days(first, last)), pool.nodes_for(pool.usable_gpus)
            for at in range(min(nodes, _STAND_INS) if days else 0):
                name, gpus = f"{work.name}\0{pool.name}\0{at}", len(range(at, nodes, _STAND_INS)) * pool.gpus_per_node
                yield Request(name, None, None, 1, pool.gpu, gpus, days, only, first, last, work.after)

    def _lack(self, runs: Sequence[Placement], work: Sequence[Request], with_contingency: bool = False) -> float:
        """The cost of the hours that the pools cannot hold.

        Each pool has to hold its own work. Pools that share some work also have to hold all of theirs together.
        """
        groups = [*((pool,) for pool in self._pools), *(self._pools_of(each.name) for each in work)]
        ends, cost = {run.name: run.end_day for run in sorted(runs, key=lambda run: run.end_day)}, 0.0
        for pools in dict.fromkeys(groups):
            own = [(run, pool) for run in runs for pool in pools if run.pool == pool.name]
            price = pools[0].overflow_price
            parts = [(run, x) for run, pool in own for x in working_spans("", pool, run.start_day, run.end_day, 0)]
            held = [(span.start, span.end, run.gpu_count) for run, span in parts]
            asked = [self._window(each, ends) for each in work if set(self._pools_of(each.name)) <= set(pools)]
            asked += self._contingency([run for run, _ in own]) if with_contingency and price is not None else []
            offered = [segment for pool in pools for segment in pool.segments]
            of_pools, of_runs, windows = (
                np.array(x, float).reshape(-1, 3).T[..., None] for x in (offered, held, asked)
            )
            lacking = hours_not_held(Blocks(*of_pools), Blocks(*of_runs), Windows(*windows))[0]
            cost += lacking * (_NO_PRICE if price is None else price)
        return cost

    def _window(self, work: Request, ends: Mapping[str, float]) -> tuple[float, float, float]:
        first = max([work.earliest_day, self._now, *(ends.get(name, 0) for name in work.after)])
        return first, work.deadline_days or math.inf, self._left(self._rows[work.name])

    def _contingency(self, runs: Sequence[Placement]) -> Iterator[tuple[float, float, float]]:
        """What each row has left beyond the hours of its runs, from its start on."""
        by_name: dict[str, list[Placement]] = {}
        for run in runs:
            by_name.setdefault(run.name, []).append(run)
        for name, own in by_name.items():
            row = self._rows[name]
            held = sum(24 * run.gpu_count * max(0.0, run.end_day - max(run.start_day, self._now)) for run in own)
            hours = self._left(row) - held * row["running_share"]
            yield max(self._now, min(run.start_day for run in own)), math.inf, max(0.0, hours)
