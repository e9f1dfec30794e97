"""One side of a comparison: every valid scenario of a file, with all of its figures."""

from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Const, Node, Type, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Currency, Field
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.methods import METHOD, PRETRAIN
from trainbudget_batch.model.work.workload import NAME, PARAMETERS_B
from trainbudget_batch.read.fields.stored import stored_figures
from trainbudget_batch.results.batch import Results

GENERATED = columns.NAME_IS_GENERATED
REPEATS = Variable("repeats", Type.TEXT)
"""The name that a scenario shares with another in its file, without the number that tells them apart."""
OPTION = Variable("option", Type.TEXT)
"""The name of a scenario's option. Empty in a file without options."""


@dataclass(frozen=True)
class Side:
    rows: pl.DataFrame
    """`position`, `name`, the fields that apply, and all that was typed."""
    invalid: pl.DataFrame
    """The invalid scenarios as typed. A name counts as generated if a bad value may have changed it."""
    is_grid: bool = False


def side_of(results: Results | None, fields: list[Field], as_stored: bool) -> Side:
    """A file that is not there yet has no results."""
    if results is None or not results.checked.grid.size:
        names = pl.DataFrame(schema={"position": pl.UInt32, "name": pl.String, GENERATED: pl.Boolean})
        nulls = (pl.lit(None, DTYPES[each.type]).alias(each.name) for each in (*fields, REPEATS))
        return Side(names.with_columns(nulls), names)
    checked = results.checked
    if checked.grid.size > limits.COMPARED_SCENARIOS:
        raise InputError(
            f"{results.file.name}: That is over the limit of {limits.COMPARED_SCENARIOS:,} scenarios in a diff. "
            "Shorten an axis on both sides with --set, or hold it to --max with `trainbudget check`."
        )
    key, is_grid = results.compared_by, len(checked.grid.axes) > 1
    wanted: dict[str, Node] = {f.name: f.typed if isinstance(f, Currency) else f for f in (*fields, *FROM_SCHEDULE)}
    wanted |= {OPTION.name: key.column if key else Const("")}
    rows = pl.concat(results.chunks(wanted, "Comparing", (*checked.typed_columns, GENERATED)))
    if key:
        rows = rows.with_columns(pl.col(OPTION.name).replace_strict(results.file.grouping.option_names, default=""))
    invalid = checked.rows(checked.invalid_positions(checked.grid.size), {}, (*checked.typed_columns, GENERATED))
    invalid = invalid.with_columns(pl.col(GENERATED) | is_grid)
    rows = _with_repeats(rows, results)
    rows = _with_stored(rows, results, fields) if as_stored else rows
    if METHOD in fields and METHOD not in results.fields:
        has_model = pl.col(PARAMETERS_B.name).is_not_null()
        rows = rows.with_columns(pl.when(has_model).then(pl.lit(PRETRAIN)).alias(METHOD.name))
    return Side(rows if progress.GPU_HOURS_AT_COMPLETION in results.fields else _as_planned(rows), invalid, is_grid)


def _as_planned(rows: pl.DataFrame) -> pl.DataFrame:
    """A side that reports no progress is all still to come, so the first report is held against the plan."""
    hours = pl.col(TOTAL_GPU_HOURS.name)
    planned = {
        progress.STATUS: pl.lit("planned"),
        **{field: pl.col(total.name) for field, total in progress.AS_PLANNED.items()},
        progress.VARIANCE_PERCENT: pl.when(hours > 0).then(0.0),
    }
    return rows.with_columns(value.alias(field.name) for field, value in planned.items() if field.name in rows.columns)


def _with_repeats(rows: pl.DataFrame, results: Results) -> pl.DataFrame:
    stem = pl.lit(None, pl.String)
    # Without a warning of a repeated name, a suffix such as "(2)" was typed by the user.
    if (results.problems["field"] == NAME.name).any():
        plain = pl.col("name").str.replace(r" \(\d+\)(, |$)", "$1")
        stem = pl.when(plain.is_duplicated()).then(plain)
    return rows.with_columns(stem.alias(REPEATS.name))


def _with_stored(rows: pl.DataFrame, results: Results, fields: list[Field]) -> pl.DataFrame:
    """The results in an earlier run's JSON count as they were then, even if they would be calculated otherwise now."""
    stored = results.file.stored_results
    if not stored:
        return rows
    kept = [f for f in fields if f.type is Type.NUMBER and f.display is not Display.DATE]
    figures = stored_figures(stored, [f for f in kept if f not in results.checked.inputs], results.file.name)
    # A scenario that was added by hand has no stored results.
    written = pl.Series([TOTAL_GPU_HOURS.name in each for each in stored])
    return rows.update(figures.filter(written), on="position", include_nulls=True)
