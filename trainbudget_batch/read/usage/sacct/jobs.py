"""The table that each of sacct's forms is read into, with a row for each start of a job."""

import polars as pl

JOBS = pl.Schema(
    {
        "id": pl.String,
        "raw_id": pl.String,
        "job": pl.String,
        "account": pl.String,
        "state": pl.String,
        "cluster": pl.String,
        "start": pl.Int64,
        "is_utc": pl.Boolean,
        "seconds": pl.Int64,
        "limit": pl.Int64,
        "held": pl.String,
    }
)
"""`start` counts seconds from 1970, in UTC or on the cluster's clock. `held` is the GPUs and nodes of AllocTRES."""
LONGEST_SECONDS = 3_650 * 86_400
LATEST_START = 32_500_000_000
MOST_GPUS = 999_999
HELD_RESOURCE = r"(?:gres/(?:gpu|shard|mps)(?::[^=,]*)?|node)"
IS_RUNNING = pl.col("state") == "RUNNING"
_RESTARTED = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING")
_ZONE_STEP, _FURTHEST_ZONES = 15 * 60, 26 * 3_600


def once_each(files: list[pl.DataFrame]) -> pl.DataFrame:
    """Exports overlap. Of the rows for one start of a job, a finished one is kept, else the longest."""
    # Rows with no start are told apart by their order.
    order = pl.when(pl.col("start").is_null()).then(pl.int_range(pl.len(), dtype=pl.UInt32).over("id"))
    numbered = [
        each.with_columns(order=order if each["start"].has_nulls() else pl.lit(None, pl.UInt32)) for each in files
    ]
    jobs, *others = sorted(numbered, key=lambda each: each["is_utc"].any())
    for other in others:
        jobs = pl.concat([jobs, _on_clock_of(jobs, other)])
    key = ["id", "start", "order", *([] if jobs["cluster"].has_nulls() else ["cluster"])]
    may_repeat = jobs.select(pl.struct(key).hash().is_duplicated()).to_series()
    if not may_repeat.any():
        return jobs.drop("order")
    best_last = jobs.filter(may_repeat).sort(~IS_RUNNING, "seconds", maintain_order=True)
    kept = best_last.with_columns(pl.col("limit").max().over(key)).unique(key, keep="last", maintain_order=True)
    return pl.concat([jobs.filter(~may_repeat), kept]).drop("order")


def _on_clock_of(known: pl.DataFrame, export: pl.DataFrame) -> pl.DataFrame:
    """Gives a job the start that it has in `known`, where the two differ only as time zones do."""
    sides = [each.select("id", "job", "start", "state", "seconds") for each in (export, known)]
    pairs = sides[0].join(sides[1], on=["id", "job"], suffix="_known")
    gap = pl.col("start_known") - pl.col("start")
    # Two starts of a requeued job may be whole hours apart too. Their lengths then differ, or one had already ended.
    is_over_before = pl.col("state").is_in(_RESTARTED) & (pl.col("seconds") <= gap)
    is_over_before |= pl.col("state_known").is_in(_RESTARTED) & (pl.col("seconds_known") <= -gap)
    has_grown = (IS_RUNNING | (pl.col("state_known") == "RUNNING")) & ~is_over_before
    is_same_run = has_grown | (
        (pl.col("seconds") == pl.col("seconds_known")) & (pl.col("state") == pl.col("state_known"))
    )
    pairs = pairs.filter((gap == 0) | is_same_run, gap % _ZONE_STEP == 0, gap.abs() <= _FURTHEST_ZONES)
    # Where a start fits several gaps, the time zone is the gap that most jobs fit.
    pairs = pairs.sort(pl.len().over(gap), -gap.abs(), descending=True)
    for start in ("start", "start_known"):
        pairs = pairs.unique(["id", start], keep="first", maintain_order=True)
    moved = export.join(pairs.select("id", "start", "start_known"), ["id", "start"], "left", maintain_order="left")
    return moved.with_columns(start=pl.coalesce("start_known", "start")).drop("start_known")
