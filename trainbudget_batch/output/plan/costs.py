"""What a plan costs: in a sentence, and by line, option, subtotal and cause."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import polars as pl

from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.ledger.tables import options_table
from trainbudget_batch.ledger.tables import subtotals as subtotals_table
from trainbudget_batch.model.display import capitalised, counted, listed, plural, rounded, show
from trainbudget_batch.model.money.pools import PAID_AT_ONCE, PURCHASE_COST
from trainbudget_batch.output.listings import ALARM, Listing, cause_name
from trainbudget_batch.output.plan.story import MOST_LINES, PlanStory
from trainbudget_batch.output.plan.verdict import late_lines
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.output.report.scenario_charts import memory_by_part
from trainbudget_batch.output.sections import Headline, Section, Sentence

_MAY_BE_SHARED = ("billing_unit", "centre", "team", "method", "gpu")
"""Such a column is left to the working if it says the same of every line."""
_ABOUT = ("billing_unit", "centre", "team", "status", "method", "runs", "gpu", "gpu_count", "elapsed_days")
_LABELS = 3
_ENERGY = ("total_energy_kwh", "co2_tonnes")


def cost(story: PlanStory) -> Iterator[Sentence]:
    best, options, hours = story.option, story.results.options, story.figure(story.hours)
    costs = {each: cost for each in options if not each.invalid and (cost := each.sums[story.cost]) is not None}
    which = " that fits" if best.verdict.fits and not all(each.verdict.fits for each in options) else ""
    opening = f"The {'cheapest' if best in costs else 'best'} option{which} is “{best.name}”. " * bool(options)
    parts: list[str | Headline]
    if story.is_request:
        parts = [f"The request is for {_billed(story)}"]
    elif story.has_cost:
        parts = [f"{'Its' if options else 'The'} {story.cost_name} is ", story.figure(story.cost)]
        parts += [", for ", hours, " GPU-hours"] if hours.value and not options else []
    elif story.ledger.has_progress:
        parts = ["The plan comes to ", hours, " GPU-hours at completion"]
    else:
        parts = ["The plan needs ", hours, " GPU-hours"]
        parts += [", or ", story.figure("node_hours"), " node-hours"] if story.totals["node_hours"] else []
    rivals = [each for each in costs if best in costs and each is not best and each.verdict.fits == best.verdict.fits]
    for rival in rivals[:1]:
        saving = round(costs[rival] - costs[best], 2)
        parts.append(f", {f'{story.money(saving)} less than' if saving else 'the same as'} that of “{rival.name}”")
    yield Sentence(opening, *parts, ", including the work that is left out." if best.left_out else ".", tone="lead")
    terms = (best.setting.terms.get(pool.name, {}) for pool in best.pool_list if options)
    if purchase := sum(each[PAID_AT_ONCE.name] for each in terms if each.get(PURCHASE_COST.name)):
        counts = "Its cost has only the term's depreciation of that, and the running cost."
        yield Sentence(f"It takes a purchase of {story.money(purchase)}. {counts}")
    if costs and (unranked := len(options) - len(costs)):
        yield Sentence(f"{counted(unranked, 'option is', 'options are')} not ranked, for an invalid line or no price.")
    if invalid := story.results.invalid_count:
        yield Sentence(f"Incomplete: the totals leave out {counted(invalid, 'invalid line')}.", tone="error")


def _billed(story: PlanStory) -> str:
    """In each centre's own unit."""
    rows = story.option.centres.select(story.units, "billing_unit", "centre").rows()
    return listed([f"{show(round(n) if n >= 100 else n)} {plural(unit)} on {centre}" for n, unit, centre in rows])


def other_totals(story: PlanStory) -> Iterator[Sentence]:
    has_progress, centres = story.ledger.has_progress, story.option.centres
    if centres.height and not story.is_request and not (has_progress and story.bills_gpu_hours):
        spent = listed([show(round(each)) for each in centres["spent_units"]]) if has_progress else ""
        bill = f"The bill at completion is {_billed(story)}, of which {spent} are spent."
        yield Sentence(bill if has_progress else f"The request is for {_billed(story)}.")
    if len(story.node_hours) > 1 and not (story.has_cost or has_progress or story.is_request):
        apart = [f"{rounded(hours)} of {gpu or 'no named GPU'}" for gpu, hours in story.node_hours.items()]
        yield Sentence(f"The planned node-hours are {listed(apart)}.")
    if story.totals.get("total_energy_kwh"):
        carbon = (", and emits ", story.figure("co2_tonnes"), " tonnes of CO2e") if story.totals["co2_tonnes"] else ()
        yield Sentence("As planned, it uses ", story.figure("total_energy_kwh"), " kWh", *carbon, ".")


def _with_schedule(story: PlanStory, rows: pl.DataFrame) -> pl.DataFrame:
    """With each line's first and last day, and what is wrong with its place."""
    days = story.spans.group_by("name").agg(start_day=pl.min("start"), end_day=pl.max("end"))
    missing = pl.when(placed=0).then(pl.lit("left out")).otherwise(pl.format("{} left out", "left_out"))
    alarms = story.rows.filter(pl.col("left_out") > 0).select("name", missing.alias(ALARM))
    for other in (days.with_columns(story.calendar.date_columns()), alarms):
        rows = rows.join(other, on="name", how="left", maintain_order="left")
    late = pl.when(pl.col("name").is_in(late_lines(story.option))).then(pl.lit("late"))
    return rows.with_columns(pl.col(ALARM).fill_null(late))


def _lines_listing(story: PlanStory) -> Listing:
    results, asks_for_hours = story.results, not (story.has_cost or story.ledger.has_progress or story.is_request)
    totals = story.main_totals + ["node_hours"] * asks_for_hours
    rows = story.line_rows(*totals, *_ABOUT)
    rows = rows if results.options else _with_schedule(story, rows)
    idle = [name for name in _MAY_BE_SHARED if rows[name].drop_nulls().n_unique() < 2]
    idle += ["runs"] * (not (rows["runs"] > 1).any()) + ["status"] * (not (rows["status"] != "planned").any())
    hours = [name for name in totals if "hours" in name and name in rows]
    has_hours = pl.any_horizontal(False, *(pl.col(name) != 0 for name in hours))
    # A line that has been invoiced has begun, though it reports no status.
    is_invoiced = pl.any_horizontal(False, pl.col("^spent_cost$") != 0) & (pl.col("status") == "planned")
    rows = rows.with_columns(
        pl.when(has_hours).then(pl.col("runs", *hours)).name.keep(), status=pl.when(~is_invoiced).then("status")
    )
    labels = list(results.typed.shown_labels.values())[:_LABELS]
    table = story.table("Lines", rows, "name", ALARM, *totals, *story.when, *_ABOUT, *labels)
    table = table.without(*idle, *["elapsed_days"] * ("end_date" in table.columns))
    table = replace(table, unlisted=max(results.count - MOST_LINES, 0))
    return table if results.options or rows.height == results.size == 1 else story.with_total(table)


def lines(story: PlanStory) -> Iterator[Section]:
    if story.results.count:
        has_options = bool(story.results.options)
        # The budget table above it has the planned and the spent cost.
        repeated = ["total_cost", "spent_cost"] if story.ledger.has_progress and story.budget else []
        table = _lines_listing(story).without(*repeated)
        heading = "The lines of every option" if has_options else "Lines"
        yield Section("lines", heading, listings=[table], is_folded=has_options or story.is_request)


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
    table = story.table(f"By {label}", frame, *columns, value=capitalised(label), share=share)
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
        yield _lines_listing(story)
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
