"""Plan against use, in words and tables."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display, counted, listed, show
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.listings import NO_TEAM, Heading, Listing, listing

_TEXT, _AMOUNT, _WHOLE = Display.TEXT, Display.AMOUNT, Display.WHOLE
_MOST_TEAMS_NAMED = 4
_STALE_DAYS = 2
_PLANNED, _SPENT = pl.col("total_gpu_hours"), pl.col("spent_gpu_hours")


class ProgressStory:
    def __init__(self, plan: Option, rows: pl.DataFrame) -> None:
        self.plan, self._rows = plan, rows
        self.spent, self.planned = (plan.sums[name] or 0.0 for name in ("spent_gpu_hours", "total_gpu_hours"))
        self.rate = self.spent / plan.as_of if plan.as_of else None

    def _fields(self, *names: str) -> list[Heading]:
        return [(FIELDS[name].header(self.plan.plan.file.currency), name, _AMOUNT) for name in names]

    def sentence(self, figure: Callable[[float], str] = show) -> str:
        """A page passes a `figure` that rounds."""
        usage, days = self.plan.usage or {}, f" in {counted(self.plan.as_of, 'day')}" if self.plan.as_of else ""
        share = f", {figure(100 * self.spent / self.planned)} % of the plan" if self.planned else ""
        rate = f", at {figure(self.rate)} a day" if self.rate else ""
        parts = [f"{figure(self.spent)} GPU-hours are spent{days}{share}{rate}."]
        if unplanned := usage.get("unplanned_gpu_hours"):
            parts.append(f"Of those, {figure(unplanned)} are of jobs that are in no scenario.")
        if unmatched := usage.get("unmatched_gpu_hours"):
            parts.append(f"Another {figure(unmatched)} are of no team or scenario.")
        return " ".join(parts)

    def runs_out(self, team: Mapping[str, Any]) -> str | None:
        """When, as a date or a day."""
        if (day := team["quota_runs_out_day"]) is None:
            return None
        return str(team["quota_runs_out_date"] or f"day {show(round(day, 1))}")

    @property
    def alarms(self) -> list[str]:
        teams = self.plan.teams.sort("quota_runs_out_day", nulls_last=True).to_dicts()
        groups = {
            "Quota spent already": [team for team in teams if team["quota_is_spent"]],
            "As scheduled, a quota runs out": [
                team for team in teams if team["quota_runs_out_day"] is not None and not team["quota_is_spent"]
            ],
        }
        return [f"{finding}: {self._named(found)}." for finding, found in groups.items() if found]

    def _named(self, teams: list[dict[str, Any]]) -> str:
        names = [" on ".join(filter(None, [team["team"], self.runs_out(team)])) for team in teams[:_MOST_TEAMS_NAMED]]
        return listed(names + ([counted(len(teams) - len(names), "other team")] if teams[len(names) :] else []))

    @cached_property
    def teams(self) -> Listing:
        teams = self.plan.teams
        frame = teams.with_columns(
            pl.col("team").fill_null(NO_TEAM), runs_out=pl.Series(map(self.runs_out, teams.to_dicts()), dtype=pl.String)
        )
        if frame.height > 1:
            summed = pl.col("^(total_gpu_hours|.*spent_gpu_hours|unplanned_gpu_hours|burn_.*|.*_at_completion)$")
            whole = frame.select(pl.when(~summed.has_nulls()).then(summed.sum()), team=pl.lit("All"))
            frame = pl.concat([frame, whole], how="diagonal")
        headings = [
            ("Team", "team", _TEXT),
            ("Planned GPU-hours", "total_gpu_hours", _AMOUNT),
            *self._fields("spent_gpu_hours"),
            ("Of which unplanned", "unplanned_gpu_hours", _AMOUNT),
            ("Spent (% of plan)", "spent_percent", _AMOUNT),
            *self._fields("gpu_hours_at_completion", "cost_at_completion"),
            ("Burn rate (GPU-hours a day)", "burn_gpu_hours_per_day", _AMOUNT),
            ("Quota spent (%)", "quota_spent_percent", _AMOUNT),
            ("Quota runs out", "runs_out", _TEXT),
        ]
        frame = frame.with_columns(spent_percent=pl.when(_PLANNED > 0).then(100 * _SPENT / _PLANNED))
        return listing("Progress by team", frame, headings, teams.height > 1)

    @property
    def scenarios(self) -> Listing:
        """Those that have begun or are over, the furthest from their plan first."""
        rows = self._rows.filter((_SPENT > 0) | (pl.col("status") != "planned"))
        excess = pl.col("gpu_hours_at_completion") - _PLANNED
        rows = rows.sort(excess.abs(), _SPENT.fill_null(0), descending=True, maintain_order=True)
        headings = [
            ("Scenario", "name", _TEXT),
            *([("Team", "team", _TEXT)] if self.plan.teams.height > 1 else []),
            ("Status", "status", _TEXT),
            *self._fields("percent_done"),
            ("Planned GPU-hours", "total_gpu_hours", _AMOUNT),
            *self._fields("spent_gpu_hours", "gpu_hours_at_completion", "variance_percent", "cost_at_completion"),
        ]
        rows = rows.with_columns(variance_percent=pl.when(_PLANNED > 0).then(100 * excess / _PLANNED))
        return listing("Progress by run", rows, headings)

    @property
    def outside(self) -> Listing:
        """The jobs that are in no scenario, by name."""
        usage = self.plan.plan.file.usage
        if usage is None:
            return Listing("", pl.DataFrame(), [])
        rows = usage.rows.filter(pl.col("scenario").is_null()).group_by("job", "account", "team")
        sums = rows.agg(pl.col("gpu_hours", "job_count").sum()).filter(pl.col("gpu_hours") > 0)
        frame = sums.sort("gpu_hours", "job", "account", descending=[True, False, False]).with_columns(
            pl.col("job").fill_null("(other names)"), pl.col("team").fill_null("No one")
        )
        headings = [
            ("Job outside the plan", "job", _TEXT),
            ("Account", "account", _TEXT),
            ("Counts for", "team", _TEXT),
            ("Jobs", "job_count", _WHOLE),
            ("GPU-hours", "gpu_hours", _AMOUNT),
        ]
        return listing("Other jobs", frame, headings)

    @property
    def states(self) -> list[tuple[str, float]]:
        """The hours by how their jobs ended. Empty where the usage does not say."""
        by_state = (self.plan.usage or {}).get("by_state", {})
        used = [(state.replace("_", " ").lower(), hours) for state, hours in by_state.items() if hours]
        return [] if list(by_state) == ["UNKNOWN"] else used
