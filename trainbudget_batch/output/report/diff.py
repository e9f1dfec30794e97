"""The report of a diff."""

from trainbudget_batch.compare.story import Story
from trainbudget_batch.output.report.batch import problem_context
from trainbudget_batch.output.report.charts import Bar, BarChart, bar_chart
from trainbudget_batch.output.report.render import Templates, render

_ENTRIES = 500
_BARS = 12


def diff_report(story: Story, templates: Templates = None) -> bytes:
    comparison = story.comparison
    changes = comparison.changed["change"].gather(story.ranking.head(_ENTRIES))
    context = {
        "title": f"Changes to {comparison.after.title}",
        "currency": comparison.currency,
        "story": story,
        "entries": list(zip(story.entries(_ENTRIES), changes, strict=True)),
        "count": comparison.changed.height,
        "totals": [
            (label, change or ("No change" if old == new else "Not comparable"), f"{old} → {new}")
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


def _bars(story: Story, title: str, changes: list[tuple[str, float]]) -> BarChart | None:
    measure, currency = story.measure, story.comparison.currency
    bars = [
        Bar(name, 0, change, story.words.signed(measure, change), "s1" if change > 0 else "s0")
        for name, change in changes
    ]
    return bar_chart(title, "", f"{measure.header(currency)}, change", bars, []) if bars else None
