"""What must hold of any file. Each law compares two files, or a file and --set, that say the same thing."""

import copy
import json
import random

import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb
from tests.support.batches import TABLES, full_scenario, other_work

pytestmark = pytest.mark.slow

SEEDS = range(2)
PAID = {"name": "paid", "gpu": "L40S", "gpu_count": 4096, "days": 300, "price_per_gpu_hour": 1}
DEFAULTS = {"tokens_b": 77, "gpu_count": 64, "mfu_percent": 33, "price_per_gpu_hour": 2.5, "lost_time_percent": 4}
DEFAULTS |= {"discount_percent": 5, "team": "all"}
BEATEN_BY = {
    "tokens_b": "tokens_per_parameter target_loss examples dataset_tokens_b steps fixed_gpu_hours duration_days",
    "gpu_count": "nodes",
    "mfu_percent": "tokens_per_second_per_gpu effective_tflops seconds_per_step",
    "price_per_gpu_hour": "provider price_per_node_hour price_per_gpu_month price_per_node_month",
    "lost_time_percent": "failure_gpu_hours duration_days",
}


def random_file(seed):
    rng = random.Random(seed)
    rows = [*(full_scenario(rng, f"run {at}") for at in range(6)), *other_work(rng)]
    rows = [{key: value for key, value in row.items() if key not in DEFAULTS or rng.random() < 0.5} for row in rows]
    rows += [{"name": "fixed", "fixed_gpu_hours": 900, "gpu": "H100"}, {"name": "in", "parameters_b": 7, "gpu": "L40S"}]
    return {**TABLES, "pools": [*TABLES["pools"], PAID], "defaults": DEFAULTS, "scenarios": rows}


def figures(content, **options):
    with open("file.json", "w") as file:  # noqa: PTH123
        json.dump(content, file)
    rows = tb.run("file.json", **options).scenarios
    assert rows.height > 5
    return rows.drop("as_typed").sort("name")


def assert_same(a, b):
    assert_frame_equal(a, b, check_column_order=False, rel_tol=1e-9)


def takes(row, field):
    """The manual's rule, written out apart from the product's formula."""
    if any(key in row for key in (field, *BEATEN_BY.get(field, "").split())):
        return False
    if row["name"] == "licence":
        return field == "team"
    if row["name"] == "in" and field in ("price_per_gpu_hour", "discount_percent"):
        return False
    return not (field == "mfu_percent" and row.get("method") == "rl")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_default_equals_its_value_in_each_row_that_takes_it(seed):
    file = random_file(seed)
    rows = [row | {field: value for field, value in DEFAULTS.items() if takes(row, field)} for row in file["scenarios"]]
    assert_same(figures(file), figures(file | {"defaults": {}, "scenarios": rows}))


@pytest.mark.parametrize("seed", SEEDS)
def test_set_equals_an_edit(seed):
    file, rng = random_file(seed), random.Random(seed)
    edited, given = copy.deepcopy(file), {"contingency_percent": 12, "paid.price_per_gpu_hour*": 1.5}
    edited["pools"][-1]["price_per_gpu_hour"] = 1.5
    changes = [("gpu", "L40S"), ("gpu", "A100"), ("method", "rl"), ("parameters_b", 3), ("team", "x"), ("team", None)]
    for row in edited["scenarios"]:
        field, value = rng.choice(changes)
        given[f"{row['name']}.{field}"] = row[field] = value
        if row["name"] != "licence" or field != "team":
            row["contingency_percent"] = 12
    assert_same(figures(file, set=given), figures(edited))


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_does_not_matter(seed):
    file, given = random_file(seed), {"price_per_gpu_hour*": 0.8, "run 1.team": "x"}
    shuffled = random.Random(seed).sample(file["scenarios"], len(file["scenarios"]))
    assert_same(figures(file, set=given), figures(file | {"scenarios": shuffled}, set=given))
