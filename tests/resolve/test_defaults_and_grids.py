import pytest

import trainbudget_batch as tb
from tests.read.files.reading import SIZES, column, only_problem, refusal, rows, run_yaml

HARDWARE = "  hardware: [{gpu: H100, price: %s}, {gpu: A100, price: 1}]\n"


def test_set_beats_the_scenario_and_the_grid_which_beat_defaults():
    text = (
        "defaults: {parameters_b: 7, tokens_b: 140, mfu_percent: 30, gpu_count: 8}\n"
        "scenarios: [{name: a}, {name: b, mfu_percent: 50}]\ngrid: {gpu_count: [16, 32]}"
    )
    assert rows(run_yaml(text), "mfu_percent", "gpu_count") == [(30, 16), (30, 32), (50, 16), (50, 32)]
    batch = run_yaml(text, set={"MFU": 0.2, "gpu_count": "1,024"})
    assert rows(batch, "mfu_percent", "gpu_count") == [(20, 1024), (20, 1024)]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"mfu_precent": 30}, "Did you mean mfu_percent"),
        ({"mfu_percent": 0.4}, "write 40"),
        ({"mfu": 30, "mfu_percent": 40}, "set twice"),
    ],
)
def test_a_bad_override_is_refused(overrides, words):
    assert words in refusal(run_yaml, SIZES + "scenarios: [{name: a}]", set=overrides)


def test_a_choice_beats_a_default_that_says_the_same_thing():
    text = SIZES + "scenarios: [{name: a}, {name: b, tokens_per_parameter: 10}]"
    assert column(run_yaml(text), "tokens_b") == [140, 70]
    assert column(run_yaml(text, set={"tokens_per_parameter": 2}), "tokens_b") == [14, 14]


def test_two_fields_that_say_the_same_thing_must_agree():
    batch = run_yaml(SIZES + "scenarios: {a: {tokens_b: 140.5, tpp: 20}, b: {tokens_b: 150, tpp: 20}}")
    assert (batch.scenarios["tokens_b"].to_list(), only_problem(batch)["name"]) == ([140.5], "b")


def test_a_bad_cell_does_not_take_the_default():
    batch = run_yaml(SIZES + "scenarios: [{name: a, tokens_b: TBD}, {name: b, tokens_b: }]")
    assert (batch.scenarios["name"].to_list(), only_problem(batch)["name"]) == (["b"], "a")


@pytest.mark.parametrize(
    ("field", "axis", "values"),
    [
        ("gpu_count", "gpu_count: {from: 64, to: 256, times: 2}", [64, 128, 256]),
        ("gpu_count", "gpu_count: {from: 64, to: 200, times: 2}", [64, 128]),
        ("gpu_count", "gpu_count: {from: 128, to: 64, step: -32}", [128, 96, 64]),
        ("gpu_count", "gpu_count: [64,128,256]", [64, 128, 256]),
        ("gpu_count", "gpu_count: [8,512]", [8, 512]),
        ("gpu_count", "gpu_count: 64", [64]),
        ("mfu_percent", "mfu_percent: {from: 39.7, to: 40, step: 0.1}", [39.7, 39.8, 39.9, 40]),
        ("mfu_percent", "mfu: {from: 0.3, to: 0.5, step: 0.1}", [30, 40, 50]),
        ("tokens_b", "tokens: {from: 1T, to: 2T, step: 500B}", [1000, 1500, 2000]),
        ("tokens_b", "tokens_b: {from: 1, to: 1000, times: 10}", [1, 10, 100, 1000]),
    ],
)
def test_the_values_of_an_axis(field, axis, values):
    assert column(run_yaml(f"{SIZES}grid:\n  {axis}\n"), field) == values


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ("grid: {gpu_count: {from: 8, to: 64, step: 0}}", "never gets from 8 to 64"),
        ("grid: {gpu_count: {from: 8, to: 64, times: 1}}", "never gets from 8 to 64"),
        ("grid: {gpu_count: {from: 8, to: 64}}", "step or times"),
        ("grid: {tokens: {from: 1T, to: 2T, step: 500}}", "with its unit"),
        ("grid: {gpu: {from: 1, to: 2, step: 1}}", "needs a field that is a number"),
        ("grid: {gpu_count: []}", "empty"),
        ("grid:\n  gpu_count: 64,128", "one value or several"),
        ("grid:\n  gpu_count: 64 128", "one value or several"),
        ("scenarios: [{gpu_count: 8}]\ngrid: {gpu_count: [16]}", "set by both a scenario"),
        ("grid:\n  gpu: [H100]\n" + HARDWARE % 2, "set by both the axis gpu"),
        ("", "no scenario"),
    ],
)
def test_a_grid_that_is_refused(rest, words):
    assert words in refusal(run_yaml, SIZES + rest)


