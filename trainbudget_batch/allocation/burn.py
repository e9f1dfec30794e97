"""What each team has spent, how fast, and when its quota runs out at that rate."""

import datetime
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import polars as pl

from trainbudget_batch.allocation.demand import with_one_spelling
from trainbudget_batch.compare.gate import is_above
from trainbudget_batch.model.allocation import team_key
from trainbudget_batch.model.display import DAY_ZERO
from trainbudget_batch.validate.scenario_file import ScenarioFile

_HOURS, _DAY, _SCENARIO, _TEAM = map(pl.col, ("gpu_hours", "day", "scenario", "team"))
_USE = {"scenario": pl.String, "team": pl.String, "day": pl.Float64, "gpu_hours": pl.Float64}
_TEAMS = {
    "team": pl.String, "spent_gpu_hours": pl.Float64, "unplanned_gpu_hours": pl.Float64,
    "burn_gpu_hours_per_day": pl.Float64, "quota_spent_percent": pl.Float64, "quota_is_spent": pl.Boolean,
    "quota_runs_out_day": pl.Float64, "quota_runs_out_date": pl.Date,
}  # fmt: skip
_QUOTA_FIGURES = {"gpu_hours": "total_gpu_hours", "node_hours": "node_hours", "cost": "cost_of_hours"}
"""The part of a row's plan that grows with its hours, in each unit."""
_FURTHEST_DAYS = 36_500
_LAST_MOMENT = 1e-9


@dataclass(frozen=True)
class Period:
    """The days over which the hours were spent, counted from the plan's start."""

    first: float
    now: float

    @property
    def days(self) -> float:
        return self.now - self.first


@dataclass(frozen=True)
class Charge:
    """In the unit of a quota."""

    spent: float = 0
    unplanned: float = 0
    lacks_rate: bool = False
    """Some spent hours cannot be put into that unit."""


def _beside_hours(once: pl.DataFrame, use: pl.DataFrame) -> pl.DataFrame:
    """Puts what each row has paid on the days of its hours, or on no day if it has none."""
    shares = use.filter(_HOURS > 0).select("scenario", "day", share=_HOURS / _HOURS.sum().over("scenario"))
    dated = once.join(shares, on="scenario", how="left")
    return dated.select("scenario", "day", amount=pl.col("paid") * pl.col("share").fill_null(1))


