"""An output that holds less than its plan cannot pass a limit on the plan's total."""

import pytest
import yaml

import trainbudget_batch as tb
from tests.support.money import RESERVED, held

pytestmark = pytest.mark.slow

FORMATS = ("xlsx", "json", "csv", "parquet")
WORK = [{"name": "small", "gpu_count": 8, "parameters_b": 1, "tokens_b": 20}, held("large", 80, 1)]
PRICED = {"defaults": {"price_per_gpu_hour": 2}, "scenarios": WORK}


def run(write, parts, **options):
    return tb.run(write("p.yaml", yaml.safe_dump({"kind": "plan"} | parts)), **options)


@pytest.mark.parametrize("format", FORMATS)
def test_a_selection_does_not_pass_for_its_plan(write, format):
    (path,) = run(write, PRICED, top=1).write_all("out", format=format)
    again = tb.run(path, kind="plan", max_total={"total_cost": 1_000})
    assert again.totals is None
    assert again.scenarios["total_cost"].to_list() == pytest.approx([2 * 6e9 * 20e9 / (0.4 * 989e12) / 3_600])
    assert [each.value for each in again.violations] == [None]


@pytest.mark.parametrize(
    ("parts", "options", "words"),
    [
        (PRICED, {"where": "gpu_count < 10"}, "only a part"),
        (PRICED | {"scenarios": [*WORK, held("bad", "x", 1)]}, {}, "only a part"),
        ({"pools": [RESERVED], "scenarios": WORK}, {}, "no pools"),
        ({"compare_by": "gpu", "grid": {"gpu": ["H100", "A100"]}} | PRICED, {}, "several options"),
    ],
)
def test_a_flat_table_says_why_its_rows_do_not_sum_to_the_plan(write, parts, options, words):
    assert words in run(write, parts, **options).scenarios["caution"][0]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_table_without_its_priced_pool_gives_no_total_however_often_it_is_written(write, format):
    once = run(write, {"pools": [RESERVED], "scenarios": WORK}).write(f"once.{format}")
    twice = tb.run(once).write(f"twice.{format}")
    assert tb.run(twice, kind="plan").totals is None
    with pytest.raises(tb.InputError, match="no pools"):
        tb.allocate(once)


def test_a_whole_plan_and_alternatives_need_no_caution(write):
    assert "caution" not in run(write, PRICED, top=2).scenarios
    assert "caution" not in run(write, PRICED, top=1, kind="alternatives").scenarios


def test_json_keeps_the_blanks_that_an_override_of_one_row_left(write):
    (path,) = run(write, {"scenarios": WORK}, set={"small.price_per_gpu_hour": 2}).write_all("out", format="json")
    assert tb.run(path).complete
