"""The report of an allocation."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from trainbudget_batch.model.display import rounded
from trainbudget_batch.model.money.costs import NODE_HOURS
from trainbudget_batch.output.allocation.proposal import node_hours_apart
from trainbudget_batch.output.allocation.story import AllocationStory
from trainbudget_batch.output.listings import NO_TEAM, Listing
from trainbudget_batch.output.report import batch_charts, progress, timeline
from trainbudget_batch.output.report.answer import Card, Figures, plan_cards
from trainbudget_batch.output.report.batch import problem_context
from trainbudget_batch.output.report.charts import SERIES_COLOURS, Bar, BarChart
from trainbudget_batch.output.report.listings import MOST_ROWS, page_table
from trainbudget_batch.output.report.money import ABOUT, commitment_sentence, spend_charts
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.report.time_plot import TimeAxis
from trainbudget_batch.output.terminal.text import one_line
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

_TEAM_SECTIONS = 100
_POOL_CHARTS = 12
_BARS = 24
_CARDS = 4
_OUTSIDE_ROWS = 15
_SHORT_SHARE = 0.5
"""A schedule that ends within this share of the pools' days is drawn only to its end."""
_UNDER_PROGRESS = ("gpu_hours_at_completion", "remaining_gpu_hours", "cost_at_completion")
_UNDER_QUOTAS = ("quota_gpu", "quota", "quota_unit", "quota_used_percent")
Draw = Callable[[pl.DataFrame], timeline.Timeline | None]


def allocation_report(story: AllocationStory, overview: Overview, templates: Templates = None) -> bytes:
    plan, results = story.plan, story.results
    teams = plan.teams["team"].fill_null(NO_TEAM).to_list()
    runs = story.schedule.frame.with_columns(pl.col("team").fill_null(NO_TEAM))
    end = max([plan.as_of or 0, *runs["end_day"]]) * 1.05
    axis = TimeAxis(
        0, end if 0 < end < _SHORT_SHARE * plan.last_day else plan.last_day or 1, plan.calendar.start, plan.as_of
    )
    whole_outages = plan.outages.filter(pl.col("gpu_count").is_null())
    stops = {name: whole_outages.filter(pool=name).select("start_day", "end_day").rows() for name in plan.pools["name"]}
    draw = partial(timeline.timeline, teams=teams, axis=axis, shows_pools=plan.pools.height > 1, stops=stops)
    totals = results.whole_plan if results.valid_count else None
    names = ("quotas", "accelerators", "pools", "outages", "months", "justification")
    hidden = _UNDER_PROGRESS if story.progress else _UNDER_PROGRESS[1:2]
    has_sections = teams != [NO_TEAM] and (len(teams) > 1 or plan.has_pools)
    cards = plan_cards(results, totals) if totals else []
    apart = [NODE_HOURS.label] if not plan.has_pools and node_hours_apart(plan) else []
    context = {
        "title": results.title,
        "currency": results.currency,
        "story": story,
        "plan": plan,
        "total": totals and Figures(totals.sums, "", results.currency),
        "cards": [*_fit_cards(story), *(card for card in cards if card[0] not in apart)][:_CARDS],
        "problem_count": remarks.problem_count(story.problems),
        "assumptions": remarks.assumptions(results),
        "advice": remarks.advice(results, overview, rounded),
        "left_out": story.left_out.frame.to_dicts(),
        "tables": {name: page_table(getattr(story, name), hidden) for name in names}
        | {"teams": page_table(story.teams, (*hidden, *(_UNDER_QUOTAS if story.quotas.frame.height else ())))},
        "moves": story.moves and page_table(story.moves),
        "progress": _progress_section(story),
        "gantt": draw(runs),
        "usage": [
            timeline.pool_plot(pool, plan.gpus_in_use.filter(pool=pool["name"]), axis)
            for pool in plan.pools.head(_POOL_CHARTS).iter_rows(named=True)
        ],
        "drawn_until": axis.day_name(axis.last) if axis.last < plan.last_day else None,
        "commitment": commitment_sentence(results),
        "money_tables": [(page_table(each), ABOUT.get(each.title)) for each in story.money],
        "money_charts": spend_charts(plan.spend_by("quarter"), results.currency),
        "month_chart": _month_chart(plan.months),
        "breakdown": totals and batch_charts.breakdown(results, totals),
        "largest": batch_charts.largest_rows(
            results, story.rows.top_k(MOST_ROWS, by=["total_gpu_hours", "position"]).sort("position").to_dicts()
        ),
        "sections": _team_sections(story, teams[:_TEAM_SECTIONS], draw) if has_sections else [],
        "runs": page_table(story.schedule),
        "more_teams": max(len(teams) - _TEAM_SECTIONS, 0),
        "limits": remarks.limits_of_figures(results, overview),
        **problem_context(story.problems),
    }
    return render("allocation.html", context, templates)


