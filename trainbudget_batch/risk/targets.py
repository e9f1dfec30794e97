"""The rows that a risk reaches, and how its draws take the place of typed values. Both are as for --set."""

from collections.abc import Iterator, Mapping, Sequence

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, Type, Variable, any_of, clamp, first_of, floor, given, when
from trainbudget_batch.model.defaults import reaches_row
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import CURRENCY, Input, Number, Topic, rate_in_table, rate_of
from trainbudget_batch.model.gpus.hardware import COUNT, GPUS_PER_NODE
from trainbudget_batch.model.money import costs, pools
from trainbudget_batch.model.money.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.money.price_changes import OF_POOL
from trainbudget_batch.model.registry import INPUTS, ONE_OFS, cleared_by
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.speed.compute import SPEED
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.model.time.deadlines import EARLIEST_START
from trainbudget_batch.model.time.months import MOST_DAYS, START_DATE
from trainbudget_batch.model.time.scheduled import GPUS_GIVEN
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.overrides import Change, value_to_change
from trainbudget_batch.resolve.overrides import in_each_unit
from trainbudget_batch.risk.formulas import Stage
from trainbudget_batch.risk.risks import Risk, Target

SCENARIOS = "scenarios"
FIRST_DAY = Number("first_day", label="First day", topic=Topic.HARDWARE, meaning="", low=0, high=MOST_DAYS)
"""A pool's available_from, as a day."""
HAS_STARTED = Variable("has_started", Type.FLAG)
"""The start of such a line is past, and so certain."""
_TYPED_SIZE = when(pools.IS_AUTO.equals(0), pools.SIZE)
_OF_POOL: dict[str, Node] = {
    "gpu_count": _TYPED_SIZE,
    "nodes": _TYPED_SIZE / GPUS_PER_NODE,
    "days": pools.TERM_DAYS,
    "term_months": pools.MONTHS,
    "spare_gpus": first_of(pools.SPARE_GPUS, 0),
    **{
        way.name: pools.FLAT_RENT / (pools.SIZE * 24 * pools.TERM_DAYS) * OF_POOL[way][1]
        for way in pools.PRICES.values()
    },
}
"""The planned value of each column that a pool may state in another way."""
_KEPT = (NAME, BASE_MODEL, costs.CONTINGENCY_PERCENT)
_WORKED_OUT = {group.field for group in ONE_OFS}


def can_be_drawn(field: Input, table: str, is_event: bool) -> bool:
    """A draw keeps the plan's lines, their places and what they have spent, and it leaves contingency out."""
    if table != SCENARIOS:
        return isinstance(field, Number)
    is_kept = field.topic in (Topic.ALLOCATION, Topic.PROGRESS) or field in _KEPT
    return not is_kept and (is_event or field.type is Type.NUMBER)


def _changes(field: Number, program: Program) -> list[Change]:
    return list(in_each_unit([Change("", field, "*", 1, None)], program))


def _other_ways(target: Target) -> list[Input]:
    if target.table == SCENARIOS:
        return sorted(cleared_by(target.field), key=INPUTS.index)
    spec = TABLES[target.table]
    return [each for each in spec.columns if each.name in spec.other_ways(target.field.name)]


def _rate_of_values(target: Target) -> Node:
    """A bare amount keeps the currency of the one that it replaces, or else takes its row's."""
    if target.currency or not target.field.currency:
        return rate_of(Const(target.currency, Type.TEXT))
    ways = [way for way in (target.field, *_other_ways(target)) if way.currency]
    if target.table != SCENARIOS:
        of_row = first_of(CURRENCY, *(each for each in TABLES[target.table].columns if each.currency_of))
        return first_of(*(when(given(way), rate_in_table(way)) for way in ways), rate_of(of_row))
    named = (when(~each.is_default, each.currency.typed) for each in INPUTS if each.currency)
    return first_of(*(when(given(way.typed), way.rate) for way in ways), rate_of(first_of(CURRENCY.typed, *named)))


