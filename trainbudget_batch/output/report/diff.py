"""The report of a diff."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

import polars as pl

from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.results import remarks

_ENTRIES, _BARS = 500, 12


def diff_report(told: Story, templates: Templates = None) -> bytes:
    """The table has exact figures, and the headline, cards and charts have rounded ones."""
    comparison, exact = told.comparison, replace(told, words=replace(told.words, uses_labels=True))
    story = replace(exact, words=replace(exact.words, rounds=True))
    context = {
        "title": story.heading,
        "currency": comparison.currency,
        "story": story,
        "files": story.title(lambda name: PurePath(name).name),
        "tally": exact.tally,
        "leaves_out": remarks.left_out(comparison.after),
        "entries": exact.entries(_ENTRIES),
        "charts": _charts(story),
    }
    return render("diff.html", context, templates)


def _charts(story: Story) -> Iterator[BarChart]:
    comparison, measure, words = story.comparison, story.comparison.measure, story.words
    rows = comparison.changed.select("name", "change", "measure")[story.ranking]
    largest = rows.filter(pl.col("change") != 0, measure=measure.name).head(_BARS).drop("measure").rows()
    causes = [(words.name(cause), change) for cause, change in comparison.causes()[:_BARS]]
    for title, changes in (("The causes", causes), ("The largest changes", largest)):
        bars = [Bar(name, 0, size, words.signed(measure, size), "s1" if size > 0 else "s0") for name, size in changes]
        if len(bars) > 1:
            yield BarChart(title, "", f"{measure.header(words.currency)}, change", bars)
