"""The long tables: each scenario at other MFUs, and at multiples of its budget."""

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.model.capacity import BUDGET_MULTIPLE, BUDGET_MULTIPLES
from trainbudget_batch.model.compute import MFU_PERCENT
from trainbudget_batch.model.registry import CAPACITY, SENSITIVITY, SENSITIVITY_MFUS

_MFU = pl.col(MFU_PERCENT.name)


def sensitivity(scenarios: pl.DataFrame, program: Program) -> pl.DataFrame:
    """`scenarios` has `position`, `name`, the MFU and the leaves that the table rests on. Fixed work gets no rows."""
    own = scenarios.drop_nulls(MFU_PERCENT.name).with_row_index("order")
    steps = own.drop(MFU_PERCENT.name).join(pl.DataFrame({MFU_PERCENT.name: SENSITIVITY_MFUS}), how="cross")
    between_steps = own.filter(~_MFU.round(9).is_in(SENSITIVITY_MFUS))
    rows = pl.concat([steps.select(own.columns), between_steps]).sort("order", _MFU)
    wanted = {field.key: field for field in SENSITIVITY}
    rows = Calculation(program.with_columns(MFU_PERCENT.name), wanted).add_to(rows)
    return rows.select("position", "name", _MFU, *wanted)


def capacity(scenarios: pl.DataFrame, program: Program) -> pl.DataFrame:
    multiples = pl.DataFrame({BUDGET_MULTIPLE.name: BUDGET_MULTIPLES})
    rows = scenarios.drop_nulls(MFU_PERCENT.name).join(multiples, how="cross", maintain_order="left_right")
    wanted = {field.key: field for field in CAPACITY}
    rows = Calculation(program.with_columns(BUDGET_MULTIPLE.name), wanted).add_to(rows)
    return rows.select("position", "name", pl.col(BUDGET_MULTIPLE.name).alias("budget_multiple"), *wanted)
