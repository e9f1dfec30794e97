"""Holds figures against limits. A figure that is missing or rests on a fallback fails its limit."""

from collections.abc import Iterable, Iterator

import polars as pl

from trainbudget_batch.compare import violations
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.pairs import IN_UNITS, IS_MATCHED, in_one_unit, new, old
from trainbudget_batch.compare.policy import FITS, Limit
from trainbudget_batch.compare.totals import THE_LARGER, limited_totals, without_lines
from trainbudget_batch.compare.violations import FALLBACK, MISSING, MOST_LISTED, PARTIAL, Violation, exceeded, unchecked
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, any_of, first_of, given, missing, when
from trainbudget_batch.model.display import show
from trainbudget_batch.model.fields import Field, Topic
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.money import centres, costs, storage
from trainbudget_batch.model.registry import INPUTS, SUMMED
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.speed.intervals import POINT_OF
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.work.flops import TOTAL_FLOPS
from trainbudget_batch.model.work.progress import (
    AS_PLANNED,
    MEETS_DEADLINE,
    SPENT_COST,
    SPENT_GPU_HOURS,
    UNITS_AT_COMPLETION,
)
from trainbudget_batch.model.work.workload import HAS_MODEL, IS_MONEY_ONLY, MONTHLY_COST
from trainbudget_batch.read.fields.stored import stored_figures
from trainbudget_batch.results.batch import Results

_NEEDED_WHEN: dict[Field, Node] = {
    TOTAL_FLOPS: HAS_MODEL,
    storage.STORAGE_COST: storage.STORAGE_GB > 0,
    storage.RECURRING_COST: given(MONTHLY_COST),
    storage.EGRESS_COST: storage.EGRESS_GB > 0,
    energy.ELECTRICITY_COST: given(energy.ELECTRICITY_PRICE_PER_KWH) | (energy.POWER_W > 0),
    centres.BILLED_UNITS: given(centres.BILLING_UNIT),
    UNITS_AT_COMPLETION: given(centres.BILLING_UNIT),
    memory.FITS_IN_MEMORY: HAS_MODEL,
    MEETS_DEADLINE: HAS_MODEL | given(deadlines.DEADLINE_DAYS),
}
"""Totals and flags that only some scenarios must have. For example, one that stores nothing needs no storage cost."""
_WHOLE_OF: dict[Field, Field] = {SPENT_COST: storage.TOTAL_COST, SPENT_GPU_HOURS: costs.TOTAL_GPU_HOURS}
"""A line need not report what it has spent, so the total spent is as sound as these figures are."""
_VALUE, _DOUBT, _WAS = map(pl.col, ("value", "doubt", "was"))


def check_limits(results: Results, limits: Iterable[Limit]) -> list[Violation]:
    """The limits that need no earlier file. They cover the whole batch, whatever is selected."""
    found = []
    for limit in limits:
        limit = limit.for_file("plan" if results.is_partial else results.kind, results.currency)
        # A run may be late only for the pools or the other runs that such a file lacks.
        if results.is_partial and (limit.is_on_total or limit.field is MEETS_DEADLINE):
            found.append(unchecked(limit, PARTIAL))
        elif not limit.is_on_increase:
            check = _check_fit if limit.field is FITS else _check_total if limit.is_on_total else _check_scenarios
            found += check(results, limit) or _check_chance(results, limit)
    return found


def _check_fit(results: Results, limit: Limit) -> list[Violation]:
    fits = results.plan and results.plan.fits
    return [] if fits else [violations.violation(limit, None, 0.0, "The plan is required to fit, and does not.")]


def _check_total(results: Results, limit: Limit) -> list[Violation]:
    totals = limited_totals(results, results.plan, limit, THE_LARGER)
    return _doubts_of_total(results, limit, totals) or _totals_over(limit, totals, dict.fromkeys(totals, 0.0))


def _doubts_of_total(results: Results, limit: Limit, totals: dict[str, float | None]) -> list[Violation]:
    has_figure = not results.size
    for chunk in _limited_figures(results, limit):
        for position, doubt in chunk.select("position", _DOUBT).drop_nulls().head(1).rows():
            return [unchecked(limit, doubt, results.checked.rows(pl.Series([position]), {})["name"][0])]
        has_figure |= bool(chunk["value"].count())
    return [] if has_figure and None not in totals.values() else [unchecked(limit, MISSING)]


