"""Flattens formulas into the list of named steps that every renderer works from."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from trainbudget_batch.formula.operators import OPERATORS
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Call, Intermediate, Node, SumOver, Variable, parts_of


@dataclass(frozen=True)
class Steps:
    formulas: dict[Variable, Node]
    """Each rests only on the program's columns and on earlier steps."""
    results: list[Node]
    """The formulas that were asked for, in terms of the steps."""


def named_steps(
    program: Program,
    nodes: Iterable[Node],
    *,
    size: Callable[[Node], int] | None = None,
    largest: int = 40,
    largest_repeated: int = 0,
    prefix: str = "step",
) -> Steps:
    """The declared variables that `nodes` need, and an intermediate for each part that is repeated or too large.

    size: of a formula in the renderer's own measure. By default, the count of its nodes.
    largest_repeated: up to this size, a repeated part is written out again, since that reads better than a name.
    """
    roots = [program.simplify(node) for node in nodes]
    declared = {each: program.formula(each) for each in program.variables(roots) if each.name not in program.columns}
    seen: set[Node] = set()
    whole = [*declared.values(), *roots]
    uses = Counter([*whole, *(arg for formula in whole for part in parts_of(formula, seen) for arg in part.args)])
    measure = size or _node_count
    formulas: dict[Variable, Node] = {}
    flattened: dict[Node, Node] = {}
    names: dict[Node, Variable] = {}

    def named(formula: Node) -> Variable:
        if formula not in names:
            names[formula] = Intermediate(f"{prefix}.{len(names) + 1}", formula.type, formula)
            formulas[names[formula]] = formula
        return names[formula]

    def fitted(node: Node) -> Node:
        if measure(node) <= largest:
            return node
        if isinstance(node, Call) and OPERATORS[node.operator].joins_many and len(node.args) > 2:
            middle = len(node.args) // 2
            halves = (node.args[:middle], node.args[middle:])
            return fitted(node.with_args(tuple(fitted(node.with_args(a)) if len(a) > 1 else a[0] for a in halves)))
        longest = max((arg for arg in node.args if arg.args), key=measure, default=None)
        if longest is None:
            return node
        return fitted(node.with_args(tuple(named(arg) if arg is longest else arg for arg in node.args)))

    def inline(node: Node) -> Node:
        # The term of a sum means nothing outside the sum, so it stays whole.
        return node if isinstance(node, SumOver) else fitted(node.with_args(tuple(map(flatten, node.args))))

    def flatten(node: Node) -> Node:
        if node.args and node not in flattened:
            formula = inline(node)
            flattened[node] = named(formula) if uses[node] > 1 and measure(formula) > largest_repeated else formula
        return flattened.get(node, node)

    for variable, formula in declared.items():
        formulas[variable] = inline(formula)
        if formula.args and uses[formula] > 1 and measure(formulas[variable]) > largest_repeated:
            flattened.setdefault(formula, variable)
    return Steps(formulas, [flatten(root) for root in roots])


def _node_count(node: Node) -> int:
    return 1 + sum(map(_node_count, node.args))
