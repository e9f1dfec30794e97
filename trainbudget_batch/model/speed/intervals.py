"""What a run comes to at the ends of the forecast's 80 % interval, and at the typical MFU."""

from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Node, Variable, given, when
from trainbudget_batch.model.fields import Field, Result, Step, Topic
from trainbudget_batch.model.gpus.hardware import GPU, IN_CATALOG
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.rules import error, warning
from trainbudget_batch.model.speed.compute import GPU_HOURS, IS_AUTO, IS_MEASURED, MFU_PERCENT
from trainbudget_batch.model.speed.forecast import (
    FORECAST_IN_RANGE,
    FORECAST_MFU,
    HIGH_MFU,
    LOW_MFU,
    LOWEST_MFU,
    MFU_BASIS,
    UNMEASURED_GPU,
    UNMEASURED_SEQUENCE,
    UNMEASURED_SIZE,
)
from trainbudget_batch.model.speed.sampling_speed import ASSUMED_SPARSITY, LACKS_TOTAL, LONG_ROLLOUTS
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.flops import WORKING_PARAMETERS_B
from trainbudget_batch.model.work.methods import METHOD_NAME, NEEDS_OWN_SPEED
from trainbudget_batch.model.work.workload import HAS_MODEL, PARAMETERS_B, SEQUENCE_LENGTH, TOKENS_PER_EXAMPLE


def _hours_at(mfu: Node) -> Node:
    return GPU_HOURS * MFU_PERCENT / mfu


def _at_other_hours(hours: dict[str, Result], *shown: Result) -> list[list[Result]]:
    """For each suffix: those hours, and what follows from them. Blocks and months are rounded afresh."""

    def copy(field: Variable, formula: Node, index: int) -> Variable:
        suffix, there = list(hours.items())[index]
        if not isinstance(field, Field):
            return Variable(f"{field.name}_{suffix}", field.type, formula)
        return (type(there) if field in shown else Step)(
            f"{field.name}_{suffix}",
            label=f"{field.label}, {suffix}",
            topic=Topic.FORECAST,
            formula=when(given(there), formula) if field in shown else formula,
            meaning=there.meaning if field in shown else "",
            display=field.display,
            unit=field.unit,
        )

    columns = Sweep(over={GPU_HOURS: tuple(hours.values())}, show=(GPU_HOURS, *shown)).unrolled(copy)
    return [[each for each in column if isinstance(each, Result)] for column in columns]


def _end(suffix: str, mfu: Node, meaning: str) -> Result:
    formula = when(IS_AUTO, _hours_at(mfu))
    return Result(
        f"gpu_hours_{suffix}", label=f"GPU-hours, {suffix}", topic=Topic.FORECAST, formula=formula, meaning=meaning
    )


TYPICAL_MFU_PERCENT = Result(
    "typical_mfu_percent",
    label="Typical MFU",
    topic=Topic.FORECAST,
    formula=when(IN_CATALOG | IS_AUTO, FORECAST_IN_RANGE),
    meaning="The forecast for such a run, whatever the scenario's own MFU.",
    unit="%",
    shown_with=(MFU_BASIS,),
)
_ENDS = {
    "low": _end("low", HIGH_MFU, "One run in ten needs less."),
    "high": _end("high", LOW_MFU, "One run in ten needs more."),
}
_LOW, _HIGH = _at_other_hours(_ENDS, ELAPSED_DAYS, TOTAL_GPU_HOURS, TOTAL_COST)
GPU_HOURS_LOW, ELAPSED_DAYS_LOW, TOTAL_GPU_HOURS_LOW, TOTAL_COST_LOW = _LOW
GPU_HOURS_HIGH, ELAPSED_DAYS_HIGH, TOTAL_GPU_HOURS_HIGH, TOTAL_COST_HIGH = _HIGH
INTERVALS: dict[Field, tuple[Result, Result]] = {
    GPU_HOURS: (GPU_HOURS_LOW, GPU_HOURS_HIGH),
    ELAPSED_DAYS: (ELAPSED_DAYS_LOW, ELAPSED_DAYS_HIGH),
    TOTAL_GPU_HOURS: (TOTAL_GPU_HOURS_LOW, TOTAL_GPU_HOURS_HIGH),
    TOTAL_COST: (TOTAL_COST_LOW, TOTAL_COST_HIGH),
}
PERCENTILES: dict[Field, float] = {
    end: at for ends in INTERVALS.values() for end, at in zip(ends, (10, 90), strict=True)
}
"""A plan's ends are these percentiles of its draws, and no sum of its lines' ends."""
POINT_OF: dict[Field, Field] = {end: point for point, ends in INTERVALS.items() for end in ends}
"""The figure that is used for each end of the interval, in a row that has no forecast."""

