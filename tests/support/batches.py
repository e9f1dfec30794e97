"""Random valid scenarios, which between them use every input and leave blanks in every optional one."""

import random

from trainbudget_batch.model.registry import INPUTS

TABLES = {
    "prices": [{"provider": "Own*", "gpu": "H100", "pricing": "spot", "price_per_gpu_hour": 1.7, "as_of": "2026-11"}],
    "accelerators": [{"name": "X?00", "bf16_tflops": 500, "fp8_tflops": 900, "memory_gb": 64, "tdp_w": 450}],
    "pools": [
        {
            "name": "north",
            "gpu": "GH200",
            "gpu_count": 4096,
            "gpus_per_node": 4,
            "days": 300,
            "start_date": "2027-01-04",
        },
        {"name": "south", "gpu": "MI300X", "gpu_count": 512, "days": 300},
    ],
    "laws": [{"name": "mine*", "e": 1.5, "a": 400, "b": 400, "alpha": 0.34, "beta": 0.28}],
    "ladder": [
        {
            "parameters_b": size,
            "tokens_b": size * ratio,
            "loss": round(1.8 + 0.4 / size**0.3 + 1.1 / (size * ratio) ** 0.3, 4),
        }
        for size in (0.5, 2, 8)
        for ratio in (10, 40, 160)
    ],
    "models": [
        {"name": "tiny*", "layers": 12, "hidden_size": 768, "heads": 12, "ffn_size": 2048, "vocab_size": 32_000}
        | {"experts": 8, "active_experts": 2}
    ],
    "history": [
        {"name": "a", "parameters_b": 7, "tokens_b": 140, "gpu": "H100", "mfu_percent": 40, "actual_gpu_hours": 5200},
        {
            "name": "b",
            "parameters_b": 30,
            "active_parameters_b": 3,
            "tokens_b": 900,
            "gpu": "B200",
            "actual_gpu_hours": 19000,
        },
    ],
}


def core_scenario(rng: random.Random, name):
    return {
        "name": name,
        "parameters_b": round(rng.uniform(0.5, 40), 2),
        "tokens_b": round(rng.uniform(10, 3000), 1),
        "gpu": rng.choice(["A100", "H100", "H200", "B200"]),
        "gpu_count": 8 * rng.randint(4, 128),
        "mfu_percent": round(rng.uniform(15, 60), 1),
        "price_per_gpu_hour": round(rng.uniform(0.5, 6), 2),
    }


