"""The figures that a report opens with."""

from collections.abc import Iterator
from functools import partial

from markupsafe import Markup

from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.speed.intervals import INTERVALS
from trainbudget_batch.output.alternatives import first_pick
from trainbudget_batch.output.columns import planned_name
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.live import Live
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import RANGED, Overview, Row

Card = tuple[str, Live | str, Markup | str]
"""Its label, its figure and its small print."""


def plan_cards(story: PlanStory) -> list[Card]:
    names = [story.cost, "total_cost", story.hours, "total_gpu_hours", "node_hours", "total_energy_kwh", "co2_tonnes"]
    option = f"Under “{story.option.name:.60}”" if story.results.options else ""
    note = option if story.results.complete else "Incomplete"
    shown = (name for name in dict.fromkeys(names) if story.totals.get(name) or (name == story.cost and story.has_cost))
    notes = {"total_cost": "As the file is now, not as approved"} if story.option.setting.approved else {}
    return [(planned_name(FIELDS[name].header()), story.figure(name, True), notes.get(name, note)) for name in shown]


def _of_best(results: Results, row: Row, field: Field, is_headline: bool = False) -> Live:
    return Live(field, row.get(field.name), results.currency, is_headline)


def best_sentence(results: Results, overview: Overview, row: Row) -> Sentence:
    """`row` is the option that the page leads with, or the only scenario."""
    figure, pick = partial(_of_best, results, row), first_pick(overview)
    cost, days, hours = map(figure, RANGED)
    low, high = map(figure, INTERVALS[cost.field])
    loss, tokens = (figure(FIELDS[name]) for name in ("predicted_loss", "tokens_b"))
    which = f", for {overview.workloads[0].label}" if len(overview.workloads) > 1 else ""
    return Sentence(
        f"{pick.best_at}{which}: “{row['name']:.120}”. It comes to " if pick else "It comes to ",
        *[cost] * (cost.value is not None),
        *[" (", low, " to ", high, " over the 80 % interval of its forecast speed)"] * (str(low) != str(high)),
        *[" for "] * (cost.value is not None),
        hours,
        " GPU-hours",
        *[", in ", days, " days"] * (days.value is not None),
        *[", and reaches a loss of ", loss, " on ", tokens, "B tokens"] * (loss.value is not None),
        ".",
        tone="lead",
    )


def range_cards(results: Results, overview: Overview, only: Row | None) -> Iterator[Card]:
    for field, (low, high) in overview.ranges.items():
        least, most = Live(field, low, results.currency, True), Live(field, high, results.currency)
        if only:
            yield field.header(), _of_best(results, only, field, True), ""
        elif str(least) == str(most):
            yield field.header(), least, ""
        else:
            yield f"{field.header()}, from", least, Markup("to {}").format(most)
