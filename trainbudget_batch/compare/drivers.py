"""Splits each change of cost among the inputs that changed, by Shapley value.

A cause's share is what it adds, averaged over every order in which the causes could have been applied. The shares
add up to the whole, and swapping the sides flips their signs.
"""

from dataclasses import dataclass
from math import comb

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.compare.gate import NOISE
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Variable, any_of, variables_in, when
from trainbudget_batch.model import costs, hardware, workload
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.forecast import HISTORY_SCATTER
from trainbudget_batch.model.registry import ALTERNATIVES, INPUTS, RULES

OTHER = "other"
SHARES = pl.Schema({"pair": pl.UInt32, "field": pl.String, "change": pl.Float64})
_MOST_CAUSES = 12
_MIXTURES_AT_ONCE = 200_000
_TOGETHER: tuple[tuple[Input, ...], ...] = (
    (hardware.GPU, hardware.PRECISION, hardware.PEAK_TFLOPS, hardware.POOL),
    (workload.ACTIVE_PARAMETERS_B, workload.PARAMETERS_B, workload.ARCHITECTURE),
    (costs.PRICE_PER_GPU_HOUR, costs.PROVIDER, costs.PRICING),
    (workload.FLOP_CONVENTION, workload.LAYERS, workload.HIDDEN_SIZE, workload.SEQUENCE_LENGTH),
    *(group.fields for group in ALTERNATIVES if not group.only_defaults),
)
_FACTS_OF_TABLE = {
    "accelerators": (),
    "prices": (),
    "pools": (hardware.GPU_OF_ALL_POOLS.name,),
    "history": (HISTORY_SCATTER.name,),
}


def differs(old: pl.Expr, new: pl.Expr, is_number: bool) -> pl.Expr:
    if not is_number:
        return old.ne_missing(new)
    return ((old - new).abs() > NOISE * pl.max_horizontal(old.abs(), new.abs())).fill_null(
        old.is_null() != new.is_null()
    )


def changed_tables(old: Program, new: Program) -> list[str]:
    def content(program: Program, table: str) -> list[str]:
        frame = program.tables.get(table, pl.DataFrame()).drop("note", "source", "as_of", strict=False)
        return sorted(
            repr([f"{value:.10g}" if isinstance(value, float) else value for value in row]) for row in frame.rows()
        )

    return [table for table in _FACTS_OF_TABLE if content(old, table) != content(new, table)]


@dataclass(frozen=True)
class _Cause:
    name: str
    leaves: tuple[Variable, ...] = ()
    """None of them, if the cause is the table of this name."""


def split_changes(pairs: pl.DataFrame, measure: Field, old: Program, new: Program, are_stored: bool) -> pl.DataFrame:
    """`pairs` has `pair`, `change`, and `old.` and `new.` columns of every leaf that either side has."""
    open_program = Program(
        old.columns | new.columns, {**new.constants, **{field.absent.name: True for field in INPUTS}}, new.tables
    )
    relevant = open_program.leaves(measure) | old.leaves(measure) | new.leaves(measure)
    leaves = {
        field: tuple(leaf for leaf in (field.typed, field.says_keyword) if leaf.name in relevant) for field in INPUTS
    }
    leaves = {field: own for field, own in leaves.items() if own}
    flags = {
        field.name: pl.any_horizontal(
            differs(
                pl.col(f"old.{leaf.name}"), pl.col(f"new.{leaf.name}"), pairs.schema[f"new.{leaf.name}"] == pl.Float64
            )
            for leaf in own
        )
        for field, own in leaves.items()
    }
    tables = [_Cause(table) for table in changed_tables(old, new)]
    groups = (*_TOGETHER, *((f,) for f in INPUTS if not any(f in group for group in _TOGETHER)))
    shares = [pl.DataFrame(schema=SHARES)]
    keyed = pairs.with_columns(
        changed=pl.concat_str(
            pl.lit(""), *(pl.when(flag).then(pl.lit(f"{name} ")) for name, flag in flags.items()), ignore_nulls=True
        )
    )
    for (changed,), rows in keyed.partition_by("changed", as_dict=True).items():
        names = str(changed).split()
        causes = [
            _Cause(
                next(f.name for f in group if f.name in names), tuple(leaf for f in group for leaf in leaves.get(f, ()))
            )
            for group in groups
            if any(field.name in names for field in group)
        ] + tables
        if len(causes) == 1 and not are_stored:
            shares.append(rows.select("pair", field=pl.lit(causes[0].name), change="change"))
        elif 0 < len(causes) <= _MOST_CAUSES:
            mixer = _Mixer(causes, measure, frozenset(leaf.name for own in leaves.values() for leaf in own), old, new)
            step = max(_MIXTURES_AT_ONCE >> len(causes), 1)
            for start in range(0, rows.height, step):
                progress.report("Finding the causes", start, rows.height)
                shares.append(mixer.shares(rows.slice(start, step)))
    return _with_other(pl.concat(shares), pairs)


