"""Figures and their changes, as every format words them."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainbudget_batch.compare.comparison import Delta
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.display import show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.results.working import with_unit

NOTHING = "none"
_CAUSES_NAMED = 3


@dataclass(frozen=True)
class Wording:
    currency: str

    def value(self, field: Field, value: Value) -> str:
        return NOTHING if value is None else with_unit(field, value, self.currency)

    def signed(self, field: Field, change: float) -> str:
        """+$74,317.49"""
        return ("+" if change > 0 else "") + show(change, field.display, self.currency)

    def amount(self, measure: Field, change: float) -> str:
        """For a place where nothing else says whether it is money or hours."""
        return self.signed(measure, change) + (" GPU-hours" if measure is TOTAL_GPU_HOURS else "")

    def ends(self, field: Field, delta: Delta) -> str:
        """$10.00 → $15.00, +50 %"""
        percent = f", {_percent(delta.percent)}" if delta.percent else ""
        return f"{self.value(field, delta.old)} → {self.value(field, delta.new)}{percent}"


def in_percent(percent: float | None) -> str:
    return f" ({_percent(percent)})" if percent else ""


def from_causes(causes: Sequence[str]) -> str:
    if len(causes) > _CAUSES_NAMED + 1:
        causes = [*causes[:_CAUSES_NAMED], f"{len(causes) - _CAUSES_NAMED} more"]
    return f", from {listed(causes)}" if causes else ""


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def _percent(percent: float) -> str:
    return f"{'+' if percent > 0 else ''}{show(percent)} %"
