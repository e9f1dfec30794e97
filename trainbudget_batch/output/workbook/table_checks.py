"""The edits to a table's sheet that the formulas cannot follow, or that a run would refuse."""

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number
from trainbudget_batch.model.money.costs import ON_DEMAND, PRICING
from trainbudget_batch.model.money.pool_rules import POOL_CHECK
from trainbudget_batch.model.money.quotes import UNITS
from trainbudget_batch.model.tables import LADDER, OUTAGES, POOLS, PRICES, QUOTAS, USAGE
from trainbudget_batch.output.workbook.checks import OUTDATED, UNSOUND, Checks
from trainbudget_batch.output.workbook.lookup_table import LookupTable

_READ_BY_A_RUN = (OUTAGES, USAGE, LADDER)
"""No formula reads these sheets: the workbook holds what a run made of them."""
_FIXED_IN_A_POOL = ("name", "gpu", "start_date", "available_from")
_UNDER_OUTAGES = ("gpu_count", "nodes", "spare_gpus", "gpus_per_node", "days", "term_months")
"""What an outage takes from a pool rests on these."""
_REMARKS = ("note", "source", "vendor", "as_of")


def add_table_checks(checks: Checks, table: LookupTable, *, is_searched: bool, has_outages: bool) -> None:
    spec = table.spec
    if spec is None or spec is QUOTAS:
        return
    sources = {column.source for column in table.columns} - set(_REMARKS)
    fields = [field for field in spec.columns if field.name in sources]
    prices = [field.name for field in fields if field.name in UNITS] if spec is PRICES else []
    unfollowed = _unfollowed(table, [field.name for field in fields], prices, has_outages)
    held = dict.fromkeys((field.name for field in fields if is_searched), OUTDATED)
    checks.hold(table.sheet, table.frame, table.columns, held | dict.fromkeys(unfollowed, UNSOUND))
    for field in (each for each in fields if isinstance(each, Number) and each.name not in unfollowed):
        bad = _has_bad_number(field, table.cells(field.name))
        checks.flag(bad, f"{field.label} in {table.sheet} is not a plain number within its range")
    if len(prices) > 1 and not unfollowed:
        given = "+".join(f'({table.cells(name)}<>"")' for name in prices)
        checks.flag(f"SUMPRODUCT(1*({given}>1))>0", f"A row of {table.sheet} has two prices")
    if spec is POOLS:
        checks.hold_headers(table.sheet, len(table.columns))
    elif spec.key and table.frame.height:
        checks.flag(_repeats_key(table, spec.key), f"A row added to {table.sheet} repeats one above it")
    if POOL_CHECK in table.steps:
        invalid = f'COUNTIF({table.cells(POOL_CHECK.name)},"INVALID")>0'
        checks.flag(invalid, f"An edit has made a row of {table.sheet} invalid")


def _unfollowed(table: LookupTable, names: list[str], prices: list[str], has_outages: bool) -> list[str]:
    """The columns whose edits move a run's figures, and not the workbook's."""
    if table.spec is POOLS:
        fixed = _FIXED_IN_A_POOL + (_UNDER_OUTAGES if has_outages else ())
        # The formulas have folded a blank column away.
        return [name for name in names if name in fixed or not table.frame[name].count()]
    # Two prices in one row must agree, and the formulas read only the first.
    if prices and table.frame.select(pl.sum_horizontal(pl.col(prices).is_not_null()).gt(1).any()).item():
        return prices
    return names if table.spec in _READ_BY_A_RUN else []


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