class Burn:
    def __init__(
        self, file: ScenarioFile, scenarios: pl.DataFrame, start: datetime.date | None, as_of: float | None
    ) -> None:
        """With no calendar, day 0 is the first day of the usage."""
        self._scenarios, self._quotas = scenarios, file.own_tables["quotas"].to_dicts()
        self.usage = usage = file.usage.rows if file.usage else None
        dates = pl.Series(dtype=pl.Float64) if usage is None else usage.filter(_HOURS > 0)["date"].drop_nulls().sort()
        self.start = start or (DAY_ZERO + datetime.timedelta(days=dates[0]) if len(dates) else None)
        day_zero = (self.start - DAY_ZERO).days if self.start else 0
        self.last_day = dates[-1] - day_zero if len(dates) else None
        if self.last_day is None:
            self.period = Period(0, as_of) if as_of else None
        else:
            first = min(0, dates[0] - day_zero)
            is_current = as_of is not None and as_of >= self.last_day and as_of > first
            self.period = Period(first, as_of if as_of is not None and is_current else self.last_day + 1)
        typed = scenarios.drop_nulls("spent_gpu_hours").select("team", scenario="name", gpu_hours="spent_gpu_hours")
        parts = [pl.DataFrame(schema=_USE), typed]
        if usage is not None:
            used = usage.filter(_HOURS > 0).select("scenario", "team", "gpu_hours", day=pl.col("date") - day_zero)
            parts[1:] = [typed.join(used, on="scenario", how="anti"), used]
        self.use = with_one_spelling(pl.concat(parts, how="diagonal"), scenarios["team"])
        """Hours by scenario, team and day. Typed hours have no day, and hours of no one have no scenario or team."""
        self.charges: dict[tuple[str, str | None], Charge] = {}
        """For each quota, by its team's key and its GPU."""
        owned = self.use.filter(_SCENARIO.is_not_null() | _TEAM.is_not_null())
        by_team = {team: own for (team,), own in owned.partition_by("team", as_dict=True).items()}
        names = dict.fromkeys([*scenarios["team"], *by_team])
        self.teams = pl.DataFrame([self._team(name, by_team.get(name, owned.clear())) for name in names], _TEAMS)

    def date_of(self, day: float | None) -> datetime.date | None:
        return self.start + datetime.timedelta(days=math.floor(day)) if self.start and day is not None else None

    def _team(self, team: str | None, own: pl.DataFrame) -> dict[str, Any]:
        spent = math.fsum(own["gpu_hours"])
        row: dict[str, Any] = {
            "team": team,
            "spent_gpu_hours": spent,
            "unplanned_gpu_hours": None
            if self.usage is None
            else math.fsum(own.filter(_SCENARIO.is_null())["gpu_hours"]),
            "burn_gpu_hours_per_day": spent / self.period.days if self.period else None,
        }
        quotas = (quota for quota in self._quotas if team and team_key(quota["team"]) == team_key(team))
        found = [each for quota in quotas if (each := self._against(quota, team, own))]
        # Of a team's quotas for several accelerators, the one that is furthest spent also runs out first.
        return row | max(found, key=lambda each: (each["quota_is_spent"], each["quota_spent_percent"] or 0), default={})

    def _against(self, quota: dict[str, Any], team: str | None, own: pl.DataFrame) -> dict[str, Any] | None:
        unit = next(unit for unit in _QUOTA_FIGURES if quota[unit] is not None)
        hourly = self._in_unit(own, team, _QUOTA_FIGURES[unit], quota["gpu"])
        once = self._other_costs(team, quota["gpu"]).filter(unit == "cost")
        amounts = pl.concat([hourly, _beside_hours(once, own)])
        key = team_key(quota["team"]), quota["gpu"]
        if amounts["amount"].has_nulls():
            self.charges[key] = Charge(lacks_rate=True)
            return None
        limit, spent = quota[unit], math.fsum(amounts["amount"])
        unplanned = math.fsum(amounts.filter(_SCENARIO.is_null())["amount"])
        self.charges[key] = Charge(spent, unplanned)
        day = self._day_of_reaching(limit, amounts) if spent else None
        if day is None and spent:
            day = self._day_at_rate(limit - spent, math.fsum(hourly["amount"]), once)
        return {
            "quota_spent_percent": 100 * spent / limit if limit else None,
            "quota_is_spent": is_above(spent, limit),
            "quota_runs_out_day": day,
            # A quota that runs out at midnight lasts through the day before.
            "quota_runs_out_date": None if day is None else self.date_of(max(day - _LAST_MOMENT, self._first_day)),
        }

    @property
    def _first_day(self) -> float:
        return self.period.first if self.period else 0

    def _in_unit(self, own: pl.DataFrame, team: str | None, figure: str, gpu: str | None) -> pl.DataFrame:
        """An hour counts as much as its scenario's planned hour does. Unplanned hours count as the team's mean."""
        planned = self._scenarios.filter(_TEAM == team, pl.col("total_gpu_hours") > 0)
        counted = pl.col(figure) * (pl.col("gpu").eq_missing(gpu) if gpu else 1)
        mean = 1.0 if figure == "total_gpu_hours" else None
        if planned.height:
            mean = planned.select(
                pl.when(~counted.has_nulls()).then(counted.sum() / pl.col("total_gpu_hours").sum())
            ).item()
        weights = planned.select(scenario="name", weight=counted / pl.col("total_gpu_hours"))
        weighed = own.join(weights, on="scenario", how="left")
        return weighed.select("scenario", "day", amount=_HOURS * pl.col("weight").fill_null(pl.lit(mean, pl.Float64)))

    def _other_costs(self, team: str | None, gpu: str | None) -> pl.DataFrame:
        """Fixed costs, storage and egress of the rows that have begun: what is `paid`, and what is `due` yet."""
        share, cost = pl.col("share_done"), pl.col("total_cost") - pl.col("cost_of_hours")
        begun = self._scenarios.filter(_TEAM == team, share > 0, pl.col("gpu") == gpu if gpu else True)
        return begun.select(scenario="name", paid=cost * share, due=cost * (1 - share))

    def _day_of_reaching(self, limit: float, amounts: pl.DataFrame) -> float | None:
        if self.period is None:
            return None
        curve = self.curve(amounts.rename({"amount": "gpu_hours"}))
        for (day, so_far), (next_day, then) in pairwise(curve):
            if then >= limit and then > so_far:
                return day + (next_day - day) * (limit - so_far) / (then - so_far)
        return None

    def _day_at_rate(self, left: float, on_hours: float, once: pl.DataFrame) -> float | None:
        """Hours go on at their rate for ever, and other costs only until they are paid."""
        if self.period is None:
            return None

        def periods(amount: float, rate: float) -> float:
            return 0 if amount <= 0 else amount / rate if rate else math.inf

        paying = math.fsum(once.filter(pl.col("due") > 0)["paid"])
        ahead = max(periods(left, on_hours + paying), periods(left - math.fsum(once["due"]), on_hours))
        day = self.period.now + ahead * self.period.days
        return day if day < _FURTHEST_DAYS else None

    def curve(self, use: pl.DataFrame) -> list[tuple[float, float]]:
        """The hours spent by each day. Those with no date are spread evenly over the period."""
        assert self.period
        first, now = self.period.first, self.period.now
        undated = math.fsum(use.filter(_DAY.is_null())["gpu_hours"]) / self.period.days
        ends = use.drop_nulls("day").group_by((_DAY + 1).clip(upper_bound=now)).agg(_HOURS.sum())
        days = pl.concat([pl.Series([first, now], dtype=pl.Float64), ends["day"], (ends["day"] - 1).ceil()])
        points = days.unique().sort().to_frame("day").join(ends, on="day", how="left", maintain_order="left")
        return points.select("day", _HOURS.fill_null(0).cum_sum() + undated * (_DAY - first)).rows()

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """All of the usage: planned, unplanned and unmatched hours add up to `gpu_hours`."""
        if (rows := self.usage) is None:
            return None
        is_outside = _SCENARIO.is_null()
        parts = {"planned": ~is_outside, "unplanned": is_outside & pl.col("is_ours"), "unmatched": ~pl.col("is_ours")}
        states = rows.group_by(pl.col("state").fill_null("UNKNOWN")).agg(_HOURS.sort().sum())
        total = math.fsum(rows["gpu_hours"])
        dates = [
            (DAY_ZERO + datetime.timedelta(days=day)).isoformat() for day in rows["date"].drop_nulls().unique().sort()
        ]
        return {
            "gpu_hours": total,
            **{f"{name}_gpu_hours": math.fsum(rows.filter(is_it)["gpu_hours"]) for name, is_it in parts.items()},
            "by_state": dict(states.sort("gpu_hours", "state", descending=[True, False]).rows()),
            "jobs": round(rows["job_count"].sum()),
            "first_date": dates[0] if dates else None,
            "last_date": dates[-1] if dates else None,
            "days": self.period.days if self.period else None,
            "burn_gpu_hours_per_day": total / self.period.days if self.period else None,
        }
