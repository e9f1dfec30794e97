"""The field reference, rendered from the declarations."""

import polars as pl

from trainbudget_batch.formula.to_words import words
from trainbudget_batch.formula.tree import Variable
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.registry import FIELDS

_LEAVES = {
    "typed": "typed {}",
    "keyword": "{} is its keyword",
    "absent": "no scenario gives {}",
    "file": "the file's {}",
}


def formula_in_words(field: Field) -> str | None:
    """None for an input that is used as typed."""
    assert field.definition is not None
    return None if isinstance(field.definition, Variable) else words(field.definition, _name)


def _name(variable: Variable) -> str:
    kind, _, name = variable.name.partition(".")
    return _LEAVES[kind].format(name) if kind in _LEAVES else variable.name


def field_table() -> pl.DataFrame:
    rows = [
        {
            "name": field.name,
            "role": "input" if isinstance(field, Input) else "result",
            "topic": field.topic.value,
            "header": field.header(),
            "accepts": field.accepts if isinstance(field, Input) else None,
            "meaning": field.meaning,
            "formula": formula_in_words(field),
        }
        for field in FIELDS.values()
    ]
    return pl.DataFrame(rows, dict.fromkeys(rows[0], pl.String))