class _Mixer:
    """Works the measure out for every mixture of old and new causes. Bit i of a mixture says that cause i is new."""

    def __init__(
        self, causes: list[_Cause], measure: Field, leaves: frozenset[str], old: Program, new: Program
    ) -> None:
        self._causes, self._leaves = causes, leaves
        self._own_bits = sum(bool(cause.leaves) for cause in causes)
        tables = [cause.name for cause in causes[self._own_bits :]]
        self._calculations = []
        for bits in range(2 ** len(tables)):
            as_before = [table for at, table in enumerate(tables) if not bits >> at & 1]
            facts = {fact: old.constants[fact] for table in as_before for fact in _FACTS_OF_TABLE[table]}
            # A blank in a valid scenario was absent or assumed in its own file.
            constants = {**new.constants, **facts, **{field.absent.name: True for field in INPUTS}}
            program = Program(
                leaves, constants, {**new.tables, **{t: old.tables.get(t, pl.DataFrame()) for t in as_before}}
            )
            self._calculations.append(Calculation(program, {"value": when(~_errors_within(leaves, old, new), measure)}))

    def shares(self, rows: pl.DataFrame) -> pl.DataFrame:
        mixture = pl.col("mixture")

        def is_new(at: int) -> pl.Expr:
            return mixture // (1 << at) % 2 == 1

        bit_of = {leaf.name: at for at, cause in enumerate(self._causes) for leaf in cause.leaves}
        mixed = rows.join(
            pl.int_range(2**self._own_bits, eager=True).to_frame("mixture"), how="cross", maintain_order="left_right"
        ).select(
            "pair",
            mixture,
            *(
                (
                    pl.when(is_new(bit_of[leaf])).then(f"new.{leaf}").otherwise(f"old.{leaf}")
                    if leaf in bit_of
                    else pl.col(f"new.{leaf}")
                ).alias(leaf)
                for leaf in self._leaves
            ),
        )
        values = pl.concat(
            calculation.add_to(mixed).select("pair", "value", mixture + bits * 2**self._own_bits)
            for bits, calculation in enumerate(self._calculations)
        )
        count, value = len(self._causes), pl.col("value")
        size = mixture.bitwise_count_ones().cast(pl.Int64)
        weights = {others: 1 / (count * comb(count - 1, others)) for others in range(count)}
        joining, staying = (each.replace_strict(weights, default=0.0) for each in (size - 1, size))
        values = values.filter(value.is_finite().fill_null(False).all().over("pair")).sort("pair", mixture)
        # As rows of an array, since threads that share a sum may round it differently each run.
        terms = values.select(
            (value * pl.when(is_new(at)).then(joining).otherwise(-staying)).alias(cause.name)
            for at, cause in enumerate(self._causes)
        )
        if terms.is_empty():
            return pl.DataFrame(schema=SHARES)
        sums = terms.select(pl.all().reshape((-1, 2**count)).arr.sum()).with_columns(
            values["pair"].unique(maintain_order=True)
        )
        return sums.unpivot(index="pair", variable_name="field", value_name="change").cast(SHARES)


def _errors_within(leaves: frozenset[str], old: Program, new: Program) -> Node:
    """The errors that rest only on what the measure does. Others, such as an uneven layout, move no cost."""
    rules = (rule for rule in RULES if rule.severity == "error" and rule.field.typed.name in leaves)
    return any_of(
        *(
            rule.when
            for rule in rules
            if old.leaves(rule.when) | new.leaves(rule.when) <= leaves
            and not any(v.name.startswith("absent.") for v in variables_in(rule.when))
        )
    )


def _with_other(shares: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    explained = (
        shares.sort("pair", "field")
        .group_by("pair", maintain_order=True)
        .agg(explained=pl.col("change").implode())
        .with_columns(pl.col("explained").list.sum())
    )
    rest = pairs.select("pair", "change").join(explained, on="pair", how="left")
    rest = rest.select("pair", field=pl.lit(OTHER), change=pl.col("change") - pl.col("explained").fill_null(0))
    every = pl.concat([shares, rest]).join(pairs.select("pair", "scale"), on="pair")
    kept = every.filter(pl.col("change").abs() > 1e-12 * pl.col("scale")).drop("scale")
    return kept.sort("pair", pl.col("change").abs().round_sig_figs(10), "field", descending=[False, True, False])
