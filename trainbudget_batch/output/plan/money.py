"""A plan's options, commitments and subtotals, and what its total is made of."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.ledger.entries import IDLE, LABELS
from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.model.display import Display, rounded
from trainbudget_batch.model.money import pools
from trainbudget_batch.output.listings import ALARM, Heading, Listing, listing, with_row
from trainbudget_batch.output.plan.lines import MOST_LINES, line_rows
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report import batch_charts
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.sections import Section, Sentence

_OF_POOLS = (
    pools.COMMITTED_COST, pools.USED_COST, pools.IDLE_COST, pools.OVERFLOW_COST, pools.PRICE, pools.EFFECTIVE_PRICE,
)  # fmt: skip
_BARS = 15


def _figures(story: PlanStory) -> list[Heading]:
    return list(map(story.heading, [*story.main_totals, "total_energy_kwh", "co2_tonnes"]))


def options_listing(story: PlanStory) -> Listing:
    cost, is_whole = pl.col(story.cost), pl.col("invalid") == 0
    alarm = pl.when(~is_whole).then(pl.lit("has invalid lines")).when(~pl.col("fits")).then(pl.lit("does not fit"))
    frame = story.results.options_table.with_columns(
        alarm.alias(ALARM), extra=pl.when(is_whole).then(cost - cost.first())
    )
    headings = [("Option", "name", Display.TEXT), ("Problem", ALARM, Display.TEXT), *_figures(story)]
    headings.append(story.heading("billing_unit"))
    return listing("Options", frame, headings + [story.money_heading("Above the best", "extra")] * (frame.height > 1))


def options(story: PlanStory) -> Section | None:
    if not story.results.options:
        return None
    table = options_listing(story)
    sentences = ["Each row is the whole plan. An option pays only for the pools that it uses."]
    sentences += [f"The timeline and the months are those of “{story.option.name}”."] * story.option.setting.is_timed
    return Section("options", "Options", sentences, [table])


def commitment(story: PlanStory) -> Iterator[Sentence]:
    if not story.results.has_priced_pools:
        return
    committed, _, idle, overflow = (float(story.option.pools[each.key].sum()) for each in _OF_POOLS[:4])
    if committed:
        beyond = f" GPUs beyond the pools cost {story.money(overflow)} more." if overflow else ""
        unused = story.money(idle) if idle >= 0.005 else "nothing"
        yield Sentence(f"Of the {story.money(committed)} committed to pools, {unused} pays for idle GPUs.{beyond}")


def commitments_listing(story: PlanStory) -> Listing:
    """With options, it has the pools of all of them."""
    frame = story.results.pools.drop_nulls(pools.COMMITTED_COST.key).with_columns(
        pl.col(pools.OVERFLOW_COST.key).replace(0, None),
        used_percent=(100 * pl.col("used_cost") / pl.col("committed_cost")).fill_nan(None),
    )
    has_options = "option" in frame.columns and frame["option"].ne_missing(frame["name"]).any()
    headings = [
        *[("Option", "option", Display.TEXT)] * has_options,
        ("Pool", "name", Display.TEXT),
        *((each.header(story.currency).replace("Idle", LABELS[IDLE]), each.key, each.display) for each in _OF_POOLS),
        ("Used (% of committed)", "used_percent", Display.AMOUNT),
        (pools.BREAK_EVEN_PERCENT.header(), pools.BREAK_EVEN_PERCENT.key, Display.AMOUNT),
    ]
    return listing("Commitments", frame, headings)


def subtotal_listing(story: PlanStory, label: str, sums: pl.DataFrame, *more: Heading) -> Listing:
    """`sums` has a `value` for each row. If they are of several options, they have no total."""
    frame = sums.with_columns(pl.col("value").fill_null(f"No {label}"))
    headings = [(label[0].upper() + label[1:], "value", Display.TEXT), *_figures(story), *more]
    if "option" in frame.columns:
        return listing(f"By {label}", frame, [("Option", "option", Display.TEXT), *headings])
    frame = with_row(frame, story.totals | {"value": story.total_label})
    frame = frame.with_columns(share=100 * pl.col(story.measure) / (story.totals[story.measure] or None))
    share = f"Share of {'cost' if story.measure == story.cost else 'GPU-hours'} (%)"
    return listing(f"By {label}", frame, [*headings, (share, "share", Display.AMOUNT)], ends_in_sum=True)


def sums_by(story: PlanStory, key: str) -> pl.DataFrame:
    return story.ledger.sums(key).drop("option").with_columns(value=pl.coalesce(EXTRA, key))


def subtotals(story: PlanStory) -> Section | None:
    keys, sums = story.results.file.grouping.group_by, story.results.subtotals
    tables = [subtotal_listing(story, key.name, sums.filter(by=key.name)) for key in keys]
    return Section("subtotals", "Subtotals" if tables[1:] else tables[0].title, listings=tables) if tables else None


def composition(story: PlanStory) -> Section | None:
    several = sum(gpu is not None for gpu in story.option.by_accelerator) > 1
    tables = [subtotal_listing(story, "GPU", sums_by(story, "gpu"), story.heading("node_hours"))] if several else []
    heading = f"Where the {'money goes' if story.measure == story.cost else 'hours go'}"
    return Section("composition", heading, listings=tables, charts=_composition_charts(story), is_folded=True)


def _composition_charts(story: PlanStory) -> Iterator[BarChart | None]:
    results = story.results
    yield batch_charts.breakdown(results, story.option)
    if results.options or results.count < results.size or results.size > MOST_LINES:
        return
    rows = line_rows(story, [story.measure, "team", "method"])
    # With no --by: by the first of the team, the method and the labels that most lines have and some share.
    keys = {"team": "team", "method": "method"} | {
        column: header for header, column in results.typed.shown_labels.items()
    }
    for key, name in () if results.file.grouping.group_by else keys.items():
        stated = rows[key].drop_nulls()
        if 1 < stated.n_unique() < min(_BARS, len(stated)) and 2 * len(stated) > results.size:
            groups = rows.group_by(value=pl.coalesce(EXTRA, key, pl.lit(f"No {name}")), maintain_order=True)
            header, measure, display = story.heading(story.measure)
            sums = groups.agg(pl.sum(measure)).sort(measure, descending=True, maintain_order=True)
            bars = [Bar(label, 0, value, rounded(value, display, story.currency)) for label, value in sums.rows()]
            yield BarChart(f"By {name}", "", header, bars)
            break
