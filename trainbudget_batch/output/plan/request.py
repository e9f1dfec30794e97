"""A plan as a request to a computing centre, in the centre's own unit."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from trainbudget_batch.model.display import Display, counted, listed, plural, show
from trainbudget_batch.model.gpus.hardware import from_centre
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.work.lines import IS_RESERVE
from trainbudget_batch.output.listings import listing, with_row
from trainbudget_batch.output.plan.justification import other_needs
from trainbudget_batch.output.plan.lines import MOST_LINES
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section, Sentence

_OF_MODEL = ("parameters_b", "tokens_b", "mfu_percent", "steps", "seconds_per_step", "lost_time_percent")
_OF_ROW = {name: FIELDS[name] for name in (*_OF_MODEL, "gpus_per_node", "total_gpu_hours", "billed_units")} | {
    "places": costs.PLACES,
    "gpus_held": costs.GPUS_HELD,
    "buffer": costs.WITH_CONTINGENCY,
    "rate": from_centre("units_per_node_hour"),
    "is_reserve": IS_RESERVE,
}


def _amount(units: float, centre: dict[str, Any]) -> str:
    return f"{show(round(units) if units >= 100 else units)} {plural(centre['billing_unit'])} on {centre['centre']}"


def amount(story: PlanStory) -> Iterator[Sentence]:
    """It leads the answer of a plan that has neither prices nor progress."""
    if not (centres := story.option.centres.to_dicts()):
        return
    whole = listed([_amount(each[story.units], each) for each in centres])
    if story.ledger.has_progress:
        spent = listed([show(round(each["spent_units"])) for each in centres])
        yield Sentence(f"The bill at completion is {whole}, of which {spent} are spent.")
    else:
        which = f"Under the best option, “{story.option.name}”, the" if story.results.options else "The"
        yield Sentence(f"{which} request is for {whole}.", tone="" if story.has_cost else "lead")


def beside_the_cost(story: PlanStory) -> Iterable[Sentence]:
    return () if story.is_request else amount(story)


def section(story: PlanStory) -> Section | None:
    centres, lines = story.option.centres.to_dicts(), story.ledger.lines
    if not centres or story.results.is_large:
        return None
    tables = []
    for centre in centres:
        positions = lines.filter(centre=centre["centre"])["position"].head(MOST_LINES)
        rows = story.results.checked.rows(positions, _OF_ROW)
        rows = rows.with_columns(pl.col("lost_time_percent").replace(0, None), pl.col("tokens_b").round_sig_figs(4))
        rows = rows.with_columns(formula=pl.Series(map(_formula, rows.to_dicts()), dtype=pl.String))
        headings = [
            ("Line", "name", Display.TEXT),
            *map(story.heading, _OF_MODEL),
            ("Formula", "formula", Display.TEXT),
            (f"Planned {plural(centre['billing_unit'])}", "billed_units", Display.AMOUNT),
        ]
        frame = with_row(rows, {"name": story.total_label, "billed_units": centre["billed_units"]})
        tables.append(listing(f"Runs on {centre['centre']}", frame, headings, ends_in_sum=True))
    sentences = [
        *map(_machine, centres),
        "Each figure is runs × nodes × hours a run × the units of a node-hour, plus contingency. A run's hours are "
        "its steps × seconds a step, or else its FLOPs at its MFU, plus lost time. Waiting in the queue is not billed.",
        " ".join(other_needs(story)),
    ]
    return Section("request", "Request", list(filter(None, sentences)), tables, is_folded=story.ledger.has_progress)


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
