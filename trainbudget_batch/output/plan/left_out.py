"""The runs that are left out, with their reasons and fixes in words."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.model.display import counted
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section
from trainbudget_batch.schedule.records import Fix, Unscheduled


def _advice(story: PlanStory, run: Unscheduled) -> str:
    if run.is_blocked:
        return "Fix that, and run it again."
    both = (run.fixes, run.unconfirmed_fixes)
    sure, unsure = (", or ".join(_in_words(story, fix, run.name) for fix in fixes) for fixes in both)
    parts = [f"{sure[0].upper()}{sure[1:]}."] if sure else []
    if unsure:
        parts.append(f"A schedule exists if you {unsure}. Finding it again may take a higher --time-limit.")
    if not (parts or run.fixes_searched):
        return "The time ran out before a fix was found. Raise --time-limit."
    return " ".join(parts) or "No single change of GPU count or deadline was found to help."


def _in_words(story: PlanStory, fix: Fix, subject: str) -> str:
    """What to do, and then in brackets what to type."""
    whom = f"the pool {fix.name}" if fix.target == "pool" else "it" if fix.name == subject else fix.name
    row = next(story.rows.filter(name=fix.name).iter_rows(named=True), {})
    if isinstance(fix.value, str):
        gpu = dict(story.option.pools.select("name", "gpu").rows()).get(fix.value)
        return f"move {whom} to another pool (pool: {fix.value}{'' if gpu == row['gpu'] else f' and gpu: {gpu}'})"
    typed = f"{fix.field}: {fix.value:.10g}"
    if fix.field == "deadline_days":
        typed += " in place of deadline_date" * (row["stated_deadline_date"] is not None)
        return f"give {whom} until {story.calendar.words(fix.value, is_end=True)} ({typed})"
    return f"give {whom} {counted(fix.value, 'GPU')} ({typed})"


def left_out_listing(story: PlanStory) -> Listing:
    """A row for each line that lacks a run, the highest priority first."""
    rows = story.rows.filter(pl.col("left_out") > 0).sort("priority", nulls_last=True, maintain_order=True)
    runs = {run.name: run for run in story.option.left_out}
    rows = rows.with_columns(
        reason=pl.Series([story.option.reasons[name] for name in rows["name"]], dtype=pl.String),
        advice=pl.Series([_advice(story, runs[name]) for name in rows["name"]], dtype=pl.String),
    )
    named = {"left_out": "Runs left out", "reason": "Why", "advice": "What would make it fit"}
    return story.table("Left out", rows, "name", "team", "priority", **named)


def section(story: PlanStory) -> Iterator[Section]:
    if story.option.left_out:
        best = "No schedule fits more by priority. " * story.option.optimal
        sentences = [f"{best}Each fix was checked on its own, with the rest of the plan unchanged."]
        yield Section(
            "left-out", "Left out", sentences, [left_out_listing(story)], is_folded=len(story.option.reasons) == 1
        )
