"""Who asks for a run, how urgently, and after what."""

import re

from trainbudget_batch.model.fields import Topic

TEAM = Topic.ALLOCATION.text("team", "This team asks for the work, which counts against its quota.")
PRIORITY = Topic.ALLOCATION.count(
    "priority",
    "A schedule fits the highest priority first. 1 is the highest, and a blank is the lowest. "
    "P0 is 1, P1 is 2, and so on.",
    aliases="prio",
    words={f"P{level}": level + 1 for level in range(10)},
)
AFTER = Topic.ALLOCATION.text(
    "after",
    "These scenarios must have finished first. Give a list of names, or separate them by commas or semicolons.",
    aliases="depends on",
)
JOBS = Topic.ALLOCATION.text(
    "jobs",
    "Jobs in the usage belong to the row if their names match these patterns, which may hold * and ?. "
    "Give a list, or separate them by commas or semicolons. It is the row's own name if blank.",
    aliases="job pattern|slurm jobs",
)


CHARGES = Topic.ALLOCATION.text(
    "charges",
    "These rows of a cloud's bill are its own, as in Tags.project=base* or SubAccountName=Research. "
    "Separate several by semicolons. If blank, they are those with its name as a tag's value.",
)


def team_key(team: str) -> str:
    """ML-Ops and ml ops are one team, or each would be held against the quota with only part of the demand."""
    return re.sub(r"[\s_-]+", " ", team.casefold()).strip() or team
