"""What a topic declares: inputs, results, the rules across them, and assumptions.

A field's name ends in its unit, as in `storage_gb`. So its label, unit, display and usual range follow from its name,
and a declaration states only those that differ.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from functools import cached_property, partial
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula import tree
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import (
    NULLS,
    Const,
    Lookup,
    Node,
    Type,
    Variable,
    absolute,
    first_of,
    given,
    missing,
    when,
)
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.spelling import CURRENCY_WORDS, compact
from trainbudget_batch.model.units import JUST_ABOVE_ZERO

_DERIVED: Any = None
"""The default of an attribute that follows from the others."""
_RESULT_UNITS = {"percent": "%", "b": "B", "gb": "GB", "tflops": "TFLOP/s", "kwh": "kWh", "seconds": "s"}
_RESULT_DISPLAYS = {"cost": Display.MONEY, "flops": Display.FLOPS, "gpus": Display.WHOLE, "nodes": Display.WHOLE}


def _in_words(name: str) -> str:
    """`price_per_gpu_hour` is "Price per GPU-hour"."""
    words = re.sub("(gpu|node|gb)_(hour|month)", r"\1-\2", name).replace("_", " ")
    return re.sub("gpu|flop|mfu|ffn|kv|gb|^.", lambda letters: letters[0].upper(), words)


@dataclass(init=False, eq=False, repr=False)
class Field(Variable):
    """A variable that people see, with what they need to read it."""

    name: str
    meaning: str
    _: KW_ONLY
    topic: Topic = field(default_factory=lambda: Topic.TABLES)
    label: str = _DERIVED
    unit: str = _DERIVED
    display: Display = _DERIVED
    reads_as_result: bool = False
    """People see it among the results."""
    shown_with: tuple[Input, ...] = ()
    """It is always calculated, but people see it only in a file that has one of these inputs."""

    def _define(self, definition: Node, unit: str, display: Display) -> None:
        super().__init__(self.name, definition.type, definition)
        self.unit = unit if self.unit is None else self.unit
        self.display = {Type.TEXT: Display.TEXT, Type.FLAG: Display.FLAG}.get(self.type, self.display or display)
        if not self.label:
            self.label = _in_words(self.key.rsplit("_", 1)[0] if self.unit else self.key)

    @property
    def key(self) -> str:
        """Its name in outputs. A column of a side table is `capacity.gpu_hours` inside and `gpu_hours` outside."""
        return self.name.rpartition(".")[2]

    def header(self, currency: str = "") -> str:
        unit = currency if self.display.is_money and currency.lower() in CURRENCY_WORDS else self.unit
        return f"{self.label} ({unit})" if unit else self.label


@dataclass(eq=False, repr=False)
class Result(Field):
    """A figure that is worked out, and is a column of the results."""

    formula: Node
    _: KW_ONLY
    summed: Literal["all", "any"] | None = None
    """Whether a plan's total needs the figure of all rows, or adds up any that there are."""
    is_headline: bool = False
    """Where another result is the same figure, people see this one."""

    def __post_init__(self) -> None:
        words = self.key.split("_")
        display = next((_RESULT_DISPLAYS[word] for word in words if word in _RESULT_DISPLAYS), Display.AMOUNT)
        self._define(self.formula, _RESULT_UNITS.get(words[-1], ""), display)
        self.reads_as_result = not isinstance(self, Step)
        self.rank = self.reads_as_result + self.is_headline


class Step(Result):
    """A figure on the way to others. It shows in the working, and is no column of the results."""


