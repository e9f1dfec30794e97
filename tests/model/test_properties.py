import json
import math
import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb
from tests.support.batches import core_scenario, full_file

pytestmark = pytest.mark.slow


@pytest.fixture(params=range(3))
def scenarios(request):
    rng = random.Random(request.param)
    return [core_scenario(rng, f"run {at}") for at in range(200)]


def test_more_gpus_change_no_gpu_hours_or_cost(scenarios):
    few = tb.run(scenarios).scenarios
    many = tb.run([each | {"gpu_count": each["gpu_count"] * 3} for each in scenarios]).scenarios
    assert_frame_equal(few.select("gpu_hours", "total_cost"), many.select("gpu_hours", "total_cost"), check_exact=True)
    assert many["days"].to_list() == pytest.approx((few["days"] / 3).to_list(), rel=1e-12)


@pytest.mark.parametrize(
    "resized",
    [
        {"tokens_b": "tokens_b"},
        {"parameters_b": "parameters_b"},
        {"parameters_b": "reference_parameters_b", "tokens_b": "reference_tokens_b"},
    ],
)
def test_a_capacity_row_fed_back_spends_its_budget(scenarios, resized):
    extras = {"budget_gpu_hours": 50_000, "runs": 3, "lost_time_percent": 10, "contingency_percent": 20}
    by_name = {each["name"]: each | extras for each in scenarios}
    rows = tb.run(list(by_name.values())).capacity.to_dicts()
    fed_back = tb.run(
        [by_name[row["name"]] | {field: row[column] for field, column in resized.items()} for row in rows]
    )
    assert fed_back.scenarios["total_gpu_hours"].to_list() == pytest.approx(
        [25_000, 50_000, 100_000] * len(scenarios), rel=1e-9
    )


def test_the_deadline_count_is_the_least_that_meets_it(scenarios):
    scenarios = [each | {"deadline_days": 9, "lost_time_percent": 7} for each in scenarios]
    needed = tb.run(scenarios).scenarios["gpus_for_deadline"]
    for fewer, meets in ((0, True), (1, False)):
        tried = [
            each | {"gpu_count": count - fewer} for each, count in zip(scenarios, needed, strict=True) if count > 1
        ]
        assert set(tb.run(tried).scenarios["meets_deadline"]) == {meets}


def test_a_sensitivity_row_is_the_scenario_at_that_mfu(write):
    path = write("plan.json", json.dumps(full_file(5, 60)))
    rows = tb.run(path).sensitivity.filter(mfu_percent=20)
    rerun = tb.run(path, set={"mfu_percent": 20}).scenarios.drop_nulls("mfu_percent")
    # The table keeps a chosen GPU count, and a new run chooses again.
    rows, rerun = (frame.filter(frame["name"] != "searched") for frame in (rows, rerun))
    assert_frame_equal(rows, rerun.select(rows.columns), rel_tol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_the_breakdown_adds_up_to_the_total(write, seed):
    document = json.loads(tb.run(write("plan.json", json.dumps(full_file(seed, 1 + seed * 3)))).to_json())
    for part, total in (("cost", "total_cost"), ("gpu_hours", "total_gpu_hours")):
        whole = math.fsum(each[total] for each in document["scenarios"])
        assert math.fsum(each[part] or 0 for each in document["breakdown"]) == pytest.approx(whole, rel=1e-9)
        assert document["totals"][total] == pytest.approx(whole, rel=1e-12)


def test_no_figure_is_infinite_at_the_ends_of_the_ranges(write):
    ends = {
        "parameters_b": [0.001, 1e5], "tokens_b": [0.001, 1e7], "peak_tflops": [0.001, 1e5], "mfu_percent": [1, "auto"],
        "gpu_count": [1, 1e6], "deadline_days": [1e-9, 3650], "billing_block_days": [1e-9, 3650], "runs": [1, 1e6],
        "price_per_gpu_hour": [0, 1000], "discount_percent": [0, 100], "budget_cost": [0, 1e13],
    }  # fmt: skip
    batch = tb.run(write("plan.json", json.dumps({"grid": ends})))
    # A tiny model on a million GPUs has a forecast under 1 %, which is refused.
    assert set(batch.problems.filter(severity="error")["field"]) == {"mfu_percent"}
    assert batch.scenarios.height == 2**11 * 7 / 8
    for table in (batch.scenarios, batch.capacity, batch.sensitivity):
        assert all(table.select(pl.col(pl.Float64).is_finite().all()).row(0))


def _simulated_loss(rng, mean, interval, checkpoint, restart, intervals):
    """A failure undoes the interval, and may strike a checkpoint or a restart too."""
    clock = 0.0
    for _ in range(intervals):
        needed = interval + checkpoint
        while (until_failure := rng.expovariate(1 / mean)) < needed:
            clock += until_failure
            needed = restart + interval + checkpoint
        clock += needed
    return 100 * (1 - intervals * interval / clock)


@pytest.mark.parametrize(
    ("gpus", "checkpoint", "restart"), [(1024, 60, 600), (16384, 60, 600), (131072, 60, 600), (8192, 300, 0)]
)
def test_the_lost_time_is_that_of_simulated_failures(gpus, checkpoint, restart):
    given = {
        "gpu_count": gpus,
        "failure_gpu_hours": 50_000,
        "checkpoint_seconds": checkpoint,
        "restart_seconds": restart,
    }
    row = tb.run([{"parameters_b": 70, "tokens_b": 2000, **given}]).scenarios.row(0, named=True)
    interval = row["checkpoint_interval_minutes"] * 60

    def simulated(interval):
        return _simulated_loss(random.Random(gpus), 3600 * 50_000 / gpus, interval, checkpoint, restart, 300_000)

    assert row["lost_time_percent"] == pytest.approx(simulated(interval), rel=0.02)
    assert row["lost_time_percent"] < min(simulated(interval / 2), simulated(interval * 2))
