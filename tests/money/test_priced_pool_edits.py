"""A plan in a priced pool, changed by --set or read back from its JSON."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

PLAN = """\
kind: plan
pools: [{name: res, gpu: H100, nodes: 8, gpus_per_node: 8, term_months: 12, price_per_gpu_hour: 2}]
scenarios: [{name: main, gpu_count: 64, duration_days: 60}]
"""


def test_one_scenario_cannot_change_its_pools_price(write):
    with pytest.raises(tb.InputError, match="main pays its pool's price"):
        tb.run(write("plan.yaml", PLAN), set={"main.price_per_gpu_hour*": 1.5})


def test_a_plan_does_not_differ_from_its_own_json(write, cli):
    stored = tb.run(write("plan.yaml", PLAN)).write("stored.json")
    assert tb.run(stored).totals["total_cost"] == pytest.approx(64 * 24 * 365 * 2)
    assert cli("diff", "stored.json", "plan.yaml", "--exit-code").code == 0
