"""The limits on an increase. A scenario that was invalid before is left out of both sides."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.compare.comparison import IS_MATCHED, Comparison, new
from trainbudget_batch.compare.gate import MOST_VIOLATIONS_A_LIMIT, NOISE, Violation, more_violations, shown, unchecked
from trainbudget_batch.compare.policy import Limit
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.results.working import with_unit

_IN_OLD = " in the old file"


def check_increases(comparison: Comparison, limits: Iterable[Limit]) -> list[Violation]:
    violations = []
    was_invalid = ~IS_MATCHED & new("name").is_in(comparison.old_side.invalid["name"].implode()).fill_null(False)
    for limit in limits:
        if not limit.is_on_increase:
            continue
        if comparison.before:
            limit.refuse_unless_it_suits(comparison.before.kind, comparison.currency)
        leaves = comparison.after.program.leaves(limit.field)
        bad = [new(each.is_bad.name).fill_null(False) for each in INPUTS if each.fallback and each.typed.name in leaves]
        pairs = comparison.pairs.with_columns(
            was=comparison.figure("old", limit.field),
            now=comparison.figure("new", limit.field),
            falls_back=pl.any_horizontal(False, *bad),
        )
        check = _check_total if limit.is_on_total else _check_scenarios
        violations += check(comparison, limit, pairs, was_invalid)
    return violations


def _check_total(comparison: Comparison, limit: Limit, pairs: pl.DataFrame, was_invalid: pl.Expr) -> list[Violation]:
    was, now = (comparison.total(limit.field, side, pairs.filter(~was_invalid)) for side in ("old", "new"))
    falls_back = bool(pairs["falls_back"].any())
    if now is None or falls_back or comparison.total(limit.field, "new", pairs) is None:
        return [unchecked(limit, None, falls_back)]
    if was is None:
        return [unchecked(limit, None, False, _IN_OLD)]
    return _grown(limit, None, f"The plan's {limit.field.name}", was, now, comparison.currency)


def _check_scenarios(
    comparison: Comparison, limit: Limit, pairs: pl.DataFrame, was_invalid: pl.Expr
) -> list[Violation]:
    was, now = pl.col("was"), pl.col("now")
    allowed = was * limit.value / 100 if limit.is_percent else pl.lit(limit.value)
    is_unchecked = now.is_null() | pl.col("falls_back") | (IS_MATCHED & was.is_null())
    failed = pairs.drop_nulls("new.name").filter(
        is_unchecked | (now - was - allowed > NOISE * pl.max_horizontal(was, now))
    )
    failed = failed.sort(now - was, descending=True, maintain_order=True)
    violations = []
    for name, before, after, falls_back in (
        failed.head(MOST_VIOLATIONS_A_LIMIT).select("name", was, now, "falls_back").rows()
    ):
        if after is None or falls_back or before is None:
            violations.append(unchecked(limit, name, falls_back, "" if after is None else _IN_OLD))
        else:
            violations += _grown(limit, name, f"{name}: {limit.field.name}", before, after, comparison.currency)
    violations += more_violations(limit, max(failed.height - MOST_VIOLATIONS_A_LIMIT, 0))

    # Else a scenario could grow at will under a new name.
    counted = pairs.filter(~was_invalid)
    largest = counted.drop_nulls("now").sort(now, descending=True, maintain_order=True).head(1)
    if not largest.is_empty() and largest["pair"][0] not in failed["pair"]:
        name = largest["name"][0]
        subject = f"{name}: the file's largest {limit.field.name}"
        violations += _grown(
            limit, name, subject, counted.select(was.max().fill_null(0)).item(), largest["now"][0], comparison.currency
        )
    return violations


def _grown(limit: Limit, name: str | None, subject: str, was: float, now: float, currency: str) -> list[Violation]:
    allowed = was * limit.value / 100 if limit.is_percent else limit.value
    if now - was - allowed <= NOISE * max(was, now):
        return []
    growth = now - was if not limit.is_percent else 100 * (now - was) / was if was else None
    ends = " to ".join(with_unit(limit.field, end, currency) for end in (was, now))
    by = "" if growth is None else f" by {shown(limit, growth, currency)},"
    message = f"{subject} grows{by} from {ends}. The limit is {shown(limit, limit.value, currency)}."
    return [Violation(limit.rule, name, limit.field.name, growth, limit.value, message)]
