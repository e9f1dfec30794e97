"""How a schedule uses its pools: over time, and month by month."""

import datetime
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import polars as pl

from trainbudget_batch.allocation.dates import date_of, first_of_month
from trainbudget_batch.schedule.search import Pool

_DAYS_PER_MONTH = 30


def gpus_in_use(schedule: pl.DataFrame, pools: Sequence[Pool]) -> pl.DataFrame:
    """For each pool, the GPUs in use and the usable ones, from each `day` on which either changes."""
    rows = []
    for pool in pools:
        steps: dict[float, int] = defaultdict(int, dict.fromkeys((0.0, *pool.change_days), 0))
        for count, start, end in schedule.filter(pool=pool.name).select("gpu_count", "start_day", "end_day").rows():
            steps[start] += count
            steps[end] -= count
        days = sorted(steps)
        for day, used in zip(days, accumulate(steps[day] for day in days), strict=True):
            is_paused = any(start <= day < end for start, end in pool.pauses)
            offered = pool.usable_gpus if day == pool.last_day else pool.gpus_on(day)
            rows.append((pool.name, day, 0 if is_paused else used, offered // pool.gpus_per_node * pool.gpus_per_node))
    return pl.DataFrame(
        rows, {"pool": pl.String, "day": pl.Float64, "gpus_in_use": pl.Int64, "usable_gpus": pl.Int64}, orient="row"
    )


def hours_between(schedule: pl.DataFrame, pool: Pool, first: float, end: float = math.inf) -> float:
    """The GPU-hours that runs work on the pool. A run's place may end on the next full hour, but its work does not.

    A run's `idle_days` are spread evenly from its start to `today`, or to its end if that is earlier.
    """

    def worked_by(day: float, start: float, count: int, hours: float, idle: float, today: float) -> float:
        held = pool.working_days(start, day)
        if idle:
            held -= idle * min(1, held / min(pool.working_days(start, today), hours / (24 * count) + idle))
        return min(hours, 24 * count * held)

    runs = schedule.filter(pool=pool.name).select("start_day", "gpu_count", "gpu_hours", "idle_days", "today").rows()
    return math.fsum(worked_by(end, *run) - worked_by(first, *run) for run in runs)


def months(start: datetime.date | None, days: float) -> list[tuple[str, float, float]]:
    """Calendar months if there is a start date, else 30 days each: the name, the first day and the end."""
    found: list[tuple[str, float, float]] = []
    first = 0
    while first < days:
        if start:
            date = date_of(start, first)
            end = (first_of_month(date, 1) - start).days
            found.append((f"{date:%Y-%m}", first, min(end, days)))
        else:
            end = first + _DAYS_PER_MONTH
            found.append((f"Days {first} to {min(end, days):g}", first, min(end, days)))
        first = end
    return found


def use_by_month(schedule: pl.DataFrame, pools: Sequence[Pool], start: datetime.date | None) -> pl.DataFrame:
    rows = []
    for pool in pools:
        for month, first, end in months(start, pool.last_day):
            if end > pool.first_day:
                hours, capacity = hours_between(schedule, pool, first, end), pool.capacity_gpu_hours(first, end)
                node_hours = hours / pool.gpus_per_node if pool.states_node_size else None
                rows.append((month, pool.name, hours, node_hours, capacity, 100 * hours / capacity if capacity else 0))
    figures = dict.fromkeys(("gpu_hours", "node_hours", "capacity_gpu_hours", "utilization_percent"), pl.Float64)
    return pl.DataFrame(rows, {"month": pl.String, "pool": pl.String, **figures}, orient="row")
