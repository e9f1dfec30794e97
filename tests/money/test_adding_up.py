"""However a plan is cut, the pieces add up to its total."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

amounts = st.integers(1, 40)
terms = st.one_of(
    st.fixed_dictionaries({"price_per_gpu_hour": st.integers(0, 5)}, optional={"prepay_percent": st.integers(2, 100)}),
    st.fixed_dictionaries({"price_per_node_month": st.integers(1, 20_000)}),
    st.fixed_dictionaries(
        {"purchase_cost": st.integers(1, 10**7), "life_years": st.integers(2, 6)},
        optional={"running_cost_per_month": st.integers(0, 10**5)},
    ),
)
pools = st.tuples(
    terms,
    st.sampled_from([{"days": 45}, {"days": 400}, {"term_months": 2}, {"term_months": 13}]),
    st.fixed_dictionaries(
        {"nodes": st.integers(2, 8)},
        optional={"spare_gpus": st.integers(0, 8), "overflow_price_per_gpu_hour": st.integers(0, 9)},
    ),
).map(lambda parts: {"name": "priced", "gpu": "H100", "gpus_per_node": 8} | parts[0] | parts[1] | parts[2])
extras = {
    "contingency_percent": st.integers(2, 50),
    "storage_gb": st.integers(0, 10**5),
    "egress_gb": amounts,
    "fixed_cost": amounts,
    "earliest_day": amounts,
    "runs": st.integers(1, 3),
    "team": st.sampled_from("ab"),
}
work = st.one_of(
    st.fixed_dictionaries({"gpu_count": st.integers(1, 80), "duration_days": amounts}),
    st.fixed_dictionaries({"gpu_count": st.just(16), "parameters_b": st.just(1), "tokens_b": st.integers(10, 900)}),
    st.fixed_dictionaries({"fixed_gpu_hours": st.integers(1, 10**5)}),
)
places = st.sampled_from([{"gpu": "H100"}, {"gpu": "A100", "price_per_gpu_hour": 1.5, "discount_percent": 10}])
scenarios = st.one_of(
    st.tuples(work, places, st.fixed_dictionaries({}, optional=extras)).map(lambda p: p[0] | p[1] | p[2]),
    st.fixed_dictionaries(
        {"gpu": st.just("A100"), "price_per_gpu_month": st.just(900), "gpu_count": st.just(8), "duration_days": amounts}
    ),
    st.fixed_dictionaries({"fixed_cost": amounts}, optional={"deadline_days": amounts}),
)
plans = st.fixed_dictionaries(
    {
        "kind": st.just("plan"),
        "pools": pools.map(lambda pool: [pool, {"name": "cloud", "gpu": "A100", "gpu_count": 64, "days": 90}]),
        "scenarios": st.lists(scenarios, min_size=1, max_size=5).map(
            lambda rows: [{"name": f"s{at}", "labels": {"phase": at % 2}, **row} for at, row in enumerate(rows)]
        ),
    },
    optional={"start_date": st.sampled_from(["2027-01-01", "2027-11-30"])},
)


def total(rows, name):
    return math.fsum(row[name] or 0 for row in rows)


@settings(max_examples=25)
@given(parts=plans)
def test_the_breakdown_the_subtotals_and_the_months_add_up(plan, parts):
    found = json.loads(tb.allocate(plan(**parts), by="phase,name", time_limit=0).to_json())
    assert found["complete"]
    cost, hours = (approx(found["totals"][name], rel=1e-9, abs=1e-6) for name in ("total_cost", "total_gpu_hours"))
    assert (total(found["breakdown"], "cost"), total(found["breakdown"], "gpu_hours")) == (cost, hours)
    assert total(found["totals_by_accelerator"], "total_cost") == cost
    for by in ("phase", "name"):
        lines = [line for line in found["subtotals"] if line["by"] == by]
        assert (total(lines, "total_cost"), total(lines, "total_gpu_hours")) == (cost, hours)
    assert (total(found["spend"], "expense"), total(found["spend"], "gpu_hours")) == (cost, hours)
    if "purchase_cost" not in parts["pools"][0]:
        assert total(found["spend"], "cash") == cost
    assert min(month["expense"] for month in found["spend"]) >= -1e-6


@settings(max_examples=25)
@given(parts=plans)
def test_a_priced_pool_never_costs_less_than_its_commitment(plan, parts):
    batch = tb.run(plan(**parts))
    pool = batch.pools.row(0, named=True)
    assert batch.totals["total_cost"] >= pool["committed_cost"] * (1 - 1e-12)
    assert pool["used_cost"] + pool["idle_cost"] == approx(pool["committed_cost"], rel=1e-9, abs=2e-6)
    # Worked out another way: the commitment, the overflow, and whatever else the scenarios cost.
    rows = batch.scenarios.to_dicts()
    charged = math.fsum(row["compute_cost"] for row in rows if row.get("pool") == "priced")
    paid = pool["committed_cost"] + pool["overflow_cost"] + total(rows, "total_cost") - charged
    assert batch.totals["total_cost"] == approx(paid, rel=1e-9, abs=1e-6)
