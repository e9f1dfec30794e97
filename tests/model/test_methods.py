"""Methods, tokens, speeds and lines with no model, as a user types them."""

import json

import pytest

import trainbudget_batch as tb

MODEL = {"parameters_b": 8, "tokens_b": 2, "mfu_percent": 10}
RL = {"method": "rl", "parameters_b": 8, "tokens_b": 10}


def row_of(**typed):
    batch = tb.run([typed])
    assert batch.problems.filter(severity="error").is_empty(), batch.problems["message"].to_list()
    return batch.scenarios.row(0, named=True)


@pytest.fixture
def plan(write):
    return lambda **parts: write("plan.json", json.dumps({"kind": "plan", **parts}))


@pytest.mark.parametrize(
    ("typed", "method", "flops", "state_bytes"),
    [
        ("Mid-training", "pretrain", 6, 16),
        ("instruction tuning", "sft", 6, 16),
        ("LoRA", "lora", 4, 2.16),
        ("QLoRA", "qlora", 4, 0.71),
        ("preference", "dpo", 8, 18),
        ("GRPO", "rl", 10, 18),
        ("synthetic data", "generate", 2, 2),
        ("forward only", "score", 2, 2),
    ],
)
def test_each_method_has_its_flops_and_state(typed, method, flops, state_bytes):
    row = row_of(**MODEL, method=typed)
    assert row["method"] == method
    assert (row["flops"], row["model_state_gb"]) == pytest.approx((flops * 16e18, state_bytes * 8))
    assert (row["reference_tokens_b"] is None) == (method != "pretrain")


@pytest.mark.slow
def test_the_assumed_adapter_is_listed():
    batch = tb.run([MODEL | {"method": "lora"}])
    assert "Trainable parameters 1 % of the parameters" in " ".join(str(batch).split())


@pytest.mark.parametrize(
    ("typed", "gives"),
    [
        ({"dataset_tokens_b": 3}, {"tokens_b": 3, "epochs": 1}),
        ({"dataset_tokens_b": 3, "epochs": 2, "tokens_per_example": 1000}, {"tokens_b": 6, "examples": 3e6}),
        ({"examples": "1k", "tokens_per_example": 500}, {"tokens_b": 0.0005, "dataset_tokens_b": 0.0005}),
        ({"steps": 1000, "batch_tokens": "4M"}, {"tokens_b": 4, "steps": 1000}),
        (
            {"steps": 10, "prompts_per_step": 100, "rollouts": 8, "tokens_per_example": 5000},
            {"tokens_b": 0.04, "batch_tokens": 4e6},
        ),
        ({"tokens_b": 4, "prompts_per_step": 100, "rollouts": 8, "tokens_per_example": 5000}, {"steps": 1000}),
    ],
)
def test_tokens_as_people_know_them(typed, gives):
    row = row_of(method="rl", parameters_b=8, **typed)
    assert {name: row[name] for name in gives} == pytest.approx(gives)


