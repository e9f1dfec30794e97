"""A line of money alone that is paid in part. Its months change with its amounts, and not in proportion to them.

The ledger's entries hold for one share paid, so these take their place, and hold for any. `LiveSums` uses them only
where they give the ledger's own figures.
"""

import polars as pl

from trainbudget_batch.formula.tree import Variable, first_of, larger, smaller, when
from trainbudget_batch.ledger.budget import Budget
from trainbudget_batch.ledger.entries import ACTUAL, END, REMAINING, START, entries
from trainbudget_batch.ledger.lines import HAS_FINISHED, amount_column
from trainbudget_batch.model.money.charges import PAID
from trainbudget_batch.model.work.progress import LEFT_TO_PAY, SHARE_PAID

SHARE_DUE = Variable("kept.share_due")
"""The share of the line's days that have passed."""
_PAID = first_of(SHARE_PAID, 0)
_OVERDUE = LEFT_TO_PAY * when(SHARE_DUE < 1, larger(0, SHARE_DUE - _PAID) / (1 - smaller(SHARE_DUE, _PAID)), 1)
FIGURES = {"overdue": _OVERDUE, "not_due": LEFT_TO_PAY - _OVERDUE}
_WHOLE = "+".join(amount_column(PAID, basis, "expense") for basis in (ACTUAL, REMAINING))


def _spans(budget: Budget) -> pl.DataFrame:
    """The days of each such line, in every option."""
    plan = budget.option.plan
    lines = plan.ledger.lines.filter("is_paid", "is_money_only", ~HAS_FINISHED)
    lines = lines.filter(pl.col("share_paid") > 0) if plan.setting.as_of is None else lines
    assert plan.placing
    days = pl.concat(each.spans.select("name", "start", "end") for each in plan.placing.current.values())
    return lines.select("option", "position", "name", "team").join(days, on="name")


def shares_due(budget: Budget) -> pl.Expr:
    shares = _spans(budget).select("position", (((budget.option.as_of or 0) - START) / (END - START)).clip(0, 1))
    return pl.col("position").replace_strict(dict(shares.rows()), default=None, return_dtype=pl.Float64)


def priced_pieces(budget: Budget) -> pl.DataFrame:
    """The ledger's entries in months. One that is replaced keeps its expense as a check, and has no price."""
    option, today = budget.option, budget.option.as_of
    spans = _spans(budget).filter(option=option.name).with_columns(kind=pl.lit(PAID.kind), quantity=1.0)
    is_rest = (pl.col("kind") == PAID.kind) & (pl.col("basis") == REMAINING)
    over = option.ledger.lines.filter(HAS_FINISHED)["position"].implode()
    rows = option.ledger.entries.filter(pl.col("expense").ne_missing(0) | (pl.col("quantity") != 0))
    own = budget.in_months(rows.filter(~(is_rest & pl.col("position").is_in(over))))
    if today is None:
        # What was paid fills the months in order.
        whole = budget.in_months(entries(spans, basis=pl.lit(REMAINING), priced_by=pl.lit(_WHOLE))).sort("period")
        reached = pl.col("quantity").cum_sum().over("position")
        filled = pl.format("{}*paid_between:{}:{}", "priced_by", reached - pl.col("quantity"), reached)
        paid = whole.with_columns(priced_by=filled, quantity=1.0)
        parts = [whole, paid.with_columns(basis=pl.lit(ACTUAL)), paid.with_columns(quantity=-1.0)]
    else:
        overdue = entries(spans, start=today, end=today, priced_by=pl.lit("overdue"))
        ahead = entries(spans.filter(END > today), start=START.clip(lower_bound=today), priced_by=pl.lit("not_due"))
        parts = [budget.in_months(each.with_columns(basis=pl.lit(REMAINING))) for each in (overdue, ahead)]
    is_replaced = pl.col("position").is_in(spans["position"].implode()) & (is_rest | (today is None))
    is_replaced &= pl.col("kind") == PAID.kind
    return pl.concat([own.with_columns(pl.when(~is_replaced.fill_null(False)).then("priced_by")), *parts])
