"""Reads the columns of any of sacct's forms as a row for each start of a job, and counts each start once."""

from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.parallel import results_in_order
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage.sacct import refusal, refuse_rows

_COPIED = {"id": "JobID", "raw_id": "JobIDRaw", "job": "JobName", "account": "Account", "cluster": "Cluster"}
JOBS = pl.Schema(
    dict.fromkeys((*_COPIED, "state", "held"), pl.String())
    | dict.fromkeys(("start", "seconds", "limit"), pl.Int64())
    | {"is_utc": pl.Boolean()}
)
"""`start` counts seconds from 1970, in UTC or on the cluster's clock. `held` is the GPUs and nodes of AllocTRES."""
IS_RUNNING = pl.col("state") == "RUNNING"
_TRES, _START, _ID = pl.col("AllocTRES"), pl.col("Start"), pl.col("any_id")
_DURATION = r"^(?:(?:(?<days>[0-9]{1,6})-)?(?<hours>[0-9]{1,6}):)?(?<min>[0-9]{1,2}):(?<sec>[0-9]{2})(?:\.[0-9]+)?$"
_HELD = r"\b(?:gres/(?:gpu|shard|mps)(?::[^=,]*)?|node)=[^,]*"
_WHOLE_TRES = r"^(?:[^=,\s]+=[0-9.\-]+[A-Za-z]?(?:,|$))*$"
_NO_TIME = ("Unknown", "None", "N/A", "", "0")
_LONGEST_SECONDS, _LATEST_START = 3_650 * 86_400, 32_500_000_000
_RESTARTED = ("REQUEUED", "NODE_FAIL", "PREEMPTED", "RESIZING")
_ZONE_STEP, _FURTHEST_ZONES = 15 * 60, 26 * 3_600


def read_jobs(source: Source, blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """`blocks` have the text of sacct's columns. Steps, such as 12.batch, repeat their job and are left out."""
    stray_steps = [pl.DataFrame(schema={"number": pl.UInt32, "any_id": pl.String})]

    def without_steps() -> Iterator[pl.DataFrame]:
        count, is_step = 0, _ID.str.contains(".", literal=True)
        for block in blocks:
            rows = block.with_columns(pl.exclude("number").str.strip_chars())
            rows = rows.with_columns(any_id="JobID" if "JobID" in rows else "JobIDRaw")
            steps, rows = rows.filter(is_step, _TRES.str.contains("gres/gpu", literal=True)), rows.filter(~is_step)
            steps = steps.select("number", any_id=_ID.str.splitn(".", 2).struct[0])
            stray_steps.append(steps.join(rows, on="any_id", how="anti"))
            if (count := count + rows.height) > limits.USAGE_JOBS:
                raise refusal(source, f"That is over the limit of {limits.USAGE_JOBS:,} jobs. Take fewer days.")
            yield rows

    # polars releases the GIL, so one block's values are read while the next is split.
    tasks = (partial(_as_jobs, rows, source) for rows in without_steps())
    jobs = pl.concat([JOBS.to_frame(), *results_in_order(tasks, threads=1)])
    if (steps := pl.concat(stray_steps)).height:
        cause = "This is a step of the job {}, which the file lacks. Steps do not show what their job held."
        refuse_rows(source, steps, ~_ID.is_in(jobs["id"].fill_null(jobs["raw_id"]).implode()), cause, "any_id")
    return jobs


def _as_jobs(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    epoch = _START.cast(pl.Int64, strict=False)
    # The time before an offset such as +0100 is on the cluster's own clock, whose days are the plan's.
    local = _START.str.head(19).str.replace(" ", "T", literal=True).str.to_datetime("%FT%T", strict=False)
    resources = rows.select(_TRES.unique()).with_columns(held=_TRES.str.extract_all(_HELD).list.join(","))
    is_whole = _TRES.str.contains(_WHOLE_TRES) & pl.col("held").str.contains(r"^(?:[^=]+=[0-9]{1,6}(?:,|$))*$")
    rows = rows.with_columns(
        seconds=_seconds(rows, "Elapsed", raw_unit=1),
        limit=_seconds(rows, "Timelimit", raw_unit=60),
        start=pl.when(~_START.is_in(_NO_TIME)).then(pl.coalesce(epoch, local.dt.epoch("s"))),
    ).join(resources.with_columns(is_whole=is_whole), on="AllocTRES", how="left", maintain_order="left")
    is_time = pl.col("start").is_between(0, _LATEST_START) | _START.is_in(_NO_TIME)
    checks = {
        "JobID": (_ID.str.contains(r"^[0-9]"), "is not a job's id"),
        "Elapsed": (pl.col("seconds").is_between(0, _LONGEST_SECONDS), "is not a time such as 1-02:03:04"),
        "Start": (is_time, "is not a time such as 2027-01-31T09:00:00 (unset SLURM_TIME_FORMAT)"),
        "AllocTRES": (pl.col("is_whole"), "is cut off, or is not a list such as cpu=8,gres/gpu=1"),
        "State": (pl.col("State").str.contains(r"^[A-Za-z_]+(?: |$)"), "is cut off, or is not a state"),
    }
    for name, (is_good, fault) in checks.items():
        column = name if name in rows else f"{name}Raw"
        refuse_rows(source, rows, ~is_good.fill_null(False), f"{column} {{}} {fault}.", column)
    jobs = rows.with_columns(
        # The text is copied, since a slice of a line would keep its whole block in memory.
        **{
            name: (pl.col(column) + "").replace("", None) if column in rows else None
            for name, column in _COPIED.items()
        },
        state=pl.col("State").str.splitn(" ", 2).struct[0].str.to_uppercase(),
        is_utc=epoch.is_not_null() | _START.str.ends_with("Z"),
    )
    return jobs.select(JOBS.names()).cast(JOBS)


def _seconds(rows: pl.DataFrame, column: str, raw_unit: int) -> pl.Series | None:
    """ElapsedRaw is in seconds, and TimelimitRaw in minutes."""
    if column not in rows:
        return rows[f"{column}Raw"].cast(pl.Int64, strict=False) * raw_unit if f"{column}Raw" in rows else None
    days, hours, minutes, seconds = rows[column].str.extract_groups(_DURATION).struct.unnest().cast(pl.Int64)
    return ((days.fill_null(0) * 24 + hours.fill_null(0)) * 60 + minutes) * 60 + seconds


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
