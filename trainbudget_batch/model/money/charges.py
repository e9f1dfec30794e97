"""What a row is charged, in the ledger and against a quota: as planned, as spent so far, and as still to come."""

from collections.abc import Mapping
from dataclasses import dataclass

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import NULLS, Const, Node, Type, Variable, first_of, given, larger, smaller, when
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST, TOTAL_ENERGY_KWH
from trainbudget_batch.model.gpus.hardware import GPUS_PER_NODE
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.money.centres import UNITS_PER_GPU_HOUR
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import STORAGE_COST, TOTAL_COST
from trainbudget_batch.model.time.deadlines import MONTHS_OF_LINE, STRETCH_OF_LINE
from trainbudget_batch.model.time.scheduled import CHARGE_COVERED, INVOICED, USAGE_NOT_INVOICED
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.progress import (
    COST_AT_COMPLETION,
    MONEY_PAID,
    PAID_FOR_CHARGE,
    PAID_FOR_POOL,
    PAID_HOURS_AT_COMPLETION,
)
from trainbudget_batch.model.work.workload import FIXED_COST, MONTHLY_COST

_NEVER, _SAME, _NOTHING = Const(False), Const(1), Const(0)
_Amounts = tuple[Node, ...]
"""A measure as planned, as spent, and at completion."""


@dataclass(frozen=True, eq=False)
class Charge:
    kind: str
    amounts: Mapping[str, Mapping[str, Node]]
    """By basis, and then by the ledger's measure."""
    quantity: Node = NULLS[Type.NUMBER]
    """How much there is of it, whatever its price: its hours, kWh, months or GB, or its amount as typed."""
    recurs: bool = False
    """It accrues as the days pass, whatever the progress of the work."""
    months: Node = NULLS[Type.NUMBER]
    """How long it recurs from its row's start. If blank, until the row's end."""
    by_month: Node = _NEVER
    """Its money falls in equal months, and not by the day."""
    stretch: Node = _SAME
    """Of what recurs: its time at completion, against the planned time."""


def _by_basis(**measures: _Amounts) -> dict[str, dict[str, Node]]:
    return {
        "planned": {name: planned for name, (planned, _, _) in measures.items()},
        "actual": {name: spent for name, (_, spent, _) in measures.items()},
        "remaining": {name: whole - spent for name, (_, spent, whole) in measures.items()},
    }


def _money(planned: Node, at_completion: Node | None = None) -> dict[str, dict[str, Node]]:
    whole = first_of(planned * progress.SHARE_OF_OTHER_COSTS if at_completion is None else at_completion, 0)
    return _by_basis(expense=(first_of(planned, 0), whole * progress.SHARE_SPENT, whole))


def _by_the_month(kind: str, cost: Node, months: Node, stretch: Node) -> Charge:
    amounts = _money(cost, cost * stretch * progress.SHARE_OF_OTHER_COSTS)
    return Charge(kind, amounts, months * stretch, True, months, Const(True), stretch)


_PLANNED_BUFFER = progress.PLANNED_CONTINGENCY
_BUFFER_SPENT = when(progress.HAS_ENDED, progress.CONTINGENCY_AT_COMPLETION, 0)
_BUFFER_PAID = smaller(
    progress.CONTINGENCY_AT_COMPLETION, progress.PAID_HOURS_AT_COMPLETION - progress.PAID_HOURS_SPENT + _BUFFER_SPENT
)
_BUFFER = (_PLANNED_BUFFER, _BUFFER_SPENT, progress.CONTINGENCY_AT_COMPLETION)
_BILLED_BUFFER = (_PLANNED_BUFFER, _BUFFER_SPENT, _BUFFER_PAID)
_BUFFER_COST = (_PLANNED_BUFFER * costs.NET_PRICE, _BUFFER_SPENT * costs.NET_PRICE, _BUFFER_PAID * costs.NET_PRICE)


def _less(wholes: _Amounts, parts: _Amounts) -> _Amounts:
    return tuple(whole - first_of(part, 0) for whole, part in zip(wholes, parts, strict=True))


def _priced(amounts: _Amounts) -> _Amounts:
    """A row that lacks any price has no cost at all, so that no total passes for whole."""
    return tuple(when(given(storage.TOTAL_COST), first_of(cost, 0)) for cost in amounts)


_HOURS = (costs.TOTAL_GPU_HOURS, progress.HOURS_SPENT, progress.GPU_HOURS_AT_COMPLETION)
_BILLED = (costs.TOTAL_GPU_HOURS, progress.PAID_HOURS_SPENT, progress.PAID_HOURS_AT_COMPLETION)
_COST = (costs.COMPUTE_COST, progress.COMPUTE_COST_SPENT, progress.COMPUTE_COST_AT_COMPLETION)
WORK = Charge(
    "work",
    _by_basis(
        gpu_hours=_less(_HOURS, _BUFFER),
        billed_gpu_hours=_less(_BILLED, _BILLED_BUFFER),
        expense=_priced(_less(_COST, _BUFFER_COST)),
    ),
    costs.CHARGED_HOURS,
    by_month=costs.IS_MONTHLY,
    stretch=progress.STRETCH_OF_HOURS,
)
CONTINGENCY = Charge(
    "contingency",
    _by_basis(gpu_hours=_BUFFER, billed_gpu_hours=_BILLED_BUFFER, expense=_priced(_BUFFER_COST)),
    stretch=WORK.stretch,
)


