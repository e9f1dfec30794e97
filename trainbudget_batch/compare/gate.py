"""Holds figures against limits. It passes only what it really checked."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.compare.pairs import NOISE
from trainbudget_batch.compare.policy import Limit, RuleName
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, Type, any_of, first_of, given, missing
from trainbudget_batch.model import energy, storage
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.intervals import POINT_OF
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.workload import HAS_MODEL, TOTAL_FLOPS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.working import with_unit

MOST_VIOLATIONS_A_LIMIT = 1_000
_HAS_SUCH_A_FIGURE: dict[Field, Node] = {
    TOTAL_FLOPS: HAS_MODEL,
    storage.STORAGE_COST: storage.STORAGE_GB > 0,
    storage.EGRESS_COST: storage.EGRESS_GB > 0,
    energy.ELECTRICITY_COST: given(energy.ELECTRICITY_PRICE_PER_KWH) | (energy.POWER_W > 0),
}
"""Totals that not every scenario adds to. One that stores nothing lacks no storage cost."""
VALUE, FALLS_BACK = pl.col("value"), pl.col("falls_back")
SPOILS_TOTAL = FALLS_BACK | (VALUE.is_null() & pl.col("is_owed"))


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
    count: int = 1
    """How many failures it stands for."""


def is_above(value: float, limit: float, scale: float = 0) -> bool:
    return value - limit > NOISE * max(abs(limit), abs(scale))


def check_limits(results: Results, limits: Iterable[Limit], stored: pl.DataFrame | None = None) -> list[Violation]:
    """The limits that need no earlier file. They cover the whole batch, whatever is selected.

    `stored` has a row for each valid scenario, whose figures count in place of those that would be calculated.
    """
    violations = []
    for limit in limits:
        limit.refuse_unless_it_suits(results.kind, results.currency)
        if not limit.is_on_increase:
            check = _check_total if limit.is_on_total else _check_scenarios
            violations += check(results, limit, limited_figures(results, limit.field, stored))
    return violations


def limited_figures(results: Results, field: Field, stored: pl.DataFrame | None = None) -> Iterator[pl.DataFrame]:
    """Each valid scenario's `position` and `value`, whether that `falls_back`, and whether a total `is_owed` one."""
    # A scenario with no forecast has no interval, and is held to the limit as it is.
    ends = list(dict.fromkeys([field, POINT_OF.get(field, field)]))
    wanted = {
        "value": first_of(*ends) if field in POINT_OF else field,
        "falls_back": _rests_on_fallback(POINT_OF.get(field, field), results.program),
        "is_owed": _HAS_SUCH_A_FIGURE.get(field, Const(True, Type.FLAG)),
    }
    for chunk in results.checked.scan_valid(wanted, "Checking limits"):
        if stored is not None:
            figures = stored.select("position", value=pl.coalesce(end.name for end in ends))
            chunk = chunk.drop("value").join(figures, on="position", how="left", maintain_order="left")
        yield chunk.with_columns(pl.col("falls_back", "is_owed").fill_null(False))


def _rests_on_fallback(field: Field, program: Program) -> Node:
    leaves = program.leaves(field)
    unusable = (
        each.is_bad | (each.says_keyword & missing(each))
        for each in INPUTS
        if each.fallback and each.typed.name in leaves
    )
    # Power and PUE reach a cost only in a scenario that pays for its electricity.
    price = energy.ELECTRICITY_PRICE_PER_KWH
    return any_of(*unusable) & given(price) if price.typed.name in leaves else any_of(*unusable)


def _check_scenarios(results: Results, limit: Limit, figures: Iterable[pl.DataFrame]) -> list[Violation]:
    count, failed = 0, pl.DataFrame()
    for chunk in figures:
        chunk = chunk.filter(VALUE.is_null() | FALLS_BACK | (VALUE - limit.value > NOISE * limit.value))
        count += chunk.height
        failed = pl.concat([failed, chunk.head(MOST_VIOLATIONS_A_LIMIT - failed.height)])
    violations = [
        unchecked(limit, name, falls_back) if value is None or falls_back else _above(limit, name, value, results)
        for name, value, falls_back in zip(_names(results, failed), failed["value"], failed["falls_back"], strict=True)
    ]
    return violations + more_violations(limit, count - len(violations))


def _check_total(results: Results, limit: Limit, figures: Iterable[pl.DataFrame]) -> list[Violation]:
    sums = []
    for chunk in figures:
        spoiled = chunk.filter(SPOILS_TOTAL).head(1)
        if spoiled.height:
            return [unchecked(limit, _names(results, spoiled)[0], spoiled["falls_back"][0])]
        sums += [float(chunk["value"].sum())] if chunk["value"].count() else []
    if not sums:
        return [unchecked(limit, None, False)]
    total = math.fsum(sums)
    return [_above(limit, None, total, results)] if is_above(total, limit.value) else []


def _names(results: Results, rows: pl.DataFrame) -> pl.Series:
    return results.checked.rows(rows["position"], {})["name"]


def subject(limit: Limit, name: str | None) -> str:
    return f"The plan's {limit.field.name}" if name is None else f"{name}: {limit.field.name}"


def _above(limit: Limit, name: str | None, value: float, results: Results) -> Violation:
    figure, most = (shown(limit, each, results.currency) for each in (value, limit.value))
    if figure == most:
        figure = f"{value:,.12g}"
    message = f"{subject(limit, name)} is {figure}, above the limit of {most}."
    return Violation(limit.rule, name, limit.field.name, value, limit.value, message)


def unchecked(limit: Limit, name: str | None, falls_back: bool, *, in_old: bool = False) -> Violation:
    """`name` is the scenario at fault, even where the limit is on a total."""
    if falls_back:
        cause, mend = "rests on a fallback", "Mend the value that its warning names."
    elif in_old:
        cause, mend = "is missing in the old file", "Merge the figure first, without this limit."
    else:
        cause, mend = "is missing", "Give the inputs that it needs."
    message = f"{subject(limit, name)} {cause}, so {limit.rule} cannot be checked. {mend}"
    return Violation(limit.rule, None if limit.is_on_total else name, limit.field.name, None, limit.value, message)


def more_violations(limit: Limit, count: int) -> list[Violation]:
    message = f"{counted(count, 'more scenario')} failed the limit on {limit.field.name}."
    return [Violation(limit.rule, None, limit.field.name, None, limit.value, message, count)] if count else []


def shown(limit: Limit, value: float, currency: str) -> str:
    return f"{show(value)} %" if limit.is_percent else with_unit(limit.field, value, currency)
