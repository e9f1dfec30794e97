"""Holds figures against limits. A figure that is missing or rests on a fallback fails its limit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from trainbudget_batch.compare.pairs import NOISE
from trainbudget_batch.compare.plan_totals import by_option, group_columns, plan_totals
from trainbudget_batch.compare.policy import Limit, RuleName
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, any_of, first_of, given, missing
from trainbudget_batch.model.fields import Field, Topic
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.money import storage
from trainbudget_batch.model.registry import INPUTS, SUMMED
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.speed.intervals import POINT_OF
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.work.flops import TOTAL_FLOPS
from trainbudget_batch.model.work.progress import AS_PLANNED, MEETS_DEADLINE
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MONEY_ONLY
from trainbudget_batch.read.fields.stored import stored_figures
from trainbudget_batch.results.batch import Results

MOST_BREACHES_A_LIMIT = 1_000
_NEEDED_WHEN: dict[Field, Node] = {
    TOTAL_FLOPS: HAS_MODEL,
    storage.STORAGE_COST: storage.STORAGE_GB > 0,
    storage.EGRESS_COST: storage.EGRESS_GB > 0,
    energy.ELECTRICITY_COST: given(energy.ELECTRICITY_PRICE_PER_KWH) | (energy.POWER_W > 0),
    memory.FITS_IN_MEMORY: HAS_MODEL,
    MEETS_DEADLINE: HAS_MODEL | given(deadlines.DEADLINE_DAYS),
}
"""Totals and flags that only some scenarios must have. For example, one that stores nothing needs no storage cost."""
VALUE, FALLS_BACK = pl.col("value"), pl.col("falls_back")
IS_UNCHECKED = FALLS_BACK | (VALUE.is_null() & pl.col("is_needed"))
Reason = Literal["exceeded", "missing", "missing in old", "fallback", "selection", "more"]


@dataclass(frozen=True)
class Breach:
    """A failed limit, before it is put in words."""

    limit: Limit
    reason: Reason
    name: str | None = None
    """The scenario at fault, even where the limit is on a total."""
    value: float | None = None
    was: float | None = None
    """The old figure, under a limit on an increase."""
    is_largest: bool = False
    """The two figures are each file's largest, and need not be of one scenario."""
    count: int = 1
    option: str | None = None
    """Whose total it is, in a plan with options."""


@dataclass(frozen=True)
class Violation:
    """A breach as programs and readers get it."""

    rule: RuleName
    name: str | None
    """The scenario, or the option whose total it is. Null for a plan's total, or for many scenarios at once."""
    field: str
    value: float | None
    """Null where the figure could not be checked. In percent, for a limit in percent. A flag is 0 or 1."""
    limit: float
    message: str
    count: int = 1
    """How many failures it stands for."""


def is_above(value: float, limit: float) -> bool:
    return value - limit > NOISE * abs(limit)


def check_limits(results: Results, limits: Iterable[Limit]) -> list[Breach]:
    """The limits that need no earlier file. They cover the whole batch, whatever is selected."""
    breaches = []
    for limit in limits:
        limit.refuse_unless_it_suits("plan" if results.is_partial else results.kind, results.currency)
        if results.is_partial and limit.is_on_total:
            breaches.append(Breach(limit, "selection"))
        elif not limit.is_on_increase:
            check = _check_total if limit.is_on_total else _check_scenarios
            if results.size or (limit.is_on_total and results.has_priced_pools):
                breaches += check(results, limit, limited_figures(results, limit.field) if results.size else [])
    return breaches


