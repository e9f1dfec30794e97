"""How a schedule uses its pools: over time, and month by month."""

import datetime
import math
from collections import defaultdict
from itertools import accumulate

import polars as pl

_DAYS_PER_MONTH = 30
_START = pl.col("start_day")
# A run's slot may end on the next full hour, but its GPUs work only for its own length.
_WORK_END = _START + pl.col("gpu_hours") / (24 * pl.col("gpu_count"))


def gpus_in_use(schedule: pl.DataFrame, pools: pl.DataFrame) -> pl.DataFrame:
    """For each pool, the GPUs in use from each `day` on which that changes."""
    rows = []
    for pool in pools.iter_rows(named=True):
        steps: dict[float, int] = defaultdict(int, {0.0: 0, pool["days"]: 0})
        for count, start, end in schedule.filter(pool=pool["name"]).select("gpu_count", "start_day", "end_day").rows():
            steps[start] += count
            steps[end] -= count
        days = sorted(steps)
        rows += [
            (pool["name"], day, used, pool["usable_gpus"])
            for day, used in zip(days, accumulate(steps[day] for day in days), strict=True)
        ]
    return pl.DataFrame(
        rows, {"pool": pl.String, "day": pl.Float64, "gpus_in_use": pl.Int64, "usable_gpus": pl.Int64}, orient="row"
    )


def months(start: datetime.date | None, days: float) -> list[tuple[str, float, float]]:
    """Calendar months if there is a start date, else 30 days each: the name, the first day and the end."""
    found: list[tuple[str, float, float]] = []
    first = 0
    while first < days:
        if start:
            date = start + datetime.timedelta(days=first)
            end = ((date.replace(day=1) + datetime.timedelta(days=32)).replace(day=1) - start).days
            found.append((f"{date:%Y-%m}", first, min(end, days)))
        else:
            end = first + _DAYS_PER_MONTH
            found.append((f"Days {first} to {min(end, days):g}", first, min(end, days)))
        first = end
    return found


def use_by_month(schedule: pl.DataFrame, pools: pl.DataFrame, start: datetime.date | None) -> pl.DataFrame:
    rows = []
    for pool in pools.iter_rows(named=True):
        own = schedule.filter(pool=pool["name"])
        for month, first, end in months(start, pool["days"]):
            days = (_WORK_END.clip(upper_bound=end) - _START.clip(lower_bound=first)).clip(lower_bound=0)
            hours = math.fsum(own.select(24 * days * pl.col("gpu_count")).to_series())
            capacity = (pool["gpu_count"] - pool["spare_gpus"]) * 24 * (end - first)
            node_hours = hours / pool["gpus_per_node"] if pool["gpus_per_node"] else None
            rows.append((month, pool["name"], hours, node_hours, capacity, 100 * hours / capacity))
    figures = dict.fromkeys(("gpu_hours", "node_hours", "capacity_gpu_hours", "utilization_percent"), pl.Float64)
    return pl.DataFrame(rows, {"month": pl.String, "pool": pl.String, **figures}, orient="row")
