"""Formulas specialised to the leaves that one file has.

A leaf that the file lacks is null, and the nulls are folded away. What is left is as short as the file is
simple: a result that cannot apply becomes null, and one that adds nothing becomes another's alias.
"""

from collections.abc import Callable, Iterable, Mapping

import polars as pl

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.operators import OPERATORS, Nulls
from trainbudget_batch.formula.tree import Call, Const, Node, Value, Variable, first_of, is_null, when

Tables = Mapping[str, pl.DataFrame]


class Deferred(Node):
    """A node whose arguments depend on the program."""

    def applies(self, program: "Program") -> bool:
        raise NotImplementedError

    def for_program(self, program: "Program") -> Node:
        raise NotImplementedError


class ZeroWhere(Node):
    """A formula with 0 for its nulls where the condition holds. Where it applies to no row at all, it stays null."""

    def __init__(self, condition: Node, formula: Node) -> None:
        self.type = formula.type
        self.args = (formula, condition)


class Program:
    def __init__(self, columns: Iterable[str], constants: Mapping[str, Value], tables: Tables) -> None:
        """`columns` come from outside, row by row, and so count as leaves even if they have a definition."""
        self.columns = frozenset(columns)
        self.constants = constants
        self.tables = tables
        self._simplified: dict[Node, Node] = {}
        self._formulas: dict[Variable, Node] = {}
        self._leaves: dict[Node, frozenset[str]] = {}
        self._wider = {self.columns: self}

    def with_columns(self, *names: str) -> "Program":
        columns = self.columns.union(names)
        if columns not in self._wider:
            self._wider[columns] = Program(columns, self.constants, self.tables)
        return self._wider[columns]

    def formula(self, variable: Variable) -> Node:
        """The simplified definition. A column is its own formula."""
        if variable not in self._formulas:
            if variable.name in self.columns:
                formula: Node = variable
            elif variable.name in self.constants or variable.definition is None:
                formula = Const(self.constants.get(variable.name), variable.type)
            else:
                formula = self.simplify(variable.definition)
                if variable.alias_of and formula is self.formula(variable.alias_of):
                    formula = self.simplify(variable.alias_of)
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
        if isinstance(variable.definition, Deferred) and variable.name not in (*self.columns, *self.constants):
            # A search's inputs may name the variable that it chooses, in parts that fold away. So it is planned last.
            return variable.definition.applies(self)
        return not isinstance(self.formula(variable), Const | Variable)

    def simplify(self, node: Node) -> Node:
        simple = self._simplified.get(node)
        if simple is None:
            simple = self._simplified[node] = self._simplify(node)
        return simple

    def _simplify(self, node: Node) -> Node:
        if isinstance(node, Call):
            return fold(node, self.simplify)
        if isinstance(node, tree.Forward):
            return self.simplify(node.formula)
        if isinstance(node, Variable):
            return node if self.is_worked_out(node) else self.formula(node)
        if isinstance(node, Deferred):
            return node.for_program(self)
        if isinstance(node, ZeroWhere):
            formula, condition = node.args
            return self.simplify(first_of(formula, when(condition, 0)) if self.applies(formula) else formula)
        args = tuple(map(self.simplify, node.args))
        if isinstance(node, tree.Lookup | tree.SumOver):
            table = self.tables.get(node.table)
            if table is None or table.is_empty() or any(map(is_null, args)):
                return Const(None, node.type)
            # A table leaves out the columns of a feature that its file does not use.
            if isinstance(node, tree.Lookup):
                read = {node.column, *node.key_columns}
            else:
                read = {each.column for each in tree.parts_of(args[0]) if isinstance(each, tree.Each)}
            if not read.issubset(table.columns):
                return Const(None, node.type)
        return node.with_args(args)

    def leaves(self, node: Node) -> frozenset[str]:
        """The columns that a formula rests on, through every definition."""
        if node not in self._leaves:
            found: set[str] = set()
            for variable in tree.variables_in(self.simplify(node)):
                found |= {variable.name} if variable.name in self.columns else self.leaves(self.formula(variable))
            self._leaves[node] = frozenset(found)
        return self._leaves[node]

    def variables(self, nodes: Iterable[Node]) -> list[Variable]:
        """The columns and declared variables that these formulas need, each after those that it rests on."""
        found: dict[Variable, None] = {}

        def visit(node: Node) -> None:
            for variable in tree.variables_in(node):
                if variable not in found:
                    if variable.name not in self.columns:
                        visit(self.formula(variable))
                    found[variable] = None

        for node in nodes:
            visit(self.simplify(node))
        return list(found)


def fold(node: Call, simplify: Callable[[Node], Node]) -> Node:
    """The call on simplified arguments, with what is already known worked out.

    It stops at an argument that decides the call, so that the formulas of an unused feature are never visited.
    """
    if node.operator == "when" and isinstance(condition := simplify(node.args[0]), Const):
        return simplify(node.args[1 if condition.value else 2])
    args: tuple[Node, ...] = ()
    for arg in map(simplify, node.args):
        if isinstance(arg, Const):
            if arg.value is None and OPERATORS[node.operator].nulls is Nulls.PASS_ON:
                return tree.NULLS[node.type]
            if node.operator in ("and", "or") and bool(arg.value) == (node.operator == "or"):
                return Const(bool(arg.value))
        args += (arg,)
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if not values:
        return node.with_args(args)
    if len(values) == len(args):
        return Const(OPERATORS[node.operator].apply(*values), node.type)
    known = [arg.value if isinstance(arg, Const) else arg for arg in args]
    match node.operator:
        case "when" if isinstance(args[1], Const) and known[1] == known[2]:
            return args[1]
        case "first_of":
            args = tuple(arg for arg in args if not is_null(arg))
            args = args[: next((at + 1 for at, arg in enumerate(args) if isinstance(arg, Const)), len(args))]
            return args[0] if len(args) == 1 else node.with_args(args)
        case "and" | "or":
            args = tuple(arg for arg in args if not isinstance(arg, Const))
        case "add" | "subtract" | "multiply" | "divide":
            neutral = 0 if node.operator in ("add", "subtract") else 1
            if known[1] == neutral:
                return args[0]
            if known[0] == neutral and node.operator in ("add", "multiply"):
                return args[1]
    return node.with_args(args)
