"""Runs share billing blocks only while they can go one after another."""

import pytest

import trainbudget_batch as tb


@pytest.mark.parametrize(
    ("runs", "days", "deadline", "blocks"),
    [
        (4, 5, None, 1),
        (4, 5, 20, 1),
        (4, 5, 10, 2),
        (4, 5, 6, 4),
        (4, 5, 3, 4),
        pytest.param(5, 10, 45, 2, id="lanes of 3 and 2"),
        pytest.param(6, 15, 60, 3, id="lanes of 4 and 2"),
    ],
)
def test_each_lane_pays_for_its_own_blocks(runs, days, deadline, blocks):
    row = {"gpu_count": 6, "gpus_per_node": 8, "billing_block_days": 30}
    batch = tb.run([row | {"runs": runs, "duration_days": days, "deadline_days": deadline}])
    assert batch.scenarios["total_gpu_hours"].to_list() == [blocks * 8 * 720]


def test_a_run_is_billed_whole_nodes_of_whichever_pool_it_gets(write):
    pools = ", ".join(f"{{name: {name}, gpu: H100, gpu_count: 16, gpus_per_node: 8, days: 30}}" for name in "xy")
    plan = write("plan.yaml", f"{{kind: plan, pools: [{pools}], scenarios: [{{gpu_count: 4, duration_days: 1}}]}}")
    assert tb.run(plan).scenarios["total_gpu_hours"].to_list() == [8 * 24]
