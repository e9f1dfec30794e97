"""Every combination of some axes, of which only a chunk is ever held.

The scenario table is the first axis, so a file with no grid is a grid of one axis. A scenario's position counts
through the combinations with the last axis fastest.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Const, Node, SumOver, Variable

INDEX = pl.col("index")
SCAN_ROWS = 1_000_000


@dataclass(frozen=True)
class Axis:
    name: str
    size: int
    listed: pl.DataFrame = field(default_factory=pl.DataFrame)
    ranged: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Columns worked out from INDEX, for an axis that may be too long to list."""

    def take(self, index: pl.Series, columns: Sequence[str]) -> pl.DataFrame:
        if self.ranged:
            return index.to_frame("index").with_columns(**{c: self.ranged[c] for c in columns}).select(columns)
        return self.listed.select(columns)[index]


class Grid:
    def __init__(self, axes: Sequence[Axis], by_position: pl.DataFrame | None = None) -> None:
        """`by_position` has columns with a value for each scenario, in a grid that is small enough to hold."""
        self.axes = tuple(axes)
        self._by_position = pl.DataFrame() if by_position is None else by_position
        self.all_axes = tuple(range(len(axes)))
        self.size = self.size_of(self.all_axes)
        self.axis_of = {column: at for at, axis in enumerate(axes) for column in (*axis.listed.columns, *axis.ranged)}
        self._constants: dict[str, pl.Expr] = {}
        if len(axes) > 1:
            columns = (series for axis in axes for series in axis.listed.get_columns())
            self._constants = {s.name: pl.lit(s[0], s.dtype).alias(s.name) for s in columns if s.n_unique() == 1}

    def with_columns(self, by_position: pl.DataFrame) -> "Grid":
        return Grid(self.axes, pl.DataFrame([*self._by_position, *by_position]))

    def size_of(self, axes: Iterable[int]) -> int:
        return math.prod(self.axes[at].size for at in axes)

    def axes_under(self, columns: Iterable[str]) -> tuple[int, ...]:
        """The axes along which these columns change. A grid of one axis always gives that axis."""
        columns = set(columns)
        if not columns.isdisjoint(self._by_position.columns):
            return self.all_axes
        varying = {self.axis_of[column] for column in columns if column not in self._constants}
        return tuple(sorted(varying)) if len(self.axes) > 1 else self.all_axes

    def index_on(self, axis: int, positions: pl.Series, axes: Sequence[int] | None = None) -> pl.Series:
        """Positions count through `axes` alone, if given. Any other axis stands at its first value."""
        axes = self.all_axes if axes is None else axes
        if axis not in axes:
            return positions * 0
        return positions // self.size_of(at for at in axes if at > axis) % self.axes[axis].size

    def in_whole_grid(self, positions: pl.Series, axes: Sequence[int]) -> pl.Series:
        """Converts positions that count through `axes` alone. Any other axis stands at its first value."""
        offsets = (self.index_on(at, positions, axes) * self.size_of(self.all_axes[at + 1 :]) for at in axes)
        return sum(offsets, positions * 0)

    def at(self, positions: pl.Series, columns: Collection[str], axes: Sequence[int] | None = None) -> pl.DataFrame:
        frame = positions.to_frame("position")
        frame = frame.with_columns(each[positions] for each in self._by_position if each.name in columns)
        columns = set(columns) - set(self._by_position.columns)
        for at, axis in enumerate(self.axes):
            if wanted := sorted(c for c in columns if self.axis_of[c] == at and c not in self._constants):
                frame = frame.hstack(axis.take(self.index_on(at, positions, axes), wanted))
        return frame.with_columns(self._constants[column] for column in sorted(columns) if column in self._constants)

    def count(self, program: Program, condition: Node) -> int:
        """The scenarios in which the condition holds."""
        if not program.can_hold(condition):
            return 0
        axes = self.axes_under(program.leaves(condition))
        found = sum(int(chunk["holds"].sum()) for _, chunk in self.scan(program, {"holds": condition}, axes))
        return found * (self.size // self.size_of(axes))

    def scan(
        self, program: Program, wanted: Mapping[str, Node], axes: Sequence[int]
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """The wanted columns for every combination of `axes`: chunks in order, each with its first position.

        A chunk crosses a few combinations of the outer axes with all of the inner ones. A formula that depends on
        one side alone is worked out on that side, before the cross join.
        """
        split = next(at for at in range(len(axes) + 1) if self.size_of(axes[at:]) <= SCAN_ROWS)
        # A cross join also pays within one chunk, once the grid is too large to have columns by position.
        split = max(split, self.size_of(axes) > limits.DOCUMENT_SCENARIOS)
        outer_axes, inner_axes = axes[:split], axes[split:]
        if not outer_axes or not inner_axes:
            whole = Calculation(program, wanted)
            for start, positions in slices(self.size_of(axes), SCAN_ROWS):
                yield start, whole.add_to(self.at(positions, whole.needs, axes)).select(list(wanted))
            return
        outer_formulas, inner_formulas, crossed = _hoisted(self, program, wanted, (outer_axes, inner_axes))
        outer, inner = Calculation(program, outer_formulas), Calculation(program, inner_formulas)
        rest = Calculation(Program((*outer_formulas, *inner_formulas), {}, program.tables), crossed)
        width = self.size_of(inner_axes)
        inner_rows = inner.add_to(self.at(positions_from(0, width), inner.needs, inner_axes))
        inner_rows = inner_rows.select(list(inner_formulas) or "position")
        # A sort skips most of a later chunk, so a grid of a few chunks is cut into smaller ones.
        repeats = min(SCAN_ROWS // width, math.ceil(self.size_of(outer_axes) / 8))
        tiled = pl.concat([inner_rows] * repeats, rechunk=True)
        outer_row_of = positions_from(0, repeats * width) // width
        for first, outer_positions in slices(self.size_of(outer_axes), SCAN_ROWS):
            outer_rows = outer.add_to(self.at(outer_positions, outer.needs, outer_axes)).select(list(outer_formulas))
            for start in range(0, len(outer_positions), repeats):
                height = min(repeats, len(outer_positions) - start) * width
                chunk, outer_row = tiled.head(height), outer_row_of.head(height)
                for column in outer_rows.slice(start, repeats).get_columns():
                    is_one_value = repeats == 1 or column.n_unique() == 1
                    values = pl.lit(column[0], column.dtype) if is_one_value else column.gather(outer_row)
                    chunk = chunk.with_columns(values.alias(column.name))
                yield (first + start) * width, rest.add_to(chunk).select(list(wanted))


def _hoisted(
    grid: Grid, program: Program, wanted: Mapping[str, Node], sides: Sequence[Sequence[int]]
) -> list[dict[str, Node]]:
    """For each side of a cross join, the largest subformulas that depend on it alone; then what is left of `wanted`."""
    of_sides: list[dict[str, Node]] = [{}, {}]

    @cache
    def hoist(node: Node, is_in_sum: bool) -> Node:
        if isinstance(node, Const):
            return node
        under = set(grid.axes_under(program.leaves(node)))
        for side in (side for side in (1, 0) if under.issubset(sides[side]) and not is_in_sum):
            of_sides[side][name := f"side{side}.{len(of_sides[side])}"] = node
            return Variable(name, node.type)
        if isinstance(node, Variable):
            return Variable(node.name, node.type, hoist(program.formula(node), False))
        # A SumOver term may read the summed table's columns, so only its variables are hoisted.
        is_in_sum |= isinstance(node, SumOver)
        return node.with_args(tuple(hoist(arg, is_in_sum and not isinstance(arg, Variable)) for arg in node.args))

    return [*of_sides, {name: hoist(program.simplify(node), False) for name, node in wanted.items()}]


def positions_from(start: int, end: int) -> pl.Series:
    return pl.int_range(start, end, dtype=pl.UInt32, eager=True).rename("position")


def slices(size: int, length: int) -> Iterator[tuple[int, pl.Series]]:
    for start in range(0, size, length):
        yield start, positions_from(start, min(start + length, size))
