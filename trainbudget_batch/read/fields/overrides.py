"""Reads the text of --set."""

import operator
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest, readable
from trainbudget_batch.formula.tree import Node, Term, first_of, when
from trainbudget_batch.model import units
from trainbudget_batch.model.defaults import has_value, reaches_row
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus import catalog, hardware
from trainbudget_batch.model.registry import INPUTS, cleared_by
from trainbudget_batch.model.speed.compute import EFFECTIVE_TFLOPS, SECONDS_PER_STEP, SPEED_SHARE
from trainbudget_batch.model.spelling import SIGNS
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.model.work.progress import PACE_BY_HOURS
from trainbudget_batch.model.work.workload import DATASET_TOKENS_B, EPOCHS, EXAMPLES, RUNS
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.numbers import DecimalMark, read_numbers
from trainbudget_batch.read.fields.quotes import read_fields
from trainbudget_batch.read.fields.values import CellReader, Cells, lone_reader
from trainbudget_batch.read.files.cells import cells_at
from trainbudget_batch.read.files.document import Column, Table
from trainbudget_batch.read.files.grid_sheet import is_run_together
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, Reading, Vocabulary, table_headers

_OPERATIONS = {"*": operator.mul, "/": operator.truediv, "+": operator.add, "-": operator.sub}
_RELATIVE = re.compile(r"([^=]*?)\s*=?\s*([*/+-])\s*=+\s*(.*)", re.DOTALL)
_STRAY_SIGN = re.compile(rf"[*+^~!<>?|&:;=@×÷−\\]|^[^\w{SIGNS}#%(]|[^\w{SIGNS}#%)\]]$")
_FIELD_NAMES = {each.name for fields in (INPUTS, *(spec.columns for spec in TABLES.values())) for each in fields}


@dataclass(frozen=True)
class Override:
    """One --set, as it was typed."""

    key: str
    row: str
    """The name before the dot. It is empty in an override for every scenario."""
    name: str
    sign: str
    """Of a relative change. It is empty in a plain value."""
    text: str

    def __str__(self) -> str:
        return f"--set {self.row and f'{self.row}.'}{self.name}{self.sign}={self.text}"


def parse_overrides(given: Mapping[str, object]) -> Iterator[Override]:
    """A relative one is {"tokens_b*": 2}, as the command line splits it, {"tokens_b*=": 2} or {"tokens_b": "*=2"}."""
    for key, value in given.items():
        if isinstance(value, Collection) and not isinstance(value, str):
            raise InputError(f"--set {key}: Give one value, not a {type(value).__name__}. Several go under grid.")
        row, _, name = key.rpartition(".")
        row, name = (row, name) if row and _is_header(field_name(name)) else ("", key.strip())
        text = "" if value is None else readable(str(value)).strip()
        relative = _RELATIVE.fullmatch(f"{name}={text}")
        yield Override(key, row, *(relative.groups() if relative else (name, "", text)))


def _is_header(text: str) -> bool:
    """Of a scenario or of any table. After a space, the dot ended a word, as in No. GPUs."""
    vocabularies = chain([SCENARIO_HEADERS], map(table_headers, TABLES))
    return not text.startswith(" ") and any(each.read(text) for each in vocabularies)


def field_name(key: str) -> str:
    """The key of an override, without its sign."""
    return key.rstrip("*/+-= ")


def is_relative(key: str, value: object) -> bool:
    return bool(_RELATIVE.fullmatch(f"{key.strip()}={str(value).strip()}"))


def by_row(overrides: Iterable[Override]) -> dict[str, list[Override]]:
    found: dict[str, list[Override]] = {}
    for each in overrides:
        found.setdefault(each.row, []).append(each)
    return found


def with_what_if(given: Mapping[str, object], what_if: Mapping[str, object]) -> dict[str, object]:
    """The overrides of a diff's new side. Refused where one would undo or hide the other."""
    values = [each for each in parse_overrides(given) if each.row and not each.sign and each.key not in what_if]
    for asked in parse_overrides(what_if):
        if asked.sign and asked.key in given:
            raise InputError(f"--what-if {asked.key}={what_if[asked.key]}: --set changes that field too. Keep one.")
        field = None if asked.row else SCENARIO_HEADERS.field_of(asked.name)
        for each in values:
            if field and SCENARIO_HEADERS.field_of(each.name) in (field, *cleared_by(field)):
                raise InputError(f"--set {each.key} overrides --what-if for {each.row}. Type that value in the file.")
    return {**given, **what_if}


def value_to_change(field: Input) -> Node:
    if field is SECONDS_PER_STEP:
        # It sets a running row's pace, so a change starts from the pace so far.
        return first_of(field.typed, field * PACE_BY_HOURS, field)
    # A typed speed is scaled with the GPU count, so a change starts from the speed before that.
    return field / SPEED_SHARE if field is EFFECTIVE_TFLOPS else field


