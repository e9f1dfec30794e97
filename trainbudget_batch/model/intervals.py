"""What a run comes to at the ends of the forecast's 80 % interval, and at the typical MFU."""

from trainbudget_batch.formula.tree import Node, Variable, first_of, given, missing, when
from trainbudget_batch.model.compute import GPU_HOURS, IS_AUTO, MFU_PERCENT, TOKENS_PER_SECOND_PER_GPU
from trainbudget_batch.model.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.fields import Field, Result, Step, Topic
from trainbudget_batch.model.forecast import (
    FORECAST_IN_RANGE,
    FORECAST_MFU,
    HIGH_MFU,
    LOW_MFU,
    MFU_BASIS,
    UNMEASURED_GPU,
    UNMEASURED_SEQUENCE,
    UNMEASURED_SIZE,
)
from trainbudget_batch.model.hardware import GPU, IN_CATALOG
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.rules import warning
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.model.workload import HAS_MODEL, SEQUENCE_LENGTH, WORKING_PARAMETERS_B


class _AtOtherHours:
    """Copies of formulas in which a run takes other GPU-hours. Blocks and months are rounded afresh."""

    def __init__(self, hours: Result, suffix: str) -> None:
        self._copies: dict[Node, Node] = {GPU_HOURS: hours}
        self._suffix = suffix

    def formula(self, field: Field) -> Node:
        assert field.definition is not None
        return self._copy(field.definition)

    def declare(self, field: Result, kind: type[Result], basis: str) -> Result:
        name, label = f"{field.name}_{self._suffix}", f"{field.label}, {self._suffix}"
        copy = kind(name, label, Topic.FORECAST, self.formula(field), basis, display=field.display, unit=field.unit)
        self._copies[field] = copy
        return copy

    def _copy(self, node: Node) -> Node:
        if node not in self._copies:
            self._copies[node] = self._copy_variable(node) if isinstance(node, Variable) else self._copy_call(node)
        return self._copies[node]

    def _copy_call(self, node: Node) -> Node:
        args = tuple(map(self._copy, node.args))
        return node if all(a is b for a, b in zip(args, node.args, strict=True)) else node.with_args(args)

    def _copy_variable(self, node: Variable) -> Node:
        if not isinstance(node, Field) or node.definition is None or self._copy(node.definition) is node.definition:
            return node
        name, label = f"{node.name}_{self._suffix}", f"{node.label}, {self._suffix}"
        return Step(name, label, Topic.FORECAST, self._copy(node.definition), "", display=node.display, unit=node.unit)


def _hours_at(mfu: Node) -> Node:
    return GPU_HOURS * MFU_PERCENT / mfu


def _end(suffix: str, mfu: Node, basis: str) -> tuple[Result, ...]:
    hours = Result(f"gpu_hours_{suffix}", f"GPU-hours, {suffix}", Topic.FORECAST, when(IS_AUTO, _hours_at(mfu)), basis)
    there = _AtOtherHours(hours, suffix)
    return hours, *(there.declare(field, Result, basis) for field in (ELAPSED_DAYS, TOTAL_GPU_HOURS, TOTAL_COST))


MFU_BASIS.used_as(first_of(MFU_BASIS.typed, when(IS_AUTO, "production")))
TYPICAL_MFU_PERCENT = Result(
    "typical_mfu_percent",
    "Typical MFU",
    Topic.FORECAST,
    when(IN_CATALOG | IS_AUTO, FORECAST_IN_RANGE),
    "The forecast for such a run, whatever the scenario's own MFU.",
    unit="%",
    shown_with=(MFU_BASIS,),
)
GPU_HOURS_LOW, ELAPSED_DAYS_LOW, TOTAL_GPU_HOURS_LOW, TOTAL_COST_LOW = _end(
    "low", HIGH_MFU, "One run in ten needs less."
)
GPU_HOURS_HIGH, ELAPSED_DAYS_HIGH, TOTAL_GPU_HOURS_HIGH, TOTAL_COST_HIGH = _end(
    "high", LOW_MFU, "One run in ten needs more."
)
INTERVALS: dict[Field, tuple[Result, Result]] = {
    GPU_HOURS: (GPU_HOURS_LOW, GPU_HOURS_HIGH),
    ELAPSED_DAYS: (ELAPSED_DAYS_LOW, ELAPSED_DAYS_HIGH),
    TOTAL_GPU_HOURS: (TOTAL_GPU_HOURS_LOW, TOTAL_GPU_HOURS_HIGH),
    TOTAL_COST: (TOTAL_COST_LOW, TOTAL_COST_HIGH),
}
POINT_OF: dict[Field, Field] = {end: point for point, ends in INTERVALS.items() for end in ends}
"""What stands in for an end of the interval, in a row that has no forecast."""

# A measured speed is no hope, so it gets no advice.
OUT_OF_REACH = IN_CATALOG & ~IS_AUTO & missing(TOKENS_PER_SECOND_PER_GPU) & (MFU_PERCENT > HIGH_MFU)
TYPICAL_GPU_HOURS = Step(
    "gpu_hours_typical",
    "GPU-hours, typical",
    Topic.FORECAST,
    when(OUT_OF_REACH, _hours_at(TYPICAL_MFU_PERCENT)),
    "At the typical MFU, where the scenario's own is above the forecast's interval.",
)
_AT_TYPICAL = _AtOtherHours(TYPICAL_GPU_HOURS, "typical")
TYPICAL_TOTAL_GPU_HOURS = _AT_TYPICAL.declare(TOTAL_GPU_HOURS, Step, TYPICAL_GPU_HOURS.basis)
TYPICAL_TOTAL_COST = _AT_TYPICAL.declare(TOTAL_COST, Step, TYPICAL_GPU_HOURS.basis)

_FORECASTS = HAS_MODEL & IS_AUTO & given(FORECAST_MFU)
_WIDER = "so the forecast is a guess and its interval is wider. A measured speed is safer."
RULES = (
    warning(MFU_PERCENT, _FORECASTS & UNMEASURED_GPU, f"No published run used {{}}, {_WIDER}", GPU),
    warning(
        MFU_PERCENT,
        _FORECASTS & UNMEASURED_SIZE,
        f"No published run is near {{}}B parameters, {_WIDER}",
        WORKING_PARAMETERS_B,
    ),
    warning(
        MFU_PERCENT,
        _FORECASTS & UNMEASURED_SEQUENCE,
        f"No published run is near a sequence of {{}}, {_WIDER}",
        SEQUENCE_LENGTH,
    ),
    warning(
        MFU_PERCENT,
        _FORECASTS & (FORECAST_MFU < 1),
        "The forecast of {} % is raised to 1 %, so these hours are too few. Give a measured speed.",
        FORECAST_MFU,
    ),
)
