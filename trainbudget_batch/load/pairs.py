"""Reads names with a value beside each: the Defaults and Settings sheets, and such pairs that stand elsewhere."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.load.cells import CELLS, PLACE
from trainbudget_batch.load.document import Column, Document, Table
from trainbudget_batch.load.layout import NOT_PER_GPU, FieldOf, Texts, cut_table, find_layout
from trainbudget_batch.load.sheet import Sheet
from trainbudget_batch.model.fields import Choice, Input, Number, Topic
from trainbudget_batch.model.hardware import GPU
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.problems import problem

_VALUE_HEADER = re.compile(r"(default)?values?|defaults?")
_AMOUNT = re.compile(r"[$€£]?\s?\d[\d.,]*\s?\S{0,4}")
_MOST_ROWS = 1_000
_ROWS_ABOVE_A_TABLE = 100


def read_pairs(sheet: Sheet, field_of: FieldOf, document: Document) -> Table:
    """One record. A row of headers over one of values serves too."""
    rows = sheet.top_rows(_MOST_ROWS)
    if table := _under_headers(sheet, rows, field_of, document):
        return table
    columns = []
    value_column = unit_column = None
    for row, texts in rows.items():
        if at := _value_column(texts):
            value_column = at
            unit_column = next((at for at, text in texts.items() if compact(text) in ("unit", "units")), None)
            continue
        first = min(texts)
        name = texts[first]
        # A merged name has its text in several columns.
        beside = {at: text for at, text in texts.items() if text != name}
        at = value_column or next(iter(beside), first)
        if isinstance(field_of(name), Number):
            _refuse_other_amounts(name, beside, at, value_column is not None, sheet.where(row, first), document)
        if at in beside:
            header = _with_unit(name, beside.get(unit_column or at + 1, ""), unit_column is not None, field_of)
            cell = sheet.cells.filter(row=row, column=at)
            cell = cell.select("text", "kind", *sheet.places(pl.col("row"), pl.col("column")))
            columns.append(Column(header, sheet.where(row, first), cell.cast(CELLS)))
        elif not beside and _AMOUNT.fullmatch(name) and field_of(rows.get(row - 1, {}).get(first, "")):
            raise document.error(f"{name} stands under its name. Put it in the next column.", sheet.where(row, first))
        elif not beside and _in_one_cell(name, field_of):
            raise document.error(f"{name} is one cell. Put the value in the next column.", sheet.where(row, first))
    return Table(columns, pl.DataFrame([(sheet.prefix, 1, 1)], PLACE, orient="row"), keyed=True)


def stray_values(sheet: Sheet, last_row: int | None, given: set[Input | None], field_of: FieldOf) -> list[pl.DataFrame]:
    """Warnings of fields with a value beside them. An MFU above the table would otherwise be ignored in silence."""
    found = []
    for row, texts in sheet.top_rows(_ROWS_ABOVE_A_TABLE).items():
        if last_row is not None and row > last_row:
            break
        for at, text in texts.items():
            name, value = _in_one_cell(text, field_of) or (text, texts.get(at + 1, ""))
            if value == name or (
                len(value) < 12 and not re.search(r"\d", value) and _AMOUNT.fullmatch(texts.get(at + 2, ""))
            ):
                # The value stands after its unit, or after a gap.
                value = texts.get(at + 2, "") if not field_of(value) else ""
            field = field_of(name) if value else None
            if field and field not in given and _is_value_of(field, value):
                message = (
                    f"{name.rstrip(':')} {value} stands outside the scenario table, and no figure uses it. "
                    "Give it a column, or put it on a sheet named Defaults."
                )
                found.append(problem("warning", message, where=sheet.where(row, at), field=field.name, value=value))
    return found


def _is_value_of(field: Input, text: str) -> bool:
    if isinstance(field, Choice):
        return field.topic is not Topic.ALLOCATION and compact(text) in map(compact, field.choices)
    if isinstance(field, Number):
        return bool(_AMOUNT.fullmatch(text))
    return field is GPU and bool(re.search(r"\d", text))


def _under_headers(sheet: Sheet, rows: dict[int, Texts], field_of: FieldOf, document: Document) -> Table | None:
    is_one_column = len({at for texts in rows.values() for at in texts}) == 1
    fields = [
        {field_of(text) for text in texts.values()} - {None} for texts in rows.values() if not _value_column(texts)
    ]
    if not (max(map(len, fields), default=0) > 1 or (is_one_column and sum(map(bool, fields)) == 1)):
        return None
    layout = find_layout(sheet, field_of, may_turn=False)
    table = cut_table(layout, document) if layout else None
    return replace(table, keyed=True) if table and table.height == 1 else None


def _value_column(texts: Texts) -> int | None:
    """Of a header row."""
    first, *others = texts
    found = (at for at in others if _VALUE_HEADER.fullmatch(compact(texts[at])))
    return None if compact(texts[first]) == "title" else next(found, None)


def _in_one_cell(text: str, field_of: FieldOf) -> tuple[str, str] | None:
    found = re.fullmatch(r"([^:=]{1,40})[:=]\s*(\S.{0,20})", text)
    return (found[1].strip(), found[2]) if found and field_of(found[1]) and re.search(r"\d", found[2]) else None


def _refuse_other_amounts(name: str, beside: Texts, at: int, is_headed: bool, where: str, document: Document) -> None:
    """Under a Value header, other columns may hold what they like, so long as that one is filled."""
    others = [text for column, text in beside.items() if text != beside.get(at) and _AMOUNT.fullmatch(text)]
    if others and not (is_headed and at in beside):
        raise document.error(
            f"It is not clear whether {others[0]} is the value of {name}. "
            "Put one value beside the name, or in a column headed Value.",
            where,
        )


def _with_unit(name: str, text: str, is_unit_column: bool, field_of: FieldOf) -> str:
    """A unit that does not suit the field stays in its header, and is refused there."""
    header = f"{name} ({text})"
    is_unit = (
        field_of(header)
        or (is_unit_column and compact(text) not in compact(name))
        or (len(text) < 20 and NOT_PER_GPU.search(text) and not NOT_PER_GPU.search(name.replace("_", " ")))
    )
    return header if text and is_unit else name
