"""The days on which a row's work falls. The ledger shares the row's amounts out over them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from trainbudget_batch.schedule.pool import Pool


class Span(NamedTuple):
    name: str
    pool: str | None
    start: float | None
    """Null for a run that is left out."""
    end: float | None
    weight: float
    """Its days of work. Only the proportions within a row count."""
    earliest: float | None = None
    latest: float | None = None
    """Work with no fixed place may take a pool's idle hours anywhere between these days."""


def span_frame(spans: Iterable[Span]) -> pl.DataFrame:
    schema = {name: pl.String if name in ("name", "pool") else pl.Float64 for name in Span._fields}
    return pl.DataFrame(list(spans), schema, orient="row")


def working_spans(name: str, pool: Pool, start: float, end: float, days_of_work: float) -> Iterator[Span]:
    """A run's days, less those on which its whole pool is stopped."""
    edges = [start, *(min(max(day, start), end) for pause in pool.pauses for day in pause), end]
    parts = [(first, last) for first, last in list(pairwise(edges))[::2] if last > first] or [(start, end)]
    held = sum(last - first for first, last in parts)
    for first, last in parts:
        yield Span(name, pool.name, first, last, days_of_work * (last - first) / held if held else days_of_work)


def last_day(rows: pl.DataFrame, placed: pl.DataFrame, pools: Iterable[Pool]) -> float:
    """The plan's end."""
    days = (*placed["end"].drop_nulls(), *rows["last_day"].drop_nulls(), *(pool.last_day for pool in pools))
    return max([0.0, *days])


def windows(
    rows: pl.DataFrame, after: Mapping[str, Sequence[str]], placed: pl.DataFrame, pools: Sequence[Pool]
) -> Iterator[Span]:
    """For each row with no span yet: from its earliest day to its deadline, or else to the end of its pool or plan."""
    ends = dict(placed.group_by("name").agg(pl.max("end").fill_null(0).clip(0)).rows())
    plan_end, by_name = last_day(rows, placed, pools), {pool.name: pool for pool in pools}
    unplaced = {row["name"]: row for row in rows.filter(~pl.col("name").is_in(list(ends))).to_dicts()}
    waiting = {name: after.get(name, ()) for name in unplaced}
    for name in filter(waiting.__contains__, TopologicalSorter(waiting).static_order()):
        row = unplaced[name]
        pool = by_name.get(row["pool"]) if row["total_gpu_hours"] else None
        start = max([row["earliest_day"] or 0.0, *(ends.get(other, 0.0) for other in waiting[name])])
        end = row["last_day"] or (pool.last_day if pool else plan_end)
        start = max(start, pool.first_day) if pool and pool.first_day < end else start
        start = start if row["started_day"] is None else max(row["started_day"], 0.0)
        if row["elapsed_days"] and not (row["is_unscheduled"] or pool):
            end = ends[name] = start + row["elapsed_days"]
        else:
            end, ends[name] = end if end > start else start + 1, row["deadline_days"] or start
        yield Span(name, row["pool"], start, end, 1, start, end)
