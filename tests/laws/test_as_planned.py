"""What goes just as it was planned changes no figure: not the days that pass, and not the invoices for them."""

import calendar
import random

import polars as pl
import pytest

import trainbudget_batch as tb
from tests.laws.figures import close
from tests.laws.plans import date

pytestmark = pytest.mark.slow
_OF_TIME = ["work", "monthly", "storage"]


@pytest.fixture
def approved(plan):
    """Contingency and fixed hours take other idle hours as the days pass, and a pool with invoices has a typed size."""
    plan.drop_progress()
    plan.file["start_date"] = date(0)
    plan.rows[:] = [row | {"contingency_percent": None} for row in plan.rows if "fixed_gpu_hours" not in row]
    plan.options.pop("enforce_quotas", None)
    if "automatic_size" in plan.features:
        plan.pools[0]["nodes"] = 4
    return tb.run(plan.file, **plan.options)


def by_month(batch, *bases):
    entries = batch.ledger.filter(pl.col("basis").is_in(bases), pl.col("kind").is_in(_OF_TIME)).drop_nulls("month")
    sums = entries.group_by("line", "kind", "month").agg(pl.sum("expense")).filter(pl.col("expense").abs() > 0.01)
    return {row[:3]: row[3] for row in sums.rows()}


def by(batch, key, *bases):
    sums = batch.ledger.filter(pl.col("basis").is_in(bases)).group_by(key).agg(pl.sum("expense"))
    return dict(sums.filter(pl.col("expense").abs() > 0.01).rows())


def month_end(month):
    return f"{month}-{calendar.monthrange(*map(int, month.split('-')))[1]}"


def test_days_that_pass_move_no_money(plan, approved):
    today = random.Random(str(plan.file)).randint(3, 60)
    later = tb.run(plan.file, **plan.options, from_=approved, as_of=today)
    assert later.moves.is_empty()
    assert later.totals["cost_at_completion"] == close(approved.totals["total_cost"])
    assert by_month(later, "actual", "remaining") == pytest.approx(by_month(approved, "planned"))


def test_invoices_of_the_planned_amounts_change_no_total(plan, approved):
    """A priced pool is invoiced for its lines' hours, and they for the rest. An owned pool has no invoice."""
    entries = approved.ledger.filter(basis="planned").filter(pl.col("month") <= "2027-02")
    of_pool = (pl.col("line").is_null() | (pl.col("kind") == "work")) & ("priced_pool" in plan.features)
    sums = entries.group_by("month", line=pl.when(~of_pool).then("line").otherwise("pool")).agg(pl.sum("cash"))
    sums = sums.filter(pl.col("cash").abs() > 0.01).sort("month", "line")
    invoices = [{"line": line, "date": month_end(month), "amount": cash} for month, line, cash in sums.rows()]
    # A prepayment that is invoiced with rent and overflow cannot be told from them, and is refused.
    terms = plan.pools[0].keys() if plan.pools else set()
    if "purchase_cost" in terms or {"prepay_percent", "overflow_price_per_gpu_hour"} <= terms:
        invoices = [each for each in invoices if each["line"] != "main"]
    later = tb.run(plan.file | {"actuals": invoices}, **plan.options, from_=approved, as_of="2027-03-01")
    assert later.totals["cost_at_completion"] == close(approved.totals["total_cost"])
    for key in ("line", "team", "gpu"):
        assert by(later, key, "actual", "remaining") == pytest.approx(by(approved, key, "planned"))
    assert later.scenarios["cost_at_completion"].to_list() == pytest.approx(approved.scenarios["total_cost"].to_list())
