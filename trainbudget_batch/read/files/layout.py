"""Finds the table in a sheet: below titles, under group rows, over unit rows, or on its side."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus.hardware import GPUS_PER_NODE
from trainbudget_batch.model.spelling import key
from trainbudget_batch.model.tables import TableSpec
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.files.cells import PLACE, Sheet, column_letters
from trainbudget_batch.read.files.document import Column, Document, Table
from trainbudget_batch.read.files.headers import table_headers

FieldOf = Callable[[str], Input | None]
Texts = dict[int, str]
_ROWS_SEARCHED = 100
_COLUMNS_SEARCHED = 12
_CORNER_WORDS = frozenset(
    map(key, ["", "field", "parameter", "input", "inputs", "setting", "item", "assumption", "assumptions", "variable"])
)
NOTE_HEADER = re.compile(r"notes?|comments?|remarks?|descriptions?", re.IGNORECASE)
NO_HEADER = (
    "No header row was found. It needs headers such as name, parameters_b and tokens_b; "
    "--column 'HEADER=FIELD' says what one of your own means."
)
_OVERLONG = (
    "This line has {} values under {} headers, so they may be in the wrong columns. "
    'Put quotes around a value with a separator in it, as in "1,400".'
)
# Under one of these, Price or Power is not that of one GPU.
NOT_PER_GPU = re.compile(r"(\bper[ -]|/ ?)(node|instance|server|cluster|day|month|year)\b", re.IGNORECASE)


@dataclass(frozen=True)
class TableLayout:
    sheet: Sheet
    """Turned, if the scenarios ran across the columns."""
    header_row: int
    last_header_row: int
    headers: Texts
    field_of: FieldOf

    @property
    def fields(self) -> set[Input]:
        return {field for header in self.headers.values() if (field := self.field_of(header))}


def find_layout(sheet: Sheet, field_of: FieldOf, *, may_turn: bool = True) -> TableLayout | None:
    """The header is the row, or the column, that names the most fields."""
    rows = sheet.top_rows(_ROWS_SEARCHED)
    if not rows:
        return None

    def known(texts: Texts) -> int:
        return len({field for text in texts.values() if not text[0].isdigit() and (field := field_of(text))})

    header_row = max(rows, key=lambda row: known(rows[row]))
    if may_turn:
        # Defaults above a row of headers do not make the table a sideways one.
        is_header = known(rows[header_row]) > 1 and not any(text[0].isdigit() for text in rows[header_row].values())
        body = {row: texts for row, texts in rows.items() if row >= header_row or not is_header}
        columns = sorted({column for texts in rows.values() for column in texts})[:_COLUMNS_SEARCHED]
        down = {column: {row: texts[column] for row, texts in body.items() if column in texts} for column in columns}
        best = max(down, key=lambda column: known(down[column]))
        if known(down[best]) > max(known(rows[header_row]), 1) and _holds_values(rows, best, down[best], field_of):
            sheet, header_row = sheet.turned(), best
            rows = sheet.top_rows(_ROWS_SEARCHED)
    if not known(rows[header_row]):
        return None

    order = list(rows)
    at = order.index(header_row)
    above = rows[order[at - 1]] if at else {}
    below = rows[order[at + 1]] if at + 1 < len(order) else {}
    headers = dict(rows[header_row])
    last_row = header_row
    if sheet.is_sideways:
        headers |= _name_in_corner(headers, [rows[row] for row in order[at + 1 :]])
    elif at and order[at - 1] == header_row - 1:
        headers = _with_groups(headers, above, field_of)
    if _is_unit_row(headers, below, field_of):
        headers = {column: _with_unit(text, below.get(column), field_of) for column, text in headers.items()}
        last_row = order[at + 1]
    return TableLayout(sheet, header_row, last_row, headers, field_of)


def has_columns_of(spec: TableSpec, sheet: Sheet) -> bool:
    layout = find_layout(sheet, table_headers(spec.name).field_of)
    return layout is not None and len(layout.fields) > 1 and not spec.lacks({each.name for each in layout.fields})


def _holds_values(rows: dict[int, Texts], column: int, texts: Texts, field_of: FieldOf) -> bool:
    """Whether short figures stand beside the fields. In a glossary, sentences do."""
    beside = [text for row in texts if field_of(texts[row]) for at, text in rows[row].items() if at > column]
    return any(len(text) < 20 and re.search(r"\d", text) for text in beside)


def _name_in_corner(headers: Texts, records: list[Texts]) -> Texts:
    """In a table on its side, the top row holds the names even where its own header is blank or says Field."""
    filled = (column for record in records for column, text in record.items() if text != headers.get(column))
    first = min(filled, default=0)
    has_names = any(not record[first][0].isdigit() for record in records if first in record)
    return {first: "Name"} if has_names and key(headers.get(first, "")) in _CORNER_WORDS else {}


def _with_groups(headers: Texts, above: Texts, field_of: FieldOf) -> Texts:
    """Active over Params is the active parameters. A header merged down from above counts too."""
    joined = {column: text for column, text in above.items() if column not in headers and len(above) > 1}
    group = None
    for column in sorted(headers):
        own = headers[column]
        group = above.get(column, group)
        joined[column] = own
        field = field_of(own)
        # Only a second Model, as under GPU, takes its group: the first holds the names.
        is_name = field and field is NAME and not any(field_of(joined[at]) is field for at in headers if at < column)
        if group is None or group == own or is_name:
            continue
        both = next((text for text in (f"{group} {own}", f"{own} {group}") if field_of(text)), None)
        # An unmerged group may reach over the columns to its right, but only where they need it.
        if both and (column in above or not field):
            joined[column] = both
        elif column in above and isinstance(field, Number) and len(group) < 20 and NOT_PER_GPU.search(group):
            joined[column] = own if field is GPUS_PER_NODE else f"{own} {group}"
    return joined


def _is_unit_row(headers: Texts, texts: Texts, field_of: FieldOf) -> bool:
    under_numbers = {at: text for at, text in texts.items() if isinstance(field_of(headers.get(at, "")), Number)}
    # The digits of bf16 and of $000 are no figure.
    if any(re.search(r"(?<![A-Za-z\d])(?!000)\d", text) for text in under_numbers.values()):
        return False
    return set(texts.values()) == {"-"} or any(
        (key(text) and field_of(f"{headers[at]} ({text})")) or NOT_PER_GPU.search(text)
        for at, text in under_numbers.items()
    )


def _with_unit(header: str, unit: str | None, field_of: FieldOf) -> str:
    field = field_of(header)
    if not unit or not key(unit) or (key(unit) in key(header) and not field_of(f"{header} ({unit})")):
        return header
    both = f"{header} ({unit.strip('()[]')})"
    # A number's unknown unit stays in its header, and is refused there.
    return both if field_of(both) or isinstance(field, Number) else header


def cut_table(layout: TableLayout, document: Document) -> Table:
    """Every row below the header is a record. Columns that hold nothing are dropped."""
    sheet = layout.sheet
    body = sheet.cells.filter(pl.col("row") > layout.last_header_row)
    records = body.filter(pl.col("row").is_first_distinct())
    if body["column"].n_unique() > limits.TABLE_COLUMNS:
        message = f"The table is over the limit of {limits.TABLE_COLUMNS:,} columns. Take out those not needed."
        raise document.error(message, sheet.where(layout.header_row, min(layout.headers)))
    columns = []
    for (index,), part in sorted(body.partition_by("column", as_dict=True).items()):
        if part.height < records.height:
            part = records.select("row").join(part, on="row", how="left", maintain_order="left")
        unheaded = f"Row {index}" if sheet.is_sideways else f"Column {column_letters(index)}"
        header, cells = " ".join(layout.headers.get(index, unheaded).split()), part.with_columns(column=index)
        columns.append(
            Column(header, sheet.where(layout.header_row, index), sheet.placed(cells), index not in layout.headers)
        )
    table = Table(columns, sheet.placed(records).select(PLACE.names()))
    if sheet.widths is None:
        return table
    if not sheet.is_sideways:
        lines = records.select("row").join(sheet.widths, on="row", how="left", maintain_order="left")
        return table.with_faults(_overlong(lines, sheet.widths.filter(row=layout.header_row)["width"].item(), layout))
    # Here a shifted value lands in the next scenario, so none can be trusted.
    lines = sheet.widths.filter(pl.col("row").is_in(list(layout.headers)), pl.col("width") > layout.last_header_row)
    figures = body.filter(pl.col("row") > lines["width"].first(), pl.col("text").str.contains(r"^\W?\d"))
    for line, width in lines.filter(pl.col("row").is_in(figures["column"].implode())).rows():
        raise document.error(_OVERLONG.format(width, lines["width"][0]), f"line {line}")
    return table


def _overlong(lines: pl.DataFrame, expected: int, layout: TableLayout) -> pl.Series:
    """An unquoted 1,400 is two values, and pushes the rest of its line under the wrong headers."""
    row, width, cells = pl.col("row"), pl.col("width"), layout.sheet.cells
    # Some exporters end each line with a separator, which adds no column. The exception is a last column of notes
    # that holds the end of a split number.
    is_spilt = pl.col("column") > expected
    if NOTE_HEADER.fullmatch(layout.headers.get(expected, "")):
        is_spilt |= (pl.col("column") == expected) & pl.col("text").str.contains(r"^\d{1,3}$")
    spills = (width > expected) & row.is_in(cells.filter(is_spilt)["row"].implode())
    is_wider_than_usual = width > width.filter(width >= expected).min()
    return lines.select(pl.when(spills | is_wider_than_usual).then(pl.format(_OVERLONG, width, expected))).to_series()
