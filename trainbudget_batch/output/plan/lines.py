"""The table of a plan's lines."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trainbudget_batch.output.listings import ALARM, Listing
from trainbudget_batch.output.plan.story import MOST_LINES, PlanStory
from trainbudget_batch.output.plan.verdict import late_lines
from trainbudget_batch.output.sections import Section

_MAY_BE_SHARED = ("billing_unit", "centre", "team", "method", "gpu")
"""Such a column is left to the working if it says the same of every line."""
_ABOUT = ("billing_unit", "centre", "team", "status", "method", "runs", "gpu", "gpu_count", "elapsed_days")
_LABELS = 3


def _with_schedule(story: PlanStory, rows: pl.DataFrame) -> pl.DataFrame:
    """With each line's first and last day, and what is wrong with its place."""
    days = story.spans.group_by("name").agg(start_day=pl.min("start"), end_day=pl.max("end"))
    missing = pl.when(placed=0).then(pl.lit("left out")).otherwise(pl.format("{} left out", "left_out"))
    alarms = story.rows.filter(pl.col("left_out") > 0).select("name", missing.alias(ALARM))
    for other in (days.with_columns(story.calendar.date_columns()), alarms):
        rows = rows.join(other, on="name", how="left", maintain_order="left")
    late = pl.when(pl.col("name").is_in(late_lines(story.option))).then(pl.lit("late"))
    return rows.with_columns(pl.col(ALARM).fill_null(late))


def lines_listing(story: PlanStory) -> Listing:
    results, asks_for_hours = story.results, not (story.has_cost or story.ledger.has_progress or story.is_request)
    totals = story.main_totals + ["node_hours"] * asks_for_hours
    rows = story.line_rows(*totals, *_ABOUT)
    rows = rows if results.options else _with_schedule(story, rows)
    idle = [name for name in _MAY_BE_SHARED if rows[name].drop_nulls().n_unique() < 2]
    idle += ["runs"] * (not (rows["runs"] > 1).any()) + ["status"] * (not (rows["status"] != "planned").any())
    has_hours = pl.any_horizontal(False, pl.col("^.*hours.*$") != 0)
    # A line that has been invoiced has begun, though it reports no status.
    is_invoiced = pl.any_horizontal(False, pl.col("^spent_cost$") != 0) & (pl.col("status") == "planned")
    rows = rows.with_columns(
        pl.when(has_hours).then(pl.col("^(runs|.*hours.*)$")).name.keep(), status=pl.when(~is_invoiced).then("status")
    )
    labels = list(results.typed.shown_labels.values())[:_LABELS]
    table = story.table("Lines", rows, "name", ALARM, *totals, *story.when, *_ABOUT, *labels)
    table = table.without(*idle, *["elapsed_days"] * ("end_date" in table.columns))
    table = replace(table, unlisted=max(results.count - MOST_LINES, 0))
    return table if results.options or rows.height == results.size == 1 else story.with_total(table)


def section(story: PlanStory) -> Iterator[Section]:
    if story.results.count:
        has_options = bool(story.results.options)
        # The budget table above it has the planned and the spent cost.
        repeated = ["total_cost", "spent_cost"] if story.ledger.has_progress and story.budget else []
        heading, table = (
            "The lines of every option" if has_options else "Lines",
            lines_listing(story).without(*repeated),
        )
        yield Section("lines", heading, listings=[table], is_folded=has_options or story.is_request)
