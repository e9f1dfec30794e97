"""When the done rows ran, as far as that is known. They have no place in the schedule, but their spend needs one."""

import datetime
import math
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from typing import Any

import polars as pl

from trainbudget_batch.allocation.schedule import Placement, Pool
from trainbudget_batch.model.moments import day_of
from trainbudget_batch.validate.order import Predecessors

Span = tuple[float, float]
"""A first day and an end."""


def done_runs(
    rows: pl.DataFrame,
    pools: Sequence[Pool],
    approved: Sequence[Placement],
    use: pl.DataFrame | None,
    start: datetime.date | None,
    as_of: float | None,
) -> pl.DataFrame:
    """By the days of a row's jobs; else by its approved runs; else as early as it could have run."""
    done = {row["name"]: row for row in rows.filter(stated_status="done").iter_rows(named=True)}
    names = Predecessors(done)
    after = {name: names.resolve(row["after"])[0] if row["after"] else [] for name, row in done.items()}
    used, planned = _days_of_jobs(use), dict[str, list[Span]]()
    for run in approved:
        planned.setdefault(run.name, []).append((run.start_day, run.end_day))
    spans: dict[str, list[Span]] = {}
    for name in TopologicalSorter(after).static_order():
        row = done[name]
        # As in a schedule, work with no length holds nothing back.
        awaited = (other for other in after[name] if done[other]["elapsed_days"])
        free_from = max((end for other in awaited for _, end in spans[other]), default=0.0)
        found = planned.get(name) or _earliest_span(row, pools, free_from, as_of)
        if found and row["started"] and (typed := day_of(row["started"], start)) is not None:
            delay = max(typed, 0.0) - min(found)[0]
            found = [(first + delay, end + delay) for first, end in found]
        spans[name] = _ended_by(as_of, [used[name]] if name in used else found)
    runs = [(name, *span) for name in done for span in spans[name]]
    return pl.DataFrame(runs, {"name": pl.String, "start_day": pl.Float64, "end_day": pl.Float64}, orient="row")


def _days_of_jobs(use: pl.DataFrame | None) -> dict[str, Span]:
    if use is None:
        return {}
    days = use.drop_nulls(["scenario", "day"]).group_by("scenario").agg(first=pl.min("day"), end=pl.max("day") + 1)
    return {name: (first, end) for name, first, end in days.rows()}


def _earliest_span(row: Mapping[str, Any], pools: Sequence[Pool], free_from: float, as_of: float | None) -> list[Span]:
    """Its runs go side by side, as many at a time as its pool holds."""
    own = (pool for pool in pools if pool.gpu == row["gpu"] and row["pool"] in (None, pool.name))
    first, turns = max(free_from, row["earliest_day"] or 0.0), 1
    if row["gpu_count"] and (pool := max(own, key=lambda pool: pool.usable_gpus, default=None)):
        at_once = pool.usable_gpus // (pool.nodes_for(int(row["gpu_count"])) * pool.gpus_per_node)
        first, turns = max(first, pool.first_day), math.ceil(row["places"] / max(at_once, 1))
    days = turns * row["elapsed_days"] if row["elapsed_days"] else as_of
    return [(first, first + days)] if days else []


def _ended_by(as_of: float | None, spans: list[Span]) -> list[Span]:
    last = math.inf if as_of is None else max(as_of, 0.0)
    return [(min(max(first, 0.0), last), min(max(end, 0.0), last)) for first, end in spans]
