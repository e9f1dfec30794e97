"""Splits each change of cost among the inputs and tables that changed. The shares add up to the whole."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from math import comb

import numpy as np
import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.compare.pairs import LEAVES, NOISE, leaf_differs
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Value, any_of, variables_in, when
from trainbudget_batch.ledger.entries import INVOICE, ROW_OF_INVOICE
from trainbudget_batch.model.fields import Field, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.registry import CAUSES, INPUTS, RULES
from trainbudget_batch.model.speed.compute import SECONDS_PER_STEP
from trainbudget_batch.model.tables import POOLS, RATES
from trainbudget_batch.model.time.scheduled import FROM_ACTUALS, FROM_SCHEDULE, INVOICED
from trainbudget_batch.model.work.lines import LINKED_CAUSES
from trainbudget_batch.model.work.progress import STATUS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.calendar import Floats

SHARES = pl.Schema({"pair": pl.UInt32, "field": pl.String, "change": pl.Float64})
AT_OTHER_RATES = f"{INVOICED.name}_at_other_rates"
"""A column of each side: the sum of a line's invoices at the other side's rates."""
_FROM_PLACING = tuple(each for each in FROM_SCHEDULE if each not in FROM_ACTUALS)
_NAMES: dict[Field, str] = dict.fromkeys(_FROM_PLACING, "schedule") | dict.fromkeys(FROM_ACTUALS, "actuals")
_PACE = (SECONDS_PER_STEP, *(field for field in INPUTS if field.topic is Topic.PROGRESS))
"""A step time that differs from the plan is valid only on a row that has begun."""
_MOST_CAUSES, _MIXTURES_AT_ONCE = 12, 200_000
# A blank in a valid scenario was absent or assumed in its own file. Every mixture has figures at completion.
_BLANKS_ARE_ABSENT = {field.absent.name: field is not STATUS for field in INPUTS}
Groups = list[list[Field]]
"""The edited inputs of each cause. The first names the cause."""


class Mixer:
    """Works a figure out for every mixture of a scenario's old and new inputs and tables."""

    def __init__(self, measure: Field, before: Program, after: Program, tables: Mapping[str, Sequence[str]]) -> None:
        """`tables` has the tables and constants that change together, under the name of each cause."""
        self.tables, self._measure, self._before, self._after = tables, measure, before, after
        self._needs = before.leaves(measure) | after.leaves(measure)
        for side in (before, after):
            both = Program(before.columns | after.columns, {**side.constants, **_BLANKS_ARE_ABSENT}, side.tables)
            self._needs |= both.leaves(measure)
        needed = {field: [leaf for leaf in leaves if leaf.name in self._needs] for field, leaves in LEAVES.items()}
        self.leaves = {field: leaves for field, leaves in needed.items() if leaves}
        self.converts_invoices = RATES.name in tables and INVOICED in self.leaves

    def values(self, pairs: pl.DataFrame, groups: Sequence[Sequence[Field]]) -> Floats:
        """A row for each pair and a column for each mixture, with NaN where the mixture is invalid.

        Bit i of a column's index says that cause i is the new file's. The groups of inputs come before the tables.
        An input that is in no group changes with the pools.
        """
        pair, mixture = np.divmod(np.arange(pairs.height << len(groups)), 1 << len(groups))
        is_new = {field: mixture >> at & 1 for at, group in enumerate(groups) for field in group}

        def mixed(field: Field, old: str, new: str) -> pl.Series:
            old_then_new = pl.concat([pairs[f"old.{old}"].alias(new), pairs[f"new.{new}"].alias(new)])
            return old_then_new[pair + pairs.height * is_new.get(field, has_new.get(POOLS.name, 1))]

        values = []
        for tables, calculation in enumerate(self._calculations):
            has_new = {name: tables >> at & 1 for at, name in enumerate(self.tables)}
            rows = pl.DataFrame([mixed(f, each.name, each.name) for f, own in self.leaves.items() for each in own])
            if self.converts_invoices:
                ends = (AT_OTHER_RATES, INVOICED.name) if has_new[RATES.name] else (INVOICED.name, AT_OTHER_RATES)
                rows = rows.with_columns(mixed(INVOICED, *ends).alias(INVOICED.name))
            values.append(calculation.add_to(rows)["value"].to_numpy())
        return np.hstack([each.reshape(pairs.height, -1) for each in values])

    @cached_property
    def _calculations(self) -> list[Calculation]:
        """One for each mixture of the tables."""
        errors = (rule.when for rule in RULES if rule.severity == "error" and rule.field in self.leaves)
        wanted = {"value": when(~any_of(*filter(self._bears_on_measure, errors)), self._measure)}
        columns, found = [leaf.name for leaves in self.leaves.values() for leaf in leaves], []
        for mixture in range(2 ** len(self.tables)):
            constants, tables = {**self._after.constants, **_BLANKS_ARE_ABSENT}, dict(self._after.tables)
            for at, names in enumerate(self.tables.values()):
                for name in () if mixture >> at & 1 else names:
                    tables[name] = self._before.tables.get(name, pl.DataFrame())
                    constants[name] = self._before.constants.get(name)
            if {POOLS.name, RATES.name} <= self.tables.keys() and pools.PRICE.name in tables[POOLS.name]:
                tables[POOLS.name] = _at_rates_of(tables, constants)
            found.append(Calculation(Program(columns, constants, tables), wanted))
        return found

    def _bears_on_measure(self, error: Node) -> bool:
        """An error that rests on other inputs, such as an uneven layout, moves no cost."""
        is_about_blanks = any(variable.name in _BLANKS_ARE_ABSENT for variable in variables_in(error))
        return not is_about_blanks and self._before.leaves(error) | self._after.leaves(error) <= self._needs


