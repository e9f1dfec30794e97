"""How the formulas follow an edit to an invoice's amount, and the few such edits that they cannot follow."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.commitments import terms_of
from trainbudget_batch.ledger.coverage import is_of
from trainbudget_batch.ledger.entries import ACTUAL, INVOICE, PLANNED, REMAINING
from trainbudget_batch.ledger.invoices import SAME_AMOUNT, UNCLEAR_SHARE
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.tables import ACTUALS
from trainbudget_batch.model.time.scheduled import INVOICED, SHARE_NOT_INVOICED, SPENT
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.output.workbook.tables import Term

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option

# Each is a formula of an invoice's amount, and its pool's cash at once, commitment and days.
_AS_IT_WAS = "ROUND({0}/{1},9)+ROUND({2},4)"
_RENT = "({2}-{1})*30.4/{3}"
_IS_LIKE_IT = f"ABS({{0}}-{{1}})<={SAME_AMOUNT}*MAX({{0}},{{1}})"
_IS_RENT_OR_AS_IT_WAS = f"IF(OR({_IS_LIKE_IT},{{0}}>{_RENT}+{UNCLEAR_SHARE}*{{1}}),{_AS_IT_WAS},0)"
"""A month's invoice is plainly rent unless it may be the prepayment, or hold it. Only a run can tell the others."""
_MAY_BE_PURCHASE = "{0}>{1}/10"


def formulas_of_rows(sums: LiveSums) -> dict[str, dict[int, str]]:
    """For the columns of Scenarios that sum a line's entries, by position."""
    plan = sums.scenarios.results.plan
    if plan is None or not (plan.file.actuals or plan.ledger.lines["is_paid"].any()):
        return {}
    entries = plan.ledger.entries.join(sums.scenarios.frame.select("position"), on="position")
    invoiced = sums.expenses(entries.filter(source=INVOICE), "position")
    spent = sums.expenses(entries.filter(is_of(plan.ledger.lines.filter("in_priced_pool")), basis=ACTUAL), "position")
    if not all(invoiced.values()):
        # The as-of day falls within a month whose charges are summed in one row.
        sums.scenarios.tables.sheet(ACTUALS.name).is_followed = False
    # A recurring line keeps its plan for the time that its invoices do not cover.
    is_open = pl.col("priced_by").str.ends_with(f".{PLANNED}.expense")
    still_planned = sums.expenses(entries.filter(is_open, basis=REMAINING), "position")
    return {
        INVOICED.name: {position: formula for (position,), formula in invoiced.items() if formula},
        SPENT.name: {position: formula for (position,), formula in spent.items() if formula},
        SHARE_NOT_INVOICED.name: {
            position: f"IFERROR(({formula})/{sums.price('of_time', position).formula},0)"
            for (position,), formula in still_planned.items()
            if formula
        },
    }


def add_invoice_checks(sums: LiveSums) -> None:
    """Each check holds a formula to the value that it has as written."""
    for option in sums.scenarios.results.ranked:
        for condition, terms in _conditions(sums, option):
            now = condition.format(*(each.formula for each in terms))
            then = condition.format(*(literal(each.value) for each in terms))
            sums.scenarios.checks.flag(f"({now})<>({then})", "An edit changes the months that an invoice stands for")


def _conditions(sums: LiveSums, option: "Option") -> Iterator[tuple[str, list[Term]]]:
    """An amount decides which months an invoice stands for only where it is a refund, or a pool's prepayment."""
    recurring, tables = set(option.ledger.lines.filter("is_recurring")["position"]), sums.scenarios.tables
    priced = {each.name: each for each in option.pool_list if each.name in option.setting.terms}
    invoices = option.ledger.entries.filter(source=INVOICE).drop_nulls("priced_by").filter(pl.col("quantity") != 0)
    spans = invoices.group_by("priced_by", "position", "pool", maintain_order=True).agg(pl.max("end") - pl.min("start"))
    for priced_by, position, pool, days in spans.rows():
        amount = sums.price(priced_by)
        if tables.sheet(ACTUALS.name).frame["focus_billing_start"][int(priced_by.partition(":")[2])]:
            yield "{0}=0", [amount]
        elif position in recurring or pool:
            is_credit = position in recurring and sums.price("of_time", position).value < 0
            yield "{0}>0" if is_credit else "{0}<0", [amount]
        if pool in priced and (terms := terms_of(priced[pool], option.setting.terms[pool]))[pools.PAID_AT_ONCE.name]:
            # The sheet has the figures of one node for an automatic size, and follows no edit to them.
            figures = [
                Term.of(terms[each.name]) if terms[pools.IS_AUTO.name] else tables.of_pool(pool, each.name)
                for each in (pools.PAID_AT_ONCE, pools.COMMITTED_COST)
            ]
            of_rented = _IS_RENT_OR_AS_IT_WAS if days <= 31 else _AS_IT_WAS
            condition = _MAY_BE_PURCHASE if terms.get(pools.DEPRECIATION.name) else of_rented
            yield condition, [amount, *figures, Term.of(priced[pool].days)]
