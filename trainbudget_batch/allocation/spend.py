"""A plan's GPU-hours, expense and cash, month by month. The hours and the expense add up to the plan's totals."""

import datetime
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import polars as pl

from trainbudget_batch.allocation.dates import first_of_month
from trainbudget_batch.formula.tree import Node, first_of, when
from trainbudget_batch.model import costs, pools, storage
from trainbudget_batch.model.deadlines import DEADLINE_DAYS, EARLIEST_DAY
from trainbudget_batch.model.hardware import POOL
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.validate.order import Predecessors

FIGURES = ("gpu_hours", "expense", "cash")
SPEND = pl.Schema({"month": pl.String(), **dict.fromkeys(FIGURES, pl.Float64())})
_PIECES = pl.Schema(dict.fromkeys(("start", "end", *FIGURES), pl.Float64()))
"""Amounts that are spread evenly from a start to an end, which are both days or both months."""
_MOST_MONTHS = 2_400
_MOMENT = 1e-6
_START, _END = pl.col("start"), pl.col("end")


class Months:
    """Calendar months from the start date; without one, months of 365 / 12 days."""

    def __init__(self, start: datetime.date | None) -> None:
        self._start = start
        self.edges = [self._first_day(at) for at in range(_MOST_MONTHS + 1)]

    def _first_day(self, at: int) -> float:
        return max((first_of_month(self._start, at) - self._start).days, 0) if self._start else at * 365 / 12

    def of_day(self, day: float) -> int:
        return bisect_right(self.edges, day + _MOMENT / 2) - 1

    def name(self, at: int) -> str:
        return f"{first_of_month(self._start, at):%Y-%m}" if self._start else f"Month {at + 1}"


def _wanted() -> dict[str, Node]:
    days_of_all_runs = costs.PLACES * ELAPSED_DAYS
    # The commitment pays for compute in a priced pool, so it is no expense of the run.
    in_pool = first_of(when(costs.IN_PRICED_POOL, costs.COMPUTE_COST), 0)
    return {
        "pool": POOL,
        "gpu_hours": costs.TOTAL_GPU_HOURS,
        "expense": storage.TOTAL_COST - in_pool - first_of(storage.STORAGE_COST, 0),
        "storage_cost": storage.STORAGE_COST,
        "storage_months": storage.STORAGE_MONTHS,
        "days": ELAPSED_DAYS,
        "idle_billed_days": costs.BILLING_BLOCK_DAYS * costs.blocks_for(days_of_all_runs) - days_of_all_runs,
        "earliest": first_of(EARLIEST_DAY, 0),
        "deadline": DEADLINE_DAYS,
    }


def spend_by_month(
    results: Results,
    after: Mapping[str, str],
    schedule: pl.DataFrame,
    unscheduled: pl.DataFrame,
    terms: Mapping[str, tuple[float, float]],
    start: datetime.date | None,
) -> pl.DataFrame:
    """`terms` has each pool's first day and its end. Runs that are left out come last, with no month."""
    totals, months = results.totals_detail, Months(start)
    assert totals
    rows = pl.concat(results.chunks(_wanted(), "Calculating"))
    runs = _runs(rows, after, schedule, unscheduled, terms)
    by_day, by_month = [runs.select(_PIECES.names())], [_storage(rows, runs, months)]
    for pool in totals.pools.iter_rows(named=True):
        by_day.append(_overflow(runs.filter(pool=pool["name"]), pool))
        for is_in_months, piece in _commitment(pool, terms[pool["name"]], months):
            (by_month if is_in_months else by_day).append(pl.DataFrame([piece], _PIECES, orient="row"))
    days, whole_months = pl.concat(by_day), pl.concat(by_month)
    spread = [_spread(days, months.edges), _spread(whole_months, [float(at) for at in range(_MOST_MONTHS + 1)])]
    count = max(map(len, spread))
    found = [(months.name(at), *_sum([each[at] for each in spread if at < len(each)])) for at in range(count)]
    left_out = pl.concat([days, whole_months]).filter(_START.is_null())
    spend = pl.DataFrame(
        [*found, *[(None, *_sum(left_out.select(FIGURES).rows()))] * bool(left_out.height)], SPEND, orient="row"
    )
    has_cost = totals.sums[storage.TOTAL_COST.name] is not None
    return spend if has_cost else spend.with_columns(pl.lit(None, pl.Float64).alias(name) for name in FIGURES[1:])


def _sum(rows: list[tuple[Any, ...]]) -> list[float]:
    return [math.fsum(row[at] or 0 for row in rows) for at in range(len(FIGURES))]


def _runs(
    rows: pl.DataFrame,
    after: Mapping[str, str],
    schedule: pl.DataFrame,
    unscheduled: pl.DataFrame,
    terms: Mapping[str, tuple[float, float]],
) -> pl.DataFrame:
    """A piece for each run, with a share of its scenario by its `days_of_work`. One that is left out has no start."""
    placed = schedule.select("name", "days_of_work", start="start_day", end="end_day")
    placed = placed.join(rows, on="name", maintain_order="left")
    # A run's slot ends on a full hour.
    is_rounded = (_END - _START - pl.col("days")).is_between(0, 1 / 24, "left")
    own_end = pl.when(is_rounded).then(_START + pl.col("days")).otherwise(_END)
    # A row's runs share their billing blocks, and the last block is paid to its end.
    is_last = (_END.rank("ordinal") == pl.len()).over("name")
    idle = pl.when(is_last).then("idle_billed_days").fill_null(0)
    placed = placed.select("name", pl.col("days_of_work") + idle, "start", end=own_end + idle)
    entries = pl.concat([placed, unscheduled], how="diagonal")
    windows = _windows(rows.join(entries, on="name", how="anti"), after, placed, terms)
    entries = pl.concat([entries, windows], how="diagonal")
    runs = entries.join(rows, on="name", maintain_order="left")
    work = pl.col("days_of_work")
    share = pl.when(work.sum() > 0).then(work / work.sum()).otherwise(1 / pl.len()).over("name")
    runs = runs.with_columns(pl.col("gpu_hours", "expense") * share)
    return runs.with_columns(cash="expense")


