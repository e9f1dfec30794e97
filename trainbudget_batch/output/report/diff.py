"""The report of a diff."""

from dataclasses import fields
from pathlib import PurePath

from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.diff.wording import Wording
from trainbudget_batch.output.report.batch import problem_context
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.results import remarks

_ENTRIES = 500
_BARS = 12


class _Exact(Story):
    """The story in labels, for the page's table."""

    @property
    def words(self) -> Wording:
        return Wording(self.comparison.currency, uses_labels=True)


class _Rounded(Story):
    """The story for the page's headline, cards and charts."""

    @property
    def words(self) -> Wording:
        return Wording(self.comparison.currency, uses_labels=True, rounds=True)


def diff_report(told: Story, templates: Templates = None) -> bytes:
    comparison, outcome = told.comparison, {each.name: getattr(told, each.name) for each in fields(told)}
    story, exact = _Rounded(**outcome), _Exact(**outcome)
    changes = comparison.changed["change"].gather(story.ranking.head(_ENTRIES))
    context = {
        "title": f"Changes to {comparison.after.title}",
        "currency": comparison.currency,
        "story": story,
        "files": _file_names(story),
        "tally": exact.tally,
        "leaves_out": remarks.left_out(comparison.after),
        "entries": list(zip(exact.entries(_ENTRIES), changes, strict=True)),
        "moves": story.moves_listing,
        "count": comparison.changed.height,
        "totals": [
            (
                label,
                change.replace(" %", "\u00a0%") or ("No change" if old == new else "Not comparable"),
                f"{old} → {new}",
            )
            for label, old, new, change in story.total_rows()
        ],
        "charts": [
            chart
            for chart in (
                _bars(story, "The causes", story.causes[:_BARS]),
                _bars(story, "The largest changes", story.largest_changes(_BARS)),
            )
            if chart
        ],
        **problem_context(story.problems),
    }
    return render("diff.html", context, templates)


def _file_names(story: Story) -> str:
    """Without their folders, unless only those tell the two apart."""
    before, after = story.comparison.before, story.comparison.after
    if before is None:
        return f"{PurePath(after.file.name).name} (a new file)"
    paths = [PurePath(side.file.name).parts for side in (before, after)]
    kept = next((count for count in range(1, len(paths[0]) + 1) if paths[0][-count:] != paths[1][-count:]), 1)
    return " → ".join("/".join(parts[-kept:]) for parts in paths)


def _bars(story: Story, title: str, changes: list[tuple[str, float]]) -> BarChart | None:
    measure, currency = story.measure, story.comparison.currency
    bars = [
        Bar(name, 0, change, story.words.signed(measure, change), "s1" if change > 0 else "s0")
        for name, change in changes
    ]
    return BarChart(title, "", f"{measure.header(currency)}, change", bars) if len(bars) > 1 else None
