"""Names made from values, so that they stay the same when rows or axes are moved or added."""

import polars as pl

from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.parts import ListedPart
from trainbudget_batch.read.files.cells import plain_number


def value_name(field: Input, value: pl.Expr) -> pl.Expr:
    if field.display is Display.DATE:
        value = as_date(value).dt.to_string()
    return pl.format(field.naming, plain_number(value) if isinstance(field, Number) else value)


def _cell_names(field: Input, cells: pl.DataFrame) -> pl.Series:
    keyword = pl.when("is_keyword").then(pl.lit(f"{field.label} {field.keyword}"))
    as_typed = pl.format(field.naming, "text")
    foreign = [pl.format(field.naming, pl.format("{} {}", plain_number(pl.col("value")), "currency"))]
    return cells.select(
        pl.coalesce(keyword, *foreign * bool(field.currency), value_name(field, pl.col("value")), as_typed).alias(
            field.name
        )
    ).to_series()


def record_names(part: ListedPart, is_scenarios: bool) -> pl.DataFrame:
    """`name`, whether it `is_generated`, and whether it `is_repeated` and so was numbered."""
    typed = part.cells[NAME]["value"] if NAME in part.cells else pl.repeat(None, part.size, dtype=pl.String, eager=True)
    names = typed
    own = [field for field in INPUTS if field in part.own and field is not NAME]
    if own and typed.has_nulls():
        pieces = pl.DataFrame([_cell_names(field, part.own[field]) for field in own])
        if is_scenarios:
            made = pl.concat_str(pl.all(), separator=", ", ignore_nulls=True)
        else:
            order = {f.name: pl.when(pl.col(f.name).is_not_null()).then(part.own[f]["column"]) for f in own}
            made = pl.coalesce(
                pl.when(at == pl.min_horizontal(order.values())).then(name) for name, at in order.items()
            )
        names = typed.fill_null(pieces.select(made.replace("", None)).to_series())
    if names.has_nulls() and (part.size > 1 or part.name != "defaults"):
        names = names.fill_null("unnamed")
    repeated = ~names.is_first_distinct()
    return pl.DataFrame(
        {
            "name": _numbered(names) if repeated.any() else names,
            "is_generated": typed.is_null(),
            "is_repeated": repeated,
        }
    )


def _numbered(names: pl.Series) -> pl.Series:
    """A number that a typed name already has is passed over."""
    frame = names.to_frame("typed").with_columns(count=pl.int_range(1, pl.len() + 1).over("typed"))
    count = pl.col("count")
    while True:
        frame = frame.with_columns(
            name=pl.when(count == 1).then("typed").otherwise(pl.format("{} ({})", "typed", count))
        )
        frame = frame.with_columns(clashes=(count > 1) & pl.col("name").is_duplicated())
        if not frame["clashes"].any():
            return frame["name"]
        frame = frame.with_columns(count=count + pl.col("clashes").cum_max().over("typed").cast(pl.Int64))
