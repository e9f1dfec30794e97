"""The columns of a file's other tables, and its settings."""

from dataclasses import dataclass

from trainbudget_batch.formula.tree import given, ln, when
from trainbudget_batch.model import units
from trainbudget_batch.model.allocation import TEAM
from trainbudget_batch.model.compute import GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.costs import PRICE_PER_GPU_HOUR, PRICING, PROVIDER
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Choice, Date, Input, Number, Result, Text, Topic
from trainbudget_batch.model.forecast import PUBLISHED_MFU
from trainbudget_batch.model.hardware import GPU, GPU_COUNT, GPUS_PER_NODE, PEAK_TFLOPS
from trainbudget_batch.model.workload import FLOPS, FLOPS_PER_TOKEN, RUNS, WEIGHT_FLOPS_PER_TOKEN


@dataclass(frozen=True)
class TableSpec:
    name: str
    columns: tuple[Input, ...]
    required: tuple[str, ...]
    key: tuple[str, ...]


def _number(name: str, label: str, basis: str, low: float, high: float, quantity: units.Quantity) -> Number:
    display = Display.MONEY if quantity.is_money else Display.WHOLE if quantity is units.GPUS else Display.EXACT
    return Number(name, label, Topic.HARDWARE, basis, low, high, quantity=quantity, display=display)


def _text(name: str, label: str, basis: str, headers: str = "") -> Text:
    return Text(name, label, Topic.HARDWARE, basis, headers=headers)


_NOTE = _text("note", "Note", "Free text.", "notes|comment")
ACCELERATORS = TableSpec(
    "accelerators",
    (
        _text("name", "Name", "A new accelerator, or a built-in one whose figures are replaced where given.", "gpu"),
        _number("bf16_tflops", "bf16 peak", "Dense. A new accelerator needs it.", 0.001, 100_000, units.TFLOPS),
        _number("fp8_tflops", "fp8 peak", "Dense. Blank if not offered.", 0.001, 100_000, units.TFLOPS),
        _number("memory_gb", "Memory", "Usable.", 0.001, 100_000, units.GIGABYTES),
        _number("tdp_w", "Board power", "For power_w: tdp.", 0, 10_000, units.WATTS),
        _number("nvlink_gb_per_s", "Link within a node", "One direction.", JUST_ABOVE_ZERO, 100_000, units.BANDWIDTH),
        _number("measured", "Has published runs", "1 if the forecast has data on its family.", 0, 1, units.PLAIN),
        _text("vendor", "Vendor", "Free text."),
        _NOTE,
        _text("source", "Source", "Where the figures are from."),
    ),
    required=("name",),
    key=("name",),
)
PRICES = TableSpec(
    "prices",
    (PROVIDER, GPU, PRICING, PRICE_PER_GPU_HOUR, _text("as_of", "As of", "When it was quoted.", "date"), _NOTE),
    required=("provider", "gpu", "price_per_gpu_hour"),
    key=("provider", "gpu", "pricing"),
)
POOLS = TableSpec(
    "pools",
    (
        _text("name", "Name", "That of its GPU if blank.", "pool|cluster"),
        GPU,
        GPU_COUNT,
        _number("spare_gpus", "Spare GPUs", "Held back, and never scheduled.", 0, 1_000_000, units.GPUS),
        GPUS_PER_NODE,
        _number("days", "Length", "How long the pool is there, from the start.", JUST_ABOVE_ZERO, 3_650, units.DAYS),
        Date("start_date", "Start date", Topic.HARDWARE, "Day 0, which all pools share.", headers="start"),
        _NOTE,
    ),
    required=("gpu", "gpu_count", "days"),
    key=("name",),
)
QUOTAS = TableSpec(
    "quotas",
    (
        TEAM,
        _number("gpu_hours", "GPU-hours", "The most that the team's total_gpu_hours may be.", 0, 1e15, units.GPU_HOURS),
        _number("node_hours", "Node-hours", "Instead: its node_hours.", 0, 1e15, units.NODE_HOURS),
        _number("cost", "Cost", "Instead: its total_cost.", 0, 1e15, units.MONEY),
        _NOTE,
    ),
    required=("team",),
    key=("team",),
)
TABLES = {spec.name: spec for spec in (ACCELERATORS, PRICES, POOLS, QUOTAS)}

TITLE = _text("title", "Title", "Heads the report. The file's name if blank.")
KIND = Choice("kind", "Kind", Topic.WORKLOAD, "Only a plan is ever summed.", {"alternatives": "", "plan": ""})
CURRENCY = _text("currency", "Currency", "A label: nothing is converted. That of the prices if blank, else USD.")
ASSUME = _text(
    "assume",
    "Assume",
    "Fields whose blanks count as they do where no scenario gives the field. Written workbooks list gpu and "
    "mfu_percent here if those were assumed.",
)
CAUTION = _text(
    "caution",
    "Caution",
    "Warnings to repeat on each run, one a line. A written plan keeps those about its grid or selection here.",
)
SETTINGS = (TITLE, KIND, CURRENCY, ASSUME, CAUTION)

ACTUAL_GPU_HOURS = Number(
    "actual_gpu_hours",
    "Actual GPU-hours",
    Topic.FORECAST,
    "What a finished run took, stalls and restarts included.",
    JUST_ABOVE_ZERO,
    1e12,
    quantity=units.GPU_HOURS,
    headers="actual hours|gpu hours actual",
)
ACTUAL_MFU_PERCENT = Result(
    "actual_mfu_percent",
    "Actual MFU",
    Topic.FORECAST,
    100 * RUNS * FLOPS / (ACTUAL_GPU_HOURS * 3_600 * PEAK_TFLOPS * 1e12),
    "What the run reached over all of its GPU-hours.",
    unit="%",
)
FORECAST_ERROR_PERCENT = Result(
    "forecast_error_percent",
    "Forecast error",
    Topic.FORECAST,
    when(given(MFU_PERCENT.typed), 100 * (RUNS * GPU_HOURS - ACTUAL_GPU_HOURS) / ACTUAL_GPU_HOURS),
    "The planned hours over the actual ones. Below 0, the plan was too low.",
    unit="%",
)
RESIDUAL = ln(ACTUAL_MFU_PERCENT * WEIGHT_FLOPS_PER_TOKEN / FLOPS_PER_TOKEN / PUBLISHED_MFU)
