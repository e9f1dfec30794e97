"""Scenarios at other values."""

import polars as pl

from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.model.fields import Field
from trainbudget_batch.results.batch import Results


def swept(results: Results, sweep: Sweep[Field], positions: pl.Series) -> pl.DataFrame:
    """The candidates of those of these scenarios that are valid."""
    calculation = SweepCalculation(results.program, sweep)
    rows = results.checked.rows(positions, {"invalid": results.checked.invalid}, calculation.needs)
    return calculation.run(rows.filter(~pl.col("invalid")))
