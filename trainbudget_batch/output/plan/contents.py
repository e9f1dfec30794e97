"""What a plan's terminal summary, report and workbook say, and in what order.

To add to them, write a function of the PlanStory and list it here. It gives nothing where the plan lacks its subject.
"""

from collections.abc import Callable, Iterable

from trainbudget_batch.output.plan import (
    answer,
    contracts,
    justification,
    left_out,
    lines,
    money,
    months,
    progress,
    request,
    risk,
    teams,
    timing,
)
from trainbudget_batch.output.plan import verdict as fit
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section, Sentence

ANSWER: tuple[Callable[[PlanStory], Iterable[Sentence]], ...] = (
    answer.cost,
    progress.so_far,
    request.beside_the_cost,
    teams.lost,
    risk.how_sure,
    fit.whether_it_fits,
    fit.what_to_do,
    contracts.how_much,
    money.commitment,
    answer.advice,
    answer.assumed,
)
MakeSection = Callable[[PlanStory], Section | None]
SECTIONS: tuple[MakeSection, ...] = (
    money.options,
    left_out.section,
    timing.moves,
    contracts.section,
    request.section,
    timing.timeline,
    months.section,
    teams.periods,
    lines.section,
    money.subtotals,
    risk.section,
    justification.section,
    months.cash_and_hours,
    teams.section,
    progress.usage,
    timing.pools,
    timing.runs,
    money.composition,
)
PRINTED: tuple[MakeSection, ...] = (money.options, lines.for_terminal, money.subtotals)
"""The terminal prints the tables of these."""


def sentences(story: PlanStory) -> list[Sentence]:
    return [sentence for say in ANSWER for sentence in say(story)] if story.results.valid_count else []


def sections(story: PlanStory, makers: Iterable[MakeSection] = SECTIONS) -> list[Section]:
    """Those that the plan has, with the folded ones last."""
    found = filter(None, (make(story) for make in makers if story.results.valid_count))
    return sorted(found, key=lambda section: section.is_folded)
