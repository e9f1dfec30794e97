"""A figure in a page, with its unrounded value for scripts."""

from dataclasses import dataclass

from markupsafe import Markup

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import rounded
from trainbudget_batch.model.fields import Field


@dataclass(frozen=True)
class Live:
    field: Field
    value: Value
    currency: str
    is_headline: bool = False

    def __str__(self) -> str:
        return rounded(self.value, self.field.display, self.currency)

    def __html__(self) -> Markup:
        value = "" if self.value is None else repr(self.value)
        return Markup('<span {}="{}" data-value="{}">{}</span>').format(
            "data-field" if self.is_headline else "data-figure", self.field.name, value, str(self)
        )
