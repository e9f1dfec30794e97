"""A file's title, kind and currency."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.headers import Vocabulary
from trainbudget_batch.model.spelling import CURRENCY_WORDS, DOLLAR, DOLLAR_CURRENCIES, compact
from trainbudget_batch.model.tables import CURRENCY, KIND, SETTINGS
from trainbudget_batch.model.written import is_written_table
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.binding import BoundTable, Headers
from trainbudget_batch.validate.parts import ListedPart
from trainbudget_batch.validate.tables import read_records
from trainbudget_batch.validate.values import CellReader

ASSUMABLE = ("gpu", "mfu_percent")


@dataclass(frozen=True)
class Settings:
    title: str
    stated_kind: str | None
    currency: str
    assume: tuple[str, ...]
    cautions: list[pl.DataFrame]


def read_settings(document: Document, reader: CellReader, kind: str | None) -> Settings:
    """After all other cells, since the prices may name the currency."""
    if kind is not None and kind not in KIND.choices:
        raise InputError(f"--kind {kind}: Write one of {KIND.accepts}.")
    bound = Headers(Vocabulary(SETTINGS)).bind(document.settings, document) if document.settings else None
    stated = next(read_records(bound, SETTINGS, reader, document).iter_rows(named=True), {})
    assume = tuple(re.findall(r"\w+", stated.get("assume") or ""))
    if set(assume) - set(ASSUMABLE):
        raise document.error(
            f"assume lists {', '.join(assume)}. Only {' and '.join(ASSUMABLE)} can be assumed.", stated["where"]
        )
    return Settings(
        title=stated.get("title") or Path(document.name).stem,
        stated_kind=kind or stated.get("kind"),
        currency=_currency(stated.get("currency"), reader.currencies, document),
        assume=assume,
        cautions=[
            problem("warning", line, where=stated["where"])
            for line in (stated.get("caution") or "").splitlines()
            if line.strip()
        ],
    )


def read_currency_column(bound: BoundTable, part: ListedPart, reader: CellReader) -> None:
    """A column headed Currency says what the prices beside it are in."""
    for header, column in bound.labels.items():
        if compact(header) == CURRENCY.name:
            for text in column.cells["text"].drop_nulls().unique(maintain_order=True).head(2):
                reader.currencies.setdefault(CURRENCY_WORDS.get(text.lower(), text), f"{header} at {column.where}")
            if is_written_table(each.header for each in bound.table.columns) and header == CURRENCY.name:
                del part.labels[header]


def _currency(stated: str | None, seen: dict[str, str], document: Document) -> str:
    named = ({CURRENCY_WORDS.get(stated.lower(), stated): "the file's settings"} if stated else {}) | seen
    if DOLLAR in named and set(named) & DOLLAR_CURRENCIES:
        del named[DOLLAR]
    if len(named) > 1:
        found = " and ".join(f"{currency} ({where})" for currency, where in named.items())
        raise document.error(f"The file mixes currencies: {found}. Nothing is converted, so give all prices in one.")
    currency = next(iter(named), DOLLAR)
    return "USD" if currency == DOLLAR else currency
