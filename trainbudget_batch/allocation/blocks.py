"""A row is billed as if its runs took turns in the same blocks, which a schedule need not make them do."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from trainbudget_batch.schedule.findings import Finding

_NOISE = 1e-6


def underbilled(rows: pl.DataFrame, schedule: pl.DataFrame) -> Iterator[Finding]:
    """The rows whose runs, where they are side by side, need more blocks than are billed."""
    billed = rows.filter(pl.col("block_gpu_hours") > 0, pl.col("places") > 1)
    for row in billed.iter_rows(named=True):
        lanes = _days_by_lane(schedule.filter(name=row["name"]))
        needed = sum(math.ceil(days / row["billing_block_days"] - _NOISE) for days in lanes)
        paid = round(row["paid_gpu_hours"] / row["block_gpu_hours"])
        if len(lanes) > 1 and needed > paid:
            hours = (needed - paid) * row["block_gpu_hours"]
            yield Finding("blocks_side_by_side", name=row["name"], needed=needed, paid=paid, hours=hours)


def _days_by_lane(runs: pl.DataFrame) -> list[float]:
    """The days of work with at least one run going, with at least two, and so on."""
    steps = Counter(runs["start_day"])
    steps.subtract(runs["end_day"])
    lanes: dict[int, float] = {}
    going = 0
    for day, next_day in pairwise(sorted(steps)):
        going += steps[day]
        for lane in range(going):
            lanes[lane] = lanes.get(lane, 0) + next_day - day
    # A slot also holds pauses and the rest of its last hour, and neither is billed.
    worked = math.fsum(runs["gpu_hours"] / runs["gpu_count"]) / 24
    held = math.fsum(lanes.values())
    return [days * worked / held for days in lanes.values()]
