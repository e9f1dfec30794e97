"""The parts of a report. The terminal, the page and the workbook each show them in their own way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from trainbudget_batch.output.listings import Listing

Tone = Literal["", "lead", "good", "warning", "error", "soft"]


class Sentence:
    def __init__(self, *parts: object, tone: Tone = "") -> None:
        """A part is text, or a figure that a page marks, as `PlanStory.figure` gives it."""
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
    is_folded: bool = False
    sheet: Listing | None = None
    """What a workbook shows in place of the listings."""
    is_handout: bool = False
    """It prints on a page of its own, and has a button to print it alone."""
