"""Holds each quota against the ledger."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from trainbudget_batch.errors import edit_distance
from trainbudget_batch.ledger.entries import ACTUAL
from trainbudget_batch.ledger.ledger import Ledger
from trainbudget_batch.model.money.quotas import MEASURE_OF_UNIT
from trainbudget_batch.model.work.allocation import team_key
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.findings import Finding, about_several
from trainbudget_batch.schedule.read_pools import placed_rows
from trainbudget_batch.schedule.search import Quota

_SCHEMA = {
    "option": pl.String, "team": pl.String, "gpu": pl.String, "quota": pl.Float64, "quota_unit": pl.String,
    "asked": pl.Float64, "quota_used_percent": pl.Float64, "over_quota": pl.Boolean,
    "quota_spent_percent": pl.Float64, "quota_is_spent": pl.Boolean, "quota_runs_out_day": pl.Float64,
    "quota_runs_out_date": pl.Date,
}  # fmt: skip
OF_PROGRESS = tuple(_SCHEMA)[-4:]


def read_quotas(file: ScenarioFile, teams: pl.Series) -> dict[Quota, str]:
    """Each with its place in the file, and its team spelt as the plan has it."""
    spellings = {team_key(team): team for team in teams.drop_nulls().unique(maintain_order=True).reverse()}
    quotas = {}
    for row in placed_rows(file, "quotas"):
        unit = next(unit for unit in MEASURE_OF_UNIT if row[unit] is not None)
        limit = row[unit] * (file.currencies.rates.get(row.get("currency", ""), 1) if unit == "cost" else 1)
        quotas[Quota(spellings.get(team_key(row["team"]), row["team"]), row["gpu"], unit, limit)] = row["where"]
    return quotas


def under(quota: Quota, entries: pl.DataFrame) -> pl.DataFrame:
    """The entries that count against the quota, each with its `amount` in the quota's unit."""
    own = entries.filter(pl.col("team") == quota.team, pl.col("gpu") == quota.gpu if quota.gpu else True)
    return own.with_columns(amount=pl.col(MEASURE_OF_UNIT[quota.unit]))


def known_sum(entries: pl.DataFrame) -> float:
    return math.fsum(entries["amount"].drop_nulls())


def _is_above(amount: float, limit: float) -> bool:
    return amount - limit > 1e-9 * limit


