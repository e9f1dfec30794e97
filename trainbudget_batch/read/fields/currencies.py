"""Finds the currency of each amount and of the file. Formulas convert the amounts, so that a rate stays an input."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from trainbudget_batch.model.fields import CURRENCY, Input
from trainbudget_batch.model.spelling import DOLLAR, DOLLAR_CURRENCIES, SHARED_SIGNS, YEN, suits_currency
from trainbudget_batch.read.fields.binding import BoundTable
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document, file_error

Cells = dict[Input, pl.DataFrame]
_NAMED = pl.col("currency")
_WHICH_YEN = "¥ may be JPY or CNY. Set currency to one of them, give just that one a row in rates, or write the code."


class Amounts(NamedTuple):
    """Cells of money that were read, each with the `currency` that it or its row names."""

    field: Input
    cells: pl.DataFrame
    is_of_table: bool = False
    """A header, or a column Currency with no blank, names the currency of them all."""


def with_currencies(cells: Cells, bound: BoundTable, document: Document) -> tuple[Cells, list[Amounts]]:
    """Gives each amount the `currency` of a column such as fixed_cost_currency, or else of its sign or header.

    In a row with no currency of its own, one sign also speaks for the bare amounts.
    """
    stated = cells.get(CURRENCY)
    of_row = pl.lit(None, pl.String) if stated is None else pl.lit(stated["value"])
    headed = [each.reading.currency for columns in bound.fields.values() for each in columns if each.reading.currency]
    money = {field: read for field, read in cells.items() if field.currency}
    signs = [pl.lit(read["currency"].replace([*{*headed, DOLLAR}], None)) for read in money.values()]
    sign = pl.when(pl.min_horizontal(signs) == pl.max_horizontal(signs)).then(pl.coalesce(signs)) if signs else None
    is_of_row = pl.any_horizontal((_NAMED == each) & of_row.is_in(codes) for each, codes in SHARED_SIGNS.items())
    named = pl.when(is_of_row).then(of_row).otherwise(_NAMED)
    named = pl.when(pl.col("value").is_not_null()).then(named.fill_null(pl.when(of_row.is_null()).then(sign)))
    money = {field: read.with_columns(currency=named) for field, read in money.items()}
    seen = []
    if stated is not None:
        _refuse_idle_currency(stated, list(money.values()), document)
        seen.append(Amounts(CURRENCY, stated.with_columns(currency="value"), is_of_table=True))
    for field, column in cells.items():
        if amount := next((each for each in bound.known if each.currency is field), None):
            is_stray = pl.col("text").is_not_null() & (amount not in money or money[amount]["text"].is_null())
            for bad in column.filter(is_stray | pl.col("fault").is_not_null()).head(1).iter_slices():
                message = f"This row has {field.name}, and no {amount.name}. Give both, or neither."
                raise document.error(bad["fault"][0] or message, place_names(bad)[0])
            if amount in money:
                money[amount] = money[amount].with_columns(currency=pl.coalesce(column["value"], _NAMED))
    is_of_table = bool(headed) or (stated is not None and not stated["value"].has_nulls())
    seen += [Amounts(field, read.with_columns(_NAMED.fill_null(of_row)), is_of_table) for field, read in money.items()]
    return {field: read for field, read in (cells | money).items() if not field.currency_of}, seen


def _refuse_idle_currency(of_row: pl.DataFrame, money: Sequence[pl.DataFrame], document: Document) -> None:
    """Where every amount of a row names another currency than the row, either could be the one that was meant."""
    agrees = [
        pl.when(read["value"].is_not_null()).then(
            pl.lit(read["currency"]).fill_null(of_row["value"]) == of_row["value"]
        )
        for read in money
    ]
    for bad in of_row.filter(~pl.max_horizontal(agrees)).head(1).iter_slices() if money else ():
        message = f"The currency is {bad['value'][0]}, but the row's amounts or their headers name another. Keep one."
        raise document.error(message, place_names(bad)[0])


def table_columns(field: Input, cells: pl.DataFrame, known: Collection[Input]) -> dict[str, pl.Series | pl.Expr]:
    """A side table's columns for these cells. An amount with no column for its own currency gives the row's."""
    found: dict[str, pl.Series | pl.Expr] = {field.name: cells["value"]}
    if field.keyword:
        found[field.name] = cells["value"].fill_null(cells["is_keyword"].replace_strict({True: 0.0}, default=None))
    if field.currency and field.currency in known:
        return found | {field.currency.name: cells["currency"]}
    return found | ({CURRENCY.name: pl.coalesce(cells["currency"], _NAMED)} if field.currency else {})


@dataclass(frozen=True)
class Currencies:
    own: str
    """The file's, and that of every result."""
    rates: Mapping[str, float]

    def code(self, named: pl.Expr) -> pl.Expr:
        """Puts a code in place of $, and of ¥ where the file's currency or its rates say which one that is."""
        dollar = self.own if self.own in DOLLAR_CURRENCIES else "USD"
        yens = [self.own] if suits_currency(YEN, self.own) else [c for c in self.rates if suits_currency(YEN, c)]
        return named.replace({DOLLAR: dollar, YEN: yens[0] if len(yens) == 1 else YEN})

    def rates_of(self, named: pl.Series, places: pl.Series, file: str) -> pl.Series:
        """What one unit of each is worth in the file's currency. A blank is the file's own."""
        codes = pl.select(self.code(pl.lit(named, pl.String)).fill_null(self.own)).to_series()
        rates = codes.replace_strict({**self.rates, self.own: 1.0}, default=None, return_dtype=pl.Float64)
        for at in rates.is_null().arg_true().head(1):
            message = (
                f"This is in {codes[at]} and the file's currency is {self.own}. No rate is assumed, so add the row "
                f"{{currency: {codes[at]}, rate: …}} to rates, with what 1 {codes[at]} is worth in {self.own}."
            )
            raise file_error(file, _WHICH_YEN if codes[at] == YEN else message, places[at])
        return rates

    def settle_cells(self, of_rows: Sequence[Cells], defaults: Cells, shared: Sequence[Cells]) -> None:
        """Keeps a currency only where it changes a figure, so that a file in one currency has no column for it.

        `shared` has the axes, and what is set for all rows. Like a default, those are not in one row's currency.
        """
        every, stated = [*of_rows, defaults, *shared], pl.col("value")
        for cells in (each for each in every if CURRENCY in each):
            cells[CURRENCY] = cells[CURRENCY].with_columns(self.code(stated))
        is_foreign = [
            CURRENCY in each and each[CURRENCY].select((stated.fill_null(pl.col("text")) != self.own).any()).item()
            for each in every
        ]
        usual = defaults[CURRENCY]["value"][0] if CURRENCY in defaults else self.own
        for at, cells in enumerate(every):
            code = self.code(_NAMED)
            if not any(is_foreign):
                code = code.replace(self.own, None)
                cells.pop(CURRENCY, None)
            elif at >= len(of_rows) and any(is_foreign[: len(of_rows)]):
                code = code.fill_null(cells[CURRENCY]["value"] if CURRENCY in cells else pl.lit(usual)).fill_null(
                    pl.lit(usual)
                )
            for field in (each for each in cells if each.currency):
                cells[field] = cells[field].with_columns(currency=pl.when(stated.is_not_null()).then(code))

    def settled_table(self, rows: pl.DataFrame, fields: Sequence[Input]) -> pl.DataFrame:
        """The same for a side table, whose currencies are columns."""
        of_row = self.code(_NAMED).fill_null(self.own)
        columns = [pl.when(of_row != self.own).then(of_row)]
        for field in (each for each in fields if each.currency_of):
            code = self.code(pl.col(field.name))
            columns.append(
                pl.when(code != of_row, pl.col(field.name.removesuffix("_currency")).is_not_null()).then(code)
            )
        found = rows.select(columns)
        return rows.with_columns(*found).drop(each.name for each in found if not each.count())


