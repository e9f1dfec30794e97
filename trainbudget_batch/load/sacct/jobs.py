"""What each of sacct's forms is read into: a row for each start of a job."""

import re

import polars as pl

JOBS = pl.Schema(
    {
        "id": pl.String,
        "job": pl.String,
        "account": pl.String,
        "state": pl.String,
        "cluster": pl.String,
        "start": pl.Int64,
        "is_utc": pl.Boolean,
        "seconds": pl.Int64,
        "gpus": pl.Int64,
        "is_mig": pl.Boolean,
    }
)
"""`start` counts seconds from 1970: in UTC, or else on the cluster's own clock, whose zone sacct does not print."""
LONGEST_SECONDS = 3_650 * 86_400
LATEST_START = 32_500_000_000
MOST_GPUS = 1_000_000
MIG_PROFILE = re.compile(r"\d+g\.\d+gb")
_ZONE_STEP, _FURTHEST_ZONE = 15 * 60, 14 * 3_600


def once_each(files: list[pl.DataFrame]) -> pl.DataFrame:
    """Exports overlap, and a later one shows more of a job that was running. So the longest row of a start is kept."""
    # Rows with no start are told apart by their order.
    order = pl.when(pl.col("start").is_null()).then(pl.int_range(pl.len(), dtype=pl.UInt32).over("id"))
    numbered = (
        each.with_columns(order=order if each["start"].has_nulls() else pl.lit(None, pl.UInt32)) for each in files
    )
    jobs = pl.concat(numbered)
    if jobs["is_utc"].n_unique() > 1:
        jobs = _on_one_clock(jobs)
    key = ["id", "start", "order", *([] if jobs["cluster"].has_nulls() else ["cluster"])]
    may_repeat = jobs.select(pl.struct(key).hash().is_duplicated()).to_series()
    if not may_repeat.any():
        return jobs.drop("order")
    best_last = jobs.filter(may_repeat).sort("seconds", pl.col("state") != "RUNNING", maintain_order=True)
    kept = best_last.unique(key, keep="last", maintain_order=True)
    return pl.concat([jobs.filter(~may_repeat), kept]).drop("order")


def _on_one_clock(jobs: pl.DataFrame) -> pl.DataFrame:
    """A start in UTC takes the local start of the same job, where the two differ as time zones do."""
    utc, local = (jobs.filter(is_utc=each).select("id", "start").drop_nulls().unique() for each in (True, False))
    gap = pl.col("start_local") - pl.col("start")
    pairs = utc.join(local, on="id", suffix="_local").filter(gap % _ZONE_STEP == 0, gap.abs() <= _FURTHEST_ZONE)
    # A job that was requeued on the hour fits several gaps. The zone is the gap that most jobs fit.
    pairs = pairs.sort(pl.len().over(gap), -gap.abs()).unique(["id", "start"], keep="last").with_columns(is_utc=True)
    joined = jobs.join(pairs, on=["id", "start", "is_utc"], how="left", maintain_order="left")
    return joined.with_columns(start=pl.coalesce("start_local", "start")).drop("start_local")
