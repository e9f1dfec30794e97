"""A later row of pools with an earlier row's name is a step of that pool's ramp: a new size or price from a date on."""

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.display import as_date
from trainbudget_batch.model.money.pools import IS_RENTED_BY_MONTH, MONTHS, OF_RAMP, PRICES, RENT, SEGMENTS, SIZE
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import RAMPS
from trainbudget_batch.read.files.document import Document

OF_PRICES = [way.currency.name for way in PRICES.values() if way.currency]
_OF_A_STEP = [each.name for each in RAMPS.columns]
_SIZES, _PRICE_WAYS = ("gpu_count", "nodes"), (*PRICES, "provider", "pricing")
HAS_PRICE = pl.any_horizontal(pl.col(list(PRICES)).is_not_null())
OF_SEGMENT = {"gpus": SIZE, "rent": RENT, "part": MONTHS, "by_month": IS_RENTED_BY_MONTH > 0}


def split_steps(rows: pl.DataFrame, document: Document) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each pool's first row, and the steps. A step may repeat its pool's other terms, as a filled-down sheet does."""
    keys = pl.Series([name and (compact(name) or name) for name in rows["name"]], dtype=pl.String)
    is_step = keys.is_not_null() & ~keys.is_first_distinct()
    pools = rows.select(pl.all().first().over(pl.lit(keys))).filter(is_step) if is_step.any() else rows.clear()
    start = pl.when(pl.col("start_date").ne_missing(pools["start_date"])).then(as_date(pl.col("start_date")))
    steps = rows.filter(is_step).with_columns(
        pools["name"],
        pl.coalesce("available_from", start.cast(pl.String)),
        currency=pl.coalesce(*OF_PRICES, "currency"),
    )
    faults: dict[str, pl.Expr | pl.Series] = {
        "An earlier row of pools has the same name. For a ramp, give the date of this size in available_from. "
        "For another pool, rename it.": steps["available_from"].is_null(),
        f"That is over the limit of {limits.RAMP_STEPS:,} steps of ramps. Keep fewer.": pl.int_range(pl.len())
        >= limits.RAMP_STEPS,
        "This step of a ramp has no size and no price. Give one, or take it out.": ~HAS_PRICE
        & pl.all_horizontal(pl.col(_SIZES).is_null()),
    }
    for name in (each for each in rows.columns if each not in (*_OF_A_STEP, *OF_PRICES, "start_date", "where")):
        message = f"A step of a ramp has the {name} of its pool's first row. Leave it blank, or make this another pool."
        faults[message] = steps[name].is_not_null() & steps[name].ne_missing(pools[name])
    for message, holds in faults.items():
        document.refuse(steps, holds, message)
    return rows.filter(~is_step), steps.select(*_OF_A_STEP, "where")


def segments_of(pools: pl.DataFrame, steps: pl.DataFrame, document: Document) -> pl.DataFrame:
    """A whole row of pools for each part of a ramp, with its `start` and its `days`.

    A part with a later price is `priced_at_step`, the `index` of a step.
    Both tables have each row's `start` and `where`, and `pools` has its `days`.
    """
    ramped = pools.join(steps, on="name", how="semi", maintain_order="left").with_columns(is_step=False)
    steps = steps.with_row_index().with_columns(is_step=True)
    rows = pl.concat([ramped, steps], how="diagonal").sort("is_step", "start")
    start, is_step = pl.col("start"), pl.col("is_step")
    first, end = (day.first().over("name") for day in (start, start + pl.col("days")))
    size = pl.coalesce(_SIZES)
    faults = {
        "This step of a ramp is not after the start of its pool. Give a later available_from.": start <= first,
        "This step of a ramp is not before the end of its pool's term. Move it, or lengthen the term.": start >= end,
        "Two steps of this ramp have the same available_from. Keep one.": ~start.is_first_distinct().over("name"),
        "A ramp gives each size as a number, so it cannot have auto.": (size == 0).any().over("name"),
        "This step of a ramp has a price, and its pool's first row has none. Give both a price, or neither.": HAS_PRICE
        & ~(HAS_PRICE | pl.col("provider").is_not_null()).first().over("name"),
        "A ramp is one contract in one currency. Give this price in that of the pool's first row.": HAS_PRICE
        & (pl.col("currency") != pl.col("currency").first().over("name")),
    }
    for message, holds in faults.items():
        document.refuse(rows, is_step & holds, message)

    def carried(columns: tuple[str, ...], is_given: pl.Expr) -> pl.Expr:
        source = pl.when(is_given | ~is_step).then(pl.int_range(pl.len())).forward_fill()
        return pl.col(columns).gather(source).over("name")

    own = (*_SIZES, *_PRICE_WAYS, "name", "start", "where", "is_step", "available_from", "note", "index")
    return rows.with_columns(
        pl.exclude(*own, "days", "term_months").first().over("name"),
        carried(_SIZES, size.is_not_null()),
        carried(_PRICE_WAYS, HAS_PRICE),
        days=start.shift(-1).over("name").fill_null(end) - start,
        term_months=pl.lit(None, pl.Float64),
        priced_at_step=pl.when(HAS_PRICE).then("index").forward_fill().over("name"),
    )


def with_prices_of(steps: pl.DataFrame, segments: pl.DataFrame, own_currency: str) -> pl.DataFrame:
    """Gives the steps that have a price the one that --set left them with."""
    changed, priced = segments.filter("is_step").sort("index"), pl.when(steps.select(HAS_PRICE).to_series())
    prices = {name: priced.then(changed[name]) for name in PRICES}
    return steps.with_columns(**prices, currency=priced.then(changed["currency"].replace(own_currency, None)))


def sums_of(segments: pl.DataFrame) -> pl.DataFrame:
    """What the formulas of a pool need of its ramp. Each segment has the columns of `OF_SEGMENT`."""
    gpus, days, is_later = pl.col("gpus"), pl.col("days"), pl.col("priced_at_step").is_not_null()
    # Prorated calendar months add up to a little more or less than a term that starts within a month.
    to_term = pl.when("by_month").then(pl.col("months") / pl.col("part").sum()).otherwise(1)
    share = pl.when("by_month").then(pl.col("part") / pl.col("part").sum()).otherwise(days / days.sum())
    segments = segments.with_columns(rent=(pl.col("rent") * to_term).over("name"), share=share.over("name"))
    sums = (
        (gpus * days).sum() / (gpus.first() * days.sum()),
        (gpus * pl.col("share")).filter(~is_later).sum() / gpus.first(),
        (pl.col("rent") / pl.col("rate")).filter(is_later).sum(),
    )
    return segments.group_by("name").agg(
        *(total.alias(name) for name, total in zip(OF_RAMP, sums, strict=True)),
        pl.struct("start", "days", "gpus", "rent", "by_month", "priced_at_step").alias(SEGMENTS),
        ramp_most_gpus=gpus.max(),
    )
