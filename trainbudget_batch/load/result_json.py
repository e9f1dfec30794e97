"""Reads the JSON of an earlier run: what was typed then, and the results as stored."""

import json
import re
from collections import Counter
from typing import Any

from trainbudget_batch.load.document import OTHER_TABLES, Document, Source
from trainbudget_batch.load.encoding import read_text
from trainbudget_batch.load.frames import dicts_table
from trainbudget_batch.load.headers import LABEL_SUFFIX
from trainbudget_batch.model.registry import FIELDS, INPUTS
from trainbudget_batch.model.tables import ASSUMABLE
from trainbudget_batch.problems import problem
from trainbudget_batch.version import FORMAT_VERSION

_PEEK_BYTES = 4 * 1024**2


def is_result_json(source: Source) -> bool:
    return re.search(rb'"format_version"\s*:', source.read(_PEEK_BYTES).replace(b"\0", b"")) is not None


def read_result_json(source: Source) -> Document:
    try:
        stored = json.loads(read_text(source))
    except json.JSONDecodeError as error:
        raise source.error(f"This is not valid JSON: {error.msg}. Write it again.", f"line {error.lineno}") from None
    except RecursionError:
        raise source.error("This JSON is nested too deeply to be that of a run.") from None
    try:
        if stored["format_version"] != FORMAT_VERSION:
            message = f"This has format version {stored['format_version']}, and only {FORMAT_VERSION} is known here."
            raise source.error(f"{message} Upgrade trainbudget.")
        return _document(source.name, stored)
    except (KeyError, TypeError, AttributeError) as error:
        raise source.error(
            "This is not the JSON of `trainbudget run`. Write it with --json or --format json."
        ) from error


def _document(name: str, stored: dict[str, Any]) -> Document:
    scenarios = [_as_typed(scenario) for scenario in stored["scenarios"]] + stored.get("invalid", [])
    defaults = _take_defaults(scenarios, stored.get("from_defaults", {}))
    read = {header for header, reading in stored.get("headers", {}).items() if reading != "label"}
    read -= {header.removesuffix(LABEL_SUFFIX) for header in stored.get("headers", {}) if header not in read}
    settings = {key: stored.get(key) for key in ("title", "kind", "currency", "start_date", "group_by", "compare_by")}
    settings["held_in_reserve"] = "\n".join(stored.get("held_in_reserve", []))
    assumed = [each["field"] for each in stored.get("assumptions", []) if each["field"] in ASSUMABLE]
    assumed += stored.get("assume", [])
    tables = stored.get("tables", {})
    partial = f"This holds only a selection of its batch ({stored.get('selection')}). For all of it, run without one."
    return Document(
        name,
        scenarios=dicts_table(scenarios, "scenario "),
        defaults=dicts_table([defaults], "defaults ") if defaults else None,
        settings=dicts_table(
            [settings | {"assume": "; ".join(assumed), "caution": "\n".join(stored.get("cautions", []))}], "settings "
        ),
        tables={table: dicts_table(tables[table], f"{table} ") for table in OTHER_TABLES if tables.get(table)},
        problems=[problem("warning", partial)] if stored.get("selection") else [],
        separator=",",
        stored_results=stored["scenarios"],
        is_selection=bool(stored.get("selection")),
        read_headers=frozenset(read),
        lists_no_reserves="held_in_reserve" not in stored,
    )


def _take_defaults(scenarios: list[dict[str, Any]], takers: dict[str, list[str]]) -> dict[str, Any]:
    """Moves each default's copies out of the rows. A copy that was edited by hand stays its row's own."""
    by_name, defaults = {each.get("name"): each for each in scenarios}, {}
    for field, names in takers.items():
        rows = [by_name[name] for name in names if by_name.get(name, {}).get(field) is not None]
        # A copy is a text under `typed_as`, and may be a number elsewhere.
        texts = [str(row[field]).removesuffix(".0") for row in rows]
        commonest = Counter(texts).most_common(1)[0][0] if texts else None
        for row, text in zip(rows, texts, strict=True):
            if text == commonest:
                defaults[field], row[field] = row[field], None
    return defaults


def _as_typed(scenario: dict[str, Any]) -> dict[str, Any]:
    typed = scenario.get("typed", [field.name for field in INPUTS])
    # Keys that no run writes were added by hand, and are read like any column's header.
    added = (key for key in scenario if key not in FIELDS and key not in ("typed", "typed_as", "labels"))
    values = {field: scenario.get(field) for field in ("name", *typed, *added)}
    return {**values, **scenario.get("typed_as", {}), "labels": scenario.get("labels") or {}}
