"""The kinds of field: inputs and results."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Literal, TypeVar

from trainbudget_batch.formula.tree import NULLS, Const, Lookup, Node, Type, Variable, first_of, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.spelling import CURRENCY_WORDS

JUST_ABOVE_ZERO = 1e-9
"""The low end of a range that leaves out zero. Anything smaller could overflow a division."""


class Topic(Enum):
    """The groups of fields, in the order that they are shown."""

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


class Field(Variable):
    reads_as_result = False
    """People see it among the results."""
    shown_with: tuple[Input, ...] = ()

    def __init__(
        self, name: str, label: str, topic: Topic, meaning: str, display: Display, unit: str, definition: Node
    ) -> None:
        super().__init__(name, definition.type, definition)
        self.label = label
        self.topic = topic
        self.meaning = meaning
        self.display = display
        self.unit = unit

    @property
    def key(self) -> str:
        """Its name in outputs. A column of a side table is `capacity.gpu_hours` inside and `gpu_hours` outside."""
        return self.name.rpartition(".")[2]

    def header(self, currency: str = "") -> str:
        unit = self.unit
        if self.display.is_money and currency.lower() in CURRENCY_WORDS:
            unit = currency
        return f"{self.label} ({unit})" if unit else self.label


class Result(Field):
    def __init__(
        self,
        name: str,
        *,
        label: str,
        topic: Topic,
        formula: Node,
        meaning: str,
        display: Display = Display.AMOUNT,
        unit: str = "",
        summed: Literal["all", "any"] | None = None,
        shown_with: Sequence[Input] = (),
        is_headline: bool = False,
    ) -> None:
        """
        summed: whether a plan's total needs the figure of all rows, or adds up any that there are.
        shown_with: it is always calculated, but people see it only in a file that has one of these inputs.
        is_headline: where another result is the same figure, people see this one.
        """
        super().__init__(
            name, label, topic, meaning, Display.FLAG if formula.type is Type.FLAG else display, unit, formula
        )
        self.rank = 0 if isinstance(self, Step) else 1 + is_headline
        self.reads_as_result = not isinstance(self, Step)
        self.summed = summed
        self.shown_with = tuple(shown_with)


class Step(Result):
    """A figure on the way to others. It shows in the working, and is no column of the results."""


class Input(Field):
    """As a formula, an input is the value used. `typed` is what the file says, which may be nothing."""

    currency: Currency | None = None
    """Of money: the input that says which currency this one amount is in."""
    currency_of: Input | None = None
    rate: Node = Const(1)

    def __init__(
        self,
        name: str,
        *,
        label: str,
        topic: Topic,
        meaning: str,
        type: Type,
        display: Display,
        unit: str = "",
        headers: str = "",
        naming: str = "",
        default: float | str | None = None,
    ) -> None:
        """
        headers: what else a column may be called, separated by |.
        naming: how a value reads in a generated name, as in "{} GPUs".
        """
        self.typed = Variable(f"typed.{name}", type)
        self.absent = Variable(f"absent.{name}", Type.FLAG)
        self.says_keyword = Variable(f"keyword.{name}", Type.FLAG)
        self.is_bad = Variable(f"bad.{name}", Type.FLAG)
        self.is_default = Variable(f"default.{name}", Type.FLAG)
        self.own: Node = self.typed
        """The typed value, and for money that value in the file's currency."""
        used = self.typed if default is None else first_of(self.typed, default)
        super().__init__(name, label, topic, meaning, display, unit, used)
        self.headers = tuple(headers.split("|")) if headers else ()
        self.naming = naming or f"{name} {{}}"
        self.keyword: str | None = None
        self.fallback: str | None = None
        self.typed_label = ""

    def typed_header(self, currency: str = "") -> str:
        """Heads the column that it is typed in."""
        return self.header(currency).replace(self.label, self.typed_label or self.label)

    def used_as(self, formula: Node) -> None:
        self.definition = formula

    @property
    def accepts(self) -> str:
        return "text"


def _bound(value: float) -> str:
    if abs(value) < 1e9:
        return show(value, Display.EXACT)
    size, word = (1e9, "billion") if abs(value) < 1e12 else (1e12, "trillion")
    return f"{value / size:,g} {word}" if abs(value) <= 1e15 else f"{value:g}".replace("+", "")


