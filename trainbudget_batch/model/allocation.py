"""Who asks for a run, how urgently, and after what."""

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Text, Topic

TEAM = Text("team", "Team", Topic.ALLOCATION, "Who asks.")
PRIORITY = Number(
    "priority",
    "Priority",
    Topic.ALLOCATION,
    "1 is the highest; blank is the lowest.",
    1,
    1_000_000,
    display=Display.WHOLE,
    naming="priority {}",
    headers="prio",
)
AFTER = Text(
    "after",
    "After",
    Topic.ALLOCATION,
    "Names of scenarios that must have finished, as a list or separated by ; or ,.",
    headers="depends on",
)
