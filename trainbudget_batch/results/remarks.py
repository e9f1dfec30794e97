"""What a reader must be told beside the figures. Every output says it in the same words."""

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.model import costs, energy, forecast, hardware, intervals, lost_time, storage, workload
from trainbudget_batch.model.display import Display, counted, show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.registry import is_given
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, Row

FP8_HOPE = "FP8 at the MFU of a bf16 option, so it is credited with twice the speed"
_LEFT_OUT: dict[str, tuple[Input, ...]] = {
    "data preparation and evaluation": (workload.FIXED_GPU_HOURS,),
    "failed runs": (costs.CONTINGENCY_PERCENT,),
    "time lost to restarts": (lost_time.LOST_TIME_PERCENT, lost_time.FAILURE_GPU_HOURS),
    "storage": (storage.STORAGE_GB,),
    "egress": (storage.EGRESS_GB,),
    "host power": (energy.HOST_POWER_W,),
    "cooling": (energy.PUE,),
    "staff": (),
    "taxes": (),
}


def scope(results: Results) -> str:
    """What was planned, and how much of it is shown."""
    size = results.checked.grid.size
    what = (
        f"A plan of {counted(size, 'scenario')}"
        if results.kind == "plan"
        else counted(size, "alternative" if size > 1 else "scenario")
    )
    parts = [what]
    if results.invalid_count:
        parts.append(f"{results.invalid_count:,} invalid and left out")
    if results.selection.drops_rows:
        parts.append(f"{results.count:,} selected ({results.selection})")
    elif results.selection:
        parts.append(str(results.selection))
    return "; ".join(parts) + "."


def why_empty(results: Results) -> str | None:
    if results.count:
        return None
    return (
        "The selection keeps no scenario."
        if results.checked.valid_count
        else "No scenario is valid, so there are no figures."
    )


def problem_count(found: pl.DataFrame) -> str:
    counts = [counted(count, kind) for kind in ("error", "warning") if (count := problems.count(found, kind))]
    return " and ".join(counts) or "No problems"


def incomplete(results: Results) -> str | None:
    if results.complete:
        return None
    return f"Incomplete: the totals leave out {counted(results.invalid_count, 'invalid scenario')}."


def assumptions(results: Results) -> list[str]:
    return [
        f"{each.field.label} {show(each.value, each.field.display, results.currency)} {each.field.unit}".rstrip()
        for each in results.checked.assumptions
    ]


def cost_or_hours(row: Row, cost: str, hours: str, currency: str) -> str:
    return f"{show(row[hours])} GPU-hours" if row[cost] is None else show(row[cost], Display.MONEY, currency)


def mfu_advice(row: Row, currency: str) -> str | None:
    """For a scenario whose own MFU is above the forecast's interval."""
    if row.get(intervals.TYPICAL_TOTAL_GPU_HOURS.name) is None:
        return None
    typical = cost_or_hours(row, intervals.TYPICAL_TOTAL_COST.name, intervals.TYPICAL_TOTAL_GPU_HOURS.name, currency)
    own = cost_or_hours(row, storage.TOTAL_COST.name, costs.TOTAL_GPU_HOURS.name, currency)
    return (
        f"An MFU of {show(row['mfu_percent'])} % is above what nine in ten such runs reach. "
        f"At the typical {show(round(row['typical_mfu_percent'], 1))} %, it comes to {typical}, not {own}."
    )


def advice(results: Results, overview: Overview) -> str | None:
    # The option that the reader is about to choose matters most.
    picked = (pick.row for workload in overview.workloads for pick in workload.picks)
    row = next((row for row in picked if mfu_advice(row, results.currency)), overview.most_hopeful)
    if row is None:
        return None
    others = (
        f" The same holds for {counted(overview.hopeful_count - 1, 'other scenario')}."
        if overview.hopeful_count > 1
        else ""
    )
    return f"“{row['name']}”: {mfu_advice(row, results.currency)}{others}"


def block_hint(results: Results) -> str | None:
    """The one case in which the GPU count changes the cost, and nobody would guess it."""
    checked = results.checked
    is_tried = len(checked.grid.axes) > 1 and checked.grid.axis_of.get(hardware.GPU_COUNT.typed.name, 0) > 0
    if results.kind == "plan" or is_tried or not is_given(costs.BILLING_BLOCK_DAYS, results.program):
        return None
    return (
        "A billing block is paid in full, so fewer GPUs that fill it can cost less. "
        "Try other counts with a grid over gpu_count."
    )


def limits_of_figures(results: Results, overview: Overview) -> list[str]:
    program, counts = results.program, overview.counts
    left_out = [item for item, inputs in _LEFT_OUT.items() if not any(is_given(each, program) for each in inputs)]
    if counts["auto"] and "time lost to restarts" in left_out and not is_given(forecast.MFU_BASIS, program):
        left_out[left_out.index("time lost to restarts")] = "time lost to restarts (except where the MFU is forecast)"
    remarks = [
        f"The figures leave out {', '.join(left_out[:-1])} and {left_out[-1]}.",
        "The MFU is held fixed as the GPU count changes, though it tends to fall on larger clusters.",
        "20 tokens a parameter is a guide for dense models, and no quality target.",
    ]
    remarks += filter(None, [block_hint(results)])
    if counts["fp8"]:
        remarks.append(
            "FP8 doubles the peak and not the speed: published H100 runs reach about 20 % of the FP8 peak, "
            "against 37 % in bf16."
        )
    if counts["at_tdp"]:
        remarks.append("Where power is tdp, it is the catalog's board power, so the energy is an upper bound.")
    if counts["auto"]:
        remarks.append("Where the MFU is auto, it is forecast from published runs. Low to high is an 80 % interval.")
    if counts["too_large"]:
        remarks.append(
            "The memory check is a floor that leaves out activations. An option that fails it is never ranked."
        )
    return remarks
