"""Reads each price in the unit that its cell, its header or a Unit column gives. A unit in doubt is an error."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPUS_PER_NODE
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.quotes import UNITS, PriceUnit, combined, unit_named
from trainbudget_batch.model.spelling import compact, key, spell
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.currencies import with_currencies
from trainbudget_batch.read.fields.spellings import INSTANCE_NAME
from trainbudget_batch.read.fields.values import UNCLEAR, CellReader, overlay
from trainbudget_batch.read.files.cells import PLACE, Kind
from trainbudget_batch.read.files.document import Column, Document
from trainbudget_batch.read.files.headers import Reading, has_other_scale
from trainbudget_batch.read.files.layout import NOTE_HEADER

_UNIT_HEADERS = ("unit", "units", "priceunit", "pricingunit", "billingunit", "per", "basis", "pricebasis", "uom")
_FIGURE_AND_UNIT = r"(?i)^(.*?\d.*?)\s*((?:/|\b(?:per|an?|for)\b|gpu|node|instance|server|hour|hr|month).*)$"
_GPU_HOUR = PriceUnit("gpu", "hour")
_EXAMPLES = "as in 2.99 per GPU-hour or 13400 per node-month"
_BARE_AMONG_UNITS = f"Other prices in this column have other units, and this one names none. Write it {_EXAMPLES}."
_INSTANCE_HEADER = r"(?i)instance|\bvm\b|\bsku\b|vcpu|(machine|node|server)[ _]?(type|size)"
_SCOPE = "(?i)gpu|card|node|instance|server|machine|vm"
_ROUTES = {"after": pl.String, "beside": pl.String, "target": pl.String, "doubt": pl.String, "currency": pl.String}


def read_fields(bound: BoundTable, reader: CellReader) -> dict[Input, pl.DataFrame]:
    """The cells of each field of a table. One column of prices may fill several fields."""
    prices = [each for field, columns in bound.fields.items() if field.name in UNITS for each in columns]
    beside = unit_column(bound) if len(prices) == 1 or bound.table.keyed else None
    targets = {field.name: field for field in bound.known if field.name in UNITS}
    cells: dict[Input, pl.DataFrame] = {}
    for field, columns in bound.fields.items():
        if field.name not in UNITS:
            cells[field] = reader.read(columns)
            continue
        for column in columns:
            for target, read in _read_prices(column, beside, targets, reader).items():
                cells[target] = _merged(cells[target], read) if target in cells else read
    cells, amounts = with_currencies(cells, bound, reader.document)
    reader.amounts += amounts
    return cells


def unit_column(bound: BoundTable) -> Column | None:
    """A column Unit may also hold business units, so it counts only if a cell reads like the unit of a price."""
    for column in bound.unknown if any(field.name in UNITS for field in bound.fields) else ():
        if compact(column.header) in _UNIT_HEADERS:
            texts = column.cells["text"].drop_nulls().unique(maintain_order=True).head(1_000)
            if any(any(unit_named(text) or ()) or has_other_scale(text) for text in texts):
                return column
    return None


def refuse_unclear_instance_prices(tables: Sequence[BoundTable], document: Document) -> None:
    """Where one of these tables names instances, a price that names no GPU may be that of a whole instance."""
    signs = (
        column
        for table in tables
        for column in table.table.columns
        if column.held_both
        or re.search(_INSTANCE_HEADER, column.header)
        or (
            not NOTE_HEADER.fullmatch(column.header)
            and column.cells["text"].head(200).str.contains(INSTANCE_NAME).any()
        )
    )
    sign = None
    for table in tables:
        own = {field.name: columns for field, columns in table.fields.items()}
        prices = (each.column for each in own.get(PRICE_PER_GPU_HOUR.name, []) if not each.reading.unit_is_implied)
        if (price := next((each for each in prices if "gpu" not in key(each.header)), None)) is None:
            continue
        if (sign := sign or next(signs, None)) is None:
            return
        units, texts = unit_column(table), pl.col("text")
        is_clear = pl.concat_str(texts, units.cells["text"] if units else None, ignore_nulls=True).str.contains(_SCOPE)
        # In 1x H100, the instance is one GPU.
        for count in own.get(GPU_COUNT.name if sign.held_both else GPUS_PER_NODE.name, []):
            is_clear |= count.column.cells["text"].eq_missing("1")
        if not price.cells.filter(texts.is_not_null(), ~is_clear).is_empty():
            raise document.error(
                f"Beside {sign.header}, {price.header} may be the price of one GPU or of a whole node. "
                "Say which in its header, as in Price per GPU-hour or Price per node-hour.",
                price.where,
            )


def _merged(first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    clashes = first["text"].is_not_null() & second["text"].is_not_null() & (first["value"] != second["value"])
    message = "Two columns give different prices in this unit. Keep one."
    second = _with_doubt(second, pl.select(pl.when(clashes).then(pl.lit(message))).to_series())
    return overlay(first, second, second["text"].is_not_null() & first["fault"].is_null())


def _with_doubt(read: pl.DataFrame, doubt: pl.Series) -> pl.DataFrame:
    is_clear = pl.lit(doubt.is_null())
    return read.with_columns(
        value=pl.when(is_clear).then("value"),
        fault=pl.lit(doubt).fill_null(pl.col("fault")),
        bad_text=pl.when(is_clear).then("bad_text").otherwise(pl.col("text") + UNCLEAR),
    )


def _read_prices(
    bound: Bound, beside: Column | None, targets: dict[str, Input], reader: CellReader
) -> dict[Input, pl.DataFrame]:
    column, field = bound.column, bound.reading.field
    in_header = unit_named(column.header, skip_other_words=True) or PriceUnit()
    if bound.reading.unit_size == 1 and not combined(in_header, UNITS[field.name]):
        in_header = UNITS[field.name]
    # A bare Price is for a GPU-hour, and a header that --column gave a field has that field's unit.
    usual = UNITS[field.name] if bound.reading.unit_size == 1 or UNITS[field.name] == _GPU_HOUR else None
    # The slash in an unsaved formula, a date or #DIV/0! starts no unit.
    typed = column.cells.select(pl.when(pl.col("kind") <= Kind.NUMBER).then("text")).to_series()
    parts = typed.str.extract_groups(_FIGURE_AND_UNIT).struct.unnest()
    if beside is None and not parts["2"].count() and (usual or all(in_header)):
        return {field: reader.read([bound])}

    rows = column.cells.with_columns(
        figure=parts["1"], after=parts["2"], beside=beside.cells["text"] if beside else pl.lit(None, pl.String)
    )
    stated = rows.drop_nulls("text").select("after", "beside").unique(maintain_order=True)
    others = (unit_named(text) for text in stated["beside"].drop_nulls())
    is_mixed = any(unit and usual and not combined(unit, usual) for unit in others)
    routes = pl.DataFrame(
        [(after, unit, *_route(after, unit, in_header, usual, is_mixed)) for after, unit in stated.iter_rows()],
        _ROUTES,
        orient="row",
    )
    rows = rows.join(routes, on=["after", "beside"], how="left", nulls_equal=True, maintain_order="left")
    is_routed = pl.col("target").is_not_null()
    rows = rows.with_columns(
        figure=pl.when(is_routed | pl.col("doubt").is_not_null()).then("figure").fill_null(pl.col("text")),
        target=pl.when(pl.col("text").is_not_null()).then(pl.col("target").fill_null(field.name)),
    )
    if not all(in_header) and beside is None and rows["target"].drop_nulls().n_unique() > 1:
        is_bare = pl.col("after").is_null() & pl.col("doubt").is_null()
        rows = rows.with_columns(doubt=pl.when(is_bare).then(pl.lit(_BARE_AMONG_UNITS)).otherwise("doubt"))
    found = {}
    for name in rows["target"].drop_nulls().unique(maintain_order=True):
        own = rows.with_columns(pl.when(target=name).then(pl.col("text", "figure", "doubt")).name.keep())
        figures = replace(column, cells=own.select(pl.col("figure").alias("text"), "kind", *PLACE))
        read = reader.read([Bound(figures, Reading(targets[name], None, bound.reading.currency))])
        read = read.with_columns(own["text"], own["currency"].fill_null(read["currency"]))
        found[targets[name]] = _with_doubt(read, own["doubt"])
    return found or {field: reader.read([bound])}


def _route(
    after: str | None, beside: str | None, in_header: PriceUnit, usual: PriceUnit | None, is_mixed: bool
) -> tuple[str | None, str | None, str | None]:
    """The field that takes the price, or else why its unit is in doubt; and any currency that the unit names."""
    in_cell, in_column = unit_named(after or ""), unit_named(beside or "")
    if in_cell is None or re.search(r"\?$", after or ""):
        return None, f'The price is "{after}", which is not a known unit. Write it {_EXAMPLES}.', None
    if in_column is None and has_other_scale(beside or ""):
        return None, f'The unit beside this price is "{beside}", which it cannot take. Write it {_EXAMPLES}.', None
    in_column = in_column or PriceUnit()
    in_row = combined(in_cell, in_column)
    if in_row is None or not combined(in_column, in_header):
        other = f'"{after}"' if in_row is None else "its header"
        return None, f'The unit beside this price is "{beside}", and {other} says otherwise. Make them agree.', None
    # As with 1.4T under Tokens (B), a cell's own unit beats its header's, but then it must be whole.
    unit = combined(in_row, in_header) or in_row
    if usual and combined(unit, usual) and combined(in_row, in_header) and (all(unit) or any(in_row) or not is_mixed):
        unit = usual
    if not all(unit):
        lacks = [
            question
            for part, question in zip(unit, ("one GPU or a node", "an hour or a month"), strict=True)
            if part is None
        ]
        return None, f"It is unclear whether this price is for {', and for '.join(lacks)}. Say so, {_EXAMPLES}.", None
    return unit.field_name, None, spell(f"{after or ''} {beside if any(in_column) else ''}")[1]
