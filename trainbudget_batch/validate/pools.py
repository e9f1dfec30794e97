"""Works out each pool's size, term and price, and keeps default prices out of the scenarios in a priced pool."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Type, when
from trainbudget_batch.load.document import Document
from trainbudget_batch.model import pools
from trainbudget_batch.model.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.costs import IN_PRICED_POOL, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.deadlines import POOL_FIRST_DAY
from trainbudget_batch.model.display import DAY_ZERO, Display, show
from trainbudget_batch.model.moments import day_of
from trainbudget_batch.model.months import START_DATE
from trainbudget_batch.model.pool_rules import ERRORS
from trainbudget_batch.model.price_changes import OF_POOL
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.overrides import Change
from trainbudget_batch.validate.parts import ListedPart, Part
from trainbudget_batch.validate.relative import as_one_table
from trainbudget_batch.validate.settings import Settings
from trainbudget_batch.validate.values import blank_cells, overlay


@dataclass
class PoolReader:
    places: pl.Series
    settings: Settings
    tables: Tables
    document: Document

    def read(self, typed: pl.DataFrame, changes: Sequence[Change]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The table that formulas look up, and the rows with gpu_count and days filled in."""
        stated = self.settings.start_date
        self.start_date: float | None = next(iter(typed["start_date"].drop_nulls()), stated)
        if stated not in (None, self.start_date):
            message = "The file's start_date is not that of its pools, and all share one start. Keep one of them."
            raise self.document.error(message, self.settings.places["start_date"])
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
        for change in changes:
            typed = self._changed(typed, change)
        sizes = self._of(typed, {"gpu_count": pools.SIZE, "days": pools.TERM_DAYS})
        filled = typed.with_columns(sizes)
        terms = self._of(
            typed,
            {each.name: each for each in (*pools.TERMS, *pools.PAYMENTS, pools.IS_PRICED, pools.SIZE, pools.TERM_DAYS)},
        )
        is_priced = terms[pools.PRICE.name].count() > 0
        return typed.with_columns(*self._worked_out, *(terms if is_priced else ())), filled

    def _day(self, moment: str | None) -> float:
        """schedule/read_pools.py refuses a date with no start to count from."""
        start = None if self.start_date is None else DAY_ZERO + datetime.timedelta(days=self.start_date)
        return day_of(moment or "0", start) or 0.0

    def _of(self, typed: pl.DataFrame, wanted: Mapping[str, Node]) -> pl.DataFrame:
        program = Program(typed.columns, {START_DATE.name: self.start_date}, {**self.tables, "pools": self._worked_out})
        return Calculation(program, wanted).add_to(typed).select(list(wanted))

    def _check(self, typed: pl.DataFrame) -> None:
        rules = {str(at): holds for at, (holds, _) in enumerate(ERRORS)}
        caution = when(pools.USES_PRICE_BOOK, pools.from_price_book("caution", Type.TEXT))
        found = self._of(typed, rules | {"caution": caution, "provider": pools.PROVIDER, "price": pools.PRICE})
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
        if name != PRICE_PER_GPU_HOUR.name:
            return typed.with_columns(change.applied_to(pl.col(name))) if name in pools.PRICES else typed
        wanted = {f"{at}.{way.name}": node for way, pair in OF_POOL.items() for at, node in enumerate(pair)}
        found = self._of(typed, wanted)
        for way in OF_POOL:
            changed = change.applied_to(pl.col(f"0.{way.name}")) * pl.col(f"1.{way.name}")
            prices = found.select(changed.round_sig_figs(14).alias(way.name)).to_series()
            for where in self.places.filter(~prices.is_between(way.low, way.high)):
                raise self.document.error(f"With {change.text}, {way.name} is not {way.accepts}.", where)
            typed = typed.with_columns(prices)
        if owned := ", ".join(typed.drop_nulls(pools.PURCHASE_COST.name)["name"]):
            self.document.notes.append(f"{change.text} leaves the cost of an owned pool as it is: {owned}.")
        return typed


def largest_pools(filled: pl.DataFrame) -> pl.DataFrame:
    usable = pl.col("gpu_count") - pl.col("spare_gpus").fill_null(0)
    return filled.group_by("gpu", maintain_order=True).agg(usable.max())


def without_default_prices(parts: list[Part], unchecked: Checked) -> list[Part]:
    """The defaults are taken out of the cells, so that a written workbook does not show them as the rows' own."""
    grid, program = unchecked.grid, unchecked.program
    axes = grid.axes_under(program.leaves(IN_PRICED_POOL))
    scanned = grid.scan(program, {"inside": IN_PRICED_POOL}, axes)
    inside = pl.concat(chunk["inside"] for _, chunk in scanned)
    varying = [at for at in axes if parts[at].size > 1] if not inside.all() else []
    taken = {
        field: (part, part.defaulted[field])
        for field in SET_BY_PRICED_POOL
        for part in parts
        if inside.any() and isinstance(part, ListedPart) and field in part.defaulted and field in part.cells
    }
    target = parts[varying[0]] if len(varying) == 1 else None
    movable = {f for f, (part, mask) in taken.items() if mask.all() and not part.cells[f]["text"].has_nulls()}
    if varying and not all(part is target or (field in movable and target) for field, (part, _) in taken.items()):
        target = as_one_table(
            parts, unchecked, "Which rows are in a priced pool, and take no default price, follows from several axes"
        )
        positions = positions_from(0, grid.size)
        taken = {field: (target, target.defaulted[field]) for field in taken}
        parts, inside = [target], unchecked.rows(positions, {"inside": IN_PRICED_POOL})["inside"]
    for field, (part, is_default) in taken.items():
        cells = part.cells.pop(field)
        part.defaulted.pop(field, None)
        if isinstance(target, ListedPart) and part is not target:
            part, cells, is_default = target, cells[[0] * target.size], pl.Series([True] * target.size)
        kept = overlay(cells, blank_cells(cells), is_default & inside if varying else is_default)
        if kept["text"].count():
            part.cells[field], part.defaulted[field] = kept, is_default & kept["text"].is_not_null()
    return parts