def _choices(rng):
    """Groups of inputs. A scenario takes one entry of a group, or none."""
    uniform, whole = (lambda a, b: round(rng.uniform(a, b), 3)), rng.randint
    return [
        [
            {"tokens_b": None, "tokens_per_parameter": uniform(5, 200)},
            {"active_parameters_b": uniform(0.1, 0.45)},
            {"scaling_law": "own", "unique_tokens_b": uniform(50, 900), "inference_tokens_b": uniform(0, 9e3)},
            {"tokens_b": None, "scaling_law": "mine*", "target_loss": uniform(2.8, 3), "unique_tokens_b": 4},
        ],
        [{"runs": whole(2, 12)}],
        [
            {"layers": 32, "hidden_size": 4096, "sequence_length": 8192, "flop_convention": c}
            for c in ("causal", "palm")
        ],
        [{"batch_tokens": 2 ** whole(18, 23)}],
        [
            {"gpu": "custom", "peak_tflops": uniform(200, 900), "gpu_memory_gb": 48},
            {"gpu": "X?00", "precision": "fp8"},
            {"gpu": "X100", "peak_tflops": 333},
            {"gpu": "H100", "precision": "fp8", "price_per_gpu_hour": None, "provider": "Own*", "pricing": "spot"},
            {"gpu": "A100", "price_per_gpu_hour": None, "provider": "Lambda"},
            {"gpu": None, "pool": "north"},
            {"gpus_per_node": rng.choice([4, 6, 8, 72])},
            {"gpus_per_node": 8, "gpu_count": 8},
        ],
        [
            {"mfu_percent": "auto"},
            {"mfu_percent": "auto", "mfu_basis": "benchmark"},
            {"mfu_percent": None, "tokens_per_second_per_gpu": uniform(100, 600)},
            {"mfu_percent": None, "effective_tflops": uniform(40, 90)},
        ],
        [
            {"lost_time_percent": uniform(0, 30)},
            {"failure_gpu_hours": uniform(9e3, 9e4)},
            {"failure_gpu_hours": 5e4, "checkpoint_seconds": 20, "restart_seconds": 0},
        ],
        [{"discount_percent": uniform(2, 60)}],
        [{"billing_block_days": rng.choice([1, 7, 30])}],
        [{"contingency_percent": uniform(2, 40)}],
        [{"storage_gb": uniform(1, 9e4)}, {"storage_gb": 500, "storage_months": 7, "storage_price_per_gb_month": 0.01}],
        [{"egress_gb": uniform(1, 9e3)}, {"egress_gb": 70, "egress_price_per_gb": 0.05}],
        [
            {"deadline_days": uniform(3, 90)},
            {"deadline_days": 60, "earliest_day": 11},
            {"deadline_date": "2027-03-01", "earliest_date": "2027-01-20"},
        ],
        [
            {"power_w": uniform(200, 900)},
            {"power_w": "tdp", "host_power_w": 200},
            {"power_w": 500, "electricity_price_per_kwh": 0.12},
            {"power_w": 0},
        ],
        [{"pue": uniform(1, 2)}, {"pue": 0.5}],
        [{"carbon_kg_per_kwh": uniform(0, 1)}, {"region": "DE"}],
        [
            {"tensor_parallel": 4, "pipeline_parallel": 2},
            {"zero_stage": whole(0, 3), "optimizer_bytes": 8},
            {"tensor_parallel": 2, "network_gb_per_s": 50},
        ],
        [
            {"budget_gpu_hours": uniform(1e3, 1e6)},
            {"budget_cost": 2e5},
            {
                "budget_gpu_hours": uniform(1e4, 1e5),
                "tokens_b": "budget",
                "tokens_per_parameter": None,
                "target_loss": None,
                "scaling_law": "chinchilla",
            },
            {"budget_pf_days": 300},
            {"budget_node_hours": 9e3},
        ],
        [{"team": rng.choice("abc"), "priority": whole(1, 3)}, {"after": "fixed"}, {"jobs": "run-*"}],
        [
            {"status": "running", "started": "2027-01-06", "percent_done": uniform(1, 90), "spent_gpu_hours": 700},
            {"status": "running", "started": 3, "tokens_done_b": 0.1},
            {"status": "cancelled", "spent_gpu_hours": uniform(1, 900)},
            {"status": "done"},
        ],
    ]


def full_scenario(rng: random.Random, name):
    scenario = core_scenario(rng, name)
    for group in _choices(rng):
        if rng.random() < 0.55:
            scenario |= rng.choice(group)
    if scenario["mfu_percent"] == "auto" and scenario.keys() & {"lost_time_percent", "failure_gpu_hours"}:
        scenario["mfu_basis"] = "benchmark"
    if scenario.get("pue") == 0.5 and scenario.keys() & {"electricity_price_per_kwh", "carbon_kg_per_kwh", "region"}:
        del scenario["pue"]
    if scenario.get("power_w") == "tdp" and scenario["gpu"] in ("custom", "X100"):
        scenario["power_w"] = 450
    if scenario["tokens_b"] == "budget" and "billing_block_days" in scenario:
        scenario["budget_gpu_hours"] += 720 * (scenario["gpu_count"] + 72) * scenario.get("runs", 1)
    return {field: value for field, value in scenario.items() if value is not None}


