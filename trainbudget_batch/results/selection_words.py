"""Lets --where and --sort use a file's own words: its labels, and names spelt as the reader accepts them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.formula.tree import Node, Type, Variable
from trainbudget_batch.model.fields import Choice, Text
from trainbudget_batch.model.registry import FIELDS, INPUTS, READ_AS_RESULTS
from trainbudget_batch.model.work.allocation import TEAM, team_key
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.spellings import speller

_QUOTED = r"'(?:[^']|'')*'"
_NAME = r'"[^"]+"|\w+'
_COMPARISON = re.compile(
    rf"(?P<name>{_NAME})\s*(?:[=!]?=|<>|(?:not\s+)?\bin\b)\s*(?:{_QUOTED}|\((?:\s*{_QUOTED}\s*,?)+\))"
    rf"|{_QUOTED}(?:\s*(?:[=!]?=|<>)\s*(?P<after>{_NAME}))?",
    re.IGNORECASE,
)


def in_own_words(
    selection: Selection, checked: Checked, label_columns: Mapping[str, str]
) -> tuple[Selection, dict[str, Node]]:
    """The selection to run, and the formula of each name that it may use."""
    labels = {header: Variable(columns.label(header), Type.TEXT) for header in checked.labels}
    # A label such as Status keeps its name against the field, if the file does not give that field.
    lacking = {each.name for each in set(INPUTS) - {NAME, *checked.inputs, *READ_AS_RESULTS}}
    hidden = {header.casefold() for header in checked.labels} & lacking
    known: dict[str, Node] = {
        **labels,
        **{column: labels[header] for header, column in label_columns.items()},
        **{name: field for name, field in FIELDS.items() if name not in hidden},
    }

    def named(name: str) -> Node | None:
        alike = (node for key, node in known.items() if key.casefold() == name.casefold())
        return known[name] if name in known else next(alike, None)

    def respelt(comparison: re.Match[str]) -> str:
        field = named((comparison["name"] or comparison["after"] or "").strip('"'))
        if field is TEAM:
            return _with_every_spelling(comparison[0], checked)
        spell: Callable[[str], str | None]
        if isinstance(field, Choice):
            spell = field.spelled
        elif isinstance(field, Text) and field.names_from in checked.program.tables:
            spell = speller(field.names_from, checked.program.tables)
        else:
            return comparison[0]
        return re.sub(r"'([^']+)'", lambda text: _quoted(spell(text[1]) or text[1]), comparison[0])

    def by_number(key: re.Match[str]) -> str:
        label = named(key[1])
        if not isinstance(label, Variable) or columns.as_number(label.name) not in checked.grid.axis_of:
            return key[0]
        name = f"number {len(known)}"
        known[name] = Variable(columns.as_number(label.name), Type.NUMBER)
        return name

    where = selection.where and _COMPARISON.sub(respelt, selection.where)
    sort = selection.sort and re.sub(r"(?i)\s*([^,]+?)\s*(?=(:asc|:desc)?\s*(,|$))", by_number, selection.sort)
    return replace(selection, where=where, sort=sort), known


def _with_every_spelling(comparison: str, checked: Checked) -> str:
    """A comparison of the team, which holds for each way that the file spells it."""
    wanted = [text[1:-1].replace("''", "'") for text in re.findall(_QUOTED, comparison)]
    columns = (axis.listed[TEAM.typed.name] for axis in checked.grid.axes if TEAM.typed.name in axis.listed)
    keys = set(map(team_key, wanted))
    wanted += (team for column in columns for team in column.drop_nulls().unique() if team_key(team) in keys)
    is_negated = re.search(r"(?i)!=|<>|\bnot\b", re.sub(_QUOTED, "", comparison))
    return f"{TEAM.name} {'not ' if is_negated else ''}in ({', '.join(map(_quoted, wanted))})"


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
