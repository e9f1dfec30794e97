"""Whether a plan fits, why not, which runs are left out, and what to do about it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import capitalised, counted, first_few, listed, rounded, show
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section, Sentence
from trainbudget_batch.schedule.records import Fix, Unscheduled, owner_of_quota

_THINGS_TO_DO = 2
_OPTIONS_EXPLAINED = 2


def late_lines(option: Option) -> list[str]:
    """Those that have a place, and end after their deadline."""
    late = option.ledger.lines.filter(pl.col("late") > 0)["name"].fill_null("a line")
    return list(dict.fromkeys([*option.verdict.late_runs, *(name for name in late if name not in option.reasons)]))


def _why_not(story: PlanStory) -> str:
    verdict, causes = story.option.verdict, []
    if verdict.left_out:
        missing, placed = (int(story.rows[name].sum()) for name in ("left_out", "placed"))
        runs = f"{missing:,} of {counted(missing + placed, 'run')} {'is' if missing == 1 else 'are'}"
        causes.append(f"{runs} left out ({first_few([*story.option.reasons])})")
    over, unchecked = (list(map(owner_of_quota, each)) for each in (verdict.over_quota, verdict.unchecked_quotas))
    for names, one, several in (
        (late_lines(story.option), "{} is late for its deadline", "{} are late for their deadlines"),
        (verdict.overrun_pools, "started runs overrun pool {}", "started runs overrun pools {}"),
        (over, "{} is over its quota", "{} are over their quotas"),
        (unchecked, "the quota of {} cannot be checked", "the quotas of {} cannot be checked"),
    ):
        causes += [(several if names[1:] else one).format(first_few(names))] if names else []
    if hours := verdict.gpu_hours_without_room:
        causes.append(f"the pools have no room for {rounded(hours)} GPU-hours of fixed work")
    return "; ".join(causes)


def misfit(story: PlanStory) -> str | None:
    """Why the command exits with 1, in one sentence."""
    if story.option.plan.fits:
        return None
    subject = f"No option fits. Under “{story.option.name}”," if story.results.options else "The plan does not fit:"
    return f"{subject} {_why_not(story)}."


def whether_it_fits(story: PlanStory) -> Iterator[Sentence]:
    option, results = story.option, story.results
    if text := misfit(story):
        yield Sentence(text, tone="error")
    elif option.verdict.fits and (holds := _what_holds(story)):
        subject = "The plan fits" if results.complete else "Its valid lines fit"
        subject = "That option fits" if results.options else subject
        yield Sentence(f"{subject}: {listed(holds)}.", tone="good" if results.complete else "")
    if option.left_out and not option.optimal:
        yield Sentence("The search was not exhaustive, so a schedule with room for more may exist.", tone="soft")
    others = (each for each in results.options if not each.verdict.fits and not (text and each is option))
    for other in islice(others, _OPTIONS_EXPLAINED):
        yield Sentence(f"“{other.name}” does not fit: {_why_not(PlanStory(results, other))}.", tone="warning")
    yield from (Sentence(each, tone="error") for each in (() if results.is_large else results.overview.setbacks))
    for row in option.reserves.filter(~pl.col("covered")).head(1).to_dicts() if option.verdict.fits else ():
        yield Sentence(reserve_sentence(row), tone="warning")


def _what_holds(story: PlanStory) -> list[str]:
    placed = int(story.rows["placed"].sum()) if story.option.has_pools else 0
    runs = counted(placed, "scheduled run" if story.ledger.has_progress else "run")
    # Outside a pool, the end of a reservation is no deadline that it could miss.
    with_deadline = story.rows.drop_nulls("deadline_days" if placed else "gpus_for_deadline")["placed"].sum()
    holds = {
        f"its {runs} has a place" if placed == 1 else f"all {runs} have a place": placed,
        "the pools have room for its fixed work": story.option.reserves.height and not placed,
        "every deadline is met": with_deadline,
        "every quota holds": story.option.quotas.height,
    }
    return [text for text, applies in holds.items() if applies]


def reserve_sentence(row: dict[str, Any]) -> str:
    place = f" in pool {row['pool']}" if row["pool"] else f" of {row['gpu']}" if row["gpu"] else ""
    return (
        f"Contingency and fixed work need {rounded(row['needed_gpu_hours'])} GPU-hours{place} beside the runs. "
        f"The hours that are idle between their dates {'cover' if row['covered'] else 'do not cover'} them."
    )


def what_to_do(story: PlanStory) -> Iterator[Sentence]:
    return map(Sentence, islice(() if story.option.plan.fits else _remedies(story), _THINGS_TO_DO))


def _remedies(story: PlanStory) -> Iterator[str]:
    """The first of each kind comes before the second line that is left out."""
    option = story.option
    missing = [f"{why} {fix}" for why, fix in _left_out_listing(story).frame["reason", "advice"][:2].rows()]
    yield from missing[:1]
    for row in story.rows.filter(pl.col("name").is_in(late_lines(option))).head(1).to_dicts():
        needed = row["gpus_for_deadline"] or 0
        count = f" It needs at least {show(needed)}." if needed > (row["gpu_count"] or needed) else ""
        yield f"Give {row['name']} a later deadline, or more GPUs.{count}"
    for quota in option.quotas.filter("over_quota").sort("quota_runs_out_day", nulls_last=True).head(2).to_dicts():
        day, first = quota["quota_runs_out_day"], next((p for p in quota.get("periods") or () if p["over_quota"]), None)
        verb = "ran" if (first["spent"] > quota["quota"] if first else quota.get("quota_is_spent")) else "runs"
        when = "" if day is None else f" {verb} out on {story.calendar.words(day, is_end=True)}, and"
        excess = ((first or quota)["asked"] or 0) - quota["quota"]
        lack = f"{rounded(excess)} {story.unit_of(quota)} short" if excess > 0 else "exceeded"
        owner = owner_of_quota(quota["team"]) + (f" at {quota['centre']}" if quota.get("centre") else "")
        owner += f" for {first['period']}" if first else ""
        delay = ", or delay runs with --enforce-quotas" * bool(first and not option.setting.options.enforce_quotas)
        yield f"The quota of {owner}{when} is {lack}. Raise it, or cut the work{delay}."
    if option.verdict.gpu_hours_without_room:
        yield "Give the fixed work more days, or give its pool more GPUs or an overflow_price_per_gpu_hour."
    yield from missing[1:]


def _advice(story: PlanStory, run: Unscheduled) -> str:
    if run.is_blocked:
        return "Fix that, and run it again."
    if len(story.results.options) > 1:
        return "To search for a fix, choose this option with --set."
    both = (run.fixes, run.unconfirmed_fixes)
    sure, unsure = (", or ".join(_in_words(story, fix, run.name) for fix in fixes) for fixes in both)
    parts = [f"{capitalised(sure)}."] if sure else []
    if unsure:
        parts.append(f"A schedule exists if you {unsure}. Finding it again may take a higher --time-limit.")
    if not (parts or run.fixes_searched):
        return "The time ran out before a fix was found. Raise --time-limit."
    return " ".join(parts) or "No single change of GPU count or deadline was found to help."


def _in_words(story: PlanStory, fix: Fix, subject: str) -> str:
    """What to do, and then in brackets what to type."""
    whom = f"the pool {fix.name}" if fix.target == "pool" else "it" if fix.name == subject else fix.name
    row = next(story.rows.filter(name=fix.name).iter_rows(named=True), {})
    if isinstance(fix.value, str):
        gpu = dict(story.option.pools.select("name", "gpu").rows()).get(fix.value)
        return f"move {whom} to another pool (pool: {fix.value}{'' if gpu == row['gpu'] else f' and gpu: {gpu}'})"
    typed = f"{fix.field}: {fix.value:.10g}"
    if fix.field == "deadline_days":
        typed += " in place of deadline_date" * (row["stated_deadline_date"] is not None)
        return f"give {whom} until {story.calendar.words(fix.value, is_end=True)} ({typed})"
    return f"give {whom} {counted(fix.value, 'GPU')} ({typed})"


def _left_out_listing(story: PlanStory) -> Listing:
    """A row for each line that lacks a run, the highest priority first."""
    rows = story.rows.filter(pl.col("left_out") > 0).sort("priority", nulls_last=True, maintain_order=True)
    runs = {run.name: run for run in story.option.left_out}
    rows = rows.with_columns(
        reason=pl.Series([story.option.reasons[name] for name in rows["name"]], dtype=pl.String),
        advice=pl.Series([_advice(story, runs[name]) for name in rows["name"]], dtype=pl.String),
    )
    named = {"left_out": "Runs left out", "reason": "Why", "advice": "What would make it fit"}
    return story.table("Left out", rows, "name", "team", "priority", **named)


def left_out(story: PlanStory) -> Iterator[Section]:
    if story.option.left_out:
        best = "No schedule fits more by priority. " * story.option.optimal
        sentences = [f"{best}Each fix was checked on its own, with the rest of the plan unchanged."]
        yield Section(
            "left-out", "Left out", sentences, [_left_out_listing(story)], is_folded=len(story.option.reasons) == 1
        )
