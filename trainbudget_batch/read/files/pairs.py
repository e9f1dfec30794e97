"""Reads names with a value beside each: the Defaults and Settings sheets, and such pairs that stand elsewhere."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.fields import Choice, Input, Number, Topic
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.money.costs import DISCOUNT_PERCENT
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.spelling import CURRENCY_WORDS, SIGN, compact
from trainbudget_batch.model.tables import RESULTS_CURRENCY, START
from trainbudget_batch.model.work.workload import FIXED_COST, FIXED_GPU_HOURS, NAME, RUNS
from trainbudget_batch.read.files.cells import Sheet, record_places
from trainbudget_batch.read.files.document import Column, Document, Table
from trainbudget_batch.read.files.headers import LABEL_SUFFIX, SCENARIO_HEADERS, Vocabulary, reads_as_gpu_hours
from trainbudget_batch.read.files.layout import NOT_PER_GPU, FieldOf, TableLayout, Texts, cut_table, find_layout

_VALUE_HEADER = re.compile(r"(default)?values?|defaults?")
_AMOUNT = re.compile(rf"({SIGN})?\s?\d[\d.,]*\s?\S{{0,4}}")
_UNIT = r"/?[^\W\d]\S{0,11}(\s\S{1,12})?"
_AMOUNT_AND_UNIT = re.compile(rf"(~|{SIGN}){{0,2}}\s?\d[\d.,]*\s?(%|({SIGN})?\s?{_UNIT}|{SIGN})?")
_SETTINGS_ABOVE = Vocabulary([RESULTS_CURRENCY, START])
_OR = f"or add{LABEL_SUFFIX} to its name."
_MOST_ROWS = 1_000
_ROWS_ABOVE_A_TABLE = 100


def read_pairs(sheet: Sheet, field_of: FieldOf, document: Document) -> Table:
    """One record. A row of headers over one of values serves too."""
    rows = sheet.top_rows(_MOST_ROWS)
    headers = _header_rows(rows, field_of)
    if table := _under_headers(sheet, rows, headers, field_of, document):
        return table
    columns = []
    value_column = unit_column = None
    for row, texts in rows.items():
        if row in headers:
            value_column = headers[row]
            unit_column = next((at for at, text in texts.items() if compact(text) in ("unit", "units")), None)
            continue
        first = min(texts)
        name = texts[first]
        # A merged name has its text in several columns.
        beside = {at: text for at, text in texts.items() if text != name}
        at = value_column or next(iter(beside), first)
        where, others = sheet.where(row, first), [text for text in beside.values() if text != beside.get(at)]
        # Under a Value header, other columns may hold what they like, so long as that one is filled.
        is_clear = not isinstance(field_of(name), Number) or (value_column and at in beside)
        if not is_clear and (other := next(filter(_AMOUNT.fullmatch, others), None)):
            fix = "Put one value beside the name, or in a column headed Value."
            raise document.error(f"It is not clear whether {other} is the value of {name}. {fix}", where)
        if at in beside:
            header = _with_unit(name, beside.get(unit_column or at + 1, ""), unit_column is not None, field_of)
            columns.append(Column(header, where, sheet.placed(sheet.cells.filter(row=row, column=at))))
        elif not beside and _AMOUNT.fullmatch(name) and field_of(rows.get(row - 1, {}).get(first, "")):
            raise document.error(f"{name} stands under its name. Put it in the next column.", where)
        elif not beside and _in_one_cell(name, field_of):
            raise document.error(f"{name} is one cell. Put the value in the next column.", where)
    return _record(columns, sheet)


def stray_values(sheet: Sheet, last_row: int | None, field_of: FieldOf) -> dict[Input, Column]:
    """The fields that have a value beside them outside any table, as in `MFU, 20%`."""
    found = {}
    for row, texts in sheet.top_rows(_ROWS_ABOVE_A_TABLE).items():
        if last_row is not None and row > last_row:
            break
        for at, text in texts.items():
            in_one_cell = _in_one_cell(text, field_of)
            name = in_one_cell[0] if in_one_cell else text.rstrip(": ")
            if (field := field_of(name)) is None or reads_as_gpu_hours(name):
                continue
            beside = {at: in_one_cell[1]} if in_one_cell else {c: texts[c] for c in (at + 1, at + 2) if c in texts}
            # The unit may stand before or after the value. A field between them starts another pair.
            value_at = next((c for c, each in beside.items() if _is_value_of(field, each) or field_of(each)), None)
            if value_at and _is_value_of(field, beside[value_at]):
                unit = next((each for c, each in beside.items() if c != value_at and each != text), "")
                cell = sheet.placed(sheet.cells.filter(row=row, column=value_at)).with_columns(
                    text=pl.lit(beside[value_at])
                )
                found[field] = Column(_with_unit(name, unit, False, field_of), sheet.where(row, at), cell)
    return found


def add_defaults_above(layout: TableLayout, table: Table, document: Document) -> None:
    """A value above the scenario table is a default. A currency or a start date is a setting, if there are none."""
    sheet, field_of = layout.sheet, layout.field_of
    if not document.settings and (settings := stray_values(sheet, layout.header_row - 1, _SETTINGS_ABOVE.field_of)):
        document.settings = _record(list(settings.values()), sheet)
    given = {field_of(column.header): column for column in table.columns}
    defaults = document.defaults.columns if document.defaults else []
    known = {(field_of(column.header), column.cells["text"][0]) for column in defaults}
    for field, column in stray_values(sheet, layout.header_row - 1, _lookalike).items():
        if field not in given and not field_of(column.header):
            raise document.error(f"{column.header} may be the default of {field.name}. Name it so, {_OR}", column.where)
    for field, column in stray_values(sheet, layout.header_row, field_of).items():
        text, own = column.cells["text"][0], given.get(field)
        may_be_total = "total" in column.header.casefold() or field in (FIXED_COST, FIXED_GPU_HOURS)
        if (field, text) in known or (own and (may_be_total or not own.cells["text"].has_nulls())):
            continue
        if may_be_total:
            cause = f"{column.header} {text} may be for each scenario or for all of them together."
            raise document.error(f"{cause} Give it a column or a row of the table, {_OR}", column.where)
        document.defaults = _record(defaults := [*defaults, column], sheet)
        document.notes.append(f"{column.header} {text} at {column.where} is read as a default.")


def _lookalike(name: str) -> Input | None:
    alike = (each for each in SCENARIO_HEADERS.resembles(name) if each in (MFU_PERCENT, RUNS, DISCOUNT_PERCENT))
    is_exempt = name.endswith(LABEL_SUFFIX) or len(name) > 30
    return None if is_exempt else SCENARIO_HEADERS.near_miss(name) or next(alike, None)


def _record(columns: list[Column], sheet: Sheet) -> Table:
    return Table(columns, record_places(sheet.prefix, [1]), keyed=True)


def _is_value_of(field: Input, text: str) -> bool:
    if isinstance(field, Choice):
        return field.topic not in (Topic.ALLOCATION, Topic.PROGRESS) and bool(field.spelled(text))
    if isinstance(field, Number):
        return bool(_AMOUNT_AND_UNIT.fullmatch(text))
    if field is START:
        return bool(re.search(r"\d{4}|\d/\d", text))
    if field is RESULTS_CURRENCY:
        return text.lower() in CURRENCY_WORDS
    return field is GPU and len(text) < 30 and bool(re.search(r"[A-Za-z].*\d", text))


def _under_headers(
    sheet: Sheet, rows: dict[int, Texts], headers: dict[int, int], field_of: FieldOf, document: Document
) -> Table | None:
    is_one_column = len({at for texts in rows.values() for at in texts}) == 1
    # A value may be a field's name too, as that of group_by is.
    names = (
        [text for at, text in texts.items() if at not in headers.values()]
        for row, texts in rows.items()
        if row not in headers
    )
    named = [set(filter(None, map(field_of, each))) for each in names]
    if not (max(map(len, named), default=0) > 1 or (is_one_column and sum(map(bool, named)) == 1)):
        return None
    layout = find_layout(sheet, field_of, may_turn=False)
    table = cut_table(layout, document) if layout else None
    return replace(table, keyed=True) if table and table.height == 1 else None


def _header_rows(rows: dict[int, Texts], field_of: FieldOf) -> dict[int, int]:
    """Each with its column headed Value."""
    found: dict[int, int] = {}
    for row, texts in rows.items():
        first, *others = texts
        at = next((each for each in others if _VALUE_HEADER.fullmatch(compact(texts[each]))), None)
        if not at:
            continue
        field, headings = field_of(texts[first]), {rows[each][column] for each, column in found.items()}
        if not (field and _is_pair(field, [texts[each] for each in others if each <= at], headings)):
            found[row] = at
    return found


def _is_pair(field: Input, texts: list[str], headings: set[str]) -> bool:
    """Whether a word such as default, the last of the texts, is the field's value or a note on it."""
    *before, word = texts
    if field.name in ("title", "group_by", "compare_by") or re.search(r"\d", "".join(before)):
        return True
    may_be_so = bool(before) or (field.type is Type.TEXT and field is not NAME)
    return may_be_so and (word not in headings if headings else word == "default")


def _in_one_cell(text: str, field_of: FieldOf) -> tuple[str, str] | None:
    found = re.fullmatch(r"([^:=]{1,40})[:=]\s*(\S.{0,20})", text)
    return (found[1].strip(), found[2]) if found and field_of(found[1]) and re.search(r"\d", found[2]) else None


def _with_unit(name: str, text: str, is_unit_column: bool, field_of: FieldOf) -> str:
    """A unit that does not suit the field stays in its header, and is refused there."""
    header = f"{name} ({text})"
    is_unit = (
        field_of(header)
        or (is_unit_column and compact(text) not in compact(name))
        or (len(text) < 20 and NOT_PER_GPU.search(text) and not NOT_PER_GPU.search(name.replace("_", " ")))
    )
    return header if text and is_unit else name
