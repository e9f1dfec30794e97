"""One of the file's tables, with what is worked out for each of its rows."""

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values
from trainbudget_batch.results.totals import sums_by


def table_program(results: Results, name: str) -> Program:
    """Its leaves are the table's totals and the columns that some row fills. The other columns are null."""
    spec, rows = TABLES[name], _rows(results, name)
    blank = {field.name: None for field in spec.columns if field.name not in rows or rows[field.name].is_null().all()}
    # Alternatives are never summed, nor are the options that share a row.
    if spec.totals and (results.kind != "plan" or (results.options and _is_shared(results, name))):
        blank |= {total.name: None for total in spec.totals}
    leaves = (each.name for each in (*spec.columns, *spec.totals) if each.name not in blank)
    return Program(leaves, {**results.program.constants, **blank}, results.program.tables)


def _is_shared(results: Results, name: str) -> bool:
    return name == "pools" and results.pools["name"].is_duplicated().any()


def _rows(results: Results, name: str) -> pl.DataFrame:
    return results.program.tables[name] if name in results.program.tables else results.file.own_tables[name]


def table_rows(results: Results, name: str) -> pl.DataFrame:
    """The rows that formulas look up, with the table's totals over all valid scenarios, and its results."""
    spec, rows = TABLES[name], _rows(results, name)
    for total, (key, summed) in spec.totals.items():
        sums = sums_by(results.checked, key, {summed.name: (summed, False)})
        values = [sums.get(each, {}).get(summed.name) or 0.0 for each in rows[spec.key[0]]]
        rows = rows.with_columns(pl.Series(total.name, values, pl.Float64))
    return with_values(table_program(results, name), spec.results, rows) if spec.results else rows
