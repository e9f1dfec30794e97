"""A failed limit, as programs and readers get it."""

from dataclasses import dataclass

from trainbudget_batch.compare.policy import FITS, Limit, RuleName
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.results.working import with_unit

MOST_LISTED = 1_000
"""Of one limit."""
MISSING = "is missing", "Give the inputs that it needs."
MISSING_IN_OLD = "is missing in the old file", "Merge the change that adds it first, without this limit."
PARTIAL = "is not in this file, which holds only a selection or a part of the plan", "Check the whole plan instead."
FALLBACK = "rests on a fallback", "Correct the value that its warning names."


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


def unchecked(limit: Limit, why: tuple[str, str], scenario: str | None = None) -> Violation:
    """A scenario may be at fault even where the limit is on a total."""
    cause, fix = why
    if why is MISSING and limit.field is MEETS_DEADLINE:
        fix = "Give gpu_count, and deadline_days or deadline_date."
    owner = f"{scenario}: " if scenario else "The plan's " if limit.is_on_total else "Every scenario's "
    message = f"{owner}{limit.field.name} {cause}, so {limit.rule} cannot be checked. {fix}"
    return Violation(limit.rule, None if limit.is_on_total else scenario, limit.field.name, None, limit.value, message)


def exceeded(
    limit: Limit, name: str | None, now: float, was: float | None = None, *, is_largest: bool = False
) -> Violation:
    """`name` is a scenario's or an option's, and `was` the old figure under a limit on an increase."""
    field, value = limit.field, now if was is None else limit.growth(was, now)
    owner = f"{name}: " if not limit.is_on_total else f"The option {name}: " if name else "The plan's "
    subject = owner + "the file's largest " * is_largest + field.name
    subject += f" at {limit.confidence:g} % confidence" if limit.confidence and limit.rule != "require" else ""

    def shown(figure: float, is_percent: bool = limit.is_percent) -> str:
        return f"{show(figure)} %" if is_percent else with_unit(field, figure, limit.currency or "")

    if field is FITS:
        message = "The plan is required to fit, and does not."
    elif limit.rule == "require":
        message = f"{subject} is required, and is false."
    elif was is None:
        figure = f"{now:,.12g}" if shown(now) == shown(limit.value) else shown(now)
        message = f"{subject} is {figure}, above the limit of {shown(limit.value)}."
    else:
        by = "" if value is None else f" by {shown(value)},"
        ends = f"from {shown(was, False)} to {shown(now, False)}"
        message = f"{subject} grows{by} {ends}. The limit is {shown(limit.value)}."
    return Violation(limit.rule, name or None, field.name, value, limit.value, message)


def unlikely(limit: Limit, option: str | None, chance: float) -> Violation:
    what = f"{f'the option {option}' if option else 'the plan'} {'fits' if limit.field is FITS else 'is on time'}"
    message = f"The chance that {what} is {show(chance)} %, below the required {limit.confidence:g} %."
    return Violation(limit.rule, option, limit.field.name, chance, limit.confidence or 0, message)


def unlisted(limit: Limit, count: int) -> list[Violation]:
    """One entry for the failures past those that are listed."""
    more = count - MOST_LISTED
    message = f"{counted(more, 'more scenario')} failed the limit on {limit.field.name}."
    return [Violation(limit.rule, None, limit.field.name, None, limit.value, message, more)] if more > 0 else []