@dataclass(frozen=True)
class Change:
    """A relative override, such as price_per_gpu_hour*=0.8."""

    text: str
    field: Number
    sign: str
    amount: float
    currency: str | None
    start: Node | None = None
    """The value to change, where that is not the field's own, in the unit of the amount."""
    size: Node | None = None
    """The typed figure's unit and currency, in those of the amount."""
    pool: str | None = None
    """The one pool whose price it changes."""

    @property
    def adds(self) -> bool:
        return self.sign in "+-"

    @property
    def counts_blank_as_zero(self) -> bool:
        """No discount or contingency is one of 0 %."""
        return self.adds and self.field.low == 0 and self.field.unit == "%"

    def applied_to(self, value: pl.Expr) -> pl.Expr:
        """The sign = gives the amount itself, wherever there is a value."""
        changed: pl.Expr = 0 * value + self.amount if self.sign == "=" else _OPERATIONS[self.sign](value, self.amount)
        return changed.round_sig_figs(15)

    def formula(self, amount: Term = None) -> Node:
        """A scenario's new value. `amount` takes the place of the typed one, and may be a column of them."""
        field, operation = self.field, _OPERATIONS[self.sign]
        step: Any = self.amount if amount is None else amount
        size = 1 / field.rate if self.size is None else self.size
        start = value_to_change(field) if self.start is None else self.start
        start = when(reaches_row(field), first_of(start, 0) if self.counts_blank_as_zero else start)
        worked_out = operation(start, step) * size
        return when(has_value(field), operation(field.typed, step * size if self.adds else step), worked_out)


@dataclass(frozen=True)
class Overrides:
    """What --set says of all scenarios, or of one row."""

    cells: Cells
    changes: list[Change]

    @property
    def fields(self) -> list[Input]:
        return [*self.cells, *(change.field for change in self.changes)]

    def replaced_by(self, field: Input) -> set[Input]:
        """The other ways to say what this field says, unless --set gives those too. A blank replaces nothing."""
        if field not in self.cells:
            # A changed count of tokens is that of all epochs.
            epochs = {EPOCHS} if DATASET_TOKENS_B in cleared_by(field) and field is not EXAMPLES else set()
            return (cleared_by(field) | epochs) - {change.field for change in self.changes}
        replaced = set(hardware.GIVEN_BY_CENTRE) if field is hardware.CENTRE else cleared_by(field)
        if field is hardware.GPU and self.cells[field]["value"][0] in catalog.accelerators()["name"]:
            # The typed peak and memory were those of the GPU that is replaced.
            replaced = {hardware.PEAK_TFLOPS, hardware.GPU_MEMORY_GB}
        return replaced - self.cells.keys() if self.cells[field]["text"].count() else set()


def read_overrides(
    given: Iterable[Override], reader: CellReader, vocabulary: Vocabulary = SCENARIO_HEADERS
) -> Overrides:
    found, seen = Overrides({}, []), set()
    for each in given:
        reading = _reading(each, vocabulary)
        if reading.field in seen:
            raise InputError(f"{each}: {reading.field.name} is set twice. Keep one.")
        seen.add(reading.field)
        if each.sign:
            found.changes.append(_change(each, reading))
        else:
            found.cells.update(_value(each, reading, reader, vocabulary))
    return found


def _reading(given: Override, vocabulary: Vocabulary) -> Reading:
    name, reading = given.name, vocabulary.read(given.name)
    field = reading.field if reading else None
    in_value = not given.sign and isinstance(field, Number) and re.match(r"[*/+=×÷^<>]", given.text)
    if in_value or _STRAY_SIGN.search(name) or (field and name.endswith("%") and field.unit != "%"):
        raise InputError(f"{given}: This has a stray sign. Write FIELD=VALUE, or one of *=, /=, += and -=.")
    if name == "start_date" and vocabulary is SCENARIO_HEADERS:
        raise InputError(f"{given}: start_date is a setting of the file. For the start of a row, set earliest_date.")
    if reading is None:
        row, _, name = name.rpartition(".")
        known = sorted(_FIELD_NAMES) if row else [each.name for each in INPUTS]
        offer = offer_nearest(name, known, "`trainbudget catalog fields` lists them.")
        raise InputError(f"{given}: {name} is not an input.{offer}")
    return reading


def _change(given: Override, reading: Reading) -> Change:
    field, sign, scales = reading.field, given.sign, given.sign in "*/"
    if not isinstance(field, Number):
        raise InputError(f"{given}: {field.name} is not a number, so give it a value with =.")
    # +=10% adds ten points to a percentage, and a tenth to anything else.
    is_share = given.text.endswith("%") and (scales or field.unit != "%")
    quantity = units.PERCENT if is_share else units.PLAIN if scales else field.quantity
    size = reading.unit_size if quantity is field.quantity else 1
    value, _, currency = read_numbers(cells_at("--set", [given.text]), quantity, size, DecimalMark.POINT).row(0)
    if value is None or (sign == "/" and not value):
        example = "0.8 or 80%, other than 0" if scales else "a number with its unit, or 10%"
        raise InputError(f"{given}: The amount is not a clear number. Write {example}.")
    if is_share:
        sign, value = (sign, value / 100) if scales else ("*", _OPERATIONS[sign](100, value) / 100)
    return Change(str(given), field, sign, value, currency or reading.currency if sign in "+-" else None)


def _value(given: Override, reading: Reading, reader: CellReader, vocabulary: Vocabulary) -> Cells:
    bound = Bound(Column(given.name, "--set", cells_at("--set", [given.text or None])), reading)
    table = BoundTable(Table([bound.column], bound.column.cells), vocabulary, {reading.field: [bound]})
    found = read_fields(table, replace(lone_reader([bound], reader.tables), amounts=reader.amounts))
    for field, cell in found.items():
        if cell["fault"][0]:
            raise InputError(f"{given}: {cell['fault'][0]}")
        # Of a ratio, as in tokens_per_parameter=20x, such a factor is the value.
        is_factor = field in (*hardware.COUNT.members, RUNS) and re.fullmatch(r"[\d.]+ ?[x×]", given.text)
        if is_factor or is_run_together(given.text, field):
            value = cell["value"][0]
            message = f"{given} is read as the one value {value:,g}. Several values go under grid, and *= multiplies."
            reader.document.warn(message, "--set", field=field.name)
    return found
