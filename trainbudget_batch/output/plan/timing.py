"""When a plan's lines go on: the timeline, each run, the moves and the pools."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.ledger.pool_use import usable_over_time
from trainbudget_batch.model.display import Display, counted
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.output.plan.money import commitments_listing
from trainbudget_batch.output.plan.moves import moves_listing, run_label
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.verdict import reserve_sentence
from trainbudget_batch.output.report.time_plot import TimeAxis, as_steps, time_plot
from trainbudget_batch.output.report.timeline import Timeline, gpus_held, line_chart
from trainbudget_batch.output.sections import Section

_TEXT, _AMOUNT, _WHOLE = Display.TEXT, Display.AMOUNT, Display.WHOLE
_POOL_CHARTS = 12
_SHORT_SHARE = 0.5
"""A schedule that ends within this share of the pools' days is drawn only to its end."""
_COMMITMENTS = (
    "A pool with a price is paid for whether it is used or not. Its lines are charged for their hours, and the rest is "
    "idle. Above its break-even use, it costs less than paying by the hour."
)


def _repeated(story: PlanStory) -> list[str]:
    return story.rows.filter(pl.col("runs") > 1)["name"].to_list()


def time_axis(story: PlanStory) -> TimeAxis:
    option = story.option
    end = max([option.as_of or 0, *story.spans["end"]])
    last = 1.05 * end if 0 < end < _SHORT_SHARE * option.last_day else max(end, option.last_day)
    return TimeAxis(0, last or 1, story.calendar.start, option.as_of)


def gantt(story: PlanStory, spans: pl.DataFrame, axis: TimeAxis) -> Timeline | None:
    stops = story.option.outages.filter(pl.col("gpu_count").is_null())
    sizes = story.rows.select("name", "gpu_count", "deadline_days", runs=pl.col("runs") - pl.col("left_out"))
    return line_chart(spans.join(sizes, on="name", maintain_order="left"), axis, stops, story.option.pools.height > 1)


def timeline(story: PlanStory) -> Section | None:
    def charts() -> Iterator[object]:
        axis = time_axis(story)
        yield gantt(story, story.spans, axis)
        for pool in story.option.pool_list[:_POOL_CHARTS]:
            usable = usable_over_time(pool)
            curves = [
                ("In use, without contingency", "area s0", as_steps(gpus_held(story.spans.filter(pool=pool.name)))),
                (f"Capacity: {counted(max(gpus for _, gpus in usable), 'GPU')}", "dashed over", as_steps(usable)),
            ]
            yield time_plot(f"GPUs in use in {pool.name}", "", axis, "GPUs", curves)

    return Section("timeline", "Timeline", charts=charts()) if story.spans.height else None


def moves(story: PlanStory) -> Section | None:
    if story.moves is None or story.moves.is_empty():
        return None
    return Section("moves", "Who moved, and why", listings=[moves_listing(story.moves, _repeated(story))])


def runs_listing(story: PlanStory) -> Listing:
    on_shared_node = pl.col("name").is_in(story.rows.filter("shares_nodes")["name"].implode())
    label = pl.when(on_shared_node).then(pl.format("{}, node {}", "name", "run")).otherwise(run_label(_repeated(story)))
    frame = story.option.schedule.sort("start_day", maintain_order=True)
    deadlines = [day and story.calendar.words(day, is_end=True) for day in frame["deadline_days"]]
    frame = frame.with_columns(label=label, deadline=pl.Series(deadlines, dtype=pl.String))
    headings = [
        ("Run", "label", _TEXT),
        *map(story.heading, ("team", "priority")),
        *[("Pool", "pool", _TEXT)] * (story.option.pools.height > 1),
        ("GPUs held", "gpu_count", _WHOLE),
        ("Start day", "start_day", _AMOUNT),
        ("End day", "end_day", _AMOUNT),
        ("Start date", "start_date", _TEXT),
        ("End date", "end_date", _TEXT),
        ("Deadline", "deadline", _TEXT),
        ("Has started", "has_started", Display.FLAG),
        *((header, story.option.labels[header], _TEXT) for header in story.results.typed.shown_labels),
    ]
    return listing("Schedule", frame, headings)


def runs(story: PlanStory) -> Section | None:
    """Only where it says more than the table of lines does."""
    if not (story.option.schedule.height and (story.option.has_pools or _repeated(story))):
        return None
    rule = "A run holds whole nodes without a break. Runs of priority 1 get a place first, then those of 2."
    sentence = rule if story.option.has_pools else "There are no pools, so each run starts as early as it may."
    return Section("schedule", "Schedule", [sentence], [runs_listing(story)], is_folded=True)


def pools(story: PlanStory) -> Section | None:
    option = story.option
    if not story.results.pools.height:
        return None
    hours, capacity = pl.col("gpu_hours").sum(), pl.col("capacity_gpu_hours").sum()
    use = option.months.group_by(name="pool").agg(
        hours, utilization_percent=pl.when(capacity > 0).then(100 * hours / capacity)
    )
    sizes = option.pools.drop("utilization_percent").join(use, on="name", how="left", maintain_order="left")
    in_use = [
        ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
        ("In use (GPU-hours)", "gpu_hours", _AMOUNT),
        ("In use (% of capacity)", "utilization_percent", _AMOUNT),
    ]
    of_pools = [
        ("Pool", "name", _TEXT),
        *map(story.heading, ("gpu", "gpu_count")),
        ("Then", "ramp", _TEXT),
        ("Spare", "spare_gpus", _WHOLE),
        ("From day", "available_from", Display.EXACT),
        ("Days", "days", Display.EXACT),
    ]
    of_outages = [
        ("Pool", "pool", _TEXT),
        ("GPUs away", "away", _TEXT),
        *(("Start date", "start_date", _TEXT), ("End date", "end_date", _TEXT)),
        *(("Start day", "start_day", _AMOUNT), ("End day", "end_day", _AMOUNT)),
    ]
    away = pl.col("gpu_count").cast(pl.String).fill_null("all: runs pause")
    of_months = [("Month", "month", _TEXT), *[("Pool", "pool", _TEXT)] * (sizes.height > 1), *in_use]
    is_priced = story.results.has_priced_pools and "used_cost" in story.results.pools.columns
    # For a pool with a price, the table of commitments has that share.
    sizes = sizes.with_columns(pl.when(~pl.col("name").is_in(list(option.setting.terms))).then("utilization_percent"))
    tables = [
        *([commitments_listing(story)] if is_priced else []),
        listing("Use of the pools", sizes.with_columns(pl.col("spare_gpus").replace(0, None)), of_pools + in_use),
        listing("Use by month", option.months, of_months),
        listing("Outages", option.outages.with_columns(away=away), of_outages),
    ]
    sentences = [*[_COMMITMENTS] * is_priced, *map(reserve_sentence, option.reserves.to_dicts())]
    return Section("pools", "Pools", sentences, tables, is_folded=True)
