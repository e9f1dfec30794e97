"""Every operator, in all of its forms, with what it does on a null."""

import datetime
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

import polars as pl

CHOICE, LOGIC, COMPARISON, SUM, PRODUCT, ATOM = range(6)
"""Precedence, from the loosest."""


class Nulls(Enum):
    """The three rules for null. A renderer implements these, and no rule of its own for any operator."""

    PASS_ON = auto()
    """The result is null if any argument is."""
    COUNT_AS_FALSE = auto()
    """A null argument is false, and the result is never null."""
    ARE_SEEN = auto()
    """The operator gets its arguments as they are, as its `python` form shows."""


@dataclass(frozen=True)
class Operator:
    python: Callable[..., Any]
    polars: Callable[..., pl.Expr]
    javascript: str
    excel: str
    words: str
    binds: int = ATOM
    nulls: Nulls = Nulls.PASS_ON
    joins_many: bool = False
    """It is associative and takes any number of arguments. `excel` and `words` are then its name and its joint."""

    def apply(self, *values: Any) -> Any:
        if self.nulls is Nulls.PASS_ON and None in values:
            return None
        return self.python(*(map(bool, values) if self.nulls is Nulls.COUNT_AS_FALSE else values))

    def bracket(self, args: list[tuple[str, int]]) -> list[str]:
        """Brackets keep the tree's order of operations, so that every rendering rounds alike."""
        if self.binds == ATOM:
            return [text for text, _ in args]
        return [
            f"({text})" if binds < self.binds or (binds == self.binds and position > 0) else text
            for position, (text, binds) in enumerate(args)
        ]


def _infix(function: Callable[[Any, Any], Any], javascript: str, excel: str, words: str, binds: int) -> Operator:
    return Operator(
        function, function, f"(a, b) => a {javascript} b", f"{{0}}{excel}{{1}}", f"{{0}} {words} {{1}}", binds
    )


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


