"""Finds what group_by and compare_by name: a label, an axis of the grid, or a field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Currency, Input
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.file_parts import FileParts
from trainbudget_batch.read.fields.overrides import Override, read_overrides
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.fields.values import overlay
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.resolve.names import fields_in_names, record_names, value_name

MOST_OPTIONS = 1_000
_LISTED_NAME = "Listed name"
"""A label for a scenario's name before the grid adds to it, which lasts in a written workbook."""


@dataclass(frozen=True)
class Key:
    name: str
    column: Variable
    field: Input | None = None

    @property
    def is_part_of_name(self) -> bool:
        return self.column.name == columns.name_piece(0)


@dataclass(frozen=True)
class Grouping:
    group_by: tuple[Key, ...] = ()
    compare_by: Key | None = None
    option_names: Mapping[str | float, str] = field(default_factory=dict)
    """Each option's name, by its value of compare_by."""
    option_sizes: Mapping[str, int] = field(default_factory=dict)
    """Each option's count of scenarios, valid or not."""


@dataclass(frozen=True)
class Asked:
    """What to group or compare by, as the user gave it in a setting or an option."""

    text: str
    where: str

    @property
    def field(self) -> Input | None:
        return SCENARIO_HEADERS.field_of(self.text)

    def is_named(self, name: str) -> bool:
        return compact(name) == compact(self.text)

    def axis(self, parts: list[Part]) -> Part | None:
        by_name = [axis for axis in parts[1:] if self.is_named(axis.name)]
        return next(iter(by_name or [axis for axis in parts[1:] if self.field in axis.cells]), None)

    def add_labels(self, parts: list[Part]) -> None:
        """An axis that no one field tells apart gets its names as a label, which lasts in a written workbook."""
        field, axis = self.field, self.axis(parts)
        if field is NAME and len(parts) > 1:
            parts[0].labels.setdefault(_LISTED_NAME, record_names(parts[0])["name"])
        if axis and not axis.range and (axis.is_plain_axis or self.is_named(axis.name)):
            cells = axis.cells[field] if axis.is_plain_axis and field and list(axis.cells) == [field] else None
            if cells is None or cells["value"].has_nulls() or ("currency" in cells and cells["currency"].count()):
                self.label(axis)

    def label(self, axis: Part) -> Part:
        axis.labels.setdefault(self.text, record_names(axis)["name"])
        axis.in_fixed_names = fields_in_names(axis)
        return axis

    def key(self, checked: Checked, document: Document, *, as_typed: bool = False) -> Key:
        field = self.field
        for header in filter(self.is_named, checked.labels):
            return Key(header, Variable(columns.label(header), Type.TEXT))
        if field is NAME:
            column = columns.label(_LISTED_NAME) if _LISTED_NAME in checked.labels else columns.name_piece(0)
            return Key(NAME.name, Variable(column, Type.TEXT))
        as_typed = as_typed or isinstance(field, Currency)
        if field and (field in checked.inputs if as_typed else checked.program.applies(field)):
            return Key(field.name, field.typed if as_typed else field, field)
        known = [*checked.labels, *(each.name for each in checked.inputs)]
        offer = offer_nearest(self.text, known, f"The file has {', '.join(known)}.")
        offer = f" Add an axis, as in grid: {{{field.name}: [a, b]}}." if as_typed and field else offer
        raise document.error(f"No scenario has an input, a label or an axis {self.text}.{offer}", self.where)

    def option_set(self, given: Override, file: FileParts) -> tuple[Part, pl.Series] | None:
        """The records of the one option that this --set names, if it names one among rows or linked values.

        Giving every row that value instead would put all the options' work into one of them.
        """
        field, options = self.field, list[str]()
        names_it = self.is_named(given.name) or (field and SCENARIO_HEADERS.field_of(given.name) is field)
        for part in file.parts if names_it and not (given.row or given.sign) else ():
            names = self._option_names(part)
            if (records := _named(names, given.text)).any():
                return part, records
            options += names.drop_nulls().to_list()
            if not field or field not in part.cells or part.is_plain_axis:
                continue
            cells = overlay(part.cells[field], file.defaults.cells.get(field, part.places), ~part.gives(field))
            if (texts := cells["text"]).n_unique() > 1:
                cell = read_overrides([given], file.reader).cells.get(field, cells.clear(1))
                records = (cells["value"] == cell["value"]).fill_null(False) | _named(texts, given.text)
                # A row that has no value of the field belongs to the option that its label names.
                records |= texts.is_null() & names.is_in(names.filter(records).implode()).fill_null(False)
                if records.any():
                    return part, records
                options += texts.drop_nulls().to_list()
        if len(options := list(dict.fromkeys(options))) > (1 if field else 0):
            offer = offer_nearest(given.text, options, f"The options are {', '.join(options[:10])}.")
            raise InputError(f"{given}: The file compares by {self.text}, and has no such option.{offer}")
        return None

    def _option_names(self, part: Part) -> pl.Series:
        """Blank, if the part does not name the options."""
        for header, texts in part.labels.items():
            if self.is_named(header) or (header == _LISTED_NAME and self.field is NAME):
                return texts
        is_compared = part.is_axis and not part.is_plain_axis and self.is_named(part.name)
        return record_names(part)["name"] if is_compared else part.places["prefix"].clear(part.places.height)


def _named(names: pl.Series, text: str) -> pl.Series:
    """Case counts only where it tells two options apart."""
    exact = names.eq_missing(text)
    return exact if exact.any() else names.str.to_lowercase().eq_missing(text.lower())


def grouping_of(group_by: Sequence[Asked], compare_by: Asked | None, checked: Checked, document: Document) -> Grouping:
    keys = tuple({(key := each.key(checked, document)).name: key for each in group_by}.values())
    if compare_by is None:
        return Grouping(keys)
    key, grid = compare_by.key(checked, document, as_typed=True), checked.grid
    at = grid.axis_of[key.column.name]
    # An axis may be too long to list.
    size = min(grid.axes[at].size, MOST_OPTIONS + 1) if at else grid.axes[at].size
    values = grid.at(positions_from(0, size), {key.column.name}, (at,))[key.column.name]
    counts = values.to_frame("value").group_by("value", maintain_order=True).agg(pl.len().cast(pl.Int64))
    if counts.height > MOST_OPTIONS or size < grid.axes[at].size:
        message = f"{key.name} is over the limit of {MOST_OPTIONS:,} options. Take larger steps."
        raise document.error(message, compare_by.where)
    if values.has_nulls():
        fix = f"Give each one a value, or make {key.name} an axis of the grid."
        raise document.error(f"Some scenarios have no {key.name}, so they are in no option. {fix}", compare_by.where)
    names = counts.select(value_name(key.field, pl.col("value")) if key.field else "value").to_series()
    sizes = counts["len"] * (grid.size // size)
    return Grouping(keys, key, dict(zip(counts["value"], names, strict=True)), dict(zip(names, sizes, strict=True)))