@dataclass(init=False, eq=False, repr=False, kw_only=True)
class Input(Field):
    """As a formula, an input is the value used. `typed` is what the file says, which may be nothing."""

    aliases: str = ""
    """What else its column may be called, separated by |."""
    naming: str = _DERIVED
    """How a value reads in a generated name, as in "{} GPUs"."""
    default: float | str | None = None
    assumed: float | str | None = None
    """What its formula takes for a blank. Unlike a default, outputs list it among the assumptions."""
    keyword: str | None = None
    """A word that may stand in place of a number."""
    fallback: str | None = None
    """What happens after a bad value, which is then only a warning."""
    typed_label: str = ""
    """Makes it a result that may also be typed. In a written table, a column under its name or label is the result,
    so a workbook's typed column has this label instead."""

    type = Type.TEXT
    accepts = "text"

    def __post_init__(self) -> None:
        self.typed = Variable(f"typed.{self.name}", self.type)
        self.absent = Variable(f"absent.{self.name}", Type.FLAG)
        self.says_keyword = Variable(f"keyword.{self.name}", Type.FLAG)
        self.is_bad = Variable(f"bad.{self.name}", Type.FLAG)
        self.is_default = Variable(f"default.{self.name}", Type.FLAG)
        self.own: Node = self.typed
        """The typed value, and for money that value in the file's currency."""
        self.currency: Currency | None = None
        """For money, the input that says which currency this one amount is in."""
        self.currency_of: Input | None = None
        self.rate: Node = Const(1)
        self.headers = tuple(filter(None, (*self.aliases.split("|"), self.typed_label)))
        self.naming = self.naming or ("{}" if self.type is Type.TEXT else f"{self.name} {{}}")
        self._define(self.typed if self.default is None else first_of(self.typed, self.default), "", Display.DATE)
        self.reads_as_result |= bool(self.typed_label)
        self.rank = int(bool(self.typed_label))

    def typed_header(self, currency: str = "") -> str:
        """Heads the column that it is typed in."""
        return self.header(currency).replace(self.label, self.typed_label or self.label)

    def used_as(self, formula: Node) -> None:
        self.definition = formula

    def error(self, holds: Node, message: str, advice: Advice | None = None) -> Rule:
        """A rule that takes a scenario out. The message may name formulas in an f-string, and shows their values."""
        return Rule(self, "error", holds, *tree.as_template(message), advice)

    def warning(self, holds: Node, message: str, advice: Advice | None = None) -> Rule:
        return Rule(self, "warning", holds, *tree.as_template(message), advice)

    def note(self, holds: Node, message: str) -> Rule:
        """A remark that is listed once among the file's notes, and does not fail --strict. It shows no values."""
        return Rule(self, "note", holds, message)

    def has_no_effect(self, holds: Node, without: str) -> Rule:
        """For an input that only serves a figure which the file does not get. One that would change it is an error."""
        message = f"{self.name} has no effect without {without}. Add that, or take {self.name} out."
        return self.warning(given(self.typed) & holds, message)

    def is_left_blank(self, holds: Node) -> Rule:
        message = f"{self.label} is blank, though other scenarios give it. Fill it in, or give {self.name} a default."
        return self.error(~self.absent & holds, message)


@dataclass(eq=False, repr=False, kw_only=True)
class Number(Input):
    """Its range and display are those of its quantity, unless it states them."""

    quantity: units.Quantity = _DERIVED
    low: float = _DERIVED
    high: float = _DERIVED
    words: Mapping[str, float] = field(default_factory=dict)
    """Each stands for a number. They are in capitals here, though any case is read."""

    type = Type.NUMBER

    def __post_init__(self) -> None:
        self.quantity = self.quantity or units.of_name(self.name)
        self.low = self.quantity.low if self.low is None else self.low
        self.high = self.high or self.quantity.high
        self.unit, self.display = self.quantity.symbol, self.display or self.quantity.display
        self.low_of_row: Node | float = self.low
        """Lower than `low` in the rows that allow it."""
        super().__post_init__()
        self.accepts = self._range_in_words()
        if self.quantity.is_money:
            self._add_currency()

    def _add_currency(self) -> None:
        meaning = f"The amount under {self.name} is in this currency. A sign or code in that cell says the same."
        self.currency = Currency(f"{self.name}_currency", meaning, label=f"{self.label} currency", topic=Topic.COST)
        self.currency.currency_of = self
        self.rate = self.topic.step(
            f"{self.name}_rate",
            "One unit of its currency is worth this much in the file's currency.",
            rate_of(first_of(self.currency.typed, CURRENCY.typed)),
            label=f"Exchange rate of {self.name}",
            display=Display.EXACT,
        )
        self.definition = self.own = self.typed * self.rate

    @property
    def in_range(self) -> Node:
        """The typed value, or null out of range, so that a workbook falls back as the engine does."""
        return when((self.typed >= self.low) & (self.typed <= self.high), self.typed)

    def _range_in_words(self) -> str:
        low = "above 0," if self.low == JUST_ABOVE_ZERO else _bound(self.low)
        text = f"{'whole, ' if self.display is Display.WHOLE else ''}{low} to {_bound(self.high)} {self.unit}".rstrip()
        return f"{text}, or {self.keyword}" if self.keyword else text


def _bound(value: float) -> str:
    if abs(value) < 1e9:
        return show(value, Display.EXACT)
    size, word = (1e9, "billion") if abs(value) < 1e12 else (1e12, "trillion")
    return f"{value / size:,g} {word}" if abs(value) <= 1e15 else f"{value:g}".replace("+", "")


@dataclass(eq=False, repr=False, kw_only=True)
class Text(Input):
    """With `names_from`, that table's spelling of a name replaces the typed one."""

    names_from: str = ""

    def offer_names(self, typed: str, tables: Tables) -> str:
        """Advice for a name that the table lacks: the nearest ones, or all if they are few."""
        names = tables[self.names_from]["name"]
        return offer_nearest(typed, names, f"The names are {', '.join(names)}." if 0 < len(names) <= 10 else "")


class Moment(Text):
    """A date, or a number of days from the start. Its value is text, so it stays what it was: `2027-01-31`, or `27`."""

    accepts = f"a date, as in 2027-01-31, or a day from the start, up to {units.DAYS.high:,}"


