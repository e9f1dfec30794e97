"""Holds each quota against the ledger."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from trainbudget_batch.errors import InputError, edit_distance, offer_nearest
from trainbudget_batch.ledger.entries import ACTUAL, spread
from trainbudget_batch.ledger.ledger import Ledger
from trainbudget_batch.model.display import first_few, listed
from trainbudget_batch.model.money.charges import MEASURE_OF_UNIT
from trainbudget_batch.model.time.months import MOST_DAYS
from trainbudget_batch.model.work.allocation import team_key
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.schedule.calendar import NOISE, Calendar
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.records import NEEDED_FOR_UNIT, Quota, owner_of_quota
from trainbudget_batch.schedule.setting import placed_rows
from trainbudget_batch.schedule.without_pools import ANY_DAYS

_PERIOD = {"period": pl.String, **dict.fromkeys(("asked", "unused", "spent"), pl.Float64), "over_quota": pl.Boolean}
_SCHEMA: dict[str, Any] = {
    "option": pl.String, "team": pl.String, "gpu": pl.String, "centre": pl.String, "quota": pl.Float64,
    "quota_unit": pl.String, "billing_unit": pl.String, "per": pl.String, "asked": pl.Float64,
    "quota_used_percent": pl.Float64, "over_quota": pl.Boolean, "quota_spent_percent": pl.Float64,
    "quota_is_spent": pl.Boolean, "quota_runs_out_day": pl.Float64, "quota_runs_out_date": pl.Date,
    "periods": pl.List(pl.Struct(_PERIOD)),
}  # fmt: skip
OF_PROGRESS, OF_GRANTS = ("quota_spent_percent", "quota_is_spent"), ("centre", "billing_unit", "per", "periods")


def read_quotas(file: ScenarioFile, lines: pl.DataFrame) -> dict[Quota, str]:
    """Each with its place in the file, its team spelt as the plan has it, and the unit of its lines' centre."""
    spellings = {team_key(team): team for team in lines["team"].drop_nulls().unique(maintain_order=True).reverse()}
    quotas = {}
    for row in placed_rows(file, "quotas"):
        unit = next(unit for unit in MEASURE_OF_UNIT if row[unit] is not None)
        team = row["team"] and spellings.get(team_key(row["team"]), row["team"])
        currency = row.get("currency") if unit == "cost" else None
        limit = row[unit] * file.currencies.rates.get(currency or "", 1)
        quota = Quota(team, row["gpu"], unit, limit, centre=row["centre"], per=row["per"], currency=currency)
        if unit == "units":
            own = lines.filter(True, **quota.scope).drop_nulls("billing_unit")
            found = dict(own.select("billing_unit", "centre").unique().sort(pl.all()).rows())
            if len(found) > 1:
                units = listed([f"{name} at {centre}" for name, centre in found.items()])
                raise InputError(f"{row['place']}: This quota would add up {units}. Give each centre its own quota.")
            quota = replace(quota, billing_unit=next(iter(found), None))
        quotas[quota] = row["where"]
    return quotas


