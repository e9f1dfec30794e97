"""A column that prices electricity, storage or egress is read, or refused. 8 GPUs for 10 days at $2 cost $3,840."""

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import refusal, run_text

pytestmark = pytest.mark.slow


def line(headers, cells):
    return f"Line item,GPUs,$/GPU-hr,Start,End,{headers}\nA,8,2,2027-01-01,2027-01-10,{cells}\n"


@pytest.mark.parametrize(
    ("header", "price"),
    [
        ("Electricity ($/MWh)", 100),
        ("Electricity (cents/kWh)", 10),
        ("Electricity price (c/kWh)", 10),
        ("Power price ($/kWh)", 0.1),
    ],
)
def test_a_price_of_a_kwh_is_that_of_electricity(header, price):
    assert run_text(line(f"Power (W),{header}", f"500,{price}")).totals["total_cost"] == pytest.approx(3_840 + 96)


@pytest.mark.parametrize(
    ("beside", "header", "field"),
    [
        ("Power (W)", "Electricity tariff", "electricity_price_per_kwh"),
        ("Egress (TB)", "Egress rate", "egress_price_per_gb"),
        ("Egress (TB)", "$/GB", "egress_price_per_gb"),
        ("Storage (TB)", "Storage rate", "storage_price_per_gb_month"),
        ("Storage (TB)", "Retention (months)", "storage_months"),
        ("Priority", "Egress (TB/month)", "egress_gb"),
        ("Priority", "Rebate %", "discount_percent"),
        ("Priority", "Overhead (%)", "contingency_percent"),
    ],
)
def test_a_column_that_may_change_the_total_is_refused(beside, header, field):
    assert field in refusal(run_text, line(f"{beside},{header}", "100,12"))


def test_a_retention_beside_no_storage_is_a_label():
    assert run_text(line("Retention", 12)).totals["total_cost"] == 3_840


@pytest.mark.parametrize(("change", "cost"), [({"runs*": 2}, 7_680), ({"contingency_percent+": 10}, 4_224)])
def test_a_change_for_all_passes_a_line_of_money_by(change, cost):
    rows = [{"name": "A", "gpu_count": 8, "duration_days": 10, "price_per_gpu_hour": 2}, {"fixed_cost": 1_000}]
    batch = tb.run(rows, set=change)
    assert (batch.totals["total_cost"], batch.problems.height) == (pytest.approx(cost + 1_000), 0)
