"""Settles a plan's entries in its pools: which pool holds each, on which days, and the hours that none holds."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trainbudget_batch.ledger.entries import END, MEASURES, SCHEMA, START, entries
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.schedule.calendar import Floats
from trainbudget_batch.schedule.cover import ROUNDING, Blocks, earliest_hours, idle_and_overflow
from trainbudget_batch.schedule.pool import Pool

_IS_FLEXIBLE = pl.col("earliest").is_not_null() & START.is_not_null()
_WISH = ("is_contingency", "suits_others", "last_day", "first_day", "start", "end")
"""Flexible entries that agree on these are settled together, in this order."""


class Wish(NamedTuple):
    """Hours that would fall evenly on the `preferred` segments, and may take any of the `allowed` ones."""

    hours: float
    preferred: slice
    allowed: slice
    is_contingency: bool = False
    suits_others: bool = False


def settled(rows: pl.DataFrame, pools: Sequence[Pool], priced: Collection[str], period_starts: Floats) -> pl.DataFrame:
    """One option's entries on one timeline, each with the pool that holds it and the hours that none holds.

    `needs_pool` marks the entries with hours that are not rented outside the pools.
    """
    has_no_place = pl.col("needs_pool") & (_IS_FLEXIBLE | START.is_null())
    rows = rows.with_columns(overflow_gpu_hours=pl.when(has_no_place).then("gpu_hours").otherwise(0.0))
    for pool in pools:
        may_use = pl.col("pool").is_null() & (pl.col("gpu").fill_null(pool.gpu) == pool.gpu)
        suits = pl.col("pool").eq_missing(pool.name) | (may_use & (pool.name not in priced))
        waits = (_IS_FLEXIBLE & suits & (pl.col("overflow_gpu_hours") > 0)).fill_null(False)
        fixed = rows.filter(~_IS_FLEXIBLE, START.is_not_null(), pl.col("gpu_hours") > 0, pool=pool.name)
        held, above = _settled_in(pool, fixed, rows.filter(waits), period_starts)
        # No one run is the cause of the hours above the pool, so they are entries of the pool.
        of_pool = entries(above, pool=pl.lit(pool.name), gpu=pl.lit(pool.gpu))
        rows = pl.concat([rows.filter(~waits), held, of_pool], how="diagonal")
    return entries(rows)


def _settled_in(
    pool: Pool, fixed: pl.DataFrame, flexible: pl.DataFrame, period_starts: Floats
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The flexible entries in pieces, and the `overflow_gpu_hours` of the fixed ones in each period."""
    flexible = flexible.with_columns(
        first_day=pl.col("earliest").clip(pool.first_day, pool.last_day),
        last_day=pl.col("latest").clip(pool.first_day, pool.last_day),
        is_contingency=pl.col("kind") == CONTINGENCY.kind,
        suits_others=pl.col("pool").is_null(),
    )
    days = [fixed["start"], fixed["end"], *flexible.select(_WISH[2:])]
    edges = np.unique(np.concatenate([*days, pool.change_days]))
    edges = np.union1d(edges, period_starts[(period_starts > edges[0]) & (period_starts < edges[-1])])
    periods = np.searchsorted(period_starts, edges[:-1], "right")
    work = Blocks.of_work(*fixed.select("start", "end", "gpu_hours").to_numpy().T[..., None])
    idle, overflow = (each[:, 0] for each in idle_and_overflow(edges, Blocks.of_pools([pool]), work))
    above = _by_period(overflow, 0, edges, periods)
    beyond = pl.DataFrame(above, dict.fromkeys(("start", "end", "overflow_gpu_hours"), pl.Float64), orient="row")
    held = _in_pieces(pool, flexible, idle, edges, periods) if flexible.height else flexible
    return held.select(*SCHEMA, "needs_pool"), beyond


