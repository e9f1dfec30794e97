"""The values of an output's own formulas, which a workbook saves beside them."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import SweepPlan
from trainbudget_batch.formula.to_polars import Calculation, render
from trainbudget_batch.formula.tree import Variable


def with_values(program: Program, variables: Iterable[Variable], rows: pl.DataFrame) -> pl.DataFrame:
    """The rows must hold the program's columns."""
    return Calculation(program, {each.name: each for each in variables}).add_to(rows)


def candidates(plan: SweepPlan, row: pl.DataFrame) -> pl.DataFrame:
    """A copy of the row for each value of the plan's one swept variable."""
    ((swept, values),) = plan.values.items()
    column = pl.Series(swept.name, [row.select(render(value, {})).item() for value in values], pl.Float64)
    return row[[0] * len(values)].with_columns(column)
