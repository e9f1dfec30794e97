"""Parses YAML into text as typed, with lines. YAML 1.1's guesses would turn NO into false and 1:30 into 90."""

from __future__ import annotations

import re
from array import array
from typing import Any

import polars as pl
import yaml
from yaml import events

from trainbudget_batch import limits, progress
from trainbudget_batch.model.spelling import SIGN
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.encoding import read_text

_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_GROUP_OF_THREE = re.compile(r"\d{3}(?!\d)")
_FLOW_NUMBER = re.compile(r"[^\d\s]{0,3}\d{1,3}(\.\d{3})*")
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\u(d[89ab]\w\w)\\u(d[c-f]\w\w)", re.IGNORECASE)
_COLLECTION_STARTS = (r"[\[{]", r"(?m)[-:] *([&!#][^\n\[{]*)?\r?$", r"- [^\n\[{]*?:\s", r"- +-\s")
"""What may start a list or mapping: a bracket, a key or dash that ends its line, a dash before a key or a dash."""
_EVENTS_AROUND_THE_ROOT = 5


class Collection:
    """A list, or a mapping with its keys and values in turn. `lines` has the line of each item."""

    __slots__ = ("depth", "is_mapping", "items", "line", "lines", "nodes")

    def __init__(self, is_mapping: bool, line: int) -> None:
        self.is_mapping = is_mapping
        self.line = line
        self.items: list[Item] = []
        self.lines = array("I")
        self.nodes = 0
        self.depth = 1

    def entries(self) -> list[tuple[str, Item, int]]:
        """Of a mapping: each key with its value and the key's line."""
        return list(zip(self.items[::2], self.items[1::2], self.lines[::2], strict=True))  # type: ignore[arg-type]


Item = str | Collection | None


def parse_yaml(source: Source) -> Item:
    if source.size > limits.YAML_BYTES:
        limit = limits.YAML_BYTES // 1024**2
        raise source.error(f"The file is over the limit of {limit} MB for YAML. Use a grid, CSV or Parquet.")
    text = read_text(source)
    if _is_json(source):
        text = _SURROGATE_PAIR.sub(_as_one_escape, text.replace("\t", " "))
    text = _without_paste_marks(text)
    try:
        if _has_too_many_nodes(text):
            raise _too_many_nodes(source)
        return _Builder(source, text).build()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        # The parser looks ahead, and may meet a limit of its own first.
        if "nesting depth" in str(error.problem):
            raise _too_deep(source, line) from None
        start = error.context_mark.line + 1 if error.context_mark else line
        within = f", in what starts on line {start}" if start != line else ""
        hint = "Indent with spaces, not tabs." if "\t" in text else "Check the indentation, brackets and quotes."
        raise source.error(f"This is not valid YAML: {error.problem}{within}. {hint}", f"line {line}") from None
    except (yaml.YAMLError, UnicodeError):
        control = re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        line = text.count("\n", 0, control.start() if control else 0) + 1
        raise source.error("YAML allows no control character. Take it out.", f"line {line}") from None


def _is_json(source: Source) -> bool:
    return source.name.lower().endswith(".json")


def _without_paste_marks(text: str) -> str:
    """Text copied from a chat or a web page brings a code fence, and no-break spaces where YAML needs spaces."""
    if text.startswith("```"):
        text = re.sub(r"(?m)^```\w*(?=\s*$)", "", text)
    if "\u00a0" in text:
        text = re.sub(r"(?m)(?:^|(?<=[:,-]))[ \u00a0]+", lambda spaces: " " * len(spaces[0]), text)
    return text


def _as_one_escape(pair: re.Match[str]) -> str:
    return f"\\U{0x10000 + (int(pair[1], 16) - 0xD800) * 0x400 + int(pair[2], 16) - 0xDC00:08x}"


def _is_one_number(values: Collection, before: str, after: str, brackets: str) -> bool:
    """With no space to go by: [1,024], [$2,49], [1,400] alone, and the drop to 1 in [700,1,400]."""
    if re.match(r"0\d", after) or re.match(SIGN, before):
        return True
    if len(before) > 1 or not _GROUP_OF_THREE.match(after):
        return False
    earlier = values.items[-2] if len(values.items) > 1 else None
    if earlier is None:
        return brackets.count(",") == 1 and after[1:3] == "00"
    return isinstance(earlier, str) and re.fullmatch(r"\d{3}", earlier) is not None


def _too_many_nodes(source: Source, line: int | None = None) -> Exception:
    message = f"The file is over the limit of {limits.YAML_NODES:,} nodes, aliases counted in full. Use a grid or CSV."
    return source.error(message, f"line {line}") if line else source.error(message)


def _too_deep(source: Source, line: int) -> Exception:
    return source.error(f"The nesting is over the limit of {limits.YAML_DEPTH} levels. Flatten it.", f"line {line}")


def _has_too_many_nodes(text: str) -> bool:
    """Refuses a large file in a second, before its tree takes any memory. The builder makes the exact count.

    libyaml counts its events without making objects of them. All are nodes, but for the end of each list or mapping.
    """
    if not yaml.__with_libyaml__ or sum(map(text.count, ",:-[{?")) * 2 <= limits.YAML_NODES:
        return False
    most_ends = sum(pl.Series([text]).str.count_matches(start).item() for start in _COLLECTION_STARTS)
    return bool(_LOADER(text).raw_parse() - most_ends - _EVENTS_AROUND_THE_ROOT > limits.YAML_NODES)


