"""Plans that have gone just as planned, in ways that could be taken for something else."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow
PLAN = {"kind": "plan", "start_date": "2027-01-01"}
POOL = {"name": "main", "gpu": "H100", "gpu_count": 8}
RUNS = {"name": "a", "gpu_count": 8, "duration_days": 20, "started": "2027-01-01"}
RENT = {"line": "main", "date": "2027-01-01", "amount": 19_200, "until": "2027-03-31"}


@pytest.mark.parametrize("day", ["2027-01-01", "2027-01-10"])
@pytest.mark.parametrize(("amount", "cost"), [(19_200, 96_000), (300, 96_300)])
def test_a_quarters_rent_is_no_prepayment_of_the_same_amount(day, amount, cost):
    pool = POOL | {"term_months": 12, "price_per_gpu_month": 1_000, "prepay_percent": 20}
    rows = [{"name": "held", "gpu_count": 8, "start": "2027-03-01", "end": "2027-03-10"}]
    actuals = [RENT, {"line": "main", "date": day, "amount": amount}]
    totals = tb.run(PLAN | {"pools": [pool], "scenarios": rows, "actuals": actuals}).totals
    assert totals["cost_at_completion"] == pytest.approx(cost)


def test_runs_that_go_in_turn_store_no_longer_than_planned():
    row = RUNS | {
        "runs": 3,
        "percent_done": 50,
        "spent_gpu_hours": 5_760,
        "price_per_gpu_hour": 1,
        "storage_gb": 50_000,
    }
    batch = tb.run(PLAN | {"pools": [POOL | {"days": 200}], "scenarios": [row]}, as_of="2027-01-31")
    assert batch.totals["cost_at_completion"] == pytest.approx(11_520 + 1_000)


def test_runs_that_go_in_turn_may_report_the_hours_of_the_as_of_day():
    pool = POOL | {"days": 60, "price_per_gpu_hour": 1, "overflow_price_per_gpu_hour": 3}
    row = RUNS | {"runs": 2, "percent_done": 25, "spent_gpu_hours": 1_920}
    batch = tb.run(PLAN | {"pools": [pool], "scenarios": [row]}, as_of="2027-01-10")
    assert batch.totals["cost_at_completion"] == pytest.approx(8 * 24 * 60)


@pytest.mark.parametrize(
    ("rents", "cost"),
    [
        ([{"amount": 22_080, "until": "2027-03-31"}], 96_000),
        ([{"amount": 3_680}, {"amount": 3_680}], 96_000),
        ([{"amount": 7_360}, {"amount": -4_000}], 92_000),
        ([{"amount": 3_000}], 91_640),
    ],
)
def test_an_invoice_like_a_months_rent_is_the_prepayment_where_others_pay_that_rent(rents, cost):
    """8 % of $96,000 is $7,680, which leaves $7,360 a month."""
    pool = POOL | {"term_months": 12, "price_per_gpu_month": 1_000, "prepay_percent": 8}
    rows = [{"name": "held", "gpu_count": 8, "start": "2027-03-01", "end": "2027-03-10"}]
    invoices = enumerate([{"amount": 7_680}, *rents], 1)
    actuals = [{"line": "main", "date": f"2027-01-0{day}", **each} for day, each in invoices]
    totals = tb.run(PLAN | {"pools": [pool], "scenarios": rows, "actuals": actuals}).totals
    assert totals["cost_at_completion"] == pytest.approx(cost)
