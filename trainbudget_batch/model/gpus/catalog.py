"""The built-in tables of facts. Each row of the data files names its source."""

import json
import re
from functools import cache, partial
from typing import Any

import polars as pl

from trainbudget_batch.resources import shipped

WITHOUT_VISION = "The text model, without its vision tower"

_DATA = shipped("data")


@cache
def _read(name: str) -> pl.DataFrame:
    # As bytes, since polars would take brackets in the installation's path for a pattern.
    frame = pl.read_csv((_DATA / name).read_bytes(), infer_schema_length=None)
    return frame.with_columns(pl.col("^year$").cast(pl.String)).cast({pl.Int64: pl.Float64})


centres = partial(_read, "centres.csv")
frameworks = partial(_read, "frameworks.csv")
models = partial(_read, "models.csv")
regions = partial(_read, "grid_carbon.csv")
scaling_laws = partial(_read, "scaling_laws.csv")


@cache
def forecast_coefficients() -> dict[str, Any]:
    coefficients: dict[str, Any] = json.loads((_DATA / "forecast.json").read_text(encoding="utf-8"))
    return coefficients


@cache
def accelerators() -> pl.DataFrame:
    measured = [name for name, facts in forecast_coefficients()["accelerators"].items() if facts["measured"]]
    return _read("accelerators.csv").with_columns(measured=pl.col("name").is_in(measured).cast(pl.Float64))


@cache
def card_sizes() -> dict[tuple[str, float], str]:
    """The card that a name means beside a memory size: A100 with 40 is the A100 40GB, and B200 with 192 the B200."""
    cards = {}
    for name, memory, note in accelerators().select("name", "memory_gb", "note").rows():
        if (family := name.removesuffix(f" {memory:g}GB")) != name:
            cards[family, memory] = name
        if nominal := re.search(r"(\d+) GB nominal", note or ""):
            cards[name, float(nominal[1])] = name
    return cards


@cache
def slurm_gpus_per_card() -> dict[str, float]:
    """The cards that Slurm counts as more than one GPU, unless a centre says otherwise."""
    return dict(_read("slurm_gpus.csv").drop("source").iter_rows())


@cache
def _every_price() -> pl.DataFrame:
    date = pl.col("as_of").replace("2024-06", "June 2024")
    no_spot = pl.when(provider="Lambda", pricing="spot").then(pl.lit(" Lambda sells no spot capacity."))
    caution = "is a built-in example from " + date + "." + no_spot.fill_null("")
    return _read("prices.csv").with_columns(caution=caution + " Type a current quote as price_per_gpu_hour.")


@cache
def prices() -> pl.DataFrame:
    """Dated list prices in dollars, each with the `caution` that a use of it gets."""
    return _every_price().filter(pl.col("is_replaced").is_null()).drop("is_replaced")


def replaced_prices() -> pl.DataFrame:
    """Earlier built-in prices, which stored workbooks may still list."""
    return _every_price().drop_nulls("is_replaced")


@cache
def list_prices() -> pl.DataFrame:
    """The range of the built-in prices for each `gpu`, and for "any"."""
    price = pl.col("price_per_gpu_hour")
    both = pl.concat([prices(), prices().with_columns(gpu=pl.lit("any"))])
    return both.group_by("gpu", maintain_order=True).agg(lowest=price.min(), highest=price.max())


@cache
def published_runs(method: str = "pretrain") -> pl.DataFrame:
    """With the MFU of each, on its method's FLOPs and against the dense peak of its precision."""
    if method == "pretrain":
        runs = _read("measured_throughput.csv")
    else:
        is_dense = pl.col("parameters_b") == pl.col("active_parameters_b")
        runs = _read("measured_methods.csv").filter(method=method)
        runs = runs.with_columns(
            publisher=pl.col("source").str.extract("^([^/]+)"),
            architecture=pl.when(is_dense).then(pl.lit("dense")).otherwise(pl.lit("moe")),
            kind=pl.lit("benchmark"),
        )
    runs = runs.with_columns(pl.col("precision").fill_null("bf16"))
    peaks = accelerators().select("bf16_tflops", "fp8_tflops", gpu="name")
    of_precision = pl.col("fp8_tflops") * pl.col("precision").replace_strict({"fp8": 1, "fp4": 2}, default=None)
    peak = of_precision.fill_null(pl.col("bf16_tflops"))
    flops = 1e9 * _read("methods.csv").filter(name=method)["flops"].item()
    mfu = 100 * flops * pl.col("active_parameters_b") * pl.col("tokens_per_second_per_gpu") / (peak * 1e12)
    return runs.join(peaks, on="gpu", maintain_order="left").with_columns(mfu_percent=mfu).drop(peaks.columns[:2])


@cache
def model_families() -> dict[str, Any]:
    import yaml

    families: dict[str, Any] = yaml.safe_load((_DATA / "model_families.yaml").read_bytes())
    return families
