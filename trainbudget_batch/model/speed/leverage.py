"""The uncertain inputs of the chart "What matters most", and a plausible range for each."""

from collections.abc import Sequence

from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Const, Node, Variable, clamp, when
from trainbudget_batch.model.fields import Field, Input, Number
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import workload

ALWAYS_OPEN: dict[Input, Node] = {
    costs.PRICE_PER_GPU_HOUR: Const(True),
    costs.CONTINGENCY_PERCENT: Const(True),
    hardware.GPU_COUNT: workload.HAS_MODEL,
    compute.MFU_PERCENT: workload.HAS_MODEL,
    workload.TOKENS_B: workload.HAS_MODEL,
}
"""A report's what-if offers these beside the file's own inputs, if the condition can hold."""
PLAUSIBLE_PERCENT: dict[Number, int] = {
    compute.MFU_PERCENT: 30,
    costs.PRICE_PER_GPU_HOUR: 25,
    workload.TOKENS_B: 20,
    workload.FIXED_GPU_HOURS: 30,
    workload.FIXED_COST: 20,
    lost_time.LOST_TIME_PERCENT: 50,
    storage.STORAGE_GB: 50,
    storage.EGRESS_GB: 50,
    energy.ELECTRICITY_PRICE_PER_KWH: 30,
}
"""Up and down, as a share of the value. They are round figures, chosen by judgement and not measured."""
CASE = Variable("leverage.case")


def leverage(fields: Sequence[Number], show: tuple[Field, ...]) -> Sweep[Field]:
    """Varies one field at a time: case 2i sets field i low, and case 2i + 1 sets it high."""
    setting: dict[Variable, Node] = {}
    for at, field in enumerate(fields):
        low, high = (clamp(field * (1 + sign * PLAUSIBLE_PERCENT[field] / 100), 0, field.high) for sign in (-1, 1))
        setting[field] = when(CASE.equals(2 * at), low, when(CASE.equals(2 * at + 1), high, field))
    return Sweep(over={CASE: range(2 * len(fields))}, setting=setting, show=show, keeps_choices=True)
