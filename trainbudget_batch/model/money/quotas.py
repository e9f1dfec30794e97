"""What counts against a quota."""

from trainbudget_batch.formula.tree import Variable, first_of
from trainbudget_batch.model.gpus.hardware import GPUS_PER_NODE
from trainbudget_batch.model.money.centres import UNITS_PER_GPU_HOUR
from trainbudget_batch.model.money.costs import NODE_HOURS, TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.work.progress import COST_AT_COMPLETION, PAID_HOURS_AT_COMPLETION

_UNITS = {
    "gpu_hours": ("billed_gpu_hours", TOTAL_GPU_HOURS, PAID_HOURS_AT_COMPLETION),
    "node_hours": ("node_hours", NODE_HOURS, PAID_HOURS_AT_COMPLETION / GPUS_PER_NODE),
    "units": ("billed_units", TOTAL_GPU_HOURS * UNITS_PER_GPU_HOUR, PAID_HOURS_AT_COMPLETION * UNITS_PER_GPU_HOUR),
    "cost": ("expense", TOTAL_COST, COST_AT_COMPLETION),
}
"""For each unit of a quota: the ledger's measure, and a row's figure as planned and at completion."""
MEASURE_OF_UNIT = {unit: measure for unit, (measure, _, _) in _UNITS.items()}
PLANNED_CHARGE = {unit: Variable(f"planned.{unit}", definition=planned) for unit, (_, planned, _) in _UNITS.items()}
CHARGED = {
    unit: Variable(f"charged.{unit}", definition=first_of(at_completion, planned))
    for unit, (_, planned, at_completion) in _UNITS.items()
}
"""The search keeps within a quota by these, since it comes before the ledger."""
