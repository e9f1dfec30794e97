"""Reads the published runs and the accelerator catalog."""

import csv
from dataclasses import dataclass
from pathlib import Path

from scripts.forecast.reference import Scenario

DATA_FOLDER = Path(__file__).resolve().parents[2] / "trainbudget_batch" / "data"

# An accelerator that is not listed is a family of its own.
FAMILIES = {
    "A100": ("A100", "A100 40GB", "A100 PCIe"),
    "Hopper": ("H100", "H100 PCIe", "H100 NVL", "H200", "H800", "GH200"),
    "Blackwell": ("B200", "GB200", "B300", "GB300"),
    "TPU v4 to v6e": ("TPU v4", "TPU v5e", "TPU v5p", "TPU v6e"),
}


@dataclass(frozen=True)
class Measurement:
    publisher: str
    model: str
    scenario: Scenario
    gpu_count: float | None
    bf16_tflops: float
    mfu_percent: float
    """Counted on 6ND, against the peak of the run's own precision."""


def family_of(gpu: str) -> str:
    return next((family for family, members in FAMILIES.items() if gpu in members), gpu)


def read_catalog() -> dict[str, dict[str, str]]:
    return {row["name"]: row for row in _read_rows("accelerators.csv")}


def read_measurements() -> list[Measurement]:
    catalog = read_catalog()
    return [_measurement(row, catalog[row["gpu"]]) for row in _read_rows("measured_throughput.csv")]


def _measurement(row: dict[str, str], accelerator: dict[str, str]) -> Measurement:
    precision = row["precision"] or "bf16"
    scenario = Scenario(
        gpu=row["gpu"],
        peak_tflops=float(accelerator[f"{precision}_tflops"]),
        active_parameters_b=float(row["active_parameters_b"]),
        precision=precision,
        architecture=row["architecture"],
        basis=row["kind"],
        sequence_length=float(row["sequence_length"]) if row["sequence_length"] else None,
    )
    effective_tflops = 6 * scenario.active_parameters_b * float(row["tokens_per_second_per_gpu"]) / 1000
    return Measurement(
        publisher=row["publisher"],
        model=row["model"],
        scenario=scenario,
        gpu_count=float(row["gpu_count"]) if row["gpu_count"] else None,
        bf16_tflops=float(accelerator["bf16_tflops"]),
        mfu_percent=100 * effective_tflops / scenario.peak_tflops,
    )


def _read_rows(file_name: str) -> list[dict[str, str]]:
    with (DATA_FOLDER / file_name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
