"""A plan's pools: what they cost, how they are used, and how much to commit."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.ledger.pool_sizes import better_size
from trainbudget_batch.model.display import Display, counted, listed
from trainbudget_batch.model.gpus.hardware import POOL
from trainbudget_batch.model.money import pools as terms
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.timing import pool_plot, time_axis
from trainbudget_batch.output.plan.verdict import reserve_sentence
from trainbudget_batch.output.report.charts import Curve, Mark, Plot
from trainbudget_batch.output.sections import Section, Sentence

_POOLS_SHOWN, _STEPS_SHOWN = 4, 4
_COSTS = ("committed_cost", "used_cost", "idle_cost", "overflow_cost")
_RULE = (
    "A commitment is paid for whether it is used or not, and the GPUs above it cost the overflow price. So one more "
    "node pays only if it would be busy for more of the term than its price is of the overflow price."
)
_COMMITMENTS = (
    "A pool with a price is paid for whether it is used or not. Its lines are charged for their hours, and the rest is "
    "idle. Above its break-even use, it costs less than paying by the hour."
)


def _what_to_sign(story: PlanStory) -> Iterator[Sentence]:
    """Where the options are offers, and the best one fits and needs no purchase."""
    results, best = story.results, story.option
    is_of_offers = results.compared_by and results.compared_by.field is POOL and results.has_priced_pools
    is_sound = len(results.options) > 1 and best.verdict.fits and story.has_cost and not best.invalid
    for pool in best.pool_list[:1] if is_of_offers and is_sound else ():
        if pool.name not in best.setting.terms or not pool.gpu_count:
            yield Sentence("Sign none of the offers: paying by the hour costs least.")
        elif best.setting.terms[pool.name][terms.RENT.name] is not None:
            sizes = [(pool.first_day, pool.gpu_count), *pool.steps]
            steps = [f"{counted(gpus, 'GPU')} from {story.calendar.words(day)}" for day, gpus in sizes[:_STEPS_SHOWN]]
            more = f", with {counted(len(sizes) - _STEPS_SHOWN, 'more step')}" * (len(sizes) > _STEPS_SHOWN)
            yield Sentence(f"Sign “{pool.name}”, for {listed(steps)}{more}.")


def how_much(story: PlanStory) -> Iterator[Sentence]:
    yield from _what_to_sign(story)
    for pool in story.option.pool_list[:_POOLS_SHOWN]:
        tried = story.sizes_tried(pool.name)
        if tried and not pool.gpu_count:
            yield Sentence(f"Commit to no GPUs in {pool.name}: no size costs less than paying its overflow price.")
        elif tried:
            saving = tried.get(0, 0) - tried[pool.gpu_count]
            against = f", which saves {story.money(saving)} against no commitment" if saving > 0 else ""
            yield Sentence(f"Commit to {counted(pool.gpu_count, 'GPU')} in {pool.name}{against}.")
        elif not story.is_quick and (better := better_size(story.option.plan, story.option.name, pool)):
            yield Sentence(
                f"With {counted(better[0], 'GPU')} in {pool.name} instead of {pool.gpu_count:,}, the {story.cost_name} "
                f"would be {story.money(better[1])} less. Write gpu_count: auto to compare the sizes."
            )


def commitment(story: PlanStory) -> Iterator[Sentence]:
    sums = story.option.pools.select(_COSTS).sum().row(0) if story.results.has_priced_pools else (0, 0, 0, 0)
    committed, _, idle, overflow = sums
    if committed:
        beyond = f" GPUs beyond the pools cost {story.money(overflow)} more." if overflow else ""
        unused = story.money(idle) if idle >= 0.005 else "nothing"
        yield Sentence(f"Of the {story.money(committed)} committed to pools, {unused} pays for idle GPUs.{beyond}")


def _with_option(frame: pl.DataFrame, pool: str) -> list[str]:
    """The columns that say whose pool a row is. An option that is named after its pool needs no column."""
    return ["option"] * ("option" in frame and frame["option"].ne_missing(frame[pool]).any()) + [pool]


def section(story: PlanStory) -> Iterator[Section]:
    if story.results.commitment_curve.height:
        frame = story.results.commitment_curve
        columns = (*_with_option(frame, "pool"), "gpu_count", "total_cost", *_COSTS[2:])
        table = story.table("Sizes tried", frame, *columns, gpu_count="GPUs committed", total_cost="Cost")
        is_own = any(story.sizes_tried(pool.name) for pool in story.option.pool_list)
        yield Section("sizes", "How much to commit", [_RULE], [table], _charts(story), is_folded=not is_own)


def _charts(story: PlanStory) -> Iterator[object]:
    for pool in story.option.pool_list[:_POOLS_SHOWN]:
        if tried := story.sizes_tried(pool.name):
            yield pool_plot(story, pool, time_axis(story))
            marks = [
                Mark(size, cost, 0, f"{counted(size, 'GPU')}: {story.money(cost)}", is_ringed=size == pool.gpu_count)
                for size, cost in tried.items()
            ]
            caption = "Each mark is a size that was tried. The ring is the best."
            titles, line = ("GPUs committed", f"Cost ({story.currency})"), Curve("", "s0", list(tried.items()))
            yield Plot(f"Cost against the size of {pool.name}", caption, titles, marks, [line])


def _commitments(story: PlanStory) -> Listing:
    """With options, it has the pools of all of them."""
    frame = story.results.pools.drop_nulls("committed_cost").with_columns(
        pl.col("overflow_cost").replace(0, None),
        used_percent=(100 * pl.col("used_cost") / pl.col("committed_cost")).fill_nan(None),
    )
    table = story.table("Commitments", frame, *_with_option(frame, "name"), *_COSTS, name="Pool")
    table.headings.append(("Used (% of committed)", "used_percent", Display.AMOUNT))
    for field in (terms.PRICE, terms.EFFECTIVE_PRICE, terms.BREAK_EVEN_PERCENT):
        table.headings.extend([(field.header(story.currency), field.key, field.display)] * any(frame[field.key]))
    return table


def pools(story: PlanStory) -> Iterator[Section]:
    option = story.option
    if not story.results.pools.height:
        return
    hours, capacity = pl.col("gpu_hours").sum(), pl.col("capacity_gpu_hours").sum()
    # For a pool with a price, the table of commitments has that share.
    share = pl.when(capacity > 0, ~pl.first("pool").is_in(list(option.setting.terms))).then(100 * hours / capacity)
    use = option.months.group_by(name="pool").agg(hours, utilization_percent=share)
    sizes = option.pools.drop("utilization_percent").join(use, on="name", how="left", maintain_order="left")
    sizes = sizes.with_columns(pl.col("spare_gpus", "^available_from$").replace(0, None))
    in_use = {"capacity_gpu_hours": "Capacity (GPU-hours)", "gpu_hours": "GPU-hours in use"}
    in_use["utilization_percent"] = "In use (% of capacity)"
    of_pools = ("name", "gpu", "gpu_count", "ramp", "spare_gpus", "available_from", "days")
    named = {"name": "Pool", "ramp": "Then", "spare_gpus": "Spare", "available_from": "From day"}
    outages = option.outages.with_columns(away=pl.col("gpu_count").cast(pl.String).fill_null("all: runs pause"))
    is_priced = story.results.has_priced_pools and "used_cost" in story.results.pools
    tables = [
        *([_commitments(story)] if is_priced else []),
        story.table("Use of the pools", sizes, *of_pools, **named, **in_use),
        story.table("Use by month", option.months, "month", *["pool"] * (sizes.height > 1), **in_use),
        story.table("Outages", outages, "pool", "away", *story.when, away="GPUs away"),
    ]
    sentences = [*[_COMMITMENTS] * is_priced, *map(reserve_sentence, option.reserves.to_dicts())]
    yield Section("pools", "Pools", sentences, tables, is_folded=True)
