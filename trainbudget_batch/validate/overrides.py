"""Reads the values of --set."""

import operator
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest, readable
from trainbudget_batch.formula.tree import Node
from trainbudget_batch.load.cells import PLACE, Kind, cells_at, plain_number
from trainbudget_batch.load.document import Column, Document, Table
from trainbudget_batch.load.grid_sheet import is_run_together
from trainbudget_batch.load.headers import SCENARIO_HEADERS, Reading
from trainbudget_batch.model import units
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.hardware import GPU_COUNT, NODES
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.workload import RUNS
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.binding import Bound, BoundTable
from trainbudget_batch.validate.numbers import DecimalMark, read_numbers
from trainbudget_batch.validate.quotes import read_fields
from trainbudget_batch.validate.values import CellReader

_OPERATIONS = {"*": operator.mul, "/": operator.truediv, "+": operator.add, "-": operator.sub}
_RELATIVE = re.compile(r"([^=]*?)\s*=?\s*([*/+-])\s*=+(.*)", re.DOTALL)
_STRAY_SIGN = re.compile(r"[*+^~!<>?|&:;=@×÷−\\]|^[^\w$€£#%(]|[^\w$€£#%)\]]$")
_FORMS = "Write FIELD=VALUE, or one of *=, /=, += and -=."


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
    """The field's unit, in that of the amount."""

    @property
    def adds(self) -> bool:
        return self.sign in "+-"

    def applied_to(self, value: pl.Expr) -> pl.Expr:
        changed: pl.Expr = _OPERATIONS[self.sign](value, self.amount)
        return changed.round_sig_figs(15)


def parse_overrides(given: Mapping[str, object]) -> tuple[list[Bound], list[Change]]:
    """A relative one is {"tokens_b*": 2}, as the command line splits it, {"tokens_b*=": 2} or {"tokens_b": "*=2"}."""
    values, changes, seen = [], [], set()
    for name, value in given.items():
        if isinstance(value, Collection) and not isinstance(value, str):
            raise InputError(f"--set {name}: Give one value, not a {type(value).__name__}. Several go under grid.")
        text = "" if value is None else readable(str(value)).strip()
        relative = _RELATIVE.fullmatch(whole := f"{name.strip()}={text}")
        reading = _reading(relative[1] if relative else name.strip(), whole)
        if reading.field in seen:
            raise InputError(f"--set {name}: {reading.field.name} is set twice. Keep one.")
        seen.add(reading.field)
        if relative:
            changes.append(_change(reading, relative[2], relative[3].strip()))
        elif isinstance(reading.field, Number) and re.match(r"[*/+=×÷^<>]", text):
            raise InputError(f"--set {whole}: The value starts with a stray sign. {_FORMS}")
        else:
            values.append(Bound(Column(name, "--set", cells_at("--set", [text or None])), reading))
    return values, changes


def is_relative(name: str, value: object) -> bool:
    return bool(_RELATIVE.fullmatch(f"{name.strip()}={str(value).strip()}"))


def _reading(name: str, whole: str) -> Reading:
    reading = SCENARIO_HEADERS.read(name)
    if _STRAY_SIGN.search(name) or (reading and name.endswith("%") and reading.field.unit != "%"):
        raise InputError(f"--set {whole}: The name has a stray sign. {_FORMS}")
    if reading is None:
        offer = offer_nearest(name, [each.name for each in INPUTS], "`trainbudget catalog fields` lists them.")
        raise InputError(f"--set {whole}: {name} is no input.{offer}")
    return reading


def _change(reading: Reading, sign: str, amount: str) -> Change:
    field, text = reading.field, f"--set {reading.field.name}{sign}={amount}"
    if not isinstance(field, Number):
        raise InputError(f"{text}: {field.name} is no number, so give it a value with =.")
    # +=10% adds ten points to a percentage, and a tenth to anything else.
    is_share = amount.endswith("%") and (sign in "*/" or field.unit != "%")
    quantity = units.PERCENT if is_share else units.PLAIN if sign in "*/" else field.quantity
    size = reading.unit_size if quantity is field.quantity else 1
    numbers, currencies = read_numbers(cells_at("--set", [amount or "none"]), quantity, size, DecimalMark.POINT)
    value = numbers["value"][0]
    if value is None or (sign == "/" and not value):
        example = "0.8 or 80%" if sign in "*/" else "a number with its unit, or 10%"
        raise InputError(f"{text}: The amount is no clear number{' other than 0' * (sign == '/')}. Write {example}.")
    if is_share:
        sign, value = (sign, value / 100) if sign in "*/" else ("*", _OPERATIONS[sign](100, value) / 100)
    return Change(text, field, sign, value, next(iter(currencies), reading.currency) if sign in "+-" else None)


def number_cells(field: Input, values: pl.Series) -> pl.DataFrame:
    """Values in the field's own unit, as CellReader would give them had they been typed."""
    cells = cells_at("--set", [None])[pl.zeros(len(values), pl.UInt32, eager=True)]
    cells = cells.with_columns(text=plain_number(pl.lit(values)), kind=pl.lit(Kind.NUMBER.value, pl.UInt8))
    bound = Bound(Column(field.name, "--set", cells), Reading(field, 1))
    return CellReader(Document("--set", separator=","), [bound]).read([bound])


def _is_factor(text: str, field: Input) -> bool:
    """As in gpu_count=2x. Of a ratio, such as tokens_per_parameter=20x, that is the value."""
    return field in (GPU_COUNT, NODES, RUNS) and bool(re.fullmatch(r"[\d.]+ ?[x×]", text))


def read_overrides(overrides: list[Bound], reader: CellReader, document: Document) -> dict[Input, pl.DataFrame]:
    """The command line has its own notation, whatever the file's is."""
    own_reader = CellReader(Document(document.name, separator=","), overrides)
    own_reader.tables, own_reader.currencies = reader.tables, reader.currencies
    read: dict[Input, pl.DataFrame] = {}
    for bound in overrides:
        table = Table([bound.column], bound.column.cells.select(PLACE.names()))
        for field, cell in read_fields(BoundTable(table, {bound.reading.field: [bound]}, INPUTS), own_reader).items():
            read[field] = cell
            if cell["fault"][0]:
                raise InputError(f"--set {bound.column.header}={cell['text'][0]}: {cell['fault'][0]}")
            if (text := cell["text"][0]) and (is_run_together(text, field) or _is_factor(text, field)):
                message = (
                    f"--set {bound.column.header}={text} is read as the one value {cell['value'][0]:,g}. "
                    "Several values go under grid, and *= multiplies."
                )
                document.problems.append(problem("warning", message, where="--set", field=field.name, value=text))
    return read
