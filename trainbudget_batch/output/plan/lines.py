"""The table of a plan's lines."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.listings import ALARM, Listing, listing, with_row
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.verdict import late_lines
from trainbudget_batch.output.sections import Section

MOST_LINES = 2_000
_ABOUT = ("billing_unit", "centre", "team", "status", "method", "runs", "gpu", "gpu_count", "elapsed_days")
_LABELS = 3


def line_rows(story: PlanStory, names: list[str]) -> pl.DataFrame:
    """The first selected lines with those fields and their labels, then what belongs to no line, as idle GPUs do."""
    results = story.results
    fields = [FIELDS[name] for name in names if name in FIELDS]
    rows = results.rows(results.first_positions(MOST_LINES), fields, results.typed.labels.values())
    sums = story.option.plan.ledger.sums("name")
    sums = sums.select("option", "name", EXTRA, *(name for name in names if name in sums.columns))
    rows = pl.concat([rows, sums.clear()], how="diagonal").update(sums.drop_nulls("name"), on="name")
    label = pl.format("{}, {}", EXTRA, "option") if results.options else pl.col(EXTRA)
    extra = sums.drop_nulls(EXTRA).with_columns(pl.col(pl.Float64).replace(0, None), name=label)
    return pl.concat([rows, extra.filter(pl.any_horizontal(pl.col(pl.Float64).abs() >= 0.005))], how="diagonal")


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
    results = story.results
    totals = story.main_totals + ["node_hours"] * (
        not (story.has_cost or story.ledger.has_progress or story.is_request)
    )
    rows = line_rows(story, [*totals, *_ABOUT])
    rows = rows if results.options else _with_schedule(story, rows)
    # A column that says the same of every line is left to the working.
    same = [
        name for name in ("billing_unit", "centre", "team", "method", "gpu") if rows[name].drop_nulls().n_unique() < 2
    ]
    same += ["runs"] * (not (rows["runs"] > 1).any()) + ["status"] * (not (rows["status"] != "planned").any())
    has_hours = pl.any_horizontal(False, pl.col("^.*hours.*$") != 0)
    # A line that has been invoiced has begun, though it reports no status.
    is_invoiced = pl.any_horizontal(False, pl.col("^spent_cost$") != 0) & (pl.col("status") == "planned")
    rows = rows.with_columns(
        pl.when(has_hours).then(pl.col("^(runs|.*hours.*)$")).name.keep(), status=pl.when(~is_invoiced).then("status")
    )
    unit, display = ("date", Display.TEXT) if story.calendar.start else ("day", Display.AMOUNT)
    headings = [
        ("Line", "name", Display.TEXT),
        ("Problem", ALARM, Display.TEXT),
        *map(story.heading, totals),
        *((f"{edge.capitalize()} {unit}", f"{edge}_{unit}", display) for edge in ("start", "end")),
        *(story.heading(name) for name in _ABOUT if name not in same),
        *((header, column, Display.TEXT) for header, column in list(results.typed.shown_labels.items())[:_LABELS]),
    ]
    found = replace(listing("Lines", rows, headings), unlisted=max(results.count - MOST_LINES, 0))
    found = found.without("elapsed_days") if "end_date" in found.columns else found
    if results.options or (rows.height == results.size == 1):
        return found
    return replace(found, frame=with_row(found.frame, story.totals | {"name": story.total_label}), ends_in_sum=True)


def section(story: PlanStory) -> Section | None:
    if not story.results.count:
        return None
    heading = "The lines of every option" if story.results.options else "Lines"
    # The budget table above it has the planned and the spent cost.
    table = lines_listing(story).without(
        *["total_cost", "spent_cost"] * bool(story.budget and story.ledger.has_progress)
    )
    return Section("lines", heading, listings=[table], is_folded=bool(story.results.options) or story.is_request)


def for_terminal(story: PlanStory) -> Section | None:
    is_shown = story.results.count and not story.results.options
    return Section("lines", "Lines", listings=[lines_listing(story)]) if is_shown else None
