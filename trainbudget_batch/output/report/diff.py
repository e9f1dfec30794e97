"""The report of a diff."""

from dataclasses import replace
from pathlib import PurePath

from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.results import remarks

_ENTRIES = 500
_BARS = 12


def diff_report(told: Story, templates: Templates = None) -> bytes:
    """The table has exact figures, and the headline, cards and charts have rounded ones."""
    comparison, exact = told.comparison, replace(told, words=replace(told.words, uses_labels=True))
    story = replace(exact, words=replace(exact.words, rounds=True))
    context = {
        "title": story.heading,
        "currency": comparison.currency,
        "story": story,
        "files": story.title(_short_names(story)),
        "tally": exact.tally,
        "leaves_out": remarks.left_out(comparison.after),
        "entries": exact.entries(_ENTRIES),
        "moves": story.moves_listing,
        "totals": [_card(*row) for row in story.total_rows()],
        "charts": [_bars(story, title, bars) for title, bars in story.bars(_BARS).items() if len(bars) > 1],
    }
    return render("diff.html", context, templates)


def _card(label: str, old: str, new: str, change: str) -> tuple[str, str, str]:
    return label, change.replace(" %", "\u00a0%") or ("No change" if old == new else "Not comparable"), f"{old} → {new}"


def _short_names(story: Story) -> list[str]:
    """The files without their folders, unless only those tell the two apart."""
    paths = [PurePath(side.file.name).parts for side in (story.comparison.before, story.comparison.after) if side]
    kept = next((count for count in range(1, len(paths[0]) + 1) if paths[0][-count:] != paths[-1][-count:]), 1)
    return ["/".join(parts[-kept:]) for parts in paths]


def _bars(story: Story, title: str, changes: list[tuple[str, float]]) -> BarChart:
    measure, words = story.comparison.measure, story.words
    bars = [Bar(name, 0, size, words.signed(measure, size), "s1" if size > 0 else "s0") for name, size in changes]
    return BarChart(title, "", f"{measure.header(words.currency)}, change", bars)
