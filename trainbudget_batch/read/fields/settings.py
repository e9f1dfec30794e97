"""A file's title, kind and currency."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.spelling import CURRENCY_WORDS, DOLLAR, DOLLAR_CURRENCIES, compact
from trainbudget_batch.model.tables import CAUTION, CURRENCY, KIND, NOT_THE_PLAN, SETTINGS
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.binding import BoundTable, Headers
from trainbudget_batch.read.fields.parts import ListedPart
from trainbudget_batch.read.fields.tables import read_records
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import Vocabulary
from trainbudget_batch.read.files.written import is_written_table


@dataclass(frozen=True)
class Settings:
    title: str
    stated_kind: str | None
    currency: str
    assume: tuple[str, ...]
    cautions: list[pl.DataFrame]
    start_date: float | None
    max_walltime_hours: float | None
    group_by: str | None
    compare_by: str | None
    accounts: list[str]
    places: dict[str, str]
    """Where each stated setting is."""
    reserves: list[str] | None
    """The fixed hours that are not scheduled, though they have a GPU count. None for all."""

    @property
    def partial_because(self) -> str | None:
        """The caution of an earlier output that holds less than its plan."""
        return next((text for each in self.cautions if (text := each["message"][0]).endswith(NOT_THE_PLAN)), None)


def read_settings(document: Document, reader: CellReader, kind: str | None, cautions: list[pl.DataFrame]) -> Settings:
    """After all other cells, since the prices may name the currency."""
    if kind is not None and kind not in KIND.choices:
        raise InputError(f"--kind {kind}: Write one of {KIND.accepts}.")
    bound = Headers(Vocabulary(SETTINGS)).bind(document.settings, document) if document.settings else None
    stated = next(read_records(bound, SETTINGS, reader, document).iter_rows(named=True), {})
    assume = tuple(re.findall(r"\w+", stated.get("assume") or ""))
    known = [each.name for each in INPUTS]
    for name in (name for name in assume if name not in known):
        raise document.error(f"assume lists {name}, which is no input.{offer_nearest(name, known)}", stated["where"])
    return Settings(
        title=stated.get("title") or Path(document.name).stem,
        stated_kind=kind or stated.get("kind"),
        currency=_currency(stated.get("currency"), reader.currencies, document),
        assume=assume,
        start_date=stated.get("start_date"),
        max_walltime_hours=stated.get("max_walltime_hours"),
        group_by=stated.get("group_by"),
        accounts=re.findall(r"[^;,\s]+", stated.get("account") or ""),
        compare_by=stated.get("compare_by"),
        places={each.name: columns[0].column.where for each, columns in bound.fields.items()} if bound else {},
        reserves=None if document.lists_no_reserves else (stated.get("held_in_reserve") or "").splitlines(),
        cautions=[*cautions, *_warnings(stated.get(CAUTION.name), stated.get("where", ""))],
    )


def _warnings(text: str | None, where: str) -> list[pl.DataFrame]:
    return [problem("warning", line, where=where) for line in (text or "").splitlines() if line.strip()]


def take_caution_column(bound: BoundTable, part: ListedPart) -> list[pl.DataFrame]:
    """A written CSV or Parquet file has no settings, so its last column holds this one."""
    column = bound.labels.get(CAUTION.name)
    if not column or column is not bound.table.columns[-1] or column.cells["text"].n_unique() > 1:
        return []
    if column.header != CAUTION.name or not is_written_table(each.header for each in bound.table.columns):
        return []
    return _warnings(part.labels.pop(CAUTION.name)[0], column.where)


def read_currency_column(bound: BoundTable, part: ListedPart | None, reader: CellReader) -> None:
    """A column headed Currency says what the prices beside it are in."""
    for header, column in bound.labels.items():
        if compact(header) == CURRENCY.name:
            for text in column.cells["text"].drop_nulls().unique(maintain_order=True).head(2):
                reader.currencies.setdefault(CURRENCY_WORDS.get(text.lower(), text), f"{header} at {column.where}")
            if part and is_written_table(each.header for each in bound.table.columns) and header == CURRENCY.name:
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
