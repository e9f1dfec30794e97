"""A comparison as long tables, for the library and the workbook."""

from collections.abc import Callable, Collection
from dataclasses import astuple

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.pairs import IS_MATCHED, new, old
from trainbudget_batch.formula.tree import Type, Value
from trainbudget_batch.model.display import Display, as_date, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.read.files.cells import plain_number


def percent(before: pl.Expr, change: pl.Expr) -> pl.Expr:
    return pl.when(before != 0).then(100 * change / before)


def change_of(field: Field) -> pl.Expr:
    """A scenario that is not there counts as 0. A figure that is missing gives no change."""
    before, after = (pl.when(side("name").is_null()).then(0.0).otherwise(side(field.name)) for side in (old, new))
    return after - before


def changes(comparison: Comparison) -> pl.DataFrame:
    return comparison.changed.select(
        "status",
        "name",
        old_name=pl.when(pl.col("status") == "renamed").then(old("name")),
        measure="measure",
        old="before",
        new="after",
        change="change",
        percent=pl.when(IS_MATCHED).then(percent(pl.col("before"), pl.col("change"))),
    )


def edited_inputs(comparison: Comparison) -> pl.DataFrame:
    """As text, since one column holds them all."""

    def text(side: str, field: Input) -> pl.Expr:
        value = pl.col(f"{side}.{field.name}")
        value = (
            as_date(value)
            if field.display is Display.DATE
            else plain_number(value)
            if field.type is Type.NUMBER
            else value
        )
        return (
            pl.when(f"{side}.{field.says_keyword.name}")
            .then(pl.lit(field.keyword, pl.String))
            .otherwise(value.cast(pl.String))
        )

    parts = [(comparison.is_typed_change(f), f.name, text("old", f), text("new", f)) for f in comparison.inputs]
    parts += [
        (comparison.label_moved(h), f"{h} (label)", old(columns.label(h)), new(columns.label(h)))
        for h in comparison.labels
    ]
    return _stacked(
        [
            comparison.changed.lazy()
            .filter(has_moved)
            .select("pair", "name", field=pl.lit(name), old=before, new=after)
            for has_moved, name, before, after in parts
        ]
    )


def moved_results(comparison: Comparison, only: Collection[Field] = ()) -> pl.DataFrame:
    return _stacked(
        [
            comparison.changed.lazy()
            .filter(comparison.has_moved(f), ~comparison.is_typed_change(f))
            .select(
                "pair",
                "name",
                field=pl.lit(f.name),
                old=old(f.name),
                new=new(f.name),
                change=change_of(f),
                percent=percent(old(f.name), change_of(f)),
            )
            for f in comparison.fields
            if f.type is Type.NUMBER and (f in only or not only)
        ]
    )


def drivers(comparison: Comparison) -> pl.DataFrame:
    named = comparison.drivers.join(
        comparison.changed.select("pair", "name", "measure"), on="pair", maintain_order="left"
    )
    return named.sort("pair", maintain_order=True).select("name", "field", "measure", "change")


def edited_tables(comparison: Comparison) -> pl.DataFrame:
    rows = [
        (row.table, row.name, row.status, field.name, *(plain_text(field, end) for end in ends))
        for row in comparison.table_changes
        for field, ends in row.ends.items()
        if isinstance(field, Input)
    ]
    schema = dict.fromkeys(("table", "name", "status", "field", "old", "new"), pl.String)
    return pl.DataFrame(rows, schema, orient="row")


def plain_text(field: Field, value: Value) -> str | None:
    is_number = isinstance(value, float) and field.display is not Display.DATE
    return None if value is None else f"{value:.15g}" if is_number else show(value, field.display)


def other_lines(comparison: Comparison) -> pl.DataFrame:
    rows = [(option or None, name, *astuple(delta)) for (option, name), delta in comparison.other_lines.items()]
    schema = {"option": pl.String, "name": pl.String} | dict.fromkeys(("old", "new", "change", "percent"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def causes(comparison: Comparison) -> pl.DataFrame:
    rows = [(option or None, *cause) for option in comparison.options for cause in comparison.causes(option)]
    return pl.DataFrame(rows, {"option": pl.String, "field": pl.String, "change": pl.Float64}, orient="row")


def _stacked(parts: list[pl.LazyFrame]) -> pl.DataFrame:
    return pl.concat(parts).sort("pair", maintain_order=True).drop("pair").collect()


TABLES: dict[str, Callable[[Comparison], pl.DataFrame]] = {
    "changes": changes,
    "inputs": edited_inputs,
    "results": moved_results,
    "drivers": drivers,
    "tables": edited_tables,
    "other_lines": other_lines,
    "causes": causes,
}