def _in_pieces(
    pool: Pool, flexible: pl.DataFrame, idle: Floats, edges: Floats, periods: NDArray[np.intp]
) -> pl.DataFrame:
    """A piece for each period in which an entry gets idle hours, and one on its own days for those that it lacks."""
    groups = flexible.group_by(_WISH).agg(pl.col("gpu_hours").sort().sum()).sort(_WISH).with_row_index("wish")
    at = {name: np.searchsorted(edges, groups[name].to_numpy()).tolist() for name in _WISH[2:]}
    own = zip(groups["gpu_hours"], *at.values(), groups.select(_WISH[:2]).rows(), strict=True)
    wishes = [
        Wish(hours, slice(max(start, earliest), max(earliest, min(end, latest))), slice(earliest, latest), *traits)
        for hours, latest, earliest, start, end, traits in own
    ]
    pieces: list[tuple[int, float | None, float | None, float]] = []
    for number, (wish, (taken, lacking)) in enumerate(zip(wishes, share_out(wishes, idle), strict=True)):
        held = _by_period(taken, wish.allowed.start, edges, periods)
        pieces += [(number, first, last, hours / wish.hours) for first, last, hours in held]
        pieces += [(number, None, None, lacking / wish.hours)] if lacking else []
    schema = {"wish": pl.UInt32, "first": pl.Float64, "last": pl.Float64, "share": pl.Float64}
    rows = flexible.join(groups.drop("gpu_hours"), on=_WISH, maintain_order="left")
    rows = rows.join(pl.DataFrame(pieces, schema, orient="row"), on="wish", maintain_order="left_right")
    is_held = pl.col("first").is_not_null()
    return rows.with_columns(pl.col(MEASURES) * pl.col("share")).with_columns(
        start=pl.coalesce("first", START),
        end=pl.coalesce("last", END),
        overflow_gpu_hours=pl.when(is_held).then(0.0).otherwise("overflow_gpu_hours"),
        pool=pl.when(is_held).then(pl.lit(pool.name)).otherwise("pool"),
    )


def share_out(wishes: Sequence[Wish], idle: Floats) -> list[tuple[Floats, float]]:
    """For each wish, the idle hours that it takes from its first allowed segment on, and the hours that it lacks.

    They are spread evenly, unless taking the earliest hours covers more. Wishes that suit other pools come after the
    pool's own, unless going by the day on which each ends covers more and takes nothing from those.
    """
    as_given = tuple(range(len(wishes)))
    by_end = tuple(sorted(as_given, key=lambda at: (wishes[at].is_contingency, wishes[at].allowed.stop)))
    is_own = np.array([not wish.suits_others for wish in wishes])
    best, least = [], np.full(len(wishes), np.inf)
    for order, spreads_evenly in dict.fromkeys([(as_given, True), (as_given, False), (by_end, False)]):
        left = idle.copy()
        taken = {at: _take(wishes[at], left, spreads_evenly) for at in order}
        lacks = np.array([taken[at][1] for at in as_given])
        keeps_own = order is as_given or lacks[is_own].sum() <= least[is_own].sum()
        if keeps_own and lacks.sum() < least.sum() * (1 - ROUNDING):
            best, least = [taken[at] for at in as_given], lacks
        if not least.any():
            break
    return best


def _take(wish: Wish, idle: Floats, spreads_evenly: bool) -> tuple[Floats, float]:
    allowed, needed = idle[wish.allowed], wish.hours
    taken = np.zeros(len(allowed))
    if spreads_evenly and (offered := float(idle[wish.preferred].sum())) > 0:
        preferred = slice(wish.preferred.start - wish.allowed.start, wish.preferred.stop - wish.allowed.start)
        taken[preferred] = allowed[preferred] * min(1, needed / offered)
        needed -= min(needed, offered)
    if needed > 0:
        more = earliest_hours(needed, allowed - taken)
        taken, needed = taken + more, needed - float(more.sum())
    allowed -= taken
    return np.trim_zeros(taken, "b").copy(), needed if needed > ROUNDING * wish.hours else 0.0


def _by_period(
    hours: Floats, offset: int, edges: Floats, periods: NDArray[np.intp]
) -> list[tuple[float, float, float]]:
    """The start, end and sum of the segments with hours in each period. `hours` begins at the segment `offset`."""
    used = np.flatnonzero(hours)
    if not len(used):
        return []
    firsts = np.flatnonzero(np.diff(periods[used + offset], prepend=-1))
    lasts = np.append(firsts[1:], len(used)) - 1
    columns = edges[used[firsts] + offset], edges[used[lasts] + offset + 1], np.add.reduceat(hours[used], firsts)
    return list(zip(*(each.tolist() for each in columns), strict=True))
