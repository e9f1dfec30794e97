"""The summary of an allocation."""

from dataclasses import replace

from trainbudget_batch.allocation.story import AllocationStory, Listing
from trainbudget_batch.output.listings import as_text, text_columns
from trainbudget_batch.output.terminal.batch import advice_lines, assumption_lines
from trainbudget_batch.output.terminal.text import Style, one_line, table, wrapped
from trainbudget_batch.results.overview import Overview

_ROWS = 20
_LEFT_OUT = 8
_WIDTH = 120
_LEFT_TO_THE_REPORT = {
    "total_energy_kwh", "parameters_b", "tokens_b", "mfu_percent", "lost_time_percent", "contingency_percent",
    "length", "gpu_hours",
}  # fmt: skip
_FIRST_TO_GO = (
    "quota_unit", "share_percent", "spare_gpus", "deadline_days", "end_date", "scheduled", "elapsed_days",
    "node_hours", "start_date", "priority",
)  # fmt: skip


def allocation_lines(story: AllocationStory, overview: Overview, style: Style) -> list[str]:
    plan = story.plan
    lines = [
        style(one_line(story.results.title, 200), "bold"),
        style(wrapped(story.verdict), "green" if story.is_good_news else "red"),
    ]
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
    listings = [story.teams, *([story.pools, story.schedule] if plan.has_pools else [story.justification])]
    for listing in listings:
        lines += ["", *_table(listing, style)] if listing.frame.height else []
    closing = [
        *(wrapped(text) for _, text in story.idle_notes),
        *map(wrapped, plan.notes[:_ROWS]),
        *assumption_lines(story.results),
        *advice_lines(story.results, overview),
    ]
    return lines + (["", *closing] if closing else [])


def _table(listing: Listing, style: Style) -> list[str]:
    """Drops the columns that matter least until the table fits."""
    dropped = set(_LEFT_TO_THE_REPORT)
    for name in _FIRST_TO_GO:
        if max(map(len, _without(dropped, listing, Style()))) <= _WIDTH:
            break
        # A quota means nothing without its unit.
        dropped |= {name, "quota"} if name == "quota_unit" else {name}
    return _without(dropped, listing, style)


def _without(dropped: set[str], listing: Listing, style: Style) -> list[str]:
    narrow = replace(listing, headings=[each for each in listing.headings if each[1] not in dropped])
    text = as_text(narrow, _ROWS)
    return table(text.headers, text.rows, style, text_columns(narrow), widest=32)
