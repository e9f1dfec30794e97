"""Work that needs no pool, since its GPUs are rented as they are needed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from graphlib import TopologicalSorter

import polars as pl

from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Lane, Placement, Request, Schedule

_ANY_GPU_COUNT, ANY_DAYS = 10**9, 36_500


@cache
def open_pool(gpu: str) -> Pool:
    """It has room for anything, and lets such work be placed and replanned as on a real pool."""
    return Pool(f"{gpu} by the hour", gpu, _ANY_GPU_COUNT, 0, 1, ANY_DAYS, states_node_size=False)


def is_independent(after: Mapping[str, Sequence[str]]) -> pl.Expr:
    """Whether a row's runs all start on its earliest day, whatever the other rows do. Most rows of a large plan do."""
    is_tied = pl.col("name").is_in([*after, *(other for others in after.values() for other in others)])
    has_progress = pl.col("has_begun") | pl.col("extrapolated_gpu_hours").is_not_null()
    has_length = pl.col("gpu_count").is_not_null() & ~pl.col("is_unscheduled")
    return (has_length & (pl.col("places") == pl.col("lanes")) & ~(is_tied | has_progress)).fill_null(False)


def independent_runs(rows: pl.DataFrame) -> pl.DataFrame:
    """What `earliest_starts` would give such rows, worked out for all of them at once."""
    node, days = pl.col("billed_node_size").fill_null(1), pl.col("elapsed_days").fill_null(0)
    gpus, start = (pl.col("gpu_count") / node).ceil() * node, pl.col("earliest_day").fill_null(0)
    return rows.select(
        "name",
        "team",
        "gpu",
        run=pl.int_ranges(1, pl.col("lanes").cast(pl.Int64) + 1),
        pool=pl.lit(None, pl.String),
        gpu_count=gpus.cast(pl.Int64),
        start_day=start,
        end_day=start + days,
        gpu_hours=24 * gpus * pl.col("running_share") * days,
        has_started=False,
        weight=days.clip(lower_bound=NOISE),
    ).explode("run")


def lanes_of(runs: pl.DataFrame) -> Iterator[Lane]:
    for name, gpu, gpus, start, end in runs.select("name", "gpu", "gpu_count", "start_day", "end_day").rows():
        yield Lane(name, (), open_pool(gpu), gpus, start, end, end, has_started=False, has_own_pace=False)


def earliest_starts(requests: Sequence[Request], pools: Sequence[Pool], now: float) -> tuple[Schedule, list[Finding]]:
    """Each run starts as early as it may. One of unknown length has no place, and nor have those after it."""
    by_name, pool_of = {request.name: request for request in requests}, {pool.gpu: pool.name for pool in pools}
    spans: dict[str, dict[int, tuple[float, float]]] = {}
    ends: dict[str, float] = {}
    findings = []
    for name in TopologicalSorter({request.name: request.after for request in requests}).static_order():
        request = by_name[name]
        if request.blocked or (request.runs and not all(each in ends for each in request.after)):
            cause = f"{name} has no dates, since it or a run before it is invalid or has no gpu_count."
            effect = "Its hours are spread evenly up to its deadline or the plan's end."
            findings.append(Finding("warning", f"{cause} {effect}", name))
            continue
        start = max([now, request.earliest_day, *(ends.get(each, 0.0) for each in request.after)])
        spans[name] = {run.run: (run.start_day, run.known_day + run.days_left) for run in request.started}
        spans[name] |= dict.fromkeys(request.waiting_numbers, (start, start + request.elapsed_days))
        ends[name] = max((end for _, end in spans[name].values()), default=0.0)
    placements = (
        Placement(request.name, run, request.team, pool_of[request.gpu], request.gpu_count, *span)
        for request in requests
        for run, span in sorted(spans.get(request.name, {}).items())
    )
    return Schedule(tuple(placements), (), optimal=True), findings
