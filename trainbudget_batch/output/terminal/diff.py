"""A diff as text. Its first three lines say whether it passes, by how much it changed, and what."""

from trainbudget_batch.compare.story import Entry, Story
from trainbudget_batch.output.terminal.batch import violation_lines
from trainbudget_batch.output.terminal.text import Style, one_line, table

_ENTRIES = 25


def diff_lines(story: Story, style: Style) -> list[str]:
    word, why = story.verdict
    lines = [
        f"{style(word, 'green' if word == 'PASS' else 'red')}: {one_line(why)}",
        style(one_line(story.headline), "bold"),
        one_line(f"{story.title}: {story.tally}"),
    ]
    if len(story.violations) > (not story.comparison.after.invalid_count):
        lines += ["", *violation_lines(story.violations, style)]
    for entry in story.entries(_ENTRIES):
        lines += ["", *_entry_lines(entry, style)]
    if (more := story.comparison.changed.height - _ENTRIES) > 0:
        lines += ["", f"… and {more:,} smaller changes. --json and -o give them all."]
    if story.comparison.has_changes and (totals := story.total_rows()):
        title = "The whole plan" if story.comparison.after.complete else "The plan (incomplete)"
        lines += ["", *table([title, "Old", "New", "Change"], totals, style)]
    return lines + [line for note in story.notes for line in ("", one_line(note))]


def _entry_lines(entry: Entry, style: Style) -> list[str]:
    name = f"{entry.old_name} → {entry.name}" if entry.old_name else entry.name
    lines = [
        f"{entry.status} {style(one_line(name, 200), 'bold')}"
        + (f": {entry.change}{entry.causes}" if entry.change else "")
    ]
    if entry.status in ("added", "removed"):
        values = (f"{field} {before if entry.status == 'removed' else after}" for field, before, after in entry.inputs)
        return [*lines, one_line("  " + ", ".join(values), 300)]
    shares = dict(entry.drivers) if len(entry.drivers) > 1 else {}
    rows = [
        [f"  {field}", before, "→", after, shares.pop(field, "")]
        for field, before, after in (*entry.inputs, *entry.results)
    ]
    rows += [[f"  {field}", "", "", "", share] for field, share in shares.items()]
    return lines + table([""] * 5, rows, style, left=(0, 3))