def _totals_over(limit: Limit, news: dict[str, float | None], olds: dict[str, float]) -> list[Violation]:
    rows = [(option, now, olds[option]) for option, now in news.items()]
    totals = pl.DataFrame(rows, {"option": pl.String, "value": pl.Float64, "was": pl.Float64}, orient="row")
    return [exceeded(limit, *row) for row in totals.filter(limit.is_exceeded(_VALUE, _WAS)).rows()]


def _check_scenarios(results: Results, limit: Limit) -> list[Violation]:
    fails = _DOUBT.is_not_null() | (~_VALUE if limit.rule == "require" else limit.is_exceeded(_VALUE, pl.lit(0.0)))
    count, has_figure, first = 0, False, pl.DataFrame()
    for chunk in _limited_figures(results, limit):
        has_figure |= bool(chunk["value"].count())
        count += (failed := chunk.filter(fails)).height
        first = pl.concat([first, failed.head(MOST_LISTED - first.height)])
    if not count:
        return [unchecked(limit, MISSING)] if results.valid_count and not has_figure else []
    names = results.checked.rows(first["position"], {})["name"]
    return violations.of_scenarios(limit, first.select(names, _DOUBT, _VALUE, was=0.0).rows(), count)


def _check_chance(results: Results, limit: Limit) -> list[Violation]:
    """Of a required fit or deadline that the plan itself keeps. One option that fits is enough, as it is for `fits`."""
    if limit.rule != "require" or limit.confidence is None:
        return []
    key, verb = ("chance_of_fit_percent", "fits") if limit.field is FITS else ("chance_on_time_percent", "is on time")
    found = []
    for option in results.ranked:
        chance = outcome.record[key] if (outcome := results.risks.of(option)) else None
        if chance is not None and chance < limit.confidence:
            name, subject = (option.name, f"the option {option.name}") if results.options else (None, "the plan")
            text = f"The chance that {subject} {verb} is {show(chance)} %, below the required {limit.confidence:g} %."
            found.append(Violation(limit.rule, name, limit.field.name, chance, limit.confidence, text))
        elif limit.field is FITS and option.verdict.fits:
            return []
    return found


def _limited_figures(results: Results, limit: Limit) -> Iterator[pl.DataFrame]:
    """Each valid scenario's `position` and `value`, and any `doubt` that keeps the value from being checked.

    Of a run's JSON, the value is the worse of the stored and the calculated one.
    """
    field = _WHOLE_OF.get(limit.field, limit.field) if limit.is_on_total else limit.field
    field = field if field in results.fields else AS_PLANNED.get(field, field)
    point = POINT_OF.get(field, field)
    # A scenario with no forecast has no interval, so its point figure is held to the limit.
    # A written table lost its forecast, though, and the point figure would pass where the interval's end failed.
    lost_interval = field not in results.fields and field.name in results.file.all_headers
    ends = [field] if lost_interval or point is field else [field, point]
    needs = _NEEDED_WHEN.get(field, Const(True)) if limit.is_on_total or limit.rule == "require" else Const(True)
    # A licence has no days or GPUs to be over a limit, but it must have its cost.
    is_exempt = IS_MONEY_ONLY & missing(first_of(*ends)) & (point not in SUMMED)
    doubt = when(_rests_on_fallback(point, results.program), FALLBACK, when(needs & missing(first_of(*ends)), MISSING))
    wanted = {"value": first_of(*ends), "doubt": when(~is_exempt, doubt)}
    stored = stored_figures(results.file.stored_results or [], ends, results.file.name)
    for chunk in results.checked.scan_valid(wanted, "Checking limits") if results.size else ():
        if stored.width > 1 and field not in results.checked.inputs:
            figures = stored.select("position", stored=pl.coalesce(pl.exclude("position")))
            worse = pl.min_horizontal if limit.rule == "require" else pl.max_horizontal
            chunk = chunk.join(figures, on="position", how="left", maintain_order="left")
            chunk = chunk.with_columns(value=pl.when(_VALUE.is_not_null()).then(worse(_VALUE, "stored")))
        yield chunk


def _rests_on_fallback(field: Field, program: Program) -> Node:
    """A bad power or PUE is an error in a scenario that pays for its electricity, so no cost rests on its fallback."""
    leaves = program.leaves(field)
    inputs = (each for each in INPUTS if each.fallback and not (field.display.is_money and each.topic is Topic.ENERGY))
    return any_of(*(each.is_bad | (each.says_keyword & missing(each)) for each in inputs if each.typed.name in leaves))


