"""Formulas at other values of some of their variables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from trainbudget_batch.formula.program import Deferred, Program
from trainbudget_batch.formula.tree import Call, Const, Node, Term, Type, Variable, as_node, parts_of

_Shown = TypeVar("_Shown", bound=Variable, covariant=True)
ALWAYS = Const(True)
SWEPT = "sweep.applies"


class Multiples(NamedTuple):
    """In place of the first variable's values: the multiples of `of` from `first` to `last`, each a row's own."""

    of: Term
    first: Term
    last: Term


@dataclass(frozen=True, eq=False, kw_only=True)
class Sweep(Generic[_Shown]):
    over: Mapping[Variable, Sequence[Term]]
    """The candidates are all combinations of these values. A formula gives a value from the row's own figures."""
    show: tuple[_Shown, ...] = ()
    rows: Node = ALWAYS
    """The rows to sweep. Others get no candidates."""
    where: Node = ALWAYS
    """The candidates to keep. Each part of an `and` is tested as soon as its variables have values."""
    least: tuple[Node, ...] = ()
    """Keeps one candidate a row: the least by these keys, then the first."""
    keeps_choices: bool = False
    """What another sweep chose for the row stays as chosen, and is not searched for again."""

    def choice(self, variable: Variable) -> Node:
        """A swept or shown variable at the `least` candidate, or null. It must be the whole formula of a variable."""
        return _Pick(self, variable)

    def unrolled(self, copy: Callable[[Variable, Node, int], Variable]) -> list[list[Variable]]:
        """For each value of the one swept variable, the shown ones as formulas that any renderer can take.

        copy: declares a variable's copy, given its new formula and the value's index.
        """
        ((swept, values),) = self.over.items()

        @cache
        def rests_on_swept(node: Node) -> bool:
            definition = node.definition if isinstance(node, Variable) else None
            return node is swept or any(map(rests_on_swept, node.args if definition is None else [definition]))

        @cache
        def at(node: Node, index: int) -> Node:
            if node is swept or not rests_on_swept(node):
                return as_node(values[index]) if node is swept else node
            if isinstance(node, Variable) and node.definition is not None:
                return copy(node, at(node.definition, index), index)
            return node.with_args(tuple(at(arg, index) for arg in node.args))

        columns = ([at(shown, index) for shown in self.show] for index in range(len(values)))
        return [[each for each in column if isinstance(each, Variable)] for column in columns]


class SweepPlan:
    """A sweep for one program. Whatever does not rest on a candidate is worked out once a row, as an input."""

    def __init__(self, sweep: Sweep[Variable], program: Program) -> None:
        self.sweep = sweep
        self.values = {each: [program.simplify(as_node(v)) for v in values] for each, values in sweep.over.items()}
        self.inputs: dict[str, Node] = {SWEPT: sweep.rows}
        """Formulas of the row's own figures."""
        for variable, values in self.values.items():
            self.inputs |= {value_column(variable, at): v for at, v in enumerate(values) if not isinstance(v, Const)}
        wanted = [*sweep.show, sweep.where, *sweep.least]
        held = _other_choices(program, wanted, sweep) if sweep.keeps_choices else []
        names = {each.name for each in sweep.over}
        varying = program.with_columns(*names, *(each.name for each in held))
        settled = (each.name for each in varying.variables(wanted) if not varying.leaves(each) & names)
        self.program = varying.with_columns(*settled)
        """Its columns are the swept variables and the inputs."""
        self.inputs |= {v.name: v for v in self.program.variables(wanted) if v.name in self.program.columns - names}

    def conditions(self) -> tuple[dict[Variable, list[Node]], list[Node]]:
        """The parts of `where`: by the swept variable that they wait for, and then those that search."""
        early: dict[Variable, list[Node]] = {each: [] for each in self.sweep.over}
        searching: list[Node] = []
        for condition in _conjuncts(self.sweep.where):
            leaves = self.program.leaves(condition)
            if self.sweep.least and choices_under(self.program, [condition]):
                searching.append(condition)
            else:
                early[next((v for v in reversed(early) if v.name in leaves), next(iter(early)))].append(condition)
        return early, searching


def _other_choices(program: Program, nodes: Iterable[Node], sweep: Sweep[Variable]) -> list[Variable]:
    """Found from the definitions, since simplifying would plan each search, and that may be the one being planned."""
    replaced = program.columns | {each.name for each in sweep.over}
    found, waiting = [], list(nodes)
    parts: set[Node] = set()
    while waiting:
        for each in parts_of(waiting.pop(), parts):
            if not isinstance(each, Variable) or each.definition is None or each.name in replaced:
                continue
            if not isinstance(each.definition, _Pick):
                waiting.append(each.definition)
            elif each.definition.applies(program):
                found.append(each)
    return found


def _conjuncts(condition: Node) -> list[Node]:
    if isinstance(condition, Call) and condition.operator == "and":
        return [part for arg in condition.args for part in _conjuncts(arg)]
    return [] if condition is ALWAYS else [condition]


def value_column(variable: Variable, index: int) -> str:
    return f"sweep.{variable.name}.{index}"


def choices_under(program: Program, nodes: Iterable[Node]) -> list[Variable]:
    """The variables that a search chooses. A spreadsheet or a page cannot search, and takes them as columns."""
    return [each for each in program.variables(nodes) if isinstance(program.formula(each), Chosen)]


class _Pick(Deferred):
    def __init__(self, sweep: Sweep[Variable], variable: Variable | None = None) -> None:
        """Without a variable, it stands for the search itself, which all of the sweep's choices share."""
        self.sweep = sweep
        self.variable = variable
        self.type = variable.type if variable else Type.NUMBER

    def applies(self, program: Program) -> bool:
        return program.can_hold(self.sweep.rows)

    def for_program(self, program: Program) -> Node:
        if not self.applies(program):
            return Const(None, self.type)
        if self.variable:
            return Chosen(program.simplify(_Pick(self.sweep)), self.variable)
        plan = SweepPlan(self.sweep, program)
        return Search(plan, tuple(map(program.simplify, plan.inputs.values())))


class Search(Node):
    """A row's least candidate, as a record. The arguments are the plan's inputs."""

    type = Type.NUMBER

    def __init__(self, plan: SweepPlan, args: tuple[Node, ...]) -> None:
        self.plan = plan
        self.args = args


class Chosen(Node):
    """One variable of a search's record."""

    def __init__(self, search: Node, variable: Variable) -> None:
        self.args = (search,)
        self.variable = variable
        self.type = variable.type