def reach_of(target: Target, program: Program) -> dict[str, Node]:
    """A row's `planned` value in the risk's currency, whether a factor `changes` it, and which risks it takes."""
    field, is_line = target.field, target.table == SCENARIOS
    rate = _rate_of_values(target)
    value = value_to_change(field) if is_line else _OF_POOL.get(field.name, field)
    value = value * (1 if is_line else rate_in_table(field)) / rate if field.currency else value
    changes = given(value)
    if isinstance(field, Number):
        changes = any_of(*(given(each.formula()) for each in _changes(field, program))) if is_line else changes
        # No discount is one of 0 %, and no earliest day is day 0.
        value = first_of(value, 0) if field.low == 0 and field.unit in ("%", "days") else value
    takes = ~costs.IN_PRICED_POOL if is_line and field in SET_BY_PRICED_POOL else Const(True)
    return {
        "planned": value if field.type is Type.NUMBER else Const(None),
        "rate": rate,
        "has_value": given(value),
        "changes": changes,
        "takes_own": takes,
        "takes_all": takes & reaches_row(field) if is_line else takes,
    }


def stages(risks: Mapping[Target, Sequence[Risk]], program: Program) -> Iterator[Stage]:
    """Ranges come first, then events, then factors. Of two ways to say a thing, the usual one is multiplied last."""

    def order(target: Target) -> tuple[bool, bool, str, tuple[bool, float, str]]:
        is_late = target.field in _WORKED_OUT if target.is_factor else all(risk.chance for risk in risks[target])
        return target.is_factor, is_late, target.field.name, max(risk.precedence for risk in risks[target])

    for target in sorted(risks, key=order):
        field, is_line = target.field, target.table == SCENARIOS
        value: Node = Variable(target.column)
        if texts := [when(value.equals(risk.points[0, 2]), risk.text) for risk in risks[target] if risk.text]:
            value = first_of(*texts)
        if field.currency and not target.is_factor:
            value *= _rate_of_values(target) / (field.rate if is_line else rate_in_table(field))
        yield (_of_scenarios if is_line else _of_table)(target, value, program)


def _held_to_range(field: Input, value: Node, low: Node | float | None = None) -> Node:
    value = floor(value + 0.5) if field.display in (Display.WHOLE, Display.DATE) else value
    return clamp(value, field.low if low is None else low, field.high) if isinstance(field, Number) else value


def _of_scenarios(target: Target, drawn: Node, program: Program) -> Stage:
    field, stage = target.field, dict[Variable, Node]()
    changes = _changes(field, program) if target.is_factor and isinstance(field, Number) else []
    new: dict[Input, Node] = {change.field: change.formula(drawn) for change in changes}
    new = new or {field: drawn}
    if field in EARLIEST_START.members:
        new = {way: when(~HAS_STARTED, value) for way, value in new.items()}
    for way, value in new.items():
        stage[way.typed] = first_of(_held_to_range(way, value, getattr(way, "low_of_row", None)), way.typed)
    # A change of the price keeps each unit. Any other value replaces the other ways to say it.
    if not changes or changes[0].start is None:
        stays = {way.typed: SPEED.stays_beside(field, way) for way in cleared_by(field)}
        stays |= dict.fromkeys([field.says_keyword, *[GPUS_GIVEN] * (field in COUNT.members)], Const(False))
        stage |= {x: when(~given(new[field]) | stays[x], x) for x in stays if x.name in program.columns}
    return stage


def _of_table(target: Target, drawn: Node, program: Program) -> Stage:
    field, others = target.field, _other_ways(target)
    stage: dict[Variable, Node]
    if not target.is_factor:
        stage = {field: first_of(_held_to_range(field, drawn), field)}
        if field is FIRST_DAY:
            stage[pools.START] = first_of(pools.START, START_DATE) + stage[FIRST_DAY] - field
        return stage | {each: when(~given(drawn), each) for each in others}
    ways: dict[Input, tuple[Node, Node]] = {way: (way, Const(1)) for way in (field, *others) if isinstance(way, Number)}
    if field.name == costs.PRICE_PER_GPU_HOUR.name:
        ways = {way: each for way, each in OF_POOL.items() if way.name in pools.PRICES}
    stage = {way: first_of(_held_to_range(way, start * drawn * size), way) for way, (start, size) in ways.items()}
    if field.name in pools.PRICES and pools.LATER_RENT.definition is not None:
        stage[pools.LATER_RENT] = first_of(pools.LATER_RENT, pools.LATER_RENT.definition) * first_of(drawn, 1)
    return stage
