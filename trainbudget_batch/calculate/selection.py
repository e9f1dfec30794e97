"""--where, --sort and --top: finds the positions that are kept, without working out whole scenarios."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.calculate.bounds import bounds
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import positions_from, slices
from trainbudget_batch.calculate.query import DIGITS_COMPARED, POSITION, Query
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Const, Node

_EXPANDED_ROWS = 20_000
_MOST_CANDIDATES = 10_000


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
    def __init__(self, selection: Selection, checked: Checked, known: Mapping[str, Node]) -> None:
        """`known` has the formula of each name that the selection may use."""
        self._selection, self._grid, self._program = selection, checked.grid, checked.program
        self._query = Query(selection.where, selection.sort, checked, known)

    def positions(self) -> Iterator[pl.Series]:
        query, top = self._query, self._selection.top
        if query.order:
            best = self._best_first(top) if top else None
            yield (self._sorted(query, self._grid.all_axes, top) if best is None else best)[POSITION]
            return
        left = self._grid.size if top is None else top
        for start, chunk in self._chunks(query, self._grid.all_axes):
            kept = query.matches(chunk, positions_from(start, start + chunk.height))[POSITION].head(left)
            left -= len(kept)
            yield kept
            if not left:
                return

    def _chunks(self, query: Query, axes: Sequence[int]) -> Iterator[tuple[int, pl.DataFrame]]:
        # A scan needs one column at least, to give its chunks a height.
        for start, chunk in self._grid.scan(self._program, query.formulas or {"any": Const(True)}, axes):
            if self._selection:
                progress.report("Searching", start, self._grid.size_of(axes))
            yield start, chunk

    def _best_first(self, top: int) -> pl.DataFrame | None:
        """Sorts the first key on the axes that it depends on, then crosses its best values with the other axes.

        None means that a full scan is needed: the key depends on nearly all of the grid, or --where rejects its best.
        """
        grid, query = self._grid, self._query
        key = query.columns[next(iter(query.order))]
        formulas = (query.formulas[name] for name in key.meta.root_names())
        axes = grid.axes_under(leaf for node in formulas for leaf in self._program.leaves(node))
        other_axes = [at for at in grid.all_axes if at not in axes]
        # An expanded row costs several times what a scanned one does, so only a small share is worth trying.
        width, most = grid.size_of(other_axes), min(grid.size_of(axes) // 25, _MOST_CANDIDATES)
        if width < 4 or top > min((most - 1) * width, _EXPANDED_ROWS):
            return None
        candidates = self._sorted(query.narrowed(lambda node: bounds(node, grid, self._program, axes)), axes, most)
        firsts = grid.in_whole_grid(candidates[POSITION], axes)
        calculation = Calculation(self._program, query.formulas)
        best: list[pl.DataFrame] = []
        for start, rows in slices(candidates.height * width, _EXPANDED_ROWS):
            positions = firsts.gather(rows // width) + grid.in_whole_grid(rows % width, other_axes)
            chunk = calculation.add_to(grid.at(positions, calculation.needs)).select(list(query.formulas))
            best = [_in_order(query, [*best, query.matches(chunk, positions)], top)]
            # No key that is still to come is better than this candidate's.
            upcoming = candidates[min((start + len(rows)) // width, candidates.height - 1)]
            could_beat = _could_beat(query, best[0], pl.nth(1), wins_ties=True) if best[0].height == top else None
            if could_beat is not None and not upcoming.select(could_beat).item():
                return best[0]
        return (best[0] if best else candidates) if candidates.height < most else None

    def _sorted(self, query: Query, axes: Sequence[int], top: int | None) -> pl.DataFrame:
        best: list[pl.DataFrame] = []
        held, could_beat = 0, None
        key = query.columns[next(iter(query.order))]
        for start, chunk in self._chunks(query, axes):
            if could_beat is None:
                best.append(query.matches(chunk, positions_from(start, start + chunk.height)))
            else:
                rows = chunk.select(could_beat).to_series().arg_true()
                best.append(query.matches(chunk[rows], rows + start))
            held += best[-1].height
            if top is not None and best[-1].height and held >= (top if could_beat is None else 2 * top):
                best, held = [_in_order(query, best, top)], top
                # A later row loses a tie, unless a second key decides it.
                could_beat = _could_beat(query, best[0], key, wins_ties=len(query.order) > 1)
            if min(held, held if top is None else top) > limits.SORTED_SCENARIOS:
                raise InputError(
                    f"--sort: That is over the limit of {limits.SORTED_SCENARIOS:,} scenarios in one sort. "
                    "Narrow it with --where or --top, or write Parquet unsorted."
                )
        return _in_order(query, best, top)


def _in_order(query: Query, parts: list[pl.DataFrame], top: int | None) -> pl.DataFrame:
    by, descending = [*query.order, POSITION], [*query.order.values(), False]
    ordered = pl.concat(parts).lazy().sort(by, descending=descending, nulls_last=True)
    return (ordered if top is None else ordered.head(top)).collect()


def _could_beat(query: Query, best: pl.DataFrame, key: pl.Expr, wins_ties: bool) -> pl.Expr | None:
    """A cheap test of whether a row's first key could displace the last of `best`. None if that has no number."""
    name, descending = next(iter(query.order.items()))
    last = best[name][-1] if best.height else None
    if not isinstance(last, float):
        return None
    key, bound = (-key, -last) if descending else (key, last)
    noise = abs(last) * 10.0**-DIGITS_COMPARED
    return key <= bound + 10 * noise if wins_ties else key < bound - noise / 10
