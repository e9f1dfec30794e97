"""Names made from values, so that they stay the same when rows or axes are moved or added."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.columns import NAME_JOINT
from trainbudget_batch.calculate.grid import Axis, Grid, positions_from
from trainbudget_batch.errors import InputError
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.fields.values import cells_of
from trainbudget_batch.read.files.cells import plain_number

_REPEATS_A_NAME = "repeats_a_name"


def value_name(field: Input, value: pl.Expr) -> pl.Expr:
    if field.display is Display.DATE:
        value = as_date(value).dt.to_string()
    return pl.format(field.naming, plain_number(value) if isinstance(field, Number) else value)


def _cell_names(field: Input, cells: pl.DataFrame) -> pl.Series:
    keyword, value = pl.when("is_keyword").then(pl.lit(f"{field.label} {field.keyword}")), pl.col("value")
    foreign = [pl.format(field.naming, pl.format("{} {}", plain_number(value), "currency"))] if field.currency else []
    name = pl.coalesce(keyword, *foreign, value_name(field, value), pl.format(field.naming, "text"))
    return cells.select(name.alias(field.name)).to_series()


def record_names(part: Part) -> pl.DataFrame:
    """`name`, whether it `is_generated`, and whether it `is_repeated` and so was numbered."""
    typed = part.cells[NAME]["value"] if NAME in part.cells else pl.Series(dtype=pl.String).clear(part.size)
    names, own = typed, [field for field in INPUTS if field in part.own and field is not NAME]
    if own and typed.has_nulls():
        made = pl.concat_str(pl.all(), separator=NAME_JOINT, ignore_nulls=True).replace("", None)
        if part.is_axis:
            # A value of an axis is named by the field that it gives first.
            order = {f.name: pl.when(pl.col(f.name).is_not_null()).then(part.own[f]["column"]) for f in own}
            made = pl.coalesce(pl.when(at == pl.min_horizontal(order.values())).then(f) for f, at in order.items())
        names = typed.fill_null(pl.DataFrame([_cell_names(f, part.own[f]) for f in own]).select(made).to_series())
    if names.has_nulls() and (part.size > 1 or part.name != "defaults"):
        names = names.fill_null("unnamed")
    repeated = ~names.is_first_distinct()
    names = _numbered(names) if repeated.any() else names
    repeated |= part.flags.get(_REPEATS_A_NAME, False)
    return pl.DataFrame({"name": names, "is_generated": typed.is_null(), "is_repeated": repeated})


def _numbered(names: pl.Series) -> pl.Series:
    """A number that a typed name already has is passed over."""
    frame = names.to_frame("typed").with_columns(count=pl.int_range(1, pl.len() + 1).over("typed"))
    count = pl.col("count")
    name = pl.when(count == 1).then("typed").otherwise(pl.format("{} ({})", "typed", count))
    while (frame := frame.with_columns(clashes=(count > 1) & name.is_duplicated()))["clashes"].any():
        frame = frame.with_columns(count + pl.col("clashes").cum_max().over("typed").cast(pl.Int64))
    return frame.select(name).to_series()


def fields_in_names(part: Part) -> frozenset[Input]:
    return part.in_fixed_names.union(() if part.gives(NAME).all() else part.own)


def naming_order(parts: list[Part]) -> list[int]:
    """The scenario table, the linked axes by name, and then the others, so that a field added to one moves nothing."""

    def place(at: int) -> tuple[bool, int, str]:
        part, first = parts[at], next(iter(parts[at].cells), None)
        return part.is_plain_axis, INPUTS.index(first) if part.is_plain_axis and first else 0, part.name

    return [0, *sorted(range(1, len(parts)), key=place)]


def with_distinct_labels(parts: list[Part]) -> list[Part]:
    """A header that an earlier part has too gets the name of its axis."""
    found: list[Part] = []
    for part in parts:
        taken = {header for earlier in found for header in earlier.labels}
        labels = {f"{each} ({part.name})" if each in taken else each: texts for each, texts in part.labels.items()}
        found.append(replace(part, labels=labels))
    return found


def as_one_table(
    parts: list[Part], why: str, passed_by: Mapping[int, pl.Series] | None = None, compared: int | None = None
) -> Part:
    """The grid written out as rows, under the names that it gives them.

    passed_by: for an axis, the listed rows that it neither repeats nor gives a value.
    compared: the axis of options, which repeats and labels even those.
    """
    first, grid, most = parts[0], Grid([Axis(part.name, part.size) for part in parts]), limits.DOCUMENT_SCENARIOS
    if first.name_pieces:
        return first
    if len(parts) > 1 and grid.size > most:
        raise InputError(
            f"{why}, and a grid of over {most:,} scenarios cannot be written out as rows. Change the file."
        )
    positions, passed_by = positions_from(0, grid.size), passed_by or {}
    for at in passed_by.keys() - {compared}:
        positions = positions.filter(~passed_by[at][grid.index_on(0, positions)] | (grid.index_on(at, positions) == 0))
    listed_row = grid.index_on(0, positions)
    table, faults, parts = Part(first.name, first.places[listed_row], {}), [], with_distinct_labels(parts)
    for at in naming_order(parts):
        part, index = parts[at].listed(), grid.index_on(at, positions)
        taken = index.set(passed_by[at][listed_row], None) if at in passed_by else index
        index = index if at == compared else taken
        table.cells |= {field: cells[taken] for field, cells in part.cells.items()}
        table.flags |= {name: flags[taken].fill_null(False) for name, flags in part.flags.items()}
        table.labels |= {header: texts[index] for header, texts in part.labels.items()}
        named = record_names(part)[index]
        table.name_pieces.append(named["name"])
        table.in_fixed_names |= fields_in_names(part)
        table.flags[_REPEATS_A_NAME] = named["is_repeated"].fill_null(False) | table.flags.get(_REPEATS_A_NAME, False)
        faults += [] if part.faults is None else [part.faults[index]]
    table.faults = pl.select(pl.coalesce(faults)).to_series() if faults else None
    names = pl.select(pl.concat_str(table.name_pieces, separator=NAME_JOINT, ignore_nulls=True)).to_series()
    table.cells[NAME] = cells_of(NAME, names, table.places)
    return table
