"""The operators that give null when an argument is null, each in all of its forms."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

COMPARISON, SUM, PRODUCT, ATOM = range(4)


@dataclass(frozen=True)
class Operator:
    python: Callable[..., Any]
    polars: Callable[..., pl.Expr]
    excel: str
    words: str
    binds: int = ATOM

    def bracket(self, args: list[tuple[str, int]]) -> list[str]:
        """Brackets keep the tree's order of operations, so that every rendering rounds alike."""
        if self.binds == ATOM:
            return [text for text, _ in args]
        return [
            f"({text})" if binds < self.binds or (binds == self.binds and position > 0) else text
            for position, (text, binds) in enumerate(args)
        ]


def _infix(function: Callable[[Any, Any], Any], excel: str, words: str, binds: int) -> Operator:
    return Operator(function, function, f"{{0}}{excel}{{1}}", f"{{0}} {words} {{1}}", binds)


def _lcm_of_pairs(pairs: pl.Series) -> pl.Series:
    # polars has no lcm, and a batch has few distinct pairs.
    frame = pairs.struct.unnest()
    distinct = frame.drop_nulls().unique()
    multiples = pl.Series("lcm", [math.lcm(int(a), int(b)) for a, b in distinct.iter_rows()], pl.Float64)
    return frame.join(distinct.with_columns(multiples), on=["a", "b"], how="left", maintain_order="left")["lcm"]


def _lcm(a: pl.Expr, b: pl.Expr) -> pl.Expr:
    return pl.struct(a=a, b=b).map_batches(_lcm_of_pairs, pl.Float64, is_elementwise=True)


def _of_both(pick: Callable[[pl.Expr, pl.Expr], pl.Expr]) -> Callable[[pl.Expr, pl.Expr], pl.Expr]:
    # The horizontal functions skip nulls, where every other operator passes them on.
    return lambda a, b: pl.when(a.is_not_null() & b.is_not_null()).then(pick(a, b))


OPERATORS = {
    "add": _infix(operator.add, "+", "+", SUM),
    "subtract": _infix(operator.sub, "-", "−", SUM),
    "multiply": _infix(operator.mul, "*", "×", PRODUCT),
    "divide": _infix(operator.truediv, "/", "/", PRODUCT),
    "less": _infix(operator.lt, "<", "<", COMPARISON),
    "more": _infix(operator.gt, ">", ">", COMPARISON),
    "at_most": _infix(operator.le, "<=", "≤", COMPARISON),
    "at_least": _infix(operator.ge, ">=", "≥", COMPARISON),
    "equals": _infix(operator.eq, "=", "is", COMPARISON),
    "fits_within": Operator(
        lambda a, b: round(a - b, 9) <= 0,
        lambda a, b: (a - b).round(9) <= 0,
        "ROUND({0}-({1}),9)<=0",
        "{0} ≤ {1}",
        COMPARISON,
    ),
    "ceil": Operator(
        lambda a: float(math.ceil(round(a, 9))), lambda a: a.round(9).ceil(), "CEILING(ROUND({0},9),1)", "ceil({0})"
    ),
    "max": Operator(max, _of_both(pl.max_horizontal), "MAX({0},{1})", "max({0}, {1})"),
    "min": Operator(min, _of_both(pl.min_horizontal), "MIN({0},{1})", "min({0}, {1})"),
    "sqrt": Operator(math.sqrt, pl.Expr.sqrt, "SQRT({0})", "sqrt({0})"),
    "exp": Operator(math.exp, pl.Expr.exp, "EXP({0})", "exp({0})"),
    "ln": Operator(math.log, pl.Expr.log, "LN({0})", "ln({0})"),
    "abs": Operator(abs, pl.Expr.abs, "ABS({0})", "abs({0})"),
    "lcm": Operator(lambda a, b: float(math.lcm(int(a), int(b))), _lcm, "LCM({0},{1})", "lcm({0}, {1})"),
    "one_if": Operator(float, lambda a: a.cast(pl.Float64), "(({0})*1)", "[{0}]"),
}
