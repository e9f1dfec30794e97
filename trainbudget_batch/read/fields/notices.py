"""What a user should know of a file that is valid: how it was read, and what had no effect."""

from trainbudget_batch.model.fields import Number
from trainbudget_batch.model.money.costs import PRICE
from trainbudget_batch.read.fields.binding import BoundTable
from trainbudget_batch.read.fields.quotes import unit_column
from trainbudget_batch.read.files.headers import has_other_scale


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
