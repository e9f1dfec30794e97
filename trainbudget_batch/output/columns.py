"""The one name of each column in a table for people, and which figures a table of scenarios shows."""

import re

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money.breakdown import PARTS
from trainbudget_batch.model.registry import FIELDS

Heading = tuple[str, str, Display]
"""A column's header, its name in the frame, and how it is shown."""
_SHORT_LABELS = {
    "gpu_count": "GPUs",
    "parameters_b": "Params",
    "active_parameters_b": "Active",
    "total_cost_low": "Low",
    "total_cost_high": "High",
    "meets_deadline": "On time",
    "predicted_loss": "Loss",
    "peak_memory_gb": "Memory",
    "alarm": "Problem",
    "reason": "Why",
}
_MONEY = re.compile(r"(cost|expense|cash|budget|actual|forecast|variance)$")
_SIMPLER = {"total_gpu_hours": "gpu_hours", "elapsed_days": "days", "total_cost": "rental_cost"}
_HOURS = ("total_gpu_hours", "node_hours", "billed_units", "billing_unit")
_OUTLAY = ("elapsed_days", "total_cost", "total_cost_low", "total_cost_high", "meets_deadline")
_OF_MODEL = ("peak_memory_gb", "predicted_loss", "lifetime_flops")
BRIEF = tuple(FIELDS[name] for name in ("method", "gpu", "gpu_count", "mfu_percent", *_HOURS, *_OUTLAY, *_OF_MODEL))
"""The figures of a scenario that matter most."""


def heading(name: str, dtype: pl.DataType, currency: str, label: str | None = None) -> Heading:
    """Without a `label`, it is that of the field of this name, or else the name in words."""
    field = FIELDS.get(name)
    label = label or _SHORT_LABELS.get(name) or (field.label if field else name.replace("_", " ").capitalize())
    if not dtype.is_numeric():
        return label, name, Display.FLAG if dtype == pl.Boolean else Display.TEXT
    if field:
        display = Display.EXACT if isinstance(field, Input) and field.display is Display.AMOUNT else field.display
        return field.header(currency).replace(field.label, label), name, Display.AMOUNT if "hours" in name else display
    if _MONEY.search(name):
        return f"{label} ({currency})", name, Display.MONEY
    return label, name, Display.WHOLE if dtype.is_integer() else Display.AMOUNT


def simplest_form(field: Field, program: Program) -> Field:
    """The core figure, in a file where the total adds nothing to it."""
    simpler = FIELDS[_SIMPLER[field.name]] if field.name in _SIMPLER else field
    return simpler if program.simplify(field) is program.simplify(simpler) else field


def cause_name(label: str, in_money: bool, has_priced_pools: bool = False) -> str:
    """Of a part of a total. The first part is the figure of one run, unless a pool, which may be owned, prices it."""
    of_one_run = "Hours used, at the pool's price" if has_priced_pools else FIELDS["rental_cost"].label
    return label if label != PARTS[0].label else of_one_run if in_money else "GPU-hours of one run"


def planned_name(header: str) -> str:
    """Beside its figures at completion, a plan's totals say that they are planned."""
    return re.sub(r"^Total (?=cost|GPU-hours|energy)|^(?=CO2e)", "Planned ", header).replace("Node-h", "Planned node-h")


def one_name(header: str, program: Program, is_plan: bool) -> str:
    """A figure that equals a total takes the total's name."""
    label, bracket, unit = header.partition(" (")
    label = {simplest_form(FIELDS[total], program).label: FIELDS[total].label for total in _SIMPLER}.get(label, label)
    return (planned_name(label) if is_plan else label) + bracket + unit
