"""Works a figure out for every mixture of a scenario's old and new inputs and tables."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from trainbudget_batch.compare.pairs import LEAVES, SIDES
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, any_of, variables_in, when
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.registry import INPUTS, RULES
from trainbudget_batch.model.work.progress import STATUS
from trainbudget_batch.schedule.calendar import Floats

# A blank in a valid scenario was absent or assumed in its own file. Every mixture has figures at completion.
_BLANKS_ARE_ABSENT = {field.absent.name: field is not STATUS for field in INPUTS}


class Mixer:
    def __init__(self, measure: Field, before: Program, after: Program, tables: Mapping[str, Sequence[str]]) -> None:
        """`tables` has the tables and constants that change together, under the name of each cause."""
        self.tables, self._measure, self._before, self._after = tables, measure, before, after
        self._needs = before.leaves(measure) | after.leaves(measure)
        for side in (before, after):
            both = Program(before.columns | after.columns, {**side.constants, **_BLANKS_ARE_ABSENT}, side.tables)
            self._needs |= both.leaves(measure)
        needed = {field: [leaf for leaf in leaves if leaf.name in self._needs] for field, leaves in LEAVES.items()}
        self.leaves = {field: leaves for field, leaves in needed.items() if leaves}

    def values(self, pairs: pl.DataFrame, groups: Sequence[Sequence[Field]]) -> Floats:
        """A row for each pair and a column for each mixture, with NaN where the mixture is invalid.

        Bit i of a column's index says that cause i is the new file's. The groups of inputs come before the tables.
        """
        pair, mixture = np.divmod(np.arange(pairs.height << len(groups)), 1 << len(groups))
        is_new = {field: mixture >> at & 1 for at, group in enumerate(groups) for field in group}
        columns = []
        for field, leaves in self.leaves.items():
            for leaf in leaves:
                old_then_new = pl.concat(pairs[f"{side}.{leaf.name}"].alias(leaf.name) for side in SIDES)
                columns.append(old_then_new[pair + pairs.height * is_new.get(field, 1)])
        values = (each.add_to(pl.DataFrame(columns))["value"].to_numpy() for each in self._calculations)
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
            found.append(Calculation(Program(columns, constants, tables), wanted))
        return found

    def _bears_on_measure(self, error: Node) -> bool:
        """An error that rests on other inputs, such as an uneven layout, moves no cost."""
        is_about_blanks = any(variable.name in _BLANKS_ARE_ABSENT for variable in variables_in(error))
        return not is_about_blanks and self._before.leaves(error) | self._after.leaves(error) <= self._needs
