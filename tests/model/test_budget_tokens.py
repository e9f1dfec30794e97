"""tokens_b: budget spends the budget, and no more."""

import pytest

import trainbudget_batch as tb

RUN = {"parameters_b": 1, "tokens_b": "budget", "budget_cost": 100_000, "price_per_gpu_hour": 2, "gpu_count": 12}
BLOCK_COST = 12 * 720 * 2


@pytest.mark.parametrize(
    ("own", "cost"),
    [
        ({"gpus_per_node": 8, "runs": 3, "contingency_percent": 10, "lost_time_percent": 5}, 100_000),
        ({"gpus_per_node": 8, "gpu_count": 3, "runs": 5, "shares_nodes": "yes"}, 100_000),
        ({"gpus_per_node": 8, "power_w": 700, "host_power_w": 200, "electricity_price_per_kwh": 0.2}, 100_000),
        ({"fixed_cost": 9_000, "egress_gb": 1_000, "storage_gb": 5_000, "storage_months": 2}, 100_000),
        ({"storage_gb": 5_000}, 100_000),
        ({"gpus_per_node": 8, "gpu_count": "auto", "deadline_days": 30}, 100_000),
        ({"billing_block_days": 30, "runs": 2}, 5 * BLOCK_COST),
        ({"billing_block_days": 30, "runs": 2, "deadline_days": 90}, 4 * BLOCK_COST),
        ({"gpus_per_node": 8, "budget_cost": None, "budget_node_hours": 1_000}, 16_000),
    ],
)
def test_the_total_is_what_the_budget_pays_for(own, cost):
    assert tb.run([RUN | own]).scenarios["total_cost"].to_list() == [pytest.approx(cost)]


def test_a_budget_that_pays_for_no_block_is_an_error():
    batch = tb.run([RUN | {"billing_block_days": 30, "budget_cost": BLOCK_COST - 1}])
    assert batch.problems.select("severity", "field").rows() == [("error", "tokens_b")]


@pytest.mark.parametrize("start", ["2027-02-01", "2027-07-01"])
def test_a_budget_buys_whole_calendar_months(write, start):
    row = "parameters_b: 1, tokens_b: budget, budget_cost: 16000, price_per_gpu_month: 1000, gpu_count: 8"
    batch = tb.run(write("plan.yaml", f"{{start_date: {start}, scenarios: [{{{row}}}]}}"))
    assert batch.scenarios["total_cost"].to_list() == [pytest.approx(16_000)]
