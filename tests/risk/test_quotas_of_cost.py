"""The chance that a quota of cost holds. The pool commits $96,000, and 4.17 % more breaks the quota."""

import math
from statistics import NormalDist

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow
POOL = {"name": "c", "gpu": "H100", "gpu_count": 100, "days": 20, "price_per_gpu_hour": 2}
RUN = {"name": "r", "gpu_count": 10, "duration_days": 5}
NORMAL = NormalDist()


def plan(per, **pool):
    return {"start_date": "2027-01-01", "pools": [POOL | pool], "quotas": [{"cost": 100_000, "per": per}]}


def percent_below(factor, high):
    return 100 * NORMAL.cdf(math.log(factor) / math.log(high) * NORMAL.inv_cdf(0.9))


@pytest.mark.parametrize("per", [None, "month"])
def test_a_dearer_pool_breaks_it_however_idle(risk_of, per):
    risk = {"applies_to": "c", "field": "price_per_gpu_hour", "low": "-10%", "high": "+50%"}
    chance = risk_of([RUN], risk, **plan(per))["chance_of_fit_percent"]
    assert chance == pytest.approx(percent_below(100 / 96, 1.5), abs=0.1)


@pytest.mark.parametrize("per", [None, "month"])
def test_an_overrun_counts_only_where_it_takes_overflow(risk_of, per):
    """Each GPU above the pool's size costs $480, so eight are within the quota."""
    risk = {"field": "gpu_count", "low": 80, "high": 125}
    found = risk_of([RUN | {"gpu_count": 100}], risk, **plan(per, overflow_price_per_gpu_hour=4))
    assert found["chance_of_fit_percent"] == pytest.approx(percent_below(1.085, 1.25), abs=0.3)


def test_a_quota_in_euros_follows_the_drawn_rate(risk_of):
    money = {"currency": "USD", "rates": {"EUR": 1.1}, "quotas": [{"cost": "€10000"}]}
    row = RUN | {"duration_days": 20, "price_per_gpu_hour": "€2"}
    risk = {"applies_to": "EUR", "field": "rate", "low": 1, "high": 1.3}
    assert risk_of([row], risk, **money)["chance_of_fit_percent"] == 100


def test_the_headline_has_the_date_of_the_json(save):
    """At 80 % the run ends an hour into its thirteenth day."""
    risk = {"field": "duration_days", "low": 9, "high": 13.27}
    assert "ends by 2027-01-13" in tb.run(save([RUN | {"duration_days": 10}], risk, start_date="2027-01-01")).to_text()


YEAR = {"name": "c", "gpu": "H100", "gpu_count": 10, "term_months": 12, "price_per_gpu_hour": 2}


def quarterly(cost, *pools, **parts):
    return {"start_date": "2027-01-01", "pools": list(pools), "quotas": [{"cost": cost, "per": "quarter"}], **parts}


def test_a_dearer_ramp_costs_most_more_where_it_is_largest(risk_of):
    """The third quarter has 40 GPUs for 92 days, which cost $176,640, or $194,304 at a tenth more."""
    step = {"name": "c", "available_from": "2027-07-01", "gpu_count": 40}
    risk = {"applies_to": "c", "field": "price_per_gpu_hour", "chance_percent": 50, "value": "+10%"}
    assert risk_of([RUN], risk, **quarterly(192_000, YEAR, step))["chance_of_fit_percent"] == 50


def test_more_overflow_falls_in_the_quarter_of_its_run(risk_of):
    """The fourth quarter's rent is $44,160. The wide run's overflow costs $14,400, or twice that."""
    wide = {"name": "wide", "gpu_count": 20, "duration_days": 20, "earliest_date": "2027-10-01"}
    risk = {"applies_to": "wide", "field": "duration_days", "chance_percent": 50, "value": 40}
    found = risk_of([RUN, wide], risk, **quarterly(70_000, YEAR | {"overflow_price_per_gpu_hour": 3}))
    assert found["chance_of_fit_percent"] == 50


def test_a_closed_quarter_keeps_within_its_quota_in_euros_at_any_rate(risk_of):
    paid = [{"line": "c", "date": "2027-01-01", "until": "2027-03-31", "amount": "€43200"}]
    parts = {"currency": "USD", "rates": {"EUR": 1.1}, "actuals": paid}
    file = quarterly("€45000", YEAR | {"price_per_gpu_hour": "€2"}, **parts)
    risk = {"applies_to": "EUR", "field": "rate", "low": 1, "high": 1.3}
    assert risk_of([RUN], risk, options={"as_of": "2027-04-01"}, **file)["chance_of_fit_percent"] == 100


@pytest.mark.parametrize(
    ("cost", "fee", "chance"), [(100_000, 45_000, 50), (100_000, 25_001, 100), (92_000, 25_001, 0)]
)
def test_the_overflow_of_fixed_hours_stays_in_its_quarters(risk_of, cost, fee, chance):
    """The first quarter has $43,200 of rent, $24,703 of the overflow and a fee of $25,000."""
    days = {"earliest_date": "2027-01-01", "deadline_date": "2027-06-30"}
    rows = [{"name": "hours", "fixed_gpu_hours": 60_000, **days}, {"name": "fee", "fixed_cost": 25_000, **days}]
    rows[1]["deadline_date"] = "2027-01-31"
    risk = {"applies_to": "fee", "field": "fixed_cost", "chance_percent": 50, "value": fee}
    found = risk_of(rows, risk, **quarterly(cost, YEAR | {"overflow_price_per_gpu_hour": 3}))
    assert found["chance_of_fit_percent"] == chance


@pytest.mark.parametrize(("cost", "chance"), [(48_000, 100), (47_000, 50)])
def test_a_paid_prepayment_is_certain_in_every_quarter(risk_of, cost, chance):
    """A quarter of the rent is paid, so a tenth more makes the longest quarter $44,160 × 1.075 = $47,472."""
    paid = [{"line": "c", "date": "2027-01-01", "until": "2027-12-31", "amount": 43_800}]
    risk = {"applies_to": "c", "field": "price_per_gpu_hour", "chance_percent": 50, "value": "+10%"}
    file = quarterly(cost, YEAR | {"prepay_percent": 25}, actuals=paid)
    assert risk_of([RUN], risk, options={"as_of": "2027-01-10"}, **file)["chance_of_fit_percent"] == chance
