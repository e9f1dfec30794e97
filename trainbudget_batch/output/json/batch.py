"""The JSON of run and check."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.output.json.document import Rows, encoded, joined, object_of, rows_of, text_object
from trainbudget_batch.output.tables import whole_numbers
from trainbudget_batch.results import as_typed
from trainbudget_batch.results.batch import Results, public_column
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.history import History


def batch_parts(results: Results, violations: Sequence[Violation], *, side_tables: bool = True) -> dict[str, Any]:
    results.refuse_if_large("JSON")
    file, totals = results.file, results.totals_detail
    sides = ("sensitivity", "capacity") if side_tables else ()
    return {
        "title": results.title,
        "kind": results.kind,
        "currency": results.currency,
        "complete": results.complete,
        "selection": str(results.selection) if results.selection.drops_rows else None,
        "scenarios": Rows(_scenarios(results)),
        **{table: rows_of(results.table_chunks(table)) for table in sides},
        "totals": results.totals,
        "totals_by_accelerator": totals and [{"gpu": gpu, **sums} for gpu, sums in totals.by_accelerator.items()],
        "breakdown": totals and [asdict(each) for each in totals.breakdown],
        "history": rows_of([file.history.runs] if file.history else []),
        "assumptions": results.assumptions,
        "problems": rows_of([results.problems]),
        "violations": [asdict(each) for each in violations],
        "headers": dict(file.headers),
        "notes": list(file.notes),
        "cautions": list(file.cautions),
        "invalid": Rows([_as_typed(as_typed.invalid_rows(results.checked), results.checked)]),
        "tables": as_typed.table_records(file) | _history_table(file.history),
    }


def _labels(checked: Checked) -> pl.Expr:
    return text_object({header: pl.col(columns.label(header)) for header in checked.labels})


def _as_typed(rows: pl.DataFrame, checked: Checked) -> pl.Series:
    members = {"name": encoded(pl.col("name"))}
    for field in checked.inputs:
        own = pl.col(field.typed.name)
        values = [
            as_typed.text_in_place_of_value(field, checked),
            as_date(own) if field.display is Display.DATE else own,
        ]
        members[field.name] = pl.coalesce(
            pl.when(each.is_not_null()).then(encoded(each)) for each in values if each is not None
        )
    return rows.select(object_of(members | {"labels": _labels(checked)})).to_series()


def _history_table(history: History | None) -> dict[str, Any]:
    if history is None:
        return {}
    return {"history": list(map(json.loads, _as_typed(as_typed.all_rows(history.checked), history.checked)))}


def _scenarios(results: Results) -> Iterator[pl.Series]:
    """`typed` lists the inputs that the file gave, and `typed_as` those among them that were not used as typed."""
    checked = results.checked
    labels = _labels(checked)
    typed = [
        pl.when(pl.col(field.typed.name).is_not_null()).then(pl.lit(f'"{field.name}"')) for field in checked.inputs
    ]
    typed_as = {}
    for field in checked.inputs:
        own = pl.col(field.typed.name)
        texts = [pl.when(own.ne_missing(pl.col(field.name))).then(own).cast(pl.String).str.strip_suffix(".0")]
        if (text := as_typed.text_in_place_of_value(field, checked)) is not None:
            texts.append(text)
        typed_as[field.name] = pl.coalesce(texts)
    wanted = {field.name: field for field in (*results.fields, *checked.inputs)}
    for chunk in results.chunks(wanted, "Writing JSON", checked.typed_columns):
        figures = (
            whole_numbers(chunk.select("name", *map(public_column, results.fields))).to_struct().struct.json_encode()
        )
        parts = [
            pl.lit(figures).str.strip_suffix("}"),
            pl.lit(',"labels":'),
            labels,
            pl.lit(',"typed":['),
            joined(typed),
        ]
        parts += [pl.lit('],"typed_as":'), text_object(typed_as), pl.lit("}")]
        yield chunk.select(pl.concat_str(parts)).to_series()
