"""Collects the declarations. A field that a topic's module declares is in every output from then on."""

from collections.abc import Iterable
from typing import Any, TypeVar

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import any_of, when
from trainbudget_batch.model import (
    allocation,
    capacity,
    compute,
    costs,
    deadlines,
    energy,
    forecast,
    hardware,
    intervals,
    lost_time,
    memory,
    storage,
    workload,
)
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input, Result, Step, Topic
from trainbudget_batch.model.rules import Alternatives, Assumption, Rule

_MODULES = (
    workload,
    hardware,
    forecast,
    compute,
    lost_time,
    costs,
    energy,
    storage,
    memory,
    deadlines,
    allocation,
    capacity,
    intervals,
)
_Field = TypeVar("_Field", bound=Field)


def by_topic(fields: Iterable[_Field]) -> tuple[_Field, ...]:
    order = list(Topic)
    return tuple(sorted(dict.fromkeys(fields), key=lambda field: order.index(field.topic)))


def _listed(name: str) -> tuple[Any, ...]:
    return tuple(item for module in _MODULES for item in getattr(module, name, ()))


DECLARED = tuple(dict.fromkeys(v for module in _MODULES for v in vars(module).values() if isinstance(v, Field)))
"""In the order of calculation."""
_RESULTS = [field for field in by_topic(DECLARED) if isinstance(field, Result) and not isinstance(field, Step)]

INPUTS = tuple(field for field in by_topic(DECLARED) if isinstance(field, Input))
RESULTS = tuple(result for result in _RESULTS if result.key == result.name)
FIELDS: dict[str, Field] = {field.name: field for field in (*INPUTS, *RESULTS)}
CAPACITY = tuple(result for result in _RESULTS if result.name.startswith("capacity."))
SUMMED = tuple(result for result in RESULTS if result.summed)
RULES: tuple[Rule, ...] = _listed("RULES")
ASSUMPTIONS: tuple[Assumption, ...] = _listed("ASSUMPTIONS")
ALTERNATIVES: tuple[Alternatives, ...] = _listed("ALTERNATIVES")

IS_INVALID = any_of(*(rule.when for rule in RULES if rule.severity == "error"))
ROW_CHECK = Step(
    "row_check",
    "Check of the row",
    Topic.WORKLOAD,
    when(IS_INVALID, "INVALID"),
    "Blank while the row's inputs agree with each other. Run trainbudget on the workbook to see why not.",
    display=Display.TEXT,
)

SENSITIVITY_MFUS = tuple(float(mfu) for mfu in range(10, 90, 10))
SENSITIVITY = (compute.GPU_HOURS, compute.DAYS, costs.RENTAL_COST, lost_time.ELAPSED_DAYS, storage.TOTAL_COST)


def is_given(field: Input, program: Program) -> bool:
    """Whether the file has the input, in any scenario."""
    return field.typed.name in program.columns


def is_shown(result: Result, program: Program) -> bool:
    """People see a result if it says something new for this file. Programs get them all."""
    wanted = not result.shown_with or any(is_given(field, program) for field in result.shown_with)
    formula = program.formula(result)
    is_repeated = any(other.rank > result.rank and program.formula(other) is formula for other in RESULTS)
    return wanted and program.is_worked_out(result) and not is_repeated
