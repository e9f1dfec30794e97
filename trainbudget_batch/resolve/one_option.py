"""Keeps the one option that --set names, where compare_by compares rows or records.

Giving every row that value instead would put all the options' work into one of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import COMPARE_BY, SETTINGS
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.overrides import is_relative, read_overrides
from trainbudget_batch.read.fields.parts import ListedPart, Part
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, Vocabulary
from trainbudget_batch.resolve.grouping import LISTED_NAME
from trainbudget_batch.resolve.names import record_names


@dataclass(frozen=True)
class OneOption:
    key: str
    """Of the override that names it."""
    part: ListedPart
    records: pl.Series

    def keep_alone(self) -> None:
        part, kept = self.part, self.records
        part.places = part.places.filter(kept)
        part.faults = None if part.faults is None else part.faults.filter(kept)
        cells = {field: cells.filter(kept) for field, cells in part.cells.items()}
        part.cells = {field: each for field, each in cells.items() if each["text"].count()}
        part.labels = {header: texts.filter(kept) for header, texts in part.labels.items()}


def chosen_option(
    overrides: Mapping[str, object],
    compare_by: str | None,
    parts: list[Part],
    defaults: ListedPart,
    reader: CellReader,
    document: Document,
) -> OneOption | None:
    """None where --set needs no help: it takes the place of a plain axis or a range."""
    compared = (_setting(document) if compare_by is None else compare_by).strip()
    field = SCENARIO_HEADERS.field_of(compared) if compared else None
    for key, value in overrides.items() if compared else ():
        names_it = compact(key) == compact(compared) or (field and SCENARIO_HEADERS.field_of(key) is field)
        if not names_it or is_relative(key, value):
            continue
        text, options = "" if value is None else str(value).strip(), list[str]()
        listed = [part for part in parts if isinstance(part, ListedPart)]
        for part in listed:
            if (names := _option_names(part, compared, is_scenarios=part is parts[0])) is not None:
                if (records := _named(names, text)).any():
                    return OneOption(key, part, records)
                options += names.drop_nulls().unique(maintain_order=True).to_list()
        for part in (each for each in listed if field in each.cells and not each.is_plain_axis):
            assert field
            values, texts = (part.cells[field][name] for name in ("value", "text"))
            if (default := defaults.cells.get(field)) is not None:
                values = values.zip_with(texts.is_not_null(), default["value"])
                texts = texts.fill_null(default["text"][0])
            if texts.n_unique() > 1:
                cell = read_overrides({key: value}, reader, document).cells[field]
                if (records := (values == cell["value"]).fill_null(False) | _named(texts, text)).any():
                    if (names := _option_names(part, compared, is_scenarios=part is parts[0])) is not None:
                        # A row that has no value of the field belongs to the option that its label names.
                        records |= texts.is_null() & names.is_in(names.filter(records).implode())
                    return OneOption(key, part, records)
                options += texts.drop_nulls().unique(maintain_order=True).to_list()
        if len(options := list(dict.fromkeys(options))) > (1 if field else 0):
            offer = offer_nearest(text, options, f"The options are {', '.join(options[:10])}.")
            raise InputError(f"--set {key}={text}: The file compares by {compared}, and has no such option.{offer}")
    return None


def _setting(document: Document) -> str:
    """As typed, since the settings are read after the overrides."""
    vocabulary, columns = Vocabulary(SETTINGS), document.settings.columns if document.settings else []
    stated = (column.cells["text"] for column in columns if vocabulary.field_of(column.header) is COMPARE_BY)
    return next((text for texts in stated for text in texts.drop_nulls()), "")


def _option_names(part: ListedPart, compared: str, is_scenarios: bool) -> pl.Series | None:
    for header, texts in part.labels.items():
        if compact(header) == compact(compared) or (
            header == LISTED_NAME and SCENARIO_HEADERS.field_of(compared) is NAME
        ):
            return texts
    is_compared = not is_scenarios and not part.is_plain_axis and compact(part.name) == compact(compared)
    return record_names(part, is_scenarios=False)["name"] if is_compared else None


def _named(names: pl.Series, text: str) -> pl.Series:
    """Case counts only where it tells two options apart."""
    exact = (names == text).fill_null(False)
    return exact if exact.any() else (names.str.to_lowercase() == text.lower()).fill_null(False)
