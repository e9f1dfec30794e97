"""The words for each kind of finding. A warning is a problem, so it fails --strict; a note does not."""

import datetime
import math
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from trainbudget_batch.allocation.dates import date_of
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.problems import problem
from trainbudget_batch.schedule.findings import Finding

_UNCHECKED = "The quota of {value} cannot be checked. "
_WARNINGS = {
    "quota_lacks_cost": _UNCHECKED + "Give each of its scenarios a price.",
    "quota_lacks_node_hours": _UNCHECKED + "Give each of its scenarios gpus_per_node, or a pool that has it.",
    "quota_has_invalid_rows": _UNCHECKED + "Mend its invalid scenarios.",
    "quota_lacks_rate": _UNCHECKED + "It has spent GPU-hours, and no scenario with hours to take their price or node "
    "size from. Give those jobs a scenario.",
    "quota_over_in_whole_nodes": _UNCHECKED
    + "In the whole nodes that its runs hold, it would be over. Give each of its scenarios a pool.",
    "quota_lacks_gpu": _UNCHECKED + "Some of its work names no GPU, and may count against it. Give that work a gpu.",
    "outlasts_deadline": "{name} misses its deadline: a run takes {days}, and has {window}. "
    "Give it more GPUs or a later deadline.",
    "waits_past_deadline": "{name} misses its deadline ({limit}): it has to wait, and ends on {end}. "
    "Give it or the runs before it more GPUs, or it a later deadline.",
    "not_in_calendar": "{name} has no dates, since it or a run before it is invalid or has no gpu_count. "
    "Its hours are spread evenly up to its deadline or the plan's end.",
    "ends_late": "{name} has started, and misses its deadline ({limit}): it ends on {end}.",
    "outlasts_pool": "{name} has started, and ends on {end}, after the last day of pool {pool} ({limit}).",
    "overbooked": "From {day}, the runs that have started need more GPUs than pool {pool} has. "
    "Give status: planned to any that has not started, or stop one.",
    "started_before_pool": "{name} counts as started on {day}, before pool {pool} arrives on {arrival}, so no pool "
    "has its hours until then. Correct started or available_from, or give it status: planned.",
    "started_too_soon": "{name} counts as started on {day}, but comes after {other}, which has not finished. "
    "If it has not started, give it status: planned.",
    "started_without_jobs": "{name} counts as started on {day}, but the usage has no job of it. "
    "If it has not started, give it status: planned. If it has, check its pattern in jobs, and the export.",
    "started_without_as_of": "The spent hours are as of {last}, but the schedule is as of the plan's start, so it has "
    "the wrong end for {name}{others}. Give --as-of.",
    "started_without_calendar": "A date needs a start to count from, so this one is not used. "
    "Give a pool a start_date, or write a day.",
    "started_in_future": "{name} cannot have started after the as-of day, so this is not used. Correct one of the two.",
    "running_past_plan": "{name} is still running past its planned end, and is taken to end now. "
    "Give it percent_done, or status: done.",
    "blocks_side_by_side": "{name} is billed for {paid}, which its runs share one after another. The schedule has "
    "them side by side, which takes at least {needed}: {hours} GPU-hours more than any total counts. "
    "Give each run a row of its own, or price the pool and take the block out.",
    "after_cancelled": "{name} comes after {value}, which is cancelled, and so does not wait for it. "
    "Cancel it too, or take {value} out of after.",
    "quota_without_team": "No scenario has the team {value}, so its quota checks nothing.{offer}",
    "team_near_quota": "The team {value} has no quota, and may be a misspelling of {meant}, which has one. "
    "Correct it, or give {value} a quota of its own.",
}
_NOTES = {
    "no_solver": "OR-Tools is not installed, so this is the greedy schedule. It has passed the check, but is not "
    "proven best. For the solver: pip install 'trainbudget-batch[solver]'",
    "no_gpu_count": "{name} has no gpu_count, so its length is unknown. Give it one.",
    "after_invalid": "{name} comes after {other}, which is invalid. Mend that first.",
    "cannot_charge_cost": "{name} has no cost to hold against the quota of {team}. Give it a price.",
    "cannot_charge_node_hours": "{name} has no node-hours to hold against the quota of {team}. Give it gpus_per_node.",
    "pool_guessed": "{name} is running, and several pools suit it. It is taken to be on {pool}; give it a pool.",
    "done_undated": "Nothing says when {name}{others} ran, so the spend by month puts done work as early as it could "
    "have run. Give started, --from or --usage.",
    "spend_is_planned": "The spend by month shares out the plan's totals, not the figures at completion. "
    "Cancelled rows count as left out.",
    "schedule_without_as_of": "The spent hours are as of {last}, but the schedule is as of the plan's start, and may "
    "start runs in the past. Give --as-of.",
    "no_team": "No quota counts {name}{others}. Give each scenario a team.",
    "after_fixed_work": "{name} comes after {work}, which is fixed work and has no place in the schedule. "
    "Give {name} an earliest_day to leave time for it.",
    "uncounted_gpus": "{name} holds {held:,} GPUs in whole nodes, but its demand counts {gpus}, "
    "since several pools suit it. Give it a pool or gpus_per_node.",
}
_PHRASES: dict[str, Callable[[Any], str]] = {
    "others": lambda count: f" and {counted(count, 'other scenario')}" if count else "",
    "days": lambda days: counted(days, "day"),
    "window": lambda days: counted(days, "day"),
    "gpus": lambda count: counted(count, "GPU"),
    "paid": lambda count: counted(count, "block"),
    "hours": show,
    "offer": lambda names: offer_nearest(names[0], names[1:], "Check its spelling, or take the quota out."),
}
"""Values that are put into words before they fill a message."""


def moment(day: float, start: datetime.date | None, is_end: bool = False) -> str:
    """A date if there is a calendar, else a day. What ends at midnight ends on the day before."""
    if start is None or day > 1e6:
        return f"day {rounded_up(day)}"
    return str(max(start, date_of(start, day, is_end)))


def rounded_up(days: float) -> str:
    """So that a run which misses its deadline never seems to meet it."""
    steps = 100 if days >= 0.1 else 100_000
    return f"{math.ceil((min(days, 1e300) - 5e-10) * steps) / steps:,.10g}"


def _filled(template: str, finding: Finding, start: datetime.date | None) -> str:
    def words(key: str, value: Any) -> Any:
        if key in ("day", "arrival", "end", "limit"):
            return moment(value, start, is_end=key in ("end", "limit"))
        return _PHRASES[key](value) if key in _PHRASES else value

    return template.format_map({key: words(key, value) for key, value in finding.values.items()})


def notes(findings: Iterable[Finding], start: datetime.date | None = None) -> list[str]:
    return [_filled(_NOTES[each.kind], each, start) for each in findings if each.kind not in _WARNINGS]


def warnings(findings: Iterable[Finding], start: datetime.date | None) -> list[pl.DataFrame]:
    return [
        problem(
            "warning",
            _filled(_WARNINGS[each.kind], each, start),
            **{key: each.values[key] for key in ("where", "name", "field", "value") if key in each.values},
        )
        for each in findings
        if each.kind in _WARNINGS
    ]
