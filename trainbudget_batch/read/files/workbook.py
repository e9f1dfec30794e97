"""Reads a workbook's sheets as the parts of a document."""

import re
from collections.abc import Sequence

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, SETTINGS, TABLES
from trainbudget_batch.read.files.document import OTHER_TABLES, Document, Source, Table
from trainbudget_batch.read.files.grid_sheet import read_axes
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, Vocabulary, reads_as_gpu_hours, table_headers
from trainbudget_batch.read.files.layout import NO_HEADER, FieldOf, TableLayout, find_layout
from trainbudget_batch.read.files.pairs import read_pairs
from trainbudget_batch.read.files.records import read_table
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.totals import is_size
from trainbudget_batch.read.files.unread_sheets import (
    RESULTS_SUFFIX,
    UNUSED_SUFFIX,
    USERS_OWN,
    check_unread_sheets,
    has_columns_of,
)
from trainbudget_batch.read.files.xlsx.package import Workbook, open_workbook

_EVERYDAY_NAMES = ("models", "laws", "ladder", "usage", "outages", "risks", "rates", "centres")
# Numbers exports each table of a sheet as a sheet, under a name such as Defaults - Table 1.
_NUMBERS_TABLE = re.compile(r" - (Table|Tabelle|Tableau|Tabla|Tabella|Tabel) \d+$")
_PARTS = ("scenarios", "defaults", "settings", "grid", *OTHER_TABLES)


def read_workbook(source: Source, field_of: FieldOf, sheet_name: str | None) -> Document:
    document = Document(source.name)
    with open_workbook(source) as workbook:
        chosen = _named_sheet(workbook, sheet_name, document) if sheet_name else None
        parts = _parts_by_sheet(workbook, chosen, document)
        _drop_namesakes(parts, workbook, bool(chosen), field_of)
        chosen = chosen or parts.pop("scenarios", None)
        if "defaults" in parts:
            document.defaults = read_pairs(workbook.sheet(parts["defaults"]), field_of, document)
        if "settings" in parts:
            document.settings = read_pairs(workbook.sheet(parts["settings"]), Vocabulary(SETTINGS).field_of, document)
        if "grid" in parts:
            document.grid = list(read_axes(workbook.sheet(parts["grid"]), field_of, document))
        for name in OTHER_TABLES:
            if name in parts and (table := _other_table(name, workbook.sheet(parts[name]), field_of, document)):
                document.tables[name] = table
            else:
                parts.pop(name, None)
        if chosen:
            sheet = workbook.sheet(chosen)
            layout = find_layout(sheet, field_of)
            if not layout and not (document.grid and sheet.cells.is_empty()):
                raise document.error(NO_HEADER, f"sheet {chosen}")
        else:
            others = [name for name in workbook.sheet_names if name not in parts.values()]
            chosen, layout = _only_scenario_table(workbook, others, field_of, document)
        if layout:
            document.scenarios = read_table(layout, document, is_scenarios=True)
        unread = [name for name in workbook.sheet_names if name != chosen and name not in parts.values()]
        check_unread_sheets(workbook, unread, field_of, document, is_chosen=bool(sheet_name))
    return document


def _named_sheet(workbook: Workbook, name: str, document: Document) -> str:
    names = workbook.sheet_names
    spellings = {text.strip().casefold(): sheet for sheet in names for text in (_NUMBERS_TABLE.sub("", sheet), sheet)}
    found = spellings.get(name.strip().casefold())
    if found is None:
        raise document.error(f"There is no sheet {name}.{offer_nearest(name, names)} It has: {', '.join(names)}.")
    return found


def _part_named(name: str) -> str | None:
    # Excel reserves the sheet name History.
    said = compact(_NUMBERS_TABLE.sub("", name)).removesuffix("s")
    said = said.replace("pastrun", "history").replace("maintenance", "outage").replace("invoice", "actual")
    return next((part for part in _PARTS if said == part.removesuffix("s")), None)


