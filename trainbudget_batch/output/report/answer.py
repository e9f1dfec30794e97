"""The figures that a batch's report opens with."""

from collections.abc import Mapping
from dataclasses import dataclass

from markupsafe import Markup, escape

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.ranking import ON_TIME
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.output.money import costed_options
from trainbudget_batch.output.report.live import Live, Subject
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, Pick
from trainbudget_batch.results.setbacks import scenarios_where

Card = tuple[str, Live | str, Markup | str]
"""Its label, its figure and its small print."""
_SUMS = (storage.TOTAL_COST, costs.TOTAL_GPU_HOURS, costs.NODE_HOURS, energy.TOTAL_ENERGY_KWH, energy.CO2_TONNES)
_RANGES = (storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS)

IS_AT_RISK = progress.DEADLINE_AT_RISK & MEETS_DEADLINE
AT_RISK_VERBS = tuple(f"{verb} late at the slow end of the forecast" for verb in ("is", "are"))


@dataclass(frozen=True)
class Figures:
    """One subject's figures, by name. A template asks for those that its sentence needs."""

    values: Mapping[str, Value]
    of: Subject
    currency: str

    def __call__(self, name: str, is_headline: bool = False) -> Live:
        return Live(FIELDS[name], self.values.get(name), self.of, self.currency, is_headline)

    def interval(self, name: str, wording: str = "80 % interval: {} to {}") -> Markup | str:
        """It is hidden while both ends read alike, as for a forecast inside a pool that is paid for anyway."""
        ends = [self(end.name) for end in intervals.INTERVALS.get(FIELDS[name], ())]
        if not ends or ends[0].value is None:
            return ""
        hidden = Markup(" hidden") if str(ends[0]) == str(ends[1]) else ""
        return Markup('<span class="interval"{}>{}</span>').format(hidden, escape(wording).format(*ends))

    @property
    def cost_range(self) -> Markup | str:
        return self.interval(storage.TOTAL_COST.name, " ({} to {} over the 80 % intervals of the forecast speeds)")


def at_risk(results: Results) -> str | None:
    """A sentence on the scenarios that meet their deadline, but miss it at the slow end of the forecast."""
    some = scenarios_where(results, {"at_risk": IS_AT_RISK}).get("at_risk")
    if some is None:
        return None
    verb = AT_RISK_VERBS[some.count > 1]
    return f"{some} {verb}." if some.count == 1 else f"{counted(some.count, 'scenario')} {verb}: {some}."


def first_pick(overview: Overview) -> Pick | None:
    """The first workload's top pick, or its on-time counterpart if there is one."""
    picks = overview.workloads[0].picks if overview.workloads else []
    return next((pick for pick in picks if picks[0].roles[0] + ON_TIME in pick.roles), picks[0] if picks else None)


def plan_cards(results: Results, totals: Option, of: Subject = "") -> list[Card]:
    """With a subject, a missing cost has a card too, which the page hides until a what-if gives it a price."""
    sums = Figures(totals.sums, of, results.currency)
    return [
        (
            field.header() + ("" if results.complete else ", incomplete"),
            sums(field.name, True),
            sums.interval(field.name),
        )
        for field in _SUMS
        if totals.sums[field.name] is not None or (of and field is storage.TOTAL_COST)
    ]


def option_cards(results: Results) -> list[Card]:
    cheapest = next(iter(costed_options(results)), None)
    cards = plan_cards(results, cheapest, "option") if cheapest else []
    return [(f"{label.partition(',')[0]}, cheapest option", figure, note) for label, figure, note in cards]


def range_cards(results: Results, overview: Overview, only: Figures | None) -> list[Card]:
    if only:
        return [(field.header(), only(field.name, True), only.interval(field.name)) for field in _RANGES]
    cards: list[Card] = []
    for field in _RANGES:
        low, high = overview.ranges.get(field, (None, None))
        least, most = Live(field, low, "least", results.currency, True), Live(field, high, "most", results.currency)
        cards.append((f"{field.header()}, from", least, Markup("to {}").format(most)))
    return cards
