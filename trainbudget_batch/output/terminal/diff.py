"""A diff as text. Its first three lines say whether it passes, by how much it changed, and what."""

from trainbudget_batch.model.display import counted
from trainbudget_batch.output.diff.entries import Entry
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.plan.timing import each_move
from trainbudget_batch.output.terminal.problems import violation_lines
from trainbudget_batch.output.terminal.text import Style, one_line, table, wrapped

_ENTRIES = 25


def diff_lines(story: Story, style: Style) -> list[str]:
    colour = "red" if story.exit_code else "green" if story.is_gated else "yellow"
    lines = [
        f"{style(story.verdict, colour)}: {one_line(story.reason)}",
        style(one_line(story.headline), "bold"),
        one_line(f"{story.title()}: {story.tally}"),
    ]
    if story.violations_to_list:
        lines += ["", *violation_lines(story.violations, style)]
    for entry in (entries := story.entries(_ENTRIES)):
        lines += ["", *_entry_lines(entry, style)]
    if (more := story.count - len(entries)) > 0:
        lines += ["", f"… and {counted(more, 'more change')}. --json and -o give them all."]
    if moves := story.moves_listing:
        lines += ["", *map(wrapped, each_move(moves, _ENTRIES))]
    if story.comparison.has_changes and (totals := story.totals_table).rows:
        lines += ["", *table(totals.headers, totals.rows, style)]
    return lines + [line for note in story.remarks for line in ("", one_line(note))]


def _entry_lines(entry: Entry, style: Style) -> list[str]:
    title = f"{entry.status} {style(one_line(entry.title, 200), 'bold')}"
    title += f": {entry.summary}" if entry.summary else ""
    if not entry.is_matched:
        return [title, one_line(f"  {entry.edits}", 300)]
    rows = table([""] * 3, [*entry.inputs, *entry.results], style, left=(0, 1))
    return [title, *(f"  {row}" for row in rows)]
