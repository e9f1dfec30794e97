"""Works a figure out for every mixture of a scenario's old and new inputs and tables."""

from collections.abc import Mapping, Sequence

import polars as pl

from trainbudget_batch.compare.pairs import SIDES, new
from trainbudget_batch.compare.shapley import MIXTURE
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.formula.tree import Node, Variable, any_of, floor, variables_in, when
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.registry import INPUTS, RULES
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE
from trainbudget_batch.model.work.progress import STATUS

# A blank in a valid scenario was absent or assumed in its own file. Every mixture has figures at completion.
_BLANKS_ARE_ABSENT = {field.absent.name: field is not STATUS for field in INPUTS}
LEAVES: dict[Field, list[Variable]] = {field: [field.typed, field.says_keyword] for field in INPUTS}
LEAVES |= {each: [each] for each in FROM_SCHEDULE}
"""All that a scenario's figures rest on, beside the file's tables."""
_MIXTURE = Variable("mixture")


class Mixer:
    def __init__(self, measure: Field, before: Program, after: Program, tables: Mapping[str, Sequence[str]]) -> None:
        """`tables` has the tables and constants that change together, under the name of each cause."""
        self.tables = tables
        self._before, self._after = before, after
        self._needs = before.leaves(measure) | after.leaves(measure)
        for side in (before, after):
            both = Program(before.columns | after.columns, {**side.constants, **_BLANKS_ARE_ABSENT}, side.tables)
            self._needs |= both.leaves(measure)
        needed = {field: [leaf for leaf in leaves if leaf.name in self._needs] for field, leaves in LEAVES.items()}
        self.leaves = {field: leaves for field, leaves in needed.items() if leaves}
        self._value = Variable("value", definition=when(~self._is_invalid(), measure))
        self._sweeps: dict[int, list[SweepCalculation]] = {}

    def values(self, pairs: pl.DataFrame, groups: Sequence[Sequence[Field]]) -> pl.DataFrame:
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
        for at, names in enumerate(self.tables.values()):
            for name in () if new_tables >> at & 1 else names:
                tables[name] = self._before.tables.get(name, pl.DataFrame())
                constants[name] = self._before.constants.get(name)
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
