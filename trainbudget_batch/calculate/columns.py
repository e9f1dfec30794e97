"""Names in a grid: those of its scenarios, and of its extra columns for labels, bad values and error flags."""

from collections.abc import Iterable
from itertools import accumulate

import polars as pl

from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Input

NAME_JOINT = ", "
NAME_IS_GENERATED = "name_is_generated"


def name_piece(axis: int) -> str:
    return f"piece.{axis}"


def joined_name(pieces: list[str]) -> pl.Expr:
    return pl.concat_str(pieces, separator=NAME_JOINT, ignore_nulls=True).alias("name")


def rows_by_name(names: Iterable[str], listed_names: Iterable[str] = ()) -> dict[str, list[int]]:
    """A grid adds to a scenario's name. So a name stands for its own row, or else for all rows that were made of it.

    Those begin with it. `listed_names` are surer, where they are known, since a name may itself hold a comma.
    """
    made, listed, own = dict[str, list[int]](), dict[str, list[int]](), dict[str, list[int]]()
    for at, name in enumerate(names):
        own[name] = [at]
        for stem in accumulate(name.split(NAME_JOINT)[:-1], lambda start, piece: start + NAME_JOINT + piece):
            made.setdefault(stem, []).append(at)
    for at, name in enumerate(listed_names):
        listed.setdefault(name, []).append(at)
    return made | listed | own


def label(header: str) -> str:
    return f"label.{header}"


def as_number(label_column: str) -> str:
    """A label whose values are all numbers has them here too, to be sorted by."""
    return f"number.{label_column}"


def bad_text(field: Input) -> str:
    """Holds a bad value as typed, spelt so that it is still refused when a written file is read again."""
    return f"text.{field.name}"


def invalid_on(axis: int) -> Variable:
    """True for a value of the axis that has an error of its own."""
    return Variable(f"invalid.{axis}", Type.FLAG)
