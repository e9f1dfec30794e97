"""Holds each quota against what its team asks for, and makes the quotas that bind a schedule."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from trainbudget_batch.allocation.burn import Charge
from trainbudget_batch.compare.gate import is_above
from trainbudget_batch.errors import edit_distance
from trainbudget_batch.formula.tree import Variable, first_of
from trainbudget_batch.model import costs, progress, storage
from trainbudget_batch.model.allocation import TEAM, team_key
from trainbudget_batch.model.hardware import GPUS_PER_NODE
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Pool, Quota, Request

Row = Mapping[str, Any]
_HOURS = first_of(progress.GPU_HOURS_AT_COMPLETION, costs.TOTAL_GPU_HOURS)
_FIGURES = {
    "gpu_hours": _HOURS,
    "node_hours": first_of(_HOURS / GPUS_PER_NODE, costs.NODE_HOURS),
    "cost": first_of(progress.COST_AT_COMPLETION, storage.TOTAL_COST),
}
CHARGED = {unit: Variable(f"charged.{unit}", figure.type, figure) for unit, figure in _FIGURES.items()}
"""What a row counts for in each unit. Once it reports progress, that is its figure at completion."""
_SCHEMA = {
    "team": pl.String, "gpu": pl.String, "quota": pl.Float64, "quota_unit": pl.String, "asked": pl.Float64,
    "quota_used_percent": pl.Float64, "over_quota": pl.Boolean,
}  # fmt: skip


class Quotas:
    def __init__(self, results: Results, rows: pl.DataFrame, charges: Mapping[tuple[str, str | None], Charge]) -> None:
        self._results, self._charges = results, charges
        self._teams = {team_key(t): own for (t,), own in rows.partition_by("team", as_dict=True).items() if t}
        self._teams |= {
            key: rows.clear() for (key, _), each in charges.items() if each.spent and key not in self._teams
        }
        self._has_teamless = rows["team"].has_nulls()
        self.places: dict[Quota, str] = {}
        for row in results.file.own_tables["quotas"].with_columns(results.file.table_places["quotas"]).to_dicts():
            unit, own = next(u for u in CHARGED if row[u] is not None), self._teams.get(team_key(row["team"]))
            team = row["team"] if own is None or own.is_empty() else own["team"][0]
            self.places[Quota(team, row["gpu"], unit, row[unit])] = row["where"]
        self.records = [{"team": q.team, "gpu": q.gpu, "quota": q.limit, "quota_unit": q.unit} for q in self.places]
        self._binding = list[Quota]()
        self.findings: list[Finding] = []
        self.unchecked: list[str] = []
        """The teams whose quota cannot be checked."""

    def _rows_under(self, quota: Quota) -> pl.DataFrame:
        own = self._teams[team_key(quota.team)]
        return own.filter(gpu=quota.gpu) if quota.gpu else own

    def _charge(self, quota: Quota) -> Charge:
        return self._charges.get((team_key(quota.team), quota.gpu), Charge())

    def bind(self, waiting: Mapping[str, int]) -> None:
        """From now on, `charged` charges. What is not among the `waiting` runs of each row counts first."""
        for quota in self.places:
            if team_key(quota.team) in self._teams:
                rows = self._rows_under(quota).select("name", "places", CHARGED[quota.unit].name).drop_nulls().rows()
                used = math.fsum(figure * (1 - waiting.get(name, 0) / runs) for name, runs, figure in rows)
                self._binding.append(replace(quota, used=used + self._charge(quota).unplanned))

    def charged(self, request: Request, row: Row, pools: Sequence[Pool]) -> Request:
        """The request, with what each of its runs takes from the quotas that bind."""
        quotas = [each for each in self._binding if each.team == request.team and each.gpu in (None, request.gpu)]
        figures = [row[CHARGED[quota.unit].name] for quota in quotas]
        if not request.runs or request.blocked:
            return request
        if None in figures:
            unit = quotas[figures.index(None)].unit
            return replace(request, blocked=Finding(f"cannot_charge_{unit}", name=request.name, team=request.team))
        # A row with no node size leaves the rest of its last node out of its hours, and the schedule does not.
        held = [pool.nodes_for(request.gpu_count) * pool.gpus_per_node for pool in pools if request.suits(pool)]
        growth = 1 if row["gpus_per_node"] else max(held, default=request.gpu_count) / request.gpu_count
        charges = zip(quotas, (figure / row["places"] * growth for figure in figures), strict=True)
        return replace(request, charges=tuple(charges))

    def check(self, uncounted: Mapping[str, float]) -> pl.DataFrame:
        """A row for each quota. `uncounted` has the GPUs held for each GPU counted, of the scenarios that hold more."""
        checked = self._results.checked
        invalid = checked.rows(checked.invalid_positions(checked.grid.size), {"team": TEAM})["team"].drop_nulls()
        incomplete = set(map(team_key, invalid.unique()))
        with_quota = {team_key(quota.team) for quota in self.places}
        without_quota = [own["team"][0] for key, own in self._teams.items() if key not in with_quota]
        found = []
        for quota, record in zip(self.places, self.records, strict=True):
            key = team_key(quota.team)
            if key in self._teams:
                found.append(record | self._held_against(quota, key in incomplete, uncounted))
            elif key in incomplete:
                self._cannot_check(quota, "quota_has_invalid_rows")
            else:
                self._tell(quota, "quota_without_team", offer=[quota.team, *without_quota])
                # It may be misspelt, unless every team has its own.
                self.unchecked += [quota.team] if without_quota or self._has_teamless else []
        for team in without_quota:
            meant = (each.team for each in self.places if team_key(each.team) in self._teams)
            if near := next((each for each in meant if _is_slip(team_key(team), team_key(each))), None):
                name = self._teams[team_key(team)]["name"][0]
                self.findings.append(Finding("team_near_quota", name=name, field="team", value=team, meant=near))
        return pl.DataFrame(found, _SCHEMA)

    def _held_against(self, quota: Quota, is_incomplete: bool, uncounted: Mapping[str, float]) -> dict[str, Any]:
        own, column = self._rows_under(quota), CHARGED[quota.unit].name
        charge = self._charge(quota)
        known = max(math.fsum(own[column].drop_nulls()) + charge.unplanned, charge.spent)
        asked = None if own[column].has_nulls() else known
        found = {
            "asked": asked,
            "quota_used_percent": 100 * asked / quota.limit if asked is not None and quota.limit else None,
        }
        # A part that is over the quota settles it, whatever the rest comes to.
        if is_above(known, quota.limit):
            return found | {"over_quota": True}
        held = charge.unplanned + math.fsum(
            figure * uncounted.get(name, 1) for name, figure in own.select("name", column).drop_nulls().rows()
        )
        on_any_gpu = self._teams[team_key(quota.team)].filter(pl.col("gpu").is_null(), pl.col("total_gpu_hours") > 0)
        doubts = {
            f"quota_lacks_{quota.unit}": asked is None,
            "quota_has_invalid_rows": is_incomplete,
            "quota_lacks_rate": charge.lacks_rate,
            "quota_over_in_whole_nodes": is_above(held, quota.limit),
            "quota_lacks_gpu": quota.gpu and is_above(held + math.fsum(on_any_gpu[column].drop_nulls()), quota.limit),
        }
        if kind := next((kind for kind, holds in doubts.items() if holds), None):
            self._cannot_check(quota, kind)
        return found | {"over_quota": None if kind else False}

    def _cannot_check(self, quota: Quota, kind: str) -> None:
        self._tell(quota, kind)
        self.unchecked += [] if quota.team in self.unchecked else [quota.team]

    def _tell(self, quota: Quota, kind: str, **values: Any) -> None:
        self.findings.append(Finding(kind, where=self.places[quota], field="team", value=quota.team, **values))


def _is_slip(typed: str, known: str) -> bool:
    """Teams that differ only in a number or a single letter of their own, as team a and team b do, are distinct."""
    stems = {re.sub(r"\d+|\b\w\b", "#", each) for each in (typed, known)}
    return len(stems) > 1 and len(known) > 2 and edit_distance(typed, known) <= (2 if len(known) >= 8 else 1)


def tightest_by_team(quotas: pl.DataFrame) -> pl.DataFrame:
    """Of a team's quotas: one that is exceeded, else one that cannot be checked, else the most used."""
    urgency = pl.col("over_quota").cast(pl.Float64).fill_null(0.5)
    ranked = quotas.sort(urgency, "quota_used_percent", descending=True, nulls_last=True, maintain_order=True)
    ranked = ranked.unique("team", keep="first").drop("asked")
    return ranked.rename({"gpu": "quota_gpu"}) if quotas["gpu"].is_not_null().any() else ranked.drop("gpu")
