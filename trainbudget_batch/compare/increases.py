"""The limits on an increase. A scenario that was invalid before is left out of both sides."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from trainbudget_batch.compare import gate
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import FALLS_BACK, Breach, unchecked
from trainbudget_batch.compare.pairs import IS_MATCHED, NOISE, new
from trainbudget_batch.compare.plan_totals import plan_totals
from trainbudget_batch.compare.policy import Limit
from trainbudget_batch.model.fields import Field
from trainbudget_batch.results.batch import Results

_WAS, _NOW = pl.col("was"), gate.VALUE
_GROUP = ("option",)
_COUNTS = ~pl.col("was_invalid")


def check_increases(comparison: Comparison, limits: Iterable[Limit]) -> list[Breach]:
    breaches = []
    for limit in limits:
        if limit.is_on_increase:
            if comparison.before:
                limit.refuse_unless_it_suits(comparison.before.kind, comparison.currency)
            check = partial(_check_total, comparison) if limit.is_on_total else _check_scenarios
            breaches += check(limit, _both_figures(comparison, limit.field))
    return breaches


def _both_figures(comparison: Comparison, field: Field) -> pl.DataFrame:
    """The gate's columns for the new side of each pair, with what the figure `was` and whether it `was_needed`."""

    def figures(results: Results | None, side: str) -> pl.DataFrame:
        positions = comparison.pairs.select(position=f"{side}.position")
        if results is None or not results.checked.grid.size:
            blank = pl.lit(None, pl.Float64)
            return positions.with_columns(
                value=blank, hours=blank, option=None, pool=None, is_needed=False, is_exempt=False, falls_back=False
            )
        found = pl.concat(gate.limited_figures(results, field, as_stored=side == "old"))
        return positions.join(found, on="position", how="left", maintain_order="left")

    return pl.DataFrame(
        [
            *comparison.pairs.select("name", "was_invalid", is_matched=IS_MATCHED, is_there=new("name").is_not_null()),
            *figures(comparison.before, "old").select(
                pl.col(_GROUP).name.prefix("old."),
                was="value",
                was_needed="is_needed",
                was_there=pl.col("position").is_not_null(),
            ),
            *figures(comparison.after, "new").drop("position"),
        ]
    )


def _check_total(comparison: Comparison, limit: Limit, rows: pl.DataFrame) -> list[Breach]:
    if (found := rows.filter(gate.IS_UNCHECKED)).height:
        return [unchecked(limit, found["name"][0], found["falls_back"][0])]
    if rows["is_there"].any() and not rows["value"].count():
        return [Breach(limit, "missing")]
    if (found := rows.filter(_WAS.is_null(), "was_needed")).height:
        return [Breach(limit, "missing in old", found["name"][0])]
    olds = rows.filter(_COUNTS, "was_there").select(*(pl.col(f"old.{name}").alias(name) for name in _GROUP), value=_WAS)
    before = plan_totals(comparison.before, limit.field, olds)
    after = plan_totals(comparison.after, limit.field, rows.filter(_COUNTS, "is_there"))
    # An option with no namesake in the old file is held against that file's largest total.
    largest = max(before.values(), default=0.0)
    totals = pl.DataFrame(
        [(option, now, before.get(option, largest)) for option, now in after.items()],
        {"option": pl.String, "value": pl.Float64, "was": pl.Float64},
        orient="row",
    )
    grown = totals.filter(_has_grown(limit)).rows()
    return [Breach(limit, "exceeded", None, now, was, option=option) for option, now, was in grown]


def _check_scenarios(limit: Limit, rows: pl.DataFrame) -> list[Breach]:
    is_unchecked = _NOW.is_null() | FALLS_BACK | (pl.col("is_matched") & _WAS.is_null())
    failed = rows.filter("is_there", pl.col("is_exempt").ne_missing(True), is_unchecked | _has_grown(limit))
    listed = failed.sort(_NOW - _WAS, descending=True, maintain_order=True).head(gate.MOST_BREACHES_A_LIMIT)
    breaches = [
        unchecked(limit, name, falls_back, in_old=now is not None)
        if now is None or was is None or falls_back
        else Breach(limit, "exceeded", name, now, was)
        for name, now, was, falls_back in listed.select("name", _NOW, _WAS, FALLS_BACK).rows()
    ]
    # The largest value is limited too, or a scenario could grow at will under a new name.
    largest = rows.filter(_COUNTS).with_columns(_WAS.max().fill_null(0)).filter(_NOW == _NOW.max()).head(1)
    return [
        *breaches,
        *gate.unlisted(limit, failed.height),
        *(
            Breach(limit, "exceeded", name, now, was, is_largest=True)
            for name, now, was in largest.filter(_has_grown(limit)).select("name", _NOW, _WAS).rows()
            if name not in failed["name"]
        ),
    ]


def _has_grown(limit: Limit) -> pl.Expr:
    allowed = _WAS.abs() * limit.value / 100 if limit.is_percent else limit.value
    return _NOW - _WAS - allowed > NOISE * pl.max_horizontal(_WAS.abs(), _NOW.abs())
