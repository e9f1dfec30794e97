"""Reads a table's fields, with each price in the unit that its cell, its header or a Unit column gives."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.model.money.quotes import UNITS, PriceUnit, combined, unit_named
from trainbudget_batch.model.spelling import compact, spell
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.currencies import with_currencies
from trainbudget_batch.read.fields.values import CellReader, Cells, overlay, with_doubt
from trainbudget_batch.read.files.cells import PLACE, Kind
from trainbudget_batch.read.files.document import Column
from trainbudget_batch.read.files.headers import Reading, has_other_scale

_UNIT_HEADERS = ("unit", "units", "priceunit", "pricingunit", "billingunit", "per", "basis", "pricebasis", "uom")
_FIGURE_AND_UNIT = (
    r"(?i)^(?P<figure>.*?\d.*?)\s*(?P<after>(?:/|\b(?:per|an?|for)\b|gpu|node|instance|server|hour|hr|month).*)$"
)
_GPU_HOUR = PriceUnit("gpu", "hour")
_EXAMPLES = "as in 2.99 per GPU-hour or 13400 per node-month"
_BARE_AMONG_UNITS = f"Other prices in this column have other units, and this one names none. Write it {_EXAMPLES}."
_ROUTES = dict.fromkeys(("after", "beside", "target", "doubt", "currency"), pl.String)


def read_fields(bound: BoundTable, reader: CellReader) -> Cells:
    """One column of prices may fill several fields, and several columns may fill one."""
    has_one_price = sum(each.reading.field.name in UNITS for each in bound.columns) == 1
    beside = unit_column(bound) if has_one_price or bound.table.keyed else None
    cells = Cells()
    for column in bound.columns:
        field = column.reading.field
        found = _read_prices(column, beside, bound, reader) if field.name in UNITS else {field: reader.read(column)}
        for target, read in found.items():
            cells[target] = _merged(cells[target], read) if target in cells else read
    return with_currencies(cells, bound, reader)


def unit_column(bound: BoundTable) -> Column | None:
    """A column Unit may also hold business units, so it counts only if a cell reads like the unit of a price."""
    for column in bound.unknown if any(field.name in UNITS for field in bound.fields) else ():
        if compact(column.header) in _UNIT_HEADERS:
            texts = column.cells["text"].drop_nulls().unique(maintain_order=True).head(1_000)
            if any(any(unit_named(text) or ()) or has_other_scale(text) for text in texts):
                return column
    return None


def _merged(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    message = pl.lit("Two columns give different prices in this unit. Keep one.")
    second = with_doubt(second, pl.select(pl.when(first["value"] != second["value"]).then(message)).to_series())
    return overlay(first, second, second["text"].is_not_null() & first["fault"].is_null())


def _read_prices(bound: Bound, beside: Column | None, table: BoundTable, reader: CellReader) -> Cells:
    column, field = bound.column, bound.reading.field
    own_unit, is_named = UNITS[field.name], bound.reading.unit_size == 1
    in_header = unit_named(column.header, skip_other_words=True) or PriceUnit()
    if is_named and not combined(in_header, own_unit):
        in_header = own_unit
    # A bare Price is for a GPU-hour, and a header that --column gave a field has that field's unit.
    usual = own_unit if is_named or own_unit == _GPU_HOUR else None
    # The slash in an unsaved formula, a date or #DIV/0! starts no unit.
    typed = pl.when(pl.col("kind") <= Kind.NUMBER).then("text")
    rows = column.cells.with_columns(
        typed.str.extract_groups(_FIGURE_AND_UNIT).struct.unnest(),
        beside=beside.cells["text"] if beside else pl.lit(None, pl.String),
    )
    if beside is None and not rows["after"].count() and (usual or all(in_header)):
        return {field: reader.read(bound)}

    stated = rows.drop_nulls("text").select("after", "beside").unique()
    in_column = filter(None, map(unit_named, stated["beside"].drop_nulls()))
    is_mixed = usual is not None and any(not combined(unit, usual) for unit in in_column)
    routed = [(after, unit, *_route(after, unit, in_header, usual, is_mixed)) for after, unit in stated.iter_rows()]
    routes = pl.DataFrame(routed, _ROUTES, orient="row")
    rows = rows.join(routes, on=stated.columns, how="left", nulls_equal=True, maintain_order="left")
    rows = rows.with_columns(
        figure=pl.coalesce("figure", "text"),
        target=pl.when(pl.col("text").is_not_null()).then(pl.col("target").fill_null(field.name)),
    )
    targets = rows["target"].drop_nulls().unique(maintain_order=True)
    if len(targets) > 1 and beside is None and not all(in_header):
        bare = pl.when(pl.col("after").is_null()).then(pl.lit(_BARE_AMONG_UNITS))
        rows = rows.with_columns(doubt=pl.coalesce("doubt", bare))
    found = Cells()
    for target in (each for each in table.vocabulary.fields if each.name in targets):
        own = rows.with_columns(pl.when(target=target.name).then(pl.col("text", "figure", "doubt")).name.keep())
        figures = replace(column, cells=own.select(pl.col("figure").alias("text"), "kind", *PLACE))
        read = reader.read(Bound(figures, Reading(target, None, bound.reading.currency)))
        read = read.with_columns(own["text"], own["currency"].fill_null(read["currency"]))
        found[target] = with_doubt(read, own["doubt"])
    return found


def _route(
    after: str | None, beside: str | None, in_header: PriceUnit, usual: PriceUnit | None, is_mixed: bool
) -> tuple[str | None, str | None, str | None]:
    """The field that takes the price, or else why its unit is in doubt; and any currency that the unit names."""
    in_cell, in_column = unit_named(after or ""), unit_named(beside or "")
    if in_cell is None or (after or "").endswith("?"):
        return None, f'The price is "{after}", which is not a known unit. Write it {_EXAMPLES}.', None
    if in_column is None and has_other_scale(beside or ""):
        return None, f'The price is "{beside}", which is not a known unit. Write it {_EXAMPLES}.', None
    in_column = in_column or PriceUnit()
    in_row = combined(in_cell, in_column)
    if in_row is None or not combined(in_column, in_header):
        other = f'"{after}"' if in_row is None else "its header"
        return None, f'The unit beside this price is "{beside}", and {other} says otherwise. Make them agree.', None
    # As with 1.4T under Tokens (B), a cell's own unit beats its header's, but then it must be whole.
    unit = combined(in_row, in_header) or in_row
    if usual and combined(in_row, in_header, usual) and (all(unit) or any(in_row) or not is_mixed):
        unit = usual
    if not all(unit):
        lacks = ["one GPU or a node"] * (unit.scope is None) + ["an hour or a month"] * (unit.period is None)
        return None, f"It is unclear whether this price is for {', and for '.join(lacks)}. Say so, {_EXAMPLES}.", None
    return unit.field_name, None, spell(f"{after or ''} {beside if any(in_column) else ''}")[1]
