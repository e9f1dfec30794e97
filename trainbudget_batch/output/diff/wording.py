"""Figures and their changes, as every format words them."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainbudget_batch.compare.comparison import Delta
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import Display, listed, rounded, show
from trainbudget_batch.model.fields import Field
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

    def name(self, cause: Field | str) -> str:
        field = FIELDS.get(cause) if isinstance(cause, str) else cause
        if field is None or not self.uses_labels:
            return field.key if field else str(cause)
        return field.label[0].lower() + field.label[1:] if field.label[1:2].islower() else field.label

    def value(self, field: Field, value: Value) -> str:
        if self.rounds and isinstance(value, float):
            return f"{rounded(value, field.display, self.currency)} {field.unit}".rstrip()
        return NOTHING if value is None else with_unit(field, value, self.currency)

    def signed(self, field: Field, change: float) -> str:
        """+$74,317.49"""
        text = self.value(field, float(change)) if self.rounds else show(change, field.display, self.currency)
        return ("+" if change > 0 else "") + text

    def amount(self, measure: Field, change: float, percent: float | None = None) -> str:
        """+$74,317.49 (+900 %), for a place where nothing else says whether it is money or hours."""
        unit = "" if measure.display is Display.MONEY else " GPU-hours"
        return self.signed(measure, change) + unit + self.in_percent(percent) if change else ""

    def in_percent(self, percent: float | None, form: str = " ({})") -> str:
        figure = (rounded if self.rounds else show)(percent or 0.0)
        return form.format(f"{'+' * (percent > 0)}{figure} %") if percent else ""

    def ends(self, field: Field, delta: Delta) -> str:
        """$10.00 → $15.00, +50 %"""
        percent = self.in_percent(delta.percent, ", {}")
        return f"{self.value(field, delta.old)} → {self.value(field, delta.new)}{percent}"


def from_causes(causes: Sequence[str]) -> str:
    if len(causes) > _CAUSES_NAMED + 1:
        causes = [*causes[:_CAUSES_NAMED], f"{len(causes) - _CAUSES_NAMED} more"]
    return f", from {listed(causes)}" if causes else ""
