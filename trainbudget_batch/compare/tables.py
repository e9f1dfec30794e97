"""The tables of a file that a figure may rest on, beside its scenario's own inputs."""

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.gpus.hardware import GPU_OF_ALL_POOLS
from trainbudget_batch.model.speed.forecast import HISTORY_FACTS
from trainbudget_batch.model.time.months import START_DATE

FACTS_OF_TABLE = {
    "pools": (GPU_OF_ALL_POOLS.name, START_DATE.name),
    "history": tuple(fact.name for fact in HISTORY_FACTS),
}
"""The constants that are worked out from a table."""
MADE_FROM = {"largest_pools": "pools"}
"""Tables that are worked out from another, and so change with it."""
_ORDER = {name: at for at, name in enumerate(("accelerators", "prices", "pools", "history"))}


def changed_tables(before: Program, after: Program) -> list[str]:
    names = sorted(
        {*before.tables, *after.tables} - MADE_FROM.keys(), key=lambda name: (_ORDER.get(name, len(_ORDER)), name)
    )
    return [name for name in names if content(before.tables.get(name)) != content(after.tables.get(name))]


def content(table: pl.DataFrame | None) -> list[str]:
    """The rows as text to compare, without their order, their remarks or float noise."""
    rows = [] if table is None else table.drop("note", "source", "as_of", strict=False).rows()
    return sorted(repr([f"{value:.10g}" if isinstance(value, float) else value for value in row]) for row in rows)
