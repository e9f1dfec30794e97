"""A comparison as long tables, for the library and the workbook."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import astuple

import polars as pl

from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.pairs import SIDES, Difference
from trainbudget_batch.formula.tree import Type, Value
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.read.files.cells import plain_number

_FIGURES = dict.fromkeys((*SIDES, "change", "percent"), pl.Float64)
_TEXTS = dict.fromkeys(SIDES, pl.String)


def changes(comparison: Comparison) -> pl.DataFrame:
    rows = comparison.changed.with_columns(old="before", new="after")
    return rows.select("status", "name", "old_name", "measure", *_FIGURES)


def edited_inputs(comparison: Comparison) -> pl.DataFrame:
    """As text, since one column holds them all."""

    def text(edit: Difference, side: str) -> pl.Expr:
        keyword, value = edit.as_typed(side)
        is_number = comparison.changed.head(0).select(value).dtypes[0].is_numeric()
        return pl.coalesce(keyword, plain_number(value) if is_number else value.cast(pl.String))

    edits = (each for each in comparison.differences if each.part != "results")
    return _stacked(comparison, [(each, {side: text(each, side) for side in SIDES}) for each in edits], _TEXTS)


def moved_results(comparison: Comparison, only: Collection[Field] = ()) -> pl.DataFrame:
    results = (each for each in comparison.differences if each.part == "results" and each.variable.type is Type.NUMBER)
    wanted = [(each, each.figures) for each in results if each.variable in only or not only]
    return _stacked(comparison, wanted, _FIGURES)


def _stacked(
    comparison: Comparison, parts: list[tuple[Difference, dict[str, pl.Expr]]], schema: Mapping[str, type[pl.DataType]]
) -> pl.DataFrame:
    """A row for each pair and each difference that it has."""
    frames = [pl.LazyFrame(schema={"pair": pl.UInt32, "name": pl.String, "field": pl.String, **schema})]
    for each, columns in parts:
        field = pl.lit(f"{each.name} (label)" if each.part == "labels" else each.name)
        frames.append(comparison.changed.lazy().filter(each.holds).select("pair", "name", field=field, **columns))
    return pl.concat(frames).sort("pair", maintain_order=True).drop("pair").collect()


def drivers(comparison: Comparison) -> pl.DataFrame:
    names = comparison.changed.select("pair", "name", "measure")
    return comparison.drivers.join(names, on="pair", maintain_order="left").select("name", "field", "measure", "change")


def edited_tables(comparison: Comparison) -> pl.DataFrame:
    def text(field: Field, value: Value) -> str | None:
        is_number = isinstance(value, float) and field.display is not Display.DATE
        return None if value is None else f"{value:.15g}" if is_number else show(value, field.display)

    rows = [
        (row.table, row.name, row.status, field.name, *(text(field, end) for end in ends))
        for row in comparison.table_changes
        for field, ends in row.ends.items()
        if isinstance(field, Input)
    ]
    return pl.DataFrame(rows, dict.fromkeys(("table", "name", "status", "field", *SIDES), pl.String), orient="row")


def other_lines(comparison: Comparison) -> pl.DataFrame:
    rows = [(option or None, name, *astuple(delta)) for (option, name), delta in comparison.other_lines.items()]
    return pl.DataFrame(rows, {"option": pl.String, "name": pl.String, **_FIGURES}, orient="row")


def causes(comparison: Comparison) -> pl.DataFrame:
    rows = [(option or None, *cause) for option in comparison.options for cause in comparison.causes(option)]
    return pl.DataFrame(rows, {"option": pl.String, "field": pl.String, "change": pl.Float64}, orient="row")


TABLES: dict[str, Callable[[Comparison], pl.DataFrame]] = {
    "changes": changes,
    "inputs": edited_inputs,
    "results": moved_results,
    "drivers": drivers,
    "tables": edited_tables,
    "other_lines": other_lines,
    "causes": causes,
}
