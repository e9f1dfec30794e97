"""Reads the Grid sheet: a column an axis, and columns named group.field that change together."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.read.files.cells import PLACE, Kind, Sheet
from trainbudget_batch.read.files.document import Column, Document, GridAxis, Table
from trainbudget_batch.read.files.layout import FieldOf, find_layout
from trainbudget_batch.read.files.records import read_table

_VALUE = r"\d+(\.\d+)?[A-Za-z%]?"
# Not 1,400 or 1 024, which can only be one number.
_WITH_COMMAS = rf"(?!\d{{1,3}}(,\d{{3}})+(\.\d+)?\D?$)(?!0,\d+\D?$){_VALUE}(, *{_VALUE})+"
_WITH_SPACES = rf"(?!.* 0){_VALUE}( +{_VALUE})+"


def may_be_several(name: str, text: str) -> str:
    listed = ", ".join(re.split(r"[,\s]+", text))
    return (
        f"The axis {name} has {text}, which may be one value or several. List several as [{listed}], or a cell each, "
        "and write one with no separator, or with a decimal point."
    )


def refuse_run_together(axis: Column, field: Input | None, document: Document) -> None:
    for text in axis.cells.filter(kind=Kind.TEXT)["text"].drop_nulls():
        if is_run_together(text, field, is_alone=axis.cells["text"].count() == 1):
            raise document.error(may_be_several(axis.header, text), axis.where)


def is_run_together(text: str, field: Input | None, *, is_alone: bool = True) -> bool:
    """7,13 would be read as 7.13, and 128 256 as 128,256. In a price, a decimal comma counts."""
    if not isinstance(field, Number) or field.quantity.is_money:
        return False
    return bool(re.fullmatch(_WITH_SPACES, text) or (is_alone and re.fullmatch(_WITH_COMMAS, text)))


def read_axes(sheet: Sheet, field_of: FieldOf, document: Document) -> list[GridAxis]:
    def split(header: str) -> tuple[str | None, str]:
        group, dot, field = header.partition(".")
        return (group.strip(), field.strip()) if dot and not field_of(header) else (None, header)

    layout = find_layout(sheet, lambda header: field_of(split(header)[1]), may_turn=False)
    if sheet.cells.is_empty():
        return []
    if layout is None:
        message = "The grid names no field. Head each column with one, such as gpu_count."
        raise document.error(message, sheet.where(1, 1))
    whole = read_table(layout, document)
    groups: dict[str | int, list[Column]] = {}
    for at, column in enumerate(whole.columns):
        prefix, header = split(column.header)
        if column.cells["text"].is_not_null().any():
            groups.setdefault(prefix or at, []).append(replace(column, header=header))
    axes = []
    for group, columns in groups.items():
        first, is_linked = columns[0], isinstance(group, str)
        if not is_linked:
            refuse_run_together(first, field_of(first.header), document)
        table = Table(columns, first.cells.select(PLACE.names()), keyed=not is_linked)
        filled = pl.select(pl.any_horizontal(column.cells["text"].is_not_null() for column in columns)).to_series()
        name = str(group) if is_linked else first.header
        axes.append(GridAxis(name, first.where, table.keep(filled), "linked" if is_linked else "plain"))
    return axes
