"""Finds what group_by and compare_by name: a label, an axis of the grid, or a field."""

import re
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Currency, Input, Number
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.parts import ListedPart, Part, fields_of
from trainbudget_batch.read.fields.settings import Settings
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.resolve.checked import Checked
from trainbudget_batch.resolve.grid import as_listed
from trainbudget_batch.resolve.names import record_names, value_name

MOST_OPTIONS = 1_000
LISTED_NAME = "Listed name"
"""A label for a scenario's name before the grid adds to it, which lasts in a written workbook."""


@dataclass(frozen=True)
class Named:
    """A name as the user gave it, in a setting or an option."""

    text: str
    where: str


@dataclass(frozen=True)
class Key:
    name: str
    column: Variable
    field: Input | None = None


def option_name(key: Key, value: object) -> str:
    return str(value if key.field is None else pl.select(value_name(key.field, pl.lit(value))).item())


@dataclass(frozen=True)
class Grouping:
    group_by: tuple[Key, ...] = ()
    compare_by: Key | None = None
    option_sizes: tuple[tuple[str | float, int], ...] = ()
    """Each value of compare_by with its count of scenarios, valid or not."""

    @property
    def option_values(self) -> dict[str, str | float]:
        """Each option's value of compare_by, by the option's name."""
        key = self.compare_by
        return {option_name(key, value): value for value, _ in self.option_sizes} if key else {}

    @property
    def has_figures_as_names(self) -> bool:
        """Whether the options are labels made of a number field, such as prices in several units."""
        key = self.compare_by
        return bool(key and not key.field and isinstance(SCENARIO_HEADERS.field_of(key.name), Number))


class GroupingAsked:
    """An option of the command replaces its setting."""

    def __init__(self, by: str | None, compare_by: str | None, settings: Settings, parts: list[Part]) -> None:
        scenarios, *axes = parts
        assert isinstance(scenarios, ListedPart)
        names = re.split("[,;\n]", by if by is not None else settings.group_by or "")
        where = "--by" if by is not None else settings.places.get("group_by", "")
        self.group_by = [Named(name.strip(), where) for name in names if name.strip()]
        name = (compare_by if compare_by is not None else settings.compare_by or "").strip()
        where = "--compare-by" if compare_by is not None else settings.places.get("compare_by", "")
        self.compare_by = Named(name, where) if name else None
        self.compared_axis = _axis_named(self.compare_by, axes) if self.compare_by else None
        self.other_axes = [axis for axis in axes if axis is not self.compared_axis]
        for named in filter(None, [*self.group_by, self.compare_by]):
            _label_axis(named, _axis_named(named, axes))
            if axes and SCENARIO_HEADERS.field_of(named.text) is NAME:
                scenarios.labels.setdefault(LISTED_NAME, record_names(scenarios, is_scenarios=True)["name"])

    def with_option_labels(self, axis: Part) -> ListedPart:
        """The compared axis, with a label that tells the option of a row that takes none of its values."""
        assert self.compare_by
        part = as_listed(axis)
        part.labels.setdefault(self.compare_by.text, record_names(part, is_scenarios=False)["name"])
        return part

    def option_column(self, checked: Checked, document: Document) -> Variable | None:
        return _key(self.compare_by, checked, document, as_typed=True).column if self.compare_by else None

    def resolved(self, kind: str, checked: Checked, document: Document) -> Grouping:
        asked = list(filter(None, [*self.group_by, self.compare_by]))
        if asked and kind != "plan":
            message = "Only a plan has subtotals and options. Write kind: plan in the file, or use --kind plan."
            for named in (each for each in asked if each.where.startswith("--")):
                raise document.error(message, named.where)
            document.problems.append(problem("warning", message, where=asked[0].where, count=0))
        if not asked or kind != "plan" or not checked.grid.size:
            return Grouping()
        return _grouping(self.group_by, self.compare_by, checked, document)


def _axis_named(named: Named, axes: list[Part]) -> Part | None:
    field = SCENARIO_HEADERS.field_of(named.text)
    by_name = [axis for axis in axes if compact(axis.name) == compact(named.text)]
    return next(iter(by_name or [axis for axis in axes if field in fields_of(axis)]), None)


def _label_axis(named: Named, axis: Part | None) -> None:
    """An axis that no one field tells apart gets its names as a label, which lasts in a written workbook."""
    if isinstance(axis, ListedPart) and (axis.is_plain_axis or compact(axis.name) == compact(named.text)):
        field = SCENARIO_HEADERS.field_of(named.text)
        cells = axis.cells[field] if axis.is_plain_axis and field and list(axis.cells) == [field] else None
        if cells is None or cells["value"].has_nulls() or (field and field.currency and cells["currency"].count()):
            axis.labels.setdefault(named.text, record_names(axis, is_scenarios=False)["name"])


def _key(named: Named, checked: Checked, document: Document, *, as_typed: bool = False) -> Key:
    field = SCENARIO_HEADERS.field_of(named.text)
    for header in checked.labels:
        if compact(header) == compact(named.text):
            return Key(header, Variable(columns.label(header), Type.TEXT))
    if field is NAME:
        column = columns.label(LISTED_NAME) if LISTED_NAME in checked.labels else columns.name_piece(0)
        return Key(NAME.name, Variable(column, Type.TEXT))
    as_typed = as_typed or isinstance(field, Currency)
    if field and (field in checked.inputs if as_typed else checked.program.applies(field)):
        return Key(field.name, field.typed if as_typed else field, field)
    known = [*checked.labels, *(each.name for each in checked.inputs)]
    offer = offer_nearest(named.text, known, f"The file has {', '.join(known)}.")
    if as_typed and field:
        offer = f" Add an axis, as in grid: {{{field.name}: [a, b]}}."
    raise document.error(f"No scenario has an input, a label or an axis {named.text}.{offer}", named.where)


def _grouping(group_by: list[Named], compare_by: Named | None, checked: Checked, document: Document) -> Grouping:
    keys = tuple({(key := _key(each, checked, document)).name: key for each in group_by}.values())
    if compare_by is None:
        return Grouping(keys)
    key, grid = _key(compare_by, checked, document, as_typed=True), checked.grid
    at = grid.axis_of[key.column.name]
    size = grid.axes[at].size
    if at and size > MOST_OPTIONS:
        raise document.error(_too_many(key, size), compare_by.where)
    values = grid.at(positions_from(0, size), {key.column.name}, (at,))[key.column.name]
    if values.has_nulls():
        raise document.error(
            f"Some scenarios have no {key.name}, so they are in no option. Give each one a value, or make "
            f"{key.name} an axis of the grid.",
            compare_by.where,
        )
    counts = values.to_frame("value").group_by("value", maintain_order=True).agg(pl.len().cast(pl.Int64))
    if counts.height > MOST_OPTIONS:
        raise document.error(_too_many(key, counts.height), compare_by.where)
    return Grouping(keys, key, tuple((value, count * (grid.size // size)) for value, count in counts.rows()))


def _too_many(key: Key, count: int) -> str:
    return f"{key.name} has {count:,} values, over the limit of {MOST_OPTIONS:,} options. Take larger steps."
