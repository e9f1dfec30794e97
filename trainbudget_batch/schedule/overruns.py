"""Runs that have a place, and will not keep to the plan."""

from collections.abc import Mapping

import polars as pl

from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request, Schedule


def overruns(
    schedule: Schedule, requests: Mapping[str, Request], pools: Mapping[str, Pool], now: float
) -> tuple[list[Finding], list[Finding]]:
    """The limits that runs are going to break; and the starts that the order or the pool puts in doubt."""
    ends: dict[str, float] = {}
    for run in schedule.placements:
        ends[run.name] = max(ends.get(run.name, 0), run.end_day)
    broken: dict[str, Finding] = {}
    doubtful: dict[str, Finding] = {}
    for run in schedule.placements:
        request, pool = requests[run.name], pools[run.pool]
        has_started = run.run in request.started_runs
        is_bound_to_term = has_started and pool.overflow_price is None
        if is_bound_to_term and run.start_day < pool.first_day - NOISE:
            values = {"pool": run.pool, "day": run.start_day, "arrival": pool.first_day}
            doubtful[run.name] = Finding("started_before_pool", name=run.name, **values)
        if has_started and run.end_day <= now:
            continue
        if request.deadline_days is not None and run.end_day > request.deadline_days + NOISE:
            values = {"field": "deadline_days", "end": ends[run.name], "limit": request.deadline_days}
            broken[run.name] = Finding("ends_late", name=run.name, **values)
        elif is_bound_to_term and run.end_day > pool.last_day + NOISE:
            values = {"pool": run.pool, "end": run.end_day, "limit": pool.last_day}
            broken[run.name] = Finding("outlasts_pool", name=run.name, **values)
        for other in request.after if has_started else ():
            if requests[other].runs or ends.get(other, 0) > max(now, run.start_day) + NOISE:
                doubtful[run.name] = Finding("started_too_soon", name=run.name, day=run.start_day, other=other)
    overbooked = [Finding("overbooked", pool=pool, day=day) for pool, day in schedule.overbooked]
    return [*broken.values(), *overbooked], list(doubtful.values())


def late_by_length(rows: pl.DataFrame, starts: pl.DataFrame) -> list[Finding]:
    """Of the rows that are not placed one by one, those that miss their deadline from their `start_day`."""
    rows = rows.join(starts.select("name", "start_day").unique("name"), on="name", maintain_order="left")
    end = pl.col("start_day") + pl.col("elapsed_days")
    late = rows.filter(~pl.col("is_unscheduled"), ~pl.col("is_over"), end > pl.col("deadline_days") + NOISE)
    return [
        Finding("ends_late", name=name, field="deadline_days", end=day, limit=limit)
        for name, day, limit in late.select("name", end, "deadline_days").rows()
    ]
