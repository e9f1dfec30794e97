"""Finds the currency of each amount and of the file. Formulas convert the amounts, so that a rate stays an input."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.model.fields import CURRENCY, Input
from trainbudget_batch.model.spelling import DOLLAR, DOLLAR_CURRENCIES, SHARED_SIGNS, YEN, suits_currency
from trainbudget_batch.read.fields.binding import BoundTable
from trainbudget_batch.read.fields.values import CellReader, Cells
from trainbudget_batch.read.files.cells import PLACE, place_names
from trainbudget_batch.read.files.document import Document, file_error

_NAMED, _VALUE = pl.col("currency"), pl.col("value")
_WHICH_YEN = "¥ may be JPY or CNY. Set currency to one of them, give just that one a row in rates, or write the code."


def sample_of(field: Input, cells: pl.DataFrame, is_of_table: bool = False) -> pl.DataFrame:
    """The first amount in each currency, and the first that names none.

    is_of_table: a header, or a column Currency with no blank, names the currency of them all.
    """
    firsts = cells.filter(_NAMED.is_not_null() | (_VALUE != 0)).filter(_NAMED.is_first_distinct())
    return firsts.select(*PLACE, _NAMED, field=pl.lit(field.name), is_of_table=is_of_table)


def with_currencies(cells: Cells, bound: BoundTable, reader: CellReader) -> Cells:
    """Gives each amount the `currency` of a column such as fixed_cost_currency, or else of its sign or header.

    In a row with no currency of its own, one sign also speaks for the bare amounts.
    """
    stated, document = cells.get(CURRENCY), reader.document
    of_row = pl.lit(None, pl.String) if stated is None else pl.lit(stated["value"])
    headed = {each.reading.currency for each in bound.columns if each.reading.currency}
    money = {field: read for field, read in cells.items() if field.currency}
    signs = [pl.lit(read["currency"].replace([*{*headed, DOLLAR}], None)) for read in money.values()]
    sign = pl.when(pl.min_horizontal(signs) == pl.max_horizontal(signs)).then(pl.coalesce(signs)) if signs else None
    is_of_row = pl.any_horizontal((_NAMED == each) & of_row.is_in(codes) for each, codes in SHARED_SIGNS.items())
    named = pl.when(is_of_row).then(of_row).otherwise(_NAMED).fill_null(pl.when(of_row.is_null()).then(sign))
    named = pl.when(_VALUE.is_not_null()).then(named)
    money = {field: read.with_columns(currency=named) for field, read in money.items()}
    if stated is not None:
        reader.amounts.append(sample_of(CURRENCY, stated.with_columns(currency="value", value=0), is_of_table=True))
        agrees = pl.when(_VALUE.is_not_null()).then(_NAMED.fill_null(of_row) == of_row)
        agreements = (each.select(agrees).to_series() for each in money.values())
        message = "The row's amounts or their headers name another currency than this. Keep one."
        refuse_cells(stated.filter(~pl.max_horizontal(agreements) if money else False), message, document)
    for amount, own in ((each, cells[each.currency]) for each in bound.vocabulary.fields if each.currency in cells):
        is_stray = pl.col("text").is_not_null() & (amount not in money or money[amount]["text"].is_null())
        message = f"This row has a currency for {amount.name}, and no {amount.name}. Give both, or neither."
        refuse_cells(own.filter(is_stray | pl.col("fault").is_not_null()), message, document)
        if amount in money:
            money[amount] = money[amount].with_columns(currency=pl.coalesce(own["value"], _NAMED))
    is_of_table = bool(headed) or (stated is not None and not stated["value"].has_nulls())
    for field, read in money.items():
        reader.amounts.append(sample_of(field, read.with_columns(_NAMED.fill_null(of_row)), is_of_table))
    return {field: read for field, read in (cells | money).items() if not field.currency_of}


def refuse_cells(cells: pl.DataFrame, message: str, document: Document) -> None:
    """Raises an error at the first of the cells, if there is one. Its own fault goes before the message."""
    if cells.height:
        raise document.error(cells["fault"][0] or message, place_names(cells[0])[0])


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
        every = [*of_rows, defaults, *shared]
        for cells in (each for each in every if CURRENCY in each):
            cells[CURRENCY] = cells[CURRENCY].with_columns(self.code(_VALUE))
        is_other = (_VALUE.fill_null(pl.col("text")) != self.own).any()
        is_foreign = [CURRENCY in each and each[CURRENCY].select(is_other).item() for each in every]
        usual = pl.lit(defaults[CURRENCY]["value"][0] if CURRENCY in defaults else self.own)
        for at, cells in enumerate(every):
            code = self.code(_NAMED)
            if not any(is_foreign):
                # --set for one row may put the file's own currency in the place of another.
                code = code if 0 < at < len(of_rows) and self.rates else code.replace(self.own, None)
                cells.pop(CURRENCY, None)
            elif at >= len(of_rows) and any(is_foreign[: len(of_rows)]):
                code = pl.coalesce(code, cells[CURRENCY]["value"] if CURRENCY in cells else usual, usual)
            for field in (each for each in cells if each.currency):
                cells[field] = cells[field].with_columns(currency=pl.when(_VALUE.is_not_null()).then(code))

    def settled_table(self, rows: pl.DataFrame, fields: Sequence[Input]) -> pl.DataFrame:
        """The same for a side table, whose currencies are columns."""
        of_row = self.code(_NAMED).fill_null(self.own)
        columns = [pl.when(of_row != self.own).then(of_row)]
        for field in fields:
            if amount := field.currency_of:
                code = self.code(pl.col(field.name))
                columns.append(pl.when(code != of_row, pl.col(amount.name).is_not_null()).then(code))
        found = rows.select(columns)
        return rows.with_columns(*found).drop(each.name for each in found if not each.count())


def read_currencies(
    stated: str | None, rates: pl.DataFrame, reader: CellReader, replaced: Collection[Input]
) -> Currencies:
    """`rates` has each row's `where`. `replaced` has the fields whose cells --set takes the place of."""
    document = reader.document
    seen = pl.concat([pl.DataFrame(schema={**PLACE, "currency": pl.String}), *reader.amounts], how="diagonal")
    named = seen.filter(_NAMED.is_first_distinct(), _NAMED.is_not_null())
    own = stated or (_implied(named, document) if rates.is_empty() else DOLLAR)
    own = "USD" if own == DOLLAR else own
    if not stated and named.height:
        _refuse_bare_beside_signs(seen.filter(~pl.col("field").is_in([field.name for field in replaced])), document)
    message = f"{own} is the file's currency, so its rate is 1. Set currency to that of the results."
    document.refuse(rates, (_NAMED == own) & (pl.col("rate") != 1), message)
    currencies = Currencies(own, dict(rates.select("currency", "rate").rows()))
    currencies.rates_of(named["currency"], place_names(named), document.name)
    return currencies


