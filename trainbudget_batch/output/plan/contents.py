"""What is said about a plan, in order. To add to it, write a function of the PlanStory and list it here."""

from trainbudget_batch.output.plan import (
    answer,
    contracts,
    left_out,
    lines,
    money,
    months,
    progress,
    request,
    risk,
    teams,
    timing,
    verdict,
)
from trainbudget_batch.output.plan.story import PlanStory

STORY, MISFIT = PlanStory, verdict.misfit
ANSWER = (
    answer.cost,
    progress.so_far,
    answer.other_totals,
    teams.lost,
    risk.how_sure,
    verdict.whether_it_fits,
    verdict.what_to_do,
    contracts.how_much,
    contracts.commitment,
)
SECTIONS = (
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
    request.justification,
    months.cash_and_hours,
    teams.section,
    progress.usage,
    timing.runs,
    contracts.pools,
    money.composition,
)
FOR_PAGE = (money.memory, teams.handouts)
PRINTED = (timing.first_moves, money.for_terminal)
