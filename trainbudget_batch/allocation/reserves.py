"""Contingency and fixed work get no place in the schedule, so they are held against its idle hours."""

import math

import polars as pl

from trainbudget_batch.compare.gate import is_above

_SCHEMA = {
    "gpu": pl.String, "pool": pl.String, "needed_gpu_hours": pl.Float64, "idle_gpu_hours": pl.Float64,
    "covered": pl.Boolean,
}  # fmt: skip


def reserves(rows: pl.DataFrame, pools: pl.DataFrame) -> pl.DataFrame:
    """A row for each accelerator, each pool that such work names among others, and all pools if some names no GPU.

    `pools` has the `idle_gpu_hours` of each.
    """
    work = rows.filter(pl.col("unplaced_gpu_hours") > 0) if pools.height else rows.clear()
    found = []

    def hold(gpu: str | None, pool: str | None, own: pl.DataFrame, offered: pl.DataFrame) -> None:
        needed = math.fsum(own["unplaced_gpu_hours"])
        idle = max(0.0, math.fsum(offered["idle_gpu_hours"]))
        found.append((gpu, pool, needed, idle, not is_above(needed, idle)))

    for gpu in work["gpu"].drop_nulls().unique(maintain_order=True):
        own, offered = work.filter(gpu=gpu), pools.filter(gpu=gpu)
        hold(gpu, None, own, offered)
        for pool in own["stated_pool"].drop_nulls().unique(maintain_order=True) if offered.height > 1 else ():
            hold(gpu, pool, own.filter(stated_pool=pool), offered.filter(name=pool))
    if work["gpu"].has_nulls():
        hold(None, None, work, pools)
    return pl.DataFrame(found, _SCHEMA, orient="row")
