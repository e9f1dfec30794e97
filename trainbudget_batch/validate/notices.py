"""What a user should know of a file that is valid: how it was read, and what had no effect."""

import re

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.load.document import Document
from trainbudget_batch.load.headers import has_other_scale
from trainbudget_batch.load.layout import NOTE_HEADER
from trainbudget_batch.model.costs import PRICE, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.fields import Number
from trainbudget_batch.model.hardware import GPU_COUNT
from trainbudget_batch.model.spelling import key
from trainbudget_batch.validate.binding import BoundTable
from trainbudget_batch.validate.quotes import unit_column
from trainbudget_batch.validate.spellings import INSTANCE_NAME

_INSTANCE_HEADER = r"(?i)instance|\bvm\b|\bsku\b|vcpu|(machine|node|server)[ _]?(type|size)"


def warn_of_instance_prices(scenarios: BoundTable, document: Document) -> None:
    """In a table of instances, a price whose header names no GPU may be that of a whole instance."""
    prices = [
        bound.column for bound in scenarios.fields.get(PRICE_PER_GPU_HOUR, []) if not bound.reading.unit_is_implied
    ]
    prices = [column for column in prices if "gpu" not in key(column.header)]
    signs = (
        column
        for column in scenarios.table.columns
        if column.held_both
        or re.search(_INSTANCE_HEADER, column.header)
        or (
            not NOTE_HEADER.fullmatch(column.header)
            and column.cells["text"].head(200).str.contains(INSTANCE_NAME).any()
        )
    )
    if not prices or unit_column(scenarios) or (sign := next(signs, None)) is None:
        return
    counts = [bound.column.cells["text"] for bound in scenarios.fields.get(GPU_COUNT, [])]
    has_several = pl.lit(counts[0].ne_missing("1") if counts else True)
    if not prices[0].cells.filter(has_several, ~pl.col("text").str.contains("(?i)gpu|node|instance|server")).is_empty():
        message = (
            f"{prices[0].header} is read as the price of one GPU, but beside {sign.header} it may be a whole "
            "instance's. Say which in its header, as in Price per GPU-hour or Price per node-hour."
        )
        document.problems.append(
            problems.problem("warning", message, where=prices[0].where, field=PRICE_PER_GPU_HOUR.name)
        )


def header_readings(scenarios: BoundTable) -> tuple[tuple[str, str], ...]:
    readings = {}
    for each, columns in scenarios.fields.items():
        for bound in columns:
            size = bound.reading.unit_size
            scaled = f" × {size:g}" if isinstance(each, Number) and size not in (None, 1) else ""
            readings[id(bound.column)] = each.name + scaled
            units = unit_column(scenarios) if each in PRICE.ways else None
            if units and any(map(has_other_scale, units.cells["text"].drop_nulls().unique())):
                readings[id(bound.column)] = f"a price in each row's {units.header}"
    # Keyed labels are declared as such, and need listing only where a field has the same key.
    keys = {column.header for column in scenarios.table.columns if id(column) in readings}
    if scenarios.table.keyed:
        labels = [column for column in scenarios.labels.values() if column.header in keys]
    else:
        labels = [column for column in scenarios.labels.values() if column.header not in keys]
    readings |= {id(column): "label" for column in labels}
    return tuple((column.header, readings[id(column)]) for column in scenarios.table.columns if id(column) in readings)
