"""The limits on an increase. A scenario that is invalid on one side is left out of both."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import DOUBT, VALUE, doubts_of_total, limited_figures, totals_over
from trainbudget_batch.compare.pairs import IS_MATCHED, new, old
from trainbudget_batch.compare.policy import Limit
from trainbudget_batch.compare.totals import THE_LARGER, limited_totals, without_lines
from trainbudget_batch.compare.violations import (
    MISSING_IN_OLD,
    MOST_LISTED,
    Violation,
    exceeded,
    of_scenarios,
    unchecked,
)
from trainbudget_batch.model.money.centres import BILLED_UNITS
from trainbudget_batch.model.speed.intervals import POINT_OF

_WAS = pl.col("was")


def check_increases(comparison: Comparison, limits: Iterable[Limit]) -> list[Violation]:
    found = []
    for limit in (each for each in limits if each.is_on_increase):
        limit = limit.for_file((comparison.before or comparison.after).kind, comparison.currency)
        found += (_check_total if limit.is_on_total else _check_scenarios)(comparison, limit)
    return found


def _check_total(comparison: Comparison, limit: Limit) -> list[Violation]:
    after, mended = comparison.after, comparison.pairs.filter("was_invalid")["new.position"]
    news = limited_totals(after, without_lines(after.plan, mended), limit, THE_LARGER)
    if doubts := doubts_of_total(after, limit, news):
        return doubts
    olds = limited_totals(comparison.before, comparison.plans[0], limit, comparison.stored_rules[0])
    known = {option: was for option, was in olds.items() if was is not None}
    if len(known) < len(olds) or (limit.field is BILLED_UNITS and not all(map(comparison.has_one_unit, news))):
        lacking = comparison.pairs.filter(old(limit.field.name).is_null())["old.name"].drop_nulls()
        return [unchecked(limit, MISSING_IN_OLD, next(iter(lacking), None))]
    return totals_over(limit, news, known)


def _check_scenarios(comparison: Comparison, limit: Limit) -> list[Violation]:
    if not comparison.after.size:
        return []
    was = pl.coalesce(old(field.name) for field in (limit.field, POINT_OF.get(limit.field, limit.field)))
    rows = comparison.pairs.select(
        "name", "was_invalid", was=was, largest=was.max().fill_null(0), is_matched=IS_MATCHED, position=new("position")
    )
    rows = rows.join(pl.concat(limited_figures(comparison.after, limit)), on="position", maintain_order="left")
    lacks_old = pl.when("is_matched", _WAS.is_null(), VALUE.is_not_null()).then(pl.lit(MISSING_IN_OLD))
    failed = rows.with_columns(DOUBT.fill_null(lacks_old)).filter(DOUBT.is_not_null() | limit.is_exceeded(VALUE, _WAS))
    first = failed.sort(VALUE - _WAS, descending=True, maintain_order=True).head(MOST_LISTED)
    found = of_scenarios(limit, first.select("name", DOUBT, VALUE, _WAS).rows(), failed.height)
    # The largest value is limited too, or a scenario could grow at will under a new name.
    largest = rows.filter(~pl.col("was_invalid")).filter(VALUE == VALUE.max()).head(1)
    grown = largest.filter(limit.is_exceeded(VALUE, pl.col("largest"))).join(failed, on="name", how="anti")
    ends = grown.select("name", VALUE, "largest").rows()
    return found + [exceeded(limit, name, now, was, "the file's largest ") for name, now, was in ends]