class _Builder:
    def __init__(self, source: Source, text: str) -> None:
        self.source = source
        self.text = text
        self.next_event: Any = _LOADER(text).get_event
        self.anchors: dict[str, tuple[Item, int]] = {}
        self.nodes = 0

    def build(self) -> Item:
        documents = Collection(is_mapping=False, line=1)
        self._fill(documents, depth=0, is_flow=False)
        filled = [(item, line) for item, line in zip(documents.items, documents.lines, strict=True) if item is not None]
        if len(filled) > 1:
            raise self.source.error(
                "A second YAML document starts here. Give it a file of its own.", f"line {filled[1][1]}"
            )
        return filled[0][0] if filled else None

    def _fill(self, parent: Collection, depth: int, is_flow: bool) -> None:
        items, lines, next_event = parent.items, parent.lines, self.next_event
        before, previous = self.nodes, None
        while event := next_event():
            kind = type(event)
            if kind is events.ScalarEvent:
                text, mark = event.value, event.start_mark
                if is_flow and previous and text[:1].isdigit() and mark.index == previous.end_mark.index + 1:
                    self._refuse_split_number(parent, previous, event)
                previous = event
                item: Item = None if text in _NULLS and not event.style else text
                line = mark.line + 1
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                item = self._collection(event, depth + 1)
                line, previous = item.line, None
                parent.depth = max(parent.depth, item.depth + 1)
            elif kind is events.AliasEvent:
                item, line = self._alias(event, depth)
                parent.depth = max(parent.depth, item.depth + 1 if isinstance(item, Collection) else 0)
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                break
            else:
                continue
            if event.anchor and kind is not events.AliasEvent:
                self.anchors[event.anchor] = (item, line)
            items.append(item)
            lines.append(line)
        self.nodes += len(items)
        parent.nodes = self.nodes - before
        if self.nodes > limits.YAML_NODES:
            raise _too_many_nodes(self.source, parent.line)

    def _collection(self, event: Any, depth: int) -> Collection:
        collection = Collection(type(event) is events.MappingStartEvent, event.start_mark.line + 1)
        if depth > limits.YAML_DEPTH:
            raise _too_deep(self.source, collection.line)
        if depth == 3 and collection.line % 2_000 == 0:
            progress.report(f"Reading {self.source.name}", event.start_mark.index, len(self.text))
        self._fill(collection, depth, bool(event.flow_style))
        if collection.is_mapping:
            keys = collection.items[::2]
            distinct = set(keys)
            if len(distinct) < len(keys) or set(map(type, distinct)) - {str}:
                self._refuse_keys(collection)
            if "<<" in distinct:
                self._merge(collection)
        return collection

    def _alias(self, event: Any, depth: int) -> tuple[Item, int]:
        line = event.start_mark.line + 1
        if event.anchor not in self.anchors:
            raise self.source.error(
                f"*{event.anchor} has no finished anchor &{event.anchor} above it. Add one, or put the text in quotes.",
                f"line {line}",
            )
        item, _ = self.anchors[event.anchor]
        if isinstance(item, Collection):
            self.nodes += item.nodes
            if self.nodes > limits.YAML_NODES:
                raise _too_many_nodes(self.source, line)
            if depth + item.depth > limits.YAML_DEPTH:
                raise _too_deep(self.source, line)
        return item, line

    def _refuse_split_number(self, parent: Collection, before: Any, after: Any) -> None:
        """In brackets a comma ends a value, so 1,024 is two. [64,128,256] is accepted, since no comma has a space."""
        if before.style or after.style or not _FLOW_NUMBER.fullmatch(before.value):
            return
        start, end = before.start_mark.index, after.end_mark.index
        if self.text[before.end_mark.index] != ",":
            return
        if not parent.is_mapping:
            opening = self.text.rfind("[", max(start - 2_000, 0), start)
            closing = self.text.find("]", end, end + 2_000)
            around = self.text[
                opening if opening >= 0 else max(start - 2_000, 0) : closing if closing >= 0 else end + 2_000
            ]
            is_spaced = re.search(r",\s+[^\s\]]", around) is not None
            # Programs write JSON with no spaces, and with no thousands marks.
            may_be_typed = not _is_json(self.source) or re.match(r"0\d", after.value)
            if not is_spaced and not (may_be_typed and _is_one_number(parent, before.value, after.value, around)):
                return
        typed = f"{before.value},{after.value}"
        joined = typed.replace(",", "") if _GROUP_OF_THREE.match(after.value) else typed.replace(",", ".")
        message = (
            f"Inside brackets, {typed} is two values. For one number write {joined}; for two, "
            "put a space after the comma."
        )
        raise self.source.error(message, f"line {after.start_mark.line + 1}")

    def _refuse_keys(self, mapping: Collection) -> None:
        seen: dict[str, int] = {}
        for key, _, line in mapping.entries():
            if not isinstance(key, str):
                raise self.source.error("A key must be plain text. Put it in quotes.", f"line {line}")
            if key in seen:
                raise self.source.error(f"{key} is given twice, first on line {seen[key]}. Keep one.", f"line {line}")
            seen[key] = line

    def _merge(self, mapping: Collection) -> None:
        at = 2 * mapping.items[::2].index("<<")
        merged, line = mapping.items[at + 1], mapping.lines[at]
        del mapping.items[at : at + 2], mapping.lines[at : at + 2]
        taken = set(mapping.items[::2])
        for other in merged.items if isinstance(merged, Collection) and not merged.is_mapping else [merged]:
            if not isinstance(other, Collection) or not other.is_mapping:
                raise self.source.error("<< merges mappings only. Write <<: *anchor.", f"line {line}")
            for start in range(0, len(other.items), 2):
                if other.items[start] not in taken:
                    taken.add(other.items[start])
                    mapping.items += other.items[start : start + 2]
                    mapping.lines += other.lines[start : start + 2]
