"""Each method in explain, diff and allocate, in a priced pool."""

import json

import pytest
import yaml
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

FLOPS = {"pretrain": 6, "sft": 6, "lora": 4, "qlora": 4, "dpo": 8, "rl": 10, "generate": 2, "score": 2}
POOL = {"gpu": "H100", "gpu_count": 8, "days": 30, "price_per_gpu_hour": 2}
RUN = {"name": "a", "parameters_b": 8, "tokens_b": 2, "mfu_percent": 10, "gpu_count": 8}
every_method = pytest.mark.parametrize("method", FLOPS)


def hours(method):
    return FLOPS[method] * 8e9 * 2e9 / 98.9e12 / 3_600


@pytest.fixture
def plan(write):
    def written(name, **row):
        return write(name, yaml.safe_dump({"kind": "plan", "pools": [POOL], "scenarios": [RUN | row]}))

    return written


@every_method
def test_explain_gives_its_hours(plan, method):
    assert f"{hours(method):,.2f}" in tb.run(plan("p.yaml", method=method)).explain("a")


@every_method
def test_a_diff_puts_the_change_down_to_the_method(plan, method):
    found = json.loads(tb.diff(plan("old.yaml"), plan("new.yaml", method=method)).to_json())
    assert found["totals"]["total_gpu_hours"]["change"] == approx(hours(method) - hours("pretrain"))
    assert found["totals"]["total_cost"]["change"] == 0
    causes = {driver["field"] for change in found["changes"] for driver in change["drivers"]}
    assert causes == (set() if FLOPS[method] == 6 else {"method"})


@every_method
def test_allocate_places_it_for_its_hours(plan, method):
    found = tb.allocate(plan("p.yaml", method=method), time_limit=0)
    assert found.schedule["gpu_hours"].to_list() == approx([hours(method)])
    assert found.pools["used_cost"].to_list() == approx([2 * hours(method)])


def test_a_first_method_in_a_file_is_no_change_of_the_other_rows(write):
    longer, other = RUN | {"tokens_b": 3}, RUN | {"name": "b", "method": "rl"}
    text = tb.diff(
        write("old.yaml", yaml.safe_dump([RUN])), write("new.yaml", yaml.safe_dump([longer, other]))
    ).to_text()
    assert "pretrain" not in text
