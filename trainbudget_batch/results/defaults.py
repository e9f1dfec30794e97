"""The defaults that a written file can state once, in place of the rows' copies."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import DEFAULTS_ARE_THE_ROW, ROW_MARKS, takes_default
from trainbudget_batch.model.fields import Input
from trainbudget_batch.results.batch import Results


def as_written(program: Program, columns: Iterable[str]) -> Program:
    """The formulas of a file that lists each scenario as a row, so that all of a row's cells count as its own."""
    known_only_now = {each.name for each in (*ROW_MARKS, DEFAULTS_ARE_THE_ROW)}
    constants = {name: value for name, value in program.constants.items() if name not in known_only_now}
    return Program(set(columns) - known_only_now, constants, program.tables)


class SharedDefaults:
    def __init__(self, results: Results, rows: pl.DataFrame) -> None:
        """A default is shared only if, with its copies left blank, the same rows would take it on a new reading."""
        self._results, self._rows = results, rows
        self.values: dict[Input, Value] = {}
        for field in results.typed.inputs:
            if field.is_default.name in rows.columns and (takes := rows[field.is_default.name]).any():
                first, text = rows.slice(takes.arg_max() or 0, 1), results.typed.text_in_place_of_value(field)
                word = None if text is None else first.select(text).item()
                # A relative --set can leave the copies of one default unlike each other.
                if word in (None, field.keyword) and rows[field.typed.name].filter(takes).n_unique() == 1:
                    self.values[field] = word or first[field.typed.name][0]
        self.copied: list[Input] = []
        while field_to_copy := self._first_with_other_takers():
            self.copied.append(field_to_copy)
            del self.values[field_to_copy]

    def _first_with_other_takers(self) -> Input | None:
        typed = self._results.typed
        of_copies = {field.is_default.name for field in typed.inputs if field not in self.values}
        program = as_written(self._results.program, set(typed.columns) - of_copies)
        takes = Calculation(program, {field.name: takes_default(field) for field in self.values}).add_to(self._rows)
        return next((f for f in self.values if (takes[f.name] != takes[f.is_default.name]).any()), None)

    def is_taken(self, field: Input) -> pl.Expr:
        return pl.col(field.is_default.name) if field in self.values else pl.lit(False)
