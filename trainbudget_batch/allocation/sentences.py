"""An allocation's findings in plain words."""

import datetime
import math
from collections.abc import Mapping, Sequence
from typing import Any

from trainbudget_batch.allocation.plan import AllocationPlan
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.results import remarks

_MOST_NAMES = 8
_MOST_PRIORITIES = 5
Row = Mapping[str, Any]


def verdict(plan: AllocationPlan) -> str:
    parts = [
        remarks.why_empty(plan.results) or (_fit(plan) if plan.has_pools else _request(plan)),
        None if plan.reserves["covered"].all() else "The idle hours do not cover contingency and fixed work.",
        _quotas(plan),
        remarks.incomplete(plan.results),
    ]
    return " ".join(filter(None, parts))


def _request(plan: AllocationPlan) -> str:
    totals = plan.results.totals or {}
    units = {"node_hours": "node-hours", "total_gpu_hours": "GPU-hours"}
    hours = [f"{show(totals[name])} {unit}" for name, unit in units.items() if totals[name] is not None]
    return f"The request is for {', or '.join(hours)}."


def _fit(plan: AllocationPlan) -> str:
    placed, left_out = plan.schedule.height, plan.unscheduled.height
    if not left_out:
        valid = "" if plan.results.complete else "valid "
        return f"Every {valid}run fits: {placed:,} in all." if placed else "There is only fixed work, so no schedule."
    levels = plan.unscheduled.group_by("priority").len().sort("priority", nulls_last=True).rows()
    which = ""
    if levels[0][0] is not None and len(levels) <= _MOST_PRIORITIES:
        counts = (f"{count:,} of priority {level}" if level else f"{count:,} of no priority" for level, count in levels)
        which = f", of priority {levels[0][0]}" if len(levels) == 1 else f": {', '.join(counts)}"
    verb = "fits" if 1 in (placed, placed + left_out) else "fit"
    proof = "No schedule does better by priority." if plan.optimal else "The search ended early: not proven best."
    return (
        f"{placed:,} of {counted(placed + left_out, 'run')} {verb}; "
        f"{counted(left_out, 'is', 'are')} left out{which}. {proof}"
    )


def _quotas(plan: AllocationPlan) -> str:
    if plan.quotas_hold:
        return "Every quota holds." if plan.teams["quota"].is_not_null().any() else ""
    groups = {
        "Over quota": plan.teams.filter("over_quota")["team"].to_list(),
        "A quota cannot be checked": plan.unchecked_quotas,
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


def advice(plan: AllocationPlan, left_out: Sequence[Row]) -> list[str]:
    """For each scenario that is left out, what would make it fit."""
    scenarios = {row["name"]: row for row in plan.rows.iter_rows(named=True)} if left_out else {}

    def options(row: Row, kind: str) -> str:
        return "; or ".join(_change(fix, row["name"], scenarios, plan.start_date) for fix in row[kind])

    def of(row: Row) -> str:
        if row["name"] in plan.blocked:
            return "Mend that, and allocate again."
        parts = [f"Set {options(row, 'fixes')}."] if row["fixes"] else []
        if row["unconfirmed_fixes"]:
            parts.append(
                f"A schedule exists with {options(row, 'unconfirmed_fixes')}. "
                "Finding it again may take a higher --time-limit."
            )
        if parts:
            return " ".join(parts)
        if row["fixes_searched"]:
            return "No single change of GPU count or deadline was found to help."
        return "The time ran out before a fix was found. Raise --time-limit."

    return [of(row) for row in left_out]


def _change(fix: Row, subject: str, scenarios: Mapping[str, Row], start: datetime.date | None) -> str:
    text = f"{fix['field']}: {fix['value']:.10g}"
    if fix["target"] == "pool":
        return f"{text} for the pool {fix['name']}"
    scenario = scenarios[fix["name"]]
    text += "" if fix["name"] == subject else f" for {fix['name']}"
    if fix["field"] == "gpu_count":
        node = scenario["gpus_per_node"] or 1
        held = math.ceil(fix["value"] / node) * node
        return text if held == fix["value"] else f"{text} ({show(held)} in whole nodes)"
    if start is None:
        return text
    date = start + datetime.timedelta(days=math.ceil(fix["value"]) - 1)
    return f"{text} ({date})" + ("" if scenario["stated_deadline_date"] is None else " in place of deadline_date")
