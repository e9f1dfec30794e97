"""The limits on an increase. A scenario that is invalid on one side is left out of both."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.compare import gate
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import FALLS_BACK, VALUE
from trainbudget_batch.compare.pairs import IS_MATCHED, new, old
from trainbudget_batch.compare.policy import Limit
from trainbudget_batch.compare.totals import AS_STORED, THE_LARGER, limited_totals, without_lines
from trainbudget_batch.compare.violations import MISSING_IN_OLD, MOST_LISTED, Violation, exceeded, unchecked, unlisted
from trainbudget_batch.model.speed.intervals import POINT_OF

_WAS = pl.col("was")


def check_increases(comparison: Comparison, limits: Iterable[Limit]) -> list[Violation]:
    violations = []
    for limit in (each for each in limits if each.is_on_increase):
        limit = limit.for_file((comparison.before or comparison.after).kind, comparison.currency)
        violations += (_check_total if limit.is_on_total else _check_scenarios)(comparison, limit)
    return violations


def _check_total(comparison: Comparison, limit: Limit) -> list[Violation]:
    if found := gate.unchecked_total(comparison.after, limit):
        return found
    mended = comparison.pairs.filter("was_invalid")["new.position"]
    olds = limited_totals(comparison.before, comparison.plans[0], limit, AS_STORED if comparison.as_stored[0] else None)
    news = limited_totals(comparison.after, without_lines(comparison.after.plan, mended), limit, THE_LARGER)
    known = {option: was for option, was in olds.items() if was is not None}
    if len(known) < len(olds):
        lacking = comparison.pairs.filter(old(limit.field.name).is_null())["old.name"].drop_nulls()
        return [unchecked(limit, MISSING_IN_OLD, next(iter(lacking), None))]
    # An option with no namesake in the old file is held against that file's largest total.
    rows = [(option, now, known.get(option, max(known.values(), default=0.0))) for option, now in news.items()]
    totals = pl.DataFrame(rows, {"option": pl.String, "value": pl.Float64, "was": pl.Float64}, orient="row")
    return [exceeded(limit, *row) for row in totals.filter(limit.is_exceeded(VALUE, _WAS)).rows()]


def _check_scenarios(comparison: Comparison, limit: Limit) -> list[Violation]:
    if not comparison.after.size:
        return []
    was = pl.coalesce(old(field.name) for field in (limit.field, POINT_OF.get(limit.field, limit.field)))
    rows = comparison.pairs.with_columns(was=was, largest=was.max().fill_null(0)).select(
        "name", "was", "largest", "was_invalid", is_matched=IS_MATCHED, position=new("position")
    )
    figures = pl.concat(gate.limited_figures(comparison.after, limit.field))
    rows = rows.join(figures, on="position", maintain_order="left")
    is_unchecked = VALUE.is_null() | FALLS_BACK | (pl.col("is_matched") & _WAS.is_null())
    failed = rows.filter(~pl.col("is_exempt"), is_unchecked | limit.is_exceeded(VALUE, _WAS))
    listed = failed.sort(VALUE - _WAS, descending=True, maintain_order=True).head(MOST_LISTED)
    violations = [
        gate.without_figure(limit, row)
        or (
            unchecked(limit, MISSING_IN_OLD, row["name"])
            if row["was"] is None
            else exceeded(limit, row["name"], row["value"], row["was"])
        )
        for row in listed.to_dicts()
    ]
    # The largest value is limited too, or a scenario could grow at will under a new name.
    largest = rows.filter(~pl.col("was_invalid")).filter(VALUE == VALUE.max()).head(1)
    grown = largest.filter(limit.is_exceeded(VALUE, pl.col("largest"))).join(failed, on="name", how="anti")
    renamed = [exceeded(limit, *row, is_largest=True) for row in grown.select("name", VALUE, "largest").rows()]
    return [*violations, *unlisted(limit, failed.height), *renamed]
