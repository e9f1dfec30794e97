"""What a topic declares beside its fields: rules across them, and assumptions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Node, absolute, given
from trainbudget_batch.model.fields import Input

Severity = Literal["error", "warning", "note"]
AGREEMENT = 0.005


@dataclass(frozen=True, eq=False)
class Rule:
    """A problem that rests on several fields. It is reported at the cell of `field`."""

    field: Input
    severity: Severity
    when: Node
    message: str
    """Each {} is filled from `values`."""
    values: tuple[Node, ...] = ()
    advice: Callable[[str, Tables], str] | None = None
    """Adds to the message, given the first value."""


def error(field: Input, when: Node, message: str, *values: Node) -> Rule:
    return Rule(field, "error", when, message, values)


def warning(field: Input, when: Node, message: str, *values: Node) -> Rule:
    return Rule(field, "warning", when, message, values)


def note(field: Input, when: Node, message: str) -> Rule:
    """A remark that is listed once among the file's notes, and does not fail --strict."""
    return Rule(field, "note", when, message)


def no_effect(field: Input, when: Node, needs: str) -> Rule:
    """For an input that only serves a figure which the file does not get. If it would change a figure, use `error`."""
    message = f"{field.name} has no effect without {needs}. Add that, or take {field.name} out."
    return warning(field, given(field.typed) & when, message)


def left_blank(field: Input, when: Node) -> Rule:
    message = f"{field.label} is blank, though other scenarios give it. Fill it in, or give {field.name} a default."
    return error(field, ~field.absent & when, message)


def differs(a: Node, b: Node) -> Node:
    return absolute(a - b) > AGREEMENT * absolute(a) + 1e-12


@dataclass(frozen=True, eq=False)
class Assumption:
    """A value that is taken because the file does not say, and is shown as such."""

    field: Input
    value: float | str
    when: Node
