"""Runs that are in the plan, and will not keep to it."""

from collections.abc import Mapping, Sequence

import polars as pl

from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Pool, Request, Schedule

_NOISE = 1e-9


def overruns(
    schedule: Schedule, requests: Mapping[str, Request], pools: Sequence[Pool], now: float
) -> tuple[list[Finding], list[Finding]]:
    """The limits that started runs are going to break; and starts that the order or the pool puts in doubt."""
    first_days = {pool.name: pool.first_day for pool in pools}
    last_days = {pool.name: pool.last_day for pool in pools}
    ends: dict[str, float] = {}
    for run in schedule.placements:
        ends[run.name] = max(ends.get(run.name, 0), run.end_day)
    broken: dict[str, Finding] = {}
    doubtful: dict[str, Finding] = {}
    for run in schedule.placements:
        request = requests[run.name]
        if all(each.run != run.run for each in request.started):
            continue
        if run.start_day < first_days[run.pool] - _NOISE:
            values = {"pool": run.pool, "day": run.start_day, "arrival": first_days[run.pool]}
            doubtful[run.name] = Finding("started_before_pool", name=run.name, **values)
        if run.end_day <= now:
            continue
        if request.deadline_days is not None and run.end_day > request.deadline_days + _NOISE:
            broken[run.name] = Finding("ends_late", name=run.name, end=run.end_day, limit=request.deadline_days)
        elif run.end_day > last_days[run.pool] + _NOISE:
            values = {"pool": run.pool, "end": run.end_day, "limit": last_days[run.pool]}
            broken[run.name] = Finding("outlasts_pool", name=run.name, **values)
        awaited = [other for other in request.after if requests[other].runs or ends.get(other, 0) > now + _NOISE]
        if awaited:
            doubtful[run.name] = Finding("started_too_soon", name=run.name, day=run.start_day, other=awaited[0])
    overbooked = [Finding("overbooked", pool=pool, day=day) for pool, day in schedule.overbooked]
    return [*broken.values(), *overbooked], list(doubtful.values())


def late_alone(rows: pl.DataFrame) -> list[Finding]:
    """Without pools there is no schedule, but a run may still outlast its deadline."""
    late = rows.filter(~pl.col("meets_deadline"), ~pl.col("is_over"))
    return [
        Finding("outlasts_deadline", name=name, field="deadline_days", days=days, window=deadline - (earliest or 0))
        for name, days, deadline, earliest in late.select(
            "name", "elapsed_days", "deadline_days", "earliest_day"
        ).rows()
    ]