class QuotaCheck:
    def __init__(self, ledger: Ledger, quotas: dict[Quota, str], teams_of_invalid: Collection[str]) -> None:
        self._ledger, self._places = ledger, quotas
        self._incomplete = set(map(team_key, teams_of_invalid))
        self.findings: list[Finding] = []
        self.unchecked: dict[str, list[str]] = {}
        """By option, the teams whose quota cannot be checked."""
        entries = ledger.entries.filter(pl.col("basis").is_in(ledger.outlook)) if quotas else ledger.entries.clear()
        teams = pl.concat([ledger.lines["team"], entries["team"]]).drop_nulls().unique(maintain_order=True)
        with_quota = {quota.team for quota in quotas}
        self._teams, self._without_quota = set(teams), [team for team in teams if team not in with_quota]
        options = ledger.lines["option"].unique(maintain_order=True).to_list() or [""]
        rows = [row for option in options for row in self._checked(option, entries.filter(option=option))]
        self.table = pl.DataFrame(rows, _SCHEMA)
        """A row for each option and quota."""
        if quotas:
            self.findings += self._near_misses()
            self.findings += about_several("no_team", ledger.lines.filter(pl.col("team").is_null())["name"].to_list())

    def _checked(self, option: str, entries: pl.DataFrame) -> Iterator[dict[str, Any]]:
        for quota in self._places:
            is_incomplete = team_key(quota.team or "") in self._incomplete
            about = {"option": option, "team": quota.team, "gpu": quota.gpu, "quota": quota.limit}
            if quota.team in self._teams:
                yield about | {"quota_unit": quota.unit} | self._held_against(option, quota, entries, is_incomplete)
            elif is_incomplete:
                self._cannot_check(option, quota, "quota_has_invalid_rows")
            else:
                self._tell(quota, "quota_without_team", offer=[quota.team, *self._without_quota])
                # It may be misspelt, unless every line is under a quota.
                if self._without_quota or self._ledger.lines["team"].has_nulls():
                    self.unchecked.setdefault(option, []).append(quota.team or "")

    def _held_against(self, option: str, quota: Quota, entries: pl.DataFrame, is_incomplete: bool) -> dict[str, Any]:
        own = under(quota, entries)
        known, spent = known_sum(own), own.filter(basis=ACTUAL)
        asked = None if own["amount"].has_nulls() else known
        found: dict[str, Any] = {"asked": asked, "quota_used_percent": _percent(asked, quota.limit)}
        if not spent["amount"].has_nulls():
            found["quota_spent_percent"] = _percent(known_sum(spent), quota.limit)
            found["quota_is_spent"] = _is_above(known_sum(spent), quota.limit)
        # A part that is over the quota settles it, whatever the rest comes to.
        if _is_above(known, quota.limit):
            day = day_of_reaching(quota.limit, own)
            date = self._ledger.calendar.date_of(day, is_end=True)
            return found | {"over_quota": True, "quota_runs_out_day": day, "quota_runs_out_date": date}
        on_any_gpu = entries.filter(pl.col("gpu").is_null(), pl.col("gpu_hours") > 0).with_columns(
            gpu=pl.lit(quota.gpu)
        )
        doubts = {
            f"quota_lacks_{quota.unit}": asked is None,
            "quota_has_invalid_rows": is_incomplete,
            "quota_lacks_gpu": quota.gpu and _is_above(known + known_sum(under(quota, on_any_gpu)), quota.limit),
        }
        if kind := next((kind for kind, holds in doubts.items() if holds), None):
            self._cannot_check(option, quota, kind)
        return found | {"over_quota": None if kind else False}

    def _cannot_check(self, option: str, quota: Quota, kind: str) -> None:
        self._tell(quota, kind)
        if quota.team not in (teams := self.unchecked.setdefault(option, [])):
            teams.append(quota.team or "")

    def _tell(self, quota: Quota, kind: str, **values: Any) -> None:
        self.findings.append(Finding(kind, where=self._places[quota], field="team", value=quota.team, **values))

    def _near_misses(self) -> Iterator[Finding]:
        meant = [quota.team for quota in self._places if quota.team in self._teams]
        for team in self._without_quota:
            if near := next((each for each in meant if _is_slip(team_key(team), team_key(each or ""))), None):
                name = self._ledger.lines.filter(team=team)["name"].first()
                yield Finding("team_near_quota", name=name, field="team", value=team, meant=near)


def _percent(amount: float | None, limit: float) -> float | None:
    return 100 * amount / limit if amount is not None and limit else None


def so_far(entries: pl.DataFrame) -> tuple[Sequence[float], Sequence[float]]:
    """The days on which the pace of the entries' `amount` changes, and the sum of it up to each."""
    dated = entries.drop_nulls(["start", "amount"])
    starts, amounts = dated["start"].to_numpy(), dated["amount"].to_numpy()
    ends = np.maximum(dated["end"].to_numpy(), starts + 1e3 * NOISE)
    days = np.union1d(starts, ends)
    began, ended = (
        np.bincount(np.searchsorted(days, each), amounts / (ends - starts), len(days)) for each in (starts, ends)
    )
    gained = np.cumsum(began - ended)[:-1] * np.diff(days)
    return days.tolist(), np.cumsum([0.0, *gained]).tolist()[: len(days)]


def day_of_reaching(limit: float, entries: pl.DataFrame) -> float | None:
    """None if the entries that have dates do not pass the limit."""
    days, sums = so_far(entries)
    at = next((at for at, each in enumerate(sums) if _is_above(each, limit)), None)
    return None if at is None else float(np.interp(limit, sums[at - 1 : at + 1], days[at - 1 : at + 1]))


def _is_slip(typed: str, known: str) -> bool:
    """Teams that differ only in a number or a single letter of their own, as team a and team b do, are distinct."""
    stems = {re.sub(r"\d+|\b\w\b", "#", each) for each in (typed, known)}
    return len(stems) > 1 and len(known) > 2 and edit_distance(typed, known) <= (2 if len(known) >= 8 else 1)
