"""Who asks for a run, how urgently, and after what."""

import re

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Text, Topic

TEAM = Text("team", label="Team", topic=Topic.ALLOCATION, meaning="Who asks.")
PRIORITY = Number(
    "priority",
    label="Priority",
    topic=Topic.ALLOCATION,
    meaning="1 is the highest; blank is the lowest. P0 is 1, P1 is 2, and so on.",
    low=1,
    high=1_000_000,
    display=Display.WHOLE,
    naming="priority {}",
    headers="prio",
    words={f"P{level}": level + 1 for level in range(10)},
)
AFTER = Text(
    "after",
    label="After",
    topic=Topic.ALLOCATION,
    meaning="Names of scenarios that must have finished, as a list or separated by ; or ,.",
    headers="depends on",
)
JOBS = Text(
    "jobs",
    label="Jobs",
    topic=Topic.ALLOCATION,
    meaning="The names of its jobs in the usage: patterns with * and ?, as a list or separated by ; or ,. "
    "Its own name if blank.",
    headers="job pattern|slurm jobs",
)


def team_key(team: str) -> str:
    """ML-Ops and ml ops are one team, or each would be held against the quota with only part of the demand."""
    return re.sub(r"[\s_-]+", " ", team.casefold()).strip() or team