def check_increases(comparison: Comparison, limits: Iterable[Limit]) -> list[Violation]:
    """A scenario that is invalid on one side is left out of both."""
    found = []
    for limit in (each for each in limits if each.is_on_increase):
        limit = limit.for_file((comparison.before or comparison.after).kind, comparison.currency)
        found += (_check_total_growth if limit.is_on_total else _check_growth)(comparison, limit)
    return found


def _check_total_growth(comparison: Comparison, limit: Limit) -> list[Violation]:
    after, mended = comparison.after, comparison.pairs.filter("was_invalid")["new.position"]
    news = limited_totals(after, without_lines(after.plan, mended), limit, THE_LARGER)
    if doubts := _doubts_of_total(after, limit, news):
        return doubts
    olds = limited_totals(comparison.before, comparison.plans[0], limit, comparison.stored_rules[0])
    known = {option: was for option, was in olds.items() if was is not None}
    if len(known) < len(olds):
        lacking = comparison.pairs.filter(old(limit.field.name).is_null())["old.name"].drop_nulls()
        return [unchecked(limit, violations.MISSING_IN_OLD, next(iter(lacking), None))]
    (was_best, is_best), held_against = comparison.best_options, {}
    old_units = {name: comparison.units(0, name, limit.field) for name in known}
    for option in news:
        unit = comparison.units(1, option, limit.field)
        alike = {name: was for name, was in known.items() if len(unit | old_units[name]) <= 1}
        if (option in known and option not in alike) or (known and not alike):
            return [unchecked(limit, violations.IN_OTHER_UNIT)]
        # An option with no namesake is held against the largest. The best is signed, so also against the old best.
        was = alike.get(option, max(alike.values(), default=0.0))
        held_against[option] = min(was, alike.get(was_best, was)) if option == is_best else was
    return _totals_over(limit, news, held_against)


def _check_growth(comparison: Comparison, limit: Limit) -> list[Violation]:
    if not comparison.after.size:
        return []
    was = pl.coalesce(old(field.name) for field in (limit.field, POINT_OF.get(limit.field, limit.field)))
    other_unit = pl.when(~in_one_unit(limit.field)).then(pl.lit(violations.IN_OTHER_UNIT))
    old_unit, new_unit = (
        side(centres.BILLING_UNIT.name) if limit.field in IN_UNITS else pl.lit("") for side in (old, new)
    )
    rows = comparison.pairs.with_columns(
        was=was, is_matched=IS_MATCHED, unit=other_unit, old_unit=old_unit, new_unit=new_unit
    )
    largest_was = rows.group_by(new_unit="old_unit").agg(largest=_WAS.max())
    rows = rows.select("name", "was_invalid", "was", "is_matched", "unit", "new_unit", position=new("position"))
    rows = rows.join(pl.concat(_limited_figures(comparison.after, limit)), on="position", maintain_order="left")
    lacks_old = pl.when("is_matched", _WAS.is_null(), _VALUE.is_not_null()).then(pl.lit(violations.MISSING_IN_OLD))
    failed = rows.with_columns(pl.coalesce(_DOUBT, lacks_old, "unit")).filter(
        _DOUBT.is_not_null() | limit.is_exceeded(_VALUE, _WAS)
    )
    first = failed.sort(_VALUE - _WAS, descending=True, maintain_order=True).head(MOST_LISTED)
    found = violations.of_scenarios(limit, first.select("name", _DOUBT, _VALUE, _WAS).rows(), failed.height)
    # The largest value is limited too, or a scenario could grow at will under a new name.
    largest = rows.filter(~pl.col("was_invalid")).filter(_VALUE == _VALUE.max().over("new_unit"))
    largest = largest.filter(pl.col("new_unit").is_first_distinct()).join(
        largest_was, on="new_unit", how="left", maintain_order="left"
    )
    largest = largest.with_columns(pl.col("largest").fill_null(0))
    grown = largest.filter(limit.is_exceeded(_VALUE, pl.col("largest"))).join(failed, on="name", how="anti")
    ends = grown.select("name", _VALUE, "largest").rows()
    return found + [exceeded(limit, name, now, was, "the file's largest ") for name, now, was in ends]
