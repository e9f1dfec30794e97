"""Works out the date on which a plan starts, and each pool's size, term and price.

A later row of pools with an earlier row's name is a step of that pool's ramp: a new size or price from a date on.
"""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Type, when
from trainbudget_batch.model.display import DAY_ZERO, Display, as_date, show
from trainbudget_batch.model.fields import FILE_CURRENCY, rate_in_table
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.price_changes import OF_POOL
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import RAMPS
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, EARLIEST_DATE, EARLIEST_DAY, POOL_FIRST_DAY
from trainbudget_batch.model.time.months import START_DATE, day_of
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.overrides import Change
from trainbudget_batch.read.fields.values import Cells
from trainbudget_batch.read.files.document import Document

_OF_PRICES = [way.currency.name for way in pools.PRICES.values() if way.currency]
_OF_A_STEP = [each.name for each in RAMPS.columns]
_SIZES, _PRICE_WAYS = ("gpu_count", "nodes"), (*pools.PRICES, "provider", "pricing")
_HAS_PRICE = pl.any_horizontal(pl.col(list(pools.PRICES)).is_not_null())
_OF_SEGMENT = {"gpus": pools.SIZE, "rent": pools.RENT, "part": pools.MONTHS, "by_month": pools.IS_RENTED_BY_MONTH > 0}
IS_RENTED = _HAS_PRICE | pl.col("provider").is_not_null()
_FIGURES = (*pools.TERMS, *pools.PAYMENTS, pools.IS_PRICED, pools.IS_AUTO, pools.SIZE, pools.TERM_DAYS)
_SIZE_AND_DAYS = {"gpu_count": pools.SIZE * (1 - pools.IS_AUTO), "days": pools.TERM_DAYS}


def with_first_start(typed: pl.DataFrame, lines: Sequence[Cells]) -> tuple[pl.DataFrame, float | None]:
    """The pools, and the first date on which a line or a pool starts. A later start of a pool becomes its arrival."""
    starts = [date for cells in lines for date in _stated_starts(cells)]
    dated = (cells[EARLIEST_DATE]["value"] for cells in lines if EARLIEST_DATE in cells)
    starts = starts or [date for dates in dated for date in dates.drop_nulls().unique()]
    if typed.is_empty():
        return typed, min(starts, default=None)
    stated, arrival = pl.col("start_date").fill_null(pl.col("start_date").min()), pl.col("available_from")
    arrives = (arrival.str.to_date("%Y-%m-%d", strict=False) - DAY_ZERO).dt.total_days().cast(pl.Float64)
    # Where anything gives days from the start, no line may move the start that the pools state.
    counts_days = any(EARLIEST_DAY in cells or DEADLINE_DAYS in cells for cells in lines)
    if typed["start_date"].count() and (counts_days or typed.select(arrives.count() < arrival.count()).item()):
        starts = []
    of_pools = typed.select(pl.coalesce(stated, arrives)).to_series()
    # A pool with no date starts with the plan, which another pool's later arrival does not date.
    first = min([*starts, *(of_pools.drop_nulls() if starts or not of_pools.has_nulls() else ())], default=None)
    is_later = stated > pl.lit(first, pl.Float64)
    if typed.select(is_later.any()).item():
        later = pl.when(is_later).then(as_date(stated).cast(pl.String))
        typed = typed.with_columns(arrival.fill_null(later), start_date=pl.lit(None, pl.Float64))
    return typed, first


def _stated_starts(cells: Cells) -> Iterator[float]:
    """A row with both a date and its day, as in a written table, says on which date the plan starts."""
    for date, day, rest_of_date in ((EARLIEST_DATE, EARLIEST_DAY, 0), (deadlines.DEADLINE_DATE, DEADLINE_DAYS, 1)):
        if date in cells and day in cells:
            days = cells[day]["value"]
            yield from (cells[date]["value"] + rest_of_date - days).filter(days > 0).drop_nulls().floor().unique()


