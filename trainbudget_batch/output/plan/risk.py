"""How sure a plan is: the budget at 80 %, the chance of its dates, and what drives them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.model.display import first_few, listed, plural, rounded
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.charts import Bar, BarChart, Curve, Mark, Plot, Points
from trainbudget_batch.output.sections import Section, Sentence

if TYPE_CHECKING:
    from trainbudget_batch.risk.summary import Outcome

_BARS = 10
_NO_WORRY = 99
"""A chance of fitting, in per cent, from which it is not worth a sentence."""
_OF = {"total_cost": "cost", "total_gpu_hours": "GPU-hours", "end_day": "the end date"}


def _percent(chance: float) -> str:
    """Only a certainty reads as 0 or 100."""
    return f"{'under 1' if 0 < chance < 1 else 'over 99' if 99 < chance < 100 else round(chance)} %"


def _in_words(risk: str) -> str:
    """A range in a line's own columns is named after the line and the field."""
    line, _, field = risk.rpartition(": ")
    return f"{line} ({FIELDS[field].label})" if line and field in FIELDS else risk


def _unit(outcome: "Outcome") -> str:
    return plural(outcome.option.billing_unit or "") if outcome.measure == "billed_units" else "GPU-hours"


def _amount(story: PlanStory, outcome: "Outcome", value: float | None) -> str:
    return story.money(value) if outcome.measure == "total_cost" else f"{rounded(value)} {_unit(outcome)}"


def how_sure(story: PlanStory) -> Iterator[Sentence]:
    if (outcome := story.results.risks.of(story.option)) is None:
        return
    found, measure = outcome.record, outcome.measure
    planned, within, name = story.option.sums[measure] or 0, found["chance_within_total_percent"], "planned"
    if story.is_approved and story.budget and measure == "total_cost" and (draws := outcome.total(measure)) is not None:
        planned, name = story.budget.table()["budget"][-1], "approved"
        within = 100 * float((draws <= planned * (1 + 1e-9)).mean())
    text = f"At 80 % confidence it needs {_amount(story, outcome, found[measure]['p80'])}"
    if found[measure]["p80"] < (outcome.totals[measure] or 0) and outcome.contingency > 0:
        text += ", less than the plan with its contingency"
    if found["end_day"] and story.option.setting.is_timed:
        text += f", and its last run ends by {story.calendar.words(found['end_day']['p80'], is_end=True)}"
    text += f". The chance that the {name} {_amount(story, outcome, planned)} is enough is {_percent(within)}"
    on_time, fits = found["chance_on_time_percent"], found["chance_of_fit_percent"]
    yield Sentence(text + ("." if on_time is None else f", and the chance of being on time is {_percent(on_time)}."))
    is_news = on_time is None or fits < on_time or outcome.leaves_work_unbought
    if story.option.verdict.fits and fits < _NO_WORRY and is_news:
        limits = ["pools"] * story.option.has_pools + ["quotas"] * bool(story.option.quotas.height)
        unpaid = " Work that a pool cannot hold is not in that cost." * outcome.leaves_work_unbought
        text = f"The chance that it fits its {listed(limits or ['limits'])} is {_percent(fits)}.{unpaid}"
        yield Sentence(text, tone="warning")
    names = first_few(list(dict.fromkeys(map(_in_words, [*outcome.drivers[1], *sorted(outcome.names)]))))
    certain = f", including {listed(outcome.certain)}" if outcome.certain else ""
    yield Sentence(f"What may vary: {names}. All else is taken as certain{certain}.", tone="soft")


