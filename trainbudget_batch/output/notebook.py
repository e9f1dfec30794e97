"""A result as a notebook shows it: the answer, and the first rows of its main table."""

from trainbudget_batch.output import alternatives
from trainbudget_batch.output.columns import FULL, table_fields
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.listings import TextTable, as_text
from trainbudget_batch.output.plan import contents
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.render import render
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results

_ROWS = 20


def batch_html(results: Results) -> str:
    answer = [f"{results.title}: {remarks.scope(results)}"]
    answer += map(str, contents.sentences(PlanStory(results)) if results.plan else ())
    fields = table_fields(FULL, results.program)
    shown = alternatives.scenario_listing(results, results.first_positions(_ROWS), fields, labels=2)
    return render("notebook.html", {"answer": answer, "table": as_text(shown, _ROWS), "count": results.count}).decode()


def diff_html(story: Story) -> str:
    answer = [f"{story.verdict}: {story.reason}", story.headline, f"{story.title()}: {story.tally}"]
    table = TextTable(*story.overview(_ROWS), left=(0, 1, 3))
    return render("notebook.html", {"answer": answer, "table": table, "count": story.count}).decode()
