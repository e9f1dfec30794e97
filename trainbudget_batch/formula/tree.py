"""The nodes of a formula, and the functions that build them.

Any value may be null, meaning "does not apply". operators.py says what each operator does with it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from functools import lru_cache, partial
from typing import Any
from weakref import ref

Value = float | str | bool | None


class Type(Enum):
    NUMBER = "number"
    TEXT = "text"
    FLAG = "flag"

    # Every node is interned by its type, and an Enum's own hash runs in Python.
    __hash__ = object.__hash__


class _Interned(type):
    """Gives equal nodes one object, so that `is` compares formulas and a repeated part is worked out once."""

    def __call__(cls, *args: Any, **keywords: Any) -> Any:
        node = super().__call__(*args, **keywords)
        return node if isinstance(node, Variable) else _interned(node)


def _interned(node: Node) -> Node:
    key = (type(node), *node.__dict__.values())
    # Every run builds some ten thousand nodes, and a WeakValueDictionary takes twice as long over them.
    if (known := _NODES.get(key)) and (equal := known()) is not None:
        return equal
    _NODES[key] = ref(node, partial(_NODES.pop, key))
    return node


def _operator(name: str, type: Type = Type.NUMBER, *, is_reflected: bool = False) -> Callable[[Node, Term], Node]:
    return lambda own, other: Call(name, type, other, own) if is_reflected else Call(name, type, own, other)


_NODES: dict[Hashable, ref[Node]] = {}


class Node(metaclass=_Interned):
    """Nodes compare and hash by identity, so `equals` stands in for `==`."""

    type: Type
    args: tuple[Node, ...] = ()

    __add__, __radd__ = _operator("add"), _operator("add", is_reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", is_reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", is_reflected=True)
    __pow__ = _operator("power")
    __lt__, __gt__ = _operator("less", Type.FLAG), _operator("more", Type.FLAG)
    __le__, __ge__ = _operator("at_most", Type.FLAG), _operator("at_least", Type.FLAG)
    __and__, __or__ = _operator("and", Type.FLAG), _operator("or", Type.FLAG)
    equals = _operator("equals", Type.FLAG)

    def __invert__(self) -> Node:
        return Call("not", Type.FLAG, self)

    def __format__(self, _: str) -> str:
        """In an f-string, a formula leaves a mark for its value, which `as_template` reads."""
        return f"{_MARK}{_MARKED.setdefault(self, len(_MARKED))}{_MARK}"

    def with_args(self, args: tuple[Node, ...]) -> Node:
        if args == self.args:
            return self
        node = object.__new__(type(self))
        node.__dict__ = self.__dict__ | {"args": args}
        return _interned(node)


_MARK = "\0"
_MARKED: dict[Node, int] = {}
Term = Node | Value


class Const(Node):
    def __init__(self, value: Value, type: Type = Type.NUMBER) -> None:
        self.type = Type.FLAG if isinstance(value, bool) else Type.TEXT if isinstance(value, str) else type
        self.value = float(value) if isinstance(value, int) and not isinstance(value, bool) else value


class Variable(Node):
    """A named column. Without a definition it is a leaf, whose values come from outside."""

    def __init__(self, name: str, type: Type = Type.NUMBER, definition: Node | None = None) -> None:
        self.name = name
        self.type = type
        self.definition = definition
        self.rank = 0
        """A variable that only passes on the value of a lower one takes over its formula, and so keeps its own name."""
        self.alias_of: Variable | None = None
        """Where the two formulas come out the same, this variable is only another name for that one."""


class Intermediate(Variable):
    """A part of a formula that got a name only because it is repeated or long."""


class Forward(Variable):
    """A part of a formula that only a module later in the import order can write. Its formula takes its place."""

    def define(self, formula: Node) -> None:
        assert self.definition is None, f"{self.name} is defined twice."
        self.definition = formula

    @property
    def formula(self) -> Node:
        assert self.definition is not None, f"{self.name} is not defined. Import its module first."
        return self.definition


class Call(Node):
    def __init__(self, operator: str, type: Type, *args: Term) -> None:
        self.operator = operator
        self.type = type
        self.args = tuple(map(as_node, args))

    def __bool__(self) -> bool:
        raise TypeError("A formula has no truth value yet: use &, |, ~ and when().")


class Lookup(Node):
    """A column of the one row of a table whose key columns match. Null if no row or several do."""

    def __init__(self, table: str, column: str, keys: dict[str, Node], type: Type = Type.NUMBER) -> None:
        self.table = table
        self.column = column
        self.key_columns = tuple(keys)
        self.args = tuple(keys.values())
        self.type = type


class Each(Node):
    """Inside a SumOver, a column of the row at hand."""

    def __init__(self, column: str, type: Type = Type.NUMBER) -> None:
        self.column = column
        self.type = type


class SumOver(Node):
    """The sum of a term over a table's rows. Null for an empty table.

    The term may use arithmetic and `one_if` only, which is what SUMPRODUCT applies row by row.
    """

    type = Type.NUMBER

    def __init__(self, table: str, term: Node) -> None:
        self.table = table
        self.args = (term,)


def as_node(term: Term) -> Node:
    return term if isinstance(term, Node) else _constant(term)


_constant = lru_cache(maxsize=1_000, typed=True)(Const)
NULLS = {type: Const(None, type) for type in Type}


def as_template(text: str) -> tuple[str, tuple[Node, ...]]:
    """An f-string with {} in the place of each formula that it names, and those formulas."""
    pieces, marked = text.split(_MARK), list(_MARKED)
    return "{}".join(pieces[::2]), tuple(marked[int(index)] for index in pieces[1::2])


def is_null(node: Node) -> bool:
    return isinstance(node, Const) and node.value is None


def parts_of(node: Node, seen: set[Node] | None = None) -> Iterator[Node]:
    """A formula's distinct nodes, arguments first, without looking into the definitions of variables."""
    seen = set() if seen is None else seen
    if node not in seen:
        seen.add(node)
        for arg in node.args:
            yield from parts_of(arg, seen)
        yield node


