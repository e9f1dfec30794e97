import pytest
from pytest import approx

import trainbudget_batch as tb

TWO = """
defaults: {parameters_b: 7}
scenarios:
  - {name: a, tokens_b: 140, price_per_gpu_hour: 2, discount_percent: 10, gpu_count: 64}
  - {name: b, tokens_per_parameter: 10, price_per_gpu_hour: 3, gpu_count: 8}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "field", "values"),
    [
        ("price_per_gpu_hour*=0.8", "price_per_gpu_hour", [1.6, 2.4]),
        ("price_per_gpu_hour /= 2", "price_per_gpu_hour", [1, 1.5]),
        ("price+=$0.50", "price_per_gpu_hour", [2.5, 3.5]),
        ("price_per_gpu_hour-=1", "price_per_gpu_hour", [1, 2]),
        ("price_per_gpu_hour-=10%", "price_per_gpu_hour", [1.8, 2.7]),
        ("price_per_gpu_hour*=50%", "price_per_gpu_hour", [1, 1.5]),
        ("parameters_b*=2", "tokens_b", [140, 140]),
        ("tokens_b+=1T", "tokens_b", [1140, 1070]),
        ("tokens_per_parameter*=2", "tokens_b", [280, 140]),
        ("mfu_percent-=5%", "mfu_percent", [35, 35]),
        ("runs*=3", "runs", [3, 3]),
        ("peak_tflops/=2", "peak_tflops", [494.5, 494.5]),
        ("discount_percent+=5", "discount_percent", [15, 5]),
    ],
)
def test_each_scenario_s_own_value_changes(write, cli, change, field, values):
    outcome = cli("run", write("p.yaml", TWO), "--set", change, "--json", "--strict")
    assert (outcome.code, [each[field] for each in outcome.json["scenarios"]]) == (0, approx(values))
    assert list(tb.run(write("again.json", outcome.out)).scenarios[field]) == approx(values)


@pytest.mark.parametrize("change", [{"tokens_b*": 2}, {"tokens_b*=": 2}, {"tokens_b": "*=2"}])
def test_the_library_takes_the_sign_on_either_side(write, change):
    assert list(tb.run(write("p.yaml", TWO), set=change).scenarios["tokens_b"]) == [280, 140]


def test_every_change_starts_from_the_file_s_values(write):
    batch = tb.run(write("p.yaml", TWO), set={"parameters_b*": 2, "tokens_b*": 3})
    assert batch.scenarios.select("parameters_b", "tokens_b").rows() == [(14, 420), (14, 210)]


@pytest.mark.parametrize(
    ("grid", "tokens"),
    [
        ("parameters_b: [1], tokens_b: [10, 20]", [20, 40]),
        ("parameters_b: [1], tokens_b: {from: 10, to: 30, step: 10}", [20, 40, 60]),
        ("parameters_b: [1, 2], tokens_per_parameter: [10]", [20, 40]),
        ("parameters_b: [1], tokens_per_parameter: [10, 20], gpu: [H100, A100]", [20, 20, 40, 40]),
        ("parameters_b: {from: 1, to: 2, step: 1}, tokens_per_parameter: [10, 30]", [20, 60, 40, 120]),
    ],
)
def test_a_grid_keeps_its_scenarios(write, grid, tokens):
    batch = tb.run(write("p.yaml", f"grid: {{{grid}}}"), set={"tokens_b*": 2})
    assert (list(batch.scenarios["tokens_b"]), batch.problems.height) == (tokens, 0)


def test_a_listed_price_changes_too(write):
    grid = "grid: {gpu: [H100, A100], pricing: [spot, on_demand]}"
    path = write("p.yaml", "defaults: {parameters_b: 7, tokens_b: 140, provider: Lambda}\n" + grid)
    listed, halved = (tb.run(path, set=change).scenarios for change in ({}, {"price_per_gpu_hour/": 2}))
    assert halved.height == 4
    assert list(halved["name"]) == list(listed["name"])
    assert list(halved["total_cost"]) == approx(list(listed["total_cost"] / 2))


@pytest.mark.parametrize(
    ("change", "says"),
    [("gpu_count*=1.1", "not whole"), ("price-=2.5", "below the minimum"), ("storage_gb*=2", "2 scenarios with no")],
)
def test_a_result_that_cannot_be_used_is_a_problem(write, cli, change, says):
    outcome = cli("check", write("p.yaml", TWO), "--set", change, "--strict")
    assert (outcome.code, says in outcome.err) == (3, True)


def test_a_bad_value_is_not_mended_by_a_change(write, cli):
    assert cli("check", write("p.yaml", TWO.replace("140", "lots")), "--set", "tokens_b*=2").code == 3


@pytest.mark.parametrize(
    "change",
    [
        *(
            f"price_per_gpu_hour{sign}0.8"
            for sign in ("%=", "^=", ":=", ">=", "!=", "==", "=*", "=+", "**=", "×=", "//=")
        ),
        *("*price_per_gpu_hour=2", "price/=0", "price*=", "price*=lots", "gpu*=2", "tokens+=5", "price+=€1"),
    ],
)
def test_a_stray_sign_or_an_unclear_amount_is_refused(write, cli, change):
    assert cli("check", write("p.yaml", TWO), f"--set={change}").code == 2


@pytest.mark.parametrize("change", ["MFU %=30", "MFU (%)=30", "Price ($/hr)=2", "$/GPU-hr=2", "# GPUs=8"])
def test_a_header_s_own_signs_are_not_stray(write, cli, change):
    assert cli("check", write("p.yaml", TWO), "--set", change).code == 0


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ("price_per_gpu_hour*", {"price_per_node_month": 11_520, "gpus_per_node": 8}),
        ("effective_tflops*", {"effective_tflops": 400, "measured_gpu_count": 8, "price_per_gpu_hour": 2}),
    ],
)
def test_one_scenario_is_changed_as_all_would_be(change, row):
    plan = [{"name": name, "parameters_b": 7, "tokens_b": 140, "gpu_count": 64} | row for name in "ab"]
    plain, everywhere, one = (
        tb.run(plan, set=given).scenarios["total_cost"] for given in ({}, {change: 0.8}, {f"a.{change}": 0.8})
    )
    assert one.to_list() == approx([everywhere[0], plain[1]])
    assert one[0] == approx(0.8 * 8 * 11_520 if "price" in change else plain[0] / 0.8)


@pytest.mark.parametrize(("name", "text"), [("parameters_b", "7,13"), ("gpu_count", "128 256"), ("runs", "2x")])
def test_a_value_that_may_be_a_list_or_a_factor_is_a_warning(name, text):
    batch = tb.run([{"parameters_b": 7, "tokens_b": 140}], set={name: text})
    assert f"{name}={text} is read as the one value" in batch.problems["message"][0]


def test_assume_lets_any_input_be_blank(write):
    plan = f"assume: power_w\n{TWO.replace('gpu_count: 8', 'gpu_count: 64, power_w: 700')}"
    assert tb.run(write("plan.yaml", plan)).scenarios["power_w"].to_list() == [None, 700]
    with pytest.raises(tb.InputError, match="Did you mean power_w"):
        tb.run(write("plan.yaml", plan.replace("assume: power_w", "assume: powr_w")))
