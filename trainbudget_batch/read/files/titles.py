"""Reads what a title or a footnote says about a table's amounts."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import CURRENCY
from trainbudget_batch.model.spelling import CURRENCY_WORDS, DOLLAR, SIGN, SIGNS, spell
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.layout import TableLayout

_MONEY = "|".join([SIGN, *(word for word in CURRENCY_WORDS if len(word) == 3)])
_SCALE = (
    rf"(?i)(\bin|\(|{_MONEY})\W*(thousands?|millions?|000s?|mio|tsd)\b|({_MONEY}|\() ?[km]\b|\bin [km]\W*$"
    rf"|(^|\D |\(|\b20\d\d )[kmt]([{SIGNS}]|({_MONEY})\b)|\bk(€|\$|eur)"
)
_CURRENCY = rf"({SIGN}|[a-z]{{3}}\b|euros\b)"
_CURRENCY_OF_TITLE = rf"(?i)(?:\(|\bin ){_CURRENCY}(?:\D|$)|(?:^currency\W+|\b\d{{4}}[ ,–-]+){_CURRENCY}$"


def with_unit_of_title(table: Table, layout: TableLayout, document: Document) -> Table:
    """A title such as Budget (EUR) gives the amounts their currency. A scale may not be for all, so it is refused."""
    sheet, fields = layout.sheet, {column.header: layout.field_of(column.header) for column in table.columns}
    if not (money := {header: field for header, field in fields.items() if field and field.currency}):
        return table
    # A title or a footnote stands in a row of the sheet that has none of the table's cells, and no figure.
    row, text = pl.col("column" if sheet.is_sideways else "row"), pl.col("text")
    own = pl.concat(column.cells["row"] for column in table.columns[: None if sheet.is_sideways else 1])
    is_header = pl.col("row").is_between(layout.header_row, layout.last_header_row) & (not sheet.is_sideways)
    outside = sheet.cells.filter(~row.is_in(own.implode()), ~is_header, ~text.is_in([*fields]))
    outside = outside.filter(
        ~text.str.contains(r"^\W?[1-9]\S*$").any().over(row), ~text.str.contains("(?i)token|param")
    )
    for header in (each for each in money if money[each].display is Display.MONEY and not re.search(_SCALE, each)):
        for cell in outside.filter(text.str.contains(_SCALE)).to_dicts():
            fix = f"Give the unit in each header instead, as in {header} (thousands), or take these words out."
            message = f'"{cell["text"][:60]}" may scale the amounts under {header}. {fix}'
            raise document.error(message, sheet.where(cell["row"], cell["column"]))
    named = outside.filter(row < pl.lit(own).min())["text"]
    named = pl.concat([named.str.extract(_CURRENCY_OF_TITLE, group) for group in (1, 2)]).drop_nulls()
    codes = {spell(each)[1] for each in named} - {None, DOLLAR}
    if len(codes) != 1 or CURRENCY in fields.values():
        return table
    headers = {header: f"{header} ({code})" for code in codes for header in money if not spell(header)[1]}
    headers = {old: new for old, new in headers.items() if layout.field_of(new) is money[old]}
    return replace(
        table, columns=[replace(each, header=headers.get(each.header, each.header)) for each in table.columns]
    )
