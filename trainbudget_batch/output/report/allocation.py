"""The report of an allocation."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from trainbudget_batch.allocation.story import NO_TEAM, AllocationStory, Listing
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.output.listings import as_text, text_columns
from trainbudget_batch.output.report import batch_charts, timeline
from trainbudget_batch.output.report.batch import plan_cards, problem_context
from trainbudget_batch.output.report.charts import Bar, BarChart, bar_chart
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

_ROWS = 2_000
_TEAM_SECTIONS = 100
_POOL_CHARTS = 12
_BARS = 24


def allocation_report(story: AllocationStory, overview: Overview, templates: Templates = None) -> bytes:
    plan, results = story.plan, story.results
    teams = plan.teams["team"].fill_null(NO_TEAM).to_list()
    days = max(plan.pools["days"], default=0)
    runs = story.schedule.frame.with_columns(pl.col("team").fill_null(NO_TEAM))
    draw = partial(timeline.gantt, teams=teams, days=days, start=plan.start_date, shows_pools=plan.pools.height > 1)
    totals = results.totals_detail if results.checked.valid_count else None
    listings = {name: getattr(story, name) for name in ("teams", "accelerators", "pools", "months", "justification")}
    context = {
        "title": results.title,
        "currency": results.currency,
        "story": story,
        "plan": plan,
        "cards": [*_fit_cards(story), *(plan_cards(results, totals) if totals else [])][:5],
        "problem_count": remarks.problem_count(plan.problems),
        "assumptions": remarks.assumptions(results),
        "advice": remarks.advice(results, overview),
        "left_out": story.left_out.frame.to_dicts(),
        "tables": {name: _shown(listing, _ROWS) for name, listing in listings.items()},
        "gantt": draw(runs),
        "usage": [
            timeline.usage_plot(pool, plan.gpus_in_use.filter(pool=pool["name"]), days, plan.start_date)
            for pool in plan.pools.head(_POOL_CHARTS).iter_rows(named=True)
        ],
        "month_chart": _month_chart(plan.months),
        "breakdown": totals and batch_charts.breakdown(results, totals),
        "largest": batch_charts.largest_rows(
            results, plan.rows.top_k(_ROWS, by=["total_gpu_hours", "position"]).sort("position").to_dicts()
        ),
        "sections": _team_sections(story, teams[:_TEAM_SECTIONS])
        if teams != [NO_TEAM] and (len(teams) > 1 or plan.has_pools)
        else [],
        "team_gantts": {team: draw(runs.filter(team=team)) for team in teams[:_TEAM_SECTIONS] if len(teams) > 1},
        "runs": _shown(story.schedule, _ROWS),
        "more_teams": max(len(teams) - _TEAM_SECTIONS, 0),
        "limits": remarks.limits_of_figures(results, overview),
        **problem_context(plan.problems),
    }
    return render("allocation.html", context, templates)


def _shown(listing: Listing, most: int) -> dict[str, Any]:
    return {
        "title": listing.title,
        "table": as_text(listing, most),
        "left": text_columns(listing),
        "columns": [name for _, name, _ in listing.headings],
    }


def _quota_card(team: dict[str, Any]) -> tuple[str, str, str]:
    return "Quota used", f"{show(team['quota_used_percent'])} %", f"of {show(team['quota'])} {team['quota_unit']}"


def _fit_cards(story: AllocationStory) -> list[tuple[str, str, str]]:
    plan = story.plan
    if not plan.has_pools:
        teams = story.teams.frame.drop_nulls("quota_used_percent").to_dicts()
        return list(map(_quota_card, teams)) if plan.teams.height == 1 else []
    capacity, scheduled = (float(plan.pools[name].sum()) for name in ("capacity_gpu_hours", "scheduled_gpu_hours"))
    # Idle hours of one accelerator are of no use to the runs of another.
    offered = plan.accelerators.drop_nulls("demand_percent").to_dicts()
    tightest = max(offered, key=lambda row: row["demand_percent"])
    several = plan.accelerators.height > 1
    return [
        (
            "Runs scheduled",
            f"{plan.schedule.height:,} of {story.run_count:,}",
            f"using {100 * scheduled / capacity:.0f} % of the capacity",
        ),
        (
            f"Demand for {one_line(tightest['gpu'], 30)}" if several else "Demand against capacity",
            f"{show(round(tightest['demand_percent'], 1))} %",
            f"of {show(tightest['capacity_gpu_hours'])} GPU-hours" + (", the most loaded" if len(offered) > 1 else ""),
        ),
    ]


def _month_chart(months: pl.DataFrame) -> BarChart | None:
    if not 0 < months.height <= _BARS:
        return None
    pools = months["pool"].unique(maintain_order=True).to_list()
    bars = [
        Bar(
            row["month"],
            0,
            row["gpu_hours"],
            f"{show(round(row['gpu_hours']), Display.WHOLE)} ({row['utilization_percent']:.0f} %)",
            f"s{pools.index(row['pool']) % 8}",
        )
        for row in months.iter_rows(named=True)
    ]
    return bar_chart(
        "Scheduled hours",
        "In brackets, the share of the month's capacity.",
        "GPU-hours",
        bars,
        pools if len(pools) > 1 else (),
    )


def _team_sections(story: AllocationStory, teams: list[str]) -> list[dict[str, Any]]:
    justification, schedule = story.justification, story.schedule
    justification = replace(justification, frame=story.run_types, ends_in_sum=False)
    most = _ROWS // len(teams) if story.run_types.height > _ROWS else _ROWS

    def own(listing: Listing, team: str) -> Listing:
        frame = listing.frame.filter(pl.col("team").fill_null(NO_TEAM) == team)
        return replace(listing, frame=frame, headings=[each for each in listing.headings if each[1] != "team"])

    return [
        {
            "demand": demand,
            "left_out": own(story.left_out, team).frame.to_dicts(),
            "schedule": _shown(own(schedule, team), _ROWS),
            "justification": _shown(own(justification, team), most),
        }
        for team, demand in zip(teams, story.teams.frame.iter_rows(named=True), strict=False)
    ]
