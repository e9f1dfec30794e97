"""Parses YAML into text as typed, with lines. YAML 1.1's guesses would turn NO into false and 1:30 into 90."""

import re
from typing import Any

import polars as pl
import yaml
from yaml import events

from trainbudget_batch import limits, progress
from trainbudget_batch.model.spelling import SIGN
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.mappings import TOO_DEEP, Node

_TOO_MANY = f"The file is over the limit of {limits.YAML_NODES:,} nodes, aliases counted in full. Use a grid or CSV."
_LOADER: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_GROUP_OF_THREE = re.compile(r"\d{3}(?!\d)")
_START_OF_NUMBER = re.compile(r"[^\d\s]{0,3}\d{1,3}(\.\d{3})*")
_SURROGATE_PAIR = re.compile(r"(?<!\\)\\u(d[89ab]\w\w)\\u(d[c-f]\w\w)", re.IGNORECASE)
_COLLECTION_STARTS = (r"[\[{]", r"(?m)[-:] *([&!#][^\n\[{]*)?\r?$", r"- [^\n\[{]*?:\s", r"- +-\s")
"""What may start a list or mapping: a bracket, a key or dash that ends its line, a dash before a key or a dash."""
_EVENTS_AROUND_THE_ROOT = 5


def parse_yaml(source: Source) -> Node:
    if source.size > limits.YAML_BYTES:
        raise source.error(f"The file is over the limit of {limits.YAML_BYTES >> 20} MB for YAML. Use a grid or CSV.")
    parser = _Parser(source)
    try:
        if _has_too_many_nodes(parser.text):
            raise source.error(_TOO_MANY)
        documents = [node for node in parser.children(None, depth=0) if node[0] is not None]
    except yaml.MarkedYAMLError as error:
        lines = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark] or [1]
        within = f", in what starts on line {lines[0]}" if lines[0] != lines[-1] else ""
        hint = "Indent with spaces, not tabs." if "\t" in parser.text else "Check the indentation, brackets and quotes."
        message = f"This is not valid YAML: {error.problem}{within}. {hint}"
        # libyaml looks ahead, and may meet its own limit of depth first.
        raise parser.error(TOO_DEEP if "nesting depth" in message else message, lines[-1]) from None
    except (yaml.YAMLError, UnicodeError):
        before = re.split(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", parser.text)[0]
        raise parser.error("YAML allows no control character. Take it out.", before.count("\n") + 1) from None
    if len(documents) > 1:
        raise parser.error("A second YAML document starts here. Give it a file of its own.", documents[1][1])
    return documents[0] if documents else (None, 1)


def _has_too_many_nodes(text: str) -> bool:
    """Refuses a large file in a second, before its tree takes any memory. The parser makes the exact count.

    libyaml counts its events without making objects of them. All are nodes, but for the end of each list or mapping.
    """
    if not yaml.__with_libyaml__ or sum(map(text.count, ",:-[{?")) * 2 <= limits.YAML_NODES:
        return False
    most_ends = sum(pl.Series([text]).str.count_matches(start).item() for start in _COLLECTION_STARTS)
    return bool(_LOADER(text).raw_parse() - most_ends - _EVENTS_AROUND_THE_ROOT > limits.YAML_NODES)


def _as_one_escape(pair: re.Match[str]) -> str:
    return f"\\U{0x10000 + (int(pair[1], 16) - 0xD800) * 0x400 + int(pair[2], 16) - 0xDC00:08x}"


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source, self.is_json, text = source, source.name.lower().endswith(".json"), source.text()
        if self.is_json:
            text = _SURROGATE_PAIR.sub(_as_one_escape, text.replace("\t", " "))
        # Text copied from a chat or a web page brings a code fence, and no-break spaces where YAML needs spaces.
        if text.startswith("```"):
            text = re.sub(r"(?m)^```\w*(?=\s*$)", "", text)
        if "\u00a0" in text:
            text = re.sub(r"(?m)(?:^|(?<=[:,-]))[ \u00a0]+", lambda spaces: " " * len(spaces[0]), text)
        self.text, self.next_event, self.count = text, _LOADER(text).get_event, 0
        self.anchors: dict[str, tuple[Any, int]] = {}
        """Each value, with the number of nodes inside it."""

    def error(self, message: str, line: int) -> Exception:
        return self.source.error(message, f"line {line}")

    def children(self, start: Any, depth: int) -> list[Node]:
        """Of the list or mapping that the event `start` opens, or else of the file."""
        nodes: list[Node] = []
        unspaced, plain_end = [], -2
        while event := self.next_event():
            kind, line, counted = type(event), event.start_mark.line + 1, self.count
            if kind is events.ScalarEvent:
                value = event.value
                if not event.style:
                    if event.start_mark.index == plain_end + 1 and value[:1].isdigit():
                        unspaced.append(len(nodes))
                    value, plain_end = None if value in _NULLS else value, event.end_mark.index
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                if depth == limits.YAML_DEPTH:
                    raise self.error(TOO_DEEP, line)
                if line % 2_000 == 0:
                    progress.report(f"Reading {self.source.name}", event.start_mark.index, len(self.text))
                inside = self.children(event, depth + 1)
                value = self._mapping(inside) if kind is events.MappingStartEvent else inside
            elif kind is events.AliasEvent:
                value = self._aliased(event.anchor, line)
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                break
            else:
                continue
            if event.anchor:
                self.anchors[event.anchor] = value, self.count - counted
            nodes.append((value, line))
        self.count += len(nodes)
        if self.count > limits.YAML_NODES:
            raise self.source.error(_TOO_MANY)
        if unspaced and start and start.flow_style:
            self._refuse_split_numbers(nodes, unspaced, self.text[start.start_mark.index : event.end_mark.index])
        return nodes

    def _aliased(self, anchor: str, line: int) -> Any:
        if anchor not in self.anchors:
            fix = "Add one, or put the text in quotes."
            raise self.error(f"*{anchor} has no finished anchor &{anchor} above it. {fix}", line)
        value, count = self.anchors[anchor]
        self.count += count
        return value

    def _mapping(self, nodes: list[Node]) -> dict[str, Node]:
        mapping: dict[str, Node] = {}
        for (key, line), (value, _) in zip(nodes[::2], nodes[1::2], strict=True):
            if not isinstance(key, str):
                raise self.error("A key must be plain text. Put it in quotes.", line)
            if key in mapping:
                raise self.error(f"{key} is given twice, first on line {mapping[key][1]}. Keep one.", line)
            mapping[key] = value, line
        merged, line = mapping.pop("<<", ([], 0))
        for other, _ in merged if isinstance(merged, list) else [(merged, line)]:
            if not isinstance(other, dict):
                raise self.error("<< merges mappings only. Write <<: *anchor.", line)
            mapping |= {key: node for key, node in other.items() if key not in mapping}
        return mapping

    def _refuse_split_numbers(self, nodes: list[Node], unspaced: list[int], brackets: str) -> None:
        """In brackets a comma ends a value, so 1,024 is two. `unspaced` are the digits that follow a comma at once.

        [64,128,256] is accepted, since no comma has a space. Programs write JSON so, with no thousands marks.
        """
        is_odd = brackets.endswith("}") or re.search(r",\s+[^\s\]]", brackets)
        for at in unspaced:
            before, (after, line) = nodes[at - 1][0] or "", nodes[at]
            is_one = re.match(r"0\d", after) or (not self.is_json and _is_one_number(nodes, at))
            if _START_OF_NUMBER.fullmatch(before) and (is_odd or is_one):
                joined = before + ("" if _GROUP_OF_THREE.match(after) else ".") + after
                fix = f"For one number write {joined}; for two, put a space after the comma."
                raise self.error(f"Inside brackets, {before},{after} is two values. {fix}", line)


def _is_one_number(nodes: list[Node], at: int) -> bool:
    """With no space to go by: [$2,49], [1,400] alone, and the drop to 1 in [700,1,400]."""
    before, after = nodes[at - 1][0] or "", nodes[at][0]
    if len(before) > 1 or not _GROUP_OF_THREE.match(after):
        return bool(re.match(SIGN, before))
    return bool(re.fullmatch(r"\d{3}", str(nodes[at - 2][0]))) if at > 1 else len(nodes) == 2 and after[1:3] == "00"
