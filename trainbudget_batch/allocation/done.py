"""When the done rows ran, as far as that is known. They have no place in the schedule, but their spend needs one."""

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from graphlib import TopologicalSorter
from typing import Any

import polars as pl

from trainbudget_batch.allocation.snapshot import DoneRun, Snapshot
from trainbudget_batch.model.moments import day_of
from trainbudget_batch.schedule.search import Pool
from trainbudget_batch.validate.order import Predecessors

Row = Mapping[str, Any]
_RUNS = {"name": pl.String, "start_day": pl.Float64, "end_day": pl.Float64, "days_of_work": pl.Float64}


class DoneRows:
    """By the days of a row's jobs; else by the approved allocation; else as early as it could have run."""

    def __init__(
        self,
        rows: pl.DataFrame,
        pools: Sequence[Pool],
        approved: Snapshot | None,
        use: pl.DataFrame | None,
        start: datetime.date | None,
        as_of: float | None,
    ) -> None:
        self._rows = {row["name"]: row for row in rows.filter(stated_status="done").iter_rows(named=True)}
        self._pools, self._start, self._as_of = pools, start, as_of
        self._runs: dict[str, list[DoneRun]] = {}
        self._guessed: set[str] = set()
        names, used, planned = Predecessors(self._rows), self._by_jobs(use), _by_approval(approved)
        after = {name: names.resolve(row["after"] or "")[0] for name, row in self._rows.items()}
        for name in TopologicalSorter(after).static_order():
            runs = used.get(name) or self._without_jobs(self._rows[name], planned.get(name), after[name])
            self._runs[name] = list(map(self._ended_by_now, runs))

    @property
    def undated(self) -> list[str]:
        """The runs whose days are a guess."""
        return [name for name, row in self._rows.items() if name in self._guessed and row["elapsed_days"]]

    def runs(self, *, with_guesses: bool) -> pl.DataFrame:
        names = (name for name in self._rows if with_guesses or name not in self._guessed)
        return pl.DataFrame([asdict(run) for name in names for run in self._runs[name]], _RUNS)

    def _by_jobs(self, use: pl.DataFrame | None) -> dict[str, list[DoneRun]]:
        found: dict[str, list[DoneRun]] = {}
        if use is not None:
            dated = use.filter(pl.col("scenario").is_in(list(self._rows))).drop_nulls("day")
            for name, day, hours in dated.group_by("scenario", "day").agg(pl.sum("gpu_hours")).sort("day").rows():
                days_of_work = hours / 24 / (self._rows[name]["gpu_count"] or 1)
                found.setdefault(name, []).append(DoneRun(name, day, day + 1, days_of_work))
        return found

    def _without_jobs(self, row: Row, approved: list[DoneRun] | None, after: list[str]) -> list[DoneRun]:
        name, typed = row["name"], day_of(row["started"], self._start) if row["started"] else None
        if approved:
            delay = 0 if typed is None else typed - min(run.start_day for run in approved)
            runs = [run.later_by(delay) for run in approved]
            # The runs that the approved schedule left out follow the others.
            lacking = row["places"] * (row["elapsed_days"] or 0) - sum(run.days_of_work for run in runs)
            last = max(run.end_day for run in runs)
            is_short = row["elapsed_days"] and lacking > 0.99 * row["elapsed_days"]
            return [*runs, DoneRun(name, last, last + lacking, lacking)] if is_short else runs
        if typed is None:
            self._guessed.add(name)
        # As in a schedule, work with no length holds nothing back.
        awaited = (run for other in after if self._rows[other]["elapsed_days"] for run in self._runs[other])
        free_from = max([row["earliest_day"] or 0.0, *(run.end_day for run in awaited)])
        own = [pool for pool in self._pools if pool.gpu == row["gpu"] and row["pool"] in (None, pool.name)]
        own = own if row["total_gpu_hours"] else []
        first = max(free_from, min((pool.first_day for pool in own), default=0.0)) if typed is None else typed
        if row["elapsed_days"]:
            return [_in_turns(row, [pool for pool in own if pool.first_day <= max(first, 0)], first)]
        if typed is None and self._as_of is None:
            return []
        end = row["deadline_days"] or self._as_of or max((pool.last_day for pool in self._pools), default=0.0)
        return [DoneRun(name, first, max(end, first + 1), 1)]

    def _ended_by_now(self, run: DoneRun) -> DoneRun:
        if self._as_of is None or run.end_day <= self._as_of:
            return run
        return replace(run, start_day=min(run.start_day, self._as_of - 1), end_day=self._as_of)


def _by_approval(approved: Snapshot | None) -> dict[str, list[DoneRun]]:
    found: dict[str, list[DoneRun]] = {}
    if approved:
        placed = (
            DoneRun(run.name, run.start_day, run.end_day, run.end_day - run.start_day) for run in approved.schedule
        )
        for run in (*approved.done_runs, *placed):
            found.setdefault(run.name, []).append(run)
    return found


def _in_turns(row: Row, pools: Sequence[Pool], first: float) -> DoneRun:
    """A row's runs go side by side, as many at a time as its pools hold."""
    name, days, work = row["name"], row["elapsed_days"], row["places"] * row["elapsed_days"]
    if not (pools and row["gpu_count"]):
        return DoneRun(name, first, first + days, work)
    at_once = sum(pool.usable_nodes // pool.nodes_for(int(row["gpu_count"])) for pool in pools)
    largest = max(pools, key=lambda pool: pool.usable_gpus)
    days *= math.ceil(row["places"] / max(at_once, 1))
    end = largest.end_of_work(first, days)
    return DoneRun(name, largest.start_of_work(end, days), end, work)
