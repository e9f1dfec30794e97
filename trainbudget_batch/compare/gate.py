"""Holds figures against limits. It passes only what it really checked."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.compare.policy import Limit, RuleName
from trainbudget_batch.formula.tree import Node, any_of, first_of
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.intervals import POINT_OF
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.working import with_unit
from trainbudget_batch.validate.checked import Checked

NOISE = 1e-9
"""The relative difference below which two figures are the same."""
MOST_VIOLATIONS_A_LIMIT = 1_000


@dataclass(frozen=True)
class Violation:
    rule: RuleName
    name: str | None
    """Null for a total, or for many scenarios at once."""
    field: str
    value: float | None
    """Null where the figure could not be checked. In percent, for a limit in percent."""
    limit: float
    message: str


def rests_on_fallback(field: Field, checked: Checked) -> Node:
    leaves = checked.program.leaves(field)
    return any_of(*(each.is_bad for each in INPUTS if each.fallback and each.typed.name in leaves))


def is_above(value: float, limit: float, scale: float = 0) -> bool:
    return value - limit > NOISE * max(abs(limit), abs(scale))


def check_limits(results: Results, limits: Iterable[Limit]) -> list[Violation]:
    """The limits that need no earlier file. They cover the whole batch, whatever is selected."""
    violations = []
    for limit in limits:
        limit.refuse_unless_it_suits(results.kind, results.currency)
        if limit.rule == "max":
            violations += _check_scenarios(results, limit)
        elif limit.rule == "max_total":
            violations += _check_total(results, limit)
    return violations


def _limited(field: Field) -> Node:
    """A scenario with no forecast has no interval, and is held to the limit as it is."""
    return first_of(field, POINT_OF[field]) if field in POINT_OF else field


def _check_scenarios(results: Results, limit: Limit) -> list[Violation]:
    checked, value = results.checked, pl.col("value")
    wanted = {"value": _limited(limit.field), "falls_back": rests_on_fallback(limit.field, checked)}
    fails = value.is_null() | pl.col("falls_back") | (value - limit.value > NOISE * limit.value)
    count, failed = 0, pl.DataFrame()
    for chunk in checked.scan_valid(wanted, "Checking limits"):
        chunk = chunk.filter(fails)
        count += chunk.height
        failed = pl.concat([failed, chunk.head(MOST_VIOLATIONS_A_LIMIT - failed.height)])
    violations = []
    for name, (figure, falls_back) in zip(
        checked.rows(failed["position"], {})["name"], failed.select("value", "falls_back").rows(), strict=True
    ):
        if figure is None or falls_back:
            violations.append(unchecked(limit, name, falls_back))
        else:
            message = (
                f"{name}: {limit.field.name} is {shown(limit, figure, results.currency)}, "
                f"above the limit of {shown(limit, limit.value, results.currency)}."
            )
            violations.append(Violation(limit.rule, name, limit.field.name, figure, limit.value, message))
    return violations + more_violations(limit, count - len(violations))


def _check_total(results: Results, limit: Limit) -> list[Violation]:
    total = total_of(results.totals or {}, limit.field)
    falls_back = any_falls_back(results.checked, limit.field)
    if total is None or falls_back:
        return [unchecked(limit, None, falls_back)]
    if not is_above(total, limit.value):
        return []
    message = (
        f"The plan's {limit.field.name} is {shown(limit, total, results.currency)}, "
        f"above the limit of {shown(limit, limit.value, results.currency)}."
    )
    return [Violation(limit.rule, None, limit.field.name, total, limit.value, message)]


def total_of(totals: dict[str, float | None], field: Field) -> float | None:
    return totals.get(field.name, totals.get(POINT_OF.get(field, field).name))


def any_falls_back(checked: Checked, field: Field) -> bool:
    condition = rests_on_fallback(field, checked)
    chunks = checked.scan_valid({"falls_back": condition}, "Checking limits")
    return checked.program.can_hold(condition) and any(chunk["falls_back"].any() for chunk in chunks)


def unchecked(limit: Limit, name: str | None, falls_back: bool, side: str = "") -> Violation:
    cause = "rests on a fallback for a bad value" if falls_back else f"is missing{side}"
    subject = f"{name}: {limit.field.name}" if name else f"The plan's {limit.field.name}"
    return Violation(
        limit.rule,
        name,
        limit.field.name,
        None,
        limit.value,
        f"{subject} {cause}, so its limit ({limit.rule}) cannot be checked.",
    )


def more_violations(limit: Limit, count: int) -> list[Violation]:
    message = f"{counted(count, 'more scenario')} failed the limit on {limit.field.name}."
    return [Violation(limit.rule, None, limit.field.name, None, limit.value, message)] if count else []


def shown(limit: Limit, value: float, currency: str) -> str:
    return f"{show(value)} %" if limit.is_percent else with_unit(limit.field, value, currency)
