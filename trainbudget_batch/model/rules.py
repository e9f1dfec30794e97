"""What a topic declares beside its fields: rules across them, and assumptions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Node, absolute

if TYPE_CHECKING:
    from trainbudget_batch.model.fields import Input

Severity = Literal["error", "warning", "note"]
Advice = Callable[[str, Tables], str]
AGREEMENT = 0.005


@dataclass(frozen=True, eq=False)
class Rule:
    """A problem that rests on several fields. It is reported at the cell of `field`, whose methods declare it."""

    field: Input
    severity: Severity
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
