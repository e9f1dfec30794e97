"""How sure a plan is: the budget at 80 %, the chance of its dates, and what drives them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.model.display import Display, listed, rounded
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report import charts
from trainbudget_batch.output.report.time_plot import TimeAxis, time_plot
from trainbudget_batch.output.sections import Section, Sentence

if TYPE_CHECKING:
    from trainbudget_batch.risk.summary import Outcome

_HEADING = "How sure it is"
_NAMED, _BARS = 3, 10
_OF = {"total_cost": "cost", "total_gpu_hours": "GPU-hours", "end_day": "the end date"}


def _percent(chance: float) -> str:
    """Only a certainty reads as 0 or 100."""
    return f"{'under 1' if 0 < chance < 1 else 'over 99' if 99 < chance < 100 else round(chance)} %"


def _amount(story: PlanStory, outcome: "Outcome", value: float | None) -> str:
    return story.money(value) if outcome.measure == "total_cost" else f"{rounded(value)} GPU-hours"


def how_sure(story: PlanStory) -> Iterator[Sentence]:
    if (outcome := story.results.risks.of(story.option)) is None:
        return
    found, measure = outcome.record, outcome.measure
    enough, planned = (_amount(story, outcome, each) for each in (found[measure]["p80"], story.option.sums[measure]))
    text = f"At 80 % confidence it needs {enough}"
    if found["end_day"] and story.option.setting.is_timed:
        text += f", and ends by {story.calendar.words(round(found['end_day']['p80'], 1), is_end=True)}"
    text += f". The chance that the planned {planned} is enough is {_percent(found['chance_within_total_percent'])}"
    on_time, fits = found["chance_on_time_percent"], found["chance_of_fit_percent"]
    yield Sentence(text + ("." if on_time is None else f", and the chance of being on time is {_percent(on_time)}."))
    if story.option.verdict.fits and (fits < (100 if on_time is None else on_time) or outcome.leaves_work_unbought):
        unpaid = " Work that a pool cannot hold is not in that cost." * outcome.leaves_work_unbought
        yield Sentence(f"The chance that it fits its pools and quotas is {_percent(fits)}.{unpaid}", tone="warning")
    names = list(dict.fromkeys([*outcome.drivers[1], *sorted(outcome.names)]))
    names[_NAMED:] = [f"{len(names) - _NAMED:,} more"] if len(names) > _NAMED + 1 else names[_NAMED:]
    certain = f", including {listed(outcome.certain)}" if outcome.certain else ""
    yield Sentence(f"What may vary: {listed(names)}. All else is taken as certain{certain}.", tone="soft")


def section(story: PlanStory) -> Section | None:
    if (outcome := story.results.risks.of(story.option)) is None:
        return None
    found, measure = outcome.record, outcome.measure
    bare = (outcome.totals[measure] or 0) - outcome.contingency
    needed = max(0.0, found[measure]["p80"] - bare)
    share = f", or {rounded(100 * needed / bare)} % of the plan without one" if bare > 0 and needed else ""
    has = "The plan has none"
    if story.option.ledger.entries.filter(kind=CONTINGENCY.kind).height:
        own = round(outcome.contingency, 6)
        has = f"The plan's own adds {_amount(story, outcome, own) if own else 'nothing, since it takes idle hours'}"
    sentences = [
        f"80 % confidence needs a contingency of {_amount(story, outcome, needed)}{share}. {has}.",
        f"The figures are from {found['draws']:,} draws, which leave contingency out"
        f"{' and are at completion' * story.ledger.has_progress}.",
    ]
    *tables, drivers = _listings(story, found)
    return Section("risk", _HEADING, sentences, tables, _charts(story, outcome), sheet=_as_one([*tables, drivers]))


def _as_one(tables: list[Listing]) -> Listing:
    shown = [each for each in tables if each.frame.height]
    rows = (each.frame.select(*each.columns, table=pl.lit(each.title)) for each in shown)
    figures = dict.fromkeys(heading for each in shown for heading in each.headings[1:])
    headings = [("Table", "table", Display.TEXT), ("Row", "name", Display.TEXT), *figures]
    return Listing(_HEADING, pl.concat(rows, how="diagonal_relaxed"), headings)


def _listings(story: PlanStory, found: dict[str, Any]) -> Iterator[Listing]:
    end = ("End", "end_date", Display.TEXT) if story.calendar.start else ("End day", "end_day", Display.AMOUNT)
    figures = [story.money_heading("Cost", "total_cost"), ("GPU-hours", "total_gpu_hours", Display.AMOUNT), end]
    figures = [each for each in figures if any((found[each[1]] or {}).values())]
    chance = ("Chance of being on time (%)", "chance_on_time_percent", Display.AMOUNT)

    def at(key: str, record: dict[str, Any], name: str) -> dict[str, Any]:
        values = {each: (record.get(each) or {}).get(key) for _, each, _ in figures}
        return {"name": name, chance[1]: record[chance[1]], **values}

    levels = [at(key, found, f"{key[1:]} %" if key != "mean" else "Mean") for key in found["total_gpu_hours"]]
    yield listing("At each confidence", pl.DataFrame(levels), [("Confidence", "name", Display.TEXT), *figures])
    options = {each.name: own.record for each in story.results.options if (own := story.results.risks.of(each))}
    lines = {each["name"]: each for each in found["scenarios"]}
    for noun, records in {"Option": options, "Line": lines}.items():
        rows = pl.DataFrame([at("p80", record, name) for name, record in records.items()], infer_schema_length=None)
        yield listing(f"{noun}s at 80 % confidence", rows, [(noun, "name", Display.TEXT), *figures, chance])
    headings = [("Risk", "name", Display.TEXT), ("Share of the spread (%)", "share_percent", Display.AMOUNT)]
    yield listing("Drivers", pl.DataFrame(found["drivers"]), headings)


def _charts(story: PlanStory, outcome: "Outcome") -> Iterator[object]:
    measure, (driven, shares) = outcome.measure, outcome.drivers
    points, planned = outcome.curve(measure), story.option.sums[measure] or 0
    if points[0][0] < points[-1][0]:
        unit = f"Cost ({story.currency})" if measure == "total_cost" else "GPU-hours"
        marks = {
            "The plan": (planned, outcome.record["chance_within_total_percent"]),
            "80 % confidence": (outcome.record[measure]["p80"], 80),
        }
        chart = charts.plot(
            "The chance that a budget is enough", "", [0, 1], [0, 100], unit, "Confidence (%)", ["Draws", *marks]
        )
        chart.x = charts.Scale([planned, *(x for x, _ in points)], chart.left, chart.right, ticks=6, from_zero=False)
        chart.lines.append(charts.Curve(0, chart.points(points)))
        for series, (name, (x, y)) in enumerate(marks.items(), 1):
            chart.marks.append(charts.Mark(chart.x(x), chart.y(y), series, f"{name}: {_amount(story, outcome, x)}"))
        yield chart
    if (days := outcome.curve("end_day")) and days[0][0] < days[-1][0]:
        planned = max(story.option.schedule["end_day"], default=0)
        first = min(days[0][0], planned or days[0][0]) - 1 if story.calendar.start else 0
        curves = [
            ("Draws", "s0", days),
            ("The planned end", "dashed over", [(planned, level) for level in (0.0, 100.0) if planned]),
        ]
        axis = TimeAxis(first, max(days[-1][0], planned), story.calendar.start)
        yield time_plot("The chance that the last run has ended", "", axis, "%", curves)
    bars = [charts.Bar(name, 0, share, _percent(share)) for name, share in shares.items()]
    if len(bars) > 1:
        yield charts.BarChart("What drives it", f"Each risk's share of the spread in {_OF[driven]}.", "", bars[:_BARS])
