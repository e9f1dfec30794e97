"""What a plan costs."""

from collections.abc import Iterator

from trainbudget_batch.model.display import counted, listed, rounded
from trainbudget_batch.model.money.pools import PAID_AT_ONCE, PURCHASE_COST
from trainbudget_batch.output.plan import request
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.results import remarks


def cost(story: PlanStory) -> Iterator[Sentence]:
    end = ", including the work that is left out." if story.option.left_out else "."
    if story.is_request:
        yield from request.amount(story)
    elif story.results.options:
        yield from _cheapest_option(story)
    elif story.has_cost:
        hours = [", for ", story.figure(story.hours), " GPU-hours"] if story.totals[story.hours] else []
        yield Sentence(f"The {story.cost_name} is ", story.figure(story.cost), *hours, end, tone="lead")
    elif story.ledger.has_progress:
        yield Sentence("The plan comes to ", story.figure(story.hours), " GPU-hours at completion", end, tone="lead")
    else:
        nodes = [", or ", story.figure("node_hours"), " node-hours"] if story.totals["node_hours"] else []
        yield Sentence("The plan needs ", story.figure(story.hours), " GPU-hours", *nodes, end, tone="lead")
    if len(story.node_hours) > 1 and not (story.has_cost or story.ledger.has_progress or story.is_request):
        apart = [f"{rounded(hours)} of {gpu or 'no named GPU'}" for gpu, hours in story.node_hours.items()]
        yield Sentence(f"The planned node-hours are {listed(apart)}.")
    if incomplete := remarks.incomplete(story.results):
        yield Sentence(incomplete, tone="error")


def _cheapest_option(story: PlanStory) -> Iterator[Sentence]:
    best, options = story.option, story.results.options
    costs = {each: cost for each in options if not each.invalid and (cost := each.sums[story.cost]) is not None}
    if best not in costs:
        yield Sentence("No option that fits has a cost for all of its lines.", tone="lead")
        return
    rivals = [each for each in costs if each is not best and each.verdict.fits == best.verdict.fits]
    which = " that fits" if best.verdict.fits and not all(each.verdict.fits for each in options) else ""
    text = f"The cheapest option{which} is “{best.name}”. Its {story.cost_name} is {story.money(costs[best])}"
    for rival in rivals[:1]:
        saving = round(costs[rival] - costs[best], 2)
        text += f", {f'{story.money(saving)} less than' if saving else 'the same as'} that of “{rival.name}”"
    yield Sentence(f"{text}.", tone="lead")
    terms = (best.setting.terms.get(pool.name, {}) for pool in best.pool_list)
    if purchase := sum(each[PAID_AT_ONCE.name] for each in terms if each.get(PURCHASE_COST.name)):
        yield Sentence(f"It takes a purchase of {story.money(purchase)}. Its cost counts only the term's depreciation.")
    if unranked := len(options) - len(costs):
        yield Sentence(f"{counted(unranked, 'option is', 'options are')} not ranked, for an invalid line or no price.")


def advice(story: PlanStory) -> Iterator[Sentence]:
    if not story.results.is_large and (text := remarks.advice(story.results, story.overview, rounded)):
        yield Sentence(f"Advice for {text}")


def assumed(story: PlanStory) -> Iterator[Sentence]:
    if text := remarks.assumed(story.results):
        yield Sentence(text, tone="soft")
