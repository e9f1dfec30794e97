"""How to read a table of pairs, in which each scenario has `old.` and `new.` columns."""

from typing import NamedTuple

import polars as pl

from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money.centres import BILLED_UNITS, BILLING_UNIT
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE
from trainbudget_batch.model.work.progress import UNITS_AT_COMPLETION

NOISE = 1e-9
"""The relative difference below which two figures are the same."""
SIDES = ("old", "new")
IN_UNITS = (BILLED_UNITS, UNITS_AT_COMPLETION)
LEAVES: dict[Field, list[Variable]] = {field: [field.typed, field.says_keyword] for field in INPUTS}
LEAVES |= {each: [each] for each in FROM_SCHEDULE}
"""All that a scenario's figures rest on, beside the file's tables."""


def old(name: str) -> pl.Expr:
    return pl.col(f"old.{name}")


def new(name: str) -> pl.Expr:
    return pl.col(f"new.{name}")


def moved(variable: Variable) -> pl.Expr:
    return pl.col(f"moved.{variable.name}")


IS_MATCHED = old("name").is_not_null() & new("name").is_not_null()


def in_one_unit(figure: Variable) -> pl.Expr:
    """Amounts in the units of different centres cannot be compared."""
    return (old(BILLING_UNIT.name) == new(BILLING_UNIT.name)).fill_null(True) if figure in IN_UNITS else pl.lit(True)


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


def percent(before: pl.Expr, change: pl.Expr) -> pl.Expr:
    return pl.when(before != 0).then(100 * change / before)


class Difference(NamedTuple):
    """An input, a label or a result, and the pairs in which it differs."""

    part: str
    """It is one of the edited `inputs`, the `labels`, or the `results`, which include the inputs that followed."""
    name: str
    variable: Variable
    holds: pl.Expr

    @property
    def figures(self) -> dict[str, pl.Expr]:
        """The old and the new value, and a number's change. A scenario that is not there counts as 0."""
        ends = {"old": old(self.name), "new": new(self.name)}
        before, after = (pl.when(side("name").is_null()).then(0.0).otherwise(side(self.name)) for side in (old, new))
        step = pl.when(in_one_unit(self.variable)).then(after - before)
        change = {"change": step, "percent": percent(ends["old"], step)}
        return ends | change if self.variable.type is Type.NUMBER else ends

    def as_typed(self, side: str) -> tuple[pl.Expr, pl.Expr]:
        """The keyword that was typed, such as auto, or else null; and the value."""
        field, value = self.variable, pl.col(f"{side}.{self.variable.name}")
        if not isinstance(field, Input):
            return pl.lit(None, pl.String), value
        keyword = pl.when(f"{side}.{field.says_keyword.name}").then(pl.lit(field.keyword, pl.String))
        return keyword, as_date(value) if field.display is Display.DATE else value
