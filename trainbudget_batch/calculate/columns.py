"""The columns of a grid beside each input's typed value."""

import polars as pl

from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Input

NAME_JOINT = ", "
NAME_IS_GENERATED = "name_is_generated"


def name_piece(axis: int) -> str:
    return f"piece.{axis}"


def joined_name(pieces: list[str]) -> pl.Expr:
    return pl.concat_str(pieces, separator=NAME_JOINT, ignore_nulls=True).alias("name")


def label(header: str) -> str:
    return f"label.{header}"


def bad_text(field: Input) -> str:
    """A bad value as typed, in a form that is bad under the field's own header too."""
    return f"text.{field.name}"


def invalid_on(axis: int) -> Variable:
    """True for a value of the axis that has an error of its own."""
    return Variable(f"invalid.{axis}", Type.FLAG)
