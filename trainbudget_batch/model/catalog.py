"""The built-in tables of facts. Each row of the data files names its source."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

_DATA = Path(__file__).parent.parent / "data"


def _read(name: str, *numbers: str) -> pl.DataFrame:
    # As bytes, since polars would take brackets in the installation's path for a pattern.
    frame = pl.read_csv((_DATA / name).read_bytes(), infer_schema=False)
    return frame.with_columns(pl.col(numbers).cast(pl.Float64))


@cache
def forecast_coefficients() -> dict[str, Any]:
    coefficients: dict[str, Any] = json.loads((_DATA / "forecast.json").read_text(encoding="utf-8"))
    return coefficients


@cache
def accelerators() -> pl.DataFrame:
    frame = _read("accelerators.csv", "bf16_tflops", "fp8_tflops", "memory_gb", "tdp_w", "nvlink_gb_per_s")
    measured = [name for name, facts in forecast_coefficients()["accelerators"].items() if facts["measured"]]
    return frame.with_columns(measured=pl.col("name").is_in(measured).cast(pl.Float64))


@cache
def prices() -> pl.DataFrame:
    """Dollars of June 2024, and only an example."""
    return _read("prices.csv", "price_per_gpu_hour")


@cache
def regions() -> pl.DataFrame:
    return _read("grid_carbon.csv", "kg_co2e_per_kwh")


@cache
def published_runs() -> pl.DataFrame:
    """With the 6ND MFU of each, against the dense peak of its precision."""
    numbers = ("parameters_b", "active_parameters_b", "sequence_length", "gpu_count", "tokens_per_second_per_gpu")
    runs = _read("measured_throughput.csv", *numbers).with_columns(pl.col("precision").fill_null("bf16"))
    peaks = accelerators().select("bf16_tflops", "fp8_tflops", gpu="name")
    peak = pl.when(pl.col("precision") == "fp8").then("fp8_tflops").otherwise("bf16_tflops")
    mfu = 100 * 6e9 * pl.col("active_parameters_b") * pl.col("tokens_per_second_per_gpu") / (peak * 1e12)
    return runs.join(peaks, on="gpu", maintain_order="left").with_columns(mfu_percent=mfu).drop(peaks.columns[:2])
