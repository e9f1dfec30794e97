"""A year of 200 lines on a priced pool, with and without 20 risks."""

import json
import random
from pathlib import Path
from typing import Any

_SPREAD = {"low": "-15%", "high": "+30%"}


def write(path: Path, *, has_risks: bool, is_unkind: bool) -> Path:
    """In the unkind plan, some 40 runs share the pool at once, and 50 lines of fixed hours each have their own days."""
    rng = random.Random(1)
    rows: list[dict[str, Any]] = []
    for at in range(200):
        first = rng.randrange(280)
        row = {"name": f"line {at}", "earliest_day": first, "deadline_days": first + 80}
        run = {"parameters_b": rng.choice([1, 3, 7]), "tokens_b": rng.randrange(300, 900), "storage_gb": 5_000}
        run["gpu_count"] = 8 * rng.randrange(1, 4) if is_unkind else 32 * rng.randrange(1, 5)
        if is_unkind:
            run["tokens_b"] = rng.randrange(100, 240) * run["gpu_count"] // run["parameters_b"] // 2
        rows.append(row | ({"fixed_gpu_hours": 5_000} if is_unkind and at % 4 == 3 else run))
    risks: list[dict[str, Any]] = [
        {"field": field, **_SPREAD} for field in ("price_per_gpu_hour", "mfu_percent", "tokens_b", "storage_gb")
    ]
    risks += [{"applies_to": "main", "field": "available_from", "chance_percent": 25, "value": 20}]
    risks += [{"applies_to": f"line {4 * at}", "field": "tokens_b", **_SPREAD} for at in range(15)]
    pool = {"name": "main", "gpu": "H100", "gpu_count": 448 if is_unkind else 384, "gpus_per_node": 8, "days": 365}
    pool |= {"price_per_gpu_hour": 2, "overflow_price_per_gpu_hour": 4}
    plan = {"kind": "plan", "start_date": "2027-01-01", "defaults": {"mfu_percent": 35}, "pools": [pool]}
    path.write_text(json.dumps(plan | {"scenarios": rows} | ({"risks": risks} if has_risks else {})), encoding="utf-8")
    return path
