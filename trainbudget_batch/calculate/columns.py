"""Names of a grid's extra columns: name pieces, labels, bad values and error flags."""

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


def as_number(label_column: str) -> str:
    """A label whose values are all numbers has them here too, to be sorted by."""
    return f"number.{label_column}"


def bad_text(field: Input) -> str:
    """Holds a bad value as typed, spelt so that it is still refused when a written file is read again."""
    return f"text.{field.name}"


def invalid_on(axis: int) -> Variable:
    """True for a value of the axis that has an error of its own."""
    return Variable(f"invalid.{axis}", Type.FLAG)
