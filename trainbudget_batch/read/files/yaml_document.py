"""Reads YAML, or JSON or a program's dict of the same shape, as the parts of a document."""

import gc
import re
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, Literal

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.tables import RATES, SETTINGS, TABLES
from trainbudget_batch.read.files.document import OTHER_TABLES, Document, GridAxis, Source, Table
from trainbudget_batch.read.files.grid_sheet import may_be_several, refuse_run_together
from trainbudget_batch.read.files.layout import FieldOf
from trainbudget_batch.read.files.mappings import Node, as_node, keyed_table
from trainbudget_batch.read.files.yaml_tree import parse_yaml

_SETTINGS = tuple(setting.name for setting in SETTINGS)
_KEYS = (*_SETTINGS, "defaults", "scenarios", "grid", *OTHER_TABLES)


def read_yaml(source: Source, field_of: FieldOf) -> Document:
    with ExitStack() as afterwards:
        # The tree has no cycles, and looking for them would double the time.
        if gc.isenabled():
            gc.disable()
            afterwards.callback(gc.enable)
        return _Parts(Document(source.name, separator=","), "line ", field_of).read(*parse_yaml(source))


def read_mapping(parts: Mapping[str, Any], field_of: FieldOf) -> Document:
    root = {str(key): as_node(value, 1) for key, value in parts.items()}
    return _Parts(Document("plan", separator=","), "entry ", field_of).read(root, 1)


class _Parts:
    def __init__(self, document: Document, prefix: str, field_of: FieldOf) -> None:
        self.document, self.prefix, self.field_of = document, prefix, field_of

    def read(self, root: Any, line: int) -> Document:
        document = self.document
        if isinstance(root, str):
            raise document.error("This is text, not scenarios. `trainbudget init plan.yaml` writes a file to start.")
        parts = root if isinstance(root, dict) else {"scenarios": (root, line)}
        for key, (value, at) in parts.items():
            if key not in _KEYS:
                fix = " It is a field: put it under defaults, or in a scenario." if self.field_of(key) else ""
                fix = fix or offer_nearest(key, _KEYS, f"The keys are {', '.join(_KEYS)}.")
                raise self._error(f"{key} is no key of a scenario file.{fix}", at)
            if value is None or key in _SETTINGS:
                continue
            if key == "defaults":
                document.defaults = self._table([(self._mapping(key, value, at), at)])
            elif key == "grid":
                document.grid = [self._axis(name, *node) for name, node in self._mapping(key, value, at).items()]
            elif key == "scenarios":
                document.scenarios = self._records(key, value, at)
            else:
                document.tables[key] = self._records(key, value, at)
        settings = {key: node for key, node in parts.items() if key in _SETTINGS and node[0] is not None}
        document.settings = self._table([(settings, line)]) if parts is root else None
        return document

    def _error(self, message: str, line: int) -> Exception:
        return self.document.error(message, f"{self.prefix}{line}")

    def _table(self, records: list[Node]) -> Table:
        table = keyed_table(records, self.prefix, self.document.name)
        for column in (each for each in table.columns if each.header == "labels" and not each.is_label):
            raise self.document.error("Labels are header: text pairs, as in {owner: research}.", column.where)
        return table

    def _mapping(self, what: str, value: Any, line: int) -> dict[str, Node]:
        if not isinstance(value, dict):
            raise self._error(f"Expected field: value pairs in {what}, as in {{tokens_b: 140}}.", line)
        return value

    def _records(self, what: str, value: Any, line: int) -> Table:
        """A list of mappings, or a mapping from each one's name."""
        if isinstance(value, list):
            return self._table([(self._mapping(what, each, at), at) for each, at in value])
        key, records = TABLES[what].columns[0].name if what in TABLES else "name", []
        for name, (fields, at) in value.items() if isinstance(value, dict) else [(what, (value, line))]:
            if what == RATES.name and isinstance(value, dict) and not isinstance(fields, dict):
                fields = {"rate": (fields, at)}
            if not isinstance(fields, dict | None):
                raise self._error(f"Expected a list in {what}. Start each entry with a dash.", at)
            if key in (fields or ()):
                raise self._error(f"{name} is named twice. Take out its {key}.", at)
            records.append(({key: (name, at), **(fields or {})}, at))
        return self._table(records)

    def _axis(self, name: str, value: Any, line: int) -> GridAxis:
        where, field = f"{self.prefix}{line}", self.field_of(name)
        is_flat = isinstance(value, dict) and not any(isinstance(each, list | dict) for each, _ in value.values())
        if isinstance(value, dict) and ("from" in value or (field and is_flat)):
            return self._range(name, value, line)
        if field and isinstance(value, str) and re.fullmatch(r"\d+([, ]\s*\d{3,}|,\s+\d+)+", value):
            raise self._error(may_be_several(name, value), line)
        nodes = value if isinstance(value, list) else [(value, line)]
        mappings = [each for each, _ in nodes if isinstance(each, dict)]
        if any("from" in each for each in mappings):
            raise self._error(f"A range stands in place of the list, as in {name}: {{from: 1, to: 9, step: 2}}.", line)
        if mappings:
            return GridAxis(name, where, self._records(name, value, line), "linked")
        table = self._table([({name: node}, node[1]) for node in nodes])
        if not table.columns or table.columns[0].cells["text"].has_nulls():
            raise self._error(f"The axis {name} is empty, or has a blank. List its values, as in [64, 128].", line)
        refuse_run_together(table.columns[0], field, self.document)
        return GridAxis(name, where, table, "plain")

    def _range(self, name: str, parts: dict[str, Node], line: int) -> GridAxis:
        stride: Literal["step", "times"] = "times" if "times" in parts else "step"
        nodes = [parts.get(key, (None, line)) for key in ("from", "to", stride)]
        if len(parts) != 3 or any(isinstance(value, list | dict | None) for value, _ in nodes):
            fix = "Give one value each for from, to, and step or times."
            raise self._error(f"The range of {name} has {', '.join(parts) or 'nothing'}. {fix}", line)
        return GridAxis(name, f"{self.prefix}{line}", self._table([({name: node}, line) for node in nodes]), stride)
