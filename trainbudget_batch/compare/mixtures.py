"""Works a figure out for every mixture of a scenario's old and new inputs and tables."""

from collections.abc import Mapping, Sequence

import polars as pl

from trainbudget_batch.compare.pairs import new, old
from trainbudget_batch.compare.shapley import MIXTURE, is_new
from trainbudget_batch.compare.tables import FACTS_OF_TABLE, changed_tables
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Variable, any_of, variables_in, when
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.registry import INPUTS, RULES

# A blank in a valid scenario was absent or assumed in its own file.
_BLANKS_ARE_ABSENT = {field.absent.name: True for field in INPUTS}


class Mixer:
    def __init__(self, measure: Field, before: Program, after: Program) -> None:
        self.tables = changed_tables(before, after)
        both = Program(before.columns | after.columns, {**after.constants, **_BLANKS_ARE_ABSENT}, after.tables)
        self._needs = both.leaves(measure) | before.leaves(measure) | after.leaves(measure)
        self.leaves: Mapping[Input, list[Variable]] = {
            field: leaves
            for field in INPUTS
            if (leaves := [leaf for leaf in (field.typed, field.says_keyword) if leaf.name in self._needs])
        }
        """What was typed, of each input that the measure rests on."""
        self._measure, self._before, self._after = measure, before, after
        self._calculations: list[Calculation] = []

    def values(self, pairs: pl.DataFrame, groups: Sequence[Sequence[Input]]) -> pl.DataFrame:
        """`pair`, `mixture` and `value`, which is null if the mixture is invalid. The groups come before the tables."""
        bit_of = {field: at for at, group in enumerate(groups) for field in group}
        chosen = {
            leaf.name: pl.when(is_new(bit_of[field]) if field in bit_of else True)
            .then(new(leaf.name))
            .otherwise(old(leaf.name))
            for field, leaves in self.leaves.items()
            for leaf in leaves
        }
        count = 2 ** len(groups)
        mixtures = pl.int_range(count, eager=True).to_frame("mixture")
        mixed = pairs.lazy().join(mixtures.lazy(), how="cross").select("pair", MIXTURE, **chosen).collect()
        self._calculations = self._calculations or [self._calculation(bits) for bits in range(2 ** len(self.tables))]
        return pl.concat(
            calculation.add_to(mixed).select("pair", pl.col("value").cast(pl.Float64), MIXTURE + bits * count)
            for bits, calculation in enumerate(self._calculations)
        )

    def _calculation(self, new_tables: int) -> Calculation:
        """Bit i of `new_tables` says that table i is the new file's."""
        constants, tables = {**self._after.constants, **_BLANKS_ARE_ABSENT}, dict(self._after.tables)
        for at, table in enumerate(self.tables):
            if not new_tables >> at & 1:
                tables[table] = self._before.tables.get(table, pl.DataFrame())
                constants |= {fact: self._before.constants[fact] for fact in FACTS_OF_TABLE[table]}
        program = Program((leaf.name for leaves in self.leaves.values() for leaf in leaves), constants, tables)
        return Calculation(program, {"value": when(~self._is_invalid(), self._measure)})

    def _is_invalid(self) -> Node:
        """By the errors that rest only on what the measure does. Others, such as an uneven layout, move no cost."""
        errors = (rule.when for rule in RULES if rule.severity == "error" and rule.field in self.leaves)
        return any_of(
            *(
                error
                for error in errors
                if self._before.leaves(error) | self._after.leaves(error) <= self._needs
                and not any(variable.name in _BLANKS_ARE_ABSENT for variable in variables_in(error))
            )
        )
