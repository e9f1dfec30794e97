"""Renders formulas for a spreadsheet, with functions that Excel 2016, LibreOffice and Google Sheets share.

Null is the empty text. The three programs disagree on arithmetic with it, so every value comes with the
guards under which it is not null, and is only calculated where they hold.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.operators import ATOM, OPERATORS, Nulls
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.steps import Steps, named_steps
from trainbudget_batch.formula.tree import Call, Const, Lookup, Node, SumOver, Type, Variable, is_null

BLANK = '""'
_IS_NUMBER = "ISNUMBER("
_LONGEST, _LONGEST_REPEATED = 1_500, 400
_DEEPEST = 50
"""Excel nests 64 functions at most."""


@dataclass(frozen=True)
class _Guarded:
    value: str
    guards: tuple[str, ...] = ()
    binds: int = ATOM


@dataclass(frozen=True)
class ExcelRenderer:
    cell_of: Callable[[Variable], str]
    range_of: Callable[[str, str], str]
    """The cells of a table's column, from the sheet's second row down."""

    def step(self, variable: Variable, formula: Node) -> str:
        """An intermediate stands outside the condition that shielded it, so its errors are blanks."""
        text = self.formula(formula)
        return f"IFERROR({text},{BLANK})" if isinstance(variable, tree.Intermediate) else text

    def formula(self, node: Node) -> str:
        """Without the leading equals sign."""
        if is_null(node):
            return BLANK
        if isinstance(node, Call) and node.operator == "when":
            condition, then, otherwise = node.args
            return f"IF({self._truth(condition)},{self.formula(then)},{self.formula(otherwise)})"
        otherwise_text = BLANK
        if isinstance(node, Call) and node.operator == "first_of":
            node, otherwise_text = node.args[0], self.formula(_rest_of(node))
        part = self._guarded(node)
        return f"IF({_all(part.guards)},{part.value},{otherwise_text})" if part.guards else part.value

    def _truth(self, condition: Node) -> str:
        part = self._guarded(condition)
        # AND works out all of its arguments, so it cannot shield one from an error.
        return f"IF({_all(part.guards)},{part.value},FALSE)" if part.guards else part.value

    def _guarded(self, node: Node, table: str = "") -> _Guarded:
        if isinstance(node, Const):
            return _Guarded(BLANK, ("FALSE",)) if node.value is None else _Guarded(literal(node.value))
        if isinstance(node, Variable):
            cell = self.cell_of(node)
            if cell.startswith("("):
                # A comparison that stands in for a flag is never null.
                return _Guarded(cell)
            guard = {Type.NUMBER: f"ISNUMBER({cell})", Type.TEXT: f'{cell}<>""', Type.FLAG: f"ISLOGICAL({cell})"}
            return _Guarded(cell, (guard[node.type],))
        if isinstance(node, tree.Each):
            return _Guarded(self.range_of(table, node.column))
        if isinstance(node, SumOver):
            term = self._guarded(node.args[0], node.table)
            return _Guarded(f"SUMPRODUCT({term.value})", term.guards)
        if isinstance(node, Lookup):
            return self._look_up(node)
        assert isinstance(node, Call)
        operator = OPERATORS[node.operator]
        if operator.nulls is Nulls.ARE_SEEN:
            return self._choice(node)
        if operator.nulls is Nulls.COUNT_AS_FALSE:
            truths = ",".join(map(self._truth, node.args))
            if not operator.joins_many:
                return _Guarded(operator.excel.format(truths))
            return _Guarded(f"{operator.excel}({truths})" if len(node.args) > 1 else truths)
        parts = [self._guarded(arg, table) for arg in node.args]
        value = operator.excel.format(*operator.bracket([(part.value, part.binds) for part in parts]))
        return _Guarded(value, tuple(guard for part in parts for guard in part.guards), operator.binds)

    def _choice(self, node: Call) -> _Guarded:
        first = node.args[0]
        match node.operator:
            case "given":
                return _Guarded(_all(self._guarded(first).guards))
            case "first_of":
                then, otherwise = self._guarded(first), self._guarded(_rest_of(node))
                if not then.guards:
                    return then
                either = (f"OR({_all(then.guards)},{_all(otherwise.guards)})",) if otherwise.guards else ()
                return _Guarded(f"IF({_all(then.guards)},{then.value},{otherwise.value})", either)
        condition, then, otherwise = self._truth(first), self._guarded(node.args[1]), self._guarded(node.args[2])
        if is_null(node.args[2]):
            return _Guarded(then.value, (condition, *then.guards), then.binds)
        guarded = then.guards or otherwise.guards
        guards = (f"IF({condition},{_all(then.guards)},{_all(otherwise.guards)})",) if guarded else ()
        return _Guarded(f"IF({condition},{then.value},{otherwise.value})", guards)

    def _look_up(self, node: Lookup) -> _Guarded:
        # MATCH and SUMIFS would take * and ? in a name as wildcards.
        keys = zip(node.key_columns, node.args, strict=True)
        matches = "*".join(f"({self.range_of(node.table, column)}={self.formula(key)})" for column, key in keys)
        values = self.range_of(node.table, node.column)
        if node.type is Type.NUMBER:
            return _Guarded(f"SUMPRODUCT({matches}*1,{values})", (f"SUMPRODUCT({matches}*ISNUMBER({values}))=1",))
        found = f'{matches}*({values}<>"")'
        return _Guarded(f"INDEX({values},SUMPRODUCT({found}*(ROW({values})-1)))", (f"SUMPRODUCT({found})=1",))


def excel_steps(program: Program, nodes: Iterable[Node], cell_length: int = 9) -> Steps:
    """Steps that each fit a cell, where a reference to a cell takes up to `cell_length` characters."""
    cells: dict[Variable, str] = {}
    sizer = ExcelRenderer(lambda each: cells.setdefault(each, f"{len(cells):{cell_length}}"), lambda *_: " " * 36)

    @cache
    def length(node: Node) -> int:
        text = sizer.formula(node)
        depths = accumulate((letter == "(") - (letter == ")") for letter in text)
        return len(text) + (_LONGEST if text.count("(") > _DEEPEST and max(depths) > _DEEPEST else 0)

    return named_steps(
        program, nodes, size=length, largest=_LONGEST, largest_repeated=_LONGEST_REPEATED, prefix="helper"
    )


def literal(value: float | str | bool) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    text = min(repr(value).removesuffix(".0"), f"{value:g}" if float(f"{value:g}") == value else repr(value), key=len)
    return f"({text.upper()})" if value < 0 else text.upper()


def _rest_of(node: Node) -> Node:
    return node.args[1] if len(node.args) == 2 else node.with_args(node.args[1:])


def _all(guards: tuple[str, ...]) -> str:
    distinct = list(dict.fromkeys(guards))
    numbers = [guard for guard in distinct if guard.startswith(_IS_NUMBER) and guard.count("(") == 1]
    if len(numbers) > 1:
        cells = ",".join(guard[len(_IS_NUMBER) : -1] for guard in numbers)
        distinct = [f"COUNT({cells})={len(numbers)}", *(guard for guard in distinct if guard not in numbers)]
    if len(distinct) > 1:
        return f"AND({','.join(distinct)})"
    return distinct[0] if distinct else "TRUE"
