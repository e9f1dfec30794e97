"""Reads YAML, or JSON of the same shape, as the parts of a document."""

import gc
import re
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.tables import ACCOUNT, ASSUME, GROUP_BY, RATES, SETTINGS, TABLES
from trainbudget_batch.model.work.allocation import AFTER, JOBS
from trainbudget_batch.read.files.cells import CELLS, Kind, cells_at, record_places, trimmed
from trainbudget_batch.read.files.document import OTHER_TABLES, Column, Document, ListedAxis, RangeAxis, Source, Table
from trainbudget_batch.read.files.frames import cell_of
from trainbudget_batch.read.files.grid_sheet import may_be_several, refuse_run_together
from trainbudget_batch.read.files.layout import FieldOf
from trainbudget_batch.read.files.yaml_tree import Collection, Item, parse_yaml

_SETTINGS = tuple(setting.name for setting in SETTINGS)
_KEYS = (*_SETTINGS, "defaults", "scenarios", "grid", *OTHER_TABLES)
_LISTS_OF_NAMES = (AFTER.name, JOBS.name, ASSUME.name, GROUP_BY.name, ACCOUNT.name)
_NOT_NAMES = "{…}"
_BAD_LABELS = "Labels are header: text pairs, as in {owner: research}."


@contextmanager
def _without_cycle_collector() -> Iterator[None]:
    """The tree has no cycles, and looking for them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_yaml(source: Source, field_of: FieldOf) -> Document:
    document = Document(source.name, separator=",")
    with _without_cycle_collector():
        root = parse_yaml(source)
        if isinstance(root, str):
            raise source.error("This is text, not scenarios. `trainbudget init plan.yaml` writes a file to start from.")
        if root is not None and not root.is_mapping:
            document.scenarios = _records(root, "scenarios", root.line, document)
        elif root is not None:
            _read_parts(root, field_of, document)
    return document


def read_mapping(parts: Mapping[str, Any], field_of: FieldOf) -> Document:
    """A program's dict in the shape of a YAML file."""
    document = Document("plan", separator=",", line_word="entry ")

    def tree(value: Any, line: int, depth: int) -> Item:
        if depth > limits.YAML_DEPTH:
            raise document.error(f"The nesting is over the limit of {limits.YAML_DEPTH} levels. Flatten it.")
        value = value.to_dicts() if isinstance(value, pl.DataFrame) else value
        if isinstance(value, str | bytes) or not isinstance(value, Iterable):
            return cell_of(value)[0]
        made = Collection(isinstance(value, Mapping), line)
        for at, each in enumerate(value, 1):
            if isinstance(value, Mapping):
                _add(made, str(each), tree(value[each], line, depth + 1), line)
            else:
                made.items.append(tree(each, at if depth == 1 else line, depth + 1))
                made.lines.append(at)
        return made

    root = tree(parts, 1, 0)
    assert isinstance(root, Collection)
    _read_parts(root, field_of, document)
    return document


def _read_parts(root: Collection, field_of: FieldOf, document: Document) -> None:
    settings = Collection(is_mapping=True, line=root.line)
    for key, item, line in root.entries():
        if key not in _KEYS:
            fix = " It is a field: put it under defaults, or in a scenario." if field_of(key) else ""
            fix = fix or offer_nearest(key, _KEYS, f"The keys are {', '.join(_KEYS)}.")
            raise document.error(f"{key} is no key of a scenario file.{fix}", document.at(line))
        if item is None:
            continue
        if key in _SETTINGS:
            _add(settings, key, item, line)
        elif key == "defaults":
            document.defaults = _table([_mapping(item, key, line, document)], document)
        elif key == "grid":
            axes = _mapping(item, key, line, document).entries()
            document.grid = [_axis(*entry, field_of, document) for entry in axes]
        elif key == "scenarios":
            document.scenarios = _records(item, key, line, document)
        else:
            document.tables[key] = _records(item, key, line, document)
    document.settings = _table([settings], document)


