"""Formulas specialised to the leaves that one file has.

A leaf that the file lacks is null, and the nulls are folded away. What is left is as short as the file is
simple: a result that cannot apply becomes null, and one that adds nothing becomes another's alias.
"""

from collections.abc import Iterable, Mapping

import polars as pl

from trainbudget_batch.formula.operators import OPERATORS
from trainbudget_batch.formula.tree import (
    Call,
    Const,
    Lookup,
    Node,
    SumOver,
    Type,
    Value,
    Variable,
    is_null,
    is_same,
    variables_in,
)

Tables = Mapping[str, pl.DataFrame]


class Program:
    def __init__(self, columns: Iterable[str], constants: Mapping[str, Value], tables: Tables) -> None:
        """`columns` come from outside, row by row, and so count as leaves even if they have a definition."""
        self.columns = frozenset(columns)
        self.constants = constants
        self.tables = tables
        self._simplified: dict[Node, Node] = {}
        self._formulas: dict[Variable, Node] = {}
        self._leaves: dict[Node, frozenset[str]] = {}

    def with_columns(self, *names: str) -> "Program":
        return Program(self.columns | set(names), self.constants, self.tables)

    def formula(self, variable: Variable) -> Node:
        """The simplified definition. A column is its own formula."""
        if variable not in self._formulas:
            if variable.name in self.columns:
                formula: Node = variable
            elif variable.name in self.constants or variable.definition is None:
                formula = Const(self.constants.get(variable.name), variable.type)
            else:
                formula = self.simplify(variable.definition)
                if variable.twin and is_same(formula, self.formula(variable.twin)):
                    formula = self.simplify(variable.twin)
                if isinstance(formula, Variable) and formula.rank < variable.rank:
                    formula = self.formula(formula)
            self._formulas[variable] = formula
        return self._formulas[variable]

    def applies(self, node: Node) -> bool:
        return not is_null(self.simplify(node))

    def can_hold(self, condition: Node) -> bool:
        simple = self.simplify(condition)
        return not isinstance(simple, Const) or bool(simple.value)

    def is_worked_out(self, variable: Variable) -> bool:
        """True unless it is a column, a constant or only another name for one."""
        return not isinstance(self.formula(variable), Const | Variable)

    def simplify(self, node: Node) -> Node:
        if node not in self._simplified:
            self._simplified[node] = self._simplify(node)
        return self._simplified[node]

    def _simplify(self, node: Node) -> Node:
        if isinstance(node, Variable):
            return node if self.is_worked_out(node) else self.formula(node)
        if not node.args:
            return node
        args = tuple(self.simplify(arg) for arg in node.args)
        if isinstance(node, Call):
            return fold(node, args)
        assert isinstance(node, Lookup | SumOver)
        table = self.tables.get(node.table)
        if table is None or table.is_empty() or any(map(is_null, args)):
            return Const(None, node.type)
        return node.with_args(args)

    def leaves(self, node: Node) -> frozenset[str]:
        """The columns that a formula rests on, through every definition."""
        if node not in self._leaves:
            found: set[str] = set()
            for variable in variables_in(self.simplify(node)):
                found |= {variable.name} if variable.name in self.columns else self.leaves(self.formula(variable))
            self._leaves[node] = frozenset(found)
        return self._leaves[node]

    def steps(self, nodes: Iterable[Node]) -> list[list[Variable]]:
        """The variables that these formulas need, in layers: each rests only on columns and earlier layers."""
        depths: dict[Variable, int] = {}

        def depth(node: Node) -> int:
            needed = [variable for variable in variables_in(node) if variable.name not in self.columns]
            for variable in needed:
                if variable not in depths:
                    depths[variable] = depth(self.formula(variable))
            return max((depths[variable] + 1 for variable in needed), default=0)

        layers = max((depth(self.simplify(node)) for node in nodes), default=0)
        return [[variable for variable, at in depths.items() if at == layer] for layer in range(layers)]


def fold(node: Call, args: tuple[Node, ...]) -> Node:
    """The call on new arguments, with what is already known worked out."""
    first = args[0]
    match node.operator:
        case "when":
            if isinstance(first, Const):
                return args[1] if first.value else args[2]
            if isinstance(args[1], Const) and isinstance(args[2], Const) and args[1].value == args[2].value:
                return args[1]
        case "first_of":
            args = tuple(arg for arg in args if not is_null(arg))
            args = args[: next((at + 1 for at, arg in enumerate(args) if isinstance(arg, Const)), len(args))]
            if len(args) <= 1:
                return args[0] if args else Const(None, node.type)
        case "given":
            if isinstance(first, Const):
                return Const(first.value is not None)
        case "not":
            if isinstance(first, Const):
                return Const(not first.value)
        case "and" | "or":
            return _fold_logic(node.operator, args)
        case _:
            return _fold_arithmetic(node, args)
    return node.with_args(args)


def _fold_logic(operator: str, args: tuple[Node, ...]) -> Node:
    decisive = operator == "or"
    if any(isinstance(arg, Const) and bool(arg.value) == decisive for arg in args):
        return Const(decisive)
    open_args = [arg for arg in args if not isinstance(arg, Const)]
    return Call(operator, Type.FLAG, *open_args) if open_args else Const(not decisive)


def _fold_arithmetic(node: Call, args: tuple[Node, ...]) -> Node:
    if any(map(is_null, args)):
        return Const(None, node.type)
    values = [arg.value if isinstance(arg, Const) else None for arg in args]
    if None not in values:
        return Const(OPERATORS[node.operator].python(*values))
    neutral = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}.get(node.operator)
    if neutral is not None and values[1] == neutral:
        return args[0]
    if node.operator in ("add", "multiply") and values[0] == neutral:
        return args[1]
    return node.with_args(args)
