"""The runs that are left out: as programs get them, and with their reasons and fixes in words."""

import polars as pl

from trainbudget_batch.model.display import Display
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.output.plan.fixes import Advice, why_larger
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section
from trainbudget_batch.schedule.records import Fix
from trainbudget_batch.schedule.search import has_solver

_FIX = {
    "target": pl.String,
    "name": pl.String,
    "field": pl.String,
    "value": pl.Float64,
    "pool": pl.String,
    "why": pl.String,
}
_SCHEMA = pl.Schema(
    {
        "name": pl.String(),
        "run": pl.Int64(),
        "reason": pl.String(),
        "fixes": pl.List(pl.Struct(_FIX)),
        "unconfirmed_fixes": pl.List(pl.Struct(_FIX)),
        "fixes_searched": pl.Boolean(),
    }
)


def _record(fix: Fix) -> dict[str, object]:
    value = {"pool": fix.value} if isinstance(fix.value, str) else {"value": float(fix.value)}
    return {"target": fix.target, "name": fix.name, "field": fix.field, **value, "why": why_larger(fix)}


def unscheduled_frame(story: PlanStory) -> pl.DataFrame:
    rows = [
        {
            "name": run.name,
            "run": run.run,
            "reason": story.reasons[run.name],
            "fixes": list(map(_record, run.fixes)),
            "unconfirmed_fixes": list(map(_record, run.unconfirmed_fixes)),
            "fixes_searched": run.fixes_searched,
        }
        for run in story.option.left_out
    ]
    owners = story.option.owners.drop("deadline_days")
    return pl.DataFrame(rows, _SCHEMA).join(owners, on="name", maintain_order="left")


def explained(story: PlanStory) -> pl.DataFrame:
    """A row for each line that lacks a run, the highest priority first."""
    rows = story.rows.filter(pl.col("left_out") > 0).sort("priority", nulls_last=True, maintain_order=True)
    runs, advice = {run.name: run for run in story.option.left_out}, Advice(story.option, story.rows)
    return rows.with_columns(
        reason=pl.Series([story.reasons[name] for name in rows["name"]], dtype=pl.String),
        advice=pl.Series([advice.of(runs[name]) for name in rows["name"]], dtype=pl.String),
    )


def left_out_listing(story: PlanStory) -> Listing:
    headings = [
        ("Line", "name", Display.TEXT),
        *map(story.heading, ("team", "priority")),
        ("Runs left out", "left_out", Display.WHOLE),
        ("Why", "reason", Display.TEXT),
        ("What would make it fit", "advice", Display.TEXT),
    ]
    return listing("Left out", explained(story), headings)


def section(story: PlanStory) -> Section | None:
    if not story.option.left_out:
        return None
    ended = "The search ended early" if has_solver() else "The solver is not installed"
    sentences = [
        "No schedule fits more by priority." if story.option.optimal else f"{ended}, so a better schedule may exist.",
        "Each fix was checked on its own, with the rest of the plan unchanged.",
    ]
    return Section("left-out", "Left out", sentences, [left_out_listing(story)], is_folded=len(story.reasons) == 1)
