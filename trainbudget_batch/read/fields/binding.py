"""Decides which column of a table is which field, and which are labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest, shell_option
from trainbudget_batch.model.fields import Date, Input, Number
from trainbudget_batch.model.money.quotes import UNITS
from trainbudget_batch.model.spelling import MONEY, spell
from trainbudget_batch.model.time.moments import Moment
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
    fields: dict[Input, list[Bound]] = field(default_factory=dict)
    """Records of YAML may spell one field in several ways, each a column."""
    known: tuple[Input, ...] = ()
    """All fields that such a table may have."""
    labels: dict[str, Column] = field(default_factory=dict)
    unknown: list[Column] = field(default_factory=list)
    """Labels that nobody declared to be labels."""
    ranges: dict[str, list[Bound]] = field(default_factory=dict)
    """The ends of ranges, under names such as mfu_percent_low."""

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
                raise InputError(f"{shell_option('--column', f'{header}={target}')}: {target} is not a field.{offer}")

    def with_vocabulary(self, vocabulary: Vocabulary) -> "Headers":
        other = Headers(vocabulary)
        other._stated, other._met = self._stated, self._met
        return other

    def read(self, header: str) -> Reading | None:
        if _plain(header) not in self._stated:
            if header.endswith(LABEL_SUFFIX):
                return None
            has_hours = FIXED_GPU_HOURS in self.vocabulary.fields
            return self.vocabulary.read(header) or (reads_as_gpu_hours(header) if has_hours else None)
        reading = self.vocabulary.read(self._stated[_plain(header)][1])
        return reading and _with_own_unit(reading, header)

    def field_of(self, header: str) -> Input | None:
        reading = self.read(header)
        return reading.field if reading else None

    def reading_of(self, column: Column, table: Table) -> Reading | None:
        is_stated = self.is_stated(column)
        if column.is_label and (table.keyed or not is_stated):
            return None
        return self.vocabulary.read(column.read_as) if column.read_as else self.read(column.header)

    def is_declared_label(self, column: Column) -> bool:
        return column.is_label or self.is_stated(column) or column.header.endswith(LABEL_SUFFIX)

    def is_stated(self, column: Column) -> bool:
        return _plain(column.header) in self._stated

    def bind(self, table: Table, document: Document) -> BoundTable:
        bound = BoundTable(table, known=self.vocabulary.fields)
        is_written = table.is_written
        for column in table.columns:
            is_stated = self.is_stated(column)
            self._met[_plain(column.header)] = column.header
            if is_written and not (is_stated or column.is_label or table.keyed) and is_result_header(column.header):
                continue
            if reading := self.reading_of(column, table):
                bound.fields.setdefault(reading.field, []).append(Bound(column, reading))
            elif not self.is_declared_label(column) and (end := self._end_of_range(column, table)):
                bound.ranges.setdefault(end[0], []).append(Bound(column, end[1]))
            elif self.is_declared_label(column) or (table.keyed and NOTE_HEADER.fullmatch(column.header)):
                bound.keep_as_label(column)
            elif table.keyed and not (column.header == "unit" and any(f.name in UNITS for f in bound.known)):
                raise self._unknown_key(column, document)
            else:
                bound.keep_as_label(column)
                bound.unknown.append(column)
        self._keep_best_name(bound)
        for each, columns in bound.fields.items():
            are_partial = (self.is_stated(one.column) or reads_as_gpu_hours(one.column.header) for one in columns)
            _refuse_two_columns(each, columns, table.keyed or any(are_partial), document)
        return bound

    def _end_of_range(self, column: Column, table: Table) -> tuple[str, Reading] | None:
        """A header such as MFU low, with figures under it. With no unit, it has that of the planned value."""
        found = _END_OF_RANGE.fullmatch(column.header)
        reading = found and self.read(f"{found[1]} {found[3] or ''}".strip())
        if not (found and reading and isinstance(reading.field, Number | Date | Moment)):
            return None
        planned = (each for other in table.columns if (each := self.read(other.header)) and each.field is reading.field)
        if reading.unit_size is None and not table.keyed:
            reading = next(planned, reading)
        has_figures = table.keyed or not column.cells["text"].count() or column.cells["text"].str.contains(r"\d").any()
        return (f"{reading.field.name}_{found[2].lower()}", reading) if has_figures else None

    def refuse_unused(self) -> None:
        for plain, (header, target) in self._stated.items():
            if plain not in self._met:
                offer = offer_nearest(header, self._met.values(), "Check its spelling.")
                option = shell_option("--column", f"{header}={target}")
                raise InputError(f"{option}: No column has the header {header}.{offer}")

    def _unknown_key(self, column: Column, document: Document) -> InputError:
        missed = self.vocabulary.near_miss(column.header)
        offer = f" Did you mean {missed.name}?" if missed else offer_nearest(column.header, _names(self.vocabulary))
        if NAME in self.vocabulary.fields:
            fix = f"A note of your own goes under labels, as in labels: {{{column.header}: …}}."
            fix = fix if column.where.startswith("line") else "`trainbudget catalog fields` lists the fields."
        else:
            fix = f"Those are {', '.join(_names(self.vocabulary))}."
        return document.error(f"{column.header} is not a field here.{offer} {fix}", column.where)

    def _keep_best_name(self, bound: BoundTable) -> None:
        """A sheet with both Run and Model is no mistake, and no figure rests on the choice."""
        names = bound.fields.get(NAME, [])
        if (
            len(names) > 1
            and not bound.table.keyed
            and len({_plain(each.column.header) for each in names}) == len(names)
        ):
            ranked = sorted(
                names,
                key=lambda b: (_plain(b.column.header) not in self._stated, self.vocabulary.rank(b.column.header)),
            )
            bound.fields[NAME] = ranked[:1]
            for other in ranked[1:]:
                bound.keep_as_label(other.column)


def with_label_offers(problems: pl.DataFrame, table: BoundTable) -> pl.DataFrame:
    """Adds to each error about a column's value that the column can be made a label."""
    message, is_error = pl.col("message"), pl.col("severity") == "error"
    faulty = set(problems.filter(is_error)["field"])
    if table.table.keyed or table.table.is_written:
        return problems
    for each, (bound, *_) in table.fields.items():
        if each.name in faulty:
            option = shell_option("--column", f"{bound.column.header}={LABEL}")
            is_own = (pl.col("field") == each.name) & pl.col("value").is_in(bound.column.cells["text"].implode())
            offer = pl.lit(f" If the whole column means something else, say {option}.")
            problems = problems.with_columns(message + pl.when(is_error & is_own).then(offer).otherwise(pl.lit("")))
    return problems


