"""One side of a comparison: every valid scenario of a file, with all of its figures."""

from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.results.batch import Results

GENERATED = columns.NAME_IS_GENERATED
REPEATS = Variable("repeats", Type.TEXT)
"""The name that a scenario shares with another in its file, without the number that tells them apart."""


@dataclass(frozen=True)
class Side:
    results: Results | None
    """None for a file that is not there yet."""
    rows: pl.DataFrame
    """`position`, `name`, the fields that apply, and all that was typed."""
    invalid: pl.DataFrame
    """The invalid scenarios as typed. A name counts as generated if a bad value may have changed it."""

    @property
    def is_grid(self) -> bool:
        return self.results is not None and len(self.results.checked.grid.axes) > 1

    @property
    def stored(self) -> pl.DataFrame | None:
        """The rows, if their figures are those of an earlier run."""
        return self.rows if self.results and self.results.file.stored_results else None


def side_of(results: Results | None, fields: list[Field]) -> Side:
    if results is None:
        names = pl.DataFrame(schema={"position": pl.UInt32, "name": pl.String, GENERATED: pl.Boolean})
        nulls = (pl.lit(None, DTYPES[each.type]).alias(each.name) for each in (*fields, REPEATS))
        return Side(None, names.with_columns(nulls), names)
    checked = results.checked
    if checked.grid.size > limits.COMPARED_SCENARIOS:
        raise InputError(
            f"{results.file.name}: That is over the limit of {limits.COMPARED_SCENARIOS:,} scenarios in a diff. "
            "Shorten an axis on both sides with --set, or hold it to --max with `trainbudget check`."
        )
    rows = pl.concat(results.chunks({f.name: f for f in fields}, "Comparing", (*checked.typed_columns, GENERATED)))
    invalid = checked.rows(checked.invalid_positions(checked.grid.size), {}, (*checked.typed_columns, GENERATED))
    invalid = invalid.with_columns(pl.col(GENERATED) | (len(checked.grid.axes) > 1))
    return Side(results, _with_stored(_with_repeats(rows, results), results, fields), invalid)


def _with_repeats(rows: pl.DataFrame, results: Results) -> pl.DataFrame:
    stem = pl.lit(None, pl.String)
    # A repeated name is warned of, which tells it from a number that the user typed.
    if (results.problems["field"] == NAME.name).any():
        plain = pl.col("name").str.replace(r" \(\d+\)(, |$)", "$1")
        stem = pl.when(plain.is_duplicated()).then(plain)
    return rows.with_columns(stem.alias(REPEATS.name))


def _with_stored(rows: pl.DataFrame, results: Results, fields: list[Field]) -> pl.DataFrame:
    """The results in an earlier run's JSON count as they were then, even if they would be calculated otherwise now."""
    stored = results.file.stored_results
    if not stored:
        return rows
    names = set().union(*stored)
    kept = [f for f in fields if f.type is Type.NUMBER and f not in results.checked.inputs and f.name in names]
    try:
        figures = pl.DataFrame([pl.Series(f.name, [each.get(f.name) for each in stored], pl.Float64) for f in kept])
    except (TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{results.file.name}: A stored result is no number. Write the file again.") from error
    rows = rows.filter(pl.col("position") < len(stored))
    return rows.with_columns(
        figures[rows["position"]].select(pl.when(pl.all().is_finite()).then(pl.all())).get_columns()
    )
