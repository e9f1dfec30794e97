"""The core results as column maths, which pandas and polars spell alike."""

from collections.abc import Callable
from typing import Any

PEAKS = {"A100": 312.0, "H100": 989.0, "H200": 989.0, "B200": 2250.0}


def results(column: Callable[[str], Any], peak: Any, ceil: Callable[[Any], Any]) -> dict[str, Any]:
    parameters, tokens, count = column("parameters_b"), column("tokens_b"), column("gpu_count")
    flops = 6e18 * parameters * tokens
    effective = peak * column("mfu_percent") / 100
    hours = flops / (effective * 3.6e15)
    days = hours / 24 / count
    return {
        "flops": flops,
        "pf_days": flops / 8.64e19,
        "effective_tflops": effective,
        "gpu_hours": hours,
        "hours": hours / count,
        "days": days,
        "tokens_per_second": count * effective * 1e12 / (6e9 * parameters),
        "rental_cost": hours * column("price_per_gpu_hour"),
        "meets_deadline": days <= column("deadline_days"),
        "gpus_for_deadline": ceil(hours / 24 / column("deadline_days")),
        **{f"gpus_for_{limit}_days": ceil(hours / 24 / limit) for limit in (7, 30, 90)},
        "tokens_per_parameter": tokens / parameters,
        "reference_tokens_b": 20 * parameters,
        "reference_multiple": tokens / (20 * parameters),
        "gpu_energy_kwh": hours * column("power_w") / 1000,
        "adjusted_energy_kwh": hours * column("power_w") / 1000 * column("pue"),
    }