def section(story: PlanStory) -> Iterator[Section]:
    if (outcome := story.results.risks.of(story.option)) is None:
        return
    found, measure = outcome.record, outcome.measure
    bare = (outcome.totals[measure] or 0) - outcome.contingency
    needed = max(0.0, found[measure]["p80"] - bare)
    share = f", or {rounded(100 * needed / bare)} % of the plan without one" if bare > 0 and needed else ""
    has = "The plan has none"
    if story.has_contingency:
        own = round(outcome.contingency, 6)
        has = f"The plan's own adds {_amount(story, outcome, own) if own else 'nothing, since it takes idle hours'}"
    sentences = [
        f"80 % confidence needs a contingency of {_amount(story, outcome, needed)}{share}. {has}.",
        f"The figures are from {found['draws']:,} draws, which leave contingency out"
        f"{' and are at completion' * story.ledger.has_progress}.",
    ]
    shares = {"name": "Risk", "share_percent": "Share of the spread (%)"}
    drivers = story.table("What drives the risk", pl.DataFrame(found["drivers"]), **shares)
    tables = list(_listings(story, found))
    yield Section("risk", "How sure it is", sentences, tables, _charts(story, outcome), sheets=[drivers])


def _listings(story: PlanStory, found: dict[str, Any]) -> Iterator[Listing]:
    figures = [name for name in ("total_cost", "total_gpu_hours", story.when[1]) if any((found[name] or {}).values())]
    labels = {"total_cost": "Cost", "total_gpu_hours": "GPU-hours", "chance": "Chance of being on time (%)"}

    def table(title: str, noun: str, rows: list[tuple[str, str, dict[str, Any]]]) -> Listing:
        """Each row has its name, its percentile and its draws."""
        cells = [
            {"name": name, **{each: (record.get(each) or {}).get(key) for each in figures}}
            | {"chance": None if noun == "Confidence" else record["chance_on_time_percent"]}
            for name, key, record in rows
        ]
        return story.table(title, pl.DataFrame(cells, infer_schema_length=None), "name", *figures, name=noun, **labels)

    levels = [(f"{key[1:]} %" if key != "mean" else "Mean", key, found) for key in found["total_gpu_hours"]]
    yield table("At each confidence", "Confidence", levels)
    outcomes = {each.name: story.results.risks.of(each) for each in story.results.options}
    options = [(name, "p80", outcome.record) for name, outcome in outcomes.items() if outcome]
    yield table("Risk by option", "Option, at 80 % confidence", options)
    lines = [(each["name"], "p80", each) for each in found["scenarios"]]
    yield table("Risk by line", "Line, at 80 % confidence", lines)


def _charts(story: PlanStory, outcome: "Outcome") -> Iterator[object]:
    unit = f"Cost ({story.currency})" if outcome.measure == "total_cost" else _unit(outcome)
    planned, end = story.option.sums[outcome.measure] or 0, max(story.option.schedule["end_day"], default=0)
    yield _curve(outcome.curve(outcome.measure), planned, "The chance that a budget is enough", unit)
    in_dates = partial(story.calendar.words, is_end=True) if story.calendar.start else None
    title = "The chance that the last run has ended"
    yield _curve(outcome.curve("end_day"), end, title, "Date" if in_dates else "Day", in_dates)
    driven, shares = outcome.drivers
    bars = [Bar(_in_words(name), 0, share, _percent(share)) for name, share in shares.items()]
    if len(bars) > 1:
        yield BarChart("What drives it", f"Each risk's share of the spread in {_OF[driven]}.", "", bars[:_BARS])


def _curve(
    points: Points, planned: float, title: str, unit: str, name_of_x: Callable[[float], str] | None = None
) -> Plot | None:
    """`points` has the figure at each whole per cent of confidence."""
    if not (points and points[0][0] < points[-1][0]):
        return None
    legend = ["80 % confidence", *["The plan"] * bool(planned)]
    places = [points[79], (planned, max((level for x, level in points if x <= planned), default=0))]
    marks = [Mark(x, y, at, name) for at, (name, (x, y)) in enumerate(zip(legend, places, strict=False))]
    line = Curve("", "s0", [(points[0][0], 0), *points])
    return Plot(title, "", (unit, "Confidence (%)"), marks, [line], legend, ("free", "from zero"), name_of_x)