def limited_figures(results: Results, field: Field, *, as_stored: bool = False) -> Iterator[pl.DataFrame]:
    """Each valid scenario's `position` and `value`, whether that `falls_back`, and if it `is_needed` or `is_exempt`.

    Of a run's JSON, the value is the worse of the stored and the calculated one, unless `as_stored`.
    """
    field = field if field in results.fields else AS_PLANNED.get(field, field)
    # A scenario with no forecast has no interval, so its point figure is held to the limit.
    # A written table lost its forecast, though, and the point figure would pass where the interval's end failed.
    lost_interval = field not in results.fields and field.name in results.file.all_headers
    ends = list(dict.fromkeys([field, field if lost_interval else POINT_OF.get(field, field)]))
    # A licence has no days or GPUs to be over a limit, but it must have its cost.
    is_exempt = IS_MONEY_ONLY & missing(first_of(*ends)) & (POINT_OF.get(field, field) not in SUMMED)
    wanted = {
        "value": first_of(*ends) if field in POINT_OF else field,
        "falls_back": _rests_on_fallback(POINT_OF.get(field, field), results.program),
        "is_needed": _NEEDED_WHEN.get(field, Const(True)),
        **group_columns(results),
        "is_exempt": is_exempt,
    }
    stored = stored_figures(results.file.stored_results or [], ends, results.file.name)
    for chunk in results.checked.scan_valid(wanted, "Checking limits"):
        if stored.width > 1 and field not in results.checked.inputs:
            figures = stored.select("position", stored=pl.coalesce(pl.exclude("position")))
            worse = pl.min_horizontal if chunk["value"].dtype == pl.Boolean else pl.max_horizontal
            value = pl.when(VALUE.is_not_null()).then(worse(VALUE, "stored"))
            chunk = chunk.join(figures, on="position", how="left", maintain_order="left")
            chunk = chunk.with_columns(value=pl.coalesce("stored", VALUE) if as_stored else value).drop("stored")
        yield chunk.with_columns(pl.col("falls_back", "is_needed", "is_exempt").fill_null(False))


def _rests_on_fallback(field: Field, program: Program) -> Node:
    leaves = program.leaves(field)
    # Power and PUE reach a cost only in a scenario that pays for its electricity.
    price = energy.ELECTRICITY_PRICE_PER_KWH
    uses_energy = given(price) if price.typed.name in leaves else Const(True)
    return any_of(
        *(
            (each.is_bad | (each.says_keyword & missing(each)))
            & (uses_energy if each.topic is Topic.ENERGY else Const(True))
            for each in INPUTS
            if each.fallback and each.typed.name in leaves
        )
    )


def _check_scenarios(results: Results, limit: Limit, figures: Iterable[pl.DataFrame]) -> list[Breach]:
    if limit.rule == "require":
        fails = IS_UNCHECKED | ~VALUE
    else:
        fails = VALUE.is_null() | FALLS_BACK | (VALUE - limit.value > NOISE * limit.value)
    count, checked, failed = 0, 0, pl.DataFrame()
    for chunk in figures:
        checked += chunk["value"].count()
        chunk = chunk.filter(fails, ~pl.col("is_exempt"))
        count += chunk.height
        failed = pl.concat([failed, chunk.head(MOST_BREACHES_A_LIMIT - failed.height)])
    if not count:
        return [Breach(limit, "missing")] if results.checked.valid_count and not checked else []
    breaches = [
        unchecked(limit, name, falls_back)
        if value is None or falls_back
        else Breach(limit, "exceeded", name, float(value))
        for name, value, falls_back in zip(_names(results, failed), failed["value"], failed["falls_back"], strict=True)
    ]
    return breaches + unlisted(limit, count)


def _check_total(results: Results, limit: Limit, figures: Iterable[pl.DataFrame]) -> list[Breach]:
    sums, has_figure = [], not results.size
    for chunk in figures:
        if (first := chunk.filter(IS_UNCHECKED).head(1)).height:
            return [unchecked(limit, _names(results, first)[0], first["falls_back"][0])]
        has_figure |= bool(chunk["value"].count())
        sums.append(by_option(chunk))
    if not has_figure:
        return [Breach(limit, "missing")]
    totals = plan_totals(results, limit.field, pl.concat(sums) if sums else None)
    return [
        Breach(limit, "exceeded", value=total, option=option)
        for option, total in totals.items()
        if is_above(total, limit.value)
    ]


def _names(results: Results, rows: pl.DataFrame) -> pl.Series:
    return results.checked.rows(rows["position"], {})["name"]


def unchecked(limit: Limit, name: str | None, falls_back: bool, *, in_old: bool = False) -> Breach:
    return Breach(limit, "fallback" if falls_back else "missing in old" if in_old else "missing", name)


def unlisted(limit: Limit, count: int) -> list[Breach]:
    """One entry for the failures past those that are listed."""
    return [Breach(limit, "more", count=count - MOST_BREACHES_A_LIMIT)] if count > MOST_BREACHES_A_LIMIT else []
