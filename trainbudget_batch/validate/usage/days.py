"""Sums jobs by day. A job's hours fall on the days from its start on, in whole GPU-seconds."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch.model.display import DAY_ZERO

_DAY = 86_400
_EPOCH = (DAY_ZERO.replace(1970, 1, 1) - DAY_ZERO).days
_START, _GPUS = pl.col("start"), pl.col("gpus")
_END = _START + pl.col("seconds")
DAYS_TOUCHED = ((_END - 1) // _DAY - _START // _DAY + 1).clip(lower_bound=1).fill_null(1)


def by_day(jobs: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """`date`, `gpu_hours` and `job_count` for each key. A job is counted on the day on which it started."""
    first, last = _START // _DAY, (_END - 1) // _DAY
    first_seconds = pl.min_horizontal("seconds", _DAY - _START % _DAY)
    starts = jobs.group_by(*key, day=first).agg(gpu_seconds=(_GPUS * first_seconds).sum(), job_count=pl.len())
    long = jobs.filter(last > first, _GPUS > 0)
    ends = long.group_by(*key, day=last).agg(gpu_seconds=(_GPUS * (_END - last * _DAY)).sum())
    # The whole days between come from the changes in GPUs held, so that no job is repeated for each of its days.
    changes = pl.concat(
        long.group_by(*key, day=day).agg(held=held.sum()) for day, held in ((first + 1, _GPUS), (last, -_GPUS))
    )
    levels = changes.group_by(*key, "day").agg(pl.col("held").sum()).sort(*key, "day")
    levels = levels.with_columns(pl.col("held").cum_sum(), until=pl.col("day").shift(-1)).filter(pl.col("held") > 0)
    whole_days = levels.select(*key, day=pl.int_ranges("day", "until"), gpu_seconds=pl.col("held") * _DAY).explode(
        "day"
    )
    sums = pl.concat([starts, ends, whole_days], how="diagonal").group_by(*key, "day").sum()
    return sums.select(
        *key,
        date=(pl.col("day") + _EPOCH).cast(pl.Float64),
        gpu_hours=pl.col("gpu_seconds") / 3_600,
        job_count=pl.col("job_count").cast(pl.Float64),
    )
