"""A plan's pools, options, subtotals and spend, as the tables that every format shows."""

import math
from collections.abc import Callable

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display, counted, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.money import costs, pools, storage
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.output.listings import Heading, Listing
from trainbudget_batch.results.batch import Results

_COST, _HOURS = storage.TOTAL_COST, costs.TOTAL_GPU_HOURS
_SUMS = (_HOURS, _COST, *intervals.INTERVALS[_COST], energy.TOTAL_ENERGY_KWH, energy.CO2_TONNES)
_OF_POOLS = (
    pools.COMMITTED_COST, pools.USED_COST, pools.IDLE_COST, pools.OVERFLOW_COST, pools.PRICE, pools.EFFECTIVE_PRICE,
    pools.BREAK_EVEN_PERCENT,
)  # fmt: skip
_USE_PERCENT = "use_percent"
LEFT_OUT = "Left out"


def _headings(fields: tuple[Field, ...], frame: pl.DataFrame, currency: str) -> list[Heading]:
    shown = (field for field in fields if field.key in frame.columns and frame[field.key].count())
    # An interval that a commitment swallows says nothing.
    ends = intervals.INTERVALS[_COST]
    if all(end.key in frame.columns and frame[end.key].equals(frame[_COST.key]) for end in ends):
        shown = (field for field in shown if field not in ends)
    return [(field.header(currency), field.key, field.display) for field in shown]


def _with_sum(frame: pl.DataFrame, label_column: str, sums: dict[str, float | None]) -> pl.DataFrame:
    row = {label_column: "Total"} | {name: value for name, value in sums.items() if name in frame.columns}
    return pl.concat([frame, pl.DataFrame([row], frame.schema)])


def listings(results: Results) -> list[Listing]:
    """Those that the file has."""
    return [*filter(None, [options_listing(results), pools_listing(results)]), *subtotal_listings(results)]


def pools_listing(results: Results) -> Listing | None:
    if not results.has_priced_pools:
        return None
    frame = results.pools.drop_nulls(pools.COMMITTED_COST.key)
    if results.file.grouping.compare_by:
        frame = frame.drop_nulls(pools.USED_COST.key)
    frame = frame.with_columns(
        pl.lit(None, pl.Float64).alias(each.key) for each in pools.SETTLED if each.key not in frame
    )
    if not (frame[pools.OVERFLOW_COST.key] > 0).any():
        frame = frame.drop(pools.OVERFLOW_COST.key)
    frame = frame.with_columns(
        (100 * pl.col("used_cost") / pl.col("committed_cost")).fill_nan(None).alias(_USE_PERCENT)
    )
    headings: list[Heading] = [("Pool", "name", Display.TEXT), *_headings(_OF_POOLS, frame, results.currency)]
    if frame[_USE_PERCENT].count():
        headings.insert(
            len(headings) - bool(frame[pools.BREAK_EVEN_PERCENT.key].count()), ("Use (%)", _USE_PERCENT, Display.AMOUNT)
        )
    if "option" in frame.columns and frame["option"].ne_missing(frame["name"]).any():
        headings.insert(0, ("Option", "option", Display.TEXT))
    return Listing("Commitments", frame, headings)


def options_listing(results: Results) -> Listing | None:
    if not results.options:
        return None
    frame = results.options_table
    frame = frame.with_columns(extra=pl.when(invalid=0).then(pl.col(_COST.name) - pl.col(_COST.name).first()))
    headings: list[Heading] = [("Option", "name", Display.TEXT), *_headings(_SUMS[:2], frame, results.currency)]
    headings += [("Above the cheapest", "extra", Display.MONEY)] * (frame["extra"].count() > 1)
    headings += _headings(_SUMS[2:], frame, results.currency)
    counts = {"late": "Late scenarios", "invalid": "Invalid, left out"}
    headings += [(header, name, Display.WHOLE) for name, header in counts.items() if frame[name].sum()]
    return Listing("Options", frame, headings)


def costed_options(results: Results) -> list[Option]:
    """Those with a total cost for all of their scenarios, cheapest first."""
    return [each for each in results.options if not each.invalid and each.sums[_COST.name] is not None]


def options_verdict(results: Results, shown: Callable[[float, Display, str], str] = show) -> str | None:
    """The answer of a comparison, in a sentence."""
    if not results.options:
        return None
    if not (whole := costed_options(results)):
        return "No option has a total cost for all of its scenarios."

    def cost(at: int) -> float:
        return whole[at].sums[_COST.name] or 0.0

    def money(amount: float) -> str:
        return shown(amount, Display.MONEY, results.currency)

    best = whole[0]
    text = f"The cheapest option is “{best.name}”, at {money(cost(0))}"
    text += f", which is {money(cost(1) - cost(0))} less than “{whole[1].name}”." if len(whole) > 1 else "."
    terms = (best.setting.terms.get(pool.name, {}) for pool in best.pool_list)
    if purchase := sum(each.get(pools.PURCHASE_COST.name) or 0 for each in terms):
        text += f" It takes a purchase of {money(float(purchase))}, of which only the term's depreciation counts."
    if best.verdict.late:
        on_time = next((at for at, each in enumerate(whole) if not each.verdict.late), None)
        text += f" It has {counted(best.verdict.late, 'late scenario')}"
        text += (
            "."
            if on_time is None
            else f"; the cheapest with none is “{whole[on_time].name}”, at {money(cost(on_time))}."
        )
    if unranked := len(results.options) - len(whole):
        text += f" Not ranked, for an invalid scenario or a missing price: {counted(unranked, 'option')}."
    return text


def subtotal_listings(results: Results) -> list[Listing]:
    found = []
    for key in results.file.grouping.group_by:
        label = key.field.label if key.field else key.name
        frame = results.subtotals.filter(by=key.name).with_columns(
            pl.col("value").fill_null(f"No {key.name}"), is_blank=pl.col("value").is_null()
        )
        headings: list[Heading] = [(label[0].upper() + label[1:], "value", Display.TEXT)]
        headings += _headings(_SUMS, frame, results.currency)
        if sums := results.totals:
            measure = _COST.name if sums[_COST.name] else _HOURS.name
            frame = _with_sum(frame, "value", sums).with_columns(share=100 * pl.col(measure) / (sums[measure] or None))
            headings.append(("Share (%)", "share", Display.AMOUNT))
        else:
            headings.insert(0, ("Option", "option", Display.TEXT))
        found.append(Listing(f"By {key.name}", frame, headings, ends_in_sum=bool(sums)))
    return found


def spend_listing(spend: pl.DataFrame, currency: str) -> Listing:
    """By `month` or by `quarter`, whichever is the first column."""
    period = spend.columns[0]
    sums = {name: math.fsum(spend[name].drop_nulls()) if spend[name].count() else None for name in spend.columns[1:]}
    frame = spend.with_columns(pl.col(period).fill_null(LEFT_OUT))
    unit = _COST.header(currency).removeprefix(_COST.label)
    headings: list[Heading] = [(period.capitalize(), period, Display.TEXT), ("GPU-hours", "gpu_hours", Display.AMOUNT)]
    if spend["expense"].count():
        headings += [(f"Expense{unit}", "expense", Display.MONEY), (f"Cash{unit}", "cash", Display.MONEY)]
    frame = _with_sum(frame, period, sums) if spend.height else frame
    return Listing(
        f"{'Spend' if spend['expense'].count() else 'GPU-hours'} by {period}", frame, headings, ends_in_sum=True
    )
