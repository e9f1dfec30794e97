"""One scenario in full: its inputs, and each formula with the numbers put in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.calculate import columns
from trainbudget_batch.errors import InputError, InvalidScenarioError, offer_nearest
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.steps import Steps, named_steps
from trainbudget_batch.formula.sweep import choices_under
from trainbudget_batch.formula.to_words import narrow, value_of, words
from trainbudget_batch.formula.tree import Const, Node, Type, Value, Variable, variables_in
from trainbudget_batch.model.display import Display, show, show_days
from trainbudget_batch.model.fields import CURRENCY, Field, Input, Step, Topic
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money.breakdown import PART_FIELDS, Slice, breakdown_of
from trainbudget_batch.model.registry import INPUTS, READ_AS_RESULTS, by_topic, is_shown
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.sizing.searches import CHOSEN, CHOSEN_FOR
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE
from trainbudget_batch.model.work import flops, workload
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import SWEEPS, Results
from trainbudget_batch.results.best_options import Row
from trainbudget_batch.results.scenario_notes import framework_flags, nearest_runs

_INPUT_OF: dict[Variable, Input] = {field.typed: field for field in INPUTS} | CHOSEN_FOR
_FROM_KEYWORD = {
    "mfu_percent": "forecast",
    "gpu_count": "chosen: the cheapest that is on time and fits",
    "power_w": "board power, an upper bound",
    "tokens_b": "what the budget buys",
}
_OFFERED_AMONG = 5_000


@dataclass(frozen=True)
class Figure:
    field: Field
    value: Value
    text: str
    """The value as shown, with its unit."""
    remark: str = ""


@dataclass(frozen=True)
class Line:
    figure: Figure
    formula: str
    with_numbers: str


@dataclass(frozen=True)
class Detail:
    name: str
    position: int
    inputs: list[Figure]
    labels: dict[str, str]
    figures: dict[Topic, list[Figure]]
    working: list[Line]
    breakdown: list[Slice]
    remarks: list[str]
    nearest_runs: list[Row]
    tables: dict[str, pl.DataFrame]
    """Its sensitivity and its capacity."""


def shown_results(program: Program) -> tuple[Field, ...]:
    """The results that say something new for this file."""
    return tuple(field for field in READ_AS_RESULTS if is_shown(field, program))


def with_unit(field: Field, value: Value, currency: str) -> str:
    if field.name in ("days", "elapsed_days") and isinstance(value, float):
        return show_days(value)
    text = show(value, field.display, currency)
    return text + ("B" if field.unit == "B" else f" {field.unit}".rstrip()) if isinstance(value, float) else text


def working_steps(program: Program, nodes: Iterable[Node]) -> Steps:
    """The sizes count nodes, before the branches that a row did not take are cut."""
    return named_steps(program, nodes, largest=400, largest_repeated=120)


def as_field(variable: Variable) -> Field:
    """A step with no declaration of its own, as the working shows it."""
    if isinstance(variable, Field):
        return variable
    return Step(variable.name, label="Intermediate value", topic=Topic.COMPUTE, formula=variable, meaning="")


def details(results: Results, positions: pl.Series, with_tables: bool = True) -> Iterator[Detail]:
    program, shown = results.program, shown_results(results.program)
    roots = [*results.fields, *PART_FIELDS, *remarks.ADVISED_ON, flops.WORKING_PARAMETERS_B]
    choices = choices_under(program, roots)
    steps = working_steps(program.with_columns(*(each.name for each in choices)), roots).formulas
    rows = results.rows(positions, [*roots, *choices, *steps, *FROM_SCHEDULE], results.checked.typed_columns)
    tables = {name: results.swept(sweep, positions) for name, sweep in SWEEPS.items() if with_tables}
    for row in rows.iter_rows(named=True):
        scenario = _Scenario(results, row, steps)
        fields = scenario.fields_to_show(shown)
        labels = {header: row[column] for header, column in results.typed.labels.items()}
        figures: dict[Topic, list[Figure]] = {}
        for field in fields:
            figures.setdefault(field.topic, []).append(scenario.figure(field))
        yield Detail(
            name=row["name"],
            position=row["position"],
            inputs=scenario.inputs(),
            labels={header: text for header, text in labels.items() if text is not None},
            figures=figures,
            working=scenario.working(fields),
            breakdown=breakdown_of(row),
            remarks=[text for text in [framework_flags(row), remarks.mfu_advice(row, results.currency)] if text],
            nearest_runs=nearest_runs(row),
            tables={name: table.filter(position=row["position"]) for name, table in tables.items()},
        )


def detail_named(results: Results, name: str) -> Detail:
    """By its exact name, or by words that only one name holds."""
    checked = results.checked
    pieces = {piece: Variable(piece, Type.TEXT) for piece in checked.name_pieces}
    lowered = pl.col("name").str.to_lowercase()
    words_held = [lowered.str.contains(word, literal=True) for word in name.lower().replace(",", " ").split()]
    like: list[tuple[int, str]] = []
    some: list[str] = []
    for start, chunk in checked.grid.scan(checked.program, pieces, checked.grid.all_axes):
        progress.report("Searching", start, checked.grid.size)
        names = chunk.select(columns.joined_name(checked.name_pieces)).with_row_index("position", start)
        some = some or names["name"].head(_OFFERED_AMONG).to_list()
        if exact := names.filter(name=name).rows():
            like = exact
            break
        like += names.filter(True, *words_held).head(max(6 - len(like), 0)).rows()
    if len(like) != 1:
        offer = offer_nearest(name, some, f"The first is {some[0]}.")
        offer = f" These hold its words: {'; '.join(each for _, each in like)}." if like else offer
        raise InputError(f"{results.file.name}: No scenario is named {name}.{offer}")
    positions, found = pl.Series([like[0][0]], dtype=pl.UInt32), like[0][1]
    if checked.rows(positions, {"invalid": checked.invalid})["invalid"][0]:
        raise InvalidScenarioError(f"{results.file.name}: {found} is invalid, so it has no working. Fix its errors.")
    return next(details(results, positions))


class _Scenario:
    def __init__(self, results: Results, row: Row, steps: dict[Variable, Node]) -> None:
        self._results, self._program, self._row, self._steps = results, results.program, row, steps
        self._narrowed: dict[Variable, Node] = {}

    def fields_to_show(self, shown: tuple[Field, ...]) -> list[Field]:
        floor = self._row.get(memory.MIN_GPUS_FOR_MEMORY.name)
        meets_floor = floor is None or floor <= (self._row.get(hardware.GPU_COUNT.name) or floor)
        extra = () if meets_floor else (memory.MODEL_STATE_GB, memory.MIN_GPUS_FOR_MEMORY)
        fields = by_topic((*shown, *extra, intervals.TYPICAL_MFU_PERCENT))
        return [field for field in fields if self._row.get(field.name) is not None]

    def figure(self, field: Field, remark: str = "") -> Figure:
        value, floor = self._row[field.name], self._row.get(memory.MIN_GPUS_FOR_MEMORY.name)
        if field in deadlines.DEADLINE_COUNTS and floor is not None and value < floor:
            remark = f"below the memory floor of {show(floor)} GPUs"
        return Figure(field, value, with_unit(field, value, self._results.currency), remark)

    def _holds(self, condition: Node) -> bool:
        return bool(value_of(self._program.simplify(condition), self._row, self._program.tables))

    def inputs(self) -> list[Figure]:
        stated = (each for each in self._results.fields if isinstance(each, Input) and self._row[each.name] is not None)
        return [self.figure(field, source) for field in stated if (source := self._source(field)) is not None]

    def _source(self, field: Input) -> str | None:
        """Where its value came from, which is blank for one that was typed. None if the value is not worth showing."""
        checked = self._results.checked
        if self._holds(compute.IS_AUTO if field is compute.MFU_PERCENT else field.says_keyword):
            return _FROM_KEYWORD.get(field.name, str(field.keyword))
        if self._row.get(field.typed.name) is not None:
            return (quote := self._quote(field)) and f"quoted as {quote}"
        if field in CHOSEN and self._row.get(CHOSEN[field].name) is not None:
            return "chosen"
        if any(each.field is field and self._holds(each.when) for each in checked.assumptions):
            return "assumed"
        if field is hardware.PEAK_TFLOPS:
            return "catalog"
        is_worth_showing = field in (workload.TOKENS_B, hardware.GPU, compute.MFU_PERCENT, *checked.inputs)
        return "worked out" if is_worth_showing else None

    def _quote(self, field: Input) -> str:
        """An amount as it was typed, if that is in another currency."""
        named = (self._row.get(each.typed.name) for each in (field.currency, CURRENCY) if field.currency and each)
        code = next(filter(None, named), self._results.currency)
        return "" if code == self._results.currency else show(self._row[field.typed.name], field.display, code)

    def _formula(self, variable: Variable) -> Node:
        """As this row took it. A column, such as a typed or a chosen value, has none."""
        if variable not in self._narrowed:
            formula = self._steps[variable] if variable in self._steps else self._program.formula(variable)
            is_own = variable in self._steps or isinstance(formula, Const | Variable)
            self._narrowed[variable] = narrow(formula, self._row, self._program.tables) if is_own else variable
        return self._narrowed[variable]

    def _origin(self, variable: Variable) -> Variable:
        """Follows names that only pass another's value on."""
        if variable in _INPUT_OF:
            return _INPUT_OF[variable]
        formula = self._formula(variable)
        return self._origin(formula) if isinstance(formula, Variable) and formula is not variable else variable

    def working(self, fields: list[Field]) -> list[Line]:
        lines: list[Line] = []
        seen: set[Variable] = set()

        def visit(step: Variable) -> None:
            formula = self._formula(step)
            is_passed_on = isinstance(formula, Variable) and (isinstance(step, Input) or formula is step)
            if step in seen or isinstance(formula, Const) or is_passed_on:
                return
            seen.add(step)
            for variable in variables_in(formula):
                visit(self._origin(variable))
            names = words(formula, lambda variable: self._origin(variable).name)
            lines.append(Line(self.figure(as_field(step)), names, words(formula, self._number)))

        for field in fields:
            visit(field)
        return lines

    def _number(self, variable: Variable) -> str:
        display = as_field(self._origin(variable)).display
        value = self._row[variable.name]
        if variable in _INPUT_OF and (quote := self._quote(_INPUT_OF[variable])):
            return quote
        is_small = display is Display.AMOUNT and isinstance(value, float) and abs(value) < 100
        return show(value, Display.EXACT if is_small else display)
