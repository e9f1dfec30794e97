"""The summary of a plan: its answer, and one or two short tables."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan import contents
from trainbudget_batch.output.plan.moves import each_move
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.timing import moves
from trainbudget_batch.output.plan.verdict import misfit
from trainbudget_batch.output.terminal.batch import said
from trainbudget_batch.output.terminal.tables import listing_lines
from trainbudget_batch.output.terminal.text import Style, one_line, wrapped
from trainbudget_batch.results import remarks

_ROWS, _FEWEST_ROWS, _ROWS_SELECTED, _MOVES = 12, 6, 20, 3
_FIRST_TO_GO = (
    "total_energy_kwh", "co2_tonnes", "method", "gpu", "runs", "spent_gpu_hours", "gpu_count", "team", "elapsed_days",
    "total_gpu_hours", "gpu_hours_at_completion", "status", "start_date", "start_day",
)  # fmt: skip


def plan_lines(story: PlanStory, style: Style) -> list[str]:
    """If the plan does not fit, the first line says why, and is never wrapped."""
    results, why = story.results, misfit(story)
    lines = [style(one_line(why), "red")] if why else []
    for at, sentence in enumerate(each for each in contents.sentences(story) if str(each) != why):
        lines.append(said(sentence, style, "" if at else f"{one_line(results.title, 200)}: "))
    for section in contents.sections(story, [moves]):
        lines += map(wrapped, each_move(section.listings[0], _MOVES))
    lines += [one_line(remarks.scope(results))] if results.selection or not results.valid_count else []
    lines += filter(None, [remarks.why_empty(results)])
    tables = [table for section in contents.sections(story, contents.PRINTED) for table in section.listings]
    most = _ROWS_SELECTED if results.selection else max(_ROWS // max(len(tables), 1), _FEWEST_ROWS)
    for table in tables:
        table = table if results.selection.sort else _largest_first(table, story.measure, most)
        lines += ["", *listing_lines(table, most, style, [*results.typed.labels.values(), *_FIRST_TO_GO])]
    return lines


def _largest_first(table: Listing, measure: str, most: int) -> Listing:
    """A table with a total that has to be cut keeps its largest rows."""
    body = table.frame.head(-1)
    if not table.ends_in_sum or body.height <= most or measure not in body.columns:
        return table
    body = body.sort(pl.col(measure).abs(), descending=True, nulls_last=True, maintain_order=True)
    return replace(table, frame=pl.concat([body, table.frame.tail(1)]))
