"""What is spent so far, and how the plan at completion differs from the plan."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.ledger import quotas
from trainbudget_batch.ledger.budget import LINE
from trainbudget_batch.ledger.entries import ACTUAL, PLANNED, REMAINING
from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.model.display import Display, listed, rounded
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.output.plan.moves import moves_sentence
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.time_plot import Points, TimeAxis, TimePlot, time_plot
from trainbudget_batch.output.sections import Section, Sentence

_CAUSES_NAMED = 3
_MOST_OF_IT = 0.8
_STATES = 10
_STALE_DAYS = 2


def so_far(story: PlanStory) -> Iterator[Sentence]:
    option = story.option
    if story.ledger.has_progress or (story.budget and story.budget.compares):
        yield Sentence(_variance(story))
    if story.ledger.has_progress:
        hours = option.sums["spent_gpu_hours"]
        spent = [story.money(option.sums["spent_cost"])] * story.has_cost
        spent += [f"{rounded(hours)} GPU-hours"] * bool(hours or not spent)
        when = "So far" if option.as_of is None else f"As of {story.calendar.words(option.as_of)}"
        unplanned = (option.usage or {}).get("unplanned_gpu_hours")
        outside = f", with {rounded(unplanned)} GPU-hours of jobs that are in no line" if unplanned else ""
        yield Sentence(f"{when}, the plan has spent {listed(spent)}{outside}.")
    last = (option.usage or {}).get("last_date")
    if last and last < str(story.calendar.date_of((option.as_of or 0) - _STALE_DAYS - 1)):
        text = f"The usage ends on {last}, well before --as-of. If jobs have run since, export it again."
        yield Sentence(text, tone="warning")
    if story.moves is not None and (story.moves.height or option.has_pools):
        yield Sentence(moves_sentence(story.moves))


def _variance(story: PlanStory) -> str:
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
    plan = f"the {story.baseline.lower()} of {shown(baseline)}" if in_money else f"the planned {shown(baseline)}"
    gap = round((story.totals[story.measure] or 0) - (baseline or 0), 2)
    text = f"That is {shown(abs(gap))} {'above' if gap > 0 else 'below'} {plan}." if gap else f"That equals {plan}."
    rows = (
        rows.group_by("line")
        .agg(pl.sum("variance"))
        .drop_nulls()
        .filter(size >= 0.005)
        .sort(size, "line", descending=[True, False])
    )
    rows = rows.filter(size.cum_sum() - size < _MOST_OF_IT * size.sum())
    causes = [f"{name} ({'+' * (amount > 0)}{shown(amount)})" for name, amount in rows.head(_CAUSES_NAMED).rows()]
    return text + (
        f" The largest {'changes are' if causes[1:] else 'change is'} in {listed(causes)}." if causes else ""
    )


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
        ("Spent", "area s0", curve(ACTUAL)),
        ("Spent, then as scheduled", "s2", whole),
        ("Planned", "s1", curve(PLANNED)),
        *(("Quota", "dashed over", [(0.0, quota), (last, quota)]) for quota in limits["quota"].head(1)),
    ]
    return time_plot("GPU-hours so far", "", TimeAxis(0, last, story.calendar.start, option.as_of), "GPU-hours", curves)


def _other_jobs(jobs: pl.DataFrame) -> Listing:
    groups = jobs.filter(pl.col("scenario").is_null()).group_by("job", "account", "team", "is_ours")
    owner = pl.when("is_ours").then(pl.lit("The plan")).otherwise(pl.lit("No one"))
    sums = groups.agg(pl.col("gpu_hours", "job_count").sum()).filter(pl.col("gpu_hours") > 0)
    frame = sums.sort("gpu_hours", "job", "account", descending=[True, False, False]).with_columns(
        pl.col("job").fill_null("(other names)"), pl.col("team").fill_null(owner)
    )
    headings = [
        ("Job outside the plan", "job", Display.TEXT),
        ("Account", "account", Display.TEXT),
        ("Counts for", "team", Display.TEXT),
        ("Jobs", "job_count", Display.WHOLE),
        ("Spent GPU-hours", "gpu_hours", Display.AMOUNT),
    ]
    return listing("Other jobs", frame, headings)


def usage(story: PlanStory) -> Section | None:
    option, jobs = story.option, story.results.file.usage
    if not ((spent := option.sums.get("spent_gpu_hours")) or jobs):
        return None
    used = option.usage or {}
    sentences = (
        [f"The plan has spent {rounded(spent / option.as_of)} GPU-hours a day."] if spent and option.as_of else []
    )
    if unmatched := used.get("unmatched_gpu_hours"):
        sentences.append(f"Another {rounded(unmatched)} GPU-hours are of no team or line, and are in no total.")
    states = [(state.replace("_", " ").lower(), hours) for state, hours in used.get("by_state", {}).items() if hours]
    bars = [Bar(state, 0, hours, rounded(hours)) for state, hours in states[:_STATES]]
    charts = [burn_plot(story), BarChart("All jobs, by their state", "", "GPU-hours", bars) if bars[1:] else None]
    return Section("usage", "Usage", sentences, [_other_jobs(jobs.rows)] if jobs else [], charts, is_folded=True)