def in_periods(quota: Quota, entries: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """The entries that count against the quota, each with its `amount` in the quota's unit and its `period`.

    A quota with no `per` has one period. In any other, an entry with no place in time has none.
    """
    amount, unit = pl.col(MEASURE_OF_UNIT[quota.unit]), quota.billing_unit
    own = entries.filter(pl.col("billing_unit").fill_null(unit) == unit if unit else True, **quota.scope)
    if not quota.per:
        return own.with_columns(amount=amount, period=0)
    own = spread(own.filter(amount.ne_missing(0)), calendar.period_starts(quota.per), calendar)
    return own.with_columns(amount=amount)


def period_sums(pieces: pl.DataFrame, count: int = 1) -> list[float]:
    """What is known of each period's amount, from the first to the last that has any, and for at least so many."""
    sums = dict(pieces.drop_nulls("period").group_by("period").agg(pl.col("amount").sort().sum()).rows())
    return [sums.get(at, 0.0) for at in range(max(0, count - 1, *sums) + 1)]


def with_use(quota: Quota, fixed: pl.DataFrame, placed: pl.DataFrame, calendar: Calendar) -> Quota:
    """The quota as it binds a schedule, given all `fixed` entries. No period's use falls.

    They may hold runs that the search has placed, for which `placed` has the opposite amounts.
    """
    if not quota.per:
        return replace(quota, used=period_sums(in_periods(quota, fixed, calendar))[0])
    starts = [day for day in calendar.period_starts(quota.per).tolist() if day < MOST_DAYS]
    asked, used = (
        np.array(period_sums(in_periods(quota, rows, calendar), len(starts))[: len(starts)])
        for rows in (fixed, pl.concat([fixed, placed]))
    )
    # A run that moves shifts the rest a little, so a period that was just overfull keeps a margin.
    excess = (asked - quota.limit) * (placed.height > 0)
    used += 2 * excess * ((excess > 0) & (excess < 1e-3 * quota.limit))
    used = np.maximum(used, [each for *_, each in quota.periods] or 0)
    return replace(quota, periods=tuple(zip(starts, [*starts[1:], ANY_DAYS], used.tolist(), strict=True)))


def _is_above(amount: float, limit: float) -> bool:
    return amount - limit > 1e-9 * limit


class QuotaCheck:
    def __init__(self, ledger: Ledger, quotas: dict[Quota, str], invalid: pl.DataFrame) -> None:
        """`invalid` has the `option` and the `team` of each invalid scenario."""
        self._ledger, self._places, self._invalid = ledger, quotas, invalid
        self.findings: list[Finding] = []
        self.unchecked: dict[str, list[str]] = {}
        """By option, the teams whose quota cannot be checked."""
        self.summed: dict[str, list[Quota]] = defaultdict(list)
        """By option, the quotas of which every amount is known."""
        entries = ledger.expected if quotas else ledger.entries.clear()
        teams = pl.concat([ledger.lines["team"], entries["team"]]).drop_nulls().unique(maintain_order=True)
        with_quota = {quota.team for quota in quotas}
        self._teams, self._without_quota = set(teams), [team for team in teams if team not in with_quota]
        options = ledger.lines["option"].unique(maintain_order=True).to_list() or [""]
        rows = [row for option in options for row in self._checked(option, entries.filter(option=option))]
        self.table = pl.DataFrame(rows, _SCHEMA)
        """A row for each option and quota."""
        if quotas:
            self.findings += self._near_misses()
        if quotas and None not in with_quota and ledger.lines["team"].has_nulls():
            names = first_few(ledger.lines.filter(pl.col("team").is_null())["name"].fill_null("a line"))
            self.findings.append(Finding("note", f"No quota counts {names}. Give each scenario a team."))

    def _checked(self, option: str, entries: pl.DataFrame) -> Iterator[dict[str, Any]]:
        lines = self._ledger.lines
        for quota in self._places:
            invalid = self._invalid.filter(pl.col("option").is_in([option, ""]))
            incomplete = {team_key(team or "") for team in invalid["team"]}
            is_incomplete = team_key(quota.team) in incomplete if quota.team else bool(incomplete)
            about = {**vars(quota), "option": option, "quota": quota.limit, "quota_unit": quota.unit, "periods": None}
            if quota.centre and quota.centre not in lines["centre"] and not is_incomplete:
                self._warn(quota, f"No scenario is at {quota.centre}, so its quota checks nothing.")
                if lines.filter(pl.col("total_gpu_hours") > 0)["centre"].has_nulls():
                    self._cannot_check(option, quota, "Give each scenario its centre.")
            elif quota.centre and quota.centre not in lines.filter(option=option)["centre"] and not is_incomplete:
                continue
            elif quota.team is None or quota.team in self._teams:
                yield about | self._held_against(option, quota, entries, is_incomplete)
            elif is_incomplete:
                self._cannot_check(option, quota, "Fix its invalid scenarios.")
            else:
                offer = offer_nearest(quota.team, self._without_quota, "Check its spelling, or take the quota out.")
                self._warn(quota, f"No scenario has the team {quota.team}, so its quota checks nothing.{offer}")
                # It may be misspelt, unless every line is under a quota.
                if self._without_quota or self._ledger.lines["team"].has_nulls():
                    self.unchecked.setdefault(option, []).append(quota.team or "")

    def _held_against(self, option: str, quota: Quota, entries: pl.DataFrame, is_incomplete: bool) -> dict[str, Any]:
        calendar, found = self._ledger.calendar, dict[str, Any]()
        own = in_periods(quota, entries, calendar)
        sums = period_sums(own)
        spent = period_sums(own.filter(basis=ACTUAL), len(sums))
        lacks_amounts = own["amount"].has_nulls() or (quota.unit == "units" and not quota.billing_unit)
        if not lacks_amounts:
            self.summed[option].append(quota)
            found |= {"asked": own["amount"].sort().sum(), "quota_used_percent": _percent(max(sums), quota.limit)}
        if quota.per and not lacks_amounts:
            found["periods"] = [
                {"period": calendar.period_name(quota.per, at), "asked": asked, "unused": max(0.0, quota.limit - asked)}
                | {"spent": spent[at], "over_quota": _is_above(asked, quota.limit)}
                for at, asked in enumerate(sums)
            ]
        if not own.filter(basis=ACTUAL)["amount"].has_nulls():
            latest = next(filter(None, reversed(spent)), 0.0)
            found["quota_spent_percent"] = _percent(latest, quota.limit)
            found["quota_is_spent"] = _is_above(latest, quota.limit)
        # A part that is over the quota settles it, whatever the rest comes to.
        for period in (at for at, known in enumerate(sums) if _is_above(known, quota.limit)):
            day = _day_of_reaching(quota.limit, own.filter(period=period))
            date = calendar.date_of(day, is_end=True)
            return found | {"over_quota": True, "quota_runs_out_day": day, "quota_runs_out_date": date}
        on_any_gpu = entries.filter(pl.col("gpu").is_null(), pl.col("gpu_hours") > 0)
        may_count = in_periods(replace(quota, gpu=None, per=None), on_any_gpu, calendar)["amount"].sum()
        may_exceed = quota.gpu and _is_above(max(sums) + float(may_count), quota.limit)
        fixes = {
            f"Give each of its scenarios {NEEDED_FOR_UNIT[quota.unit]}, and each of its jobs a scenario.": (
                lacks_amounts and not (is_incomplete and own.is_empty())
            ),
            "Fix its invalid scenarios.": is_incomplete,
            "Some of its work names no GPU, and may count against it. Give that work a gpu.": may_exceed,
        }
        if fix := next(filter(fixes.get, fixes), None):
            self._cannot_check(option, quota, fix)
        return found | {"over_quota": None if fix else False}

    def _cannot_check(self, option: str, quota: Quota, fix: str) -> None:
        self._warn(quota, f"The quota of {owner_of_quota(quota.team)} cannot be checked. {fix}")
        if (team := quota.team or "") not in (teams := self.unchecked.setdefault(option, [])):
            teams.append(team)

    def _warn(self, quota: Quota, message: str) -> None:
        self.findings.append(Finding("warning", message, None, quota.team and "team", quota.team, self._places[quota]))

    def _near_misses(self) -> Iterator[Finding]:
        meant = [quota.team for quota in self._places if quota.team in self._teams]
        for team in self._without_quota:
            if near := next((each for each in meant if _is_slip(team_key(team), team_key(each or ""))), None):
                name = next(iter(self._ledger.lines.filter(team=team)["name"]), None)
                cause = f"The team {team} has no quota, and may be a misspelling of {near}, which has one."
                yield Finding("error", f"{cause} Correct it, or give {team} a quota of its own.", name, "team", team)


def _percent(amount: float, limit: float) -> float | None:
    return 100 * amount / limit if limit else None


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


def _day_of_reaching(limit: float, entries: pl.DataFrame) -> float | None:
    """None if the entries that have dates do not pass the limit."""
    days, sums = so_far(entries)
    at = next((at for at, each in enumerate(sums) if _is_above(each, limit)), None)
    return None if at is None else float(np.interp(limit, sums[at - 1 : at + 1], days[at - 1 : at + 1]))


def _is_slip(typed: str, known: str) -> bool:
    """Teams that differ only in a number or a single letter of their own, as team a and team b do, are distinct."""
    stems = {re.sub(r"\d+|\b\w\b", "#", each) for each in (typed, known)}
    return len(stems) > 1 and len(known) > 2 and edit_distance(typed, known) <= (2 if len(known) >= 8 else 1)
