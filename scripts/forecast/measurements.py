"""Reads the published runs and the accelerator catalog."""

import csv
from dataclasses import dataclass
from pathlib import Path

from scripts.forecast.reference import Scenario

DATA_FOLDER = Path(__file__).resolve().parents[2] / "trainbudget_batch" / "data"

# An accelerator that is not listed is a family of its own.
FAMILIES = {
    "A100": ("A100", "A100 40GB", "A100 64GB", "A100 PCIe", "A100 PCIe 40GB", "A800"),
    "Hopper": ("H100", "H100 PCIe", "H100 NVL", "H200", "H200 NVL", "H800", "GH200"),
    "Blackwell": ("B200", "GB200", "B300", "GB300"),
    "TPU v4 to v6e": ("TPU v4", "TPU v5e", "TPU v5p", "TPU v6e"),
}


@dataclass(frozen=True)
class Measurement:
    group: str
    """What is left out together to judge a fit: the publisher, or the model where one vendor measured nearly all."""
    model: str
    scenario: Scenario
    parameters_b: float
    bf16_tflops: float
    mfu_percent: float
    """Counted on the method's FLOPs, against the peak of the run's own precision."""


def family_of(gpu: str) -> str:
    return next((family for family, members in FAMILIES.items() if gpu in members), gpu)


def read_catalog() -> dict[str, dict[str, str]]:
    return {row["name"]: row for row in _read_rows("accelerators.csv")}


def read_measurements(method: str = "pretrain") -> list[Measurement]:
    catalog = read_catalog()
    flops = next(float(row["flops"]) for row in _read_rows("methods.csv") if row["name"] == method)
    if method == "pretrain":
        rows = [row | {"group": row["publisher"]} for row in _read_rows("measured_throughput.csv")]
    else:
        rows = [
            row
            | {
                # Llama 3.1 70B and 3.3 70B run alike, so dense models of one size are one group.
                "group": f"dense {row['parameters_b']}B" if is_dense else row["model"],
                "architecture": "dense" if is_dense else "moe",
                "kind": "benchmark",
            }
            for row in _read_rows("measured_methods.csv")
            for is_dense in [row["parameters_b"] == row["active_parameters_b"]]
            if row["method"] == method
        ]
    return [_measurement(row, catalog[row["gpu"]], method, flops) for row in rows]


def _measurement(row: dict[str, str], accelerator: dict[str, str], method: str, flops: float) -> Measurement:
    # FP8 weights on an A100 are multiplied in bf16. The FP4 peak is twice the FP8 one.
    precision = "fp8" if row["precision"] in ("fp8", "fp4") and accelerator["fp8_tflops"] else "bf16"
    active = float(row["active_parameters_b"])
    total = float(row["parameters_b"] or active)
    scenario = Scenario(
        gpu=row["gpu"],
        peak_tflops=float(accelerator[f"{precision}_tflops"]) * (2 if row["precision"] == "fp4" else 1),
        active_parameters_b=active,
        precision=precision,
        architecture=row["architecture"],
        basis=row["kind"],
        sequence_length=float(row["sequence_length"]) if row["sequence_length"] else None,
        method=method,
        parameters_b=total,
    )
    effective_tflops = flops * active * float(row["tokens_per_second_per_gpu"]) / 1000
    return Measurement(
        group=row["group"],
        model=row["model"],
        scenario=scenario,
        parameters_b=total,
        bf16_tflops=float(accelerator["bf16_tflops"]),
        mfu_percent=100 * effective_tflops / scenario.peak_tflops,
    )


def _read_rows(file_name: str) -> list[dict[str, str]]:
    with (DATA_FOLDER / file_name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
