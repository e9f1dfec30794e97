"""How much to commit: the size that was chosen for a pool, or a size that would cost less than the typed one."""

from collections.abc import Iterator

from trainbudget_batch.ledger.pool_sizes import Point, better_size
from trainbudget_batch.model.display import Display, counted, listed
from trainbudget_batch.model.gpus.hardware import POOL
from trainbudget_batch.model.money.pools import RENT
from trainbudget_batch.output.listings import listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.timing import time_axis
from trainbudget_batch.output.report.charts import Curve, Mark, Plot, plot
from trainbudget_batch.output.report.time_plot import as_steps, time_plot
from trainbudget_batch.output.report.timeline import gpus_held
from trainbudget_batch.output.sections import Section, Sentence
from trainbudget_batch.schedule.pool import Pool

_POOLS_SHOWN, _STEPS_SHOWN = 4, 4
_RULE = (
    "A commitment is paid for whether it is used or not, and the GPUs above it cost the overflow price. So one more "
    "node pays only if it would be busy for more of the term than its price is of the overflow price."
)


def _curves(story: PlanStory) -> dict[Pool, list[Point]]:
    own = [point for point in story.results.commitment_curve if point.option == story.option.name]
    curves = {pool: [point for point in own if point.pool == pool.name] for pool in story.option.pool_list}
    return {pool: points for pool, points in curves.items() if points}


def _what_to_sign(story: PlanStory) -> Iterator[Sentence]:
    """Where the options are offers, and the best one fits and needs no purchase."""
    results, best = story.results, story.option
    is_of_offers = results.compared_by and results.compared_by.field is POOL and results.has_priced_pools
    if not (is_of_offers and len(results.options) > 1 and best.verdict.fits and story.has_cost and not best.invalid):
        return
    for pool in best.pool_list[:1]:
        terms = best.setting.terms.get(pool.name)
        if terms is None or not pool.gpu_count:
            yield Sentence("Sign none of the offers: paying by the hour costs least.")
        elif terms[RENT.name] is not None:
            sizes = [(pool.first_day, pool.gpu_count), *pool.steps]
            steps = listed(
                [f"{counted(gpus, 'GPU')} from {story.calendar.words(day)}" for day, gpus in sizes[:_STEPS_SHOWN]]
            )
            more = f", with {counted(len(sizes) - _STEPS_SHOWN, 'more step')}" * (len(sizes) > _STEPS_SHOWN)
            yield Sentence(f"Sign “{pool.name}”, for {steps}{more}.")


def how_much(story: PlanStory) -> Iterator[Sentence]:
    yield from _what_to_sign(story)
    for pool, points in list(_curves(story).items())[:_POOLS_SHOWN]:
        none, chosen = points[0].total_cost, story.option.sums["total_cost"]
        if not pool.gpu_count:
            yield Sentence(f"Commit to no GPUs in {pool.name}: no size costs less than paying its overflow price.")
            continue
        saving = f", which saves {story.money(none - chosen)} against no commitment" if none and chosen else ""
        yield Sentence(f"Commit to {counted(pool.gpu_count, 'GPU')} in {pool.name}{saving}.")
    for pool in story.option.pool_list[:_POOLS_SHOWN]:
        if better := better_size(story.option.plan, story.option.name, pool):
            yield Sentence(
                f"With {counted(better[0], 'GPU')} in {pool.name} instead of {pool.gpu_count:,}, the planned cost "
                f"would be {story.money(better[1])} less. Write gpu_count: auto to compare the sizes."
            )


def section(story: PlanStory) -> Section | None:
    if not story.results.commitment_curve:
        return None
    frame = story.results.curve_table
    has_options = "option" in frame.columns and frame["option"].ne_missing(frame["pool"]).any()
    headings = [
        *[("Option", "option", Display.TEXT)] * has_options,
        ("Pool", "pool", Display.TEXT),
        ("GPUs committed", "gpu_count", Display.WHOLE),
        story.heading("total_cost"),
        story.money_heading("Idle commitment", "idle_cost"),
        story.money_heading("Overflow cost", "overflow_cost"),
    ]
    tables = [listing("Sizes tried", frame, headings)]
    return Section("sizes", "How much to commit", [_RULE], tables, _charts(story), is_folded=not _curves(story))


def _charts(story: PlanStory) -> Iterator[object]:
    for pool, points in list(_curves(story).items())[:_POOLS_SHOWN]:
        committed = as_steps([(pool.first_day, pool.gpu_count), (pool.last_day, 0)])
        curves = [
            ("Demand, without contingency", "area s0", as_steps(gpus_held(story.spans.filter(pool=pool.name)))),
            (f"Committed: {counted(pool.gpu_count, 'GPU')}", "dashed over", committed),
        ]
        caption = "Demand above the line is overflow. The room below the line is idle."
        yield time_plot(f"Demand against the commitment in {pool.name}", caption, time_axis(story), "GPUs", curves)
        yield _cost_against_size(story, pool, points)


def _cost_against_size(story: PlanStory, pool: Pool, points: list[Point]) -> Plot | None:
    costs = [(point.gpu_count, point.total_cost) for point in points if point.total_cost is not None]
    if not costs:
        return None
    sizes, totals = zip(*costs, strict=True)
    title, caption = (
        f"Cost against the size of {pool.name}",
        "Each mark is a size that was tried. The ring is the best.",
    )
    chart = plot(title, caption, sizes, totals, "GPUs committed", story.heading("total_cost")[0], [], from_zero=False)
    chart.lines.append(Curve(0, chart.points(costs)))
    for size, cost in costs:
        name = f"{counted(size, 'GPU')}: {story.money(cost)}"
        chart.marks.append(Mark(chart.x(size), chart.y(cost), 0, name, is_ringed=size == pool.gpu_count))
    return chart
