"""The edits to a table's sheet that the formulas cannot follow, or that a run would refuse."""

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.costs import ON_DEMAND, PRICING
from trainbudget_batch.model.money.quotes import UNITS
from trainbudget_batch.model.tables import ACTUALS, POOLS, PRICES, QUOTAS, RAMPS, RATES, RISKS
from trainbudget_batch.output.workbook.checks import Checks, Effect, strike_out_results
from trainbudget_batch.output.workbook.posting import money_binds
from trainbudget_batch.output.workbook.table import TablePage
from trainbudget_batch.output.workbook.tables import TableSheet
from trainbudget_batch.results.batch import Results

_REMARKS = ("note", "source", "vendor", "as_of")


def add_table_checks(checks: Checks, table: TableSheet, page: TablePage, results: Results) -> None:
    if table.spec is None:
        return
    strike_out_results(page)
    fields = [field for field in table.spec.columns if field.name in table.columns and field.name not in _REMARKS]
    prices = [field.name for field in fields if field.name in UNITS]
    # Two prices in one row must agree, and the formulas read only the first.
    has_two = bool(prices) and table.frame.select(pl.sum_horizontal(pl.col(prices).is_not_null()).gt(1).any()).item()
    followed = [field for field in fields if not has_two and _is_followed(field, table, results)]
    checks.hold(page, {each.name: Effect.TABLE_EDITED if each in followed else Effect.WITHHELD for each in fields})
    if not followed:
        return
    for field in (each for each in followed if isinstance(each, Number)):
        cells, place = table.cells(field.name), f"{field.label} in {page.name}"
        checks.flag(_has_bad_number(field, cells), f"{place} is not a plain number within its range")
        if table.spec is ACTUALS:
            checks.flag(f"COUNT({cells})<>{table.frame.height}", f"{place} was filled in or emptied")
        elif field.display.is_money and results.has_priced_pools:
            # A pool's amount of 0 has no entries, so its months are not known.
            rows = (table.frame[field.name].fill_null(0) != 0).arg_true() + 2
            differs = f"SUMPRODUCT(({cells}<>0)*ROW({cells})*ROW({cells}))<>{sum(row * row for row in rows)}"
            checks.flag(differs, f"{place} was filled in or emptied")
    if len(prices) > 1:
        given = "+".join(f'({table.cells(name)}<>"")' for name in prices)
        checks.flag(f"SUMPRODUCT(1*({given}>1))>0", f"A row of {page.name} has two prices")
    if table.spec is not POOLS and table.spec.key and table.frame.height:
        checks.flag(_repeats_key(table, table.spec.key), f"A row added to {page.name} repeats one above it")


def _is_followed(field: Input, table: TableSheet, results: Results) -> bool:
    """Whether the totals stay true after an edit to the column. They do not if only a run reads its table."""
    if table.spec in (QUOTAS, RISKS):
        return table.spec is RISKS or not (results.plan and results.plan.setting.options.enforce_quotas)
    # Money decides what a quota holds back, and a price picks an automatic size.
    if money_binds(results) or (table.spec in (POOLS, RAMPS, PRICES, RATES) and results.commitment_curve.height):
        return False
    if table.spec is ACTUALS:
        return table.is_followed and field.name == "amount"
    # The schedule weighs one overflow price against another.
    is_weighed = any(sum(pool.overflow_price is not None for pool in each.pool_list) > 1 for each in results.ranked)
    if table.spec in (POOLS, RAMPS):
        return field.display.is_money and not (is_weighed and field is pools.OVERFLOW_PRICE)
    return table.is_followed and not (table.spec is RATES and is_weighed)


def _repeats_key(table: TableSheet, key: tuple[str, ...]) -> str:
    """A lookup would keep to the first row, where a run refuses the table."""
    last = table.frame.height + 1
    added = {name: table.cells(name, last + 1) for name in key}
    is_added = f'({added[key[0]]}<>"")'
    if pricing := added.get(PRICING.name):
        added[PRICING.name] += f'&REPT("{ON_DEMAND}",{pricing}="")'
    pairs = ",".join(f"{table.cells(name, 2, last)},{added[name]}" for name in key)
    return f"SUMPRODUCT({is_added}*COUNTIFS({pairs}))>0"


def _has_bad_number(field: Number, cells: str) -> str:
    """Formulas would take text for a blank and use a number out of range, where trainbudget does neither."""
    accepted = f"ISNUMBER({cells})*({cells}>={literal(float(field.low))})*({cells}<={literal(float(field.high))})"
    faults = f'SUMPRODUCT(({cells}<>"")*(1-{accepted}))'
    if field.display is Display.WHOLE:
        faults += f"+SUMPRODUCT(ABS({cells}-INT({cells})))"
    return f"{faults}>0"
