"""What the terminal, the report and the workbook say about a file, and in what order.

alternatives.py and plan/contents.py each list their sentences, sections and printed tables, as functions of the story.
A function gives nothing where the file lacks its subject.
"""

from collections.abc import Iterator
from functools import cached_property
from importlib import import_module

from trainbudget_batch.model.display import Display
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.sections import Section, Sentence, Story
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results

_HISTORY = (
    "They pull each forecast towards the team's own results, and are in no total. "
    "An error below 0 means that the run took longer than planned."
)


def _history(story: Story) -> Iterator[Section]:
    if (history := story.results.file.history) and history.runs.height:
        headings = [("Planned " * (f.name == "mfu_percent") + f.header(), f.name, f.display) for f in history.fields]
        table = Listing("Finished runs", history.runs, [("Run", "name", Display.TEXT), *headings])
        yield Section("history", "The team's finished runs", [_HISTORY], [table], is_folded=bool(story.results.plan))


class Contents:
    def __init__(self, results: Results) -> None:
        self.results = results
        self._own = import_module(f"{__package__}.{'plan.contents' if results.plan else 'alternatives'}")
        self.story: Story = self._own.STORY(results)

    @cached_property
    def answer(self) -> list[Sentence]:
        if not self.results.valid_count:
            return []
        return [*(sentence for say in self._own.ANSWER for sentence in say(self.story)), *self._caveats()]

    @property
    def misfit(self) -> str:
        """Why a plan does not fit, in one of the sentences of its answer. Blank if it does."""
        return self._own.MISFIT(self.story) or "" if self.results.plan else ""

    def _caveats(self) -> Iterator[Sentence]:
        results = self.results
        if not (results.plan and results.is_large) and (advice := remarks.advice(results)):
            yield Sentence(f"Advice for {advice}")
        if assumed := remarks.assumed(results):
            yield Sentence(assumed, tone="soft")

    def sections(self, for_page: bool = True) -> list[Section]:
        """The folded ones come last. A workbook has sheets of its own for those that are only for a page."""
        makers = (*self._own.SECTIONS, *((*self._own.FOR_PAGE, _history) if for_page else ()))
        found = [section for make in makers if self.results.valid_count for section in make(self.story)]
        return sorted(found, key=lambda section: section.is_folded)

    def printed(self) -> list[Listing | str]:
        """What the terminal shows under the answer: short tables, and sentences about them."""
        return [part for make in self._own.PRINTED if self.results.valid_count for part in make(self.story)]

    @property
    def short_answer(self) -> list[Sentence]:
        """For a glance, so it passes over alternatives that are too many to rank at once."""
        return [] if self.results.is_large and not self.results.plan else self.answer
