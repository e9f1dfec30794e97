"""The edits to a table's sheet that the formulas cannot follow, or that a run would refuse."""

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.entries import INVOICE
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.costs import ON_DEMAND, PRICING
from trainbudget_batch.model.money.quotes import UNITS
from trainbudget_batch.model.tables import POOLS, PRICES, QUOTAS, RATES, RISKS
from trainbudget_batch.output.workbook.book import Page
from trainbudget_batch.output.workbook.checks import Checks, Effect
from trainbudget_batch.output.workbook.lookup_table import LookupTable
from trainbudget_batch.results.batch import Results

_REMARKS = ("note", "source", "vendor", "as_of")


def add_table_checks(checks: Checks, page: Page, table: LookupTable, results: Results, *, is_searched: bool) -> None:
    if table.spec is None:
        return
    sources = {column.source for column in table.columns} - set(_REMARKS)
    fields = [field for field in table.spec.columns if field.name in sources]
    prices = [field.name for field in fields if field.name in UNITS]
    followed = [field for field in fields if _is_followed(field, table, prices, results)]
    held = {field.name: Effect.WITHHELD for field in fields}
    held |= {field.name: Effect.OUTDATED if is_searched else Effect.EDITED for field in followed}
    checks.hold(page, table.frame, table.columns, held)
    if not followed:
        return
    for field in (each for each in followed if isinstance(each, Number)):
        cells = table.cells(field.name)
        checks.flag(
            _has_bad_number(field, cells), f"{field.label} in {page.name} is not a plain number within its range"
        )
        if field.display.is_money and results.has_priced_pools:
            # An amount of 0 has no entries, so its months are not known.
            rows = (table.frame[field.name].fill_null(0) != 0).arg_true() + 2
            differs = f"SUMPRODUCT(({cells}<>0)*ROW({cells})*ROW({cells}))<>{sum(row * row for row in rows)}"
            checks.flag(differs, f"{field.label} in {page.name} was filled in or emptied")
    if len(prices) > 1:
        given = "+".join(f'({table.cells(name)}<>"")' for name in prices)
        checks.flag(f"SUMPRODUCT(1*({given}>1))>0", f"A row of {page.name} has two prices")
    if table.spec is POOLS:
        checks.flag(f"COUNTA({page.name}!$1:$1)<>{len(table.columns)}", f"A column was added to {page.name} or deleted")
    elif table.spec.key and table.frame.height:
        checks.flag(_repeats_key(table, table.spec.key), f"A row added to {page.name} repeats one above it")


def _is_followed(field: Input, table: LookupTable, prices: list[str], results: Results) -> bool:
    """Whether the totals stay true after an edit to the column. They do not if only a run reads its table."""
    is_enforced = bool(results.plan and results.plan.setting.options.enforce_quotas)
    if table.spec in (QUOTAS, RISKS):
        return table.spec is RISKS or not is_enforced
    if table.spec in (POOLS, PRICES, RATES) and _prices_shape_the_plan(results):
        return False
    # The schedule weighs one overflow price against another.
    is_weighed = any(sum(pool.overflow_price is not None for pool in each.pool_list) > 1 for each in results.ranked)
    actuals = results.file.actuals
    if table.spec is RATES and (is_enforced or is_weighed or (actuals and (actuals.rows["rate"] != 1).any())):
        return False
    # Two prices in one row must agree, and the formulas read only the first.
    if prices and table.frame.select(pl.sum_horizontal(pl.col(prices).is_not_null()).gt(1).any()).item():
        return False
    if table.spec is not POOLS:
        return table.is_looked_up
    return field.display.is_money and not (is_weighed and field is pools.OVERFLOW_PRICE)


def _prices_shape_the_plan(results: Results) -> bool:
    """A pool's price picks an automatic size, and tells which of the pool's invoices is its prepayment."""
    if not results.plan:
        return False
    invoiced = results.plan.ledger.entries.filter(source=INVOICE)["pool"].drop_nulls().unique()
    terms = results.plan.setting.terms
    return bool(results.commitment_curve) or any(terms.get(pool, {}).get(pools.PAID_AT_ONCE.name) for pool in invoiced)


def _repeats_key(table: LookupTable, key: tuple[str, ...]) -> str:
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