def _first_of(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


_DAY_ZERO = datetime.date(1899, 12, 30)


@cache
def _first_days() -> pl.Series:
    """Of each month from the year 1600 to 10399, as a spreadsheet's days. It is much faster than polars' own dates."""
    cycle = pl.date_range(datetime.date(1600, 1, 1), datetime.date(1999, 12, 1), "1mo", eager=True) - _DAY_ZERO
    return pl.concat(cycle.dt.total_days().cast(pl.Float64) + 146_097 * at for at in range(22)).rechunk()


def _month_of(days: pl.Series) -> pl.Series:
    """As an index of the first days. The calendar repeats after 4,800 months, which have 146,097 days."""
    nearest = (days * (4_800 / 146_097) + 12 * 300 + 0.5).clip(1, 12 * 8_500).cast(pl.UInt32)
    return nearest - (days < _first_days().gather(nearest))


def _add_months(day: pl.Expr, months: pl.Expr) -> pl.Expr:
    """A day that the later month lacks becomes its last."""

    def added(pairs: pl.Series) -> pl.Series:
        (days, count), first_day = pairs.struct.unnest().cast(pl.Float64), _first_days().gather
        later = ((month := _month_of(days)) + count).clip(0, 12 * 8_700).cast(pl.UInt32)
        return (first_day(later) + days.floor() - first_day(month)).clip(None, first_day(later + 1) - 1)

    return pl.struct(day=day, months=months).map_batches(added, pl.Float64, is_elementwise=True)


def _month_number(day: pl.Expr) -> pl.Expr:
    """Months since the year 0, with the part of its month that has passed."""

    def number(days: pl.Series) -> pl.Series:
        first = _first_days().gather(month := _month_of(days))
        return 12 * 1600 + month + 1 + (days - first) / (_first_days().gather(month + 1) - first)

    return day.map_batches(number, pl.Float64, is_elementwise=True)


def _rounding(python: Callable[[float], int], polars: Callable[[pl.Expr], pl.Expr], excel: str) -> Operator:
    """It rounds to nine places first, so that float noise decides nothing."""
    name = python.__name__
    javascript, words = f"(a) => Math.{name}(Math.round(a * 1e9) / 1e9)", f"{name}({{0}})"
    return Operator(lambda a: float(python(round(a, 9))), lambda a: polars(a.round(9)), javascript, excel, words)


def _logic(word: str, python: Callable[[Any], bool], polars: Callable[..., pl.Expr], method: str) -> Operator:
    forms = (f"(...a) => a.{method}(Boolean)", word.upper(), f" {word} ")
    return Operator(lambda *a: python(a), polars, *forms, LOGIC, Nulls.COUNT_AS_FALSE, joins_many=True)


OPERATORS = {
    "add": _infix(operator.add, "+", "+", "+", SUM),
    "subtract": _infix(operator.sub, "-", "-", "−", SUM),
    "multiply": _infix(operator.mul, "*", "*", "×", PRODUCT),
    "divide": _infix(operator.truediv, "/", "/", "/", PRODUCT),
    "less": _infix(operator.lt, "<", "<", "<", COMPARISON),
    "more": _infix(operator.gt, ">", ">", ">", COMPARISON),
    "at_most": _infix(operator.le, "<=", "<=", "≤", COMPARISON),
    "at_least": _infix(operator.ge, ">=", ">=", "≥", COMPARISON),
    "equals": _infix(operator.eq, "===", "=", "is", COMPARISON),
    "fits_within": Operator(
        lambda a, b: round(a - b, 9) <= 0,
        lambda a, b: (a - b).round(9) <= 0,
        "(a, b) => Math.round((a - b) * 1e9) <= 0",
        "ROUND({0}-({1}),9)<=0",
        "{0} ≤ {1}",
        COMPARISON,
    ),
    "ceil": _rounding(math.ceil, pl.Expr.ceil, "CEILING(ROUND({0},9),1)"),
    "floor": _rounding(math.floor, pl.Expr.floor, "INT(ROUND({0},9))"),
    "max": Operator(max, _of_both(pl.max_horizontal), "Math.max", "MAX({0},{1})", "max({0}, {1})"),
    "min": Operator(min, _of_both(pl.min_horizontal), "Math.min", "MIN({0},{1})", "min({0}, {1})"),
    "power": Operator(math.pow, pl.Expr.pow, "Math.pow", "POWER({0},{1})", "pow({0}, {1})"),
    "sqrt": Operator(math.sqrt, pl.Expr.sqrt, "Math.sqrt", "SQRT({0})", "sqrt({0})"),
    "exp": Operator(math.exp, pl.Expr.exp, "Math.exp", "EXP({0})", "exp({0})"),
    "ln": Operator(math.log, pl.Expr.log, "Math.log", "LN({0})", "ln({0})"),
    "abs": Operator(abs, pl.Expr.abs, "Math.abs", "ABS({0})", "abs({0})"),
    "lcm": Operator(
        lambda a, b: float(math.lcm(int(a), int(b))),
        _lcm,
        "(a, b) => { let [x, y] = [a, b]; while (y) [x, y] = [y, x % y]; return (a / x) * b; }",
        "LCM({0},{1})",
        "lcm({0}, {1})",
    ),
    "add_months": Operator(
        lambda day, months: pl.select(_add_months(pl.lit(day), pl.lit(months))).item(),
        _add_months,
        "(a, b) => { const d = new Date((a - 25569) * 864e5), [y, m] = [d.getUTCFullYear(), d.getUTCMonth() + b]; "
        "return Math.min(Date.UTC(y, m, d.getUTCDate()), Date.UTC(y, m + 1, 0)) / 864e5 + 25569; }",
        "EDATE({0},{1})",
        "{1} months after {0}",
    ),
    "month_number": Operator(
        lambda day: pl.select(_month_number(pl.lit(day))).item(),
        _month_number,
        "(a) => { const d = new Date((Math.floor(a) - 25569) * 864e5), [y, m] = [d.getUTCFullYear(), d.getUTCMonth()]; "
        "return 12 * y + m + 1 + (d.getUTCDate() - 1 + a % 1) / new Date(Date.UTC(y, m + 1, 0)).getUTCDate(); }",
        "(12*YEAR({0})+MONTH({0})+({0}-EOMONTH({0},-1)-1)/DAY(EOMONTH({0},0)))",
        "the month of {0}",
    ),
    "one_if": Operator(float, lambda a: a.cast(pl.Float64), "Number", "(({0})*1)", "[{0}]"),
    "not": Operator(operator.not_, pl.Expr.not_, "(a) => !a", "NOT({0})", "not ({0})", nulls=Nulls.COUNT_AS_FALSE),
    "and": _logic("and", all, pl.all_horizontal, "every"),
    "or": _logic("or", any, pl.any_horizontal, "some"),
    # A spreadsheet has no null, so to_excel.py builds these three from its guards.
    "given": Operator(
        lambda a: a is not None, pl.Expr.is_not_null, "(a) => a !== null", "", "{0} is given", nulls=Nulls.ARE_SEEN
    ),
    "first_of": Operator(
        _first_of,
        pl.coalesce,
        "(...a) => a.find((b) => b !== null) ?? null",
        "",
        ", else ",
        CHOICE,
        Nulls.ARE_SEEN,
        True,
    ),
    "when": Operator(
        lambda holds, then, otherwise: then if holds else otherwise,
        lambda holds, then, otherwise: pl.when(holds).then(then).otherwise(otherwise),
        "(holds, then, otherwise) => (holds ? then : otherwise)",
        "",
        "{1} if {0}, else {2}",
        CHOICE,
        Nulls.ARE_SEEN,
    ),
}
