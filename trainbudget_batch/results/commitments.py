"""What a plan pays for its priced pools, given the hours that it asks of them."""

import math
from collections.abc import Mapping
from functools import cached_property

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.model import pools

Asked = Mapping[str | None, float]
"""GPU-hours by the name of the pool."""


class Commitments:
    def __init__(self, program: Program, pays_unused: bool) -> None:
        """pays_unused: false for one option of several, which pays only for the pools that its rows are in."""
        self._program, self._pays_unused = program, pays_unused
        table = program.tables["pools"]
        self.priced = table.drop_nulls(pools.PRICE.name) if pools.PRICE.name in table.columns else table.clear()

    def __bool__(self) -> bool:
        return not self.priced.is_empty()

    @cached_property
    def _calculation(self) -> Calculation:
        program = Program([*self.priced.columns, pools.ASKED.name], self._program.constants, self._program.tables)
        return Calculation(program, {each.name: each for each in (*pools.USE, pools.PAID_AT_ONCE, pools.PAID_EVENLY)})

    def use(self, asked: Asked) -> pl.DataFrame:
        """The priced pools that are paid for, with their results."""
        if not self:
            return self.priced
        hours = pl.Series(pools.ASKED.name, [asked.get(name, 0.0) for name in self.priced["name"]], pl.Float64)
        rows = self._calculation.add_to(self.priced.with_columns(hours))
        return rows if self._pays_unused else rows.filter(pl.col("name").is_in([name for name in asked if name]))

    def beyond_scenarios(self, asked: Asked) -> float:
        return math.fsum(lines_of(self.use(asked)).values())


def lines_of(use: pl.DataFrame) -> dict[str, float]:
    """Idle commitment and the premium on overflow, by the label of the line. One that is only noise is left out."""
    if use.is_empty():
        return {}
    noise = 1e-12 * math.fsum(use[pools.COMMITTED_COST.name])
    sums = {label: math.fsum(use[each.name].drop_nulls()) for label, each in pools.BEYOND_SCENARIOS.items()}
    return {label: amount for label, amount in sums.items() if abs(amount) > noise}
