"""Reads the JSON of an earlier run: its inputs, and its results as they were stored."""

import json
import re
from typing import Any

from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.registry import FIELDS, cleared_by, with_currencies
from trainbudget_batch.model.tables import ASSUMABLE, NOT_THE_PLAN
from trainbudget_batch.read.files.document import OTHER_TABLES, Document, Source
from trainbudget_batch.read.files.mappings import dicts_table
from trainbudget_batch.read.files.upgrade import upgraded_json

_PEEK_BYTES = 4 * 1024**2
NOT_INPUTS = {"typed", "typed_as", "filled_in", *(key for key, each in FIELDS.items() if not isinstance(each, Input))}


def is_result_json(source: Source) -> bool:
    start = source.read(_PEEK_BYTES) if source.name.lower().endswith(".json") else b""
    return re.search(rb'"format_version"\s*:', start.replace(b"\0", b"")) is not None


def read_result_json(source: Source) -> Document:
    try:
        return document_of(source.name, upgraded_json(source.parsed_json, source.name))
    except json.JSONDecodeError as error:
        raise source.error(f"This is not valid JSON: {error.msg}. Write it again.", f"line {error.lineno}") from None
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        message = "This is not the JSON of `trainbudget run`. Write it with --json or --format json."
        raise source.error(message) from error


def document_of(name: str, stored: dict[str, Any]) -> Document:
    takers = {field: set(names) for field, names in stored.get("from_defaults", {}).items()}
    shown_in = stored.get("currency") if stored.get("tables", {}).get("rates") else None
    scenarios = [_inputs(scenario, takers, shown_in) for scenario in stored["scenarios"]] + stored.get("invalid", [])
    assumed = [each["field"] for each in stored.get("assumptions", []) if each["field"] in ASSUMABLE]
    cautions = stored.get("cautions", [])
    if selection := stored.get("selection"):
        cautions = [*cautions, f"This holds only a selection of its batch ({selection}), {NOT_THE_PLAN}"]
    settings = {
        key: stored.get(key) for key in ("title", "kind", "currency", "start_date", "group_by", "compare_by", "account")
    }
    settings["assume"] = "; ".join(assumed + stored.get("assume", []))
    settings["caution"] = "\n".join(cautions)
    settings["held_in_reserve"] = "\n".join(stored.get("held_in_reserve", []))
    tables = stored.get("tables", {})
    return Document(
        name,
        scenarios=dicts_table(scenarios, "scenario "),
        defaults=dicts_table([stored["defaults"]], "defaults ") if stored.get("defaults") else None,
        settings=dicts_table([settings], "settings "),
        tables={table: dicts_table(tables[table], f"{table} ") for table in OTHER_TABLES if tables.get(table)},
        separator=",",
        stored_results=stored["scenarios"],
    )


def _inputs(scenario: dict[str, Any], takers: dict[str, set[str]], shown_in: str | None) -> dict[str, Any]:
    """A value is the scenario's own unless the run filled it in. One that was changed since then is its own too."""
    filled_in, typed_as = scenario.get("filled_in", {}), scenario.get("typed_as", {})
    own = {key: text for key, text in typed_as.items() if scenario.get("name") not in takers.get(key, ())}
    stated = {key: value for key, value in scenario.items() if key not in NOT_INPUTS and value != filled_in.get(key)}
    # The currency of a default goes with its amount.
    kept = own.keys() | stated.keys()
    own = {key: text for key, text in own.items() if key.removesuffix("_currency") in kept} | stated
    # An amount is shown converted, so one that was edited is in the file's currency and not in its row's.
    for key in stated.keys() & filled_in.keys() if shown_in else ():
        if isinstance(amount := FIELDS.get(key), Input) and amount.currency:
            own[amount.currency.name] = shown_in
    for key in own.keys() - {"name", *scenario.get("typed", own)}:
        if isinstance(edited := FIELDS.get(key), Input):
            others = with_currencies(other for other in cleared_by(edited) if other.name in scenario["typed"])
            own |= {other.name: None for other in others}
    return own
