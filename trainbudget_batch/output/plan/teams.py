"""Each team's part of a plan, and its quota."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.model.display import Display, rounded, show
from trainbudget_batch.output.listings import ALARM, Listing, listing
from trainbudget_batch.output.plan.money import subtotal_listing, sums_by
from trainbudget_batch.output.plan.progress import burn_plot
from trainbudget_batch.output.plan.reasons import unit_of_quota
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.timing import gantt, time_axis
from trainbudget_batch.output.sections import Section, Sentence
from trainbudget_batch.schedule.findings import owner_of_quota

_HANDOUTS = 100
_OF_A_TEAM = ("Use of the quotas", "Left out", "Moves", "Lines", "Schedule")


def _unit(story: PlanStory, quota: dict[str, Any]) -> str:
    return unit_of_quota(quota["quota_unit"], quota.get("billing_unit"), story.currency)


def quotas_listing(story: PlanStory) -> Listing:
    quotas = story.option.quotas
    days = quotas.get_column("quota_runs_out_day", default=pl.Series([None] * quotas.height))
    frame = quotas.with_columns(
        pl.col("team").fill_null("The whole plan"),
        pl.Series("quota_unit", [_unit(story, each) for each in quotas.to_dicts()], pl.String),
        pl.col("over_quota").replace_strict({True: "over", False: None, None: "cannot be checked"}).alias(ALARM),
        asked=pl.coalesce(pl.col("quota") * pl.col("quota_used_percent") / 100, "asked"),
        runs_out=pl.Series([day and story.calendar.words(day, is_end=True) for day in days], dtype=pl.String),
    )
    use = "Use at completion" if story.ledger.has_progress else "Planned use"
    headings = [
        ("Team", "team", Display.TEXT),
        ("Problem", ALARM, Display.TEXT),
        ("Only for", "gpu", Display.TEXT),
        ("Only at", "centre", Display.TEXT),
        ("Quota", "quota", Display.AMOUNT),
        ("Unit", "quota_unit", Display.TEXT),
        ("Per", "per", Display.TEXT),
        (use, "asked", Display.AMOUNT),
        (f"{use} (% of quota)", "quota_used_percent", Display.AMOUNT),
        ("Spent (% of quota)", "quota_spent_percent", Display.AMOUNT),
        ("Runs out on", "runs_out", Display.TEXT),
    ]
    return listing("Use of the quotas", frame, headings)


def lost(story: PlanStory) -> Iterator[Sentence]:
    """What the current period will leave of a quota is lost."""
    for quota in story.option.quotas.to_dicts():
        if quota.get("periods") and story.option.as_of:
            at = bisect_left(story.calendar.period_starts(quota["per"]), story.option.as_of) - 1
            for period in (each for each in quota["periods"][at : at + 1] if each["unused"] >= 1):
                unused = f"{rounded(period['unused'])} {_unit(story, quota)}"
                yield Sentence(f"In {period['period']}, {owner_of_quota(quota['team'])} will leave {unused} unused.")


def periods(story: PlanStory) -> Section | None:
    tables = []
    for quota in (each for each in story.option.quotas.to_dicts() if each.get("periods")):
        rows = pl.DataFrame(quota["periods"]).with_columns(pl.when("over_quota").then(pl.lit("over")).alias(ALARM))
        headings = [
            (quota["per"].capitalize(), "period", Display.TEXT),
            ("Problem", ALARM, Display.TEXT),
            *[("Spent", "spent", Display.AMOUNT)] * story.ledger.has_progress,
            ("Use at completion" if story.ledger.has_progress else "Planned use", "asked", Display.AMOUNT),
            ("Unused, and lost", "unused", Display.AMOUNT),
        ]
        scope = " ".join(filter(None, map(quota.get, ("team", "centre", "gpu")))) or "The whole plan"
        tables.append(
            listing(f"{scope}: {show(quota['quota'])} {_unit(story, quota)} a {quota['per']}", rows, headings)
        )
    return (
        Section("periods", "Quotas by period" if tables[1:] else tables[0].title, listings=tables) if tables else None
    )


def section(story: PlanStory) -> Section | None:
    is_subtotal = any(key.name == "team" for key in story.results.file.grouping.group_by)
    has_teams = story.ledger.lines["team"].n_unique() > 1 and not is_subtotal
    tables = [subtotal_listing(story, "team", sums_by(story, "team"))] if has_teams else []
    tables += [quotas_listing(story)] if story.option.quotas.height else []
    heading = "Teams and quotas" if tables[1:] else "Teams" if has_teams else "Quotas"
    sentences = ["These figures include the runs that are left out."] * bool(story.option.left_out)
    sentences += ["A quota by period shows the use of its fullest period."] * ("per" in story.option.quotas)
    return Section("teams", heading, sentences, tables, is_folded=True) if tables else None


def handouts(story: PlanStory, sections: Sequence[Section]) -> Iterator[Section]:
    """A page for each team, with its own rows of the tables in those sections."""
    teams = sums_by(story, "team").drop_nulls("team")
    if not story.results.is_allocated or story.results.options or story.ledger.lines["team"].n_unique() < 2:
        return
    tables = {table.title: table for section in sections for table in section.listings}
    axis = time_axis(story)
    basis = "at completion" if story.ledger.has_progress else "as planned"
    for at, sums in enumerate(teams.head(_HANDOUTS).to_dicts(), 1):
        team, cost = sums["team"], f"{story.money(sums[story.cost])} for " * (sums[story.cost] is not None)
        names = story.ledger.lines.filter(team=team)["name"].implode()
        sentence = f"Its part of “{story.results.title}” is {cost}{rounded(sums[story.hours])} GPU-hours {basis}."
        own = []
        for table in (tables[title] for title in _OF_A_TEAM if title in tables):
            rows = table.frame.filter(pl.col("name").is_in(names) if "name" in table.frame else pl.col("team") == team)
            headings = table.without(*["team"] * ("name" in table.frame)).headings
            own.append(listing(table.title, rows.drop("position", strict=False), headings))
        charts = [gantt(story, story.spans.filter(team=team), axis), burn_plot(story, team)]
        yield Section(f"team-{at}", f"Team {team}", [sentence], own, charts, is_folded=True, is_handout=True)