def _implied(named: pl.DataFrame, document: Document) -> str:
    """A file that names one currency throughout is in that one."""
    places: dict[str, str] = dict(zip(named["currency"], place_names(named), strict=True))
    codes = [code for code in places if places.keys().isdisjoint(SHARED_SIGNS.get(code, ()))]
    if len(codes) > 1:
        found = " and ".join(f"{code} ({where})" for code, where in places.items())
        raise document.error(
            f"The file mixes currencies: {found}. Set currency to that of the results, and give each other one a "
            "row in rates, as in {currency: EUR, rate: …}."
        )
    return codes[0] if codes and codes != [YEN] else DOLLAR


def _refuse_bare_beside_signs(seen: pl.DataFrame, document: Document) -> None:
    signed = seen.filter(~pl.col("is_of_table"), ~_NAMED.is_in([DOLLAR, "USD"]))
    # Invoices alone do not say what the currency of a budget's bare amounts is.
    only_invoices = seen.select((pl.col("field") == "amount").filter(_NAMED.is_not_null()).all()).item()
    for field, code in signed.select("field", "currency").rows():
        for where in place_names(seen.filter(_NAMED.is_null(), (pl.col("field") == field) | only_invoices)):
            message = (
                f"Another {field} is in {code}, and this one names no currency. Set the file's currency, as "
                f"in currency: USD or currency: {code}, and give any other one a row in rates."
            )
            raise document.error(message, where)
