"""Reads a workbook's sheets as the parts of a document."""

import re
from collections.abc import Sequence

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, SETTINGS, TABLES
from trainbudget_batch.read.files import unread_sheets
from trainbudget_batch.read.files.document import OTHER_TABLES, Document, Source
from trainbudget_batch.read.files.grid_sheet import read_axes
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, Vocabulary, reads_as_gpu_hours, table_headers
from trainbudget_batch.read.files.layout import NO_HEADER, FieldOf, TableLayout, find_layout, has_columns_of
from trainbudget_batch.read.files.pairs import read_pairs
from trainbudget_batch.read.files.records import read_table
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.totals import is_size
from trainbudget_batch.read.files.xlsx.package import Workbook, open_workbook

_EVERYDAY_NAMES = ("models", "laws", "ladder", "usage", "outages", "risks", "rates", "centres")
"""A sheet that is only named like one of these tables may be the user's own."""
# Numbers exports each table of a sheet as a sheet, under a name such as Defaults - Table 1.
_NUMBERS_TABLE = re.compile(r" - (Table|Tabelle|Tableau|Tabla|Tabella|Tabel) \d+$")
_PARTS = ("scenarios", "defaults", "settings", "grid", *OTHER_TABLES)


def read_workbook(source: Source, field_of: FieldOf, sheet_name: str | None) -> Document:
    document = Document(source.name)
    with open_workbook(source) as workbook:
        parts = _sheets_by_part(workbook, sheet_name, field_of, document)
        if name := parts.get("defaults"):
            document.defaults = read_pairs(workbook.sheet(name), field_of, document)
        if name := parts.get("settings"):
            document.settings = read_pairs(workbook.sheet(name), Vocabulary(SETTINGS).field_of, document)
        if name := parts.get("grid"):
            document.grid = read_axes(workbook.sheet(name), field_of, document)
        for part in (part for part in OTHER_TABLES if part in parts):
            if not _read_other_table(part, workbook.sheet(parts[part]), field_of, document):
                del parts[part]
        others = [name for name in workbook.sheet_names if name not in parts.values()]
        name = parts.get("scenarios") or _only_scenario_sheet(workbook, others, field_of, document)
        if name and (layout := find_layout(workbook.sheet(name), field_of)):
            document.scenarios = read_table(layout, document, is_scenarios=True)
        elif not document.grid or (name and workbook.sheet(name).cells.height):
            raise document.error(NO_HEADER, f"sheet {name}" if name else "")
        unread = [other for other in others if other != name]
        unread_sheets.check(workbook, unread, field_of, document, is_chosen=bool(sheet_name))
    return document


def part_named(name: str) -> str | None:
    # Excel reserves the sheet name History.
    said = compact(_NUMBERS_TABLE.sub("", name)).removesuffix("s")
    said = said.replace("pastrun", "history").replace("maintenance", "outage").replace("invoice", "actual")
    return next((part for part in _PARTS if said == part.removesuffix("s")), None)


def results_sheet_name(title: str, taken: Sequence[str]) -> str:
    """A name for a sheet of results that is free, and that is not taken for an input when the workbook is read."""
    names = [] if part_named(title) or unread_sheets.USERS_OWN.search(title) else [title[:31]]
    names += [f"{title[:18]} {at or ''}".strip() + f" {unread_sheets.RESULTS_SUFFIX}" for at in range(999)]
    return next(name for name in names if name.casefold() not in map(str.casefold, taken))


def _sheets_by_part(workbook: Workbook, asked: str | None, field_of: FieldOf, document: Document) -> dict[str, str]:
    names = workbook.sheet_names
    spellings = {text.strip().casefold(): sheet for sheet in names for text in (_NUMBERS_TABLE.sub("", sheet), sheet)}
    chosen = spellings.get(asked.strip().casefold()) if asked else None
    if asked and not chosen:
        raise document.error(f"There is no sheet {asked}.{offer_nearest(asked, names)} It has: {', '.join(names)}.")
    parts = {"scenarios": chosen} if chosen else {}
    for name in names:
        part = part_named(name)
        is_namesake = part in _EVERYDAY_NAMES and not has_columns_of(TABLES[part], workbook.sheet(name))
        if part is None or is_namesake or name == chosen or (chosen and part == "scenarios"):
            continue
        if parts.setdefault(part, name) != name:
            raise document.error(f"The sheets {parts[part]} and {name} both hold the {part}. Rename one.")

    def holds_scenarios(name: str) -> bool:
        layout = find_layout(workbook.sheet(name), field_of)
        return layout is not None and len(layout.fields) > 1 and _has_size(layout)

    # A sheet such as Models holds the scenarios, if no other does.
    doubtful = [part for part in parts if part in _EVERYDAY_NAMES and part != "risks" and "scenarios" not in parts]
    if doubtful and not any(holds_scenarios(name) for name in names if name not in parts.values()):
        parts.pop(next((part for part in doubtful if holds_scenarios(parts[part])), ""), None)
    return parts


def _only_scenario_sheet(workbook: Workbook, names: list[str], field_of: FieldOf, document: Document) -> str | None:
    names = [name for name in names if not name.casefold().endswith(unread_sheets.UNUSED_SUFFIX)]
    layouts = {name: layout for name in names if (layout := find_layout(workbook.sheet(name), field_of))}
    fewest_fields = 2 if len(names) > 1 or document.grid else 1
    found = [name for name, layout in layouts.items() if len(layout.fields) >= fewest_fields]
    found = [name for name in found if _has_size(layouts[name])] or found
    found = [name for name in found if name not in workbook.hidden_sheets] or found
    if len(found) > 1:
        raise document.error(f"Several sheets hold scenarios: {', '.join(found)}. Pick one with --sheet NAME.")
    return found[0] if found else None


def _has_size(layout: TableLayout) -> bool:
    """GPU hours do not count, since a sheet of results has them too."""
    return any(is_size(layout.field_of(each)) and not reads_as_gpu_hours(each) for each in layout.headers.values())


def _read_other_table(part: str, sheet: Sheet, field_of: FieldOf, document: Document) -> bool:
    """False if the sheet turns out to hold no such table."""

    def history_field_of(header: str) -> Input | None:
        return field_of(header) or HISTORY_HEADERS.field_of(header)

    layout = find_layout(sheet, table_headers(part).field_of if part in TABLES else history_field_of)
    found = {field.name for field in layout.fields} if layout else set()
    lacking = TABLES[part].lacks(found) if part in TABLES else {ACTUAL_GPU_HOURS.name} - found
    if layout and (not lacking or (part in ("pools", "quotas") and len(found) > 1)):
        document.tables[part] = read_table(layout, document)
    # A sheet named History may also be a log of changes, which has no figures under a field's header.
    elif sheet.cells.height and (part in TABLES or (layout and _has_size(layout))):
        message = f"A sheet of {part} needs the headers {', '.join(lacking)}. Add them, or give the sheet another name."
        raise document.error(message, sheet.where(1, 1))
    return part in document.tables
