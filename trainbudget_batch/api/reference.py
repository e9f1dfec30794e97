"""tb.catalog and tb.schema"""

import re
from collections.abc import Callable

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_words import words
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus import catalog as facts
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.schema import plan_schema

_LONGEST_FORMULA = 80
# Conditions, lookups and raw cells say how the engine chooses a value, which the meaning says better.
_NOT_ARITHMETIC = re.compile(r"\b(if|else|is|over|search|none)\b|\[|[a-z]\.[a-z]")


def short_formula(field: Field) -> str | None:
    """The formula in words, if it is plain arithmetic that can be read at a glance."""
    formula = words(field.definition, lambda variable: variable.name) if field.definition is not None else ""
    return formula if 0 < len(formula) <= _LONGEST_FORMULA and not _NOT_ARITHMETIC.search(formula) else None


def field_table() -> pl.DataFrame:
    rows = [
        {
            "name": field.name,
            "role": "input" if isinstance(field, Input) else "result",
            "topic": field.topic.value,
            "header": field.header(),
            "accepts": field.accepts if isinstance(field, Input) else None,
            "meaning": field.meaning,
            "formula": short_formula(field),
        }
        for field in FIELDS.values()
    ]
    return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String))


TOPICS: dict[str, Callable[[], pl.DataFrame]] = {
    "accelerators": lambda: facts.accelerators().drop("measured"),
    "centres": facts.centres,
    "fields": field_table,
    "models": facts.models,
    "prices": lambda: facts.prices().drop("caution"),
    "regions": facts.regions,
    "runs": facts.published_runs,
}


@type_checked
def catalog(topic: str = "accelerators") -> pl.DataFrame:
    """The built-in accelerators, centres, fields, models, prices, regions or published runs."""
    if topic not in TOPICS:
        raise InputError(f"There is no catalog of {topic}. Name one of {', '.join(TOPICS)}.")
    return TOPICS[topic]().clone()


schema = plan_schema
