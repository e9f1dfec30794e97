"""A bare amount that is set for one row keeps the currency of the one that it replaces."""

import pytest
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow
MONEY = {"kind": "plan", "currency": "USD", "rates": {"EUR": 1.2, "GBP": 1.5}}
HOURS = {"name": "a", "fixed_gpu_hours": 1_000}
OFFERS = [{"name": "Nordic", "price_per_gpu_hour": "€2"}, {"name": "US", "price_per_gpu_hour": 2.5}]


@pytest.mark.parametrize("format", [None, "xlsx", "json"])
@pytest.mark.parametrize(
    ("own", "cost"),
    [
        ({}, 3_600),
        ({"price_per_gpu_hour": 2}, 3_000),
        ({"price_per_gpu_hour": "£2"}, 4_500),
        ({"currency": "GBP"}, 4_500),
    ],
)
def test_the_replaced_amount_may_be_a_default(own, cost, format):
    source = MONEY | {"defaults": {"price_per_gpu_hour": "€2"}, "scenarios": [HOURS | own]}
    source = tb.run(source).write(f"plan.{format}") if format else source
    assert tb.run(source, set={"a.price_per_gpu_hour": 3}).totals["total_cost"] == approx(cost)


@pytest.mark.parametrize("offers", [OFFERS, OFFERS[::-1]])
def test_each_option_keeps_its_own_currency(offers):
    plan = MONEY | {"compare_by": "offer", "grid": {"offer": offers}, "scenarios": [HOURS]}
    rows = tb.run(plan, set={"a.price_per_gpu_hour": 3}).scenarios
    assert dict(rows.select("name", "total_cost").rows()) == approx({"a, Nordic": 3_600, "a, US": 3_000})
