"""Reads the Grid sheet: a column an axis, and columns named group.field that change together."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.load.cells import PLACE
from trainbudget_batch.load.document import Column, Document, ListedAxis, Table
from trainbudget_batch.load.layout import FieldOf, cut_table, find_layout
from trainbudget_batch.load.records import keep_scenarios
from trainbudget_batch.load.sheet import Sheet
from trainbudget_batch.model.fields import Input


def read_axes(sheet: Sheet, field_of: FieldOf, document: Document) -> list[ListedAxis]:
    def split(header: str) -> tuple[str | None, str]:
        group, dot, field = header.partition(".")
        return (group.strip(), field.strip()) if dot and not field_of(header) else (None, header)

    def field_of_axis(header: str) -> Input | None:
        return field_of(split(header)[1])

    layout = find_layout(sheet, field_of_axis, may_turn=False)
    if layout is None:
        if sheet.cells.is_empty():
            return []
        raise document.error(
            "The grid names no field. Head each column with one, such as gpu_count.", sheet.where(1, 1)
        )
    whole = keep_scenarios(cut_table(layout, document), layout, field_of_axis, document)
    groups: dict[str | int, list[Column]] = {}
    for at, column in enumerate(whole.columns):
        prefix, header = split(column.header)
        if column.cells["text"].is_not_null().any():
            groups.setdefault(prefix or at, []).append(replace(column, header=header))
    axes = []
    for group, columns in groups.items():
        is_linked = isinstance(group, str)
        table = Table(columns, columns[0].cells.select(PLACE.names()), keyed=not is_linked)
        filled = pl.select(pl.any_horizontal(column.cells["text"].is_not_null() for column in columns)).to_series()
        axes.append(
            ListedAxis(str(group) if is_linked else columns[0].header, columns[0].where, table.keep(filled), is_linked)
        )
    return axes
