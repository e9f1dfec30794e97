import json

import pytest

import trainbudget_batch as tb

BASE = {"parameters_b": 7, "tokens_b": 140}
ERRORS = [
    ({"parameters_b": None}, "parameters_b", "missing"),
    ({"tokens_b": None}, "tokens_b", "missing"),
    ({"architecture": "moe"}, "active_parameters_b", "active"),
    ({"active_parameters_b": 8}, "active_parameters_b", "above the total"),
    ({"active_parameters_b": 2, "tokens_b": None, "tokens_per_parameter": 20}, "tokens_per_parameter", "dense"),
    ({"tokens_per_parameter": 20.2}, "tokens_per_parameter", "140 and 141.4"),
    ({"tokens_b": None, "tokens_per_parameter": 1e9}, "tokens_per_parameter", "7,000,000,000B"),
    ({"gpu": "H1000"}, "gpu", "Did you mean H100"),
    ({"gpu": "8x H100 80GB", "gpu_count": 64}, "gpu", "write H100 80GB here and 8 as gpus_per_node"),
    ({"gpu": "custom"}, "peak_tflops", "peak"),
    ({"gpu": "A100", "precision": "fp8"}, "precision", "A100 does not offer fp8"),
    ({"tokens_per_second_per_gpu": 96000}, "tokens_per_second_per_gpu", "407.68 %"),
    ({"tokens_per_second_per_gpu": 9600, "mfu_percent": 30}, "tokens_per_second_per_gpu", "Keep one"),
    ({"tokens_per_second_per_gpu": 9600, "mfu_percent": "auto"}, "tokens_per_second_per_gpu", "Keep one"),
    ({"failure_gpu_hours": 5e4}, "failure_gpu_hours", "gpu_count"),
    ({"failure_gpu_hours": 0.001, "gpu_count": 1e6}, "failure_gpu_hours", "100 % of the time"),
    ({"provider": "Lambada"}, "provider", "Did you mean Lambda"),
    ({"provider": "CoreWeave", "pricing": "reserved"}, "provider", "no price"),
    ({"power_w": 700, "region": "Germani"}, "region", "Germany"),
    ({"gpu_count": 60, "tensor_parallel": 8}, "gpu_count", "such as 64"),
    ({"flop_convention": "palm", "layers": 2, "hidden_size": 8}, "sequence_length", "palm"),
    ({"deadline_days": 5, "earliest_day": 5}, "earliest_day", "not before"),
    ({"deadline_date": "2027-01-01"}, "deadline_date", "start_date"),
    ({"budget_gpu_hours": 100, "budget_cost": 100, "price_per_gpu_hour": 2}, "budget_cost", "100 and 50"),
    ({"gpu": "MI250X", "gpus_per_node": 8}, "gpus_per_node", "MI250X GCD"),
    ({"sequence_length": 131_072, "layers": 32, "hidden_size": 4096}, "sequence_length", "245 %"),
    ({"sequence_length": 131_072}, "sequence_length", "flop_convention"),
    ({"architecture": "dense", "active_parameters_b": 2}, "active_parameters_b", "all of its 7B"),
    ({"base_model": "Mixtral-8x7B", "parameters_b": None, "architecture": "dense"}, "architecture", "12.88B"),
    ({"base_model": "Llama-2-7B", "parameters_b": None, "layers": 28}, "layers", "Give parameters_b"),
    ({"fixed_gpu_hours": 10}, "fixed_gpu_hours", "Keep one"),
    ({"gpu": "H100", "peak_tflops": 1979}, "peak_tflops", "989"),
    ({"epochs": 3}, "epochs", "dataset_tokens_b"),
    ({"method": "dpo", "rollouts": 4}, "rollouts", "prompts_per_step"),
    ({"power_w": 0.7}, "power_w", "0.7 kW"),
    ({"mfu_percent": "auto", "lost_time_percent": 5}, "lost_time_percent", "mfu_basis: benchmark"),
    ({"mfu_percent": 30, "scaling_percent": 90}, "scaling_percent", "measured_gpu_count"),
    ({"billing_block_days": 30}, "billing_block_days", "Give gpu_count"),
    ({"price_per_gpu_month": 1440}, "gpu_count", "Give gpu_count"),
    ({"parameters_b": None, "tokens_b": None, "fixed_cost": 5, "runs": 3}, "fixed_cost", "take runs out"),
    (
        {"tokens_b": None, "duration_days": 5, "gpu_count": 8, "lost_time_percent": 5},
        "lost_time_percent",
        "reservation",
    ),
]
WARNINGS = [
    ({"gpu": "TPU v4", "power_w": "tdp"}, "power_w", "no board power"),
    ({"provider": "Lambda"}, "provider", "2026-11-28"),
    ({"gpu_count": 1}, "gpu_count", "at least 2 GPUs"),
    ({"gpu_count": 64, "zero_stage": 0}, "zero_stage", "112 GB"),
    ({"gpu_count": 64, "gpus_per_node": 8, "tensor_parallel": 16}, "tensor_parallel", "past one node"),
    ({"mfu_percent": "auto", "gpu": "MI300X"}, "mfu_percent", "No published run used MI300X"),
    ({"mfu_percent": "auto", "parameters_b": 2000}, "mfu_percent", "2,000B"),
    *(
        ({field: value}, field, "no effect")
        for field, value in {
            "discount_percent": 10,
            "pricing": "spot",
            "checkpoint_seconds": 9,
            "host_power_w": 99,
            "region": "DE",
            "storage_months": 2,
            "egress_price_per_gb": 0.1,
            "budget_cost": 100,
            "budget_node_hours": 100,
            "network_gb_per_s": 50,
        }.items()
    ),
]


