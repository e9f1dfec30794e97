"""Reads a workbook's sheets as the parts of a document. A sheet that is no part must not change a figure."""

import re
from collections.abc import Sequence

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT
from trainbudget_batch.model.money.costs import PRICE
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, POOLS, PRICES, SETTINGS, TABLES, TableSpec
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import DURATION_DAYS, NAME, PARAMETERS_B
from trainbudget_batch.read.files.cells import Sheet
from trainbudget_batch.read.files.document import OTHER_TABLES, Document, Source
from trainbudget_batch.read.files.grid_sheet import read_axes
from trainbudget_batch.read.files.headers import HISTORY_HEADERS, Vocabulary, reads_as_gpu_hours, table_headers
from trainbudget_batch.read.files.layout import NO_HEADER, FieldOf, TableLayout, find_layout, has_columns_of
from trainbudget_batch.read.files.pairs import read_pairs, stray_values
from trainbudget_batch.read.files.records import read_table
from trainbudget_batch.read.files.totals import is_size
from trainbudget_batch.read.files.written import is_written_table
from trainbudget_batch.read.files.xlsx.package import Workbook, open_workbook

_EVERYDAY_NAMES = ("models", "laws", "ladder", "usage", "outages", "risks", "rates", "centres")
"""A sheet that is only named like one of these tables may be the user's own."""
# Numbers exports each table of a sheet as a sheet, under a name such as Defaults - Table 1.
_NUMBERS_TABLE = re.compile(r" - (Table|Tabelle|Tableau|Tabla|Tabella|Tabel) \d+$")
_PARTS = ("scenarios", "defaults", "settings", "grid", *OTHER_TABLES)
# Names that trainbudget never gives the sheets that it writes beside the inputs.
USERS_OWN = re.compile(r"(?i)scenario|default|assum|input|config|global|histor|plan|sheet|copy|\bq[1-4]\b|\d")
UNUSED_SUFFIX, RESULTS_SUFFIX, COPY_SUFFIX = "(unused)", "(results)", " as written"
CHECKS_SHEET, SHEET_WRITTEN = "Checks", "Written with the sheet "
"""A written workbook lists its own sheets there, so that those which a user adds are known."""
DETAIL_TITLE = "One scenario in detail"
_STARTER_SHEETS = ("Guide", "Catalog")
_USE_IT = "Put that on a sheet named Defaults, or in the scenario table."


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
        _check_unread(workbook, unread, field_of, document, is_chosen=bool(sheet_name))
    return document


def part_named(name: str) -> str | None:
    # Excel reserves the sheet name History.
    said = compact(_NUMBERS_TABLE.sub("", name)).removesuffix("s")
    said = said.replace("pastrun", "history").replace("maintenance", "outage").replace("invoice", "actual")
    return next((part for part in _PARTS if said == part.removesuffix("s")), None)


def results_sheet_name(title: str, taken: Sequence[str]) -> str:
    """A name for a sheet of results that is free, and that is not taken for an input when the workbook is read."""
    names = [] if part_named(title) or USERS_OWN.search(title) else [title[:31]]
    names += [f"{title[:18]} {at or ''}".strip() + f" {RESULTS_SUFFIX}" for at in range(999)]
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
    names = [name for name in names if not name.casefold().endswith(UNUSED_SUFFIX)]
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


def mentions(sheet_name: str, spec: TableSpec) -> bool:
    said = re.sub("maintenance|downtime", "outage", sheet_name.casefold()).replace("invoice", "actual")
    return spec.name.removesuffix("s") in said


def _check_unread(
    workbook: Workbook, names: list[str], field_of: FieldOf, document: Document, *, is_chosen: bool
) -> None:
    """is_chosen: the user picked the scenario sheet, and so knows that there are others."""
    columns = [column for table in (document.scenarios, document.defaults) if table for column in table.columns]
    # A workbook with no valid row has no results to be known by.
    if is_written_table(column.header for column in columns) or f"Rows{COPY_SUFFIX}" in names:
        names = _added_sheets(workbook, names)
    if set(names).issuperset(_STARTER_SHEETS):
        names = [name for name in names if name not in _STARTER_SHEETS]
    headed = {field_of(column.header) for column in columns}
    given = {field_of(column.header) for column in columns if not column.cells["text"].has_nulls()}
    # A sum of a column, such as Total tokens, is no input.
    given |= set(filter(is_size, headed))
    unread = [
        name for name in names if not name.casefold().endswith(UNUSED_SUFFIX) and workbook.sheet(name).cells.height
    ]
    for name in unread:
        if loss := _loss(workbook.sheet(name), name, field_of, given, is_chosen):
            fix = f"If it should not count, add {UNUSED_SUFFIX} to its name."
            raise document.error(f"The sheet {name} is not read, but {loss[0]} {fix}", loss[1])
    if unread:
        document.notes.append(f"Sheets not read: {', '.join(unread)}.")


