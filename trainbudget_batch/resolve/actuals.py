"""Makes one table of what was paid, from the file's own and from --actuals, and says whose each row is."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.columns import rows_by_name
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import smaller
from trainbudget_batch.model.display import DAY_ZERO, as_date, counted, first_few
from trainbudget_batch.model.money.costs import PRICE
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACTUALS
from trainbudget_batch.model.time.months import START_DATE, day_of
from trainbudget_batch.model.work.allocation import CHARGES
from trainbudget_batch.model.work.allocation import team_key as plain
from trainbudget_batch.model.work.progress import SPENT_COST
from trainbudget_batch.model.work.workload import FIXED_COST, MONTHLY_COST
from trainbudget_batch.problems import problem
from trainbudget_batch.read.bills import BillReader, claims_of, scan_bill, ways_to_claim
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.lone_table import read_lone_table
from trainbudget_batch.read.files.document import Document, Source, file_error
from trainbudget_batch.read.files.headers import is_slip

_DATE, _UNTIL, _AMOUNT, _BILLED_IN = map(pl.col, ("date", "until", "amount", "focus_billing_start"))
_MONEY = ("amount", "focus_billed_cost")
_COLUMNS = {each.name: DTYPES[each.type] for each in ACTUALS.columns} | {"where": pl.String()}
_SUMMED = "Sum of the month"
_RATE_OF_LINE = reduce(smaller, (each.rate for each in (FIXED_COST, MONTHLY_COST, *PRICE.ways)))
_LEAST_LIKE_RATE = 0.2
IS_CHARGE = _BILLED_IN.is_not_null()
IS_CASH_ALONE = (_AMOUNT == 0) & (pl.col("focus_billed_cost").fill_null(0) != 0) & (_UNTIL > _DATE)
"""A purchase for the time ahead, whose use is charged in other rows."""
IS_WHOLE_MONTH = IS_CHARGE & (_UNTIL - _DATE >= 27)
_FAULTS = {
    "This row has no date. Give the day or the month that it pays for.": _DATE.is_null(),
    "This row has no amount. Give one, or 0.": _AMOUNT.is_null(),
    "This row is named like a total. Take it out.": pl.col("line").str.contains(r"(?i)^(grand |sub.?)?totals?$"),
    "until is before the date. Date the invoice in the month that it pays for.": _UNTIL < _DATE,
    "until is over ten years after the date. Correct one of the two.": _UNTIL > _DATE + 3_660,
}


def month_start(date: pl.Expr, later: int = 0) -> pl.Expr:
    return date + (as_date(date).dt.month_start().dt.offset_by(f"{later}mo") - as_date(date)).dt.total_days()


def refuse(rows: pl.DataFrame, message: str) -> None:
    """At the place of the first of these rows, if there is one. Its columns fill in the message."""
    for row in rows.head(1).to_dicts():
        raise file_error(row["file"], message.format_map(row), row["where"])


@dataclass(frozen=True)
class Actuals:
    table: pl.DataFrame
    """The file's table `actuals`, which outputs keep so that they are input again."""
    rows: pl.DataFrame
    """Its columns, with each row's `rate` of exchange, its `file` and `where`, and the `key` of its line or `pool`.
    Its `table_row` is the row of `table` that holds it, alone or in a sum."""
    names: pl.DataFrame
    """The `position` of each scenario under each `key` that names it."""

    @property
    def first_day(self) -> float:
        return float(self.rows.select(month_start(_DATE.min())).item())

    @property
    def next_day(self) -> float:
        """The day after the month of the last invoice, or the end of a bill's last charge."""
        # A purchase for the year ahead does not say that the year has passed.
        billed_to = month_start(pl.max_horizontal(_DATE, _BILLED_IN).filter(IS_CHARGE).max(), 1)
        of_bills = (_UNTIL.filter(IS_CHARGE, ~IS_CASH_ALONE).max() + 1).clip(upper_bound=billed_to).fill_null(billed_to)
        of_invoices = month_start(_DATE.filter(~IS_CHARGE).max(), 1)
        return float(self.rows.select(pl.max_horizontal(of_invoices, of_bills)).item())


