"""Makes the grid from the parts, and reports each bad cell once, with the count of scenarios that it touches."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import SCAN_ROWS, Axis, Grid, slices
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.tree import Value, any_of
from trainbudget_batch.model.defaults import ROW_MARKS
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.order import order_faults
from trainbudget_batch.read.fields.parts import Part, Range
from trainbudget_batch.read.fields.values import cells_of, is_accepted, with_doubt
from trainbudget_batch.read.files.cells import PLACE, place_names, plain_number, rough_number
from trainbudget_batch.resolve.checked import Checked
from trainbudget_batch.resolve.names import REPEATS_A_NAME, naming_order, record_names, value_name

_NO_PROBLEMS = pl.DataFrame(schema={**problems.SCHEMA, "axis": pl.Int64, "record": pl.Int64})


@dataclass(frozen=True)
class Surroundings:
    """What formulas know besides a row's own values."""

    facts: Mapping[str, Value]
    tables: Tables
    may_be_blank: Collection[str] = ()
    """The inputs whose blank is no error, though some rows give them."""

    def knowing(self, facts: Mapping[str, Value], **tables: pl.DataFrame) -> "Surroundings":
        return replace(self, facts={**self.facts, **facts}, tables={**self.tables, **tables})

    def program(self, grid: Grid) -> Program:
        absent = {f.absent.name: f.typed.name not in grid.axis_of or f.name in self.may_be_blank for f in INPUTS}
        unmarked = dict.fromkeys((mark.name for mark in ROW_MARKS), False)
        return Program(grid.axis_of, {**self.facts, **absent, **unmarked}, self.tables)


def value_axis(part: Part) -> Axis:
    """The part's values, as the columns that formulas read."""
    found: dict[str, pl.Series] = {}
    for field, cells in part.cells.items():
        found |= {field.typed.name: cells["value"]} if field is not NAME else {}
        if field.currency and cells["currency"].count():
            found[field.currency.typed.name] = cells["currency"]
        if cells["is_keyword"].any():
            found[field.says_keyword.name] = cells["is_keyword"].fill_null(False)
        if cells["bad_text"].count() and not part.range:
            found |= {field.is_bad.name: cells["bad_text"].is_not_null(), columns.bad_text(field): cells["bad_text"]}
    if part.range:
        constants = {name: pl.lit(values[0]) for name, values in found.items()}
        return Axis(part.name, part.size, ranged=constants | {part.range.field.typed.name: part.range.value})
    return Axis(part.name, part.size, pl.DataFrame(found | part.flags))


