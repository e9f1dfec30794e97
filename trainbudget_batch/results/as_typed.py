"""A file's rows as they were typed, for outputs that are input again."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.scenario_file import ScenarioFile


def text_in_place_of_value(field: Input, checked: Checked) -> pl.Expr | None:
    """A keyword or a bad value. None if the file has neither in this field."""
    texts: list[pl.Expr] = []
    if field.says_keyword.name in checked.typed_columns:
        texts.append(pl.when(field.says_keyword.name).then(pl.lit(field.keyword)))
    if columns.bad_text(field) in checked.typed_columns:
        texts.append(pl.col(columns.bad_text(field)))
    return pl.coalesce(texts) if texts else None


def invalid_rows(checked: Checked) -> pl.DataFrame:
    return checked.rows(checked.invalid_positions(limits.DOCUMENT_SCENARIOS), {}, checked.typed_columns)


def all_rows(checked: Checked) -> pl.DataFrame:
    return checked.rows(positions_from(0, checked.grid.size), {}, checked.typed_columns)


def records(rows: pl.DataFrame, checked: Checked) -> Iterator[dict[str, Any]]:
    texts = {
        field.name: text for field in checked.inputs if (text := text_in_place_of_value(field, checked)) is not None
    }
    for row in rows.with_columns(**texts).iter_rows(named=True):
        values = {field.name: row.get(field.name) or _plain(field, row[field.typed.name]) for field in checked.inputs}
        labels = {header: text for header in checked.labels if (text := row[columns.label(header)]) is not None}
        yield {
            "name": row["name"],
            **{name: value for name, value in values.items() if value is not None},
            "labels": labels,
        }


def table_records(file: ScenarioFile) -> dict[str, list[dict[str, Any]]]:
    found = {
        name: [
            {f.name: _plain(f, row[f.name]) for f in spec.columns if row[f.name] is not None}
            for row in file.own_tables[name].to_dicts()
        ]
        for name, spec in TABLES.items()
    }
    if file.history:
        found["history"] = list(records(all_rows(file.history.checked), file.history.checked))
    return {name: rows for name, rows in found.items() if rows}


def _plain(field: Input, value: Any) -> Any:
    if value is not None and field.display is Display.DATE:
        return show(value, Display.DATE)
    return int(value) if value is not None and field.display is Display.WHOLE else value