class ActualsReader:
    def __init__(self, checked: Checked, pools: pl.DataFrame, currencies: Currencies, document: Document) -> None:
        if checked.grid.size > limits.DOCUMENT_SCENARIOS:
            raise document.error(f"That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios with actuals.")
        self._pools, self._currencies, self._document = pools, currencies, document
        self._start: Any = checked.program.constants[START_DATE.name]
        lines = checked.all_rows({CHARGES.name: CHARGES, "spent": SPENT_COST.own, "rate_of_line": _RATE_OF_LINE})
        named = [(line, at) for line, rows in rows_by_name(lines["name"]).items() for at in rows]
        names, rows = pl.DataFrame(named, {"line": pl.String, "at": pl.UInt32}, orient="row")
        self._lines = lines[rows].with_columns(names, key=_keys(names))
        """Each scenario under each name that stands for it, which is its `line`."""

    def read(self, own: pl.DataFrame, sources: Sequence[Source], as_of: str | None) -> Actuals | None:
        bills = {source: bill for source in sources if (bill := scan_bill(source)) is not None}
        invoices = [self._invoices(source) for source in sources if source not in bills]
        given = pl.concat([self._checked(own.clear(), ""), *invoices, *self._charges(bills)])
        kept = self._kept_beside(self._checked(own, self._document.name), given)
        rows = pl.concat([self._once_each([kept, *invoices]), given.filter(IS_CHARGE) if bills else given.clear()])
        if rows.is_empty():
            self._document.problems += [problem("warning", "It has no row.", where=each.name) for each in sources]
            return None
        rows = self._with_owners(rows)
        self._refuse_less_than_spent(rows)
        self._refuse_unclear_currency(rows)
        start = self._start or rows.select(month_start(_DATE.min())).item()
        today = day_of(as_of, DAY_ZERO + datetime.timedelta(days=start)) if as_of else None
        table = _to_keep(rows, _DATE > start + (math.inf if today is None else today))
        places = table.select("rows").with_row_index("table_row").explode("rows").sort("rows")["table_row"]
        return Actuals(table.drop("rows"), rows.with_columns(places), self._lines.select("position", "key"))

    def _invoices(self, source: Source) -> pl.DataFrame:
        if source.size > limits.INVOICE_BYTES:
            raise source.error(f"That is over the limit of {limits.INVOICE_BYTES >> 20} MB. Sum it by line and month.")
        if (rows := read_lone_table(source, ACTUALS, self._document)) is None:
            raise source.error(
                "This is neither a cloud's FOCUS export, nor invoices with a Date and an Amount in each row."
            )
        return self._checked(rows, source.name)

    def _checked(self, rows: pl.DataFrame, file: str) -> pl.DataFrame:
        rows = pl.concat([pl.DataFrame(schema=_COLUMNS), rows], how="diagonal").with_columns(file=pl.lit(file))
        for message, holds in _FAULTS.items():
            refuse(rows.filter(holds), message)
        if rows["line"].n_unique() > 2 and (rows["amount"] < 0).all():
            raise file_error(file, "Every amount is negative, and so a refund. Give what was paid as positive amounts.")
        rates = self._currencies.rates_of(rows["currency"], rows["where"], file)
        code = pl.when(bool(self._currencies.rates)).then(self._currencies.code(pl.col("currency")))
        return rows.with_columns(code, rate=rates, key=_keys(rows["line"]))

    def _charges(self, bills: dict[Source, pl.LazyFrame]) -> list[pl.DataFrame]:
        if not bills:
            return []
        lines = self._lines.filter(pl.col("charges").n_unique().over("line") == 1)
        length = pl.col("line").str.len_chars()
        lines = lines.filter(pl.col("charges").is_null() | (length == length.min().over("position")))
        owners = [(line, charges, False) for line, charges in lines.select("line", "charges").unique().rows()]
        owners += [(row["name"], row.get("charges"), True) for row in self._pools.to_dicts()]
        reader = BillReader([c for each in sorted(owners, key=str) for c in claims_of(*each)], [*bills.values()])
        sums = [self._checked(reader.read(*each), each[0].name) for each in bills.items()]
        if any(each.height for each in sums) and not any(each["line"].count() for each in sums):
            source, bill = next(iter(bills.items()))
            message = "No row of this bill is a line's or a pool's. Give each its charges, such as one of these:"
            raise source.error(message + ways_to_claim(bill))
        self._note_repeats(reader.repeats)
        return sums

    def _note_repeats(self, count: int) -> None:
        self._document.notes += [f"What two files share counts once: {counted(count, 'row')}."] if count else []

    def _kept_beside(self, own: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
        """The sums in a written file cannot be matched row by row, so each gives way to new rows for its month."""
        of_account = pl.format("{} {}", _BILLED_IN, pl.col("invoice").fill_null(""))
        month = of_account.fill_null(pl.format("{} of {}", month_start(_DATE), pl.col("key").fill_null("")))
        size = _AMOUNT.abs().sum().over("month")
        own, given = (each.with_columns(month=month) for each in (own, given))
        is_sum = IS_CHARGE | pl.col("invoice").eq_missing(_SUMMED)
        gives_way = is_sum & pl.col("month").is_in(given["month"].implode())
        both = own.filter(gives_way).with_columns(had=size).join(given.select("month", has=size).unique(), on="month")
        message = (
            "This month's rows come to {had:,.2f}, and --actuals would put {has:,.2f} in their place. Give every file "
            "for that month, or delete its rows here."
        )
        refuse(both.filter(pl.col("has") < 0.95 * pl.col("had")), message)
        return own.filter(~gives_way).drop("month")

    def _once_each(self, files: list[pl.DataFrame]) -> pl.DataFrame:
        """Two equal rows in one file are two invoices. A column that a file leaves blank tells no rows apart."""
        optional = ("key", "until", "invoice", "vendor", "team")
        key = ["date", "amount", "rate", *(c for c in optional if all(f[c].count() for f in files if f.height))]
        rows = pl.concat(each.with_columns(copy=pl.int_range(pl.len()).over(key)) for each in files)
        once = rows.unique([*key, "copy"], keep="first", maintain_order=True).drop("copy")
        self._note_repeats(rows.height - once.height)
        same = ["invoice", "key", "date"]
        is_changed = (pl.col("file").n_unique().over(same) > 1) & pl.col("invoice").ne(_SUMMED) & ~IS_CHARGE
        message = "Another file has invoice {invoice} with another amount. Take one of the two out."
        refuse(once.filter(is_changed).tail(1), message)
        return once

    def _refuse_less_than_spent(self, rows: pl.DataFrame) -> None:
        """Invoices take the place of a typed spent_cost, so with some of them missing it would fall."""
        own = rows.filter(pl.col("pool").is_null()).join(self._lines.drop_nulls("spent"), "key", maintain_order="left")
        own = own.with_columns(paid=(_AMOUNT * pl.col("rate")).sum().over("position"))
        message = (
            "{name} has spent_cost {spent:,.2f}, but its invoices come to only {paid:,.2f}. Add the invoices that it "
            "lacks, or take spent_cost out."
        )
        # A typed amount is often rounded.
        refuse(own.filter(pl.col("paid").abs() < 0.99 * pl.col("spent").abs()), message)

    def _refuse_unclear_currency(self, rows: pl.DataFrame) -> None:
        """An invoice is in the file's currency unless it says otherwise, but yen read as dollars multiply a cost."""
        unlike = [code for code, rate in self._currencies.rates.items() if rate < _LEAST_LIKE_RATE]
        pools = self._pools.filter(pl.any_horizontal(False, pl.col("^.*currency$").is_in(unlike)))["name"].implode()
        lines = self._lines.filter(pl.col("rate_of_line") < _LEAST_LIKE_RATE)["key"].implode()
        is_unclear = pl.col("currency").is_null() & (pl.col("pool").is_in(pools) | pl.col("key").is_in(lines))
        refuse(rows.filter(is_unclear), "{line} is priced in another currency than the file's. Give this its Currency.")

    def _with_owners(self, rows: pl.DataFrame) -> pl.DataFrame:
        pools = {plain(name): name for name in self._pools["name"]}
        known = dict(self._lines.select("key", "line").rows()) | pools
        by_letters = {compact(name) or name: name for name in known.values()}
        others = rows.filter(~pl.col("key").is_in(list(known))).unique("key", keep="first", maintain_order=True)
        message = "No line or pool is named {line}. Did you mean {meant}? If it is unplanned, name it otherwise."
        for key in others["key"]:
            meant = by_letters.get(compact(key)) or next((known[each] for each in known if is_slip(key, each)), None)
            if meant:
                refuse(others.filter(key=key).with_columns(meant=pl.lit(meant)), message)
        if others.height:
            names = first_few(others["line"])
            self._document.notes.append(f"Paid, and counted as unplanned since no line has the name: {names}.")
        if not rows["key"].is_in(list(known)).any():
            message = "No invoice names a line or a pool, so all come on top of the plan. Name each under Line."
            self._document.warn(message, "actuals")
        return rows.with_columns(pool=pl.col("key").replace_strict(pools, default=None, return_dtype=pl.String))


def _keys(names: pl.Series) -> pl.Series:
    return names.replace({name: plain(name) for name in names.drop_nulls().unique()})


def _to_keep(rows: pl.DataFrame, is_later: pl.Expr) -> pl.DataFrame:
    """A bill's charges are summed by line and month, and so are invoices if they are many.

    The column `rows` lists those that each row stands for. What `is_later` than the as-of day is summed apart.
    """
    is_summed = IS_CHARGE | ((~IS_CHARGE).sum() > limits.LISTED_INVOICES)
    table = rows.select(each.name for each in ACTUALS.columns).with_row_index("rows")
    within = (month_start(_UNTIL) == month_start(_DATE)) & ~IS_CASH_ALONE & ~IS_WHOLE_MONTH
    summed = table.filter(is_summed).with_columns(
        pl.when(IS_CHARGE).then("vendor"),
        pl.when(IS_CHARGE).then("invoice").otherwise(pl.lit(_SUMMED)),
        is_later=is_later,
        first=pl.when(within.fill_null(True)).then(month_start(_DATE)).otherwise(_DATE),
        last=pl.when(within, _UNTIL.is_not_null()).then(0).otherwise(_UNTIL),
    )
    money = pl.when(pl.col(_MONEY).count() > 0).then(pl.col(_MONEY).sum().round_sig_figs(15))
    groups = summed.group_by(pl.exclude("rows", "date", "until", *_MONEY), maintain_order=True)
    sums = groups.agg("rows", _DATE.min(), _UNTIL.max(), money).select(table.columns).sort("date", "line", "vendor")
    return pl.concat([table.filter(~is_summed).with_columns(pl.concat_list("rows")), sums])