@pytest.mark.parametrize(
    ("change", "severity", "field", "mend"),
    [
        ({"method": "lorra"}, "error", "method", "lora"),
        ({"method": "sft", "trainable_parameters_b": 0.1}, "error", "trainable_parameters_b", "Write lora"),
        ({"method": "lora", "trainable_parameters_b": 40}, "error", "trainable_parameters_b", "as in 40M"),
        ({"method": "sft", "rollouts": 8}, "error", "rollouts", "Write rl"),
        ({"method": "generate", "optimizer_bytes": 8}, "error", "optimizer_bytes", "Take optimizer_bytes out"),
        ({"method": "dpo", "tokens_b": None, "tokens_per_parameter": 2}, "error", "tokens_per_parameter", "examples"),
        ({"tokens_b": None, "examples": 5}, "error", "examples", "Give tokens_per_example"),
        ({"tokens_b": None, "steps": 5}, "error", "steps", "Give batch_tokens"),
        ({"method": "rl", "prompts_per_step": 5, "tokens_per_example": 9}, "error", "rollouts", "Give rollouts"),
        ({"dataset_tokens_b": 1}, "error", "dataset_tokens_b", "Keep one"),
        ({"nodes": 2}, "error", "nodes", "Give gpus_per_node"),
        ({"nodes": 2, "gpus_per_node": 8, "gpu_count": 64}, "error", "nodes", "Keep one"),
        ({"duration_days": 2, "gpu_count": 8}, "error", "duration_days", "deadline_days"),
        ({"duration_days": 2, "tokens_b": None}, "error", "duration_days", "Give gpu_count"),
        ({"parameters_b": None, "fixed_cost": 5}, "error", "fixed_cost", "give parameters_b"),
        ({"epochs": 3}, "error", "epochs", "dataset_tokens_b"),
        ({"method": "rl", "rollouts": 8}, "error", "rollouts", "unclear"),
        ({"method": "rl", "mfu_percent": 40}, "warning", "mfu_percent", "write auto"),
        ({"method": "rl", "mfu_percent": 0.08}, "warning", "mfu_percent", "write 8"),
        ({"method": "sft", "mfu_percent": 0.4}, "error", "mfu_percent", "write 40"),
        ({"method": "generate", "mfu_percent": 60}, "warning", "mfu_percent", "write auto"),
        ({"runs": 200, "gpu_count": 2, "gpus_per_node": 8}, "warning", "gpu_count", "shares_nodes: yes"),
    ],
)
def test_a_value_that_makes_no_sense_names_its_cell_and_the_mend(write, change, severity, field, mend):
    lines = "".join(f"  {name}: {value}\n" for name, value in (MODEL | change).items() if value is not None)
    (problem,) = tb.run(write("plan.yaml", "- name: a\n" + lines)).problems.to_dicts()
    assert (problem["severity"], problem["field"]) == (severity, field)
    assert mend in problem["message"]
    assert problem["where"].startswith("line")


@pytest.mark.slow
@pytest.mark.parametrize("speed", [{}, {"mfu_percent": 35}, {"tokens_per_second_per_gpu": 7000}])
@pytest.mark.parametrize("method", ["rl", "generate"])
def test_sampling_takes_no_default_or_assumed_speed(plan, method, speed):
    work = {"parameters_b": 8, "tokens_b": 10}
    forecast = row_of(**work, method=method, mfu_percent="auto")["gpu_hours"]
    for parts in (
        {"defaults": speed, "scenarios": [work | {"method": "sft"}, work | {"method": method}]},
        {"defaults": speed | {"method": method}, "scenarios": [work | {"method": "sft"}, work]},
        {"defaults": speed | work, "grid": {"method": ["sft", method]}},
    ):
        batch = tb.run(plan(**parts))
        assert batch.scenarios["gpu_hours"].to_list() == pytest.approx([row_of(**work, **speed)["gpu_hours"], forecast])
        assert "none from the defaults" in json.loads(batch.to_json())["notes"][0]


def test_a_default_speed_follows_a_method_on_an_axis(plan):
    model = {"parameters_b": 8, "tokens_b": 2}
    scenarios = [model, {"parameters_b": 1, "tokens_b": 1, "mfu_percent": 20}]
    batch = tb.run(plan(defaults={"mfu_percent": 35}, scenarios=scenarios, grid={"method": ["sft", "rl"]}))
    forecast = row_of(**model, method="rl")["mfu_percent"]
    assert batch.scenarios["mfu_percent"].to_list() == pytest.approx([35, forecast, 20, 20])


