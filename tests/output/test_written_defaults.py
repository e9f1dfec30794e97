"""A written workbook or JSON keeps every default, and takes --set as its source does."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

H100_HOUR = 989e12 * 3600
CASES = {
    "an MFU that RL does not take": (
        "defaults: {mfu_percent: 20}\nscenarios: [{name: a, method: rl, parameters_b: 7, tokens_b: 140}]",
        {"a.method": "sft"},
        ("gpu_hours", 6 * 7e9 * 140e9 / (0.2 * H100_HOUR)),
    ),
    "a price that a licence does not take": (
        "defaults: {price_per_gpu_hour: 2}\nscenarios: [{name: a, fixed_cost: 5}]",
        {"a.fixed_gpu_hours": 10},
        ("total_cost", 25),
    ),
    "a default that every row overrides": (
        "defaults: {runs: 3}\nscenarios: [{name: a, fixed_gpu_hours: 10, runs: 2}]",
        {"a.runs": ""},
        ("total_gpu_hours", 30),
    ),
    "a default of an invalid row": (
        "defaults: {mfu_percent: 20, method: sft}\nscenarios: [{name: a, parameters_b: 7, tokens_b: lots}]",
        {"a.tokens_b": 140, "a.mfu_percent": 10},
        ("gpu_hours", 6 * 7e9 * 140e9 / (0.1 * H100_HOUR)),
    ),
    "a GPU count for work that was held in reserve": (
        "kind: plan\ndefaults: {gpu_count: 8}\nscenarios: [{name: a, fixed_gpu_hours: 960}]",
        {"a.gpu_count": 4},
        ("days", 10),
    ),
}


@pytest.mark.parametrize("format", ["xlsx", "json"])
@pytest.mark.parametrize("case", CASES)
def test_a_written_file_takes_an_override_like_its_source(write, case, format):
    plan, overrides, (figure, expected) = CASES[case]
    source = write("plan.yaml", plan)
    for path in (source, tb.run(source).write(f"written.{format}")):
        assert tb.run(path, set=overrides).scenarios[figure].to_list() == pytest.approx([expected]), path