def as_scenarios(parts: list[Part], around: Surroundings, fields: Sequence[Input] = INPUTS) -> Checked:
    """No rule is checked yet, so only a bad cell makes a scenario invalid. Each problem has its `axis` and `record`."""
    axes, found, labels, size = [], [_NO_PROBLEMS], list[str](), math.prod(part.size for part in parts)
    for at, part in enumerate(parts):
        own = {
            f"{header} ({part.name})" if header in labels else header: texts for header, texts in part.labels.items()
        }
        labels += own
        axis, faults = _range_axis(at, part, part.range) if part.range else _listed_axis(at, replace(part, labels=own))
        axes.append(axis)
        found += [each.with_columns(pl.col("count") * (size // part.size), axis=at) for each in faults]
    grid = Grid(axes)
    inputs = tuple(field for field in fields if field.typed.name in grid.axis_of)
    optional = frozenset(field.name for field in fields if field not in inputs or field.name in around.may_be_blank)
    pieces, invalid = (
        list(map(columns.name_piece, naming_order(parts))),
        any_of(*map(columns.invalid_on, grid.all_axes)),
    )
    found_problems = pl.concat(found, how="diagonal_relaxed")
    return Checked(grid, around.program(grid), inputs, optional, tuple(labels), pieces, invalid, found_problems)


def _listed_axis(at: int, part: Part) -> tuple[Axis, list[pl.DataFrame]]:
    names, cells = record_names(part), dict(part.cells)
    name = names["name"] if at == 0 else names["name"].clear(part.size)
    if AFTER in cells:
        faults = order_faults(names["name"], cells[AFTER]["value"])
        cells[AFTER] = cells[AFTER].with_columns(pl.col("fault").fill_null(faults))
    bad: dict[Input | None, pl.DataFrame] = {}
    if part.faults is not None:
        bad[None] = part.places.with_columns(text=None, fault=part.faults)
        # No number of a record that cannot be trusted is read, now or from a workbook written with it.
        for field in (each for each in cells if isinstance(each, Number)):
            cells[field] = with_doubt(cells[field], part.faults).with_columns(
                pl.when(part.faults.is_null()).then("fault")
            )
    bad |= {field: each for field, each in cells.items() if each["fault"].count()}
    more = {columns.name_piece(at): names["name"]} | (
        {columns.NAME_IS_GENERATED: names["is_generated"]} if at == 0 else {}
    )
    if errors := [each["fault"].is_not_null() for field, each in bad.items() if not (field and field.fallback)]:
        more[columns.invalid_on(at).name] = pl.select(pl.any_horizontal(errors)).to_series()
    for header, texts in part.labels.items():
        more |= _label_columns(columns.label(header), texts)
    found = [_problems(field, each, name, part) for field, each in bad.items()]
    if (is_repeated := names["is_repeated"] | part.flags.get(REPEATS_A_NAME, False)).any():
        message = pl.format(
            "An earlier entry has the same name or values, so this one is {}. Rename one.", names["name"]
        )
        repeats = cells.get(NAME, part.places.with_columns(text=None)).with_columns(
            fault=pl.when(is_repeated).then(message)
        )
        found.append(_problems(NAME, repeats, name, replace(part, own=cells)).with_columns(severity=pl.lit("warning")))
    values = value_axis(replace(part, cells=cells)).listed
    return Axis(part.name, part.size, pl.DataFrame(values.to_dict() | more)), found


def _label_columns(name: str, texts: pl.Series) -> dict[str, pl.Series]:
    if texts.str.contains(r"^\W*\d").all():
        numbers = texts.to_frame("text").select(rough_number(pl.col("text"))).to_series()
        if numbers.null_count() == texts.null_count():
            return {name: texts, columns.as_number(name): numbers}
    return {name: texts}


def _problems(field: Input | None, cells: pl.DataFrame, names: pl.Series, part: Part) -> pl.DataFrame:
    """Records that took one bad default share one problem. Records that only share a line do not."""
    is_own = part.own[field]["text"].is_not_null() if field in part.own else field in (None, NAME)
    bad = cells.with_row_index("record").with_columns(name=names, owner=pl.when(is_own).then("record"))
    same_cell = ["owner", "fault", *PLACE]
    bad = bad.drop_nulls("fault").with_columns(count=pl.len().over(same_cell).cast(pl.Int64))
    bad, fallback = bad.unique(same_cell, keep="first", maintain_order=True), field and field.fallback
    return bad.select(
        "record",
        "count",
        severity=pl.lit("warning" if fallback else "error"),
        field=pl.lit(field and field.name),
        name=pl.when(count=1).then("name"),
        where=place_names(bad),
        value="text",
        message=pl.col("fault") + (f" {fallback}." if fallback else ""),
    )


def _range_axis(at: int, part: Part, values: Range) -> tuple[Axis, list[pl.DataFrame]]:
    field, value = values.field, values.value
    ranged = {**value_axis(part).ranged, columns.name_piece(at): value_name(field, value)}
    is_bad, ends = ~is_accepted(value, field), pl.Series([0, part.size - 1], dtype=pl.UInt32)
    # A range only rises or falls, so its ends usually tell that all of it is accepted, however long it is.
    ends_tell = values.has_whole_steps or field.display is not Display.WHOLE
    is_clean = ends_tell and not ends.to_frame("index").select(is_bad.any()).item()
    chunks = [ends] if is_clean else (index for _, index in slices(part.size, SCAN_ROWS))
    found = pl.concat(
        each.to_frame("index").select(first=value.filter(is_bad).first(), count=is_bad.sum()) for each in chunks
    )
    if not (count := found["count"].sum()):
        return Axis(part.name, part.size, ranged=ranged), []
    ranged |= {field.typed.name: pl.when(~is_bad).then(value), field.is_bad.name: is_bad}
    ranged[columns.bad_text(field)] = pl.when(is_bad).then(plain_number(value))
    ranged |= {} if field.fallback else {columns.invalid_on(at).name: is_bad}
    first = cells_of(field, found["first"].drop_nulls()[:1], part.places)
    problem = _problems(field, first, first["text"].clear(1), part).with_columns(count=pl.lit(count, pl.Int64))
    return Axis(part.name, part.size, ranged=ranged), [problem]
