"""An allocation's findings in plain words."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.output.allocation.proposal import node_hours_apart
from trainbudget_batch.output.allocation.reasons import first_few
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.search import has_solver

_MOST_NAMES = 8
_MOST_PRIORITIES = 5
Row = Mapping[str, Any]


def verdict(results: Results, plan: Option, unscheduled: pl.DataFrame) -> str:
    parts = [
        None if plan.as_of is None else f"As of {plan.calendar.words(plan.as_of)}:",
        remarks.why_empty(results) or (_fit(plan, unscheduled) if plan.has_pools or plan.left_out else _request(plan)),
        _late(plan),
        None if plan.reserves["covered"].all() else "The idle hours do not cover contingency and fixed work.",
        _quotas(plan),
        remarks.incomplete(results),
    ]
    return " ".join(filter(None, parts))


def _late(plan: Option) -> str:
    left_out = {run.name for run in plan.left_out}
    names = [each.values["name"] for each in plan.verdict.overruns if "name" in each.values]
    late_lines = plan.ledger.lines.filter(pl.col("late") > 0)["name"].fill_null("A scenario")
    names = list(dict.fromkeys([*names, *(name for name in late_lines if name not in left_out)]))
    pools = [each.values["pool"] for each in plan.verdict.overruns if each.kind == "overbooked"]
    verb = ("ends too late", "end too late") if plan.has_pools else ("misses its deadline", "miss their deadlines")
    late = [f"{first_few(names)} {verb[len(names) > 1]}."] if names else []
    return " ".join([*late, *([f"Started runs overbook {first_few(pools)}."] if pools else [])])


def _request(plan: Option) -> str:
    totals = plan.sums
    units = {"node_hours": "node-hours", "total_gpu_hours": "GPU-hours"}
    hours = [f"{show(totals[name])} {unit}" for name, unit in units.items() if totals[name] is not None]
    if apart := node_hours_apart(plan):
        return f"The request is for {hours[-1]}: {apart}."
    return f"The request is for {', or '.join(hours)}."


def _fit(plan: Option, unscheduled: pl.DataFrame) -> str:
    placed, left_out = plan.schedule.height, unscheduled.height
    if not left_out:
        valid = "" if not plan.invalid else "valid "
        if not placed:
            return (
                "No run needs a place."
                if plan.ledger.lines["status"].is_in(["done", "cancelled"]).any()
                else "There is only fixed work, so no schedule."
            )
        return f"Every {valid}run {'has a place' if plan.verdict.overruns else 'fits'}: {placed:,} in all."
    levels = unscheduled.group_by("priority").len().sort("priority", nulls_last=True).rows()
    which = ""
    if levels[0][0] is not None and len(levels) <= _MOST_PRIORITIES:
        counts = (f"{count:,} of priority {level}" if level else f"{count:,} of no priority" for level, count in levels)
        which = f", of priority {levels[0][0]}" if len(levels) == 1 else f": {', '.join(counts)}"
    verb = "fits" if 1 in (placed, placed + left_out) else "fit"
    ended = "The search ended early" if has_solver() else "The solver is not installed"
    proof = "No schedule does better by priority." if plan.optimal else f"{ended}: not proven best."
    return (
        f"{placed:,} of {counted(placed + left_out, 'run')} {verb}; "
        f"{counted(left_out, 'is', 'are')} left out{which}. {proof}"
    )


def _quotas(plan: Option) -> str:
    if not (plan.verdict.over_quota or plan.verdict.unchecked_quotas):
        return "Every quota holds." if plan.teams["quota"].is_not_null().any() else ""
    groups = {
        "Over quota, and held to it" if plan.setting.options.enforce_quotas else "Over quota": plan.teams.filter(
            "over_quota"
        )["team"].to_list(),
        "A quota cannot be checked": plan.verdict.unchecked_quotas,
    }
    return " ".join(
        f"{finding}: {', '.join(teams[:_MOST_NAMES])}{' and others' if len(teams) > _MOST_NAMES else ''}."
        for finding, teams in groups.items()
        if teams
    )


def reserve(row: Row) -> str:
    place = f"in pool {row['pool']}" if row["pool"] else f"of {row['gpu']}" if row["gpu"] else "in all"
    return (
        f"Contingency and fixed work need {show(row['needed_gpu_hours'])} GPU-hours {place}, outside the schedule. "
        f"The {show(row['idle_gpu_hours'])} idle GPU-hours {'cover' if row['covered'] else 'do not cover'} them."
    )
