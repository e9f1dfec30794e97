"""Works out each pool's size, term and price."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Type, when
from trainbudget_batch.model.display import DAY_ZERO, Display, as_date, show
from trainbudget_batch.model.fields import FILE_CURRENCY, Number, rate_in_table
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.pools import ERRORS
from trainbudget_batch.model.money.price_changes import OF_POOL
from trainbudget_batch.model.time.deadlines import POOL_FIRST_DAY
from trainbudget_batch.model.time.moments import day_of
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields import ramps
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.overrides import Change
from trainbudget_batch.read.fields.settings import Settings
from trainbudget_batch.read.files.document import Document


@dataclass
class PoolReader:
    places: pl.Series
    settings: Settings
    currencies: Currencies
    tables: Tables
    document: Document

    def read(
        self, typed: pl.DataFrame, steps: pl.DataFrame, changes: Sequence[Change]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The table that formulas look up, and the rows with gpu_count and days filled in."""
        stated = self.settings.start_date
        self.start_date: float | None = next(iter(typed["start_date"].drop_nulls()), stated)
        if set(typed["start_date"].drop_nulls()) - {stated}:
            message = "The file's start_date is not that of its pools. Keep one, or give a later pool available_from."
            raise self.document.error(message, self.settings.places["start_date"])
        self.steps, self.largest = steps.drop("where", "currency"), typed.select("gpu", "gpu_count")
        if typed.is_empty():
            return typed, typed
        self._worked_out = pl.DataFrame({"name": typed["name"]})
        if typed["available_from"].count():
            first_days = pl.Series(POOL_FIRST_DAY, map(self._day, typed["available_from"]), pl.Float64)
            self._worked_out = self._worked_out.with_columns(first_days)
        self._check(typed)
        # A run's JSON has the size and days beside the nodes and term that they follow from, and that is no edit.
        typed = typed.with_columns(
            pl.when(pl.col("nodes").is_null()).then("gpu_count"), pl.when(pl.col("term_months").is_null()).then("days")
        )
        unchanged = typed
        for change in changes:
            typed = self._changed(typed, change)
        filled = typed.with_columns(
            self._of(typed, {"gpu_count": pools.SIZE * (1 - pools.IS_AUTO), "days": pools.TERM_DAYS})
        )
        if not steps.is_empty():
            ramped = self._of_ramps(unchanged.with_columns(filled["days"]), steps, changes)
            self._worked_out = self._worked_out.join(ramped, on="name", how="left", maintain_order="left")
        most = self._worked_out.get_column("ramp_most_gpus", default=filled["gpu_count"]).fill_null(filled["gpu_count"])
        usable = filled.with_columns(gpu_count=pl.when(most > 0).then(most - pl.col("spare_gpus").fill_null(0)))
        count = pl.col("centre").n_unique()
        centres = {"centre_count": count, "centre": pl.when(count == 1).then(pl.first("centre"))}
        centres = centres if typed["centre"].count() else {}
        usable = usable if centres else usable.drop_nulls("gpu_count")
        self.largest = usable.group_by("gpu", maintain_order=True).agg(pl.max("gpu_count"), **centres)
        figures = (*pools.TERMS, *pools.PAYMENTS, pools.IS_PRICED, pools.IS_AUTO, pools.SIZE, pools.TERM_DAYS)
        terms = self._of(typed, {each.name: each for each in figures})
        is_priced = terms[pools.PRICE.name].count() > 0
        typed = typed if centres else typed.drop("centre")
        return typed.with_columns(*self._worked_out, *(terms if is_priced else ())), filled

    def _of_ramps(self, typed: pl.DataFrame, steps: pl.DataFrame, changes: Sequence[Change]) -> pl.DataFrame:
        """Each part of a ramp is checked, changed and priced as a pool of its own. Gives the sums for each ramp."""
        for where in steps.filter(pl.col("available_from").str.contains(r"^\d{4}-"), self.start_date is None)["where"]:
            raise self.document.error("A date needs a start to count from. Give a start_date, or write a day.", where)
        whole = self._of(typed, {"months": pools.MONTHS, "rate": pools.CONTRACT_RATE})
        of_prices = [name for name in (*ramps.OF_PRICES, "currency") if name in typed.columns]
        firsts = typed.hstack(whole).with_columns(
            where=self.places,
            start=pl.Series(map(self._day, typed["available_from"]), dtype=pl.Float64),
            currency=pl.coalesce(*of_prices, pl.lit(self.currencies.own)),
        )
        steps = steps.with_columns(
            self.currencies.code(pl.col("currency")),
            start=pl.Series(map(self._day, steps["available_from"]), dtype=pl.Float64),
        )
        firsts = firsts.drop(ramps.OF_PRICES, strict=False).with_columns(end=pl.col("start") + pl.col("days"))
        rows = ramps.segments_of(firsts, steps.with_row_index(), self.document)
        rows = rows.with_columns(start_date=pl.col("start") + pl.lit(self.start_date, pl.Float64))
        reader = replace(self, places=rows["where"], document=replace(self.document, problems=[], notes=[]))
        reader.start_date, reader._worked_out = self.start_date, rows.select("name")
        reader._check(rows)
        for change in (each for each in changes if each.pool in (None, *rows["name"])):
            rows = reader._changed(rows, change)
        changed, has_price = rows.filter("is_step").sort("index"), steps.select(ramps.HAS_PRICE).to_series()
        prices = (pl.when(has_price).then(changed[name]).alias(name) for name in pools.PRICES)
        currency = pl.when(has_price, changed["currency"] != self.currencies.own).then(changed["currency"])
        self.steps = self.steps.with_columns(*prices, currency=currency)
        wanted = {
            "gpus": pools.SIZE,
            "rent": pools.RENT,
            "part": pools.MONTHS,
            "by_month": pools.IS_RENTED_BY_MONTH > 0,
        }
        return ramps.sums_of(rows.hstack(reader._of(rows, wanted)))

    def _day(self, moment: str | None) -> float:
        """schedule/read_pools.py refuses a date with no start to count from."""
        start = None if self.start_date is None else DAY_ZERO + datetime.timedelta(days=self.start_date)
        return day_of(moment or "0", start) or 0.0

    def _of(self, typed: pl.DataFrame, wanted: Mapping[str, Node]) -> pl.DataFrame:
        facts = {START_DATE.name: self.start_date, FILE_CURRENCY.name: self.currencies.own}
        program = Program(typed.columns, facts, {**self.tables, "pools": self._worked_out})
        return Calculation(program, wanted).add_to(typed).select(list(wanted))

    def _check(self, typed: pl.DataFrame) -> None:
        rules = {str(at): holds for at, (holds, _) in enumerate(ERRORS)}
        caution = when(pools.USES_PRICE_BOOK, pools.from_price_book("caution", Type.TEXT))
        found = self._of(
            typed, rules | {"caution": caution, "provider": pools.PROVIDER, "price": pools.PRICE / pools.LISTED_RATE}
        )
        for at, (_, message) in enumerate(ERRORS):
            for where in self.places.filter(found[str(at)]):
                raise self.document.error(message, where)
        for row in found.with_columns(where=self.places).drop_nulls("caution").iter_rows(named=True):
            price = show(row["price"], Display.RATE)
            self._warn(f"{row['provider']}'s price of ${price} {row['caution']}", row["where"], pools.PROVIDER.name)

    def _warn(self, message: str, where: str, field: str) -> None:
        self.document.problems.append(problem("warning", message, where=where, field=field, count=0))

    def _changed(self, typed: pl.DataFrame, change: Change) -> pl.DataFrame:
        name = change.field.name
        rows = typed["name"].is_not_null() if change.pool is None else typed["name"] == change.pool
        if name != PRICE_PER_GPU_HOUR.name:
            if not (change.pool or name in pools.PRICES):
                return typed
            rate = self._of(typed, {"rate": rate_in_table(change.field)})["rate"]
            changed = (change.applied_to(pl.col(name) * rate) / rate).round_sig_figs(14)
            return self._with_amounts(typed, change, change.field, typed.select(changed).to_series(), rows)
        wanted = {f"{at}.{way.name}": node for way, pair in OF_POOL.items() for at, node in enumerate(pair)}
        found = self._of(typed, wanted)
        is_rented = ramps.HAS_PRICE | pl.col("provider").is_not_null()
        if change.pool and typed.filter(rows, is_rented).is_empty():
            raise InputError(f"{change.text}: The pool {change.pool} is not rented at a price. Give it one with =.")
        for way in (each for each in OF_POOL if change.pool is None or each.name in pools.PRICES):
            changed = change.applied_to(pl.col(f"0.{way.name}")) * pl.col(f"1.{way.name}")
            typed = self._with_amounts(typed, change, way, found.select(changed.round_sig_figs(14)).to_series(), rows)
        if owned := ", ".join(typed.filter(rows).drop_nulls(pools.PURCHASE_COST.name)["name"]):
            self.document.notes.append(f"{change.text} leaves the cost of an owned pool as it is: {owned}.")
        return typed

    def _with_amounts(
        self, typed: pl.DataFrame, change: Change, way: Number, amounts: pl.Series, rows: pl.Series
    ) -> pl.DataFrame:
        for where in self.places.filter(rows & ~amounts.is_between(way.low, way.high)):
            raise self.document.error(f"With {change.text}, {way.name} is not {way.accepts}.", where)
        return typed.with_columns(amounts.zip_with(rows, typed[way.name]).alias(way.name))


