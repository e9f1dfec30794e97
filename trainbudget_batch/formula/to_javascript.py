"""Renders formulas for a page: the operators as JavaScript, and the steps as JSON for templates/what_if/formulas.js.

A formula is data there, so that the page can both work it out and show its working, and no text from a file is code.
"""

import json
from typing import Any

from trainbudget_batch.formula.operators import OPERATORS
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.steps import Steps
from trainbudget_batch.formula.tree import Call, Const, Each, Lookup, Node, SumOver, Variable, parts_of


def operators() -> str:
    """An object literal."""
    entries = (
        f"{name}: {{apply: {each.javascript}, nulls: {json.dumps(each.nulls.name)}, words: {json.dumps(each.words)}, "
        f"binds: {each.binds}, joinsMany: {json.dumps(each.joins_many)}}}"
        for name, each in OPERATORS.items()
    )
    return "{" + ",\n".join(entries) + "}"


def as_json(program: Program, steps: Steps, names: list[str]) -> dict[str, Any]:
    """`steps` by name, the `results` under these names, and the columns of `tables` that they read."""
    formulas = [*steps.formulas.values(), *steps.results]
    seen: set[Node] = set()
    read: dict[str, dict[str, None]] = {}
    for part in (part for formula in formulas for part in parts_of(formula, seen)):
        if isinstance(part, Lookup):
            read.setdefault(part.table, {}).update(dict.fromkeys([*part.key_columns, part.column]))
        elif isinstance(part, SumOver):
            columns = (each.column for each in parts_of(part) if isinstance(each, Each))
            read.setdefault(part.table, {}).update(dict.fromkeys(columns))
    return {
        "steps": {variable.name: _tree(formula) for variable, formula in steps.formulas.items()},
        "results": dict(zip(names, map(_tree, steps.results), strict=True)),
        "tables": {
            name: program.tables[name].select(list(columns)).to_dict(as_series=False) for name, columns in read.items()
        },
    }


def _tree(node: Node) -> Any:
    """A variable is its name, a call is [operator, ...arguments], and a constant other than text is itself."""
    if isinstance(node, Variable):
        return node.name
    if isinstance(node, Const):
        return {"text": node.value} if isinstance(node.value, str) else node.value
    if isinstance(node, Each):
        return {"each": node.column}
    args = list(map(_tree, node.args))
    if isinstance(node, Lookup):
        return {"table": node.table, "column": node.column, "keys": node.key_columns, "args": args}
    if isinstance(node, SumOver):
        return {"table": node.table, "args": args}
    assert isinstance(node, Call), "A page takes the choices of a search as columns"
    return [node.operator, *args]
