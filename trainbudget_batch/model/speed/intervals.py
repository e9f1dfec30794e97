"""What a run comes to at the ends of the forecast's 80 % interval, and at the typical MFU."""

from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Node, Variable, given, when
from trainbudget_batch.model.fields import Field, Result, Step, Topic
from trainbudget_batch.model.gpus.hardware import GPU, IN_CATALOG
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.speed import forecast
from trainbudget_batch.model.speed.compute import GPU_HOURS, IS_AUTO, IS_MEASURED, MFU_PERCENT
from trainbudget_batch.model.speed.forecast import (
    ASSUMED_SPARSITY,
    FORECAST_IN_RANGE,
    FORECAST_MFU,
    HIGH_MFU,
    LACKS_TOTAL,
    LONG_ROLLOUTS,
    LOW_MFU,
    LOWEST_MFU,
)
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
    return Topic.FORECAST.result(f"gpu_hours_{suffix}", meaning, formula, label=f"GPU-hours, {suffix}")


TYPICAL_MFU_PERCENT = Topic.FORECAST.result(
    "typical_mfu_percent",
    "This is the forecast for such a run, whatever the scenario's own MFU.",
    when(IN_CATALOG | IS_AUTO, FORECAST_IN_RANGE),
    shown_with=(forecast.MFU_BASIS,),
)
_ENDS = {
    "low": _end("low", HIGH_MFU, "By the forecast, one run in ten needs less than this."),
    "high": _end("high", LOW_MFU, "By the forecast, one run in ten needs more than this."),
}
_LOW, _HIGH = _at_other_hours(_ENDS, ELAPSED_DAYS, TOTAL_GPU_HOURS, TOTAL_COST)
GPU_HOURS_LOW, ELAPSED_DAYS_LOW, TOTAL_GPU_HOURS_LOW, TOTAL_COST_LOW = _LOW
GPU_HOURS_HIGH, ELAPSED_DAYS_HIGH, TOTAL_GPU_HOURS_HIGH, TOTAL_COST_HIGH = _HIGH
_POINTS: tuple[Field, ...] = (GPU_HOURS, ELAPSED_DAYS, TOTAL_GPU_HOURS, TOTAL_COST)
INTERVALS = {point: (low, high) for point, low, high in zip(_POINTS, _LOW, _HIGH, strict=True)}
PERCENTILES: dict[Field, float] = {
    end: at for ends in INTERVALS.values() for end, at in zip(ends, (10, 90), strict=True)
}
"""A plan's ends are these percentiles of its draws, and no sum of its lines' ends."""
POINT_OF: dict[Field, Field] = {end: point for point, ends in INTERVALS.items() for end in ends}
"""The figure that is used for each end of the interval, in a row that has no forecast."""

# Skip the optimistic-MFU advice when the speed was measured.
OUT_OF_REACH = IN_CATALOG & ~IS_AUTO & ~IS_MEASURED & (MFU_PERCENT > HIGH_MFU)
TYPICAL_GPU_HOURS = Topic.FORECAST.step(
    "gpu_hours_typical",
    "This is the figure at the typical MFU. It is given where the row's own MFU is above the forecast's interval.",
    when(OUT_OF_REACH, _hours_at(TYPICAL_MFU_PERCENT)),
    label="GPU-hours, typical",
)
((_, TYPICAL_TOTAL_GPU_HOURS, TYPICAL_TOTAL_COST),) = _at_other_hours(
    {"typical": TYPICAL_GPU_HOURS}, TOTAL_GPU_HOURS, TOTAL_COST
)

_FORECASTS = HAS_MODEL & IS_AUTO & given(FORECAST_MFU)
_RUN = when(NEEDS_OWN_SPEED, "run of this method", "run")
_WIDER = "so the forecast is a guess and its interval is wider. A measured speed is safer."
RULES = (
    MFU_PERCENT.warning(_FORECASTS & forecast.UNMEASURED_GPU, f"No published {_RUN} used {GPU}, {_WIDER}"),
    MFU_PERCENT.warning(
        _FORECASTS & forecast.UNMEASURED_SIZE,
        f"No published {_RUN} is near {WORKING_PARAMETERS_B}B parameters, {_WIDER}",
    ),
    MFU_PERCENT.warning(
        _FORECASTS & forecast.UNMEASURED_SEQUENCE, f"No published run is near a sequence of {SEQUENCE_LENGTH}, {_WIDER}"
    ),
    MFU_PERCENT.error(
        _FORECASTS & (FORECAST_MFU < LOWEST_MFU),
        f"The forecast is {FORECAST_MFU} %, below the lowest MFU of {LOWEST_MFU} %. "
        "Give a measured tokens_per_second_per_gpu.",
    ),
    TOKENS_PER_EXAMPLE.warning(
        _FORECASTS & LONG_ROLLOUTS,
        f"The forecast rests on rollouts of under 6,000 tokens, not {TOKENS_PER_EXAMPLE}. "
        "The one longer benchmark, of an agent, was over 20 times slower. Give a measured tokens_per_second_per_gpu.",
    ),
    PARAMETERS_B.warning(
        _FORECASTS & LACKS_TOTAL,
        f"The speed of RL depends on all the experts, so the forecast guesses {ASSUMED_SPARSITY} times the active "
        "parameters. Give the total as parameters_b.",
    ),
    MFU_PERCENT.warning(
        NEEDS_OWN_SPEED & (MFU_PERCENT.typed > HIGH_MFU),
        f"An MFU of {MFU_PERCENT.typed} % is above the forecast's interval for {METHOD_NAME}, which ends at "
        f"{HIGH_MFU} %. A training MFU does not carry over: give a measured tokens_per_second_per_gpu, or write auto.",
    ),
    MFU_PERCENT.warning(
        (MFU_PERCENT.typed < 1) & (MFU_PERCENT.typed < LOW_MFU / 3),
        f"An MFU of {MFU_PERCENT.typed} % is far below the forecast of {FORECAST_IN_RANGE} %. "
        f"For {100 * MFU_PERCENT.typed} %, write {100 * MFU_PERCENT.typed}.",
    ),
)
