"""Runs a sweep as a cross join of rows and candidates, which drops each candidate as early as it can."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from operator import and_

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import SWEPT, Multiples, Sweep, SweepPlan, value_column
from trainbudget_batch.formula.to_polars import CROSSED_ROWS, DTYPES, Calculation
from trainbudget_batch.formula.tree import Const, Node, Variable

ROW = "sweep.row"
_KEPT, _RANK, _STRIDE, _START, _END = (f"sweep.{name}" for name in ("kept", "rank", "stride", "start", "end"))
_FIRST_WINDOW = 64
_GROWTH = 4


class SweepCalculation:
    """A sweep, rendered once and applied to any number of frames that hold the columns in `needs`."""

    def __init__(self, program: Program, sweep: Sweep[Variable]) -> None:
        plan = SweepPlan(sweep, program)
        self._inputs, self._candidates = Calculation(program, plan.inputs), Candidates(plan)
        self.needs = self._inputs.needs

    def run(self, frame: pl.DataFrame, keep: Sequence[str] = ()) -> pl.DataFrame:
        """A row for each kept candidate, in order: the columns `keep`, then the swept and shown variables."""
        found = self._candidates.of(self._inputs.add_to(frame))
        return found.drop(ROW) if not keep else frame.select(keep)[found[ROW]].hstack(found.drop(ROW))


class Candidates:
    """A candidate holds only its row's index and its own values. Each step fetches the inputs that it needs."""

    def __init__(self, plan: SweepPlan) -> None:
        def test(conditions: list[Node]) -> Calculation | None:
            return Calculation(plan.program, {_KEPT: reduce(and_, conditions)}) if conditions else None

        self._plan, sweep = plan, plan.sweep
        self.schema = {each.name: DTYPES[each.type] for each in (*sweep.over, *sweep.show)}
        early, searching = plan.conditions()
        self._tests = {variable: test(conditions) for variable, conditions in early.items()}
        self._searching_test = test(searching)
        self._keys = {f"sweep.key.{at}": key for at, key in enumerate(sweep.least)}
        self._rest = Calculation(plan.program, {**self._keys, **{each.name: each for each in sweep.show}})
        self._searched: pl.DataFrame | None = None

    def of(self, inputs: pl.DataFrame) -> pl.DataFrame:
        """The kept candidates of each row, in order."""
        inputs = inputs.select(list(self._plan.inputs))
        rows = inputs.select(SWEPT).with_row_index(ROW).filter(SWEPT).drop(SWEPT)
        found = [pl.DataFrame(schema={ROW: pl.UInt32, **self.schema})]
        outer = next(iter(self._plan.values))
        if not isinstance(self._plan.sweep.over[outer], Multiples):
            return pl.concat([*found, *self._found(rows, inputs)])
        stride, first, last = self._values(outer, inputs).get_columns()
        ends = (stride, (first / stride).round(9).ceil(), (last / stride).round(9).floor() + 1)
        rows = rows.hstack(pl.DataFrame(dict(zip((_STRIDE, _START, _END), ends, strict=True)))[rows[ROW]])
        # Where the smallest value wins, a row stops at the first window that has a candidate.
        window = _FIRST_WINDOW if self._plan.sweep.least == (outer,) else float("inf")
        while not (rows := rows.filter(pl.col(_START) < pl.col(_END))).is_empty():
            near = rows.with_columns(pl.min_horizontal(_END, pl.col(_START) + window).alias(_END))
            found.append(pl.concat([found[0], *self._found(near, inputs)]))
            rows = rows.join(found[-1], on=ROW, how="anti").with_columns(pl.col(_START) + window)
            window *= _GROWTH
        return pl.concat(found).sort(ROW, maintain_order=True)

    def least(self, inputs: pl.DataFrame) -> pl.Series:
        """A record for each of these distinct rows. Every output asks again, so past searches are remembered."""
        known, names = self._searched, list(self._plan.inputs)
        new = inputs if known is None else inputs.join(known, on=names, how="anti", nulls_equal=True)
        if known is None or not new.is_empty():
            found = self.of(new).select(ROW, pl.struct(list(self.schema)).alias(_KEPT))
            new = new.with_row_index(ROW).join(found, on=ROW, how="left").drop(ROW)
            known = new if known is None else pl.concat([known, new])
            self._searched = known.tail(CROSSED_ROWS)
        return inputs.join(known, on=names, how="left", nulls_equal=True, maintain_order="left")[_KEPT]

    def _values(self, variable: Variable, inputs: pl.DataFrame) -> pl.DataFrame:
        """A column for each value, and a row for each row."""
        columns = {value_column(variable, at): value for at, value in enumerate(self._plan.values[variable])}
        dtype = self.schema[variable.name]
        constants = {name: pl.lit(each.value, dtype) for name, each in columns.items() if isinstance(each, Const)}
        return inputs.with_columns(**constants).select(list(columns))

    def _found(self, candidates: pl.DataFrame, inputs: pl.DataFrame, depth: int = 0) -> Iterator[pl.DataFrame]:
        """Crosses the candidates with the swept variables from `depth` on, some whole rows at a time."""
        if candidates.is_empty():
            return
        if depth == len(self._tests):
            yield self._kept(candidates, inputs)
            return
        variable, test = list(self._tests.items())[depth]
        is_ranged = _STRIDE in candidates.columns
        values = self._values(variable, inputs)
        size = pl.col(_END) - pl.col(_START) if is_ranged else pl.repeat(values.width, pl.len(), dtype=pl.Int64)
        share = (size.cum_sum() // CROSSED_ROWS).alias(_RANK)
        for some in candidates.with_columns(share).with_columns(pl.col(_RANK).first().over(ROW)).partition_by(_RANK):
            if is_ranged:
                indexes = pl.int_ranges(pl.col(_START).cast(pl.Int64), pl.col(_END).cast(pl.Int64))
                crossed = some.select(ROW, _STRIDE, indexes).explode(_START)
                crossed = crossed.select(ROW, (pl.col(_STRIDE) * pl.col(_START)).alias(variable.name))
            else:
                lists = values[some[ROW]].select(pl.concat_arr(pl.all()).alias(variable.name))
                crossed = some.drop(_RANK).hstack(lists).explode(variable.name)
            yield from self._found(_passing(crossed, inputs, test), inputs, depth + 1)

    def _kept(self, candidates: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
        candidates = _worked(candidates, inputs, self._rest).select(ROW, *self._keys, *self.schema)
        if self._searching_test:
            candidates = self._first_to_pass(candidates, inputs)
        elif self._keys:
            for key in self._keys:
                candidates = candidates.filter(_above_least(key).eq(0).fill_null(pl.col(key).max().over(ROW).is_null()))
            candidates = candidates.filter(pl.col(ROW).is_first_distinct())
        return candidates.select(ROW, *self.schema)

    def _first_to_pass(self, candidates: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
        """A search within a search is dear, so it is tried on the least candidates first, and on few at a time."""
        ranked = candidates.with_columns(map(_above_least, self._keys))
        ranked = ranked.sort(ROW, *self._keys, nulls_last=True, maintain_order=True)
        ranked = ranked.with_columns(pl.int_range(pl.len()).over(ROW).alias(_RANK))
        found, end = [ranked.clear()], 1
        while not ranked.is_empty():
            passed = _passing(ranked.filter(pl.col(_RANK) < end), inputs, self._searching_test)
            found.append(passed.filter(pl.col(ROW).is_first_distinct()))
            ranked = ranked.filter(pl.col(_RANK) >= end, ~pl.col(ROW).is_in(passed[ROW].implode()))
            end *= _GROWTH
        return pl.concat(found).sort(ROW)


candidates_of = lru_cache(maxsize=32)(Candidates)
"""One for each plan, so that every calculation shares what its search remembers."""


def _worked(candidates: pl.DataFrame, inputs: pl.DataFrame, calculation: Calculation) -> pl.DataFrame:
    needed = sorted(calculation.needs - set(candidates.columns))
    return calculation.add_to(candidates.hstack(inputs.select(needed)[candidates[ROW]]) if needed else candidates)


def _passing(candidates: pl.DataFrame, inputs: pl.DataFrame, test: Calculation | None) -> pl.DataFrame:
    return candidates.filter(_worked(candidates, inputs, test)[_KEPT]) if test else candidates


def _above_least(key: str) -> pl.Expr:
    """As a share of the row's least key, to nine places, so that float noise breaks no tie."""
    least = pl.col(key).min().over(ROW)
    return ((pl.col(key) - least) / least.abs().replace(0, 1)).round(9)
