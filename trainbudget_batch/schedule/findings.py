"""What placing a plan finds beside its schedule, and the words for each kind."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.display import counted
from trainbudget_batch.schedule.calendar import Calendar

_ERRORS = {
    "pool_unknown": "{name} is running, and several pools suit it. Give it the pool that it runs on.",
    "started_without_calendar": "A date needs a start to count from. Give a start_date, or write a day.",
    "started_in_future": "{name} cannot have started after the as-of day. Correct one of the two.",
    "no_end": "{name} has a monthly cost and no end, and no other row or pool ends after its start. Give it an end.",
    "team_near_quota": "The team {value} has no quota, and may be a misspelling of {meant}, which has one. "
    "Correct it, or give {value} a quota of its own.",
}
_UNCHECKED = "The quota of {owner} cannot be checked. "
_WARNINGS = {
    "paid_earlier": "Actuals of {amount:,.2f}, from {place} on, are from before the plan's first month, and count in "
    "it. If they belong to an earlier budget, take them out.",
    "quota_lacks_cost": _UNCHECKED + "Give each of its scenarios a price, and each of its jobs a scenario.",
    "quota_lacks_node_hours": _UNCHECKED + "Give each of its scenarios gpus_per_node, or a pool that has it.",
    "quota_lacks_units": _UNCHECKED + "Give each of its scenarios a centre, or give the quota a centre.",
    "quota_without_centre": "No scenario is at {centre}, so its quota checks nothing.",
    "quota_has_invalid_rows": _UNCHECKED + "Fix its invalid scenarios.",
    "quota_lacks_gpu": _UNCHECKED + "Some of its work names no GPU, and may count against it. Give that work a gpu.",
    "quota_without_team": "No scenario has the team {value}, so its quota checks nothing.{offer}",
    "ends_late": "{name} misses its deadline ({limit}): it ends on {end}.",
    "not_in_calendar": "{name} has no dates, since it or a run before it is invalid or has no gpu_count. "
    "Its hours are spread evenly up to its deadline or the plan's end.",
    "outlasts_pool": "{name} has started, and ends on {end}, after the last day of pool {pool} ({limit}).",
    "overbooked": "From {day}, the runs that have started need more GPUs than pool {pool} has. "
    "Give status: planned to any that has not started, or stop one.",
    "started_before_pool": "{name} started on {day}, before pool {pool} arrives on {arrival}. "
    "Correct started or available_from, or give it status: planned.",
    "started_too_soon": "{name} counts as started on {day}, but comes after {other}, which has not finished. "
    "If it has not started, give it status: planned.",
    "running_past_plan": "{name} is still running past its planned end, and is taken to end now. "
    "Give it percent_done, or status: done.",
    "after_cancelled": "{name} comes after {value}, which is cancelled, and so does not wait for it. "
    "Cancel it too, or take {value} out of after.",
    "pool_unused": "No scenario uses the pool {value}, which is paid for all the same. If the pools are "
    "alternatives, list them under grid: pool, and write compare_by: pool.",
    "pool_in_no_option": "No scenario uses the pool {value}, so no option pays for it. Put work in it, or take it out.",
    "no_cost": "{name} has no cost, so the plan has no total cost. Put it in a priced pool, or give it a price.",
}
_NOTES = {
    "no_solver": "OR-Tools is not installed, so this schedule is valid but not proven best. "
    "For the solver: pip install ortools",
    "too_many_runs": "The plan has over {most:,} runs, so they are not placed one by one. In a pool, each takes idle "
    "hours between its earliest day and its deadline.",
    "no_gpu_count": "{name} has no gpu_count, so its length is unknown. Give it one.",
    "after_invalid": "{name} comes after {other}, which is invalid. Fix that first.",
    "cannot_charge_cost": "{name} has no cost to hold against the quota of {owner}. Give it a price.",
    "cannot_charge_node_hours": "{name} has no node-hours to hold against the quota of {owner}. Give it gpus_per_node.",
    "cannot_charge_units": "{name} has no units to hold against the quota of {owner}. Give it a centre.",
    "estimated": "The GPU-hours spent by {name}{others} are estimated as planned. Give spent_gpu_hours or --usage.",
    "done_undated": "Nothing says when {name}{others} ran, so done work is put as early as it could have run. "
    "Give started, --from or --usage.",
    "paid_later": "Actuals of {amount:,.2f}, from {place} on, are after the as-of day, and do not count.",
    "no_team": "No quota counts {name}{others}. Give each scenario a team.",
}


def owner_of_quota(team: str | None) -> str:
    return team or "the whole plan"


_MESSAGES = {"error": _ERRORS, "warning": _WARNINGS, "note": _NOTES}
_PHRASES: dict[str, Callable[[Any], str]] = {
    "others": lambda count: f" and {counted(count, 'other scenario')}" if count else "",
    "owner": owner_of_quota,
    "offer": lambda names: offer_nearest(names[0], names[1:], "Check its spelling, or take the quota out."),
}
"""Values that are put into words before they fill a message."""


class Finding:
    def __init__(self, kind: str, **values: Any) -> None:
        """`name`, `field`, `value` and `where` among the values also say where a problem belongs."""
        self.kind, self.values = kind, values
        self.severity = next(severity for severity, messages in _MESSAGES.items() if kind in messages)

    def text(self, calendar: Calendar) -> str:
        def words(key: str, value: Any) -> Any:
            if key in ("day", "arrival", "end", "limit"):
                return calendar.words(value, is_end=key in ("end", "limit"))
            return _PHRASES[key](value) if key in _PHRASES else value

        return _MESSAGES[self.severity][self.kind].format_map({key: words(key, v) for key, v in self.values.items()})


def notes_and_problems(findings: Iterable[Finding], calendar: Calendar) -> tuple[list[str], pl.DataFrame]:
    """Findings with the same words count once."""
    distinct = {each.text(calendar): each for each in findings}
    rows = [
        (each.severity, *map(each.values.get, ("name", "field", "where", "value")), text, 1)
        for text, each in distinct.items()
    ]
    found, is_note = pl.DataFrame(rows, problems.SCHEMA, orient="row"), pl.col("severity") == "note"
    return found.filter(is_note)["message"].to_list(), found.filter(~is_note)


def about_several(kind: str, names: list[str]) -> list[Finding]:
    """One finding that names the first of these scenarios and counts the others, if there are any."""
    return [Finding(kind, name=names[0], others=len(names) - 1)] if names else []
