"""Reads a workbook's sheets as the parts of a document."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.load.cells import CELLS, PLACE
from trainbudget_batch.load.document import OTHER_TABLES, Column, Document, ListedAxis, Source, Table
from trainbudget_batch.load.layout import FieldOf, Layout, cut_table, find_layout
from trainbudget_batch.load.records import keep_scenarios
from trainbudget_batch.load.sheet import Sheet
from trainbudget_batch.load.xlsx.package import Workbook, open_workbook
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.headers import HISTORY_HEADERS, Vocabulary
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import SETTINGS, TABLES
from trainbudget_batch.problems import problem

NO_HEADER = (
    "No header row was found. It needs headers such as name, parameters_b and tokens_b; "
    '--column "HEADER=FIELD" says what one of your own means.'
)
_PARTS = ("scenarios", "defaults", "settings", "grid", *OTHER_TABLES)
_PAIR_HEADER = re.compile(r"(default)?values?|defaults?")


def read_workbook(source: Source, field_of: FieldOf, sheet_name: str | None) -> Document:
    document = Document(source.name)
    with open_workbook(source) as workbook:
        chosen = _named_sheet(workbook, sheet_name, document) if sheet_name else None
        parts = _parts_by_sheet(workbook, chosen, document)
        chosen = chosen or parts.pop("scenarios", None)
        if "defaults" in parts:
            document.defaults = _pairs(workbook.sheet(parts["defaults"]), field_of, document)
        if "settings" in parts:
            document.settings = _pairs(workbook.sheet(parts["settings"]), Vocabulary(SETTINGS).field_of, document)
        if "grid" in parts:
            document.grid = list(_axes(workbook.sheet(parts["grid"]), field_of, document))
        for name in OTHER_TABLES:
            if name in parts and (table := _other_table(name, workbook.sheet(parts[name]), field_of, document)):
                document.tables[name] = table
        if chosen:
            sheet = workbook.sheet(chosen)
            layout = find_layout(sheet, field_of)
            if not layout and not (document.grid and sheet.cells.is_empty()):
                raise document.error(NO_HEADER, f"sheet {chosen}")
        else:
            others = [name for name in workbook.sheet_names if name not in parts.values()]
            layout = _only_scenario_table(workbook, others, field_of, document)
    if layout:
        document.scenarios = scenario_table(layout, field_of, document)
    return document


def scenario_table(layout: Layout, field_of: FieldOf, document: Document) -> Table:
    if layout.sheet.is_sideways:
        document.notes.append("The scenarios run across the columns, with the fields down the side.")
    return keep_scenarios(cut_table(layout, document), layout, field_of, document)


def _named_sheet(workbook: Workbook, name: str, document: Document) -> str:
    names = workbook.sheet_names
    found = next((sheet for sheet in names if sheet.strip().casefold() == name.strip().casefold()), None)
    if found is None:
        raise document.error(f"There is no sheet {name}.{offer_nearest(name, names)} It has: {', '.join(names)}.")
    return found


def _parts_by_sheet(workbook: Workbook, chosen: str | None, document: Document) -> dict[str, str]:
    parts: dict[str, str] = {}
    for name in workbook.sheet_names:
        part = next((part for part in _PARTS if compact(name).removesuffix("s") == part.removesuffix("s")), None)
        if part is None or name == chosen or (chosen and part == "scenarios"):
            continue
        if part in parts:
            raise document.error(f"The sheets {parts[part]} and {name} both hold the {part}. Rename one.")
        parts[part] = name
    return parts


def _only_scenario_table(workbook: Workbook, names: list[str], field_of: FieldOf, document: Document) -> Layout | None:
    layouts = {name: layout for name in names if (layout := find_layout(workbook.sheet(name), field_of))}
    if len(names) > 1 or document.grid:
        layouts = {name: layout for name, layout in layouts.items() if layout.known_fields > 1}
    sized = {name: layout for name, layout in layouts.items() if _has_size(layout, field_of)} or layouts
    visible = {name: layout for name, layout in sized.items() if name not in workbook.hidden_sheets} or sized
    if len(visible) > 1:
        raise document.error(f"Several sheets hold scenarios: {', '.join(visible)}. Pick one with --sheet NAME.")
    if not visible:
        if document.grid:
            return None
        raise document.error(NO_HEADER)
    name, layout = visible.popitem()
    if len(names) > 1:
        document.notes.append(f"Read the sheet {name}, and not {', '.join(other for other in names if other != name)}.")
    return layout


def _has_size(layout: Layout, field_of: FieldOf) -> bool:
    fields = {field.name for header in layout.headers.values() if (field := field_of(header))}
    return bool(fields & {"parameters_b", "active_parameters_b", "tokens_b", "fixed_gpu_hours"})


def _pairs(sheet: Sheet, field_of: FieldOf, document: Document) -> Table:
    """Names down one column and values in the next, as one record. A header row over one of values serves too."""
    rows = sheet.top_rows(1_000)
    if any(
        len({field_of(text) for text in texts.values()} - {None}) > 1 and not _is_pair_header(texts)
        for texts in rows.values()
    ):
        layout = find_layout(sheet, field_of, may_turn=False)
        assert layout
        table = cut_table(layout, document)
        if table.height == 1:
            return replace(table, keyed=True)
    columns = []
    value_column = unit_column = None
    for row, texts in rows.items():
        first = min(texts)
        if _is_pair_header(texts):
            value_column = next(
                at for at, text in texts.items() if at > first and _PAIR_HEADER.fullmatch(compact(text))
            )
            unit_column = next((at for at, text in texts.items() if compact(text) in ("unit", "units")), None)
        elif (at := value_column or next((at for at in texts if texts[at] != texts[first]), None)) in texts and texts[
            at
        ] != texts[first]:
            cell = sheet.cells.filter(row=row, column=at).select(
                "text", "kind", *sheet.places(pl.col("row"), pl.col("column"))
            )
            unit = texts.get(unit_column or at + 1, "")
            header = f"{texts[first]} ({unit})"
            is_unit = unit and (field_of(header) or (unit_column and compact(unit) not in compact(texts[first])))
            columns.append(Column(header if is_unit else texts[first], sheet.where(row, first), cell.cast(CELLS)))
    return Table(columns, pl.DataFrame([(sheet.prefix, 1, 1)], PLACE, orient="row"), keyed=True)


def _is_pair_header(texts: dict[int, str]) -> bool:
    return (
        any(_PAIR_HEADER.fullmatch(compact(text)) for text in list(texts.values())[1:])
        and compact(texts[min(texts)]) != "title"
    )


def _axes(sheet: Sheet, field_of: FieldOf, document: Document) -> list[ListedAxis]:
    def split(header: str) -> tuple[str | None, str]:
        group, dot, field = header.partition(".")
        return (group.strip(), field.strip()) if dot and not field_of(header) else (None, header)

    def field_of_axis(header: str) -> Input | None:
        return field_of(split(header)[1])

    layout = find_layout(sheet, field_of_axis, may_turn=False)
    if layout is None:
        if sheet.cells.is_empty():
            return []
        raise document.error(
            "The grid names no field. Head each column with one, such as gpu_count.", sheet.where(1, 1)
        )
    whole = keep_scenarios(cut_table(layout, document), layout, field_of_axis, document)
    groups: dict[str | int, list[Column]] = {}
    for at, column in enumerate(whole.columns):
        prefix, header = split(column.header)
        if column.cells["text"].is_not_null().any():
            groups.setdefault(prefix or at, []).append(replace(column, header=header))
    axes = []
    for group, columns in groups.items():
        is_linked = isinstance(group, str)
        table = Table(columns, columns[0].cells.select(PLACE.names()), keyed=not is_linked)
        filled = pl.select(pl.any_horizontal(column.cells["text"].is_not_null() for column in columns)).to_series()
        axes.append(
            ListedAxis(str(group) if is_linked else columns[0].header, columns[0].where, table.keep(filled), is_linked)
        )
    return axes


def _other_table(name: str, sheet: Sheet, scenario_field_of: FieldOf, document: Document) -> Table | None:
    def history_field_of(header: str) -> Input | None:
        return scenario_field_of(header) or HISTORY_HEADERS.field_of(header)

    field_of = history_field_of if name == "history" else Vocabulary(TABLES[name].columns).field_of
    layout = find_layout(sheet, field_of)
    required = TABLES[name].required if name in TABLES else ("actual_gpu_hours",)
    found = {field.name for header in layout.headers.values() if (field := field_of(header))} if layout else set()
    if layout and (found.issuperset(required) or (name in ("pools", "quotas") and len(found) > 1)):
        return keep_scenarios(cut_table(layout, document), layout, field_of, document)
    if not sheet.cells.is_empty():
        message = f"This sheet was not read as the file's {name}. For that it needs the headers {', '.join(required)}."
        document.problems.append(problem("warning", message, where=sheet.where(1, 1)))
    return None
