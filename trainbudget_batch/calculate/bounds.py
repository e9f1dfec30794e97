"""The least and the most that a formula can be along some axes of a grid, as formulas of the other axes."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import polars as pl

from trainbudget_batch.calculate.grid import SCAN_ROWS, Grid
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Call, Const, Node, Type, Variable, larger, smaller

_MONOTONIC = ("add", "subtract", "multiply", "divide", "min", "max", "ceil", "floor")
"""Each moves one way with each argument, so it is least and most where every argument is at one of its bounds."""


def bounds(node: Node, grid: Grid, program: Program, kept_axes: Sequence[int]) -> tuple[Node, Node] | None:
    """Formulas of `kept_axes` alone. One that needs no other axis is its own bounds. None if they are unknown."""
    node = program.simplify(node)
    under = grid.axes_under(program.leaves(node))
    if set(under) <= set(kept_axes):
        return node, node
    if node.type is not Type.NUMBER:
        return None
    if set(under).isdisjoint(kept_axes) and grid.size_of(under) <= SCAN_ROWS:
        chunk = pl.concat(each for _, each in grid.scan(program, {"value": node}, under))
        low, high = chunk.select(low=chunk["value"].min(), high=chunk["value"].max()).row(0)
        return Const(low, node.type), Const(high, node.type)
    if isinstance(node, Variable) and program.is_worked_out(node):
        return bounds(program.formula(node), grid, program, kept_axes)
    if not (isinstance(node, Call) and node.operator in _MONOTONIC):
        return None
    ends = [found for arg in node.args if (found := bounds(arg, grid, program, kept_axes))]
    if len(ends) < len(node.args) or (node.operator == "divide" and _may_cross_zero(*ends[1])):
        return None
    corners = list(dict.fromkeys(node.with_args(args) for args in product(*ends)))
    return reduce(smaller, corners), reduce(larger, corners)


def _may_cross_zero(low: Node, high: Node) -> bool:
    return low is not high and not (isinstance(low, Const) and isinstance(low.value, float) and low.value > 0)
