"""Checked scenarios: a grid with its formulas, and all that is known about it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import Grid, positions_from
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Variable, given
from trainbudget_batch.model.fields import Assumption, Input


@dataclass(frozen=True)
class Checked:
    """The scenarios of a file, or its finished runs."""

    grid: Grid
    program: Program
    inputs: tuple[Input, ...]
    """Those that the file has."""
    optional_inputs: frozenset[str]
    """Those whose blank is no error: the ones that the file lacks, or lists under `assume`."""
    labels: tuple[str, ...]
    name_pieces: list[str]
    invalid: Node
    problems: pl.DataFrame
    assumptions: tuple[Assumption, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def valid_count(self) -> int:
        return self.grid.size and self.grid.size - self.grid.count(self.program, self.invalid)

    @cached_property
    def typed_columns(self) -> tuple[str, ...]:
        """All that was typed: values, keywords, bad values and labels, and which values are defaults."""
        own = (c for f in self.inputs for c in (f.typed.name, f.says_keyword.name, f.is_bad.name, columns.bad_text(f)))
        sources = (*own, *(field.is_default.name for field in self.inputs))
        return (*(column for column in sources if column in self.grid.axis_of), *map(columns.label, self.labels))

    def rows(self, positions: pl.Series, wanted: Mapping[str, Node], also: Collection[str] = ()) -> pl.DataFrame:
        """`position`, `name`, the wanted formulas and any further columns of the grid."""
        return next(self.chunks([positions], wanted, also))

    def all_rows(self, wanted: Mapping[str, Node]) -> pl.DataFrame:
        """Of a grid that is small enough to hold."""
        return self.rows(positions_from(0, self.grid.size), wanted)

    def chunks(
        self, positions: Iterable[pl.Series], wanted: Mapping[str, Node], also: Collection[str] = (), named: bool = True
    ) -> Iterator[pl.DataFrame]:
        calculation = Calculation(self.program, wanted)
        pieces, name = (self.name_pieces, [columns.joined_name(self.name_pieces)]) if named else ([], [])
        for some in positions:
            frame = calculation.add_to(self.grid.at(some, {*calculation.needs, *pieces, *also}))
            yield frame.select("position", *name, *dict.fromkeys([*wanted, *also]))

    def scan_valid(self, wanted: Mapping[str, Node], doing: str) -> Iterator[pl.DataFrame]:
        """`position` and the wanted formulas of every valid scenario, a chunk at a time."""
        for start, chunk in self.grid.scan(self.program, {**wanted, "invalid": self.invalid}, self.grid.all_axes):
            progress.report(doing, start, self.grid.size)
            chunk = chunk.with_columns(positions_from(start, start + chunk.height))
            yield chunk.filter(~pl.col("invalid")).drop("invalid")

    def valid_rows(self, wanted: Mapping[str, Node]) -> pl.DataFrame:
        """`position`, `name` and the wanted formulas of every valid scenario of a small grid."""
        return self.all_rows({**wanted, "invalid": self.invalid}).filter(~pl.col("invalid")).drop("invalid")

    def with_values(self, values: pl.DataFrame) -> "Checked":
        """With more columns for its formulas to read. `values` has them for the scenarios at each `position`."""
        if values.width < 2:
            return self
        every = positions_from(0, self.grid.size).to_frame()
        added = every.join(values, on="position", how="left", maintain_order="left").drop("position")
        return replace(self, grid=self.grid.with_columns(added), program=self.program.with_columns(*added.columns))

    def without(self, positions: pl.Series) -> "Checked":
        """With the scenarios at these positions counted as invalid."""
        marked = self.with_values(positions.to_frame("position").with_columns(left_out=1.0))
        return replace(marked, invalid=self.invalid | given(Variable("left_out")))

    def invalid_positions(self, most: int) -> pl.Series:
        found = pl.Series("position", dtype=pl.UInt32)
        wanted = min(most, self.grid.size - self.valid_count)
        chunks = self.grid.scan(self.program, {"invalid": self.invalid}, self.grid.all_axes)
        while len(found) < wanted:
            start, chunk = next(chunks)
            found.append(chunk["invalid"].arg_true().head(wanted - len(found)) + start)
        return found
