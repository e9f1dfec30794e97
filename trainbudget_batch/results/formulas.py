"""The values of an output's own formulas, which a workbook saves beside them."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import SweepPlan
from trainbudget_batch.formula.to_polars import Calculation, render
from trainbudget_batch.formula.tree import Variable
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.results.batch import Results


def with_values(program: Program, variables: Iterable[Variable], rows: pl.DataFrame) -> pl.DataFrame:
    """The rows must hold the program's columns."""
    return Calculation(program, {each.name: each for each in variables}).add_to(rows)


def candidates(plan: SweepPlan, row: pl.DataFrame) -> pl.DataFrame:
    """A copy of the row for each value of the plan's one swept variable."""
    ((swept, values),) = plan.values.items()
    column = pl.Series(swept.name, [row.select(render(value, {})).item() for value in values], pl.Float64)
    return row[[0] * len(values)].with_columns(column)


def table_program(results: Results, name: str) -> Program:
    """Its leaves are the columns that some row fills. The other columns are null."""
    spec, rows = TABLES[name], _rows(results, name)
    blank = {field.name: None for field in spec.columns if field.name not in rows or rows[field.name].is_null().all()}
    leaves = (each.name for each in spec.columns if each.name not in blank)
    return Program(leaves, {**results.program.constants, **blank}, results.program.tables)


def _rows(results: Results, name: str) -> pl.DataFrame:
    return results.program.tables[name] if name in results.program.tables else results.file.own_tables[name]


def table_rows(results: Results, name: str) -> pl.DataFrame:
    """The rows that formulas look up, with the table's results."""
    spec, rows = TABLES[name], _rows(results, name)
    return with_values(table_program(results, name), spec.results, rows) if spec.results else rows
