"""Finds a figure that was typed over a formula of a written workbook."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.model.money.pools import IS_PRICED
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.read.files.document import Table
from trainbudget_batch.read.files.layout import TableLayout
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, is_result_header, is_table_result, worked_out_header

ROW_KIND_HEADER, SCENARIO_ROW = f"{WORKED_OUT_PREFIX}Kind of row", "scenario"
"""A column whose formula marks the rows that a workbook's totals count."""
INVALID_REMARK = "Invalid: see Problems. Mend the row, then run trainbudget on this workbook."
_OLD_POOL_CHECK = f"{WORKED_OUT_PREFIX}Check of the pool"
_TYPED_OVER = (
    "{} was typed over a formula under {}, which is a result. Copy the formula from another row or clear the cell, "
    "and put your figure in a yellow input, such as Fixed GPU-hours or Fixed cost."
)
# A figure may be typed as =500. trainbudget writes such formulas only in its working, and for what a search chose.
_IS_CONSTANT = pl.col("formula").str.contains(r"^[-+*/^%().,\d ]+$")
_IS_CONSTANT &= ~pl.col("header").str.contains(f"^{WORKED_OUT_PREFIX}|chosen")
_IS_TYPED_OVER = (pl.col("text") != INVALID_REMARK) & (pl.col("formula").is_null() | _IS_CONSTANT)


def may_be_totals(table: Table) -> pl.Series | bool:
    """The rows that the workbook does not mark as scenarios. One that takes every default has no typed number."""
    kinds = (column.cells["text"] for column in table.columns if column.header == ROW_KIND_HEADER)
    return next((~each.fill_null("").is_in([SCENARIO_ROW, f'="{SCENARIO_ROW}"']) for each in kinds), True)


def with_typed_results_as_faults(table: Table, layout: TableLayout) -> Table:
    """The sheet would use such a figure and a run would not, so its row has two meanings."""
    if layout.sheet.formulas.is_empty() or not table.is_written:
        return table
    # Nodes is a result of a scenario, and an input of a pool.
    is_pools = not {worked_out_header(IS_PRICED, ""), _OLD_POOL_CHECK}.isdisjoint(layout.headers.values())
    results = [
        layout.sheet.with_formulas(column.cells).with_columns(header=pl.lit(column.header))
        for column in table.columns
        if (is_table_result(column.header, POOLS) if is_pools else is_result_header(column.header))
    ]
    # A table with no formulas left is an export of values, in which nothing was typed over.
    if not any(cells["formula"].count() for cells in results):
        return table
    typed = pl.concat(cells.filter(_IS_TYPED_OVER) for cells in results).unique("row", keep="first")
    found = table.places.select("row").join(typed, on="row", how="left", maintain_order="left")
    faults = found.select(pl.format(_TYPED_OVER, pl.col("text").str.head(40), "header")).to_series()
    places = table.places.with_columns(column=found["column"].fill_null(table.places["column"]))
    return replace(table, places=places).with_faults(faults)
