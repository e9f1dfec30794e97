"""What is spent so far, and how the plan at completion differs from the plan."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.ledger import quotas
from trainbudget_batch.ledger.budget import LINE
from trainbudget_batch.ledger.entries import ACCRUAL, ACTUAL, AT_THE_PLAN, ESTIMATE, PLANNED, REMAINING
from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.model.display import listed, rounded
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.timing import moves_sentence
from trainbudget_batch.output.report.charts import Curve, Points
from trainbudget_batch.output.report.timeline import TimeAxis, TimePlot
from trainbudget_batch.output.sections import Section, Sentence

_CAUSES_NAMED = 3
_MOST_OF_IT = 0.8
_STALE_DAYS = 2


def so_far(story: PlanStory) -> Iterator[Sentence]:
    option = story.option
    if story.ledger.has_progress or (story.budget and story.budget.compares):
        yield _variance(story)
    if story.ledger.has_progress:
        hours = option.sums["spent_gpu_hours"]
        spent = [story.money(option.sums["spent_cost"])] * story.has_cost
        spent += [f"{rounded(hours)} GPU-hours"] * bool(hours or not spent)
        when = "So far" if option.as_of is None else f"As of {story.calendar.words(option.as_of)}"
        unplanned = (option.usage or {}).get("unplanned_gpu_hours")
        outside = f", with {rounded(unplanned)} GPU-hours of jobs that are in no line" if unplanned else ""
        estimated = _expense_from(story, ESTIMATE) if option.plan.file.actuals and story.has_cost else 0
        doubt = f" Of that, {story.money(estimated)} has no invoice and is estimated as planned." * (estimated > 0)
        yield Sentence(f"{when}, the plan has spent {listed(spent)}{outside}.{doubt}")
    if (accrued := _expense_from(story, ACCRUAL)) > 0:
        yield Sentence(f"Closed months that still lack an invoice are accrued, at {story.money(accrued)}.")
    last = (option.usage or {}).get("last_date")
    if last and last < str(story.calendar.date_of((option.as_of or 0) - _STALE_DAYS - 1)):
        text = f"The usage ends on {last}, well before --as-of. If jobs have run since, export it again."
        yield Sentence(text, tone="warning")
    if story.option.moves is not None and (story.option.moves.height or option.has_pools):
        yield Sentence(moves_sentence(story.option.moves))


def _expense_from(story: PlanStory, source: str) -> float:
    return round(float(story.ledger.entries.filter(source=source)["expense"].sum()), 2)


def _variance(story: PlanStory) -> Sentence:
    """It names the fewest lines that explain most of all that has changed."""
    in_money, size = story.measure == story.cost, pl.col("variance").abs()
    planned, shown = ("total_cost", story.money) if in_money else ("total_gpu_hours", rounded)
    if story.budget and in_money:
        table = story.budget.table()
        rows, baseline = table.filter(level=LINE), table["budget"][-1]
    else:
        variance = pl.col(story.measure) - pl.col(planned)
        rows = story.ledger.sums("name").with_columns(line=pl.coalesce("name", EXTRA), variance=variance)
        baseline = story.totals[planned]
    gap = round((story.totals[story.measure] or 0) - (baseline or 0), 2)
    is_the_files_own = not (in_money and story.is_approved)
    figure = story.figure(planned) if is_the_files_own else shown(baseline)
    rows = rows.group_by("line").agg(pl.sum("variance")).drop_nulls().filter(size >= 0.005)
    rows = rows.sort(size, "line", descending=[True, False]).filter(size.cum_sum() - size < _MOST_OF_IT * size.sum())
    causes = [f"{name} ({'+' * (amount > 0)}{shown(amount)})" for name, amount in rows.head(_CAUSES_NAMED).rows()]
    largest = f" The largest {'changes are' if causes[1:] else 'change is'} in {listed(causes)}." if causes else ""
    relation = f"is {shown(abs(gap))} {'above' if gap > 0 else 'below'}" if gap else "equals"
    name = f"{story.baseline.lower()} of" if in_money else "planned"
    return Sentence(f"That {relation} the {name} ", figure, f".{largest}")


def burn_plot(story: PlanStory, team: str | None = None) -> TimePlot | None:
    """Of one team, or of all."""
    option = story.option
    own = story.ledger.entries.filter(pl.col("team") == team if team else True, pl.col("gpu_hours") > 0)
    if not (option.as_of and own.filter(basis=ACTUAL)["start"].count()):
        return None

    def curve(*bases: str) -> Points:
        rows = own.filter(pl.col("basis").is_in(bases)).with_columns(amount="gpu_hours")
        return list(zip(*quotas.so_far(rows), strict=True))

    whole = curve(ACTUAL, REMAINING)
    last = max([option.as_of, option.last_day, *(day for day, _ in whole)])
    limits = option.quotas.filter(pl.col("team").eq_missing(team), pl.col("gpu").is_null(), quota_unit="gpu_hours")
    limits = limits.filter(True, *(pl.col(name).is_null() for name in ("centre", "per") if name in limits))
    curves = [
        Curve("Spent", "area s0", curve(ACTUAL)),
        Curve("Spent, then as scheduled", "s2", whole),
        Curve("Planned", "s1", curve(PLANNED)),
        *(Curve("Quota", "dashed over", [(0.0, quota), (last, quota)]) for quota in limits["quota"].head(1)),
    ]
    return TimePlot("GPU-hours so far", "", TimeAxis(last, story.calendar.start, option.as_of), "GPU-hours", curves)


def _other_jobs(story: PlanStory, jobs: pl.DataFrame) -> Listing:
    groups = jobs.filter(pl.col("scenario").is_null()).group_by("job", "account", "team", "is_ours")
    owner = pl.when("is_ours").then(pl.lit("The plan")).otherwise(pl.lit("No one"))
    sums = groups.agg(pl.sum("gpu_hours"), jobs=pl.sum("job_count")).filter(pl.col("gpu_hours") > 0)
    frame = sums.sort("gpu_hours", "job", "account", descending=[True, False, False]).with_columns(
        pl.col("job").fill_null("(other names)"), pl.col("team").fill_null(owner), pl.col("jobs").round().cast(pl.Int64)
    )
    named = {"job": "Job outside the plan", "team": "Counts for", "gpu_hours": "Spent GPU-hours"}
    return story.table("Other jobs", frame, "job", "account", "team", "jobs", **named)


def usage(story: PlanStory) -> Iterator[Section]:
    """Hours that only stand as planned are no usage."""
    option, jobs, sentences = story.option, story.results.file.usage, []
    reported = story.ledger.entries.filter(~pl.col("source").is_in(AT_THE_PLAN), pl.col("gpu_hours") > 0, basis=ACTUAL)
    if not (reported.height or jobs):
        return
    if (spent := option.sums.get("spent_gpu_hours")) and option.as_of:
        sentences.append(f"The plan has spent {rounded(spent / option.as_of)} GPU-hours a day.")
    used = option.usage or {}
    if unmatched := used.get("unmatched_gpu_hours"):
        sentences.append(f"Another {rounded(unmatched)} GPU-hours are of no team or line, and are in no total.")
    states = [f"{rounded(hours)} {name.replace('_', ' ').lower()}" for name, hours in used.get("by_state", {}).items()]
    sentences += [f"By the state of their jobs, the GPU-hours are {listed(states)}."] if states[1:] else []
    tables = [_other_jobs(story, jobs.rows)] if jobs else []
    yield Section("usage", "Usage", sentences, tables, [burn_plot(story)], is_folded=True)
