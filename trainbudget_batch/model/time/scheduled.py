"""What a plan's schedule tells the formulas of a row. Each is blank where it would change no figure."""

from trainbudget_batch.formula.tree import NULLS, Node, Type, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Step, Topic


def _from_schedule(name: str, label: str, meaning: str, type: Type = Type.NUMBER) -> Step:
    return Step(
        f"scheduled.{name}",
        label=label,
        topic=Topic.ALLOCATION,
        formula=NULLS[type],
        meaning=meaning,
        display=Display.EXACT,
    )


START_DAY = _from_schedule("start_day", "Scheduled start day", "Calendar months are billed from this day.")
GPUS_GIVEN = _from_schedule("gpus", "GPUs given", "The whole nodes of the pool that a run with no node size is given.")
IS_ON_TIME = _from_schedule("is_on_time", "On time in the schedule", "After any wait for other runs.", Type.FLAG)
PERCENT_ELAPSED = _from_schedule("percent_elapsed", "Share of its days passed", "Of a row that has started.")
PLAN_END_DAY = _from_schedule("plan_end_day", "End of the plan", "The last day of any row or pool.")
INVOICED = _from_schedule("invoiced", "Invoiced", "The sum of the row's actuals.")
SHARE_NOT_INVOICED = _from_schedule("share_not_invoiced", "Share not invoiced", "Of a recurring line's plan.")
FROM_SCHEDULE = (INVOICED, SHARE_NOT_INVOICED, START_DAY, PLAN_END_DAY, GPUS_GIVEN, IS_ON_TIME, PERCENT_ELAPSED)
BEFORE_SCHEDULING: dict[Variable, Node] = {each: NULLS[each.type] for each in (START_DAY, GPUS_GIVEN)}
"""For a sweep over GPU counts, since the schedule is for the count that was chosen."""
