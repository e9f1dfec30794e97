"""The charts and cards of plan against use."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from trainbudget_batch.model.display import Display, rounded
from trainbudget_batch.output.allocation.progress import ProgressStory
from trainbudget_batch.output.listings import NO_TEAM
from trainbudget_batch.output.report.answer import Card
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.time_plot import Points, TimeAxis, TimePlot, time_plot

_TEAMS_IN_BARS = 10
_STATES_IN_BARS = 10
_FURTHEST_PROJECTION = 4
"""Without pools, the chart shows at most this many times the days that have passed."""
Work = tuple[float, float, float]
"""A run's first day, its end and its GPU-hours."""


def progress_cards(progress: ProgressStory) -> list[Card]:
    results, totals = progress.plan.results, progress.plan.results.totals or {}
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
    plan, burn = progress.plan, progress.burn
    if (period := burn.period) is None:
        return None
    is_own = pl.col("team").eq_missing(team["team"]) if team else pl.lit(True)
    spent = burn.curve(burn.use.filter(is_own, pl.col("team").is_not_null() | pl.col("scenario").is_not_null()))
    now, so_far = spent[-1]
    runs_out = (plan.teams.filter(is_own)["quota_runs_out_day"].drop_nulls() + 1).to_list()
    last = max(now, plan.last_day or min(max([now, *runs_out]), period.first + _FURTHEST_PROJECTION * period.days))
    runs = plan.schedule.filter(is_own).select("start_day", "end_day", "gpu_hours").rows()
    ahead = _worked_by_day(runs, now) if plan.as_of is not None else []
    if plan.approved:
        names = set(plan.rows.filter(is_own)["name"])
        own = (run for run in plan.approved.schedule if not team or run.name in names)
        runs = [(run.start_day, run.end_day, 24 * run.gpu_count * (run.end_day - run.start_day)) for run in own]
    # Without the approved schedule, the runs that are over are no longer known.
    is_whole = plan.approved or (plan.as_of is None and not plan.rows["is_over"].any())
    planned = math.fsum(plan.teams.filter(is_own)["total_gpu_hours"])
    quota = team["quota"] if team and team["quota_unit"] == "gpu_hours" and not team.get("quota_gpu") else None
    at_rate = [(now, so_far), (last, so_far * (last - period.first) / period.days)] if last > now and so_far else []
    curves = [
        ("Spent", "area s0", spent),
        ("At this burn rate", "dotted s0", at_rate),
        ("Spent, then as scheduled", "s2", [(day, so_far + hours) for day, hours in ahead]),
        ("Approved schedule" if plan.approved else "Schedule", "s1", _worked_by_day(runs, 0) if is_whole else []),
        ("Planned in all", "dashed total", [(period.first, planned), (last, planned)] if planned and not quota else []),
        ("Quota", "dashed over", [(period.first, quota), (last, quota)] if quota else []),
    ]
    axis = TimeAxis(period.first, last, burn.start, now)
    return time_plot("GPU-hours so far", "The upright line is today." if axis.now else "", axis, "GPU-hours", curves)


def _worked_by_day(runs: Iterable[Work], first: float) -> Points:
    """The hours of these runs from the first day on, summed up to each day on which their pace changes."""
    changes: dict[float, float] = defaultdict(float)
    for start, end, hours in runs:
        if end > max(start, first):
            changes[max(start, first)] += hours / (end - start)
            changes[end] -= hours / (end - start)
    points, pace = [(first, 0.0)], 0.0
    for day in sorted(changes):
        points.append((day, points[-1][1] + pace * (day - points[-1][0])))
        pace += changes[day]
    return points if changes else []
