"""Shapley values: what each cause adds, averaged over every order in which the causes could have been applied."""

from collections.abc import Sequence
from math import comb

import polars as pl

MIXTURE = pl.col("mixture")


def is_new(cause: int) -> pl.Expr:
    """Bit i of a mixture says that cause i has been applied."""
    return MIXTURE // (1 << cause) % 2 == 1


def shapley_values(values: pl.DataFrame, causes: Sequence[str]) -> pl.DataFrame:
    """From a `value` for every `pair` and `mixture`, a row for each `pair` with a column for each cause."""
    count = len(causes)
    values = values.sort("pair", MIXTURE)
    applied = MIXTURE.bitwise_count_ones().cast(pl.Int64)
    share_of_orders = {earlier: 1 / (count * comb(count - 1, earlier)) for earlier in range(count)}
    # A mixture is the step just after each cause that it holds, and the step just before each that it lacks.
    after, before = (earlier.replace_strict(share_of_orders, default=0.0) for earlier in (applied - 1, applied))
    terms = values.select(
        (pl.col("value") * pl.when(is_new(at)).then(after).otherwise(-before)).alias(cause)
        for at, cause in enumerate(causes)
    )
    # As rows of an array, since threads that share a sum may round it differently each run.
    sums = terms.select(pl.all().reshape((-1, 2**count)).arr.sum())
    return sums.with_columns(values["pair"].gather_every(2**count))
