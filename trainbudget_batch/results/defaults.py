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
        values = {field: self._value_of(field, default) for field, default in results.file.defaults.items()}
        self.values: dict[Input, Value] = {field: value for field, value in values.items() if value is not None}
        self.copied: list[Input] = []
        while field_to_copy := self._first_with_other_takers():
            self.copied += [field_to_copy] if self._takers(field_to_copy).any() else []
            del self.values[field_to_copy]

    def _takers(self, field: Input) -> pl.Series:
        return self._rows.with_columns(takes=self._results.typed.is_default(field))["takes"]

    def _value_of(self, field: Input, default: Value) -> Value:
        """As the rows have it, since a relative --set may have changed their copies. None if those differ."""
        copies = self._rows.filter(self._takers(field))
        if copies.is_empty():
            return default
        text = self._results.typed.text_in_place_of_value(field)
        word = None if text is None else copies[:1].select(text).item()
        is_shared = word in (None, field.keyword) and copies[field.typed.name].n_unique() == 1
        return word or copies[field.typed.name][0] if is_shared else None

    def _first_with_other_takers(self) -> Input | None:
        typed = self._results.typed
        of_copies = {field.is_default.name for field in typed.inputs if field not in self.values}
        program = as_written(self._results.program, set(typed.columns) - of_copies)
        takes = Calculation(program, {field.name: takes_default(field) for field in self.values}).add_to(self._rows)
        return next((f for f in self.values if (takes[f.name] != self._takers(f)).any()), None)

    def is_taken(self, field: Input) -> pl.Expr:
        return self._results.typed.is_default(field) if field in self.values else pl.lit(False)
