"""Renders formulas as polars expressions."""

from collections.abc import Mapping
from functools import lru_cache

import polars as pl

from trainbudget_batch.formula.operators import OPERATORS
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.tree import Call, Const, Each, Lookup, Node, SumOver, Type, Value, Variable

DTYPES: dict[Type, type[pl.DataType]] = {Type.NUMBER: pl.Float64, Type.TEXT: pl.String, Type.FLAG: pl.Boolean}
_ZEROS = "formula.zeros"
_KEY_JOINT = "\x1f"


class Calculation:
    """Named formulas, rendered once and applied to any number of frames that hold the program's columns."""

    def __init__(self, program: Program, wanted: Mapping[str, Node]) -> None:
        self.needs = frozenset().union(*map(program.leaves, wanted.values()))
        self._layers = [
            [render(program.formula(variable), program.tables).alias(variable.name) for variable in layer]
            for layer in program.steps(wanted.values())
        ]
        self._layers.append(
            [render(program.simplify(node), program.tables).alias(name) for name, node in wanted.items()]
        )

    def add_to(self, frame: pl.DataFrame) -> pl.DataFrame:
        frame = frame.with_columns(_zeros(frame.height))
        for layer in self._layers:
            frame = frame.with_columns(layer)
        return frame.drop(_ZEROS)


@lru_cache(maxsize=1)
def _zeros(height: int) -> pl.Series:
    return pl.zeros(height, pl.Float64, eager=True).rename(_ZEROS)


def render(node: Node, tables: Tables, row: Mapping[str, Value] | None = None) -> pl.Expr:
    if isinstance(node, Variable):
        return pl.col(node.name)
    if isinstance(node, Const):
        return pl.lit(node.value, DTYPES[node.type])
    if isinstance(node, Each):
        assert row is not None, "Each belongs inside a SumOver"
        return pl.lit(row[node.column], DTYPES[node.type])
    if isinstance(node, SumOver):
        terms = [render(node.args[0], tables, each) for each in tables[node.table].iter_rows(named=True)]
        return pl.sum_horizontal(terms, ignore_nulls=False)
    args = [render(arg, tables, row) for arg in node.args]
    if isinstance(node, Lookup):
        return _look_up(node, args, tables[node.table])
    assert isinstance(node, Call)
    match node.operator:
        case "when":
            return pl.when(args[0]).then(args[1]).otherwise(args[2])
        case "first_of":
            return pl.coalesce(args)
        case "divide":
            # Given one divisor for all rows, polars multiplies by its reciprocal, and 49 / 49 is not 1.
            return args[0] / (args[1] + pl.col(_ZEROS))
        case "given":
            return args[0].is_not_null()
        case "not":
            return ~args[0].fill_null(False)
        case "and":
            return pl.all_horizontal(args).fill_null(False)
        case "or":
            return pl.any_horizontal(args).fill_null(False)
    return OPERATORS[node.operator].polars(*args)


def _look_up(node: Lookup, keys: list[pl.Expr], table: pl.DataFrame) -> pl.Expr:
    known = table.select(key=pl.concat_str(node.key_columns, separator=_KEY_JOINT), value=node.column)
    known = known.filter(known["key"].is_unique() & known["key"].is_not_null())
    key = keys[0] if len(keys) == 1 else pl.concat_str(keys, separator=_KEY_JOINT)
    return key.replace_strict(known["key"], known["value"], default=None, return_dtype=DTYPES[node.type])
