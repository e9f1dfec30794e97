"""Puts failed limits in words."""

from collections.abc import Iterable

from trainbudget_batch.compare.gate import Breach, Violation
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.results.working import with_unit

_UNCHECKED = {
    "missing": ("is missing", "Give the inputs that it needs."),
    "missing in old": ("is missing in the old file", "Merge the figure first, without this limit."),
    "selection": ("is not in this file, which holds only a selection or a part of the plan", "Gate the plan itself."),
    "fallback": ("rests on a fallback", "Mend the value that its warning names."),
}


def violations_of(breaches: Iterable[Breach], currency: str) -> list[Violation]:
    return [_violation(breach, currency) for breach in breaches]


def _violation(breach: Breach, currency: str) -> Violation:
    limit, value, was = breach.limit, breach.value, breach.was
    field = limit.field.name
    subject = f"{breach.name}: " if breach.name else "The plan's " if limit.is_on_total else "Every scenario's "
    subject = f"The option {breach.option}: " if breach.option else subject
    subject += f"the file's largest {field}" if breach.is_largest else field

    def shown(figure: float) -> str:
        return f"{show(figure)} %" if limit.is_percent else with_unit(limit.field, figure, currency)

    if breach.reason == "more":
        message = f"{counted(breach.count, 'more scenario')} failed the limit on {field}."
    elif value is None:
        cause, mend = _UNCHECKED[breach.reason]
        if breach.reason == "missing" and limit.field is MEETS_DEADLINE:
            mend = "Give gpu_count, and deadline_days or deadline_date."
        message = f"{subject} {cause}, so {limit.rule} cannot be checked. {mend}"
    elif limit.rule == "require":
        message = f"{subject} is required, and is false."
    elif was is None:
        figure = f"{value:,.12g}" if shown(value) == shown(limit.value) else shown(value)
        message = f"{subject} is {figure}, above the limit of {shown(limit.value)}."
    else:
        ends = " to ".join(with_unit(limit.field, end, currency) for end in (was, value))
        value = value - was if not limit.is_percent else 100 * (value - was) / abs(was) if was else None
        by = "" if value is None else f" by {shown(value)},"
        message = f"{subject} grows{by} from {ends}. The limit is {shown(limit.value)}."
    name = breach.option if limit.is_on_total else breach.name
    return Violation(limit.rule, name, field, value, limit.value, message, breach.count)
