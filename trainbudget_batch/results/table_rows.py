"""One of the file's tables, with what is worked out for each of its rows."""

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values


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
