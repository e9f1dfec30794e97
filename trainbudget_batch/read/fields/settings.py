"""A file's title, kind and currency."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.tables import CAUTION, KIND, NOT_THE_PLAN, SETTINGS
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.binding import BoundTable, Headers
from trainbudget_batch.read.fields.parts import ListedPart
from trainbudget_batch.read.fields.tables import read_records
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import Vocabulary


@dataclass(frozen=True)
class Settings:
    title: str
    stated_kind: str | None
    currency: str | None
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
        currency=stated.get("currency"),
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
    if column.header != CAUTION.name or not bound.table.is_written:
        return []
    return _warnings(part.labels.pop(CAUTION.name)[0], column.where)
