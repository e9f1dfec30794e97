"""A plan's total from its scenarios' figures: with what it pays for its pools, and apart for each option."""

import math
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.formula.tree import Const, Node, Type
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.speed.intervals import POINT_OF
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.resolve.grouping import option_name
from trainbudget_batch.results.batch import Results


def group_columns(results: Results) -> dict[str, Node]:
    return {"option": results.compared_by.column if results.compared_by else Const(None, Type.TEXT)}


def by_option(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("option", maintain_order=True).agg(pl.col("value").sort().sum())


def plan_totals(results: Results | None, field: Field, rows: pl.DataFrame | None) -> dict[str | None, float]:
    """By the name of the option, which is None for a plan without options. With no rows, pools are still paid."""
    key = results.compared_by if results else None
    own = [] if rows is None else by_option(rows).rows()
    totals = {option_name(key, value): total for value, total in own} if key else {None: sum(t for _, t in own)}
    beyond = results.plan.beyond_lines(POINT_OF.get(field, field).name) if results and results.plan else {}
    return {name: total + (beyond.get(name, 0) if name else sum(beyond.values())) for name, total in totals.items()}


@dataclass(frozen=True)
class PoolChange:
    """A pool whose commitment or overflow price was edited, or that is priced in only one of the files."""

    name: str
    status: str
    inputs: dict[Field, tuple[float | str | None, float | str | None]]
    old_cost: float
    new_cost: float


def pool_changes(before: Results | None, after: Results) -> list[PoolChange]:
    olds, news = (
        {row["name"]: row for row in each.program.tables["pools"].iter_rows(named=True)} if each else {}
        for each in (before, after)
    )
    changes = []
    for name in olds | news:
        old, new = olds.get(name, {}), news.get(name, {})
        costs = [row.get(pools.COMMITTED_COST.name) for row in (old, new)]
        typed = (field for field in POOLS.columns if field.name != "note")
        inputs: dict[Field, tuple[float | str | None, float | str | None]] = {
            field: pair for field in typed if _differ(*(pair := (old.get(field.name), new.get(field.name))))
        }
        if costs != [None, None] and (inputs or _differ(*costs)):
            status = "changed" if old and new else "added" if new else "removed"
            changes.append(PoolChange(name, status, inputs if old and new else {}, costs[0] or 0.0, costs[1] or 0.0))
    return changes


def _differ(old: float | str | None, new: float | str | None) -> bool:
    return not math.isclose(old, new) if isinstance(old, float) and isinstance(new, float) else old != new
