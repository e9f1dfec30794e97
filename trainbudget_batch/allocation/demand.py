"""Demand by team, against quotas, and by accelerator, against capacity."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.compare.gate import is_above
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.allocation import TEAM
from trainbudget_batch.problems import problem
from trainbudget_batch.results.batch import Results

QUOTA_FIGURES = {"gpu_hours": "total_gpu_hours", "node_hours": "node_hours", "cost": "total_cost"}
SUMS = ("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh")
_SUM_SCHEMA = dict.fromkeys((*SUMS, "share_percent"), pl.Float64)


def _plain(team: str) -> str:
    """ML-Ops and ml ops are one team, or each would be held against the quota with only part of the demand."""
    return re.sub(r"[\s_-]+", " ", team.casefold()).strip() or team


def with_one_spelling(rows: pl.DataFrame) -> pl.DataFrame:
    first: dict[str, str] = {}
    spellings = {
        team: first.setdefault(_plain(team), team) for team in rows["team"].drop_nulls().unique(maintain_order=True)
    }
    return rows.with_columns(pl.col("team").replace(spellings)) if spellings else rows


def _sums(rows: pl.DataFrame, whole: float) -> dict[str, float | None]:
    """A figure that one row lacks is left out, since a part would pass for the whole."""
    sums = {name: None if rows[name].has_nulls() else math.fsum(rows[name]) for name in SUMS}
    return sums | {"share_percent": 100 * ((sums["total_gpu_hours"] or 0) / whole) if whole else None}


@dataclass(frozen=True)
class TeamDemand:
    teams: pl.DataFrame
    problems: list[pl.DataFrame]
    unchecked: list[str]
    """The teams whose quota cannot be checked."""


def _why_unchecked(
    own: pl.DataFrame, unit: str, limit: float, is_incomplete: bool, uncounted: Mapping[str, float]
) -> str | None:
    """The mend, if a team that seems to be within its quota may not be."""
    figures = own[QUOTA_FIGURES[unit]]
    if figures.has_nulls():
        return f"Give each of its scenarios {'a price' if unit == 'cost' else 'gpus_per_node, or a pool that has it'}."
    if is_incomplete:
        return "Mend its invalid scenarios."
    as_held = math.fsum(figure * uncounted.get(name, 1) for name, figure in zip(own["name"], figures, strict=True))
    if is_above(as_held, limit):
        return "In the whole nodes that its runs hold, it would be over. Give each of its scenarios a pool."
    return None


def _warning(message: str, quota: dict[str, Any]) -> pl.DataFrame:
    return problem("warning", message, where=quota["where"], field="team", value=quota["team"])


def team_demand(results: Results, rows: pl.DataFrame, uncounted: Mapping[str, float]) -> TeamDemand:
    """`uncounted` has the GPUs held for each GPU counted, of the scenarios that hold more than is counted."""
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
        row: dict[str, Any] = {"team": team, **_sums(own, whole)}
        teams.append(row)
        if team is None or (quota := quotas.pop(_plain(team), None)) is None:
            continue
        unit = next(unit for unit in QUOTA_FIGURES if quota[unit] is not None)
        limit, used = quota[unit], row[QUOTA_FIGURES[unit]]
        share = 100 * used / limit if used is not None and limit else None
        row |= {"quota": limit, "quota_unit": unit, "quota_used_percent": share}
        # A part that is over the quota settles it, whatever the rest comes to.
        if is_above(math.fsum(own[QUOTA_FIGURES[unit]].drop_nulls()), limit):
            row["over_quota"] = True
        elif mend := _why_unchecked(own, unit, limit, _plain(team) in incomplete, uncounted):
            problems.append(_warning(f"The quota of {team} cannot be checked. {mend}", quota))
        else:
            row["over_quota"] = False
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
    unchecked = frame.filter(pl.col("quota").is_not_null() & pl.col("over_quota").is_null())["team"].to_list()
    for key, quota in quotas.items():
        team = quota["team"]
        if key in incomplete:
            problems.append(_warning(f"The quota of {team} cannot be checked. Mend its invalid scenarios.", quota))
        else:
            offer = offer_nearest(team, without_quota.drop_nulls(), "Check its spelling, or take the quota out.")
            problems.append(_warning(f"No scenario has the team {team}, so its quota checks nothing.{offer}", quota))
        # A quota that meets no team may be misspelt, unless every team has its own.
        if key in incomplete or not without_quota.is_empty():
            unchecked.append(team)
    return TeamDemand(frame, problems, unchecked)


def accelerator_demand(rows: pl.DataFrame, pools: pl.DataFrame) -> pl.DataFrame:
    whole = math.fsum(rows["total_gpu_hours"])
    found = []
    for gpu in dict.fromkeys([*rows["gpu"], *pools["gpu"]]):
        own, its_pools = (frame.filter(pl.col("gpu").eq_missing(gpu)) for frame in (rows, pools))
        sums = _sums(own, whole)
        capacity = math.fsum(its_pools["capacity_gpu_hours"]) if pools.height and gpu else None
        found.append(
            {
                "gpu": gpu,
                **sums,
                "capacity_gpu_hours": capacity,
                "demand_percent": 100 * (sums["total_gpu_hours"] or 0) / capacity if capacity else None,
            }
        )
    figures = dict.fromkeys(("capacity_gpu_hours", "demand_percent"), pl.Float64)
    return pl.DataFrame(found, {"gpu": pl.String, **_SUM_SCHEMA, **figures})
