"""How each line's hours come about, as a computing centre's form asks."""

import math
from collections.abc import Iterator

import polars as pl

from trainbudget_batch.model.display import Display, counted, show
from trainbudget_batch.model.money import storage
from trainbudget_batch.model.time.months import DAYS_PER_MONTH
from trainbudget_batch.output.listings import listing, with_row
from trainbudget_batch.output.plan.lines import line_rows
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section

_GB_PER_TB = 1_000
_OF_RUNS = (
    "nodes",
    "gpu_count",
    "parameters_b",
    "tokens_b",
    "mfu_percent",
    "steps",
    "seconds_per_step",
    "elapsed_days",
)
_COLUMNS = ("runs", *_OF_RUNS, "lost_time_percent", "contingency_percent", "total_gpu_hours", "node_hours")


def section(story: PlanStory) -> Section | None:
    """It is open where the plan asks for hours, and not for money or a place in a pool."""
    lines = story.ledger.lines
    if not (story.results.is_allocated or not story.has_cost) or story.results.is_large or story.ledger.billing_units:
        return None
    rows = line_rows(story, list(_COLUMNS)).filter(pl.col("total_gpu_hours") > 0, option=story.option.name)
    # Fixed work has no model, width or length, whatever defaults it took.
    is_run = ~pl.col("name").is_in(lines.filter("is_unscheduled")["name"].implode())
    rows = rows.with_columns(pl.when(is_run).then(name) for name in _OF_RUNS)
    if not rows["parameters_b"].count() and story.has_cost:
        return None
    has_nodes = rows["nodes"].count() >= max(rows["gpu_count"].count(), 1)
    headings = [("Line", "name", Display.TEXT), *map(story.heading, _COLUMNS)]
    table = listing("Justification", with_row(rows, story.totals | {"name": story.total_label}), headings, True)
    formula = "Node-hours are runs × nodes" if has_nodes else "GPU-hours are runs × GPUs held"
    sentences = [
        f"{formula} × elapsed days × 24, plus contingency and any rounding up to billing blocks. "
        "Runs that share a node count it once.",
        *["Elapsed days are steps × seconds a step, plus lost time."] * bool(rows["steps"].count()),
        *other_needs(story),
    ]
    tables = [table.without("gpu_count") if has_nodes else table]
    return Section(
        "justification", "Justification", sentences, tables, is_folded=story.has_cost or story.option.has_pools
    )


def other_needs(story: PlanStory) -> Iterator[str]:
    size, months = storage.STORAGE_GB, storage.STORAGE_MONTHS
    if story.results.program.applies(size):
        rows = story.results.rows(story.ledger.lines["position"], [size, months]).drop_nulls()
        terabytes = rows[size.name] / _GB_PER_TB
        hours = math.fsum(terabytes * rows[months.name]) * 24 * DAYS_PER_MONTH
        yield f"Storage: {show(math.fsum(terabytes))} TB, and {show(hours)} TB-hours."
    if jobs := story.totals.get("job_count"):
        yield f"Within the wall time, the runs are {counted(jobs, 'job')}."