def _payment(kind: str, spent: Node, left: Node) -> Charge:
    amounts = {"planned": _NOTHING, "actual": spent, "remaining": left}
    return Charge(kind, {basis: {"expense": when(given(MONEY_PAID), each, 0)} for basis, each in amounts.items()})


PAID, OWED = PAYMENTS = (
    _payment("paid", MONEY_PAID, progress.LEFT_TO_PAY - progress.OWED_FOR_USAGE),
    _payment("owed", _NOTHING, progress.OWED_FOR_USAGE),
)
"""They take the place of the other charges' money in a row that has actuals."""
_ELECTRICITY = _money(ELECTRICITY_COST, progress.ELECTRICITY_AT_COMPLETION)
_CHARGES: dict[Charge, Node] = {
    WORK: Const(True),
    CONTINGENCY: costs.CONTINGENCY_PERCENT,
    Charge("electricity", _ELECTRICITY, TOTAL_ENERGY_KWH, stretch=WORK.stretch): ELECTRICITY_COST,
    _by_the_month("storage", STORAGE_COST, storage.STORAGE_MONTHS, storage.STRETCH_OF_STORAGE): STORAGE_COST,
    _by_the_month("monthly", storage.RECURRING_COST, MONTHS_OF_LINE, STRETCH_OF_LINE): MONTHLY_COST,
    Charge("egress", _money(storage.EGRESS_COST), storage.EGRESS_GB): storage.EGRESS_COST,
    Charge("fixed", _money(FIXED_COST), FIXED_COST.typed): FIXED_COST,
    PAID: MONEY_PAID,
    OWED: USAGE_NOT_INVOICED,
}
"""Each with the figure without which a file has no such charge."""
RECURRING_KINDS, ONE_OFF_KINDS = [charge.kind for charge in _CHARGES if charge.recurs], ["egress", "fixed"]
_ZERO_IF_POOLED = 0 * PAID_FOR_POOL
_ABOVE = when(PAID_FOR_POOL > PAID_FOR_CHARGE * (1 + 1e-12), PAID_FOR_POOL - PAID_FOR_CHARGE, _ZERO_IF_POOLED)
_IS_PAID_UP = (PAID_FOR_POOL >= progress.CHARGE_DUE * (1 - 1e-9)) & given(CHARGE_COVERED) & given(INVOICED)
_IN_FULL = when(_IS_PAID_UP, PAID_FOR_CHARGE, _ZERO_IF_POOLED)
_AHEAD = larger(0, PAID_FOR_CHARGE - _IN_FULL - progress.COMPUTE_COST_SPENT)
_EXCESS = MONEY_PAID - progress.OF_TIME_INVOICED - _IN_FULL
FOR_POOL = {
    "paid_in_full": _IN_FULL,
    "paid_for_past": PAID_FOR_CHARGE - _IN_FULL - _AHEAD,
    "paid_ahead": _AHEAD,
    "above_charge": _ABOVE,
    "per_excess": when(_EXCESS > 1e-6, 1 / _EXCESS, _ZERO_IF_POOLED),
}
"""The parts of what a row was paid towards its pool, and 1 over what its payments leave after its own months."""


def charges_of(program: Program) -> list[Charge]:
    return [charge for charge, figure in _CHARGES.items() if program.applies(figure)]


PER_BILLED_HOUR = {"gpu_hours": Const(1), "node_hours": 1 / GPUS_PER_NODE, "units": UNITS_PER_GPU_HOUR}
MEASURE_OF_UNIT = {"gpu_hours": "billed_gpu_hours", "node_hours": "node_hours", "units": "billed_units"}
MEASURE_OF_UNIT["cost"] = "expense"
_PLANNED = {unit: TOTAL_GPU_HOURS * each for unit, each in PER_BILLED_HOUR.items()} | {"cost": TOTAL_COST}
_AT_COMPLETION = {unit: PAID_HOURS_AT_COMPLETION * each for unit, each in PER_BILLED_HOUR.items()}
PLANNED_CHARGE = {unit: Variable(f"planned.{unit}", definition=planned) for unit, planned in _PLANNED.items()}
CHARGED = {
    unit: Variable(f"charged.{unit}", definition=first_of(_AT_COMPLETION.get(unit, COST_AT_COMPLETION), planned))
    for unit, planned in _PLANNED.items()
}
"""The search keeps within a quota by these, since it comes before the ledger."""
