"""Reads the ends of a range: those in the table risks, and columns such as MFU low beside an input.

A scenario's own range is kept as labels, such as mfu_percent_low, so every written file has it. Any other range
becomes a row of risks.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.model.display import as_date
from trainbudget_batch.model.fields import Date, Input, Number
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.quotes import read_fields
from trainbudget_batch.read.fields.values import CellReader, lone_reader
from trainbudget_batch.read.files.cells import cells_at, plain_number
from trainbudget_batch.read.files.document import Column
from trainbudget_batch.read.files.headers import Reading

_PERCENT = re.compile(r"([+-]?)\s*(\d*[.,]?\d+)\s*%")


def factors_of(texts: Mapping[str, str], field: Input) -> dict[str, float]:
    """Of the ends that are changes. One sign speaks for both ends, since a spreadsheet drops a plus."""
    shares = {end: found for end, text in texts.items() if (found := _PERCENT.fullmatch(re.sub("[−–]", "-", text)))}
    if not isinstance(field, Number) or not any(share[1] for share in shares.values()):
        return {}
    return {end: 1 + float(share[1] + share[2].replace(",", ".")) / 100 for end, share in shares.items()}


def read_values(reading: Reading, texts: Collection[str], tables: Tables) -> dict[str, dict[str, Any]]:
    """Each text's cell, read as the value of a --set is."""
    bound = Bound(Column(reading.field.name, "", cells_at("", list(texts))), reading)
    return dict(zip(texts, lone_reader([bound], tables).read(bound).to_dicts(), strict=True))


def range_labels(bound: BoundTable, reader: CellReader) -> dict[str, pl.Series]:
    """Each end under its field's name, and in that field's unit. A change or a bad value stays as it was typed."""
    labels = dict[str, pl.Series]()
    for label, columns in bound.ranges.items():
        # The ends of a range say nothing of the file's currency.
        ends = read_fields(replace(bound, fields={columns[0].reading.field: columns}), replace(reader, amounts=[]))
        # A price may name its unit, which makes it the end of another field.
        for field, cells in ends.items():
            name = f"{field.name}_{label.rpartition('_')[2]}"
            labels[name] = cells.select(pl.coalesce(_as_label(field), labels.get(name))).to_series()
    return labels


def _as_label(field: Input) -> pl.Expr:
    text, value = pl.col("text"), pl.col("value")
    plain = plain_number(value) if isinstance(field, Number) else as_date(value) if isinstance(field, Date) else value
    plain = plain + (" " + pl.col("currency")).fill_null("") if field.currency else plain.cast(pl.String)
    return pl.when(text.str.ends_with("%")).then(text).otherwise(pl.coalesce("bad_text", plain, text))


def ranged_fields(labels: Iterable[str], fields: Iterable[Input]) -> list[str]:
    stems = {label.rpartition("_")[0] for label in labels if label.endswith(("_low", "_high"))}
    return [field.name for field in fields if field.name in stems]


def as_risks(labels: dict[str, pl.Series], fields: Iterable[Input], rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Takes the ranges out of `labels`. `rows` has each record's `name`, `applies_to` and `where`."""
    found = []
    for field in ranged_fields(labels, fields):
        ends = {end: pl.lit(labels.pop(f"{field}_{end}", None), pl.String) for end in ("low", "high")}
        ranges = rows.with_columns(name=pl.format("{}: {}", "name", pl.lit(field)), field=pl.lit(field), **ends)
        found.append(ranges.filter(pl.coalesce("low", "high").is_not_null()))
    return found
