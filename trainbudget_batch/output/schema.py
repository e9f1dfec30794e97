"""A JSON Schema of a YAML plan, from the declarations, so that an editor can complete and check one."""

import re
from collections.abc import Iterable
from typing import Any

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Input, Number
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, ASSUME, SETTINGS, TABLES
from trainbudget_batch.model.work.allocation import AFTER, JOBS

Schema = dict[str, Any]
TITLE = "A trainbudget plan"
# By what it is not, since a YAML parser may give a date or a truth value for what is text here.
_SCALAR: Schema = {"not": {"type": ["array", "object"]}}


def plan_schema() -> Schema:
    """It knows each field by its own name only, and leaves units and rules across fields to `trainbudget check`."""
    extras = {"labels": {"type": ["object", "null"], "description": "Text that no figure uses."}, "note": _SCALAR}
    fields = {field.name: _reference(field.name) for field in INPUTS}
    linked_axis = _records(_reference("scenario"))
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": TITLE,
        "type": ["object", "array"],
        "items": _reference("scenario"),
        "properties": {
            **{setting.name: _value(setting) for setting in SETTINGS},
            "defaults": _reference("scenario"),
            "scenarios": _records(_reference("scenario")),
            "grid": {
                "type": ["object", "null"],
                "properties": {field.name: _axis(field, linked_axis) for field in INPUTS},
                "additionalProperties": linked_axis,
            },
            **{name: _records(_record(_values(spec.columns) | extras)) for name, spec in TABLES.items()},
            "history": _records(_record(fields | _values([ACTUAL_GPU_HOURS]) | extras)),
        },
        "additionalProperties": False,
        "definitions": {
            **_values(INPUTS),
            "scenario": _record(fields | extras),
            "range": _record(dict.fromkeys(("from", "to", "step", "times"), _SCALAR)) | {"required": ["from", "to"]},
        },
    }


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _values(fields: Iterable[Input]) -> Schema:
    return {field.name: _value(field) for field in fields}


def _record(properties: Schema) -> Schema:
    ends = {f"^({'|'.join(properties)})_(low|high)$": _SCALAR}
    return {
        "type": ["object", "null"],
        "properties": properties,
        "patternProperties": ends,
        "additionalProperties": False,
    }


def _records(record: Schema) -> Schema:
    """A list, or a mapping from each one's name."""
    return {"type": ["array", "object", "null"], "items": record, "additionalProperties": record}


def _axis(field: Input, linked: Schema) -> Schema:
    value = _reference(field.name)
    return {"anyOf": [{"type": "array", "items": value}, value, _reference("range"), linked]}


def _value(field: Input) -> Schema:
    about = {"title": field.header(), "description": f"{field.meaning} Accepted: {field.accepts}."}
    if isinstance(field, Number):
        kind = "integer" if field.display is Display.WHOLE else "number"
        number = {"type": kind} if field.fallback else {"type": kind, "minimum": field.low, "maximum": field.high}
        keywords = [{"const": field.keyword}] if field.keyword else []
        return about | {"anyOf": [number, *keywords, {"type": ["string", "null"], "pattern": r"\d"}]}
    if isinstance(field, Choice):
        spellings = [text for own, others in field.choices.items() for text in (own, *others.split("|")) if text]
        pattern = "|".join(map(_in_any_case, spellings))
        others = ["string", "null", *["boolean"] * ("yes" in field.choices)]
        return about | {"anyOf": [{"enum": list(field.choices)}, {"type": others, "pattern": f"^({pattern})$"}]}
    if field in (AFTER, JOBS, ASSUME):
        return about | {"not": {"type": "object"}}
    return about | _SCALAR | ({"examples": catalog.accelerators()["name"].to_list()} if field is GPU else {})


def _in_any_case(text: str) -> str:
    """A schema's patterns have no flag for that."""
    words = re.findall(r"[a-z\d]+", text.lower())
    return "[ _-]?".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words)