def results_sheet_name(title: str, taken: Sequence[str]) -> str:
    """A name for a sheet of results that is free, and that is not taken for an input when the workbook is read."""
    is_safe = not (_part_named(title) or USERS_OWN.search(title))
    names = [*[title[:31]] * is_safe, *(f"{title[:18]} {at or ''}".strip() + f" {RESULTS_SUFFIX}" for at in range(999))]
    return next(name for name in names if name.casefold() not in map(str.casefold, taken))


def _parts_by_sheet(workbook: Workbook, chosen: str | None, document: Document) -> dict[str, str]:
    parts: dict[str, str] = {}
    for name in workbook.sheet_names:
        part = _part_named(name)
        if part is None or name == chosen or (chosen and part == "scenarios"):
            continue
        if part in parts:
            raise document.error(f"The sheets {parts[part]} and {name} both hold the {part}. Rename one.")
        parts[part] = name
    return parts


def _drop_namesakes(parts: dict[str, str], workbook: Workbook, is_chosen: bool, field_of: FieldOf) -> None:
    """A sheet that is only named like a table, such as Models, may be the user's own."""
    for part in [part for part in parts if part in _EVERYDAY_NAMES]:
        sheet = workbook.sheet(parts[part])
        if not has_columns_of(TABLES[part], sheet):
            del parts[part]
        elif part != "risks" and not is_chosen and "scenarios" not in parts and _holds_scenarios(sheet, field_of):
            others = (workbook.sheet(name) for name in workbook.sheet_names if name not in parts.values())
            if not any(_holds_scenarios(other, field_of) for other in others):
                del parts[part]


def _holds_scenarios(sheet: Sheet, field_of: FieldOf) -> bool:
    layout = find_layout(sheet, field_of)
    return layout is not None and layout.known_fields > 1 and _has_size(layout)


def _only_scenario_table(
    workbook: Workbook, names: list[str], field_of: FieldOf, document: Document
) -> tuple[str | None, TableLayout | None]:
    names = [name for name in names if not name.casefold().endswith(UNUSED_SUFFIX)]
    layouts = {name: layout for name in names if (layout := find_layout(workbook.sheet(name), field_of))}
    if len(names) > 1 or document.grid:
        layouts = {name: layout for name, layout in layouts.items() if layout.known_fields > 1}
    sized = {name: layout for name, layout in layouts.items() if _has_size(layout)} or layouts
    visible = {name: layout for name, layout in sized.items() if name not in workbook.hidden_sheets} or sized
    if len(visible) > 1:
        raise document.error(f"Several sheets hold scenarios: {', '.join(visible)}. Pick one with --sheet NAME.")
    if not (visible or document.grid):
        raise document.error(NO_HEADER)
    return visible.popitem() if visible else (None, None)


def _has_size(layout: TableLayout) -> bool:
    """GPU hours do not count, since a sheet of results has them too."""
    return any(is_size(layout.field_of(each)) and not reads_as_gpu_hours(each) for each in layout.headers.values())


def _other_table(name: str, sheet: Sheet, scenario_field_of: FieldOf, document: Document) -> Table | None:
    def history_field_of(header: str) -> Input | None:
        return scenario_field_of(header) or HISTORY_HEADERS.field_of(header)

    layout = find_layout(sheet, history_field_of if name == "history" else table_headers(name).field_of)
    required = TABLES[name].required if name in TABLES else (ACTUAL_GPU_HOURS.name,)
    found = {field.name for field in layout.fields} if layout else set()
    lacking = TABLES[name].lacks(found) if name in TABLES else set(required) - found
    if layout and (not lacking or (name in ("pools", "quotas") and len(found) > 1)):
        return read_table(layout, document)
    # A sheet named History may also be a log of changes, which has no figures under a field's header.
    if sheet.cells.is_empty() or (name == "history" and not (layout and _has_size(layout))):
        return None
    message = f"A sheet of {name} needs the headers {', '.join(required)}. Add them, or give the sheet another name."
    raise document.error(message, sheet.where(1, 1))
