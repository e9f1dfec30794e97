"""How a file was read, for a page that writes it out again."""

from typing import Any

from trainbudget_batch.model.display import Display, show
from trainbudget_batch.results.as_typed import TypedRows, plan_settings, table_records
from trainbudget_batch.results.batch import Results


def file_records(results: Results) -> dict[str, Any]:
    """The keys of a YAML file, all but its scenarios."""
    past = results.typed_past_runs
    settings = {
        "title": results.title,
        "kind": results.kind,
        "currency": results.currency,
        "assume": "; ".join(inputs_with_blanks(results)),
        "caution": "\n".join(results.file.cautions),
        "held_in_reserve": "\n".join(results.held_in_reserve),
    }
    found = (
        settings
        | plan_settings(results.file)
        | table_records(results.file, to_edit=True)
        | {"history": _records(past) if past else []}
    )
    return {key: value for key, value in found.items() if value}


def inputs_with_blanks(results: Results) -> list[str]:
    """The inputs that some rows give, though a blank in the others is no error. The setting `assume` keeps them."""
    return [field.name for field in results.typed.inputs if field.name in results.checked.optional_inputs]


def _records(typed: TypedRows) -> list[dict[str, Any]]:
    rows = typed.all_rows()
    texts = {
        field: rows.select(text).to_series()
        for field in typed.inputs
        if (text := typed.text_in_place_of_value(field)) is not None
    }
    records = []
    for at, row in enumerate(rows.iter_rows(named=True)):
        record = {"name": row["name"]}
        for field in typed.inputs:
            value = texts[field][at] if field in texts and texts[field][at] else row[field.typed.name]
            if value is not None:
                record[field.name] = show(value, Display.DATE) if field.display is Display.DATE else value
        records.append(record)
    return records