def other_work(rng: random.Random):
    """The methods besides pre-training, and lines with no model."""
    kinds = {
        "sft": {"tokens_b": None, "examples": 2e5, "tokens_per_example": 1500, "epochs": 3},
        "lora": {"tokens_b": None, "dataset_tokens_b": 0.4, "trainable_parameters_b": 0.05, "zero_stage": 3}
        | {"batch_tokens": 2**22, "gpu_count": 32, "seconds_per_step": 150, "steps_done": 20}
        | {"monthly_cost": 70, "deadline_days": 75, "spent_cost": 90, "charges": "Tags.job=lora*"},
        "rl": {"tokens_b": None, "steps": 300, "prompts_per_step": 64, "rollouts": 8, "tokens_per_example": 4e3}
        | {"mfu_percent": None, "gpu_count": None, "nodes": 6, "gpus_per_node": 8, "fixed_cost": 7000},
    }
    rows = [core_scenario(rng, method) | {"method": method} | own for method, own in kinds.items()]
    reserved = {"duration_days": 3, "runs": 11, "gpu_count": 2, "gpus_per_node": 8, "shares_nodes": "yes"}
    quoted = {"price_per_node_hour": 24, "price_per_gpu_month": 1500, "price_per_node_month": 13_400}
    shared = {"price_per_gpu_hour": None, "gpus_per_node": 8, "max_walltime_hours": 48}
    rows += [core_scenario(rng, way) | shared | {way: price} for way, price in quoted.items()]
    rows += [core_scenario(rng, "reserved") | {"tokens_b": None} | reserved, {"name": "licence", "fixed_cost": 9000}]
    return [{field: value for field, value in row.items() if value is not None} for row in rows]


def known_models(rng: random.Random):
    """Base models, with a typed layout and with both searches."""
    shared = {"parameters_b": None, "sequence_length": 4096, "gpus_per_node": 8}
    kinds = {
        "searched": {"base_model": "Llama-3.1-70B", "gpu_count": "auto", "deadline_days": 90, "max_gpus": 8192}
        | {"layout": "auto", "batch_tokens": 2**22, "measured_gpu_count": 64, "scaling_percent": 97},
        "laid out": {"base_model": "tiny*", "framework": "torchtitan", "context_parallel": 2, "expert_parallel": 4}
        | {"micro_batch": 2, "recompute": "selective", "sequence_parallel": "no", "chunked_loss": "yes"},
    }
    rows = [core_scenario(rng, name) | shared | own for name, own in kinds.items()]
    return [{field: value for field, value in row.items() if value is not None} for row in rows]


def with_francs(file):
    """Each kind of amount is in francs in one scenario, and one scenario is in francs throughout."""
    rows = [dict(row) for row in file["scenarios"]]
    for field in (each for each in INPUTS if each.currency):
        for row in [row for row in rows if field.name in row][:1]:
            row[field.currency.name] = "CHF"
    rows[-1]["currency"] = "CHF"
    return file | {"currency": "USD", "rates": [{"currency": "CHF", "rate": 1.25}], "scenarios": rows}


def full_file(seed, count, kind="plan"):
    rng = random.Random(seed)
    scenarios = [full_scenario(rng, f"run {at}") for at in range(count)]
    scenarios[0]["architecture"] = "moe" if "active_parameters_b" in scenarios[0] else "dense"
    if count >= 30:
        others = [*known_models(rng), *other_work(rng)]
        scenarios[-len(others) :] = others
    fixed = {"name": "fixed", "fixed_gpu_hours": 900, "gpu": "H100", "price_per_gpu_hour": 2, "power_w": 300}
    return {"kind": kind, **TABLES, "scenarios": [*scenarios, fixed]}


def with_every_input(count):
    file = with_francs(full_file(1, count))
    at_centre = core_scenario(random.Random(2), "at a centre") | {"gpu": "MI250X", "centre": "LUMI-G"}
    progress = {"percent_done": 40, "spent_gpu_hours": 900, "discarded_gpu_hours": 50, "earlier_gpu_hours": 20}
    return file | {"scenarios": [*file["scenarios"], at_centre | {"queue_wait_hours": 3} | progress]}
