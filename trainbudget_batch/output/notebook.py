"""A result as a notebook shows it: the answer, and the first rows of its tables."""

from trainbudget_batch.output.contents import Contents
from trainbudget_batch.output.listings import TextTable, as_text
from trainbudget_batch.output.report.render import render
from trainbudget_batch.results import remarks

ROWS = 20


def notebook_html(*parts: str | TextTable) -> str:
    return render("notebook.html", {"parts": parts}).decode()


def batch_html(contents: Contents) -> str:
    title = f"{contents.results.title}: {remarks.scope(contents.results)}"
    printed = (each if isinstance(each, str) else as_text(each, ROWS) for each in contents.printed())
    return notebook_html(title, *map(str, contents.short_answer), *printed)