@dataclass
class PoolReader:
    start_date: float | None
    currencies: Currencies
    tables: Tables
    document: Document

    def read(self, typed: pl.DataFrame, steps: pl.DataFrame, changes: Sequence[Change]) -> tuple[Tables, Tables]:
        """The tables that formulas look up, and the file's own with each pool's gpu_count and days filled in."""
        if typed.is_empty():
            lookups = {"pools": typed.drop("where"), "largest_pools": typed.select("gpu", "gpu_count")}
            return lookups, {"pools": typed, "ramps": steps.drop("currency")}
        rows = typed.with_columns(self._days(typed).alias(POOL_FIRST_DAY)) if typed["available_from"].count() else typed
        self._check(rows)
        self._warn_of_dated_prices(rows)
        # A run's JSON has the size and days beside the nodes and term that they follow from, and that is no edit.
        unchanged = rows.with_columns(
            pl.when(pl.col("nodes").is_null()).then("gpu_count"), pl.when(pl.col("term_months").is_null()).then("days")
        )
        rows = reduce(self._changed, changes, unchanged)
        if steps.height:
            segments = reduce(self._changed, changes, self._segments(unchanged, steps))
            # A change by the hour gives a monthly price that rests on the length of the months that it is for.
            rows = rows.update(segments.filter(~pl.col("is_step")).select("name", *pools.PRICES), on="name")
            steps = _with_prices_of(steps, segments, self.currencies.own)
            sums = _sums_of(segments.hstack(self._of(segments, _OF_SEGMENT)))
            rows = rows.join(sums, on="name", how="left", maintain_order="left")
        filled, terms = rows.with_columns(self._of(rows, _SIZE_AND_DAYS)), self._of(rows, {f.name: f for f in _FIGURES})
        rows = rows.hstack(terms) if terms[pools.PRICE.name].count() else rows
        rows = rows.drop("where") if typed["centre"].count() else rows.drop("where", "centre")
        own = {"pools": filled[typed.columns], "ramps": steps if steps.height else steps.drop("currency")}
        return {"pools": rows, "largest_pools": _largest(filled)}, own

    def _segments(self, typed: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
        """Each part of a ramp is checked, changed and priced as a pool of its own."""
        lacks_start = pl.col("available_from").str.contains(r"^\d{4}-") & (self.start_date is None)
        message = "A date needs a start to count from. Give a start_date, or write a day."
        self.document.refuse(steps, lacks_start, message)
        currency = pl.coalesce("^price_per_.*_currency$", "^currency$", pl.lit(self.currencies.own))
        whole = self._of(typed, {"months": pools.MONTHS, "rate": pools.CONTRACT_RATE, "days": pools.TERM_DAYS})
        firsts = typed.with_columns(*whole, start=self._days(typed), currency=currency)
        steps = steps.with_columns(self.currencies.code(pl.col("currency")), start=self._days(steps))
        rows = _segments_of(firsts.drop(*_OF_PRICES, POOL_FIRST_DAY, strict=False), steps, self.document)
        rows = rows.with_columns(start_date=pl.col("start") + pl.lit(self.start_date, pl.Float64))
        self._check(rows)
        return rows.with_columns(self._of(rows, {"term_months": pools.MONTHS_IF_WHOLE}))

    def _days(self, rows: pl.DataFrame) -> pl.Series:
        """Of each row's available_from. The schedule refuses a date with no start to count from."""
        start = None if self.start_date is None else DAY_ZERO + datetime.timedelta(days=self.start_date)
        return pl.Series([day_of(moment or "0", start) or 0.0 for moment in rows["available_from"]], dtype=pl.Float64)

    def _of(self, rows: pl.DataFrame, wanted: Mapping[str, Node]) -> pl.DataFrame:
        facts = {START_DATE.name: self.start_date, FILE_CURRENCY.name: self.currencies.own}
        program = Program(rows.columns, facts, {**self.tables, "pools": rows})
        return Calculation(program, wanted).add_to(rows).select(list(wanted))

    def _check(self, rows: pl.DataFrame) -> None:
        found = self._of(rows, {str(at): holds for at, (holds, _) in enumerate(pools.ERRORS)})
        for holds, (_, message) in zip(found, pools.ERRORS, strict=True):
            self.document.refuse(rows, holds, message)

    def _warn_of_dated_prices(self, rows: pl.DataFrame) -> None:
        caution = when(pools.USES_PRICE_BOOK, pools.from_price_book("caution", Type.TEXT))
        found = self._of(rows, {"caution": caution, "price": pools.PRICE / pools.LISTED_RATE})
        for caution, price, provider, where in found.hstack(rows["provider", "where"]).drop_nulls("caution").rows():
            message = f"{provider}'s price of ${show(price, Display.RATE)} {caution}"
            self.document.warn(message, where, field="provider", count=0)

    def _changed(self, rows: pl.DataFrame, change: Change) -> pl.DataFrame:
        """A change of the hourly price reaches every way to give one, and for all pools their overflow price too."""
        is_meant, name = pl.col("name") == (pl.lit(change.pool) if change.pool else pl.col("name")), change.field.name
        if name == PRICE_PER_GPU_HOUR.name:
            ways = {way: each for way, each in OF_POOL.items() if not change.pool or way.name in pools.PRICES}
            if change.pool and rows.filter(is_meant, ~IS_RENTED).height:
                raise InputError(f"{change.text}: The pool {change.pool} is not rented at a price. Give it one with =.")
        elif way := change.field if change.pool else pools.PRICES.get(name):
            ways = {way: (way * rate_in_table(way), 1 / rate_in_table(way))}
        else:
            return rows
        before, changed = rows, (change.applied_to(pl.col("amount")) * pl.col("size")).round_sig_figs(14)
        for way, (start, size) in ways.items():
            amounts = self._of(before, {"amount": start, "size": size}).select(changed).to_series()
            message = f"With {change.text}, {way.name} is not {way.accepts}."
            self.document.refuse(rows, is_meant & ~amounts.is_between(way.low, way.high), message)
            rows = rows.with_columns(pl.when(is_meant).then(amounts).otherwise(way.name).alias(way.name))
        return rows


def _largest(rows: pl.DataFrame) -> pl.DataFrame:
    """For each GPU, the most that one run can have, and the centre if all of its pools are at one."""
    most = pl.coalesce("ramp_most_gpus", "gpu_count") if "ramp_most_gpus" in rows else pl.col("gpu_count")
    rows = rows.with_columns(gpu_count=pl.when(most > 0).then(most - pl.col("spare_gpus").fill_null(0)))
    if not rows["centre"].count():
        return rows.drop_nulls("gpu_count").group_by("gpu", maintain_order=True).agg(pl.max("gpu_count"))
    count = pl.col("centre").n_unique()
    centre = pl.when(count == 1).then(pl.first("centre"))
    return rows.group_by("gpu", maintain_order=True).agg(pl.max("gpu_count"), centre_count=count, centre=centre)


def split_steps(rows: pl.DataFrame, document: Document) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each pool's first row, and the steps. A step may repeat its pool's other terms, as a filled-down sheet does."""
    keys = pl.Series([name and (compact(name) or name) for name in rows["name"]], dtype=pl.String)
    is_step = keys.is_not_null() & ~keys.is_first_distinct()
    firsts = rows.select(pl.all().first().over(pl.lit(keys))).filter(is_step) if is_step.any() else rows.clear()
    start = pl.when(pl.col("start_date").ne_missing(firsts["start_date"])).then(as_date(pl.col("start_date")))
    steps = rows.filter(is_step).with_columns(
        firsts["name"],
        pl.coalesce("available_from", start.cast(pl.String)),
        currency=pl.coalesce(*_OF_PRICES, "currency"),
    )
    faults: dict[str, pl.Expr | pl.Series] = {
        "An earlier row of pools has the same name. For a ramp, give the date of this size in available_from. "
        "For another pool, rename it.": steps["available_from"].is_null(),
        f"That is over the limit of {limits.RAMP_STEPS:,} steps of ramps. Keep fewer.": pl.int_range(pl.len())
        >= limits.RAMP_STEPS,
        "This step of a ramp has no size and no price. Give one, or take it out.": ~_HAS_PRICE
        & pl.all_horizontal(pl.col(_SIZES).is_null()),
    }
    for name in (each for each in rows.columns if each not in (*_OF_A_STEP, *_OF_PRICES, "start_date", "where")):
        message = f"A step of a ramp has the {name} of its pool's first row. Leave it blank, or make this another pool."
        faults[message] = steps[name].is_not_null() & steps[name].ne_missing(firsts[name])
    for message, holds in faults.items():
        document.refuse(steps, holds, message)
    return rows.filter(~is_step), steps.select(*_OF_A_STEP, "where")


def _segments_of(firsts: pl.DataFrame, steps: pl.DataFrame, document: Document) -> pl.DataFrame:
    """A whole row of pools for each part of a ramp, with its `start` and its `days`.

    A part with a later price is `priced_at_step`, the `index` of a step.
    Both tables have each row's `start` and `where`, and `firsts` has its `days`.
    """
    ramped = firsts.join(steps, on="name", how="semi", maintain_order="left").with_columns(is_step=False)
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
        "This step of a ramp has a price, and its pool's first row has none. Give both a price, or neither.": _HAS_PRICE
        & ~(_HAS_PRICE | pl.col("provider").is_not_null()).first().over("name"),
        "A ramp is one contract in one currency. Give this price in that of the pool's first row.": _HAS_PRICE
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
        carried(_PRICE_WAYS, _HAS_PRICE),
        days=start.shift(-1).over("name").fill_null(end) - start,
        term_months=pl.lit(None, pl.Float64),
        priced_at_step=pl.when(_HAS_PRICE).then("index").forward_fill().over("name"),
    )


def _with_prices_of(steps: pl.DataFrame, segments: pl.DataFrame, own_currency: str) -> pl.DataFrame:
    """Gives the steps that have a price the one that --set left them with."""
    changed, priced = segments.filter("is_step").sort("index"), pl.when(steps.select(_HAS_PRICE).to_series())
    prices = {name: priced.then(changed[name]) for name in pools.PRICES}
    return steps.with_columns(**prices, currency=priced.then(changed["currency"].replace(own_currency, None)))


def _sums_of(segments: pl.DataFrame) -> pl.DataFrame:
    """What the formulas of a pool need of its ramp. Each segment has the columns of `_OF_SEGMENT`."""
    gpus, days, is_later = pl.col("gpus"), pl.col("days"), pl.col("priced_at_step").is_not_null()
    # Prorated calendar months need not add up to a term that starts within a month, so the last part has the rest.
    months, is_last = pl.col("part"), pl.col("start") == pl.col("start").max()
    part = (months + is_last * (pl.col("months") - months.sum())).clip(lower_bound=0)
    rent = pl.col("rent") * pl.when("by_month").then(part / months).otherwise(1)
    share = pl.when("by_month").then(part / part.sum()).otherwise(days / days.sum())
    segments = segments.with_columns(rent=rent.over("name"), share=share.over("name"))
    sums = (
        (gpus * days).sum() / (gpus.first() * days.sum()),
        (gpus * pl.col("share")).filter(~is_later).sum() / gpus.first(),
        (pl.col("rent") / pl.col("rate")).filter(is_later).sum(),
    )
    return segments.group_by("name").agg(
        *(total.alias(name) for name, total in zip(pools.OF_RAMP, sums, strict=True)),
        pl.struct("start", "days", "gpus", "rent", "by_month", "priced_at_step").alias(pools.SEGMENTS),
        ramp_most_gpus=gpus.max(),
    )
