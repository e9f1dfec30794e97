"""Holds figures against limits. A figure that is missing or rests on a fallback fails its limit."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from trainbudget_batch.compare.policy import FITS, Limit
from trainbudget_batch.compare.totals import THE_LARGER, limited_totals
from trainbudget_batch.compare.violations import (
    FALLBACK,
    MISSING,
    MOST_LISTED,
    PARTIAL,
    Violation,
    exceeded,
    unchecked,
    unlikely,
    unlisted,
)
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


def check_limits(results: Results, limits: Iterable[Limit]) -> list[Violation]:
    """The limits that need no earlier file. They cover the whole batch, whatever is selected."""
    violations = []
    for limit in limits:
        limit = limit.for_file("plan" if results.is_partial else results.kind, results.currency)
        if results.is_partial and limit.is_on_total:
            violations.append(unchecked(limit, PARTIAL))
        elif limit.field is FITS:
            violations += (
                _check_chance(results, limit) if results.plan and results.plan.fits else [exceeded(limit, None, 0.0)]
            )
        elif not limit.is_on_increase:
            violations += (_check_total if limit.is_on_total else _check_scenarios)(results, limit) or _check_chance(
                results, limit
            )
    return violations


def _check_chance(results: Results, limit: Limit) -> list[Violation]:
    """Of a required fit or deadline that the plan itself keeps. One option that fits is enough, as it is for `fits`."""
    if limit.rule != "require" or limit.confidence is None:
        return []
    key = "chance_of_fit_percent" if limit.field is FITS else "chance_on_time_percent"
    chances = {each: outcome.record[key] for each in results.ranked if (outcome := results.risks.of(each))}
    low = {each: chance for each, chance in chances.items() if chance is not None and chance < limit.confidence}
    if limit.field is FITS and any(each.verdict.fits and each not in low for each in results.ranked):
        return []
    return [unlikely(limit, each.name if results.options else None, chance) for each, chance in low.items()]


def limited_figures(results: Results, field: Field) -> Iterator[pl.DataFrame]:
    """Each valid scenario's `position` and `value`, whether that `falls_back`, and if it `is_needed` or `is_exempt`.

    Of a run's JSON, the value is the worse of the stored and the calculated one.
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
        "is_exempt": is_exempt,
    }
    stored = stored_figures(results.file.stored_results or [], ends, results.file.name)
    for chunk in results.checked.scan_valid(wanted, "Checking limits") if results.size else ():
        if stored.width > 1 and field not in results.checked.inputs:
            figures = stored.select("position", stored=pl.coalesce(pl.exclude("position")))
            worse = pl.min_horizontal if chunk["value"].dtype == pl.Boolean else pl.max_horizontal
            chunk = chunk.join(figures, on="position", how="left", maintain_order="left")
            chunk = chunk.with_columns(value=pl.when(VALUE.is_not_null()).then(worse(VALUE, "stored"))).drop("stored")
        yield chunk.with_columns(pl.col("falls_back", "is_needed", "is_exempt").fill_null(False))


def _rests_on_fallback(field: Field, program: Program) -> Node:
    """A bad power or PUE is an error in a scenario that pays for its electricity, so no cost rests on its fallback."""
    leaves = program.leaves(field)
    inputs = (each for each in INPUTS if each.fallback and not (field.display.is_money and each.topic is Topic.ENERGY))
    return any_of(*(each.is_bad | (each.says_keyword & missing(each)) for each in inputs if each.typed.name in leaves))


def _check_scenarios(results: Results, limit: Limit) -> list[Violation]:
    is_over = VALUE.is_null() | FALLS_BACK | limit.is_exceeded(VALUE)
    fails = IS_UNCHECKED | ~VALUE if limit.rule == "require" else is_over
    count, checked, failed = 0, 0, pl.DataFrame()
    for chunk in limited_figures(results, limit.field):
        checked += chunk["value"].count()
        chunk = chunk.filter(fails, ~pl.col("is_exempt"))
        count += chunk.height
        failed = pl.concat([failed, chunk.head(MOST_LISTED - failed.height)])
    if not count:
        return [unchecked(limit, MISSING)] if results.valid_count and not checked else []
    rows = _named(results, failed)
    listed = [without_figure(limit, row) or exceeded(limit, row["name"], float(row["value"])) for row in rows]
    return listed + unlisted(limit, count)


def _check_total(results: Results, limit: Limit) -> list[Violation]:
    if found := unchecked_total(results, limit):
        return found
    totals = limited_totals(results, results.plan, limit, THE_LARGER)
    rows = pl.DataFrame(list(totals.items()), {"option": pl.String, "value": pl.Float64}, orient="row")
    return [exceeded(limit, *row) for row in rows.filter(limit.is_exceeded(VALUE)).rows()]


def unchecked_total(results: Results, limit: Limit) -> list[Violation]:
    """Why the plan's total cannot be trusted, if it cannot."""
    has_figure = not results.size
    for chunk in limited_figures(results, limit.field):
        if (first := chunk.filter(IS_UNCHECKED).head(1)).height:
            return [found for row in _named(results, first) if (found := without_figure(limit, row))]
        has_figure |= bool(chunk["value"].count())
    has_total = has_figure and None not in limited_totals(results, results.plan, limit).values()
    return [] if has_total else [unchecked(limit, MISSING)]


def without_figure(limit: Limit, row: dict[str, Any]) -> Violation | None:
    why = FALLBACK if row["falls_back"] else MISSING if row["value"] is None else None
    return why and unchecked(limit, why, row["name"])


def _named(results: Results, rows: pl.DataFrame) -> list[dict[str, Any]]:
    return rows.with_columns(results.checked.rows(rows["position"], {})["name"]).to_dicts()
