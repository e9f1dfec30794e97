"""Which figures a short table of scenarios shows, in the terminal and in the report."""

import re
from collections.abc import Iterable

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import in_column, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import centres, costs, storage
from trainbudget_batch.model.registry import is_given
from trainbudget_batch.model.sizing import peak_memory
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.time import deadlines, lost_time
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import MEETS_DEADLINE

_SIMPLER: dict[Field, Field] = {
    costs.TOTAL_GPU_HOURS: compute.GPU_HOURS,
    lost_time.ELAPSED_DAYS: compute.DAYS,
    storage.TOTAL_COST: costs.RENTAL_COST,
}
_SHORT = {
    "gpu_count": "GPUs",
    "parameters_b": "Params",
    "active_parameters_b": "Active",
    "total_cost_low": "Low",
    "total_cost_high": "High",
    "meets_deadline": "On time",
    "predicted_loss": "Loss",
    "peak_memory_gb": "Memory",
}
BRIEF = (
    METHOD,
    hardware.GPU,
    hardware.GPU_COUNT,
    compute.MFU_PERCENT,
    costs.TOTAL_GPU_HOURS,
    costs.NODE_HOURS,
    centres.BILLED_UNITS,
    centres.BILLING_UNIT,
    lost_time.ELAPSED_DAYS,
    storage.TOTAL_COST,
    intervals.TOTAL_COST_LOW,
    intervals.TOTAL_COST_HIGH,
    MEETS_DEADLINE,
    peak_memory.PEAK_MEMORY_GB,
    loss.PREDICTED_LOSS,
    loss.LIFETIME_FLOPS,
)
# What a reader decides on stands next to the name.
FULL = (
    storage.TOTAL_COST,
    *intervals.INTERVALS[storage.TOTAL_COST],
    loss.PREDICTED_LOSS,
    lost_time.ELAPSED_DAYS,
    MEETS_DEADLINE,
    costs.TOTAL_GPU_HOURS,
    workload.RUNS,
    METHOD,
    workload.PARAMETERS_B,
    workload.ACTIVE_PARAMETERS_B,
    workload.TOKENS_B,
    *BRIEF[1:4],
    costs.PRICE_PER_GPU_HOUR,
    *BRIEF[4:],
    deadlines.GPUS_FOR_DEADLINE,
    energy.TOTAL_ENERGY_KWH,
    energy.CO2_TONNES,
)


def simplest_form(field: Field, program: Program) -> Field:
    """The core figure, in a file where the total adds nothing to it."""
    simpler = _SIMPLER.get(field, field)
    return simpler if program.simplify(field) is program.simplify(simpler) else field


def one_name(header: str, program: Program, is_plan: bool) -> str:
    """A figure that equals a total takes the total's name."""
    label, bracket, unit = header.partition(" (")
    totals = {simplest_form(total, program).label: total.label for total in _SIMPLER}
    label = totals.get(label, label)
    return (planned_name(label) if is_plan else label) + bracket + unit


def planned_name(header: str) -> str:
    """Beside its figures at completion, a plan's totals say that they are planned."""
    return re.sub(r"^Total (?=cost|GPU-hours|energy)|^(?=CO2e)", "Planned ", header).replace("Node-h", "Planned node-h")


def table_fields(fields: Iterable[Field], program: Program) -> list[Field]:
    """Those that the file uses."""
    unused = {
        workload.RUNS: not program.can_hold(workload.RUNS > 1),
        loss.LIFETIME_FLOPS: not is_given(loss.INFERENCE_TOKENS_B, program),
    }
    found = [field for field in dict.fromkeys(fields) if program.applies(field) and not unused.get(field)]
    if workload.TOKENS_B not in found and program.can_hold(loss.BY_BUDGET | loss.BY_TARGET):
        found.insert(0, workload.TOKENS_B)
    if program.applies(intervals.GPU_HOURS_LOW) and not program.applies(storage.TOTAL_COST):
        found += intervals.INTERVALS[costs.TOTAL_GPU_HOURS]
    return found


def cell_text(field: Field, value: Value) -> str:
    if isinstance(field, Input):
        return show(value, field.display)
    text = in_column(value, field.display)
    if field in (compute.DAYS, lost_time.ELAPSED_DAYS) and isinstance(value, float) and value < 2:
        return f"({show(value * 24)} h) {text}"
    return text


def short_header(field: Field, currency: str) -> str:
    return field.header(currency).replace(field.label, _SHORT.get(field.name, field.label))
