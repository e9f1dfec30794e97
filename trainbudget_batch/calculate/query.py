"""Reads --where and --sort as polars expressions, over the few columns that they name."""

import copy
import json
import re
from collections.abc import Callable, Collection, Mapping

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.columns import joined_name
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Node, Type, Variable

POSITION = "selection.position"
DIGITS_COMPARED = 12
"""Past this many digits, figures differ by float noise, which must not decide a tie."""
_INVALID = "selection.invalid"
_DIRECTION = re.compile(r"(.+?)(?::(asc|desc))?", re.IGNORECASE)
_OVER_MANY_ROWS = re.compile(r'\{"(Agg|Over|Window|SubPlan)":|[:\[,]"Len"[,}\]]')


class Query:
    def __init__(self, where: str | None, sort: str | None, checked: Checked, known: Mapping[str, Node]) -> None:
        program, invalid = checked.program, checked.invalid
        self._where, self._known, self._pieces = where, known, checked.name_pieces
        self._high_ends: dict[str, str] = {}
        """In a narrowed query: each column that holds a lower bound, and the column of its upper bound."""
        self.formulas: dict[str, Node] = {_INVALID: invalid} if program.can_hold(invalid) else {}
        """The columns that `matches` needs."""
        self.columns: dict[str, pl.Expr] = {name: pl.col(name) for name in self.formulas}
        """Each name as the user typed it, from those columns."""
        self._conditions = [~pl.col(name) for name in self.formulas]
        if where:
            self._conditions += _split_at_and(self._condition(where))
        # Calculated figures are compared to nine decimal places, as in meets_deadline.
        self._calculated = [
            name
            for name in self.columns.keys() - {_INVALID}
            if (node := known[self._field(name, "--where")]).type is Type.NUMBER
            and isinstance(simple := program.simplify(node), Variable)
            and program.is_worked_out(simple)
        ]
        keys = [_DIRECTION.fullmatch(part.strip()) for part in sort.split(",")] if sort else []
        if None in keys:
            raise InputError(f"--sort {sort}: Name a field, as in total_cost or days:desc.")
        self.order = {self._need(key[1], "--sort"): (key[2] or "").lower() == "desc" for key in keys if key}
        """Each sort key, and whether it is descending."""

    def narrowed(self, bounds: Callable[[Node], tuple[Node, Node] | None]) -> "Query":
        """The first sort key, and the conditions that the bounds of their formulas can decide.

        It keeps more rows, never fewer.
        """
        part = copy.copy(self)
        ends = {name: found for name, node in self.formulas.items() if (found := bounds(node))}
        part._high_ends = {name: f"{name}.high" for name, (low, high) in ends.items() if low is not high}
        part.formulas = {name: low for name, (low, _) in ends.items()}
        part.formulas |= {column: ends[name][1] for name, column in part._high_ends.items()}
        part.columns = {name: each for name, each in self.columns.items() if _reads_only(each, ends)}
        exact = {name for name, each in part.columns.items() if _reads_only(each, ends.keys() - part._high_ends)}
        part._conditions = [
            each
            for each in self._conditions
            if _reads_only(each, exact) or (_reads_only(each, part.columns) and _is_threshold(each, exact))
        ]
        part.order = dict(list(self.order.items())[:1])
        return part

    def matches(self, chunk: pl.DataFrame, positions: pl.Series) -> pl.DataFrame:
        """The positions that pass, with their sort keys."""
        keys = chunk.with_columns(positions.alias(POSITION), **self.columns).select(POSITION, *self.order)
        if self._conditions:
            passes = self._tested(chunk)
            if self._high_ends:
                at_high = self._tested(chunk.with_columns(**self._high_ends))
                passes = passes.select(each | at_high[each.name] for each in passes)
            keys = keys.filter(passes.select(pl.all_horizontal(pl.all())).to_series())
        return keys.with_columns(pl.col(pl.Float64).round_sig_figs(DIGITS_COMPARED))

    def _tested(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """A column for each condition."""
        named = chunk.with_columns(**self.columns)
        named = named.with_columns(pl.col(name).round(9) for name in self._calculated if name in self.columns)
        tests = {f"test.{at}": each for at, each in enumerate(self._conditions)}
        try:
            return named.with_columns(**tests).select(list(tests))
        except pl.exceptions.PolarsError as error:
            raise _unreadable(self._where or "", error) from None

    def _field(self, name: str, option: str) -> str:
        known = name if name in self._known else next((k for k in self._known if k.casefold() == name.casefold()), None)
        if known is None:
            offer = offer_nearest(name, self._known, "`trainbudget catalog fields` lists them; text needs 'quotes'.")
            raise InputError(f"{option}: {name} is no field or label.{offer}")
        return known

    def _need(self, name: str, option: str) -> str:
        known = self._field(name, option)
        if known == "name":
            self.formulas |= {piece: Variable(piece, Type.TEXT) for piece in self._pieces}
            self.columns[name] = joined_name(self._pieces)
        else:
            self.formulas[f"selection.{known}"] = self._known[known]
            self.columns[name] = pl.col(f"selection.{known}")
        return name

    def _condition(self, where: str) -> pl.Expr:
        try:
            # The brackets stop the parser from dropping whatever follows a complete condition.
            condition = pl.sql_expr(f"({where}\n)")
            if not _is_balanced(where):
                raise pl.exceptions.SQLSyntaxError("its brackets do not match")
            # An aggregate such as avg() would see one chunk, not the whole batch.
            if _OVER_MANY_ROWS.search(condition.meta.serialize(format="json")):
                raise pl.exceptions.SQLSyntaxError("it must be about one scenario at a time")
            for name in condition.meta.root_names():
                self._need(name, "--where")
            schema = {name: DTYPES[node.type] for name, node in self.formulas.items()}
            sample = pl.DataFrame({name: [None] for name in schema or ["none"]}, schema or None)
            if sample.with_columns(**self.columns).select(condition).dtypes != [pl.Boolean]:
                raise pl.exceptions.SQLSyntaxError("it is not true or false for a scenario")
        except pl.exceptions.PolarsError as error:
            raise _unreadable(where, error) from None
        return condition


def _operator(condition: pl.Expr) -> object:
    node = json.loads(condition.meta.serialize(format="json"))
    as_function = node.get("Function", {}).get("function", {})
    of_sql = as_function.get("Sql") if isinstance(as_function, dict) else None
    return of_sql.get("Binary") if isinstance(of_sql, dict) else node.get("BinaryExpr", {}).get("op")


def _split_at_and(condition: pl.Expr) -> list[pl.Expr]:
    if _operator(condition) not in ("And", "LogicalAnd"):
        return [condition]
    return [part for side in condition.meta.pop() for part in _split_at_and(side)]


def _is_threshold(condition: pl.Expr, exact: Collection[str]) -> bool:
    """Such as `days <= 30`. If it holds between a column's bounds, it holds at one of them."""
    if _operator(condition) not in ("Lt", "LtEq", "Gt", "GtEq"):
        return False
    inexact = [side for side in condition.meta.pop() if not _reads_only(side, exact)]
    return len(inexact) == 1 and inexact[0].meta.is_column()


def _reads_only(expression: pl.Expr, columns: Collection[str]) -> bool:
    return all(name in columns for name in expression.meta.root_names())


def _is_balanced(sql: str) -> bool:
    depth = 0
    for bracket in re.findall(r"[()]", re.sub(r"""'[^']*'|"[^"]*\"""", "", sql)):
        depth += 1 if bracket == "(" else -1
        if depth < 0:
            return False
    return True


def _unreadable(where: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0][:160]
    return InputError(f"--where {where}: This cannot be used ({cause}). Write SQL, as in days <= 30 and gpu = 'H100'.")