def _progress_section(story: AllocationStory) -> dict[str, Any] | None:
    if (told := story.progress) is None:
        return None
    return {
        "sentence": told.sentence(rounded),
        "cards": progress.progress_cards(told),
        "plot": progress.burn_plot(told),
        "bars": [each for each in (progress.use_bars(told), progress.state_bars(told)) if each],
        "teams": page_table(told.teams),
        "scenarios": page_table(told.scenarios),
        "outside": page_table(told.outside, most=_OUTSIDE_ROWS),
    }


def _quota_card(team: dict[str, Any]) -> Card:
    return "Quota used", f"{rounded(team['quota_used_percent'])} %", f"of {rounded(team['quota'])} {team['quota_unit']}"


def _fit_cards(story: AllocationStory) -> list[Card]:
    plan = story.plan
    if not plan.has_pools:
        teams = story.teams.frame.drop_nulls("quota_used_percent").to_dicts()
        return list(map(_quota_card, teams)) if plan.teams.height == 1 else []
    capacity, scheduled = (float(plan.pools[name].sum()) for name in ("capacity_gpu_hours", "scheduled_gpu_hours"))
    # Idle hours of one accelerator are of no use to the runs of another.
    offered = plan.accelerators.drop_nulls("demand_percent").to_dicts()
    if not offered:
        return []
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
            f"{rounded(tightest['demand_percent'])} %",
            f"of {rounded(tightest['capacity_gpu_hours'])} GPU-hours"
            + (", the most loaded" if len(offered) > 1 else ""),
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
            f"{rounded(row['gpu_hours'])} ({row['utilization_percent']:.0f} %)",
            f"s{pools.index(row['pool']) % SERIES_COLOURS}",
        )
        for row in months.iter_rows(named=True)
    ]
    return BarChart(
        "Scheduled hours",
        "In brackets, the share of the month's capacity.",
        "GPU-hours",
        bars,
        pools if len(pools) > 1 else (),
    )


def _team_sections(story: AllocationStory, teams: list[str], draw: Draw) -> list[dict[str, Any]]:
    justification = replace(story.justification, frame=story.run_types, ends_in_sum=False)
    schedule, moves, told = story.schedule, story.moves, story.progress
    scenarios = told and told.scenarios
    most = MOST_ROWS // len(teams) if story.run_types.height > MOST_ROWS else MOST_ROWS

    def own(listing: Listing, team: str) -> Listing:
        frame = listing.frame.filter(pl.col("team").fill_null(NO_TEAM) == team)
        return replace(listing, frame=frame, headings=[each for each in listing.headings if each[1] != "team"])

    return [
        {
            "demand": demand,
            "left_out": own(story.left_out, team).frame.to_dicts(),
            "gantt": len(teams) > 1 and draw(own(schedule, team).frame.with_columns(team=pl.lit(team))),
            "schedule": page_table(own(schedule, team)),
            "justification": page_table(own(justification, team), most=most),
            "moves": moves and page_table(own(moves, team)),
            "runs_out": told and told.runs_out(figures),
            "burn": told and figures["spent_gpu_hours"] and progress.burn_plot(told, figures),
            "scenarios": scenarios and page_table(own(scenarios, team), most=most),
        }
        for team, demand, figures in zip(teams, story.teams.frame.to_dicts(), story.plan.teams.to_dicts(), strict=False)
    ]
