"""A file's rows as they were typed, for outputs that are input again."""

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

INVALID_OF_LARGE_BATCH = 1_000


def text_in_place_of_value(field: Input, checked: Checked) -> pl.Expr | None:
    """A keyword or a bad value. None if the file has neither in this field."""
    texts: list[pl.Expr] = []
    if field.says_keyword.name in checked.typed_columns:
        texts.append(pl.when(field.says_keyword.name).then(pl.lit(field.keyword)))
    if columns.bad_text(field) in checked.typed_columns:
        texts.append(pl.col(columns.bad_text(field)))
    return pl.coalesce(texts) if texts else None


def invalid_rows(checked: Checked) -> pl.DataFrame:
    """All of them, unless the batch is too large to be written whole anyway."""
    most = checked.grid.size if checked.grid.size <= limits.DOCUMENT_SCENARIOS else INVALID_OF_LARGE_BATCH
    return checked.rows(checked.invalid_positions(most), {}, checked.typed_columns)


def all_rows(checked: Checked) -> pl.DataFrame:
    return checked.rows(positions_from(0, checked.grid.size), {}, checked.typed_columns)


def table_records(file: ScenarioFile) -> dict[str, list[dict[str, Any]]]:
    found = {
        name: [
            {f.name: _plain(f, row[f.name]) for f in spec.columns if row[f.name] is not None}
            for row in file.own_tables[name].to_dicts()
        ]
        for name, spec in TABLES.items()
    }
    return {name: rows for name, rows in found.items() if rows}


def _plain(field: Input, value: Any) -> Any:
    if value is not None and field.display is Display.DATE:
        return show(value, Display.DATE)
    return int(value) if value is not None and field.display is Display.WHOLE else value
