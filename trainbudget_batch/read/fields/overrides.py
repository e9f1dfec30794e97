"""Reads the text of --set."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest, readable
from trainbudget_batch.formula.tree import Node, Term, first_of, when
from trainbudget_batch.model import units
from trainbudget_batch.model.defaults import has_value
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import (
    CENTRE,
    GIVEN_BY_CENTRE,
    GPU,
    GPU_COUNT,
    GPU_MEMORY_GB,
    NODES,
    PEAK_TFLOPS,
)
from trainbudget_batch.model.registry import INPUTS, cleared_by
from trainbudget_batch.model.speed.compute import EFFECTIVE_TFLOPS, SPEED_SHARE
from trainbudget_batch.model.spelling import SIGNS, suits_currency
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.model.work.workload import RUNS
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.numbers import DecimalMark, read_numbers
from trainbudget_batch.read.fields.quotes import read_fields
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.cells import PLACE, Kind, cells_at, plain_number
from trainbudget_batch.read.files.document import Column, Document, Table
from trainbudget_batch.read.files.grid_sheet import is_run_together
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, Reading, Vocabulary

_OPERATIONS = {"*": operator.mul, "/": operator.truediv, "+": operator.add, "-": operator.sub}
_RELATIVE = re.compile(r"([^=]*?)\s*=?\s*([*/+-])\s*=+(.*)", re.DOTALL)
_STRAY_SIGN = re.compile(rf"[*+^~!<>?|&:;=@×÷−\\]|^[^\w{SIGNS}#%(]|[^\w{SIGNS}#%)\]]$")
_FORMS = "Write FIELD=VALUE, or one of *=, /=, += and -=."
_FIELD_NAMES = {each.name for fields in (INPUTS, *(spec.columns for spec in TABLES.values())) for each in fields}
NamedOverrides = dict[str, dict[str, object]]
"""The overrides of each named row."""


def value_to_change(field: Input) -> Node:
    """A typed speed is scaled with the GPU count, so a change starts from the speed before that."""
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
        changed: pl.Expr = _OPERATIONS[self.sign](value, self.amount)
        return changed.round_sig_figs(15)

    def formula(self, amount: Term = None) -> Node:
        """A scenario's new value. `amount` takes the place of the typed one, and may be a column of them."""
        field, operation = self.field, _OPERATIONS[self.sign]
        amount, size = self.amount if amount is None else amount, 1 / field.rate if self.size is None else self.size
        start = value_to_change(field) if self.start is None else self.start
        worked_out = operation(first_of(start, 0) if self.counts_blank_as_zero else start, amount) * size
        step: Any = amount
        return when(has_value(field), operation(field.typed, step * size if self.adds else step), worked_out)

    def check_currency(self, currency: str) -> None:
        if not suits_currency(self.currency, currency):
            raise InputError(f"{self.text}: The file is in {currency}. Give the amount in {currency}.")


@dataclass(frozen=True)
class Overrides:
    """What --set says of all scenarios, or of one row."""

    cells: dict[Input, pl.DataFrame]
    changes: list[Change]

    @property
    def fields(self) -> list[Input]:
        return [*self.cells, *(change.field for change in self.changes)]

    def replaced_by(self, field: Input) -> set[Input]:
        """The other ways to say what this field says, unless --set gives those too. A blank replaces nothing."""
        if field not in self.cells:
            return cleared_by(field) - {change.field for change in self.changes}
        if not self.cells[field]["text"].count():
            return set()
        # The typed peak and memory were those of the GPU that is replaced.
        is_other_card = field is GPU and self.cells[GPU]["value"][0] in catalog.accelerators()["name"]
        replaced: set[Input] = {PEAK_TFLOPS, GPU_MEMORY_GB} if is_other_card else cleared_by(field)
        return (set(GIVEN_BY_CENTRE) if field is CENTRE else replaced) - self.cells.keys()


def field_name(key: str) -> str:
    """The key of an override, without its sign."""
    return key.rstrip("*/+-= ")


def split_overrides(given: Mapping[str, object]) -> tuple[dict[str, object], NamedOverrides]:
    """The overrides for every scenario, and those of the form NAME.FIELD."""
    for_all: dict[str, object] = {}
    named: NamedOverrides = {}
    for whole, value in given.items():
        name, _, key = whole.rpartition(".")
        if name and field_name(key) in _FIELD_NAMES:
            named.setdefault(name, {})[key] = value
        else:
            for_all[whole] = value
    return for_all, named


def with_what_if(given: Mapping[str, object], what_if: Mapping[str, object]) -> dict[str, object]:
    """The overrides of a diff's new side. Refused where one would undo or hide the other."""
    for key, value in what_if.items():
        if key in given and is_relative(key, value):
            raise InputError(f"--what-if {key}={value}: --set changes that field too. Keep one.")
    asked = filter(None, (SCENARIO_HEADERS.field_of(field_name(key)) for key in split_overrides(what_if)[0]))
    reached = {each.name for field in asked for each in (field, *cleared_by(field))}
    for name, own in split_overrides(given)[1].items():
        for key, value in own.items():
            if key in reached and not is_relative(key, value) and f"{name}.{key}" not in what_if:
                raise InputError(f"--set {name}.{key} overrides --what-if for {name}. Type that value in the file.")
    return {**given, **what_if}


def is_relative(name: str, value: object) -> bool:
    return bool(_RELATIVE.fullmatch(f"{name.strip()}={str(value).strip()}"))


