"""How the formulas follow an edit to an invoice's amount, and the edits of which only a run can tell the meaning."""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.coverage import is_of
from trainbudget_batch.ledger.entries import ACTUAL, END, INVOICE, PLANNED, REMAINING, ROW_OF_INVOICE, START
from trainbudget_batch.model.money.pools import PAID_AT_ONCE
from trainbudget_batch.model.tables import ACTUALS
from trainbudget_batch.model.time.scheduled import INVOICED, SHARE_NOT_INVOICED, SPENT
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.output.workbook.tables import Term

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option

# Formulas of an amount, a whole and a share. Each stays the same while the amount is such a share of the whole.
_AT_LEAST, _AT_MOST = (f"IFERROR(ROUND({end}({{0}}/({{1}}),{{2}}),9),0)" for end in ("MIN", "MAX"))


def formulas_of_rows(sums: LiveSums) -> dict[str, dict[int, str]]:
    """For the columns of Scenarios that sum a line's entries, by position."""
    plan = sums.scenarios.results.plan
    assert plan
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
            sums.scenarios.checks.flag(f"({now})<>({then})", "Only a run can tell what an invoice now pays for")


def _conditions(sums: LiveSums, option: "Option") -> Iterator[tuple[str, list[Term]]]:
    """A run weighs some invoices against the plan. An edit is followed only where their meaning is beyond doubt."""
    recurring, tables = set(option.ledger.lines.filter("is_recurring")["position"]), sums.scenarios.tables
    plan_of = cache(partial(_plan_and_months, sums, option))
    invoices = option.ledger.entries.filter(source=INVOICE).drop_nulls("priced_by").filter(pl.col("quantity") != 0)
    by_invoice = invoices.group_by("priced_by", "position", "pool", row=ROW_OF_INVOICE, maintain_order=True)
    spans = by_invoice.agg(START.min(), END.max())
    month = pl.Series(option.calendar.month_at(spans["start"])).floor()
    spans = spans.with_columns(month=month).with_columns(count=pl.len().over("position", "pool", "month"))
    for priced_by, position, pool, row, start, end, month, count in spans.rows():
        amount = sums.price(priced_by)
        if position is not None and (typed := sums.price("typed_as_spent", position)).formula != "0":
            yield _AT_LEAST, [amount, typed, Term.of(1)]
        if tables.sheet(ACTUALS.name).frame["focus_billing_start"][row]:
            yield "{0}=0", [amount]
        elif position in recurring or pool:
            plan, first, last = plan_of(position, pool)
            # A refund stands for no month.
            yield "{0}>0" if plan.value < 0 else "{0}<0", [amount]
            months = min(math.ceil(option.calendar.month_at(end)), last) - max(month, first)
            share = months / (last - first) if last > first else 0
            # Less than the plan for its time may be a deposit, and more may be a whole month's, or hold a prepayment.
            if end > min(option.as_of or 0, start + 31):
                yield _AT_LEAST, [amount, plan, Term.of(share)]
            is_prepaid = option.setting.terms.get(pool, {}).get(PAID_AT_ONCE.name)
            if is_prepaid or month < first:
                yield _AT_MOST, [amount, plan, Term.of(share / count)]
            if is_prepaid:
                yield _AT_MOST, [amount, tables.of_pool(pool, PAID_AT_ONCE.name), Term.of(0.5)]


def _plan_and_months(sums: LiveSums, option: "Option", position: int | None, pool: str) -> tuple[Term, float, float]:
    """The planned cost of a recurring line, or else of a pool, and when it starts and ends."""
    if position is None:
        days = option.ledger.entries.filter(basis=PLANNED, pool=pool)
        formula, cost = sums.expenses(days, "pool").get((pool,)), math.fsum(days["expense"].drop_nulls())
        plan = Term(sums.scenarios.checks.working("The plan of a pool", cost, formula), cost)
    else:
        assert option.timetable
        days = option.timetable.spans.join(option.ledger.lines.filter(position=position), "name", "semi")
        plan = sums.price("of_time", position)
    first, last = option.calendar.month_at(days.select(START.min(), END.max()).fill_null(0).row(0))
    return plan, float(first), float(last)
