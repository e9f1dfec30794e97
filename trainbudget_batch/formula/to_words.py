"""Renders formulas for people: in general, or as they worked out for one row."""

from collections.abc import Callable, Mapping

from trainbudget_batch.formula.operators import ATOM, CHOICE, OPERATORS
from trainbudget_batch.formula.program import Tables, ZeroWhere, fold
from trainbudget_batch.formula.tree import Call, Const, Each, Forward, Lookup, Node, SumOver, Value, Variable, is_null


def words(node: Node, show: Callable[[Variable], str]) -> str:
    """`show` gives a variable's name, or its value."""
    return _words(node, show)[0]


def _words(node: Node, show: Callable[[Variable], str]) -> tuple[str, int]:
    if isinstance(node, Const):
        return _constant(node.value), ATOM
    if isinstance(node, Forward):
        return _words(node.formula, show)
    if isinstance(node, Variable):
        return show(node), ATOM
    if isinstance(node, Each):
        return f"its {node.column}", ATOM
    parts = [_words(arg, show) for arg in node.args]
    texts = [f"({text})" if binds == CHOICE else text for text, binds in parts]
    if isinstance(node, Lookup):
        return f"{node.table}[{', '.join(texts)}].{node.column}", ATOM
    if isinstance(node, SumOver):
        return f"sum over {node.table}({texts[0]})", ATOM
    if isinstance(node, ZeroWhere):
        return parts[0]
    if not isinstance(node, Call):
        return "chosen by a search", ATOM
    operator = OPERATORS[node.operator]
    if node.operator == "when":
        return f"{texts[1]} if {texts[0]}" + ("" if is_null(node.args[2]) else f", else {parts[2][0]}"), CHOICE
    if operator.joins_many:
        grouped = [f"({text})" if binds <= operator.binds else text for text, binds in parts]
        return (operator.words.join(grouped), operator.binds) if len(parts) > 1 else parts[0]
    texts = texts if node.operator == "given" else operator.bracket(parts)
    if node.operator == "add" and isinstance(_leftmost(node.args[1]), Const) and texts[1].startswith("-"):
        return f"{texts[0]} − {texts[1][1:]}", operator.binds
    return operator.words.format(*texts), operator.binds


def _leftmost(node: Node) -> Node:
    return _leftmost(node.args[0]) if node.args else node


def _constant(value: Value) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:g}".replace("e+0", "e").replace("e+", "e") if abs(value) >= 1e6 else f"{value:,.7g}"
    return "none" if value is None else value


def narrow(node: Node, row: Mapping[str, Value], tables: Tables) -> Node:
    """The formula with only the branches that this row took."""
    if isinstance(node, Variable):
        return node if row.get(node.name) is not None else Const(None, node.type)
    if not isinstance(node, Call):
        return node.with_args(tuple(narrow(arg, row, tables) for arg in node.args))
    if node.operator == "when":
        return narrow(node.args[1] if value_of(node.args[0], row, tables) else node.args[2], row, tables)
    if node.operator == "first_of":
        taken = next((arg for arg in node.args if value_of(arg, row, tables) is not None), node.args[-1])
        return narrow(taken, row, tables)
    return fold(node, lambda arg: narrow(arg, row, tables))


def value_of(node: Node, row: Mapping[str, Value], tables: Tables) -> Value:
    """Works a formula out for one row, which holds every variable that the formula names."""
    if isinstance(node, Const):
        return node.value
    if isinstance(node, Variable):
        return row.get(node.name)
    if isinstance(node, Each):
        return row[f"each.{node.column}"]
    if isinstance(node, Call):
        if node.operator == "when":
            return value_of(node.args[1] if value_of(node.args[0], row, tables) else node.args[2], row, tables)
        value: Value = OPERATORS[node.operator].apply(*(value_of(arg, row, tables) for arg in node.args))
        return value
    assert isinstance(node, Lookup | SumOver)
    entries = tables[node.table].to_dicts() if node.table in tables else []
    if isinstance(node, Lookup):
        key = [value_of(arg, row, tables) for arg in node.args]
        found = [entry[node.column] for entry in entries if [entry[column] for column in node.key_columns] == key]
        return found[0] if len(found) == 1 else None
    rows = ({**row, **{f"each.{column}": value for column, value in entry.items()}} for entry in entries)
    terms = [term for each in rows if isinstance(term := value_of(node.args[0], each, tables), float)]
    return sum(terms) if terms else None