@lru_cache(maxsize=10_000)
def variables_in(node: Node) -> tuple[Variable, ...]:
    return tuple(part for part in parts_of(node) if isinstance(part, Variable))


def call(operator: str, *args: Term) -> Node:
    return Call(operator, Type.NUMBER, *args)


def when(condition: Node, then: Term, otherwise: Term = None) -> Node:
    result = as_node(then).type
    return Call("when", result, condition, then, NULLS[result] if otherwise is None else otherwise)


def first_of(first: Node, *others: Term) -> Node:
    """The first that is not null."""
    return Call("first_of", first.type, first, *others)


def given(node: Node) -> Node:
    return Call("given", Type.FLAG, node)


def missing(node: Node) -> Node:
    return ~given(node)


def any_of(*conditions: Node) -> Node:
    return Call("or", Type.FLAG, *conditions) if conditions else Const(False)


def ceil(node: Node) -> Node:
    """Rounds to nine places first, so that float noise adds nothing."""
    return call("ceil", node)


def floor(node: Node) -> Node:
    """Rounds to nine places first, so that float noise takes nothing away."""
    return call("floor", node)


def fits_within(amount: Node, limit: Term) -> Node:
    """amount ≤ limit, to nine places."""
    return Call("fits_within", Type.FLAG, amount, limit)


def clamp(node: Node, low: Term, high: Term) -> Node:
    return smaller(larger(node, low), high)


one_if = partial(call, "one_if")
larger = partial(call, "max")
smaller = partial(call, "min")
sqrt = partial(call, "sqrt")
exp = partial(call, "exp")
ln = partial(call, "ln")
absolute = partial(call, "abs")
lcm = partial(call, "lcm")
