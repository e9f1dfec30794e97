"""When a plan's lines go on: the timeline, each run and the moves."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.ledger.pool_use import usable_over_time
from trainbudget_batch.model.display import counted, listed, show
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.charts import Curve
from trainbudget_batch.output.report.timeline import TimeAxis, Timeline, TimePlot, as_steps, gpus_held
from trainbudget_batch.output.sections import Section
from trainbudget_batch.schedule.pool import Pool

_POOL_CHARTS, _MOVES_PRINTED = 12, 3
_SIDES, _EDGES = ("old", "new"), ("start", "end")
_SHORT_SHARE = 0.5
"""A schedule that ends within this share of the pools' days is drawn only to its end."""


def run_label(repeated: Sequence[str] = ()) -> pl.Expr:
    """With its number, if its line has several runs. `repeated` names such lines, in case only one run is listed."""
    has_several = pl.col("name").is_in(repeated) | (pl.max("run").over("name") > 1)
    return pl.when(has_several).then(pl.format("{} #{}", "name", "run")).otherwise("name")


def _repeated(story: PlanStory) -> list[str]:
    return story.rows.filter(pl.col("runs") > 1)["name"].to_list()


def time_axis(story: PlanStory) -> TimeAxis:
    end, last_day = max([story.option.as_of or 0, *story.spans["end"]]), story.option.last_day
    last = 1.05 * end if 0 < end < _SHORT_SHARE * last_day else max(end, last_day)
    return TimeAxis(last or 1, story.calendar.start, story.option.as_of)


def gantt(story: PlanStory, spans: pl.DataFrame, axis: TimeAxis) -> Timeline | None:
    stops = story.option.outages.filter(pl.col("gpu_count").is_null()).select("pool", "start_day", "end_day")
    sizes = story.rows.select("name", "gpu_count", "deadline_days", runs=pl.col("runs") - pl.col("left_out"))
    spans = spans.join(sizes, on="name", maintain_order="left").with_columns(story.without_option("name"))
    return Timeline(spans, axis, stops, len(story.option.pool_list) > 1) if spans.height else None


def pool_plot(story: PlanStory, pool: Pool, axis: TimeAxis) -> TimePlot:
    usable, held = usable_over_time(pool), gpus_held(story.spans.filter(pool=pool.name))
    size = counted(max(gpus for _, gpus in usable), "GPU") + ", without its spares" * bool(pool.spare_gpus)
    curves = [
        Curve("Demand" + ", without contingency" * story.has_contingency, "area s0", as_steps(held)),
        Curve(f"The pool: {size}", "dashed over", as_steps(usable)),
    ]
    caption = "Demand above the line is overflow. The room below the line is idle." * (pool.overflow_price is not None)
    return TimePlot(f"Demand for GPUs against the pool “{pool.name}”", caption, axis, "GPUs", curves)


def timeline(story: PlanStory) -> Iterator[Section]:
    def charts() -> Iterator[object]:
        axis = time_axis(story)
        yield gantt(story, story.spans, axis)
        # A pool whose size was chosen has its chart beside the sizes that were tried.
        pools = [pool for pool in story.option.pool_list if not story.sizes_tried(pool.name)]
        yield from (pool_plot(story, pool, axis) for pool in pools[:_POOL_CHARTS])

    if story.spans.height:
        yield Section("timeline", "Timeline", charts=charts())


def moves(story: PlanStory) -> Iterator[Section]:
    if story.option.moves is not None and story.option.moves.height:
        yield Section("moves", "Who moved, and why", listings=[moves_listing(story.option.moves, _repeated(story))])


def first_moves(story: PlanStory) -> list[str]:
    return [text for section in moves(story) for text in each_move(section.listings[0], _MOVES_PRINTED)]


def runs(story: PlanStory) -> Iterator[Section]:
    """Only where it says more than the table of lines does."""
    option = story.option
    if not (option.schedule.height and (option.has_pools or (story.rows["runs"] > 1).any())):
        return
    on_shared_node = pl.col("name").is_in(story.rows.filter("shares_nodes")["name"].implode())
    label = pl.when(on_shared_node).then(pl.format("{}, node {}", "name", "run")).otherwise(run_label(_repeated(story)))
    frame = option.schedule.sort("start_day", maintain_order=True)
    frame = frame.with_columns(label=label, deadline=story.days_in_words(frame["deadline_days"]))
    pool = ["pool"] * (len(option.pool_list) > 1)
    columns = ("label", "team", "priority", *pool, "gpu_count", *story.when, "deadline")
    labels = {option.labels[header]: header for header in story.results.typed.shown_labels}
    table = story.table("Schedule", frame, *columns, "has_started", **labels, label="Run", gpu_count="GPUs held")
    rule = "A run holds whole nodes without a break. Runs of priority 1 get a place first, then those of 2."
    sentence = rule if option.has_pools else "There are no pools, so each run starts as early as it may."
    yield Section("schedule", "Schedule", [sentence], [table], is_folded=True)


def moves_sentence(moves: pl.DataFrame) -> str:
    verbs = {
        "moved": ("moves", "move"),
        "gained": ("gains a place", "gain a place"),
        "lost": ("loses its place", "lose their place"),
    }
    counts = {change: moves.filter(change=change).height for change in verbs}
    parts = [f"{counted(count, 'run')} {verbs[change][count > 1]}" for change, count in counts.items() if count]
    return f"Against the earlier schedule, {listed(parts) if parts else 'no run moves'}."


def moves_listing(moves: pl.DataFrame, repeated: Sequence[str] = ()) -> Listing:
    is_dated = "old_start_date" in moves.columns
    has_pools = pl.concat([moves["old_pool"], moves["new_pool"]]).drop_nulls().n_unique() > 1
    frame = moves.with_columns(label=run_label(repeated))
    times = (f"{side}_{edge}_{'date' if is_dated else 'day'}" for edge in _EDGES for side in _SIDES)
    columns = ("label", "team", "change", *times, *["old_pool", "new_pool"] * has_pools, "reason")
    return listing("Moves", frame, columns, labels={"label": "Run"})


def each_move(moves: Listing, most: int) -> list[str]:
    """A sentence for each of the first few."""

    def place(move: Mapping[str, Any], side: str) -> str:
        days = (move.get(f"{side}_{edge}_date") or f"day {show(move[f'{side}_{edge}_day'])}" for edge in _EDGES)
        pool = move[f"{side}_pool"] if "old_pool" in moves.columns else None
        return " to ".join(days) + (f" on {pool}" if pool else "")

    texts = []
    for move in moves.frame.head(most).iter_rows(named=True):
        places = [place(move, side) for side in _SIDES if move[f"{side}_end_day"] is not None]
        change = "by less than a day" if places[:1] == places[1:] else ", now ".join(places)
        texts.append(f"{move['change'].capitalize()}: {move['label']}, {change}. {move['reason']}")
    more = moves.frame.height - most
    return texts + ([f"… and {counted(more, 'more move')}."] if more > 0 else [])
