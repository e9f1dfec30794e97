"""Which figures a short table of scenarios shows, in the terminal and in the report."""

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import in_column, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs, storage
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
    lost_time.ELAPSED_DAYS,
    storage.TOTAL_COST,
    intervals.TOTAL_COST_LOW,
    intervals.TOTAL_COST_HIGH,
    MEETS_DEADLINE,
    peak_memory.PEAK_MEMORY_GB,
    loss.PREDICTED_LOSS,
    loss.LIFETIME_FLOPS,
)
FULL = (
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


def table_fields(fields: tuple[Field, ...], program: Program) -> list[Field]:
    # Beside its low and high, a total keeps its name.
    has_interval = program.applies(intervals.TOTAL_COST_LOW)
    applying = (field for field in fields if program.applies(field))
    found = [f if has_interval and f is storage.TOTAL_COST else simplest_form(f, program) for f in applying]
    if not is_given(loss.INFERENCE_TOKENS_B, program):
        found = [field for field in found if field is not loss.LIFETIME_FLOPS]
    if workload.TOKENS_B not in found and program.can_hold(loss.BY_BUDGET | loss.BY_TARGET):
        found.insert(0, workload.TOKENS_B)
    if program.applies(intervals.GPU_HOURS_LOW) and not program.applies(storage.TOTAL_COST):
        found += [intervals.TOTAL_GPU_HOURS_LOW, intervals.TOTAL_GPU_HOURS_HIGH]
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
