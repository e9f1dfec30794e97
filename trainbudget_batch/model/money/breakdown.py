"""From clean compute to the total, a cause at a time. The parts add up to the total."""

from collections.abc import Mapping
from dataclasses import dataclass

from trainbudget_batch.formula.tree import Node, any_of, given, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Result, Step, Topic
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST
from trainbudget_batch.model.gpus.hardware import NODES
from trainbudget_batch.model.money.costs import (
    BILLING_BLOCK_DAYS,
    CONTINGENCY_PERCENT,
    DISCOUNT_PERCENT,
    PRICE_PER_BILLED_HOUR,
    TOTAL_GPU_HOURS,
    hours_of_all_runs,
)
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
    in_hours = Step(
        f"{name}_part_hours", label=f"{label}: GPU-hours", topic=Topic.BREAKDOWN, formula=hours, meaning=meaning
    )
    cost = in_hours * PRICE_PER_BILLED_HOUR
    return CostPart(
        label,
        in_hours,
        Step(
            f"{name}_part_cost",
            label=f"{label}: cost",
            topic=Topic.BREAKDOWN,
            formula=cost,
            meaning=meaning,
            display=Display.MONEY,
        ),
    )


_UNBUFFERED = hours_of_all_runs(1)
_DISCOUNT = Step(
    "discount_part_cost",
    label="Discount: cost",
    topic=Topic.BREAKDOWN,
    formula=-1 * TOTAL_GPU_HOURS * PRICE_PER_BILLED_HOUR * DISCOUNT_PERCENT / 100,
    meaning="Off the list price.",
    display=Display.MONEY,
)
_FIXED = Step(
    "fixed_part_cost",
    label="Fixed costs: cost",
    topic=Topic.BREAKDOWN,
    formula=FIXED_COST,
    meaning="Money that buys no GPU-hours.",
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
        GPUS_GIVEN,
        BILLING_BLOCK_DAYS,
    ),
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
