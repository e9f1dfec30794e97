"""Fills blanks from the defaults."""

from collections.abc import Collection

import polars as pl

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import ROW_MARKS, stage_of_default, takes_default
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.speed.forecast import LOWEST_SAMPLING_MFU
from trainbudget_batch.model.work.lines import HAS_OWN_COUNT
from trainbudget_batch.model.work.methods import METHOD, WITH_OWN_SPEED
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS, NAME
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.resolve.grid import Surroundings
from trainbudget_batch.resolve.layers import Layer, apply_layers


def mark_rows(parts: list[Part], reserves: Collection[str] | None) -> None:
    """Notes what each row gives itself. `reserves` names the fixed hours that stay reserves, or is None for all."""
    with_hours = next((part for part in parts if FIXED_GPU_HOURS in part.cells and not part.range), parts[0])
    for mark, fields in ROW_MARKS.items():
        part = with_hours if mark is HAS_OWN_COUNT else parts[0]
        holds = part.gives(*fields)
        if mark is HAS_OWN_COUNT and (reserves is None or NAME in part.cells):
            holds &= reserves is not None and ~part.cells[NAME]["text"].is_in(list(reserves)).fill_null(False)
        if holds.any():
            part.flags[mark.name] = holds


def fill_names_and_labels(parts: list[Part], defaults: Part) -> None:
    """These come before all other defaults, since --set and compare_by find rows by them."""
    if NAME in defaults.cells and not any(part.gives(NAME).all() for part in parts):
        parts[0].put(NAME, defaults.cells[NAME], ~parts[0].gives(NAME))
    for header, text in defaults.labels.items():
        part = next((part for part in parts if header in part.labels), parts[0])
        own = part.labels.get(header, text.clear(part.size))
        part.labels[header] = own if text[0] is None else own.fill_null(text[0])


def with_defaults(parts: list[Part], defaults: Part, around: Surroundings) -> list[Part]:
    layers = [Layer(f, cell, takes_default(f), is_default=True) for f, cell in defaults.cells.items() if f is not NAME]
    for stage in sorted({stage_of_default(layer.field) for layer in layers}):
        parts = apply_layers(parts, (layer for layer in layers if stage_of_default(layer.field) == stage), around)
    # An MFU under 1 % is usually a mistyped fraction, but it is right for a method that samples.
    for cells in (part.cells for part in parts if {METHOD, MFU_PERCENT} <= part.cells.keys()):
        value = pl.col("bad_text").str.strip_chars("% ").cast(pl.Float64, strict=False)
        is_low = value.is_between(LOWEST_SAMPLING_MFU, 1) & cells[METHOD]["value"].is_in(WITH_OWN_SPEED)
        stays_bad = pl.when(~is_low.fill_null(False)).then(pl.col("fault", "bad_text"))
        accepted = pl.when(is_low).then(value).otherwise("value")
        cells[MFU_PERCENT] = cells[MFU_PERCENT].with_columns(stays_bad, value=accepted)
    return parts


def default_values(defaults: Part) -> dict[Input, Value]:
    """In the order in which rows take them. A default name is no value of a row's own, and is left out."""
    values: dict[Input, Value] = {}
    for field in sorted((field for field in defaults.cells if field is not NAME), key=stage_of_default):
        cell = defaults.cells[field].row(0, named=True)
        values[field] = field.keyword if cell["is_keyword"] else cell["value"]
        if field.currency and cell["currency"]:
            values[field.currency] = cell["currency"]
    return values
