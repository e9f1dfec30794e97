"""The tables of a file that a figure may rest on, beside its scenario's own inputs."""

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.forecast import HISTORY_SCATTER
from trainbudget_batch.model.hardware import GPU_OF_ALL_POOLS

FACTS_OF_TABLE = {
    "accelerators": (),
    "prices": (),
    "pools": (GPU_OF_ALL_POOLS.name,),
    "history": (HISTORY_SCATTER.name,),
}
"""Each table, with the constants that are worked out from it."""


def changed_tables(before: Program, after: Program) -> list[str]:
    return [name for name in FACTS_OF_TABLE if content(before.tables.get(name)) != content(after.tables.get(name))]


def content(table: pl.DataFrame | None) -> list[str]:
    """What it means: without its order, its remarks or float noise."""
    rows = [] if table is None else table.drop("note", "source", "as_of", strict=False).rows()
    return sorted(repr([f"{value:.10g}" if isinstance(value, float) else value for value in row]) for row in rows)