def _at_rates_of(tables: Tables, constants: Mapping[str, Value]) -> pl.DataFrame:
    """The pools, whose prices were converted when they were read. One whose rate is lacking keeps its price."""
    prices = {each.name: each for each in (pools.PRICE, pools.OVERFLOW_PRICE_USED)}
    typed = tables[POOLS.name].select(pl.exclude(r"^pools\..*$"))
    converted = Calculation(Program(typed.columns, constants, tables), prices).add_to(typed)
    return tables[POOLS.name].with_columns(converted[name].fill_null(tables[POOLS.name][name]) for name in prices)


def at_other_rates(side: str, own: Results, other: Results) -> pl.Expr:
    """An invoice is converted before the formulas get it, so a mixture needs it at both files' rates."""
    invoiced = pl.col(f"{side}.{INVOICED.name}").alias(f"{side}.{AT_OTHER_RATES}")
    if not (own.plan and own.file.actuals):
        return invoiced
    rates, others = own.file.currencies.rates, other.file.currencies.rates
    ratios = own.file.actuals.table["currency"].replace_strict(
        {code: others.get(code, rate) / rate for code, rate in rates.items()}, default=1.0, return_dtype=pl.Float64
    )
    paid = own.plan.ledger.entries.filter(source=INVOICE).drop_nulls("position")
    paid = paid.with_columns(pl.col("expense") * (pl.lit(ratios).gather(ROW_OF_INVOICE) - 1))
    added = paid.group_by("position").agg(pl.col("expense").sort().sum())
    return invoiced + pl.col(f"{side}.position").replace_strict(dict(added.rows()), default=0, return_dtype=pl.Float64)


