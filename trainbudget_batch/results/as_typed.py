"""A file as it was typed, for outputs that are input again: its rows, settings, tables and shared defaults."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import DTYPES, Calculation
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import DEFAULTS_ARE_THE_ROW, ROW_MARKS, takes_default
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.read.fields.ranges import ranged_fields
from trainbudget_batch.resolve.scenario_file import ScenarioFile

if TYPE_CHECKING:
    from trainbudget_batch.results.batch import Results

INVALID_OF_LARGE_BATCH = 1_000


class TypedRows:
    """The scenarios of a file, or its finished runs."""

    def __init__(self, checked: Checked) -> None:
        self._checked = checked
        self.inputs, self.columns, self.assumptions = checked.inputs, checked.typed_columns, checked.assumptions
        self.labels = {header: columns.label(header) for header in checked.labels}
        """Each label's header, and its column in a frame of rows."""
        ends = {f"{field}_{end}" for field in ranged_fields(checked.labels, INPUTS) for end in ("low", "high")}
        self.shown_labels = {header: column for header, column in self.labels.items() if header not in ends}
        """Without the ends of ranges."""
        self.with_blanks = [field.name for field in self.inputs if field.name in checked.optional_inputs]
        """The inputs that some rows give, though a blank in the others is no error. The setting `assume` keeps them."""

    def text_in_place_of_value(self, field: Input) -> pl.Expr | None:
        """A keyword or a bad value. None if the file has neither in this field."""
        texts: list[pl.Expr] = []
        if field.says_keyword.name in self.columns:
            texts.append(pl.when(field.says_keyword.name).then(pl.lit(field.keyword)))
        if columns.bad_text(field) in self.columns:
            texts.append(pl.col(columns.bad_text(field)))
        return pl.coalesce(texts) if texts else None

    def is_default(self, field: Input) -> pl.Expr:
        name = (field.currency_of or field).is_default.name
        return pl.col(name) if name in self.columns else pl.lit(False)

    def invalid_rows(self) -> pl.DataFrame:
        """All of them, unless the batch is too large to be written whole anyway."""
        size = self._checked.grid.size
        most = size if size <= limits.DOCUMENT_SCENARIOS else INVALID_OF_LARGE_BATCH
        return self._checked.rows(self._checked.invalid_positions(most), {}, self.columns)

    def all_rows(self) -> pl.DataFrame:
        return self._checked.rows(positions_from(0, self._checked.grid.size), {}, self.columns)


def with_blank_inputs(rows: pl.DataFrame, inputs: Iterable[Input]) -> pl.DataFrame:
    """Adds an empty column for each of these inputs that the rows lack."""
    blank = (field for field in inputs if field.typed.name not in rows.columns)
    return rows.with_columns(pl.lit(None, DTYPES[field.type]).alias(field.typed.name) for field in blank)


def table_records(results: "Results", *, to_edit: bool = False) -> dict[str, list[dict[str, Any]]]:
    """to_edit: without the size and days that follow from a pool's nodes and term, and would outlive an edit."""
    tables = results.file.own_tables | ({"pools": results.program.tables["pools"]} if to_edit else {})
    found = {name: _records(tables[name], spec.columns) for name, spec in TABLES.items()}
    found["history"] = typed_records(results.typed_past_runs) if results.typed_past_runs else []
    return {name: rows for name, rows in found.items() if rows}


def _records(table: pl.DataFrame, fields: Iterable[Field]) -> list[dict[str, Any]]:
    """Each distinct value is made plain once, since usage has many rows and few days."""
    records: list[dict[str, Any]] = [{} for _ in range(table.height)]
    for field in (each for each in fields if each.name in table.columns):
        values = table[field.name].to_list()
        plain = {value: plain_value(field, value) for value in set(values)}
        for record, value in zip(records, values, strict=True):
            if value is not None:
                record[field.name] = plain[value]
    return records


def plan_settings(file: ScenarioFile) -> dict[str, str]:
    """The settings on time and grouping that the file has. A start that its pools state stays with them."""
    start, grouping = file.scenarios.program.constants[START_DATE.name], file.grouping
    is_in_pools = file.own_tables["pools"]["start_date"].count()
    stated = {
        "start_date": "" if start is None or is_in_pools else show(start, Display.DATE),
        "group_by": "; ".join(key.name for key in grouping.group_by),
        "account": "; ".join(file.accounts),
        "compare_by": grouping.compare_by.name if grouping.compare_by else "",
    }
    return {name: text for name, text in stated.items() if text}


def plain_value(field: Field, value: Any) -> Any:
    if value == 0 and field in (pools.GPUS, pools.NODES):
        return pools.GPUS.keyword
    if value is not None and field.display is Display.DATE:
        return show(value, Display.DATE)
    return int(value) if isinstance(value, float) and field.display is Display.WHOLE and value % 1 == 0 else value


def file_settings(results: "Results") -> dict[str, str]:
    """One that the file lacks is blank."""
    return {
        "title": results.title,
        "kind": results.kind,
        "currency": results.currency,
        **plan_settings(results.file),
        "assume": "; ".join(results.typed.with_blanks),
        "caution": "\n".join(results.file.cautions),
        "held_in_reserve": "\n".join(results.held_in_reserve),
        "enforce_quotas": "yes" if results.plan and results.plan.setting.options.enforce_quotas else "",
    }


def file_records(results: "Results") -> dict[str, Any]:
    """The keys of a YAML file, all but its scenarios."""
    return {key: text for key, text in file_settings(results).items() if text} | table_records(results, to_edit=True)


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
    def __init__(self, results: "Results", rows: pl.DataFrame) -> None:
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
