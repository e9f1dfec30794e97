"""A failed limit, as programs and readers get it."""

from dataclasses import dataclass

from trainbudget_batch.compare.policy import Limit, RuleName
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.results.working import with_unit

MOST_LISTED = 1_000
"""Of one limit."""
MISSING, MISSING_IN_OLD, FALLBACK = "is missing", "is missing in the old file", "rests on a fallback"
PARTIAL = "is not in this file, which holds only a selection or a part of the plan"
IN_OTHER_UNIT = "is in another centre's unit than before"
_FIXES = {
    IN_OTHER_UNIT: "Limit the GPU-hours instead.",
    MISSING: "Give the inputs that it needs.",
    MISSING_IN_OLD: "Merge the change that adds it first, without this limit.",
    FALLBACK: "Correct the value that its warning names.",
    PARTIAL: "Check the whole plan instead.",
}
"""For each reason to doubt a figure."""


@dataclass(frozen=True)
class Violation:
    rule: RuleName
    name: str | None
    """The scenario, or the option whose total it is. Null for a plan's total, or for many scenarios at once."""
    field: str
    value: float | None
    """Null where the figure could not be checked. In percent, for a limit in percent. A flag is 0 or 1."""
    limit: float
    message: str
    count: int = 1
    """How many failures it stands for."""


def violation(limit: Limit, name: str | None, value: float | None, message: str, count: int = 1) -> Violation:
    return Violation(limit.rule, name or None, limit.field.name, value, limit.value, message, count)


def unchecked(limit: Limit, doubt: str, scenario: str | None = None) -> Violation:
    """A scenario may be at fault even where the limit is on a total."""
    lacks_deadline = doubt == MISSING and limit.field is MEETS_DEADLINE
    fix = "Give gpu_count, and deadline_days or deadline_date." if lacks_deadline else _FIXES[doubt]
    owner = f"{scenario}: " if scenario else "The plan's " if limit.is_on_total else "Every scenario's "
    message = f"{owner}{limit.field.name} {doubt}, so {limit.rule} cannot be checked. {fix}"
    return violation(limit, None if limit.is_on_total else scenario, None, message)


def exceeded(limit: Limit, name: str, now: float, was: float = 0, whose: str = "") -> Violation:
    """`name` is a scenario's or an option's, and `was` the old figure under a limit on an increase."""

    def shown(figure: float, is_percent: bool = limit.is_percent) -> str:
        return f"{show(figure)} %" if is_percent else with_unit(limit.field, figure, limit.currency or "")

    owner = f"{name}: " if not limit.is_on_total else f"The option {name}: " if name else "The plan's "
    subject = owner + whose + limit.field.name
    if limit.rule == "require":
        return violation(limit, name, 0.0, f"{subject} is required, and is false.")
    subject += f" at {limit.confidence:g} % confidence" if limit.confidence else ""
    if not limit.is_on_increase:
        figure = f"{now:,.12g}" if shown(now) == shown(limit.value) else shown(now)
        return violation(limit, name, now, f"{subject} is {figure}, above the limit of {shown(limit.value)}.")
    growth = now - was if not limit.is_percent else 100 * (now - was) / abs(was) if was else None
    by = "" if growth is None else f" by {shown(growth)},"
    ends = f"from {shown(was, False)} to {shown(now, False)}"
    return violation(limit, name, growth, f"{subject} grows{by} {ends}. The limit is {shown(limit.value)}.")


def of_scenarios(limit: Limit, rows: list[tuple[str, str | None, float, float]], count: int) -> list[Violation]:
    """`rows` has the name, the doubt, and the new and the old figure of the first of so many failures."""
    found = [
        unchecked(limit, doubt, name) if doubt else exceeded(limit, name, now, was) for name, doubt, now, was in rows
    ]
    if more := count - len(rows):
        message = f"{counted(more, 'more scenario')} failed the limit on {limit.field.name}."
        found.append(violation(limit, None, None, message, more))
    return found
