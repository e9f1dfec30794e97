"""Renders formulas as polars expressions."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from weakref import WeakKeyDictionary

import polars as pl

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.operators import OPERATORS, Nulls
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.steps import named_steps
from trainbudget_batch.formula.sweep import Chosen, Search
from trainbudget_batch.formula.tree import Call, Const, Each, Lookup, Node, SumOver, Type, Variable

DTYPES: dict[Type, type[pl.DataType]] = {Type.NUMBER: pl.Float64, Type.TEXT: pl.String, Type.FLAG: pl.Boolean}
CROSSED_ROWS = 500_000
"""The most rows that a cross join holds at once, and that a search remembers."""
_ZEROS, _FOUND = "formula.zeros", "formula.found"
_KEY_JOINT = "\x1f"


class Calculation:
    """Named formulas, rendered once and applied to any number of frames that hold the program's columns."""

    def __init__(self, program: Program, wanted: Mapping[str, Node]) -> None:
        self.needs = frozenset().union(*map(program.leaves, wanted.values()))
        steps = named_steps(program, wanted.values(), size=_copied_nodes, largest=200, prefix="polars")
        # One call of with_columns takes all the steps of a depth.
        depths: dict[Variable, int] = {}
        layers: dict[int, list[pl.Expr]] = {}
        for variable, formula in steps.formulas.items():
            depths[variable] = max((depths.get(each, -1) + 1 for each in tree.variables_in(formula)), default=0)
            layers.setdefault(depths[variable], []).append(render(formula, program.tables).alias(variable.name))
        results = [render(node, program.tables).alias(name) for name, node in zip(wanted, steps.results, strict=True)]
        self._layers = [*layers.values(), results]
        self._unwanted = {each.name for each in steps.formulas if isinstance(each, tree.Intermediate)} - set(wanted)

    def add_to(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.with_columns(_zeros(frame.height))
        for layer in self._layers:
            frame = frame.with_columns(layer)
        return frame.drop(_ZEROS, *self._unwanted)


_LOOKUPS: WeakKeyDictionary[Lookup, tuple[pl.DataFrame, pl.DataFrame]] = WeakKeyDictionary()
"""Each lookup's last table with its keys and values, since a run renders the same lookup dozens of times."""


@lru_cache(maxsize=1)
def _zeros(height: int) -> pl.Series:
    return pl.zeros(height, pl.Float64, eager=True).rename(_ZEROS)


@lru_cache(maxsize=50_000)
def _copied_nodes(node: Node) -> int:
    """The size of the expression, in which min and max name each argument twice."""
    copies = 2 if isinstance(node, Call) and node.operator in ("min", "max") else 1
    return 1 + copies * sum(map(_copied_nodes, node.args))


@lru_cache(maxsize=50_000)
def _for_any_file(node: Node) -> pl.Expr | None:
    """The expression of a formula that reads no table. It is kept, since each calculation and served edit needs it."""
    is_plain = isinstance(node, Variable | Const | Call) and all(_for_any_file(arg) is not None for arg in node.args)
    return _render(node, {}) if is_plain else None


def render(node: Node, tables: Tables) -> pl.Expr:
    return _render(node, tables) if (kept := _for_any_file(node)) is None else kept


def _render(node: Node, tables: Tables) -> pl.Expr:
    if isinstance(node, Variable):
        return pl.col(node.name)
    if isinstance(node, Const):
        return pl.lit(node.value, DTYPES[node.type])
    if isinstance(node, Each):
        return pl.col(f"each.{node.column}")
    if isinstance(node, SumOver):
        return _sum_over(node, tables)
    args = [render(arg, tables) for arg in node.args]
    if isinstance(node, Lookup):
        return _look_up(node, args, tables[node.table])
    if isinstance(node, Chosen):
        return args[0].struct.field(node.variable.name)
    if isinstance(node, Search):
        # A search works its candidates out with calculations, so its module imports this one.
        from trainbudget_batch.formula.candidates import candidates_of

        search = candidates_of(node.plan)
        return _for_distinct(dict(zip(node.plan.inputs, args, strict=True)), search.least, pl.Struct(search.schema))
    assert isinstance(node, Call)
    operator = OPERATORS[node.operator]
    if node.operator == "divide":
        # Given one divisor for all rows, polars multiplies by its reciprocal, and 49 / 49 is not 1.
        return args[0] / (args[1] + pl.col(_ZEROS))
    if operator.nulls is Nulls.COUNT_AS_FALSE:
        return operator.polars(*(arg.fill_null(False) for arg in args))
    return operator.polars(*args)


def _look_up(node: Lookup, keys: list[pl.Expr], table: pl.DataFrame) -> pl.Expr:
    last_table, known = _LOOKUPS.get(node, (None, table))
    if last_table is not table:
        known = table.select(key=pl.concat_str(node.key_columns, separator=_KEY_JOINT), value=node.column)
        known = known.filter(known["key"].is_unique() & known["key"].is_not_null())
        _LOOKUPS[node] = table, known
    key = keys[0] if len(keys) == 1 else pl.concat_str(keys, separator=_KEY_JOINT)
    return key.replace_strict(known["key"], known["value"], default=None, return_dtype=DTYPES[node.type])


def _sum_over(node: SumOver, tables: Tables) -> pl.Expr:
    table = tables[node.table].select(pl.all().name.prefix("each."))
    term = render(node.args[0], tables).fill_null(math.nan)

    def sums(rows: pl.DataFrame) -> pl.Series:
        found = pl.Series(dtype=pl.Float64)
        for some in rows.iter_slices(max(CROSSED_ROWS // table.height, 1)):
            crossed = some.join(table, how="cross", maintain_order="left_right")
            # An array is summed in order, so a row's sum does not depend on the other rows.
            found.append(crossed.with_columns(term=term)["term"].reshape((-1, table.height)).arr.sum())
        return found.fill_nan(None)

    return _for_distinct({each.name: pl.col(each.name) for each in tree.variables_in(node)}, sums, pl.Float64())


def _for_distinct(
    columns: Mapping[str, pl.Expr], work: Callable[[pl.DataFrame], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    """Calls `work` on the distinct rows of these columns, and joins its values back."""

    def joined(records: pl.Series) -> pl.Series:
        rows = records.struct.unnest()
        distinct = rows.unique()
        known = distinct.with_columns(work(distinct).alias(_FOUND))
        return rows.join(known, on=rows.columns, how="left", nulls_equal=True, maintain_order="left")[_FOUND]

    records = pl.struct(_ZEROS, *(column.alias(name) for name, column in columns.items()))
    return records.map_batches(joined, dtype, is_elementwise=True)