def _add(mapping: Collection, key: str, item: Item, line: int) -> Collection:
    mapping.items += [key, item]
    mapping.lines.extend([line, line])
    return mapping


def _mapping(item: Item, what: str, line: int, document: Document) -> Collection:
    if not isinstance(item, Collection) or not item.is_mapping:
        raise document.error(f"Expected field: value pairs in {what}, as in {{tokens_b: 140}}.", document.at(line))
    return item


def _records(item: Item, what: str, line: int, document: Document) -> Table:
    """A list of mappings, or a mapping from each one's name."""
    if not isinstance(item, Collection):
        raise document.error(f"Expected a list in {what}. Start each entry with a dash.", document.at(line))
    if not item.is_mapping:
        entries = zip(item.items, item.lines, strict=True)
        return _table([_mapping(each, what, at, document) for each, at in entries], document)
    records = []
    for name, fields, at in item.entries():
        if isinstance(fields, str) and what == RATES.name:
            fields = _add(Collection(is_mapping=True, line=at), "rate", fields, at)
        if isinstance(fields, str):
            raise document.error(f"Expected a list in {what}. Start each entry with a dash.", document.at(at))
        key = TABLES[what].columns[0].name if what in TABLES else "name"
        record = _add(Collection(is_mapping=True, line=at), key, name, at)
        if fields is not None:
            own = _mapping(fields, name, at, document)
            if record.items[0] in own.items[::2]:
                raise document.error(f"{name} is named twice. Take out its {record.items[0]}.", document.at(at))
            record.items += own.items
            record.lines += own.lines
        records.append(record)
    return _table(records, document)


def _axis(name: str, item: Item, line: int, field_of: FieldOf, document: Document) -> ListedAxis | RangeAxis:
    where = document.at(line)
    is_field = field_of(name) is not None
    if isinstance(item, Collection) and item.is_mapping:
        if "from" in item.items[::2] or (is_field and not any(isinstance(value, Collection) for value in item.items)):
            return _range(name, item, where, document)
        return ListedAxis(name, where, _records(item, name, line, document), is_linked=True)
    if is_field and isinstance(item, str) and re.fullmatch(r"\d+([, ]\s*\d{3,}|,\s+\d+)+", item):
        raise document.error(may_be_several(name, item), where)
    values = list(zip(item.items, item.lines, strict=True)) if isinstance(item, Collection) else [(item, line)]
    if not values or any(value is None for value, _ in values):
        message = f"The axis {name} is empty, or has a blank value. List its values, as in [64, 128]."
        raise document.error(message, where)
    mappings = [value for value, _ in values if isinstance(value, Collection) and value.is_mapping]
    if any("from" in value.items[::2] for value in mappings):
        raise document.error(f"A range stands in place of the list, as in {name}: {{from: 1, to: 9, step: 2}}.", where)
    if mappings:
        return ListedAxis(name, where, _records(item, name, line, document), is_linked=True)
    refuse_run_together(name, [value for value, _ in values if isinstance(value, str)], field_of(name), where, document)
    records = [_add(Collection(is_mapping=True, line=at), name, value, at) for value, at in values]
    return ListedAxis(name, where, _table(records, document), is_linked=False)


def _range(name: str, mapping: Collection, where: str, document: Document) -> RangeAxis:
    parts = {key: value for key, value, _ in mapping.entries()}
    stride = "times" if "times" in parts else "step"
    texts = [value for key in ("from", "to", stride) if isinstance(value := parts.get(key), str) and value.strip()]
    if len(parts) != 3 or len(texts) != 3:
        fix = "Give one value each for from, to, and step or times."
        raise document.error(f"The range of {name} has {', '.join(parts) or 'nothing'}. {fix}", where)
    cells = cells_at(document.line_word, texts, mapping.line)
    return RangeAxis(name, where, Column(name, where, cells[:2]), Column(name, where, cells[2:]), stride == "times")


