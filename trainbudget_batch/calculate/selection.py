"""--where, --sort and --top: which positions are kept, found from the few columns that decide it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.calculate.columns import joined_name
from trainbudget_batch.calculate.grid import Grid, positions_from
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Node, Type, Variable

_INVALID, _POSITION = "selection.invalid", "selection.position"
_DIRECTION = re.compile(r"(.+?)(?::(asc|desc))?", re.IGNORECASE)
_OVER_MANY_ROWS = re.compile(r'\{"(Agg|Over|Window|SubPlan)":|[:\[,]"Len"[,}\]]')
_DIGITS_COMPARED = 12
"""Beyond these, figures differ by float noise, which must not decide a tie."""


@dataclass(frozen=True)
class Selection:
    where: str | None = None
    sort: str | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        if self.top is not None and self.top < 0:
            raise InputError(f"--top {self.top}: Give a count of 0 or more.")

    def __bool__(self) -> bool:
        return self.drops_rows or bool(self.sort)

    @property
    def drops_rows(self) -> bool:
        return bool(self.where) or self.top is not None

    def __str__(self) -> str:
        parts = {"where": self.where, "sorted by": self.sort, "top": self.top}
        return ", ".join(f"{word} {value}" for word, value in parts.items() if value not in (None, ""))


class Selector:
    def __init__(
        self,
        selection: Selection,
        grid: Grid,
        program: Program,
        invalid: Node,
        known: Mapping[str, Node],
        name_pieces: list[str],
    ) -> None:
        self._selection = selection
        self._grid = grid
        self._program = program
        self._known = known
        self._pieces = name_pieces
        self._wanted: dict[str, Node] = {_INVALID: invalid} if program.can_hold(invalid) else {}
        self._keep = [~pl.col(_INVALID)] if self._wanted else []
        self._derived: dict[str, pl.Expr] = {}
        if selection.where:
            self._keep.append(self._condition(selection.where))
        # Worked-out figures are compared to nine places, as meets_deadline is.
        numbers = {name: known[self._field(name, "--where")] for name in self._derived}
        self._noisy = [
            name
            for name, node in numbers.items()
            if node.type is Type.NUMBER
            and isinstance(simple := program.simplify(node), Variable)
            and program.is_worked_out(simple)
        ]
        keys = [_DIRECTION.fullmatch(part.strip()) for part in selection.sort.split(",")] if selection.sort else []
        if None in keys:
            raise InputError(f"--sort {selection.sort}: Name a field, as in total_cost or days:desc.")
        self._order = {self._need(key[1], "--sort"): (key[2] or "").lower() == "desc" for key in keys if key}

    def _field(self, name: str, option: str) -> str:
        known = name if name in self._known else next((k for k in self._known if k.casefold() == name.casefold()), None)
        if known is None:
            offer = offer_nearest(name, self._known, "`trainbudget catalog fields` lists them; text needs 'quotes'.")
            raise InputError(f"{option}: {name} is no field or label.{offer}")
        return known

    def _need(self, name: str, option: str) -> str:
        known = self._field(name, option)
        if known == "name":
            self._wanted |= {piece: Variable(piece, Type.TEXT) for piece in self._pieces}
            self._derived[name] = joined_name(self._pieces)
        else:
            self._wanted[f"selection.{known}"] = self._known[known]
            self._derived[name] = pl.col(f"selection.{known}")
        return name

    def _condition(self, where: str) -> pl.Expr:
        try:
            # In brackets, since the parser would drop whatever follows a complete condition.
            condition = pl.sql_expr(f"({where}\n)")
            if not _is_balanced(where):
                raise pl.exceptions.SQLSyntaxError("its brackets do not match")
            # A chunk's average is not the batch's.
            if _OVER_MANY_ROWS.search(condition.meta.serialize(format="json")):
                raise pl.exceptions.SQLSyntaxError("it must be about one scenario at a time")
            for name in condition.meta.root_names():
                self._need(name, "--where")
            sample = pl.DataFrame({name: [None] for name in self._wanted or ["none"]}, self._schema())
            if sample.with_columns(**self._derived).select(condition).dtypes != [pl.Boolean]:
                raise pl.exceptions.SQLSyntaxError("it is not true or false for a scenario")
        except pl.exceptions.PolarsError as error:
            raise _unreadable(where, error) from None
        return condition

    def _schema(self) -> dict[str, type[pl.DataType]] | None:
        return {name: DTYPES[node.type] for name, node in self._wanted.items()} or None

    def positions(self) -> Iterator[pl.Series]:
        if self._order:
            yield self._sorted()
            return
        left = self._grid.size if self._selection.top is None else self._selection.top
        for start, chunk in self._chunks():
            kept = self._kept(start, chunk)[_POSITION].head(left)
            left -= len(kept)
            yield kept
            if not left:
                return

    def _chunks(self) -> Iterator[tuple[int, pl.DataFrame]]:
        wanted = self._wanted or {_INVALID: Variable(_INVALID, Type.FLAG)}
        for start, chunk in self._grid.scan(self._program, wanted, self._grid.all_axes):
            if self._selection:
                progress.report("Searching", start, self._grid.size)
            yield start, chunk

    def _kept(self, start: int, chunk: pl.DataFrame, *could_win: pl.Expr) -> pl.DataFrame:
        """The positions that pass, with their sort keys. `could_win` is a cheap test that spares most rows the rest."""
        if could_win:
            at = chunk.select(could_win).to_series().arg_true()
            chunk, positions = chunk[at], at + start
        else:
            positions = positions_from(start, start + chunk.height)
        chunk = chunk.with_columns(positions.alias(_POSITION))
        chunk = chunk.with_columns(**self._derived)
        try:
            if self._keep:
                rounded = chunk.with_columns(pl.col(self._noisy).round(9))
                chunk = chunk.select(_POSITION, *self._order).filter(
                    rounded.select(pl.all_horizontal(self._keep)).to_series()
                )
        except pl.exceptions.PolarsError as error:
            raise _unreadable(self._selection.where or "", error) from None
        keys = chunk.select(_POSITION, *self._order)
        return keys.with_columns(pl.col(pl.Float64).round_sig_figs(_DIGITS_COMPARED))

    def _sorted(self) -> pl.Series:
        top = self._selection.top
        best: list[pl.DataFrame] = []
        held = 0
        could_win: list[pl.Expr] = []
        for start, chunk in self._chunks():
            kept = self._kept(start, chunk, *could_win)
            best.append(kept)
            held += kept.height
            if top is not None and kept.height and held >= top and (not could_win or held >= 2 * top):
                best, held = [self._in_order(best, top)], top
                could_win = self._could_beat(best[0])
            if min(held, held if top is None else top) > limits.SORTED_SCENARIOS:
                raise InputError(
                    f"--sort: That is over the limit of {limits.SORTED_SCENARIOS:,} scenarios in one sort. "
                    "Narrow it with --where or --top, or write Parquet unsorted."
                )
        return self._in_order(best, top)[_POSITION]

    def _in_order(self, parts: list[pl.DataFrame], top: int | None) -> pl.DataFrame:
        by, descending = [*self._order, _POSITION], [*self._order.values(), False]
        ordered = pl.concat(parts).lazy().sort(by, descending=descending, nulls_last=True)
        return (ordered if top is None else ordered.head(top)).collect()

    def _could_beat(self, best: pl.DataFrame) -> list[pl.Expr]:
        name, descending = next(iter(self._order.items()))
        last = best[name][-1] if best.height else None
        if not isinstance(last, float):
            return []
        key, noise = -self._derived[name] if descending else self._derived[name], abs(last) * 10.0**-_DIGITS_COMPARED
        bound = -last if descending else last
        # A later row loses a tie, unless a further key decides it.
        return [key <= bound + 10 * noise if len(self._order) > 1 else key < bound - noise / 10]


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