def test_a_bad_value_of_an_axis_is_one_problem_with_a_count():
    batch = run_yaml(SIZES + "grid: {mfu_percent: [30, 400], gpu_count: [8, 16, 32]}")
    assert (batch.scenarios.height, only_problem(batch)["count"]) == (3, 3)


@pytest.mark.parametrize(
    ("axis", "bad"),
    [
        ("mfu_percent: {from: 90, to: 120, step: 10}", 2),
        ("gpu_count: {from: 2, to: 5, times: 1.5}", 1),
        ("gpu_count: {from: 8, to: 9, step: 0.5}", 1),
    ],
)
def test_bad_values_at_the_end_or_in_the_middle_of_a_range(axis, bad):
    batch = run_yaml(f"{SIZES}grid:\n  {axis}")
    assert (batch.scenarios.height, only_problem(batch)["count"]) == (2, bad)


def test_grid_names_survive_reordering_new_values_and_a_new_price():
    first = run_yaml(SIZES + "grid:\n  gpu_count: [64, 128]\n" + HARDWARE % 2)
    second = run_yaml(SIZES + "grid:\n" + HARDWARE % 3 + "  gpu_count: [256, 128, 64]\n")
    assert ("A100, 64 GPUs", "A100", 64) in rows(first, "name", "gpu", "gpu_count")
    assert set(rows(first, "name", "gpu", "gpu_count")) < set(rows(second, "name", "gpu", "gpu_count"))


def test_names_are_made_from_content_and_numbered_when_repeated():
    batch = run_yaml(SIZES + "scenarios: [{name: a}, {tokens_b: 9}, {name: a}]")
    assert (column(batch, "name"), only_problem(batch)["severity"]) == (["a", "9B tokens", "a (2)"], "warning")


def test_a_file_brings_its_own_accelerators_and_prices():
    batch = run_yaml(
        SIZES + "accelerators: [{name: X1, bf16_tflops: 500}]\n"
        "prices: [{provider: Acme, gpu: x1, price_per_gpu_hour: $1.50}]\nscenarios: [{gpu: x1, provider: acme}]"
    )
    assert rows(batch, "gpu", "peak_tflops", "price_per_gpu_hour") == [("X1", 500, 1.5)]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("accelerators: [{name: X1}]", "has no bf16_tflops"),
        ("prices: [{provider: Acme, gpu: H100, price: TBD}]", "TBD"),
        ("prices: [{provider: A, gpu: H100, price: 1}, {provider: a, gpu: h100, price: 2}]", "earlier row"),
        ("pools: [{gpu: H100, days: 30}]", "has no gpu_count"),
    ],
)
def test_a_fault_in_another_table_refuses_the_file(table, words):
    message = refusal(run_yaml, f"{SIZES}scenarios: [{{name: a}}]\n{table}")
    assert message.startswith("plan.yaml line 3")
    assert words in message


@pytest.mark.parametrize("name", ["start.yaml", "start.csv", "start.xlsx"])
def test_a_starter_runs_without_a_remark(name):
    batch = tb.run(tb.init(name))
    assert (batch.problems.height, batch.notes, batch.scenarios.is_empty()) == (0, [], False)


def test_a_count_that_is_set_leaves_an_axis_its_gpus():
    batch = run_yaml(SIZES + "grid: {gpu: [8x H100, 16x A100]}", set={"gpu_count": 32})
    assert rows(batch, "gpu", "gpu_count") == [("H100", 32), ("A100", 32)]
