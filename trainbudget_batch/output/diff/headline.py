"""What a reader must see first in a diff: what is late or does not fit, whatever moved, and new advice."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import polars as pl

from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.pairs import IS_MATCHED, in_one_unit, moved, new, old
from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import counted, first_few
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.speed.intervals import TYPICAL_TOTAL_GPU_HOURS
from trainbudget_batch.output.diff.entries import KEY_RESULTS, Entry, Wording, from_causes
from trainbudget_batch.output.listings import planned_name
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.verdict import misfit
from trainbudget_batch.results.overview import NAMED, SETBACKS, setback_sentence
from trainbudget_batch.results.remarks import ADVISED_ON, mfu_advice

_MOST_ADVICE = 5


def headline(comparison: Comparison, largest: Sequence[Entry], words: Wording) -> str:
    """`largest` holds the largest change of a scenario, if there is one."""
    cost, hours = comparison.cost, comparison.hours
    largest_change = "".join(
        f"Largest change: {entry.title}{'' if entry.is_matched else f' {entry.status}'}, {entry.summary}."
        for entry in largest
        if entry.change
    )
    whole = _total(comparison, comparison.measure, words) or _cancelled(comparison, words) or largest_change
    changes = [_costs_lost_or_found(comparison), whole]
    # A cost hides GPU-hours that are free or prepaid, or that a lower price makes up for.
    hidden = (_change(hours) > 0) & (_change(cost) <= 0) | (_change(cost) == 0) | bool(comparison.other_lines)
    if comparison.changed.filter(moved(hours), hidden, measure=cost.name).height:
        changes.append(_total(comparison, hours, words) or _largest(comparison, hours, words))
    if cost is not TOTAL_COST:
        changes.append(_total(comparison, TOTAL_COST, words) or _total(comparison, TOTAL_GPU_HOURS, words))
    changes += [_risk(comparison, words), _best(comparison, words)]
    if not any(changes):
        others = [field for field in KEY_RESULTS if field.type is Type.NUMBER and field in comparison.fields]
        among = "" if comparison.after.complete else " in the valid scenarios"
        changes = [*(_largest(comparison, field, words) for field in others), f"No cost or GPU-hours changed{among}."]
    return " ".join(filter(None, [*_setbacks(comparison), _fit(comparison), *changes]))


def new_advice(comparison: Comparison) -> list[str]:
    """For the scenarios whose MFU is optimistic, and was not before or was lower."""
    positions = comparison.changed.filter(new("name").is_not_null()).select("old.position", position="new.position")
    typical, mfu = pl.col(TYPICAL_TOTAL_GPU_HOURS.name), pl.col(MFU_PERCENT.name)
    if positions.is_empty():
        return []
    rows = comparison.after.rows(positions["position"], ADVISED_ON).hstack([positions["old.position"]])
    rows = rows.filter(typical.is_not_null())
    if comparison.before and rows["old.position"].count():
        olds = comparison.before.rows(rows["old.position"].drop_nulls().rename("position"), ADVISED_ON)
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
    for adverb, flag in product(("now", "still"), (each for each in SETBACKS if each in comparison.fields)):
        was_so = old(flag.name).eq_missing(False)
        names = comparison.pairs.filter(~new(flag.name), was_so if adverb == "still" else ~was_so)["name"]
        if len(names):
            sentences.append(setback_sentence(flag, list(names.head(NAMED)), len(names), adverb))
    return sentences


def _change(field: Field) -> pl.Expr:
    difference = new(field.name).fill_null(0) - old(field.name).fill_null(0)
    return pl.when(moved(field)).then(difference).otherwise(0.0)


def _fit(comparison: Comparison) -> str:
    did, does = (plan is None or plan.fits for plan in comparison.plans)
    if does:
        return "" if did else "The plan now fits."
    # The sentence on deadlines has said it all if lateness is the only cause.
    verdict = comparison.after.best.verdict
    if not comparison.has_options and verdict.late and replace(verdict, late=0, late_runs=[]).fits:
        return ""
    why = misfit(PlanStory(comparison.after)) or ""
    return why.replace("does not fit", "no longer fits", 1) if did and comparison.before else why


def _risk(comparison: Comparison, words: Wording) -> str:
    """Of the best option. A risk may have changed while the plan stayed as it was."""
    if not all(comparison.risks.values()):
        return ""
    was, now = (each or {} for each in comparison.risks.values())
    field = TOTAL_COST if was[TOTAL_COST.name] and now[TOTAL_COST.name] else TOTAL_GPU_HOURS
    enough = Delta.between(was[field.name]["p80"], now[field.name]["p80"])
    on_time = Delta.between(was["chance_on_time_percent"], now["chance_on_time_percent"])
    label = (comparison.cost if field is TOTAL_COST else comparison.hours).label
    label += f" under {comparison.after.best.name}" * comparison.has_options
    sentences = [f"{label} at 80 % confidence: {words.ends(field, enough)}."] if enough.change else []
    sentences += [f"Chance of being on time: {on_time.old:g} % → {on_time.new:g} %."] if on_time.change else []
    return " ".join(sentences)


def _best(comparison: Comparison, words: Wording) -> str:
    """Where it is another one, or only one side has options."""
    was, now = comparison.best_options
    field = comparison.measure
    olds, news = (comparison.options.get(name, {}).get(field.name) for name in (was, now))
    if was == now or not (comparison.before and olds and news):
        return ""
    ends = f"{total_label(comparison, field)}: {words.ends(field, Delta.between(olds.old, news.new))}."
    if was and now:
        return f"The best option is now {now}, and was {was}. {ends}"
    return f"The {'old' if was else 'new'} side's best option is {was or now}. {ends}"


def _total(comparison: Comparison, field: Field, words: Wording) -> str:
    """Of the option in which it moved most."""
    deltas = {option: totals[field.name] for option, totals in comparison.options.items() if field.name in totals}
    changes = {option: delta.change for option, delta in deltas.items() if delta.change}
    if not changes:
        return ""
    option = max(changes, key=lambda each: abs(changes[each]))
    scope = f" of {option}" * bool(option) + ("" if comparison.after.complete else " of the valid scenarios")
    causes = _causes(comparison, option, words) if field is comparison.measure else []
    change = f"{words.signed(field, changes[option])}{from_causes(causes)} ({words.ends(field, deltas[option])})"
    others = f" {counted(len(changes) - 1, 'other option')} moved too." if len(changes) > 1 else ""
    return f"{total_label(comparison, field)}{scope}: {change}.{others}"


def total_label(comparison: Comparison, field: Field) -> str:
    """Beside figures at completion, the plan's own say that they are planned."""
    return field.label if comparison.cost is TOTAL_COST else planned_name(field.label)


def _causes(comparison: Comparison, option: str, words: Wording) -> list[str]:
    """With their amounts if some go up and some down, since a saving would otherwise read as a cause of the rise."""
    causes = comparison.causes(option)
    is_mixed = len({change > 0 for _, change in causes}) > 1
    return [words.name(name) + f" {words.signed(comparison.measure, change)}" * is_mixed for name, change in causes]


def _cancelled(comparison: Comparison, words: Wording) -> str:
    """For example, more work in a priced pool is charged what was idle before."""
    option, measure = next(iter(comparison.other_lines), ("", ""))[0], comparison.measure
    if not (comparison.other_lines and (causes := _causes(comparison, option, words))):
        return ""
    what = measure.label[0].lower() + measure.label[1:] + f" of {option}" * bool(option)
    return f"The {what} stays as it is, since its changes cancel: {first_few(causes)}."


def _largest(comparison: Comparison, field: Field, words: Wording) -> str:
    rows = comparison.changed.filter(moved(field), in_one_unit(field))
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
