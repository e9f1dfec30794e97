"""Each team's part of a plan, and its quota."""

from bisect import bisect_left
from collections.abc import Iterator

import polars as pl

from trainbudget_batch.model.display import rounded, show
from trainbudget_batch.output.listings import ALARM, Listing
from trainbudget_batch.output.plan import costs, timing, verdict
from trainbudget_batch.output.plan.progress import burn_plot
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.sections import Section, Sentence
from trainbudget_batch.schedule.records import owner_of_quota

_HANDOUTS = 100


def _use(story: PlanStory) -> str:
    return "Use at completion" if story.ledger.has_progress else "Planned use"


def quotas_listing(story: PlanStory) -> Listing:
    quotas = story.option.quotas
    frame = quotas.with_columns(
        pl.col("team").fill_null("The whole plan"),
        pl.col("over_quota").replace_strict({True: "over", False: None, None: "cannot be checked"}).alias(ALARM),
        unit=pl.Series(map(story.unit_of, quotas.to_dicts()), dtype=pl.String),
        asked=pl.coalesce(pl.col("quota") * pl.col("quota_used_percent") / 100, "asked"),
        runs_out_on=story.days_in_words(row.get("quota_runs_out_day") for row in quotas.to_dicts()),
    )
    columns = ("team", ALARM, "gpu", "centre", "quota", "unit", "per", "asked")
    shares = {"quota_used_percent": f"{_use(story)} (% of quota)", "quota_spent_percent": "Spent (% of quota)"}
    named = {"gpu": "Only for", "centre": "Only at", "asked": _use(story), **shares, "runs_out_on": "Runs out on"}
    return story.table("Use of the quotas", frame, *columns, **named)


def lost(story: PlanStory) -> Iterator[Sentence]:
    """What the current period will leave of a quota is lost."""
    for quota in story.option.quotas.to_dicts():
        if quota.get("periods") and story.option.as_of:
            at = bisect_left(story.calendar.period_starts(quota["per"]), story.option.as_of) - 1
            for period in (each for each in quota["periods"][at : at + 1] if each["unused"] >= 1):
                unused = f"{rounded(period['unused'])} {story.unit_of(quota)}"
                yield Sentence(f"In {period['period']}, {owner_of_quota(quota['team'])} will leave {unused} unused.")


def periods(story: PlanStory) -> Iterator[Section]:
    tables, columns = [], ("period", ALARM, *["spent"] * story.ledger.has_progress)
    for quota in (each for each in story.option.quotas.to_dicts() if each.get("periods")):
        rows = pl.DataFrame(quota["periods"]).with_columns(pl.when("over_quota").then(pl.lit("over")).alias(ALARM))
        scope = " ".join(filter(None, map(quota.get, ("team", "centre", "gpu")))) or "The whole plan"
        title = f"{scope}: {show(quota['quota'])} {story.unit_of(quota)} a {quota['per']}"
        named = {"period": quota["per"].capitalize(), "asked": _use(story), "unused": "Unused, and lost"}
        tables.append(story.table(title, rows, *columns, **named))
    if tables:
        yield Section("periods", "Quotas by period" if tables[1:] else tables[0].title, listings=tables)


def section(story: PlanStory) -> Iterator[Section]:
    is_subtotal = any(key.name == "team" for key in story.results.file.grouping.group_by)
    has_teams = story.ledger.lines["team"].n_unique() > 1 and not is_subtotal
    tables = [costs.subtotal_listing(story, "team", costs.sums_by(story, "team"))] if has_teams else []
    tables += [quotas_listing(story)] if story.option.quotas.height else []
    heading = "Teams and quotas" if tables[1:] else "Teams" if has_teams else "Quotas"
    sentences = ["These figures include the runs that are left out."] * bool(story.option.left_out)
    sentences += ["A quota by period shows the use of its fullest period."] * ("per" in story.option.quotas)
    if tables:
        yield Section("teams", heading, sentences, tables, is_folded=True)


def handouts(story: PlanStory) -> Iterator[Section]:
    """Where teams have quotas or `allocate` is run, a page for each team, with its own rows of the plan's tables."""
    is_shared_out = story.option.quotas.height or story.results.file.options.allocates
    if not is_shared_out or story.results.options or story.ledger.lines["team"].n_unique() < 2:
        return
    parts = (*verdict.left_out(story), *timing.moves(story), *costs.lines(story), *timing.runs(story))
    tables, axis = [quotas_listing(story), *(part.listings[0] for part in parts)], timing.time_axis(story)
    basis = "at completion" if story.ledger.has_progress else "as planned"
    for at, sums in enumerate(costs.sums_by(story, "team").drop_nulls("team").head(_HANDOUTS).to_dicts(), 1):
        team, hours = sums["team"], f"{rounded(sums[story.hours])} GPU-hours"
        amounts = [story.money(sums[story.cost])] * (sums[story.cost] is not None) + [hours] * bool(sums[story.hours])
        sentence = f"Its part of “{story.results.title}” is {' for '.join(amounts) or hours} {basis}."
        charts = [timing.gantt(story, story.spans.filter(team=team), axis), burn_plot(story, team)]
        own = [_of_team(story, table, team) for table in tables]
        yield Section(f"team-{at}", f"Team {team}", [sentence], own, charts, is_folded=True, is_handout=True)


def _of_team(story: PlanStory, table: Listing, team: str) -> Listing:
    names = story.ledger.lines.filter(team=team)["name"].implode()
    rows = table.frame.filter(pl.col("name").is_in(names) if "name" in table.frame else pl.col("team") == team)
    table = table.without("team") if "name" in rows else table
    return Listing(table.title, rows, [each for each in table.headings if rows[each[1]].count()])
