"""What a user added to a written workbook's table that is not an input: sums below it, and figures over formulas."""

import polars as pl

from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document, Table
from trainbudget_batch.load.layout import TableLayout
from trainbudget_batch.load.sheet import Sheet
from trainbudget_batch.load.written import (
    WORKED_OUT_PREFIX,
    is_result_header,
    is_table_result,
    is_written_table,
    worked_out_header,
)
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.pool_rules import POOL_CHECK
from trainbudget_batch.model.pools import IS_PRICED
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.problems import problem

ROW_KIND_HEADER, SCENARIO_ROW = f"{WORKED_OUT_PREFIX}Kind of row", "scenario"
"""A column whose formula marks the rows that a workbook's totals count."""
INVALID_REMARK = "Invalid: see Problems. Mend the row, then run trainbudget on this workbook."
_MOST_NAMED = 20
_IS_AGGREGATE = r"(?i)^\s*(SUM|SUBTOTAL|AVERAGE)\(([^()]*,)?\$?[A-Z]+\$?\d*:[^()]*\)\s*$"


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


def warn_of_typed_results(table: Table, layout: TableLayout, document: Document) -> None:
    """A sheet with no formulas left is an export of values, in which nothing was typed over."""
    sheet = layout.sheet
    if sheet.formulas.is_empty() or sheet.is_sideways or not is_written_table(c.header for c in table.columns):
        return
    results = [column for column in table.columns if is_result_header(column.header)]
    # Nodes is a result of a scenario, and an input of a pool.
    if any(worked_out_header(each, "") in layout.headers.values() for each in (IS_PRICED, POOL_CHECK)):
        results = [column for column in table.columns if is_table_result(column.header, POOLS)]
    typed, has_formulas = [], False
    for column in results if table.height else []:
        live = sheet.formulas.filter(column=column.cells["column"][0])["row"]
        has_formulas |= not live.is_empty()
        is_typed = (pl.col("text") != INVALID_REMARK) & ~pl.col("row").is_in(live.implode())
        typed.append(column.cells.filter(is_typed).with_columns(header=pl.lit(column.header)))
    if not has_formulas:
        return
    cells = pl.concat(typed).sort("row", "column")
    named = cells.head(_MOST_NAMED)
    for at, (where, cell) in enumerate(zip(place_names(named), named.iter_rows(named=True), strict=True), 1):
        more = f" The same holds for {cells.height - at:,} more cells." if at == _MOST_NAMED < cells.height else ""
        message = (
            f"{cell['text'][:40]} was typed over a formula in {where}, under {cell['header']}. It is not read, so the "
            f"workbook's figures may differ from these. Change a yellow input instead.{more}"
        )
        document.problems.append(problem("warning", message, where=where, value=cell["text"]))
