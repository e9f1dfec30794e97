"""Works a figure out for every mixture of a scenario's old and new inputs and tables."""

from collections.abc import Mapping, Sequence

import polars as pl

from trainbudget_batch.compare.pairs import SIDES, new
from trainbudget_batch.compare.shapley import MIXTURE
from trainbudget_batch.compare.tables import FACTS_OF_TABLE, MADE_FROM, changed_tables
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.formula.tree import Node, Variable, any_of, floor, variables_in, when
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.registry import INPUTS, RULES

# A blank in a valid scenario was absent or assumed in its own file.
_BLANKS_ARE_ABSENT = {field.absent.name: True for field in INPUTS}
_MIXTURE = Variable("mixture")


class Mixer:
    def __init__(self, measure: Field, before: Program, after: Program) -> None:
        self.tables = changed_tables(before, after)
        self._before, self._after = before, after
        self._needs = before.leaves(measure) | after.leaves(measure)
        for side in (before, after):
            both = Program(before.columns | after.columns, {**side.constants, **_BLANKS_ARE_ABSENT}, side.tables)
            self._needs |= both.leaves(measure)
        self.leaves: Mapping[Input, list[Variable]] = {
            field: leaves
            for field in INPUTS
            if (leaves := [leaf for leaf in (field.typed, field.says_keyword) if leaf.name in self._needs])
        }
        """What was typed, of each input that the measure rests on."""
        self._value = Variable("value", definition=when(~self._is_invalid(), measure))
        self._sweeps: dict[int, list[SweepCalculation]] = {}

    def values(self, pairs: pl.DataFrame, groups: Sequence[Sequence[Input]]) -> pl.DataFrame:
        """`pair`, `mixture` and `value`, which is null if the mixture is invalid. The groups come before the tables."""
        count = 2 ** len(groups)
        bits = {field: 2.0**at for at, group in enumerate(groups) for field in group}
        unedited = (leaf.name for field, leaves in self.leaves.items() if field not in bits for leaf in leaves)
        pairs = pairs.with_columns(
            *(pl.lit(bits.get(field, 1.0)).alias(f"bit.{field.name}") for field in self.leaves),
            *(new(name).alias(f"old.{name}") for name in unedited),
        )
        if count not in self._sweeps:
            self._sweeps[count] = [self._sweep(count, new_tables) for new_tables in range(2 ** len(self.tables))]
        return pl.concat(
            sweep.run(pairs, keep=["pair"]).select("pair", "value", MIXTURE.cast(pl.Int64) + new_tables * count)
            for new_tables, sweep in enumerate(self._sweeps[count])
        )

    def _sweep(self, count: int, new_tables: int) -> SweepCalculation:
        """Bit i of `new_tables` says that table i is the new file's. Each input's bit is a column of the pairs."""
        constants, tables = {**self._after.constants, **_BLANKS_ARE_ABSENT}, dict(self._after.tables)
        for at, table in enumerate(self.tables):
            if not new_tables >> at & 1:
                for name in (table, *(made for made, source in MADE_FROM.items() if source == table)):
                    tables[name] = self._before.tables.get(name, pl.DataFrame())
                constants |= {fact: self._before.constants.get(fact) for fact in FACTS_OF_TABLE.get(table, ())}
        setting: dict[Variable, Node] = {}
        for field, leaves in self.leaves.items():
            shifted = _MIXTURE / Variable(f"bit.{field.name}")
            is_old = floor(shifted).equals(2 * floor(shifted / 2))
            for leaf in leaves:
                setting[leaf] = when(is_old, *(Variable(f"{side}.{leaf.name}", leaf.type) for side in SIDES))
        columns = {each.name for formula in setting.values() for each in variables_in(formula)} - {_MIXTURE.name}
        sweep = Sweep(over={_MIXTURE: range(count)}, setting=setting, show=(self._value,))
        return SweepCalculation(Program(columns, constants, tables), sweep)

    def _is_invalid(self) -> Node:
        """By the errors that rest only on the measure's inputs. Others, such as an uneven layout, move no cost."""
        errors = (rule.when for rule in RULES if rule.severity == "error" and rule.field in self.leaves)
        return any_of(
            *(
                error
                for error in errors
                if self._before.leaves(error) | self._after.leaves(error) <= self._needs
                and not any(variable.name in _BLANKS_ARE_ABSENT for variable in variables_in(error))
            )
        )
