"""The JSON of run and check."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.output.json.document import Rows, joined, rows_of, text_object
from trainbudget_batch.output.tables import whole_numbers
from trainbudget_batch.results import as_typed
from trainbudget_batch.results.batch import Results, public_column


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
        "invalid": list(as_typed.records(as_typed.invalid_rows(results.checked), results.checked)),
        "tables": as_typed.table_records(file),
    }


def _scenarios(results: Results) -> Iterator[pl.Series]:
    """`typed` lists the inputs that the file gave, and `typed_as` those among them that were not used as typed."""
    checked = results.checked
    labels = text_object({header: pl.col(columns.label(header)) for header in checked.labels})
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
