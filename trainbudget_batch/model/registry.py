"""Collects the declarations. A field that a topic's module declares is in every output from then on."""

from collections.abc import Iterable
from typing import Any, TypeVar

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import absolute, any_of, given, missing, when
from trainbudget_batch.model.fields import CURRENCY, Assumption, Field, Input, Result, Step, Topic
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import capacity, centres, charging, costs, quotes, storage
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.sizing import layout, memory, peak_memory, searches, shape
from trainbudget_batch.model.speed import compute, forecast, intervals, plausibility
from trainbudget_batch.model.time import deadlines, lost_time
from trainbudget_batch.model.work import adapters, allocation, flops, lines, loss, methods, progress, workload

_ONE_RUN = (workload, flops, methods, adapters, hardware, forecast, compute, lost_time)
_ITS_BILL = (costs, quotes, charging, centres, energy, storage)
_ITS_SIZE = (shape, layout, peak_memory, memory, deadlines, searches)
_THE_PLAN = (allocation, capacity, loss, lines, intervals, progress, plausibility)
_MODULES = (*_ONE_RUN, *_ITS_BILL, *_ITS_SIZE, *_THE_PLAN)
"""Within a topic, fields are shown in the order in which these modules first name them."""
_Field = TypeVar("_Field", bound=Field)
_Kind = TypeVar("_Kind")


def by_topic(fields: Iterable[_Field]) -> tuple[_Field, ...]:
    order = list(Topic)
    return tuple(sorted(dict.fromkeys(fields), key=lambda field: order.index(field.topic)))


def _listed(name: str) -> tuple[Any, ...]:
    return tuple(item for module in _MODULES for item in getattr(module, name, ()))


def _declared(kind: type[_Kind]) -> tuple[_Kind, ...]:
    return tuple(dict.fromkeys(v for module in _MODULES for v in vars(module).values() if isinstance(v, kind)))


def with_currencies(fields: Iterable[_Field]) -> tuple[Any, ...]:
    """Each amount is followed by the input that gives its currency."""
    return tuple(each for field in fields for each in (field, getattr(field, "currency", None)) if each)


DECLARED: tuple[Field, ...] = tuple(dict.fromkeys((*with_currencies(_declared(Field)), CURRENCY)))
"""In the order of calculation."""
_RESULTS = [field for field in by_topic(DECLARED) if isinstance(field, Result) and not isinstance(field, Step)]

INPUTS = tuple(field for field in by_topic(DECLARED) if isinstance(field, Input))
RESULTS = tuple(result for result in _RESULTS if result.key == result.name)
READ_AS_RESULTS = tuple(field for field in by_topic(DECLARED) if field.reads_as_result and field.key == field.name)
"""The results, and the inputs that are usually worked out."""
FIELDS = {field.name: field for field in (*(each for each in INPUTS if not each.typed_label), *READ_AS_RESULTS)}
CAPACITY_RESULTS = tuple(result for result in _RESULTS if result.name.startswith("capacity."))
SUMMED = tuple(result for result in RESULTS if result.summed)
ONE_OFS = _declared(OneOf)
_NO_RATE = "Its currency has no rate. Add a row to rates."
_RATE_RULES = [each.error(given(each.typed) & missing(each.rate), _NO_RATE) for each in INPUTS if each.currency]
"""A run refuses the file before these are checked. They mark an edited row of a workbook."""
_RULES = (*(rule for each in ONE_OFS for rule in each.rules), *_listed("RULES"), *_RATE_RULES)
RULES = (*map(lines.skip_cost_only_rows, _RULES), *lines.COST_ONLY_RULES)
DEFAULT_ONLY_FOR: dict[Input, tuple[str, ...]] = dict(_listed("DEFAULT_ONLY_FOR"))
"""The methods that take an input's default, where not all do."""
_ASSUMED = [Assumption(each, each.assumed, given(each) & missing(each.typed)) for each in INPUTS if each.assumed]
ASSUMPTIONS = (*_ASSUMED, *(one for each in ONE_OFS for one in each.assumptions), *_listed("ASSUMPTIONS"))
_GROUPED: tuple[tuple[Input, ...], ...] = (*_listed("CAUSES"), *(each.cause for each in ONE_OFS))
_ALONE = ((field,) for field in INPUTS if not (field.currency_of or any(field in group for group in _GROUPED)))
CAUSES: tuple[tuple[Input, ...], ...] = tuple(map(with_currencies, (*_GROUPED, *_ALONE)))
"""The inputs, in the groups that a diff counts as one cause, since half of such an edit would be invalid."""

IS_INVALID = any_of(*(rule.when for rule in RULES if rule.severity == "error"))

_MFU = compute.MFU_PERCENT
_TENS = tuple(float(mfu) for mfu in range(10, 90, 10))
SENSITIVITY = Sweep(
    over={_MFU: (*_TENS, when(~any_of(*(absolute(_MFU - ten) < 5e-10 for ten in _TENS)), _MFU))},
    rows=given(_MFU),
    where=given(_MFU),
    show=(compute.GPU_HOURS, compute.DAYS, costs.RENTAL_COST, lost_time.ELAPSED_DAYS, storage.TOTAL_COST),
    keeps_choices=True,
)
"""At each ten per cent, and last at the scenario's own MFU if that is none of them."""
CAPACITY = Sweep(over={capacity.BUDGET_MULTIPLE: (0.5, 1.0, 2.0)}, rows=given(_MFU), show=CAPACITY_RESULTS)


def is_given(field: Input, program: Program) -> bool:
    """Whether the file has the input, in any scenario."""
    return field.typed.name in program.columns


def is_shown(result: Field, program: Program) -> bool:
    """People see a result if it says something new for this file. Programs get them all."""
    wanted = not result.shown_with or any(is_given(field, program) for field in result.shown_with)
    formula = program.formula(result)
    is_repeated = any(other.rank > result.rank and program.formula(other) is formula for other in RESULTS)
    return wanted and program.is_worked_out(result) and not is_repeated


def cleared_by(each: Input) -> set[Input]:
    """The inputs that say the same thing, and so give way when this one is set."""
    return {other for group in ONE_OFS for other in group.cleared_by(each)}
