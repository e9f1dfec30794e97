"""What is said about a plan, in order. To add to it, write a function of the PlanStory and list it here."""

from trainbudget_batch.output.plan import contracts, costs, months, progress, request, risk, teams, timing, verdict
from trainbudget_batch.output.plan.story import PlanStory

STORY, MISFIT = PlanStory, verdict.misfit
ANSWER = (
    costs.cost,
    progress.so_far,
    costs.other_totals,
    teams.lost,
    risk.how_sure,
    verdict.whether_it_fits,
    verdict.what_to_do,
    contracts.how_much,
    contracts.commitment,
)
SECTIONS = (
    costs.options,
    verdict.left_out,
    timing.moves,
    contracts.section,
    request.section,
    timing.timeline,
    months.section,
    teams.periods,
    costs.lines,
    costs.subtotals,
    risk.section,
    request.justification,
    months.cash_and_hours,
    teams.section,
    progress.usage,
    timing.runs,
    contracts.pools,
    costs.composition,
)
FOR_PAGE = (costs.memory, teams.handouts)
PRINTED = (timing.first_moves, costs.for_terminal)