# Skip the optimistic-MFU advice when the speed was measured.
OUT_OF_REACH = IN_CATALOG & ~IS_AUTO & ~IS_MEASURED & (MFU_PERCENT > HIGH_MFU)
TYPICAL_GPU_HOURS = Step(
    "gpu_hours_typical",
    label="GPU-hours, typical",
    topic=Topic.FORECAST,
    formula=when(OUT_OF_REACH, _hours_at(TYPICAL_MFU_PERCENT)),
    meaning="At the typical MFU, where the scenario's own is above the forecast's interval.",
)
((_, TYPICAL_TOTAL_GPU_HOURS, TYPICAL_TOTAL_COST),) = _at_other_hours(
    {"typical": TYPICAL_GPU_HOURS}, TOTAL_GPU_HOURS, TOTAL_COST
)

_FORECASTS = HAS_MODEL & IS_AUTO & given(FORECAST_MFU)
_RUN = when(NEEDS_OWN_SPEED, "run of this method", "run")
_WIDER = "so the forecast is a guess and its interval is wider. A measured speed is safer."
RULES = (
    warning(MFU_PERCENT, _FORECASTS & UNMEASURED_GPU, f"No published {{}} used {{}}, {_WIDER}", _RUN, GPU),
    warning(
        MFU_PERCENT,
        _FORECASTS & UNMEASURED_SIZE,
        f"No published {{}} is near {{}}B parameters, {_WIDER}",
        _RUN,
        WORKING_PARAMETERS_B,
    ),
    warning(
        MFU_PERCENT,
        _FORECASTS & UNMEASURED_SEQUENCE,
        f"No published run is near a sequence of {{}}, {_WIDER}",
        SEQUENCE_LENGTH,
    ),
    error(
        MFU_PERCENT,
        _FORECASTS & (FORECAST_MFU < LOWEST_MFU),
        "The forecast is {} %, below the lowest MFU of {} %. Give a measured tokens_per_second_per_gpu.",
        FORECAST_MFU,
        LOWEST_MFU,
    ),
    warning(
        TOKENS_PER_EXAMPLE,
        _FORECASTS & LONG_ROLLOUTS,
        "The forecast rests on rollouts of under 6,000 tokens, not {}. The one longer benchmark, of an agent, "
        "was over 20 times slower. Give a measured tokens_per_second_per_gpu.",
        TOKENS_PER_EXAMPLE,
    ),
    warning(
        PARAMETERS_B,
        _FORECASTS & LACKS_TOTAL,
        f"The speed of RL depends on all the experts, so the forecast guesses {ASSUMED_SPARSITY} times the active "
        "parameters. Give the total as parameters_b.",
    ),
    warning(
        MFU_PERCENT,
        NEEDS_OWN_SPEED & (MFU_PERCENT.typed > HIGH_MFU),
        "An MFU of {} % is above the forecast's interval for {}, which ends at {} %. A training MFU does not carry "
        "over: give a measured tokens_per_second_per_gpu, or write auto.",
        MFU_PERCENT.typed,
        METHOD_NAME,
        HIGH_MFU,
    ),
    warning(
        MFU_PERCENT,
        (MFU_PERCENT.typed < 1) & (MFU_PERCENT.typed < LOW_MFU / 3),
        "An MFU of {} % is far below the forecast of {} %. For {} %, write {}.",
        MFU_PERCENT.typed,
        FORECAST_IN_RANGE,
        *[100 * MFU_PERCENT.typed] * 2,
    ),
)