def with_first_start(
    typed: pl.DataFrame, line_starts: Iterable[float], counts_days: bool
) -> tuple[pl.DataFrame, float | None]:
    """The pools, and the first date on which a line or a pool starts. A pool with a later start arrives on that date.

    counts_days: a row gives days from the start, so no line may move the start that its pools state.
    """
    if typed.is_empty():
        return typed, min(line_starts, default=None)
    stated, arrival = pl.col("start_date").fill_null(pl.col("start_date").min()), pl.col("available_from")
    arrives = (arrival.str.to_date("%Y-%m-%d", strict=False) - DAY_ZERO).dt.total_days().cast(pl.Float64)
    is_fixed = typed["start_date"].count() and (counts_days or typed.select(arrives.count() < arrival.count()).item())
    firsts = [] if is_fixed else list(line_starts)
    of_pools = typed.select(pl.coalesce(stated, arrives)).to_series()
    # A pool with no date starts with the plan, which another pool's later arrival does not date.
    first = min([*firsts, *(of_pools.drop_nulls() if firsts or not of_pools.has_nulls() else ())], default=None)
    is_later = stated > pl.lit(first, pl.Float64)
    if typed.select(is_later.any()).item():
        later = pl.when(is_later).then(as_date(stated).cast(pl.String))
        typed = typed.with_columns(arrival.fill_null(later), start_date=pl.lit(None, pl.Float64))
    return typed, first