def _table(records: Sequence[Collection], document: Document) -> Table:
    items: list[Item] = []
    lines = array("I")
    for record in records:
        items += record.items
        lines += record.lines
    values = items[1::2]
    nested = [at for at, value in enumerate(values) if type(value) is Collection]
    counts = pl.DataFrame({"count": [len(record.items) // 2 for record in records]}, {"count": pl.UInt32})
    cells = (
        counts.with_row_index("record")
        .filter(pl.col("count") > 0)
        .select("record", column=pl.int_ranges(1, pl.col("count") + 1, dtype=pl.UInt32))
        .explode("column")
        .with_columns(
            key=pl.Series(items[::2], dtype=pl.String),
            row=pl.Series(lines[1::2].tolist(), dtype=pl.UInt32),
            kind=pl.lit(Kind.TEXT, pl.UInt8),
            is_label=False,
        )
    )
    labels = _flatten(nested, items, values, cells, document)
    cells = cells.with_columns(text=pl.Series(values, dtype=pl.String))
    odd = [at for at in nested if items[2 * at] not in _LISTS_OF_NAMES or values[at] == _NOT_NAMES]
    cells = cells.with_columns(kind=pl.when(pl.int_range(pl.len()).is_in(odd)).then(Kind.NESTED).otherwise("kind"))
    cells = cells.filter((pl.col("key") != "labels") | pl.col("text").is_not_null())
    cells = pl.concat([cells, labels], how="diagonal_relaxed").with_columns(text=trimmed(pl.col("text")))
    places = record_places(document.line_word, [record.line for record in records])
    return Table(_columns(cells, places, document), places, keyed=True)


def _flatten(
    nested: list[int], items: list[Item], values: list[Item], cells: pl.DataFrame, document: Document
) -> pl.DataFrame:
    """Puts text in place of each nested value, and gives the labels as cells of their own."""
    labels = []
    for at, record in zip(nested, cells["record"].gather(nested), strict=True):
        value = values[at]
        assert isinstance(value, Collection)
        is_flat = not any(isinstance(each, Collection) for each in value.items)
        if items[2 * at] == "labels":
            if not value.is_mapping or not is_flat:
                raise document.error(_BAD_LABELS, document.at(value.line))
            labels += [(record, key, text, line) for key, text, line in value.entries()]
            values[at] = None
        elif value.is_mapping or not is_flat:
            values[at] = _NOT_NAMES
        else:
            texts = [str(each) for each in value.items if each]
            values[at] = "; ".join(texts) if items[2 * at] in _LISTS_OF_NAMES else f"[{', '.join(texts[:5])}]"
    schema = {"record": pl.UInt32, "key": pl.String, "text": pl.String, "row": pl.UInt32}
    return pl.DataFrame(labels, schema, orient="row").with_columns(is_label=True, kind=pl.lit(Kind.TEXT, pl.UInt8))


def _columns(cells: pl.DataFrame, places: pl.DataFrame, document: Document) -> list[Column]:
    if cells["key"].n_unique() > limits.TABLE_COLUMNS:
        message = f"The table has over the limit of {limits.TABLE_COLUMNS:,} different keys. Check its indentation."
        raise document.error(message, document.at(places["row"][0]))
    records = places.select(record_row="row").with_row_index("record")
    columns = []
    for (key, is_label), part in cells.partition_by("key", "is_label", as_dict=True).items():
        where = document.at(part["row"][0])
        if key == "labels" and not is_label:
            raise document.error(_BAD_LABELS, where)
        if part.height < records.height:
            part = records.join(part, on="record", how="left", maintain_order="left")
            part = part.with_columns(row=pl.coalesce("row", "record_row"))
        aligned = part.with_columns(prefix=pl.lit(document.line_word)).select(CELLS.names()).cast(CELLS)
        columns.append(Column(key, where, aligned, is_label))
    return columns
