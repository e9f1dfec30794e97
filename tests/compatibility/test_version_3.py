"""The files in version_3 were written by the third release, and are never written again. Every release reads them.

The pool costs €1.60 × 1.25 = 2 a GPU-hour, for 8 GPUs in January and February and 16 in March. It has room for base at
any likely speed, so only the licence's risk moves the cost.
"""

import json
from pathlib import Path

import pytest

import trainbudget_batch as tb
from tests.compatibility.json_keys import paths

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("version_3")
POOL = 2 * 24 * (8 * 59 + 16 * 31)
PLANNED = POOL + 3 * 1000 + 4000 * 1.25 - 600
SPENT = 11_904 + 1200 + 300
VARIANCE = (1200 - 1000) + 300
CREDITS = 2 * 10 * 24 * 80


@pytest.mark.parametrize("name", ["budget.yaml", "approved.json"])
def test_a_stored_budget_keeps_its_ramp_rates_and_risks(name):
    batch = tb.run(STORED / name)
    assert batch.totals["total_cost"] == pytest.approx(PLANNED)
    assert batch.risk["total_cost"]["p80"] == pytest.approx(PLANNED + 2500)
    assert batch.risk["total_gpu_hours"]["p90"] == pytest.approx(3000 * 50 / 45, rel=1e-3)


@pytest.mark.parametrize("name", ["reforecast.xlsx", "reforecast.json"])
def test_a_stored_reforecast_keeps_its_invoices_and_counts_them_once(name):
    for again in ([], [STORED / "invoices.csv"]):
        totals = tb.run(STORED / name, actuals=again).totals
        found = totals["total_cost"], totals["spent_cost"], totals["cost_at_completion"]
        assert found == pytest.approx((PLANNED, SPENT, PLANNED + VARIANCE))


def test_a_stored_approval_is_the_budget_of_a_later_plan():
    later = tb.run(STORED / "budget.yaml", from_=STORED / "approved.json", set={"storage.monthly_cost": 2000})
    assert later.spend["planned_expense"].sum() == pytest.approx(PLANNED)
    assert later.spend["expense"].sum() == pytest.approx(PLANNED + 3 * 1000)


def test_a_stored_policy_keeps_its_confidence():
    assert PLANNED < 55_000 < PLANNED + 2500
    assert len(tb.run(STORED / "budget.yaml", policy=STORED / "policy.yaml").violations) == 1


@pytest.mark.parametrize("name", ["grant.yaml", "written.xlsx", "written.json"])
def test_a_stored_grant_keeps_its_centre_and_quota(name):
    batch = tb.run(STORED / name)
    assert batch.scenarios.select("billed_units", "elapsed_days").row(0) == pytest.approx((CREDITS, 10 + 10 / 2))
    assert batch.fits
    assert not tb.run(STORED / name, set={"quotas.units": CREDITS - 1}).fits


@pytest.mark.parametrize("name", ["written.csv", "written.parquet"])
def test_a_stored_table_keeps_its_scenarios(name):
    assert tb.run(STORED / name).scenarios["total_cost"].to_list() == pytest.approx([2 * 8 * 31 * 24, 3 * 1000])


def test_no_key_of_the_json_is_gone():
    april = tb.run(STORED / "budget.yaml", from_=STORED / "approved.json", actuals=[STORED / "invoices.csv"])
    for name, found in (("reforecast.json", april), ("written.json", tb.run(STORED / "grant.yaml"))):
        assert paths(json.loads((STORED / name).read_bytes())) <= paths(json.loads(found.to_json()))
