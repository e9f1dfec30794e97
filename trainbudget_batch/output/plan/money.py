"""A plan's options and subtotals, and what its total is made of."""

from collections.abc import Iterator
from itertools import accumulate

import polars as pl

from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.ledger.subtotals import options_table
from trainbudget_batch.ledger.subtotals import subtotals as subtotals_table
from trainbudget_batch.output.columns import cause_name
from trainbudget_batch.output.listings import ALARM, Listing
from trainbudget_batch.output.plan.lines import lines_listing
from trainbudget_batch.output.plan.story import MOST_LINES, PlanStory
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.scenario_charts import memory_by_part
from trainbudget_batch.output.sections import Section

_ENERGY = ("total_energy_kwh", "co2_tonnes")


def options(story: PlanStory) -> Iterator[Section]:
    if not story.results.options:
        return
    cost, is_whole = pl.col(story.cost), pl.col("invalid") == 0
    alarm = pl.when(~is_whole).then(pl.lit("has invalid lines")).when(~pl.col("fits")).then(pl.lit("does not fit"))
    extra = pl.when(is_whole, pl.len() > 1).then(cost - cost.first())
    frame = options_table(story.results.options).with_columns(alarm.alias(ALARM), extra_cost=extra)
    columns = ("name", ALARM, *story.main_totals, *_ENERGY, "billing_unit")
    table = story.table("Options", frame, *columns, name="Option", extra_cost="Above the best")
    sentences = ["Each row is the whole plan. An option pays only for the pools that it uses."]
    sentences += [f"The timeline and the months are those of “{story.option.name}”."] * story.option.setting.is_timed
    yield Section("options", "Options", sentences, [table])


def subtotal_listing(story: PlanStory, label: str, sums: pl.DataFrame, *more: str) -> Listing:
    """`sums` has a `value` for each row. If they are of several options, they have no total."""
    whole = None if "option" in sums else story.totals[story.measure] or None
    frame = sums.with_columns(pl.col("value").fill_null(f"No {label}"), share=100 * pl.col(story.measure) / whole)
    share = f"Share of {'cost' if story.measure == story.cost else 'GPU-hours'} (%)"
    columns = ("option", "value", *story.main_totals, *_ENERGY, *more)
    table = story.table(f"By {label}", frame, *columns, value=label[0].upper() + label[1:], share=share)
    return table if "option" in sums else story.with_total(table, share=100)


def sums_by(story: PlanStory, key: str) -> pl.DataFrame:
    return story.ledger.sums(key).drop("option").with_columns(value=pl.coalesce(EXTRA, key))


def subtotals(story: PlanStory) -> Iterator[Section]:
    if keys := story.results.file.grouping.group_by:
        sums = subtotals_table(story.option.plan, story.results.ranked)
        tables = [subtotal_listing(story, key.name, sums.filter(by=key.name)) for key in keys]
        yield Section("subtotals", "Subtotals" if tables[1:] else tables[0].title, listings=tables)


def for_terminal(story: PlanStory) -> Iterator[Listing]:
    if story.results.count and not story.results.options:
        yield lines_listing(story)
    yield from (table for section in (*options(story), *subtotals(story)) for table in section.listings)


def composition(story: PlanStory) -> Iterator[Section]:
    several = sum(gpu is not None for gpu in story.option.by_accelerator) > 1
    tables = [subtotal_listing(story, "GPU", sums_by(story, "gpu"), "node_hours")] if several else []
    heading = f"Where the {'money goes' if story.measure == story.cost else 'hours go'}"
    yield Section("composition", heading, listings=tables, charts=_by_cause(story), is_folded=True)


def memory(story: PlanStory) -> Iterator[Section]:
    chart = memory_by_part(story, story.results.first_positions(MOST_LINES), [])
    yield Section("memory", "Memory", charts=[chart], is_folded=True)


def _by_cause(story: PlanStory) -> Iterator[BarChart]:
    """Of the planned total, even where there is progress."""
    in_money = bool(story.option.sums["total_cost"])
    total = "total_cost" if in_money else "total_gpu_hours"
    parts = {part.label: part.cost if in_money else part.gpu_hours for part in story.option.breakdown}
    sizes, bars = {label: size for label, size in parts.items() if size}, list[Bar]()
    for (label, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True):
        name = cause_name(label, in_money, story.results.has_priced_pools)
        text = "+" * (bool(bars) and size > 0) + story.shown(total, size)
        bars.append(Bar(name, end - size, end, text, "s2" if size < 0 else "s1" if bars else "s0"))
    if len(bars) > 1:
        name = story.labels[total] + " (incomplete)" * (not story.results.complete)
        bars.append(Bar(name, 0, story.option.sums[total] or 0, story.figure(total).text, "total"))
        yield BarChart(f"{story.labels[total]} by cause", "Each bar starts where the one above it ends.", "", bars)