def _plain(header: str) -> str:
    return " ".join(header.casefold().split())


def _names(vocabulary: Vocabulary) -> list[str]:
    return [each.name for each in vocabulary.fields]


def _with_own_unit(reading: Reading, header: str) -> Reading:
    """A unit in the user's header beats the one in the field's name: Umfang (M) holds millions."""
    if not isinstance(reading.field, Number):
        return reading
    quantity = reading.field.quantity
    words, currency = spell(header)
    endings = ["".join(word for word in words[at:] if word != MONEY) for at in range(1, len(words))]
    candidates = ["".join(spell(remark)[0]) for remark in re.findall(r"[(\[](.*?)[)\]]", header)] + endings
    size = next((size for unit in candidates if quantity.knows(unit) and (size := quantity.size_of(unit))), None)
    return replace(
        reading,
        unit_size=size or reading.unit_size,
        unit_is_implied=not size and reading.unit_size == 1,
        currency=currency if quantity.is_money and currency else reading.currency,
    )


def _refuse_two_columns(each: Input, columns: list[Bound], may_share: bool, document: Document) -> None:
    """may_share: two columns are fine so long as no record fills both."""
    for a, b in combinations((one.column for one in columns), 2):
        if may_share and not (a.cells["text"].is_not_null() & b.cells["text"].is_not_null()).any():
            continue
        is_same = _plain(a.header) == _plain(b.header)
        as_label = shell_option("--column", f"{a.header}={LABEL}")
        fix = "Rename one, or take it out." if is_same else f"Take one out, or say {as_label}."
        raise document.error(f"{a.header} ({a.where}) and {b.header} both give {each.name}. {fix}", b.where)
