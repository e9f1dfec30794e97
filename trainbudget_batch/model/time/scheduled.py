"""What a plan's schedule tells the formulas of a row. Each is blank where it would change no figure."""

from collections.abc import Sequence

from trainbudget_batch.formula.tree import NULLS, Node, Type, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Step, Topic


def _from_schedule(name: str, label: str, meaning: str, type: Type = Type.NUMBER) -> Step:
    return Topic.ALLOCATION.step(f"scheduled.{name}", meaning, NULLS[type], label=label, display=Display.EXACT)


START_DAY = _from_schedule("start_day", "Scheduled start day", "Calendar months are billed from this day.")
READY_DAY = _from_schedule("ready_day", "End of its wait", "The rows that it comes after take until this day.")
GPUS_GIVEN = _from_schedule("gpus", "GPUs given", "A run with no node size is given the pool's whole nodes.")
IS_ON_TIME = _from_schedule("is_on_time", "On time in the schedule", "It counts any wait for other runs.", Type.FLAG)
PERCENT_ELAPSED = _from_schedule("percent_elapsed", "Share of its days passed", "The row has run for this share.")
PLAN_END_DAY = _from_schedule("plan_end_day", "End of the plan", "The last row or pool ends on this day.")
START_NOW = _from_schedule("start_now", "Start day, replanned", "Progress has moved the row's start to this day.")
PLAN_END_NOW = _from_schedule("plan_end_now", "End of the plan, replanned", "Progress has put it off to this day.")
DAYS_NOW = _from_schedule("days_now", "Days of the run, replanned", "Progress has given a run this length.")
HOURS_AHEAD = _from_schedule("hours_ahead", "GPU-hours ahead", "Its share done has taken this much less than planned.")
INVOICED = _from_schedule("invoiced", "Invoiced", "The row's actuals add up to this.")
SHARE_NOT_INVOICED = _from_schedule("share_not_invoiced", "Share not invoiced", "No invoice covers this share yet.")
USAGE_NOT_INVOICED = _from_schedule("usage_not_invoiced", "Usage not invoiced", "This share followed the last invoice.")
CHARGE_COVERED = _from_schedule("charge_covered", "Pool's charge covered", "Invoices cover this share of its days.")
SPENT = _from_schedule("spent", "Spent, by the ledger", "The row's invoices and its pool's have paid for this.")
COVERED = (INVOICED, SHARE_NOT_INVOICED, USAGE_NOT_INVOICED, CHARGE_COVERED)
FROM_ACTUALS = (*COVERED, SPENT)
FROM_PROGRESS = (PERCENT_ELAPSED, START_NOW, PLAN_END_NOW, DAYS_NOW, HOURS_AHEAD)
FROM_SCHEDULE = (*FROM_ACTUALS, START_DAY, READY_DAY, PLAN_END_DAY, GPUS_GIVEN, IS_ON_TIME, *FROM_PROGRESS)
BEFORE_SCHEDULING: dict[Variable, Sequence[Node]] = {each: (NULLS[each.type],) for each in (START_DAY, GPUS_GIVEN)}
"""For a sweep over GPU counts, since the schedule is for the count that was chosen."""
