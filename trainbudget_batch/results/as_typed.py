"""A file's rows as they were typed, for outputs that are input again."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.read.fields.ranges import ranged_fields
from trainbudget_batch.resolve.scenario_file import ScenarioFile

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


def table_records(file: ScenarioFile, *, to_edit: bool = False) -> dict[str, list[dict[str, Any]]]:
    """to_edit: without the size and days that follow from a pool's nodes and term, and would outlive an edit."""
    tables = file.own_tables | ({"pools": file.scenarios.program.tables["pools"]} if to_edit else {})
    found = {name: _records(tables[name], spec.columns) for name, spec in TABLES.items()}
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
    return int(value) if isinstance(value, float) and field.display is Display.WHOLE else value