@pytest.mark.parametrize(
    ("severity", "extra", "field", "words"),
    [("error", *case) for case in ERRORS] + [("warning", *case) for case in WARNINGS],
)
def test_a_rule_gives_one_problem(severity, extra, field, words):
    batch = tb.run([BASE | extra])
    assert batch.problems.select("severity", "field").rows() == [(severity, field)]
    assert words in batch.problems["message"][0]
    assert batch.scenarios.height == (severity == "warning")


@pytest.mark.parametrize(
    "bad", [{"power_w": "lots"}, {"power_w": 700, "pue": 0.9}, {"gpu": "TPU v4", "power_w": "tdp"}]
)
def test_a_bad_power_or_pue_is_an_error_only_where_money_or_carbon_rests_on_it(bad):
    uses = {"energy": {}, "money": {"electricity_price_per_kwh": 0.1}, "carbon": {"region": "DE"}}
    batch = tb.run([BASE | bad | use | {"name": name} for name, use in uses.items()])
    assert batch.scenarios["name"].to_list() == ["energy"]


@pytest.mark.parametrize(
    ("field", "value"), [("gpu", "H100"), ("gpu_count", 8), ("mfu_percent", 30), ("price_per_gpu_hour", 2)]
)
def test_a_blank_is_an_error_where_others_give_the_field(field, value):
    batch = tb.run([BASE | {"name": "full", field: value}, BASE | {"name": "blank"}])
    assert batch.problems.select("severity", "name", "field").rows() == [("error", "blank", field)]


def test_scenarios_on_one_line_have_a_problem_each_and_a_bad_default_has_one(write):
    rows = "[{name: a, tokens_b: x}, {name: b, tokens_b: x}]"
    batch = tb.run(write("plan.yaml", f"defaults: {{parameters_b: y}}\nscenarios: {rows}"))
    assert set(batch.problems.select("name", "value", "count").rows()) == {("a", "x", 1), ("b", "x", 1), (None, "y", 2)}


def test_fields_that_agree_are_accepted_and_the_first_counts():
    batch = tb.run([BASE | {"tokens_per_parameter": 20.09}])
    assert (batch.problems.height, batch.scenarios["tokens_b"][0]) == (0, 140)


def test_no_dollar_figure_is_built_in_for_another_currency(write):
    row = "parameters_b: 7, tokens_b: 140"
    batch = tb.run(
        write(
            "a.yaml",
            f"currency: EUR\nscenarios: [{{{row}, price_per_gpu_hour: 2, storage_gb: 9}}, {{{row}, provider: Lambda}}]",
        )
    )
    assert batch.problems.select("severity", "field").rows() == [("warning", "storage_gb"), ("error", "provider")]
    assert batch.scenarios["total_cost"].to_list() == [None]
    assert [each["field"] for each in batch.assumptions] == ["gpu", "mfu_percent"]


def test_a_number_that_a_name_already_has_is_passed_over():
    names = tb.run([BASE | {"name": name} for name in ("a", "a", "a (2)", "a", "a (2)")]).scenarios["name"]
    assert names.to_list() == ["a", "a (3)", "a (2)", "a (4)", "a (2) (2)"]


def test_a_scenarios_own_provider_beats_a_default_price_but_not_a_typed_one(write):
    rows = [
        {"name": "a", "provider": "CoreWeave"},
        {"name": "b", "provider": "CoreWeave", "price_per_gpu_hour": 1},
        {"name": "c"},
    ]
    plan = {"defaults": BASE | {"price_per_gpu_hour": 3}, "scenarios": rows}
    assert tb.run(write("plan.json", json.dumps(plan))).scenarios["price_per_gpu_hour"].to_list() == [6.155, 1, 3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "cell", "field"),
    [
        ("Discount", "10%", "discount_percent"),
        ("Contingency", "10%", "contingency_percent"),
        ("Storage (TB)", "500", "storage_gb"),
        ("Egress (TB)", "500", "egress_gb"),
    ],
)
def test_a_monthly_cost_is_refused_beside_a_value_that_may_or_may_not_be_in_it(write, header, cell, field):
    batch = tb.run(write("p.csv", f"Line item,Start,End,Monthly cost,{header}\nrent,Jan-27,Dec-27,1000,{cell}\n"))
    assert batch.problems.select("severity", "field").rows() == [("error", field)]


def test_storage_at_a_price_of_0_adds_nothing_to_its_monthly_cost(write):
    text = "Line item,Start,End,Monthly cost,Storage (TB),Storage price\nstore,Jan-27,Dec-27,10500,500,0\n"
    assert tb.run(write("p.csv", text)).totals["total_cost"] == pytest.approx(126_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "value", "own"), [("defaults", 10, {}), ("defaults", 10, {"gpu": "H100"}), ("grid", [10], {})]
)
def test_contingency_for_all_rows_passes_a_line_of_money_by(part, value, own):
    rows = [{"name": "a", "fixed_gpu_hours": 100, "price_per_gpu_hour": 2}, {"name": "b", "fixed_cost": 50} | own]
    batch = tb.run({"kind": "plan", "scenarios": rows, part: {"contingency_percent": value}})
    assert batch.totals["total_cost"] == pytest.approx(270)
