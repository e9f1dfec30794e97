"""How to read a table of pairs, in which each scenario has `old.` and `new.` columns."""

import polars as pl

from trainbudget_batch.formula.tree import Type, Variable

NOISE = 1e-9
"""The relative difference below which two figures are the same."""
SIDES = ("old", "new")


def old(name: str) -> pl.Expr:
    return pl.col(f"old.{name}")


def new(name: str) -> pl.Expr:
    return pl.col(f"new.{name}")


IS_MATCHED = old("name").is_not_null() & new("name").is_not_null()


def figures_differ(before: pl.Expr, after: pl.Expr) -> pl.Expr:
    beyond_noise = (before - after).abs() > NOISE * pl.max_horizontal(before.abs(), after.abs())
    return beyond_noise.fill_null(before.is_null() != after.is_null())


def differs(variable: Variable) -> pl.Expr:
    before, after = old(variable.name), new(variable.name)
    return figures_differ(before, after) if variable.type is Type.NUMBER else before.ne_missing(after)


def leaf_differs(leaf: Variable) -> pl.Expr:
    """A keyword that a file lacks is false."""
    if leaf.type is Type.FLAG and leaf.definition is None:
        return old(leaf.name).fill_null(False) != new(leaf.name).fill_null(False)
    return differs(leaf)
