"""Scenarios that choose both their GPU count and their layout. No two search alike."""

import json
import random
from pathlib import Path
from typing import Any

MODELS = ("Llama-3.2-3B", "Llama-3.1-8B", "Gemma-2-27B", "Qwen3-32B", "Llama-3.1-70B", "Qwen3-30B-A3B", "Mixtral-8x22B")


def scenarios(count: int) -> list[dict[str, Any]]:
    rng = random.Random(1)
    extras: list[dict[str, Any]] = [
        {},
        {"billing_block_days": 7},
        {"failure_gpu_hours": 50_000},
        {"measured_gpu_count": 64},
    ]
    return [
        {
            "name": f"run {at}",
            "base_model": rng.choice(MODELS),
            "tokens_b": rng.randint(100, 3_000),
            "sequence_length": rng.choice([4_096, 8_192, 32_768]),
            "gpu": rng.choice(["H100", "H200", "B200"]),
            "gpus_per_node": 8,
            "gpu_count": "auto",
            "deadline_days": rng.randint(20, 90),
            "mfu_percent": 35,
            "price_per_gpu_hour": 2.5,
            **rng.choice([{}, {"batch_tokens": 2**24}]),
            **rng.choice(extras),
        }
        for at in range(count)
    ]


def write(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.write_text(json.dumps(rows), encoding="utf-8")
    return path