def read_overrides(
    given: Mapping[str, object],
    reader: CellReader,
    document: Document,
    vocabulary: Vocabulary = SCENARIO_HEADERS,
    row: str = "",
) -> Overrides:
    """A relative one is {"tokens_b*": 2}, as the command line splits it, {"tokens_b*=": 2} or {"tokens_b": "*=2"}."""
    values, changes, seen = [], [], set()
    option = f"--set {row}." if row else "--set "
    for name, value in given.items():
        if isinstance(value, Collection) and not isinstance(value, str):
            raise InputError(f"{option}{name}: Give one value, not a {type(value).__name__}. Several go under grid.")
        text = "" if value is None else readable(str(value)).strip()
        relative = _RELATIVE.fullmatch(whole := f"{name.strip()}={text}")
        reading = _reading(relative[1] if relative else name.strip(), option + whole, vocabulary)
        if reading.field in seen:
            raise InputError(f"{option}{name}: {reading.field.name} is set twice. Keep one.")
        seen.add(reading.field)
        if relative:
            changes.append(_change(reading, relative[2], relative[3].strip(), option))
        elif isinstance(reading.field, Number) and re.match(r"[*/+=×÷^<>]", text):
            raise InputError(f"{option}{whole}: The value starts with a stray sign. {_FORMS}")
        else:
            values.append(Bound(Column(name, "--set", cells_at("--set", [text or None])), reading))
    return Overrides(_read_values(values, reader, document, vocabulary, option), changes)


def _reading(name: str, whole: str, vocabulary: Vocabulary) -> Reading:
    reading = vocabulary.read(name)
    if _STRAY_SIGN.search(name) or (reading and name.endswith("%") and reading.field.unit != "%"):
        raise InputError(f"{whole}: The name has a stray sign. {_FORMS}")
    if name == "start_date" and vocabulary is SCENARIO_HEADERS:
        raise InputError(f"{whole}: start_date is a setting of the file. For the start of a row, set earliest_date.")
    if reading is None:
        row, _, field = name.rpartition(".")
        known = sorted(_FIELD_NAMES) if row else [each.name for each in INPUTS]
        offer = offer_nearest(field, known, "`trainbudget catalog fields` lists them.")
        raise InputError(f"{whole}: {field} is no input.{offer}")
    return reading


def _change(reading: Reading, sign: str, amount: str, option: str) -> Change:
    field, text = reading.field, f"{option}{reading.field.name}{sign}={amount}"
    if not isinstance(field, Number):
        raise InputError(f"{text}: {field.name} is not a number, so give it a value with =.")
    # +=10% adds ten points to a percentage, and a tenth to anything else.
    is_share = amount.endswith("%") and (sign in "*/" or field.unit != "%")
    quantity = units.PERCENT if is_share else units.PLAIN if sign in "*/" else field.quantity
    size = reading.unit_size if quantity is field.quantity else 1
    numbers = read_numbers(cells_at("--set", [amount or "none"]), quantity, size, DecimalMark.POINT)
    value = numbers["value"][0]
    if value is None or (sign == "/" and not value):
        example = "0.8 or 80%" if sign in "*/" else "a number with its unit, or 10%"
        raise InputError(f"{text}: The amount is no clear number{' other than 0' * (sign == '/')}. Write {example}.")
    if is_share:
        sign, value = (sign, value / 100) if sign in "*/" else ("*", _OPERATIONS[sign](100, value) / 100)
    return Change(text, field, sign, value, numbers["currency"][0] or reading.currency if sign in "+-" else None)


def number_cells(field: Input, values: pl.Series) -> pl.DataFrame:
    """Values in the field's own unit, as CellReader would give them had they been typed."""
    cells = cells_at("--set", [None])[pl.zeros(len(values), pl.UInt32, eager=True)]
    cells = cells.with_columns(text=plain_number(pl.lit(values)), kind=pl.lit(Kind.NUMBER.value, pl.UInt8))
    bound = Bound(Column(field.name, "--set", cells), Reading(field, 1))
    return CellReader(Document("--set", separator=","), [bound]).read([bound])


def _is_factor(text: str, field: Input) -> bool:
    """As in gpu_count=2x. Of a ratio, such as tokens_per_parameter=20x, that is the value."""
    return field in (GPU_COUNT, NODES, RUNS) and bool(re.fullmatch(r"[\d.]+ ?[x×]", text))


def _read_values(
    values: list[Bound], reader: CellReader, document: Document, vocabulary: Vocabulary, option: str
) -> dict[Input, pl.DataFrame]:
    """The command line has its own notation, whatever the file's is."""
    own_reader = CellReader(Document(document.name, separator=","), values)
    own_reader.tables, own_reader.amounts = reader.tables, reader.amounts
    read: dict[Input, pl.DataFrame] = {}
    for bound in values:
        table = Table([bound.column], bound.column.cells.select(PLACE.names()))
        cells = read_fields(BoundTable(table, {bound.reading.field: [bound]}, vocabulary.fields), own_reader)
        for field, cell in cells.items():
            read[field], text = cell, cell["text"][0]
            if cell["fault"][0]:
                raise InputError(f"{option}{bound.column.header}={text}: {cell['fault'][0]}")
            if text and (is_run_together(text, field) or _is_factor(text, field)):
                message = (
                    f"{option}{bound.column.header}={text} is read as the one value {cell['value'][0]:,g}. "
                    "Several values go under grid, and *= multiplies."
                )
                document.problems.append(problem("warning", message, where="--set", field=field.name, value=text))
    return read