def split_changes(pairs: pl.DataFrame, mixer: Mixer, are_stored: bool) -> Iterator[pl.DataFrame]:
    """Rows of SHARES. Stored figures may differ for no cause in the file, so they are always worked out again."""
    for groups, rows in _by_edits(pairs, mixer):
        for attempt in _ever_coarser(groups, POOLS.name in mixer.tables):
            causes = [*(_NAMES.get(group[0], group[0].name) for group in attempt), *mixer.tables]
            if rows.height and 0 < len(causes) <= _MOST_CAUSES:
                is_alone = len(causes) == 1 and not are_stored
                shares = rows.select("change").to_numpy() if is_alone else _shapley_values(rows, attempt, mixer)
                is_valid = np.isfinite(shares.sum(1))
                yield _as_rows(rows.filter(is_valid), causes, shares[is_valid])
                rows = rows.filter(~is_valid)
        yield _as_rows(rows, [], np.empty((rows.height, 0)))


def _by_edits(pairs: pl.DataFrame, mixer: Mixer) -> Iterator[tuple[Groups, pl.DataFrame]]:
    """The pairs in which the same inputs were edited."""
    edits = {field.name: pl.any_horizontal(map(leaf_differs, leaves)) for field, leaves in mixer.leaves.items()}
    needed = pairs.select("pair", "change", "before", "after", r"^(old|new)\.(typed|keyword|scheduled)\..*$", **edits)
    for rows in needed.partition_by(list(edits)) if edits else [needed]:
        groups = (*CAUSES, FROM_ACTUALS, _FROM_PLACING)
        edited = [[field for field in group if field.name in edits and rows[field.name][0]] for group in groups]
        # The schedule rounds a GPU count up to whole nodes, and that is part of an edit of the count.
        if with_count := next((group for group in edited if GPU_COUNT in group), None):
            with_count += edited.pop()
        yield [group for group in edited if group], rows


def _ever_coarser(groups: Groups, pools_changed: bool) -> Iterator[Groups]:
    """Where half of an edit is invalid, such as examples without their length, linked causes count as one."""
    yield groups
    # A row gives up its own price when its pool gets one, and neither half of that edit is valid alone.
    if pools_changed:
        yield [group for group in groups if group[0] not in SET_BY_PRICED_POOL]
    for linked in (*LINKED_CAUSES, _PACE):
        joined = [group for group in groups if any(field in linked for field in group)]
        if len(joined) > 1:
            fields = [field for group in joined for field in group]
            first = next(field for field in linked if field in fields)
            groups = [list(dict.fromkeys([first, *fields])), *(group for group in groups if group not in joined)]
            yield groups


def _shapley_values(rows: pl.DataFrame, groups: Groups, mixer: Mixer) -> Floats:
    """What each cause adds, averaged over every order of the causes. A row for each pair, a column for each cause."""
    count = len(groups) + len(mixer.tables)
    is_new = np.arange(2**count) >> np.arange(count)[:, None] & 1
    share_of_orders = np.array([1 / (count * comb(count - 1, earlier)) for earlier in range(count)])
    # A mixture is the step just after each cause that it holds, and the step just before each that it lacks.
    weights = np.where(is_new, 1, -1) * share_of_orders[is_new.sum(0) - is_new]
    found, step = [], _MIXTURES_AT_ONCE >> count
    for start in range(0, rows.height, step):
        progress.report("Finding the causes", start, rows.height)
        values = mixer.values(rows.slice(start, step), groups)
        found.append(np.column_stack([(values * each).sum(1) for each in weights]))
    return np.vstack(found)


def _as_rows(rows: pl.DataFrame, causes: list[str], shares: Floats) -> pl.DataFrame:
    """What the causes leave over is called other. A share that is only a rounding error is left out."""
    size = rows.select(pl.max_horizontal("before", "after")).to_numpy()
    rest = rows.select("change").to_numpy() - shares.sum(1, keepdims=True)
    shares = np.hstack([shares, np.where(np.abs(rest) > NOISE * size, rest, 0)])
    # Shares that cancel may be far larger than either end.
    pair, cause = np.nonzero(np.abs(shares) > 1e-12 * np.maximum(size, np.abs(shares).max(1, keepdims=True)))
    names = pl.Series([*causes, "other"])
    return pl.DataFrame({"pair": rows["pair"][pair], "field": names[cause], "change": shares[pair, cause]})