def test_rl_of_many_experts_may_run_under_one_percent():
    batch = tb.run([RL | {"parameters_b": 671, "active_parameters_b": 37, "tokens_per_second_per_gpu": 12.7}])
    assert batch.problems.is_empty()
    assert batch.scenarios["gpu_hours"][0] == pytest.approx(10e9 / 12.7 / 3600)
    assert tb.run(batch.write("written.csv")).scenarios["gpu_hours"][0] == pytest.approx(10e9 / 12.7 / 3600)
    typed = row_of(**RL | {"parameters_b": 671, "active_parameters_b": 37, "mfu": "0.5%"})
    assert typed["gpu_hours"] == pytest.approx(10 * 37e9 * 10e9 / (0.005 * 989e12 * 3600))


def test_a_row_set_to_another_method_does_not_keep_an_mfu_under_one_percent():
    scenarios = [RL | {"name": "a", "mfu": "0.5%"}, RL | {"name": "b", "mfu": "0.5%"}]
    batch = tb.run(scenarios, set={"a.method": "sft"})
    assert batch.scenarios["name"].to_list() == ["b"]
    assert "below the minimum of 1 %" in batch.problems.filter(severity="error")["message"].item()


def test_history_pulls_only_a_like_method(plan):
    scenarios = [RL, RL | {"method": "pretrain", "mfu_percent": "auto"}]
    before = tb.run(plan(scenarios=scenarios)).scenarios
    after = tb.run(plan(scenarios=scenarios, history=[RL | {"actual_gpu_hours": 9000}])).scenarios
    assert before["gpu_hours"][0] * 2 < after["gpu_hours"][0] < 9000
    assert after.drop("as_typed").row(1) == before.drop("as_typed").row(1)


@pytest.mark.parametrize(("runs", "gpus", "nodes"), [(200, 1, 25), (9, 1, 2), (5, 3, 3), (3, 5, 3)])
def test_small_runs_share_nodes(runs, gpus, nodes):
    row = row_of(duration_days=1, runs=runs, gpu_count=gpus, gpus_per_node=8, shares_nodes="yes")
    assert row["node_hours"] == pytest.approx(24 * nodes)


@pytest.mark.slow
def test_money_alone_takes_no_defaults_and_leaves_the_totals_whole(plan):
    defaults = MODEL | {"gpu_count": 8, "gpus_per_node": 8, "provider": "Lambda", "contingency_percent": 20}
    defaults |= {"power_w": 700, "region": "DE", "electricity_price_per_kwh": 0.1, "storage_gb": 100, "runs": 2}
    licence = {"name": "licence", "fixed_cost": 1000}
    for overrides in ({}, {"parameters_b": 13, "tokens_b": 5}):
        run = tb.run(plan(defaults=defaults, scenarios=[{"name": "run"}]), set=overrides)
        both = tb.run(plan(defaults=defaults, scenarios=[{"name": "run"}, licence]), set=overrides)
        assert both.totals == pytest.approx(run.totals | {"total_cost": run.totals["total_cost"] + 1000})
        assert both.problems["message"].to_list() == run.problems["message"].to_list()


def test_a_fixed_cost_beside_a_run_counts_once(plan):
    quote = {"price_per_gpu_hour": 2, "runs": 3, "contingency_percent": 50, "discount_percent": 10}
    batch = tb.run(plan(defaults=MODEL, scenarios=[quote, quote | {"fixed_cost": 500}]))
    assert batch.scenarios["total_cost"].diff()[1] == pytest.approx(500)


def test_a_reservation_takes_no_default_training_or_lost_time(plan):
    defaults = MODEL | {"lost_time_percent": 10, "gpus_per_node": 8, "method": "sft"}
    batch = tb.run(plan(defaults=defaults, scenarios=[{"nodes": 4, "duration_days": "2 weeks"}]))
    assert batch.problems.is_empty()
    assert batch.scenarios.select("total_gpu_hours", "elapsed_days").row(0) == (10752, 14)


def test_a_file_without_these_fields_gets_no_column_for_them():
    new = {"method", "epochs", "examples", "dataset_tokens_b", "trainable_parameters_b", "fixed_cost", "duration_days"}
    assert not new & set(tb.run([MODEL, {"fixed_gpu_hours": 5}]).scenarios.columns)
