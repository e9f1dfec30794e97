"""What a reader must see first in a diff: runs that are late or do not fit, whatever moved, and new advice."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.pairs import IS_MATCHED, new, old
from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import counted, listed
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.speed.intervals import TYPICAL_MFU_PERCENT, TYPICAL_TOTAL_COST, TYPICAL_TOTAL_GPU_HOURS
from trainbudget_batch.model.work.progress import COST_AT_COMPLETION, GPU_HOURS_AT_COMPLETION
from trainbudget_batch.output.diff.entries import KEY_RESULTS, Entry
from trainbudget_batch.output.diff.wording import Wording, from_causes
from trainbudget_batch.results.remarks import mfu_advice
from trainbudget_batch.results.setbacks import NAMED, SETBACKS, Some, setback_sentence

_MOST_ADVICE = 5
_ADVICE = (MFU_PERCENT, TOTAL_COST, TOTAL_GPU_HOURS, TYPICAL_MFU_PERCENT, TYPICAL_TOTAL_COST, TYPICAL_TOTAL_GPU_HOURS)


def headline(
    comparison: Comparison, causes: Sequence[tuple[str, float]], largest: Sequence[Entry], words: Wording
) -> str:
    """`largest` holds the largest change, if there is one."""
    moved = _total(comparison, comparison.measure, words, from_causes([name for name, _ in causes]))
    moved = moved or _options(comparison, words) or _absorbed(comparison, words)
    for entry in largest:
        if entry.change and not moved:
            status = "" if entry.is_matched else f" {entry.status}"
            moved = f"Largest change: {entry.name}{status}, {entry.summary}."
    changes = [_costs_lost_or_found(comparison), moved]
    # A cost hides GPU-hours that are free, or that a lower price makes up for.
    hidden = (_change(TOTAL_GPU_HOURS) > 0) & (_change(TOTAL_COST) <= 0) | (_change(TOTAL_COST) == 0)
    hides_hours = comparison.changed.filter(comparison.has_moved(TOTAL_GPU_HOURS), hidden, measure=TOTAL_COST.name)
    if hides_hours.height:
        changes.append(_total(comparison, TOTAL_GPU_HOURS, words) or _largest(comparison, TOTAL_GPU_HOURS, words))
    at_completion = [each for each in (COST_AT_COMPLETION, GPU_HOURS_AT_COMPLETION) if each in comparison.fields]
    changes.append(
        next(filter(None, (_total(comparison, f, words) or _largest(comparison, f, words) for f in at_completion)), "")
    )
    if not any(changes):
        others = [field for field in KEY_RESULTS if field.type is Type.NUMBER and field in comparison.fields]
        among = "" if comparison.after.complete else " in the valid scenarios"
        changes = [*(_largest(comparison, field, words) for field in others), f"No cost or GPU-hours changed{among}."]
    return " ".join(filter(None, [*_setbacks(comparison), *changes]))


def new_advice(comparison: Comparison) -> list[str]:
    """For the scenarios whose MFU is optimistic, and was not before or was lower."""
    positions = comparison.changed.filter(new("name").is_not_null()).select("old.position", position="new.position")
    typical, mfu = pl.col(TYPICAL_TOTAL_GPU_HOURS.name), pl.col(MFU_PERCENT.name)
    if positions.is_empty():
        return []
    rows = comparison.after.rows(positions["position"], _ADVICE).hstack([positions["old.position"]])
    rows = rows.filter(typical.is_not_null())
    if comparison.before and rows["old.position"].count():
        olds = comparison.before.rows(rows["old.position"].drop_nulls().rename("position"), _ADVICE)
        advised = olds.filter(typical.is_not_null()).select(pl.col("position").alias("old.position"), was=mfu)
        rows = rows.join(advised, on="old.position", how="left", maintain_order="left")
        rows = rows.filter((mfu > pl.col("was")).fill_null(True))
    first = rows.sort(pl.col(TOTAL_GPU_HOURS.name) - typical, maintain_order=True).head(_MOST_ADVICE)
    advice = [f"“{row['name']}”: {mfu_advice(row, comparison.currency)}" for row in first.iter_rows(named=True)]
    more = rows.height - _MOST_ADVICE
    return advice + ([f"{counted(more, 'other scenario')}: the same holds."] if more > 0 else [])


def _setbacks(comparison: Comparison) -> list[str]:
    """The new ones first."""
    sentences = []
    for adverb in ("now", "still"):
        for flag in (each for each in SETBACKS if each in comparison.fields):
            is_old = old(flag.name).eq_missing(False)
            names = comparison.pairs.filter(~new(flag.name), is_old if adverb == "still" else ~is_old)["name"]
            sentences += (
                [setback_sentence(flag, Some(list(names.head(NAMED)), len(names)), adverb)] if len(names) else []
            )
    return sentences


def _change(field: Field) -> pl.Expr:
    difference = new(field.name).fill_null(0) - old(field.name).fill_null(0)
    return pl.when(f"moved.{field.name}").then(difference).otherwise(0.0)


def _total(comparison: Comparison, field: Field, words: Wording, causes: str = "") -> str:
    delta = (comparison.totals or {}).get(field.name)
    if not delta or not delta.change:
        return ""
    scope = "" if comparison.after.complete else " of the valid scenarios"
    return f"{field.label}{scope}: {words.signed(field, delta.change)}{causes} ({words.ends(field, delta)})."


def _options(comparison: Comparison, words: Wording) -> str:
    moved = [(name, delta) for name, delta in comparison.options.items() if delta.change]
    if not moved:
        return ""
    name, delta = max(moved, key=lambda each: abs(each[1].change or 0))
    pools = [f"the pool {each.name}" for each in comparison.pool_changes]
    others = f" {counted(len(moved) - 1, 'other option')} moved too." if len(moved) > 1 else ""
    edited = f" Edited: {listed(pools)}." if pools else ""
    change = f"{words.signed(TOTAL_COST, delta.change or 0)} ({words.ends(TOTAL_COST, delta)})"
    return f"Total cost of {name}: {change}.{others}{edited}"


def _absorbed(comparison: Comparison, words: Wording) -> str:
    """More or less work in a priced pool moves the charge to its scenarios, and not what is paid."""
    if not comparison.pool_causes or comparison.measure is not TOTAL_COST:
        return ""
    hours = _total(comparison, TOTAL_GPU_HOURS, words)
    return f"The total cost stays as it is, since a priced pool is paid whether used or not. {hours}".strip()


def _largest(comparison: Comparison, field: Field, words: Wording) -> str:
    rows = comparison.changed.filter(comparison.has_moved(field))
    rows = rows.select("name", old(field.name), new(field.name), size=_change(field).abs())
    if rows.is_empty():
        return ""
    name, before, after, _ = rows.sort("size", descending=True, maintain_order=True).row(0)
    return f"{field.label} of {name}: {words.ends(field, Delta.between(before, after))}."


def _costs_lost_or_found(comparison: Comparison) -> str:
    """A price that comes or goes moves no GPU-hours, so no other figure here would show it."""
    had, has = (side(TOTAL_COST.name).is_not_null() for side in (old, new))
    lost, found = (comparison.changed.filter(IS_MATCHED, each).height for each in (had & ~has, has & ~had))
    sentences = [f"{counted(lost, 'scenario')} lost the total cost."] if lost else []
    sentences += [f"{counted(found, 'scenario')} had no total cost before."] if found else []
    return " ".join(sentences)
