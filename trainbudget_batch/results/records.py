"""A file as it is written out again: its settings, its rows as typed, and the defaults that they share."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import DEFAULTS_ARE_THE_ROW, ROW_MARKS, takes_default
from trainbudget_batch.model.fields import Input
from trainbudget_batch.results.as_typed import TypedRows, plain_value, plan_settings, table_records
from trainbudget_batch.results.batch import Results


def file_records(results: Results) -> dict[str, Any]:
    """The keys of a YAML file, all but its scenarios."""
    found = {
        "title": results.title,
        "kind": results.kind,
        "currency": results.currency,
        "assume": "; ".join(inputs_with_blanks(results)),
        "caution": "\n".join(results.file.cautions),
        "held_in_reserve": "\n".join(results.held_in_reserve),
        **plan_settings(results.file),
        **table_records(results.file, to_edit=True),
        "history": results.typed_past_runs and typed_records(results.typed_past_runs),
    }
    return {key: value for key, value in found.items() if value}


def inputs_with_blanks(results: Results) -> list[str]:
    """The inputs that some rows give, though a blank in the others is no error. The setting `assume` keeps them."""
    return [field.name for field in results.typed.inputs if field.name in results.checked.optional_inputs]


def typed_records(typed: TypedRows) -> list[dict[str, Any]]:
    texts = {f"text.{f.name}": text for f in typed.inputs if (text := typed.text_in_place_of_value(f)) is not None}
    records = []
    for row in typed.all_rows().with_columns(**texts).iter_rows(named=True):
        cells = {f.name: row.get(f"text.{f.name}") or plain_value(f, row[f.typed.name]) for f in typed.inputs}
        labels = {header: row[column] for header, column in typed.labels.items() if row[column] is not None}
        record = {"name": row["name"], **cells, "labels": labels or None}
        records.append({key: value for key, value in record.items() if value is not None})
    return records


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
