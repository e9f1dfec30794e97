"""Warnings about runs that have a place, and will not keep to the plan."""

from collections.abc import Iterator, Mapping

import polars as pl

from trainbudget_batch.schedule.calendar import NOISE, Calendar
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request, Schedule

LATE, OVER_POOL = "deadline_days", "pool"
"""The `field` of a warning that keeps a plan from fitting: of a late run, and of a pool that started runs overrun."""


def overruns(
    schedule: Schedule, requests: Mapping[str, Request], pools: Mapping[str, Pool], now: float, calendar: Calendar
) -> Iterator[Finding]:
    """The limits that runs are going to break, and the starts that the order or the pool puts in doubt."""
    words = calendar.words
    ends = {run.name: run.end_day for run in sorted(schedule.placements, key=lambda run: run.end_day)}
    for run in schedule.placements:
        name, request, pool = run.name, requests[run.name], pools[run.pool]
        has_started = run.run in request.started_runs
        is_bound_to_term = has_started and pool.overflow_price is None
        if is_bound_to_term and run.start_day < pool.first_day - NOISE:
            cause = (
                f"{name} started on {words(run.start_day)}, before pool {pool.name} arrives on {words(pool.first_day)}."
            )
            yield Finding("warning", f"{cause} Correct started or available_from, or give it status: planned.", name)
        if has_started and run.end_day <= now:
            continue
        if request.deadline_days is not None and run.end_day > request.deadline_days + NOISE:
            yield _late(name, ends[name], request.deadline_days, calendar)
        elif is_bound_to_term and run.end_day > pool.last_day + NOISE:
            limit = f"the last day of pool {pool.name} ({words(pool.last_day, is_end=True)})"
            text = f"{name} has started, and ends on {words(ends[name], is_end=True)}, after {limit}."
            yield Finding("warning", text, name, OVER_POOL, pool.name)
        for other in request.after if has_started else ():
            if requests[other].runs or ends.get(other, 0) > max(now, run.start_day) + NOISE:
                cause = f"{name} counts as started, but comes after {other}, which has not finished."
                yield Finding("warning", f"{cause} If it has not started, give it status: planned.", name)
    for name, day in schedule.overbooked:
        cause = f"From {words(day)}, the runs that have started need more GPUs than pool {name} has."
        fix = "Give status: planned to any that has not started, or stop one."
        yield Finding("warning", f"{cause} {fix}", None, OVER_POOL, name)


def late_by_length(rows: pl.DataFrame, starts: pl.DataFrame, calendar: Calendar) -> list[Finding]:
    """Of the rows that are not placed one by one, those that miss their deadline from their `start_day`."""
    rows = rows.join(starts.select("name", "start_day").unique("name"), on="name", maintain_order="left")
    end = pl.col("start_day") + pl.col("elapsed_days")
    late = rows.filter(~pl.col("is_unscheduled"), ~pl.col("is_over"), end > pl.col("deadline_days") + NOISE)
    return [_late(name, day, limit, calendar) for name, day, limit in late.select("name", end, "deadline_days").rows()]


def _late(name: str, end: float, deadline: float, calendar: Calendar) -> Finding:
    limit, day = calendar.words(deadline, is_end=True), calendar.words(end, is_end=True)
    return Finding("warning", f"{name} misses its deadline ({limit}): it ends on {day}.", name, LATE)