class Number(Input):
    def __init__(
        self,
        name: str,
        *,
        label: str,
        topic: Topic,
        meaning: str,
        low: float,
        high: float,
        quantity: units.Quantity = units.PLAIN,
        display: Display = Display.EXACT,
        headers: str = "",
        naming: str = "",
        default: float | None = None,
        keyword: str | None = None,
        fallback: str | None = None,
        reads_as_result: bool = False,
        typed_label: str = "",
        words: Mapping[str, float] | None = None,
    ) -> None:
        """
        keyword: a word that may stand in place of a number.
        words: each stands for a number. In capitals, though any case is read.
        fallback: what happens after a bad value, which is then only a warning.
        typed_label: makes it a result that may also be typed. It stands among the results, and in a written table
            a column under its name or label is a result. So a workbook's typed column has this label instead.
        """
        super().__init__(
            name,
            label=label,
            topic=topic,
            meaning=meaning,
            type=Type.NUMBER,
            display=display,
            unit=quantity.symbol,
            headers=headers,
            naming=naming,
            default=default,
        )
        self.words = words or {}
        self.low = low
        self.low_of_row: Node | float = low
        """Lower than `low` in the rows that allow it."""
        self.high = high
        self.quantity = quantity
        self.keyword = keyword
        self.fallback = fallback
        self.typed_label = typed_label
        self.reads_as_result = reads_as_result or bool(typed_label)
        self.rank = int(bool(typed_label))
        self.headers += (typed_label,) if typed_label else ()
        if quantity.is_money:
            meaning = f"Of {name} alone. A sign or code in that cell says the same."
            self.currency = Currency(f"{name}_currency", f"{typed_label or label} currency", meaning)
            self.currency.currency_of = self
            rate = rate_of(first_of(self.currency.typed, CURRENCY.typed))
            meaning = "What one unit of its currency is worth in the file's."
            self.rate = Step(
                f"{name}_rate", label=f"Exchange rate of {name}", topic=topic, formula=rate, meaning=meaning,
                display=Display.EXACT,
            )  # fmt: skip
            self.definition = self.own = self.typed * self.rate

    @property
    def in_range(self) -> Node:
        """The typed value, or null out of range, so that a workbook falls back as the engine does."""
        return when((self.typed >= self.low) & (self.typed <= self.high), self.typed)

    @property
    def accepts(self) -> str:
        low = "above 0," if self.low == JUST_ABOVE_ZERO else _bound(self.low)
        text = f"{'whole, ' if self.display is Display.WHOLE else ''}{low} to {_bound(self.high)} {self.unit}".rstrip()
        return f"{text}, or {self.keyword}" if self.keyword else text


class Text(Input):
    def __init__(
        self, name: str, *, label: str, topic: Topic, meaning: str, headers: str = "", names_from: str = ""
    ) -> None:
        """names_from: the table whose spelling of a name replaces the typed one."""
        super().__init__(
            name,
            label=label,
            topic=topic,
            meaning=meaning,
            type=Type.TEXT,
            display=Display.TEXT,
            headers=headers,
            naming="{}",
        )
        self.names_from = names_from


class Currency(Text):
    """Every result is in the file's currency, so this has a typed value and none that is used."""

    def __init__(self, name: str, label: str, meaning: str, headers: str = "") -> None:
        super().__init__(name, label=label, topic=Topic.COST, meaning=meaning, headers=headers)
        self.used_as(NULLS[Type.TEXT])

    @property
    def accepts(self) -> str:
        return "a code or a sign, as in EUR or €"


class Choice(Input):
    def __init__(
        self,
        name: str,
        *,
        label: str,
        topic: Topic,
        meaning: str,
        choices: Mapping[str, str],
        headers: str = "",
        default: str | None = None,
    ) -> None:
        """
        choices: each with its other spellings, separated by |.
        """
        super().__init__(
            name,
            label=label,
            topic=topic,
            meaning=meaning,
            type=Type.TEXT,
            display=Display.TEXT,
            headers=headers,
            naming="{}",
            default=default,
        )
        self.choices = choices

    @property
    def accepts(self) -> str:
        return ", ".join(self.choices)


class Date(Input):
    def __init__(
        self, name: str, *, label: str, topic: Topic, meaning: str, headers: str = "", is_end: bool = False
    ) -> None:
        """is_end: a month or a quarter stands for its last day, and not its first."""
        super().__init__(
            name, label=label, topic=topic, meaning=meaning, type=Type.NUMBER, display=Display.DATE, headers=headers
        )
        self.is_end = is_end

    @property
    def accepts(self) -> str:
        return "a date, as in 2027-01-31"


_Input = TypeVar("_Input", bound=Input)


def as_column(field: _Input, meaning: str = "", headers: str = "") -> _Input:
    """A scenario's input as a column of another table, where nothing else can give it a value."""
    column = copy.copy(field)
    column.definition, column.meaning = None, meaning or field.meaning
    column.headers += tuple(headers.split("|")) if headers else ()
    return column


def file_fact(name: str, type: Type) -> Variable:
    """A leaf that has one value for the whole file."""
    return Variable(f"file.{name}", type)


IS_PLAN = file_fact("is_plan", Type.FLAG)
FILE_CURRENCY = file_fact("currency", Type.TEXT)
CURRENCY = Currency(
    "currency",
    "Currency",
    "Of the row's own amounts, if that is not the file's. It needs a row in rates.",
    "ccy|currency code|price currency|quote currency|billing currency|invoice currency",
)


def rate_of(currency: Node) -> Node:
    """The one conversion: what a unit of this currency is worth in the file's. No rate is assumed."""
    return when(missing(currency) | currency.equals(FILE_CURRENCY), 1, Lookup("rates", "rate", {"currency": currency}))


def rate_in_table(column: Input) -> Node:
    """Of an amount in a side table, whose columns hold what was typed."""
    return rate_of(first_of(column.currency, CURRENCY)) if column.currency else Const(1)
