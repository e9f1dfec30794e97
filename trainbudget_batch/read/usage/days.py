"""Sums jobs by day. A job's hours fall on the days from its start on."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch.model.display import DAY_ZERO

_DAY = 86_400
_EPOCH = (DAY_ZERO.replace(1970, 1, 1) - DAY_ZERO).days
_START, _GPUS = pl.col("start"), pl.col("gpus")
_END = _START + pl.col("seconds")
DAYS_TOUCHED = ((_END - 1) // _DAY - _START // _DAY + 1).clip(lower_bound=1).fill_null(1)


def by_day(jobs: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Each key's `gpu_hours` on each `date`, from `first_hour` to `last_hour`, and the jobs that started on it."""
    first, last = _START // _DAY, (_END - 1) // _DAY
    first_seconds = pl.min_horizontal("seconds", _DAY - _START % _DAY)
    starts = jobs.select(
        *key, "job_count", day=first, used=_GPUS * first_seconds, since=_START % _DAY, seconds=first_seconds
    )
    long = jobs.filter(last > first, _GPUS > 0)
    ends = long.select(*key, day=last, used=_GPUS * (_END - last * _DAY), seconds=_END - last * _DAY)
    # The whole days between come from the changes in GPUs held, so that no job is repeated for each of its days.
    changes = pl.concat(long.select(*key, day=day, held=held) for day, held in ((first + 1, _GPUS), (last, -_GPUS)))
    levels = changes.group_by(*key, "day").sum().sort(*key, "day")
    levels = levels.with_columns(pl.col("held").cum_sum().round(9), until=pl.col("day").shift(-1))
    whole_days = levels.filter(pl.col("held") > 1e-6).select(
        *key, day=pl.int_ranges("day", "until"), used=pl.col("held") * _DAY, seconds=pl.lit(_DAY, pl.Int64)
    )
    pieces = pl.concat([starts, ends, whole_days.explode("day")], how="diagonal")
    pieces = pieces.with_columns(pl.col("since").fill_null(0), date=(pl.col("day") + _EPOCH).cast(pl.Float64))
    return pieces.group_by(*key, "date").agg(
        pl.sum("job_count"),
        gpu_hours=pl.sum("used") / 3_600,
        first_hour=(pl.min("since") / 3_600).round(9),
        last_hour=((pl.col("since") + pl.col("seconds")).max() / 3_600).round(9),
    )
