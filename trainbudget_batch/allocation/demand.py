"""Demand by team and by accelerator, against quotas and capacity."""

import math
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.compare.gate import is_above
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.deadlines import TEAM
from trainbudget_batch.problems import problem
from trainbudget_batch.results.batch import Results

QUOTA_FIGURES = {"gpu_hours": "total_gpu_hours", "node_hours": "node_hours", "cost": "total_cost"}
SUMS = ("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh")
_SUM_SCHEMA = dict.fromkeys((*SUMS, "share_percent"), pl.Float64)


def _plain(team: str) -> str:
    """Core and core are one team, or each would be held against the quota with only part of the demand."""
    return " ".join(team.casefold().split())


def with_one_spelling(rows: pl.DataFrame) -> pl.DataFrame:
    first: dict[str, str] = {}
    spellings = {
        team: first.setdefault(_plain(team), team) for team in rows["team"].drop_nulls().unique(maintain_order=True)
    }
    return rows.with_columns(pl.col("team").replace(spellings)) if spellings else rows


def _sums(rows: pl.DataFrame, whole: float) -> dict[str, float | None]:
    """A figure that one row lacks is left out, since a part would pass for the whole."""
    sums = {name: None if rows[name].has_nulls() else math.fsum(rows[name]) for name in SUMS}
    return sums | {"share_percent": 100 * (sums["total_gpu_hours"] or 0) / whole if whole else None}


@dataclass(frozen=True)
class TeamDemand:
    teams: pl.DataFrame
    problems: list[pl.DataFrame]
    quotas_hold: bool
    """False if one is exceeded, or cannot be checked."""


def team_demand(results: Results, rows: pl.DataFrame) -> TeamDemand:
    quotas = {
        _plain(quota["team"]): quota
        for quota in results.file.own_tables["quotas"].with_columns(results.file.table_places["quotas"]).to_dicts()
    }
    checked = results.checked
    invalid = checked.rows(checked.invalid_positions(checked.grid.size), {"team": TEAM})["team"].drop_nulls().unique()
    incomplete = set(map(_plain, invalid))
    whole = math.fsum(rows["total_gpu_hours"])
    teams, problems = [], []
    for (team,), own in rows.partition_by("team", as_dict=True).items():
        sums = _sums(own, whole)
        quota = quotas.pop(_plain(str(team)), None) if team is not None else None
        unit = next((unit for unit in QUOTA_FIGURES if quota and quota[unit] is not None), None)
        limit, used = (quota[unit], sums[QUOTA_FIGURES[unit]]) if quota and unit else (None, None)
        is_over = None if limit is None or used is None else is_above(used, limit)
        if quota and unit and not is_over and (used is None or _plain(str(team)) in incomplete):
            needs = {
                "node_hours": "Give each of its scenarios gpus_per_node.",
                "cost": "Give each of its scenarios a price.",
            }
            mend = needs[unit] if used is None else "Mend its invalid scenarios."
            problems.append(
                problem(
                    "warning",
                    f"The quota of {team} cannot be checked. {mend}",
                    where=quota["where"],
                    field="team",
                    value=str(team),
                )
            )
            is_over = None
        share = 100 * used / limit if used is not None and limit else None
        teams.append(
            {
                "team": team,
                **sums,
                "quota": limit,
                "quota_unit": unit,
                "quota_used_percent": share,
                "over_quota": is_over,
            }
        )
    schema = {
        "team": pl.String,
        **_SUM_SCHEMA,
        "quota": pl.Float64,
        "quota_unit": pl.String,
        "quota_used_percent": pl.Float64,
        "over_quota": pl.Boolean,
    }
    frame = pl.DataFrame(teams, schema)
    without_quota = frame.filter(pl.col("quota").is_null())["team"]
    for key, quota in quotas.items():
        if key not in incomplete:
            offer = offer_nearest(
                quota["team"], without_quota.drop_nulls(), "Check its spelling, or take the quota out."
            )
            problems.append(
                problem(
                    "warning",
                    f"No scenario has the team {quota['team']}, so its quota checks nothing.{offer}",
                    where=quota["where"],
                    field="team",
                    value=quota["team"],
                )
            )
    # A quota that meets no team may be misspelt, unless every team has its own.
    may_be_misspelt = bool(quotas) and not without_quota.is_empty()
    holds = frame.drop_nulls("quota")["over_quota"].eq_missing(False).all() and not may_be_misspelt
    return TeamDemand(frame, problems, holds)


def accelerator_demand(rows: pl.DataFrame, pools: pl.DataFrame) -> pl.DataFrame:
    """Contingency and fixed work get no place in the schedule, so they are held against the idle hours."""
    whole = math.fsum(rows["total_gpu_hours"])
    found = []
    for gpu in dict.fromkeys([*rows["gpu"], *pools["gpu"]]):
        own, its_pools = (frame.filter(pl.col("gpu").eq_missing(gpu)) for frame in (rows, pools))
        sums, unplaced = _sums(own, whole), math.fsum(own["unplaced_gpu_hours"])
        capacity = math.fsum(its_pools["capacity_gpu_hours"]) if pools.height else None
        idle = None if capacity is None else capacity - math.fsum(its_pools["scheduled_gpu_hours"])
        found.append(
            {
                "gpu": gpu,
                **sums,
                "capacity_gpu_hours": capacity,
                "demand_percent": 100 * (sums["total_gpu_hours"] or 0) / capacity if capacity else None,
                "unplaced_gpu_hours": unplaced,
                "idle_gpu_hours": idle,
                "idle_covers_unplaced": None if idle is None or not unplaced else not is_above(unplaced, idle),
            }
        )
    figures = dict.fromkeys(
        ("capacity_gpu_hours", "demand_percent", "unplaced_gpu_hours", "idle_gpu_hours"), pl.Float64
    )
    return pl.DataFrame(found, {"gpu": pl.String, **_SUM_SCHEMA, **figures, "idle_covers_unplaced": pl.Boolean})
