"""How each line's hours come about, as a proposal to a computing centre has to show."""

import math
from collections.abc import Iterator
from typing import Any

import polars as pl

from trainbudget_batch.formula.tree import first_of
from trainbudget_batch.model.display import counted, plural, show
from trainbudget_batch.model.gpus.hardware import from_centre
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.time.deadlines import FIRST_DATE
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.work.lines import IS_RESERVE
from trainbudget_batch.output.plan.story import MOST_LINES, PlanStory
from trainbudget_batch.output.sections import Section

_GB_PER_TB = 1_000
_OF_MODEL = ("parameters_b", "tokens_b", "mfu_percent", "steps", "seconds_per_step", "lost_time_percent")
_OF_RUNS = ("nodes", "gpu_count", *_OF_MODEL, "elapsed_days")
_OF_FORMULA = {name: FIELDS[name] for name in (*_OF_MODEL, "gpus_per_node", "total_gpu_hours", "billed_units")} | {
    "places": costs.PLACES,
    "gpus_held": costs.GPUS_HELD,
    "buffer": costs.WITH_CONTINGENCY,
    "rate": from_centre("units_per_node_hour"),
    "is_reserve": IS_RESERVE,
}
_IN_UNITS = (
    "Each figure is runs × nodes × hours a run × the units of a node-hour, plus contingency. A run's hours are its "
    "steps × seconds a step, or else its FLOPs at its MFU, plus lost time. Waiting in the queue is not billed."
)
_IN_HOURS = (
    "{} × elapsed days × 24, plus contingency and any rounding up to billing blocks. Runs that share a node count it "
    "once. Elapsed days include lost time."
)


def section(story: PlanStory) -> Iterator[Section]:
    """In each centre's own unit."""
    centres, tables = [] if story.results.is_large else story.option.centres.to_dicts(), []
    for centre in centres:
        positions = story.ledger.lines.filter(centre=centre["centre"])["position"].head(MOST_LINES)
        rows = story.results.checked.rows(positions, _OF_FORMULA)
        formulas = pl.Series(map(_formula, rows.to_dicts()), dtype=pl.String)
        rows = rows.with_columns(pl.col("lost_time_percent").replace(0, None), formula=formulas)
        billed = f"Planned {plural(centre['billing_unit'])}"
        table = story.table(f"Runs on {centre['centre']}", rows, "name", *_OF_MODEL, "formula", billed_units=billed)
        tables.append(story.with_total(table, billed_units=centre["billed_units"]))
    if centres:
        sentences = [*map(_machine, centres), _IN_UNITS, *_other_needs(story)]
        yield Section("request", "Request", sentences, tables, is_folded=story.ledger.has_progress)


def _machine(centre: dict[str, Any]) -> str:
    share = "a GPU as its share of a node" if centre["whole_nodes"] == "no" else "whole nodes"
    longest = f", and its longest job is {show(hours)} hours" if (hours := centre["max_walltime_hours"]) else ""
    return (
        f"A node of {centre['centre']} has {show(centre['gpus_per_node'])} {centre['gpu']} GPUs, and a node-hour is "
        f"{counted(centre['units_per_node_hour'], centre['billing_unit'], plural(centre['billing_unit']))}. "
        f"It bills {share}{longest}. Source: {centre['source'] or 'the plan'}."
    )


def _formula(row: dict[str, Any]) -> str:
    work = row["total_gpu_hours"] / row["buffer"]
    if row["is_reserve"] or not row["gpus_held"]:
        size = f"{work / row['gpus_per_node']:,.8g} node-hours"
    else:
        nodes, hours = row["gpus_held"] / row["gpus_per_node"], work / row["places"] / row["gpus_held"]
        size = f"{row['places']:,.0f} × {nodes:,.8g} node{'s' * (nodes != 1)} × {hours:,.6g} h"
    contingency = f" + {100 * row['buffer'] - 100:g} %" if row["buffer"] > 1 else ""
    return f"{size} × {row['rate']:,.8g}{contingency}"


def justification(story: PlanStory) -> Iterator[Section]:
    """For a plan with no centre that asks for hours. It is open unless it asks for money or a place in a pool too."""
    results = story.results
    asks = results.file.options.allocates or story.option.quotas.height or not story.has_cost
    if not asks or results.is_large or story.ledger.billing_units:
        return
    columns = ("runs", *_OF_RUNS, "contingency_percent", "total_gpu_hours", "node_hours")
    rows = story.line_rows(*columns).filter(pl.col("total_gpu_hours") > 0, option=story.option.name)
    # Fixed work has no model, width or length, whatever defaults it took.
    is_run = ~pl.col("name").is_in(story.ledger.lines.filter("is_unscheduled")["name"].implode())
    rows = rows.with_columns(pl.when(is_run).then(name) for name in _OF_RUNS)
    if rows["parameters_b"].count() or not story.has_cost:
        has_nodes = rows["nodes"].count() >= max(rows["gpu_count"].count(), 1)
        table = story.with_total(story.table("Justification", rows, "name", *columns).without("gpu_count" * has_nodes))
        formula = _IN_HOURS.format("Node-hours are runs × nodes" if has_nodes else "GPU-hours are runs × GPUs held")
        is_folded = story.has_cost or story.option.has_pools
        yield Section("justification", "Justification", [formula, *_other_needs(story)], [table], is_folded=is_folded)


def _other_needs(story: PlanStory) -> Iterator[str]:
    size, months = storage.STORAGE_GB, storage.STORAGE_MONTHS
    if story.results.program.applies(size):
        wanted = {"size": size, "months": months, "first": first_of(FIRST_DATE - START_DATE, 0)}
        rows = story.results.checked.rows(story.ledger.lines["position"], wanted).drop_nulls()
        terabytes, days = rows["size"] / _GB_PER_TB, story.calendar.months_after(rows["first"], rows["months"])
        hours = 24 * math.fsum(terabytes * (pl.Series(days) - rows["first"]))
        yield f"Storage: {show(math.fsum(terabytes))} TB, and {show(hours)} TB-hours."
    if jobs := story.totals.get("job_count"):
        yield f"Within the wall time, the runs are {counted(jobs, 'job')}."
