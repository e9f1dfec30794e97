"""From clean compute to the total, a cause at a time. The parts add up to the total."""

from dataclasses import dataclass

from trainbudget_batch.formula.tree import Node, any_of, given, when
from trainbudget_batch.model.compute import GPU_HOURS
from trainbudget_batch.model.costs import (
    BILLING_BLOCK_DAYS,
    CONTINGENCY_PERCENT,
    DISCOUNT_PERCENT,
    NODES,
    PRICE_PER_GPU_HOUR,
    TOTAL_GPU_HOURS,
    hours_of_all_runs,
)
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.energy import ELECTRICITY_COST
from trainbudget_batch.model.fields import Result, Step, Topic
from trainbudget_batch.model.lost_time import BUSY_GPU_HOURS, LOST_TIME_PERCENT
from trainbudget_batch.model.storage import EGRESS_COST, STORAGE_COST
from trainbudget_batch.model.workload import RUNS


@dataclass(frozen=True)
class Part:
    label: str
    hours: Result | None
    cost: Result


def _part(name: str, label: str, hours: Node, basis: str, *causes: Node) -> Part:
    hours = when(any_of(*map(given, causes)), hours) if causes else hours
    in_hours = Step(f"{name}_part_hours", f"{label}: GPU-hours", Topic.BREAKDOWN, hours, basis)
    cost = in_hours * PRICE_PER_GPU_HOUR
    return Part(
        label,
        in_hours,
        Step(f"{name}_part_cost", f"{label}: cost", Topic.BREAKDOWN, cost, basis, display=Display.MONEY),
    )


_UNBUFFERED = hours_of_all_runs(1)
_DISCOUNT = Step(
    "discount_part_cost",
    "Discount: cost",
    Topic.BREAKDOWN,
    -1 * TOTAL_GPU_HOURS * PRICE_PER_GPU_HOUR * DISCOUNT_PERCENT / 100,
    "Off the list price.",
    display=Display.MONEY,
)
CONTINGENCY = _part(
    "contingency",
    "Contingency",
    TOTAL_GPU_HOURS - _UNBUFFERED,
    "The buffer, less what a reserved block has room for anyway.",
    CONTINGENCY_PERCENT,
)
PARTS = (
    _part("clean", "Clean compute", GPU_HOURS, "One run that never fails."),
    _part("runs", "Further runs", (RUNS - 1) * GPU_HOURS, "The runs after the first.", RUNS.typed),
    _part("lost", "Lost time", RUNS * (BUSY_GPU_HOURS - GPU_HOURS), "Checkpoints and restarts.", LOST_TIME_PERCENT),
    _part(
        "idle",
        "Idle GPUs and days",
        _UNBUFFERED - RUNS * BUSY_GPU_HOURS,
        "Paid for in whole nodes and whole blocks, and not used.",
        NODES,
        BILLING_BLOCK_DAYS,
    ),
    CONTINGENCY,
    Part("Discount", None, _DISCOUNT),
    Part("Electricity", None, ELECTRICITY_COST),
    Part("Storage", None, STORAGE_COST),
    Part("Egress", None, EGRESS_COST),
)
PART_FIELDS = tuple(field for part in PARTS for field in (part.hours, part.cost) if field)
