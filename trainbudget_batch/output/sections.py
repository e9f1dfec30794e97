"""The parts of a report. The terminal, the page and the workbook each show them in their own way."""

import html
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import Display, rounded
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.results.batch import Results

Tone = Literal["", "lead", "good", "warning", "error", "soft"]


@dataclass(frozen=True)
class Headline:
    """A rounded figure, which a page marks with its field and its exact value for scripts."""

    field: str
    value: Value
    text: str

    def __str__(self) -> str:
        return self.text

    def __html__(self) -> str:
        return f'<b data-field="{self.field}" data-value="{self.value!r}">{html.escape(self.text)}</b>'


class Sentence:
    def __init__(self, *parts: str | Headline, tone: Tone = "") -> None:
        self.parts, self.tone = parts, tone

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


@dataclass(frozen=True)
class Section:
    id: str
    heading: str
    sentences: Sequence[str] = ()
    listings: Sequence[Listing] = ()
    """One with no rows is not shown."""
    charts: Iterable[object] = ()
    """Any that templates/charts.html draws, or None. Only a page reads them, so a generator puts the work off."""
    sheets: Sequence[Listing] = ()
    """What a workbook has in the place of the charts."""
    is_folded: bool = False
    is_handout: bool = False
    """It prints on a page of its own, and has a button to print it alone."""


class Story:
    """What the sentences and sections of a report share. A PlanStory adds the sums of a plan."""

    is_request = False
    """Whether it asks a computing centre for hours, and has neither prices nor progress."""

    is_quick = False
    """It leaves out advice that takes further schedules, so that a served edit is answered at once."""

    def __init__(self, results: Results) -> None:
        self.results, self.currency = results, results.currency
        self.labels = {"name": results.noun.capitalize(), **{c: header for header, c in results.typed.labels.items()}}
        """Of the columns that have another name in this file than their usual one."""

    def label(self, field: str) -> str:
        return self.labels.get(field) or FIELDS[field].label

    def money(self, amount: float | None) -> str:
        return rounded(amount, Display.MONEY, self.currency)

    def shown(self, field: str, value: Value) -> str:
        return rounded(value, FIELDS[field].display, self.currency)

    def headline(self, field: str, value: Value) -> Headline:
        return Headline(field, value, self.shown(field, value))

    def table(self, title: str, frame: pl.DataFrame, /, *columns: str, **labels: str) -> Listing:
        """The columns that are given with a label come last, unless they are also named before."""
        return listing(title, frame, [*columns, *labels], self.currency, self.labels | labels)