class Currency(Text):
    """Every result is in the file's currency, so this has a typed value and none that is used."""

    accepts = "a code or a sign, as in EUR or €"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.used_as(NULLS[Type.TEXT])


@dataclass(eq=False, repr=False, kw_only=True)
class Choice(Input):
    """Each of its choices has its other spellings, separated by |."""

    choices: Mapping[str, str]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.accepts = ", ".join(self.choices)

    @cached_property
    def spellings(self) -> dict[str, str]:
        return {
            compact(text): own for own, others in self.choices.items() for text in (own, *others.split("|")) if text
        }

    def spelled(self, typed: str) -> str | None:
        return self.spellings.get(compact(typed))


@dataclass(eq=False, repr=False, kw_only=True)
class Date(Input):
    """With `is_end`, a month or a quarter stands for its last day, and not its first."""

    is_end: bool = False
    type = Type.NUMBER
    accepts = "a date, as in 2027-01-31"


Advice = Callable[[str, Tables], str]
AGREEMENT = 0.005


@dataclass(frozen=True, eq=False)
class Rule:
    """A problem that rests on several fields. It is reported at the cell of `field`, whose methods declare it."""

    field: Input
    severity: Literal["error", "warning", "note"]
    when: Node
    message: str
    """Each {} is filled from `values`."""
    values: tuple[Node, ...] = ()
    advice: Advice | None = None
    """Adds to the message, given the first value."""


def differs(a: Node, b: Node) -> Node:
    return absolute(a - b) > AGREEMENT * absolute(a) + 1e-12


@dataclass(frozen=True, eq=False)
class Assumption:
    """A value that is taken because the file does not say, and is shown as such."""

    field: Input
    value: float | str
    when: Node


_Arguments = ParamSpec("_Arguments")
_Field = TypeVar("_Field", bound=Field)
_Input = TypeVar("_Input", bound=Input)


def _of_topic(kind: Callable[_Arguments, _Field]) -> Callable[Concatenate[Topic, _Arguments], _Field]:
    return lambda topic, /, *args, **keywords: cast(Callable[..., _Field], kind)(*args, topic=topic, **keywords)


count = partial(Number, low=1, display=Display.WHOLE)
"""Declares a whole number."""


class Topic(Enum):
    """The groups of fields, in the order that they are shown. `Topic.COST.number(...)` declares a field of one."""

    WORKLOAD = "Workload"
    HARDWARE = "Hardware"
    COMPUTE = "Compute"
    TIME = "Time"
    COST = "Cost"
    DEADLINES = "Deadlines"
    FORECAST = "Forecast"
    LOSS = "Loss"
    REFERENCE = "20-token reference"
    ENERGY = "Energy and carbon"
    MEMORY = "Memory and layout"
    BUDGET = "Budget"
    ALLOCATION = "Allocation"
    PROGRESS = "Progress"
    BREAKDOWN = "Breakdown"
    TABLES = "Other tables"

    number = _of_topic(Number)
    count = _of_topic(count)
    text = _of_topic(Text)
    choice = _of_topic(Choice)
    date = _of_topic(Date)
    result = _of_topic(Result)
    step = _of_topic(Step)


def as_column(field: _Input, meaning: str = "", aliases: str = "") -> _Input:
    """A scenario's input as a column of another table, where nothing else can give it a value."""
    column = copy.copy(field)
    column.definition, column.meaning = None, meaning or field.meaning
    column.headers += tuple(aliases.split("|")) if aliases else ()
    return column


def file_fact(name: str, type: Type) -> Variable:
    """A leaf that has one value for the whole file."""
    return Variable(f"file.{name}", type)


IS_PLAN = file_fact("is_plan", Type.FLAG)
FILE_CURRENCY = file_fact("currency", Type.TEXT)
_LIKE_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "EUR", "GBP", "CHF")
CURRENCY = Currency(
    "currency",
    "The row's own amounts are in this currency. One that is not the file's needs a row in the table rates.",
    topic=Topic.COST,
    aliases="ccy|currency code|price currency|quote currency|billing currency|invoice currency",
)


def rate_of(currency: Node) -> Node:
    """The one conversion: what a unit of this currency is worth in the file's. No rate is assumed."""
    return when(missing(currency) | currency.equals(FILE_CURRENCY), 1, Lookup("rates", "rate", {"currency": currency}))


def is_beyond_any_price(price: Node) -> Node:
    """A price's own range has room for won and yen, so this is its limit in currencies of the dollar's size."""
    return tree.any_of(*map(FILE_CURRENCY.equals, _LIKE_DOLLARS)) & (price > 1_000)


def rate_in_table(column: Input) -> Node:
    """The exchange rate of an amount in a side table, whose columns hold what was typed."""
    return rate_of(first_of(column.currency, CURRENCY)) if column.currency else Const(1)
