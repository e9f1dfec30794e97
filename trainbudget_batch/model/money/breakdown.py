"""From clean compute to the total, a cause at a time. The parts add up to the total."""

from collections.abc import Mapping
from dataclasses import dataclass

from trainbudget_batch.formula.tree import Node, any_of, given, when
from trainbudget_batch.model.fields import Result, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST
from trainbudget_batch.model.gpus.hardware import NODES
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.money.costs import PRICE_PER_BILLED_HOUR, TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import EGRESS_COST, RECURRING_COST, STORAGE_COST
from trainbudget_batch.model.speed.compute import GPU_HOURS
from trainbudget_batch.model.time.lost_time import BUSY_GPU_HOURS, LOST_TIME_PERCENT
from trainbudget_batch.model.time.scheduled import GPUS_GIVEN
from trainbudget_batch.model.work.workload import FIXED_COST, RUNS


@dataclass(frozen=True)
class CostPart:
    label: str
    hours: Result | None
    cost: Result


def _part(name: str, label: str, hours: Node, meaning: str, *causes: Node) -> CostPart:
    hours = when(any_of(*map(given, causes)), hours) if causes else hours
    in_hours = Topic.BREAKDOWN.step(f"{name}_part_hours", meaning, hours, label=f"{label}: GPU-hours")
    cost = Topic.BREAKDOWN.step(f"{name}_part_cost", meaning, in_hours * PRICE_PER_BILLED_HOUR, label=f"{label}: cost")
    return CostPart(label, in_hours, cost)


_UNBUFFERED = costs.hours_of_all_runs(1)
_DISCOUNT = Topic.BREAKDOWN.step(
    "discount_part_cost",
    "The discount takes this off the list price.",
    -1 * TOTAL_GPU_HOURS * PRICE_PER_BILLED_HOUR * costs.DISCOUNT_PERCENT / 100,
    label="Discount: cost",
)
_FIXED = Topic.BREAKDOWN.step("fixed_part_cost", "This money buys no GPU-hours.", FIXED_COST, label="Fixed costs: cost")
_IN_CONTINGENCY = "Contingency adds this, beyond what a reserved block has room for anyway."
CONTINGENCY = _part(
    "contingency", "Contingency", TOTAL_GPU_HOURS - _UNBUFFERED, _IN_CONTINGENCY, costs.CONTINGENCY_PERCENT
)
_LOST, _IDLE = RUNS * (BUSY_GPU_HOURS - GPU_HOURS), _UNBUFFERED - RUNS * BUSY_GPU_HOURS
_ROUNDING = (NODES, GPUS_GIVEN, costs.BILLING_BLOCK_DAYS)
PARTS = (
    _part("clean", "Clean compute", GPU_HOURS, "One run takes this if it never fails."),
    _part("runs", "Further runs", (RUNS - 1) * GPU_HOURS, "The runs after the first add this.", RUNS.typed),
    _part("lost", "Lost time", _LOST, "Checkpoints and restarts add this.", LOST_TIME_PERCENT),
    _part("idle", "Idle GPUs and days", _IDLE, "Whole nodes and whole blocks add this, which is not used.", *_ROUNDING),
    CONTINGENCY,
    CostPart("Discount", None, _DISCOUNT),
    CostPart("Electricity", None, ELECTRICITY_COST),
    CostPart("Storage", None, STORAGE_COST),
    CostPart("Egress", None, EGRESS_COST),
    CostPart("Monthly costs", None, RECURRING_COST),
    CostPart("Fixed costs", None, _FIXED),
)
PART_FIELDS = tuple(field for part in PARTS for field in (part.hours, part.cost) if field)


@dataclass(frozen=True)
class Slice:
    """One part of a breakdown, with its figures."""

    label: str
    gpu_hours: float | None
    cost: float | None


def breakdown_of(figures: Mapping[str, float | None]) -> list[Slice]:
    """The parts that add something, of a scenario or of a plan. Without a total cost, no part has a cost."""
    has_cost = figures["total_cost"] is not None
    slices = [
        Slice(
            part.label, figures[part.hours.name] if part.hours else None, figures[part.cost.name] if has_cost else None
        )
        for part in PARTS
    ]
    noise = 1e-12 * (figures["total_gpu_hours"] or 0)
    return [each for each in slices if abs(each.gpu_hours or 0) > noise or (each.gpu_hours is None and each.cost)]
