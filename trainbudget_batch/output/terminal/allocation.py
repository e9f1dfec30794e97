"""The summary of an allocation."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.display import show
from trainbudget_batch.output.allocation.story import AllocationStory
from trainbudget_batch.output.listings import Listing, as_text, text_columns
from trainbudget_batch.output.terminal.batch import advice_lines, assumption_lines, money_lines
from trainbudget_batch.output.terminal.text import Style, fitted, one_line, table, wrapped
from trainbudget_batch.results.overview import Overview

_ROWS = 20
_LEFT_OUT = 8
_OUTSIDE_ROWS = 5
_LEFT_TO_THE_REPORT = {
    "total_energy_kwh", "parameters_b", "tokens_b", "mfu_percent", "lost_time_percent", "contingency_percent",
    "length", "gpu_hours", "remaining_gpu_hours",
}  # fmt: skip
_FIRST_TO_GO = (
    "spent_percent", "quota_unit", "share_percent", "spare_gpus", "deadline_days", "deadline", "end_date",
    "scheduled", "elapsed_days", "node_hours", "cost_at_completion", "start_date", "priority", "total_cost",
    "has_started", "unplanned_gpu_hours", "gpu_hours_at_completion", "quota_spent_percent",
)  # fmt: skip


def allocation_lines(story: AllocationStory, overview: Overview, style: Style) -> list[str]:
    plan = story.plan
    lines = [
        style(one_line(story.results.title, 200), "bold"),
        style(wrapped(story.verdict), "green" if story.is_good_news else "red"),
    ]
    if progress := story.progress:
        lines += [wrapped(progress.sentence()), *(style(wrapped(each), "red") for each in progress.alarms)]
    left_out = story.left_out.frame
    for row in left_out.head(_LEFT_OUT).iter_rows(named=True):
        runs = f", {row['runs']:,} runs" if row["runs"] > 1 else ""
        lines += [
            "",
            f"Left out: {style(one_line(row['name'], 200), 'bold')}{runs}",
            wrapped(row["reason"], "  "),
            wrapped(row["advice"], "  "),
        ]
    lines += (
        ["", f"… and {left_out.height - _LEFT_OUT:,} more scenarios left out."] if left_out.height > _LEFT_OUT else []
    )
    lines += ["", *move_lines(story.moves, style)] if story.moves and plan.moves else []
    listings = [
        story.teams,
        story.quotas,
        *([story.pools, story.outages] if plan.has_pools else [story.justification]),
        _folded(story.schedule),
    ]
    listings[:0] = [progress.teams, progress.scenarios] if progress else []
    for listing in listings:
        lines += ["", *_table(listing, style)] if listing.frame.height else []
    if progress and (outside := progress.outside).frame.height:
        text = as_text(outside, _OUTSIDE_ROWS)
        lines += ["", *table(text.headers, text.rows, style, text_columns(outside), widest=32)]
    if (
        story.results.has_priced_pools
        or story.results.file.grouping.group_by
        or (plan.spend.height and not plan.has_pools)
    ):
        lines += money_lines([each for each in story.money if each.headings[0][1] != "month"], style)
    closing = [
        *map(wrapped, story.other_needs),
        *(wrapped(text) for _, text in story.idle_notes),
        *map(wrapped, story.notes[:_ROWS]),
        *assumption_lines(story.results),
        *advice_lines(story.results, overview),
    ]
    return lines + (["", *closing] if closing else [])


def move_lines(moves: Listing, style: Style) -> list[str]:
    lines = []
    for row in moves.frame.head(_ROWS).iter_rows(named=True):
        places = [
            f"{row.get(f'{side}_start_date') or 'day ' + show(row[f'{side}_start_day'])}"
            + (
                f" on {one_line(row[f'{side}_pool'], 40)}"
                if row["old_pool"] != row["new_pool"] and row[f"{side}_pool"]
                else ""
            )
            for side in ("old", "new")
            if row[f"{side}_start_day"] is not None
        ]
        lines += [
            f"{row['change'].capitalize()}: {style(one_line(row['label'], 60), 'bold')}, {' to '.join(places)}",
            wrapped(row["reason"], "  "),
        ]
    return lines + ([f"… and {moves.frame.height - _ROWS:,} more moves."] if moves.frame.height > _ROWS else [])


def _folded(schedule: Listing) -> Listing:
    """A long schedule gets a line for each scenario and pool, so that a sweep does not hide the main run."""
    if schedule.frame.height <= _ROWS:
        return schedule
    last = [name for name in ("end_day", "end_date", "has_started") if name in schedule.frame.columns]
    frame = schedule.frame.group_by("name", "pool", maintain_order=True).agg(
        pl.exclude(last).first(), pl.col(last).max(), runs_folded=pl.len()
    )
    label = pl.when(runs_folded=1).then("label").otherwise(pl.format("{} × {}", "runs_folded", "name"))
    return replace(schedule, frame=frame.with_columns(label=label))


def _table(listing: Listing, style: Style) -> list[str]:
    def without(columns: Sequence[str], style: Style) -> list[str]:
        # A quota means nothing without its unit.
        dropped = {*_LEFT_TO_THE_REPORT, *columns, *(["quota"] if "quota_unit" in columns else [])}
        narrow = replace(listing, headings=[each for each in listing.headings if each[1] not in dropped])
        text = as_text(narrow, _ROWS)
        return table(text.headers, text.rows, style, text_columns(narrow), widest=32)

    return fitted(without, _FIRST_TO_GO, style)
