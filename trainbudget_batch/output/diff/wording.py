"""Figures and their changes, as every format words them."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainbudget_batch.compare.comparison import Delta
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import listed, rounded, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.results.working import with_unit

NOTHING = "none"
_CAUSES_NAMED = 3


@dataclass(frozen=True)
class Wording:
    currency: str
    uses_labels: bool = False
    """A page is for people who do not edit the file, so it says "price per GPU-hour" for price_per_gpu_hour."""
    rounds: bool = False

    def name(self, cause: str) -> str:
        label = FIELDS[cause].label if self.uses_labels and cause in FIELDS else None
        return cause if label is None else label[0].lower() + label[1:] if label[1:2].islower() else label

    def value(self, field: Field, value: Value) -> str:
        if self.rounds and isinstance(value, float):
            return f"{rounded(value, field.display, self.currency)} {field.unit}".rstrip()
        return NOTHING if value is None else with_unit(field, value, self.currency)

    def signed(self, field: Field, change: float) -> str:
        """+$74,317.49"""
        text = self.value(field, float(change)) if self.rounds else show(change, field.display, self.currency)
        return ("+" if change > 0 else "") + text

    def amount(self, measure: Field, change: float) -> str:
        """For a place where nothing else says whether it is money or hours."""
        return self.signed(measure, change) + (" GPU-hours" if measure is TOTAL_GPU_HOURS else "")

    def ends(self, field: Field, delta: Delta) -> str:
        """$10.00 → $15.00, +50 %"""
        percent = f", {_percent(delta.percent, self.rounds)}" if delta.percent else ""
        return f"{self.value(field, delta.old)} → {self.value(field, delta.new)}{percent}"


def in_percent(percent: float | None, rounds: bool = False) -> str:
    return f" ({_percent(percent, rounds)})" if percent else ""


def from_causes(causes: Sequence[str]) -> str:
    if len(causes) > _CAUSES_NAMED + 1:
        causes = [*causes[:_CAUSES_NAMED], f"{len(causes) - _CAUSES_NAMED} more"]
    return f", from {listed(causes)}" if causes else ""


def _percent(percent: float, rounds: bool) -> str:
    return f"{'+' if percent > 0 else ''}{(rounded if rounds else show)(percent)} %"
