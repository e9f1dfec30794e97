"""Decides which column of a table is which field, and which are labels."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest, shell_option
from trainbudget_batch.model.fields import Date, Input, Moment, Number
from trainbudget_batch.model.money.quotes import UNITS
from trainbudget_batch.model.spelling import MONEY, spell
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS, NAME
from trainbudget_batch.read.files.document import Column, Document, Table
from trainbudget_batch.read.files.headers import (
    HISTORY_HEADERS,
    LABEL,
    LABEL_SUFFIX,
    Reading,
    Vocabulary,
    reads_as_gpu_hours,
)
from trainbudget_batch.read.files.layout import NOTE_HEADER
from trainbudget_batch.read.files.written import is_result_header

_END_OF_RANGE = re.compile(r"(?i)(.{1,100}?)[\s_,:(\[-]+(low|high)[)\]]?\s*([(\[].*[)\]])?")


@dataclass(frozen=True)
class Bound:
    column: Column
    reading: Reading


@dataclass
class BoundTable:
    table: Table
    vocabulary: Vocabulary
    fields: dict[Input, list[Bound]] = field(default_factory=dict)
    """Records of YAML may spell one field in several ways, each a column."""
    labels: dict[str, Column] = field(default_factory=dict)
    unknown: list[Column] = field(default_factory=list)
    """Labels that nobody declared to be labels."""
    ranges: dict[str, list[Bound]] = field(default_factory=dict)
    """The ends of ranges, under names such as mfu_percent_low."""

    @property
    def columns(self) -> list[Bound]:
        return [each for columns in self.fields.values() for each in columns]

    def texts_of(self, *fields: Input) -> list[pl.Series]:
        """By name, since a side table has its own copy of a field."""
        names = {each.name for each in fields}
        return [each.column.cells["text"] for each in self.columns if each.reading.field.name in names]

    def keep_as_label(self, column: Column) -> None:
        header = column.header.removesuffix(LABEL_SUFFIX)
        count = 1
        while (name := header if count == 1 else f"{header} ({count})") in self.labels:
            count += 1
        self.labels[name] = column


class Headers:
    """A vocabulary, with what the user said of their own headers by --column."""

    def __init__(self, vocabulary: Vocabulary, stated: Mapping[str, str] | None = None) -> None:
        self.vocabulary = vocabulary
        self._stated = {_plain(header): (header, target) for header, target in (stated or {}).items()}
        self._met: dict[str, str] = {}
        for header, target in self._stated.values():
            if target.strip().lower() != LABEL and not HISTORY_HEADERS.read(target):
                offer = offer_nearest(target, _names(vocabulary), "`trainbudget catalog fields` lists them.")
                raise InputError(f"{column_option(header, target)}: {target} is not a field.{offer}")

    def with_vocabulary(self, vocabulary: Vocabulary) -> "Headers":
        other = Headers(vocabulary)
        other._stated, other._met = self._stated, self._met
        return other

    def read(self, header: str) -> Reading | None:
        if _plain(header) in self._stated:
            reading = self.vocabulary.read(self._stated[_plain(header)][1])
            return reading and _with_own_unit(reading, header)
        if header.endswith(LABEL_SUFFIX):
            return None
        has_hours = FIXED_GPU_HOURS in self.vocabulary.fields
        return self.vocabulary.read(header) or (reads_as_gpu_hours(header) if has_hours else None)

    def field_of(self, header: str) -> Input | None:
        reading = self.read(header)
        return reading.field if reading else None

    def reading_of(self, column: Column, table: Table) -> Reading | None:
        if column.is_label and (table.keyed or not self.is_stated(column)):
            return None
        return self.vocabulary.read(column.read_as) if column.read_as else self.read(column.header)

    def is_declared_label(self, column: Column) -> bool:
        return column.is_label or self.is_stated(column) or column.header.endswith(LABEL_SUFFIX)

    def is_stated(self, column: Column) -> bool:
        return _plain(column.header) in self._stated

    def bind(self, table: Table, document: Document, may_repeat: Collection[Input] = (NAME,)) -> BoundTable:
        """Of several columns for a field in `may_repeat`, the one with the plainest header counts."""
        bound, has_results = BoundTable(table, self.vocabulary), table.is_written and not table.keyed
        has_prices = any(each.name in UNITS for each in self.vocabulary.fields)
        for column in table.columns:
            self._met[_plain(column.header)] = column.header
            if has_results and not self.is_declared_label(column) and is_result_header(column.header):
                continue
            if reading := self.reading_of(column, table):
                bound.fields.setdefault(reading.field, []).append(Bound(column, reading))
            elif self.is_declared_label(column) or (table.keyed and NOTE_HEADER.fullmatch(column.header)):
                bound.keep_as_label(column)
            elif end := self._end_of_range(column, table):
                bound.ranges.setdefault(end[0], []).append(Bound(column, end[1]))
            elif table.keyed and not (column.header == "unit" and has_prices):
                raise self._unknown_key(column, document)
            else:
                bound.keep_as_label(column)
                bound.unknown.append(column)
        for each, columns in bound.fields.items():
            if len(columns) > 1 and each in may_repeat and not table.keyed:
                self._keep_plainest(columns, bound)
            self._refuse_two_columns(columns, table, document)
        return bound

    def _end_of_range(self, column: Column, table: Table) -> tuple[str, Reading] | None:
        """A header such as MFU low, with figures under it. With no unit, it has that of the planned value."""
        found, texts = _END_OF_RANGE.fullmatch(column.header), column.cells["text"]
        reading = found and self.read(f"{found[1]} {found[3] or ''}".strip())
        if not (found and reading and isinstance(reading.field, Number | Date | Moment)):
            return None
        planned = (each for other in table.columns if (each := self.read(other.header)) and each.field is reading.field)
        if reading.unit_size is None and not table.keyed:
            reading = next(planned, reading)
        has_figures = table.keyed or not texts.count() or texts.str.contains(r"\d").any()
        return (f"{reading.field.name}_{found[2].lower()}", reading) if has_figures else None

    def _keep_plainest(self, columns: list[Bound], bound: BoundTable) -> None:
        """Makes labels of the others. No figure rests on a name, so of two equally plain ones the first counts."""

        def rank(each: Bound) -> tuple[bool, int]:
            return not self.is_stated(each.column), self.vocabulary.rank(each.column.header)

        best = min(columns, key=rank)
        for other in list(columns):
            is_other_name = best.reading.field is NAME and _plain(other.column.header) != _plain(best.column.header)
            if is_other_name or rank(other) > rank(best):
                columns[:] = [each for each in columns if each is not other]
                bound.keep_as_label(other.column)

    def _refuse_two_columns(self, columns: list[Bound], table: Table, document: Document) -> None:
        """Keys, a stated column and GPU hours may fill the blanks of another column for their field."""
        for a, b in combinations((each.column for each in columns), 2):
            may_share = table.keyed or any(self.is_stated(c) or reads_as_gpu_hours(c.header) for c in (a, b))
            if not may_share or (a.cells["text"].is_not_null() & b.cells["text"].is_not_null()).any():
                is_same = _plain(a.header) == _plain(b.header)
                fix = "Rename one, or take it out." if is_same else f"Take one out, or say {column_option(a.header)}."
                message = f"{a.header} ({a.where}) and {b.header} both give {columns[0].reading.field.name}. {fix}"
                raise document.error(message, b.where)

    def refuse_unused(self) -> None:
        for plain, (header, target) in self._stated.items():
            if plain not in self._met:
                offer = offer_nearest(header, self._met.values(), "Check its spelling.")
                raise InputError(f"{column_option(header, target)}: No column has the header {header}.{offer}")

    def _unknown_key(self, column: Column, document: Document) -> InputError:
        missed, names = self.vocabulary.near_miss(column.header), _names(self.vocabulary)
        offer = f" Did you mean {missed.name}?" if missed else offer_nearest(column.header, names)
        fix = f"Those are {', '.join(names)}."
        if NAME in self.vocabulary.fields:
            fix = f"A note of your own goes under labels, as in labels: {{{column.header}: …}}."
            fix = fix if column.where.startswith("line") else "`trainbudget catalog fields` lists the fields."
        return document.error(f"{column.header} is not a field here.{offer} {fix}", column.where)


def column_option(header: str, target: str = LABEL) -> str:
    return shell_option("--column", f"{header}={target}")


def with_texts(column: Column, texts: pl.Series | pl.Expr) -> Column:
    return replace(column, cells=column.cells.with_columns(text=texts))


def swap_column(table: Table, old: Column | None, *new: Column) -> Table:
    return replace(table, columns=[each for column in table.columns for each in (new if column is old else [column])])


def _plain(header: str) -> str:
    return " ".join(header.casefold().split())


def _names(vocabulary: Vocabulary) -> list[str]:
    return [each.name for each in vocabulary.fields]


def _with_own_unit(reading: Reading, header: str) -> Reading:
    """A unit in the user's header beats the one in the field's name: Umfang (M) holds millions."""
    if not isinstance(reading.field, Number):
        return reading
    quantity, (words, currency) = reading.field.quantity, spell(header)
    endings = ["".join(word for word in words[at:] if word != MONEY) for at in range(1, len(words))]
    candidates = ["".join(spell(remark)[0]) for remark in re.findall(r"[(\[](.*?)[)\]]", header)] + endings
    size = next((size for unit in candidates if quantity.knows(unit) and (size := quantity.size_of(unit))), None)
    currency = currency if quantity.is_money and currency else reading.currency
    return Reading(reading.field, size or reading.unit_size, currency, not size and reading.unit_size == 1)
