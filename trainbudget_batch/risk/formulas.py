"""Works the model's formulas out for every row in every draw."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from trainbudget_batch.calculate.columns import NAME_JOINT, name_piece, rows_by_name
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import DTYPES, Calculation
from trainbudget_batch.formula.tree import Const, Lookup, Node, SumOver, Variable, first_of, when
from trainbudget_batch.schedule.calendar import Floats

Stage = Mapping[Variable, Node]
"""New formulas for some of a table's columns, in terms of their values before this stage."""
_CELLS_AT_ONCE = 80_000


class Rows:
    """The scenarios, pools or rates, with the columns that their formulas read."""

    def __init__(self, program: Program, frame: pl.DataFrame, names: pl.Series) -> None:
        self.program, self.frame, self.names = program, frame, names

    def values(self, wanted: Mapping[str, Node]) -> pl.DataFrame:
        return Calculation(self.program, wanted).add_to(self.frame).select(list(wanted))

    def with_columns(self, columns: pl.DataFrame) -> "Rows":
        return Rows(self.program.with_columns(*columns.columns), self.frame.with_columns(columns), self.names)

    def with_blanks(self, leaves: Iterable[Variable]) -> "Rows":
        lacking = {leaf.name: DTYPES[leaf.type] for leaf in leaves if leaf.name not in self.frame}
        return self.with_columns(pl.DataFrame(schema=lacking).clear(self.frame.height))

    @cached_property
    def by_name(self) -> dict[str, list[int]]:
        """As for --set. Besides, grid.NAME stands for the rows of an axis's entry."""
        found: dict[str, list[int]] = {}
        for at, pieces in enumerate(self.names.str.split(NAME_JOINT).to_list()):
            for first, end in combinations(range(1, len(pieces) + 1), 2):
                found.setdefault("grid." + NAME_JOINT.join(pieces[first:end]), []).append(at)
        return found | rows_by_name(self.names, self.frame.get_column(name_piece(0), default=()))


def looked_up(table: str, column: str, key: str) -> Variable:
    """Holds the draws of one cell of a table, for the formulas that look it up."""
    return Variable(f"cell.{table}.{column}.{key}")


class Redrawn:
    """A part of a formula that no draw changes is worked out once a row, and only the rest once a draw."""

    def __init__(
        self,
        rows: Rows,
        stages: Sequence[Stage],
        wanted: Mapping[str, Node],
        drawn: Collection[str],
        cells: Iterable[tuple[str, str, str]],
        restated: Mapping[Variable, Node],
    ) -> None:
        """`drawn` names the columns that each draw gives, and `cells` those of other tables that it changes.

        `restated` has formulas for further columns, which follow whatever the stages change.
        """
        self._cells = {cell: looked_up(*cell) for cell in cells}
        drawn = {*drawn, *(each.name for each in self._cells.values())}
        rows = rows.with_blanks(leaf for stage in stages for leaf in stage)
        self._program = rows.program.with_columns(*drawn)
        self._restated = {column: self._program.simplify(formula) for column, formula in restated.items()}
        self._replaced: dict[str, Node] = {name: Variable(name) for name in drawn}
        self._done: dict[Node, Node | None] = {}
        self._fixed: dict[Node, Variable] = {}
        self._count = 0
        for stage in stages:
            self._replaced |= {leaf.name: self._named(self._term(node)) for leaf, node in stage.items()}
            self._done = {}
        terms = {name: self._term(node) for name, node in wanted.items()}
        fixed = Rows(self._program, rows.frame, rows.names).values({v.name: node for node, v in self._fixed.items()})
        # A flag or a blank that all rows share folds its branches away.
        is_shared = (each for each in fixed if not each.count() or (each.dtype == pl.Boolean and each.n_unique() == 1))
        shared = {each.name: each[0] for each in is_shared}
        program = Program({*drawn, *fixed.columns} - shared.keys(), shared, self._program.tables)
        self.varying = {name: term for name, term in terms.items() if program.leaves(term) & drawn}
        self._calculation, self._height = Calculation(program, self.varying), rows.frame.height
        self._fixed_rows = fixed.select(name for name in fixed.columns if name in self._calculation.needs)
        others = {name: term for name, term in terms.items() if name not in self.varying}
        once = Calculation(program, others).add_to(fixed.with_columns(row=rows.names))
        self._once = {name: once[name].cast(pl.Float64).to_numpy()[:, None] for name in others}

    def _term(self, formula: Node) -> Node:
        node = self._program.simplify(formula)
        if (varying := self._rewritten(node)) is not None:
            return varying
        fixed = Variable(f"row.{len(self._fixed)}", node.type)
        return node if isinstance(node, Const) else self._fixed.setdefault(node, fixed)

    def _named(self, formula: Node) -> Node:
        self._count += 1
        return Variable(f"draw.{self._count}", formula.type, formula)

    def _rewritten(self, node: Node) -> Node | None:
        """None if no draw changes it."""
        if node not in self._done:
            self._done[node] = self._rewrite(node)
        return self._done[node]

    def _rewrite(self, node: Node) -> Node | None:
        if isinstance(node, Variable):
            if node.name in self._program.columns and node not in self._restated:
                return self._replaced.get(node.name)
            formula = self._rewritten(self._restated.get(node, self._program.formula(node)))
            return None if formula is None else self._named(formula)
        read = (node.table, node.column) if isinstance(node, Lookup) else None
        cells = [
            when(self._term(node.args[0].equals(at[2])), cell) for at, cell in self._cells.items() if at[:2] == read
        ]
        if isinstance(node, SumOver) or not (cells or any(self._rewritten(arg) is not None for arg in node.args)):
            return None
        whole = node.with_args(tuple(map(self._term, node.args)))
        return first_of(*cells, whole) if cells else whole

    def values(self, drawn: Mapping[str, Floats], count: int) -> dict[str, Floats]:
        """Each formula, with a row for each row of the table and a column for each draw. NaN stands for null."""
        shape, step = (self._height, count), min(count, max(1, _CELLS_AT_ONCE // self._height))
        found = {name: np.empty(shape) for name in self.varying}
        needed = {name: np.broadcast_to(drawn[name], shape) for name in self._calculation.needs & drawn.keys()}
        fixed = [each.gather(np.tile(np.arange(self._height), step)) for each in self._fixed_rows]
        for draws in (slice(first, first + step) for first in range(0, count if found else 0, step)):
            columns = [pl.Series(name, each[:, draws].T.ravel(), nan_to_null=True) for name, each in needed.items()]
            block = self._calculation.add_to(pl.DataFrame([*columns, *(each[: len(columns[0])] for each in fixed)]))
            for name, each in found.items():
                each[:, draws] = block[name].to_numpy().reshape(-1, self._height).T
        return found | {name: np.broadcast_to(each, shape) for name, each in self._once.items()}
