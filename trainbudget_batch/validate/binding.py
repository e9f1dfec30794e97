"""Decides which column of a table is which field, and which are labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.load.document import Column, Document, Table
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.headers import HISTORY_HEADERS, LABEL_SUFFIX, Reading, Vocabulary
from trainbudget_batch.model.spelling import MONEY, spell
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.model.written import is_result_header, is_written_table


@dataclass(frozen=True)
class Bound:
    column: Column
    reading: Reading


@dataclass
class BoundTable:
    table: Table
    fields: dict[Input, list[Bound]] = field(default_factory=dict)
    """Records of YAML may spell one field in several ways, each a column."""
    labels: dict[str, Column] = field(default_factory=dict)
    unknown: list[Column] = field(default_factory=list)
    """Labels that nobody declared to be labels."""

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
            if target.strip().lower() != "label" and not HISTORY_HEADERS.read(target):
                offer = offer_nearest(target, _names(vocabulary), "`trainbudget catalog fields` lists them.")
                raise InputError(f'--column "{header}={target}": {target} is no field.{offer}')

    def with_vocabulary(self, vocabulary: Vocabulary) -> "Headers":
        other = Headers(vocabulary)
        other._stated, other._met = self._stated, self._met
        return other

    def read(self, header: str) -> Reading | None:
        if _plain(header) not in self._stated:
            return None if header.endswith(LABEL_SUFFIX) else self.vocabulary.read(header)
        reading = self.vocabulary.read(self._stated[_plain(header)][1])
        return reading and _with_own_unit(reading, header)

    def field_of(self, header: str) -> Input | None:
        reading = self.read(header)
        return reading.field if reading else None

    def bind(self, table: Table, document: Document) -> BoundTable:
        bound = BoundTable(table)
        is_written = is_written_table(column.header for column in table.columns)
        for column in table.columns:
            is_stated = _plain(column.header) in self._stated
            self._met[_plain(column.header)] = column.header
            if reading := None if column.is_label and (table.keyed or not is_stated) else self.read(column.header):
                bound.fields.setdefault(reading.field, []).append(Bound(column, reading))
            elif column.is_label or is_stated or column.header.endswith(LABEL_SUFFIX):
                bound.keep_as_label(column)
            elif table.keyed:
                raise self._unknown_key(column, document)
            elif not (is_written and is_result_header(column.header)):
                bound.keep_as_label(column)
                bound.unknown.append(column)
        self._keep_best_name(bound)
        _keep_words_as_labels(bound)
        for each, columns in bound.fields.items():
            _refuse_two_columns(each, columns, table, document)
        return bound

    def refuse_near_misses(self, table: BoundTable, document: Document, given: set[Input]) -> None:
        """`given` are the fields that this table, the grid or --set has. A default would only hide the slip."""
        for column in table.unknown:
            missed = self.vocabulary.near_miss(column.header)
            if missed and missed not in given and not is_result_header(column.header):
                raise document.error(
                    f"The header {column.header} is close to the field {missed.name}. Rename it, or say what it is: "
                    f'--column "{column.header}={missed.name}" or --column "{column.header}=label".',
                    column.where,
                )

    def refuse_unused(self) -> None:
        for plain, (header, target) in self._stated.items():
            if plain not in self._met:
                offer = offer_nearest(header, self._met.values(), "Check its spelling.")
                raise InputError(f'--column "{header}={target}": No column has the header {header}.{offer}')

    def _unknown_key(self, column: Column, document: Document) -> InputError:
        missed = self.vocabulary.near_miss(column.header)
        offer = f" Did you mean {missed.name}?" if missed else offer_nearest(column.header, _names(self.vocabulary))
        if NAME in self.vocabulary.fields:
            mend = f"A note of your own goes under labels, as in labels: {{{column.header}: …}}."
            mend = mend if column.where.startswith("line") else "`trainbudget catalog fields` lists the fields."
        else:
            mend = f"Those are {', '.join(_names(self.vocabulary))}."
        return document.error(f"{column.header} is no field here.{offer} {mend}", column.where)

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


def _keep_words_as_labels(bound: BoundTable) -> None:
    """Size: small beside Params: 7B is no second column of parameters."""
    for each, columns in bound.fields.items():
        if len(columns) > 1 and isinstance(each, Number) and not bound.table.keyed:
            wordy = [
                one.reading.unit_size is None and one.column.cells["text"].str.contains(r"^\pL[\pL -]*$").all()
                for one in columns
            ]
            if not all(wordy) and each.keyword is None:
                bound.fields[each] = [one for one, is_wordy in zip(columns, wordy, strict=True) if not is_wordy]
                for one in compress(columns, wordy):
                    bound.keep_as_label(one.column)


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
        currency=currency if quantity.is_money and currency else reading.currency,
    )


def _refuse_two_columns(each: Input, columns: list[Bound], table: Table, document: Document) -> None:
    for at, second in enumerate(columns):
        for first in columns[:at]:
            a, b = first.column, second.column
            if not table.keyed:
                mend = f'Take one out, or keep it as text with --column "{a.header}=label".'
                mend = "Rename one, or take it out." if _plain(a.header) == _plain(b.header) else mend
                raise document.error(
                    f"The columns {a.header} ({a.where}) and {b.header} both give {each.name}. {mend}", b.where
                )
            if (a.cells["text"].is_not_null() & b.cells["text"].is_not_null()).any():
                raise document.error(f"{a.header} ({a.where}) and {b.header} both give {each.name}. Keep one.", b.where)
