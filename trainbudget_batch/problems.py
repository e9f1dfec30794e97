"""What is wrong with a scenario, as rows of a frame. A bad row is never an exception."""

from collections.abc import Iterable

import polars as pl

SCHEMA = pl.Schema(
    {
        "severity": pl.String,
        "name": pl.String,
        "field": pl.String,
        "where": pl.String,
        "value": pl.String,
        "message": pl.String,
        "count": pl.Int64,
    }
)
"""`count` is how many scenarios the problem touches. `name` is null where it is several."""


def problem(
    severity: str,
    message: str,
    *,
    where: str | None = None,
    name: str | None = None,
    field: str | None = None,
    value: str | None = None,
    count: int = 1,
) -> pl.DataFrame:
    return pl.DataFrame([(severity, name, field, where, value, message, count)], SCHEMA, orient="row")


def combine(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=SCHEMA), *(frame.select(SCHEMA.names()).cast(SCHEMA) for frame in frames)])


def count(problems: pl.DataFrame, severity: str) -> int:
    return int((problems["severity"] == severity).sum())


def some_of(names: pl.Series, most: int = 5) -> str:
    """The first of the distinct names, for a message."""
    names = names.unique(maintain_order=True)
    return ", ".join(names.head(most)) + (f" and {len(names) - most:,} more" if len(names) > most else "")
