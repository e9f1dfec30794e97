"""The charts and cards of plan against use."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from trainbudget_batch.ledger.entries import ACTUAL, PLANNED, REMAINING
from trainbudget_batch.ledger.quotas import so_far
from trainbudget_batch.model.display import Display, rounded
from trainbudget_batch.output.allocation.progress import ProgressStory
from trainbudget_batch.output.listings import NO_TEAM
from trainbudget_batch.output.report.answer import Card
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.time_plot import Points, TimeAxis, TimePlot, time_plot

_TEAMS_IN_BARS = 10
_STATES_IN_BARS = 10


def progress_cards(progress: ProgressStory) -> list[Card]:
    results, totals = progress.plan.plan.file, progress.plan.sums
    cards: list[Card] = [("Spent GPU-hours", rounded(progress.spent), f"of {rounded(progress.planned)} planned")]
    if progress.rate is not None:
        cards.append(("Burn rate", rounded(progress.rate), "GPU-hours a day, on average"))
    if (cost := totals.get("cost_at_completion")) is not None:
        at_completion, planned = (
            rounded(each, Display.MONEY, results.currency) for each in (cost, totals["total_cost"])
        )
        cards.append(("Cost at completion", at_completion, f"against {planned} planned"))
    elif (hours := totals.get("gpu_hours_at_completion")) is not None:
        cards.append(("GPU-hours at completion", rounded(hours), f"against {rounded(progress.planned)} planned"))
    for team in progress.plan.teams.drop_nulls("quota_runs_out_day").sort("quota_runs_out_day").head(1).to_dicts():
        label = "First quota ran out" if team["quota_is_spent"] else "First quota runs out"
        cards.append((label, progress.runs_out(team) or "", f"that of {team['team']:.40}"))
    return cards


def use_bars(progress: ProgressStory) -> BarChart:
    size = pl.max_horizontal("total_gpu_hours", "spent_gpu_hours")
    teams = progress.plan.teams.sort(size, descending=True, maintain_order=True)
    bars = [
        Bar(label, 0, team[name], rounded(team[name]), look)
        for team in teams.head(_TEAMS_IN_BARS).to_dicts()
        for label, name, look in (
            (team["team"] or NO_TEAM, "spent_gpu_hours", "s0"),
            ("", "total_gpu_hours", "s1 thin"),
        )
    ]
    caption = f"The {_TEAMS_IN_BARS} largest." if teams.height > _TEAMS_IN_BARS else ""
    return BarChart("Spent and planned, by team", caption, "GPU-hours", bars, ["Spent", "Planned"])


def state_bars(progress: ProgressStory) -> BarChart | None:
    bars = [Bar(state, 0, hours, rounded(hours)) for state, hours in progress.states[:_STATES_IN_BARS]]
    return BarChart("All usage, by the state of its job", "", "GPU-hours", bars) if len(bars) > 1 else None


def burn_plot(progress: ProgressStory, team: Mapping[str, Any] | None = None) -> TimePlot | None:
    """Of one team, or of all."""
    plan = progress.plan
    if not (now := plan.as_of):
        return None
    own = plan.ledger.entries.filter(pl.col("team").eq_missing(team["team"]) if team else True, pl.col("gpu_hours") > 0)
    own = own.with_columns(amount="gpu_hours")

    def curve(*bases: str) -> Points:
        return list(zip(*so_far(own.filter(pl.col("basis").is_in(bases))), strict=True))

    whole = curve(ACTUAL, REMAINING)
    last = max([now, plan.last_day, *(day for day, _ in whole)])
    quota = team["quota"] if team and team["quota_unit"] == "gpu_hours" and not team.get("quota_gpu") else None
    curves = [
        ("Spent", "area s0", curve(ACTUAL)),
        ("Spent, then as scheduled", "s2", whole),
        ("Planned", "s1", curve(PLANNED)),
        ("Quota", "dashed over", [(0.0, quota), (last, quota)] if quota else []),
    ]
    axis = TimeAxis(0, last, plan.calendar.start, now)
    return time_plot("GPU-hours so far", "The upright line is today." if axis.now else "", axis, "GPU-hours", curves)
