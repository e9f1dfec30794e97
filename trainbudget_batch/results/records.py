"""A file as it was typed and then edited, with a row for each scenario. A page offers it as a download."""

from typing import Any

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
