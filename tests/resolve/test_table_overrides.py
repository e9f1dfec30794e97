import json

import pytest
from pytest import approx

import trainbudget_batch as tb

PLAN = """
kind: plan
pools: [{name: c, gpu: H100, nodes: 2, gpus_per_node: 4, days: 10, price_per_node_hour: 8}]
quotas: [{team: core, gpu_hours: 5000}]
scenarios: [{name: a, team: core, fixed_gpu_hours: 100}]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "gpus_times_days_times_price"),
    [
        ({"c.gpu_count": 16}, 16 * 10 * 2),
        ({"c.gpu_count*": 3}, 24 * 10 * 2),
        ({"pools.C.nodes+": 1}, 12 * 10 * 2),
        ({"c.days": 20, "c.price_per_gpu_hour": "$3"}, 8 * 20 * 3),
        ({"c.price_per_gpu_hour-": "25%"}, 8 * 10 * 1.5),
        ({"c.price_per_gpu_hour+": 0.5}, 8 * 10 * 2.5),
        ({"c.gpus_per_node": 8}, 16 * 10 * 1),
    ],
)
def test_a_pool_is_changed(write, given, gpus_times_days_times_price):
    batch = tb.run(write("p.yaml", PLAN), set=given)
    assert batch.totals["total_cost"] == approx(24 * gpus_times_days_times_price)
    assert tb.run(batch.write("again.json")).totals["total_cost"] == approx(24 * gpus_times_days_times_price)
    written = tb.run("p.yaml").write("plain.json")
    assert tb.run(written, set=given).totals["total_cost"] == approx(24 * gpus_times_days_times_price)


def test_a_listed_price_is_changed_for_that_pool_alone(write):
    pools = "".join(f"- {{name: {name}, gpu: H100, gpu_count: 1, days: 1, provider: Acme}}\n" for name in "cd")
    rest = "prices: [{provider: Acme, gpu: H100, price: 4}]\nscenarios: [{name: a, pool: c, fixed_gpu_hours: 1}]"
    batch = tb.run(write("p.yaml", f"kind: plan\npools:\n{pools}{rest}"), set={"c.price_per_gpu_hour/": 2})
    assert batch.totals["total_cost"] == approx(24 * 2 + 24 * 4)


def test_a_quota_is_changed_to_another_unit(write):
    batch = tb.run(write("p.yaml", PLAN), set={"core.cost": 900})
    assert json.loads(batch.to_json())["tables"]["quotas"] == [{"team": "core", "cost": 900}]


TWO_QUOTAS = {
    "quotas": [{"team": "core", "cost": 100}, {"team": "core", "gpu": "H100", "gpu_hours": 50}],
    "scenarios": [{"name": "a", "team": "core", "gpu": "H100", "fixed_gpu_hours": 60, "price_per_gpu_hour": 2}],
}


@pytest.mark.parametrize("change", [{"core.cost": 150}, {"core.cost+": 50}, {"core.cost*": 1.5}])
def test_of_a_teams_quotas_only_the_one_in_that_unit_is_changed(change):
    batch = tb.run(TWO_QUOTAS, set=change)
    assert not batch.fits and batch.quotas["quota_used_percent"].to_list() == approx([80, 120])


def test_a_change_that_could_mean_several_quotas_is_refused():
    with pytest.raises(tb.InputError, match="core has several quotas"):
        tb.run(TWO_QUOTAS, set={"core.node_hours": 9})


@pytest.mark.parametrize(("own", "other"), [("USD", "EUR"), ("EUR", "$"), (None, "GBP")])
def test_an_amount_added_to_a_price_or_a_quota_is_in_the_files_currency(own, other):
    plan = {
        "currency": own,
        "rates": [{"currency": other, "rate": 2}],
        "prices": [{"provider": "Acme", "gpu": "H100", "price_per_gpu_hour": 1, "currency": other}],
        "quotas": [{"team": "core", "cost": 250, "currency": other}],
        "scenarios": [{"name": "a", "team": "core", "gpu": "H100", "fixed_gpu_hours": 100, "provider": "Acme"}],
    }
    batch = tb.run(plan, set={"Acme.price_per_gpu_hour+": 1, "core.cost+": 100})
    assert batch.totals["total_cost"] == approx(100 * (2 + 1))
    assert batch.quotas["quota_used_percent"].to_list() == approx([100 * 300 / (500 + 100)])


@pytest.mark.parametrize(("defaults", "given"), [({"currency": "EUR"}, {}), ({}, {"currency": "EUR"})])
def test_a_bare_price_for_all_has_one_currency_in_pools_and_lines(defaults, given):
    plan = {
        "kind": "plan",
        "rates": [{"currency": "EUR", "rate": 2}],
        "defaults": defaults,
        "pools": [{"name": "c", "gpu": "H100", "gpu_count": 1, "days": 1, "price_per_gpu_hour": 1}],
        "scenarios": [{"name": "a", "gpu": "A100", "fixed_gpu_hours": 100, "price_per_gpu_hour": 1}],
    }
    assert tb.run(plan, set={"price_per_gpu_hour": 3} | given).totals["total_cost"] == approx((24 + 100) * 3 * 2)


def test_a_scenario_goes_before_a_pool_of_its_name(write):
    batch = tb.run(write("p.yaml", PLAN.replace("name: a", "name: c")), set={"c.gpu_count": 4, "pools.c.days": 5})
    assert (batch.scenarios["gpu_count"][0], batch.totals["total_cost"]) == (4, approx(24 * 8 * 5 * 2))
    assert "pools.c.gpu_count" in batch.notes[0]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"cc.days": 5}, "has a row named cc"),
        ({"coree.gpu_count": 5}, "Did you mean core"),
        ({"c.dayz": 5}, "Did you mean days"),
        ({"c.days": "soon"}, "--set c.days=soon"),
        ({"c.days": None}, "has no days"),
        ({"c.nodes*": 1.25}, "not whole"),
        ({"c.gpu_count+": 4}, "no gpu_count to change"),
        ({"c.price_per_node_hour+": "€1"}, "Give the amount in USD"),
    ],
)
def test_a_bad_change_of_a_table_is_refused(write, given, words):
    with pytest.raises(tb.InputError, match=words):
        tb.run(write("p.yaml", PLAN), set=given)


@pytest.mark.slow
@pytest.mark.parametrize(("own", "price_of_pool"), [({}, 1.6), ({"c.price_per_gpu_hour": 3}, 3)])
def test_a_price_for_all_is_also_that_of_a_rented_pool(write, own, price_of_pool):
    plan = PLAN.replace("100}]", "100, gpu: H100}, {name: b, gpu: A100, fixed_gpu_hours: 50, price: 9}]")
    batch = tb.run(write("p.yaml", plan), set={"price_per_gpu_hour": 1.6} | own)
    for each in (batch, tb.run(batch.write("again.json"))):
        assert each.complete
        assert each.totals["total_cost"] == approx(24 * 8 * 10 * price_of_pool + 50 * 1.6)
