"""Demand by team, and by accelerator against capacity."""

import math
from collections.abc import Iterable

import polars as pl

from trainbudget_batch.model.allocation import team_key

SUMS = ("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh")
PROGRESS_SUMS = ("gpu_hours_at_completion", "remaining_gpu_hours", "cost_at_completion")


def with_one_spelling(rows: pl.DataFrame, *preferred: pl.Series) -> pl.DataFrame:
    """Each team as it is first spelt: among the `preferred` teams, or else in the rows."""
    first: dict[str, str] = {}
    teams = pl.concat([*preferred, rows["team"]]).drop_nulls().unique(maintain_order=True)
    spellings = {team: first.setdefault(team_key(team), team) for team in teams}
    return rows.with_columns(pl.col("team").replace(spellings)) if spellings else rows


def _demand_by(key: str, groups: dict[str | None, pl.DataFrame], rows: pl.DataFrame) -> pl.DataFrame:
    """A figure that one row lacks is left out, since a part would pass for the whole."""
    whole = math.fsum(rows["total_gpu_hours"])
    names = (*SUMS, *(PROGRESS_SUMS if rows["gpu_hours_at_completion"].is_not_null().any() else ()))
    found = []
    for group, own in groups.items():
        sums = {name: None if own[name].has_nulls() else math.fsum(own[name]) for name in names}
        share = 100 * ((sums["total_gpu_hours"] or 0) / whole) if whole else None
        found.append({key: group, **sums, "share_percent": share})
    return pl.DataFrame(found, {key: pl.String, **dict.fromkeys((*names, "share_percent"), pl.Float64)})


def team_demand(rows: pl.DataFrame, others: Iterable[str | None]) -> pl.DataFrame:
    """`others` may name teams that ask for nothing."""
    groups = {team: own for (team,), own in rows.partition_by("team", as_dict=True).items()}
    return _demand_by("team", groups | {team: rows.clear() for team in others if team not in groups}, rows)


def accelerator_demand(rows: pl.DataFrame, pools: pl.DataFrame) -> pl.DataFrame:
    gpus = dict.fromkeys([*rows["gpu"], *pools["gpu"]])
    demand = _demand_by("gpu", {gpu: rows.filter(pl.col("gpu").eq_missing(gpu)) for gpu in gpus}, rows)
    offered = [math.fsum(pools.filter(gpu=gpu)["capacity_gpu_hours"]) if pools.height and gpu else None for gpu in gpus]
    capacity = pl.col("capacity_gpu_hours")
    asked = pl.col("gpu_hours_at_completion" if "gpu_hours_at_completion" in demand.columns else "total_gpu_hours")
    return demand.with_columns(capacity_gpu_hours=pl.Series(offered, dtype=pl.Float64)).with_columns(
        demand_percent=pl.when(capacity > 0).then(100 * asked / capacity)
    )
