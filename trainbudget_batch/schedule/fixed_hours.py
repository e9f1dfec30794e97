"""Leaves room in a schedule for fixed hours that have a deadline. They have no place, so the search cannot see them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from trainbudget_batch.schedule.cover import Blocks, Windows, hours_not_held
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request, Schedule
from trainbudget_batch.schedule.requests import Row
from trainbudget_batch.schedule.spans import working_spans

_STAND_INS = 8
"""Runs that stand for one row's hours. Together they are as wide as the pool, so they can fill any gap."""
_NO_PRICE = 1e9


def with_room(
    schedule: Schedule, rows: Iterable[Row], pools: Sequence[Pool], now: float, search: Callable[..., Schedule]
) -> Schedule:
    """`search` places the runs again, beside further requests. That is kept if it has the same runs, and pays less."""
    dated = [row for row in rows if row["is_unscheduled"] and row["deadline_days"] and not row["is_over"]]
    work = [each for row in dated if not row["after"] and (each := _stand_in(row, pools, now))]
    lacking = _cost_of_lack(schedule, work, pools)
    if not work or lacking <= _cost_of_lack(replace(schedule, placements=()), work, pools) * (1 + 1e-9):
        return schedule
    other, names = search(work), {each.name for each in work}
    placements = tuple(run for run in other.placements if run.name not in names)
    other = replace(schedule, placements=placements, pools=other.pools)
    runs, other_runs = ({(run.name, run.run) for run in each.placements} for each in (schedule, other))
    return other if runs == other_runs and _cost_of_lack(other, work, pools) < lacking * (1 - 1e-9) else schedule


def _stand_in(row: Row, pools: Sequence[Pool], now: float) -> Request | None:
    hours = (row["total_gpu_hours"] or 0) - (row["spent_gpu_hours"] or 0)
    suitable = (pool for pool in pools if row["pool"] in (None, pool.name) and row["gpu"] == pool.gpu)
    if hours <= 0 or not row["needs_pool"] or not (pool := next(suitable, None)) or not pool.usable_gpus:
        return None
    first, last = max(row["earliest_day"] or 0, now, pool.first_day), min(row["deadline_days"], pool.last_day)
    nodes = pool.nodes_for(pool.usable_gpus)
    runs = min(nodes, _STAND_INS)
    gpus = nodes // runs * pool.gpus_per_node
    days = min(hours / (24 * gpus * runs), pool.working_days(first, last))
    return Request(row["name"], None, None, runs, pool.gpu, gpus, days, pool.name, first, last, ()) if days else None


def _cost_of_lack(schedule: Schedule, work: Sequence[Request], pools: Sequence[Pool]) -> float:
    """Of the hours that the pools cannot hold. Where they cannot be bought, they count before any price."""
    cost = 0.0
    for pool in (each for each in schedule.pools if work and each.name in {own.name for own in pools}):
        runs = (run for run in schedule.placements if run.pool == pool.name)
        parts = ((run, working_spans(run.name, pool, run.start_day, run.end_day, 0)) for run in runs)
        held = [(span.start, span.end, run.gpu_count) for run, spans in parts for span in spans]
        own = (each for each in work if each.pool == pool.name)
        asked = [(x.earliest_day, x.deadline_days, 24 * x.runs * x.gpu_count * x.elapsed_days) for x in own]
        blocks, windows = (np.array(each, float).reshape(-1, 3).T[..., None] for each in (held, asked))
        price = _NO_PRICE if pool.overflow_price is None else pool.overflow_price
        cost += price * float(hours_not_held(Blocks.of_pools([pool]), Blocks(*blocks), Windows(*windows))[0])
    return cost
