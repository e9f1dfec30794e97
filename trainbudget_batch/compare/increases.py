"""The limits on an increase. A scenario that was invalid before is left out of both sides."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.compare import gate
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import FALLS_BACK, MOST_VIOLATIONS_A_LIMIT, Violation, shown, unchecked
from trainbudget_batch.compare.pairs import IS_MATCHED, NOISE, new
from trainbudget_batch.compare.policy import Limit
from trainbudget_batch.compare.side import Side
from trainbudget_batch.model.fields import Field
from trainbudget_batch.results.working import with_unit

_WAS, _NOW = pl.col("was"), gate.VALUE
_COUNTS = ~pl.col("was_invalid")


def check_increases(comparison: Comparison, limits: Iterable[Limit]) -> list[Violation]:
    violations = []
    for limit in limits:
        if not limit.is_on_increase:
            continue
        if comparison.before:
            limit.refuse_unless_it_suits(comparison.before.kind, comparison.currency)
        rows, currency = _both_figures(comparison, limit.field), comparison.currency
        if limit.is_on_total:
            violations += _check_total(limit, rows, currency)
        else:
            violations += _check_scenarios(limit, rows, currency)
    return violations


def _both_figures(comparison: Comparison, field: Field) -> pl.DataFrame:
    """The gate's columns for the new side of each pair, with what the figure `was` and whether it `was_owed`."""

    def figures(side: Side, label: str) -> pl.DataFrame:
        positions = comparison.pairs.select(position=f"{label}.position")
        if side.results is None:
            return positions.with_columns(value=pl.lit(None, pl.Float64), is_owed=False)
        found = pl.concat(gate.limited_figures(side.results, field, side.stored))
        return positions.join(found, on="position", how="left", maintain_order="left")

    return pl.DataFrame(
        [
            *comparison.pairs.select("name", "was_invalid", is_matched=IS_MATCHED, is_there=new("name").is_not_null()),
            *figures(comparison.old_side, "old").select(was="value", was_owed="is_owed"),
            *figures(comparison.new_side, "new").drop("position"),
        ]
    )


def _check_total(limit: Limit, rows: pl.DataFrame, currency: str) -> list[Violation]:
    if (spoiled := rows.filter(gate.SPOILS_TOTAL)).height:
        return [unchecked(limit, spoiled["name"][0], spoiled["falls_back"][0])]
    if not rows["value"].count():
        return [unchecked(limit, None, False)]
    if (spoiled := rows.filter(_WAS.is_null(), "was_owed")).height:
        return [unchecked(limit, spoiled["name"][0], False, in_old=True)]
    was, now = (float(rows.filter(_COUNTS)[side].sum()) for side in ("was", "value"))
    return _if_grown(limit, None, gate.subject(limit, None), was, now, currency)


def _check_scenarios(limit: Limit, rows: pl.DataFrame, currency: str) -> list[Violation]:
    allowed = _WAS * limit.value / 100 if limit.is_percent else pl.lit(limit.value)
    is_unchecked = _NOW.is_null() | FALLS_BACK | (pl.col("is_matched") & _WAS.is_null())
    has_grown = _NOW - _WAS - allowed > NOISE * pl.max_horizontal(_WAS, _NOW)
    failed = rows.filter("is_there", is_unchecked | has_grown).sort(_NOW - _WAS, descending=True, maintain_order=True)
    violations = []
    for name, was, now, falls_back in (
        failed.head(MOST_VIOLATIONS_A_LIMIT).select("name", _WAS, _NOW, FALLS_BACK).rows()
    ):
        if now is None or falls_back or was is None:
            violations.append(unchecked(limit, name, falls_back, in_old=now is not None))
        else:
            violations += _if_grown(limit, name, gate.subject(limit, name), was, now, currency)
    violations += gate.more_violations(limit, max(failed.height - MOST_VIOLATIONS_A_LIMIT, 0))

    # Else a scenario could grow at will under a new name.
    rows = rows.filter(_COUNTS)
    if (at := rows["value"].arg_max()) is not None and (name := rows["name"][at]) not in failed["name"]:
        subject = f"{name}: the file's largest {limit.field.name}"
        was = rows.select(_WAS.max().fill_null(0)).item()
        violations += _if_grown(limit, name, subject, was, rows["value"][at], currency)
    return violations


def _if_grown(limit: Limit, name: str | None, subject: str, was: float, now: float, currency: str) -> list[Violation]:
    allowed = was * limit.value / 100 if limit.is_percent else limit.value
    if now - was - allowed <= NOISE * max(was, now):
        return []
    growth: float | None = now - was
    if limit.is_percent:
        growth = 100 * (now - was) / was if was else None
    ends = " to ".join(with_unit(limit.field, end, currency) for end in (was, now))
    by = "" if growth is None else f" by {shown(limit, growth, currency)},"
    message = f"{subject} grows{by} from {ends}. The limit is {shown(limit, limit.value, currency)}."
    return [Violation(limit.rule, name, limit.field.name, growth, limit.value, message)]
