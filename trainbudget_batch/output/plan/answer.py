"""What a plan costs, and its other totals."""

from collections.abc import Iterator

from trainbudget_batch.model.display import counted, listed, plural, rounded, show
from trainbudget_batch.model.money.pools import PAID_AT_ONCE, PURCHASE_COST
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Headline, Sentence


def cost(story: PlanStory) -> Iterator[Sentence]:
    best, options, hours = story.option, story.results.options, story.figure(story.hours)
    costs = {each: cost for each in options if not each.invalid and (cost := each.sums[story.cost]) is not None}
    which = " that fits" if best.verdict.fits and not all(each.verdict.fits for each in options) else ""
    opening = f"The {'cheapest' if best in costs else 'best'} option{which} is “{best.name}”. " * bool(options)
    parts: list[str | Headline]
    if story.is_request:
        parts = [f"The request is for {_billed(story)}"]
    elif story.has_cost:
        parts = [f"{'Its' if options else 'The'} {story.cost_name} is ", story.figure(story.cost)]
        parts += [", for ", hours, " GPU-hours"] if hours.value and not options else []
    elif story.ledger.has_progress:
        parts = ["The plan comes to ", hours, " GPU-hours at completion"]
    else:
        parts = ["The plan needs ", hours, " GPU-hours"]
        parts += [", or ", story.figure("node_hours"), " node-hours"] if story.totals["node_hours"] else []
    rivals = [each for each in costs if best in costs and each is not best and each.verdict.fits == best.verdict.fits]
    for rival in rivals[:1]:
        saving = round(costs[rival] - costs[best], 2)
        parts.append(f", {f'{story.money(saving)} less than' if saving else 'the same as'} that of “{rival.name}”")
    yield Sentence(opening, *parts, ", including the work that is left out." if best.left_out else ".", tone="lead")
    terms = (best.setting.terms.get(pool.name, {}) for pool in best.pool_list if options)
    if purchase := sum(each[PAID_AT_ONCE.name] for each in terms if each.get(PURCHASE_COST.name)):
        counts = "Its cost has only the term's depreciation of that, and the running cost."
        yield Sentence(f"It takes a purchase of {story.money(purchase)}. {counts}")
    if costs and (unranked := len(options) - len(costs)):
        yield Sentence(f"{counted(unranked, 'option is', 'options are')} not ranked, for an invalid line or no price.")
    if invalid := story.results.invalid_count:
        yield Sentence(f"Incomplete: the totals leave out {counted(invalid, 'invalid line')}.", tone="error")


def _billed(story: PlanStory) -> str:
    """In each centre's own unit."""
    rows = story.option.centres.select(story.units, "billing_unit", "centre").rows()
    return listed([f"{show(round(n) if n >= 100 else n)} {plural(unit)} on {centre}" for n, unit, centre in rows])


def other_totals(story: PlanStory) -> Iterator[Sentence]:
    has_progress, centres = story.ledger.has_progress, story.option.centres
    if centres.height and not story.is_request and not (has_progress and story.bills_gpu_hours):
        spent = listed([show(round(each)) for each in centres["spent_units"]]) if has_progress else ""
        bill = f"The bill at completion is {_billed(story)}, of which {spent} are spent."
        yield Sentence(bill if has_progress else f"The request is for {_billed(story)}.")
    if len(story.node_hours) > 1 and not (story.has_cost or has_progress or story.is_request):
        apart = [f"{rounded(hours)} of {gpu or 'no named GPU'}" for gpu, hours in story.node_hours.items()]
        yield Sentence(f"The planned node-hours are {listed(apart)}.")
    if story.totals.get("total_energy_kwh"):
        carbon = (", and emits ", story.figure("co2_tonnes"), " tonnes of CO2e") if story.totals["co2_tonnes"] else ()
        yield Sentence("As planned, it uses ", story.figure("total_energy_kwh"), " kWh", *carbon, ".")
