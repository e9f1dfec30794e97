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