def read_currencies(
    stated: str | None, rates: pl.DataFrame, seen: Sequence[Amounts], replaced: Collection[Input], document: Document
) -> Currencies:
    """`rates` has each row's `where`. `replaced` has the fields whose cells --set takes the place of."""
    named = pl.concat([rates.select("currency", "where").clear(), *_first_of_each(seen)])
    own = stated or _implied(named, rates.is_empty(), document)
    own = "USD" if own == DOLLAR else own
    if not stated:
        _refuse_bare_beside_signs([each for each in seen if each.field not in replaced], document)
    currencies = Currencies(own, dict(rates.select("currency", "rate").rows()))
    for where in rates.filter(_NAMED == own, pl.col("rate") != 1)["where"]:
        message = f"{own} is the file's currency, so its rate is 1. Set currency to that of the results."
        raise document.error(message, where)
    currencies.rates_of(named["currency"], named["where"], document.name)
    return currencies


def _first_of_each(seen: Iterable[Amounts]) -> Iterator[pl.DataFrame]:
    for cells in (each.cells for each in seen if each.cells["currency"].count()):
        firsts = cells.filter(_NAMED.is_first_distinct(), _NAMED.is_not_null())
        yield firsts.select(_NAMED, where=place_names(firsts))


def _implied(named: pl.DataFrame, has_no_rates: bool, document: Document) -> str:
    """A file that names one currency throughout is in that one."""
    places = dict(named.unique("currency", keep="first", maintain_order=True).rows())
    others = [code for code in places if places.keys().isdisjoint(SHARED_SIGNS.get(code, ()))]
    if has_no_rates and len(others) > 1:
        found = " and ".join(f"{code} ({where})" for code, where in places.items())
        raise document.error(
            f"The file mixes currencies: {found}. Set currency to that of the results, and give each other one a "
            "row in rates, as in {currency: EUR, rate: …}."
        )
    return str(others[0]) if has_no_rates and others and others != [YEN] else DOLLAR


def _refuse_bare_beside_signs(seen: Sequence[Amounts], document: Document) -> None:
    signed = [each for each in seen if not each.is_of_table and each.cells["currency"].count()]
    for field, cells, _ in signed:
        for code in set(cells["currency"].drop_nulls()) - {DOLLAR, "USD"}:
            typed = pl.concat(each.cells for each in seen if each.field.name == field.name)
            for where in place_names(typed.filter(_NAMED.is_null(), pl.col("value") != 0).head(1)):
                message = (
                    f"Another {field.name} is in {code}, and this one names no currency. Set the file's currency, as "
                    f"in currency: USD or currency: {code}, and give any other one a row in rates."
                )
                raise document.error(message, where)