def _windows(
    work: pl.DataFrame, after: Mapping[str, str], placed: pl.DataFrame, terms: Mapping[str, tuple[float, float]]
) -> pl.DataFrame:
    """Work with no place runs from its earliest day to its deadline, or else to the end of its pool or of the plan."""
    ends = dict(placed.group_by("name").agg(_END.max()).rows())
    plan_end = max([*ends.values(), *(end for _, end in terms.values()), *work["deadline"].drop_nulls()], default=0)
    predecessors, found = Predecessors([*ends, *work["name"]]), []
    for row in work.iter_rows(named=True):
        first, last = terms.get(row["pool"], (0.0, plan_end)) if row["gpu_hours"] else (0.0, plan_end)
        waits_for = predecessors.resolve(after[row["name"]])[0] if row["name"] in after else []
        start = max(first, row["earliest"], *(ends.get(name, 0.0) for name in waits_for))
        end = row["deadline"] or last
        found.append((row["name"], start, end if end > start else start + 1))
    return pl.DataFrame(found, {"name": pl.String, "start": pl.Float64, "end": pl.Float64}, orient="row")


def _storage(rows: pl.DataFrame, runs: pl.DataFrame, months: Months) -> pl.DataFrame:
    """In equal months, from that in which the scenario starts."""
    starts = runs.group_by("name").agg(_START.min())
    stored = rows.filter(pl.col("storage_cost") > 0).join(starts, on="name", maintain_order="left")
    first = pl.Series([None if day is None else months.of_day(day) for day in stored["start"]], dtype=pl.Float64)
    return (
        stored.with_columns(start=first)
        .select(
            "start", end=_START + pl.col("storage_months"), gpu_hours=0.0, expense="storage_cost", cash="storage_cost"
        )
        .head(stored.height)
    )


def _overflow(runs: pl.DataFrame, pool: dict[str, Any]) -> pl.DataFrame:
    """The hours beyond a pool are first those of the runs that are left out. The rest follow the pool's use."""
    over, cost = pool[pools.OVERFLOW_GPU_HOURS.name], pool[pools.OVERFLOW_COST.name]
    if not over:
        return _PIECES.to_frame()
    left_out = math.fsum(runs.filter(_START.is_null())["gpu_hours"])
    share_left_out, placed = min(left_out / over, 1), pool[pools.ASKED.name] - left_out
    per_hour = (
        pl.when(_START.is_null()).then(share_left_out / (left_out or 1)).otherwise((1 - share_left_out) / (placed or 1))
    )
    amount = cost * per_hour * pl.col("gpu_hours")
    return runs.select("start", "end", gpu_hours=0.0, expense=amount, cash=amount)


def _commitment(
    pool: dict[str, Any], term: tuple[float, float], months: Months
) -> Iterator[tuple[bool, tuple[float, ...]]]:
    """Its pieces, and whether each is in months."""
    first, count = months.of_day(term[0]), pool[pools.TERM_MONTHS.name]
    committed, at_once = pool[pools.COMMITTED_COST.name], pool[pools.PAID_AT_ONCE.name]
    evenly = (0.0, committed, pool[pools.PAID_EVENLY.name])
    yield (True, (first, first + count, *evenly)) if count else (False, (*term, *evenly))
    yield True, (first, first + 1, 0.0, 0.0, at_once)


def _spread(pieces: pl.DataFrame, edges: list[float]) -> list[tuple[float, ...]]:
    """The figures between each two edges, up to the last piece. The last span takes whatever lies beyond it."""
    pieces = pieces.drop_nulls("start").with_columns(end=pl.max_horizontal(_END, _START + _MOMENT))
    if pieces.is_empty():
        return []
    last = max(pieces.select(pl.max_horizontal(_END - _MOMENT / 2, _START + _MOMENT / 2).max()).item(), 0)
    cuts = [edge for edge in edges[:-1] if edge < last]
    found = []
    for first, end in pairwise([*cuts, math.inf]):
        share = (_END.clip(upper_bound=end) - _START.clip(lower_bound=first)).clip(lower_bound=0) / (_END - _START)
        found.append(tuple(math.fsum(each.drop_nulls()) for each in pieces.select(pl.col(FIGURES) * share)))
    return found


def by_quarter(spend: pl.DataFrame) -> pl.DataFrame:
    """`quarter` and the figures. Without a calendar, each is three months from the start."""
    month = pl.col("month")
    in_calendar = month.str.head(4) + " Q" + ((month.str.tail(2).cast(pl.Int64, strict=False) + 2) // 3).cast(pl.String)
    counted = "Quarter " + (pl.int_range(pl.len()) // 3 + 1).cast(pl.String)
    quarters = spend.with_columns(quarter=pl.when(month.str.starts_with("Month")).then(counted).otherwise(in_calendar))
    sums = (pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in FIGURES)
    return quarters.group_by("quarter", maintain_order=True).agg(sums)