def _added_sheets(workbook: Workbook, names: list[str]) -> list[str]:
    """Of a written workbook. An earlier release's has no list of its own sheets, so they are told by their names."""
    texts = workbook.sheet(CHECKS_SHEET).cells["text"].drop_nulls() if CHECKS_SHEET in names else ()
    written = {text.removeprefix(SHEET_WRITTEN) for text in texts if text.startswith(SHEET_WRITTEN)}
    names = [name for name in names if not name.endswith((RESULTS_SUFFIX, COPY_SUFFIX))]
    names = [name for name in names if (name not in written if written else USERS_OWN.search(name))]
    # A copy of Detail, which shows a second scenario, looks like a table of inputs.
    return [name for name in names if DETAIL_TITLE not in workbook.sheet(name).cells["text"].head(1)]


def _loss(
    sheet: Sheet, name: str, field_of: FieldOf, given: set[Input | None], is_chosen: bool
) -> tuple[str, str] | None:
    """What the sheet holds that a figure could rest on, with the fix; and its place."""
    layout = find_layout(sheet, field_of)
    if layout and (held := _table_loss(layout, given, is_chosen)) is not None:
        return (held, layout.sheet.where(layout.header_row, min(layout.headers))) if held else None
    # As in Team quotas. Its columns alone would not tell it from a sum by team.
    for spec in TABLES.values():
        if mentions(name, spec) and has_columns_of(spec, sheet):
            return f"it holds {spec.name}. Name it {spec.name.capitalize()}, or move its rows there.", sheet.where(1, 1)
    for field, column in stray_values(sheet, None, field_of).items():
        if field not in given and "total" not in column.header.casefold():
            return f"it gives {column.header} {column.cells['text'][0]}. {_USE_IT}", column.where
    return None


def _table_loss(layout: TableLayout, given: set[Input | None], is_chosen: bool) -> str | None:
    """What its table gives, and how to have it read. Empty if that is no loss, and None if it is no table of inputs."""
    body = layout.sheet.cells.filter(layout.sheet.cells["row"] > layout.last_header_row)
    with_figures = set(body.filter(body["text"].str.contains(r"^\W{0,2}\d\S*( \S+)?$"))["column"])
    figures = [header for at, header in layout.headers.items() if at in with_figures]
    # GPU hours are results beside a table of models, and sums in a table with no names.
    if PARAMETERS_B in given or NAME not in layout.fields:
        figures = [header for header in figures if not reads_as_gpu_hours(header)]
    inputs: set[Input] = {field for header in figures if isinstance(field := layout.field_of(header), Number)}
    if NAME in layout.fields:
        inputs |= (layout.fields - given) & {GPU, BASE_MODEL, METHOD}
    is_pairs = layout.sheet.is_sideways and body["row"].n_unique() < 2
    if not inputs or is_pairs or len(layout.fields) < min(2, len(layout.headers)):
        return None
    if any(HISTORY_HEADERS.field_of(header) is ACTUAL_GPU_HOURS for header in figures):
        return "it holds finished runs. Name it Past runs, so that the forecast uses them."
    holds_scenarios = "it holds scenarios. Move them to the scenario table, or choose one with --sheet."
    if any(map(is_size, inputs)):
        return "" if is_chosen else holds_scenarios
    for spec in (PRICES, POOLS):
        if has_columns_of(spec, layout.sheet) and (spec is POOLS or inputs - given):
            return f"it holds {spec.name}. Name it {spec.name.capitalize()}."
    is_reserved = {NAME, GPU_COUNT} <= layout.fields and not layout.fields.isdisjoint((DURATION_DAYS, DEADLINE_DATE))
    if is_reserved and not inputs.isdisjoint(PRICE.ways):
        return "" if is_chosen else holds_scenarios
    unused = ", ".join(sorted(field.name for field in inputs - given))
    return unused and f"it gives {unused}. {_USE_IT}"
