"""A figure in a page, marked so that the what-if can work it out again."""

from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import rounded
from trainbudget_batch.model.fields import Field

Subject = Literal["total", "least", "most", "best", "option", ""]
"""The plan's sum, an end of the selected scenarios' range, the best scenario, the cheapest whole plan, or none."""


@dataclass(frozen=True)
class Live:
    field: Field
    value: Value
    of: Subject
    currency: str
    is_headline: bool = False

    def __str__(self) -> str:
        return rounded(self.value, self.field.display, self.currency)

    def __html__(self) -> Markup:
        value = "" if self.value is None else repr(self.value)
        return Markup('<span {}="{}" data-of="{}" data-value="{}">{}</span>').format(
            "data-field" if self.is_headline else "data-figure", self.field.name, self.of, value, str(self)
        )
