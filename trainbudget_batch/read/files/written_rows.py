"""What a user added to a written workbook's table that is not an input: sums below it, and figures over formulas."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.money.pools import IS_PRICED
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Column, Document, Table
from trainbudget_batch.read.files.layout import TableLayout
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, is_result_header, is_table_result, worked_out_header

ROW_KIND_HEADER, SCENARIO_ROW = f"{WORKED_OUT_PREFIX}Kind of row", "scenario"
"""A column whose formula marks the rows that a workbook's totals count."""
INVALID_REMARK = "Invalid: see Problems. Mend the row, then run trainbudget on this workbook."
_OLD_POOL_CHECK = f"{WORKED_OUT_PREFIX}Check of the pool"
_IS_AGGREGATE = r"(?i)^\s*(SUM|SUBTOTAL|AVERAGE)\(([^()]*,)?\$?[A-Z]+\$?\d*:[^()]*\)\s*$"
_TYPED_OVER = (
    "{} was typed over a formula under {}, which is a result. Copy the formula from another row or clear the cell, "
    "and put your figure in a yellow input, such as Fixed GPU-hours or Fixed cost."
)
# A figure may be typed as =500. trainbudget writes such formulas only in its working, and for what a search chose.
_IS_CONSTANT = pl.col("formula").str.contains(r"^[-+*/^%().,\d ]+$")
_IS_CONSTANT &= ~pl.col("header").str.contains(f"^{WORKED_OUT_PREFIX}|chosen")
_IS_TYPED_OVER = (pl.col("text") != INVALID_REMARK) & (pl.col("formula").is_null() | _IS_CONSTANT)


def are_sums(table: Table, sheet: Sheet, fields: dict[str, Input]) -> pl.Series:
    """The rows that a user added to total the others: each has a plain SUM, and no typed input but its name."""
    is_sum = pl.col("formula").str.contains(_IS_AGGREGATE)
    found = table.places["row"].is_in(sheet.formulas.filter(is_sum)["row"].implode())
    if found.any():
        for at, field in fields.items():
            cells = table.columns[int(at)].cells
            live = sheet.formulas.filter(column=cells["column"][0])["row"].implode()
            is_filled = cells["text"].is_not_null() & ~cells["row"].is_in(live)
            found &= ~is_filled | (field is NAME)
        # A scenario that follows the defaults in everything has no typed input either.
        for column in (each for each in table.columns if each.header == ROW_KIND_HEADER):
            found &= ~column.cells["text"].is_in([SCENARIO_ROW, f'="{SCENARIO_ROW}"']).fill_null(False)
    return found


def with_typed_results_as_faults(table: Table, layout: TableLayout, document: Document, is_scenarios: bool) -> Table:
    """The sheet would use a figure that was typed over a formula and a run would not, so its row has two meanings."""
    sheet = layout.sheet
    if sheet.formulas.is_empty() or sheet.is_sideways or not table.is_written:
        return table
    results = [column for column in table.columns if table.height and is_result_header(column.header)]
    # Nodes is a result of a scenario, and an input of a pool.
    if worked_out_header(IS_PRICED, "") in layout.headers.values() or _OLD_POOL_CHECK in layout.headers.values():
        results = [column for column in table.columns if table.height and is_table_result(column.header, POOLS)]
    cells = [_with_formulas(column, sheet) for column in results]
    # A table with no formulas left is an export of values, in which nothing was typed over.
    if all(each["formula"].is_null().all() for each in cells):
        return table
    typed = pl.concat(each.filter(_IS_TYPED_OVER) for each in cells).unique("row", keep="first", maintain_order=True)
    if typed.is_empty():
        return table
    typed = typed.select("row", "column", fault=pl.format(_TYPED_OVER, pl.col("text").str.head(40), "header"))
    found = table.places.select("row").join(typed, on="row", how="left", maintain_order="left")
    places = table.places.with_columns(column=found["column"].fill_null(table.places["column"]))
    if not is_scenarios:
        at = found["fault"].is_not_null().arg_true()[0]
        raise document.error(found["fault"][at], place_names(places)[at])
    return replace(table, places=places, faults=found["fault"])


def _with_formulas(column: Column, sheet: Sheet) -> pl.DataFrame:
    formulas = sheet.formulas.filter(column=column.cells["column"][0]).select("row", "formula")
    return column.cells.join(formulas, on="row", how="left").with_columns(header=pl.lit(column.header))
