"""One side of a comparison: every valid scenario of a file, with all of its figures."""

from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.fields import Field
from trainbudget_batch.results.batch import Results

GENERATED = columns.NAME_IS_GENERATED


@dataclass(frozen=True)
class Side:
    results: Results | None
    """None for a file that is not there yet."""
    rows: pl.DataFrame
    """`position`, `name`, the fields that apply, and all that was typed."""
    invalid: pl.DataFrame
    """The names of the invalid scenarios, and whether a bad value may have changed them."""

    def column(self, name: str, type: Type) -> pl.Expr:
        return pl.col(name) if name in self.rows.columns else pl.lit(None, DTYPES[type])


def side_of(results: Results | None, fields: list[Field]) -> Side:
    if results is None:
        names = pl.DataFrame(schema={"position": pl.UInt32, "name": pl.String, GENERATED: pl.Boolean})
        return Side(None, names.with_columns(pl.lit(None, DTYPES[f.type]).alias(f.name) for f in fields), names)
    checked = results.checked
    if checked.grid.size > limits.COMPARED_SCENARIOS:
        raise InputError(
            f"{results.file.name}: That is over the limit of {limits.COMPARED_SCENARIOS:,} scenarios in a diff. "
            "Shorten an axis on both sides with --set, or hold it to --max with `trainbudget check`."
        )
    rows = pl.concat(results.chunks({f.name: f for f in fields}, "Comparing", (*checked.typed_columns, GENERATED)))
    invalid = checked.rows(checked.invalid_positions(checked.grid.size), {}, [GENERATED])
    invalid = invalid.with_columns(pl.col(GENERATED) | (len(checked.grid.axes) > 1))
    return Side(results, _with_stored(rows, results, fields), invalid)


def _with_stored(rows: pl.DataFrame, results: Results, fields: list[Field]) -> pl.DataFrame:
    """The results in an earlier run's JSON count as they were then, even if they would be calculated otherwise now."""
    stored = results.file.stored_results
    if not stored:
        return rows
    kept = [f for f in fields if f.type is Type.NUMBER and f not in results.checked.inputs and f.name in stored[0]]
    try:
        figures = pl.DataFrame([pl.Series(f.name, [each.get(f.name) for each in stored], pl.Float64) for f in kept])
    except (TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{results.file.name}: A stored result is no number. Write the file again.") from error
    rows = rows.filter(pl.col("position") < len(stored))
    return rows.with_columns(
        figures[rows["position"]].select(pl.when(pl.all().is_finite()).then(pl.all())).get_columns()
    )
