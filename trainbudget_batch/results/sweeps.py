"""Scenarios at other values, and how far each doubtful input moves a total."""

from dataclasses import dataclass

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.model.fields import Field, Number
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.speed.leverage import CASE, PLAUSIBLE_PERCENT, leverage
from trainbudget_batch.results.batch import Results


@dataclass(frozen=True)
class Swing:
    field: Number
    ends: tuple[float, float]
    """The total at the low and at the high end of the input's range."""


def swept(results: Results, sweep: Sweep[Field], positions: pl.Series) -> pl.DataFrame:
    """The candidates of those of these scenarios that are valid."""
    calculation = SweepCalculation(results.program, sweep)
    rows = results.checked.rows(positions, {"invalid": results.checked.invalid}, calculation.needs)
    return calculation.run(rows.filter(~pl.col("invalid")))


def leverage_sweep(program: Program) -> tuple[list[Number], Sweep[Field]]:
    fields = [field for field in PLAUSIBLE_PERCENT if program.applies(field)]
    return fields, leverage(fields, (TOTAL_COST, TOTAL_GPU_HOURS))


def swings(results: Results, positions: pl.Series, measure: Field) -> list[Swing]:
    """Of the sum of `measure` over these scenarios. The widest comes first."""
    fields, sweep = leverage_sweep(results.program)
    # What a commitment absorbs rests on the schedule, so a sum of the rows would mislead.
    if not fields or (results.plan and results.has_priced_pools):
        return []
    cases = swept(results, sweep, positions).partition_by(CASE.name, maintain_order=True)
    sums = [float(case[measure.name].sum()) for case in cases]
    found = [Swing(field, ends) for field, ends in zip(fields, zip(sums[::2], sums[1::2], strict=True), strict=True)]
    moving = [each for each in found if abs(each.ends[1] - each.ends[0]) > 1e-9 * abs(each.ends[0])]
    return sorted(moving, key=lambda each: -abs(each.ends[1] - each.ends[0]))
